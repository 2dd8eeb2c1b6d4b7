"""A whole grid of penalties and mixtures for little more than the cost of one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from frametune.errors import FrametuneError
from frametune.linear.blocks import each, row_blocks
from frametune.linear.design import Design
from frametune.linear.elastic_net import Penalty
from frametune.linear.encoding import Encoding
from frametune.linear.estimators import LinearReg, LogisticReg, checked_penalty
from frametune.linear.features import Column, Floats, read_columns, take
from frametune.linear.least_squares import LeastSquaresPath, Moments
from frametune.linear.logistic import LogisticPath, probabilities
from frametune.linear.observations import Observations
from frametune.tuning.models.shortcut import Estimator, Fold, Params, Prediction, Shortcut

_PREDICTIONS_AT_ONCE = 4_000_000

Predictor: TypeAlias = Callable[[Floats, Floats], Floats]
"""The held-out rows' linear predictors for some intercepts and rows of coefficients."""


@dataclass(frozen=True)
class _Whole:
    """What the folds of a regression share: every training row's part in the moments."""

    encoding: Encoding
    moments: Moments
    share: Floats


class LinearShortcut(Shortcut):
    """Prepares a fold's rows once, and then goes from strong penalties to weak ones."""

    in_process = True

    @staticmethod
    def varies(model: Estimator) -> set[str]:
        return {"penalty", "mixture"} if type(model) in (LinearReg, LogisticReg) else set()

    def predict(self, fold: Fold, candidates: Sequence[Params]) -> Iterator[tuple[int, Prediction | Exception]]:
        penalties = {}
        for position, candidate in enumerate(candidates):
            try:
                penalties[position] = checked_penalty(**{**self.model.get_params(), **candidate})
            except FrametuneError as error:
                yield position, error
        order = sorted(penalties, key=lambda position: _path_order(penalties[position]))
        route = self._classify if isinstance(self.model, LogisticReg) else self._regress
        yield from zip(order, route(fold, [penalties[position] for position in order]), strict=True)

    def _regress(self, fold: Fold, penalties: list[Penalty]) -> Iterator[Prediction]:
        moments, predictor = self._by_subtraction(fold) or self._from_rows(fold)
        for estimates in _predictions(LeastSquaresPath(moments), penalties, predictor, len(fold.held_out)):
            yield Prediction(estimates[0])

    def _classify(self, fold: Fold, penalties: list[Penalty]) -> Iterator[Prediction]:
        observations = self._observations(fold)
        classes, labels = observations.labels()
        encoding = Encoding.learn(observations.columns, observations.share, classes=len(classes))
        path = LogisticPath(encoding.design(observations.columns), labels, observations.share)
        size = len(fold.held_out) * len(classes)
        for logits in _predictions(path, penalties, self._predictor(encoding, fold), size):
            scores = probabilities(logits).T
            yield Prediction(classes[scores.argmax(axis=1)], scores, classes)

    def _from_rows(self, fold: Fold) -> tuple[Moments, Predictor]:
        observations = self._observations(fold)
        encoding = Encoding.learn(observations.columns, observations.share)
        return Moments.of_observations(observations, encoding), self._predictor(encoding, fold)

    def _by_subtraction(self, fold: Fold) -> tuple[Moments, Predictor] | None:
        """The moments of all rows less those held out, so that only the held-out rows are read."""
        if not fold.fits_the_rest or (whole := self._whole) is None:
            return None
        blocks, terms = row_blocks(len(fold.held_out)), len(whole.encoding.terms)
        designs: dict[int, Design] = {}

        def read(block: slice) -> Moments:
            rows = fold.held_out[block]
            design = designs[block.start] = whole.encoding.design(self._columns, rows)
            return Moments.of(design, self.training.truth[rows], whole.share[rows], whole.moments.centre[-1])

        def predictor(intercepts: Floats, slopes: Floats) -> Floats:
            coefficients = np.column_stack([intercepts + slopes @ whole.encoding.centre, slopes])
            estimates = np.empty((len(intercepts), len(fold.held_out)))

            def fill(block: slice) -> None:
                designs[block.start].combine(coefficients, out=estimates[:, block])

            list(each(fill, blocks, terms=terms))
            return estimates

        moments = whole.moments.without(Moments.total(each(read, blocks, terms=terms)))
        return None if moments is None else (moments, predictor)

    def _predictor(self, encoding: Encoding, fold: Fold) -> Predictor:
        columns = take(self._columns, fold.held_out)
        return lambda intercepts, slopes: encoding.predict(columns, intercepts, encoding.in_term_order(slopes))

    def _observations(self, fold: Fold) -> Observations:
        return Observations.of(take(self._columns, fold.fit), self.training.truth[fold.fit], fold.weight)

    @cached_property
    def _columns(self) -> list[Column]:
        return read_columns(self.training.features.frame)

    @cached_property
    def _whole(self) -> _Whole | None:
        """None if the folds cannot share: each has its own mean to fill in for a missing number, and
        leaves out the levels that only rows of weight 0 have."""
        try:
            observations = Observations.of(self._columns, self.training.truth, self.training.weight)
            encoding = Encoding.learn(observations.columns, observations.share)
            if encoding.fills_gaps or len(observations.truth) < len(self.training.truth):
                return None
            return _Whole(encoding, Moments.of_observations(observations, encoding), observations.share)
        except FrametuneError:
            return None  # A fold's own rows may be fine, and if not they raise this again.


def _path_order(penalty: Penalty) -> tuple[float, float]:
    """By mixture, and within it from the strongest penalty down: each fit starts close to its answer."""
    total = penalty.lasso + penalty.ridge
    return round(penalty.lasso / total, 9) if total else 1, -total


def _predictions(
    path: LeastSquaresPath | LogisticPath, penalties: list[Penalty], predictor: Predictor, size: int
) -> Iterator[NDArray[Any]]:
    """Each penalty's linear predictors, which hold about `size` numbers. One product serves many."""
    count = max(_PREDICTIONS_AT_ONCE // size, 1)
    for start in range(0, len(penalties), count):
        intercepts, slopes = zip(*map(path.fit, penalties[start : start + count]), strict=True)
        yield from np.split(predictor(np.concatenate(intercepts), np.vstack(slopes)), len(slopes))
