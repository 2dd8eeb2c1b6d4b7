"""What panels are made of: numbers and labels as text, tables, and data for the page's script."""

import base64
import gzip
import json
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_LONGEST_LABEL = 160


class Cell(NamedTuple):
    text: str
    aside: str = ""


class Listing(NamedTuple):
    headings: list[str]
    rows: list[list[Cell]]
    text: range  # the columns that align left


@dataclass(frozen=True)
class Panel:
    """A card on the page. `kind` names the part of the script that draws its `data`."""

    title: str
    sql: list[str]
    note: str = ""
    tags: list[Cell] = field(default_factory=list)
    tiles: dict[str, Cell] = field(default_factory=dict)
    table: Listing | None = None
    kind: str = ""
    data: str = ""
    half: bool = False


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


def clipped(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"


def pack(data: Any) -> str:
    """JSON, compressed and in base 64: several times smaller, and no label can end its <script>."""
    finite = json.loads(json.dumps(data), parse_constant=lambda _: None)
    return base64.b64encode(gzip.compress(json.dumps(finite, separators=(",", ":")).encode(), 6, mtime=0)).decode()
