"""The interval and p-value of the gap between a group and its baseline, which are different rows."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl
from scipy.special import ndtr

from frametune.engine.table import GROUP
from frametune.engine.task import TablePlan, TableTask
from frametune.metrics.binding import Measure
from frametune.metrics.catalogue import Entry
from frametune.uncertainty import classical
from frametune.uncertainty.bca import defined, varies
from frametune.uncertainty.draws import BLOCKS
from frametune.uncertainty.intervals import (
    FOUND,
    UNKNOWN,
    a_few_at_a_time,
    as_tables,
    classical_facts,
    difference_bounds,
    interval,
    joined,
)
from frametune.uncertainty.resampling import Outcome, resample
from frametune.uncertainty.steps import Array

BASELINE = "baseline_group"
_AT_ONCE = 10_000_000
"""The most resampled values of baselines that are held."""
_FARTHEST, _HALVINGS = 40.0, 45
"""So many standard errors out, a p-value is zero."""


def with_gaps(
    plan: TablePlan, results: Sequence[pl.DataFrame], pairs: pl.DataFrame, level: float
) -> list[pl.DataFrame]:
    """Each model's result with `lower upper p_value` for its `difference`. `pairs` has GROUP and its BASELINE."""
    task = plan.task
    of_models = [list(plan.measures(model)) for model in task.models]
    measures = [each for of_model in of_models for each in of_model]
    found = {
        i: _combined(measures[i].entry, facts, pairs, level) for i, facts in classical_facts(task, measures).items()
    }
    for some in a_few_at_a_time(task, {i: each for i, each in enumerate(measures) if i not in found}):
        found |= zip(some, _by_bootstrap(task, [measures[i] for i in some], pairs, level), strict=True)
    return joined(plan, results, of_models, [found[i] for i in range(len(measures))], are_differences=True)


def _combined(entry: Entry, facts: pl.DataFrame, pairs: pl.DataFrame, level: float) -> pl.DataFrame:
    """Newcombe's interval: the reaches of the two groups' own intervals, added in squares."""
    both = pl.concat([facts[pairs[GROUP]], facts[pairs[BASELINE]]])
    value, (lower, upper) = pl.col("value"), classical.bounds(entry, pl.col("z"))
    values = both["value"].to_numpy().reshape(2, -1)
    gap = values[0] - values[1]

    def reaches(z: Array) -> tuple[Array, Array]:
        own = both.with_columns(z=np.tile(z, 2)).select(down=value - lower, up=upper - value)
        down, up = (each.to_numpy().reshape(2, -1) for each in own)
        return np.hypot(down[0], up[1]), np.hypot(up[0], down[1])

    # The p-value is one minus the level at which the interval reaches zero.
    z = np.zeros_like(gap)
    for step in _FARTHEST / 2 ** np.arange(1, _HALVINGS):
        z += step * (np.where(gap > 0, *reaches(z + step)) < np.abs(gap))
    down, up = reaches(np.full_like(gap, classical.normal_quantile(level)))
    low, high = np.clip([gap - down, gap + up], *difference_bounds(entry))
    found = pl.DataFrame([low, high, np.where(np.isnan(gap), np.nan, 2 * ndtr(-z))], FOUND, orient="col")
    return pairs.select(GROUP).hstack(found.fill_nan(None))


def _by_bootstrap(task: TableTask, measures: list[Measure], pairs: pl.DataFrame, level: float) -> list[pl.DataFrame]:
    """The baselines go first, so that no other group's resamples have to be kept."""
    width = 1 + BLOCKS + len(measures) * (1 + BLOCKS + task.request.resamples)
    numbers, baselines = np.arange(task.table.size), pairs[BASELINE].unique().sort().to_list()
    step, found = max(1, _AT_ONCE // width), []
    for some in (baselines[start : start + step] for start in range(0, len(baselines), step)):
        packed = resample(task, measures, _packed, width, np.isin(numbers, some), common=True)
        of_baseline, own = dict(zip(some, packed, strict=True)), pairs.filter(pl.col(BASELINE).is_in(some))
        bounds = [difference_bounds(each.entry) for each in measures]
        read = partial(_read_off, dict(own.select(GROUP, BASELINE).iter_rows()), of_baseline, bounds, level)
        chosen = np.isin(numbers, own[GROUP])
        read_off = resample(task, measures, read, len(FOUND) * len(measures), chosen, common=True)
        found.append(as_tables(task, read_off, chosen))
    return [pl.concat(tables) for tables in zip(*found, strict=True)]


def _packed(_: int, outcome: Outcome) -> Array:
    return np.concatenate([[outcome.members], outcome.blocks, outcome.values.ravel()])


def _read_off(
    baselines: Mapping[int, int],
    packed: Mapping[int, Array],
    bounds: Sequence[tuple[float, float]],
    level: float,
    group: int,
    own: Outcome,
) -> Array:
    (members,), blocks, others = np.split(packed[baselines[group]], [1, 1 + BLOCKS])
    if np.isnan(members):
        return np.ravel([UNKNOWN] * len(bounds))
    sides = np.stack([own.values, others.reshape(own.values.shape)], axis=1)
    both = Outcome(own.values, own.blocks | (blocks > 0), min(own.members, int(members)))

    def is_informative(values: Array) -> bool:
        """A group whose resamples all agree would pass for certain."""
        value, _, resampled = both.split(values)
        return (draws := defined(resampled)) is not None and varies(draws, value)

    with np.errstate(invalid="ignore"):
        found = [
            interval(both, pair[0] - pair[1], np.abs(pair[:, 0]).max(), limits, level, is_difference=True)
            if all(map(is_informative, pair))
            else UNKNOWN
            for pair, limits in zip(sides, bounds, strict=True)
        ]
    return np.ravel(found)
