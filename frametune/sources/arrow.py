"""Arrow data in Polars' types. Polars refuses a whole table, or panics, for one column of a type that it lacks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from frametune import unstable
from frametune.errors import FrametuneError
from frametune.metrics.columns import column
from frametune.sources.names import numbered_repeats
from frametune.sources.zones import clock, offset_of, zone_name

_LACKING = (
    pa.types.is_union,
    pa.types.is_interval,
    pa.types.is_decimal256,
    pa.types.is_list_view,
    pa.types.is_large_list_view,
    pa.types.is_run_end_encoded,
)


def from_arrow(table: pa.Table, columns: Sequence[str]) -> pl.LazyFrame:
    """The table in memory. `columns` are those expected to be used."""
    table = table.rename_columns(
        [*numbered_repeats(dict(enumerate(table.column_names)), columns, "The table").values()]
    )
    return _in_own_zones(to_frame(table).lazy(), table.schema, columns)


def scan_dataset(dataset: Any, columns: Sequence[str]) -> pl.LazyFrame:
    if all(map(_is_held, dataset.schema.types)):
        return unstable.scan_pyarrow_dataset(dataset)
    schema = to_frame(pa.Table.from_batches([], dataset.schema)).schema

    def batches(
        wanted: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        names = schema.names() if wanted is None else wanted or schema.names()[:1]
        read = dataset.to_batches(columns=names) if n_rows is None else [dataset.head(n_rows, columns=names)]
        for frame in map(to_frame, read):
            yield frame if predicate is None else frame.filter(predicate)

    return _in_own_zones(unstable.register_io_source(batches, schema=schema, is_pure=True), dataset.schema, columns)


def scan_file(path: Path, *, is_parquet: bool, columns: Sequence[str]) -> pl.LazyFrame | None:
    """A Parquet or Arrow file, or None if Polars can be left to scan it, or to say what is wrong with it."""
    import pyarrow.parquet as pq

    try:
        with pa.OSFile(str(path)) as file:
            if not is_parquet and file.read(6) != b"ARROW1":
                return from_arrow(pa.ipc.open_stream(path.read_bytes()).read_all(), columns)
            reader = pq.ParquetFile(file) if is_parquet else pa.ipc.open_file(file)
            schema = reader.schema_arrow if is_parquet else reader.schema
            if len(set(schema.names)) < len(schema):
                return from_arrow(reader.read() if is_parquet else reader.read_all(), columns)
    except (pa.ArrowException, OSError):
        return None
    if all(map(_is_held, schema.types)) and (not is_parquet or _opens(path, reader.schema)):
        return None
    import pyarrow.dataset as ds

    return scan_dataset(ds.dataset(path, schema, format="parquet" if is_parquet else "ipc"), columns)


def to_frame(rows: pa.Table | pa.RecordBatch) -> pl.DataFrame:
    """The rows, with times in UTC if Polars lacks their zone, and as text if it lacks their type."""
    return pl.DataFrame(pa.table([_held(values) for values in rows.columns], rows.schema.names))


def _held(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if _is_held(values.type):
        return values
    if _zone(values.type):
        return values.cast(_decoded(values.type)).cast(pa.timestamp(_decoded(values.type).unit, "UTC"))
    if pa.types.is_run_end_encoded(values.type):
        import pyarrow.compute as pc

        return _held(pc.run_end_decode(values))
    return pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.string())


def _is_held(kind: pa.DataType) -> bool:
    kind = _decoded(getattr(kind, "storage_type", kind))
    if zone := _zone(kind):
        return zone_name(zone) == zone
    fields = [kind.field(at) for at in range(kind.num_fields)]
    is_lacking = any(test(kind) for test in _LACKING) or getattr(kind, "scale", 0) < 0
    return not is_lacking and len({each.name for each in fields if _is_held(each.type)}) == len(fields)


def _decoded(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _zone(kind: pa.DataType) -> str | None:
    return getattr(_decoded(kind), "tz", None)


def _opens(path: Path, leaves: Any) -> bool:
    """Whether Polars reads a Parquet file's footer: it panics at an INTERVAL column, and fails at a VARIANT."""
    if any(leaf.converted_type == "INTERVAL" for leaf in leaves):
        return False
    try:
        pl.scan_parquet(path, glob=False, hive_partitioning=False).collect_schema()
    except pl.exceptions.PolarsError:
        return False
    return True


def _in_own_zones(table: pl.LazyFrame, schema: pa.Schema, columns: Sequence[str]) -> pl.LazyFrame:
    """Puts back the zones that `to_frame` took off: by name, or else as the times of the local clock."""
    for field in schema:
        if not (zone := _zone(field.type)) or _is_held(field.type):
            continue
        times, name, offset = column(field.name), zone_name(zone), offset_of(zone)
        local = times.dt.convert_time_zone(name or "UTC")
        if offset:
            # A region that stands in for the offset had another one long ago.
            fits = (clock(local) == clock(times) + offset).all()
            if not name or (field.name in columns and not table.select(fits).collect().item()):
                local = clock(times.dt.offset_by(f"{offset.total_seconds():.0f}s"))
        elif not name and field.name in columns:
            raise FrametuneError(
                f"Column {field.name!r} is in the time zone {zone!r}, which is neither a region nor an offset. "
                "Give it one such as 'Asia/Tokyo' or '+09:00'."
            )
        table = table.with_columns(local)
    return table
