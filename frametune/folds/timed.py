"""Cutting rows into blocks that follow one another in time."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TypeAlias

import numpy as np
import polars as pl

from frametune.errors import FrametuneError
from frametune.sources import as_time, earlier

Gap: TypeAlias = str | timedelta | float


def blocks(columns: list[pl.Series], sizes: Sequence[int], gap: Gap | None = None) -> pl.Series:
    """Each row's block, counted from 0, or null if it lies within `gap` before the start of the next."""
    if len(columns) != 1:
        raise FrametuneError("`time` takes exactly one column.")
    times = _as_times(columns[0])
    starts = _block_starts(times, sizes, columns[0].name)
    block = starts.search_sorted(times, side="right").cast(pl.Int32)
    if gap is None:
        return block
    next_gap = _earlier(starts, gap).extend_constant(None, 1).gather(block)
    block = block.set((times.cast(next_gap.dtype) >= next_gap).fill_null(False), None)
    if emptied := set(range(len(starts))) - set(block.unique()):
        raise FrametuneError(f"gap={gap!r} leaves no rows in block {min(emptied)}. Use a shorter gap or a smaller k.")
    return block


def _as_times(column: pl.Series) -> pl.Series:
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


def _earlier(starts: pl.Series, gap: Gap) -> pl.Series:
    if starts.dtype.is_numeric():
        if isinstance(gap, int | float | np.number) and not isinstance(gap, np.timedelta64) and gap >= 0:
            is_whole = starts.dtype.is_integer() and isinstance(gap, int | np.integer)
            return starts.cast(pl.Int64 if is_whole else pl.Float64) - gap
        raise FrametuneError(f"The times are numbers, so `gap` must be a number from 0 up, not {gap!r}.")
    if starts.dtype != pl.Datetime:
        raise FrametuneError(f"`gap` needs dates, timestamps or numbers as times, not {starts.dtype}. Cast them.")
    refusal = FrametuneError(f"`gap` must be a span of time such as '7d', '12h' or '1mo', not {gap!r}.")
    if isinstance(gap, timedelta) and gap >= timedelta(0):
        return starts - gap
    if not isinstance(gap, str) or not gap[:1].isdigit():
        raise refusal
    try:
        return pl.select(earlier(pl.lit(starts), getattr(starts.dtype, "time_zone", None), gap)).to_series()
    except pl.exceptions.PolarsError as error:
        raise refusal from error
