"""What `record` stores beside the metrics. It all comes from table functions, so no rows are ever collected."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import polars as pl

from frametune import evaluation
from frametune.engine.grouping import By, Span, are_named, as_list, names_in
from frametune.engine.opening import Estimates, Scores
from frametune.engine.repeats import fold_columns
from frametune.errors import FrametuneError
from frametune.evaluation.advice import advise_on_direction
from frametune.evaluation.measuring import group_weights
from frametune.metrics.columns import Column, column, with_types
from frametune.metrics.inputs import Label
from frametune.sources import Data, is_spark, open_table

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Predicted:
    """A table of predictions, and the arguments that say how to read it."""

    data: Data
    truth: Column
    score: Scores | None
    estimate: Estimates | None
    positive: Label
    weight: Column | None
    by: By
    time: str | None
    every: Span

    @property
    def classes(self) -> list[Label]:
        """The labels that have a score of their own."""
        models = self.score if isinstance(self.score, list | tuple) else [self.score]
        return list(dict.fromkeys(label for model in models if isinstance(model, Mapping) for label in model))

    def opened(self, cluster: Column | None, ci: float | None) -> "Predicted":
        """With the table opened, so that a file is parsed and a relation is run once for all that is asked."""
        if is_spark(self.data):
            return self
        used = columns_of(self.truth, self.estimate, self.score, self.by, self.time, self.weight, cluster)
        if ci is not None and cluster is None:
            used += fold_columns(self.data, names_in(used))
        labels = [part for part in columns_of(self.truth, self.estimate) if isinstance(part, str)]
        table = open_table(
            self.data,
            columns=names_in(used),
            labels=labels,
            positive=self.positive,
            classes=self.classes,
            only=are_named(used),
        )
        return replace(self, data=table)

    def weight_sums(self) -> pl.DataFrame:
        return group_weights(self.data, self.truth, score=self.score, estimate=self.estimate, **self._shared())

    def calibration(self) -> pl.DataFrame | None:
        """None if the scores are not probabilities."""
        try:
            return self._ask(evaluation.calibration_curve)
        except FrametuneError:
            return None

    def advise_on_direction(self) -> None:
        """A night without positives or labels has no direction."""
        with suppress(FrametuneError):
            self._ask(advise_on_direction)

    def cells(self, thresholds: set[float]) -> pl.DataFrame:
        """The confusion cells at these thresholds, after the totals at -inf."""
        return self._ask(
            evaluation.threshold_metrics, thresholds=sorted({-math.inf, *thresholds}), metrics=["accuracy"]
        )

    def _ask(self, function: Callable[..., Answer], **options: Any) -> Answer:
        truth = self.truth
        if estimates := [column(part) for part in columns_of(self.estimate)]:
            # A row that lacks its estimate is out of the metrics, so it stays out of the curves too.
            truth = pl.when(with_types(estimates, _all_present)).then(column(truth))
        return function(self.data, truth, self.score, **self._shared(), **options)

    def _shared(self) -> dict[str, Any]:
        # Under their own names, columns such as `threshold` would clash with those of the curves.
        by = [column(part).name.prefix("by ") for part in as_list(self.by)]
        time = None if self.every is None else self.time
        return {"by": by, "time": time, "every": self.every, "weight": self.weight, "positive": self.positive}


def columns_of(*arguments: object) -> list[Column]:
    """The names and expressions in arguments such as `score` and `by`.

    >>> columns_of("y", None, ["a", {"gold": "b"}])
    ['y', 'a', 'b']
    """
    found: list[Column] = []
    for argument in arguments:
        if isinstance(argument, Column):
            found.append(argument)
        elif isinstance(argument, Mapping | list | tuple):
            found += columns_of(*(argument.values() if isinstance(argument, Mapping) else argument))
    return found


def _all_present(typed: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
    return pl.all_horizontal((part.fill_nan(None) if dtype.is_float() else part).is_not_null() for part, dtype in typed)
