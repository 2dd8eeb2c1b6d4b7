"""JSON Lines, or one JSON array, as a grid. Numbers keep their type; text is read as in a CSV file."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from frametune.errors import FrametuneError
from frametune.sources.file import File
from frametune.sources.files.spreadsheets.grid import LINE, Grid
from frametune.sources.files.text import open_text, scannable


def read_records(path: Path, file: File) -> Grid:
    with open_text(path, file.encoding) as stream:
        start = stream.read(1000).lstrip()
    if not start:
        raise FrametuneError(f"{path} is empty.")
    is_array = start.startswith("[")
    # The Polars reader takes every name for a pattern.
    can_scan = not is_array and not any(mark in str(path) for mark in "*?[")
    table = _scanned(path, file.encoding) if can_scan else None
    if table is None:
        table = _loaded(path, file.encoding, is_array)
    schema = table.collect_schema()
    header = schema.names()
    if not header:
        raise FrametuneError(f"{path} holds no records.")
    if not is_array and all(dtype.is_nested() for dtype in schema.dtypes()) and table.head(2).collect().height == 1:
        raise FrametuneError(
            f"{path} holds a whole table in one JSON object. Save an object for each row instead, as pandas does "
            "with to_json(orient='records')."
        )
    cells = table.select(pl.nth(at).alias(str(at)) for at in range(len(header)))
    return Grid(path, header, cells.with_row_index(LINE, 1))


def _scanned(path: Path, encoding: str) -> pl.LazyFrame | None:
    """None for what Polars refuses without naming a line, which includes the NaN that Python writes."""
    try:
        table = pl.scan_ndjson(scannable(path, encoding), infer_schema_length=None)
        table.collect_schema()
    except pl.exceptions.PolarsError:
        return None
    return table


def _loaded(path: Path, encoding: str, is_array: bool) -> pl.LazyFrame:
    records: list[Any] = []
    with open_text(path, encoding) as stream:
        for line, text in enumerate([stream.read()] if is_array else stream):
            try:
                records += json.loads(text) if is_array else [json.loads(text)] if text.strip() else []
            except json.JSONDecodeError as error:
                raise FrametuneError(
                    f"Line {error.lineno if is_array else line + 1} of {path} is not valid JSON ({error.msg}). "
                    "Mend it: the file must hold one object on each line, or one array of objects."
                ) from error
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise FrametuneError(f"Record {number} of {path} is {json.dumps(record)[:60]}, not a JSON object.")
    names = dict.fromkeys(name for record in records for name in record)
    return pl.LazyFrame([_column(name, [record.get(name) for record in records]) for name in names])


def _column(name: str, values: list[object]) -> pl.Series:
    # Python writes a missing value as NaN, in a column of text too.
    return pl.Series(name, [value if value == value else None for value in values], strict=False)
