"""A fitted linear model's coefficients as a table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.cross_decomposition import CCA, PLSCanonical, PLSRegression
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC
from sklearn.utils.sparsefuncs import mean_variance_axis

from frametune.errors import FrametuneError
from frametune.linear import LinearReg, LogisticReg
from frametune.linear.design import spread
from frametune.linear.features import Floats, read_columns
from frametune.tuning.models.describe import plain
from frametune.tuning.models.inputs import Labels
from frametune.tuning.models.shortcut import Estimator, Weights

_WRAPPED = ("regressor_", "best_estimator_", "estimator_")


def coefficient_table(
    model: Estimator, features: Sequence[str], positive: object, labels: Labels, moments: Floats | None
) -> pl.DataFrame:
    """With the `moments` of the terms, it is that of the same model on standardized terms."""
    model, steps = _linear_part(model)
    names: list[str] | None = list(features)
    for step in steps:
        names = _names_after(step, names)
    slopes = np.atleast_2d(model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_)
    if hasattr(model, "terms_") and (names is None or hasattr(model, "feature_names_in_")):
        names = list(model.terms_)
    if names is None or len(names) != slopes.shape[1]:
        names = list(getattr(model, "terms_", [f"x{at}" for at in range(slopes.shape[1])]))
    intercepts = np.broadcast_to(np.ravel(getattr(model, "intercept_", 0.0)), len(slopes))
    if isinstance(model, PLSRegression | PLSCanonical | CCA):
        intercepts = intercepts - slopes @ model._x_mean  # Their intercept is for centred features.
    if moments is not None:
        intercepts, slopes = intercepts + slopes @ moments[0], slopes * moments[1]
    values = np.column_stack([intercepts, slopes]).astype(np.float64)
    terms = ["intercept", *map(str, names)]

    classes = [plain(label if labels is None else labels[label]) for label in getattr(model, "classes_", [])]
    if len(values) == 1:
        # scikit-learn's coefficients speak for the later of two labels; ours for the positive one.
        sign = -1.0 if classes[:1] == [positive] else 1.0
        return pl.DataFrame({"term": terms, "coefficient": sign * values[0] + 0.0})
    if isinstance(model, SVC | NuSVC):
        raise FrametuneError("This model has coefficients for pairs of classes. Read them from fit.estimator.")
    return pl.DataFrame(
        {
            "class": [label for label in classes for _ in terms],
            "term": terms * len(classes),
            "coefficient": values.ravel(),
        }
    )


def term_moments(model: Estimator, rows: Callable[[], Any], weight: Weights) -> Floats | None:
    """The mean and the standard deviation of each column that reaches the linear model, if there is one."""
    try:
        (model, steps), inputs = _linear_part(model), rows()
        for step in steps:
            inputs = step.transform(inputs)
        share = np.ones(inputs.shape[0]) if weight is None else weight
        share = share / share.sum()
        if isinstance(model, LinearReg | LogisticReg):
            mean, variance = model._encoding.moments(read_columns(inputs), share)
        elif sparse.issparse(inputs):
            mean, variance = mean_variance_axis(sparse.csr_array(inputs, dtype=np.float64), 0, weights=share)
        else:
            values = np.asarray(inputs, np.float64)
            mean = share @ values
            variance = share @ (values - mean) ** 2
        return np.array([mean, spread(mean, variance)])
    except Exception:
        return None  # The fit itself is sound, and only standardized coefficients need this.


def _linear_part(model: Estimator) -> tuple[Estimator, list[Estimator]]:
    """The innermost estimator, and the steps that a row passes on its way there."""
    if isinstance(model, Pipeline):
        inner, later = _linear_part(model.steps[-1][1])
        return inner, [*(step for _, step in model.steps[:-1] if hasattr(step, "transform")), *later]
    if hasattr(model, "coef_"):
        return model, []
    if not hasattr(model, "estimators_"):
        for attribute in _WRAPPED:
            if hasattr(model, attribute):
                inner, later = _linear_part(getattr(model, attribute))
                return inner, [model] * hasattr(model, "get_support") + later
    raise FrametuneError(
        f"{type(model).__name__} has no coefficients, since it is not a linear model. "
        "To see which features matter, call fit.importance(data)."
    )


def _names_after(step: Estimator, names: list[str] | None) -> list[str] | None:
    try:
        return list(step.get_feature_names_out(None if hasattr(step, "feature_names_in_") else names))
    except AttributeError:
        return None
