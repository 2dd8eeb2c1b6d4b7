"""Data for the panels whose reader picks what to see.

A panel holds `lines` (the points of one model in one group) and `views` (the lines that show for one setting
of its pickers). Rows arrive with the labels `Metric`, `Segment`, `Period`, `Class` and `Model`, as far as
they apply.
"""

import datetime as dt
from typing import Any

import polars as pl

from frametune.plot.embedding import (
    curve_template,
    dots_template,
    marked_roc_template,
    threshold_template,
    trend_template,
)
from frametune.plot.results import distinct, spelling
from frametune.plot.theme import PALETTE
from frametune.plot.thinning import simplify
from frametune.reporting.content import pack

_MOST_DOTS = 24
_CURVES = ["roc", "pr", "gain", "calibration"]
_CURVE_PIXELS = (300, 300)
_RATES_DRAWN = ["sensitivity", "specificity", "precision", "f1"]
_FIRST = {"Segment": "Largest", "Class": "First"}


def dots(rows: pl.DataFrame) -> str:
    """Each metric of each `item` in a period, from the highest down. Of many items, only the two ends."""
    pickers, models = ["Metric", "Period"], rows["Model"].unique(maintain_order=True).to_list()
    ends = max(_MOST_DOTS // (2 * len(models)), 2)
    mean, place, count = pl.col("mean"), pl.int_range(pl.len()).over(pickers), pl.len().over(pickers)
    items = (
        rows.group_by(*pickers, "item", maintain_order=True)
        .agg(mean=pl.mean("value"))
        .with_columns(count=count)
        .sort("mean", descending=True, nulls_last=True, maintain_order=True)
        # One undefined value says little, so such items are the first to give way.
        .filter(mean.is_not_null() | (count <= 2 * ends) | mean.is_null().all().over(pickers))
        .filter((place < ends) | (place >= count - ends))
    )
    shown = (
        items.join(rows, on=[*pickers, "item"], maintain_order="left_right")
        .group_by(pickers)
        .agg("item", *_rounded(), "n", pl.first("count"), series="Model")
    )
    in_order = rows.select(pickers).unique(maintain_order=True).join(shown, on=pickers, maintain_order="left")
    views: list[dict[str, Any]] = []
    for view in in_order.iter_rows(named=True):
        keys, total = [view.pop(picker) for picker in pickers], view.pop("count")
        note = f"The highest and lowest {ends} of {total:,}" if total > 2 * ends else ""
        if all(value is None for value in view["value"]):
            note = "The metric is undefined in every group"
        views.append({"keys": keys, "note": note, "columns": view})
    most = max(len(set(view["columns"]["item"])) for view in views)
    template = dots_template(most, len(models), intervals=rows["lower"].count() > 0)
    return pack({"pickers": pickers, "views": views, "names": models, "template": template, "items": most})


def trends(rows: pl.DataFrame) -> str:
    """Each metric over time."""
    rows = rows.drop_nulls("period")
    periods: list[dt.datetime] = rows["period"].unique().sort().to_list()
    points = rows.with_columns(*_rounded(), time=pl.col("period").dt.epoch("ms"))
    pickers = ["Metric", "Class", "Segment"]
    lines = points.group_by(*pickers, "Model", maintain_order=True).agg(
        pl.col("time", "value", "lower", "upper", "n").sort_by("time")
    )
    views = _views(lines, pickers)
    return pack(
        {
            "pickers": pickers,
            "views": views,
            "lines": lines.drop(*pickers, "Model").to_dicts(),
            "periods": dict(zip(points["time"].unique().sort(), map(spelling, periods), strict=True)),
            "template": trend_template(periods, _most_lines(views), intervals=rows["lower"].count() > 0),
        }
    )


def curves(rows: pl.DataFrame) -> str:
    """The curves of each group, thinned to what can be seen."""
    pickers = ["Segment", "Period", "Class"]
    keys = [*pickers, "Model"]
    lines = rows.select(keys).unique(maintain_order=True).with_row_index("line")
    points = rows.join(lines, on=keys).drop_nulls(["x", "y"]).sort("line", "curve", "threshold")
    is_binned = pl.col("curve") == "calibration"
    thinned = simplify(points.filter(~is_binned), _CURVE_PIXELS, 0.5, lines=["line", "curve"])
    drawn = (
        pl.concat([thinned, points.filter(is_binned)])
        .group_by("line", "curve")
        .agg(pl.col("threshold").round_sig_figs(4), pl.col("x", "y").round(3))
    )
    data: list[dict[str, Any]] = [{} for _ in range(lines.height)]
    for curve in drawn.iter_rows(named=True):
        data[curve.pop("line")][curve.pop("curve")] = curve
    views = _views(lines, pickers)
    templates = {kind: curve_template(kind, _most_lines(views)) for kind in _CURVES if kind in rows["curve"]}
    return pack({"pickers": pickers, "views": views, "lines": data, "templates": templates})


def cells(rows: pl.DataFrame, *, start: float | None) -> str:
    """The true and false positives of each group at every threshold, and the totals that give the rest."""
    pickers = ["Model", "Segment", "Period", "Class"]
    lines = (
        rows.filter(pl.col("threshold").is_finite())
        .group_by(pickers, maintain_order=True)
        .agg(
            pl.col("threshold", "tp", "fp").sort_by("threshold"),
            positives=(pl.col("tp") + pl.col("fn")).first(),
            negatives=(pl.col("fp") + pl.col("tn")).first(),
        )
    )
    views = [{"keys": [line.pop(picker) for picker in pickers], **line} for line in lines.to_dicts()]
    templates = {"rates": threshold_template(len(_RATES_DRAWN)), "roc": marked_roc_template()}
    return pack({"pickers": pickers, "views": views, "start": start, "drawn": _RATES_DRAWN, "templates": templates})


def _rounded() -> list[pl.Expr]:
    """The values and their intervals in few digits, which keeps the page small, but with no whole digit lost."""
    columns = map(pl.col, ["value", "lower", "upper"])
    return [pl.when(values.abs() < 1e4).then(values.round_sig_figs(5)).otherwise(values.round()) for values in columns]


def _views(lines: pl.DataFrame, pickers: list[str]) -> list[dict[str, Any]]:
    """A view of the models for each group. With one model, first a view of several segments or classes."""
    lines = lines.select(*pickers, "Model", line=pl.int_range(pl.len()))
    views = [_grouped(lines, pickers)]
    across = next((picker for picker in _FIRST if lines[picker].n_unique() > 1), None)
    if across and lines["Model"].n_unique() == 1:
        names = lines[across].unique(maintain_order=True)
        together = f"{_FIRST[across]} {len(PALETTE)}" if len(names) > len(PALETTE) else "All together"
        together = distinct([*names, together])[-1]
        first = lines.filter(pl.col(across).is_in(names.head(len(PALETTE)).to_list()))
        views.insert(0, _grouped(first.with_columns(pl.lit(together).alias(across), Model=across), pickers))
    return [
        {"keys": [view[picker] for picker in pickers], "names": view["names"], "lines": view["line"]}
        for view in pl.concat(views).iter_rows(named=True)
    ]


def _grouped(lines: pl.DataFrame, pickers: list[str]) -> pl.DataFrame:
    return lines.group_by(pickers, maintain_order=True).agg("line", names="Model")


def _most_lines(views: list[dict[str, Any]]) -> int:
    return max(len(view["lines"]) for view in views)
