"""What a run predicts: a number, one label against the rest, or one of several labels."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from frametune.errors import FrametuneError, listing
from frametune.linear.features import Floats
from frametune.metrics.events import plain_pair
from frametune.tuning.models.describe import plain
from frametune.tuning.models.shortcut import Prediction

Scores = Literal["probability", "decision"] | None


@dataclass(frozen=True)
class Target:
    truth: str
    labels: pl.Series | None = None
    """A classifier's labels, sorted. Between workers and the store, a label is its position here."""
    positive: int | None = None
    scores: Scores = None
    """The kind of score that every candidate gives."""

    @classmethod
    def of_labels(cls, name: str, truth: pl.Series, positive: object, scores: Scores) -> "Target":
        labels = truth.unique().sort()
        if len(labels) < 2:
            raise FrametuneError(
                f"Column {name!r} holds only {listing(labels)} in the training rows, and "
                "a classifier needs two classes."
            )
        if len(labels) > max(10, len(truth) / 2):
            raise FrametuneError(
                f"Column {name!r} has {len(labels):,} labels in {len(truth):,} rows, like an id or an "
                "amount. Pass a column of classes as the truth, or use a regressor."
            )
        values = labels.to_list()
        if positive is None:
            return cls(name, labels, 1 if plain_pair(labels) else None, scores)
        if isinstance(positive, np.ndarray | pl.Series | pl.Expr) or plain(positive) not in values:
            raise FrametuneError(
                f"Column {name!r} holds {listing(values)}, but positive is {positive!r}. "
                "Give a label that the training rows have."
            )
        return cls(name, labels, values.index(plain(positive)), scores)

    @property
    def kind(self) -> Literal["regression", "binary", "multiclass"]:
        if self.labels is None:
            return "regression"
        return "multiclass" if self.positive is None else "binary"

    @property
    def positive_label(self) -> Any:
        return None if self.labels is None or self.positive is None else self.labels[self.positive]

    @property
    def score_columns(self) -> list[str]:
        if self.labels is None or self.scores is None:
            return []
        return ["score"] if self.kind == "binary" else [f"score_{label}" for label in self.labels]

    def unseen(self, truth: pl.Series) -> list[Any]:
        """The labels of these rows that are not the target's."""
        return [] if self.labels is None else sorted(set(truth.unique()) - set(self.labels))

    def including(self, unseen: list[Any]) -> "Target":
        """The target with more labels, which the model rules out."""
        if self.labels is None or not unseen:
            return self
        labels = pl.concat([self.labels, pl.Series(unseen, dtype=self.labels.dtype)]).sort()
        positive = None if self.positive is None else labels.to_list().index(self.positive_label)
        return replace(self, labels=labels, positive=positive)

    def numbers(self, values: NDArray[Any]) -> Floats:
        """Truths or estimates as numbers, which for labels are their positions."""
        if self.labels is None:
            return np.asarray(values, np.float64)
        known = self.labels.to_numpy()
        positions = np.searchsorted(known, values).clip(max=len(known) - 1)
        if len(strays := values[known[positions] != values]):
            raise FrametuneError(f"The model predicted {plain(strays[0])!r}, which is not a label of {self.truth!r}.")
        return positions.astype(np.float64)

    def encode(self, prediction: Prediction) -> tuple[Floats, Floats | None]:
        """The estimates as numbers, and the score of the positive label or a column for every label."""
        estimate, given, classes = self.numbers(prediction.estimate), prediction.scores, prediction.classes
        if self.labels is None or self.scores is None or given is None or classes is None:
            return estimate, None
        if given.ndim == 1:
            given = np.column_stack([-given, given])
        # A class that the fitted rows did not hold is one that the model rules out.
        scores = np.full((len(given), len(self.labels)), 0.0 if self.scores == "probability" else -np.inf)
        scores[:, self.numbers(classes).astype(np.intp)] = given
        return estimate, scores if self.positive is None else scores[:, self.positive].copy()

    def columns(self, estimate: Floats, score: Floats | None) -> pl.DataFrame:
        """Encoded predictions as the columns that users see."""
        columns = {"estimate": estimate if self.labels is None else self.labels.gather(estimate.astype(np.uint32))}
        if score is not None:
            columns |= zip(self.score_columns, score.reshape(len(score), -1).T, strict=True)
        return pl.DataFrame(columns)
