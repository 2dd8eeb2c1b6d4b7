"""The rows that a model is fitted to, checked, and without those of weight 0."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from frametune.errors import FrametuneError, listing
from frametune.linear.features import Column, Floats, take

MOST_CLASSES = 100
"""A Newton step passes over the rows once for each pair of classes."""


@dataclass(frozen=True)
class Observations:
    """Features, truth, and each row's share of the total weight."""

    columns: list[Column]
    truth: NDArray[Any]
    share: Floats

    @classmethod
    def of(cls, columns: list[Column], truth: Any, weight: Any) -> "Observations":
        count = len(columns[0].values)
        try:
            truth = column_or_1d(np.asarray(truth), warn=True)
        except ValueError as error:
            raise FrametuneError(f"{error} Give one column of numbers or labels.") from error
        if len(truth) != count:
            raise FrametuneError(f"There are {count:,} rows but {len(truth):,} values of y. Give one a row.")
        weight = _checked_weights(weight, count)
        if not weight.all():
            kept = np.flatnonzero(weight)
            columns, truth, weight = take(columns, kept), truth[kept], weight[kept]
        return cls(columns, truth, weight / weight.sum())

    def numbers(self) -> Floats:
        """The truth of a regression."""
        try:
            numbers = self.truth.astype(np.float64, copy=False)
        except (TypeError, ValueError) as error:
            raise FrametuneError(f"LinearReg needs numbers for y ({error}). For labels use LogisticReg.") from error
        if self.truth.dtype.kind in "mM":
            raise FrametuneError("LinearReg needs numbers for y, not dates or times. Convert it, say to days.")
        if not np.isfinite(numbers).all():
            raise FrametuneError("y holds null, NaN or infinity. Leave those rows out.")
        return numbers

    def labels(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """The sorted classes, and each row's place among them."""
        try:
            classes = np.array(sorted(set(self.truth.tolist())), self.truth.dtype)
            with np.errstate(invalid="ignore"):
                kind = type_of_target(classes.tolist(), input_name="y")
        except (TypeError, ValueError) as error:
            raise FrametuneError(
                "y holds null, NaN, infinity or labels of mixed types. "
                "Leave out the rows without a label, and give the rest one type."
            ) from error
        if kind not in ("binary", "multiclass"):
            raise FrametuneError(
                f"Unknown label type: y is {kind}, with values {listing(classes.tolist(), most=3)}. "
                "LogisticReg needs labels; for numbers use LinearReg."
            )
        if len(classes) < 2:
            raise FrametuneError(
                f"The rows hold only one class, {listing(classes.tolist())}. LogisticReg needs two or more."
            )
        if len(classes) > MOST_CLASSES:
            raise FrametuneError(
                f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES}. "
                "Merge the rare ones or, if these are amounts, use LinearReg."
            )
        return classes, np.searchsorted(classes, self.truth)


def _checked_weights(weight: Any, count: int) -> Floats:
    try:
        weights = np.ones(count) if weight is None else np.asarray(weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise FrametuneError(f"sample_weight must hold numbers ({error}).") from error
    if weights.shape != (count,):
        raise FrametuneError(f"sample_weight has shape {weights.shape}. Give one for each of {count:,} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise FrametuneError("sample_weight holds negative, missing or infinite values. Use 0 to skip a row.")
    if not weights.any():
        raise FrametuneError("Every sample_weight is zero. At least one row must count.")
    return weights
