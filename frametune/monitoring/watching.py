"""The groups of a record that `declines` and `check` follow through time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from frametune.engine.grouping import Span, as_list
from frametune.engine.table import GROUP
from frametune.errors import warn
from frametune.monitoring import holes, rolling
from frametune.monitoring.selection import Columns, Selection, day_or_time
from frametune.pooling import spans
from frametune.pooling.details import Recipe
from frametune.pooling.pools import Pools


@dataclass(frozen=True)
class Watch:
    """Unset, `by` and `every` are as recorded. `with_total` adds a group of all segments, whose keys are null."""

    selection: Selection
    by: Columns = None
    every: Span = None
    with_total: bool = False

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.selection.record.details.by if self.by is None else as_list(self.by)))

    @cached_property
    def span(self) -> str | None:
        return self.selection.record.details.every if self.every is None else self.selection.span(self.every)

    @cached_property
    def keys(self) -> list[str]:
        """What tells one group from another."""
        return ["is_total", *map(self.selection.key, self.columns), "model"]

    @cached_property
    def lines(self) -> pl.DataFrame:
        """With the `start` of the period that each is in. A line is there twice if it is in a total too."""
        details = self.selection.record.details
        start = pl.col("period") if self.every is None else spans.start(details, str(self.span))
        lines = self.selection.lines.with_columns(start=start, is_total=False)
        if not (self.with_total and self.columns and self.selection.segments.height > 1):
            return lines
        return pl.concat([lines, lines.drop(self.keys[1:-1]).with_columns(is_total=True)], how="diagonal")

    def values(
        self, lines: pl.DataFrame, apart: Sequence[str], recipes: Mapping[str, Recipe], ci: float | None = None
    ) -> pl.DataFrame:
        """The `keys`, the columns that set pools `apart` within a group, and the columns of `Pools.metrics`."""
        record, keys = self.selection.record, [*self.keys, *apart]
        pools = lines.select(keys).unique().sort(keys, nulls_last=True).with_row_index(GROUP)
        pooled = Pools(record, lines.join(pools, on=keys, nulls_equal=True), ci=ci)
        found = pooled.metrics(recipes)
        for message in holes.missing(record, pooled):
            warn(message)
        return pools[found[GROUP]].drop(GROUP).hstack(found.drop(GROUP))

    def finished(self, rows: pl.DataFrame, values: Sequence[str], period: str) -> pl.DataFrame:
        """Rows of the `keys`, `start`, `class` and `values`, with the columns that the user gets."""
        rows = rows.select(*self.keys[1:], "start", "class", *values)
        return rolling.finished(self.selection, rows, self.columns, self.span, period=period)

    def label(self, row: Mapping[str, Any]) -> str:
        """A group in words."""
        record = self.selection.record
        parts = [f"{name}={row[self.selection.key(name)]}" for name in self.columns if not row["is_total"]]
        total = "the chosen segments together" if self.selection.where else "all segments together"
        parts = parts or [total] * bool(record.details.by)
        parts += [f"model {row['model']}"] * (len(record.models) > 1)
        parts += [] if row.get("class") is None else [f"class {row['class']}"]
        return f"{record.name} ({', '.join(parts)})" if parts else record.name

    def when(self, start: Any) -> str:
        """A period in words."""
        is_utc = self.selection.record.details.zone and self.span and spans.is_in_utc(self.span)
        return day_or_time(start) + (" UTC" if is_utc else "")

    def examples(self, rows: pl.DataFrame) -> str:
        """Some groups in words."""
        return self.label(rows.row(0, named=True)) + (f" and {rows.height - 1:,} more" if rows.height > 1 else "")
