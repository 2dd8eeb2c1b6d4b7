"""Metrics for predicted numbers."""

import math

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.columns import ratio
from frametune.metrics.define import SIGNED_UNIT, UNBOUNDED, UNIT, regression_metric
from frametune.metrics.inputs import Input, check_option
from frametune.metrics.rows import Rows


def _error(truth: Input, estimate: Input) -> pl.Expr:
    return estimate.number - truth.number


def _mse(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    return rows.mean(_error(truth, estimate) ** 2)


def averaged_terms(truth: Input, estimate: Input) -> dict[str, pl.Expr]:
    """All that the formulas of moments average, beside the two columns. Results files keep these under their names."""
    error = _error(truth, estimate)
    sides = {"over": error > 0, "under": error <= 0}
    sizes = {f"{name}_error": error.abs() * side for name, side in sides.items()}
    return {"error": error, "squared_error": error**2, **sides, **sizes}


def _mean_ratio(rows: Rows, numerator: pl.Expr, denominator: pl.Expr) -> pl.Expr:
    return pl.when(rows.total(denominator == 0) == 0).then(rows.mean(numerator / denominator))


def _correlation(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    y, p = truth.number, estimate.number
    return ratio(rows.covariance(y, p), rows.variance(y).sqrt() * rows.variance(p).sqrt())


def _sample_correction(rows: Rows) -> pl.Expr:
    return ratio(rows.size(), rows.size() - 1)


@regression_metric(pools="root")
def rmse(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Root mean squared error: sqrt(mean((estimate - truth)²)).

    Null when there are no rows. SQL: ``ft_rmse(truth, estimate)``.

    >>> pl.DataFrame({"y": [1, 2], "pred": [2, 9]}).select(rmse("y", "pred")).item()
    5.0
    """
    return _mse(rows, truth, estimate).sqrt()


@regression_metric(pools="mean")
def mse(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Mean squared error: mean((estimate - truth)²).

    Null when there are no rows. SQL: ``ft_mse(truth, estimate)``.
    """
    return _mse(rows, truth, estimate)


@regression_metric(pools="mean")
def mae(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Mean absolute error: mean(abs(estimate - truth)).

    Null when there are no rows. SQL: ``ft_mae(truth, estimate)``.
    """
    return rows.mean(_error(truth, estimate).abs())


@regression_metric()
def median_ae(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Median absolute error: median(abs(estimate - truth)).

    Null when there are no rows. SQL: ``ft_median_ae(truth, estimate)``.
    """
    return rows.median(_error(truth, estimate).abs())


@regression_metric(pools="largest")
def max_error(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """The largest error: max(abs(estimate - truth)).

    Null when there are no rows. SQL: ``ft_max_error(truth, estimate)``.
    """
    return rows.largest(_error(truth, estimate).abs())


@regression_metric("zero", UNBOUNDED, pools="mean")
def bias(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Mean error, positive when estimates run high: mean(estimate - truth).

    Null when there are no rows. SQL: ``ft_bias(truth, estimate)``.
    """
    return rows.mean(_error(truth, estimate))


@regression_metric(pools="mean")
def mape(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Mean absolute percentage error, as a fraction: mean(abs(estimate - truth) / abs(truth)).

    Null when any truth is 0. SQL: ``ft_mape(truth, estimate)``.
    """
    return _mean_ratio(rows, _error(truth, estimate).abs(), truth.number.abs())


@regression_metric(bounds=(0, 2), pools="mean")
def smape(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Symmetric MAPE, as a fraction: mean(2 abs(estimate - truth) / (abs(truth) + abs(estimate))).

    Null when truth and estimate are both 0 in any row. SQL: ``ft_smape(truth, estimate)``.
    """
    return _mean_ratio(rows, 2 * _error(truth, estimate).abs(), truth.number.abs() + estimate.number.abs())


@regression_metric(pools="root")
def rmsle(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Root mean squared log error: sqrt(mean((ln(1 + estimate) - ln(1 + truth))²)).

    Null when there are no rows. Values of -1 or less are an error. SQL: ``ft_rmsle(truth, estimate)``.
    """
    for source in (truth, estimate):
        rows.require(source, source.number > -1, "rmsle needs values above -1. Clip them at 0, or use rmse.")
    return rows.mean((estimate.number.log1p() - truth.number.log1p()) ** 2).sqrt()


@regression_metric("higher", (-math.inf, 1), pools="moments")
def r2(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Share of the variance explained: 1 - MSE / variance(truth).

    Null when the truth is constant. SQL: ``ft_r2(truth, estimate)``.
    """
    return 1 - ratio(_mse(rows, truth, estimate), rows.variance(truth.number))


@regression_metric("higher", UNIT, pools="moments")
def squared_correlation(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Pearson's correlation of truth and estimate, squared.

    Null when either is constant. SQL: ``ft_squared_correlation(truth, estimate)``.
    """
    return _correlation(rows, truth, estimate) ** 2


@regression_metric("higher", SIGNED_UNIT, pools="moments")
def ccc(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Lin's concordance: 2 covariance / (variance(truth) + variance(estimate) + bias²), with n - 1.

    Null for one row, or when both columns are the same constant. SQL: ``ft_ccc(truth, estimate)``.
    """
    y, p = truth.number, estimate.number
    shift = rows.mean(p - y) ** 2 / _sample_correction(rows)
    return ratio(2 * rows.covariance(y, p), rows.variance(y) + rows.variance(p) + shift)


@regression_metric("higher", pools="moments")
def rpd(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Ratio of performance to deviation: the truth's standard deviation, with n - 1, over RMSE.

    Null for one row or a perfect fit. SQL: ``ft_rpd(truth, estimate)``.
    """
    return ratio(rows.variance(truth.number) * _sample_correction(rows), _mse(rows, truth, estimate)).sqrt()


@regression_metric("higher")
def rpiq(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Ratio of performance to interquartile range: the truth's IQR over RMSE.

    Null for a perfect fit. SQL: ``ft_rpiq(truth, estimate)``.
    """
    return ratio(rows.interquartile_range(truth.number), _mse(rows, truth, estimate).sqrt())


@regression_metric("higher", SIGNED_UNIT, pools="moments")
def iic(rows: Rows, truth: Input, estimate: Input) -> pl.Expr:
    """Index of ideality of correlation: correlation times the smaller over the larger of the MAEs above and below.

    Null when all errors fall on one side, or a column is constant. SQL: ``ft_iic(truth, estimate)``.
    """
    error = _error(truth, estimate)
    over, under = (ratio(rows.total(error.abs() * side), rows.total(side)) for side in (error > 0, error <= 0))
    balance = pl.when(over < under).then(over / under).otherwise(under / over)
    return _correlation(rows, truth, estimate) * balance


@regression_metric()
def mase(
    rows: Rows,
    truth: Input,
    estimate: Input,
    *,
    time: Input | None = None,
    period: int = 1,
    naive_mae: float | None = None,
) -> pl.Expr:
    """Mean absolute scaled error: MAE over the MAE of repeating the truth from `period` rows earlier.

    Give `time`, which orders the rows and is unique within a group, or the training set's `naive_mae`. Weights
    apply to the MAE alone. Null when the naive forecast has no error or no rows.
    SQL: ``ft_mase(truth, estimate, "time" := day)``.
    """
    check_option("period", period, above=0, whole=True)
    error = rows.mean(_error(truth, estimate).abs())
    if time is not None and naive_mae is None:
        return ratio(error, rows.mean_change(truth.number, time, period))
    if time is not None or naive_mae is None:
        raise FrametuneError("mase needs either time=, which orders the rows, or the training set's naive_mae=.")
    return error / check_option("naive_mae", naive_mae, above=0)


@regression_metric(pools="mean")
def huber_loss(rows: Rows, truth: Input, estimate: Input, *, delta: float = 1.0) -> pl.Expr:
    """Mean of error² / 2 for errors up to `delta`, and of delta (abs(error) - delta / 2) beyond.

    Null when there are no rows. SQL: ``ft_huber_loss(truth, estimate, delta := 1)``.
    """
    delta = check_option("delta", delta, above=0)
    error = _error(truth, estimate).abs()
    return rows.mean(pl.when(error <= delta).then(error**2 / 2).otherwise(delta * (error - delta / 2)))


@regression_metric(pools="mean")
def pseudo_huber_loss(rows: Rows, truth: Input, estimate: Input, *, delta: float = 1.0) -> pl.Expr:
    """A smooth Huber loss: mean(delta² (sqrt(1 + (error / delta)²) - 1)).

    Null when there are no rows. SQL: ``ft_pseudo_huber_loss(truth, estimate, delta := 1)``.
    """
    delta = check_option("delta", delta, above=0)
    squared = _error(truth, estimate) ** 2
    return rows.mean(squared / ((1 + squared / delta**2).sqrt() + 1))  # the same, without cancellation


@regression_metric(pools="mean")
def pinball_loss(rows: Rows, truth: Input, estimate: Input, *, quantile: float = 0.5) -> pl.Expr:
    """Mean absolute error, counted `quantile` times where the estimate is low and 1 - `quantile` times where high.

    Null when there are no rows. SQL: ``ft_pinball_loss(truth, estimate, quantile := 0.5)``.
    """
    quantile = check_option("quantile", quantile, between=(0, 1))
    error = _error(truth, estimate)
    return rows.mean(pl.when(error < 0).then(-error * quantile).otherwise(error * (1 - quantile)))


@regression_metric(pools="mean")
def tweedie_deviance(rows: Rows, truth: Input, estimate: Input, *, power: float = 0.0) -> pl.Expr:
    """Mean Tweedie deviance: `power` 0 is the MSE, 1 is Poisson's deviance and 2 is the gamma's.

    Null when there are no rows. Values outside the distribution's support are an error.
    SQL: ``ft_tweedie_deviance(truth, estimate, power := 0)``.
    """
    power = check_option("power", power)
    if 0 < power < 1:
        raise FrametuneError(f"No Tweedie distribution has power {power}. Use at most 0, or at least 1.")
    if power == 0:
        return _mse(rows, truth, estimate)
    y, p = truth.number, estimate.number
    needs = f"tweedie_deviance with power {power:g} needs"
    rows.require(estimate, p > 0, f"{needs} estimates above 0. Clip them, or use power 0.")
    if power >= 2:
        rows.require(truth, y > 0, f"{needs} truths above 0. Use a power below 2.")
    elif power >= 1:
        rows.require(truth, y >= 0, f"{needs} truths of 0 or more. Use power 0.")

    if power == 1:
        return 2 * rows.mean(y.x_log_y(y / p) - y + p)
    if power == 2:
        return 2 * rows.mean((p / y).log() + y / p - 1)
    a, b = 1.0 - power, 2.0 - power
    return 2 * rows.mean(y.clip(0) ** b / (a * b) - y * p**a / a + p**b / b)
