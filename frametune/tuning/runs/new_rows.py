"""Reads a table to predict, with its features as they were in training."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from frametune.errors import FrametuneError, listing, warn
from frametune.sources import Data, as_pandas, with_text_as_written
from frametune.tuning.models.columns import Codes, is_text, unnamed, with_levels
from frametune.tuning.models.inputs import Form, Layout
from frametune.tuning.models.shortcut import Features, Rows
from frametune.tuning.problem.dataset import as_truth, collect, complete_rows, features_of, pick, warn_of_incomplete
from frametune.tuning.problem.target import Target


def read_new_rows(
    data: Data,
    types: pl.Schema,
    codes: Codes,
    layout: Layout,
    form: Form,
    displaced: Mapping[str, str],
    *,
    caller: str,
    others: Sequence[str] = (),
) -> tuple[pl.DataFrame, Features, pl.DataFrame]:
    """The whole table, its features and its `others`.

    `displaced` has the name that a column takes beside predictions. In such a table, `score` is not the feature.
    """
    file = with_text_as_written(data, [name for name in layout.levels if name not in codes])
    frame = collect(file or data, caller=caller, columns=list(dict.fromkeys([*types, *others])))
    if frame.is_empty():
        raise FrametuneError("The table has no rows, so there is nothing to predict. Check its source and filters.")
    moved = {title: name for name, title in displaced.items() if {name, title, "estimate"} <= {*frame.columns}}
    given, pandas = frame, as_pandas(data) if form.own_types else None
    if moved:
        given = frame.drop(*moved.values()).rename(moved)
        pandas = None if pandas is None else pandas.drop(columns=[*moved.values()]).rename(columns=moved)
    features = features_of(given, list(types), pandas)
    columns = with_levels(features.frame, codes).get_columns()
    if file:
        columns = [_as_before_saving(values, types[values.name], layout) for values in columns]
    columns = [_as_fitted(values, types[values.name]) for values in columns]
    return frame, replace(features, frame=pl.DataFrame(columns)), pick(given, [*dict.fromkeys(others)])


def read_outcomes(frame: pl.DataFrame, target: Target, weight: str | None) -> tuple[pl.DataFrame, Rows]:
    """`truth` and any `weight` as in training, and the positions of the rows that have them."""
    labels = target.labels
    complete = complete_rows(frame, target.truth, weight, labels is not None)
    if not complete.any():
        raise FrametuneError(f"No row has a value in {target.truth!r}, so nothing can be scored. Give rows that do.")
    warn_of_incomplete(complete, [name for name in (target.truth, weight) if name is not None])
    rows = np.flatnonzero(complete)
    truth = as_truth(frame.get_column(target.truth)[rows], labels is not None)
    if labels is not None:
        same = (
            truth.cast(labels.dtype, strict=False) if labels.dtype != pl.Boolean or truth.dtype != pl.String else None
        )
        if same is None or same.has_nulls() or not same.is_in(labels.implode()).any():
            raise FrametuneError(
                f"Column {target.truth!r} holds {listing(truth.unique().sort())}, and the model knows "
                f"{listing(labels)}. Recode it as it was in training."
            )
        truth = same
    weights = {} if weight is None else {"weight": unnamed(frame.get_column(weight))[rows].cast(pl.Float64)}
    return pl.DataFrame({"truth": truth, **weights}), rows


def _as_fitted(values: pl.Series, fitted: pl.DataType) -> pl.Series:
    """Codes read as numbers, where the model learned them as text, would otherwise pass as unseen levels."""
    if values.null_count() == len(values):
        return pl.Series(values.name, dtype=fitted).clear(len(values))
    if fitted != pl.Null and _kind(values.dtype) != _kind(fitted):
        raise FrametuneError(
            f"Column {values.name!r} holds {values.dtype} values, but the model was fitted on {fitted} values "
            "there. Cast it to the type that it had then."
        )
    if isinstance(fitted, pl.Datetime) and fitted.time_zone and getattr(values.dtype, "time_zone", None):
        return unnamed(values).dt.convert_time_zone(fitted.time_zone).alias(values.name)
    return values


def _kind(dtype: pl.DataType) -> object:
    if dtype.is_numeric() or dtype == pl.Boolean:
        return pl.Float64
    return pl.String if is_text(dtype) else pl.Datetime if dtype == pl.Date else dtype.base_type()


def _as_before_saving(column: pl.Series, fitted: pl.DataType, layout: Layout) -> pl.Series:
    """Text holds no types, and people type spaces. A level that the model knows stays as it is written."""
    name, values = column.name, unnamed(column)
    if values.dtype != pl.String:
        return column.cast(fitted) if fitted == pl.Float32 and column.dtype.is_numeric() else column
    if fitted == pl.Time:
        times = values.str.to_time("%H:%M:%S%.f", strict=False)
        return times.alias(name) if times.null_count() == values.null_count() else column
    known = set(layout.levels.get(name, ()))
    spelled: dict[str, str | None] = {}
    for level in set(values.unique()) - {None, *known}:
        tidy = level.strip() if level.strip() in known else unicodedata.normalize("NFC", level.strip())
        spelled[level] = tidy or None
    values = values.replace(spelled) if spelled else values
    if "" in known and name not in layout.gappy:
        values = values.fill_null("")
    elif "" in known and values.has_nulls():
        warn(
            f"The model tells empty text from missing text in {name!r}, and in this kind of file both count as "
            "missing. Pass a Parquet file, or the table itself."
        )
    return values.alias(name)
