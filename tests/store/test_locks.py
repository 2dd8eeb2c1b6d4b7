"""The user's own hold on a database outlasts every call."""

import sys
from contextlib import contextmanager

import duckdb
import polars as pl
import pytest

import frametune as ft
from tests.store.helpers import in_file, program, save_run

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX locks"),
    pytest.mark.filterwarnings("ignore:.*wait safely", "ignore::frametune.AdviceWarning"),
]

ROWS = pl.DataFrame({"y": [0.5, 1.5, 2.5, 4.5], "guess": [1.5, 1.5, 2.5, 2.5], "fold": [1, 2, 1, 2]})
# The lock that DuckDB asks for before it writes.
RIVAL = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+'), fcntl.LOCK_EX | fcntl.LOCK_NB)"


def is_locked(db):
    with program(RIVAL, db) as rival:
        return rival.wait() != 0


@contextmanager
def attached(db, options=""):
    with duckdb.connect() as own:
        own.execute(f"ATTACH '{db}' {options}")
        yield own


HOLDS = {
    "attach": attached,
    "attach read-only": lambda db: attached(db, "(READ_ONLY)"),
    "connect": duckdb.connect,
    "connect read-only": lambda db: duckdb.connect(db, read_only=True),
    "connect with settings": lambda db: duckdb.connect(db, config={"threads": 1}),
}


@pytest.mark.parametrize("hold", HOLDS)
def test_no_call_drops_the_lock(db, tmp_path, hold):
    def evaluate():
        stored = ft.File(db, table="ft_predictions")
        assert ft.evaluate(stored, "truth", estimate="estimate", metrics="mae")["value"][0] == 1.5

    calls = {
        "evaluate": evaluate,
        "record": lambda: ft.record(ROWS, "y", estimate="guess", db=db, name="live"),
        "tune": lambda: ft.tune(ft.LinearReg(), ROWS, "y", db=db, name="line", n_jobs=1),
        "load_run": lambda: ft.load_run(db, "line"),
        "export": lambda: ft.export(db, tmp_path / "out"),
        "report": lambda: ft.report(db, tmp_path / "page.html"),
    }
    save_run(db, candidates=[1])
    with HOLDS[hold](db):
        for name, call in calls.items():
            call()
            assert is_locked(db), name
    assert not is_locked(db)
    ft.export(db, tmp_path / "out")
    assert in_file(db, "SELECT run FROM ft_runs UNION SELECT name FROM ft_evaluations ORDER BY 1") == [
        ("line",),
        ("live",),
        ("run",),
    ]


def test_a_database_without_an_extension_is_read_and_keeps_its_lock(tmp_path):
    db = tmp_path / "warehouse"
    with attached(db) as own:
        own.execute("CREATE TABLE warehouse.sales AS SELECT 3.5 AS y, 1.5 AS guess")
        assert ft.evaluate(db, "y", estimate="guess", metrics="mae")["value"][0] == 2
        ROWS.write_parquet(tmp_path / "part.parquet")
        assert ft.evaluate(tmp_path, "y", estimate="guess", metrics="mae")["value"][0] == 0.75
        assert is_locked(db)
