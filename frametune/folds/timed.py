"""Cutting rows into blocks that follow one another in time."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TypeAlias

import numpy as np
import polars as pl

from frametune.errors import FrametuneError

Gap: TypeAlias = str | timedelta | float

_ISO = r"^\d{4}-\d\d(-\d\d([ T]\d\d:\d\d.*)?)?$"


def as_times(column: pl.Series) -> pl.Series:
    """The column as values whose order is that of time."""
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = _parse(column.cast(pl.String).str.strip_chars().replace("", None))
    elif column.dtype.is_float():
        column = column.fill_nan(None)
    elif not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        raise FrametuneError(
            f"Column {column.name!r} is of type {column.dtype}. `time` needs dates or numbers."
        )
    if missing := column.null_count():
        raise FrametuneError(
            f"Column {column.name!r} is empty in {missing:,} of {len(column):,} rows, which therefore have no "
            "place in time. Fill it in, or drop those rows."
        )
    return column


def block_starts(times: pl.Series, sizes: Sequence[int]) -> pl.Series:
    """The first time of each block but the first: as near to the sizes as keeping equal times together allows."""
    runs = times.sort().rle().struct.unnest()
    if runs.height < len(sizes):
        raise FrametuneError(
            f"Column {times.name!r} has {runs.height:,} distinct times, too few for {len(sizes):,} blocks, "
            "since rows of equal time stay together. Ask for fewer, or use a finer time."
        )
    rows_before = np.concatenate([[0], runs["len"].cast(pl.Int64).cum_sum().to_numpy()])
    cuts = [0]
    for block, wanted in enumerate(np.cumsum(sizes[:-1]), start=1):
        after = int(np.searchsorted(rows_before, wanted))
        nearest = after - int(wanted - rows_before[after - 1] < rows_before[after] - wanted)
        cuts.append(min(max(nearest, cuts[-1] + 1), runs.height - (len(sizes) - block)))
    return runs["value"].gather(cuts[1:])


def blocks(times: pl.Series, starts: pl.Series) -> pl.Series:
    return starts.search_sorted(times, side="right").cast(pl.Int32)


def blocks_with_gap(times: pl.Series, starts: pl.Series, gap: Gap) -> pl.Series:
    """The blocks, with null for the rows within `gap` before the start of the next."""
    if times.dtype == pl.Date:  # A gap may be hours long.
        times, starts = times.cast(pl.Datetime("us")), starts.cast(pl.Datetime("us"))
    block = blocks(times, starts)
    next_gap = _earlier(starts, gap).extend_constant(None, 1).gather(block)
    block = block.set((times.cast(next_gap.dtype) >= next_gap).fill_null(False), None)
    if emptied := set(range(len(starts))) - set(block.unique()):
        raise FrametuneError(
            f"gap={gap!r} leaves no rows in block {min(emptied)}. Use a shorter gap or a smaller k."
        )
    return block


def _earlier(starts: pl.Series, gap: Gap) -> pl.Series:
    if starts.dtype.is_numeric():
        if isinstance(gap, int | float) and gap >= 0:
            is_whole = starts.dtype.is_integer() and isinstance(gap, int)
            return starts.cast(pl.Int64 if is_whole else pl.Float64) - gap
        raise FrametuneError(f"The times are numbers, so `gap` must be a number from 0 up, not {gap!r}.")
    refusal = FrametuneError(f"`gap` must be a span of time such as '7d', '12h' or '1mo', not {gap!r}.")
    if isinstance(gap, timedelta) and gap >= timedelta(0):
        return starts - gap
    if not isinstance(gap, str) or not gap[:1].isdigit():
        raise refusal
    try:
        return starts.dt.offset_by(f"-{gap}")
    except pl.exceptions.PolarsError as error:
        raise refusal from error


def _parse(text: pl.Series) -> pl.Series:
    """ISO text only: in any other spelling, day and month could be mixed up unnoticed."""
    times = text.str.replace(r"^(\d{4}-\d\d)$", "${1}-01").zip_with(
        text.str.contains(_ISO), text.clear(len(text))
    )
    try:
        times = times.str.to_datetime(time_zone="UTC", strict=False)
    except pl.exceptions.ComputeError:
        times = pl.Series(text.name, dtype=pl.Datetime).clear(len(text))
    if len(unread := text.filter(times.is_null()).drop_nulls()):
        raise FrametuneError(
            f"Column {text.name!r} holds {unread[0]!r}, which is not an ISO date such as '2024-01-31'. "
            "Convert it first, with .str.to_date(format) or .str.to_datetime(format)."
        )
    return times
