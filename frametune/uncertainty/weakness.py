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

from frametune.engine.request import Request
from frametune.metrics.binding import Measure
from frametune.metrics.catalogue import Family, loss
from frametune.metrics.inputs import Input
from frametune.uncertainty import classical
from frametune.uncertainty.bca import defined, spread, varies
from frametune.uncertainty.draws import poisson_counts
from frametune.uncertainty.groups import FEWEST_MEMBERS, Group, row_by_row
from frametune.uncertainty.kernel import MEMBER, Resampled
from frametune.uncertainty.sample import MOST_UNITS, Sample, named
from frametune.uncertainty.steps import Array

_THINNING = 4
_MOST_THINNED = 200


@dataclass(frozen=True)
class Question:
    """A metric over the kernel, followed by the amounts that its precision rests on."""

    measure: Measure
    kernel: Resampled
    values: list[pl.Expr]

    def sample(self, rows: pl.DataFrame) -> Sample:
        return Sample(self.kernel, self.values, self.kernel.terms(rows.drop_nulls(MEMBER)))


def question_of(measure: Measure, weight: pl.Expr | None) -> Question:
    kernel = Resampled(weight)
    bases = [kernel.total()]
    if (trials := classical.trials(measure, kernel)) is not None:
        bases = [trials]
    elif _needs_both_classes(measure):
        bases = [kernel.total(classical.event_of(measure)), kernel.total(~classical.event_of(measure))]
    return Question(measure, kernel, named([measure.over(kernel), *bases]))


def _needs_both_classes(measure: Measure) -> bool:
    if measure.entry.family is Family.LABELS:
        return measure.truth.is_boolean or measure.options.get("positive") is not None
    return measure.entry.family is Family.RANKING and isinstance(measure.prediction, Input)


class _Chance:
    """What the metric does on a random share of a group's members."""

    def __init__(self, question: Question, group: Group, resamples: int) -> None:
        self._question, self._group, self._resamples = question, group, resamples
        self._sample = question.sample(group.rows)
        self.value, *self.bases = self._sample.observed()
        self._counts = list(poisson_counts(group, resamples))
        self.resampled = self.resample(self._sample)

    def resample(self, sample: Sample) -> Array:
        """With the same draws for every slice, so that its gap from the group is paired."""
        return np.concatenate([sample(counts)[:, 0] for counts in self._counts])

    def error(self, share: float) -> float:
        """The standard error of the gap from the group's value."""
        return self._spread * math.sqrt(max(0.0, 1 / share - 1))

    def drift(self, share: float) -> float:
        """How far the metric moves merely by being taken on fewer rows, as calibration_error does."""
        scales, drifts = self._drifts
        scale = 1 / math.sqrt(share)
        return float(np.interp(scale, scales, drifts) * max(1.0, scale / scales[-1]))

    @cached_property
    def is_testable(self) -> bool:
        kept = defined(self.resampled)
        return math.isfinite(self.value) and kept is not None and varies(kept, self.value)

    @cached_property
    def _spread(self) -> float:
        return spread(self.resampled[np.isfinite(self.resampled)])

    @cached_property
    def _drifts(self) -> tuple[list[float], list[float]]:
        """Measured on random quarters of the group, then on quarters of one quarter, and so on."""
        group, scales, drifts = self._group, [1.0], [0.0]
        members, sample, value = group.members, self._sample, self.value
        while members >= _THINNING * FEWEST_MEMBERS and math.isfinite(value):
            shape = (min(members, MOST_UNITS), min(self._resamples, _MOST_THINNED))
            thinned = defined(sample(group.random.integers(_THINNING, size=shape, dtype=np.uint8) == 0)[:, 0])
            if thinned is None:
                break
            scales.append(scales[-1] * math.sqrt(_THINNING))
            drifts.append(drifts[-1] + thinned.mean() - value)
            members //= _THINNING
            sample = self._question.sample(group.rows.filter(pl.col(MEMBER) < members))
            value = sample.observed()[0]
        return scales, drifts


class Reference:
    """A group, as what its slices are held against."""

    def __init__(self, question: Question, group: Group, request: Request) -> None:
        self._question, self._group, self._resamples = question, group, request.resamples
        self._of_members = self._of_rows = _Chance(question, group, request.resamples)
        self.value = self._of_members.value
        if request.cluster is not None:
            # A slice may take whole clusters or cut across them, so it is held against both kinds of chance.
            self._of_rows = _Chance(question, row_by_row(group), request.resamples)

    def test(self, rows: pl.DataFrame, most: float) -> tuple[float | None, float | None]:
        """The slice's value and one-sided p-value, if it can be tested. A p-value over `most` is only a lower bound."""
        members, of_members, of_rows = rows[MEMBER].drop_nulls().n_unique(), self._of_members, self._of_rows
        if members < FEWEST_MEMBERS or not (of_members.is_testable and of_rows.is_testable):
            return None, None
        sample = self._question.sample(rows)
        value, *bases = sample.observed()
        share = min(part / whole for part, whole in zip(bases, of_rows.bases, strict=True) if whole)
        if not (math.isfinite(value) and share):
            return None, None

        own_sign, sign = self._worse_way(value), self._worse_way(self.value)
        member_share, row_share = members / self._group.members, rows[MEMBER].count() / self._group.rows[MEMBER].count()
        drift = max(0.0, own_sign * of_members.drift(member_share), own_sign * of_rows.drift(row_share))
        gap = own_sign * value - sign * self.value - drift
        error = of_rows.error(share)
        if of_members is not of_rows:
            error = max(error, of_members.error(member_share))
        if (p_value := self._p_value(gap, error, members)) > most:
            return value, p_value
        gaps = defined(own_sign * of_members.resample(sample) - sign * of_members.resampled)
        own_error = math.inf if gaps is None else spread(gaps) * math.sqrt(members / (members - 1))
        return value, self._p_value(gap, max(error, own_error), members)

    def _p_value(self, gap: float, error: float, members: int) -> float:
        if gap <= 0 or not error:
            return 1.0
        freedom = 1 / (1 / (members - 1) + 1 / (self._resamples - 1))
        return float(stdtr(freedom, -gap / error)) * (2 if self._question.measure.entry.better == "zero" else 1)

    def _worse_way(self, value: float) -> float:
        """The sign of a change of this value for the worse."""
        sign = math.copysign(1, value)
        return float(sign * loss(sign, self._question.measure.entry.better))
