"""The population stability index, over weights that are already in bins."""

import polars as pl

LEAST_SHARE = 0.0001


def psi(weight: pl.Expr, baseline_weight: pl.Expr) -> pl.Expr:
    """An aggregate over a row for each bin, in which null is no weight. Null if either side has none at all.

    >>> pl.DataFrame({"now": [3, 1], "then": [1, 1]}).select(psi(pl.col("now"), pl.col("then")).round(4)).item()
    0.2747
    """
    p, q = ((each.fill_null(0) / each.sum()).clip(LEAST_SHARE) for each in (weight, baseline_weight))
    return pl.when(weight.sum() > 0, baseline_weight.sum() > 0).then(((p - q) * (p / q).log()).sum())
