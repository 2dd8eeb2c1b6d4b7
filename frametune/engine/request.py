"""What the caller of a table function asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, Self, TypeAlias

import polars as pl

from frametune.engine.grouping import By, Span, are_named, as_list, names_in
from frametune.metrics.binding import Averaging
from frametune.metrics.catalogue import Entry, Metrics, resolve
from frametune.metrics.columns import Column
from frametune.metrics.inputs import Label
from frametune.sources import Data, open_table

Estimates: TypeAlias = Column | Sequence[Column]
Score: TypeAlias = Column | Mapping[Label, Column]
Scores: TypeAlias = Score | Sequence[Score]


@dataclass(frozen=True)
class Request:
    """The arguments of `evaluate`, which the other table functions share in part."""

    data: Data
    truth: Column
    _: KW_ONLY
    estimate: Estimates | None = None
    score: Scores | None = None
    metrics: Metrics | None = None
    threshold: float | None = None
    top: float | None = None
    top_n: int | None = None
    average: Averaging | None = None
    labels: Sequence[Label] | None = None
    by: By = None
    time: str | None = None
    every: Span = None
    weight: Column | None = None
    positive: Label = None
    ci: float | None = None
    cluster: Column | None = None
    resamples: int = 1000
    seed: int = 0
    is_expected: bool = False
    """Whether `truth` is only the chance of the event."""
    excuse: Callable[[Label, pl.Series], bool] | None = None
    """Whether a truth with these labels may lack the positive one, as on a quiet night."""

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From `locals()` as a public function starts, so that an argument cannot be lost on the way."""
        given = {field.name: arguments[field.name] for field in fields(cls) if field.name in arguments}
        if isinstance(given.get("metrics"), Iterator):
            given["metrics"] = list(given["metrics"])
        return cls(**given)

    @cached_property
    def entries(self) -> list[Entry]:
        """The metrics that were named, if any."""
        return [] if self.metrics is None else resolve(self.metrics)

    @property
    def times(self) -> dict[str, Column]:
        """For each metric that has one, the column that orders its rows."""
        return {entry.name: entry.keywords["time"] for entry in self.entries if "time" in entry.keywords}

    @property
    def classes(self) -> list[Label]:
        """The labels that have a score of their own."""
        mappings = [model for model in as_list(self.score) if isinstance(model, Mapping)]
        return list(dict.fromkeys(label for model in mappings for label in model))

    @property
    def scores(self) -> list[Column]:
        models = (model.values() if isinstance(model, Mapping) else [model] for model in as_list(self.score))
        return [each for model in models for each in model]

    @property
    def columns(self) -> list[Column]:
        others = [self.weight, self.by, self.time, self.cluster, list(self.times.values())]
        return [self.truth, *as_list(self.estimate), *self.scores, *(each for part in others for each in as_list(part))]

    def open(self, more: Sequence[Column] = ()) -> pl.LazyFrame:
        """The table, unless it is on Spark, with the request's columns and `more`."""
        used = [*self.columns, *more]
        labels = [name for name in (self.truth, *as_list(self.estimate)) if isinstance(name, str)]
        names, only = names_in(used), are_named(used)
        return open_table(
            self.data, columns=names, labels=labels, positive=self.positive, classes=self.classes, only=only
        )
