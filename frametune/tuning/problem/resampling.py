"""Reads from a table's columns which rows are fitted on, held out and kept for the test."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from frametune.errors import FrametuneError, listing
from frametune.folds.timed import Span, as_times, latest
from frametune.tuning.models.shortcut import Rows

_SPLITS = ("train", "validation", "test")
_STOPPING_SHARE = 0.2
_NO_FOLD = np.iinfo(np.int64).min


class FoldId(NamedTuple):
    repeat: int
    fold: int


def in_window(times: pl.Series, window: Span) -> NDArray[np.bool_]:
    """The window ends with the latest of the rows that a model could be fitted on."""
    recent = latest(times, window, "window")
    if not recent.any():
        raise FrametuneError(f"window={window!r} leaves no rows to fit on. Give a longer span, such as '2y'.")
    return recent.to_numpy()


@dataclass(frozen=True)
class Resampling:
    """The rows that take part in tuning, and the fold of each in every repeat."""

    rows: Rows
    """Positions in the whole table."""
    labels: dict[int, NDArray[np.int64]]
    """For each repeat, the fold of each of `rows`."""
    forward: bool
    """Whether a fold's model is fitted on lower-numbered folds only."""
    ids: list[FoldId]
    times: pl.Series | None = None
    """Of each of `rows`."""
    window: Span | None = None

    def held_out(self, at: FoldId) -> Rows:
        return np.flatnonzero(self.labels[at.repeat] == at.fold)

    def fitted_on(self, at: FoldId) -> Rows:
        labels = self.labels[at.repeat]
        others = labels < at.fold if self.forward else labels != at.fold
        rows = np.flatnonzero(others & (labels != _NO_FOLD))
        return rows if self.times is None or self.window is None else rows[in_window(self.times[rows], self.window)]

    def set_aside(self, at: FoldId, rows: Rows, seed: list[int]) -> NDArray[np.bool_]:
        """Which of a fold's fitting rows tell a booster when to stop."""
        count = math.ceil(len(rows) * _STOPPING_SHARE)
        if self.times is not None:
            times = self.times[rows].to_physical().to_numpy()
            start = np.partition(times, -count)[-count]
            if times.min() < times.max():
                return np.asarray(times >= start if start > times.min() else times > start)
        labels = self.labels[at.repeat][rows]
        if len(folds := np.unique(labels)) > 1:
            # The fold before, or else the last.
            return np.asarray(labels == folds[np.searchsorted(folds, at.fold) - 1])
        return np.random.default_rng(seed).permutation(len(rows)) < count

    def held_out_per_fitted(self) -> float:
        """The rows that a fold holds out for each row that it is fitted on, over all folds."""
        held_out = fitted = 0
        for labels in self.labels.values():
            sizes = pl.Series("fold", labels[labels != _NO_FOLD]).value_counts().sort("fold")["count"].to_list()
            held_out += sum(sizes[self.forward :])
            fitted += sum(sizes) * (len(sizes) - 1)
        return held_out / (sum(len(self.fitted_on(at)) for at in self.ids) if self.forward else fitted)


def resampling_columns(names: Sequence[str]) -> list[str]:
    return [name for name in names if re.fullmatch(r"split|time_fold|fold|fold_[1-9][0-9]*", name)]


def in_split(data: pl.DataFrame, name: str) -> NDArray[np.bool_]:
    """Which rows are in this part. Without a `split` column, all rows are training rows."""
    if "split" not in data.columns:
        return np.full(data.height, name == "train")
    return data.get_column("split").cast(pl.String).eq_missing(name).to_numpy()


def read_resampling(
    data: pl.DataFrame, complete: NDArray[np.bool_], time: str | None, window: Span | None
) -> Resampling:
    """Folds if there are any, else the validation rows as the only fold."""
    _check_split(data)
    names = [name for name in resampling_columns(data.columns) if name != "split"]
    if len(names) > 1 and (lone := {"fold", "time_fold"}.intersection(names)):
        raise FrametuneError(
            f"The table has the fold columns {listing(names)}, so it is unclear how to resample. "
            f"Keep one kind, as in data.drop({min(lone)!r})."
        )
    train = in_split(data, "train") & complete
    if not train.any():
        raise FrametuneError("The table has no complete training rows. Check its truth, weight and split columns.")
    if names:
        labels = {_repeat(name): np.where(train, _fold_numbers(data.get_column(name)), _NO_FOLD) for name in names}
    elif (validation := in_split(data, "validation") & complete).any():
        labels = {1: np.select([train, validation], [0, 1], _NO_FOLD)}
    else:
        raise FrametuneError(
            "The table has no folds and no validation rows to score candidates on. "
            "Add folds with ft.add_folds(data), or use ft.add_split(data, train=0.6, validation=0.2)."
        )
    rows = np.flatnonzero(np.any([each != _NO_FOLD for each in labels.values()], axis=0))
    labels = {repeat: labels[repeat][rows] for repeat in sorted(labels)}
    forward = names in ([], ["time_fold"])
    ids = [FoldId(repeat, fold) for repeat, each in labels.items() for fold in _scored_folds(each, forward)]
    times = None if time is None else as_times(data.get_column(time)[rows])
    resampling = Resampling(rows, labels, forward, ids, times, window)
    if window is not None:
        _check_back_test(resampling)
    return resampling


def _check_back_test(resampling: Resampling) -> None:
    if resampling.times is None:
        raise FrametuneError("window counts back in time. Name the column of dates too, as in time='date'.")
    order = resampling.times.to_physical().to_numpy()
    if not resampling.forward or any(
        order[resampling.fitted_on(at)].max() > order[resampling.held_out(at)].min() for at in resampling.ids
    ):
        raise FrametuneError(
            "window needs the scored rows to come after those fitted on, and here they do not. "
            "Make the folds with ft.add_time_folds, or the split with ft.add_split(time=), on the same column."
        )


def _check_split(data: pl.DataFrame) -> None:
    if "split" not in data.columns:
        return
    found = data.get_column("split").unique().drop_nulls().cast(pl.String)
    if others := sorted(set(found) - set(_SPLITS)):
        raise FrametuneError(
            f"Column 'split' holds {listing(others)}, and may only hold {listing(_SPLITS)}. "
            "Recode it, or rename the column if it means something else."
        )


def _repeat(name: str) -> int:
    return int(name.removeprefix("fold_")) if name.startswith("fold_") else 1


def _fold_numbers(folds: pl.Series) -> NDArray[np.int64]:
    if folds.dtype.is_float():
        folds = folds.fill_nan(None)
    numbers = folds.cast(pl.Int32, strict=False) if folds.dtype.is_numeric() else None
    if numbers is None or numbers.ne_missing(folds).any():
        raise FrametuneError(
            f"Column {folds.name!r} holds {listing(folds.drop_nulls().unique(maintain_order=True), most=3)}, "
            "but folds are whole numbers below 2**31. Recode it, or rename the column if it means something else."
        )
    return numbers.cast(pl.Int64).fill_null(_NO_FOLD).to_numpy()


def _scored_folds(labels: NDArray[np.int64], forward: bool) -> list[int]:
    folds = [fold for fold in pl.Series(labels).unique().sort() if fold != _NO_FOLD]
    if len(folds) < 2:
        raise FrametuneError(
            f"The training rows are in {len(folds)} fold{'s' * (not folds)}, and it takes two: "
            "one to fit on and one to score. Drop the fold column and add it again with ft.add_folds(data)."
        )
    return folds[1:] if forward else folds
