"""The design matrix, kept so that a text column costs the same however many levels it has."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from frametune.errors import FrametuneError
from frametune.linear.blocks import each, row_blocks
from frametune.linear.features import Floats

_ROWS_IN_CACHE = 2048
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Design:
    """A column of ones, the numbers less their means, and then the indicators of text levels.

    Columns are stored as rows. `centre` is what was taken from each column after the ones.
    """

    dense: Floats
    indicators: sparse.csr_array | None
    centre: Floats

    def combine(self, coefficients: Floats, *, out: Floats | None = None) -> Floats:
        """A sum of the columns for each row of `coefficients`."""
        combined = np.empty((len(coefficients), self.dense.shape[1])) if out is None else out
        of_dense, of_levels = np.hsplit(coefficients, [len(self.dense)])
        list(self._in_blocks(lambda rows: np.matmul(of_dense, self.dense[:, rows], out=combined[:, rows])))
        if self.indicators is not None:
            combined += of_levels @ self.indicators
        return combined

    def products(self, values: Floats) -> Floats:
        """The dot product of each row of `values` with each column."""
        products = reduce(np.add, self._in_blocks(lambda rows: values[:, rows] @ self.dense[:, rows].T))
        if self.indicators is None:
            return products
        return np.hstack([products, (self.indicators @ values.T).T])

    def gram(self, weight: Floats) -> Floats:
        """The weighted dot product of each column with each other."""
        gram = reduce(np.add, self._in_blocks(lambda rows: _gram(self.dense[:, rows], weight[rows])))
        if self.indicators is None:
            return gram
        weighted = self.indicators.multiply(weight).tocsr()
        mixed = np.column_stack([weighted @ column for column in self.dense])
        return np.block([[gram, mixed.T], [mixed, (weighted @ self.indicators.T).toarray()]])

    def _in_blocks(self, work: Callable[[slice], Floats]) -> Iterator[Floats]:
        return each(work, row_blocks(self.dense.shape[1]), terms=len(self.dense))


def _gram(columns: Floats, weight: Floats) -> Floats:
    gram = np.zeros((len(columns), len(columns)))
    with np.errstate(over="ignore", invalid="ignore"):
        if weight.min() == weight.max():
            return gram + float(weight[0]) * (columns @ columns.T)
        for start in range(0, len(weight), _ROWS_IN_CACHE):
            rows = slice(start, start + _ROWS_IN_CACHE)
            weighted = columns[:, rows] * np.sqrt(weight[rows])
            gram += weighted @ weighted.T
    return gram


def spread(mean: Floats, variance: Floats) -> Floats:
    """Standard deviations, with 0 for a column that varies by rounding alone."""
    if not np.isfinite(variance).all():
        raise FrametuneError("Some values are too large to square (beyond 1e150). Rescale their column.")
    deviation = np.sqrt(np.maximum(variance, 0))
    return np.where(deviation > _ROUNDING * np.abs(mean), deviation, 0)
