"""Work shared between cores. Polars, NumPy and SciPy all let other threads run while they compute."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_NAME = "frametune-worker"
_MOST_THREADS = 8


def in_threads(work: Callable[[Item], Outcome], items: Sequence[Item], fewest: int = _MOST_THREADS) -> list[Outcome]:
    """Under the `fewest` items, they are done in turn, which leaves the threads to their parts."""
    if len(items) < fewest or threading.current_thread().name.startswith(_NAME):
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_THREADS), _NAME) as pool:
        return list(pool.map(work, items))
