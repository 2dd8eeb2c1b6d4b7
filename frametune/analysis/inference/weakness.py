"""Whether a slice does worse than its group, beyond chance.

The gap is divided by the larger of two standard errors: the slice's own, by the bootstrap, and that of a random
slice of its size. Either alone misleads: the first is too small when a slice has few events, and the second when
a slice is noisier than the rest without being worse.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import stdtr

from frametune.analysis.inference import classical
from frametune.analysis.inference.bca import defined, varies
from frametune.analysis.inference.draws import FEWEST_MEMBERS, poisson_counts
from frametune.analysis.inference.groups import MEMBER, Group
from frametune.analysis.inference.kernel import Resampled
from frametune.analysis.inference.sample import MOST_UNITS, Sample
from frametune.analysis.inference.settings import Resampling
from frametune.analysis.plan import Measure
from frametune.metrics.catalogue import Family
from frametune.metrics.inputs import Input

_THINNING = 4


@dataclass(frozen=True)
class Question:
    """A metric over the kernel, followed by the amounts that its precision rests on."""

    measure: Measure
    kernel: Resampled
    values: list[pl.Expr]

    def sample(self, rows: pl.DataFrame) -> Sample:
        return Sample(self.kernel, self.values, rows)


def question_of(measure: Measure, weight: pl.Expr | None) -> Question:
    kernel = Resampled(weight)
    bases = [kernel.total()]
    if (trials := classical.trials(measure, kernel)) is not None:
        bases = [trials]
    elif measure.entry.family is Family.RANKING and isinstance(measure.prediction, Input):
        bases = [kernel.total(classical.event_of(measure)), kernel.total(~classical.event_of(measure))]
    return Question(measure, kernel, [measure.over(kernel), *bases])


class Reference:
    """A group, as what its slices are held against."""

    def __init__(self, question: Question, group: Group, resampling: Resampling) -> None:
        self._question, self._group, self._resampling = question, group, resampling
        self._sample = question.sample(group.rows)
        observed = self._sample.observed()
        self.value, self._bases = float(observed[0]), observed[1:]
        self._counts = list(poisson_counts(group, resampling.resamples))
        self._resampled = self._resample(self._sample)

    def test(self, rows: pl.DataFrame, most: float) -> tuple[float, float] | None:
        """The slice's value and one-sided p-value, if it can be tested. A p-value over `most` is only a lower bound."""
        members, overall = rows[MEMBER].drop_nulls().n_unique(), defined(self._resampled)
        if members < FEWEST_MEMBERS or overall is None or not varies(overall, self.value):
            return None
        sample = self._question.sample(rows)
        value, *bases = sample.observed()
        if not math.isfinite(value - self.value):
            return None
        of_members = members / self._group.members
        share = min(bases / self._bases) if self._resampling.cluster is None else of_members
        if share <= 0:
            return None

        better = self._question.measure.entry.better
        own_sign, sign = (self._worse_way(x) for x in (value, self.value))
        gap = own_sign * value - sign * self.value - max(0.0, own_sign * self._drift(of_members))
        freedom = 1 / (1 / (min(members, MOST_UNITS) - 1) + 1 / (len(overall) - 1))

        def p_value(error: float) -> float:
            if gap <= 1e-12 * abs(self.value):
                return 1.0
            return min(1.0, stdtr(freedom, -gap / error) * (2 if better == "zero" else 1)) if error else 0.0

        by_chance = overall.std() * math.sqrt(max(0.0, 1 / share - 1))
        if p_value(by_chance) > most:
            return value, p_value(by_chance)
        gaps = defined(own_sign * self._resample(sample) - sign * self._resampled)
        if gaps is None:
            return value, 1.0
        return value, p_value(max(by_chance, gaps.std() * math.sqrt(members / (members - 1))))

    def _worse_way(self, value: float) -> float:
        better = self._question.measure.entry.better
        return math.copysign(1, value) if better == "zero" else 1 if better == "lower" else -1

    def _resample(self, sample: Sample) -> np.ndarray:
        return np.concatenate([sample(counts)[:, 0] for counts in self._counts])

    def _drift(self, share: float) -> float:
        """How far the metric moves merely by being taken on fewer rows, as calibration_error does."""
        scales, drifts = self._drifts
        scale = 1 / math.sqrt(share)
        return float(np.interp(scale, scales, drifts) * max(1.0, scale / scales[-1]))

    @cached_property
    def _drifts(self) -> tuple[list[float], list[float]]:
        """Measured on random quarters of the group, then on quarters of one quarter, and so on."""
        group, scales, drifts = self._group, [1.0], [0.0]
        members, sample, value = group.members, self._sample, self.value
        while members >= _THINNING * FEWEST_MEMBERS and math.isfinite(value):
            shape = (min(members, MOST_UNITS), min(self._resampling.resamples, 200))
            thinned = defined(sample(group.random.integers(_THINNING, size=shape, dtype=np.uint8) == 0)[:, 0])
            if thinned is None:
                break
            scales.append(scales[-1] * math.sqrt(_THINNING))
            drifts.append(drifts[-1] + thinned.mean() - value)
            members //= _THINNING
            sample = self._question.sample(group.rows.filter(pl.col(MEMBER) < members))
            value = sample.observed()[0]
        return scales, drifts
