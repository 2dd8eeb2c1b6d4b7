"""What a record is about. A results file keeps it as JSON, so a field is never renamed and a new one has a default."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import polars as pl

from frametune.metrics.catalogue import CATALOGUE, Better, Entry
from frametune.metrics.cells import Average
from frametune.metrics.define import in_range

OF_VALUES = ("mean", "root", "largest")
"""The ways to pool that need no more than each group's own value."""


@dataclass(frozen=True)
class Recipe:
    """How one of a record's metrics follows from its summaries."""

    metric: str | None
    """Its name in the catalogue, or None if it does not pool."""
    better: Better
    source: str = ""
    """Which of the stored statistics or cells it reads. It spells out the options that those depend on."""
    average: Average | None = None
    labels: list[str] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of the formula itself."""

    @property
    def entry(self) -> Entry:
        assert self.metric is not None
        return CATALOGUE[self.metric].with_options(self.options)

    @property
    def pools(self) -> str | None:
        return self.metric and self.entry.pools

    def formula(self, *kernel: object) -> pl.Expr:
        assert self.entry.formula is not None
        return self.entry.formula(*kernel, **self.options)

    def over(self, *kernel: object) -> pl.Expr:
        return in_range(self.formula(*kernel), self.entry.bounds)

    @classmethod
    def by_name(cls, name: str) -> Self:
        """Format 1 kept no more of a metric than its name."""
        if (entry := CATALOGUE.get(name)) is None:
            return cls(None, None)
        return cls(entry.pools and name, entry.better, name if entry.pools in OF_VALUES else "")


@dataclass(frozen=True)
class Details:
    """Updates must agree on the first five. The rest is as last recorded, and format 1 has none with a default."""

    truth: str
    positive: str | None
    weighted: bool
    every: str | None
    by: Mapping[str, bool]
    """For each column, whether it holds numbers or Booleans."""
    quantiles: list[list[float]]
    task: str | None = None
    weight: str | None = None
    threshold: float | None = None
    top: float | None = None
    top_n: int | None = None
    average: str | None = None
    clustered: bool = False
    zone: str | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    """The name of the type of each leading column, where the file's text or timestamp does not tell it."""
    recipes: Mapping[str, Recipe] = field(default_factory=dict)
    """For the metrics that were asked for, and all others that the summaries can give."""

    def as_json(self) -> str:
        # JSON has no infinity, and the views read this text.
        return json.dumps(json.loads(json.dumps(asdict(self), default=str), parse_constant=str))

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        stored["recipes"] = {name: Recipe(**recipe) for name, recipe in stored.get("recipes", {}).items()}
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})
