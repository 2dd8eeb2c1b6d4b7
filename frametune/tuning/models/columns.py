"""Small conversions of one feature column."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import polars as pl

from frametune import unstable

Codes: TypeAlias = Mapping[str, list[float]]
"""The categories of the pandas columns whose categories are numbers, which Polars has no type for."""


def codes_of(own: Any, features: Iterable[str]) -> Codes:
    found = {name: getattr(own[name].dtype, "categories", None) for name in features if own is not None and name in own}
    return {name: each.tolist() for name, each in found.items() if each is not None and each.dtype.kind in "iuf"}


def with_levels(features: pl.DataFrame, codes: Codes) -> pl.DataFrame:
    """The coded columns as Enums, so that no model takes a code for an amount."""
    columns = []
    for name, known in codes.items():
        values = unnamed(features.get_column(name))
        if values.dtype.is_numeric():
            seen = values.unique().drop_nulls().drop_nans().sort()
            levels = {code: str(code) for code in dict.fromkeys([*known, *seen])}
            kind = pl.Enum(levels.values())
            text = pl.Series([levels[code] for code in seen], dtype=pl.String)
            columns.append(values.replace_strict(seen, text, default=None).cast(kind).alias(name))
    return features.with_columns(columns) if columns else features


def unnamed(values: pl.Series) -> pl.Series:
    """Many methods of a Series look it up by its name, and read one such as "^a$" as a pattern."""
    return values.alias("")


def is_wide(dtype: pl.DataType) -> bool:
    """Numbers for which NumPy has no type."""
    return isinstance(dtype, pl.Decimal | unstable.Int128 | unstable.UInt128)


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def reads_as_numbers(values: pl.Series) -> bool:
    """Text such as "007", which scikit-learn takes for amounts."""
    return values.dtype == pl.String and values.cast(pl.Float64, strict=False).null_count() == values.null_count()


def levels_of(values: pl.Series) -> list[str]:
    if isinstance(values.dtype, pl.Enum):
        return list(values.dtype.categories)
    return unnamed(values).unique().drop_nulls().cast(pl.String).sort().to_list()


def days(values: pl.Series) -> pl.Series:
    """Dates as days since 1970, and durations and times of day as days."""
    if values.dtype in (pl.Date, pl.Datetime):
        return values.dt.epoch("ms") / 86_400_000
    return values.cast(pl.Duration("ms")).cast(pl.Int64) / 86_400_000
