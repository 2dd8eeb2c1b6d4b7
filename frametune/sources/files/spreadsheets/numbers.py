"""Numbers and truth values as people write them."""

import re
from functools import partial

import polars as pl

from frametune.sources.dates import Parser

_MINUS = "\N{MINUS SIGN}"
_GAPS = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
_TRUTH_VALUES = {"true": True, "false": False}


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


def styled(decimal: str, dtype: type[pl.DataType]) -> Parser:
    """Numbers with this decimal mark, and any of thousands marks, a currency, % and an accountant's minus.

    >>> cells = pl.Series(["1.234,5", "57 %", "(3)", "€ 2", "1.5"])
    >>> pl.select(styled(",", pl.Float64)(pl.lit(cells))).to_series().to_list()
    [1234.5, 0.57, -3.0, 2.0, None]
    """
    return partial(_styled, decimal=decimal, dtype=dtype)


def _styled(text: pl.Expr, *, decimal: str, dtype: type[pl.DataType]) -> pl.Expr:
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
