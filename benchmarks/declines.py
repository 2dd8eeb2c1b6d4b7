"""How often `Record.declines` raises a false alarm, and how often it finds a real fall.

Run `python -m benchmarks.declines [records]`, which takes about ten CPU minutes and prints the table of
docs/monitoring.md. Each record is simulated row by row. To save writing thousands of files, its daily values go
straight to the test, and one record of each design shows that the public call gives the same.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal
from scipy.signal import lfilter
from scipy.special import ndtri

import frametune as ft
from frametune.monitoring.declines import as_series, likeliest_steps
from frametune.pooling.details import Recipe

SEGMENTS, DAYS, FALL_DAY = 20, 180, 150
FIRST_DAY = np.datetime64("2026-01-05")
DAY = np.arange(DAYS)
DAILY = {"score": "score", "metrics": "roc_auc", "by": "segment", "time": "day", "every": "1d"}


@dataclass(frozen=True)
class Design:
    name: str
    correlation: float = 0.0
    prevalence: float = 0.2
    is_uneven: bool = False
    missing: float = 0.0
    area: Callable[[], np.ndarray] = lambda: np.where(DAY < FALL_DAY, 0.85, 0.75)
    """Of the first segment on each day, in a record where something happens. The others stay at 0.85."""

    def draw(self, rng: np.random.Generator, *, changes: bool) -> pl.DataFrame:
        """A day effect of about 0.02 in AUC for each segment and 0.01 for all, and weekends lower by about 0.035."""
        shocks = rng.normal(0, 0.12, (SEGMENTS, DAYS + 60)) + rng.normal(0, 0.06, DAYS + 60)
        effect = lfilter([np.sqrt(1 - self.correlation**2)], [1, -self.correlation], shocks)[:, 60:]
        area = np.full((SEGMENTS, DAYS), 0.85)
        area[0] = self.area() if changes else 0.85
        gap = np.sqrt(2) * ndtri(area) + effect - 0.2 * (DAY % 7 > 4)
        sizes = rng.lognormal(4.5, 1, gap.shape).astype(int) if self.is_uneven else np.full(gap.shape, 150)
        group = np.repeat(np.arange(gap.size), (sizes * (rng.random(gap.shape) >= self.missing)).ravel())
        y = rng.random(len(group)) < self.prevalence
        score = rng.normal(size=len(group)) + y * gap.ravel()[group]
        return pl.DataFrame({"segment": group // DAYS, "day": FIRST_DAY + group % DAYS, "y": y, "score": score})


DESIGNS = [
    Design("independent days"),
    Design("day effects correlated at 0.5", correlation=0.5),
    Design("day effects correlated at 0.8", correlation=0.8),
    Design("uneven days, from a few rows to thousands", is_uneven=True),
    Design("30% of the days missing", missing=0.3),
    Design("3% positives, about 4 a day", prevalence=0.03),
]
OTHER_CHANGES = [
    Design("a slow slide from 0.85 to 0.75", area=lambda: 0.85 - 0.1 * DAY / DAYS),
    Design("one day at 0.5, the last", area=lambda: np.where(DAY == DAYS - 1, 0.5, 0.85)),
    Design("30 days at 0.75, then 20 back at 0.85", area=lambda: np.where((DAY >= 130) & (DAY < 160), 0.75, 0.85)),
]


def declines(table: pl.DataFrame) -> pl.DataFrame:
    daily = ft.evaluate(table, "y", **DAILY).with_columns(start="period", clock=pl.col("period").cast(pl.Datetime))
    found = likeliest_steps(
        as_series(daily, ["segment", "metric"]), {"roc_auc": Recipe.by_name("roc_auc")}, is_daily=True
    )
    found = found.filter(pl.col("p_value") <= 0.05).select("segment", "p_value", since="start")
    return found.sort("segment")


def check_against_a_record(table: pl.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as folder:
        saving = {"db": Path(folder, "runs.duckdb"), "name": "live"}
        ft.record(table, "y", **DAILY, **saving)
        found = declines(table)
        assert_frame_equal(ft.load_record(**saving).declines().sort("segment").select(found.columns), found)


def main(records: int) -> None:
    rng = np.random.default_rng(0)
    print("| records | any row, with no change | the change is found | and dated within a week |\n|---|---|---|---|")
    for design in [*DESIGNS, *OTHER_CHANGES]:
        check_against_a_record(design.draw(rng, changes=True))
        changed = [declines(design.draw(rng, changes=True)).filter(segment=0) for _ in range(records // 2)]
        cells = ["", f"{np.mean([rows.height for rows in changed]):.0%}", ""]
        if design in DESIGNS:
            alarms = [declines(design.draw(rng, changes=False)).height > 0 for _ in range(records)]
            errors = np.concatenate([(rows["since"].to_numpy() - FIRST_DAY).astype(int) - FALL_DAY for rows in changed])
            cells[0], cells[2] = f"{np.mean(alarms):.0%}", f"{np.sum(np.abs(errors) <= 7) / len(changed):.0%}"
        print(f"| {design.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
