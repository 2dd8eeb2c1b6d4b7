"""A sheet of a workbook as a grid of text."""

from collections.abc import Sequence
from pathlib import Path

import fastexcel
import polars as pl

from frametune.errors import FrametuneError, listing, unknown
from frametune.sources.file import File, option
from frametune.sources.files.spreadsheets.grid import HEAD_LINES, LINE, Grid, find_header, fold


def read_workbook(path: Path, file: File, columns: Sequence[str]) -> Grid:
    try:
        book = fastexcel.read_excel(path.read_bytes())
        cells = _cells(book, _choose_sheet(book, path, file, columns))
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise FrametuneError(f"Cannot read {path} as a workbook ({cause}). Save it again as .xlsx.") from error
    rows = cells.head(HEAD_LINES + (file.header_line or 0)).fill_null("").rows()
    at = find_header(rows, columns, file, path)
    return Grid(path, list(rows[at]), cells.with_row_index(LINE, 1).slice(at + 1).lazy())


def _choose_sheet(book: fastexcel.ExcelReader, path: Path, file: File, columns: Sequence[str]) -> str:
    """The sheet asked for, or else the only one that has the columns."""
    if file.sheet is not None:
        for name in [file.sheet, *book.sheet_names]:
            if name in book.sheet_names and fold(name) == fold(str(file.sheet)):
                return name
        raise unknown("sheet", file.sheet, book.sheet_names)
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    words = {}
    for name in book.sheet_names:
        head = book.load_sheet(name, header_row=None, n_rows=HEAD_LINES, dtypes="string").to_polars()
        if head.height:
            words[name] = [{fold(cell) for cell in row if cell} for row in head.rows()]
    asked = set(map(fold, columns))
    sheets = [name for name, rows in words.items() if any(asked <= row for row in rows)] or list(words)
    if len(sheets) > 1:
        fullest = max(sheets, key=lambda name: sum(map(len, words[name])))
        raise FrametuneError(f"{path} has the sheets {listing(sheets)}. Choose one: {option('sheet', fullest)}.")
    return (sheets or book.sheet_names)[0]


def _cells(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    texts = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    numbers = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    cells = []
    for at, (text, number) in enumerate(zip(texts, numbers, strict=True)):
        # As text, numbers are rounded to nine decimals, and dates are given a time.
        rounded = text.cast(pl.Float64, strict=False) != number
        exact = pl.when(rounded).then(number.cast(pl.String)).otherwise(text)
        cells.append(exact.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1").alias(str(at)))
    return pl.select(cells)
