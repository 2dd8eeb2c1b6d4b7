"""Strata as one number per row, such that dealing the rows out in its order balances all of them."""

from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from frametune import unstable
from frametune.folds.splitmix import CACHE_SIZED, draws, substream

Codes: TypeAlias = NDArray[np.integer[Any]]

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
            is_amount = column.dtype.is_numeric() or column.dtype.is_temporal()
            if not (is_amount and column.head(1000).n_unique() > _MOST_NUMERIC_LABELS):
                codes = codes_of([column])
                if not is_amount or codes.max() < _MOST_NUMERIC_LABELS:
                    labels.append((codes, True))
                    continue
            bins.append((_quantile_bins(column), False))
            if column.dtype.is_integer():
                values.append((codes_of([column]), True))
        self._levels = [*labels, *bins, *values]

    def codes(self, seed: int) -> Codes:
        """Labels are put in random order, or the rows of tiny strata would be dealt alike for every seed."""
        combined: Codes = np.zeros(self._rows, np.uint8)
        for depth, (codes, is_label) in enumerate(self._levels):
            count = int(codes.max()) + 1
            if is_label:
                order = np.argsort(draws(substream(seed, depth), count), kind="stable")
                codes = look_up(order, codes)
            if depth:
                codes = pl.Series(combined.astype(np.uint64) * count + codes).rank("dense").to_numpy() - 1
            combined = codes
        return combined


def codes_of(columns: list[pl.Series]) -> Codes:
    """Number the distinct rows from 0 in order of appearance. Null is a value like any other."""
    if len(columns) == 1 and (small := _as_small_numbers(columns[0])) is not None:
        seen = pl.Series(small).unique(maintain_order=True).to_numpy()
        numbers = np.zeros(int(seen.max()) + 1, np.uint32)
        numbers[seen] = np.arange(len(seen))
        return look_up(numbers, small)
    rows = pl.DataFrame({f"column_{position}": column for position, column in enumerate(columns)})
    distinct = rows.unique(maintain_order=True).with_row_index("code")
    numbered = rows.join(distinct, on=rows.columns, how="left", nulls_equal=True, maintain_order="left")
    return numbered["code"].to_numpy()


def look_up(table: Codes, positions: Codes) -> Codes:
    """`table[positions]` in the narrowest type. In pieces, since NumPy widens the positions to 64 bits."""
    table = table.astype(np.min_scalar_type(table.max()))
    found = np.empty(len(positions), table.dtype)
    for start in range(0, len(positions), CACHE_SIZED):
        found[start : start + CACHE_SIZED] = table.take(positions[start : start + CACHE_SIZED])
    return found


def _as_small_numbers(column: pl.Series) -> Codes | None:
    """The usual labels can index an array, which is much faster than a join."""
    column = column.cast(pl.UInt8) if column.dtype == pl.Boolean else column.to_physical()
    if column.null_count() or not column.dtype.is_integer() or column.dtype in (unstable.Int128, unstable.UInt128):
        return None
    numbers = column.to_numpy()
    return numbers if numbers.min() >= 0 and numbers.max() < 2**16 else None


def _quantile_bins(column: pl.Series) -> Codes:
    """Quartiles, or twenty bins if there are rows enough. Ties share a bin, and nulls have their own."""
    ordered = column.drop_nulls().sort()
    count = 20 if len(ordered) >= _ROWS_FOR_FINE_BINS else 4
    tops = ordered.gather([(len(ordered) * step - 1) // count for step in range(1, count)])
    bins = tops.search_sorted(column, side="left").to_numpy()
    return np.where(column.is_null().to_numpy(), count, bins).astype(np.uint32)
