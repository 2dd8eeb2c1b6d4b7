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


def timed(call: Callable[[], Any], *, repeats: int = 5, patience: float = 8.0) -> tuple[float, Any]:
    """The best time of several calls, and the value. Slow calls are repeated less."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start)
    return min(times), value


def side_by_side(
    job: str,
    ours: Callable[[], Any],
    peers: Mapping[str, Callable[[], Any]],
    *,
    goal: float,
    agree: Callable[[Any, Any], bool],
) -> Result:
    """How many times faster than the fastest peer we are. `agree` gets our value and a peer's."""
    our_time, our_value = timed(ours)
    times = {}
    for name, peer in peers.items():
        times[name], value = timed(peer)
        if not agree(our_value, value):
            raise AssertionError(f"{job}: {name} gives {value}, frametune gives {our_value}")
    ratio = min(times.values()) / our_time
    listed = ", ".join(f"{name} {times[name]:.3g} s" for name in sorted(times, key=times.__getitem__))
    return Result(job, f"{our_time:.3g} s", listed, f"{ratio:.2f}x", f"{goal:.3g}x", ratio >= goal)
