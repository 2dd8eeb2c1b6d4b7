"""Times a job beside its peers, in one run, after checking that they agree."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

SCALE = float(os.environ.get("BENCH_SCALE", "1"))
"""Shrinks every table, to try the benchmarks quickly. Published figures use 1."""


@dataclass(frozen=True)
class Result:
    """One row of the published table."""

    job: str
    ours: str
    peers: str
    measured: str
    goal: str
    met: bool


def rows(count: int) -> int:
    return int(count * SCALE)


def timed(*calls: Callable[[], Any]) -> list[tuple[float, Any]]:
    """The best time and the value of each call. They take turns, so that a slow spell of the machine hits all."""
    times: list[list[float]] = [[] for _ in calls]
    values: list[Any] = [None] * len(calls)
    while waiting := [index for index, taken in enumerate(times) if not _enough(taken)]:
        for index in waiting:
            start = time.perf_counter()
            values[index] = calls[index]()
            times[index].append(time.perf_counter() - start)
    return list(zip(map(min, times), values, strict=True))


def _enough(times: list[float]) -> bool:
    """Three calls and two seconds, or else twenty calls or ten seconds."""
    return (len(times) >= 3 and sum(times) >= 2) or len(times) >= 20 or sum(times) >= 10


def side_by_side(
    job: str,
    ours: Callable[[], Any],
    peers: Mapping[str, Callable[[], Any]],
    *,
    goal: float,
    agree: Callable[[Any, Any], bool],
) -> Result:
    """How many times faster than the fastest peer we are. `agree` gets our value and a peer's."""
    [result] = each_beside({job: (ours, goal)}, peers, agree=agree)
    return result


def each_beside(
    jobs: Mapping[str, tuple[Callable[[], Any], float]],
    peers: Mapping[str, Callable[[], Any]],
    *,
    agree: Callable[[Any, Any], bool],
) -> Iterator[Result]:
    """The same for several of our routes to one value, each with its goal."""
    timings = timed(*(ours for ours, _ in jobs.values()), *peers.values())
    theirs = sorted(zip(peers, timings[len(jobs) :], strict=True), key=lambda peer: peer[1][0])
    listed, fastest = ", ".join(f"{name} {seconds:.3g} s" for name, (seconds, _) in theirs), theirs[0][1][0]
    for (job, (_, goal)), (our_time, our_value) in zip(jobs.items(), timings[: len(jobs)], strict=True):
        for name, (_, value) in theirs:
            if not agree(our_value, value):
                raise AssertionError(f"{job}: {name} gives {value}, frametune gives {our_value}")
        ratio = fastest / our_time
        yield Result(job, f"{our_time:.3g} s", listed, f"{ratio:.2f}x", f"{goal:.3g}x", ratio >= goal)
