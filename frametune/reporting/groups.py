"""The segments and periods of a recorded evaluation, and the part of them that a panel has room for."""

import datetime as dt
import json
from dataclasses import dataclass

import polars as pl
from duckdb import DuckDBPyConnection

from frametune.plot.results import distinct, spelling
from frametune.reporting import queries
from frametune.reporting.content import clipped
from frametune.reporting.queries import query

MOST_SEGMENTS = 1_000
MOST_PERIODS = 1_000


@dataclass(frozen=True)
class Groups:
    """Segments (as JSON) from the largest down, those of the latest period first, and periods from the latest back."""

    segments: list[str]
    periods: list[dt.datetime | None]
    all_segments: int
    all_periods: int

    @classmethod
    def read(cls, connection: DuckDBPyConnection, name: str) -> "Groups":
        rows = connection.sql(query(queries.METRICS, name))
        sizes = rows.aggregate("segment::VARCHAR AS segment, max(period) AS latest, sum(n) AS n").pl()
        is_current = pl.col("latest").eq_missing(pl.col("latest").max())
        sizes = sizes.sort(is_current, "n", "segment", descending=[True, True, False])
        periods = rows.select("period").distinct().order("period DESC NULLS LAST").pl()["period"]
        segments = sizes["segment"].head(MOST_SEGMENTS).to_list()
        return cls(segments, periods.head(MOST_PERIODS).to_list(), sizes.height, len(periods))

    def cut(self, room: float, *, periods: int = 1) -> "Groups":
        """About `room` groups: the largest segments that fit with this many periods, then more periods."""
        segments = self.segments[: max(int(room / min(periods, len(self.periods))), 1)]
        kept = self.periods[: max(int(room / len(segments)), periods)]
        return Groups(segments, kept, self.all_segments, self.all_periods)

    def latest(self) -> "Groups":
        """These segments, for a panel that is about the latest period only."""
        return Groups(self.segments, self.periods[:1], self.all_segments, 1)

    def fetch(self, connection: DuckDBPyConnection, sql: str) -> pl.DataFrame:
        """The rows of a query that belong to these groups."""
        since = None if None in self.periods else self.periods[-1]
        wanted = "segment::VARCHAR IN (SELECT unnest($segments)) AND ($since IS NULL OR period >= $since)"
        rows = connection.sql(f"FROM ({sql}) WHERE {wanted}", params={"segments": self.segments, "since": since})
        return pl.DataFrame(rows.pl())

    def keep(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows of a frame that belong to these groups, the latest and largest first."""
        order = pl.DataFrame({"period": self.periods}, {"period": rows.schema["period"]}).join(
            pl.DataFrame({"segment": self.segments}), how="cross", maintain_order="left_right"
        )
        return order.join(rows, on=["period", "segment"], nulls_equal=True, maintain_order="left_right")

    def note(self) -> str:
        parts = []
        if len(self.segments) < self.all_segments:
            parts.append(f"the largest {len(self.segments):,} of {self.all_segments:,} segments")
        if len(self.periods) < self.all_periods:
            since = spelling(self.periods[-1])
            parts.append(f"the latest {len(self.periods):,} of {self.all_periods:,} periods (from {since})")
        return f"This panel holds {' and '.join(parts)}; its SQL gives them all." if parts else ""


def segment_labels(segments: list[str]) -> dict[str, str]:
    """A short label for each segment: its values, with their column names unless they are text.

    >>> list(segment_labels(['{"region": "north", "vip": true}', '{}']).values())
    ['north · vip: True', 'All rows']
    """
    labels = (
        " · ".join(
            spelling(value) if isinstance(value, str) else f"{name}: {spelling(value)}"
            for name, value in json.loads(segment).items()
        )
        for segment in segments
    )
    return dict(zip(segments, distinct(clipped(label) or "All rows" for label in labels), strict=True))


def segment_title(segments: list[str]) -> str:
    """The names of the columns that make the segments."""
    return " · ".join(dict.fromkeys(name for segment in segments for name in json.loads(segment)))
