"""The confusion matrix."""

from typing import Any

import altair as alt
import polars as pl

from frametune.plot import theme
from frametune.plot.results import FRAME_ROWS, Key, check_size, distinct, panels, read, text
from frametune.plot.theme import Chart


def confusion_matrix(result: Any) -> Chart:
    """The cells of `ft.confusion_matrix`, shaded by their share of each true class.

    Shading by share keeps a rare class as readable as a common one. Models and groups get a panel each.
    """
    rows, keys = read(result, "ft.confusion_matrix", labels=["truth", "estimate"], numbers=["n"])
    rows, classes = _cells(rows, keys)
    side = max(theme.scaled(rows, 280, 280)[0], min(44 * len(classes), 560))
    cell = side / len(classes)
    slant = {"labelAngle": -40} if 7 * max(map(len, classes)) > cell else {"labelAngle": 0}
    scale = alt.Scale(domain=classes, paddingInner=0.04)
    words: dict[str, Any] = {"labelColor": theme.INK, "labelFontSize": 12, "labelOverlap": cell < 12}
    base = alt.Chart().encode(
        alt.X("estimate:N", scale=scale, axis=theme.axis("Predicted", **words, **slant)),
        alt.Y("truth:N", scale=scale, axis=theme.axis("Truth", **words)),
        tooltip=theme.tooltips(
            rows, panel="Group", truth="Truth", estimate="Predicted", n="Count", share="Share of true class"
        ),
    )
    shade = alt.Color(
        "share:Q",
        scale=alt.Scale(domain=[0, 0.5, 1], range=theme.BLUES),
        legend=theme.legend("Share of true class", format="%", gradientLength=120, tickCount=3),
    )
    layers = [base.mark_rect(cornerRadius=2).encode(shade)]
    ink = base.encode(color=alt.when(alt.datum.share > 0.72).then(alt.value("white")).otherwise(alt.value(theme.INK)))
    if cell >= 60:
        layers += [
            ink.mark_text(dy=-7, fontSize=min(cell / 6, 20), fontWeight="bold").encode(text="count:N"),
            ink.mark_text(dy=12, fontSize=11).encode(alt.Text("share:Q", format=".1%")),
        ]
    elif cell >= 26:
        layers.append(ink.mark_text(fontSize=11, limit=cell).encode(text="count:N"))
    return theme.assemble(rows, layers, theme.title("Confusion matrix", ""), (side, side))


def _cells(rows: pl.DataFrame, keys: list[Key]) -> tuple[pl.DataFrame, list[str]]:
    """The cells with their labels as text and their share of the true class, and the labels in order."""
    rows = panels(rows, keys).with_columns(share=(pl.col("n") / pl.col("n").sum().over("panel", "truth")).fill_nan(0))
    seen = dict.fromkeys(value for side in ("truth", "estimate") for value in rows[side].unique(maintain_order=True))
    names = dict(zip(seen, distinct(map(text, seen)), strict=True))
    if rows.height > FRAME_ROWS:
        rows = rows.filter(pl.col("n") > 0)
    check_size(rows.height)
    return rows.with_columns(
        *(pl.Series(side, [names[value] for value in rows[side]]) for side in ("truth", "estimate")),
        count=pl.Series([f"{n:,.0f}" if n >= 1000 else f"{n:.4g}" for n in rows["n"].fill_null(0)]),
    ), list(names.values())
