"""A column's values as the levels that slices are made of."""

from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.inputs import Input

_MOST_UNBINNED = 12
"""Numbers with no more different values than this, such as months, are taken as labels."""


@dataclass(frozen=True)
class Levels:
    """`codes` numbers each row's level, in ascending order. `names` has the levels' names, and null for missing."""

    column: str
    codes: pl.Series
    names: pl.Series
    is_binned: bool

    def describe(self, code: int) -> tuple[str, str | None]:
        """The condition in words, and the level."""
        level = self.names[code]
        if level is None:
            return f"{self.column} is null", None
        link = "=" if not self.is_binned else "in" if level.startswith("[") else None
        return " ".join(filter(None, [self.column, link])) + f" {level}", level


def levels_of(column: str, source: Input, rows: pl.DataFrame, bins: int) -> Levels:
    if source.dtype.is_nested() or source.dtype in (pl.Object, pl.Binary):
        raise FrametuneError(f"{source.title} is of type {source.dtype}, which has no levels. Leave it out of over=.")
    values = rows.select(pl.when(source.present).then(source.expr if source.dtype.is_float() else source.label))
    known = (series := values.to_series()).drop_nulls()
    distinct = known.unique().sort()
    is_binned = (source.dtype.is_numeric() or source.dtype.is_temporal()) and len(distinct) > max(bins, _MOST_UNBINNED)
    if is_binned:
        edges = _edges(known.sort(), bins)
        codes, shown = edges.search_sorted(series, "right"), _text(edges)
        names = [f"< {shown[0]}", *(f"[{low}, {high})" for low, high in pairwise(shown)), f">= {shown[-1]}"]
    else:
        codes, names = series.rank("dense") - 1, _text(distinct)
    codes = codes.set(series.is_null(), len(names))
    return Levels(column, codes, pl.Series([*names, None], dtype=pl.String), is_binned)


def _edges(ascending: pl.Series, bins: int) -> pl.Series:
    """Where each bin after the first starts. A commonest lowest value, such as zero, gets a bin to itself."""
    above_lowest = ascending.search_sorted(ascending.head(1), "right").item()
    places = [max(above_lowest, len(ascending) * i // bins) for i in range(1, bins)]
    edges = ascending.gather(places).unique(maintain_order=True)
    if not edges.dtype.is_float():
        return edges
    # Short numbers read better, and are used if they move under a hundredth of a bin's rows.
    exact = ascending.search_sorted(edges).cast(pl.Int64)
    for digits in range(2, 15):
        short = pl.Series([float(f"{edge:.{digits}g}") for edge in edges], dtype=edges.dtype)
        moved = (ascending.search_sorted(short) - exact).abs()
        if (moved <= len(ascending) / bins / 100).all():
            return short.unique(maintain_order=True)
    return edges


def _text(values: pl.Series) -> list[str]:
    if values.dtype.is_temporal():
        return [str(value) for value in values]
    text = values.cast(pl.String)
    return (text.str.strip_suffix(".0") if values.dtype.is_float() else text).to_list()
