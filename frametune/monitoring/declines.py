"""The groups of a record whose metric has taken a lasting step for the worse."""

from collections.abc import Mapping
from numbers import Real

import numpy as np
import polars as pl

from frametune.engine.grouping import Span
from frametune.errors import FrametuneError, warn
from frametune.metrics.catalogue import Metrics, loss
from frametune.monitoring import rolling
from frametune.monitoring.selection import Columns, Selection
from frametune.monitoring.watching import Watch
from frametune.pooling import spans
from frametune.pooling.details import Recipe
from frametune.uncertainty.change import AFTER, BEFORE, lasting_step
from frametune.uncertainty.settings import check_share

FEWEST = BEFORE + AFTER
_NEITHER = pl.lit(None, pl.Boolean)
_LISTS = ["start", "clock", "value", "size"]
_VALUES = ["metric", "value", "baseline_value", "difference", "n", "p_value"]


class Unjudged(FrametuneError):
    """The record does not hold what it takes to look for declines."""


def declines(
    selection: Selection,
    metric: Metrics | None = None,
    by: Columns = None,
    every: Span = None,
    min_change: float = 0,
    alpha: float = 0.05,
) -> pl.DataFrame:
    check_share("alpha", alpha, 0.05)
    if not isinstance(min_change, Real) or not min_change >= 0:
        raise FrametuneError(f"min_change is the least difference that matters, such as 0.02, not {min_change!r}.")
    watch = Watch(selection, by, every)
    found = watch.finished(steps(watch, metric, min_change, alpha), _VALUES, "since")
    since = found.drop_in_place("since")
    return found.insert_column(found.get_column_index("value"), since)


def steps(watch: Watch, metric: Metrics | None = None, min_change: float = 0, alpha: float = 0.05) -> pl.DataFrame:
    """The watch's keys, `start class` and the values of `declines`."""
    recipes = _directed(watch, metric)
    found = _candidates(watch, recipes).filter(pl.col("p_value") <= alpha)
    lines = watch.lines.drop_nulls("start").join(
        found.select(*watch.keys, step="start").unique(), on=watch.keys, nulls_equal=True
    )
    # The pool of both sides is there to warn of a threshold that changed at the step.
    sides = pl.concat(lines.with_columns(is_after=side) for side in (pl.col("start") >= pl.col("step"), _NEITHER))
    if found.height:
        pooled = watch.values(sides, ["step", "is_after"], recipes).rename({"step": "start"})
        on = [*watch.keys, "start", "class", "metric"]
        found = found.join(pooled.filter("is_after").select(*on, "value", "n"), on=on, nulls_equal=True)
        found = found.join(pooled.filter(is_after=False).select(*on, baseline_value="value"), on=on, nulls_equal=True)
    else:
        found = found.with_columns(value="rise", baseline_value="rise", n=pl.lit(0, pl.Int64))
    better = pl.col("metric").replace_strict({name: recipe.better for name, recipe in recipes.items()})
    value, baseline = pl.col("value"), pl.col("baseline_value")
    found = found.with_columns(
        difference=value - baseline, rise=(loss(value, better) - loss(baseline, better)).fill_null(pl.col("rise"))
    )
    found = found.filter(pl.col("rise") > 0, pl.col("rise") >= min_change)
    return found.sort(pl.col("metric").cast(pl.Enum(list(recipes))), -pl.col("rise"), *watch.keys, "class")


def _directed(watch: Watch, metric: Metrics | None) -> dict[str, Recipe]:
    recipes = rolling.recipes_for(watch.selection.record, metric)
    directed = {name: recipe for name, recipe in recipes.items() if recipe.better}
    if metric is None and directed:
        return dict([next(iter(directed.items()))])
    for name in recipes.keys() - directed.keys():
        raise Unjudged(f"No direction is known to be worse for {name}, so it cannot decline. Name another metric.")
    return directed


def _candidates(watch: Watch, recipes: Mapping[str, Recipe]) -> pl.DataFrame:
    """The likeliest step of each series, as `start rise p_value`."""
    name, on = watch.selection.record.name, [*watch.keys, "class", "metric"]
    if watch.span is None:
        raise Unjudged(f"Declines need periods, and the record {name!r} was made without time= and every=.")
    clock = spans.local(watch.selection.record.details, watch.span, pl.col("start"))
    values = watch.values(watch.lines, ["start"], recipes).with_columns(clock=clock)
    series = as_series(values, on)
    short, judged = series.filter(pl.col("periods") < FEWEST), series.filter(pl.col("periods") >= FEWEST)
    if judged.is_empty():
        raise Unjudged(
            f"The record {name!r} has too few periods to look for declines: that takes {FEWEST} with a value, and "
            f"no group has more than {series['periods'].max()!s}. Wait for more, or take shorter or earlier ones."
        )
    if short.height:
        warn(f"Too few periods to look for declines in {watch.examples(short)}: that takes {FEWEST} with a value.")
    if (blind := _lately_undefined(values, on).join(judged, on=on, how="semi", nulls_equal=True)).height:
        warn(
            f"{blind['metric'][0]} has no value in the latest {AFTER} periods with labels of {watch.examples(blind)}, "
            "so a decline there would not be seen. Take longer periods with every=, or another metric."
        )
    return likeliest_steps(judged, recipes, is_daily=spans.fits(watch.span, "1d"))


def _lately_undefined(values: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Such as the precision of a model that has stopped flagging anything."""
    labelled = values.drop_nulls("start").filter(pl.col("n") > 0).group_by(keys, maintain_order=True)
    return labelled.agg(is_known=pl.col("value").tail(AFTER).is_finite().any()).filter(is_known=False)


def as_series(values: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """From rows of `start clock value n n_positive` in order of time, a row of lists for each key."""
    n, positives = pl.col("n"), pl.col("n_positive")
    # With few positives, it is they that set the noise.
    size = pl.coalesce((positives + 0.5) * (n - positives + 0.5) / (n + 1), n / 4)
    is_usable = pl.col("value").is_finite() & pl.col("start").is_not_null()
    lists = values.with_columns(size=size).group_by(keys, maintain_order=True).agg(pl.col(_LISTS).filter(is_usable))
    return lists.with_columns(periods=pl.col("value").list.len())


def likeliest_steps(series: pl.DataFrame, recipes: Mapping[str, Recipe], *, is_daily: bool) -> pl.DataFrame:
    """The keys and `start rise p_value`, which allows for the number of series."""
    found = []
    for place, row in enumerate(series.select("metric", "value", "size").iter_rows(named=True)):
        losses = loss(np.array(row["value"]), recipes[row["metric"]].better)
        if step := lasting_step(losses, np.array(row["size"]), _phases(series["clock"][place], is_daily)):
            found.append((place, step.start, step.rise, min(step.p_value * series.height, 1.0)))
    schema = {"place": pl.UInt32, "first": pl.UInt32, "rise": pl.Float64, "p_value": pl.Float64}
    stepped = pl.DataFrame(found, schema, orient="row")
    rows = stepped.hstack(series[stepped["place"]])
    return rows.select(*series.drop(*_LISTS, "periods").columns, pl.col("start").list.get("first"), "rise", "p_value")


def _phases(clocks: pl.Series, is_daily: bool) -> np.ndarray:
    """Which periods are alike by the calendar: as finely as leaves each kind four periods or so."""
    day, hour = clocks.dt.weekday().to_numpy().astype(int), clocks.dt.hour().to_numpy().astype(int)
    kinds = (24 * day + hour, 24 * (day > 5) + hour, hour) if is_daily else ()
    return next((kind for kind in kinds if 4 * len(np.unique(kind)) <= len(kind)), np.zeros(len(clocks)))
