"""Pending batches that are no longer as they were written."""

import shutil

import duckdb
import polars as pl
import pytest

import frametune as ft
from frametune.store import open_store, pending, read_run
from tests.store.helpers import in_file, save_run, seen

pytestmark = pytest.mark.filterwarnings("ignore:.*wait safely", "ignore::frametune.AdviceWarning")

SIZES = "SELECT DISTINCT name, n FROM ft_evaluations ORDER BY ALL"


def record(db, name, rows, **options):
    table = pl.DataFrame({"y": [0, 1] * (rows // 2), "p": [0.2, 0.7] * (rows // 2)})
    ft.record(table, "y", score="p", db=db, name=name, **{"if_exists": "replace"} | options)


def as_first_release(batch):
    """It wrote no checksums, and twelve random digits in the name."""
    (batch / "checksums.json").unlink()
    old = batch.rename(batch.with_name(batch.name[:21] + batch.name[29:]))
    for file in old.iterdir():
        pl.read_parquet(file.read_bytes()).with_columns(batch=pl.lit(old.name)).write_parquet(file)
    return old


def rewrite(file, change):
    change(pl.read_parquet(file.read_bytes())).write_parquet(file)


def flip_a_bit(batch):
    content = bytearray((batch / "counts.parquet").read_bytes())
    content[len(content) // 3] ^= 1
    (batch / "counts.parquet").write_bytes(content)


HARMS = {
    **{
        f"no {table}": lambda batch, table=table: (batch / f"{table}.parquet").unlink()
        for table in ["evaluations", "records", "counts", "calibration"]
    },
    "cut short": lambda batch: (file := batch / "counts.parquet").write_bytes(file.read_bytes()[:-40]),
    "emptied": lambda batch: [file.unlink() for file in list(batch.iterdir())],
    "lost column": lambda batch: rewrite(batch / "evaluations.parquet", lambda rows: rows.drop("value")),
    "other type": lambda batch: rewrite(batch / "counts.parquet", lambda rows: rows.with_columns(tp=pl.lit("many"))),
}
NEED_CHECKSUMS = {
    "flipped bit": flip_a_bit,
    "no erasure": lambda batch: (batch / "erased_records.parquet").unlink(),
    "no checksums": lambda batch: (batch / "checksums.json").unlink(),
    "cut checksums": lambda batch: (batch / "checksums.json").write_text('{"records": "ab'),
}


@pytest.mark.parametrize("is_old", [False, True])
def test_a_damaged_batch_erases_nothing_and_merges_once_restored(db, tmp_path, is_old):
    record(db, "live", 2)
    with duckdb.connect(db, read_only=True):
        record(db, "live", 4)
    [batch] = pending.batches(db)
    batch = as_first_release(batch) if is_old else batch
    backup = shutil.copytree(batch, tmp_path / "backup")
    for name, harm in (HARMS if is_old else HARMS | NEED_CHECKSUMS).items():
        harm(batch)
        with pytest.raises(ft.FrametuneError, match=f"{batch.name}.*Restore it"):
            ft.export(db, tmp_path / "out")
        assert (in_file(db, SIZES), pending.batches(db)) == ([("live", 2)], [batch]), name
        shutil.copytree(backup, batch, dirs_exist_ok=True)
    assert seen(db, SIZES) == in_file(db, SIZES) == [("live", 4)]


@pytest.mark.parametrize("is_old", [False, True])
def test_only_the_batches_of_the_same_name_wait_behind_it(db, is_old):
    record(db, "live", 2)
    with duckdb.connect(db, read_only=True):
        record(db, "live", 4)
        record(db, "other", 6)
        record(db, "live", 8, if_exists="update")
    damaged, _, later = (as_first_release(batch) if is_old else batch for batch in pending.batches(db))
    (damaged / "evaluations.parquet").unlink()

    with duckdb.connect(db, read_only=True), pytest.raises(ft.FrametuneError, match=damaged.name):
        seen(db, SIZES)
    with pytest.raises(ft.FrametuneError, match=f"{damaged.name}.*{later.name}"):
        record(db, "live", 10)
    with pytest.warns(ft.FrametuneWarning, match=damaged.name):
        save_run(db)
    assert read_run(open_store(db), "run").status == "finished"
    assert in_file(db, SIZES) == [("live", 2), ("other", 6)]

    shutil.rmtree(damaged)
    assert seen(db, SIZES) == [("live", 8), ("other", 6)]


def test_a_run_is_not_erased_for_a_part_of_its_successor(db):
    save_run(db, candidates=[1])
    with duckdb.connect(db, read_only=True):
        save_run(db, candidates=[2], replace=True)
        save_run(db, candidates=[3])
    (pending.batches(db)[-1] / "runs.parquet").unlink()
    with pytest.raises(ft.FrametuneError, match=r"runs\.parquet is missing"):
        ft.load_run(db, "run")
    assert in_file(db, "SELECT candidate FROM ft_leaderboard") == [(1,)]


def test_a_batch_that_was_merged_and_half_removed_is_no_damage(db, tmp_path):
    with duckdb.connect(db, read_only=True):
        record(db, "live", 2)
    [batch] = pending.batches(db)
    open_store(db).merge()
    batch.mkdir(parents=True)
    assert seen(db, SIZES) == [("live", 2)]
    assert not batch.exists()


def test_views_of_another_release_are_read_as_ours_and_renewed_by_a_write(db, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setitem(ft.store.views._FIXED, "ft_evaluations", "SELECT 'old' AS name, 0 AS n")
        record(db, "live", 2)
    assert (in_file(db, SIZES), seen(db, SIZES)) == ([("old", 0)], [("live", 2)])
    record(db, "live", 4)
    assert in_file(db, SIZES) == [("live", 4)]


@pytest.mark.parametrize("table", ["metrics", "candidates", "predictions"])
def test_a_first_release_batch_that_replaces_a_run_must_hold_all_of_it(db, table):
    save_run(db, candidates=[1])
    with duckdb.connect(db, read_only=True):
        save_run(db, candidates=[2], replace=True)
    (as_first_release(pending.batches(db)[0]) / f"{table}.parquet").unlink()
    with pytest.raises(ft.FrametuneError, match=f"{table}.parquet is missing"):
        ft.load_run(db, "run")
    assert in_file(db, "SELECT DISTINCT candidate FROM ft_predictions") == [(1,)]
