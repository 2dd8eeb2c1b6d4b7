"""Columns that cannot be read. They spoil only the queries that use them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from frametune import unstable
from frametune.errors import FrametuneError


class QueryError(FrametuneError):
    """Raised from inside a query, where Polars adds the expression to the message."""

    def __init__(self, message: str) -> None:
        super().__init__(message.partition("\n\nThis error occurred")[0])


def unreadable(values: pl.Expr, reason: str) -> pl.Expr:
    """A column that raises `reason` if it is ever computed."""

    def fail(_: pl.Series) -> pl.Series:
        raise QueryError(reason)

    return unstable.mapped(values, fail)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn a reader's failure into a message that names the file."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError, EOFError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise FrametuneError(f"Cannot read {path} as {kind}: {cause}") from error


@contextmanager
def computing() -> Iterator[None]:
    """Turn the failure of a user's expression into a message."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise FrametuneError(
            f"Polars could not compute the columns: {cause}. Check the expressions given, and the table's source."
        ) from error
