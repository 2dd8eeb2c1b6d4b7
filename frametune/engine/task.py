"""What is being predicted: an event, or one of several classes, and which rows each model flags."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from frametune.engine import labelling
from frametune.engine.opening import Predictions
from frametune.engine.summary import Summary
from frametune.engine.table import GROUP, Model
from frametune.engine.top import in_top
from frametune.errors import FrametuneError
from frametune.metrics.families import Prediction, forecasts_of, score_for
from frametune.metrics.inputs import MOST_CLASSES, Input, Label, check_option, comparable_labels
from frametune.metrics.rows import as_event, require_labels

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Contest:
    """One event against the rest, by one score. It has a `label` if it is one of several classes."""

    model: Model
    label: Label
    event: pl.Expr
    score: Input


class Task:
    def __init__(
        self,
        predictions: Predictions,
        *,
        threshold: float | None = None,
        top: float | None = None,
        most_classes: int = MOST_CLASSES,
    ) -> None:
        self.predictions, self.table, self.summary = predictions, predictions.table, Summary(predictions.table)
        self.truth, self.models, self.positive = predictions.truth, predictions.models, predictions.positive
        self.threshold, self.top, self._most_classes = threshold, top, most_classes
        self.has_estimate = self.models[0].estimate is not None
        self.has_score = self.models[0].score is not None
        per_class = {isinstance(model.score, Mapping) for model in self.models}
        if len(per_class) > 1:
            raise FrametuneError("Some models have a score per class and others a single one. Give the same for all.")
        self.has_class_scores = per_class.pop() and self.positive is None
        self.has_event_score = self.has_score and not self.has_class_scores
        self._flagged: dict[str | None, Input] = {}
        self._check_cut()

    def _check_cut(self) -> None:
        if self.threshold is not None and self.top is not None:
            raise FrametuneError("threshold and top both say which rows are flagged. Give one of them.")
        if self.threshold is not None:
            check_option("threshold", self.threshold, infinite=True)
        if self.top is not None:
            check_option("top", self.top, between=(0, 1))
        if self.is_cut_stated and (self.has_estimate or not self.has_event_score):
            raise FrametuneError(
                f"{'threshold' if self.top is None else 'top'} turns a score into labels, so it needs score= and no "
                "estimate=. With a score per class, name one with positive=."
            )

    @property
    def is_cut_stated(self) -> bool:
        return self.threshold is not None or self.top is not None

    @cached_property
    def event(self) -> Input:
        """Whether each row's truth is the positive label."""
        if self.positive is not None:
            estimates = [model.estimate for model in self.models if model.estimate and not model.estimate.is_boolean]
            for estimate in estimates:
                self._require_label_type(estimate)
            labelling.require_label(self.table, [self.truth, *estimates], self.positive)
        if self.truth.can_be_fractional:
            advice = "labels are not fractions. To judge predicted amounts, pass them as estimate=."
            self.table.require(self.truth, self.truth.number % 1 == 0, advice)
        return _flag(as_event(self.summary, self.truth, self.positive), self.truth)

    def _require_label_type(self, estimate: Input) -> None:
        if estimate.is_text != self.truth.is_text:
            labelling.labels_of(self.table, estimate)  # refuses probabilities
            comparable_labels(self.truth, estimate)

    def score_of(self, model: Model) -> Prediction:
        """The model's score for the event if there is one, or else for each class."""
        assert model.score is not None
        if isinstance(model.score, Input) or self.positive is None:
            return model.score
        return score_for(self.positive, model.score)

    def contests(self) -> Iterator[Contest]:
        for model in self.models:
            score = self.score_of(model)
            if isinstance(score, Input):
                yield Contest(model, None, self.event.expr, score)
                continue
            for label, (event, scores) in zip(score, forecasts_of(self.summary, self.truth, score, None), strict=True):
                yield Contest(model, label, event, scores)

    def flagged(self, model: Model) -> Input:
        """Whether the model predicts the event for each row."""
        if model.name not in self._flagged:
            self._flagged[model.name] = self._estimated(model.estimate) if model.estimate else self._cut(model)
        return self._flagged[model.name]

    def _estimated(self, estimate: Input) -> Input:
        if self.positive is None:
            return _flag(as_event(self.summary, estimate, None), estimate)
        if estimate.is_boolean and self.positive not in (0, 1):
            return estimate
        require_labels(self.summary, estimate)
        if estimate.is_text:
            self._require_shared_labels(estimate)
        return _flag(labelling.holds(estimate, self.positive), estimate)

    def _require_shared_labels(self, estimate: Input) -> None:
        """Catches 'Yes' against 'yes', where no row would be flagged."""
        truth, predicted = comparable_labels(self.truth, estimate)

        def look(agreed: int) -> None:
            if not agreed:
                self._labels_predicted(estimate, labelling.labels_of(self.table, self.truth))

        self.table.watch(truth == predicted, look)

    def _cut(self, model: Model) -> Input:
        score = self.score_of(model)
        assert isinstance(score, Input)
        if self.top is not None:
            return _flag(in_top(self.table, self.event.expr, score.number, self.top), score)
        if self.threshold is None:
            advice = "a threshold of 0.5 suits only scores from 0 to 1. Give threshold= or top=."
            self.table.require(score, score.number.is_between(0, 1), advice)
        return _flag(score.at_least(DEFAULT_THRESHOLD if self.threshold is None else self.threshold), score)

    @cached_property
    def classes(self) -> pl.Series:
        """Every label of the truth and the estimates, or of the scores if there is one per class."""
        found = [truths := labelling.labels_of(self.table, self.truth, most=self._most_classes)]
        for model in self.models:
            if model.estimate is not None and not (model.estimate.is_boolean and not self.truth.is_boolean):
                found.append(self._labels_predicted(model.estimate, truths))
            if self.has_class_scores and isinstance(model.score, Mapping):
                forecasts_of(self.summary, self.truth, model.score, None)
                found.append(labelling.as_labels(self.truth, model.score))
        stacked = pl.concat([labels.to_frame("label") for labels in found], how="vertical_relaxed")
        return stacked["label"].unique().sort()

    def _labels_predicted(self, estimate: Input, truths: pl.Series) -> pl.Series:
        labels = labelling.labels_of(self.table, estimate, most=self._most_classes)
        if self.truth.is_boolean and labelling.plain_pair(labels):
            return truths
        labelling.require_shared(self.truth, truths, estimate, labels)
        return labels

    def stack(self, parts: list[tuple[Model, Label, pl.DataFrame]]) -> pl.DataFrame:
        """The result, from a table with GROUP for each model and class."""
        frames = []
        for model, label, frame in parts:
            named = [] if model.name is None else [pl.lit(model.name).alias("model")]
            frames.append(frame.select(GROUP, *named, *self.class_column(label), pl.exclude(GROUP)))
        return self.table.finish(pl.concat(frames, how="vertical_relaxed"))

    def class_column(self, label: Label) -> list[pl.Expr]:
        if label is None:
            return []
        labels = pl.Series([label]) if isinstance(label, bool) else labelling.as_labels(self.truth, [label])
        return [pl.lit(labels.item(), labels.dtype).alias("class")]


def _flag(condition: pl.Expr, source: Input) -> Input:
    return Input(condition, pl.Boolean(), source.title)
