"""Metrics of labels as columns of a table of confusion cells."""

from collections.abc import Sequence

import polars as pl

from frametune.engine.cuts import COSTS
from frametune.engine.request import Request
from frametune.engine.table import GROUP
from frametune.errors import FrametuneError
from frametune.metrics.binding import check_at_thresholds
from frametune.metrics.catalogue import Entry
from frametune.metrics.cells import CELLS, named_cells
from frametune.metrics.defaults import OF_SCORES, usual
from frametune.metrics.define import in_range

_TAKEN = {"threshold", "cost", "model", "class", *CELLS, GROUP, "index", "positives", "negatives", *COSTS.values()}
"""The columns of the result, and those that lead to it."""


def shown(request: Request) -> list[Entry]:
    return request.entries or usual("binary", without=OF_SCORES)


def check_of_cells(entries: Sequence[Entry]) -> None:
    for entry in entries:
        check_at_thresholds(entry)
        if entry.name in _TAKEN:
            raise FrametuneError(f"The name {entry.name!r} is taken by another column. Give the metric another name.")


def with_metrics(cells: pl.LazyFrame, entries: Sequence[Entry]) -> pl.LazyFrame:
    for entry in entries:
        if entry.formula is None:
            cells = pl.concat([cells, _own_metric(cells, entry)], how="horizontal")
        else:
            cells = cells.with_columns(of_cells(entry))
    return cells


def of_cells(entry: Entry) -> pl.Expr:
    assert entry.formula is not None
    return in_range(entry.formula(named_cells(), **entry.keywords), entry.bounds).alias(entry.name)


def _own_metric(cells: pl.LazyFrame, entry: Entry) -> pl.LazyFrame:
    """The four cells of a threshold are four weighted rows, which any metric that takes weights can read."""
    value = entry.function(pl.col("truth"), pl.col("estimate"), weight=pl.col("weight"))
    if "weight" not in value.meta.root_names():
        raise FrametuneError(f"{entry.name} gets the rows at each threshold as weighted cells, so it must use weight.")
    rows = pl.concat(
        cells.with_row_index().select(
            "index", truth=cell in ("tp", "fn"), estimate=cell in ("tp", "fp"), weight=pl.col(cell).cast(pl.Float64)
        )
        for cell in CELLS
    )
    found = rows.group_by("index").agg(value.cast(pl.Float64).fill_nan(None).alias(entry.name))
    return found.sort("index").drop("index")
