"""A record's periods, which the file keeps as plain timestamps: by the local clock, or in UTC if under a day long."""

import re
from datetime import datetime, timedelta
from functools import cache

import polars as pl

from frametune.engine.grouping import check_span
from frametune.pooling.details import Details
from frametune.sources import first_moment, period_start

USUAL = ("1d", "1w", "1mo", "1q", "1y")

_WITHIN_A_DAY = re.compile(r"h|m(?!o)|s")
_PERIOD = pl.col("period")


def as_text(every: str | timedelta) -> str:
    if isinstance(every, timedelta):
        return f"{every.total_seconds():.15g}s" if every % timedelta(days=1) else f"{every.days}d"
    return every


def is_in_utc(every: str) -> bool:
    """A local hour repeats in autumn."""
    return bool(_WITHIN_A_DAY.search(every))


@cache
def fits(recorded: str, every: str) -> bool:
    """Whether each recorded period lies within one of `every`.

    >>> fits("1d", "1w"), fits("1w", "1mo"), fits("3mo", "1y"), fits("5h", "1d"), fits("1d", "1h")
    (True, False, True, False, False)
    """
    check_span(every)
    steps = pl.Series([datetime(2000, 1, 1)]).dt.truncate(every)
    for _ in range(30):
        steps.append(steps.tail(1).dt.offset_by(every))
    return (steps.dt.truncate(recorded) == steps).all()


def usual(recorded: str | None) -> list[str]:
    return [every for every in USUAL if recorded and fits(recorded, every)]


def local(details: Details, every: str | None = None, periods: pl.Expr = _PERIOD) -> pl.Expr:
    """What the local clock showed as each stored period began, or each of `every`."""
    return _as_stored(_moment(periods, every or details.every, details.zone), "1d", details.zone)


def start(details: Details, every: str) -> pl.Expr:
    """For each stored period, the one of `every` that holds it."""
    if details.zone is None or not is_in_utc(every):
        return local(details).dt.truncate(every)
    moments = _moment(_PERIOD, details.every, details.zone)
    return _as_stored(period_start(moments, details.zone, every), every, details.zone)


def as_recorded(periods: pl.Expr, details: Details, every: str | None) -> pl.Expr:
    """In the type that `evaluate` would give."""
    return periods.cast(pl.Date) if details.types.get("period") == "Date" else _moment(periods, every, details.zone)


def _moment(periods: pl.Expr, every: str | None, zone: str | None) -> pl.Expr:
    if zone is None or every is None:
        return periods
    if is_in_utc(every):
        return periods.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return first_moment(periods, zone)


def _as_stored(moments: pl.Expr, every: str, zone: str | None) -> pl.Expr:
    return (moments.dt.convert_time_zone("UTC") if zone and is_in_utc(every) else moments).dt.replace_time_zone(None)


def as_stored(periods: pl.Series, every: str) -> pl.Series:
    """The periods of a result, for the file."""
    plain = _as_stored(pl.lit(periods).cast(pl.Datetime("us", zone := zone_of(periods))), every, zone)
    return pl.select(plain).to_series()


def zone_of(periods: pl.Series) -> str | None:
    return getattr(periods.dtype, "time_zone", None)
