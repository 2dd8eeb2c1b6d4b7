"""The route without Python: DuckDB's own command line loads sql/, runs the SQL page and queries a results file."""

import json
import re
import subprocess
import sysconfig
from pathlib import Path

import polars as pl
import pytest
from sklearn import metrics as sk

import frametune as ft
from tests.sql.bare import SQL_FILES

ROOT = Path(__file__).parents[2]
PROGRAM = Path(sysconfig.get_path("scripts"), "duckdb")
CHURN = ROOT / "tests/data/binary_600.csv"

pytest.importorskip("duckdb_cli", reason="the environment of the DuckDB 1.4 client has no command line")


def duckdb(database, script, *flags):
    command = [PROGRAM, "-no-init", "-bail", "-json", *flags, database]
    return subprocess.run(command, input=script, capture_output=True, encoding="utf-8", timeout=300)


def answer(database, script, *flags):
    done = duckdb(database, script, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("command line") / "my.duckdb"
    answer(path, "".join(file.read_text(encoding="utf-8") for file in SQL_FILES))
    return path


def test_the_examples_of_the_sql_page_run(database):
    examples = re.findall(r"^```sql\n(.*?)^```", (ROOT / "docs/sql.md").read_text(), re.MULTILINE | re.DOTALL)
    printed = answer(database, "\n".join(examples))
    assert '"p_value":' in printed
    assert "WARNING" not in printed


def test_a_file_is_compared_where_it_lies(database):
    [found] = json.loads(answer(database, f"FROM ft_compare_auc('{CHURN}', churn, score_a, score_b);", "-readonly"))
    right = dict(pl.read_csv(CHURN.with_suffix(".delong.csv")).rows())
    assert (found["difference"], found["p_value"]) == pytest.approx((right["b_minus_a"], right["p_value"]), rel=1e-9)


def test_a_mistake_is_named(database):
    done = duckdb(database, f"SELECT ft_f1(churn, score_a) FROM '{CHURN}';")
    assert done.returncode == 1
    assert re.search("frametune: estimate holds .* threshold := 0.5", done.stderr)


def test_a_results_file_has_its_views_and_the_macros(tmp_path):
    churn, path = pl.read_csv(CHURN), tmp_path / "runs.duckdb"
    ft.record(churn, "churn", score="score_a", positive="yes", metrics=["f1"], db=path, name="live")
    sql = f"SELECT value, (SELECT ft_f1(churn, score_a, threshold := 0.5) FROM '{CHURN}') AS again FROM ft_evaluations;"
    right = pytest.approx(sk.f1_score(churn["churn"] == "yes", churn["score_a"] >= 0.5))
    printed = answer(path, sql, "-readonly")  # The warning about lambdas that the SQL page describes may come first.
    assert json.loads(printed[printed.index("[{") :]) == [{"value": right, "again": right}]
