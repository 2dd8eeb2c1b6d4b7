"""Dates and times that arrive as text."""

from collections.abc import Callable
from functools import partial

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.columns import column
from frametune.sources.file import option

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
            f"Column {name!r} holds {dtype} values, not dates. Convert it first, with pl.from_epoch for "
            f"instance; for a CSV file with dates such as 20240131, use {option('date_format', '%Y%m%d')}."
        )
    text = column(name).cast(pl.String).str.strip_chars()
    misfits: list[tuple[int, str]] = []
    for parse in ISO_PARSERS:
        unread = text.ne("") & parse(text).is_null()
        values = table.select(text.alias("value"), unread.alias("unread")).with_row_index()
        first = values.filter("unread").select("index", "value").head(1).collect()
        if first.is_empty():
            return parse(text).alias(name)
        misfits.append(first.row(0))
    raise FrametuneError(
        f"Column {name!r} holds {max(misfits)[1]!r}. Dates as text must be written like 2024-01-31 or "
        "2024-01-31T09:30:00, all with an offset or all without. Convert it first with .str.to_date(format); "
        f"for a CSV file or a workbook, use {option('date_format', '%d/%m/%Y')} with its own pattern."
    )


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


ISO_PARSERS: list[Callable[[pl.Expr], pl.Expr]] = [
    _iso_date,
    partial(_iso_datetime, offset=False),
    partial(_iso_datetime, offset=True),
    _iso_month,
]
