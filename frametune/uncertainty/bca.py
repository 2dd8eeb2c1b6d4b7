"""From a statistic's resamples to its interval and p-value.

This is Efron's bias-corrected and accelerated (BCa) interval with Student's t in place of the normal quantile.
Its degrees of freedom fall when a few rows or clusters carry most of the variance.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from frametune.uncertainty.steps import Array

MOST_UNDEFINED = 0.1
"""The share of the resamples in which a statistic may be undefined, as when they hold no positive."""
_ROUNDING = 1e-12
_LEAST_FREEDOM = 8
"""Letting kurtosis go below this widened intervals in simulation, and hardly raised their coverage."""


def defined(resampled: Array) -> Array | None:
    """The resamples that have a value, unless too few do."""
    kept: Array = resampled[np.isfinite(resampled)]
    return kept if len(kept) >= (1 - MOST_UNDEFINED) * len(resampled) else None


def varies(resampled: Array, scale: float) -> bool:
    """By more than the rounding of numbers as large as `scale`."""
    return bool(resampled.max() - resampled.min() > _ROUNDING * abs(scale))


def spread(resampled: Array) -> float:
    """The standard deviation, of numbers too large or small to square too."""
    return float(np.hypot.reduce(resampled - resampled.mean()) / math.sqrt(len(resampled)))


class Bca:
    """`members` counts the independent rows or clusters. The resampled values must vary."""

    def __init__(self, value: float, resampled: Array, jackknifed: Array, members: int, *, is_difference: bool) -> None:
        self._value, self._sorted, self._z = value, np.sort(resampled), _normal_scores(count := len(resampled))
        slack = _ROUNDING * max(-self._sorted[0], self._sorted[-1])
        below = (self._sorted.searchsorted(value - slack) + self._sorted.searchsorted(value + slack, "right")) / 2
        # Two models' biases mostly cancel. Correcting for what is left, which is noise, rejects too many true ties.
        self._bias = 0.0 if is_difference else float(ndtri((below + 0.5) / (count + 1)))
        self._acceleration, self._freedom = _shape(jackknifed, members)
        self._widening = math.sqrt(members / (members - 1))

    def interval(self, level: float) -> tuple[float, float]:
        t = self._widening * stdtrit(self._freedom, (1 + level) / 2)
        return min(self._bound(-t), self._value), max(self._bound(t), self._value)

    def p_value(self) -> float:
        """One minus the level at which the interval reaches zero."""
        if self._sorted[0] <= 0 <= self._sorted[-1]:
            # Among resamples tied at zero, the interval first meets the one nearest to the value.
            at = int(np.searchsorted(self._sorted, 0, "right" if self._value > 0 else "left"))
            near = slice(max(at - 1, 0), at + 1)
            z = float(np.interp(0, self._sorted[near], self._z[near]))
        else:
            end = 0 if self._sorted[0] > 0 else -1
            z = self._z[end] - self._sorted[end] / spread(self._sorted)
        a, bent = self._acceleration, z - self._bias
        root = np.cbrt(1 + 3 * a * bent)
        t = 3 * bent / (root**2 + root + 1) - self._bias
        return float(2 * stdtr(self._freedom, -abs(t) / self._widening)) if t * self._value < 0 else 1.0

    def _bound(self, t: float) -> float:
        # Hall's cubic agrees with Efron's w / (1 - a w) to second order, and has no pole.
        a, w = self._acceleration, self._bias + t
        z = self._bias + w + a * w**2 + a**2 * w**3 / 3
        beyond = z - min(max(z, self._z[0]), self._z[-1])  # past the last resample, the tail is taken as normal
        return float(np.interp(z, self._z, self._sorted) + (beyond and beyond * spread(self._sorted)))


@lru_cache(maxsize=4)
def _normal_scores(count: int) -> Array:
    scores: Array = ndtri(np.arange(1, count + 1) / (count + 1))
    return scores


def _shape(jackknifed: Array, members: int) -> tuple[float, float]:
    """The acceleration, from the skewness of the blocks' influence, and the degrees of freedom, from its kurtosis."""
    known = jackknifed[np.isfinite(jackknifed)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    if high - low <= _ROUNDING * max(-low, high):
        return 0.0, members - 1
    influence = (known.sum() / len(known) - known) / (high - low)
    squares = influence * influence
    total = float(squares.sum())
    excess = max(0.0, float(squares @ squares) / total**2 - 3 / len(known))
    freedom = max(1 / (1 / (members - 1) + excess / 2), min(members - 1, _LEAST_FREEDOM))
    return float(squares @ influence) / total**1.5 / 6, freedom
