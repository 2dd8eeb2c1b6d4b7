"""Cutting rows into blocks that follow one another in time."""

import itertools
import re
from collections.abc import Sequence
from datetime import time, timedelta
from typing import TypeAlias

import numpy as np
import polars as pl

from frametune.errors import FrametuneError
from frametune.sources import as_time, earlier

Span: TypeAlias = str | timedelta | float


def blocks(
    columns: list[pl.Series], sizes: Sequence[int], gap: Span | None = None, horizon: Span | None = None
) -> pl.Series:
    """Each row's block, counted from 0, or null if it lies within `gap` before the start of the next.

    With a `horizon`, every block but the first spans that long, whatever its size.
    """
    if len(columns) != 1:
        raise FrametuneError("`time` takes exactly one column.")
    times = as_times(columns[0])
    starts = (
        _block_starts(times, sizes, columns[0].name) if horizon is None else _spanning(times, horizon, len(sizes) - 1)
    )
    block = starts.search_sorted(times, side="right").cast(pl.Int32)
    if gap is None:
        return block
    next_gap = _earlier(starts, gap, "gap").extend_constant(None, 1).gather(block)
    block = block.set((times.cast(next_gap.dtype) >= next_gap).fill_null(False), None)
    if emptied := set(range(len(starts))) - set(block.unique()):
        raise FrametuneError(f"gap={gap!r} leaves no rows in block {min(emptied)}. Use a shorter gap or a smaller k.")
    return block


def as_times(column: pl.Series) -> pl.Series:
    """The column as values whose order is that of time."""
    times = column.rename("time")
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        frame = column.to_frame()
        times = frame.select(as_time(frame.lazy(), column.name).alias("time")).to_series()
    if times.dtype.is_float():
        times = times.fill_nan(None)
    if missing := times.null_count():
        raise FrametuneError(
            f"Column {column.name!r} is empty in {missing:,} of {len(times):,} rows, which therefore have no "
            "place in time. Fill it in, or drop those rows."
        )
    return times.cast(pl.Datetime("us")) if times.dtype == pl.Date else times  # A gap may be hours long.


def _block_starts(times: pl.Series, sizes: Sequence[int], name: str) -> pl.Series:
    """Where each block but the first starts: as near to the sizes as keeping equal times together allows."""
    runs = times.sort().rle().struct.unnest()
    if runs.height < len(sizes):
        raise FrametuneError(
            f"Column {name!r} has {runs.height:,} distinct times, too few for {len(sizes):,} blocks, "
            "since rows of equal time stay together. Ask for fewer, or use a finer time."
        )
    rows_before = np.concatenate([[0], runs["len"].cast(pl.Int64).cum_sum().to_numpy()])
    cuts = [0]
    for block, wanted in enumerate(np.cumsum(sizes[:-1]), start=1):
        after = int(np.searchsorted(rows_before, wanted))
        nearest = after - int(wanted - rows_before[after - 1] < rows_before[after] - wanted)
        cuts.append(min(max(nearest, cuts[-1] + 1), runs.height - (len(sizes) - block)))
    return runs["value"].gather(cuts[1:])


def _spanning(times: pl.Series, horizon: Span, count: int) -> pl.Series:
    """The first time in each of the last `count` spans."""
    distinct = times.unique().sort()
    firsts = [int(len(distinct) - latest(distinct, horizon, "horizon", spans).sum()) for spans in range(count, 0, -1)]
    for block, (first, after) in enumerate(itertools.pairwise([0, *firsts, len(distinct)])):
        if first == after:
            advice = "a longer horizon or a smaller k" if block else "a shorter horizon or a smaller k"
            raise FrametuneError(f"horizon={horizon!r} leaves no rows in block {block}. Use {advice}.")
    return distinct.gather(firsts)


def latest(times: pl.Series, span: Span, option: str, count: int = 1) -> pl.Series:
    """Which times lie in the `count` spans that end with the last of them. `option` names the span in messages.

    >>> latest(pl.Series([1, 2, 3, 4]), 2, "window").to_list()
    [False, False, True, True]
    """
    last = times.top_k(1)
    if times.dtype == pl.Datetime and (times.dt.time() == time()).all():
        # A day lasts until the next, so that the month which ends with June 30 leaves out May 31.
        end = last.dt.replace_time_zone(None) + timedelta(days=1)
        return times.dt.replace_time_zone(None) >= _earlier(end, span, option, count)
    start = _earlier(last, span, option, count)
    return times.cast(start.dtype) > start


def _earlier(starts: pl.Series, span: Span, option: str, count: int = 1) -> pl.Series:
    if starts.dtype.is_numeric():
        if isinstance(span, int | float | np.number) and not isinstance(span, np.timedelta64) and span >= 0:
            is_whole = starts.dtype.is_integer() and isinstance(span, int | np.integer)
            return starts.cast(pl.Int64 if is_whole else pl.Float64) - span * count
        raise FrametuneError(f"The times are numbers, so `{option}` must be a number from 0 up, not {span!r}.")
    if starts.dtype != pl.Datetime:
        raise FrametuneError(f"`{option}` needs dates, timestamps or numbers as times, not {starts.dtype}. Cast them.")
    refusal = FrametuneError(f"`{option}` must be a span of time such as '7d', '12h' or '1mo', not {span!r}.")
    if isinstance(span, timedelta) and span >= timedelta(0):
        return starts - span * count
    if not isinstance(span, str) or not span[:1].isdigit():
        raise refusal
    whole = re.sub(r"\d+", lambda number: str(int(number[0]) * count), span)
    try:
        return pl.select(earlier(pl.lit(starts), getattr(starts.dtype, "time_zone", None), whole)).to_series()
    except pl.exceptions.PolarsError as error:
        raise refusal from error
