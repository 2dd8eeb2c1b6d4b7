"""What is being predicted, and by which columns: all that a metric is bound to."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from frametune import unstable
from frametune.errors import FrametuneError
from frametune.metrics.catalogue import Entry
from frametune.metrics.events import as_labels, holds, plain_pair
from frametune.metrics.families import Prediction, forecasts_of, score_for
from frametune.metrics.inputs import Input, Label
from frametune.metrics.rows import Rows, as_event, require_labels


@dataclass(frozen=True)
class Model:
    """One model's predictions. It has a name if the caller gave a list."""

    name: str | None
    estimate: Input | None
    score: Prediction | None


class Task(ABC):
    """A table function learns its labels from the rows. A run knows them beforehand."""

    def __init__(self, rows: Rows, truth: Input, models: Sequence[Model], positive: Label) -> None:
        self.rows, self.truth, self.models, self.positive = rows, truth, models, positive
        self.has_estimate = models[0].estimate is not None
        self.has_score = models[0].score is not None
        per_class = {isinstance(model.score, Mapping) for model in models}
        if len(per_class) > 1:
            raise FrametuneError("Some models have a score per class and others a single one. Give the same for all.")
        self.has_class_scores = per_class.pop() and positive is None
        self.has_event_score = self.has_score and not self.has_class_scores

    @property
    @abstractmethod
    def classes(self) -> pl.Series:
        """Every label of the truth and the estimates, or of the scores if there is one per class."""

    @abstractmethod
    def require_label(self, label: Label) -> None:
        """Fail if the truth cannot hold it."""

    @abstractmethod
    def time_of(self, entry: Entry) -> Input | None:
        """The column that orders the rows for this metric."""

    @cached_property
    def event(self) -> Input:
        """Whether each row's truth is the positive label."""
        return self.truth.flag(as_event(self.rows, self.truth, self.positive))

    def flagged(self, model: Model) -> Input:
        """Whether the model predicts the event for each row."""
        estimate = model.estimate
        assert estimate is not None
        if self.positive is None:
            return estimate.flag(as_event(self.rows, estimate, None))
        if estimate.is_boolean and self.positive not in (0, 1):
            return estimate
        require_labels(self.rows, estimate)
        return holds(estimate, self.positive)

    def score_of(self, model: Model) -> Prediction:
        """The model's score for the event if there is one, or else for each class."""
        assert model.score is not None
        if isinstance(model.score, Input) or self.positive is None:
            return model.score
        return score_for(self.positive, model.score)

    def predicted_class(self, model: Model) -> Input:
        """The estimate, or else the class with the highest score, and the first in a tie."""
        if model.estimate is not None:
            return model.estimate
        assert isinstance(model.score, Mapping)
        forecasts_of(self.rows, self.truth, model.score, None)  # refuses a class without a score
        labels = as_labels(self.truth, model.score)
        best = unstable.place_of_largest([score.number for score in model.score.values()])
        return Input(best.replace_strict(range(len(labels)), labels), labels.dtype, "The highest score")

    def estimates_classes(self, model: Model) -> bool:
        """Whether the model has an estimate that holds labels like the truth's."""
        return model.estimate is not None and model.estimate.is_boolean == self.truth.is_boolean

    def label_pair(self, model: Model) -> tuple[Input, Input, pl.Series]:
        """The truth and the prediction as labels of one type, and all the labels there can be.

        An event against the rest keeps its two labels if it has just two, and is otherwise true or false.
        """
        classes, is_mixed = self.classes, self.has_estimate and not self.estimates_classes(model)
        if (pair := plain_pair(classes)) is not None:
            classes = pl.Series(pair).cast(classes.dtype, strict=False)
        if self.positive is None and not self.has_event_score and not is_mixed:
            return self.truth, self.predicted_class(model), classes
        event, flagged = self.event, self.flagged(model)
        positive = 1 if self.positive is None else self.positive
        if len(classes) != 2 or positive not in classes.to_list():
            return event, flagged, pl.Series([False, True])
        yes, no = sorted(classes, key=lambda label: label != positive)

        def named(source: Input) -> Input:
            label = pl.when(source.expr).then(pl.lit(yes, classes.dtype)).otherwise(pl.lit(no, classes.dtype))
            return Input(label, classes.dtype, source.title)

        return named(event), named(flagged), classes
