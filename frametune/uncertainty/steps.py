"""A sweep's steps in many resamples at once. The rows are sorted once, and a resample only changes their weights."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from frametune.uncertainty.kernel import ResampledSweep

Array: TypeAlias = NDArray[Any]

_WIDE = 400
FEW_ROWS = 8_000
"""No unit is drawn over 8 times, so 16 bits count so many rows. Those add up four times as fast as floats."""


def summing(places: Array, units: Array, amounts: Array, shape: tuple[int, int]) -> Any:
    """The matrix that turns how often each unit is drawn into the sum of the amounts in each place."""
    # Laid out here, since SciPy's own conversion takes as long as a small group's product.
    order = np.argsort(places.astype(np.min_scalar_type(shape[0])), kind="stable")
    starts = np.concatenate([[0], np.bincount(places, minlength=shape[0]).cumsum()])
    if len(amounts) <= FEW_ROWS and (amounts == 1).all():
        amounts = amounts.astype(np.uint16)
    return csr_array((amounts[order], units[order], starts), shape=shape)


def _running(x: Array) -> Array:
    """The sums down each column. NumPy's own go a column at a time, which is slow when they are many."""
    if x.shape[1] < _WIDE:
        return x.cumsum(0)
    sums = x.copy()
    for above, row in pairwise(sums):
        row += above
    return sums


class Steps:
    """`rows` are the sweep's terms, and `units` says which of `width` units each is in."""

    def __init__(self, sweep: ResampledSweep, rows: pl.DataFrame, units: Array, width: int) -> None:
        self._sweep, self._units = sweep, units
        event, lowered, weights = rows["event"].to_numpy(), -rows["score"].to_numpy(), rows["weight"].to_numpy()
        levels = np.unique(lowered[event])
        self._scores, self.size = -levels, len(levels)
        self._rows = np.bincount(units, minlength=width).astype(float)
        self.cells = self.size

        self._classes = None
        if "balance" in rows:
            # A row's weight now depends on its class's total in the resample, so each row is scaled by itself.
            classes = rows["balance"].rank("dense").to_numpy() - 1
            self._classes = classes, summing(classes, units, weights, (int(classes.max()) + 1, width))
            units, width = np.arange(rows.height), rows.height
            self.cells = width

        def matrix(chosen: Array, side: Any) -> Any:
            # The last place takes the negatives that lie below every positive.
            places = np.searchsorted(levels, lowered[chosen], side)
            return summing(places, units[chosen], weights[chosen], (self.size + 1, width))

        self._positives, self._negatives = matrix(event, "left"), matrix(~event, "left")
        self._asked = {**sweep.means.waiting, **sweep.maxima.waiting}
        self._needed = {"weight"}.union(*(x.meta.root_names() for x in self._asked.values()))
        is_tied = "fp_above" in self._needed and bool(np.isin(lowered[~event], levels).any())
        self._negatives_above = matrix(~event, "right") if is_tied else None

    def __call__(self, counts: Array) -> dict[str, Array]:
        """The sweep's means and maxima, for each column of counts."""
        if not self.size:
            return dict.fromkeys(self._asked, np.full(counts.shape[1], np.nan))
        columns = self._columns(counts)
        weight = columns["weight"]
        steps = pl.DataFrame([pl.Series(name, np.broadcast_to(x, weight.shape).ravel()) for name, x in columns.items()])
        found = {}
        for series in steps.select(**self._asked):
            x = series.to_numpy().reshape(weight.shape)
            if series.name in self._sweep.maxima.waiting:
                found[series.name] = np.fmax.reduce(np.where(weight > 0, x, np.nan))
            else:
                found[series.name] = _weighted_means(x, weight)
        return found

    def _columns(self, counts: Array) -> dict[str, Array]:
        """Those that the formulas read, with a row for each step and a column for each resample."""
        scaled = counts
        if self._classes is not None:
            classes, totals = self._classes
            scaled = counts[self._units] / np.maximum(totals @ counts, np.finfo(float).tiny)[classes]
        weight = (self._positives @ scaled)[:-1]
        tp, fp = cache(lambda: _running(weight)), cache(lambda: _running(self._negatives @ scaled))
        above = self._negatives_above
        recipes: dict[str, Callable[[], Array]] = {
            "score": lambda: self._scores[:, None],
            "weight": lambda: weight,
            "rows": lambda: self._rows @ counts,
            "tp": tp,
            "tp_above": lambda: np.vstack([np.zeros_like(weight[0]), tp()[:-1]]),
            "positives": lambda: tp()[-1],
            "fp": lambda: fp()[:-1],
            "fp_above": lambda: (fp() if above is None else _running(above @ scaled))[:-1],
            "negatives": lambda: fp()[-1],
        }
        return {name: recipes[name]().astype(float, copy=False) for name in self._needed}


def _weighted_means(x: Array, weight: Array) -> Array:
    """Of each column, leaving out NaN, which is what a step that was not drawn may give."""
    missing = np.isnan(x)
    # Only the first few steps have any, as a rule, and the rest need no copy.
    last = np.flatnonzero(missing.any(1)).max(initial=0) + 1
    parts = [[np.where(missing[:last], 0, each[:last]) for each in (x, weight)], [x[last:], weight[last:]]]
    total = sum(np.einsum("ij->j", weights) for _, weights in parts)
    means: Array = sum(np.einsum("ij,ij->j", *part) for part in parts) / np.where(total > 0, total, np.nan)
    return means
