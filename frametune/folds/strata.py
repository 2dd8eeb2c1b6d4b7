"""Strata as one number per row, such that dealing the rows out in its order balances all of them."""

from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from frametune.folds.splitmix import draws, substream

Codes: TypeAlias = NDArray[np.uint32]

_MOST_NUMERIC_LABELS = 20
_ROWS_FOR_FINE_BINS = 400


class Strata:
    """Labels come first, then the quantile bins of numbers, then the exact value of whole numbers.

    The last makes it unnecessary to guess whether many whole numbers are classes or amounts.
    """

    def __init__(self, columns: list[pl.Series], rows: int) -> None:
        self._rows = rows
        labels, bins, values = [], [], []
        for column in columns:
            if column.dtype.is_float():
                column = column.fill_nan(None)
            if (column.dtype.is_numeric() or column.dtype.is_temporal()) and _has_many_values(column):
                bins.append((_quantile_bins(column), False))
                if column.dtype.is_integer():
                    values.append((codes_of([column]), True))
            else:
                labels.append((codes_of([column]), True))
        self._levels = [*labels, *bins, *values]

    def codes(self, seed: int) -> Codes:
        """Labels are put in random order, or the rows of tiny strata would be dealt alike for every seed."""
        combined = np.zeros(self._rows, np.uint32)
        for depth, (codes, is_label) in enumerate(self._levels):
            count = int(codes.max()) + 1
            if is_label:
                codes = np.argsort(draws(substream(seed, depth), count)).astype(np.uint32).take(codes)
            if depth:
                codes = pl.Series(combined.astype(np.uint64) * count + codes).rank("dense").to_numpy() - 1
            combined = codes
        return combined


def codes_of(columns: list[pl.Series]) -> Codes:
    """Number the distinct rows from 0 in order of appearance. Null is a value like any other."""
    rows = pl.DataFrame({f"column_{position}": column for position, column in enumerate(columns)})
    distinct = rows.unique(maintain_order=True).with_row_index("code")
    numbered = rows.join(distinct, on=rows.columns, how="left", nulls_equal=True, maintain_order="left")
    return numbered["code"].to_numpy()


def _has_many_values(column: pl.Series) -> bool:
    return any(part.n_unique() > _MOST_NUMERIC_LABELS for part in [column.head(1000), column])


def _quantile_bins(column: pl.Series) -> Codes:
    """Quartiles, or twenty bins if there are rows enough. Ties share a bin, and nulls have their own."""
    ordered = column.drop_nulls().sort()
    count = 20 if len(ordered) >= _ROWS_FOR_FINE_BINS else 4
    tops = ordered.gather([(len(ordered) * step - 1) // count for step in range(1, count)])
    bins = tops.search_sorted(column, side="left").to_numpy()
    return np.where(column.is_null().to_numpy(), count, bins).astype(np.uint32)
