"""Penalised logistic regression by proximal Newton steps.

Logits have one row for two classes (the second class against the first), or else a row per class.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import special

from frametune.errors import warn
from frametune.linear.design import Design, spread
from frametune.linear.elastic_net import LEAST_RIDGE, Penalty, minimise
from frametune.linear.features import Floats

_MOST_STEPS = 200
_CONVERGED = 1e-19
_NEGLIGIBLE = 1e-20
# The curvature of the log loss changes by a factor of about exp(d) at most when the logits move by d.
_SAFE_MOVE = 0.3
_STALE_MOVE = 0.1


def probabilities(logits: Floats) -> Floats:
    """A row for each class."""
    if len(logits) == 1:
        return _logistic(np.vstack([-logits, logits]))
    return np.asarray(special.softmax(logits, axis=0))


class LogisticPath:
    """Fits to one set of rows, each of which starts from the one before."""

    def __init__(self, design: Design, labels: NDArray[np.intp], share: Floats) -> None:
        """`labels` number the classes from 0, and `share` is each row's part of the total weight."""
        self._design, self._labels, self._share = design, labels, share
        with np.errstate(over="ignore", invalid="ignore"):
            gram = design.gram(share)
            deviations = spread(design.centre + gram[0, 1:], gram.diagonal()[1:] - gram[0, 1:] ** 2)
        # Parameters are an intercept and standardised coefficients; this takes them to the design's scale.
        self._unscale = np.append(1, 1 / np.where(deviations, deviations, np.inf))

        prior = np.log(np.bincount(labels, share))
        self._base_rates = np.diff(prior) if len(prior) == 2 else prior - prior.mean()
        self._parameters = np.pad(self._base_rates[:, None], [(0, 0), (0, len(deviations))])
        self._logits = self._logits_of(self._parameters)
        self._gradient = self._measure_gradient()
        self._moved = np.inf

    def fit(self, penalty: Penalty) -> tuple[Floats, Floats]:
        """An intercept and a row of coefficients, on the original scale, for each row of logits."""
        self._converge(Penalty(penalty.lasso, max(penalty.ridge, LEAST_RIDGE)))
        if penalty == Penalty(0, 0) and self._is_separated():
            warn(
                "The features separate the classes, in all rows or some, so without a penalty the "
                "coefficients have no finite best value. They were cut short. Use a penalty above 0."
            )
        coefficients = (self._parameters * self._unscale)[:, 1:]
        if not coefficients.any():
            # Between classes of equal weight, rounding left over from earlier fits would pick the winner.
            return self._base_rates, coefficients
        intercepts = self._parameters[:, 0] - coefficients @ self._design.centre
        return intercepts - (intercepts.mean() if len(intercepts) > 1 else 0), coefficients

    def _converge(self, penalty: Penalty) -> None:
        pull = np.abs(self._gradient[:, 1:][self._parameters[:, 1:] == 0]).max(initial=0)
        for stage in penalty.stages(pull):
            self._improve(stage)
        if not any(self._improve(penalty) for _ in range(_MOST_STEPS)):
            warn(f"The logistic fit did not converge in {_MOST_STEPS} steps. Use a larger penalty.")

    def _improve(self, penalty: Penalty) -> bool:
        """Take a step, or say that the fit has converged."""
        if self._moved > _STALE_MOVE:
            self._measure_curvature()
        step = self._newton_step(self._gradient, penalty)
        flat = step.T.ravel()
        if flat @ self._curvature @ flat <= _CONVERGED * self._curvature.diagonal().max():
            return True
        move = self._logits_of(step)
        length = self._step_length(step, move, penalty)
        self._parameters += length * step
        self._logits += length * move
        self._moved += length * _largest(move)
        self._gradient = self._measure_gradient()
        return False

    def _logits_of(self, parameters: Floats) -> Floats:
        return self._design.combine(parameters * self._unscale)

    def _measure_gradient(self) -> Floats:
        # The true class's error is the others' probability: 1 - p would round away in a confident fit.
        if len(self._logits) == 1:
            sign = 1 - 2.0 * self._labels
            errors = sign * _logistic(sign * self._logits)
        else:
            errors, truth = probabilities(self._logits), (self._labels, np.arange(len(self._labels)))
            errors[truth] = 0
            errors[truth] = -errors.sum(axis=0)
        gradient: Floats = self._design.products(errors * self._share) * self._unscale
        return gradient

    def _measure_curvature(self) -> None:
        """The Hessian, ordered by term and then by class, and what is left when intercepts adjust freely."""
        count, width = self._parameters.shape
        chances, unscale = probabilities(self._logits), np.outer(self._unscale, self._unscale)
        blocks = np.zeros((width, count, width, count))
        for one, other in combinations(range(len(chances)), 2):
            gram = self._design.gram(self._share * chances[one] * chances[other]) * unscale
            blocks[:, one, :, one] += gram
            if count > 1:
                blocks[:, other, :, other] += gram
                blocks[:, one, :, other] = blocks[:, other, :, one] = -gram
        self._curvature = blocks.reshape(width * count, -1)
        mixed = self._curvature[:count, count:]
        self._intercept_inverse = np.linalg.pinv(self._curvature[:count, :count], 1e-14, hermitian=True)
        self._intercept_shift = self._intercept_inverse @ mixed
        self._reduced = self._curvature[count:, count:] - mixed.T @ self._intercept_shift
        self._moved = 0.0

    def _newton_step(self, gradient: Floats, penalty: Penalty) -> Floats:
        start = self._parameters[:, 1:].T.ravel()
        slope = gradient[:, 1:].T.ravel() - gradient[:, 0] @ self._intercept_shift
        step = minimise(self._reduced, slope, penalty, start) - start
        intercepts = -self._intercept_inverse @ gradient[:, 0] - self._intercept_shift @ step
        return np.append(intercepts, step).reshape(-1, len(intercepts)).T

    def _step_length(self, step: Floats, move: Floats, penalty: Penalty) -> float:
        """Halve the step until it lowers the objective, or is short enough to be sure to."""
        length, largest = 1.0, _largest(move)
        if largest > _SAFE_MOVE:
            before = self._objective(self._parameters, self._logits, penalty)
            while length * largest > _SAFE_MOVE:
                after = self._objective(self._parameters + length * step, self._logits + length * move, penalty)
                if after <= before:
                    break
                length /= 2
        return length

    def _objective(self, parameters: Floats, logits: Floats, penalty: Penalty) -> float:
        if len(logits) == 1:
            against = (1 - 2.0 * self._labels) * logits[0]
            losses = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
        else:
            losses = special.logsumexp(logits - np.take_along_axis(logits, self._labels[None], 0), axis=0)
        return float((self._share * losses).sum()) + penalty.of(parameters[:, 1:])

    def _is_separated(self) -> bool:
        """Whether only the least ridge holds the logits back: without its pull they would move on."""
        pull = LEAST_RIDGE * self._parameters
        pull[:, 0] = 0
        step = self._newton_step(self._gradient - pull, Penalty(0, LEAST_RIDGE))
        move, chances = self._logits_of(step), probabilities(self._logits)
        move = np.vstack([np.zeros_like(move), move]) if len(move) == 1 else move
        # A far outlier's logits swing with the least step, but its probabilities are 0 and 1 already.
        return bool(np.ma.masked_where(chances < _NEGLIGIBLE, move).ptp(axis=0).max() > _SAFE_MOVE)


def _logistic(logits: Floats) -> Floats:
    """As scipy.special.expit, which takes four times as long."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-logits)))


def _largest(move: Floats) -> float:
    return float(np.abs(move).max() if len(move) == 1 else np.ptp(move, axis=0).max())
