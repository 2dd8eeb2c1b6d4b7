"""`top`: flagging the highest scores, up to a share of each group."""

import polars as pl

from frametune.engine.cuts import Outside, cut_at_every_score, scored
from frametune.engine.ranges import descend
from frametune.engine.table import GROUP, Table, reduce_by

SLACK = 1e-12
"""Keeps rounding from deciding whether a bound is met exactly, as when 0.29 of 100 rows is 28.999...."""


def within_top(top: float) -> pl.Expr:
    """Whether a cut flags at most this share of its group."""
    return pl.col("tp") + pl.col("fp") <= (pl.col("positives") + pl.col("negatives")) * (float(top) * (1 + SLACK))


def in_top(table: Table, event: pl.Expr, score: pl.Expr, top: float) -> pl.Expr:
    """Whether each row is flagged."""
    fits, by = within_top(top), table.by

    def lowest(rows: pl.DataFrame, outside: Outside | None) -> pl.DataFrame:
        return reduce_by(cut_at_every_score(rows, outside).filter(fits), by, [pl.min("score")]).collect()

    found = descend(table, scored(event, score, table.weight), lowest)
    thresholds = table.spread(found.group_by(GROUP).min())["score"]
    return (score >= table.per_row(thresholds)).fill_null(False)
