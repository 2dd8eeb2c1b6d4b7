"""The user's table, checked, with the role of each column."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from frametune.errors import FrametuneError, listing, warn
from frametune.folds.timed import Span, as_times
from frametune.metrics.columns import column
from frametune.sources import Data, as_pandas, index_names, is_spark, open_table
from frametune.tuning.models.columns import Codes, codes_of, is_text, is_wide, unnamed, with_levels
from frametune.tuning.models.shortcut import Features, Rows, Training
from frametune.tuning.problem.resampling import Resampling, in_window, read_resampling, resampling_columns

Names: TypeAlias = str | Sequence[str] | None


@dataclass(frozen=True)
class Dataset:
    data: pl.DataFrame
    truth: str
    weight: str | None
    features: list[str]
    carried: list[str]
    """The columns that come back with predictions."""
    complete: NDArray[np.bool_]
    """Which rows have a truth and a weight."""
    resampling: Resampling
    classification: bool
    own: Features
    """The features of every row, with the user's pandas table if a model may need it."""
    codes: Codes
    time: str | None

    def final_rows(self, offered: NDArray[np.bool_]) -> Rows:
        """Those of the offered rows that a final model is fitted on."""
        rows, window = np.flatnonzero(offered & self.complete), self.resampling.window
        if self.time is None or window is None:
            return rows
        return rows[in_window(as_times(self.data.get_column(self.time)[rows]), window)]

    def take(self, names: Sequence[str], rows: Rows) -> pl.DataFrame:
        """These columns at these ascending, distinct rows."""
        frame = pick(self.data, names)
        return frame if len(rows) == frame.height or not names else frame[rows]

    def truths(self, rows: Rows) -> pl.Series:
        """Floats, or labels in a type that scikit-learn takes."""
        return as_truth(self.take([self.truth], rows).to_series(), self.classification)

    def observed(self, rows: Rows) -> pl.DataFrame:
        """`truth`, and `weight` if there is one."""
        columns = {"truth": self.truths(rows)}
        if self.weight is not None:
            columns["weight"] = self.take([self.weight], rows).to_series().cast(pl.Float64)
        return pl.DataFrame(columns)

    def features_at(self, rows: Rows) -> Features:
        own = self.own if len(rows) == self.data.height else self.own[rows]
        return replace(own, frame=with_levels(own.frame, self.codes))

    def training(self, rows: Rows, positive: object) -> Training:
        observed = self.observed(rows)
        weight = None if self.weight is None else observed["weight"].to_numpy()
        return Training(self.features_at(rows), observed["truth"].to_numpy(), weight, positive)


def features_of(frame: pl.DataFrame, names: Sequence[str], pandas: Any) -> Features:
    """`pandas` is the table that `frame` was read from, or None."""
    if pandas is None or len(pandas) != frame.height:
        return Features(pick(frame, names))
    written = [str(label) for label in pandas.columns]
    # Repeated names have been numbered, and a named index comes first.
    written = written if len(set(written)) == len(written) else frame.columns[-len(written) :]
    places = {name: at for at, name in enumerate(written)}
    places = {name: places[name] for name in names if name in places}
    own = pandas.iloc[:, list(places.values())]
    return Features(pick(frame, names), own.set_axis(list(places), axis=1), dict(zip(places, own.columns, strict=True)))


def pick(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([frame.get_column(name) for name in names])


def collect(data: Data, *, caller: str, **checks: Any) -> pl.DataFrame:
    if is_spark(data):
        raise FrametuneError(
            f"{caller} does not take a Spark DataFrame, because scikit-learn works on one machine's memory. "
            "Pass data.toArrow() if the table fits there, or else a sample of it."
        )
    return open_table(data, **checks).collect()


def read_dataset(
    data: Data,
    truth: str,
    *,
    features: Names,
    exclude: Names,
    keep: Names,
    weight: str | None,
    time: str | None,
    window: Span | None,
    positive: object,
    classification: bool,
    with_pandas: bool,
) -> Dataset:
    outcomes = [truth] if weight is None else [truth, weight]
    given, excluded, kept = as_names(features), as_names(exclude), as_names(keep)
    timed = [] if time is None else [time]
    named = as_names([*outcomes, *timed, *given, *excluded, *kept])
    frame = collect(data, caller="tune", columns=named, labels=[truth] * classification, positive=positive)
    if frame.is_empty():
        raise FrametuneError("The table has no rows, so there is nothing to fit. Check its source and filters.")

    if truth in given:
        raise FrametuneError(f"Column {truth!r} is the truth, so it cannot be a feature. Take it out of features.")
    reserved = {*outcomes, *timed, *resampling_columns(frame.columns), *index_names(data)}
    offered = [name for name in frame.columns if name not in reserved] if features is None else given
    chosen = [name for name in offered if name not in excluded]
    if not chosen:
        raise FrametuneError("No column is left to be a feature. Name some in features, or exclude fewer.")
    if features is None:
        _refuse_ids(frame, chosen)

    complete = complete_rows(frame, truth, weight, classification)
    resampling = read_resampling(frame, complete, time, window)
    warn_of_incomplete(complete, outcomes)

    used_up = set(chosen) - {*kept, *outcomes} | {"fold"}
    carried = [name for name in frame.columns if name not in used_up]
    own = features_of(frame, chosen, as_pandas(data) if with_pandas or hasattr(data, "iloc") else None)
    codes = codes_of(own.own, chosen)
    own = own if with_pandas else Features(own.frame)
    return Dataset(frame, truth, weight, chosen, carried, complete, resampling, classification, own, codes, time)


def as_truth(column: pl.Series, classification: bool) -> pl.Series:
    truth = unnamed(column)
    if not classification:
        return truth.cast(pl.Float64)
    return truth.cast(pl.String if is_text(truth.dtype) else pl.Int64 if is_wide(truth.dtype) else truth.dtype)


def complete_rows(frame: pl.DataFrame, truth: str, weight: str | None, classification: bool) -> NDArray[np.bool_]:
    """Checks the truth and the weight, and tells which rows have both."""
    _check_truth(frame.get_column(truth), classification)
    complete = _present(unnamed(frame.get_column(truth)))
    if weight is None:
        return complete
    _check_weight(frame.get_column(weight))
    return complete & _present(unnamed(frame.get_column(weight)))


def warn_of_incomplete(complete: NDArray[np.bool_], outcomes: Sequence[str]) -> None:
    if missing := len(complete) - int(complete.sum()):
        warn(f"Left out {missing:,} of {len(complete):,} rows that have no {' or '.join(map(repr, outcomes))}.")


def as_names(names: Names) -> list[str]:
    if names is None:
        return []
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise FrametuneError("Give columns by name. Add an expression to the table first, with with_columns.")
    return list(dict.fromkeys(listed))


def _present(values: pl.Series) -> NDArray[np.bool_]:
    return (values.fill_nan(None) if values.dtype.is_float() else values).is_not_null().to_numpy()


def _refuse_ids(frame: pl.DataFrame, names: Sequence[str]) -> None:
    suspects = [name for name, dtype in pick(frame, names).schema.items() if is_text(dtype) or dtype.is_integer()]
    # The first rows clear nearly every column, which saves hashing all of it.
    for part in (frame.head(1000), frame):
        suspects = [name for name in suspects if part.get_column(name).n_unique() == part.height]
    if suspects:
        raise FrametuneError(
            f"Every row has its own value in {listing(suspects)}, as in an id, which a model can only memorise. "
            f"Leave it out with exclude={suspects!r}, or list the features with features= if it is one."
        )


def _check_truth(truth: pl.Series, classification: bool) -> None:
    dtype = truth.dtype
    if not (dtype.is_numeric() or dtype == pl.Boolean or (classification and is_text(dtype))):
        raise FrametuneError(
            f"Column {truth.name!r} holds {dtype} values, which a {'classifier' if classification else 'regressor'} "
            "cannot predict. Cast it to numbers for a regressor, or to labels for a classifier such as ft.LogisticReg."
        )
    if not (dtype.is_float() or dtype.is_decimal()):
        return
    values = unnamed(truth).cast(pl.Float64)
    if values.is_infinite().any():
        raise FrametuneError(f"Column {truth.name!r} holds infinite values. Filter those rows out.")
    if classification and (values.drop_nans() % 1 != 0).any():
        raise FrametuneError(
            f"Column {truth.name!r} holds fractional numbers, but the model is a classifier and needs labels. "
            "Use a regressor such as ft.LinearReg, or turn the numbers into classes."
        )


def _check_weight(weight: pl.Series) -> None:
    if not (weight.dtype.is_numeric() or weight.dtype == pl.Boolean):
        raise FrametuneError(f"Column {weight.name!r} holds {weight.dtype} values. Cast the weights to numbers.")
    values = unnamed(weight).cast(pl.Float64).drop_nans()
    if (values < 0).any() or values.is_infinite().any():
        raise FrametuneError(
            f"Column {weight.name!r} holds negative or infinite weights. Mend those rows or filter them out."
        )


def beside(results: Sequence[str], own: pl.DataFrame) -> pl.DataFrame:
    """The user's columns, with `data_` before any name that the results use."""
    taken = {*results, *own.columns}
    renamed = []
    for name in own.columns:
        title = name
        while name in results and title in taken:
            title = f"data_{title}"
        renamed.append(column(name).alias(title))
    return own.select(renamed)
