"""The public functions: each returns its input with columns added."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from frametune.engine.grouping import as_list, names_in
from frametune.errors import FrametuneError
from frametune.folds import checks, keyed, timed
from frametune.folds.dealing import Parts, deal_groups, deal_rows, equal_sizes
from frametune.folds.splitmix import substream
from frametune.folds.strata import Strata, codes_of
from frametune.metrics.columns import Column, column
from frametune.sources import Data, is_spark, open_table
from frametune.sources.files import PLACING

Columns: TypeAlias = Column | Sequence[Column] | None
_Step: TypeAlias = Callable[[pl.LazyFrame], pl.LazyFrame]

_MOST_FOLDS, _MOST_REPEATS = 2**31 - 1, 1000
_KEY_ALONE = "a keyed row's place depends on its key and the seed alone"


def add_split(
    data: Data,
    *,
    train: float = 0.75,
    validation: float = 0,
    strata: Columns = None,
    group: Columns = None,
    key: Columns = None,
    time: Column | None = None,
    seed: int = 0,
) -> Any:
    """Add a column `split` that holds 'train', 'validation' or 'test'.

    `train` and `validation` are shares of the rows, and the rest is the test set. `strata` gives each part
    the same mix of labels, or of quantiles of a number. `group` keeps the rows of a group together. `time`
    puts the earliest rows in train and the latest in test. With `key` a row's place depends on its key and
    `seed` alone, as in SQL's ``ft_split``: it survives reordering and new rows, streams, and gives
    approximate sizes. `strata`, `group` and `key` take one column or several.

    A LazyFrame, pandas or Spark table comes back as such, anything else as a Polars DataFrame. Without
    `key`, a LazyFrame is read into memory once, so that no later query can see other places.

    >>> add_split(pl.DataFrame({"day": [3, 1, 4, 2]}), time="day")["split"].to_list()
    ['train', 'train', 'test', 'train']
    """
    shares = checks.shares(train, validation)
    stream = substream(checks.whole("seed", seed), 0)
    layers, groups, keys, times = map(_listed, [strata, group, key, time])
    if keys:
        checks.alone("key", _KEY_ALONE, strata=layers, group=groups, time=times)
    if times:
        checks.alone("time", "time alone decides a row's place", strata=layers, group=groups)

    def step(table: pl.LazyFrame) -> pl.LazyFrame:
        checks.not_taken(table, "split")
        if keys:
            return keyed.with_places(
                table,
                [column(part) for part in keys],
                {"split": stream},
                lambda hashed: keyed.split_of(hashed, float(train), float(validation)),
            )
        frame = _collect(table)
        sizes = checks.sizes(shares, frame.height)
        if times:
            parts = timed.blocks(_series(frame, times), sizes).to_numpy()
        else:
            [parts] = _deal(_series(frame, layers), _series(frame, groups), sizes, [stream], "parts")
        return frame.with_columns(split=pl.Series(list(shares)).gather(parts)).lazy()

    return _extend(data, step, [*layers, *groups, *keys, *times], "add_split", is_keyed=bool(keys))


def add_folds(
    data: Data,
    *,
    k: int = 5,
    repeats: int = 1,
    strata: Columns = None,
    group: Columns = None,
    key: Columns = None,
    seed: int = 0,
) -> Any:
    """Add a column `fold` with the numbers 1 to `k`, or with `repeats` the columns `fold_1`, `fold_2`...

    If there is a `split` column, only its 'train' rows get a fold; the others get null. `strata`, `group`,
    `key` and the kind of table returned are as in `add_split`. SQL's ``ft_fold`` gives the same keyed folds.

    >>> folds = add_folds(pl.DataFrame({"y": [1, 1, 0, 0, 0, 0]}), k=2, strata="y")
    >>> folds.group_by("fold").agg(pl.len(), pl.sum("y")).sort("fold").rows()
    [(1, 3, 1), (2, 3, 1)]
    """
    k = checks.whole("k", k, least=2, most=_MOST_FOLDS)
    repeats = checks.whole("repeats", repeats, least=1, most=_MOST_REPEATS)
    seed = checks.whole("seed", seed)
    streams = {
        "fold" if repeats == 1 else f"fold_{repeat}": substream(seed, repeat) for repeat in range(1, repeats + 1)
    }
    layers, groups, keys = map(_listed, [strata, group, key])
    if keys:
        checks.alone("key", _KEY_ALONE, strata=layers, group=groups)
    is_lazy = isinstance(data, pl.LazyFrame) or is_spark(data)

    def step(table: pl.LazyFrame) -> pl.LazyFrame:
        checks.not_taken(table, r"fold(_\d+)?")
        if keys:
            is_training = _is_training(table)
            if "split" in table.collect_schema() and not is_lazy:
                checks.split_values(table.select(pl.col("split").unique()).collect().to_series())
            return keyed.with_places(
                table,
                [column(part) for part in keys],
                streams,
                lambda hashed: pl.when(is_training).then(keyed.fold_of(hashed, k)),
            )
        frame = _collect(table)
        training = _TrainingRows(frame)
        checks.enough(training.count, "training rows", k, "folds")
        sizes = equal_sizes(training.count, k)
        dealt = _deal(training.select(layers), training.select(groups), sizes, list(streams.values()), "folds")
        folds = [training.spread(pl.Series(np.add(parts, 1, dtype=np.int32))) for parts in dealt]
        return frame.with_columns(**dict(zip(streams, folds, strict=True))).lazy()

    return _extend(data, step, [*layers, *groups, *keys], "add_folds", is_keyed=bool(keys))


def add_time_folds(
    data: Data, time: Column, *, k: int = 5, gap: timed.Span | None = None, horizon: timed.Span | None = None
) -> Any:
    """Add a column `time_fold` with the blocks 0 to `k` in time order, of about equal size.

    Fold i is scored by a model fitted on the blocks before it, so block 0 is only ever fitted on. Rows of
    equal time stay together. `gap`, such as "7d" (or a number, if the times are numbers), gives null to the
    rows within that span before each boundary. With a `horizon`, such as "14d", the last `k` blocks each span
    that long, and all earlier rows are block 0. If there is a `split` column, only its 'train' rows get a
    block. The kind of table returned is as in `add_split`.

    >>> add_time_folds(pl.DataFrame({"day": range(9)}), "day", k=2, gap=1)["time_fold"].to_list()
    [0, 0, None, 1, 1, None, 2, 2, 2]
    """
    k = checks.whole("k", k, least=1, most=_MOST_FOLDS)
    times = _listed(time)

    def step(table: pl.LazyFrame) -> pl.LazyFrame:
        checks.not_taken(table, "time_fold")
        frame = _collect(table)
        training = _TrainingRows(frame)
        checks.enough(training.count, "training rows", k + 1, "blocks")
        blocks = timed.blocks(training.select(times), equal_sizes(training.count, k + 1), gap, horizon)
        return frame.with_columns(time_fold=training.spread(blocks)).lazy()

    return _extend(data, step, times, "add_time_folds", is_keyed=False)


class _TrainingRows:
    """The rows of a frame that get a fold."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame, self._mask, self.count = frame, None, frame.height
        if "split" in frame.columns:
            checks.split_values(frame["split"])
            self._mask = frame.select(_is_training(frame.lazy())).to_series()
            self.count = int(self._mask.sum())

    def select(self, columns: list[Column]) -> list[pl.Series]:
        return [values if self._mask is None else values.filter(self._mask) for values in _series(self._frame, columns)]

    def spread(self, values: pl.Series) -> pl.Series:
        """Values of the training rows, as a column of the whole frame."""
        if self._mask is None:
            return values
        return values.clear(len(self._mask)).scatter(self._mask.arg_true(), values)


def _is_training(table: pl.LazyFrame) -> pl.Expr:
    dtype = table.collect_schema().get("split")
    if dtype is None:
        return pl.lit(True)
    if dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise FrametuneError(
            f"Column 'split' is of type {dtype}, but folds go to the rows where it is 'train'. "
            "Recode it, or rename it if it means something else."
        )
    split = pl.col("split").cast(pl.String)
    # A stream cannot be checked beforehand. Casting a message to a number fails and shows it.
    message = "frametune: 'split' may hold only 'train', 'validation' and 'test'. Recode or rename it."
    passed = pl.when(~split.is_in(checks.SPLITS)).then(pl.lit(message)).cast(pl.Float64).is_null()
    return split.eq_missing("train") & passed


def _deal(
    layers: list[pl.Series], groups: list[pl.Series], sizes: list[int], seeds: list[int], what: str
) -> list[Parts]:
    # Series methods fail under a name such as ^a$, which they read as a pattern.
    layers, groups = ([values.rename("") for values in each] for each in (layers, groups))
    strata = Strata(layers, sum(sizes))
    if not groups:
        return [deal_rows(strata.codes(seed), sizes, seed) for seed in seeds]
    codes = codes_of(groups)
    checks.enough(int(np.max(codes)) + 1, "groups", len(sizes), what)
    return [deal_groups(codes, strata.codes(seed), sizes, seed) for seed in seeds]


def _extend(data: Data, step: _Step, columns: list[Column], function: str, *, is_keyed: bool) -> Any:
    """Apply the step, and return the kind of table that came in."""
    if is_spark(data):
        if not is_keyed:
            raise FrametuneError(
                f"{function} without `key` needs all rows in one place, so it does not run on Spark. "
                "Use add_split or add_folds with key=, or collect the table first."
            )
        return _extend_spark(data, step, columns)
    names = names_in(columns)
    is_pandas = type(data).__module__.partition(".")[0] == "pandas"
    if is_pandas and hasattr(data, "columns") and all(isinstance(part, str) for part in columns):
        # The new columns go onto the table itself, so its others need no conversion.
        names += [name for name in map(str, [*data.columns, *data.index.names]) if PLACING.fullmatch(name)]
        table = open_table(data, columns=names, only=True) if names else pl.LazyFrame({"row": range(len(data))})
    else:
        table = open_table(data, columns=names)
    extended = step(table)
    if isinstance(data, pl.LazyFrame):
        return extended
    if is_pandas:
        added = extended.select(pl.nth(range(len(table.collect_schema()), len(extended.collect_schema()))))
        return data.assign(
            **{new.name: new.to_pandas(use_pyarrow_extension_array=True).array for new in added.collect()}
        )
    return extended.collect()


def _extend_spark(data: Data, step: _Step, columns: list[Column]) -> Any:
    from frametune.sources.spark import with_columns

    # The step has to see these: one decides which rows get a fold, and all may be in the way of its own.
    inputs = [*columns, *(name for name in data.columns if name == "split" or name.startswith("fold"))]
    return with_columns(data, inputs, lambda rows: step(rows.lazy()).collect()[:, rows.width :])


def _listed(columns: Columns) -> list[Column]:
    listed = as_list(columns)
    if not all(isinstance(part, str | pl.Expr) for part in listed):
        raise FrametuneError(
            f"Expected a column's name, an expression or a list of them, not {type(columns).__name__}."
        )
    return listed


def _series(frame: pl.DataFrame, columns: list[Column]) -> list[pl.Series]:
    found = [values for part in columns for values in frame.select(column(part))]
    for values in found:
        if values.dtype == pl.Object:
            raise FrametuneError(f"Column {values.name!r} holds Python objects. Turn them into text or numbers.")
        if len(values) != frame.height:
            raise FrametuneError(
                f"The expression {values.name!r} gives {len(values):,} values for {frame.height:,} rows. "
                "Give a column, or an expression with a value for each row."
            )
    return found


def _collect(table: pl.LazyFrame) -> pl.DataFrame:
    frame = table.collect()
    if not frame.height:
        raise FrametuneError("The table has no rows to share out. Check its source and filters.")
    return frame
