"""Penalised least squares, which needs only the means and covariances of its rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from frametune.linear.blocks import each, row_blocks
from frametune.linear.design import Design, spread
from frametune.linear.elastic_net import Penalty, minimise
from frametune.linear.encoding import Encoding
from frametune.linear.features import Floats, take
from frametune.linear.observations import Observations

_LEAST_KEPT = 0.05


@dataclass(frozen=True)
class Moments:
    """Weighted sums of the products of a column of ones, a design's terms and, last, the truth.

    `centre` was taken from the terms and the truth first, so that large offsets cost no precision.
    """

    sums: Floats
    centre: Floats

    @classmethod
    def of(cls, design: Design, truth: Floats, share: Floats, truth_centre: float) -> "Moments":
        centred = truth - truth_centre
        with np.errstate(over="ignore", invalid="ignore"):
            mixed = design.products((share * centred)[None])
            sums = np.block([[design.gram(share), mixed.T], [mixed, (share * centred**2).sum()]])
        return cls(sums, np.append(design.centre, truth_centre))

    @classmethod
    def of_observations(cls, observations: Observations, encoding: Encoding) -> "Moments":
        """Taken a block of rows at a time, so that the whole design is never held."""
        truth = observations.numbers()
        truth_centre = float(np.average(truth, weights=observations.share))

        def of_block(rows: slice) -> Moments:
            design = encoding.design(take(observations.columns, rows))
            return cls.of(design, truth[rows], observations.share[rows], truth_centre)

        return cls.total(each(of_block, row_blocks(len(truth)), terms=len(encoding.terms)))

    @classmethod
    def total(cls, parts: Iterable["Moments"]) -> "Moments":
        return reduce(lambda one, other: cls(one.sums + other.sums, one.centre), parts)

    def without(self, part: "Moments") -> "Moments | None":
        """The moments of the other rows, or None where subtracting would lose precision.

        That is when the part holds most of a column's variation: an outlier, or a rare level of text.
        """
        rest = Moments(self.sums - part.sums, self.centre)
        if rest.sums[0, 0] < _LEAST_KEPT * self.sums[0, 0]:
            return None
        kept = rest.covariance.diagonal() * rest.sums[0, 0] >= _LEAST_KEPT * self.sums.diagonal()[1:]
        constant = spread(self.mean, self.covariance.diagonal()) == 0
        return rest if (kept | constant).all() else None

    @property
    def mean(self) -> Floats:
        mean: Floats = self.centre + self.sums[0, 1:] / self.sums[0, 0]
        return mean

    @cached_property
    def covariance(self) -> Floats:
        offset = self.sums[0, 1:] / self.sums[0, 0]
        with np.errstate(over="ignore", invalid="ignore"):
            covariance: Floats = self.sums[1:, 1:] / self.sums[0, 0] - np.outer(offset, offset)
        return covariance


class LeastSquaresPath:
    """Fits to one set of rows, each of which starts from the one before."""

    def __init__(self, moments: Moments) -> None:
        self._mean = moments.mean
        deviations = spread(self._mean, moments.covariance.diagonal())
        self._truth_scale = deviations[-1] or 1.0
        unscale = 1 / np.where(deviations, deviations, np.inf)
        self._unscale = unscale[:-1]
        self._correlation = moments.covariance[:-1, :-1] * np.outer(self._unscale, self._unscale)
        self._target = moments.covariance[:-1, -1] * self._unscale * unscale[-1]
        self._solution = np.zeros_like(self._target)

    def fit(self, penalty: Penalty) -> tuple[Floats, Floats]:
        """One intercept and one row of coefficients, on the original scale."""
        scaled = Penalty(penalty.lasso / self._truth_scale, penalty.ridge / self._truth_scale)
        if not penalty.lasso:
            self._solution = np.zeros_like(self._solution)
        pull = np.abs(self._slope()[self._solution == 0]).max(initial=0)
        for stage in [*scaled.stages(pull), scaled]:
            self._solution = minimise(self._correlation, self._slope(), stage, self._solution)
        coefficients = (self._solution * self._truth_scale * self._unscale)[None]
        return self._mean[-1] - coefficients @ self._mean[:-1], coefficients

    def _slope(self) -> Floats:
        slope: Floats = self._correlation @ self._solution - self._target
        return slope
