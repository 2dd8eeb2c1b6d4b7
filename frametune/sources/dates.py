"""Dates and times that arrive as text."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.columns import column
from frametune.sources.file import option

Parser: TypeAlias = Callable[[pl.Expr], pl.Expr]
"""From text to values, with null for text that it cannot read."""

_CLOCK = r"[T ](\d\d?:\d\d)(:\d\d(?:\.\d+)?)?"


def as_time(table: pl.LazyFrame, name: str) -> pl.Expr:
    """The column as a Date or Datetime, under its own name. Text must be ISO 8601; offsets become UTC.

    >>> table = pl.LazyFrame({"day": ["2024-01-31", None]})
    >>> table.select(as_time(table, "day")).collect()["day"].to_list()
    [datetime.date(2024, 1, 31), None]
    """
    dtype = table.collect_schema()[name]
    if dtype in (pl.Date, pl.Datetime):
        return column(name)
    if dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        raise FrametuneError(
            f"Column {name!r} holds {dtype} values, not dates. For a CSV file with dates such as 20240131, "
            f"use {option('date_format', '%Y%m%d')}, or '%s' for seconds since 1970. A spreadsheet's day numbers, "
            "such as 45322, need a date format before the file is saved. In a table, convert the column first."
        )
    misfits: list[tuple[int, str]] = []
    for parsed, unread in _readings(name):
        values = table.select(_stripped(name).alias("value"), unread.alias("unread")).with_row_index()
        first = values.filter("unread").select("index", "value").head(1).collect()
        if first.is_empty():
            return parsed.alias(name)
        misfits.append(first.row(0))
    raise FrametuneError(
        f"Column {name!r} holds {max(misfits)[1]!r}. Dates as text must be written like 2024-01-31 or "
        "2024-01-31T09:30:00, all with an offset or all without. Convert it first with .str.to_date(format); "
        f"for a CSV file or a workbook, use {option('date_format', '%d/%m/%Y')} with its own pattern."
    )


def deciding_rows(table: pl.LazyFrame, name: str) -> pl.LazyFrame:
    """A few rows on which `as_time` decides as it would on all: the first that each way of reading fails on."""
    distinct = table.unique(column(name), keep="first", maintain_order=True)
    return distinct.filter(pl.any_horizontal(unread & unread.is_first_distinct() for _, unread in _readings(name)))


def _readings(name: str) -> list[tuple[pl.Expr, pl.Expr]]:
    """For each way to read the text: the values, and where it fails."""
    text = _stripped(name)
    return [(parse(text), text.ne("") & parse(text).is_null()) for parse in [*ISO_PARSERS, _iso_month]]


def _stripped(name: str) -> pl.Expr:
    return column(name).cast(pl.String).str.strip_chars()


def _iso_date(text: pl.Expr) -> pl.Expr:
    # %Y also takes the 24 of 24-01-31, as a year of the first century.
    return pl.when(text.str.slice(4, 1) == "-").then(text.str.to_date("%Y-%m-%d", strict=False))


def _iso_month(text: pl.Expr) -> pl.Expr:
    return _iso_date(text + "-01")


def _iso_datetime(text: pl.Expr, *, offset: bool) -> pl.Expr:
    parts = text.str.extract_groups(
        rf"^(\d{{4}}-\d\d?-\d\d?)(?:{_CLOCK})?" + (r" ?(Z|UTC|[+-]\d\d(?::?\d\d)?)$" if offset else "()$")
    )
    day, minute, second, zone = (parts.struct[index] for index in range(4))
    whole = day + "T" + minute.fill_null("00:00") + second.fill_null(":00") + zone.replace("UTC", "Z")
    return whole.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f" + "%#z" * offset, time_unit="us", strict=False)


ISO_PARSERS: list[Parser] = [
    _iso_date,
    partial(_iso_datetime, offset=False),
    partial(_iso_datetime, offset=True),
]
