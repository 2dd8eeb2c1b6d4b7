"""`top` and `top_n`: flagging the highest scores, up to a share of each group or a number of its rows."""

import polars as pl

from frametune.engine.cuts import Outside, cut_at_every_score, scored
from frametune.engine.ranges import descend
from frametune.engine.table import GROUP, Table, reduce_by
from frametune.metrics.inputs import check_option

SLACK = 1e-12
"""Keeps rounding from deciding whether a bound is met exactly, as when 0.29 of 100 rows is 28.999...."""


def check_tops(top: float | None, top_n: int | None) -> None:
    if top is not None:
        check_option("top", top, between=(0, 1))
    if top_n is not None:
        check_option("top_n", top_n, between=(0, 1e12), whole=True)


def within_top(top: float) -> pl.Expr:
    """Whether a cut flags at most this share of its group."""
    return pl.col("tp") + pl.col("fp") <= (pl.col("positives") + pl.col("negatives")) * (float(top) * (1 + SLACK))


def top_threshold(table: Table, score: pl.Expr, top: float) -> pl.Expr:
    """For each row, its group's lowest threshold that flags at most this share, or null if no score does."""
    return _lowest(table, score, table.weight, within_top(top))


def top_n_threshold(table: Table, score: pl.Expr, top_n: float) -> pl.Expr:
    """The same for a number of rows, whatever their weights."""
    return _lowest(table, score, None, pl.col("tp") <= int(top_n) * table.copies)


def _lowest(table: Table, score: pl.Expr, weight: pl.Expr | None, fits: pl.Expr) -> pl.Expr:
    by = table.by

    def lowest(rows: pl.DataFrame, outside: Outside | None) -> pl.DataFrame:
        return reduce_by(cut_at_every_score(rows, outside).filter(fits), by, [pl.min("score")]).collect()

    found = descend(table, scored(score.is_not_null(), score, weight), lowest)
    return table.per_row(table.spread(found.group_by(GROUP).min())["score"])
