"""The steps that a `Sweep` is written over, for rows in the form that `cuts` describes.

Each class is sorted by itself, and the positives are then looked up in both. That skips the running sums at the
negatives' scores, which no ranking metric needs.
"""

from collections.abc import Callable
from functools import cached_property

import polars as pl

from frametune.engine.cuts import (
    LAST_INDEX,
    LAST_WEIGHT,
    Outside,
    beyond_range,
    first_key,
    in_key_order,
    sorted_keys,
    sorted_weights,
)
from frametune.engine.table import GROUP, without
from frametune.metrics.sweep import as_score, as_whole
from frametune.sources import collect

Reach = tuple[pl.Expr, pl.Expr, pl.Expr]
"""A class's weight at or above each step, strictly above it, and in all."""


class SortedClass:
    """The rows of one class. However many use their order, they are sorted once."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.rows = rows

    @cached_property
    def keys(self) -> pl.Series:
        return sorted_keys(self.rows)

    @cached_property
    def wholes(self) -> pl.Series:
        """The scores alone, `as_whole` and ascending."""
        # One chunk is much faster to search than many. NumPy's sort wins on some CPUs, but loses badly on Zen 4.
        found = collect(self.rows.lazy().select(key=as_whole(pl.col("score"))), self.rows.height)
        return found.to_series().sort().rechunk()

    def in_order(self) -> pl.DataFrame:
        """By group, and from the highest score down."""
        if self.rows.width == 1:
            return self.wholes.reverse().to_frame().select(score=as_score(pl.col("key")))
        return in_key_order(self.rows, self.keys)


def classes_of(rows: pl.DataFrame) -> list[SortedClass]:
    """The positives and the negatives."""
    return [SortedClass(without(rows, "event").filter(chosen)) for chosen in (rows["event"], ~rows["event"])]


def sweep_steps(classes: list[SortedClass], outside: Outside | None = None) -> pl.LazyFrame:
    positives = classes[0]
    is_grouped, is_weighted = (name in positives.rows.columns for name in (GROUP, "weight"))
    if is_grouped:
        steps = positives.in_order().with_columns(key=positives.keys | LAST_INDEX)
        reaches = [_reach_in_groups(each.rows, each.keys) for each in classes]
    elif is_weighted:
        pairs = [sorted_weights(each.rows) for each in classes]
        steps = pl.DataFrame([positives.rows["score"].sort(descending=True), pairs[0][1], pairs[0][0] | LAST_WEIGHT])
        reaches = [_reach_by_weights(*pair) for pair in pairs]
    else:
        steps = positives.wholes.to_frame().with_columns(score=as_score(pl.col("key")))
        reaches = [_reach_by_scores(each.wholes) for each in classes]

    columns = {} if is_weighted else {"weight": pl.lit(1.0)}
    for (through, above, total), name, amount in zip(reaches, ("tp", "fp"), ("positive", "negative"), strict=True):
        before, after = (beyond_range(outside, is_grouped, amount, side) for side in ("above", "below"))
        columns |= {name: before + through, f"{name}_above": before + above, f"{amount}s": before + total + after}
    return steps.lazy().with_columns(**columns)


def _reach_by_scores(scores: pl.Series) -> Reach:
    size, search = pl.lit(len(scores), pl.Float64), pl.lit(scores).search_sorted
    return size - search(pl.col("key"), "left"), size - search(pl.col("key"), "right"), size


def _reach_by_weights(keys: pl.Series, weights: pl.Series) -> Reach:
    weight_before = _up_to(weights.cum_sum(), pl.lit(0))
    through, above = _places(keys, LAST_WEIGHT)
    return weight_before(through), weight_before(above), weight_before(pl.lit(len(keys)))


def _reach_in_groups(rows: pl.DataFrame, keys: pl.Series) -> Reach:
    lowest = pl.col(GROUP).min().fill_null(0)
    starts = pl.lit(keys).search_sorted(first_key(pl.int_range(lowest, pl.col(GROUP).max().fill_null(0) + 2)))
    start, end = starts.gather(pl.col(GROUP) - lowest), starts.gather(pl.col(GROUP) - lowest + 1)
    sums = None
    if "weight" in rows.columns:
        # Restarted in each group: subtracting at its start would lose a light group's digits after a heavy one.
        sums = in_key_order(rows.drop("score"), keys).select(pl.col("weight").cum_sum().over(GROUP)).to_series()
    weight_before, (through, above) = _up_to(sums, start), _places(keys, LAST_INDEX)
    return weight_before(through), weight_before(above), weight_before(end)


def _places(keys: pl.Series, last: int) -> tuple[pl.Expr, pl.Expr]:
    """How many of the keys come up to the end of each step's score, and how many before its start."""
    search = pl.lit(keys).search_sorted
    return search(pl.col("key"), "right"), search(pl.col("key") - pl.lit(last, keys.dtype), "left")


def _up_to(sums: pl.Series | None, start: pl.Expr) -> Callable[[pl.Expr], pl.Expr]:
    """The weight of the sorted rows from a group's start up to a position, given their running sums if any."""
    if sums is None:
        return lambda position: (position - start).cast(pl.Float64)
    gather = pl.lit(sums if len(sums) else pl.Series([0.0])).gather
    return lambda position: gather(position.clip(1) - 1) * (position > start)
