"""Files that are not ours, not there, or not yet readable, and the export."""

import os
import shutil
import sqlite3
from contextlib import closing

import duckdb
import polars as pl
import pytest

import frametune as ft
from frametune.store import open_store, pending, read
from frametune.store.tables import FORMAT
from tests.store.helpers import VIEWS, in_file, save_run, seen

pytestmark = pytest.mark.filterwarnings("ignore:.*wait safely")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def views(opening):
    with opening as connection:
        return {view: connection.execute(f"FROM {view} ORDER BY ALL").fetchall() for view in VIEWS}


def leave_pending(db, name="run"):
    with duckdb.connect(db, read_only=True):
        save_run(db, name)


def record(db):
    ft.record(pl.DataFrame({"y": [0.5, 1.5]}), "y", estimate="y", db=db, name="live", if_exists="replace")


def newer_format(path):
    with duckdb.connect(path) as connection:
        connection.execute(f"CREATE TABLE _ft_format AS SELECT {FORMAT + 1} AS version")


def sqlite_file(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE notes (text)")


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("new.duckdb", newer_format, f"results format {FORMAT + 1}"),
        ("notes.duckdb", lambda path: path.write_text("my notes\n" * 1000), "cannot be opened as a DuckDB"),
        ("empty.duckdb", lambda path: path.touch(), "cannot be opened as a DuckDB"),
        ("scores.csv", lambda path: path.write_text("y,p\n1,0.5\n"), "cannot be opened as a DuckDB"),
        ("scores.parquet", pl.DataFrame({"y": [1]}).write_parquet, "cannot be opened as a DuckDB"),
        ("app.db", sqlite_file, "cannot be opened as a DuckDB"),
        ("folder", lambda path: path.mkdir(), "is a folder"),
    ],
)
def test_other_files_are_refused_untouched(tmp_path, name, make, cause):
    make(tmp_path / name)
    before = contents(tmp_path)
    for use in [save_run, record, lambda db: ft.export(db, tmp_path / "export")]:
        with pytest.raises(ft.FrametuneError, match=cause):
            use(tmp_path / name)
    assert contents(tmp_path) == before
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_reading_a_mistyped_path_creates_nothing(tmp_path):
    with pytest.raises(ft.FrametuneError, match="no results file"):
        ft.export(tmp_path / "rnus.duckdb", tmp_path / "export")
    assert not list(tmp_path.iterdir())


def test_a_path_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ft.FrametuneError, match="Cannot save"):
        save_run(tmp_path / "file" / "runs.duckdb")


def test_a_users_own_tables_are_left_alone(tmp_path):
    db = tmp_path / "shop.duckdb"
    with duckdb.connect(db) as connection:
        connection.execute("CREATE TABLE runs AS SELECT 42 AS km; CREATE MACRO twice(x) AS 2 * x")
    leave_pending(db, "first")
    with duckdb.connect(db, read_only=True):
        assert seen(db, "SELECT run FROM ft_runs") == [("first",)]
    save_run(db, "first", replace=True)
    assert in_file(db, "SELECT twice(km), ft_fold(km) > 0, run FROM runs, ft_runs") == [(84, True, "first")]


@pytest.mark.parametrize("name", ["main.duckdb", 'it\'s [a] "b"*.db', "run=x/new folder/results"])
def test_any_file_name_will_do(tmp_path, name):
    db = tmp_path / name
    save_run(db, "first")
    with duckdb.connect(db, read_only=True):
        save_run(db, "second")
        assert seen(db, "SELECT run FROM ft_runs ORDER BY run") == [("first",), ("second",)]


def test_a_batch_is_merged_once_even_if_its_removal_was_cut_short(db, tmp_path):
    leave_pending(db)
    shutil.copytree(pending.folder_of(db), tmp_path / "saved")
    open_store(db).merge()
    shutil.copytree(tmp_path / "saved", pending.folder_of(db))
    with duckdb.connect(db, read_only=True):
        assert seen(db, "SELECT count(*) FROM ft_predictions") == [(8,)]
    assert seen(db, "SELECT count(*) FROM ft_predictions") == [(8,)]
    assert not pending.folder_of(db).exists()


def test_pending_batches_read_as_they_will_once_merged(db):
    save_run(db, "kept")
    save_run(db, "replaced")
    with duckdb.connect(db, read_only=True):
        save_run(db, "kept", [2, 3])
        save_run(db, "replaced", [4], replace=True)
        save_run(db, "replaced", [5], replace=True)
        before = views(read(db))
    assert [row[:2] for row in before["ft_leaderboard"]] == [("kept", 1), ("kept", 2), ("kept", 3), ("replaced", 5)]
    assert open_store(db).merge() is None
    assert views(duckdb.connect(db)) == before


def test_batches_of_a_deleted_file_stay_out_of_its_successor(db):
    leave_pending(db, "old")
    db.unlink()
    with pytest.warns(ft.FrametuneWarning, match="which is gone"):
        save_run(db, "new")
    assert in_file(db, "SELECT run FROM ft_runs") == [("new",)]
    assert list(db.parent.glob("*.orphaned-*/*/fits.parquet"))


def test_a_damaged_or_newer_batch_is_named(db):
    leave_pending(db)
    batch = pending.batches(db)[-1]
    (batch / "runs.parquet").write_text("damaged")
    with pytest.raises(ft.FrametuneError, match=batch.name):
        seen(db, "FROM ft_runs")
    batch.rename(batch.with_suffix(f".v{FORMAT + 1}"))
    with pytest.raises(ft.FrametuneError, match=f"results format {FORMAT + 1}"):
        seen(db, "FROM ft_runs")


def test_export_writes_every_view_with_pending_results(db, tmp_path):
    folder = tmp_path / "it's"
    ft.export(db, folder)
    (folder / "mine.txt").touch()
    with duckdb.connect(db, read_only=True):
        save_run(db)
        paths = ft.export(db, folder)
    assert {path.name for path in folder.iterdir()} == {"mine.txt", *(f"{view}.parquet" for view in VIEWS)}
    assert {path.stem: sorted(pl.read_parquet(path).rows()) for path in paths} == views(read(db))
    assert pl.read_parquet(folder / "ft_leaderboard.parquet").sort("rank")["params"][0] == '{"c": 1}'
    with pytest.raises(ft.FrametuneError, match="Cannot export"):
        ft.export(db, folder / "mine.txt")


@pytest.mark.parametrize(("zeroed", "sign"), [(False, "Could not read enough bytes"), (True, "Corrupt database file")])
def test_a_file_cut_short_or_zeroed_is_named_wherever_the_damage_shows(db, zeroed, sign):
    """DuckDB has no type of its own for either, so they are known by these words."""
    save_run(db)
    with duckdb.connect(db) as connection:
        connection.execute("CREATE TABLE noise AS SELECT random() AS x FROM range(300_000)")

    def read_while_cut():
        with read(db) as connection:
            size = db.stat().st_size
            os.truncate(db, 12_288)
            os.truncate(db, size if zeroed else 12_288)
            connection.execute("SELECT sum(x) FROM noise").fetchall()

    with pytest.raises(ft.FrametuneError, match=f"is damaged.*{sign}"):
        read_while_cut()


def test_impossible_paths_are_refused(db):
    with pytest.raises(ft.FrametuneError, match="path of a folder"):
        ft.export(db, None)
    with pytest.raises(ft.FrametuneError, match="too long"):
        record(db.with_name("x" * 300))
