"""Results to stdout and messages to stderr, with users' text kept as text."""

import json
import math
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, Any, Literal

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import Option

Format = Annotated[Literal["table", "csv", "json"], Option(help="How to print the result.")]

_MOST_TABLE_ROWS = 2000
# Control characters, and those that turn the direction of the text around.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def show(result: pl.DataFrame, format: str = "table", *, title: str | None = None) -> None:
    if format == "table":
        _show_table(result, title)
    elif format == "json":
        rows = (json.dumps(_jsonable(row), allow_nan=False) for row in result.iter_rows(named=True))
        print("[" + ",\n ".join(rows) + "]")
    elif sys.stdout.isatty():
        print(_harmless(_as_csv(result)), end="")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(_as_csv(result).encode())
    sys.stdout.flush()


def say(message: str, *, heading: str | None = None, style: str = "") -> None:
    text = Text.assemble((f"{heading}: " if heading else "", style), _harmless(message.expandtabs(4).rstrip()))
    Console(stderr=True).print(text, soft_wrap=True)


def working(message: str) -> AbstractContextManager[object]:
    """A spinner for people; nothing for logs."""
    if not sys.stderr.isatty():
        return nullcontext()
    return Console(stderr=True).status(message)


def _harmless(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _show_table(result: pl.DataFrame, title: str | None) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, dtype in result.schema.items():
        table.add_column(_cell(name), justify="right" if dtype.is_numeric() else "left", overflow="fold")
    for row in zip(*map(_cells, result.head(_MOST_TABLE_ROWS)), strict=True):
        table.add_row(*row)
    # A number cut in two reads as another number, so the table takes the width that it needs.
    console = Console(width=100_000)
    if title:
        console.print(Text(f"\n{_harmless(title)}", style="bold"))
    console.print(table)
    if result.height > _MOST_TABLE_ROWS:
        say(f"These are the first {_MOST_TABLE_ROWS:,} of {result.height:,} rows. --format csv prints them all.")


def _cells(column: pl.Series) -> list[Text]:
    """Numbers get four decimals, or fewer if none in the column has more, as in a group of shoe sizes."""
    values = column.to_list()
    floats = [value for value in values if isinstance(value, float)]
    decimals = next((places for places in (1, 2, 3) if all(round(value, places) == value for value in floats)), 4)
    return [_cell(value, decimals) for value in values]


def _cell(value: object, decimals: int = 4) -> Text:
    if value is None:
        return Text("null", style="dim")
    if isinstance(value, float):
        is_plain = abs(value) < 1e15 and (abs(value) >= 0.01 or round(value, decimals) == value)
        return Text(f"{value:.{decimals}f}" if is_plain else f"{value:#.4g}")
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return Text(_harmless(str(value)).replace("\n", "\\n"))


def _jsonable(value: Any) -> object:
    if isinstance(value, dict):
        return {str(key): _jsonable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_jsonable(inner) for inner in value]
    if isinstance(value, float | Decimal):
        if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        return None if math.isnan(value) else float(value)
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, int | str) else str(value)


def _as_csv(result: pl.DataFrame) -> str:
    header = _defused(pl.Series(result.columns, dtype=pl.String)).to_frame().transpose()
    columns = []
    for values in result:
        if values.dtype.is_nested() or values.dtype in (pl.Duration, pl.Binary):
            texts = [None if value is None else json.dumps(_jsonable(value)) for value in values.to_list()]
            values = pl.Series(values.name, texts, pl.String)
        is_text = values.dtype in (pl.String, pl.Categorical, pl.Enum)
        columns.append(_defused(values.cast(pl.String)) if is_text else values)
    return header.write_csv(include_header=False) + pl.DataFrame(columns).write_csv(include_header=False)


def _defused(texts: pl.Series) -> pl.Series:
    """Text that a spreadsheet would run as a formula, with the apostrophe that says it is text."""
    is_formula = texts.str.contains(r"^(\s*[-=+@]|[\t\r])") & ~texts.str.contains(r"^[-+]\d*\.?\d+$")
    return ("'" + texts).zip_with(is_formula.fill_null(False), texts).alias(texts.name)
