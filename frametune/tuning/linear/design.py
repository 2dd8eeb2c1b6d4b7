"""The design matrix, kept so that a text column costs the same however many levels it has."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from frametune.errors import FrametuneError
from frametune.tuning.linear.features import Floats

_ROWS_IN_CACHE = 2048
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Design:
    """A column of ones, the numbers less their means, and then the indicators of text levels.

    Columns are stored as rows. `centre` is what was taken from each column after the ones.
    """

    dense: Floats
    indicators: sparse.csr_array
    centre: Floats

    def combine(self, coefficients: Floats) -> Floats:
        """A sum of the columns for each row of `coefficients`."""
        combined: Floats = coefficients[:, : len(self.dense)] @ self.dense
        if self.indicators.nnz:
            combined += coefficients[:, len(self.dense) :] @ self.indicators
        return combined

    def products(self, values: Floats) -> Floats:
        """The dot product of each row of `values` with each column."""
        return np.hstack([values @ self.dense.T, (self.indicators @ values.T).T])

    def gram(self, weight: Floats) -> Floats:
        """The weighted dot product of each column with each other."""
        gram = np.zeros((len(self.dense), len(self.dense)))
        if weight.min() == weight.max():
            gram += weight[0] * (self.dense @ self.dense.T)
        else:
            for start in range(0, len(weight), _ROWS_IN_CACHE):
                rows = slice(start, start + _ROWS_IN_CACHE)
                block = self.dense[:, rows] * np.sqrt(weight[rows])
                gram += block @ block.T
        if not self.indicators.nnz:
            return gram
        weighted = self.indicators.multiply(weight).tocsr()
        mixed = np.column_stack([weighted @ column for column in self.dense])
        return np.block([[gram, mixed.T], [mixed, (weighted @ self.indicators.T).toarray()]])


def spread(mean: Floats, variance: Floats) -> Floats:
    """Standard deviations, with 0 for a column that varies by rounding alone."""
    if not np.isfinite(variance).all():
        raise FrametuneError("Some values are too large to square (beyond 1e150). Rescale their column.")
    deviation = np.sqrt(np.maximum(variance, 0))
    return np.where(deviation > _ROUNDING * np.abs(mean), deviation, 0)
