"""A fitted linear model's coefficients as a table."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.cross_decomposition import CCA, PLSCanonical, PLSRegression
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC

from frametune.errors import FrametuneError
from frametune.tuning.models.describe import plain
from frametune.tuning.models.inputs import Labels
from frametune.tuning.models.shortcut import Estimator

_WRAPPED = ("regressor_", "best_estimator_", "estimator_")


def coefficient_table(model: Estimator, features: Sequence[str], positive: object, labels: Labels) -> pl.DataFrame:
    model, names = _linear_part(model, list(features))
    slopes = np.atleast_2d(model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_)
    if hasattr(model, "terms_") and (names is None or hasattr(model, "feature_names_in_")):
        names = list(model.terms_)
    if names is None or len(names) != slopes.shape[1]:
        names = list(getattr(model, "terms_", [f"x{at}" for at in range(slopes.shape[1])]))
    intercepts = np.broadcast_to(np.ravel(getattr(model, "intercept_", 0.0)), len(slopes))
    if isinstance(model, PLSRegression | PLSCanonical | CCA):
        intercepts = intercepts - slopes @ model._x_mean  # Their intercept is for centred features.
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


def _linear_part(model: Estimator, names: list[str] | None) -> tuple[Estimator, list[str] | None]:
    """The innermost estimator, and the names of the columns that reach it if the steps before it tell."""
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            if step is not None and step != "passthrough":
                names = _names_after(step, names)
        return _linear_part(model.steps[-1][1], names)
    if hasattr(model, "coef_"):
        return model, names
    if not hasattr(model, "estimators_"):
        for attribute in _WRAPPED:
            if hasattr(model, attribute):
                selected = _names_after(model, names) if hasattr(model, "get_support") else names
                return _linear_part(getattr(model, attribute), selected)
    raise FrametuneError(
        f"{type(model).__name__} has no coefficients, since it is not a linear model. "
        "To see which features matter, pass fit.estimator to sklearn.inspection.permutation_importance."
    )


def _names_after(step: Estimator, names: list[str] | None) -> list[str] | None:
    try:
        return list(step.get_feature_names_out(None if hasattr(step, "feature_names_in_") else names))
    except AttributeError:
        return None
