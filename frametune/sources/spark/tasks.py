"""What runs on Spark's executors.

Between stages, tables travel as parcels: Spark rows that each hold many of our rows as Arrow bytes. So every
Polars type survives, and Spark shuffles and sorts thousands of rows where there would be billions.
"""

import io
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Any, TypeAlias

import cloudpickle
import polars as pl
import pyarrow as pa
from pyspark import TaskContext

from frametune.errors import FrametuneError
from frametune.sources.arrow import to_frame
from frametune.sources.batches import PART, PerPart, Step

PARCELS = pa.schema({PART: pa.int64(), "content": pa.binary()})
_RECEIPT = -1
_BATCH_ROWS, _BATCH_BYTES = 1_000_000, 64 * 2**20
_PARCEL_BYTES = 8 * 2**20


@dataclass
class Receipt:
    """What the tasks so far have read, and what stopped one of them.

    An error travels here because, if it were raised, Spark would retry the task and bury the message in a trace.
    """

    rows: int = 0
    digest: int = 0
    error: Exception | None = None

    def add(self, other: "Receipt") -> None:
        self.rows += other.rows
        self.digest = (self.digest + other.digest) % 2**64
        self.error = self.error or other.error


Pieces: TypeAlias = Iterator[tuple[int, pl.DataFrame]]
"""Tables, each with the number of its part."""
Source: TypeAlias = Callable[[Iterable[pa.RecordBatch], Receipt], Pieces]
Work: TypeAlias = Callable[[Pieces], Pieces]


def on_executor(function: Callable[[Any], Iterator[Any]]) -> Callable[[Any], Iterator[Any]]:
    """Polars takes every core of the machine unless it is told otherwise before the function imports it."""
    packed = cloudpickle.dumps(function)

    def start(batches: Any) -> Iterator[Any]:
        if context := TaskContext.get():
            os.environ.setdefault("POLARS_MAX_THREADS", str(max(1, int(context.cpus()))))
        yield from pickle.loads(packed)(batches)

    return start


def run(source: Source, work: Work, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """One task: the parcels of its work, and then its receipt."""
    receipt = Receipt()
    try:
        for part, table in work(source(batches, receipt)):
            rows = max(1, int(_PARCEL_BYTES * table.height // max(1, table.estimated_size())))
            for start in range(0, max(1, table.height), rows):
                yield _parcel(part, table.slice(start, rows).write_ipc_stream(None).getvalue())
    except (FrametuneError, pl.exceptions.PolarsError) as error:
        receipt.add(Receipt(error=error))
    yield _parcel(_RECEIPT, pickle.dumps(receipt))


def read(header: pl.DataFrame, steps: Sequence[Step], batches: Iterable[pa.RecordBatch], receipt: Receipt) -> Pieces:
    """The user's rows, after the steps."""
    for rows in _gathered(header, batches):
        # Floats that Spark has summed differ in their last digits from one reading to the next.
        receipt.add(Receipt(rows.height, int(rows.cast({pl.Float64: pl.Float32}).hash_rows().sum())))
        yield 0, reduce(pl.LazyFrame.pipe, steps, rows.lazy()).collect(engine="in-memory")


def unpack(batches: Iterable[pa.RecordBatch], receipt: Receipt) -> Pieces:
    for batch in batches:
        for part, content in zip(batch[PART].to_pylist(), batch["content"].to_pylist(), strict=True):
            if part == _RECEIPT:
                receipt.add(pickle.loads(content))
            else:
                yield part, pl.read_ipc_stream(io.BytesIO(content))


def merging(merge: Step) -> Work:
    def work(pieces: Pieces) -> Pieces:
        held: list[pl.DataFrame] = []
        waiting = 0
        for _, table in pieces:
            held.append(table)
            waiting += table.height
            if waiting > max(_BATCH_ROWS, 2 * held[0].height):
                held = [merge(pl.concat(held).lazy()).collect(engine="in-memory")]
                waiting = held[0].height
        if held:
            yield 0, merge(pl.concat(held).lazy()).collect(engine="in-memory")

    return work


def split_by_part(pieces: Pieces) -> Pieces:
    for _, rows in pieces:
        for (part,), table in rows.partition_by(PART, as_dict=True, include_key=False).items():
            yield part, table


def apply_to_parts(apply: PerPart, pieces: Pieces) -> Pieces:
    """The pieces come sorted by part."""
    for part, of_part in groupby(pieces, key=lambda piece: piece[0]):
        yield part, apply(part, pl.concat((table for _, table in of_part), rechunk=True))


def sample(rows: pl.LazyFrame, stride: int) -> pl.LazyFrame:
    """By chance: counting from the start of many short, sorted partitions would find only their lowest values."""
    return rows.filter(pl.int_range(pl.len()).hash(partition()) % stride == 0)


def partition() -> int:
    context = TaskContext.get()
    return context.partitionId() if context else 0


def extend(
    header: pl.DataFrame, transform: Callable[[pl.DataFrame], pl.DataFrame], structs: Iterable[pa.StructArray]
) -> Iterator[pa.StructArray]:
    """The new columns. Spark waits for them with the whole rows in a queue, which goes to disk if need be."""
    for rows in _gathered(header, map(pa.RecordBatch.from_struct_array, structs)):
        for batch in transform(rows).to_arrow().to_batches():
            yield batch.to_struct_array()


def _gathered(header: pl.DataFrame, batches: Iterable[pa.RecordBatch]) -> Iterator[pl.DataFrame]:
    """Spark's batches are too small to repay the planning of a query."""

    def joined(held: list[pa.RecordBatch]) -> pl.DataFrame:
        table = pa.Table.from_batches(held).rename_columns(header.columns)
        return to_frame(table).rechunk().cast(header.schema)

    held, rows, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= _BATCH_ROWS or size >= _BATCH_BYTES:
            yield joined(held)
            held, rows, size = [], 0, 0
    if rows:
        yield joined(held)


def _parcel(part: int, content: bytes) -> pa.RecordBatch:
    return pa.record_batch([[part], [content]], schema=PARCELS)
