"""Ready-made models and grids for the command line, and the tables of its demo."""

from typing import Any

import numpy as np
import polars as pl
from sklearn import datasets, ensemble
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from frametune.errors import FrametuneError, unknown
from frametune.linear import LinearReg, LogisticReg
from frametune.sources import open_table
from frametune.tuning.models.columns import days, unnamed
from frametune.tuning.models.shortcut import Estimator

PRESETS = ("linear", "logistic", "naive_bayes", "forest", "boosting")
_MOST_LEVELS = 32


def preset(name: str, *, classification: bool) -> tuple[Estimator, dict[str, list[Any]]]:
    """A model that takes a raw table, with text, dates and missing values, and a grid to start from."""
    if name not in PRESETS:
        raise unknown("model", name, PRESETS)
    if name == "linear" and classification:
        raise FrametuneError("The model 'linear' predicts numbers, and the truth holds labels. Use 'logistic'.")
    if name in ("logistic", "naive_bayes") and not classification:
        raise FrametuneError(f"The model {name!r} predicts labels, and the truth holds numbers. Use 'linear'.")

    if name == "linear":
        # The LASSO penalty is in the units of the truth, so the range is wide.
        return LinearReg(), {"penalty": [float(f"1e{power}") for power in range(-4, 5)], "mixture": [0.0, 0.5, 1.0]}
    if name == "logistic":
        # At 1, the LASSO drops every feature.
        return LogisticReg(), {"penalty": [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1], "mixture": [0.0, 0.5, 1.0]}
    if name == "naive_bayes":
        numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        return _on_raw_table(GaussianNB(), numbers), {"model__var_smoothing": [1e-9, 1e-3, 0.01, 0.1, 1.0]}
    if name == "forest":
        forest = ensemble.RandomForestClassifier if classification else ensemble.RandomForestRegressor
        grid: dict[str, list[Any]] = {"model__max_features": [0.2, 0.6], "model__min_samples_leaf": [1, 5, 20]}
        return _on_raw_table(forest(), "passthrough"), grid
    boosting = ensemble.HistGradientBoostingClassifier if classification else ensemble.HistGradientBoostingRegressor
    sizes = {"model__max_iter": [25, 50, 100, 200], "model__max_leaf_nodes": [4, 16, 31]}
    return _on_raw_table(boosting(), "passthrough"), sizes


def demo_tables() -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two tables that scikit-learn bundles: diabetes, whose truth is `progression`, and breast cancer,
    whose truth `diagnosis` is "malignant" or "benign"."""
    diabetes, cancer = datasets.load_diabetes(scaled=False), datasets.load_breast_cancer()
    measures = [str(name).replace(" ", "_") for name in cancer.feature_names]
    return (
        pl.DataFrame(diabetes.data, diabetes.feature_names, orient="row").with_columns(progression=diabetes.target),
        pl.DataFrame(cancer.data, measures, orient="row").with_columns(diagnosis=cancer.target_names[cancer.target]),
    )


def _on_raw_table(model: Estimator, numbers: Estimator) -> Pipeline:
    text = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=_MOST_LEVELS, sparse_output=False)
    encode = ColumnTransformer([("text", text, _text_columns), ("numbers", numbers, _number_columns)])
    return Pipeline([("tidy", FunctionTransformer(_numbers_and_text)), ("encode", encode), ("model", model)])


def _numbers_and_text(features: Any) -> pl.DataFrame:
    columns = []
    for values in map(unnamed, open_table(features).collect()):
        if values.dtype.is_temporal():
            columns.append(days(values).fill_null(np.nan))
        elif values.dtype.is_numeric() or values.dtype == pl.Boolean:
            columns.append(values.cast(pl.Float64).fill_null(np.nan))
        else:
            columns.append(values.cast(pl.String).fill_null(""))
    return pl.DataFrame(dict(zip(features.columns, columns, strict=True)))


def _text_columns(features: pl.DataFrame) -> list[int]:
    return [at for at, dtype in enumerate(features.dtypes) if dtype == pl.String]


def _number_columns(features: pl.DataFrame) -> list[int]:
    """Without those that hold no number, on which boosting fails."""
    return [
        at for at, values in enumerate(features) if values.dtype != pl.String and unnamed(values).is_not_nan().any()
    ]
