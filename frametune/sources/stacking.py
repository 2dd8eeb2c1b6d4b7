"""A table and its baseline as one table."""

from collections.abc import Sequence

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.columns import Column, column
from frametune.sources.file import option
from frametune.sources.frames import Data, is_spark, open_table

IS_BASELINE = "_ft_is_baseline"


def stacked(data: Data, baseline: Data, shared: Sequence[str], own: Sequence[str]) -> Data:
    """The columns that both have, those that only `data` needs, and IS_BASELINE. It is on Spark if either is."""
    top = header_of(data, [*shared, *own])
    try:
        bottom = header_of(baseline, shared)
    except FrametuneError as error:
        raise FrametuneError(f"In the baseline: {error}") from None
    sides = [(top, not is_spark(data)), (bottom, not is_spark(baseline))]
    types = {name: _common_type(name, sides) for name in shared}
    top, bottom = (_cast(rows, types) for rows in (top, bottom))
    if is_spark(data) or is_spark(baseline):
        from frametune.sources.spark import union

        tables = [given if is_spark(given) else rows.collect() for given, rows in [(data, top), (baseline, bottom)]]
        return union(tables, [[*shared, *own], shared], top.collect_schema(), IS_BASELINE)
    marked = [rows.with_columns(pl.lit(rows is bottom).alias(IS_BASELINE)) for rows in (top, bottom)]
    return pl.concat(marked, how="diagonal")


def header_of(data: Data, used: Sequence[Column]) -> pl.LazyFrame:
    """The columns that the names and expressions may use. Those of a Spark DataFrame come without rows."""
    if not is_spark(data):
        names = [part for part in used if isinstance(part, str)]
        return open_table(data, columns=names, only=len(names) == len(used))
    from frametune.sources import spark

    return spark.header_of(data, used).lazy()


def _cast(rows: pl.LazyFrame, types: dict[str, pl.DataType]) -> pl.LazyFrame:
    def converted(name: str, old: pl.DataType, new: pl.DataType) -> pl.Expr:
        return column(name).cast(new) if _kind(old) == _kind(new) else pl.lit(None, new).alias(name)

    schema = rows.collect_schema()
    return rows.with_columns(converted(name, schema[name], dtype) for name, dtype in types.items())


def _common_type(name: str, sides: list[tuple[pl.LazyFrame, bool]]) -> pl.DataType:
    """Each side comes with whether its rows are at hand."""
    ours, theirs = types = [rows.collect_schema()[name] for rows, _ in sides]
    if ours == theirs:
        return ours
    if _kind(ours) != _kind(theirs):
        # A column with nothing in it has whatever type its reader guessed.
        for (rows, is_at_hand), dtype, other in zip(sides, types, types[::-1], strict=True):
            values = column(name).fill_nan(None) if dtype.is_float() else column(name)
            if dtype == pl.Null or (is_at_hand and not rows.select(values.count()).collect().item()):
                return other
        raise FrametuneError(
            f"Column {name!r} holds {_kind(ours)}, but in the baseline {_kind(theirs)}. Cast one of them or, for "
            f"files that were saved by hand, keep both as text with {option('text', name)}."
        )
    if _kind(ours) == "text":
        return pl.String()
    if _kind(ours) == "dates":
        return theirs if ours == pl.Date else ours
    if pl.Float32 in types and ours.is_float() and theirs.is_float():
        return pl.Float32()  # or a 0.1 of each would be two values
    return pl.concat([pl.DataFrame(schema={"x": dtype}) for dtype in types], how="vertical_relaxed").dtypes[0]


def _kind(dtype: pl.DataType) -> str:
    if dtype.is_numeric() or dtype == pl.Boolean:
        return "numbers"
    if dtype in (pl.Date, pl.Datetime):
        return "dates"
    return "text" if dtype in (pl.String, pl.Categorical, pl.Enum) else f"{dtype.base_type()} values"
