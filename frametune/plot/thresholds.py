"""Metrics against the threshold."""

import math
from numbers import Real
from typing import Any

import altair as alt
import polars as pl

from frametune.errors import FrametuneError, listing
from frametune.plot import theme
from frametune.plot.results import Key, collect, label, levels, panels, read, split
from frametune.plot.theme import Chart
from frametune.plot.thinning import thin

_CALL = "ft.threshold_metrics"
_CELLS = ["tp", "fp", "fn", "tn"]


def threshold_metrics(result: Any, *, chosen: Any = None) -> Chart:
    """Each metric of `ft.threshold_metrics` against the threshold.

    `chosen` marks a threshold: a number, or the result of `ft.best_threshold` with the same groups.
    Colours are metrics and line styles are models. A measure on a scale of its own, such as `cost`,
    gets its own panel.
    """
    frame = collect(result)
    after = frame.columns[frame.columns.index("threshold") + 1 :] if "threshold" in frame.columns else []
    names = [name for name in after if name not in _CELLS and frame.schema[name].is_numeric()]
    metrics = {name: f"metric_{place}" for place, name in enumerate(names)}  # users name their own metrics
    wide, keys = read(
        frame.rename(metrics), _CALL, numbers=["threshold", *(metrics.values() or ["f1"])], optional=_CELLS
    )
    apart = [name for name in names if name == "cost" or (wide[metrics[name]].abs() > 1 + 1e-9).any()]
    marks = _marks(chosen, wide, keys, metrics)
    rows = pl.concat([_long(wide, keys, metrics, chosen=False), _long(marks, keys, metrics, chosen=True)])

    models, groups = split(keys, "model")
    if apart:
        rows = rows.with_columns(key_scale=pl.when(pl.col("key_metric").is_in(apart)).then("key_metric"))
        rows = rows.with_columns(pl.col("key_scale").fill_null("metrics"))
        groups = [*groups, Key("key_scale", "metric")]
    rows = label(label(panels(rows, groups), "series", [Key("key_metric", "metric")]), "model", models)
    size = theme.scaled(rows, 500, 320)
    rows = _drawable(rows, size)

    base = alt.Chart().encode(theme.x("x", "Threshold"), theme.y("value", "Value", zero=True))
    tips = theme.tooltips(rows, panel="Group", model="Model", series="Metric", x="Threshold", value="Value")
    style = theme.colours(rows, "metric", then=None if models else "strokeDash")
    if models:
        scale = alt.Scale(domain=levels(rows, "model"), range=theme.DASHES)
        guide = theme.legend("model", symbolType="stroke", symbolSize=500, symbolStrokeColor=theme.INK)
        style["strokeDash"] = alt.StrokeDash("model:N", scale=scale, legend=guide)
    layers = [
        base.transform_filter(~alt.datum.chosen).mark_line(strokeWidth=2, strokeJoin="round").encode(**style),
        theme.hover(base).transform_filter(~alt.datum.chosen).encode(tooltip=tips),
    ]
    if marks.height:
        layers += _chosen_layers(rows, base, tips)
    heading = theme.title("Metrics by threshold", "A row is flagged when its score is at or above the threshold")
    across = rows["panel"].n_unique() // (rows["key_scale"].n_unique() if apart else 1)
    columns = across if apart and 1 < across <= 4 else None
    return theme.assemble(rows, layers, heading, size, free="y" if apart else "", columns=columns)


def _marks(chosen: Any, wide: pl.DataFrame, keys: list[Key], metrics: dict[str, str]) -> pl.DataFrame:
    """The chosen threshold of each group that is drawn, with whatever metrics are known there."""
    if chosen is None:
        return wide.clear()
    fields = [key.field for key in keys]
    groups = wide.select(*fields, one=pl.lit(1)).unique(maintain_order=True)
    if isinstance(chosen, Real) and not math.isnan(chosen):
        marks = groups.with_columns(threshold=pl.lit(float(chosen)))
        return marks.join(wide, on=[*fields, "threshold"], how="left", nulls_equal=True)
    if isinstance(chosen, Real | str | list | tuple | dict):
        raise FrametuneError(f"chosen must be a number or the result of ft.best_threshold, not {chosen!r}.")
    best = collect(chosen).rename(metrics, strict=False)
    best, best_keys = read(best, "ft.best_threshold", numbers=["threshold"], optional=list(metrics.values()))
    field_of = {key.name: key.field for key in keys}
    if strangers := [key.name for key in best_keys if key.name not in field_of]:
        raise FrametuneError(
            f"chosen is grouped by {listing(strangers)} and the result of {_CALL} is not. "
            "Give both calls the same groups and models."
        )
    best = best.rename({key.field: field_of[key.name] for key in best_keys})
    shared = [field_of[key.name] for key in best_keys]
    if best.select(*shared, one=pl.lit(1)).n_unique() < best.height:
        raise FrametuneError("chosen has several rows for one group. Pass the result of ft.best_threshold.")
    if len(shared) < len(fields):
        best = best.select(*shared, "threshold")  # The values over all rows are not those of a group.
    best = best.drop_nulls("threshold").with_columns(one=pl.lit(1)).cast({f: wide.schema[f] for f in shared})
    return groups.join(best, on=[*shared, "one"], nulls_equal=True, maintain_order="left")


def _long(wide: pl.DataFrame, keys: list[Key], metrics: dict[str, str], *, chosen: bool) -> pl.DataFrame:
    """A row for each metric at each threshold."""
    shared = wide.select(*(key.field for key in keys), x="threshold")
    return pl.concat(
        shared.with_columns(
            key_metric=pl.lit(name),
            value=wide[field] if field in wide.columns else pl.lit(None, pl.Float64),
            chosen=chosen,
        )
        for name, field in metrics.items()
    )


def _drawable(rows: pl.DataFrame, size: tuple[int, int]) -> pl.DataFrame:
    """The lines thinned, and the chosen points with a note. An infinite choice stands at the edge."""
    x, value = pl.col("x"), pl.col("value")
    low, high = rows.filter(x.is_finite()).select(low=x.min(), high=x.max()).fill_null(0).row(0)
    span = (value.max().clip(lower_bound=0) - value.min().clip(upper_bound=0)).over("panel")
    lines = rows.filter(~pl.col("chosen")).with_columns(y=value / span.replace(0, 1))
    lines = thin(lines, (size[0] / (high - low or 1), size[1]), along="x", lines=["panel", "series", "model"])
    marks = rows.filter("chosen")
    notes = [{math.inf: "flag none", -math.inf: "flag all"}.get(at, f"{at:.4g}") for at in marks["x"]]
    marks = marks.with_columns(x.clip(low, high), note=pl.Series(notes, dtype=pl.String))
    return pl.concat([lines.drop("y"), marks], how="diagonal")


def _chosen_layers(rows: pl.DataFrame, base: alt.Chart, tips: list[alt.Tooltip]) -> list[Any]:
    """A labelled rule at each chosen threshold, with a dot on every metric."""
    rules = (
        alt.Chart()
        .transform_filter(alt.datum.chosen)
        .transform_aggregate(rows="count()", groupby=["panel", "x", "note"])
        .transform_window(place="row_number()", groupby=["panel"])
        .encode(x="x:Q")
    )
    dots = base.transform_filter(alt.datum.chosen).mark_circle(size=80, opacity=1, stroke="white")
    lower = alt.ExprRef("13 * datum.place - 6")
    return [
        rules.mark_rule(color=theme.INK, strokeDash=[3, 3]),
        rules.mark_text(align="left", dx=5, y=0, dy=lower, color=theme.INK, fontWeight="bold").encode(text="note:N"),
        dots.encode(tooltip=tips, **theme.colours(rows, "metric", then=None)),
    ]
