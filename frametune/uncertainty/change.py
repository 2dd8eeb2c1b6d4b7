"""Whether a series of losses has taken a lasting step up, judged against its own variation.

The step is fitted by weighted least squares beside a level for each phase, such as the day of the week. Its error comes
from the slowest waves of the residuals (Müller, 2007), so that correlated periods do not count as independent ones.
The p-value allows for every date having been tried, by Hotelling's tube formula.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, special

BEFORE, AFTER = 5, 3
"""The fewest periods on each side of a step."""
_FEWEST_WAVES, _PERIODS_TO_A_WAVE, _SHORTEST_PART = 12, 10, 60
_OUTLIERS, _CLIP, _RECOVERY = 0.02, 2.5, 3.0


@dataclass(frozen=True)
class Step:
    start: int
    rise: float
    p_value: float


def lasting_step(losses: np.ndarray, sizes: np.ndarray, phases: np.ndarray) -> Step | None:
    """The likeliest step, unless it goes down, is a matter of a period or two, or has been undone.

    An old outage or improvement counts as variation, and could hide it. So the later half, quarter and so on are tried
    too, and share a quarter of the chance of a false alarm.
    """
    count = len(losses)
    firsts = [count - (count >> halvings) for halvings in range(1, 5) if count >> halvings >= _SHORTEST_PART]
    chances = {0: 0.75 if firsts else 1.0} | {first: 0.25 / len(firsts) for first in firsts}
    steps = [
        Step(first + step.start, step.rise, min(step.p_value / chance, 1.0))
        for first, chance in chances.items()
        if (step := _step(losses[first:], sizes[first:], phases[first:]))
    ]
    return min(steps, key=lambda step: step.p_value, default=None)


def _step(losses: np.ndarray, sizes: np.ndarray, phases: np.ndarray) -> Step | None:
    # Periods differ by more than their sampling noise, so a large one counts no more than a usual one.
    weight = np.minimum(sizes / np.median(sizes), 1.0)
    scan, root = _Scan(weight, phases), np.sqrt(weight)
    if not len(scan.starts) or not np.ptp(losses) > 1e-12 * np.abs(losses).max():
        return None
    unit = np.abs(losses - np.median(losses)).max()
    losses = tamed = (losses - np.median(losses)) / unit
    for _ in range(50):  # Huber's estimate: a period far from the fit is pulled in, so it cannot make a step alone.
        start, rise, fitted = scan.best(tamed)
        residuals = _trimmed((losses - fitted) * root)
        spread = max(float(np.sqrt(residuals @ residuals / scan.freedom)), 1e-14)
        tamed, before = fitted + np.clip((losses - fitted) * root, -_CLIP * spread, _CLIP * spread) / root, tamed
        if np.abs(tamed - before).max() < 0.01 * spread:
            break
    if rise <= 0 or not _lasts((losses - fitted)[start:], (tamed - fitted)[start:], weight[start:], rise, spread):
        return None

    waves = fft.dct(residuals, norm="ortho")[1 : 1 + max(_FEWEST_WAVES, len(losses) // _PERIODS_TO_A_WAVE)]
    freedom = min(len(waves) - 1, scan.freedom)
    t = rise * np.sqrt(scan.information[start] / max(spread**2, waves @ waves / (len(waves) - 1)))
    p_value = special.stdtr(freedom, -t) + scan.length / (2 * np.pi) * (1 + t**2 / freedom) ** ((1 - freedom) / 2)
    return Step(start, rise * unit, float(p_value))


class _Scan:
    """Every possible step of one series."""

    def __init__(self, weight: np.ndarray, phases: np.ndarray) -> None:
        self._weight, self._phase = weight, np.unique(phases, return_inverse=True)[1]
        later = _from_each_on(weight[:, None] * np.eye(self._phase.max() + 1)[self._phase])
        self._totals, earlier = later[0], 1 - later / later[0]
        self.information = (later * earlier).sum(axis=1)
        self.freedom = len(weight) - len(self._totals) - 1
        starts = np.arange(BEFORE, len(weight) - AFTER + 1)
        self.starts = starts = starts[(self.information[starts] > 1e-9) & (self.freedom > 1)]
        shared = (later[starts[1:]] * earlier[starts[:-1]]).sum(axis=1)
        alike = shared / np.sqrt(self.information[starts[1:]] * self.information[starts[:-1]])
        self.length = float(np.arccos(np.minimum(alike, 1)).sum())
        """Of the path that the steps trace on the unit sphere."""

    def best(self, losses: np.ndarray) -> tuple[int, float, np.ndarray]:
        """The start and the rise of the step up that fits best, and the fitted losses."""
        sums = _from_each_on(self._weight * (losses - self._levels(losses)))
        start = int(self.starts[np.argmax(sums[self.starts] / np.sqrt(self.information[self.starts]))])
        rise = float(sums[start] / self.information[start])
        step = rise * (np.arange(len(losses)) >= start)
        return start, rise, step + self._levels(losses - step)

    def _levels(self, losses: np.ndarray) -> np.ndarray:
        return np.asarray((np.bincount(self._phase, self._weight * losses) / self._totals)[self._phase])


def _lasts(residuals: np.ndarray, tamed: np.ndarray, weight: np.ndarray, rise: float, spread: float) -> bool:
    """From the residuals after the step: enough periods are nearer the new level, and no last stretch is back."""
    totals = _from_each_on(weight)
    lately = _from_each_on(weight * tamed) / totals
    is_nearer = residuals > -rise / 2
    is_back = (_from_each_on(is_nearer - 0.5) < 0) & (-lately * np.sqrt(totals) > _RECOVERY * spread)
    return bool(is_nearer.sum() >= AFTER and not is_back[: 1 - AFTER].any())


def _trimmed(residuals: np.ndarray) -> np.ndarray:
    """The few largest are cut down to twice the next, so that one wild period does not hide a later step for good."""
    largest = np.sort(np.abs(residuals))[-2 - int(_OUTLIERS * len(residuals))]
    return np.asarray(np.clip(residuals, -2 * largest, 2 * largest))


def _from_each_on(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.cumsum(values[::-1], axis=0)[::-1])
