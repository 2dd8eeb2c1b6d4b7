"""Charts as Vega-Lite specifications, for a page that draws them itself.

A template is a chart without rows. The page supplies the rows that its reader picks, in the fields named
below, and sets the domain of every `series` scale to the lines that it supplies.
"""

import datetime as dt
from collections.abc import Sequence
from functools import cache
from typing import Any

import altair as alt
import polars as pl
import vl_convert

from frametune.plot.curves import unit_curve
from frametune.plot.results import Key
from frametune.plot.segments import by_segment, over_time
from frametune.plot.theme import INK, Chart
from frametune.plot.thresholds import threshold_metrics

Spec = dict[str, Any]


@cache
def javascript() -> str:
    """Vega, Vega-Lite and vegaEmbed in one script that needs no network."""
    version = ".".join(alt.VEGALITE_VERSION.split(".")[:2])
    return vl_convert.javascript_bundle(vl_version=version)  # type: ignore[call-arg]


def specification(chart: Chart) -> Spec:
    """The chart with its rows inline, whichever theme and data transformer the user has turned on."""
    bare = chart.copy(deep=False)
    bare.data = alt.InlineData(values=[])
    spec = bare.to_dict(validate=False, context={"top_level": False, "pre_transform": False})
    return spec | {"data": {"values": chart.data.to_dicts()} if isinstance(chart.data, pl.DataFrame) else chart.data}


@cache
def curve_template(kind: str, lines: int) -> Spec:
    """A 'roc', 'pr', 'gain' or 'calibration' curve of `series`, `threshold`, `x` and `y`."""
    rows = _lines(lines).with_columns(threshold=0.5, x=0.5, y=0.5, n=pl.lit(None, pl.Float64))
    return specification(unit_curve(kind, rows, [Key("key_line", "model")])) | {"data": {}}


@cache
def threshold_template(lines: int) -> Spec:
    """Rates against the threshold, of `series`, `x` and `value`. Rows that are `chosen` have a `note`, and are
    drawn as marks instead of lines."""
    rows = pl.DataFrame({"threshold": [0.25, 0.5], **{f"rate_{line}": 0.5 for line in range(lines)}})
    return specification(threshold_metrics(rows, chosen=0.5)) | {"data": {}}


@cache
def marked_roc_template() -> Spec:
    """A ROC curve with a dot on the row that is `chosen`."""
    dot = alt.Chart().transform_filter(alt.datum.chosen).mark_circle(size=130, opacity=1, color=INK, stroke="white")
    layer = dot.encode(x="x:Q", y="y:Q").to_dict(validate=False, context={"top_level": False})
    curve = curve_template("roc", 1)
    return curve | {"layer": [*curve["layer"], {key: layer[key] for key in ("mark", "encoding", "transform")}]}


def dots_template(items: int, models: int, *, intervals: bool) -> Spec:
    """One metric as rows of dots, of `item`, `series`, `value`, `lower`, `upper` and `n`. The page also sets the
    domain of the `item` scale."""
    rows = _values(pl.DataFrame({"key_item": range(items)}).join(_lines(models), how="cross"), intervals)
    keys = [Key("key_item", "group"), *([Key("key_line", "model")] if models > 1 else [])]
    return specification(by_segment(rows, keys)) | {"data": {}}


def trend_template(periods: Sequence[dt.datetime], lines: int, *, intervals: bool) -> Spec:
    """One metric over time, of `series`, `period` (text), `time` (UTC milliseconds), `value`, `lower`,
    `upper` and `n`."""
    rows = pl.concat(
        [
            _lines(lines).with_columns(key_period=periods[0]),
            _lines(1).join(pl.DataFrame({"key_period": periods}), how="cross"),
        ]
    )
    chart = over_time(_values(rows, intervals), Key("key_period", "period"), [Key("key_line", "model")])
    return specification(chart) | {"data": {}}


def _values(rows: pl.DataFrame, intervals: bool) -> pl.DataFrame:
    bound = pl.lit(0.5 if intervals else None, pl.Float64)
    return rows.with_columns(metric=pl.lit(""), value=0.5, lower=bound, upper=bound, n=1)


def _lines(count: int) -> pl.DataFrame:
    return pl.DataFrame({"key_line": range(count)})
