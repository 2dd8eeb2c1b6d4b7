"""Features and labels as an estimator is given them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from frametune.tuning.models.columns import days, is_text, is_wide, levels_of, unnamed
from frametune.tuning.models.shortcut import Features, Prediction

Labels = NDArray[Any] | None
"""The label that each of 0 to k - 1 stands for, if a model is given numbers."""


@dataclass(frozen=True)
class Form:
    """One way to hand a table to a model. All keep the column names."""

    pandas: bool = False
    text_as_categories: bool = False
    dates_as_days: bool = False
    own_types: bool = False
    """Whether it is the pandas table as the user has it, or would read it, with the truth as a Series."""
    numbered: bool = False
    """Whether the labels are 0 to k - 1."""

    def truth(self, values: NDArray[Any], inputs: Any, positive: object) -> tuple[Any, Labels]:
        labels = None
        if self.numbered:
            labels, values = np.unique(values, return_inverse=True)
            # Settings such as scale_pos_weight speak of label 1.
            if len(labels) == 2 and labels[0] == positive:
                labels, values = labels[::-1], 1 - values
        if not self.own_types:
            return values, labels
        import pandas as pd

        return pd.Series(values, index=inputs.index), labels


def numbered_as(values: NDArray[Any], labels: Labels) -> NDArray[Any]:
    """Further truths as the model is given them. Each must be among the labels."""
    if labels is None:
        return values
    order = np.argsort(labels)
    return order[np.searchsorted(labels, values, sorter=order)]


def relabelled(prediction: Prediction, labels: Labels) -> Prediction:
    if labels is None:
        return prediction
    classes = None if prediction.classes is None else labels[prediction.classes.astype(np.intp)]
    return replace(prediction, estimate=labels[prediction.estimate.astype(np.intp)], classes=classes)


class Own(NamedTuple):
    """A column of the user's pandas table."""

    label: Any
    dtype: Any
    gap: Any = np.nan
    """What stands for a missing object. To scikit-learn, None and NaN are different levels."""
    places: dict[str, int] | None = None
    """The code of each category, by its text in Polars."""


@dataclass(frozen=True)
class Layout:
    """What the training features are like, so that any rows reach a model in the same types."""

    levels: dict[str, list[str]]
    """Of the text columns."""
    gappy: frozenset[str] = frozenset()
    own: dict[str, Own] = field(default_factory=dict)

    @classmethod
    def of(cls, features: Features) -> "Layout":
        columns = features.frame.get_columns()
        levels = {each.name: levels_of(each) for each in columns if is_text(each.dtype)}
        own = {each.name: _own(features, each) for each in columns if each.name in features.labels}
        return cls(levels, frozenset(each.name for each in columns if each.has_nulls()), own)

    def inputs(self, form: Form, features: Features) -> Any:
        frame = pl.DataFrame({each.name: self._plain(form, each) for each in features.frame})
        if not form.pandas:
            return frame
        import pandas as pd

        columns = {values.name: self._series(form, values, features) for values in frame}
        table = pd.DataFrame({name: values.reset_index(drop=True) for name, values in columns.items()})
        if form.own_types and self.own:
            table.columns = [self.own[name].label if name in self.own else name for name in columns]
            table.index = table.index if features.own is None else features.own.index
        return table

    def _plain(self, form: Form, column: pl.Series) -> pl.Series:
        name, dtype, values = column.name, column.dtype, unnamed(column)
        has_gaps = name in self.gappy or values.has_nulls()
        if name in self.levels and form.text_as_categories and not form.pandas:
            known, text = self.levels[name], values.cast(pl.String)
            return text.cast(pl.Enum([*known, *sorted(set(text.unique()) - {None, *known})]))
        if is_wide(dtype) or dtype == pl.Null or (dtype.is_integer() and has_gaps and form.pandas):
            return values.cast(pl.Float64)
        if dtype == pl.Boolean and has_gaps and not form.own_types:
            return values.cast(pl.Float64)
        return days(values) if dtype.is_temporal() and form.dates_as_days else values

    def _series(self, form: Form, values: pl.Series, features: Features) -> Any:
        name, own = values.name, self.own.get(values.name)
        if form.own_types and own and name in features.labels and features.own[name].dtype == own.dtype:
            same = features.own[name]
            return same if own.places is None else same.cat.set_categories(own.dtype.categories)
        is_category = own.places is not None if own else values.dtype != pl.String
        if name in self.levels and (form.text_as_categories or is_category):
            return self._categories(form, values)
        series = (values.cast(pl.String) if is_text(values.dtype) else values).to_pandas()
        if form.own_types and own and own.dtype == "category":  # Of Booleans or dates.
            return series.astype(own.dtype)
        has_objects = series.dtype == object or (values.dtype == pl.Boolean and name in self.gappy)
        if form.own_types and (own.dtype == object if own else has_objects):
            return series.astype(object).where(series.notna(), own.gap if own else np.nan)
        return series

    def _categories(self, form: Form, values: pl.Series) -> Any:
        import pandas as pd

        own, text, levels = self.own.get(values.name), unnamed(values).cast(pl.String), self.levels[values.name]
        if own is None or own.places is None:
            own = Own(None, pd.CategoricalDtype(pd.Index(levels, dtype=str)), places=_places(levels))
        assert own.places is not None
        names = own.dtype.categories
        if not form.own_types and isinstance(names, pd.IntervalIndex):
            names = names.astype(str)  # LightGBM writes the categories as JSON.
        # A bare model takes a new level as missing, or refuses it. An encoder tells the two apart.
        new = [] if form.dates_as_days else sorted(set(text.unique()) - {None, *own.places})
        places = own.places | {level: len(names) + at for at, level in enumerate(new)}
        if new:
            names = names.append(pd.Index(pd.to_numeric(new) if names.dtype.kind in "iuf" else new))
        codes = text.replace_strict(places, default=-1, return_dtype=pl.Int64).to_numpy()
        return pd.Series(pd.Categorical.from_codes(codes, names, own.dtype.ordered))


def _places(levels: Any) -> dict[str, int]:
    return {str(level): at for at, level in enumerate(levels)}


def _own(features: Features, column: pl.Series) -> Own:
    series, label = features.own[column.name], features.labels[column.name]
    if series.dtype == "category" and is_text(column.dtype):
        pairs = pl.DataFrame({"text": column.cast(pl.String), "code": series.cat.codes.to_numpy()}).unique()
        return Own(label, series.dtype, places=_places(series.cat.categories) | dict(pairs.drop_nulls().iter_rows()))
    gaps = series.array[series.isna().to_numpy()] if series.dtype == object else ()
    return Own(label, series.dtype, *gaps[:1])
