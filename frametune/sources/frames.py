"""Any local table as a LazyFrame."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import polars as pl

from frametune.errors import unknown

Data: TypeAlias = Any
"""A Polars, pandas, Arrow or Spark table, a DuckDB relation, or a path."""


def is_spark(data: Data) -> bool:
    return type(data).__module__.startswith("pyspark.")


def open_table(
    data: Data, *, columns: Sequence[str] = (), labels: Sequence[str] = (), positive: object = None
) -> pl.LazyFrame:
    """The table, with all its columns, once those named in `columns` are known to be there."""
    table: pl.LazyFrame = data.lazy()
    names = table.collect_schema().names()
    for column in columns:
        if column not in names:
            raise unknown("column", column, names)
    return table
