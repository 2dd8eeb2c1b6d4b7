"""Small helpers for building expressions."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import polars as pl

from frametune import unstable
from frametune.errors import FrametuneError

Column: TypeAlias = str | pl.Expr


def column(name: Column) -> pl.Expr:
    """An expression as it is, or the column of exactly this name."""
    if isinstance(name, pl.Expr):
        return name
    if not isinstance(name, str):
        raise FrametuneError(f"Expected a column's name or a Polars expression, not {type(name).__name__}.")
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.col(f"^{re.escape(name)}$")
    return pl.col(name)


def field(name: str) -> pl.Expr:
    """A field of the structs in a list, inside `list.eval` or `list.agg`."""
    return pl.element().struct.field(name)


def struct_of(fields: Mapping[str, pl.Expr]) -> pl.Expr:
    return pl.struct(value.alias(name) for name, value in fields.items())


def ratio(numerator: pl.Expr, denominator: pl.Expr) -> pl.Expr:
    """The quotient, or null where the denominator is zero."""
    return numerator / denominator.replace(0, None)


def with_types(columns: Sequence[pl.Expr], build: Callable[[list[tuple[pl.Expr, pl.DataType]]], pl.Expr]) -> pl.Expr:
    """An expression that is built when the query is planned, once the types of its columns are known."""

    def build_or_fail(typed: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        try:
            return build(typed)
        except FrametuneError as error:
            raise pl.exceptions.InvalidOperationError(f"frametune: {error}") from None

    return unstable.pipe_with_dtype(columns, build_or_fail)
