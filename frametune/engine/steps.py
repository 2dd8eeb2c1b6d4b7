"""The steps that a `Sweep` is written over, for rows in the form that `cuts` describes.

Each class is sorted by itself, and the positives are then looked up in both. That skips the running sums at the
negatives' scores, which no ranking metric needs.
"""

from collections.abc import Callable

import polars as pl

from frametune.engine.cuts import LAST_INDEX, Outside, beyond_range, first_key, in_key_order, sorted_keys
from frametune.engine.table import GROUP

Reach = tuple[pl.Expr, pl.Expr, pl.Expr]
"""A class's weight at or above each step, strictly above it, and in all."""


def sweep_steps(rows: pl.DataFrame, outside: Outside | None = None) -> pl.LazyFrame:
    is_grouped = GROUP in rows.columns
    classes = [rows.drop("event").filter(chosen) for chosen in (rows["event"], ~rows["event"])]
    if is_grouped or "weight" in rows.columns:
        keys = [sorted_keys(each) for each in classes]
        steps = in_key_order(classes[0], keys[0]).with_columns(key=keys[0] | LAST_INDEX)
        reaches = list(map(_reach_by_keys, classes, keys))
    else:
        # One chunk is much faster to search than many. NumPy's sort wins on some CPUs, but loses badly on Zen 4.
        scores = [each["score"].sort().rechunk() for each in classes]
        steps, reaches = scores[0].to_frame(), list(map(_reach_by_scores, scores))

    columns = {} if "weight" in rows.columns else {"weight": pl.lit(1.0)}
    for (through, above, total), name, amount in zip(reaches, ("tp", "fp"), ("positive", "negative"), strict=True):
        before, after = (beyond_range(outside, is_grouped, amount, side) for side in ("above", "below"))
        columns |= {name: before + through, f"{name}_above": before + above, f"{amount}s": before + total + after}
    return steps.lazy().with_columns(**columns)


def _reach_by_scores(scores: pl.Series) -> Reach:
    size, search = pl.lit(len(scores), pl.Float64), pl.lit(scores).search_sorted
    return size - search(pl.col("score"), "left"), size - search(pl.col("score"), "right"), size


def _reach_by_keys(rows: pl.DataFrame, keys: pl.Series) -> Reach:
    search = pl.lit(keys).search_sorted
    start, end = pl.lit(0, pl.UInt32), pl.lit(len(keys), pl.UInt32)
    if GROUP in rows.columns:
        lowest = pl.col(GROUP).min().fill_null(0)
        starts = search(first_key(pl.int_range(lowest, pl.col(GROUP).max().fill_null(0) + 2)))
        start, end = starts.gather(pl.col(GROUP) - lowest), starts.gather(pl.col(GROUP) - lowest + 1)
    weight_before = _weights_from(start, rows, keys)
    through, above = search(pl.col("key"), "right"), search(pl.col("key") - LAST_INDEX, "left")
    return weight_before(through), weight_before(above), weight_before(end)


def _weights_from(start: pl.Expr, rows: pl.DataFrame, keys: pl.Series) -> Callable[[pl.Expr], pl.Expr]:
    """The weight of the sorted rows from a group's start up to a position."""
    if "weight" not in rows.columns:
        return lambda position: (position - start).cast(pl.Float64)
    ordered, running = in_key_order(rows.drop("score"), keys), pl.col("weight").cum_sum()
    # Restarted in each group: subtracting at its start would lose a light group's digits after a heavy one.
    sums = ordered.select(running.over(GROUP) if GROUP in rows.columns else running)
    gather = pl.lit(sums.to_series() if sums.height else pl.Series([0.0])).gather
    return lambda position: gather(position.clip(1) - 1) * (position > start)
