"""Rows that may be too many to hold, and the three things that can be done with them anywhere.

Rows can be changed one by one, reduced to a small table, or brought together in parts. Whatever is written
with those alone runs on a frame in memory, on files larger than memory, and on Spark.
"""

import io
import math
import tempfile
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from frametune import unstable
from frametune.sources.faults import computing

Step: TypeAlias = Callable[[pl.LazyFrame], pl.LazyFrame]
PerPart: TypeAlias = Callable[[int, pl.DataFrame], pl.DataFrame]

PART = "part"
_ROW = "_ft_row"
HELD_ROWS = 4_000_000
"""Files with more rows than this are streamed."""
PART_ROWS = 2_000_000
_BATCH_ROWS = 1_000_000
_SMALL_ROWS = 200_000


def unchanged(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows


class Batches(ABC):
    height: int
    """How many rows there were before any step."""
    part_rows: float
    """How many rows a part should hold."""
    is_remote = False
    """Whether the rows are on a cluster, so that whatever is returned has to be sent from there."""

    @abstractmethod
    def pipe(self, step: Step) -> "Batches":
        """The rows after a step that treats each row by itself."""

    @abstractmethod
    def reduce(self, partial: Step, merge: Step) -> pl.DataFrame:
        """A small table: `partial` reduces any stretch of rows, and `merge` any stack of such tables to one.

        Each `reader` has a copy of `partial`, and gives it its stretches in order.
        """

    @staticmethod
    def reader() -> int:
        """From inside a step: which of those that read side by side is running it."""
        return 0

    @abstractmethod
    def map_parts(self, apply: PerPart, shrink: Step = unchanged) -> pl.DataFrame:
        """The stacked results of `apply` on the rows of each value of PART, which it gets without that column.

        `shrink` may merge rows of a batch before they are moved.
        """

    @abstractmethod
    def sample(self, stride: int) -> pl.DataFrame:
        """About one row in every `stride`, by chance: even steps miss whole groups of rows that take turns."""

    def hold(self) -> "Batches":
        """The same rows, kept if that is cheap, so that later passes do not repeat the steps so far."""
        return self


@dataclass
class Local(Batches):
    """Rows on this machine: held in memory as one part, or else read batch by batch."""

    rows: pl.LazyFrame
    height: int
    part_rows: float = math.inf

    def pipe(self, step: Step) -> "Local":
        return Local(step(self.rows), self.height, self.part_rows)

    def reduce(self, partial: Step, merge: Step) -> pl.DataFrame:
        if self.part_rows == math.inf:
            return collect(partial(self.rows), self.height)
        # Left to itself, the streaming engine keeps rows in memory when a grouping has many keys.
        found, waiting = partial(self.rows.clear()).collect(), list[pl.DataFrame]()
        for batch in self._batches():
            waiting.append(collect(partial(batch.lazy()), batch.height))
            if sum(map(len, waiting)) > max(_BATCH_ROWS, found.height):
                found, waiting = merge(pl.concat([found, *waiting]).lazy()).collect(), []
        return merge(pl.concat([found, *waiting]).lazy()).collect(engine="in-memory")

    def map_parts(self, apply: PerPart, shrink: Step = unchanged) -> pl.DataFrame:
        places = defaultdict(list)
        with tempfile.TemporaryFile(prefix="frametune-") as spill:
            for batch in self._batches():
                pieces = shrink(batch.lazy()).collect().partition_by(PART, as_dict=True, include_key=False)
                for (part,), piece in pieces.items():
                    places[part].append((spill.tell(), spill.write(piece.write_ipc_stream(None).getbuffer())))

            def read(start: int, length: int) -> pl.DataFrame:
                spill.seek(start)
                return pl.read_ipc_stream(io.BytesIO(spill.read(length)))

            results = [apply(part, pl.concat(read(*place) for place in places[part])) for part in sorted(places)]
        return pl.concat(results or [apply(0, self.rows.drop(PART).clear().collect())])

    def sample(self, stride: int) -> pl.DataFrame:
        numbered = self.rows.with_row_index(_ROW)
        return collect(numbered.filter(pl.col(_ROW).hash() % stride == 0).drop(_ROW), self.height)

    def hold(self) -> "Local":
        return self if self.part_rows < math.inf else Local(collect(self.rows, self.height).lazy(), self.height)

    def _batches(self) -> Iterator[pl.DataFrame]:
        with computing():
            yield from unstable.batches_of(self.rows, _BATCH_ROWS)


def local_batches(table: pl.LazyFrame, columns: Sequence[pl.Expr]) -> Local:
    """The columns, held if they are in memory already or few enough, and otherwise streamed."""
    rows = table.select(columns)
    is_scanned = " SCAN " in table.explain(optimized=False)
    frame = (rows.head(HELD_ROWS + 1) if is_scanned else rows).collect(engine="auto" if is_scanned else "in-memory")
    if is_scanned and frame.height > HELD_ROWS:
        return Local(rows, table.select(pl.len()).collect().item(), PART_ROWS)
    return Local(frame.lazy(), frame.height)


def collect(query: pl.LazyFrame, height: int) -> pl.DataFrame:
    """Streaming is faster on many rows. On few, the in-memory engine starts sooner and rounds the same each time."""
    return query.collect(engine="in-memory" if height <= _SMALL_ROWS else "streaming")
