"""The one binding of metrics to columns: what each gets as its truth, prediction and options."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, TypeAlias, TypeVar, get_args

import polars as pl

from frametune.errors import FrametuneError, unknown
from frametune.metrics.catalogue import Entry, Family
from frametune.metrics.defaults import OF_SCORES
from frametune.metrics.events import ask_for_positive, holds, plain_pair
from frametune.metrics.families import Prediction, score_for
from frametune.metrics.inputs import Input, Label, listed_labels
from frametune.metrics.rows import Rows
from frametune.metrics.task import Model, Task

Averaging: TypeAlias = Literal["macro", "weighted", "micro", "hand_till", "none"]
SomeTask = TypeVar("SomeTask", bound=Task)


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
        try:
            value = self.entry.function(self.truth.expr, prediction, weight=rows.weight)
        except FrametuneError:
            raise
        except Exception as error:
            raise self._misfit(f"and raised {type(error).__name__}: {error}") from error
        if not isinstance(value, pl.Expr):
            raise self._misfit(f"not {value!r}")
        return rows.on_whole_groups(value.cast(pl.Float64)).fill_nan(None)

    def _misfit(self, found: str) -> FrametuneError:
        return FrametuneError(
            f"The function of {self.entry.name!r} must return a Polars expression, {found}. It must take Polars "
            "expressions and return one, as in lambda truth, estimate, weight: (truth - estimate).abs().mean()."
        )


class Plan(Generic[SomeTask]):
    """`average` and `labels` are those of the call, for the metrics that have none of their own."""

    def __init__(
        self,
        task: SomeTask,
        entries: Sequence[Entry],
        average: Averaging | None = None,
        labels: Sequence[Label] | None = None,
    ) -> None:
        if average is not None and average not in get_args(Averaging):
            raise unknown("average", average, get_args(Averaging))
        self.task, self.entries, self.average, self.labels = task, entries, average, listed_labels(labels, average)
        self.is_per_class = average == "none"
        for entry in self.entries:
            self._check(entry)
        self.of_labels = [entry for entry in self.entries if entry.family is Family.LABELS]

    def _check(self, entry: Entry) -> None:
        task, name = self.task, entry.name
        if entry.family is Family.REGRESSION and not task.has_estimate:
            raise FrametuneError(f"{name} compares numbers. Pass the predictions as estimate=, not score=.")
        if not task.has_score and (entry.family in OF_SCORES or "threshold" in entry.keywords):
            raise FrametuneError(f"{name} needs scores. Pass them as score=, not estimate=.")
        if "weight" in entry.keywords:
            raise FrametuneError(f"{name} has weights of its own. Give weight= to the call instead.")
        if (positive := entry.keywords.get("positive")) is not None:
            reads_score = entry.family in OF_SCORES or "threshold" in entry.keywords
            if reads_score and task.positive not in (None, positive):
                raise FrametuneError(f"{name} has positive={positive!r}, but the score is for {task.positive!r}.")
            task.require_label(positive)
        if not self.is_per_class:
            return
        if entry.family is Family.REGRESSION or entry.keywords.keys() & {"positive", "average", "labels", "threshold"}:
            raise FrametuneError(f"{name} has no value per class. Ask for it in a call without average='none'.")
        if entry.family in OF_SCORES and not task.has_class_scores:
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
        return (
            any(entry.family in (Family.LABELS, Family.TRUTH) for entry in shared)
            and plain_pair(task.classes) is not None
        )

    @cached_property
    def classes(self) -> list[Label]:
        """The classes of a result per class."""
        return self.labels or self.task.label_pair(self.task.models[0])[2].to_list()

    @property
    def lists_every_class(self) -> bool:
        """Whether each group has a row for every class, and not only for those that occur in it."""
        has_others = len(self.of_labels) < len(self.entries)
        return self.is_per_class and bool(has_others or self.labels or self.task.has_class_scores)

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
            if entry.needs_order or "time" in options:
                options["time"] = task.time_of(entry)
            return Measure(entry, model, task.truth, model.estimate, options)
        if entry.family is Family.LABELS:
            return self._of_labels(entry, model, options)

        own_positive = options.get("positive") is not None
        truth = task.event if self.is_binary and not own_positive else task.truth
        if entry.family is Family.TRUTH:
            if not (self.is_binary or own_positive or plain_pair(task.classes)):
                raise FrametuneError(f"{entry.name} is for one class. Give positive=, or average='none' for each.")
            return Measure(entry, model, truth, truth, options)
        if entry.family is Family.RANKING and task.has_class_scores and self.average is not None:
            options = {"average": self.average, "labels": None if own_positive else self.labels, **options}
        if task.has_score:
            return Measure(entry, model, truth, task.score_of(model), options)
        return Measure(entry, model, truth, task.flagged(model) if self.is_binary else task.predicted_class(model))

    def _of_labels(self, entry: Entry, model: Model, options: dict[str, Any]) -> Measure:
        task, own = self.task, options.get("positive")
        if entry.averages and self.average is not None and own is None:
            options.setdefault("average", "macro" if self.average == "hand_till" else self.average)
            options.setdefault("labels", self.labels)
        listed = listed_labels(options.get("labels"), "macro") or []
        named = [label for label in [own, *listed] if label is not None and not isinstance(label, bool)]
        if "threshold" in options:
            score = task.score_of(model)
            if not isinstance(score, Input):
                if own is None:
                    raise FrametuneError(f"{entry.name} has a threshold, so it needs one score. Give positive=.")
                score = score_for(own, score)
            if own is None and not named:
                return Measure(entry, model, task.event, score, options)
            return Measure(entry, model, task.truth, score, {"positive": task.positive, **options})
        if self.is_binary and own in (None, task.positive) and not listed:
            return Measure(entry, model, task.event, task.flagged(model), options | {"positive": None})
        if own is not None and task.has_event_score and not task.has_estimate and task.positive is None:
            return Measure(entry, model, task.truth, task.flagged(model), options)
        truth, estimate, classes = task.label_pair(model)
        if entry.averages and own is None and options.get("average") is None:
            if len(classes) <= 2 and not task.has_class_scores:
                ask_for_positive(task.truth, classes)
            options["average"] = "macro"
        if not (named and truth.is_boolean and not task.truth.is_boolean):
            return Measure(entry, model, truth, estimate, options)

        # The task has one class against the rest, and the metric speaks of the classes themselves.
        if task.estimates_classes(model):
            return Measure(entry, model, task.truth, task.predicted_class(model), options)
        if set(named) != {task.positive}:
            raise FrametuneError(
                f"{entry.name} names other classes than {task.positive!r}, which the predictions do not tell apart. "
                "Give the predicted classes as estimate=, or leave positive= to the metric."
            )
        return Measure(entry, model, truth, estimate, options | {"positive": None, "labels": [True]})

    def _of_class(self, entry: Entry, model: Model, label: Label) -> Measure:
        task = self.task
        if task.has_class_scores and entry.family is not Family.LABELS:
            assert isinstance(model.score, Mapping)
            return Measure(entry, model, holds(task.truth, label), score_for(label, model.score), entry.keywords, label)
        truth, estimate, _ = task.label_pair(model)
        return Measure(entry, model, holds(truth, label), holds(estimate, label), entry.keywords, label)


def check_at_thresholds(entry: Entry) -> None:
    """For a metric that is read off the cells at each threshold."""
    if entry.family not in (None, Family.LABELS):
        raise FrametuneError(f"{entry.name} does not depend on the threshold. Choose a metric of labels, such as f1.")
    if fixed := entry.keywords.keys() & {"threshold", "average", "labels", "positive", "weight"}:
        raise FrametuneError(f"{entry.name} is taken at each threshold here, so it cannot have {min(fixed)}=.")
