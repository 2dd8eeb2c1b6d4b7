"""What each metric should be: scikit-learn or SciPy where they have it, and otherwise its textbook definition.

An oracle gets NumPy arrays of the rows that count, at least one, and returns NaN or None where it is undefined.
"""

import warnings
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl
import sklearn
from scipy import special, stats
from sklearn import metrics as sk

from tests.conformance.cases import Case
from tests.inside import Family


def _scikit(function):
    return lambda y, p, w, **options: function(y, p, sample_weight=w, **options)


def _mean(term):
    return lambda y, p, w, **options: np.average(term(y, p, **options), weights=w)


def _divide(numerator, denominator):
    return numerator / denominator if denominator else np.nan


def _median_ae(y, p, w):
    # With forty weights of 0.1, rounding in scikit-learn's running sum hides the tie at the middle.
    return sk.median_absolute_error(y, p, sample_weight=w / w.min())


def _sample_covariance(y, p, w):
    """Weights count rows, unless they average below 1."""
    size = max(w.sum(), len(w))
    varies = np.array([np.ptp(y) > 0, np.ptp(p) > 0])
    return np.cov(y, p, aweights=w, ddof=0) * np.outer(varies, varies) * _divide(size, size - 1)


def _correlation(y, p, w):
    (yy, yp), (_, pp) = _sample_covariance(y, p, w)
    return _divide(yp, np.sqrt(yy * pp))


def _ccc(y, p, w):
    (yy, yp), (_, pp) = _sample_covariance(y, p, w)
    return _divide(2 * yp, yy + pp + np.average(p - y, weights=w) ** 2)


def _rpiq(y, p, w):
    if (w % 1 == 0).all() and w.sum() < 1e5:
        spread = stats.iqr(np.repeat(y, w.astype(int)))
    else:  # A quantile is the mean of the sorted values over a stretch one row long.
        size, order = max(w.sum(), len(w)), np.argsort(y)
        ends = np.cumsum(w[order]) * (size / w.sum())
        low, high = (np.diff(np.clip(ends - (size - 1) * q, 0, 1), prepend=0) @ y[order] for q in (0.25, 0.75))
        spread = high - low
    return _divide(spread, sk.root_mean_squared_error(y, p, sample_weight=w))


def _iic(y, p, w):
    if (p > y).all() or (p <= y).all():
        return None
    sides = [np.average(abs(p - y)[side], weights=w[side]) for side in (p > y, p <= y)]
    return _correlation(y, p, w) * min(sides) / max(sides)


def _mase(y, p, w, time=None, period=1, naive_mae=None):
    if naive_mae is None:
        series = y[np.argsort(time)]
        naive_mae = sk.mean_absolute_error(series[period:], series[:-period]) if len(y) > period else 0
    return _divide(sk.mean_absolute_error(y, p, sample_weight=w), naive_mae)


def _from_cells(formula):
    """A formula over one class's cells against the rest, as it is or averaged over the classes."""

    def oracle(y, p, w, average=None, labels=None):
        labels = [True] if average is None else labels or np.union1d(y, p)
        pairs = [(y == label, p == label) for label in labels]
        cells = np.array([[w[a & b].sum(), w[~a & b].sum(), w[a & ~b].sum(), w[~a & ~b].sum()] for a, b in pairs])
        if average in (None, "micro"):
            return formula(*cells.sum(axis=0))
        values = np.array([formula(*each) for each in cells])
        shares = (cells[:, 0] + cells[:, 2] if average == "weighted" else 1) * ~np.isnan(values)
        return _divide(np.nansum(values * shares), shares.sum())

    return oracle


def _averaged(function):
    def oracle(y, p, w, average="binary", **options):
        # scikit-learn falls back on a plain mean when no class that has a precision has any support.
        if function is sk.precision_score and average == "weighted" and not np.isin(p, y).any():
            return None
        return function(y, p, sample_weight=w, average=average, zero_division=np.nan, **options)

    return oracle


def _mcc(y, p, w):
    return sk.matthews_corrcoef(y, p, sample_weight=w) if len(set(y)) > 1 and len(set(p)) > 1 else None


def _kappa(y, p, w):
    return sk.cohen_kappa_score(y, p, sample_weight=w) if len({*y, *p}) > 1 else None


def _log_loss(y, p, w):
    return sk.log_loss(y, p, sample_weight=w, labels=range(2 if p.ndim == 1 else p.shape[1]))


def _brier(y, p, w):
    return sk.brier_score_loss(y, p, sample_weight=w, labels=range(2 if p.ndim == 1 else p.shape[1]))


def _quantile_bins(p, w, bins):
    """The bin that holds the middle of a row's tie, counted from the top. Weights are taken as they were written."""
    w = np.array([Fraction(f"{each:.12g}") for each in w])
    return [int((w[p > score].sum() + w[p == score].sum() / 2) * bins / w.sum()) for score in p]


def _calibration_error(y, p, w, bins=10, binning="width", precision=np.float64):
    edges = np.array([i / bins for i in range(1, bins)], dtype=precision)
    places = np.digitize(p, edges) if binning == "width" else _quantile_bins(p, w, bins)
    return abs(np.bincount(places, weights=(p - y) * w)).sum() / w.sum()


def _pr_auc(y, p, w):
    precision, recall, _ = sk.precision_recall_curve(y, p, sample_weight=w)
    return sk.auc(recall, precision)


def _ks(y, p, w):
    if (w == 1).all():
        return stats.ks_2samp(p[y], p[~y], method="asymp").statistic
    false_rate, true_rate, _ = sk.roc_curve(y, p, sample_weight=w, drop_intermediate=False)
    return abs(true_rate - false_rate).max()


def _ranking(binary):
    def oracle(y, p, w, average="macro", **options):
        def one(y, p, w):
            return binary(y, stats.rankdata(p), w, **options)  # scikit-learn refuses infinite scores, not their ranks

        classes = np.unique(y)
        if len(classes) < 2:
            return None
        if p.ndim == 1:
            return one(y, p, w)
        if average == "hand_till":
            pairs = [(pair, np.isin(y, pair)) for pair in combinations(classes, 2)]
            return np.mean([one(y[rows] == k, p[rows, k], w[rows]) for pair, rows in pairs for k in pair])
        shares = [w[y == k].sum() if average == "weighted" else 1 for k in classes]
        return np.average([one(y == k, p[:, k], w) for k in classes], weights=shares)

    return oracle


ORACLES: dict[str, Callable[..., float | None]] = {
    "rmse": _scikit(sk.root_mean_squared_error),
    "mse": _scikit(sk.mean_squared_error),
    "mae": _scikit(sk.mean_absolute_error),
    "median_ae": _median_ae,
    "max_error": lambda y, p, w: sk.max_error(y, p),
    "bias": _mean(lambda y, p: p - y),
    "mape": lambda y, p, w: sk.mean_absolute_percentage_error(y, p, sample_weight=w) if y.all() else None,
    "smape": _mean(lambda y, p: 2 * abs(p - y) / (abs(y) + abs(p))),
    "rmsle": _scikit(sk.root_mean_squared_log_error),
    "r2": lambda y, p, w: sk.r2_score(y, p, sample_weight=w) if np.ptp(y) else None,
    "squared_correlation": lambda y, p, w: _correlation(y, p, w) ** 2,
    "ccc": _ccc,
    "rpd": lambda y, p, w: _divide(_sample_covariance(y, p, w)[0, 0], np.average((p - y) ** 2, weights=w)) ** 0.5,
    "rpiq": _rpiq,
    "iic": _iic,
    "mase": _mase,
    "huber_loss": _mean(lambda y, p, delta=1: special.huber(delta, p - y)),
    "pseudo_huber_loss": _mean(lambda y, p, delta=1: special.pseudo_huber(delta, p - y)),
    "pinball_loss": lambda y, p, w, quantile=0.5: sk.mean_pinball_loss(y, p, sample_weight=w, alpha=quantile),
    "tweedie_deviance": _scikit(sk.mean_tweedie_deviance),
    "accuracy": _scikit(sk.accuracy_score),
    "balanced_accuracy": _scikit(sk.balanced_accuracy_score),
    "sensitivity": _from_cells(lambda tp, fp, fn, tn: tp / (tp + fn)),
    "recall": _averaged(sk.recall_score),
    "specificity": _from_cells(lambda tp, fp, fn, tn: tn / (tn + fp)),
    "precision": _averaged(sk.precision_score),
    "npv": _from_cells(lambda tp, fp, fn, tn: tn / (tn + fn)),
    "false_positive_rate": _from_cells(lambda tp, fp, fn, tn: fp / (fp + tn)),
    "false_negative_rate": _from_cells(lambda tp, fp, fn, tn: fn / (fn + tp)),
    "f1": _averaged(sk.f1_score),
    "f_beta": _averaged(sk.fbeta_score),
    "mcc": _mcc,
    "kappa": _kappa,
    "j_index": _from_cells(lambda tp, fp, fn, tn: tp / (tp + fn) + tn / (tn + fp) - 1),
    "markedness": _from_cells(lambda tp, fp, fn, tn: tp / (tp + fp) + tn / (tn + fn) - 1),
    "detection_prevalence": _from_cells(lambda tp, fp, fn, tn: (tp + fp) / (tp + fp + fn + tn)),
    "lift": _from_cells(lambda tp, fp, fn, tn: tp / (tp + fp) / ((tp + fn) / (tp + fp + fn + tn))),
    "log_loss": _log_loss,
    "brier": _brier,
    "calibration_error": _calibration_error,
    "roc_auc": _ranking(_scikit(sk.roc_auc_score)),
    "pr_auc": _ranking(_pr_auc),
    "average_precision": _ranking(_scikit(sk.average_precision_score)),
    "gini": _ranking(lambda y, p, w: 2 * sk.roc_auc_score(y, p, sample_weight=w) - 1),
    "ks": _ranking(_ks),
    "prevalence": _mean(lambda y, p: y),
}


def _is_present(value: object) -> bool:
    return value is not None and value == value


def complete_rows(case: Case, table: pl.DataFrame) -> list[tuple]:
    """`(position, truth, predictions..., weight)` of the rows with nothing missing, which a result counts in `n`."""
    predictions = case.prediction.values() if case.per_class else [case.prediction]
    columns = [table[name].to_list() for name in (case.truth, *predictions)]
    weights = table[case.weight].to_list() if case.weight else [1] * table.height
    rows = enumerate(zip(*columns, weights, strict=True))
    return [(place, *row) for place, row in rows if all(map(_is_present, row))]


def expected(case: Case, table: pl.DataFrame) -> float | None:
    """The right value of a case on one table."""
    rows = [row for row in complete_rows(case, table) if row[-1] > 0]
    if not rows:
        return None
    places, y, *predictions, w = (_array(column) for column in zip(*rows, strict=True))
    oracle, options = ORACLES[case.metric], dict(case.options)
    p = np.column_stack(predictions) if case.per_class else predictions[0]
    precision = np.float32 if table.schema["score"] == pl.Float32 else np.float64

    if case.per_class:
        y = np.array([list(case.prediction).index(label) for label in y])
    elif case.family is not Family.REGRESSION and (case.truth == "event" or "positive" in options):
        positive = options.pop("positive", 1)
        y = y == positive
        if case.family is Family.LABELS:
            p = p >= precision(options.pop("threshold")) if "threshold" in options else p == positive
    if "time" in options:
        options["time"] = table[options["time"]].to_numpy()[places.astype(int)]
    if case.metric == "calibration_error":
        oracle = partial(oracle, precision=precision)

    with warnings.catch_warnings(action="ignore"), sklearn.config_context(skip_parameter_validation=True):
        value = oracle(y, p, w, **options)
    return float(value) if _is_present(value) else None


def _array(values: tuple) -> np.ndarray:
    return np.array(values, dtype=None if isinstance(values[0], str) else np.float64)
