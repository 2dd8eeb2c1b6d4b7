"""How often each resample holds each unit."""

import math
from collections.abc import Iterator

import numpy as np

from frametune.uncertainty.groups import Group
from frametune.uncertainty.sample import MOST_UNITS
from frametune.uncertainty.steps import Array

_BLOCKS = 100
_AT_ONCE = 10_000_000
# The quantiles of Poisson(1). Looking them up is ten times faster than NumPy's sampler.
_POISSON = np.searchsorted(
    np.cumsum([math.exp(-1) / math.factorial(k) for k in range(12)]), (np.arange(2**16) + 0.5) / 2**16
).astype(np.uint8)


def units_of(group: Group) -> int:
    return min(group.members, MOST_UNITS)


def poisson_counts(group: Group, resamples: int) -> Iterator[Array]:
    """The bootstrap, in batches: each unit is drawn once on average, independently of the others."""
    units = units_of(group)
    width = _AT_ONCE // units
    for start in range(0, resamples, width):
        yield _POISSON[group.random.integers(2**16, size=(units, min(width, resamples - start)), dtype=np.uint16)]


def jackknife_counts(group: Group) -> Array:
    """Each column leaves out one unit or, if they are many, one block of them."""
    blocks = min(group.members, _BLOCKS)
    counts: Array = np.arange(units_of(group))[:, None] % blocks != np.arange(blocks)
    return counts
