"""The task of a table function, which checks its labels and cuts its scores as the rows are read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import polars as pl

from frametune.engine import labelling
from frametune.engine.limits import check_result_size
from frametune.engine.opening import open_predictions
from frametune.engine.request import Request
from frametune.engine.summary import Summary
from frametune.engine.table import GROUP
from frametune.engine.top import check_tops, top_n_threshold, top_threshold
from frametune.errors import FrametuneError
from frametune.metrics.binding import Plan
from frametune.metrics.catalogue import Entry
from frametune.metrics.columns import Column
from frametune.metrics.events import as_labels, plain_pair
from frametune.metrics.families import forecasts_of
from frametune.metrics.inputs import MOST_CLASSES, Input, Label, check_option, comparable_labels
from frametune.metrics.task import Model, Task

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Contest:
    """One event against the rest, by one score. It has a `label` if it is one of several classes."""

    model: Model
    label: Label
    event: pl.Expr
    score: Input


class TableTask(Task):
    """`extras` are further columns, by the caller's own keys, and `reserved` names the result's own columns."""

    def __init__(
        self,
        request: Request,
        *,
        extras: Mapping[str, Column] | None = None,
        reserved: Sequence[str] = (),
        most_classes: int = MOST_CLASSES,
    ) -> None:
        self.table, truth, models, self._time, self.extras = open_predictions(request, extras or {}, reserved)
        if request.is_expected:
            advice = "probabilities lie between 0 and 1. Give probability=, such as the .expr() of a calibration."
            self.table.require(truth, truth.number.is_between(0, 1), advice)
            truth = truth.flag(self.table.try_both_outcomes(truth.number))
        self.request, self.summary = request, Summary(self.table)
        super().__init__(self.summary, truth, models, request.positive)
        self.threshold, self._most_classes = request.threshold, most_classes
        given = {"threshold": request.threshold, "top": request.top, "top_n": request.top_n}
        self.stated = {option: value for option, value in given.items() if value is not None}
        """The option that says which rows are flagged, if one was given."""
        self.cut_together = self.table
        """Its groups are those that `top` and `top_n` are taken of."""
        self._flagged: dict[str | None, Input] = {}
        self._check_cut()

    def _check_cut(self) -> None:
        if len(self.stated) > 1:
            raise FrametuneError("{} and {} both say which rows are flagged. Give one of them.".format(*self.stated))
        if self.threshold is not None:
            check_option("threshold", self.threshold, infinite=True)
        check_tops(self.request.top, self.request.top_n)
        if self.is_cut_stated and (self.has_estimate or not self.has_event_score):
            raise FrametuneError(
                f"{min(self.stated)} turns a score into labels, so it needs score= and no "
                "estimate=. With a score per class, name one with positive=."
            )

    @property
    def is_cut_stated(self) -> bool:
        return bool(self.stated)

    @property
    def cut(self) -> float | None:
        """The threshold that turns the scores into labels, if one does."""
        if self.has_estimate or not self.has_event_score or self.stated.keys() - {"threshold"}:
            return None
        return DEFAULT_THRESHOLD if self.threshold is None else self.threshold

    @cached_property
    def has_probabilities(self) -> bool:
        given = [self.score_of(model) for model in self.models]
        scores = [score for each in given for score in (each.values() if isinstance(each, Mapping) else [each])]
        outside = pl.any_horizontal(~score.number.is_between(0, 1) for score in scores)
        return not self.table.reduce(sums={"outside": outside})["outside"].sum()

    def require_label(self, label: Label) -> None:
        labelling.require_label(self.table, [self.truth], label, self.request.excuse)
        self.table.check()

    def time_of(self, entry: Entry) -> Input | None:
        return self.extras.get(entry.name, self._time)

    @cached_property
    def event(self) -> Input:
        if self.positive is not None:
            estimates = [model.estimate for model in self.models if model.estimate and not model.estimate.is_boolean]
            for estimate in estimates:
                self._require_label_type(estimate)
            labelling.require_label(self.table, [self.truth, *estimates], self.positive, self.request.excuse)
        if self.truth.can_be_fractional:
            advice = "labels are not fractions. To judge predicted amounts, pass them as estimate=."
            self.table.require(self.truth, self.truth.number % 1 == 0, advice)
        return super().event

    def _require_label_type(self, estimate: Input) -> None:
        if estimate.is_text != self.truth.is_text:
            labelling.labels_of(self.table, estimate)  # refuses probabilities
            comparable_labels(self.truth, estimate)

    def contests(self) -> Iterator[Contest]:
        for model in self.models:
            score = self.score_of(model)
            if isinstance(score, Input):
                yield Contest(model, None, self.event.expr, score)
                continue
            for label, (event, scores) in zip(score, forecasts_of(self.summary, self.truth, score, None), strict=True):
                yield Contest(model, label, event, scores)

    def flagged(self, model: Model) -> Input:
        if model.name not in self._flagged:
            self._flagged[model.name] = super().flagged(model) if model.estimate else self._cut(model)
            if model.estimate and model.estimate.is_text and self.positive is not None:
                self._require_shared_labels(model.estimate)
        return self._flagged[model.name]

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
        if self.cut is None:
            [(option, most)] = self.stated.items()
            threshold = (top_threshold if option == "top" else top_n_threshold)(self.cut_together, score.number, most)
            return score.flag((score.number >= threshold).fill_null(False))
        if self.threshold is None:
            advice = "a threshold of 0.5 suits only scores from 0 to 1. Give threshold= or top=."
            self.table.require(score, score.number.is_between(0, 1), advice)
        return score.flag(score.at_least(self.cut))

    @cached_property
    def classes(self) -> pl.Series:
        found = [truths := labelling.labels_of(self.table, self.truth, most=self._most_classes)]
        for model in self.models:
            if model.estimate is not None and not (model.estimate.is_boolean and not self.truth.is_boolean):
                found.append(self._labels_predicted(model.estimate, truths))
            if self.has_class_scores and isinstance(model.score, Mapping):
                forecasts_of(self.summary, self.truth, model.score, None)
                found.append(as_labels(self.truth, model.score))
        stacked = pl.concat([labels.to_frame("label") for labels in found], how="vertical_relaxed")
        return stacked["label"].unique().sort()

    def _labels_predicted(self, estimate: Input, truths: pl.Series) -> pl.Series:
        labels = labelling.labels_of(self.table, estimate, most=self._most_classes)
        if self.truth.is_boolean and plain_pair(labels):
            return truths
        labelling.require_shared(self.truth, truths, estimate, labels)
        return labels

    def stack(self, parts: list[tuple[Model, Label, pl.DataFrame]]) -> pl.DataFrame:
        """The result, from a table with GROUP for each model and class."""
        frames = []
        for model, label, frame in parts:
            named = [] if model.name is None else [pl.lit(model.name).alias("model")]
            named += self.class_column(label)
            frames.append(frame.select(GROUP, *named, pl.exclude(GROUP)) if named else frame)
        return self.table.finish(pl.concat(frames, how="vertical_relaxed"))

    def class_column(self, label: Label) -> list[pl.Expr]:
        if label is None:
            return []
        labels = pl.Series([label]) if isinstance(label, bool) else as_labels(self.truth, [label])
        return [pl.lit(labels.item(), labels.dtype).alias("class")]


TablePlan: TypeAlias = Plan[TableTask]


def check_size(plan: TablePlan) -> None:
    classes = len(plan.classes) if plan.is_per_class else 1
    check_result_size(plan.task.table.size, classes=classes, metrics=len(plan.entries), models=len(plan.task.models))
