"""Decides, fold by fold, which candidates are still worth fitting."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from frametune.linear.features import Floats

MIN_FOLDS = 3
_CONFIDENCE = 0.95


def next_round(losses: Floats, fitted: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The (candidate, fold) positions to fit next; none when the race is over. Lower losses are better.

    The race is replayed from its start each time. So an interrupted one ends as it would have, and
    when a leader fails on a late fold (its loss is NaN), those that it had beaten come back.
    """
    folds = losses.shape[1]
    racing = np.flatnonzero(~(fitted & ~np.isfinite(losses)).any(axis=1))
    for seen in range(2 if folds < 10 else 3, folds + 1):
        # A lone survivor has nobody left to beat, so its folds can be fitted side by side.
        missing = np.argwhere(~fitted[racing, : seen if len(racing) > 1 else folds])
        if len(missing):
            return [(int(racing[candidate]), int(fold)) for candidate, fold in missing]
        racing = racing[survivors(losses[racing, :seen])]
    return []


def survivors(losses: Floats) -> NDArray[np.intp]:
    """The candidates that the leader has not clearly beaten.

    The noise is the residual of a two-way analysis of variance, candidates by folds. Hopeless candidates
    inflate it, so it is estimated again without them until nobody else drops out.

    >>> survivors(np.array([[1.0, 2.1, 1.5], [1.1, 2.0, 1.5], [3.0, 4.1, 3.4]]))
    array([0, 1])
    """
    kept = np.arange(len(losses))
    while len(kept) > 1:
        table = losses[kept]
        means, folds = table.mean(axis=1), table.shape[1]
        residuals = table - means[:, None] - table.mean(axis=0) + table.mean()
        freedom = (len(kept) - 1) * (folds - 1)
        margin = stats.t.ppf(_CONFIDENCE, freedom) * np.sqrt(2 * (residuals**2).sum() / freedom / folds)
        # One pooled variance understates an erratic candidate's noise, so it must also lose most folds.
        loses_most = (table > table[means.argmin()]).mean(axis=1) > 0.5
        beaten = (means - means.min() > margin) & loses_most
        if not beaten.any():
            break
        kept = kept[~beaten]
    return kept
