"""A year of days by 50 segments: what recording costs beside `evaluate`, and what rolling up saves."""

import shutil
import tempfile
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import frametune as ft
from benchmarks.evaluation import predictions
from benchmarks.harness import Result, rows, timed

DAILY = {"score": "prob", "by": "segment", "time": "day", "every": "1d"}
NEW_YEAR = date(2026, 1, 1)


def year(size: int) -> pl.DataFrame:
    """And one day more."""
    days = np.datetime64(NEW_YEAR) - np.arange(size)[::-1] * 366 // size
    return predictions(size).select("y", "prob", segment=pl.format("s{}", pl.col("segment") % 50), day=days)


def _over(job: str, ours: float, peer: str, theirs: float, most: float) -> Result:
    ratio = ours / theirs
    measured, goal = f"{ratio:.2f} times the time", f"{most:g} times"
    return Result(job, f"{ours:.3g} s", f"{peer} {theirs:.3g} s", measured, goal, ratio <= most)


def jobs() -> Iterator[Result]:
    table = year(rows(9_025_000))
    past, night = table.filter(pl.col("day") < NEW_YEAR), table.filter(pl.col("day") > NEW_YEAR - timedelta(1))
    with tempfile.TemporaryDirectory() as folder:
        full = Path(folder, "year.duckdb")

        def record_year() -> None:
            full.unlink(missing_ok=True)
            ft.record(past, "y", db=full, name="live", **DAILY)

        (ours, _), (theirs, _) = timed(record_year, lambda: ft.evaluate(past, "y", **DAILY))
        yield _over("`record` of a year of days by 50 segments, 9M rows", ours, "our `evaluate`", theirs, 3)
        size = full.stat().st_size / 1e6
        yield Result("its file", f"{size:.0f} MB", "", f"{size:.0f} MB", "45 MB", size <= 45)

        def record_night(onto: Path | None) -> None:
            db = Path(tempfile.mkdtemp(dir=folder), "night.duckdb")
            if onto:
                shutil.copy(onto, db)
            ft.record(night, "y", db=db, name="live", if_exists="update", **DAILY)

        (ours, _), (theirs, _) = timed(lambda: record_night(full), lambda: record_night(None))
        yield _over("one more night", ours, "the same into an empty file", theirs, 2)

        (ours, found), (theirs, expected) = timed(
            lambda: ft.load_record(full, "live").metrics(every="1mo"),
            lambda: ft.evaluate(past, "y", score="prob", time="day", every="1mo"),
        )
        assert np.allclose(found["value"], expected["value"], rtol=0, atol=0.001)
        yield _over("`Record.metrics` by month", ours, "our `evaluate` on the rows", theirs, 1)
