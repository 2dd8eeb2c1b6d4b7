"""How often each resample holds each unit."""

import math
from collections.abc import Iterator

import numpy as np

from frametune.uncertainty.groups import Group
from frametune.uncertainty.sample import MOST_UNITS
from frametune.uncertainty.steps import Array

BLOCKS = 100
_AT_ONCE = 10_000_000
# The quantiles of Poisson(1). Looking them up is ten times faster than NumPy's sampler.
_POISSON = np.searchsorted(
    np.cumsum([math.exp(-1) / math.factorial(k) for k in range(12)]), (np.arange(2**16) + 0.5) / 2**16
).astype(np.uint8)


def poisson_counts(group: Group, resamples: int) -> Iterator[Array]:
    """The bootstrap, in batches: each unit is drawn once on average, independently of the others."""
    units = min(group.members, MOST_UNITS)
    width = _AT_ONCE // units
    for start in range(0, resamples, width):
        yield _poisson(group.random, units, min(width, resamples - start))


class Draws:
    """One bootstrap for many groups, each of which takes as many of its first units as it has.

    The first column holds each unit once. Each of the next BLOCKS leaves out one block of units, for the jackknife.
    """

    def __init__(self, seed: int, resamples: int, most_units: int) -> None:
        self._seed, self._resamples, self._width = seed, resamples, _AT_ONCE // MOST_UNITS
        left_out = np.arange(most_units)[:, None] % BLOCKS != np.arange(-1, BLOCKS)
        self._first = np.hstack([left_out, self._batch(0, most_units)])

    def of(self, units: int) -> Iterator[Array]:
        yield self._first[:units]
        for start in range(self._width, self._resamples, self._width):
            yield self._batch(start, units)

    def _batch(self, start: int, units: int) -> Array:
        random = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=[start]))
        return _poisson(random, units, min(self._width, self._resamples - start))


def _poisson(random: np.random.Generator, units: int, resamples: int) -> Array:
    counts: Array = _POISSON[random.integers(2**16, size=(units, resamples), dtype=np.uint16)]
    return counts
