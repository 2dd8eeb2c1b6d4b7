"""Metrics by segment and over time, comparisons of models, and weak slices."""

from typing import Any

import altair as alt
import polars as pl

from frametune.errors import FrametuneError
from frametune.plot import declines as steps
from frametune.plot import theme
from frametune.plot.results import Key, check_size, collect, heading, label, levels, panels, read, split, text
from frametune.plot.theme import Chart

_METRIC = Key("metric", "metric")
_INTERVAL = {"lower": "Lower", "upper": "Upper"}
_MOST_SLICES = 25
_MOST_VALUE_LABELS = 30


def evaluate(result: Any, *, declines: Any = None) -> Chart:
    """The metrics of `ft.evaluate`, `ft.record` or `Record.metrics`, with their intervals if there are any.

    Segments and classes are rows of dots, in a panel for each metric. With several periods the metrics
    are lines over time, on which the rows of `Record.declines` can be marked. Also available as `ft.plot.metrics`.
    """
    frame = collect(result)
    frame = frame.drop("exact") if frame.columns[-1:] == ["exact"] else frame
    rows, keys = read(
        frame, "ft.evaluate", labels=["metric"], numbers=["value"], optional=["n", "n_positive", *_INTERVAL]
    )
    check_size(rows.height)
    periods, others = split(keys, "period")
    times = rows[periods[0].field].drop_nulls() if periods else pl.Series()
    if times.dtype in (pl.Date, pl.Datetime) and times.n_unique() > 1:
        return over_time(rows, periods[0], others, declines)
    if declines is not None:
        raise FrametuneError("Declines are marked on metrics over time. Give every= to the call that made the metrics.")
    return by_segment(rows, keys)


def by_segment(rows: pl.DataFrame, keys: list[Key]) -> Chart:
    """A row of dots for each segment, or else for each model or metric."""
    models, segments = split(keys, "model")
    items, facets = segments or models, [_METRIC] if rows["metric"].n_unique() > 1 else []
    if not segments and (rows["value"].abs() <= 1).all():
        items, facets = [_METRIC], []
    title = f"Metrics by {heading(segments)}" if segments else "Metrics"
    rows = label(label(panels(rows, facets), "item", items), "series", models)
    tips = theme.tooltips(rows, item="Group", series="Model", metric="Metric", value="Value", **_INTERVAL, n="Rows")
    layers, size = _dots(rows, "value", _value_title(rows), tips, dodge=items != models)
    subtitle = "Lines are confidence intervals" if rows["lower"].count() else ""
    return theme.assemble(rows, layers, theme.title(title, subtitle), size, free="x")


def over_time(rows: pl.DataFrame, period: Key, keys: list[Key], declines: Any = None) -> Chart:
    """A panel for each metric. Models are lines and segments then get panels; with one model they are lines."""
    models, segments = split(keys, "model")
    overlay, facets = (models, segments) if models else (segments, [])
    undated = rows[period.field].has_nulls()
    metrics = rows["metric"].n_unique()
    rows = panels(rows.drop_nulls(period.field), [*facets, _METRIC] if metrics > 1 else facets)
    rows = label(rows, "series", overlay)
    times = steps.wall_clock(rows[period.field])
    rows = label(rows, "period", [period]).with_columns(time=times.dt.epoch("ms"))
    rows = rows if declines is None else steps.joined(rows, keys, declines)

    guide = theme.axis("Period", grid=False, ticks=True, tickColor=theme.GUIDE, **_time_ticks(times))
    base = alt.Chart().encode(alt.X("time:T", axis=guide, scale=alt.Scale(type="utc", padding=10)))
    values = base.encode(theme.y("value", _value_title(rows)))
    colour = theme.colours(rows, heading(overlay), then=None)
    tips = theme.tooltips(rows, panel="Panel", series="Line", period="Period", value="Value", **_INTERVAL, n="Rows")
    lines = rows["series"].n_unique()
    area = 30 if lines * times.n_unique() <= 100 else 8 if times.n_unique() <= 100 else 2
    layers = [
        values.mark_line(strokeWidth=2 if lines <= 7 and times.n_unique() <= 60 else 1).encode(
            **theme.colours(rows, heading(overlay))
        ),
        values.mark_circle(size=area, opacity=1).encode(**colour),
        theme.hover(values).encode(tooltip=tips),
    ]
    notes = ["Rows without a period are not drawn"] if undated else []
    if declines is not None and rows["since"].count():
        layers[-1:-1] = steps.marks(values, is_crowded=lines > len(theme.PALETTE))
        notes.append("Dashes are the levels before and after a decline")
    if rows["lower"].count() and lines <= 7:
        layers.insert(0, base.mark_area(opacity=0.13).encode(y="lower:Q", y2="upper:Q", **colour))
        notes.insert(0, "Bands are confidence intervals")
    return theme.assemble(
        rows,
        layers,
        theme.title("Metrics over time", ". ".join(notes)),
        theme.scaled(rows, 480, 280),
        free="y" if metrics > 1 else "",
        columns=metrics if facets and 1 < metrics <= 4 else None,
    )


def _value_title(rows: pl.DataFrame) -> str:
    return str(rows["metric"][0]) if rows["metric"].n_unique() == 1 else "Value"


def _time_ticks(times: pl.Series) -> dict[str, Any]:
    """A tick at each period if they are few, labelled as finely as they differ and as often as there is room."""
    spellings = {"1y": "%Y", "1mo": "%b %Y", "1d": "%d %b %Y"}
    spelling = next((s for every, s in spellings.items() if (times.dt.truncate(every) == times).all()), "%d %b %H:%M")
    ticks = times.unique().sort().dt.epoch("ms")
    return {
        **({"values": ticks.to_list()} if len(ticks) <= 25 else {"tickCount": 4}),
        "format": spelling,
        "labelOverlap": "parity",
        "labelSeparation": 10,
        "labelFlush": False,
    }


def compare(result: Any) -> Chart:
    """Each model's difference from the baseline and its interval, from `ft.compare` or `ft.compare_runs`."""
    rows, segments = read(
        result,
        "ft.compare",
        labels=["model", "baseline", "metric"],
        numbers=["difference"],
        optional=["value", "baseline_value", *_INTERVAL, "p_value", "n"],
    )
    check_size(rows.height)
    baselines = [text(name) for name in rows["baseline"].unique(maintain_order=True)]
    models = [Key("model", "model"), *([Key("baseline", "baseline")] if len(baselines) > 1 else [])]
    rows = label(label(panels(rows, [_METRIC]), "item", segments or models), "series", models if segments else [])
    baseline = baselines[0] if len(baselines) == 1 else "the baselines"
    return _differences(rows, baseline, "Model minus baseline", item="Group" if segments else "Model")


def compare_groups(result: Any) -> Chart:
    """Each group's difference from the baseline and its interval, from `ft.compare_groups`."""
    rows, keys = read(
        result,
        "ft.compare_groups",
        labels=["group", "baseline", "metric"],
        numbers=["difference"],
        optional=["value", "baseline_value", "ratio", *_INTERVAL, "p_value", "n"],
    )
    check_size(rows.height)
    models, segments = split(keys, "model")
    rows = label(label(panels(rows, [_METRIC]), "item", [*segments, Key("group", "group")]), "series", models)
    baseline = ", ".join(map(text, rows["baseline"].unique(maintain_order=True)))
    return _differences(rows.drop("group", "baseline"), baseline, "Group minus baseline", item="Group", ratio="Ratio")


def _differences(rows: pl.DataFrame, baseline: str, axis: str, **titles: str) -> Chart:
    numbers = {"value": "Value", "baseline_value": "Baseline", "difference": "Difference", **_INTERVAL}
    tips = theme.tooltips(rows, **titles, series="Model", **numbers, p_value="p-value", n="Rows")
    layers, size = _dots(rows, "difference", axis, tips, dodge=True)
    title = theme.title(f"Difference from {baseline}", "An interval that crosses zero could be chance")
    return theme.assemble(rows, [theme.guide(x=0), *layers], title, size, free="x")


def _dots(
    rows: pl.DataFrame, field: str, title: str, tips: list[alt.Tooltip], *, dodge: bool
) -> tuple[list[Any], tuple[int, int]]:
    """A dot and its interval for each `item` and `series`, and the size of panel that they need."""
    series = levels(rows, "series") if dodge else [""]
    items = rows["item"].n_unique()
    base = alt.Chart().encode(theme.items(levels(rows, "item")))
    if len(series) > 1:
        base = base.encode(alt.YOffset("series:N", scale=alt.Scale(domain=series, paddingOuter=0.5)))
    colour = theme.colours(rows, "model", then=None)
    labelled = items * len(series) <= _MOST_VALUE_LABELS
    dots = base.encode(theme.x(field, title, padding=40 if labelled else 12, nice=False))
    layers = [
        base.mark_rule(strokeWidth=2, opacity=0.6).encode(x="lower:Q", x2="upper:Q", **colour),
        dots.mark_point(filled=True, size=70, opacity=1).encode(
            tooltip=tips, **theme.colours(rows, "model", then="shape")
        ),
    ]
    if not rows["lower"].count():
        del layers[0]
    if labelled:
        beside = base.transform_filter(alt.expr.isValid(alt.datum[field])).transform_calculate(
            end=f"isValid(datum.upper) ? max(datum.upper, datum.{field}) : datum.{field}"
        )
        layers.append(_written(beside, field, align="left", dx=8, fontSize=11).encode(x="end:Q"))
    step = 12 + 17 * len(series) if labelled else 8 + 10 * len(series)
    return layers, (theme.scaled(rows, 420, 0)[0], step * items + 12)


def _written(base: alt.Chart, field: str, **place: Any) -> alt.Chart:
    """The values as text, in three digits or as whole numbers."""
    spelled = base.transform_calculate(written=f"format(datum.{field}, abs(datum.{field}) < 100 ? '.3r' : ',.0f')")
    marks: alt.Chart = spelled.mark_text(color=theme.MUTED, **place).encode(text="written:N")
    return marks


def weak_slices(result: Any) -> Chart:
    """The worst slices of `ft.weak_slices`, each as a line from the overall value to its own."""
    rows, keys = read(
        result,
        "ft.weak_slices",
        labels=["slice", "metric"],
        numbers=["value", "overall"],
        optional=["difference", "n", "p_value", "q_value"],
        allow_empty=True,
    )
    if rows.is_empty():
        words = alt.Chart().mark_text(text="No slice does worse than overall, beyond chance", color=theme.MUTED)
        return theme.assemble(panels(pl.DataFrame({"n": [0]}), []), [words], theme.title("Weak slices", ""), (420, 60))
    _, groups = split(keys, "column", "level", "column_2", "level_2")
    found = rows.height
    rows = panels(rows, groups).filter(pl.int_range(pl.len()).over("panel") < _MOST_SLICES)
    rows = label(rows, "item", [Key("slice", "slice")])
    tips = theme.tooltips(rows, item="Slice", value="Value", overall="Overall", n="Rows", q_value="q-value")
    base = alt.Chart().encode(theme.items(None))
    colour = theme.PALETTE[1]
    values = base.encode(theme.x("value", ", ".join(rows["metric"].unique().sort()), padding=22))
    layers = [
        values.mark_rule(color=colour, strokeWidth=2, opacity=0.5).encode(x2="overall:Q"),
        alt.Chart()
        .transform_aggregate(rows="count()", groupby=["overall"])
        .mark_rule(color=theme.MUTED, strokeDash=[4, 4])
        .encode(x="overall:Q"),
        values.mark_circle(color=colour, size=80, opacity=1).encode(tooltip=tips),
        _written(values, "value", dy=-11, fontSize=10),
    ]
    shown = f"The worst {rows.height} of {found:,}. " if rows.height < found else ""
    title = theme.title("Weak slices", f"{shown}The dashed line is the value over all rows")
    longest = rows.group_by("panel").len().select(pl.max("len")).item()
    return theme.assemble(rows, layers, title, (theme.scaled(rows, 420, 0)[0], 30 * longest + 12), free="y")
