"""Tuning results: each metric against the parameters that were tried."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import altair as alt
import polars as pl

from frametune.metrics.catalogue import CATALOGUE, loss
from frametune.plot import theme
from frametune.plot.results import Key, check_size, label, levels, panels, read, text
from frametune.plot.theme import Chart

PLACE = "_ft_place"
"""An optional column that orders a metric's candidates, the best lowest, where their means may not."""

_METRIC = Key("metric", "metric")
_MOST_LINES, _MOST_PANELS = 30, 18
_MOST_ERROR_BARS = 150  # in one panel; more would hide the lines
_FAR, _VERY_FAR = 20, 1000


class _Parameter(NamedTuple):
    key: Key  # its field holds the values as text
    numbers: pl.Series | None  # the values, when all are finite numbers
    names: list[str]  # the distinct values as text, in order


def tuning(result: Any) -> Chart:
    """The mean of each metric over the folds, from a `Run` or the frame from its `metrics()`.

    A grid is drawn as lines with standard-error bars: one parameter along the axis (the penalty if there is
    one, on a log scale), a second as line style, and any others as panels. A random search, or a grid too
    large for that, is drawn as points against each parameter. A ring marks the best candidate of a metric.
    One that diverged is a triangle at the edge, so that the others keep their scale.
    """
    if callable(getattr(type(result), "metrics", None)):
        result = result.metrics().with_columns(result._results.losses()["loss"].alias(PLACE))
    rows, keys = read(
        result, "Run.metrics", labels=["metric"], numbers=["mean"], optional=["n", "std_err", "candidate", PLACE]
    )
    check_size(rows.height)
    rows, parameters = _parameters(_without_diverged(_with_best(rows, _directions(result))), keys)
    across, *others = sorted(parameters, key=_fitness_for_axis, reverse=True)
    lines = rows.select(_METRIC.field, *(other.key.field for other in others)).n_unique()
    others.sort(key=lambda other: (other.key.name == "mixture", len(other.names)), reverse=True)
    count = rows.select(_METRIC.field, *(other.key.field for other in others[1:])).n_unique()
    is_sparse = rows.height < lines * max(2, 0.3 * len(across.names))
    if others and (is_sparse or len(others[0].names) > _MOST_LINES or count > _MOST_PANELS):
        return _scatter(rows, parameters)
    return _lines(rows, across, others)


def _directions(result: Any) -> Mapping[str, str | None]:
    """A run's own frame has them. One that was filtered or saved has only names, which are taken for ours."""
    if isinstance(result, pl.DataFrame) and (PLACE in result.columns or hasattr(result, "_directions")):
        return getattr(result, "_directions", {})
    return {name: entry.better for name, entry in CATALOGUE.items()}


def _with_best(rows: pl.DataFrame, directions: Mapping[str, str | None]) -> pl.DataFrame:
    """Add the error bars, and mark the best of the candidates that were scored on every fold."""
    mean, spread = pl.col("mean"), pl.col("std_err")
    better = pl.col("metric").cast(pl.String).replace_strict(directions, default=None, return_dtype=pl.String)
    complete = pl.col("n").eq_missing(pl.col("n").max().over("metric"))
    rows = rows.with_columns(lower=mean - spread, upper=mean + spread, complete=complete)
    first = pl.when("complete").then(pl.coalesce(PLACE, loss(mean, better))).rank("ordinal").over("metric") == 1
    return rows.with_columns(best=first.fill_null(False)).drop(PLACE)


def _without_diverged(rows: pl.DataFrame) -> pl.DataFrame:
    """Move means that would flatten the others into `far`, and give them an `edge` just beyond those.

    They lie past a leap in the distance from the best: a large one for a few candidates, and a vast one for most.
    """
    mean, distance = pl.col("mean"), pl.col("distance")
    finite = mean.filter(mean.is_finite())
    centre = pl.coalesce(mean.filter(pl.col("best") & mean.is_finite()).first(), finite.quantile(0.5, "lower"))
    rows = rows.with_columns(distance=(mean.fill_nan(None) - centre).abs().over("metric"))
    ordered = distance.drop_nulls().sort()
    scale = pl.max_horizontal(ordered.shift(), centre.abs())
    leap = pl.when(2 * pl.int_range(ordered.len()) >= ordered.len()).then(_FAR).otherwise(_VERY_FAR)
    limits = rows.group_by("metric").agg(limit=ordered.filter((ordered > leap * scale) & (scale > 0)).min())
    rows = rows.join(limits, on="metric", how="left", maintain_order="left")
    is_far = (distance >= pl.col("limit")).fill_null(False)
    if not rows.select(is_far.any()).item():
        return rows.drop("distance", "limit")
    rows = rows.with_columns(pl.when(~is_far).then(pl.col("mean", "lower", "upper")), far=pl.when(is_far).then(mean))
    values = mean.append(pl.col("lower")).append(pl.col("upper"))
    low, high = values.min().over("metric"), values.max().over("metric")
    margin = 0.15 * pl.when(high > low).then(high - low).otherwise(high.abs())
    edge = pl.when(pl.col("far") > high).then(high + margin).when(pl.col("far") < low).then(low - margin)
    shape = pl.when(pl.col("far") > high).then(pl.lit("triangle-up")).otherwise(pl.lit("triangle-down"))
    return rows.with_columns(edge=edge, shape=shape).drop("distance", "limit")


def _parameters(rows: pl.DataFrame, keys: list[Key]) -> tuple[pl.DataFrame, list[_Parameter]]:
    """The parameters that vary, with their columns turned into text and summed up in `params`."""
    parameters = []
    for key in keys:
        values = rows[key.field]
        texts = pl.Series(key.field, _spelled(values.to_list()))
        numbers = values.cast(pl.Float64) if values.dtype.is_numeric() else texts.cast(pl.Float64, strict=False)
        in_order = pl.DataFrame({"text": texts, "number": numbers}).sort("number", nulls_last=True, maintain_order=True)
        names = in_order["text"].unique(maintain_order=True).to_list()
        # 1 and 1.0 can mean different things to a model, and then need a place each.
        is_scale = numbers.is_finite().all(ignore_nulls=False) and numbers.n_unique() >= len(names)
        parameters.append(_Parameter(key, numbers if is_scale else None, names))
        rows = rows.with_columns(texts)
    varied = [parameter for parameter in parameters if len(parameter.names) > 1] or parameters[:1]
    if not varied:
        rows = rows.with_columns(key_model=pl.lit("as given"))
        varied = [_Parameter(Key("key_model", "model"), None, ["as given"])]
    return label(rows, "params", [parameter.key for parameter in varied], named=True), varied


def _spelled(values: list[Any]) -> list[str]:
    """The values as text, with floats in few digits unless it takes more to tell them apart."""
    floats = {value for value in values if isinstance(value, float)}
    digits = 5 if len({f"{value:.5g}" for value in floats}) == len(floats) else 15
    return [f"{value:.{digits}g}" if isinstance(value, float) else text(str(value)) for value in values]


def _fitness_for_axis(parameter: _Parameter) -> tuple[bool, int, bool]:
    return parameter.key.name == "penalty", len(parameter.names), parameter.numbers is not None


def _axis(parameter: _Parameter, rows: pl.DataFrame, field: str) -> tuple[pl.DataFrame, alt.X]:
    """The rows with the parameter's place in `field`, and its axis: by name, logarithmic or linear."""
    name, numbers = parameter.key.name, parameter.numbers
    if numbers is None or len(parameter.names) == 1:
        slant = -35 if sum(len(name) + 2 for name in parameter.names) > 40 else 0
        guide = theme.axis(name, labelAngle=slant, labelLimit=140, labelOverlap=len(parameter.names) > 25)
        scale = alt.Scale(domain=parameter.names, padding=0.5)
        return rows.with_columns(pl.col(parameter.key.field).alias(field)), alt.X(f"{field}:N", axis=guide, scale=scale)
    tried = numbers.unique().sort().to_list()
    positive = [value for value in tried if value > 0]
    if tried[0] < 0 or len(positive) < 2 or not (name == "penalty" or _is_geometric(positive)):
        steps = 1 if (numbers == numbers.round()).all() else alt.Undefined
        places = {"values": tried} if len(tried) <= 6 else {"tickCount": 5, "tickMinStep": steps}
        guide = theme.axis(name, format=theme.NUMBER, labelFlush=False, labelOverlap="greedy", **places)
        scale = alt.Scale(zero=False, nice=False, padding=14)
        return rows.with_columns(numbers.alias(field)), alt.X(f"{field}:Q", axis=guide, scale=scale)

    low, high = math.log10(positive[0]), math.log10(positive[-1])
    ticks = [10.0**power for power in range(math.ceil(low - 1e-9), math.floor(high + 1e-9) + 1)]
    if len(ticks) < 3:
        ticks = positive
    # Zero has no place on a log axis, so it stands a step to the left under its own label.
    zero = 10 ** (low - max((high - low) / 5, 0.2))
    spelling = "datum.value < 0.001 || datum.value > 1e5 ? '.2~e' : ',.3~r'"
    guide = theme.axis(
        f"{name} (log scale)",
        values=[zero, *ticks] if tried[0] == 0 else ticks,
        labelExpr=f"datum.value == {zero!r} ? '0' : format(datum.value, {spelling})",
        labelOverlap="greedy",
        labelSeparation=6,
        labelFlush=False,
    )
    scale = alt.Scale(type="log", nice=False, padding=14)
    return rows.with_columns(numbers.replace(0, zero).alias(field)), alt.X(f"{field}:Q", axis=guide, scale=scale)


def _is_geometric(values: list[float]) -> bool:
    """Whether sorted positive values span a wide range and would crowd one end of a linear axis."""
    return values[-1] >= 30 * values[0] and values[(len(values) - 1) // 2] < values[-1] / 4


def _marks(rows: pl.DataFrame, base: alt.Chart, style: dict[str, Any], *, area: int) -> list[Any]:
    """A point for each candidate, faint if it missed some folds, and a ring around the best."""
    tips = theme.tooltips(
        rows, candidate="Candidate", params="Parameters", metric="Metric", mean="Mean", std_err="Std. error", n="Folds"
    )
    strength = alt.Opacity("complete:O", scale=alt.Scale(domain=[True, False], range=[0.9, 0.3]), legend=None)
    marks = [
        base.mark_point(filled=True, size=area).encode(opacity=strength, tooltip=tips, **style),
        base.transform_filter(alt.datum.best)
        .mark_point(size=240, color=theme.INK, strokeWidth=1.5, opacity=1)
        .encode(tooltip=tips),
    ]
    if "far" in rows.columns:
        tips = theme.tooltips(rows, candidate="Candidate", params="Parameters", metric="Metric")
        tips.append(alt.Tooltip("far:Q", title="Mean", format=".4~g"))
        shape = alt.Shape("shape:N", scale=None)
        marks.append(base.mark_point(size=90, opacity=1).encode(y="edge:Q", shape=shape, tooltip=tips, **style))
    return marks


def _title(rows: pl.DataFrame, *, bars: bool) -> alt.Title:
    notes = {
        "Bars are one standard error": bars,
        "The ring marks the best": rows["best"].any(),
        "Faint points missed some folds": not rows["complete"].all(),
        "Triangles are off the scale": "far" in rows.columns,
    }
    return theme.title("Tuning results", ". ".join(note for note, applies in notes.items() if applies))


def _lines(rows: pl.DataFrame, across: _Parameter, others: list[_Parameter]) -> Chart:
    rows, x = _axis(across, rows, "x")
    facets = [other.key for other in others[1:]]
    rows = panels(label(rows, "series", [_METRIC]).sort("series", maintain_order=True), [_METRIC, *facets])
    scale = alt.Scale(domain=levels(rows, "series"), range=theme.PALETTE)
    colour: dict[str, Any] = {"color": alt.Color("series:N", scale=scale, legend=None)}
    dash = {}
    if others:
        second = others[0]
        rows = rows.with_columns(style=second.key.field)
        if len(second.names) <= len(theme.DASHES):
            guide = theme.legend(second.key.name, symbolType="stroke", symbolSize=600, symbolStrokeColor=theme.INK)
            scale = alt.Scale(domain=second.names, range=theme.DASHES)
            dash["strokeDash"] = alt.StrokeDash("style:N", scale=scale, legend=guide)
        else:
            scale = alt.Scale(domain=second.names, scheme=alt.SchemeParams(name="viridis", extent=[0, 0.9]))
            colour["color"] = alt.Color("style:O", scale=scale, legend=theme.legend(second.key.name))
    base = alt.Chart().encode(x)
    means = base.encode(theme.y("mean", "Mean over folds", padding=12))
    sparse = rows.height <= _MOST_ERROR_BARS * rows["panel"].n_unique()
    layers = [
        means.mark_line(strokeWidth=2 if sparse else 1.2).encode(**colour, **dash),
        *_marks(rows, means, colour, area=40 if sparse else 12),
    ]
    if bars := sparse and rows["std_err"].count() > 0:
        layers.insert(0, base.mark_rule(strokeWidth=1.5, opacity=0.5).encode(y="lower:Q", y2="upper:Q", **colour))
    metrics = rows["series"].n_unique()
    per_metric = rows["panel"].n_unique() // metrics
    if metrics > 1 and per_metric > 1:
        # Each panel has its own axis. An unseen rule gives those of one metric the same range.
        values = pl.col("mean").append(pl.col("lower")).append(pl.col("upper"))
        values = values.append(pl.col("edge")) if "far" in rows.columns else values
        rows = rows.with_columns(low=values.min().over("series"), high=values.max().over("series"))
        span = alt.Chart().transform_aggregate(low="min(low)", high="max(high)")
        layers.append(span.mark_rule(opacity=0, aria=False).encode(y="low:Q", y2="high:Q"))
    return theme.assemble(
        rows,
        layers,
        _title(rows, bars=bars),
        theme.scaled(rows, 480, 330),
        free="y" if metrics > 1 else "",
        columns=per_metric if 1 < per_metric <= 4 else None,
    )


def _scatter(rows: pl.DataFrame, parameters: list[_Parameter]) -> Chart:
    """A panel for each metric and parameter, in which every candidate is a point."""
    rows = label(rows, "series", [_METRIC])
    axes = []
    for place, parameter in enumerate(parameters):
        rows, x = _axis(parameter, rows, f"x{place}")
        axes.append(x)
    views = []
    for number, metric in enumerate(levels(rows, "series")):
        colour = {"color": alt.ColorValue(theme.PALETTE[number % len(theme.PALETTE)])}
        base = alt.Chart().transform_filter(alt.FieldEqualPredicate(field="series", equal=metric))
        for x in axes:
            means = base.encode(x, theme.y("mean", f"Mean {metric}", padding=12))
            marks = _marks(rows, means, colour, area=30 if rows.height <= 300 else 14)
            views.append(theme.view(marks, (250, 190)))
    return alt.ConcatChart(
        data=theme.data(rows), concat=views, columns=min(len(axes), 4), spacing=24, title=_title(rows, bars=False)
    )
