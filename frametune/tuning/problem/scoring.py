"""Scores held-out predictions on a run's metrics, bound to them as `evaluate` would bind them."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.binding import Measure, Plan
from frametune.metrics.catalogue import CATALOGUE, Entry, Family
from frametune.metrics.columns import column
from frametune.metrics.defaults import usual
from frametune.metrics.events import ask_for_positive, refuse_label
from frametune.metrics.inputs import Input, Label, plain
from frametune.metrics.rows import Rows, our_message
from frametune.metrics.task import Model, Task
from frametune.tuning.models.describe import describe
from frametune.tuning.problem.standing import standing
from frametune.tuning.problem.target import Target

_OURS = "_ft_"
"""Keeps the truth and predictions apart from the user's columns, which a metric may read too."""


def definition(entry: Entry) -> str:
    """Tells apart two metrics of the same name."""
    return entry.name if entry == CATALOGUE.get(entry.name) else describe((entry.function, entry.better))


class _RunTask(Task):
    def __init__(self, target: Target) -> None:
        self._labels = pl.Series(dtype=pl.Float64) if target.labels is None else target.labels
        scores = [_input(name, pl.Float64(), name) for name in target.score_columns]
        by_class = dict(zip(self._labels, scores, strict=True)) if len(scores) > 1 else None
        model = Model(None, _input("estimate", self._labels.dtype, "estimate"), by_class or next(iter(scores), None))
        truth = _input("truth", self._labels.dtype, target.truth)
        super().__init__(Rows(None, None), truth, [model], target.positive_label)

    @property
    def classes(self) -> pl.Series:
        return self._labels

    def require_label(self, label: Label) -> None:
        if plain(label) not in self._labels.to_list():
            refuse_label(self.truth, plain(label), self._labels)

    def time_of(self, entry: Entry) -> Input | None:
        time = entry.keywords.get("time")
        return None if time is None else Input(column(time), pl.Null(), f"Column {time!r}")


class Scorer:
    """Metrics that are known to suit the target, ready to be computed on one fold after another."""

    def __init__(self, target: Target, entries: Sequence[Entry], weighted: bool) -> None:
        self.entries = list(entries)
        self._recipe = target, self.entries, weighted
        for entry in entries:
            check_suits(entry, target)
        task = _RunTask(target)
        self.measures = measures = list(Plan(task, entries).measures(task.models[0]))
        self._standings = {each.entry.name: found for each in measures if (found := standing(each))}
        self.weight = column(_OURS + "weight") if weighted else None
        self._expressions = [_expression(each, self.weight) for each in [*measures, *self._standings.values()]]
        self.names = [expression.meta.output_name() for expression in self._expressions]
        """Of the metrics, and of the standings that rank candidates in place of some of them."""
        self.ranking = self._standings.get(entries[0].name, measures[0])
        """What candidates are ranked by."""
        self.main = self.ranking.entry.name
        read = (name for expression in self._expressions for name in expression.meta.root_names())
        self.other_columns = list(dict.fromkeys(name for name in read if name and not name.startswith(_OURS)))
        """The columns of the user's table that the metrics read, such as the time of `mase`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, self._recipe

    def one_by_one(self) -> dict[str, "Scorer"]:
        target, entries, weighted = self._recipe
        return {entry.name: Scorer(target, [entry], weighted) for entry in entries}

    def rows(self, predictions: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
        """The table that the measures read."""
        columns = [values.alias(_OURS + values.name) for values in predictions.iter_columns()]
        return pl.DataFrame([*columns, *others.iter_columns()])

    def __call__(self, predictions: pl.DataFrame, others: pl.DataFrame) -> dict[str, float | None]:
        """`predictions` has `truth`, `weight` if weighted, `estimate` and any scores, with nothing missing."""
        values = self.rows(predictions, others).lazy().select(self._expressions).collect(engine="in-memory")
        if values.height != 1:
            raise FrametuneError("A metric gave a value for each row. Its expression must aggregate them to one.")
        scored = values.row(0, named=True)
        return scored | {each.entry.name: None for name, each in self._standings.items() if scored[name] is None}


def explain(error: Exception) -> str:
    """Our own messages as they are, also where Polars has wrapped a metric's, and others with their type."""
    kind = "" if isinstance(error, FrametuneError) else f"{type(error).__name__}: "
    return (our_message(error) or f"{kind}{error}").replace(_OURS, "").strip()


def check_suits(entry: Entry, target: Target) -> None:
    """What the model cannot give. All else is for the binding to refuse."""
    name, family = entry.name, entry.family
    if family is not None and (family is Family.REGRESSION) != (target.labels is None):
        needs, has, example = "classifier", "regressor", usual(target.kind)[0].name
        needs, has = (needs, has) if target.labels is None else (has, needs)
        raise FrametuneError(f"{name} is a metric for {needs}s, and the model is a {has}. Use one such as {example!r}.")
    if target.labels is None:
        return
    takes_any_labels = family is Family.LABELS and (not entry.averages or "average" in entry.keywords)
    if target.positive is None and len(target.labels) == 2 and not (takes_any_labels or "positive" in entry.keywords):
        ask_for_positive(_RunTask(target).truth, target.labels)
    if family is Family.PROBABILITY and target.scores != "probability":
        raise FrametuneError(
            f"{name} needs probabilities, and the model has no predict_proba. "
            "Wrap it in sklearn.calibration.CalibratedClassifierCV, or use another metric."
        )
    if target.scores is None and (family is Family.RANKING or "threshold" in entry.keywords):
        raise FrametuneError(
            f"{name} needs scores, and the model has neither predict_proba nor a decision_function "
            "for each class. Use a metric of labels, such as 'accuracy'."
        )


def _input(name: str, dtype: pl.DataType, shown: str) -> Input:
    return Input(column(_OURS + name), dtype, f"Column {shown!r}")


def _expression(measure: Measure, weight: pl.Expr | None) -> pl.Expr:
    rows = Rows(weight, None)
    return rows.guarded(measure.over(rows)).cast(pl.Float64).alias(measure.entry.name)
