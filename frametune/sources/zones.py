"""Time zones: a name for each that Polars takes, and calendar steps that work on the days when clocks change."""

import re
from datetime import datetime, timedelta

import polars as pl

from frametune import unstable

_OFFSET = re.compile(r"(?:UTC?|GMT)?([+-])(\d\d?)(?::?(\d\d))?")
# Polars has offsets of whole hours only. These regions have kept one of the others for decades.
_REGIONS = {
    -570: "Pacific/Marquesas",
    270: "Asia/Kabul",
    330: "Asia/Kolkata",
    345: "Asia/Kathmandu",
    390: "Asia/Yangon",
    570: "Australia/Darwin",
}
_CALENDAR_UNITS = re.compile(r"\d+(?:d|w|mo|q|y)")
_HOUR = timedelta(hours=1)


def offset_of(zone: str) -> timedelta | None:
    if not (found := _OFFSET.fullmatch(zone)):
        return None
    sign, hours, minutes = found.groups("0")
    return timedelta(hours=int(sign + hours), minutes=int(sign + minutes))


def zone_name(zone: str) -> str | None:
    """What Polars calls the zone, if it has one like it.

    >>> [zone_name(zone) for zone in ("Europe/Oslo", "Z", "GMT-3", "+05:30", "-03:30")]
    ['Europe/Oslo', 'UTC', 'Etc/GMT+3', 'Asia/Kolkata', None]
    """
    if offset := offset_of(zone):
        minutes = offset // timedelta(minutes=1)
        if minutes % 60:
            return _REGIONS.get(minutes)
        zone = f"{minutes // 60:+03}:00"
    try:
        dtype = pl.Series(dtype=pl.Datetime("us", "UTC" if zone == "Z" else zone)).dtype
    except pl.exceptions.PolarsError:
        return None
    return getattr(dtype, "time_zone", None)


def clock(times: pl.Expr) -> pl.Expr:
    """What the local clock showed."""
    return times.dt.replace_time_zone(None)


def period_start(times: pl.Expr, zone: str | None, every: str | timedelta) -> pl.Expr:
    """The moment at which each time's period began, by the local clock."""
    if zone in (None, "UTC"):
        return times.dt.truncate(every)
    origin = datetime(2000, 1, 1)
    length = every if isinstance(every, timedelta) else pl.Series([origin]).dt.offset_by(every).item() - origin

    def starts(batch: pl.Series) -> pl.Series:
        rows = pl.DataFrame({"time": batch}).with_columns(shown=clock(pl.col("time")).dt.truncate(every))
        # Finding a clock time's moment is slow, so it is done once for each period.
        shown = pl.col("shown")
        moments = rows.select(shown.unique()).with_columns(
            first=first_moment(shown, zone),
            second=shown.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null"),
        )
        # An hour that happens twice is two periods, though a day whose midnight does is one.
        is_repeat = (pl.col("second") <= pl.col("time")) & (length <= _HOUR)
        rows = rows.join(moments, on="shown", how="left", maintain_order="left")
        return rows.select(pl.when(is_repeat).then("second").otherwise("first")).to_series()

    return unstable.mapped(times, starts)


def earlier(times: pl.Expr, zone: str | None, span: str) -> pl.Expr:
    """The times a span before: days and longer units go by the local clock, and shorter ones by elapsed time."""
    if calendar := "".join(_CALENDAR_UNITS.findall(span)):
        times = first_moment(clock(times).dt.offset_by(f"-{calendar}"), zone)
    return times.dt.offset_by(f"-{_CALENDAR_UNITS.sub('', span) or '0s'}")


def first_moment(shown: pl.Expr, zone: str | None) -> pl.Expr:
    """When the clock first showed a time, or would have shown it had it not been put forward."""

    def moment(local: pl.Expr) -> pl.Expr:
        return local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")

    skipped = pl.when(moment(shown).is_null()).then(shown)
    # Adding a timedelta would turn nanoseconds into microseconds.
    return pl.coalesce(moment(shown), moment(skipped.dt.offset_by("-24h")).dt.offset_by("24h"))
