"""A path together with the options that say how to read it."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

from frametune.errors import FrametuneError

PathLike: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class File:
    """A file, folder, glob or list of them, with reading options. Accepted wherever a path is.

    Most files need no option. When one is ambiguous, the error names the option that settles it.

    Args:
        table: the table or view to read from a DuckDB file.
        sheet: the name of the sheet to read from a workbook.
        encoding: the text encoding, such as ``"cp1252"`` or ``"utf-16"``.
        separator: the character between fields.
        decimal: the decimal mark, ``"."`` or ``","``.
        day_first: whether 01/02/2024 is in February (True) or in January (False).
        date_format: a strftime pattern for dates that are spelled some other way, such as ``"%Y%m%d"``.
        missing: more cell values that mean "no value", in any column.
        text: columns to keep as text, whatever they look like.
        header_line: the line that holds the column names, counted from 1.
        last_line: the last line of data, counted from 1.
        ragged: what to do with a row that has too few or too many fields. ``"skip"`` leaves it out;
            ``"fill"`` takes the fields that a short row lacks to be its last ones, and empty.

    >>> File("export.csv", encoding="cp1252", day_first=True).encoding
    'cp1252'
    """

    path: PathLike | Sequence[PathLike]
    _: KW_ONLY
    table: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    date_format: str | None = None
    missing: Sequence[str] = ()
    text: Sequence[str] = ()
    header_line: int | None = None
    last_line: int | None = None
    ragged: Literal["skip", "fill"] | None = None

    def __post_init__(self) -> None:
        for name in ("missing", "text"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(map(str, given)))
        separator = self.separator
        checks = [
            ("encoding", _is_encoding(self.encoding), "a text encoding, such as 'cp1252' or 'utf-16'"),
            ("separator", separator is None or len(separator.encode()) == 1, "one ASCII character"),
            ("decimal", self.decimal in (None, ".", ","), "'.' or ','"),
            ("date_format", "%" in (self.date_format or "%"), "a strftime pattern, such as '%d/%m/%Y'"),
            ("header_line", self.header_line is None or self.header_line >= 1, "1 or more"),
            ("last_line", self.last_line is None or self.last_line >= 1, "1 or more"),
            ("ragged", self.ragged in (None, "skip", "fill"), "'skip' or 'fill'"),
        ]
        for name, valid, expected in checks:
            if not valid:
                raise FrametuneError(f"{name} must be {expected}, not {getattr(self, name)!r}.")


def option(name: str, value: str | int) -> str:
    """A reading option as it is written in Python and on the command line.

    >>> print(option("header_line", 3))
    ft.File(..., header_line=3) or --header-line 3
    """
    return f"ft.File(..., {name}={value!r}) or --{name.replace('_', '-')} {value!r}"


def _is_encoding(name: str) -> bool:
    try:
        "".encode(name)
    except LookupError:
        return False
    return True
