"""Bootstrap intervals beside rapidstats, and what they cost in many groups."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import rapidstats

import frametune as ft
from benchmarks.evaluation import predictions
from benchmarks.harness import Result, rows, side_by_side, timed

RESAMPLES = 1_000


def jobs() -> Iterator[Result]:
    rng, count = np.random.default_rng(0), rows(200_000)
    event = rng.random(count) < 0.2
    scores = pl.DataFrame({"y": event, "prob": 1 / (1 + np.exp(1.5 - rng.normal(size=count) - 1.5 * event))})

    def ours() -> tuple[float, ...]:
        found = ft.evaluate(scores, "y", score="prob", metrics="average_precision", ci=0.95, resamples=RESAMPLES)
        return found.select("lower", "upper").row(0)

    def peer() -> tuple[float, ...]:
        bootstrap = rapidstats.Bootstrap(iterations=RESAMPLES, seed=0)
        lower, _, upper = bootstrap.average_precision(scores["y"], scores["prob"])
        return lower, upper

    def agree(a: tuple[float, ...], b: tuple[float, ...]) -> bool:
        """Two sets of 1,000 resamples leave a bound about 4% of the interval's width apart."""
        return bool(np.allclose(a, b, rtol=0, atol=0.15 * (b[1] - b[0])))

    job = f"{RESAMPLES:,} bootstrap resamples of average precision, {count:,} rows"
    yield side_by_side(job, ours, {"rapidstats": peer}, goal=10, agree=agree)
    yield _in_groups()


def _in_groups() -> Result:
    call = partial(ft.evaluate, data := predictions(rows(1_000_000)), "y", score="prob", by="segment")
    (without, _), (with_intervals, _) = timed(call, partial(call, ci=0.95))
    job, cost = f"default metrics with intervals, {data.height:,} rows in 1,000 groups", with_intervals / without
    return Result(
        job,
        f"{with_intervals:.3g} s",
        f"ours without {without:.3g} s",
        f"{cost:.0f} times the time",
        "25 times",
        cost <= 25,
    )
