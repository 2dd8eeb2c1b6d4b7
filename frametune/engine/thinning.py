"""A full curve from a cluster, cut down to exact points before it is sent to the driver."""

import polars as pl

from frametune.engine import limits
from frametune.engine.table import GROUP, Table
from frametune.errors import FrametuneError
from frametune.metrics.columns import ratio

MOST_POINTS = 10_000
"""For each group. A group with no more distinct scores than this keeps them all."""


def crowded_groups(table: Table, score: pl.Expr) -> list[int]:
    """The groups whose curves are to be thinned."""
    if not table.rows.is_remote:
        return []
    most, by = MOST_POINTS, table.by
    if (points := int(table.n.clip(0, most).sum())) > limits.MOST_RESULT_ROWS:
        raise FrametuneError(
            f"The full curves of {table.size:,} groups could have {points:,} points, and the limit on Spark is "
            f"{limits.MOST_RESULT_ROWS:,}. Give thresholds=, or use fewer groups."
        )
    large = (table.n > most).arg_true().to_list()
    if not large:
        return []
    used = pl.lit(True) if table.weight is None else table.weight > 0
    group = pl.col(GROUP) if by else pl.lit(0, pl.UInt32)

    def enough(scores: pl.LazyFrame) -> pl.LazyFrame:
        return scores.unique().filter(pl.int_range(pl.len()).over(GROUP) <= most)

    scores = table.rows.reduce(
        lambda rows: enough(rows.filter(used, group.is_in(large)).select(group.alias(GROUP), score=score)), enough
    )
    return scores.group_by(GROUP).len().filter(pl.col("len") > most)[GROUP].to_list()


def kept_points(crowded: list[int]) -> pl.Expr:
    """Which rows of GROUP, `threshold` and the cells to keep: the two ends of each stretch of the ROC curve.

    Stretches are equally long, so a jump keeps both its corners. A range of scores keeps all that the whole
    curve would, so ranges can be thinned by themselves, and then once more together.
    """
    tp, fp, threshold, stretches = pl.col("tp"), pl.col("fp"), pl.col("threshold"), MOST_POINTS // 2
    way = pl.mean_horizontal(ratio(tp, tp + pl.col("fn")), ratio(fp, fp + pl.col("tn")))
    stretch = (way * stretches).cast(pl.Int64).clip(0, stretches - 1)
    is_end = (threshold == threshold.max()) | (threshold == threshold.min())
    return ~pl.col(GROUP).is_in(crowded) | is_end.over(GROUP, stretch)
