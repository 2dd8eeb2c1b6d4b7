"""Any local table as a LazyFrame."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta, timezone
from typing import Any, TypeAlias
from warnings import catch_warnings

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.columns import column
from frametune.sources.file import File
from frametune.sources.files.paths import HAND_SAVED, find_files
from frametune.sources.files.spreadsheets.grid import LINE
from frametune.sources.files.spreadsheets.inference import FILE
from frametune.sources.files.spreadsheets.saved import read_saved
from frametune.sources.files.typed import scan_typed
from frametune.sources.names import numbered_repeats, require_columns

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

    With `only` it has no others, which spares their conversion, and in a CSV file the search for their types.

    In files that people save by hand (CSV, workbooks, JSON), `columns` are matched up to spaces and letter
    case, and so are the labels in the `labels` columns, with one another and with `positive` and `classes`.
    Everything else is taken literally.
    """
    data = as_file(data) or data
    if not isinstance(data, File):
        table = _open_frame(data, columns, only)
    else:
        kind, files = find_files(data)
        if kind in HAND_SAVED:
            spellings = [label for label in (*classes, positive) if isinstance(label, str)]
            table = read_saved(data, files, columns=columns, labels=labels, spellings=spellings, only=only).table()
        else:
            table = scan_typed(data, kind, files, columns)
    require_columns(columns, table.collect_schema().names())
    return table.select(map(column, dict.fromkeys(columns))) if only else table


def as_file(data: Data) -> File | None:
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return File(paths)
    return data if isinstance(data, File) else None


def with_text_as_written(data: Data, names: Sequence[str]) -> Data:
    """A hand-saved file that keeps these columns as text, whatever they look like. None for other data."""
    file = as_file(data)
    return replace(file, text=[*file.text, *names]) if file and find_files(file)[0] in HAND_SAVED else None


def column_names(file: File, columns: Sequence[str] = ()) -> list[str]:
    """The names that `open_table` gives a file's columns, without the search for all their types."""
    kind, paths = find_files(file)
    if kind not in HAND_SAVED:
        return scan_typed(file, kind, paths, columns).collect_schema().names()
    with catch_warnings(action="ignore"):
        return read_saved(file, paths, columns=columns, only=True).cells.drop(FILE, LINE).collect_schema().names()


def _open_frame(data: Data, columns: Sequence[str], only: bool) -> pl.LazyFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy()
    if _comes_from(data, "duckdb") and hasattr(data, "project"):
        from frametune.sources.relations import scan_relation

        return scan_relation(data, columns)
    import pyarrow as pa

    from frametune.sources.arrow import from_arrow, scan_dataset

    if _comes_from(data, "pandas") and hasattr(data, "columns"):
        # A named index, as set_index and groupby leave, holds data; an unnamed one is only row numbers.
        levels = [at for at, name in enumerate(data.index.names) if name is not None and name not in data.columns]
        frame = data.reset_index(levels, allow_duplicates=True) if levels else data
        places = _places([str(name) for name in frame.columns], columns, only)
        series = {name: frame.iloc[:, at] for name, at in places.items()}
        table = from_arrow(pa.table({name: _from_series(values) for name, values in series.items()}), columns)
        return table.cast({name: pl.Enum(bands) for name, values in series.items() if (bands := _bands(values))})
    if _comes_from(data, "pyarrow") and hasattr(data, "scanner"):
        return scan_dataset(data, columns)
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        rows = pa.table(data)
        places = _places(rows.column_names, columns, only)
        return from_arrow(pa.table({name: rows.column(at) for name, at in places.items()}), columns)
    raise FrametuneError(
        f"Cannot read a table from a {type(data).__name__}. Pass a Polars, pandas or Arrow table, a DuckDB "
        "relation, a path, a list of paths or an ft.File."
    )


def _comes_from(data: Data, package: str) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(data).__mro__)


def _places(names: list[str], columns: Sequence[str], only: bool) -> dict[str, int]:
    """Where each column to convert is."""
    places = {name: at for at, name in numbered_repeats(dict(enumerate(names)), columns, "The table").items()}
    require_columns(columns, list(places))
    return {name: places[name] for name in columns} if only else places


def _from_series(series: Any) -> Any:
    """The values as an Arrow array."""
    import pandas as pd
    import pyarrow as pa

    if bands := _bands(series):
        series = series.cat.rename_categories(bands)
    elif series.dtype == "category" and series.cat.categories.inferred_type in ("datetime64", "datetime", "period"):
        series = series.astype(series.cat.categories.dtype)
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    elif isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    elif isinstance(series.dtype, pd.DatetimeTZDtype):
        series = _in_named_zone(series)
    elif series.dtype == object and pd.api.types.infer_dtype(series) == "datetime":
        # Arrow would put every row in the zone of the first.
        zones = {repr(time.tzinfo) for time in series.dropna()}
        if len(zones) > 1:
            series = series.astype("string") if "None" in zones else pd.to_datetime(series, utc=True)
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        # Objects of several types have only their text in common.
        return pa.array(
            [str(value).encode(errors="replace") for value in series], pa.string(), series.isna().to_numpy()
        )


def _bands(series: Any) -> list[str]:
    """The bands of pd.cut, in their own order."""
    is_cut = series.dtype == "category" and series.cat.categories.dtype.name == "interval"
    return [str(band) for band in series.cat.categories] if is_cut else []


def _in_named_zone(times: Any) -> Any:
    """Arrow has no offsets with seconds, and goes by the abbreviation of a local or fixed zone."""
    kind, offset = type(times.dt.tz).__name__, times.dt.tz.utcoffset(None) or timedelta(0)
    if kind == "tzlocal" or offset % timedelta(minutes=1):
        return times.dt.tz_localize(None)
    return times.dt.tz_convert(timezone(offset)) if kind in ("tzoffset", "timezone") else times
