"""The look that all charts share.

It is set on each axis, legend and title rather than through a theme or `configure`, which leaves the user's
own Altair theme alone and lets our charts be combined with `|` and `&`.
"""

from typing import Any, TypeAlias

import altair as alt
import polars as pl
import polars.selectors as cs

from frametune.plot.results import BETWEEN_KEYS, FRAME_ROWS, SCRIPT_END, WORD_JOINER, check_size, levels, text

Chart: TypeAlias = alt.LayerChart | alt.FacetChart | alt.ConcatChart

# Okabe and Ito's colour-blind-safe palette, with its faint yellow left out.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333"]
DASHES = [[1, 0], [7, 4], [2, 3], [9, 3, 2, 3], [14, 4]]
SHAPES = ["circle", "square", "triangle-up", "diamond", "cross"]
BLUES = ["#F3F8FC", "#8FC1E0", "#005A8F"]
INK, MUTED, GUIDE, GRID = "#1F2933", "#52606D", "#9AA5B1", "#EBEEF1"
NUMBER = ",.6~r"
MOST_IN_LEGEND = 3 * len(PALETTE)
_LETTER_WIDTH, _LONGEST_HEADER = 7, 340  # in pixels

_TEXT: dict[str, Any] = {
    "labelColor": MUTED,
    "labelFontSize": 11,
    "titleColor": MUTED,
    "titleFontSize": 12,
    "titleFontWeight": "normal",
}


def axis(title: str | None, **options: Any) -> alt.Axis:
    """An axis with a light grid and no frame."""
    style: dict[str, Any] = {"gridColor": GRID, "domain": False, "ticks": False, "labelPadding": 6, "titlePadding": 8}
    return alt.Axis(title=title and text(title), **_TEXT | style | options)


def legend(title: str | None, **options: Any) -> alt.Legend:
    """A legend beside the chart."""
    style: dict[str, Any] = {"labelFontSize": 12, "labelLimit": 220, "symbolOpacity": 1}
    return alt.Legend(title=title and text(title), **_TEXT | style | options)


def x(field: str, title: str | None, *, format: str = NUMBER, zero: bool = False, **scale: Any) -> alt.X:
    """A horizontal axis of numbers."""
    guide = axis(title, grid=True, tickCount=5, format=format, labelSeparation=6, labelFlush=False)
    return alt.X(f"{field}:Q", axis=guide, scale=alt.Scale(zero=zero, **scale))


def y(field: str, title: str | None, *, format: str = NUMBER, zero: bool = False, **scale: Any) -> alt.Y:
    """A vertical axis of numbers."""
    guide = axis(title, grid=True, tickCount=5, format=format, labelFlush=True)
    return alt.Y(f"{field}:Q", axis=guide, scale=alt.Scale(zero=zero, **scale))


def items(names: list[str] | None, *, grid: bool = True) -> alt.Y:
    """A vertical axis with a line for each `item`: these in every panel, or each panel's own."""
    guide = axis(None, grid=grid, labelLimit=240, labelFontSize=12, labelColor=INK)
    return alt.Y("item:N", axis=guide, sort=None, scale=alt.Scale(domain=names or alt.Undefined))


def colours(rows: pl.DataFrame, title: str, *, then: str | None = "strokeDash") -> dict[str, Any]:
    """Channels that tell each `series` apart: colour, and the channel `then` once the colours run out."""
    names = levels(rows, "series")
    if names == [""]:
        return {"color": alt.ColorValue(PALETTE[0])}
    if len(names) > MOST_IN_LEGEND:
        return {"color": alt.ColorValue(PALETTE[0] + "55"), "detail": alt.Detail("series:N")}
    laps, places = zip(*(divmod(number, len(PALETTE)) for number in range(len(names))), strict=True)
    scale = alt.Scale(domain=names, range=[PALETTE[place] for place in places])
    channels: dict[str, Any] = {"color": alt.Color("series:N", scale=scale, legend=legend(title))}
    if then and any(laps):
        styles: list[Any] = [(SHAPES if then == "shape" else DASHES)[lap] for lap in laps]
        scale = alt.Scale(domain=names, range=styles)
        channel = alt.Shape if then == "shape" else alt.StrokeDash
        channels[then] = channel("series:N", scale=scale, legend=legend(title))
    return channels


def tooltips(rows: pl.DataFrame, **titles: str) -> list[alt.Tooltip]:
    """A line for each of these fields that holds something. Titles are ours: Vega puts them into code."""
    lines = []
    for field, title in titles.items():
        values = rows[field].drop_nulls()
        if values.dtype.is_numeric() and len(values):
            whole = (values == values.round()).all()
            lines.append(alt.Tooltip(f"{field}:Q", title=title, format="," if whole else NUMBER))
        elif (values.cast(pl.String) != "").any():
            lines.append(alt.Tooltip(f"{field}:N", title=title))
    return lines


def guide(**position: float) -> alt.Chart:
    """A dashed line of reference, once in each panel."""
    line = alt.Chart().transform_aggregate(rows="count()").mark_rule(color=GUIDE, strokeDash=[4, 4], clip=True)
    channels = {"x": alt.XDatum, "y": alt.YDatum, "x2": alt.X2Datum, "y2": alt.Y2Datum}
    placed: alt.Chart = line.encode(*(channels[name](value) for name, value in position.items()))
    return placed


def title(words: str, subtitle: str) -> alt.Title:
    """A title at the top left, over a line on how to read the chart."""
    return alt.Title(
        words,
        subtitle=subtitle,
        anchor="start",
        color=INK,
        fontSize=16,
        offset=14,
        subtitleColor=MUTED,
        subtitleFontSize=12,
        subtitlePadding=6,
    )


def scaled(rows: pl.DataFrame, width: int, height: int) -> tuple[int, int]:
    """The size of a panel, which shrinks when there are several."""
    count = rows["panel"].n_unique()
    share = 1 if count == 1 else 0.75 if count in (2, 4) else 0.6
    return round(width * share), round(height * share)


def data(rows: pl.DataFrame) -> Any:
    """The rows as a chart holds them: a frame, or plain values if Altair would refuse so long a frame."""
    check_size(rows.height)
    rows = rows.drop(cs.starts_with("key_")).with_columns(
        (~cs.numeric() - cs.boolean()).cast(pl.String).str.replace_all(SCRIPT_END, f"<{WORD_JOINER}$1"),
        pl.when(cs.float().is_finite()).then(cs.float()),
    )
    return rows if rows.height <= FRAME_ROWS else {"values": rows.to_dicts()}


def view(layers: list[Any], size: tuple[int, int]) -> alt.LayerChart:
    """Layers drawn in one panel."""
    return alt.LayerChart(layer=layers, width=size[0], height=size[1], view=alt.ViewBackground(stroke=None))


def assemble(
    rows: pl.DataFrame,
    layers: list[Any],
    heading: alt.Title,
    size: tuple[int, int],
    *,
    free: str = "",
    columns: int | None = None,
) -> Chart:
    """The finished chart: the layers in each `panel`. `free` names the axes that panels do not share."""
    names = levels(rows, "panel")
    panel = view(layers, size)
    if "series" in rows.columns and (count := rows["series"].n_unique()) > MOST_IN_LEGEND:
        notes = [str(heading.subtitle), f"Point at any of the {count:,} series for its name"]
        heading = title(str(heading.text), ". ".join(filter(None, notes)))
    if names == [""]:
        return panel.properties(data=data(rows), title=heading)
    return alt.FacetChart(
        data=data(rows),
        facet=alt.FacetFieldDef(field="panel", type="nominal", sort=names, header=_header(names, size[0])),
        spec=panel,
        columns=columns or (2 if len(names) == 4 else min(len(names), 3 if len(names) <= 9 else 4)),
        spacing=24,
        title=heading,
        resolve={"scale": dict.fromkeys(free, "independent"), "axis": {"x": "independent"}},
    )


def _header(names: list[str], width: int) -> alt.Header:
    """The titles of panels. Their ends tell them apart, so long ones get a line for each key, and room to overhang."""
    room = width + 20
    is_long = _LETTER_WIDTH * max(map(len, names)) > room
    return alt.Header(
        title=None,
        labelColor=INK,
        labelExpr=f"split(datum.value, '{BETWEEN_KEYS}')" if is_long else alt.Undefined,
        labelFontSize=12,
        labelFontWeight="bold",
        labelLimit=max(room, _LONGEST_HEADER),
        labelPadding=6,
    )


def hover(base: alt.Chart, *, clip: bool = False) -> alt.Chart:
    """Unseen points, wider than a line and so easier to point at for a tooltip."""
    points: alt.Chart = base.mark_circle(size=160, opacity=0, clip=clip, aria=False)
    return points
