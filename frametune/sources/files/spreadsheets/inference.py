"""What each column of text cells holds.

The first rows suggest a way to read a column. One pass over the file then looks for cells that it fails on;
those join the sample, and the choice is made again. So a clean file is scanned once, and no type rests on
the first rows alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from frametune.metrics.columns import column
from frametune.sources.dates import Parser
from frametune.sources.file import File, option
from frametune.sources.files.spreadsheets import parsers
from frametune.sources.files.spreadsheets.grid import LINE, any_row

FILE = "__file__"
SAMPLE_ROWS = 2000

NO_LABEL = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "\\N"]
_SPREADSHEET_ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]
_NO_VALUE = ["", *NO_LABEL, *_SPREADSHEET_ERRORS, "na", "N/a", "Null", "NAN", "-nan", "None", "NaT", "?"]


@dataclass(frozen=True)
class _Reading:
    """A way to read cells. Readings of one tier are rivals: a column that fits two may be ambiguous."""

    noun: str
    parse: Parser
    decimal: str | None = None

    @property
    def is_styled(self) -> bool:
        return self.decimal is not None and self.parse is not parsers.plain


@dataclass
class Columns:
    """The values of each column, and for those left as text against their looks, the reason."""

    values: dict[str, pl.Expr] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    styled: set[str] = field(default_factory=set)
    """The columns of numbers that may carry thousands marks, a currency or %."""


def infer_columns(
    cells: pl.LazyFrame, names: Sequence[str], file: File, separator: str, *, needed: Sequence[str] | None = None
) -> Columns:
    """Read the named columns of `cells`, which also has each row's FILE and LINE, or just the `needed` ones."""
    if needed is None:
        return _infer(cells, names, file, separator)[0]
    columns, needs_marks = _infer(cells, [name for name in names if name in needed], file, separator)
    if needs_marks:
        columns = _infer(cells, names, file, separator)[0]
        columns.faults = {name: fault for name, fault in columns.faults.items() if name in needed}
    return columns


def _infer(cells: pl.LazyFrame, names: Sequence[str], file: File, separator: str) -> tuple[Columns, bool]:
    """The columns, and whether any could have either decimal mark, which the file's other columns may settle."""
    tiers = _tiers(file)
    texts = {name: column(name).str.strip_chars() for name in names}
    present = {name: pl.when(~text.is_in([*_NO_VALUE, *file.missing])).then(text) for name, text in texts.items()}
    head = cells.head(SAMPLE_ROWS).collect()
    samples = {name: _sample(head, present[name]) for name in names}
    fitting = {name: _fitting(samples[name]["cell"], tiers) for name in names}
    # Trimming every cell and looking it up costs more than parsing it, so that waits until a cell needs it.
    cell_of = {name: present[name] if file.missing else column(name) for name in names}
    while True:
        misfits = {name: _misfits(cell_of[name], found, samples[name]) for name, found in fitting.items() if found}
        rows = cells.filter(pl.any_horizontal(False, *misfits.values())).head(SAMPLE_ROWS).collect()
        if rows.is_empty():
            break
        for name, misfit in misfits.items():
            if (failed := rows.filter(misfit).head(100)).height:
                cell_of[name] = present[name]
                samples[name] = pl.concat([samples[name], _sample(failed, present[name])]).unique(maintain_order=True)
                fitting[name] = _fitting(samples[name]["cell"], tiers)

    marks = {found[0].decimal for name, found in fitting.items() if _shows_its_mark(found, samples[name])}
    columns = Columns()
    for name in names:
        readings, fault = fitting[name], None
        if not readings:
            fault = _stray_cell(name, samples[name], tiers)
        elif len(readings) > 1:
            readings, fault = _decide(cells, name, present[name], readings, marks, separator)
        if readings and readings[0].is_styled and (example := _percentage(samples[name])):
            fault = _lost_percent(cells, name, present[name], readings[0], example)
        if fault:
            readings, columns.faults[name] = [], fault
        if readings and (samples[name].height or any_row(cells, present[name].is_not_null())):
            columns.values[name] = readings[0].parse(cell_of[name])
            if readings[0].is_styled:
                columns.styled.add(name)
        else:
            columns.values[name] = pl.when(~texts[name].is_in(["", *file.missing])).then(texts[name])
    return columns, any(len(found) > 1 and found[0].decimal and samples[name].height for name, found in fitting.items())


def _tiers(file: File) -> list[list[_Reading]]:
    styles = [
        _Reading("numbers", partial(parsers.styled, decimal=mark, dtype=dtype), mark)
        for dtype in (pl.Int64, pl.Float64)
        for mark in file.decimal or ".,"
    ]
    point = [] if file.decimal == "," else [_Reading("numbers", parsers.plain, ".")]
    return [
        *([[_Reading("dates", partial(parsers.patterned_date, pattern=file.date_format))]] if file.date_format else []),
        [_Reading("numbers", parsers.whole)],
        [_Reading("codes", parsers.code)],
        [_Reading("truth values", parsers.truth_value)],
        # One tier, since "1,234" is a whole number with one mark and a fraction with the other.
        [*point, *styles],
        *([_Reading("dates", parse) for parse in rivals] for rivals in parsers.dates(file)),
    ]


def _sample(rows: pl.DataFrame, cell: pl.Expr) -> pl.DataFrame:
    return rows.select(FILE, LINE, cell.alias("cell")).drop_nulls()


def _read(reading: _Reading, cells: pl.Series) -> pl.Series:
    return cells.to_frame().select(reading.parse(pl.first())).to_series()


def _fitting(cells: pl.Series, tiers: list[list[_Reading]]) -> list[_Reading]:
    """The readings of the first tier that takes every cell, at most one for each decimal mark."""
    has_digits = cells.str.contains(r"\d").any()
    for tier in tiers:
        found: list[_Reading] = []
        for reading in tier:
            is_new = reading.decimal is None or all(reading.decimal != other.decimal for other in found)
            if is_new and _may_fit(reading, cells, has_digits) and not _read(reading, cells).has_nulls():
                found.append(reading)
        if found:
            return found
    return []


def _may_fit(reading: _Reading, cells: pl.Series, has_digits: bool) -> bool:
    """Rule out the costly readings at a glance, which matters on a table of many columns."""
    if reading.decimal == ",":
        return has_digits and not cells.str.contains(r"^[-+]?0\.|\.(\d{1,2}|\d{4,})$").any()
    return has_digits or reading.noun != "dates"


def _misfits(cell: pl.Expr, readings: list[_Reading], sample: pl.DataFrame) -> pl.Expr:
    """The cells that a reading fails on, and percentages until the sample has one."""
    fails = [reading.parse(cell).is_null() for reading in readings]
    if readings[0].is_styled and _percentage(sample) is None:
        fails.append(_has_percent(cell))
    return cell.is_not_null() & pl.any_horizontal(fails)


def _has_percent(cell: pl.Expr) -> pl.Expr:
    return cell.str.contains("%", literal=True)


def _percentage(sample: pl.DataFrame) -> str | None:
    return next(iter(sample.filter(_has_percent(pl.col("cell")))["cell"]), None)


def _lost_percent(cells: pl.LazyFrame, name: str, cell: pl.Expr, reading: _Reading, example: str) -> str | None:
    """The complaint about a bare 20 beside 90%. A bare 0.2 is how a spreadsheet saves 20% without its format."""
    rows = cells.filter(~_has_percent(cell) & (reading.parse(cell).abs() > 1)).select(FILE, LINE, cell.alias("cell"))
    for path, line, text in rows.head(1).collect().rows():
        return (
            f"Line {line} of {path} has {text!r} in column {name!r}, which also holds percentages such as "
            f"{example!r}, so it could mean {text}%. Write % in every cell of the column, or in none."
        )
    return None


def _shows_its_mark(readings: list[_Reading], sample: pl.DataFrame) -> bool:
    return len(readings) == 1 and readings[0].decimal is not None and sample["cell"].str.contains("[.,]").any()


def _decide(
    cells: pl.LazyFrame,
    name: str,
    cell: pl.Expr,
    rivals: list[_Reading],
    marks: set[str | None],
    separator: str,
) -> tuple[list[_Reading], str | None]:
    """Choose between two readings that both take every cell, or say why nobody could."""
    first = rivals[0]
    if first.parse is parsers.plain and separator != ";":
        # Programs write 1.234 this way, and spreadsheets that mean a thousand by it write semicolons.
        if "," not in marks:
            return [first], None
    elif first.decimal and len(marks) == 1:
        return [rival for rival in rivals if rival.decimal in marks], None
    values = [rival.parse(cell).alias(str(at)) for at, rival in enumerate(rivals)]
    rows = cells.select(FILE, LINE, cell.alias("cell"), *values).filter(pl.col("0") != pl.col("1"))
    for path, line, text, one, other in rows.head(1).collect().rows():
        fix = (
            f"Give the decimal mark: {option('decimal', '.')} for {one}, or ',' for {other}."
            if first.decimal
            else "Say which comes first: ft.File(..., day_first=True) or --day-first for the day, "
            "ft.File(..., day_first=False) or --month-first for the month."
        )
        return (
            [],
            f"Line {line} of {path} has {text!r} in column {name!r}, which could be {one} or {other}. {fix}",
        )
    return [first], None


def _stray_cell(name: str, sample: pl.DataFrame, tiers: list[list[_Reading]]) -> str | None:
    """The complaint about a column that would be numbers or dates but for a few cells."""
    cells = sample["cell"]
    if 2 * cells.str.contains(r"(?i)\d|^(true|false)$").sum() < len(cells):
        return None
    read = [(reading, _read(reading, cells)) for tier in tiers for reading in tier]
    reading, values = min(read, key=lambda pair: pair[1].null_count())
    strays = values.null_count()
    # Levels such as 0, 1, 2 and 3+ are text.
    are_levels = values.dtype.is_integer() and cells.n_unique() <= 20 and strays > max(1, len(cells) / 20)
    if 2 * strays > len(cells) or are_levels or reading.noun == "codes":
        return None
    path, line, text = sample.filter(values.is_null()).row(0)
    return (
        f"Line {line} of {path} has {text[:60]!r} in column {name!r}, which otherwise holds "
        f"{reading.noun} such as {cells.filter(values.is_not_null())[0]!r}. Mend the cell, or delete a row of "
        f"units or notes. If it means 'no value', pass {option('missing', text[:60])}; if the column is text, "
        f"{option('text', name)}."
    )
