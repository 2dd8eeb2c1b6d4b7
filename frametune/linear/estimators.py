"""The two scikit-learn estimators."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from frametune.errors import FrametuneError
from frametune.linear.elastic_net import Penalty
from frametune.linear.encoding import Encoding
from frametune.linear.features import Column, Floats, read_columns
from frametune.linear.least_squares import LeastSquaresPath, Moments
from frametune.linear.logistic import LogisticPath, probabilities
from frametune.linear.observations import Observations


def checked_penalty(penalty: object, mixture: object) -> Penalty:
    if not (isinstance(penalty, Real) and 0 <= float(penalty) < math.inf):
        raise FrametuneError(f"penalty must be a finite number, 0 or more, but is {penalty!r}.")
    if not (isinstance(mixture, Real) and 0 <= float(mixture) <= 1):
        raise FrametuneError(f"mixture must be a number from 0 (ridge) to 1 (LASSO), but is {mixture!r}.")
    return Penalty(lasso=float(penalty) * float(mixture), ridge=float(penalty) * (1 - float(mixture)))


class _PenalisedModel(BaseEstimator):  # type: ignore[misc]
    coef_: Floats
    intercept_: Any
    terms_: list[str]
    _encoding: Encoding

    def __init__(self, penalty: float = 0.0, mixture: float = 1.0) -> None:
        self.penalty = penalty
        self.mixture = mixture

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _read(self, X: Any, y: Any = "no_validation", *, reset: bool) -> list[Column]:
        table = X.collect() if isinstance(X, pl.LazyFrame) else X
        columns = read_columns(table)
        try:
            validate_data(self, table, y, reset=reset, skip_check_array=True)
        except ValueError as error:
            raise FrametuneError(str(error)) from error
        return columns

    def _keep(self, encoding: Encoding, intercept: Any, coefficients: Floats) -> Self:
        self._encoding, self.terms_ = encoding, list(encoding.terms)
        self.intercept_, self.coef_ = intercept, encoding.in_term_order(coefficients)
        return self

    def _linear_predictors(self, X: Any) -> Floats:
        check_is_fitted(self)
        columns = self._read(X, reset=False)
        return self._encoding.predict(columns, np.atleast_1d(self.intercept_), np.atleast_2d(self.coef_))


class LinearReg(RegressorMixin, _PenalisedModel):  # type: ignore[misc]
    """Linear regression with an elastic-net penalty, whose parameters mean what they do in glmnet.

    `penalty` (0 or more) is the amount of shrinkage; `mixture` runs from 0 (ridge) to 1 (LASSO). Features
    may be numbers, Booleans, dates or text, with missing values, and need no scaling. After `fit`,
    `intercept_` and `coef_` are on the original scale, and `terms_` names the coefficients.

    >>> homes = pl.DataFrame({"rooms": [1, 2, 3, 4], "garden": ["no", "yes", "no", "yes"]})
    >>> model = LinearReg().fit(homes, [10, 25, 30, 45])
    >>> dict(zip(model.terms_, model.coef_.round(6).tolist()))
    {'rooms': 10.0, 'garden=yes': 5.0}
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the preprocessing and the coefficients. Whole weights equal repeated rows."""
        penalty = checked_penalty(self.penalty, self.mixture)
        observations = Observations.of(self._read(X, y, reset=True), y, sample_weight)
        encoding = Encoding.learn(observations.columns, observations.share)
        intercepts, coefficients = LeastSquaresPath(Moments.of_observations(observations, encoding)).fit(penalty)
        return self._keep(encoding, float(intercepts[0]), coefficients[0])

    def predict(self, X: Any) -> Floats:
        """The estimate for each row."""
        return self._linear_predictors(X).ravel()


class LogisticReg(ClassifierMixin, _PenalisedModel):  # type: ignore[misc]
    """Binary or multinomial logistic regression with an elastic-net penalty, as in glmnet.

    Parameters and features are as for `LinearReg`. With two classes `coef_` has one row, the log odds of
    `classes_[1]`; with more it has a row for each class. `terms_` names its columns.

    >>> calls = pl.DataFrame({"plan": ["basic"] * 4 + ["plus"] * 4})
    >>> model = LogisticReg().fit(calls, ["no", "yes", "yes", "yes", "no", "no", "no", "yes"])
    >>> model.predict_proba(pl.DataFrame({"plan": ["basic"]})).round(6).tolist()
    [[0.25, 0.75]]
    """

    classes_: NDArray[Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the preprocessing and the coefficients. Whole weights equal repeated rows."""
        penalty = checked_penalty(self.penalty, self.mixture)
        observations = Observations.of(self._read(X, y, reset=True), y, sample_weight)
        classes, labels = observations.labels()
        encoding = Encoding.learn(observations.columns, observations.share, classes=len(classes))
        fitted = LogisticPath(encoding.design(observations.columns), labels, observations.share).fit(penalty)
        self.classes_ = classes
        return self._keep(encoding, *fitted)

    def decision_function(self, X: Any) -> Floats:
        """The log odds of `classes_[1]` or, with more than two classes, a column of logits for each."""
        logits = self._linear_predictors(X)
        return logits.ravel() if len(logits) == 1 else logits.T

    def predict_proba(self, X: Any) -> Floats:
        """A column of probabilities for each of `classes_`."""
        return probabilities(self._linear_predictors(X)).T

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])
