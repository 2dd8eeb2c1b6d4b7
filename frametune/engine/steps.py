"""The steps that a `Sweep` is written over, for rows in the form that `cuts` describes.

Each class is sorted by itself, and the positives are then looked up in both. That skips the running sums at the
negatives' scores, which no ranking metric needs.
"""

from collections.abc import Callable
from functools import cached_property, reduce

import polars as pl

from frametune.engine.cuts import LAST_INDEX, Outside, beyond_range, first_key, in_key_order, sorted_keys
from frametune.engine.runs import Run, cut_into_runs, side_by_side
from frametune.engine.table import GROUP, without
from frametune.metrics.sweep import as_score

_MOST_RUNS = 4
"""Shorter runs sort faster, but each has to be searched."""

Reach = tuple[pl.Expr, pl.Expr, pl.Expr]
"""A class's weight at or above each step, strictly above it, and in all."""


class SortedClass:
    """The rows of one class. However many use their order, they are sorted once."""

    def __init__(self, both: pl.DataFrame, chosen: pl.Series, most_runs: int) -> None:
        self._both, self._chosen, self._most_runs = both, chosen, most_runs
        self.columns = both.columns

    @cached_property
    def rows(self) -> pl.DataFrame:
        return self._both.filter(self._chosen)

    @cached_property
    def keys(self) -> pl.Series:
        return sorted_keys(self.rows)

    @cached_property
    def runs(self) -> list[Run]:
        return cut_into_runs(self._both, self._chosen, self._most_runs)

    def in_order(self) -> pl.DataFrame:
        """By group, and from the highest score down."""
        if self.columns != ["score"]:
            return in_key_order(self.rows, self.keys)
        ascending = reduce(lambda one, other: one.merge_sorted(other, "key"), side_by_side(lambda run: run, self.runs))
        return ascending.reverse().select(score=as_score(pl.col("key")))


def classes_of(rows: pl.DataFrame) -> list[SortedClass]:
    """The positives and the negatives. Each run is searched for every positive, so none is cut shorter than those."""
    event, rest = rows["event"], without(rows, "event")
    negatives_per_positive = rows.height // max(1, int(event.sum())) - 1
    return [SortedClass(rest, event, 1), SortedClass(rest, ~event, min(_MOST_RUNS, negatives_per_positive))]


def sweep_steps(classes: list[SortedClass], outside: Outside | None = None) -> pl.LazyFrame:
    positives = classes[0]
    is_grouped, is_weighted = (name in positives.columns for name in (GROUP, "weight"))
    if is_grouped:
        steps = positives.in_order().lazy().with_columns(key=positives.keys | LAST_INDEX)
        reaches = [_reach_in_groups(each.rows, each.keys) for each in classes]
    else:
        own, *others = side_by_side(_reach_in_run, [*positives.runs, *classes[1].runs])
        steps = positives.runs[0].sorted().lazy().with_columns(score=as_score(pl.col("key")))
        reaches = [own, reduce(_together, others)]

    columns = {} if is_weighted else {"weight": pl.lit(1.0)}
    for (through, above, total), name, amount in zip(reaches, ("tp", "fp"), ("positive", "negative"), strict=True):
        before, after = (beyond_range(outside, is_grouped, amount, side) for side in ("above", "below"))
        columns |= {name: before + through, f"{name}_above": before + above, f"{amount}s": before + total + after}
    return steps.with_columns(**columns)


def _together(one: Reach, other: Reach) -> Reach:
    return one[0] + other[0], one[1] + other[1], one[2] + other[2]


def _reach_in_run(run: pl.DataFrame) -> Reach:
    search = pl.lit(run["key"]).search_sorted
    first, last = search(pl.col("key"), "left"), search(pl.col("key"), "right")
    if "weight" not in run.columns:
        size = pl.lit(run.height, pl.Float64)
        return size - first, size - last, size
    from_top = run["weight"].cum_sum(reverse=True)
    through, above = (pl.lit(from_top).gather(place, null_on_oob=True).fill_null(0.0) for place in (first, last))
    return through, above, pl.lit(from_top.first() or 0.0)


def _reach_in_groups(rows: pl.DataFrame, keys: pl.Series) -> Reach:
    lowest = pl.col(GROUP).min().fill_null(0)
    starts = pl.lit(keys).search_sorted(first_key(pl.int_range(lowest, pl.col(GROUP).max().fill_null(0) + 2)))
    start, end = starts.gather(pl.col(GROUP) - lowest), starts.gather(pl.col(GROUP) - lowest + 1)
    sums = None
    if "weight" in rows.columns:
        # Restarted in each group: subtracting at its start would lose a light group's digits after a heavy one.
        sums = in_key_order(rows.drop("score"), keys).select(pl.col("weight").cum_sum().over(GROUP)).to_series()
    weight_before, search = _up_to(sums, start), pl.lit(keys).search_sorted
    through, above = search(pl.col("key"), "right"), search(pl.col("key") - pl.lit(LAST_INDEX, keys.dtype), "left")
    return weight_before(through), weight_before(above), weight_before(end)


def _up_to(sums: pl.Series | None, start: pl.Expr) -> Callable[[pl.Expr], pl.Expr]:
    """The weight of the sorted rows from a group's start up to a position, given their running sums if any."""
    if sums is None:
        return lambda position: (position - start).cast(pl.Float64)
    gather = pl.lit(sums if len(sums) else pl.Series([0.0])).gather
    return lambda position: gather(position.clip(1) - 1) * (position > start)
