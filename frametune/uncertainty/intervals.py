"""Which method each metric gets, and its bounds as a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from frametune.engine.repeats import REPEATED, warn_of_repeats
from frametune.engine.table import GROUP
from frametune.engine.task import TablePlan, TableTask
from frametune.errors import AdviceWarning, listing, warn
from frametune.metrics.binding import Measure
from frametune.uncertainty import classical
from frametune.uncertainty.bca import Bca, defined, varies
from frametune.uncertainty.draws import jackknife_counts, poisson_counts
from frametune.uncertainty.groups import Group, groups_of, held_rows
from frametune.uncertainty.kernel import Resampled
from frametune.uncertainty.sample import Sample
from frametune.uncertainty.steps import Array
from frametune.uncertainty.threads import in_threads

_FOUND = ["lower", "upper", "p_value"]
_UNKNOWN = (math.nan, math.nan, math.nan)
_AT_ONCE, _FEW_STATISTICS = 10_000_000, 50
"""The most that statistics times resamples may be and, with more than a few statistics, statistics times rows."""


@dataclass(frozen=True)
class Statistic:
    """A metric, or its difference from the same metric of a baseline."""

    measure: Measure
    baseline: Measure | None

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = self.measure.entry.bounds
        return (low, high) if self.baseline is None else (low - high, high - low)


def with_intervals(
    plan: TablePlan, results: Sequence[pl.DataFrame], level: float, *, paired: bool = False
) -> list[pl.DataFrame]:
    """Each model's result with `lower upper`.

    If `paired`, the results are those of the models after the first, and their `difference` also gets a `p_value`.
    """
    task = plan.task
    warn_of_repeats(task.table, task.extras.get(REPEATED))
    measures = [list(plan.measures(model)) for model in task.models]
    baselines: Sequence[Measure | None] = measures.pop(0) if paired else [None] * len(measures[0])
    statistics = [Statistic(*pair) for of_model in measures for pair in zip(of_model, baselines, strict=True)]
    found = zip(statistics, _estimate(task, statistics, level), strict=True)
    tables = [
        table.with_columns(*task.class_column(each.measure.label), metric=pl.lit(each.measure.entry.name))
        for each, table in found
    ]

    value, keys = pl.col("difference" if paired else "value"), [GROUP, "metric", *["class"] * plan.is_per_class]
    # The value was summed in another order, so a bound that meets it could miss it by a rounding error.
    bounds = [pl.col("lower").clip(upper_bound=value), pl.col("upper").clip(value), *[pl.col("p_value")] * paired]
    finished = []
    for i, result in enumerate(results):
        of_model = pl.concat(tables[i * len(baselines) : (i + 1) * len(baselines)], how="diagonal_relaxed")
        of_model = of_model.cast({key: result[key].dtype for key in keys})
        joined = result.join(of_model, on=keys, how="left", maintain_order="left")
        finished.append(result.hstack(joined.select(pl.when(value.is_finite()).then(x) for x in bounds)))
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
    is_plain = task.table.weight is None and task.request.cluster is None
    found = _by_wilson(task, statistics, level) if is_plain else {}
    if len(found) < len(statistics):
        rows = held_rows(task)
        for i, each in enumerate(statistics):
            if is_plain and classical.is_area(each.measure):
                found[i] = _by_delong(task, rows, each, level)
        others = [i for i in range(len(statistics)) if i not in found]
        # The draws depend on the seed alone, so taking the statistics a few at a time changes no bound.
        step = min(max(_FEW_STATISTICS, _AT_ONCE // rows.height), _AT_ONCE // task.request.resamples)
        for some in (others[start : start + step] for start in range(0, len(others), step)):
            found |= zip(some, _by_bootstrap(task, rows, [statistics[i] for i in some], level), strict=True)
    return [found[i] for i in range(len(statistics))]


def _by_wilson(task: TableTask, statistics: list[Statistic], level: float) -> dict[int, pl.DataFrame]:
    summary, bounds = task.summary, {}
    for i, each in enumerate(statistics):
        if each.baseline is None and (count := classical.trials(each.measure, summary)) is not None:
            bounds[i] = classical.wilson(each.measure.over(summary), count, level).alias(str(i))
    found = summary.collect(*bounds.values())
    return {i: found.select(GROUP, str(i)).unnest(str(i)) for i in bounds}


def _by_delong(task: TableTask, rows: pl.DataFrame, statistic: Statistic, level: float) -> pl.DataFrame:
    measure, baseline = statistic.measure, statistic.baseline
    area = measure.over(task.summary) - (0 if baseline is None else baseline.over(task.summary))
    found = task.summary.collect(value=area).join(classical.delong_error(rows, measure, baseline), on=GROUP)
    value, error = pl.col("value"), classical.paired_error()
    is_same = (error < 1e-12) & (value.abs() < 1e-12) & (baseline is not None)
    reach = classical.normal_quantile(level) * error
    around = value - reach, value + reach
    lower, upper = classical.area_bounds(measure.entry, value, level) if baseline is None else around
    return found.filter((error >= 1e-12) | is_same).select(
        GROUP,
        lower=lower.clip(*statistic.bounds),
        upper=upper.clip(*statistic.bounds),
        p_value=pl.when(is_same).then(1.0).otherwise(2 * ndtr(-value.abs() / error)),
    )


def _by_bootstrap(task: TableTask, rows: pl.DataFrame, statistics: list[Statistic], level: float) -> list[pl.DataFrame]:
    kernel = Resampled(task.table.weight)
    values = [each.measure.over(kernel) for each in statistics]
    values += [each.baseline.over(kernel) for each in statistics if each.baseline is not None]
    found = np.full((len(statistics), task.table.size, len(_FOUND)), np.nan)

    def fill_in(group: Group) -> None:
        sample, batches = Sample(kernel, values, group.rows), poisson_counts(group, task.request.resamples)
        left_out = jackknife_counts(group)
        # In a small group a call costs more than its arithmetic, so one call does all three kinds of column.
        first = sample(np.hstack([np.ones_like(left_out[:, :1]), left_out, next(batches)]))
        (observed,), jackknifed, resampled = np.split(first, [1, 1 + left_out.shape[1]])
        resampled = np.vstack([resampled, *map(sample, batches)])
        for i, each in enumerate(statistics):
            own = slice(i, None, len(statistics))
            found[i, group.number] = _read_off(each, group, observed[own], resampled[:, own], jackknifed[:, own], level)

    with threadpool_limits(1, "blas"):
        in_threads(fill_in, groups_of(task, rows, task.request.seed))
    return [task.table.every_group.hstack(pl.DataFrame(each, _FOUND, orient="row").fill_nan(None)) for each in found]


def _read_off(
    statistic: Statistic, group: Group, observed: Array, resampled: Array, jackknifed: Array, level: float
) -> tuple[float, float, float]:
    """The arrays' last axis has the model's metric and then the baseline's, if there is one."""
    signs = np.array([1.0, -1.0])[: len(observed)]
    with np.errstate(invalid="ignore"):
        value, draws, left_out = float(observed @ signs), defined(resampled @ signs), jackknifed @ signs
    if not math.isfinite(value) or draws is None:
        return _UNKNOWN
    scale = np.abs(observed).max()
    if not varies(draws, scale):
        # Rows that all agree say nothing of how far others might differ, unless two models are simply the same.
        is_same = statistic.baseline is not None and not varies(np.array([value, 0]), scale)
        return (0.0, 0.0, 1.0) if is_same else _UNKNOWN
    bca = Bca(value, draws, left_out, group.members, is_difference=statistic.baseline is not None)
    lower, upper = np.clip(bca.interval(level), *statistic.bounds)
    return lower, upper, math.nan if statistic.baseline is None else bca.p_value()
