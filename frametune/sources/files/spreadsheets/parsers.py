"""Numbers, truth values and dates as people write them."""

import re
from functools import partial

import polars as pl

from frametune.sources.dates import ISO_PARSERS, Parser
from frametune.sources.file import File

_MINUS = "\N{MINUS SIGN}"
_GAPS = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
_TRUTH_VALUES = {"true": True, "false": False}
_MONTH = r"([A-Za-z]{3,9})\.?"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_UNAMBIGUOUS = {
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)": "%Y %m %d",
    rf"{_WEEKDAY}(\d\d?)\.?[- /]?{_MONTH}[- /,]*(\d{{4}})": "%d %B %Y",
    rf"(\d\d?)[- /]{_MONTH}[- /](\d\d)": "%d %B %y",
    rf"{_WEEKDAY}{_MONTH}[- /](\d\d?)[- /,]+(\d{{4}})": "%B %d %Y",
}
# Nobody writes the month first with dots.
_DAY_FIRST = {
    r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})": "%d %m %Y",
    r"(\d\d?)/(\d\d?)/(\d\d)": "%d %m %y",
    r"(\d\d)\.(\d\d)\.(\d\d)": "%d %m %y",
}
_MONTH_FIRST = {r"(\d\d?)[-/](\d\d?)[-/](\d{4})": "%m %d %Y", r"(\d\d?)/(\d\d?)/(\d\d)": "%m %d %y"}


def whole(text: pl.Expr) -> pl.Expr:
    """Whole numbers. With a leading zero they are codes: 007 and 7 may be two customers."""
    is_code = text.str.starts_with("0") & (text.str.len_bytes() > 1)
    return pl.when(~is_code).then(text.cast(pl.Int64, strict=False))


def code(text: pl.Expr) -> pl.Expr:
    """Digits that would not survive as a number, for their leading zeros or their length."""
    return pl.when(text.str.contains(r"^[0-9]+$")).then(text)


def plain(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False).fill_nan(None)


def truth_value(text: pl.Expr) -> pl.Expr:
    return text.str.to_lowercase().replace_strict(_TRUTH_VALUES, default=None, return_dtype=pl.Boolean)


def styled(text: pl.Expr, *, decimal: str, dtype: type[pl.DataType]) -> pl.Expr:
    """Numbers with this decimal mark, and any of thousands marks, a currency, % and an accountant's minus.

    >>> cells = pl.Series(["1.234,5", "57 %", "(3)", "€ 2", "1.5"])
    >>> pl.select(styled(pl.lit(cells), decimal=",", dtype=pl.Float64)).to_series().to_list()
    [1234.5, 0.57, -3.0, 2.0, None]
    """
    marks = f"[{',' if decimal == '.' else '.'}{_GAPS}]"
    point = re.escape(decimal)
    # Groups of two are the lakhs and crores of 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:{marks}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    digits = rf"(?:(?:{grouped}|\d+)(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?|inf|infinity"
    text = text.str.replace(r"^\p{Sc}\s*-$|^-\s*\p{Sc}$", "0")  # An accountant's zero.
    bare = text.str.replace(r"\s*\p{Sc}\s*", "").str.replace_all(_MINUS, "-", literal=True)
    signed = bare.str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
    # Moving the exponent gives 57% the very value of 0.57, which dividing by 100 does not.
    number = signed.str.replace_all(marks, "").str.replace(point, ".").str.replace("%", "e-2", literal=True)
    is_number = signed.str.contains(rf"(?i)^[-+]?(?:{digits})\s?%?$")
    return pl.when(is_number).then(number).cast(dtype, strict=False)


def dates(file: File) -> list[list[Parser]]:
    """The ways to read a file's cells as dates, the plainest first. Those in one list are rivals."""
    orders = {True: [_DAY_FIRST], False: [_MONTH_FIRST], None: [_DAY_FIRST, _MONTH_FIRST]}[file.day_first]
    spelled: list[list[Parser]] = [
        [partial(_spelled, spellings=_UNAMBIGUOUS | order, has_time=has_time) for order in orders]
        for has_time in (False, True)
    ]
    return [*([parse] for parse in ISO_PARSERS), *spelled]


def patterned_date(text: pl.Expr, *, pattern: str) -> pl.Expr:
    has_time = any(code in pattern for code in ("%H", "%I", "%T", "%R", "%s", "%k", "%l"))
    parsed = text.str.strptime(pl.Datetime("us") if has_time else pl.Date, pattern, strict=False)
    # Patterns such as %s would also take a column of 0 and 1, and %Y the year of 1/2/24.
    return pl.when(text.str.len_bytes() >= 5, parsed.dt.year() >= 1000).then(parsed)


def _spelled(text: pl.Expr, *, spellings: dict[str, str], has_time: bool) -> pl.Expr:
    """Dates in any of `spellings`, which maps a regular expression to the strftime pattern of its groups."""
    day, clock = text, pl.lit(None, pl.String)
    if has_time:
        parts = text.str.extract_groups(r"^(.+?)(?:,? +(\d\d?:\d\d.*))?$")
        day, clock = parts.struct[0], parts.struct[1]
    date = pl.coalesce(
        pl.when(day.str.contains(f"^{shape}$"))
        .then(day.str.replace(f"^{shape}$", "$1 $2 $3"))
        .str.to_date(pattern, strict=False)
        for shape, pattern in spellings.items()
    )
    if not has_time:
        return date
    clock = clock.fill_null("0:00").str.replace(r"(?i)\s*([ap]m)$", " $1")
    patterns = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")
    return date.dt.combine(pl.coalesce(clock.str.to_time(pattern, strict=False) for pattern in patterns))
