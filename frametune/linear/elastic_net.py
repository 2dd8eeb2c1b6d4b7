"""The minimum of a quadratic with an elastic-net penalty.

Coordinate descent only creeps towards the answer when features are correlated. This is an active-set
method: once the signs of the coefficients are known the minimum is one linear solve, so it looks for
those signs, and ends at the exact answer wherever it started.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from frametune.linear.features import Floats

LEAST_RIDGE = 1e-10
"""Enough ridge to make the minimum unique: copies of a column then share their coefficient equally."""

_ROUNDING = 1e-14
_STAGE = 4


@dataclass(frozen=True)
class Penalty:
    """lasso * |b|_1 + ridge / 2 * |b|_2^2."""

    lasso: float
    ridge: float

    def stages(self, pull: float) -> Iterator["Penalty"]:
        """Stronger penalties to pass through, from a fit whose zero coefficients have slopes up to `pull`.

        Going straight to a weak lasso lets in many coefficients that must then leave one by one.
        """
        while self.lasso and (pull := pull / _STAGE) > _STAGE * max(self.lasso, LEAST_RIDGE):
            yield Penalty(pull, self.ridge)

    def of(self, coefficients: Floats) -> float:
        return float(self.lasso * np.abs(coefficients).sum() + self.ridge / 2 * np.square(coefficients).sum())


def minimise(curvature: Floats, slope: Floats, penalty: Penalty, start: Floats) -> Floats:
    """The b that minimises d' curvature d / 2 + slope' d + penalty(b), where d is b - start."""
    if not penalty.lasso and penalty.ridge < LEAST_RIDGE:
        return start - _shortest_solution(curvature, slope + penalty.ridge * start, penalty.ridge)
    problem = _Problem(curvature, slope, Penalty(penalty.lasso, max(penalty.ridge, LEAST_RIDGE)), start)
    return problem.solve() if penalty.lasso else start + problem.newton_step(start, np.ones_like(start))


def _shortest_solution(curvature: Floats, target: Floats, ridge: float) -> Floats:
    """Solve (curvature + ridge) b = target, leaving out the directions in which the data do not vary."""
    values, vectors = np.linalg.eigh(curvature)
    real = values > 10 * _ROUNDING * values.max(initial=0)
    solution: Floats = vectors[:, real] @ (target @ vectors[:, real] / (values[real] + ridge))
    return solution


@dataclass(frozen=True)
class _Problem:
    curvature: Floats
    slope: Floats
    penalty: Penalty
    start: Floats

    def gradient(self, at: Floats) -> Floats:
        """Of all but the lasso term."""
        return self.slope + self.curvature @ (at - self.start) + self.penalty.ridge * at

    def newton_step(self, at: Floats, signs: Floats) -> Floats:
        """The way to the minimum if every coefficient keeps its sign, and those with sign 0 stay 0."""
        active = np.flatnonzero(signs)
        system = self.curvature[np.ix_(active, active)]
        system.flat[:: len(active) + 1] += self.penalty.ridge
        gradient = self.gradient(at) + self.penalty.lasso * signs
        step = np.zeros_like(at)
        step[active] = -np.linalg.solve(system, gradient[active])
        return step

    def solve(self) -> Floats:
        """Let in the zero coefficients that pull harder than the lasso holds them, until none does."""
        best = self.descend(self.start, np.sign(self.start))
        visited = set()
        # Each round lowers the objective, so signs come round again only at the minimum.
        while (signs := np.sign(best)).astype(np.int8).tobytes() not in visited:
            visited.add(signs.astype(np.int8).tobytes())
            gradient = self.gradient(best)
            excess = np.where(signs, 0, np.abs(gradient) - self.penalty.lasso)
            # A few at a time keeps the solves small when the answer is sparse.
            entering = np.argsort(-excess, kind="stable")[: 16 + np.count_nonzero(signs) // 4]
            entering = entering[excess[entering] > _ROUNDING * min(100 * self.penalty.lasso, 1)]
            if not entering.size:
                break
            signs[entering] = -np.sign(gradient[entering])
            best = self.descend(best, signs)
        return best

    def descend(self, at: Floats, signs: Floats) -> Floats:
        """Go downhill, dropping the coefficients that reach 0, to the minimum over those that are left."""
        while signs.any():
            step = self.newton_step(at, signs)
            crossing = (at + step) * signs < 0
            if not crossing.any():
                return at + step
            if (stuck := crossing & (at == 0)).any():
                signs = np.where(stuck, 0, signs)
                continue
            reach = np.full_like(at, np.inf)
            reach[crossing] = -at[crossing] / step[crossing]
            at = self._best_stop(at, step, reach)
            signs = np.sign(at)
        return at

    def _best_stop(self, at: Floats, step: Floats, reach: Floats) -> Floats:
        """The lowest of the points where 1, 2, 4 ... coefficients have reached 0 and stayed there."""
        crossings = np.sort(reach[np.isfinite(reach)])
        lengths = np.append(crossings[2 ** np.arange(len(crossings).bit_length()) - 1], 1)[:, None]
        stops = np.where(reach <= lengths, 0, at + lengths * step)
        moves = stops - at
        slope = self.gradient(at) + self.penalty.lasso * np.sign(stops[0] + at)
        changes = (moves * (slope + (moves @ self.curvature + self.penalty.ridge * moves) / 2)).sum(axis=1)
        best: Floats = stops[changes.argmin()]
        return best
