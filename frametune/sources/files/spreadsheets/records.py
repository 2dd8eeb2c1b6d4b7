"""JSON Lines, or one JSON array, as a grid. Numbers keep their type; text is read as in a CSV file."""

import glob
import json
import math
from pathlib import Path
from typing import Any

import polars as pl

from frametune.errors import FrametuneError
from frametune.sources.file import File
from frametune.sources.files.spreadsheets.grid import LINE, Grid
from frametune.sources.files.text import open_text, scannable

# Python writes a missing value as NaN, in a column of text too.
_decode = json.JSONDecoder(parse_constant={"Infinity": math.inf, "-Infinity": -math.inf}.get).decode


def read_records(path: Path, file: File) -> Grid:
    with open_text(path, file.encoding) as stream:
        start = stream.read(1000).lstrip()
    if not start:
        raise FrametuneError(f"{path} is empty.")
    is_array = start.startswith("[")
    table = _loaded(path, file.encoding, is_array) if is_array else _scanned(path, file.encoding)
    schema = table.collect_schema()
    header = [name if name.strip() else f"column_{at}" for at, name in enumerate(schema)]
    if not header:
        raise FrametuneError(f"{path} holds no records.")
    if not is_array and all(dtype.is_nested() for dtype in schema.dtypes()) and table.head(2).collect().height == 1:
        raise FrametuneError(
            f"{path} holds a whole table in one JSON object. Save an object for each row instead, as pandas does "
            "with to_json(orient='records')."
        )
    cells = table.select(pl.nth(at).alias(str(at)) for at in range(len(header)))
    return Grid(path, header, cells.with_row_index(LINE, 1))


def _scanned(path: Path, encoding: str) -> pl.LazyFrame:
    source = scannable(path, encoding)
    pattern = glob.escape(str(source)) if isinstance(source, Path) else source
    try:
        table = pl.scan_ndjson(pattern, infer_schema_length=None)
        table.collect_schema()
    except pl.exceptions.PolarsError:  # Polars names no line, and refuses the NaN that Python writes.
        return _loaded(path, encoding, is_array=False)
    return table


def _loaded(path: Path, encoding: str, is_array: bool) -> pl.LazyFrame:
    records: list[Any] = []
    with open_text(path, encoding) as stream:
        for line, text in enumerate([stream.read()] if is_array else stream):
            try:
                records += _decode(text) if is_array else [_decode(text.lstrip("\ufeff"))] if text.strip() else []
            except json.JSONDecodeError as error:
                raise FrametuneError(
                    f"Line {error.lineno if is_array else line + 1} of {path} is not valid JSON ({error.msg}). "
                    "Mend it: the file must hold one object on each line, or one array of objects."
                ) from error
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise FrametuneError(f"Record {number} of {path} is {json.dumps(record)[:60]}, not a JSON object.")
    names = dict.fromkeys(name for record in records for name in record)
    return pl.LazyFrame({name: [record.get(name) for record in records] for name in names}, strict=False)
