"""SplitMix64, the only source of chance in splits and folds.

Libraries change their hashes and shuffles between releases; this must never change. sql/folds.sql has the same.
"""

import numpy as np
from numpy.typing import NDArray

MASK = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15
ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
"""Each round is x = (x ^ (x >> shift)) * factor."""

CACHE_SIZED = 32_768


def mix(state: int) -> int:
    """The next output of a generator in this state.

    >>> hex(mix(0))
    '0xe220a8397b1dcdaf'
    """
    value = (state + GOLDEN) & MASK
    for shift, factor in ROUNDS:
        value = (value ^ value >> shift) * factor & MASK
    return value


def substream(seed: int, number: int) -> int:
    """A seed that is unrelated to those of other numbers, so that a split and its folds are independent."""
    return mix(mix(seed) + number)


def draws(seed: int, count: int) -> NDArray[np.uint32]:
    """The high halves of the generator's first outputs."""
    values = np.empty(count, np.uint32)
    steps = np.arange(1, min(count, CACHE_SIZED) + 1, dtype=np.uint64) * np.uint64(GOLDEN)
    for start in range(0, count, CACHE_SIZED):
        part = steps[: count - start] + np.uint64((seed + start * GOLDEN) & MASK)
        for shift, factor in ROUNDS:
            part ^= part >> np.uint64(shift)
            part *= np.uint64(factor)
        values[start : start + CACHE_SIZED] = part >> np.uint64(32)
    return values
