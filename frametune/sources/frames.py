"""Any local table as a LazyFrame."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias
from warnings import catch_warnings

import polars as pl

from frametune.errors import FrametuneError, unknown
from frametune.metrics.columns import column
from frametune.sources.file import File
from frametune.sources.grid import LINE
from frametune.sources.inference import FILE
from frametune.sources.paths import HAND_SAVED, find_files
from frametune.sources.saved import read_saved
from frametune.sources.typed import scan_typed

Data: TypeAlias = Any
"""A Polars, pandas, Arrow or Spark table, a DuckDB relation, or a path."""


def is_spark(data: Data) -> bool:
    return _comes_from(data, "pyspark")


def open_table(
    data: Data,
    *,
    columns: Sequence[str] = (),
    labels: Sequence[str] = (),
    positive: object = None,
    classes: Sequence[object] = (),
    only: bool = False,
) -> pl.LazyFrame:
    """The table, once the columns named in `columns` are known to be there.

    With `only` it has no others, which spares a CSV file the search for their types.

    In files that people save by hand (CSV, workbooks, JSON), `columns` are matched up to spaces and letter
    case, and so are the labels in the `labels` columns, with one another and with `positive` and `classes`.
    Everything else is taken literally.
    """
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        data = File(paths)
    if not isinstance(data, File):
        table = _open_frame(data, columns)
    else:
        kind, files = find_files(data)
        if kind in HAND_SAVED:
            spellings = [label for label in (*classes, positive) if isinstance(label, str)]
            table = read_saved(data, files, columns=columns, labels=labels, spellings=spellings, only=only).table()
        else:
            table = scan_typed(data, kind, files, columns)
    names = table.collect_schema().names()
    for name in columns:
        if name not in names:
            raise unknown("column", name, names, taken=columns)
    return table.select(map(column, dict.fromkeys(columns))) if only else table


def column_names(file: File, columns: Sequence[str] = ()) -> list[str]:
    """The names that `open_table` gives a file's columns, without the search for all their types."""
    kind, paths = find_files(file)
    if kind not in HAND_SAVED:
        return scan_typed(file, kind, paths, columns).collect_schema().names()
    with catch_warnings(action="ignore"):
        return read_saved(file, paths, columns=columns, only=True).cells.drop(FILE, LINE).collect_schema().names()


def _open_frame(data: Data, columns: Sequence[str]) -> pl.LazyFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy()
    if _comes_from(data, "duckdb") and hasattr(data, "project"):
        from frametune.sources.relations import scan_relation

        return scan_relation(data, columns)
    if _comes_from(data, "pandas") and hasattr(data, "columns"):
        return _from_pandas(data).lazy()
    if _comes_from(data, "pyarrow") and hasattr(data, "scanner"):
        return pl.scan_pyarrow_dataset(data)
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return pl.DataFrame(data).lazy()
    raise FrametuneError(
        f"Cannot read a table from a {type(data).__name__}. Pass a Polars, pandas or Arrow table, a DuckDB "
        "relation, a path, a list of paths or an ft.File."
    )


def _comes_from(data: Data, package: str) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(data).__mro__)


def _from_pandas(frame: Any) -> pl.DataFrame:
    # A named index, as set_index and groupby leave, holds data; an unnamed one is only row numbers.
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    for name in names:
        if names.count(name) > 1:
            raise FrametuneError(f"The table has {names.count(name)} columns named {name!r}. Rename them.")
    return pl.DataFrame([_from_series(frame.iloc[:, at]).alias(name) for at, name in enumerate(names)])


def _from_series(series: Any) -> pl.Series:
    import pandas as pd
    import pyarrow as pa

    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    elif isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    elif isinstance(series.dtype, pd.CategoricalDtype) and series.cat.categories.dtype.name == "interval":
        # The bands of pd.cut, kept in their own order.
        bands = [str(band) for band in series.cat.categories]
        return pl.Series(pa.array(series.cat.rename_categories(bands))).cast(pl.Enum(bands))
    try:
        return pl.Series(pa.array(series, from_pandas=True))
    except (pa.ArrowException, OverflowError):
        # Objects of several types have only their text in common.
        return pl.Series(pa.array(series.astype("string"), from_pandas=True))
