"""drift."""

from dataclasses import replace
from typing import Annotated

import polars as pl
from typer import BadParameter, Option

import frametune as ft
from frametune.cli import flags
from frametune.cli.flags import file_flags, given, listed, names, takes
from frametune.cli.output import Format, show, working
from frametune.errors import FrametuneError
from frametune.sources import File, as_time, open_table
from frametune.sources.files import fold


@takes(file=file_flags)
def drift(
    file: File,
    columns: Annotated[list[str] | None, names("By default, all that no other flag names.")] = None,
    baseline: Annotated[
        list[str] | None, Option(help="The file, folder or pattern to compare with.", metavar="FILE")
    ] = None,
    baseline_before: Annotated[
        str | None, Option(help="Or compare with FILE's rows whose --time is before this.", metavar="DATE")
    ] = None,
    bins: Annotated[int, Option(help="How many bins to cut numbers and dates into.")] = 10,
    by: Annotated[list[str] | None, names("Columns to group by.")] = None,
    time: Annotated[str | None, Option(help="A column of dates.", metavar="COLUMN")] = None,
    every: Annotated[str | None, Option(help="Group the dates by 1d, 1w, 1mo, 1q...", metavar="SPAN")] = None,
    weight: flags.Weight = None,
    format: Format = "table",
) -> None:
    """How far columns have moved from a baseline: PSI, KS and missing values.

    \b
    Examples:
      frametune drift scores.csv --baseline customers.csv --columns region,spend
      frametune drift scores.csv --time day --baseline-before 2024-02-01 --columns prob --every 1w
    """
    if bool(baseline) == (baseline_before is not None):
        raise BadParameter("Give either --baseline FILE, or --time COLUMN with --baseline-before DATE.")
    if baseline_before is not None and time is None:
        raise BadParameter("--baseline-before needs --time, the column of dates.")
    wanted, others = listed(columns), [*listed(by), *(name for name in (time, weight) if name is not None)]
    with working("Comparing"):
        table = open_table(file, columns=[*wanted, *others], only=bool(wanted))
        wanted = wanted or [name for name in table.collect_schema() if fold(name) not in map(fold, others)]
        earlier: File | pl.Expr = replace(file, path=baseline or [])
        if baseline_before is not None and time is not None:
            earlier, time = _is_before(table, time, baseline_before), time if every else None
        options = given(by=listed(by), time=time, every=every, weight=weight)
        result = ft.drift(table, wanted, baseline=earlier, bins=bins, **options)
    show(result, format)


def _is_before(table: pl.LazyFrame, time: str, text: str) -> pl.Expr:
    """By the column's own clock, unless both it and the text have a time zone."""
    bound = pl.LazyFrame({"moment": [text]})
    try:
        moment = bound.select(as_time(bound, "moment")).collect().to_series()
    except FrametuneError:
        raise BadParameter(f"--baseline-before takes a date such as 2024-01-31, not {text!r}.") from None
    times = as_time(table, time)
    zones = [getattr(dtype, "time_zone", None) for dtype in (table.select(times).collect_schema()[time], moment.dtype)]
    if all(zones):
        return times.dt.convert_time_zone("UTC") < pl.lit(moment.item())
    return (times.dt.replace_time_zone(None) if zones[0] else times) < pl.lit(moment.cast(pl.Datetime).item())
