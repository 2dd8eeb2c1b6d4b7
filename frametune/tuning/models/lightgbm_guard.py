"""LightGBM ends the interpreter, with no exception, when it is given a Polars frame that holds text."""

from typing import Any, Self

import polars as pl
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from frametune.tuning.models.describe import is_estimator
from frametune.tuning.models.estimators import parts
from frametune.tuning.models.inputs import Form, Layout
from frametune.tuning.models.reach import follow
from frametune.tuning.models.shortcut import Estimator, Features

_EASED = Form(pandas=True, text_as_categories=True, dates_as_days=True)


class TextToPandas(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Hands on a Polars frame that holds more than numbers as pandas, and anything else as it is."""

    def fit(self, X: Any, y: Any = None) -> Self:
        is_unsafe = isinstance(X, pl.DataFrame) and not all(map(is_plain, X.dtypes))
        self.layout_ = Layout.of(Features(X)) if is_unsafe else None
        return self

    def transform(self, X: Any) -> Any:
        return X if self.layout_ is None else self.layout_.inputs(_EASED, Features(X))


def is_plain(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype == pl.Boolean


def aborts_on_polars(value: Any) -> bool:
    """Whether what it is given may reach LightGBM without passing through a Pipeline, which can be guarded."""
    if isinstance(value, list | tuple):
        return any(map(aborts_on_polars, value))
    if not is_estimator(value) or isinstance(value, Pipeline):
        return False
    libraries = follow(type(value)).libraries
    is_booster = "lightgbm" in libraries and "polars" not in libraries
    return is_booster or aborts_on_polars(list(value.get_params(deep=False).values()))


def may_hand_on_polars(model: Estimator, form: Form) -> bool:
    outputs = [getattr(part, "_sklearn_output_config", {}).get("transform") for part in parts(model)]
    return not form.pandas or "polars" in {*outputs, get_config()["transform_output"], *follow(model).libraries}


def guarded(model: Estimator) -> Estimator:
    """The model, changed so that Polars text that its steps hand on becomes pandas before it reaches LightGBM."""
    for pipeline in [part for part in parts(model) if isinstance(part, Pipeline)]:
        for at in reversed(range(len(pipeline.steps))):
            if aborts_on_polars(pipeline.steps[at][1]):
                pipeline.steps = [*pipeline.steps[:at], (f"to_pandas_{at}", TextToPandas()), *pipeline.steps[at:]]
    return model


def without_idle_guards(fitted: Estimator) -> Estimator:
    """So that the user finds the steps where they were."""
    if isinstance(fitted, Pipeline):
        fitted.steps = [(n, step) for n, step in fitted.steps if not isinstance(step, TextToPandas) or step.layout_]
    return fitted
