"""Rows of one group and class, sorted by score in runs.

Sorting runs side by side takes about half the work of one sort that the cores share, and a search needs no more.
"""

import numpy as np
import polars as pl

from frametune.engine.threads import in_threads
from frametune.metrics.sweep import as_whole

RUN_ROWS = 250_000
"""A run has at least so many rows, or all of them."""


def sorted_runs(rows: pl.DataFrame, most: int) -> list[pl.DataFrame]:
    """Each has `key`, which is the score `as_whole` and ascending, and any `weight`."""
    count = max(1, min(most, rows.height // RUN_ROWS))

    def run(number: int) -> pl.DataFrame:
        own = slice(rows.height * number // count, rows.height * (number + 1) // count)
        keys = _wholes(rows["score"][own])
        if "weight" not in rows.columns:
            return keys.sort(multithreaded=count == 1).rechunk().to_frame()  # one chunk is much faster to search
        ascending, order = _in_order(keys.to_numpy(), is_alone=count == 1)
        return pl.DataFrame({"key": ascending, "weight": rows["weight"][own].to_numpy().take(order)})

    return in_threads(run, range(count), fewest=2)


def _wholes(scores: pl.Series) -> pl.Series:
    bits = scores.alias("key").reinterpret(dtype=pl.Int64)
    is_signed = len(bits) and bits.min() < 0  # type: ignore[operator]
    return scores.to_frame().select(key=as_whole(pl.col("score"))).to_series() if is_signed else bits


def _in_order(keys: np.ndarray, *, is_alone: bool) -> tuple[np.ndarray, np.ndarray]:
    """The keys ascending, and where each was.

    Polars sorts bare numbers several times faster than rows, so each key's last bits give way to its index. The few
    keys that only those bits told apart are put right afterwards.
    """
    if not len(keys):
        return keys, keys
    lowest, index_bits = keys.min(), np.uint64(2 ** len(keys).bit_length() - 1)
    packed = (keys - lowest).view(np.uint64)
    packed <<= 64 - max(1, int(packed.max()).bit_length())
    packed &= ~index_bits
    packed |= np.arange(len(keys), dtype=np.uint32)
    rough = pl.Series(packed).sort(multithreaded=is_alone).to_numpy()
    order = np.bitwise_and(rough, index_bits, out=packed).view(np.int64)
    keys = keys.take(order)

    if len(blurred := np.unique(rough[:-1][keys[1:] < keys[:-1]] | index_bits)):
        starts, ends = rough.searchsorted(blurred & ~index_bits), rough.searchsorted(blurred, "right")
        sizes = ends - starts
        places = np.repeat(ends - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        right = places[pl.Series(keys[places]).arg_sort().to_numpy()]
        keys[places], order[places] = keys[right], order[right]
    return keys, order
