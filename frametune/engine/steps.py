"""The steps that a `Sweep` is written over, for rows in the form that `cuts` describes.

Each class is sorted by itself, and the positives are then looked up in both. That skips the running sums at the
negatives' scores, which no ranking metric needs.
"""

from collections.abc import Callable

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
from frametune.engine.table import GROUP
from frametune.metrics.sweep import as_score, as_whole
from frametune.sources import collect

Reach = tuple[pl.Expr, pl.Expr, pl.Expr]
"""A class's weight at or above each step, strictly above it, and in all."""


def sweep_steps(rows: pl.DataFrame, outside: Outside | None = None) -> pl.LazyFrame:
    is_grouped = GROUP in rows.columns
    classes = [rows.drop("event").filter(chosen) for chosen in (rows["event"], ~rows["event"])]
    if is_grouped:
        keys = [sorted_keys(each) for each in classes]
        steps = in_key_order(classes[0], keys[0]).with_columns(key=keys[0] | LAST_INDEX)
        reaches = list(map(_reach_in_groups, classes, keys))
    elif "weight" in rows.columns:
        pairs = [sorted_weights(each) for each in classes]
        steps = pl.DataFrame([classes[0]["score"].sort(descending=True), pairs[0][1], pairs[0][0] | LAST_WEIGHT])
        reaches = [_reach_by_weights(*pair) for pair in pairs]
    else:
        # One chunk is much faster to search than many. NumPy's sort wins on some CPUs, but loses badly on Zen 4.
        wholes = [collect(each.lazy().select(key=as_whole(pl.col("score"))), each.height) for each in classes]
        keys = [each.to_series().sort().rechunk() for each in wholes]
        steps = keys[0].to_frame().with_columns(score=as_score(pl.col("key")))
        reaches = list(map(_reach_by_scores, keys))

    columns = {} if "weight" in rows.columns else {"weight": pl.lit(1.0)}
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
