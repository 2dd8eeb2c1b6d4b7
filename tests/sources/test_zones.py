"""Periods follow the column's own clock, whatever holds the column and wherever the machine stands."""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone
from itertools import groupby
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from dateutil import tz

import frametune as ft

HOUR = timedelta(hours=1)
FLOORS = {
    "1h": lambda t: t.replace(minute=0),
    "6h": lambda t: t.replace(hour=t.hour // 6 * 6, minute=0),
    "1d": lambda t: t.replace(hour=0, minute=0),
    timedelta(days=1): lambda t: t.replace(hour=0, minute=0),
    "1w": lambda t: t.replace(hour=0, minute=0) - timedelta(days=t.weekday()),
    "1mo": lambda t: t.replace(day=1, hour=0, minute=0),
}


def quarter_hours(year, days):
    return [datetime(year, 1, 1, tzinfo=UTC) + step * HOUR / 4 for step in range(96 * days)]


def periods(times, zone, every):
    """The times of each period. A new one starts with a new reading of the floored clock, or a repeated full hour."""
    found = [list(run) for _, run in groupby(times, lambda t: FLOORS[every](t.astimezone(zone).replace(tzinfo=None)))]
    if every == "1h":
        found = [part for run in found for part in ([run[:4], run[4:]] if len(run) == 8 else [run])]
    return found


def rows(times):
    return {"at": times, "y": [0.5] * len(times), "guess": [0.25] * len(times)}


def by_period(data, every="1d"):
    return ft.evaluate(data, "y", estimate="guess", metrics="mae", time="at", every=every)


@pytest.mark.parametrize(
    ("zone", "year"),
    [
        ("America/Havana", 2020),  # Midnight came twice on the first of a month.
        ("America/Sao_Paulo", 2017),
        ("America/Asuncion", 2017),  # The first of a month had no midnight.
        ("America/Santiago", 2022),
        ("Asia/Beirut", 2022),
        ("Australia/Lord_Howe", 2023),
        ("Pacific/Apia", 2011),
        ("Europe/Berlin", 2024),
    ],
)
def test_every_period_of_a_year_starts_at_its_first_moment(zone, year):
    times = quarter_hours(year, 370)
    table = pl.DataFrame(rows(times)).with_columns(pl.col("at").dt.convert_time_zone(zone))
    for every in FLOORS:
        expected, result = periods(times, ZoneInfo(zone), every), by_period(table, every)
        assert result["n"].to_list() == [len(run) for run in expected]
        assert result["period"].dt.convert_time_zone("UTC").to_list()[1:] == [run[0] for run in expected[1:]]


def as_parquet(frame, folder):
    frame.to_parquet(folder / "t.parquet")
    return folder / "t.parquet"


def as_feather(frame, folder):
    frame.to_feather(folder / "t.arrow")
    return folder / "t.arrow"


def as_stream(frame, folder):
    table = pa.table(frame)
    with pa.ipc.new_stream(folder / "t.arrows", table.schema) as writer:
        writer.write(table)
    return folder / "t.arrows"


def as_partitions(frame, folder):
    pq.write_to_dataset(pa.table(frame.assign(odd=frame.index % 2)), folder / "t", partition_cols=["odd"])
    return folder / "t"


HOLDERS = {
    "pandas": lambda frame, _: frame,
    "index": lambda frame, _: frame.set_index("at"),
    "category": lambda frame, _: frame.astype({"at": "category"}),
    "objects": lambda frame, _: frame.astype({"at": object}),
    "arrow": lambda frame, _: pa.table(frame),
    "dataset": lambda frame, _: ds.dataset(pa.table(frame)),
    "parquet": as_parquet,
    "feather": as_feather,
    "stream": as_stream,
    "partitions": as_partitions,
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(("minutes", "year"), [(330, 2026), (345, 1980), (-210, 2026), (-780, 2026), (120, 2026)])
def test_a_fixed_offset_has_its_own_days(tmp_path, holder, minutes, year):
    times, zone = quarter_hours(year, 2), timezone(timedelta(minutes=minutes))
    frame = pd.DataFrame(rows(pd.DatetimeIndex(times).tz_convert(zone)))
    result, expected = by_period(HOLDERS[holder](frame, tmp_path)), periods(times, zone, "1d")
    assert result["n"].to_list() == [len(run) for run in expected]
    assert result["period"].dt.date().to_list() == [run[0].astimezone(zone).date() for run in expected]


@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_times_of_any_precision_have_local_days(unit):
    times, zone = quarter_hours(2026, 2), tz.gettz("America/Denver")
    local = pl.Series(times).dt.convert_time_zone("America/Denver").dt.cast_time_unit(unit)
    assert by_period(pl.DataFrame(rows(local)))["n"].to_list() == [len(run) for run in periods(times, zone, "1d")]


@pytest.mark.parametrize(
    "zone",
    [
        *(tz.gettz("America/Denver"), tz.tzlocal(), timezone(HOUR / 7), timezone(10 * HOUR, "EST")),
        *(tz.tzoffset(None, 20700), tz.tzoffset("IST", 19800), tz.tzoffset("EST", 36000)),
    ],
)
def test_other_kinds_of_pandas_zone(zone):
    times = quarter_hours(2026, 2)
    result = by_period(pd.DataFrame(rows(pd.DatetimeIndex(times).tz_convert(zone))))
    assert result["n"].to_list() == [len(run) for run in periods(times, zone, "1d")]


def test_mixed_offsets_count_in_utc_as_objects_and_as_text():
    texts = ["2026-03-02T01:00+05:30", "2026-03-01T01:00+00:00", "2026-03-01T23:00-03:00"]
    for times in (texts, [datetime.fromisoformat(text) for text in texts]):
        assert by_period(pd.DataFrame(rows(times)))["n"].to_list() == [2, 1]


def test_an_abbreviation_is_refused_only_where_it_is_used():
    table = pa.table(rows(pa.array([0], pa.timestamp("s", "JST"))))
    assert ft.add_split(table, key="y").height == 1
    with pytest.raises(ft.FrametuneError, match="'JST', which is neither a region nor an offset"):
        by_period(table)


def test_an_offset_keeps_its_moments_when_a_table_is_returned():
    times = quarter_hours(2026, 1)
    table = pa.table(rows(pa.array(times, pa.timestamp("us", "+05:30"))))
    assert ft.add_split(table, time="at")["at"].to_list() == times


def test_a_day_with_two_midnights_is_recorded_once(tmp_path):
    times = [datetime(2023, 11, 5, hour, 30, tzinfo=UTC) for hour in (4, 5, 12)]
    table = pl.DataFrame(rows(times)).with_columns(pl.col("at").dt.convert_time_zone("America/Havana"))
    ft.record(table, "y", estimate="guess", metrics="mae", time="at", every="1d", db=tmp_path / "r.duckdb", name="a")
    with duckdb.connect(tmp_path / "r.duckdb") as connection:
        assert connection.sql("SELECT period, n FROM ft_evaluations").fetchall() == [(datetime(2023, 11, 5), 3)]


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [("America/Sao_Paulo", datetime(2017, 10, 16), 23), ("America/Havana", datetime(2023, 11, 6), 25)],
)
def test_a_gap_may_reach_back_to_a_midnight_that_is_missing_or_doubled(zone, day, hours):
    boundary = day.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
    times = pl.Series("at", [boundary + hour * HOUR for hour in range(-48, 48)]).dt.convert_time_zone(zone)
    for gap, rows_left_out in [("1d", hours), ("1d2h", hours + 2), ("24h", 24)]:
        assert ft.add_time_folds(times.to_frame(), "at", k=1, gap=gap)["time_fold"].null_count() == rows_left_out


TWO_DAYS = """SELECT 0.5 AS y, 0.25 AS guess, TIMESTAMPTZ '2026-03-01 00:00:00+00' + to_hours(range) AS "at"
FROM range(48)"""


def test_duckdb_periods_ignore_the_zone_of_the_machine(tmp_path):
    with duckdb.connect(tmp_path / "s.duckdb") as connection:
        connection.execute(
            f'CREATE TABLE s AS {TWO_DAYS}; CREATE VIEW days AS SELECT * REPLACE ("at"::DATE AS "at") FROM s'
        )
    script = f"""
import duckdb, frametune as ft
told = duckdb.connect()
told.execute("SET TimeZone = 'Asia/Tokyo'")
files = [ft.File("s.duckdb", table=name) for name in ("s", "days")]
for data in (*files, duckdb.connect().sql({TWO_DAYS!r}), told.sql({TWO_DAYS!r})):
    print(*ft.evaluate(data, "y", estimate="guess", metrics="mae", time="at", every="1d")["n"])
"""
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"TZ": "Asia/Tokyo"})
    assert shown.decode().splitlines() == ["24 24", "24 24", "24 24", "15 24 9"]


@pytest.mark.parametrize(("zone", "sizes"), [("IST", [19, 24, 5]), ("PST", [8, 24, 16]), ("GMT+5", [19, 24, 5])])
def test_zones_that_only_duckdb_has(zone, sizes):
    connection = duckdb.connect()
    connection.execute(f"SET TimeZone = '{zone}'")
    assert by_period(connection.sql(TWO_DAYS))["n"].to_list() == sizes


def test_the_sql_command_works_in_utc():
    query = f'SELECT count(DISTINCT "at"::DATE) AS days FROM ({TWO_DAYS})'
    command = [sys.executable, "-m", "frametune", "sql", query, "--format", "csv"]
    assert subprocess.check_output(command, env=os.environ | {"TZ": "Asia/Tokyo"}).split() == [b"days", b"2"]
