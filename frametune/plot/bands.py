"""The rate of positives in each band of scores."""

from typing import Any

import altair as alt
import polars as pl

from frametune.plot import theme
from frametune.plot.results import heading, label, levels, panels, read, split
from frametune.plot.theme import Chart

_TIPS = {
    "panel": "Group",
    "series": "Model",
    "band": "Band",
    "low": "Lowest score",
    "high": "Highest score",
    "n": "Rows",
    "observed": "Share positive",
    "predicted": "Mean score",
    "lift": "Lift",
    "gain": "Share of positives so far",
}


def score_bands(result: Any) -> Chart:
    """The share of positives in each band of `ft.score_bands`, with the mean score if that is a probability."""
    further = ["low", "high", "n", "n_positive", "predicted", "lift", "gain"]
    rows, keys = read(result, "ft.score_bands", numbers=["band", "observed"], optional=further)
    models, groups = split(keys, "model")
    rows = label(panels(rows, groups), "series", models).drop_nulls("band")
    is_probability = ((pl.col("low") >= 0) & (pl.col("high") <= 1)).fill_null(False).all().over("series")
    rows = rows.with_columns(
        promised=pl.when(is_probability).then("predicted"),
        overall=(pl.col("observed") / pl.col("lift")).fill_nan(None).max().over("panel"),
    )

    size, series = theme.scaled(rows, 480, 300), levels(rows, "series")
    across = alt.X("band:O", axis=theme.axis("Band, from the highest scores", labelAngle=0, labelOverlap=True))
    base = alt.Chart().encode(across, alt.XOffset("series:N", sort=series), tooltip=theme.tooltips(rows, **_TIPS))
    height = theme.y("observed", "Share positive", format="~%", zero=True)
    overall = alt.Chart().transform_aggregate(overall="max(overall)")
    layers = [
        base.mark_bar(opacity=0.85).encode(height, **theme.colours(rows, heading(models), then=None)),
        overall.mark_rule(color=theme.MUTED, strokeDash=[4, 4]).encode(y="overall:Q"),
    ]
    notes = ["The dashed line is the share in all bands"]
    if rows["promised"].count():
        dots = base.mark_circle(color=theme.INK, stroke="white", strokeWidth=1, opacity=1, size=size[0] / 10)
        layers.append(dots.encode(y="promised:Q"))
        notes.append("Dots are mean scores")
    return theme.assemble(rows, layers, theme.title("Score bands", ". ".join(notes)), size)
