"""Rows of one group and class, sorted by score in runs.

Sorting runs side by side takes about half the work of one sort that the cores share, and a search needs no more.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise

import numpy as np
import polars as pl

from frametune.engine.threads import Outcome, in_threads
from frametune.metrics.sweep import as_whole

RUN_ROWS = 250_000
"""A run is chosen from at least so many rows, or from all of them."""


class Run:
    """The `chosen` of some rows, which are sorted when first asked for."""

    def __init__(self, rows: pl.DataFrame, chosen: pl.Series, *, multithreaded: bool) -> None:
        self.is_long = rows.height >= RUN_ROWS
        # Not a cached_property: before Python 3.12, that locks all other runs out.
        self.sorted = cache(partial(_sorted, rows, chosen, multithreaded=multithreaded))


def cut_into_runs(rows: pl.DataFrame, chosen: pl.Series, most: int) -> list[Run]:
    count = max(1, min(most, rows.height // RUN_ROWS))
    has_spare_cores = pl.thread_pool_size() > count + 1  # The other class takes one.
    ends = pairwise(rows.height * number // count for number in range(count + 1))
    return [Run(rows[start:stop], chosen[start:stop], multithreaded=has_spare_cores) for start, stop in ends]


def side_by_side(work: Callable[[pl.DataFrame], Outcome], runs: list[Run]) -> list[Outcome]:
    """The work on each run, once it is sorted."""
    return in_threads(lambda run: work(run.sorted()), runs, fewest=2 if runs[0].is_long else len(runs) + 1)


def _sorted(rows: pl.DataFrame, chosen: pl.Series, *, multithreaded: bool) -> pl.DataFrame:
    """`key`, which is the score `as_whole` and ascending, and any `weight`."""
    keys = _wholes(rows["score"].filter(chosen))
    if "weight" not in rows.columns:
        return keys.sort(multithreaded=multithreaded).to_frame()
    keys, order = _in_order(keys, multithreaded=multithreaded)
    return pl.DataFrame([keys, rows["weight"].filter(chosen).rechunk().gather(order)])


def _wholes(scores: pl.Series) -> pl.Series:
    """In one chunk, which is much faster to search and to gather from."""
    bits = scores.to_numpy().view(np.int64)
    if bits.min(initial=0) == 0:
        return pl.Series("key", bits)
    return scores.to_frame().select(key=as_whole(pl.col("score"))).to_series().rechunk()


def _in_order(keys: pl.Series, *, multithreaded: bool) -> tuple[pl.Series, pl.Series]:
    """The keys ascending, and where each was.

    Polars sorts bare numbers several times faster than rows, so each key's last bits give way to its index. The few
    keys that only those bits told apart are put right afterwards.
    """
    ends = keys.to_numpy() if len(keys) else np.zeros(1, np.int64)
    lowest, index_bits = int(ends.min()), 2 ** len(keys).bit_length() - 1
    spread = pl.lit(2 ** (64 - max(1, (int(ends.max()) - lowest).bit_length())), pl.UInt64)
    high = (pl.col("key") - lowest).reinterpret(dtype=pl.UInt64) * spread & pl.lit(2**64 - 1 - index_bits, pl.UInt64)
    packed = keys.to_frame().select(high + pl.int_range(pl.len(), dtype=pl.UInt64)).to_series()
    rough = packed.sort(multithreaded=multithreaded)
    order = rough.cast(pl.UInt32, wrap_numerical=True) & index_bits
    keys = keys.gather(order)

    if len(blurred := (rough[1:].filter(keys[1:] < keys[:-1]) | index_bits).unique().sort()):
        starts, stops = rough.search_sorted(blurred - index_bits, "left"), rough.search_sorted(blurred, "right")
        places = pl.int_ranges(starts, stops, dtype=pl.UInt32, eager=True).explode(empty_as_null=False)
        right = places.gather(keys.gather(places).arg_sort())
        keys, order = (each.scatter(places, each.gather(right)) for each in (keys, order))
    return keys, order
