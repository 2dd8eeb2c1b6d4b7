"""Every call that Polars marks unstable and that has no stable match, so that an upgrade is mended here."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl
from polars import Int128, UInt128, dtype_of, pipe_with_dtype, scan_lines, scan_pyarrow_dataset
from polars.io.plugins import register_io_source

__all__ = [
    "Int128",
    "UInt128",
    "batches_of",
    "dtype_of",
    "edges_reached",
    "is_row_wise",
    "mapped",
    "pipe_with_dtype",
    "place_of_largest",
    "register_io_source",
    "scan_lines",
    "scan_pyarrow_dataset",
]


def edges_reached(values: pl.Expr, edges: Sequence[float]) -> pl.Expr:
    """How many of the ascending, distinct edges each value is at least. `search_sorted` would not stream."""
    return values.bin_intervals(edges, labels=False)


def place_of_largest(values: Sequence[pl.Expr]) -> pl.Expr:
    """Which of the columns is largest in each row, and the first in a tie. A list is slower than an array."""
    return pl.concat_arr(values).arr.arg_max()


def mapped(values: pl.Expr, function: Callable[[pl.Series], pl.Series]) -> pl.Expr:
    """The values through a function that treats each by itself and keeps their type."""
    return values.map_batches(function, return_dtype=pl.self_dtype(), is_elementwise=True)


def batches_of(rows: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    return rows.collect_batches(chunk_size=size)


def is_row_wise(values: pl.Expr, schema: pl.Schema) -> bool:
    keeps_rows = values.meta.is_length_preserving(schema=schema) or values.meta.is_scalar(schema=schema)
    return keeps_rows and values.meta.is_row_separable(schema=schema)
