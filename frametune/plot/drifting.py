"""The drift of each column, at one time or by period."""

from typing import Any

import altair as alt
import polars as pl

from frametune.plot import theme
from frametune.plot.results import Key, check_size, label, levels, panels, read, split
from frametune.plot.theme import Chart

_MODERATE, _LARGE = 0.1, 0.25
"""The customary marks for PSI."""
_SHADES = ["#F3F8FC", "#F8E0B8", theme.PALETTE[1], "#6B2400"]
_TITLES = {"psi": "PSI", "ks": "KS", "missing": "Missing", "baseline_missing": "Missing in baseline", "n": "Rows"}


def drift(result: Any) -> Chart:
    """The PSI of each column in `ft.drift`, largest first: as bars or, with several periods, as shaded cells."""
    rows, keys = read(result, "ft.drift", labels=["column"], numbers=["psi"], optional=[*_TITLES][1:])
    check_size(rows.height)
    periods, segments = split(keys, "period")
    is_over_time = bool(periods) and rows[periods[0].field].n_unique() > 1
    rows = panels(rows, segments if is_over_time else keys)
    rows = rows.sort(pl.max("psi").over("column"), descending=True, nulls_last=True, maintain_order=True)
    rows = label(rows, "item", [Key("column", "column")])
    base, height = alt.Chart().encode(theme.items(levels(rows, "item"), grid=False)), 24 * rows["item"].n_unique()
    width = theme.scaled(rows, 480, 0)[0]
    customs = f"By custom, a PSI over {_MODERATE} is a moderate shift and over {_LARGE} a large one"
    if unknown := rows["psi"].null_count():
        customs += f". Not drawn: {unknown:,} of {rows.height:,} values, which are null"
    if not is_over_time:
        tips = theme.tooltips(rows, item="Column", **_TITLES)
        bars = base.mark_bar(color=theme.PALETTE[0], height=14).encode(theme.x("psi", "PSI", zero=True), tooltip=tips)
        layers = [bars, theme.guide(x=_MODERATE), theme.guide(x=_LARGE)]
        return theme.assemble(rows, layers, theme.title("Drift from the baseline", customs), (width, height))

    rows = label(rows.sort(periods[0].field, nulls_last=True), "period", periods)
    guide = theme.axis("Period", labelAngle=0, labelOverlap="greedy", labelSeparation=10)
    shade = alt.Scale(domain=[0, _MODERATE, _LARGE, 2 * _LARGE], range=_SHADES, clamp=True, interpolate="rgb")
    legend = theme.legend("PSI", gradientLength=90, values=shade.domain, format=".2~f", labelOverlap=False)
    cells = base.mark_rect().encode(
        alt.X("period:N", axis=guide, scale=alt.Scale(domain=levels(rows, "period"))),
        alt.Color("psi:Q", scale=shade, legend=legend),
        tooltip=theme.tooltips(rows, item="Column", period="Period", **_TITLES),
    )
    return theme.assemble(rows, [cells], theme.title("Drift from the baseline", customs), (width, height))
