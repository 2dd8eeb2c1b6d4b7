"""A Spark DataFrame as `Batches`, and new columns for one. Only the DataFrame API is used, as Spark Connect needs."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.errors import PySparkTypeError
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf
from pyspark.sql.pandas.functions import arrow_udf
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import UserDefinedType

from frametune import unstable
from frametune.errors import FrametuneError, unknown
from frametune.metrics.columns import Column, column
from frametune.sources.arrow import to_frame
from frametune.sources.batches import PART, Batches, PerPart, Step, unchanged
from frametune.sources.dates import deciding_rows
from frametune.sources.faults import computing
from frametune.sources.spark import tasks
from frametune.sources.zones import zone_name

PART_ROWS = 2_000_000
FAN_IN = 32
"""How many tasks' summaries are merged by one task of the next stage."""
FEW_ROWS = 50_000
"""Up to this many rows, their summaries are too small to be worth a stage of merging."""


@dataclass(frozen=True)
class SparkRows(Batches):
    """Nothing is cached: each pass reads the columns again, and runs the steps so far on the executors."""

    frame: DataFrame
    header: pl.DataFrame
    """The frame's columns as the steps see them, without rows."""
    height: int
    partitions: int
    part_rows: float
    steps: tuple[Step, ...] = ()
    digests: set[int] = field(default_factory=set)
    """What the passes have read, shared by all rows that come from the frame."""
    is_remote = True
    reader = staticmethod(tasks.partition)

    def pipe(self, step: Step) -> "SparkRows":
        return replace(self, steps=(*self.steps, step))

    def sample(self, stride: int) -> pl.DataFrame:
        return self.reduce(lambda rows: tasks.sample(rows, stride), unchanged)

    def reduce(self, partial: Step, merge: Step) -> pl.DataFrame:
        parcels = self.pipe(partial)._read(tasks.merging(merge))
        # Spark may plan this pass with more partitions than were counted, so there is at least one stage.
        width = max(2, self.partitions) if self.height > FEW_ROWS else 1
        while width > 1:
            width = math.ceil(width / FAN_IN)
            moved = parcels.withColumn("origin", sf.spark_partition_id()).repartition(width, "origin")
            parcels = _stage(moved, tasks.unpack, tasks.merging(merge))
        found = self._collect(parcels) or [self.pipe(partial)._empty()]
        return merge(pl.concat(found).lazy()).collect(engine="in-memory")

    def map_parts(self, apply: PerPart, shrink: Step = unchanged) -> pl.DataFrame:
        parcels = self.pipe(shrink)._read(tasks.split_by_part)
        moved = parcels.repartition(math.ceil(self.height / self.part_rows), PART).sortWithinPartitions(PART)
        found = self._collect(_stage(moved, tasks.unpack, partial(tasks.apply_to_parts, apply)))
        return pl.concat(found or [apply(0, self._empty().drop(PART))])

    def stand_in(self, time: str | None) -> pl.LazyFrame:
        """The header, with the few rows that tell how to read the column `time` if that is text."""
        if time is None or self.header.schema[time] != pl.String:
            return self.header.lazy()
        deciding = partial(deciding_rows, name=time)
        return self.reduce(deciding, deciding).lazy()

    def _read(self, work: tasks.Work) -> DataFrame:
        return _stage(self.frame, partial(tasks.read, self.header, self.steps), work)

    def _empty(self) -> pl.DataFrame:
        return reduce(pl.LazyFrame.pipe, self.steps, self.header.lazy()).collect()

    def _collect(self, parcels: DataFrame) -> list[pl.DataFrame]:
        receipt = tasks.Receipt()
        found = list(tasks.unpack(parcels.toArrow().to_batches(), receipt))
        if receipt.error is not None:
            with computing():
                raise receipt.error
        self.digests.add(receipt.digest)
        if receipt.rows != self.height or len(self.digests) > 1:
            raise FrametuneError(
                "The Spark DataFrame gave different rows when it was read again, as it can after limit(), sample() "
                "or a random function, or while its source changes. Fix its rows first: data.localCheckpoint()."
            )
        return [table for _, table in sorted(found, key=lambda piece: piece[0])]


def open_spark(data: Any, used: Sequence[Column]) -> SparkRows:
    """The columns that the names and expressions use."""
    data = _with_known_zone(data) if isinstance(data, DataFrame) else data
    places, header = _choose(data, used)
    frame = _numbered(data).select(*places)
    sizes = frame.select(sf.spark_partition_id().alias("id")).agg(sf.count("*"), sf.max("id"))
    [(height, last)] = sizes.collect()
    return SparkRows(frame, header, height, (last or 0) + 1, PART_ROWS)


def header_of(data: Any, used: Sequence[Column]) -> pl.DataFrame:
    """The columns that the names and expressions use, without rows."""
    return _choose(data, used)[1]


def union(tables: Sequence[Any], columns: Sequence[Sequence[str]], schema: pl.Schema, mark: str) -> DataFrame:
    """The chosen columns of two tables, of which one may be a Polars frame. `mark` is true in those of the second."""
    session = next(table.sparkSession for table in tables if isinstance(table, DataFrame))
    plain = pl.DataFrame(schema=schema).cast({pl.Categorical: pl.String, pl.Enum: pl.String})
    types, parts = from_arrow_schema(plain.to_arrow().schema, prefer_timestamp_ntz=True), list[DataFrame]()
    for table, names in zip(tables, columns, strict=True):
        if isinstance(table, pl.DataFrame):
            table = session.createDataFrame(table.cast({name: plain.schema[name] for name in names}).to_arrow())
        numbered = _numbered(table)
        places = {name: numbered[table.columns.index(name)] for name in names}
        values = [places.get(each.name, sf.lit(None)).cast(each.dataType) for each in types]
        parts.append(numbered.select(*values, sf.lit(bool(parts))).toDF(*schema, mark))
    return parts[0].union(parts[1])


def with_columns(data: Any, inputs: Sequence[Column], transform: Callable[[pl.DataFrame], pl.DataFrame]) -> DataFrame:
    """The DataFrame with the columns that `transform` makes, row by row, of those that `inputs` use.

    No other column leaves the JVM, and nothing runs until the result is used.
    """
    places, header = _choose(data, inputs)
    added = transform(header)
    for name in data.columns:
        if name.lower() in added.columns:
            raise FrametuneError(f"The table already has {name!r}, and Spark ignores case. Drop or rename it first.")
    function = tasks.on_executor(partial(tasks.extend, header, transform))

    def extend(rows: Iterator[pa.Array]) -> Iterator[pa.Array]:
        return function(rows)

    udf = arrow_udf(extend, from_arrow_schema(added.to_arrow().schema))  # type: ignore[call-overload]
    numbered = _numbered(data)
    extended = numbered.withColumn("added", udf(sf.struct(*places))).select(*numbered.columns, "added.*")
    return extended.toDF(*data.columns, *added.columns)


def _stage(frame: DataFrame, source: tasks.Source, work: tasks.Work) -> DataFrame:
    return frame.mapInArrow(tasks.on_executor(partial(tasks.run, source, work)), from_arrow_schema(tasks.PARCELS))


def _numbered(data: DataFrame) -> DataFrame:
    """Spark reads dots and backticks in a name as syntax, and ignores case, so columns go by position."""
    return data.toDF(*(f"c{place}" for place in range(len(data.columns))))


def _choose(data: Any, used: Sequence[Column]) -> tuple[list[str], pl.DataFrame]:
    """The used columns' names in `_numbered`, and their header."""
    if not isinstance(data, DataFrame):
        raise FrametuneError(
            f"Expected a pyspark.sql DataFrame, not {type(data).__module__}.{type(data).__name__}. "
            "For pandas on Spark, pass data.to_spark()."
        )
    if data.isStreaming:
        raise FrametuneError("A streaming DataFrame has no last row. Pass each of its batches, with foreachBatch.")
    if any(isinstance(part, SparkColumn) for part in used):
        raise FrametuneError(
            "Columns are given as names or Polars expressions, on Spark too. Add a Spark Column to the DataFrame "
            "with withColumn, and pass its name."
        )
    expressions = [column(part) for part in used if not isinstance(part, str)]
    named = [part for part in used if isinstance(part, str)]
    named += [name for part in expressions for name in part.meta.root_names()]
    for name in named:
        if name not in data.columns:
            raise unknown("column", name, data.columns, taken=named)
        if isinstance(data.schema[name].dataType, UserDefinedType):
            raise FrametuneError(
                f"Column {name!r} holds {data.schema[name].dataType.simpleString()} values. For a Spark ML vector, "
                f"make a column of one class's score: pyspark.ml.functions.vector_to_array({name!r})[1]."
            )
    # A selector can go by type or position, so it has to see every column.
    has_selector = any(part.meta.has_multiple_outputs() for part in expressions)
    chosen = {f"c{i}": name for i, name in enumerate(data.columns) if has_selector or name in (named or data.columns)}
    for name, count in Counter(chosen.values()).items():
        if count > 1:
            raise FrametuneError(f"The table has {count} columns named {name!r}. Rename them.")
    try:
        empty = _numbered(data).select(*chosen).limit(0).toArrow().rename_columns(list(chosen.values()))
    except PySparkTypeError as error:
        raise FrametuneError(f"Spark cannot send one of the columns: {error} Cast it in Spark first.") from None
    header = to_frame(empty).with_columns(pl.col(pl.Datetime(time_zone="*")).dt.convert_time_zone(_zone(data) or "UTC"))
    with computing():
        for part in expressions:
            header.select(part)  # fails before any job starts if the types do not suit it
            _require_row_wise(part, header.schema)
    return list(chosen), header


def _zone(data: DataFrame) -> str | None:
    """The zone that the session was given, and otherwise UTC, never the machine's. None if Polars has none like it."""
    return zone_name(data.sparkSession.conf.get("spark.sql.session.timeZone", None) or "UTC")


def _with_known_zone(data: DataFrame) -> DataFrame:
    """The DataFrame, with the times of the local clock in place of timestamps if their zone has no name."""
    if _zone(data):
        return data
    numbered = _numbered(data)
    clocks = {name: numbered[name].cast("timestamp_ntz") for name, kind in numbered.dtypes if kind == "timestamp"}
    return numbered.withColumns(clocks).toDF(*data.columns)


def _require_row_wise(part: pl.Expr, schema: pl.Schema) -> None:
    if not unstable.is_row_wise(part, schema):
        raise FrametuneError(
            f"On Spark an expression sees one batch of rows at a time, and {part} needs them all, as quantiles, "
            "means, windows and dates without a format do. Compute the column in Spark, and pass its name."
        )
