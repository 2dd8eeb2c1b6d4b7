"""ROC, precision-recall, gain, lift, calibration and decision curves."""

from typing import Any, NamedTuple

import altair as alt
import polars as pl

from frametune.plot import theme
from frametune.plot.results import MAX_PANELS, Key, heading, label, panels, read, split
from frametune.plot.theme import Chart
from frametune.plot.thinning import thin


class _Wording(NamedTuple):
    title: str
    subtitle: str
    x: str
    y: str


_WORDING = {
    "roc": _Wording("ROC curve", "The dashed diagonal is chance", "1 - specificity", "Sensitivity"),
    "pr": _Wording("Precision-recall curve", "Nearer the top right is better", "Recall", "Precision"),
    "gain": _Wording(
        "Gain curve", "The dashed diagonal is flagging at random", "Share flagged", "Share of positives found"
    ),
    "lift": _Wording("Lift curve", "The dashed line is flagging at random", "Share flagged", "Lift"),
    "calibration": _Wording(
        "Calibration", "On the diagonal, scores are true probabilities", "Mean score", "Share positive"
    ),
    "decision": _Wording(
        "Decision curve", "A model helps where it is above both grey lines", "Threshold", "Net benefit"
    ),
}
_SQUARE, _WIDE = (360, 360), (460, 320)


def roc_curve(result: Any) -> Chart:
    """Sensitivity against 1 - specificity from `ft.roc_curve`, with the diagonal of chance."""
    rows, keys = read(result, "ft.roc_curve", numbers=["threshold", "sensitivity", "specificity"])
    return unit_curve("roc", rows.with_columns(x=1 - pl.col("specificity"), y="sensitivity"), keys)


def pr_curve(result: Any) -> Chart:
    """Precision against recall from `ft.pr_curve`."""
    rows, keys = read(result, "ft.pr_curve", numbers=["threshold", "recall", "precision"])
    return unit_curve("pr", rows.rename({"recall": "x", "precision": "y"}), keys)


def gain_curve(result: Any) -> Chart:
    """The share of positives found against the share of rows flagged, from `ft.gain_curve`."""
    rows, keys = read(result, "ft.gain_curve", numbers=["threshold", "share", "gain"], optional=["lift"])
    return unit_curve("gain", rows.rename({"share": "x", "gain": "y"}), keys)


def calibration_curve(result: Any) -> Chart:
    """The observed share of positives against the mean score of each bin, from `ft.calibration_curve`."""
    rows, keys = read(
        result,
        "ft.calibration_curve",
        numbers=["bin_start", "predicted", "observed"],
        optional=["bin_end", "n"],
    )
    rows = rows.rename({"bin_start": "threshold", "predicted": "x", "observed": "y"})
    return unit_curve("calibration", rows, keys)


def lift_curve(result: Any) -> Chart:
    """How many times more positives the flagged rows hold than random rows would, from `ft.gain_curve`."""
    rows, keys = read(result, "ft.gain_curve", numbers=["threshold", "share", "lift"], optional=["gain"])
    rows, overlay = _arrange(rows.rename({"share": "x", "lift": "y"}), keys)
    top = max(rows.select(pl.col("y").max()).item() or 0, 1)
    size = theme.scaled(rows, *_WIDE)
    rows = _thinned(rows, (size[0], size[1] / top))
    layers = _line("lift", rows, overlay, x={"domain": [0, 1], "format": "%"}, y={"zero": True})
    return theme.assemble(rows, [theme.guide(y=1), *layers], theme.title(*_WORDING["lift"][:2]), size)


def decision_curve(result: Any) -> Chart:
    """Net benefit against the threshold from `ft.decision_curve`, beside treating everyone and no one."""
    rows, keys = read(
        result, "ft.decision_curve", numbers=["threshold", "net_benefit", "treat_all"], optional=["treat_none"]
    )
    # Treating everyone plunges as the threshold nears 1, so the axis stops a little below zero.
    top = max(rows.select(pl.max_horizontal("net_benefit", "treat_all").max()).item() or 0, 0.01)
    rows, overlay = _arrange(rows.with_columns(x="threshold"), keys)
    both = pl.concat(
        rows.select("panel", "series", "threshold", "x", y=name, line=pl.lit(name))
        for name in ("net_benefit", "treat_all")
    )
    size = theme.scaled(rows, *_WIDE)
    rows = thin(both, (size[0], size[1] / top), along="threshold", lines=["panel", "series", "line"])
    domain = {"domain": [-top / 4, top * 1.05], "nice": False}
    own = _line("decision", rows, overlay, x={"zero": True}, y=domain, clip=True)
    everyone = alt.Chart().transform_filter(alt.datum.line == "treat_all")
    note = everyone.transform_filter(alt.datum.y >= -top / 5).transform_aggregate(x="max(x)", y="min(y)")
    words: dict[str, Any] = {"color": theme.MUTED, "fontSize": 11}
    layers = [
        everyone.mark_line(color=theme.GUIDE, strokeWidth=1.5, clip=True).encode(x="x:Q", y="y:Q", detail="series:N"),
        note.mark_text(text="Treat all", align="left", dx=8, dy=4, **words).encode(x="x:Q", y="y:Q"),
        theme.guide(y=0),
        note.mark_text(text="Treat none", align="left", dx=4, dy=-8, x=0, **words).encode(y=alt.datum(0)),
        *(layer.transform_filter(alt.datum.line == "net_benefit") for layer in own),
    ]
    return theme.assemble(rows, layers, theme.title(*_WORDING["decision"][:2]), size)


def unit_curve(kind: str, rows: pl.DataFrame, keys: list[Key]) -> Chart:
    """A curve in the unit square, from `threshold`, `x` and `y`."""
    rows, overlay = _arrange(rows, keys)
    size = theme.scaled(rows, *_SQUARE)
    if kind != "calibration":
        rows = _thinned(rows, size)
    unit = {"domain": [0, 1], "format": "%" if kind == "gain" else theme.NUMBER}
    layers = _line(kind, rows, overlay, x=unit, y=unit)
    if kind != "pr":
        layers.insert(0, theme.guide(x=0, y=0, x2=1, y2=1))
    return theme.assemble(rows, layers, theme.title(*_WORDING[kind][:2]), size)


def _arrange(rows: pl.DataFrame, keys: list[Key]) -> tuple[pl.DataFrame, list[Key]]:
    """Models overlay, or classes if there are no models. Other keys make panels, or a sheaf of lines if too many."""
    overlay, others = split(keys, "model" if any(key.name == "model" for key in keys) else "class")
    if others and rows.select(key.field for key in others).n_unique() > MAX_PANELS:
        overlay, others = others, overlay
    return label(panels(rows, others), "series", overlay), overlay


def _thinned(rows: pl.DataFrame, pixels: tuple[float, float]) -> pl.DataFrame:
    rows = rows.select("panel", "series", "threshold", "x", "y")
    return thin(rows, pixels, along="threshold", lines=["panel", "series"])


def _line(
    kind: str,
    rows: pl.DataFrame,
    overlay: list[Key],
    *,
    x: dict[str, Any],
    y: dict[str, Any],
    clip: bool = False,
) -> list[Any]:
    """A line through the rows in their order, and points that carry the tooltips."""
    words = _WORDING[kind]
    base = alt.Chart().encode(theme.x("x", words.x, **x), theme.y("y", words.y, **y))
    line = (
        base.transform_window(step="row_number()", groupby=["series"])
        .mark_line(
            strokeWidth=2 if rows["series"].n_unique() <= theme.MOST_IN_LEGEND else 1, strokeJoin="round", clip=clip
        )
        .encode(order="step:Q", **theme.colours(rows, heading(overlay)))
    )
    colour = theme.colours(rows, heading(overlay), then=None)
    names = {"panel": "Group", "series": "Curve"}
    if kind == "calibration":
        tips = theme.tooltips(rows, **names, threshold="Bin from", x=words.x, y=words.y, n="Rows")
        area = alt.Size("n:Q", scale=alt.Scale(range=[25, 220], zero=False), legend=theme.legend("Rows", tickCount=3))
        sized = area if rows["n"].count() else alt.SizeValue(45)
        return [line, base.mark_circle(opacity=1).encode(size=sized, tooltip=tips, **colour)]
    names |= {"x": words.x} if kind == "decision" else {"threshold": "Threshold", "x": words.x}
    return [line, theme.hover(base, clip=clip).encode(tooltip=theme.tooltips(rows, **names, y=words.y))]
