"""`by`, `time` and `every` as key columns."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, TypeAlias

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.columns import Column, column
from frametune.sources import period_start

By: TypeAlias = Column | Sequence[Column] | None
Span: TypeAlias = str | timedelta | None


def as_list(given: object) -> list[Any]:
    """An argument that may be left out, one thing, or a list of them."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def names_in(columns: Sequence[Column]) -> list[str]:
    """The table's columns that names and expressions use."""
    return [name for part in columns for name in ([part] if isinstance(part, str) else column(part).meta.root_names())]


def are_named(columns: Sequence[Column]) -> bool:
    """Whether `names_in` finds them all. A selector goes by type or position, so it has to see every column."""
    return all(isinstance(part, str) or not column(part).meta.has_multiple_outputs() for part in columns)


def key_columns(header: pl.LazyFrame, by: By, times: pl.Expr | None, every: Span) -> dict[str, pl.Expr]:
    """Each key under its name in results."""
    keys: list[tuple[str, pl.Expr]] = []
    for part in map(column, as_list(by)):
        names = header.select(part).collect_schema().names()
        keys += [(name, part if len(names) == 1 else pl.struct(part).struct[i]) for i, name in enumerate(names)]
    if every is not None:
        keys.append(("period", _period(header, times, every)))
    names = [name for name, _ in keys]
    for name in names:
        if names.count(name) > 1:
            raise FrametuneError(f"Two grouping columns are named {name!r}. Drop one, or rename it with .alias().")
    return dict(keys)


def check_span(every: str | timedelta) -> None:
    try:
        pl.Series([date(2000, 1, 1)]).dt.truncate(every if isinstance(every, timedelta) else pl.lit(every))
    except (pl.exceptions.PolarsError, TypeError):
        raise FrametuneError(
            f"every must be a span of time such as '1h', '1d', '1w', '1mo', '1q' or '1y', not {every!r}."
        ) from None


def _period(header: pl.LazyFrame, times: pl.Expr | None, every: str | timedelta) -> pl.Expr:
    if times is None:
        raise FrametuneError("every= groups the dates in a column. Name that column with time=.")
    check_span(every)
    [dtype] = header.select(times).collect_schema().dtypes()
    return period_start(times, getattr(dtype, "time_zone", None), every)
