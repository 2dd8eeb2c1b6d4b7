"""What a reader can choose among: a record's models, segments and ranges of time."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import polars as pl

from frametune.engine.table import GROUP
from frametune.monitoring.selection import day_or_time
from frametune.plot.results import spelling
from frametune.pooling import spans
from frametune.reporting.content import labels
from frametune.store.records import StoredRecord
from frametune.store.rollups import ALL_SEGMENTS

POOL = ["segment", "start", "model"]

_FEWEST_POINTS, _MOST_POINTS, _MOST_UNPOOLED_POINTS = 3, 60, 400
_MOST_PRESETS = 3
_PRESETS = [("1d", 7), ("1d", 30), ("1w", 4), ("1w", 13), ("1mo", 3), ("1mo", 12), ("1q", 8)]
_UNITS = {
    "s": "second",
    "m": "minute",
    "h": "hour",
    "d": "day",
    "w": "week",
    "mo": "month",
    "q": "quarter",
    "y": "year",
}
_SPAN = re.compile(rf"(\d+)({'|'.join(_UNITS)})")


class Range(NamedTuple):
    key: str
    """For addresses. It means the same in tomorrow's page."""
    label: str
    since: datetime | None
    """By the record's own clock."""
    spans: list[str]
    """For its trend, from the finest that can be read. A single period has none."""


class Scope:
    def __init__(self, record: StoredRecord) -> None:
        self.record, self.details, self.lines = record, record.details, record.lines
        self.models, self.metrics = record.models, record.metrics
        self.is_per_class = record.is_per_class
        self.segments: list[str] = self.lines["segment"].unique().sort().to_list() if self.details.by else []

    @cached_property
    def segment_labels(self) -> dict[str, str]:
        """A segment's values, with their column names unless they are text."""
        names = [
            " · ".join(
                value or "(empty)" if isinstance(value, str) else f"{name}: {spelling(value)}"
                for name, value in json.loads(segment).items()
            )
            for segment in self.segments
        ]
        return dict(zip([ALL_SEGMENTS, *self.segments], labels(["All segments", *names]), strict=True))

    @cached_property
    def ranges(self) -> list[Range]:
        """All time, a few stretches that end with the latest labels, and the period of those."""
        labelled = self.lines.filter(pl.col("n") > 0).drop_nulls("period")
        if self.lines["period"].drop_nulls().n_unique() < 2:
            return [Range("", "All time", None, [])]
        whole = Range("", "All time", None, self._readable(None, self.spans))
        if labelled.is_empty():
            return [whole]
        last = labelled.select(pl.max("clock")).item()
        is_last = last == self.lines["clock"].max()
        latest = Range(
            "latest", f"{'Latest period' if is_last else 'Latest with labels'}, {day_or_time(last)}", last, []
        )
        return [whole, *reversed(list(self._presets(labelled))[-_MOST_PRESETS:]), latest]

    def within(self, since: datetime | None) -> pl.DataFrame:
        return self.lines if since is None else self.lines.filter(pl.col("clock") >= since)

    def pools(
        self, since: datetime | None, every: str | None, segments: Sequence[str]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """GROUP and POOL for these segments, which may include all together, and the lines with the GROUP of each."""
        start = pl.lit(None, pl.Datetime("us")) if every is None else spans.start(self.details, every)
        lines = self.within(since).with_columns(start=start)
        parts = [lines.filter(pl.col("segment").is_in([each for each in segments if each != ALL_SEGMENTS]))]
        parts += [lines.with_columns(segment=pl.lit(ALL_SEGMENTS))] * (ALL_SEGMENTS in segments)
        members = pl.concat(parts).drop_nulls("start") if every else pl.concat(parts)
        pools = members.select(POOL).unique().sort(POOL).with_row_index(GROUP)
        return pools, members.join(pools, on=POOL, nulls_equal=True)

    def starts(self, since: datetime | None, every: str) -> pl.Series:
        periods = self.within(since).select("period").unique().drop_nulls()
        return periods.select(start=spans.start(self.details, every)).to_series().unique().sort()

    @cached_property
    def spans(self) -> list[str]:
        """The recorded span and coarser ones. Weeks fit into none of the usual, but into several weeks."""
        recorded = self.details.every
        assert recorded is not None
        coarser = [every for every in spans.usual(recorded) if not spans.fits(every, recorded)]
        if not coarser and (parts := _SPAN.fullmatch(recorded)):
            multiples = (f"{int(parts[1]) * times}{parts[2]}" for times in (4, 12, 48))
            coarser = [every for every in multiples if spans.fits(recorded, every)]
        same = [every for every in spans.usual(recorded) if every not in coarser]
        return [*(same or [recorded]), *coarser]

    def _readable(self, since: datetime | None, options: list[str]) -> list[str]:
        points = {every: len(self.starts(since, every)) for every in options}
        enough = [options[0], *(every for every in options[1:] if points[every] >= _FEWEST_POINTS)]
        readable = [every for every in enough if points[every] <= _MOST_POINTS] or enough[-1:]
        recorded = self.spans[0]
        if self._rolls_up or len(self.starts(since, recorded)) > _MOST_UNPOOLED_POINTS:
            return readable
        return list(dict.fromkeys([recorded, *readable]))

    @cached_property
    def _rolls_up(self) -> bool:
        """Whether the first metric has values at coarser spans than the recorded one."""
        how = self.record.recipes[self.metrics[0]].pools
        return how is not None and not (how == "buckets" and self.lines["n_unlabelled"].has_nulls())

    def _presets(self, labelled: pl.DataFrame) -> Iterator[Range]:
        """From the shortest up, each much longer than the one before."""
        own = [(every, 24) for every in self.spans[:1] if every not in spans.USUAL]
        periods, shorter = labelled["period"].n_unique(), 1
        for every, count in [*own, *(preset for preset in _PRESETS if preset[0] in self.spans)]:
            starts = labelled.select("clock", start=spans.start(self.details, every))
            first = starts["start"].sort().tail(1)
            for _ in range(count - 1):
                first = first.dt.offset_by(f"-{every}")
            since = first.item()
            if spans.is_in_utc(every):
                since = starts.filter(pl.col("start") >= since)["clock"].min()
            held = labelled.filter(pl.col("clock") >= since)["period"].n_unique()
            if 2.5 * shorter <= held <= 0.7 * periods and len(self.starts(since, every)) > 1:
                options = self.spans[self.spans.index(every) :]
                yield Range(f"{count}x{every}", f"Last {in_words(every, count)}", since, self._readable(since, options))
                shorter = held


def in_words(every: str, count: int = 1) -> str:
    """So many of a span.

    >>> in_words("1d"), in_words("1w", 13), in_words("6h"), in_words("1h30m", 24)
    ('day', '13 weeks', '6 hours', '24 periods of 1h30m')
    """
    if not (parts := _SPAN.fullmatch(every)):
        return f"period of {every}" if count == 1 else f"{count} periods of {every}"
    total, unit = int(parts[1]) * count, _UNITS[parts[2]]
    return unit if total == 1 else f"{total} {unit}s"
