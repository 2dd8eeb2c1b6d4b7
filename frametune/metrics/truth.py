"""Metrics of the truth alone."""

import polars as pl

from frametune.metrics.define import truth_metric
from frametune.metrics.rows import Rows


@truth_metric(share_of=lambda cells: cells.total)
def prevalence(rows: Rows, event: pl.Expr) -> pl.Expr:
    """Share of the rows that are positive.

    Null when there are no rows. SQL: ``ft_prevalence(truth)``.

    >>> pl.DataFrame({"y": ["no", "yes", "no", "no"]}).select(prevalence("y", positive="yes")).item()
    0.25
    """
    return rows.mean(event)
