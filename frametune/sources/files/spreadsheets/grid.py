"""A sheet of text cells, and where in it the table is: below the titles, above the totals."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose
from pathlib import Path
from statistics import median_high

import polars as pl

from frametune.errors import FrametuneError, warn
from frametune.sources.file import File, option
from frametune.sources.files.paths import is_part

LINE = "__line__"
HEAD_LINES = 200

NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?%?", re.IGNORECASE)
_TOTALS = r"(?i)^((.+ )?(sub-?)?totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale|average|mean):?$"


@dataclass(frozen=True)
class Grid:
    """The rows below a header, as text in columns named "0", "1", ..., with their LINE numbers."""

    path: Path
    header: list[str]
    cells: pl.LazyFrame
    separator: str = ","

    def fields(self) -> list[pl.Expr]:
        """Each column's cells without the spaces around them, and "" when they are empty."""
        return [pl.col(str(at)).str.strip_chars().fill_null("") for at in range(len(self.header))]


def fold(name: str) -> str:
    """What is left of a column's name without the differences that typing makes.

    >>> fold(" Score A") == fold("score_a")
    True
    """
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def find_header(rows: Sequence[Sequence[str]], columns: Sequence[str], file: File, path: Path) -> int:
    """Which of a file's first rows holds the column names."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        raise FrametuneError(f"{path} is empty.")
    if file.header_line:
        if file.header_line > len(rows) or not filled[file.header_line - 1]:
            raise FrametuneError(f"Line {file.header_line} of {path} is empty, so it cannot be the header.")
        return file.header_line - 1
    asked = {fold(name) for name in columns}
    has_fractions = any("." in cell and NUMBER.fullmatch(cell) for cell in filled[0])
    if is_part(path) and has_fractions and not asked & set(map(fold, filled[0])):
        raise FrametuneError(
            f"{path} starts with values, not column names. Spark writes those only with header=True. If they are "
            f"the names, say so: {option('header_line', 1)}."
        )
    if is_part(path) and len(filled[0]) > 1 and not asked:
        return 0  # A program wrote it, with no title.
    usual = median_high(len(cells) for cells in filled if cells)
    wide = [at for at, cells in enumerate(filled) if 2 * len(cells) > usual]
    # The header comes before the first row of numbers, unless it has numbers for names itself.
    data = next((at for at in wide if any(map(NUMBER.fullmatch, filled[at]))), wide[0])
    for at in wide:
        if asked and asked <= set(map(fold, filled[at])):
            return at
    above = [at for at in range(data) if filled[at] and len(rows[at]) >= usual and at in wide]
    if above:
        return max(above, key=lambda at: min(len(filled[at]), usual))
    if all(map(NUMBER.fullmatch, filled[data])):
        names = next((at for at in reversed(range(data)) if filled[at]), None)
        if names is not None:
            return names
        raise FrametuneError(
            f"{path} starts with numbers, not column names. Add a header, or if those are the names, say so: "
            f"{option('header_line', data + 1)}."
        )
    return data


def data_rows(grid: Grid, file: File) -> pl.LazyFrame:
    """The grid's cells without empty rows, repeats of the header and totals."""
    fields, cells = grid.fields(), grid.cells
    if file.last_line:
        cells = cells.filter(pl.col(LINE) <= file.last_line)
    named = [(field, name.strip()) for field, name in zip(fields, grid.header, strict=True) if name.strip()]
    is_empty = pl.all_horizontal(field == "" for field in fields)
    # Files joined end to end keep their headers, and the byte-order marks before them.
    is_header = pl.all_horizontal(field.str.strip_prefix("\ufeff") == name for field, name in named)
    is_data = ~is_empty & ~is_header
    # One column is enough to show that most files have no such rows.
    field, name = named[0]
    is_suspect = (field == "") | field.str.ends_with(name)
    if any_row(cells, is_suspect) and any_row(cells, ~is_data):
        cells = cells.filter(is_data)
    last = cells.select(pl.all().last()).collect().row(0, named=True)
    return cells if file.last_line or last[LINE] is None else _without_totals(grid, cells, last)


def any_row(cells: pl.LazyFrame, condition: pl.Expr) -> bool:
    return not cells.filter(condition).select(LINE).head(1).collect().is_empty()


def _without_totals(grid: Grid, cells: pl.LazyFrame, last: dict[str, str]) -> pl.LazyFrame:
    values = [(last[str(at)] or "").strip() for at in range(len(grid.header))]
    is_total = None
    for field, value in zip(grid.fields(), values, strict=True):
        # A "Total" that other rows share is a name like any other.
        if re.match(_TOTALS, value) and cells.select((field == value).sum()).collect().item() == 1:
            is_total = field.str.contains(_TOTALS) if "total" in value.lower() else field == value
            break
    if is_total is None and _holds_sums(grid, cells.filter(pl.col(LINE) != last[LINE]), values):
        is_total = pl.col(LINE) == last[LINE]
    if is_total is None:
        return cells
    count = cells.select(is_total.sum()).collect().item()
    subtotals = f", and {count - 1:,} of subtotals above it" if count > 1 else ""
    warn(
        f"Left out line {last[LINE]} of {grid.path}, a row of totals{subtotals}. If it is data, say so: "
        f"{option('last_line', last[LINE])}."
    )
    return cells.filter(~is_total)


def _holds_sums(grid: Grid, above: pl.LazyFrame, values: list[str]) -> bool:
    """Whether a row with no label holds the sums of the rows above it, in at least two columns."""
    numbers = pl.Series(values).str.replace(",", ".").cast(pl.Float64, strict=False)
    totals = {str(at): number for at, number in enumerate(numbers) if number is not None}
    if len(totals) < 2 or len(totals) < sum(map(bool, values)):
        return False
    above = above.select(pl.col(*totals).str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False))
    # The first rows settle it for nearly every file: sums stand out from the values they add up.
    head = above.head(HEAD_LINES).collect()
    largest = head.select(pl.all().abs().max().fill_null(0)).row(0, named=True)
    if head.height < 5 or not any(abs(total) > 2 * largest[at] for at, total in totals.items()):
        return False
    sums = above.sum().collect().row(0, named=True)
    return all(isclose(total, sums[at], rel_tol=1e-4, abs_tol=0.005) for at, total in totals.items())
