"""A task's work on more rows than fit in one batch or one parcel. No cluster is needed for that."""

from functools import partial

import polars as pl
import pytest

from frametune.sources.spark import tasks

ROWS = pl.select(n=pl.int_range(1_000)).with_columns(key=pl.col("n") % 50)


def totals(rows):
    return rows.group_by("key").sum()


def run(rows, batch_rows):
    batches = rows.to_arrow().to_batches(batch_rows)
    parcels = list(tasks.run(partial(tasks.read, rows.clear(), [totals]), tasks.merging(totals), batches))
    receipt = tasks.Receipt()
    return [table for _, table in tasks.unpack(parcels, receipt)], receipt


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(tasks, "_BATCH_ROWS", 64)
    monkeypatch.setattr(tasks, "_PARCEL_BYTES", 160)


def test_batches_are_merged_as_they_come_and_sent_in_parcels():
    tables, receipt = run(ROWS, 30)
    assert [table.height for table in tables] == [10] * 5
    assert sorted(pl.concat(tables).rows()) == [(key, sum(range(key, 1_000, 50))) for key in range(50)]
    assert receipt.rows == 1_000


def test_a_receipt_depends_on_the_rows_and_not_on_their_order_or_batches():
    assert run(ROWS.reverse(), 7)[1] == run(ROWS, 30)[1]
    assert run(ROWS.with_columns(pl.col("n").replace(5, 6)), 30)[1] != run(ROWS, 30)[1]
