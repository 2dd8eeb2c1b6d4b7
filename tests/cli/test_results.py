"""tune, demo and sql."""

import io
import json
import subprocess
import sysconfig
from pathlib import Path

import duckdb
import polars as pl
import pytest

import frametune as ft
from frametune.cli.demo import _command
from tests.cli.conftest import DATA
from tests.reporting.reading import sections


def test_tune_reproduces_the_reference_grid(run):
    expected = pl.read_csv(DATA / "regression_200x50.tuning.csv").filter(metric="rmse")
    penalties = ",".join(map(str, expected["penalty"].unique()))
    grid = f"--grid penalty={penalties} --grid mixture=0,1"
    result = run(f"tune '{DATA}/regression_200x50.csv' --truth y {grid} --metrics rmse --n-jobs 1 --format csv").table()
    folds = result.filter(rows="folds").select("params", "value").rows()
    means = {(json.loads(params)["penalty"], json.loads(params)["mixture"]): value for params, value in folds}
    assert means == pytest.approx({row[:2]: row[2] for row in expected["penalty", "mixture", "mean"].rows()}, abs=1e-4)
    assert result.filter(rows="test")["value"].item() == pytest.approx(0.203, abs=5e-4)
    assert Path("frametune.html").is_file()


def test_tune_stops_early_in_time_and_tests_a_calibrated_model(run):
    back_test = "--time day --k 2 --horizon 10d --gap 1d --window 24d --early-stopping 3 --grid min_samples_leaf=5"
    line = f"tune customers.csv --truth churn --positive yes --exclude id --model boosting {back_test} --n-jobs 1"
    outcome = run(f"{line} --search bayes --n-candidates 2 --timeout 1h --calibrate sigmoid --threshold 0.3")
    assert outcome.code == 0, outcome.err
    assert "corrected for having been chosen" in outcome.out
    assert "calibrated, cut at 0.3" in outcome.out
    fits = run("sql --db frametune.duckdb 'FROM ft_fold_metrics' --format csv").table()
    assert fits["rounds"].is_between(1, 999).sum() == fits.height > 0
    assert ft.load_run("frametune.duckdb", "churn-boosting").predictions()["day"].n_unique() == 9 + 10


def test_only_the_best_model_meets_the_test_rows(run):
    # With one split to a tree and one tree, boosting cannot match a line on data that is a line.
    grid = "--grid max_iter=1 --grid max_leaf_nodes=2 --grid penalty=0.01 --grid mixture=0"
    line = f"tune customers.csv --truth spend --exclude id --time day --model boosting,linear {grid} --n-jobs 1"
    result = run(f"{line} --format csv").table()
    assert result.filter(rows="test")["run"].unique().to_list() == ["spend-linear"]
    tested = run("sql --db frametune.duckdb 'SELECT DISTINCT run, n FROM ft_test_metrics' --format csv").table()
    assert tested.rows() == [("spend-linear", 30)]


def test_tune_checks_the_spelling_of_features(run):
    table = pl.read_csv("customers.csv")
    table[0, "region"] = "NORTH"
    table.write_csv("typed.csv")
    assert "'north' and 'NORTH'" in run("tune typed.csv --truth spend --exclude id --grid penalti=1").err


def test_the_demo_runs_twice_and_its_query_works(run, monkeypatch):
    monkeypatch.setenv("PATH", str(Path.cwd()))  # as after `make demo`, which activates no environment
    first, second = run("demo"), run("demo")
    assert (first.code, second.code) == (0, 0), second.err
    assert (first.out, first.err) == (second.out, second.err)
    assert "Warning" not in first.err
    assert "churn-simulated (region=west): roc_auc has been worse since" in first.out
    assert {path.name for path in Path().glob("frametune*")} == {"frametune-demo.duckdb", "frametune-demo.html"}
    printed = subprocess.check_output(f"{first.out.splitlines()[-1]} --format csv", shell=True)
    assert set(pl.read_csv(io.BytesIO(printed))["run"]) == {"diabetes-linear", "cancer-logistic", "cancer-naive_bayes"}


def test_the_demo_names_the_command_as_briefly_as_the_shell_allows(monkeypatch):
    script = Path.cwd() / "my env" / "bin" / "frametune"
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(script.parent))
    assert _command().endswith(" -m frametune")
    script.parent.mkdir(parents=True)
    script.touch(0o755)
    assert _command() == "'my env/bin/frametune'"
    monkeypatch.setenv("PATH", str(script.parent))
    assert _command() == "frametune"


MAE = "SELECT ft_mae(y, pred) FROM (VALUES (1, 2), (5, 2)) AS t(y, pred)"


def test_the_printed_library_loads_in_a_bare_connection(run):
    with duckdb.connect() as connection:
        connection.execute(run("sql").out)
        assert connection.sql(MAE).fetchall() == [(2.0,)]


def test_a_users_database_is_only_read_until_the_macros_are_installed(run):
    with duckdb.connect("own.duckdb") as connection:
        connection.execute("CREATE TABLE t AS FROM (VALUES (1, 2), (5, 2)) AS t(y, pred)")
    before = Path("own.duckdb").read_bytes()
    assert run("sql --db own.duckdb 'SELECT ft_mae(y, pred) FROM t' --format csv").table().item() == 2
    assert run("sql --db own.duckdb 'DROP TABLE t'").code == 1
    assert Path("own.duckdb").read_bytes() == before
    assert run("sql --install own.duckdb").code == 0
    with duckdb.connect("own.duckdb", read_only=True) as connection:
        assert connection.sql("SELECT ft_mae(y, pred) FROM t").fetchall() == [(2.0,)]


def test_data_is_read_by_the_shared_reader(run):
    Path("a.csv").write_text("Title\n\ny;note\n" + "1;1\n" * 30_000 + "0,7;x\n")
    assert run("sql --data a.csv 'SELECT min(y) FROM data' --format csv").table().item() == 0.7


def test_the_columns_of_a_query_have_their_spellings_checked(run):
    Path("a.csv").write_text("Churn,note\nyes,a\nyes,A\nYes,a\n")
    warnings = run("sql --data a.csv \"SELECT count(*) FROM data WHERE churn = 'yes'\"").err.splitlines()
    assert ["'yes' and 'Yes'" in warning for warning in warnings] == [True]


@pytest.mark.parametrize("comment", ["-- One row.", "--one", "--n=1"])
def test_a_query_may_start_with_a_comment(run, comment):
    assert run(f"sql '{comment}\nSELECT 1 AS n' --format=csv").table().rows() == [(1,)]
    assert run("sql --formt csv 'SELECT 1'").code == 2


def test_a_report_can_be_of_chosen_names(run):
    for name in ("a, b", "c", "d"):
        assert run(f"record regression_300.csv --truth y --estimate pred --db r.duckdb --name '{name}'").code == 0
    assert run("report r.duckdb --name 'a, b' --name d").code == 0
    assert set(sections(Path("r.html"))) == {"#evaluation/a%2C%20b", "#evaluation/d"}
    assert "There is no run or record 'e'" in run("report r.duckdb --name e").err
