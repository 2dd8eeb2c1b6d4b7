"""Out-of-fold predictions in which a row of the training table comes up several times."""

import math
import os
from collections.abc import Sequence

import polars as pl

from frametune.engine.grouping import as_list, names_in
from frametune.engine.request import Request
from frametune.engine.table import Table
from frametune.errors import AdviceWarning, warn
from frametune.metrics.inputs import Input
from frametune.sources import Data, File, column_names

ROW = "row"
REPEATED = "row of the training table"
"""Its key among the extra columns."""
_MOST_COUNTED = 20_000_000
"""The search for repeats holds a count for every row."""
_BESIDE_ROW = ("candidate", "repeat", "fold")


def repeat_columns(request: Request) -> dict[str, str]:
    """As extra columns, `row` if the table looks like `run.predictions()` and its rows are taken as independent."""
    names = [] if request.cluster is not None else _names(request.data, names_in(request.columns))
    return {REPEATED: ROW} if ROW in names and not set(_BESIDE_ROW).isdisjoint(names) else {}


def fold_columns(request: Request) -> list[str]:
    """What a narrowed table must keep for `repeat_columns` to find the same."""
    names = _names(request.data, names_in(request.columns))
    return [name for name in (ROW, *_BESIDE_ROW) if name in names] if repeat_columns(request) else []


def warn_of_repeats(table: Table, row: Input | None) -> None:
    is_large = table.rows.is_remote or (table.rows.part_rows < math.inf and table.rows.height > _MOST_COUNTED)
    if row is None or not row.dtype.is_numeric() or is_large:
        return
    copies = table.reduce(keys={ROW: row.expr}).filter(pl.col(ROW).is_not_null())["n"]
    if (rows := int(copies.sum())) > len(copies):
        warn(
            f"These {rows:,} predictions are of only {len(copies):,} different rows, as with repeated folds or several "
            "candidates. Taken as independent, they make intervals too narrow and p-values too small. Give "
            'cluster="row", or put what tells the copies apart in by=.',
            AdviceWarning,
        )


def _names(data: Data, used: Sequence[str]) -> list[str]:
    """Without converting or running the table."""
    if all(isinstance(path, str | os.PathLike) for path in as_list(data)):
        data = File(as_list(data))
    if isinstance(data, File):
        return column_names(data, used)
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.collect_schema().names()
    if hasattr(data, "iloc"):
        return [*getattr(data, "columns", ()), *data.index.names]
    return list(getattr(getattr(data, "schema", None), "names", None) or getattr(data, "columns", ()))
