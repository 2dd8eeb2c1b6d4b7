"""The options that intervals, comparisons and weak slices share, checked before any row is read."""

import math
from numbers import Real

import polars as pl

from frametune.engine import limits
from frametune.engine.repeats import repeat_columns
from frametune.engine.request import Request
from frametune.engine.table import Table
from frametune.engine.task import TablePlan, check_size
from frametune.errors import FrametuneError
from frametune.metrics.columns import Column
from frametune.metrics.inputs import Input, check_option

CLUSTER = "cluster column"
"""Its key among the extra columns."""
MOST_HELD_ROWS = 20_000_000
"""The most rows that are brought together from disk."""
MOST_GROUPS = 100_000
MOST_CLASSES = 500


def prepare(request: Request) -> dict[str, Column]:
    """Checks the options, and gives the extra columns that resampling needs."""
    check_resampling(request)
    return {**repeat_columns(request)} if request.cluster is None else {CLUSTER: request.cluster}


def check_resampling(request: Request) -> None:
    check_option("resamples", request.resamples, between=(20, 1_000_000), whole=True)
    check_option("seed", request.seed, whole=True)
    if isinstance(request.cluster, list | tuple):
        raise FrametuneError("cluster= takes one column. For a key of several, give pl.struct('a', 'b').")


def check_share(name: str, value: object, example: float) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise FrametuneError(f"{name} must be a number above 0 and below 1, such as {example}, not {value!r}.")


def check_held(table: Table, rows: int, why: str) -> None:
    most, where = (limits.MOST_WHOLE_GROUP_ROWS, "on Spark") if table.rows.is_remote else (MOST_HELD_ROWS, "from disk")
    if table.rows.part_rows < math.inf and rows > most:
        raise FrametuneError(
            f"{why}, and reads at most {most:,} rows {where}, not {rows:,}. "
            "Pass a sample, a part at a time, or a table that is in memory already."
        )


def check_table(plan: TablePlan, what: str) -> None:
    """Refuse a table past the limits now, and one with gaps in its clusters in the next pass."""
    table = plan.task.table
    if table.size > MOST_GROUPS:
        raise FrametuneError(
            f"{what} takes at most {MOST_GROUPS:,} groups, not {table.size:,}. Check that by= is not an id column."
        )
    if plan.is_per_class and len(plan.classes) > MOST_CLASSES:
        raise FrametuneError(
            f"{what} takes at most {MOST_CLASSES} classes one by one, not {len(plan.classes):,}. "
            "Choose some with labels=, or ask for an average."
        )
    check_size(plan)
    if cluster := plan.task.extras.get(CLUSTER):
        if cluster.dtype == pl.Object:
            raise FrametuneError(f"{cluster.title} holds Python objects, which are no ids. Give text or numbers.")

        def refuse(count: int) -> None:
            if count:
                raise FrametuneError(
                    f"{cluster.title} is null or NaN in {count:,} of the rows, and cluster= needs a value in each. "
                    "Filter those rows out, or give each an id of its own."
                )

        table.watch(~_is_whole(cluster), refuse)


def _is_whole(key: Input) -> pl.Expr:
    """Present, and so is each part of a key of several columns."""
    dtypes = pl.Schema(key.dtype.to_schema()).dtypes() if isinstance(key.dtype, pl.Struct) else []
    parts = (Input(key.expr.struct[i], dtype, key.title) for i, dtype in enumerate(dtypes))
    return pl.all_horizontal(key.present, *map(_is_whole, parts))
