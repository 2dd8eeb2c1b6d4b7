"""What the page is made of: numbers and names as text, tables, and data for its script."""

import base64
import gzip
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import polars as pl
import polars.selectors as cs

from frametune.plot.results import distinct

_LONGEST_LABEL = 160
NONE = "\N{EN DASH}"
_UNSEEN = re.compile(r"^ +| +$| {2,}")


class Cell(NamedTuple):
    text: str
    aside: str = ""
    order: float | None = None
    """What a column of numbers is sorted by."""
    link: str = ""
    tone: str = ""


class Listing(NamedTuple):
    headings: list[str]
    rows: list[list[Cell]]
    words: Sequence[int]
    """The columns that align left."""


class Finding(NamedTuple):
    """Something that needs attention."""

    kind: str
    text: str
    choices: str = ""
    """The end of an address that shows it."""


def number(value: float | None) -> str:
    """A number to four significant digits, with whole thousands kept whole and most rates in four decimals.

    >>> [number(value) for value in (0.20851, 0.09937, 0, 54321.9, 1.5e-9, None)]
    ['0.2085', '0.0994', '0.0000', '54,322', '1.500e-09', 'n/a']
    """
    if value is None or math.isnan(value):
        return "n/a"
    if value == 0 or 0.01 <= abs(value) <= 1:
        return f"{value:.4f}"
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else f"{value:#.4g}"


def spread(std_err: float | None) -> str:
    """A standard error, which two digits describe well enough.

    >>> spread(0.018621), spread(1234.5), spread(None)
    ('± 0.019', '± 1,234', '')
    """
    if std_err is None:
        return ""
    return f"± {std_err:,.0f}" if 9.95 <= std_err < 1e12 else f"± {std_err:#.2g}"


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "run"), counted(1200, "row")
    ('1 run', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def measured(value: float | None, aside: str = "") -> Cell:
    return Cell(number(value), aside, None if value is None or math.isnan(value) else value)


def amount(count: int) -> Cell:
    return Cell(f"{count:,}", order=count)


def adjustments(test: Mapping[str, Any]) -> str:
    """What a tested fit did to its scores, which the fits on the folds did not."""
    steps = [f"{json.loads(test['calibration'])['method']} calibration"] if test["calibration"] else []
    return ", ".join(steps + ([] if test["threshold"] is None else [f"threshold {test['threshold']:.4g}"]))


def clipped(label: str, longest: int = _LONGEST_LABEL) -> str:
    """Without its middle, since names that start alike differ at the end."""
    return label if len(label) <= longest else f"{label[: longest // 2]}…{label[1 - longest // 2 :]}"


def labels(names: Sequence[str]) -> list[str]:
    """Names that can be seen and told apart.

    >>> labels(["a b", "  ", "a\\tb ", ""])
    ['a b', '␣␣', 'a\\\\tb␣', '(empty)']
    """
    printable = ("".join(each if each.isprintable() else repr(each)[1:-1] for each in name) for name in names)
    return distinct(clipped(_UNSEEN.sub(lambda run: "␣" * len(run[0]), name)) or "(empty)" for name in printable)


def address(kind: str, name: str) -> str:
    return f"#{kind}/{quote(name, safe='')}"


def choices(**chosen: str | None) -> str:
    return "?" + urlencode({key: value for key, value in chosen.items() if value is not None})


def as_shown(value: pl.Expr) -> pl.Expr:
    """Rounded to the digits that `number` shows, so that the page's script does not round a second time."""
    size = value.abs()
    digits = pl.when(size.is_between(0.01, 1)).then(value.round(4)).when(size.is_between(999.95, 1e12))
    return digits.then(value.round(0)).when(size.is_infinite()).then(value).otherwise(value.round_sig_figs(4))


def columns(rows: pl.DataFrame) -> dict[str, list[Any]]:
    """A table for the script. Times are milliseconds, and infinities are text."""
    rows = rows.with_columns(cs.datetime().dt.epoch("ms"), cs.boolean().cast(pl.UInt8), cs.float().fill_nan(None))
    found = {column.name: column.to_list() for column in rows if column.count()}
    for column in rows.select(cs.float()):
        if column.name in found:
            found[column.name] = [_shortest(value) for value in found[column.name]]
    return found


def _shortest(value: float | None) -> float | str | None:
    if value is None or math.isfinite(value):
        return int(value) if value is not None and value.is_integer() and abs(value) < 1e15 else value
    return "Infinity" if value > 0 else "-Infinity"


def pack(data: Any) -> str:
    """JSON, compressed and in base 64: several times smaller, and no label can end its <script>."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
