"""Feature columns in the form that an estimator can use."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl
from sklearn.compose import make_column_selector
from sklearn.pipeline import Pipeline

from frametune.tuning.models.describe import describe, is_estimator
from frametune.tuning.models.linear import LinearReg, LogisticReg
from frametune.tuning.models.shortcut import Estimator

Codes: TypeAlias = Mapping[str, list[float]]
"""The categories of the pandas columns whose categories are numbers, which Polars has no type for."""


@dataclass(frozen=True)
class Form:
    """How a model takes its features. All forms keep the column names."""

    pandas: bool = False
    text_as_categories: bool = False
    dates_as_days: bool = False
    coded: tuple[str, ...] = ()

    @classmethod
    def of(cls, models: list[Estimator], *, from_pandas: bool, codes: Codes) -> "Form":
        if all(isinstance(model, LinearReg | LogisticReg) for model in models):
            return cls()
        parts = list(_parts(models))
        # These work on pandas only, and one that asks for text would pass over categories in silence.
        selectors = [part for part in parts if isinstance(part, make_column_selector)]
        types = describe([(each.dtype_include, each.dtype_exclude) for each in selectors])
        return cls(
            pandas=from_pandas or bool(selectors),
            text_as_categories=not any(word in types for word in ("object", "str", "'O'")),
            dates_as_days=not any(isinstance(part, Pipeline) for part in parts),
            coded=tuple(codes),
        )

    def inputs(self, features: pl.DataFrame, categories: dict[str, list[str]]) -> Any:
        """`categories` are those of the rows fitted on. Others follow them, so that codes keep their meaning."""
        frame = pl.DataFrame({each.name: self._column(unnamed(each), categories.get(each.name)) for each in features})
        if not self.pandas:
            return frame
        table = frame.to_pandas()
        for name in self.coded:
            levels = table[name].astype("category")
            table[name] = levels.cat.rename_categories([_number(level) for level in levels.cat.categories])
        return table

    def _column(self, values: pl.Series, known: list[str] | None) -> pl.Series:
        dtype = values.dtype
        if known is not None and self.text_as_categories:
            text = values.cast(pl.String)
            return text.cast(pl.Enum([*known, *sorted(set(text.unique()) - {None, *known})]))
        if is_wide(dtype) or dtype == pl.Null or (dtype == pl.Boolean and values.has_nulls()):
            return values.cast(pl.Float64)
        if dtype.is_temporal() and self.dates_as_days:
            return days(values)
        return values


def codes_of(data: Any, features: Iterable[str]) -> Codes:
    if not hasattr(data, "iloc"):
        return {}
    categories = {str(name): getattr(dtype, "categories", None) for name, dtype in data.dtypes.items()}
    found = {name: categories.get(name) for name in features}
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


def _number(level: str) -> float:
    return int(level) if level.removeprefix("-").isdigit() else float(level)


def unnamed(values: pl.Series) -> pl.Series:
    """Many methods of a Series look it up by its name, and read one such as "^a$" as a pattern."""
    return values.alias("")


def is_wide(dtype: pl.DataType) -> bool:
    """Numbers for which NumPy has no type."""
    return isinstance(dtype, pl.Decimal | pl.Int128 | pl.UInt128)


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def categories_of(features: pl.DataFrame) -> dict[str, list[str]]:
    return {
        values.name: list(
            values.dtype.categories
            if isinstance(values.dtype, pl.Enum)
            else unnamed(values).unique().drop_nulls().cast(pl.String).sort()
        )
        for values in features.iter_columns()
        if is_text(values.dtype)
    }


def days(values: pl.Series) -> pl.Series:
    """Dates as days since 1970, and durations and times of day as days."""
    if values.dtype in (pl.Date, pl.Datetime):
        return values.dt.epoch("ms") / 86_400_000
    return values.cast(pl.Duration("ms")).cast(pl.Int64) / 86_400_000


def _parts(value: Any) -> Iterator[Any]:
    """The value and every setting inside it."""
    yield value
    if is_estimator(value):
        value = list(value.get_params(deep=False).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item)
