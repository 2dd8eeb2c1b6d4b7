"""Which metrics to compute, and what each of them gets as its truth, prediction and options."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import polars as pl

from frametune.engine import labelling
from frametune.engine.classes import label_pair, predicted_class
from frametune.engine.defaults import default_metrics
from frametune.engine.limits import check_result_size
from frametune.engine.table import Model
from frametune.engine.task import Task
from frametune.errors import FrametuneError, unknown
from frametune.metrics.catalogue import Entry, Family
from frametune.metrics.families import Prediction, score_for
from frametune.metrics.inputs import Input, Label, listed_labels
from frametune.metrics.rows import Rows

Averaging: TypeAlias = Literal["macro", "weighted", "micro", "hand_till", "none"]
_AVERAGES = ("macro", "weighted", "micro", "hand_till", "none")


@dataclass(frozen=True)
class Measure:
    """One value per group: a metric of a model and, if there is a `label`, of that class against the rest."""

    entry: Entry
    model: Model
    truth: Input
    prediction: Prediction
    options: Mapping[str, Any] = field(default_factory=dict)
    label: Label = None

    def over(self, rows: Rows) -> pl.Expr:
        if self.entry.builder is not None:
            return self.entry.builder(rows, self.truth, self.prediction, **self.options)
        given = self.prediction
        prediction = given.expr if isinstance(given, Input) else {label: score.expr for label, score in given.items()}
        value = self.entry.function(self.truth.expr, prediction, weight=rows.weight)
        if not isinstance(value, pl.Expr):
            raise FrametuneError(f"The function of {self.entry.name!r} must return a Polars expression, not {value!r}.")
        return rows.on_whole_groups(value.cast(pl.Float64)).fill_nan(None)


class Plan:
    def __init__(
        self, task: Task, entries: list[Entry] | None, average: Averaging | None, labels: Sequence[Label] | None
    ) -> None:
        if average is not None and average not in _AVERAGES:
            raise unknown("average", average, _AVERAGES)
        self.task, self.average, self.labels = task, average, listed_labels(labels, average)
        self.is_per_class = average == "none"
        self.entries = entries or default_metrics(task, average)
        for entry in self.entries:
            self._check(entry)
        self.of_labels = [entry for entry in self.entries if entry.family is Family.LABELS]

    def _check(self, entry: Entry) -> None:
        task, name = self.task, entry.name
        if entry.family is Family.REGRESSION and not task.has_estimate:
            raise FrametuneError(f"{name} compares numbers. Pass the predictions as estimate=, not score=.")
        if not task.has_score and (
            entry.family in (Family.RANKING, Family.PROBABILITY) or "threshold" in entry.keywords
        ):
            raise FrametuneError(f"{name} needs scores. Pass them as score=, not estimate=.")
        if "weight" in entry.keywords:
            raise FrametuneError(f"{name} has weights of its own. Give weight= to the table function instead.")
        if (positive := entry.keywords.get("positive")) is not None:
            labelling.require_label(task.table, [task.truth], positive)
            reads_score = entry.family is not Family.LABELS or "threshold" in entry.keywords
            if reads_score and task.positive not in (None, positive):
                raise FrametuneError(f"{name} has positive={positive!r}, but the score is for {task.positive!r}.")
        if not self.is_per_class:
            return
        if entry.family is Family.REGRESSION or entry.keywords.keys() & {"positive", "average", "labels", "threshold"}:
            raise FrametuneError(f"{name} has no value per class. Ask for it in a call without average='none'.")
        if entry.family in (Family.RANKING, Family.PROBABILITY) and not task.has_class_scores:
            raise FrametuneError(
                f"{name} per class needs a score per class: score={{label: column}}, and no positive=."
            )

    @cached_property
    def is_binary(self) -> bool:
        """Whether there is one event, against the rest."""
        task = self.task
        if self.is_per_class or task.has_class_scores:
            return False
        shared = [entry for entry in self.entries if entry.keywords.get("positive") is None]
        if task.positive is not None or (task.has_score and shared):
            return True
        if task.truth.is_boolean:
            return any(entry.family is not Family.REGRESSION for entry in shared)
        return any(entry in shared for entry in self.of_labels) and labelling.plain_pair(task.classes) is not None

    @cached_property
    def classes(self) -> list[Label]:
        """The classes of a result per class."""
        return self.labels or label_pair(self.task, self.task.models[0])[2].to_list()

    @property
    def lists_every_class(self) -> bool:
        """Whether each group has a row for every class, and not only for those that occur in it."""
        has_others = len(self.of_labels) < len(self.entries)
        return self.is_per_class and bool(has_others or self.labels or self.task.has_class_scores)

    def check_size(self) -> None:
        classes = len(self.classes) if self.is_per_class else 1
        sizes = {"classes": classes, "metrics": len(self.entries), "models": len(self.task.models)}
        check_result_size(self.task.table.size, **sizes)

    def measures(self, model: Model, entries: Sequence[Entry] | None = None) -> Iterator[Measure]:
        """In the order of the result's rows."""
        entries = self.entries if entries is None else entries
        if not self.is_per_class:
            yield from (self._measure(entry, model) for entry in entries)
        elif entries:
            yield from (self._of_class(entry, model, label) for label in self.classes for entry in entries)

    def _measure(self, entry: Entry, model: Model) -> Measure:
        task, options = self.task, dict(entry.keywords)
        if entry.family is Family.REGRESSION:
            assert model.estimate is not None
            if needs_order(entry) or "time" in options:
                options["time"] = task.predictions.extras.get(entry.name, task.predictions.time)
            return Measure(entry, model, task.truth, model.estimate, options)
        if entry.family is Family.LABELS:
            return self._of_labels(entry, model, options)

        own_positive = options.get("positive") is not None
        truth = task.event if self.is_binary and not own_positive else task.truth
        if entry.family is Family.RANKING and task.has_class_scores and self.average is not None:
            options = {"average": self.average, "labels": None if own_positive else self.labels, **options}
        if task.has_score:
            return Measure(entry, model, truth, task.score_of(model), options)
        return Measure(entry, model, truth, task.flagged(model) if self.is_binary else predicted_class(task, model))

    def _of_labels(self, entry: Entry, model: Model, options: dict[str, Any]) -> Measure:
        task, own_positive = self.task, options.get("positive") is not None
        if entry.averages and self.average is not None and not own_positive:
            options.setdefault("average", "macro" if self.average == "hand_till" else self.average)
            options.setdefault("labels", self.labels)
        if "threshold" in options:
            score = task.score_of(model)
            if not isinstance(score, Input):
                if not own_positive:
                    raise FrametuneError(f"{entry.name} has a threshold, so it needs one score. Give positive=.")
                score = score_for(options["positive"], score)
            return Measure(entry, model, task.truth if own_positive else task.event, score, options)
        if self.is_binary and not own_positive and options.get("labels") is None:
            return Measure(entry, model, task.event, task.flagged(model), options)
        if own_positive and task.has_event_score and not task.has_estimate and task.positive is None:
            return Measure(entry, model, task.truth, task.flagged(model), options)
        truth, estimate, classes = label_pair(task, model)
        if entry.averages and not own_positive and options.get("average") is None:
            if len(classes) <= 2 and not task.has_class_scores:
                labelling.ask_for_positive(task.truth, classes)
            options["average"] = "macro"
        return Measure(entry, model, truth, estimate, options)

    def _of_class(self, entry: Entry, model: Model, label: Label) -> Measure:
        task = self.task
        if task.has_class_scores and entry.family is not Family.LABELS:
            assert isinstance(model.score, Mapping)
            score = score_for(label, model.score)
            return Measure(entry, model, _is(task.truth, label), score, entry.keywords, label)
        truth, estimate, _ = label_pair(task, model)
        return Measure(entry, model, _is(truth, label), _is(estimate, label), entry.keywords, label)


def needs_order(entry: Entry) -> bool:
    """Whether the metric is mase, and takes the order of the rows from the table function's `time`."""
    is_mase = entry.formula is not None and entry.formula.__name__ == "mase"
    return is_mase and not entry.keywords.keys() & {"time", "naive_mae"}


def _is(source: Input, label: Label) -> Input:
    return Input(labelling.holds(source, label), pl.Boolean(), source.title)
