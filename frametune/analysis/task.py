"""What is being predicted: an event, or one of several classes, and how a score becomes a label."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from frametune.analysis import labelling
from frametune.analysis.cuts import Outside, cut_at_every_score
from frametune.analysis.limits import MOST_CLASSES
from frametune.analysis.opening import Predictions
from frametune.analysis.ranges import descend
from frametune.analysis.summary import Summary
from frametune.analysis.table import GROUP, Model, reduce_by
from frametune.errors import FrametuneError, listing
from frametune.metrics.families import Prediction, forecasts_of
from frametune.metrics.inputs import Input, Label, check_option, comparable_labels
from frametune.metrics.rows import as_event, require_labels

DEFAULT_THRESHOLD = 0.5
SLACK = 1e-12
"""Keeps rounding from deciding whether a bound is met exactly, as when 0.29 of 100 rows is 28.999...."""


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
        return forecasts_of(self.summary, self.truth, model.score, self.positive)[0][1]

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
            return _flag((score.number >= self.table.per_row(self._lowest_in_top(score))).fill_null(False), score)
        if self.threshold is None:
            advice = "a threshold of 0.5 suits only scores from 0 to 1. Give threshold= or top=."
            self.table.require(score, score.number.is_between(0, 1), advice)
        return _flag(score.at_least(DEFAULT_THRESHOLD if self.threshold is None else self.threshold), score)

    def _lowest_in_top(self, score: Input) -> pl.Series:
        fits, by = within_top(self.top), self.table.by

        def lowest(rows: pl.DataFrame, outside: Outside | None) -> pl.DataFrame:
            return reduce_by(cut_at_every_score(rows, outside).filter(fits), by, [pl.min("score")]).collect()

        found = descend(self.table, self.scored(self.event.expr, score), lowest)
        return self.table.spread(found.group_by(GROUP).min())["score"]

    def scored(self, event: pl.Expr, score: Input) -> dict[str, pl.Expr]:
        """The columns for going down the scores."""
        weight = {} if self.table.weight is None else {"weight": self.table.weight}
        return {"score": score.number, "event": event, **weight}

    def estimate_of(self, model: Model) -> Input:
        """The predicted class: the estimate, or else the one with the highest score, and the first in a tie."""
        if model.estimate is not None:
            return model.estimate
        assert isinstance(model.score, Mapping)
        forecasts_of(self.summary, self.truth, model.score, None)
        labels = self.as_labels(list(model.score))
        best = pl.concat_arr([score.number for score in model.score.values()]).arr.arg_max()
        return Input(best.replace_strict(range(len(labels)), labels), labels.dtype, "The highest score")

    def as_labels(self, labels: list[Label]) -> pl.Series:
        """Python values in the type of the truth's labels."""
        dtype = pl.String if self.truth.is_text else pl.Float64 if self.truth.can_be_fractional else self.truth.dtype
        return pl.Series([label.item() if hasattr(label, "item") else label for label in labels], strict=False).cast(
            dtype
        )

    @cached_property
    def classes(self) -> pl.Series:
        """Every label of the truth and the estimates, or of the scores if there is one per class."""
        found = [truths := labelling.labels_of(self.table, self.truth, most=self._most_classes)]
        for model in self.models:
            if model.estimate is not None and not (model.estimate.is_boolean and not self.truth.is_boolean):
                found.append(self._labels_predicted(model.estimate, truths))
            if self.has_class_scores and isinstance(model.score, Mapping):
                forecasts_of(self.summary, self.truth, model.score, None)
                found.append(self.as_labels(list(model.score)))
        return (
            pl.concat([labels.to_frame("label") for labels in found], how="vertical_relaxed")["label"].unique().sort()
        )

    def _labels_predicted(self, estimate: Input, truths: pl.Series) -> pl.Series:
        labels = labelling.labels_of(self.table, estimate, most=self._most_classes)
        if not (self.truth.is_boolean and labelling.plain_pair(labels)):
            comparable_labels(self.truth, estimate)  # refuses labels of another kind
            if set(labels).isdisjoint(truths) and len(labels) + len(truths) > 2:
                raise FrametuneError(
                    f"{self.truth.title} holds {listing(truths)}, and {estimate.title[0].lower()}{estimate.title[1:]} "
                    f"holds {listing(labels)}. They have no label in common: spell them alike."
                )
            return labels
        return truths

    def label_pair(self, model: Model) -> tuple[Input, Input, pl.Series]:
        """The truth and the prediction as labels of one type, and all the labels there can be.

        An event against the rest keeps its two labels if it has just two, and is otherwise true or false.
        """
        classes = self.classes
        is_mixed = model.estimate is not None and model.estimate.is_boolean != self.truth.is_boolean
        pair = labelling.plain_pair(classes)
        if pair is not None:
            classes = pl.Series(pair).cast(classes.dtype, strict=False)
        if self.positive is None and not self.has_event_score and not is_mixed:
            return self.truth, self.estimate_of(model), classes
        event, flagged = self.event, self.flagged(model)
        positive = 1 if self.positive is None else self.positive
        if len(classes) != 2 or positive not in classes.to_list():
            return event, flagged, pl.Series([False, True])
        yes, no = sorted(classes, key=lambda label: label != positive)

        def named(source: Input) -> Input:
            label = pl.when(source.expr).then(pl.lit(yes, classes.dtype)).otherwise(pl.lit(no, classes.dtype))
            return Input(label, classes.dtype, source.title)

        return named(event), named(flagged), classes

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
        labels = pl.Series([label]) if isinstance(label, bool) else self.as_labels([label])
        return [pl.lit(labels.item(), labels.dtype).alias("class")]


def within_top(top: float | None) -> pl.Expr:
    """Whether a cut flags at most this share of its group."""
    if top is None:
        return pl.lit(True)
    return pl.col("tp") + pl.col("fp") <= (pl.col("positives") + pl.col("negatives")) * (top * (1 + SLACK))


def _flag(condition: pl.Expr, source: Input) -> Input:
    return Input(condition, pl.Boolean(), source.title)
