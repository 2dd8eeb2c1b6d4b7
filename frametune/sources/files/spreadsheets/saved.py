"""Files that people save by hand, CSV, workbooks and JSON, from their grids of text to one typed table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from frametune.errors import FrametuneError, listing
from frametune.metrics.columns import column
from frametune.sources.faults import reading, unreadable
from frametune.sources.file import File
from frametune.sources.files.paths import Kind, is_part, kind_of, partitions
from frametune.sources.files.spreadsheets.delimited import read_delimited
from frametune.sources.files.spreadsheets.grid import LINE, Grid, any_row, data_rows, fold
from frametune.sources.files.spreadsheets.inference import FILE, infer_columns
from frametune.sources.files.spreadsheets.labels import tidy_levels, unify_labels
from frametune.sources.files.spreadsheets.lookalikes import warn_of_currencies, warn_of_merged_names
from frametune.sources.files.spreadsheets.records import read_records
from frametune.sources.files.typed import lacking
from frametune.sources.names import numbered_repeats, require_columns

# Files up to this size are read once and kept; larger ones are scanned for each query.
_BYTES_TO_KEEP = 50_000_000

PLACING = re.compile(r"split|time_fold|fold(_\d+)?")
"""The names of the columns that say how a table is resampled."""


@dataclass(frozen=True)
class Saved:
    """The data rows of hand-saved files: their cells as written, and how to get values from them."""

    cells: pl.LazyFrame
    header: dict[str, str]
    """Each column's name, and that name as it is written in the file."""
    values: dict[str, pl.Expr]
    faults: dict[str, str]
    separator: str
    is_small: bool

    def lenient_table(self) -> pl.LazyFrame:
        """The values, with the columns that have faults as text."""
        return self.cells.select(value.alias(name) for name, value in self.values.items())

    def table(self) -> pl.LazyFrame:
        table = self.lenient_table()
        if self.is_small:
            table = table.collect().lazy()
        return table.with_columns(unreadable(column(name), fault) for name, fault in self.faults.items())


def read_saved(
    file: File,
    paths: list[Path],
    *,
    columns: Sequence[str],
    labels: Sequence[str] = (),
    spellings: Sequence[str] = (),
    only: bool = False,
) -> Saved:
    is_small = sum(path.stat().st_size * (10 if path.suffix != ".csv" else 1) for path in paths) <= _BYTES_TO_KEEP
    kind, header, parts = kind_of(paths[0]), dict[str, str](), dict[Path, pl.LazyFrame]()
    for path in paths:
        with reading(path, "a table"):
            grid = _read_grid(path, kind, file, columns)
            if is_small:
                grid = replace(grid, cells=grid.cells.collect().lazy())
            rows = grid.cells if kind is Kind.JSON else data_rows(grid, file)
            written, parts[path] = _named_cells(grid, rows, columns, known=list(header))
        header = header | written | header
    cells = pl.concat(parts.values(), how="diagonal_relaxed")
    as_text = [_match(name, list(header)) or name for name in file.text]
    require_columns([*columns, *as_text], header)

    with reading(paths[0], "a table"):
        stored = cells.collect_schema()
        to_infer = [name for name in header if stored[name] == pl.String and name not in as_text]
        inferred = infer_columns(cells, to_infer, file, grid.separator, needed=columns if only else None)
    if only:
        header = {name: header[name] for name in columns}
    # Spark leaves nulls out of JSON, so a part lacks a column that is null in all its rows.
    omits_nulls = kind is Kind.JSON and all(map(is_part, paths))
    schemas = {path: part.collect_schema() for path, part in parts.items()}
    faults = inferred.faults | {name: fault for name in header if not omits_nulls and (fault := lacking(name, schemas))}
    for name in columns:
        if name in faults:
            raise FrametuneError(faults[name])

    values = {name: inferred.values.get(name, _as_stored(name, stored[name], file)) for name in header}
    types = cells.select(value.alias(name) for name, value in values.items()).collect_schema()
    asked = [name for name in dict.fromkeys([*labels, *columns]) if name in to_infer]
    texts = [name for name in asked if types[name] == pl.String]
    warn_of_merged_names(cells, [name for name in asked if types[name] == pl.Float64])
    warn_of_currencies(cells, [name for name in asked if name in inferred.styled])
    values |= unify_labels(cells, {name: values[name] for name in texts if name in labels}, spellings)
    values |= {name: tidy_levels(cells, name, values[name]) for name in texts if name not in labels}
    return Saved(cells, header, values, faults, grid.separator, is_small)


def _as_stored(name: str, dtype: pl.DataType, file: File) -> pl.Expr:
    value = column(name)
    if dtype == pl.String:
        return pl.when(~value.is_in(["", *file.missing])).then(value)
    if file.missing and dtype.is_numeric():
        codes = pl.Series(file.missing).cast(pl.Float64, strict=False).drop_nulls().to_list()
        return pl.when(~value.cast(pl.Float64).is_in(codes)).then(value)
    return value


def _read_grid(path: Path, kind: Kind, file: File, columns: Sequence[str]) -> Grid:
    if kind is Kind.JSON:
        return read_records(path, file)
    in_file = [name for name in columns if name not in partitions(path)]
    if kind is Kind.WORKBOOK:
        from frametune.sources.files.spreadsheets.workbook import read_workbook

        return read_workbook(path, file, in_file)
    return read_delimited(path, file, in_file)


def _named_cells(
    grid: Grid, rows: pl.LazyFrame, columns: Sequence[str], known: list[str]
) -> tuple[dict[str, str], pl.LazyFrame]:
    """A file's header and rows, with its columns spelled as asked for, or as in earlier files."""
    names = _distinct_names(grid, rows, columns)
    # Nobody names these columns in a call, and a "Split" that went unseen would put test rows into training.
    typed = (name.lower().replace(" ", "_") for name in names.values())
    known = [*known, *filter(PLACING.fullmatch, typed)]
    for wanted in dict.fromkeys([*columns, *known]):
        free = [name for name in names.values() if name == wanted or name not in (*columns, *known)]
        if found := _match(wanted, free):
            names = {at: wanted if name == found else name for at, name in names.items()}
    folders = {key: value for key, value in partitions(grid.path).items() if key not in names.values()}
    cells = rows.select(
        *(pl.nth(at + 1).alias(name) for at, name in names.items()),
        *(pl.lit(value, pl.String).alias(key) for key, value in folders.items()),
        pl.lit(str(grid.path)).alias(FILE),
        LINE,
    )
    return {name: grid.header[at] for at, name in names.items()} | {key: key for key in folders}, cells


def _distinct_names(grid: Grid, rows: pl.LazyFrame, columns: Sequence[str]) -> dict[int, str]:
    """A name for each column by its position, leaving out those with neither a name nor a value."""
    kept = [at for at, field in enumerate(grid.fields()) if grid.header[at].strip() or any_row(rows, field != "")]
    names = {at: grid.header[at].strip() or f"column_{at + 1}" for at in kept}
    return numbered_repeats(names, columns, grid.path, fold)


def _match(wanted: str, names: list[str]) -> str | None:
    if wanted in names:
        return wanted
    alike = [name for name in names if fold(name) == fold(wanted)]
    if len(alike) > 1:
        raise FrametuneError(f"Column {wanted!r} could be any of {listing(alike)}. Spell it as in the file.")
    return alike[0] if alike else None
