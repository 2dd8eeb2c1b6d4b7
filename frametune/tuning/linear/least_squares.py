"""Penalised least squares, which needs only the means and covariances of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from frametune.tuning.linear.design import Design, spread
from frametune.tuning.linear.elastic_net import Penalty, minimise
from frametune.tuning.linear.features import Floats


@dataclass(frozen=True)
class Moments:
    """Weighted means and population covariances of a design's terms and, last, the truth."""

    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, design: Design, truth: Floats, share: Floats) -> "Moments":
        centre = share @ truth
        centred = truth - centre
        with np.errstate(over="ignore", invalid="ignore"):
            mixed = design.products((share * centred)[None])
            raw = np.block([[design.gram(share), mixed.T], [mixed, share @ centred**2]])
            offset = raw[0, 1:]
            return cls(np.append(design.centre, centre) + offset, raw[1:, 1:] - np.outer(offset, offset))


def fit_least_squares(moments: Moments, penalties: Sequence[Penalty]) -> tuple[Floats, Floats]:
    """An intercept and a row of coefficients, on the original scale, for each penalty."""
    deviations = spread(moments.mean, moments.covariance.diagonal())
    varying, truth_scale = np.flatnonzero(deviations[:-1]), deviations[-1]
    coefficients = np.zeros((len(penalties), len(deviations) - 1))
    if truth_scale:
        scale = deviations[varying]
        correlation = moments.covariance[np.ix_(varying, varying)] / np.outer(scale, scale)
        slope = -moments.covariance[varying, -1] / (scale * truth_scale)
        solution = np.zeros(len(varying))
        for row, penalty in zip(coefficients, penalties, strict=True):
            scaled = Penalty(penalty.lasso / truth_scale, penalty.ridge / truth_scale)
            start = solution if penalty.lasso else np.zeros_like(solution)
            solution = minimise(correlation, slope + correlation @ start, scaled, start)
            row[varying] = solution * truth_scale / scale
    return moments.mean[-1] - coefficients @ moments.mean[:-1], coefficients
