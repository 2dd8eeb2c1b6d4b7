"""Charts as Vega-Lite specifications, for a page that draws them itself."""

from functools import cache
from typing import Any

import altair as alt
import polars as pl
import vl_convert

from frametune.plot.theme import Chart


@cache
def javascript() -> str:
    """Vega, Vega-Lite and vegaEmbed in one script that needs no network."""
    version = ".".join(alt.VEGALITE_VERSION.split(".")[:2])
    return vl_convert.javascript_bundle(vl_version=version)  # type: ignore[call-arg]


def specification(chart: Chart) -> dict[str, Any]:
    """The chart with its rows inline, whichever theme and data transformer the user has turned on."""
    bare = chart.copy(deep=False)
    bare.data = alt.InlineData(values=[])
    spec = bare.to_dict(validate=False, context={"top_level": False, "pre_transform": False})
    return spec | {"data": {"values": chart.data.to_dicts()} if isinstance(chart.data, pl.DataFrame) else chart.data}
