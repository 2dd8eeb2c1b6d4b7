"""Times a job beside its peers, in one run, after checking that they agree."""

import os
import time
from collections.abc import Callable, Mapping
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
    """Three calls and five seconds, or else twenty calls or 75 seconds."""
    return (len(times) >= 3 and sum(times) >= 5) or len(times) >= 20 or sum(times) >= 75


def side_by_side(
    job: str,
    ours: Callable[[], Any],
    peers: Mapping[str, Callable[[], Any]],
    *,
    goal: float,
    agree: Callable[[Any, Any], bool],
) -> Result:
    """How many times faster than the fastest peer we are. `agree` gets our value and a peer's."""
    (our_time, our_value), *theirs = timed(ours, *peers.values())
    times = {}
    for name, (seconds, value) in zip(peers, theirs, strict=True):
        times[name] = seconds
        if not agree(our_value, value):
            raise AssertionError(f"{job}: {name} gives {value}, frametune gives {our_value}")
    ratio = min(times.values()) / our_time
    listed = ", ".join(f"{name} {times[name]:.3g} s" for name in sorted(times, key=times.__getitem__))
    return Result(job, f"{our_time:.3g} s", listed, f"{ratio:.2f}x", f"{goal:.3g}x", ratio >= goal)
