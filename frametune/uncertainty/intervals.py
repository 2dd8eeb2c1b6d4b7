"""Which method each metric gets, and its bounds as a table."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.special import ndtr

from frametune.engine.ranges import map_groups
from frametune.engine.repeats import REPEATED, warn_of_repeats
from frametune.engine.table import GROUP, with_group
from frametune.engine.task import TablePlan, TableTask
from frametune.errors import AdviceWarning, listing, warn
from frametune.metrics.binding import Measure
from frametune.metrics.catalogue import Entry
from frametune.uncertainty import classical
from frametune.uncertainty.bca import Bca, defined, varies
from frametune.uncertainty.resampling import Outcome, is_large, needs_rows, resample
from frametune.uncertainty.steps import Array

FOUND = ["lower", "upper", "p_value"]
UNKNOWN = (math.nan, math.nan, math.nan)
_AT_ONCE, _FEW_STATISTICS = 10_000_000, 50
"""The most that statistics times resamples may be and, with more than a few statistics, statistics times rows."""


@dataclass(frozen=True)
class Statistic:
    """A metric, or its difference from the same metric of a baseline."""

    measure: Measure
    baseline: Measure | None

    @property
    def bounds(self) -> tuple[float, float]:
        return self.measure.entry.bounds if self.baseline is None else difference_bounds(self.measure.entry)


def difference_bounds(entry: Entry) -> tuple[float, float]:
    low, high = entry.bounds
    return low - high, high - low


def with_intervals(
    plan: TablePlan, results: Sequence[pl.DataFrame], level: float, *, paired: bool = False
) -> list[pl.DataFrame]:
    """Each model's result with `lower upper`.

    If `paired`, the results are those of the models after the first, and their `difference` also gets a `p_value`.
    """
    measures = [list(plan.measures(model)) for model in plan.task.models]
    baselines: Sequence[Measure | None] = measures.pop(0) if paired else [None] * len(measures[0])
    statistics = [Statistic(*pair) for of_model in measures for pair in zip(of_model, baselines, strict=True)]
    return joined(plan, results, measures, _estimate(plan.task, statistics, level), are_differences=paired)


def joined(
    plan: TablePlan,
    results: Sequence[pl.DataFrame],
    measures: Sequence[Sequence[Measure]],
    found: Sequence[pl.DataFrame],
    *,
    are_differences: bool,
) -> list[pl.DataFrame]:
    """Each model's result with the bounds of its measures. `found` has a table for each, model after model."""
    task, tables = plan.task, iter(found)
    warn_of_repeats(task.table, task.extras.get(REPEATED))
    value, keys = (
        pl.col("difference" if are_differences else "value"),
        [GROUP, "metric", *["class"] * plan.is_per_class],
    )
    # The value was summed in another order, so a bound that meets it could miss it by a rounding error.
    bounds = [
        pl.col("lower").clip(upper_bound=value),
        pl.col("upper").clip(value),
        *[pl.col("p_value")] * are_differences,
    ]
    finished = []
    for result, of_model in zip(results, measures, strict=True):
        named = [
            next(tables).with_columns(*task.class_column(each.label), metric=pl.lit(each.entry.name))
            for each in of_model
        ]
        stacked = pl.concat(named, how="diagonal_relaxed").cast({key: result[key].dtype for key in keys})
        both = result.join(stacked, on=keys, how="left", maintain_order="left")
        finished.append(result.hstack(both.select(pl.when(value.is_finite()).then(x) for x in bounds)))
    _warn_of_gaps(pl.concat(each.filter(value.is_not_null()).select("metric", "lower") for each in finished))
    return finished


def _warn_of_gaps(found: pl.DataFrame) -> None:
    if len(metrics := found.filter(pl.col("lower").is_null())["metric"]):
        warn(
            f"{len(metrics):,} of {len(found):,} values have no interval ({listing(metrics.unique().sort(), most=4)}). "
            "Their rows, clusters or positives are too few, or no resample would change the value, as with a perfect "
            "model. Use more rows or larger groups.",
            AdviceWarning,
        )


def _estimate(task: TableTask, statistics: list[Statistic], level: float) -> list[pl.DataFrame]:
    """For each statistic: GROUP, `lower upper`, and the `p_value` of a difference."""
    found, everywhere = {}, np.ones(task.table.size, bool)
    if statistics[0].baseline is None:
        z = pl.lit(classical.normal_quantile(level))
        for i, facts in classical_facts(task, [each.measure for each in statistics]).items():
            lower, upper = (x.clip(*statistics[i].bounds) for x in classical.bounds(statistics[i].measure.entry, z))
            found[i] = facts.select(GROUP, lower=lower, upper=upper)
    elif is_plain(task):
        areas = {i: each for i, each in enumerate(statistics) if classical.is_area(each.measure)}
        found = dict(zip(areas, _paired_areas(task, list(areas.values()), level), strict=True))
    others = {i: each for i, each in enumerate(statistics) if i not in found}
    for some in a_few_at_a_time(task, {i: each.measure for i, each in others.items()}):
        found |= zip(some, _by_bootstrap(task, [others[i] for i in some], everywhere, level), strict=True)
    return [found[i] for i in range(len(statistics))]


def is_plain(task: TableTask) -> bool:
    """Whether the rows are independent and count alike."""
    return task.table.weight is None and task.request.cluster is None


def classical_facts(task: TableTask, measures: Sequence[Measure]) -> dict[int, pl.DataFrame]:
    """For the measures that need no resampling, by their place: a row for each group, for `classical.bounds`."""
    asked = (classical.facts(each, task.summary) for each in measures if is_plain(task))
    facts = {i: each.alias(str(i)) for i, each in enumerate(asked) if each is not None}
    found = task.summary.collect(*facts.values())
    return {i: found.select(GROUP, str(i)).unnest(str(i)) for i in facts}


def a_few_at_a_time(task: TableTask, measures: dict[int, Measure]) -> Iterator[list[int]]:
    """The keys of measures to resample together. The draws depend on the seed alone, so this changes no bound."""
    rows, kinds = task.table.rows, dict[bool, list[int]]()
    held = int(min(rows.height, rows.part_rows))
    step = min(max(_FEW_STATISTICS, _AT_ONCE // held), _AT_ONCE // task.request.resamples)
    has_large = bool(is_large(task.table).any())
    for i, each in measures.items():
        kinds.setdefault(has_large and needs_rows([each]), []).append(i)
    return (alike[start : start + step] for alike in kinds.values() for start in range(0, len(alike), step))


def _paired_areas(task: TableTask, statistics: list[Statistic], level: float) -> list[pl.DataFrame]:
    """DeLong's test needs both of each row's ranks, so a group too large to hold gets the bootstrap."""
    if not statistics:
        return []
    large = is_large(task.table)
    found = [[each] for each in _by_bootstrap(task, statistics, large, level)]
    for statistic, tables in zip(statistics, found if not large.all() else (), strict=False):
        tables.append(_by_delong(task, statistic, ~large, level))
    return [pl.concat(tables) for tables in found]


def _by_delong(task: TableTask, statistic: Statistic, chosen: Array, level: float) -> pl.DataFrame:
    measure, baseline = statistic.measure, statistic.baseline
    assert baseline is not None
    errors = map_groups(
        task.table, lambda rows: classical.delong_error(with_group(rows), measure, baseline), pl.Series(chosen)
    )
    found = task.summary.collect(value=measure.over(task.summary) - baseline.over(task.summary)).join(errors, on=GROUP)
    value, error = pl.col("value"), classical.paired_error()
    is_same = (error < 1e-12) & (value.abs() < 1e-12)
    reach = classical.normal_quantile(level) * error
    return found.filter((error >= 1e-12) | is_same).select(
        GROUP,
        lower=(value - reach).clip(*statistic.bounds),
        upper=(value + reach).clip(*statistic.bounds),
        p_value=pl.when(is_same).then(1.0).otherwise(2 * ndtr(-value.abs() / error)),
    )


def _by_bootstrap(task: TableTask, statistics: list[Statistic], chosen: Array, level: float) -> list[pl.DataFrame]:
    measures = [each.measure for each in statistics] + [each.baseline for each in statistics if each.baseline]
    read = partial(_read_off, [each.bounds for each in statistics], level)
    return as_tables(task, resample(task, measures, read, len(FOUND) * len(statistics), chosen), chosen)


def as_tables(task: TableTask, found: Array, chosen: Array) -> list[pl.DataFrame]:
    """From a row for each chosen group, with FOUND for one statistic after another."""
    groups = task.table.every_group.filter(pl.Series(chosen))
    parts = np.hsplit(found, found.shape[1] // len(FOUND))
    return [groups.hstack(pl.DataFrame(each, FOUND, orient="row").fill_nan(None)) for each in parts]


def _read_off(bounds: list[tuple[float, float]], level: float, _: int, outcome: Outcome) -> Array:
    """The outcome has each statistic's metric, and then any baselines'."""
    count = len(bounds)
    is_paired = len(outcome.values) > count
    scales = np.abs(outcome.values[:, 0]).reshape(-1, count).max(0)
    with np.errstate(invalid="ignore"):
        values = outcome.values[:count] - outcome.values[count:] if is_paired else outcome.values
    return np.ravel(
        [interval(outcome, *each, level, is_difference=is_paired) for each in zip(values, scales, bounds, strict=True)]
    )


def interval(
    outcome: Outcome, values: Array, scale: float, bounds: tuple[float, float], level: float, *, is_difference: bool
) -> tuple[float, float, float]:
    """FOUND for one statistic's `values`, which were computed from numbers as large as `scale`."""
    value, left_out, resampled = outcome.split(values)
    if not math.isfinite(value) or (draws := defined(resampled)) is None:
        return UNKNOWN
    if not varies(draws, scale):
        # Rows that all agree say nothing of how far others might differ, unless two models are simply the same.
        return (0.0, 0.0, 1.0) if is_difference and not varies(np.array([value, 0]), scale) else UNKNOWN
    bca = Bca(value, draws, left_out, outcome.members, is_difference=is_difference)
    lower, upper = (min(max(each, bounds[0]), bounds[1]) for each in bca.interval(level))
    return lower, upper, bca.p_value() if is_difference else math.nan
