"""The interface for fitting many candidates at once."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

Estimator: TypeAlias = Any
"""A scikit-learn estimator or Pipeline."""
Params: TypeAlias = Mapping[str, Any]
Rows: TypeAlias = NDArray[np.intp]
Weights: TypeAlias = NDArray[np.float64] | None


@dataclass(frozen=True)
class Features:
    frame: pl.DataFrame
    own: Any = None
    """The same rows of the user's pandas table, if there is one, under the names that they have in `frame`."""
    labels: Mapping[str, Any] = field(default_factory=dict)
    """What the user calls each column of `own`."""

    def __getitem__(self, rows: Rows | slice) -> "Features":
        return Features(self.frame[rows], None if self.own is None else self.own.iloc[rows], self.labels)


@dataclass(frozen=True)
class Training:
    """The training rows of a run. Test rows and rows without a truth or weight are not among them."""

    features: Features
    truth: NDArray[Any]
    weight: Weights
    positive: object = None


@dataclass(frozen=True)
class Stopping:
    """A booster stops after `patience` rounds that gain nothing on these rows, which it is not fitted on."""

    rows: Rows
    weight: Weights
    patience: int


@dataclass(frozen=True)
class Fold:
    """Positions in the training rows: a model is fitted on `fit` and predicts `held_out`."""

    fit: Rows
    """Ascending. After oversampling, a position may appear several times."""
    weight: Weights
    """One for each entry of `fit`."""
    held_out: Rows
    """Ascending."""
    fits_the_rest: bool
    """Whether `fit` is every row outside `held_out`, once each and with its own weight."""
    stopping: Stopping | None = None


@dataclass(frozen=True)
class Prediction:
    """What one model says about some rows."""

    estimate: NDArray[Any]
    scores: NDArray[Any] | None = None
    """A classifier's `predict_proba`, or else its `decision_function`."""
    classes: NDArray[Any] | None = None
    """A classifier's `classes_`."""
    rounds: int | None = None
    """Of a booster that stopped early."""


class Shortcut(ABC):
    """Gives the predictions that fitting each candidate alone would give, with less work.

    One is made for a whole run, so whatever it keeps on `self` is shared between the folds.
    """

    in_process: ClassVar[bool] = False
    """True when the calling process is quicker than workers, which would not share what is kept."""

    def __init__(self, model: Estimator, training: Training) -> None:
        self.model = model
        self.training = training

    @staticmethod
    @abstractmethod
    def varies(model: Estimator) -> set[str]:
        """The parameters in which candidates that share work may differ; none for another model."""

    @abstractmethod
    def predict(self, fold: Fold, candidates: Sequence[Params]) -> Iterator[tuple[int, Prediction | Exception]]:
        """Each candidate's position with its held-out prediction, or with why it failed, in any order.

        A candidate's parameters go on top of the model's own, and differ only in those of `varies`.
        """
