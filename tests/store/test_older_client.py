"""BI drivers lag behind, so a DuckDB 1.4 client must be able to use the file."""

import json
import os
import subprocess

import polars as pl
import pytest

import frametune as ft
from frametune.store import open_store, read_run
from tests.store.helpers import ROOT, VIEWS, in_file, save_run

CLIENT = """
import duckdb, json, sys
assert duckdb.__version__.startswith("1.4."), duckdb.__version__
with duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "read") as connection:
    print(json.dumps([connection.execute(sql).fetchall() for sql in sys.argv[3:]], default=str))
"""


@pytest.fixture(scope="module")
def older_client():
    python = ROOT / ".venv-duckdb14" / "bin" / "python"
    if not python.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no .venv-duckdb14 with DuckDB 1.4 in it")

    def ask(db, mode, *queries):
        done = subprocess.run([python, "-c", CLIENT, db, mode, *queries], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return ask


def test_it_reads_every_view_and_runs_the_macros(older_client, db):
    save_run(db)
    read_run(open_store(db), "run").add_test(1, pl.DataFrame({"metric": ["mae"], "value": [0.5], "n": [7]}))
    ft.record(pl.DataFrame({"y": [0, 1], "p": [0.2, 0.7]}), "y", score="p", metrics=["roc_auc"], db=db, name="live")
    queries = [f"FROM {view} ORDER BY ALL" for view in VIEWS] + [
        "SELECT params->>'c', rank FROM ft_leaderboard WHERE run = 'run' ORDER BY ALL",
        "SELECT candidate, ft_mae(truth, estimate) FROM ft_predictions GROUP BY 1 ORDER BY 1",
        "SELECT ft_roc_auc(truth > 3, estimate), ft_f1(truth > 3, estimate > 3) FROM ft_predictions",
        "FROM ft_roc_curve(ft_predictions, truth > 3, estimate, per := candidate)",
        "SELECT ft_mcc(truth > 3, estimate, threshold := 3) FROM ft_predictions",
        "FROM ft_confusion_matrix(ft_predictions, truth > 3, estimate, threshold := 3)",
        "FROM ft_best_threshold(ft_predictions, truth > 3, estimate, maximize := 'mcc')",
        "FROM ft_binary_intervals(ft_predictions, truth > 3, estimate, threshold := 3)",
        "FROM ft_compare_auc(ft_predictions, truth > 3, -estimate, estimate)",
        "SELECT ft_fold(run, k := 1000), ft_split((run, candidate)) FROM ft_leaderboard ORDER BY ALL",
    ]
    answers = older_client(db, "read", *queries)
    assert all(answers)
    assert answers == json.loads(json.dumps([in_file(db, sql) for sql in queries], default=str))


def test_it_may_write_to_the_file_between_runs(older_client, db):
    save_run(db, "first")
    older_client(db, "write", "CREATE TABLE mine AS SELECT 7 AS x", "CHECKPOINT")
    save_run(db, "second")
    query = "SELECT run, x, ft_mae(truth, estimate) FROM ft_predictions, mine GROUP BY ALL ORDER BY run"
    assert older_client(db, "read", query) == [[["first", 7, 2.25], ["second", 7, 2.25]]]
