"""Metrics for predicted probabilities."""

from typing import Literal, TypeAlias, get_args

import polars as pl

from frametune.errors import FrametuneError, unknown
from frametune.metrics.columns import field, ratio
from frametune.metrics.define import NON_NEGATIVE, UNIT, probability_metric
from frametune.metrics.families import Forecasts
from frametune.metrics.inputs import Input, check_option
from frametune.metrics.rows import AMOUNT, Rows

Binning: TypeAlias = Literal["width", "quantile"]
CLIP = 2.0**-52
_MOST_BINS = 100_000


def check_bins(bins: object, name: str = "bins") -> int:
    return int(check_option(name, bins, between=(1, _MOST_BINS), whole=True))


def bin_of(rows: Rows, score: Input, bins: int, binning: Binning) -> pl.Expr:
    """Each probability's bin. One of equal width counts from 0 and holds its lower edge; the last holds 1 too."""
    bins = check_bins(bins)
    if binning not in get_args(Binning):
        raise unknown("binning", binning, get_args(Binning))
    if binning == "quantile":
        return rows.band_of(score.number, bins)
    return score.thresholds_reached([i / bins for i in range(bins)]) - 1


@probability_metric(NON_NEGATIVE)
def log_loss(rows: Rows, forecasts: Forecasts) -> pl.Expr:
    """Mean of -ln(the probability given to the true class), which is clipped to [2⁻⁵², 1 - 2⁻⁵²].

    Null when there are no rows. SQL: ``ft_log_loss(truth, score)``.
    """
    if len(forecasts) == 1:
        [(event, score)] = forecasts
        given = pl.when(event).then(score.number).otherwise(1 - score.number)
    else:
        given = pl.coalesce(pl.when(event).then(score.number) for event, score in forecasts)
    clipped = pl.min_horizontal(pl.max_horizontal(given, CLIP), 1 - CLIP)  # faster than clip()
    return -rows.mean(clipped.log())


@probability_metric((0, 2))
def brier(rows: Rows, forecasts: Forecasts) -> pl.Expr:
    """Mean squared error of the probability: at most 1 with two classes, and summed over the classes with more.

    Null when there are no rows. SQL: ``ft_brier(truth, score)``.

    >>> pl.DataFrame({"y": [1, 0], "prob": [0.5, 0.0]}).select(brier("y", "prob")).item()
    0.125
    """
    total = pl.sum_horizontal(
        (rows.mean((score.number - event) ** 2) for event, score in forecasts), ignore_nulls=False
    )
    return total / 2 if len(forecasts) == 2 else total


@probability_metric(UNIT, "buckets")
def calibration_error(rows: Rows, forecasts: Forecasts, *, bins: int = 10, binning: Binning = "width") -> pl.Expr:
    """Mean distance between predicted and observed rates over `bins` bins, weighted by their rows.

    Bins are of equal width or, with `binning="quantile"`, of equal weight.
    Null when there are no rows. SQL: ``ft_calibration_error(truth, score, bins := 10)``.
    """
    if len(forecasts) > 1:
        raise FrametuneError("calibration_error is for one class. Give positive=, or average='none' for each.")
    [(event, score)] = forecasts
    gaps = rows.tally(score.number - event, bin=bin_of(rows, score, bins, binning))
    return ratio(gaps.list.agg(field(AMOUNT).abs().sum()), rows.total())
