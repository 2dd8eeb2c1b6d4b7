"""Work that needs rows side by side, done in parts that fit in memory.

To go down the scores, rows are split into ranges of group and score. Each range is sorted by itself, and told
the totals of the ranges before and after it, so the result is exact and no step sees all the rows.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import polars as pl

from frametune import unstable
from frametune.engine.cuts import COSTS, Outside, amounts
from frametune.engine.limits import check_whole_group
from frametune.engine.table import GROUP, Table, aggregate, reduce_by, with_group
from frametune.errors import FrametuneError
from frametune.metrics.rows import our_message
from frametune.sources import PART, Batches, unchanged

_SAMPLES_PER_PART = 200
_SUMMED = ("weight", *COSTS.values())


def descend(
    table: Table,
    columns: Mapping[str, pl.Expr],
    apply: Callable[[pl.DataFrame, Outside | None], pl.DataFrame],
    source: Batches | None = None,
) -> pl.DataFrame:
    """The stacked results of `apply` on each range. `columns` are those that `cuts` describes, and keys.

    Where tied rows have been merged, `apply` gets their `weight`, and their number as `n`.
    """
    table.check()
    by, names = table.by, [*table.by, *columns]

    def scored(rows: pl.LazyFrame) -> pl.LazyFrame:
        chosen = rows.with_columns(**columns).select(names)
        return chosen.filter(pl.col("weight") > 0) if "weight" in names else chosen

    rows = (source or table.rows).pipe(scored)
    height = rows.height * table.copies
    parts = math.ceil(height / rows.part_rows)
    if rows.part_rows == math.inf:
        return with_group(apply(rows.reduce(unchanged, unchanged), None))
    if parts == 1:
        together = rows.pipe(lambda batch: batch.with_columns(pl.lit(0).alias(PART)))
        return with_group(together.map_parts(lambda _, batch: apply(batch, None)))

    stride = max(1, height // (parts * _SAMPLES_PER_PART))
    sample = with_group(rows.pipe(lambda batch: batch.select(*by, "score")).sample(stride))
    sample = sample.sort(GROUP, "score", descending=[False, True])
    step = max(1, math.ceil(sample.height / parts))
    edges = sample.gather_every(step, offset=step).unique(maintain_order=True)
    part = range_of(edges, table.is_grouped, pl.col("score"))
    rows = rows.pipe(lambda batch: batch.with_columns(part.alias(PART)))
    outsides = _outsides(rows, by, edges, amounts(names))

    def merge_ties(batch: pl.LazyFrame) -> pl.LazyFrame:
        weighted = batch if "weight" in names else batch.with_columns(weight=1.0)
        counted = weighted.with_columns(n=pl.lit(1, pl.UInt32))
        return counted.group_by(PART, *(name for name in names if name not in _SUMMED)).sum()

    # A tie cannot be split between ranges, so a long one has to shrink instead.
    has_long_tie = (sample.group_by(GROUP, "score").len()["len"] > step / 2).any()
    shrink = merge_ties if has_long_tie else unchanged
    return with_group(rows.map_parts(lambda number, batch: apply(batch, outsides[number]), shrink))


def on_whole_groups(table: Table, values: Sequence[pl.Expr]) -> pl.DataFrame:
    """Aggregates that cannot be merged, such as a user's own, each computed with all rows of its group at hand."""
    by = table.by

    def apply(batch: pl.DataFrame) -> pl.DataFrame:
        try:
            if any(dtype.is_nested() for dtype in batch.lazy().group_by(1).agg(values).collect_schema().dtypes()):
                raise FrametuneError("A metric's expression must give one value per group. End it with .mean(), say.")
            return reduce_by(batch.lazy(), by, values).collect(engine="in-memory")
        except pl.exceptions.PolarsError as error:
            cause = our_message(error) or f"A metric's expression failed: {error}".partition("\n")[0]
            if "bool" in cause.lower():
                cause = f"{cause.rstrip('.')}. In a binary task, the truth that a metric gets is already Boolean."
            raise FrametuneError(cause) from None

    if table.rows.is_remote:
        check_whole_group(table.n)
    return with_group(map_groups(table, apply))


def map_groups(
    table: Table, apply: Callable[[pl.DataFrame], pl.DataFrame], chosen: pl.Series | None = None
) -> pl.DataFrame:
    """The stacked results of `apply` on the rows of a few whole groups at a time: of all, or of the `chosen`."""
    rows, sizes = table.rows, table.n
    if chosen is not None and not chosen.all():
        is_chosen = table.per_row(chosen)
        rows, sizes = rows.pipe(lambda batch: batch.filter(is_chosen)), sizes * chosen
    if rows.part_rows == math.inf:
        return apply(rows.reduce(unchanged, unchanged))
    part = table.per_row((sizes.cum_sum() - sizes) // int(rows.part_rows))
    return rows.pipe(lambda batch: batch.with_columns(part.alias(PART))).map_parts(lambda _, batch: apply(batch))


def range_of(edges: pl.DataFrame, is_grouped: bool, score: pl.Expr) -> pl.Expr:
    """How many of the edges a row is at or past, going by group and then down the scores."""
    if edges.is_empty():
        return pl.lit(0, pl.UInt32)
    lowered = (0.0 - edges["score"]).unique().sort()

    def place(of: pl.Expr) -> pl.Expr:
        rank = unstable.edges_reached(0.0 - of, lowered.to_list())
        return pl.col(GROUP).cast(pl.Int64) * (len(lowered) + 1) + rank if is_grouped else rank

    if not is_grouped:
        return place(score)
    return unstable.edges_reached(place(score), edges.select(place(pl.col("score"))).to_series().to_list())


def _outsides(rows: Batches, by: list[str], edges: pl.DataFrame, added: dict[str, pl.Expr]) -> list[Outside]:
    split = edges[GROUP].to_list()
    shared = rows.pipe(lambda batch: batch.filter(pl.col(GROUP).is_in(split))) if by else rows
    sums = aggregate(shared, by, {PART: pl.col(PART)}, added, {})

    def total(group: int, chosen: pl.Expr) -> dict[str, float]:
        return sums.filter(pl.col(GROUP) == group, chosen).select(list(added)).sum().row(0, named=True)

    return [
        Outside(first, total(first, pl.col(PART) < part), last, total(last, pl.col(PART) > part))
        for part, (first, last) in enumerate(zip([0, *split], [*split, 0], strict=True))
    ]
