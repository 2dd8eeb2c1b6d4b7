"""evaluate, compare and record, against the reference tables."""

import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import frametune as ft
from tests.cli.conftest import DATA

BINARY = "binary_600.csv --truth churn --positive yes"


def reference(name, **where):
    return dict(pl.read_csv(DATA / f"{name}.metrics.csv").filter(**where).select("metric", "value").rows())


def assert_matches(result, expected):
    values = dict(result.select("metric", "value").rows())
    assert values == pytest.approx({metric: expected[metric] for metric in values}, abs=1e-9)


def test_weighted_groups(run):
    line = f"evaluate {BINARY} --score score_a --by segment --weight weight --metrics roc_auc,f1 --metrics mcc"
    result = run(f"{line} --format csv").table()
    assert result.height == 9
    for (segment,), rows in result.group_by("segment"):
        assert_matches(rows, reference("binary_600", segment=segment, weighted=True))


def test_regression(run):
    result = run("evaluate regression_300.csv --truth y --estimate pred --format csv").table()
    assert result["metric"].to_list() == ["rmse", "mae", "r2"]
    assert_matches(result, reference("regression_300", weighted=False))


def test_a_score_for_each_class_in_any_letter_case(run):
    scores = "Bronze=p_bronze,SILVER=p_silver,gold=p_gold"
    result = run(f"evaluate tiers.csv --truth tier --score {scores} --metrics log_loss,accuracy --format csv")
    assert_matches(result.table(), reference("multiclass_300"))


def test_a_spreadsheet_export(run):
    table = pl.read_csv("binary_600.csv").with_columns(pl.col("churn").str.to_uppercase())
    text = table.rename({"score_a": "Score A "}).write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    Path("export.csv").write_bytes(f"Résultats\r\n\r\n{text};;;;\r\n".encode("cp1252"))
    line = "evaluate export.csv --truth churn --positive yes --score score_a --metrics roc_auc,f1 --format csv"
    assert "Give its encoding: --encoding 'cp1252'" in run(line).err
    assert_matches(run(f"{line} --encoding cp1252").table(), reference("binary_600", segment="all", weighted=False))


@pytest.mark.parametrize(
    ("labels", "positive"), [("1 2", "2"), ("1.0 2.0", "2"), ("TRUE FALSE", "false"), ("1 0", "0")]
)
def test_positive_takes_the_type_of_the_truth(run, labels, positive):
    other, event = labels.split()
    Path("a.csv").write_text(f"y,p\n{event},.9\n{other},.8\n{event},.6\n{other},.3\n{other},.1\n")
    result = run(f"evaluate a.csv --truth y --score p --positive {positive} --metrics roc_auc --format csv")
    assert result.table()["value"].item() == pytest.approx(5 / 6)


def test_compare_gives_delongs_test(run):
    [row] = run(f"compare {BINARY} --score score_a,score_b --metrics roc_auc --format csv").table().to_dicts()
    expected = dict(pl.read_csv(DATA / "binary_600.delong.csv").rows())
    assert (row["model"], row["baseline"]) == ("score_b", "score_a")
    assert (row["difference"], row["p_value"]) == pytest.approx((expected["b_minus_a"], expected["p_value"]), abs=1e-9)


def test_record_stores_what_it_prints(run):
    line = f"record {BINARY} --score score_a --metrics roc_auc --ci 0.95 --db runs.duckdb --name live --format csv"
    printed = run(line).table().select("value", "lower", "upper").rows()
    assert "--if-exists" in run(line).err
    assert run(f"{line} --if-exists replace").code == 0
    with duckdb.connect("runs.duckdb", read_only=True) as connection:
        assert connection.sql("SELECT value, lower, upper FROM ft_evaluations").fetchall() == printed
    assert printed[0][1] < reference("binary_600", segment="all", weighted=False)["roc_auc"] < printed[0][2]


def test_rows_left_out_are_reported_beside_the_result(run):
    Path("a.csv").write_text("y,pred\n1.5,3.5\n2.5,4.5\n3.5,NA\n")
    outcome = run("evaluate a.csv --truth y --estimate pred --metrics mse --format csv")
    assert outcome.table().rows() == [("mse", 4.0, 2)]
    assert outcome.err.startswith("Warning: Left out 1 of 3 rows")


def test_evaluate_loads_nothing_slow():
    line = ["-X", "importtime", "-m", "frametune", "evaluate", *BINARY.split(), "--score", "score_a"]
    done = subprocess.run([sys.executable, *line], capture_output=True, text=True, check=True, timeout=120)
    loaded = {entry.rpartition("|")[2].strip() for entry in done.stderr.splitlines()}
    assert "0.8521" in done.stdout
    assert "polars" in loaded
    assert not loaded & {"altair", "duckdb", "pandas", "pyarrow", "scipy", "sklearn"}


def test_models_with_an_equals_sign_in_their_names(run):
    pl.read_csv("binary_600.csv").rename({"score_a": "depth=3", "score_b": "depth=5"}).write_csv("binary_600.csv")
    result = run(f"evaluate {BINARY} --score depth=3,depth=5 --metrics roc_auc --format csv").table()
    assert result["model"].to_list() == ["depth=3", "depth=5"]


def test_a_column_of_short_numbers_is_not_padded(run):
    Path("sizes.csv").write_text("size,y,p\n7.5,1,0.9\n8,1,0.876\n")
    lines = run("evaluate sizes.csv --truth y --estimate p --by size --metrics mse").out.splitlines()
    assert [line.split()[:3] for line in lines[2:]] == [["7.5", "mse", "0.01000"], ["8.0", "mse", "0.0154"]]


def test_top_n(run):
    found = run(f"evaluate {BINARY} --score score_a --top-n 6 --metrics detection_prevalence --format csv").table()
    scores = pl.read_csv("binary_600.csv")["score_a"]
    assert found["value"].item() == pytest.approx((scores > scores.sort()[-7]).mean())
    assert "Give one of them" in run(f"evaluate {BINARY} --score score_a --top-n 6 --top 0.1").err


def test_compare_groups(run):
    scores = pl.read_csv("scores.csv").with_columns(is_old=pl.col("age") > 40)
    scores.write_csv("scores.csv")
    command = "compare scores.csv --truth churn --score prob --positive yes --metrics brier --baseline FALSE"
    expected = ft.compare_groups(
        scores, "churn", score="prob", positive="yes", metrics="brier", group="is_old", baseline=False
    )
    assert_frame_equal(run(f"{command} --group is_old --format csv").table(), expected)
    assert run(command).code == 2
