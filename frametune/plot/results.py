"""Result tables made ready to draw.

Vega-Lite reads dots, brackets and quotes in a field name as syntax, so users' column names never become
fields. Grouping columns are renamed, and reach a chart as text labels in fields such as `panel` and `series`.
"""

import datetime as dt
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import polars as pl

from frametune.errors import FrametuneError, listing
from frametune.sources import open_table

FRAME_ROWS = 5_000  # the most that Altair takes as a frame
MAX_POINTS = 50_000  # a browser crawls beyond this
MAX_PANELS = 60
BETWEEN_KEYS = " · "
# Vega looks labels up in plain JavaScript objects, which all have these names. A space makes them harmless.
_INHERITED = re.compile(
    r"__\w+__|constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(Locale)?String|valueOf"
)
# Altair writes labels into a <script> as they are, in notebooks and saved pages. These would break out of it.
SCRIPT_END = r"(?i)<(/script|!--)"
WORD_JOINER = "\u2060"  # invisible


class Key(NamedTuple):
    """A grouping column: its field in the rows, and the name that the user knows it by."""

    field: str
    name: str


def collect(result: Any) -> pl.DataFrame:
    """Any local table as a frame, with the `per` column of a SQL macro turned into grouping columns."""
    frame = result if isinstance(result, pl.DataFrame) else open_table(result).collect()
    if isinstance(frame.schema.get("per"), pl.Struct):
        return frame.unnest("per")
    if "per" in frame.columns and frame["per"].is_null().all():
        return frame.drop("per")
    return frame


def read(
    result: Any,
    call: str,
    *,
    numbers: Sequence[str],
    labels: Sequence[str] = (),
    optional: Sequence[str] = (),
    allow_empty: bool = False,
) -> tuple[pl.DataFrame, list[Key]]:
    """The rows and the grouping columns of the result of `call`.

    Grouping columns are those that come first, as in every result, and any text column added later.
    Absent `optional` numbers are filled with null.
    """
    frame = collect(result)
    needed = [*labels, *numbers]
    if missing := [name for name in needed if name not in frame.columns]:
        raise FrametuneError(
            f"This chart draws the result of {call}, but the table lacks {listing(missing)}. "
            f"It has {listing(frame.columns)}. Call {call} first and pass its result."
        )
    if frame.is_empty() and not allow_empty:
        raise FrametuneError(f"The result of {call} has no rows to draw. Check any filter applied to it.")
    known = [*needed, *optional]
    first = min(frame.columns.index(name) for name in needed)
    names = [
        name
        for position, (name, dtype) in enumerate(frame.schema.items())
        if name not in known and (position < first or not dtype.is_numeric())
    ]
    keys = [Key(f"key_{position}", name) for position, name in enumerate(names)]
    columns = {key.field: frame.get_column(key.name) for key in keys}
    columns |= {name: frame.get_column(name) for name in labels}
    columns |= {name: _numbers(frame, name, call) for name in [*numbers, *optional]}
    return pl.DataFrame(columns), keys


def _numbers(frame: pl.DataFrame, name: str, call: str) -> pl.Series:
    values = frame.get_column(name, default=pl.repeat(None, frame.height, eager=True))
    if not (values.dtype.is_numeric() or values.dtype == pl.Null):
        raise FrametuneError(f"Column {name!r} holds {values.dtype}, not numbers. Pass the result of {call} as it is.")
    return values.cast(pl.Float64).fill_nan(None)


def split(keys: Sequence[Key], *names: str) -> tuple[list[Key], list[Key]]:
    """The keys that have one of these names, and the others."""
    return [key for key in keys if key.name in names], [key for key in keys if key.name not in names]


def text(value: object) -> str:
    """A value as a chart holds it."""
    return re.sub(SCRIPT_END, rf"<{WORD_JOINER}\1", spelling(value))


def spelling(value: object) -> str:
    """A value as a label.

    >>> spelling(None), spelling(0.30000000000000004), spelling(dt.datetime(2026, 3, 1))
    ('(missing)', '0.3', '2026-03-01')
    """
    if value is None:
        return "(missing)"
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, dt.datetime) and value.time() == dt.time():
        return str(value.date())
    words = " ".join(str(value).splitlines()) or "(empty)"
    return f"{words} " if _INHERITED.fullmatch(words) else words


def distinct(labels: Iterable[str]) -> list[str]:
    """The labels with repeats numbered, so that two groups that read alike are never drawn as one.

    >>> distinct(["a", "a", "a (2)"])
    ['a', 'a (2)', 'a (2) (2)']
    """
    seen: Counter[str] = Counter()
    unique = []
    for label in labels:
        while seen[label]:
            seen[label] += 1
            label = f"{label} ({seen[label]})"
        seen[label] += 1
        unique.append(label)
    return unique


def label(
    rows: pl.DataFrame, field: str, keys: Sequence[Key], *, named: bool = False, most: int = MAX_POINTS
) -> pl.DataFrame:
    """Add an Enum column that spells out the keys of each row, with its levels in order of appearance."""
    if not keys:
        return rows.with_columns(pl.lit("", pl.Enum([""])).alias(field))
    fields = [key.field for key in keys]
    groups = rows.select(fields).unique(maintain_order=True)
    if groups.height > most:
        raise FrametuneError(
            f"There are {groups.height:,} groups of {listing(key.name for key in keys)}, and this chart has "
            f"room for {most:,}. Filter the result to the groups of interest, or group more coarsely."
        )
    prefixes = [f"{text(key.name)}: " if named and key.name != "metric" else "" for key in keys]
    labels = distinct(
        BETWEEN_KEYS.join(prefix + text(value) for prefix, value in zip(prefixes, group, strict=True))
        for group in groups.iter_rows()
    )
    groups = groups.with_columns(pl.Series(field, labels, pl.Enum(labels)))
    return rows.join(groups, on=fields, how="left", nulls_equal=True, maintain_order="left")


def panels(rows: pl.DataFrame, keys: Sequence[Key]) -> pl.DataFrame:
    """Add the `panel` column."""
    return label(rows, "panel", keys, named=True, most=MAX_PANELS)


def levels(rows: pl.DataFrame, field: str) -> list[str]:
    """The labels in use in a column that `label` added, in order."""
    return rows[field].unique().sort().to_list()


def heading(keys: Sequence[Key]) -> str:
    """The names of the keys, as the title of an axis or a legend."""
    return BETWEEN_KEYS.join(text(key.name) for key in keys)


def check_size(rows: int) -> None:
    """Refuse a chart that a browser could not draw."""
    if rows > MAX_POINTS:
        raise FrametuneError(
            f"This chart would need {rows:,} points, and has room for {MAX_POINTS:,}. "
            "Filter the result to fewer groups, models or metrics."
        )
