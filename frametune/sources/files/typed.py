"""Files that record their columns' types: Parquet, Arrow and DuckDB. They are taken literally."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.columns import column
from frametune.sources.faults import reading, unreadable
from frametune.sources.file import File
from frametune.sources.files.paths import Kind, partitions


def scan_typed(file: File, kind: Kind, paths: list[Path], columns: Sequence[str]) -> pl.LazyFrame:
    """The files as one table, with the columns of their hive folders."""
    scans, schemas, native = {}, {}, set()
    for path in paths:
        with reading(path, kind.name.title()):
            scan = _scan_without_polars(file, kind, path, columns)
            if scan is None:
                native.add(path)
                reader = pl.scan_parquet if kind is Kind.PARQUET else pl.scan_ipc
                scan = reader(path, glob=False, hive_partitioning=False)
            scans[path], schemas[path] = scan, scan.collect_schema()
    folders = _folder_columns(paths)
    parts = {}
    for (schema, keys), run in groupby(paths, lambda path: (schemas[path], list(partitions(path)))):
        alike = list(run)
        added = {key: folders.schema[key] for key in keys if key not in schema}
        if kind is Kind.PARQUET and native.issuperset(alike) and len(added) == len(keys):
            # One scan of many files reads ahead, and skips folders that a filter rules out.
            hive = {"hive_partitioning": True, "hive_schema": added} if added else {}
            parts[alike[0]] = pl.scan_parquet(alike, glob=False, **hive)  # type: ignore[arg-type]
            continue
        for path in alike:
            values = folders.row(paths.index(path), named=True) if added else {}
            parts[path] = scans[path].with_columns(
                pl.lit(values[key], dtype).alias(key) for key, dtype in added.items()
            )
    return _stack(parts, columns)


def _scan_without_polars(file: File, kind: Kind, path: Path, columns: Sequence[str]) -> pl.LazyFrame | None:
    if kind is Kind.DUCKDB:
        from frametune.sources.relations import scan_database

        return scan_database(path, file.table, columns)
    from frametune.sources.arrow import scan_file

    return scan_file(path, is_parquet=kind is Kind.PARQUET, columns=columns)


def _folder_columns(paths: list[Path]) -> pl.DataFrame:
    """The hive columns, a row per file, as whole numbers or dates where that loses nothing: not for 007."""
    found = [partitions(path) for path in paths]
    typed = []
    for key in dict.fromkeys(key for values in found for key in values):
        text = pl.Series(key, [values.get(key) for values in found], pl.String)
        options = [text.cast(pl.Int64, strict=False), text.str.to_date("%Y-%m-%d", strict=False), text]
        typed.append(next(series for series in options if series.cast(pl.String).equals(text)))
    return pl.DataFrame(typed)


def _stack(parts: dict[Path, pl.LazyFrame], columns: Sequence[str]) -> pl.LazyFrame:
    if len(parts) == 1:
        return next(iter(parts.values()))
    schemas = {path: part.collect_schema() for path, part in parts.items()}
    names = dict.fromkeys(name for schema in schemas.values() for name in schema)
    faults = {name: fault for name in names if (fault := _disagreement(name, schemas))}
    for name in columns:
        if name in faults:
            raise FrametuneError(faults[name])
    aligned = [
        part.select(pl.lit(None).alias(name) if name in faults else _plain(name, schemas[path]) for name in names)
        for path, part in parts.items()
    ]
    table = pl.concat(aligned, how="vertical_relaxed")
    return table.with_columns(unreadable(column(name), fault) for name, fault in faults.items())


def _plain(name: str, schema: pl.Schema) -> pl.Expr:
    """Different Enums do not combine, but their text does."""
    return column(name).cast(pl.String) if schema[name] in (pl.Enum, pl.Categorical) else column(name)


def _disagreement(name: str, schemas: dict[Path, pl.Schema]) -> str | None:
    """Why the files' columns of this name cannot be one column, if they cannot."""
    if fault := lacking(name, schemas):
        return fault
    types = {path: schema[name] for path, schema in schemas.items() if schema[name] != pl.Null}
    kinds = {_family(dtype): f"{dtype} in {path}" for path, dtype in types.items()}
    if len(kinds) > 1:
        return f"Column {name!r} is {' but '.join(kinds.values())}. Give it one type, or read the files apart."
    return None


def lacking(name: str, schemas: dict[Path, pl.Schema]) -> str | None:
    """The complaint about a column that only some of the files have."""
    holder = next(path for path, schema in schemas.items() if name in schema)
    for other in (path for path, schema in schemas.items() if name not in schema):
        return f"Column {name!r} is in {holder} but not in {other}. Narrow the pattern to files that have it."
    return None


def _family(dtype: pl.DataType) -> object:
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.String, pl.Enum, pl.Categorical):
        return "text"
    return ("time", getattr(dtype, "time_zone", None)) if dtype in (pl.Date, pl.Datetime) else dtype
