"""DuckDB relations and files as LazyFrames that stream the columns a query needs."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import ClassVar

import duckdb
import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from frametune.errors import FrametuneError, listing, unknown
from frametune.sources.file import option

_BATCH_ROWS = 250_000
# Left alone, DuckDB caches a file's blocks until most of the machine's memory is taken.
_MEMORY_LIMIT = "256MB"


def scan_relation(relation: duckdb.DuckDBPyRelation) -> pl.LazyFrame:
    """The relation, run again on its own connection each time the frame is collected."""
    return _scan(lambda: nullcontext(relation))


def scan_database(path: Path, table: str | None) -> pl.LazyFrame:
    """A table or view of a DuckDB file, which is held only while rows are being read."""
    return _scan(partial(_open_table, path, table))


def _scan(opened: Callable[[], AbstractContextManager[duckdb.DuckDBPyRelation]]) -> pl.LazyFrame:
    with opened() as relation, _Stream.turn():
        selects = [_readable(position, kind) for position, kind in enumerate(relation.types, 1)]
        names = pl.DataFrame(relation.limit(0).project(_as_nulls(relation.columns)).to_arrow_table()).columns
        types = relation.limit(0).project(", ".join(selects)).pl().dtypes
    select_of = dict(zip(names, selects, strict=True))

    def batches(
        wanted: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        columns = wanted or (names if wanted is None else names[:1])
        with opened() as relation:
            query = relation.project(", ".join(select_of[name] for name in columns))
            with closing(_Stream(query if n_rows is None else query.limit(n_rows))) as stream:
                for batch in iter(stream.read, None):
                    frame = pl.DataFrame(batch.rename_columns(columns))
                    yield frame if predicate is None else frame.filter(predicate)

    return register_io_source(batches, schema=dict(zip(names, types, strict=True)), is_pure=True)


def _as_nulls(names: list[str]) -> str:
    return ", ".join(f"NULL AS {_quoted(name)}" for name in names)


def _readable(position: int, kind: duckdb.sqltypes.DuckDBPyType) -> str:
    """The column in a type that Polars computes with: as its Decimal, an integer sum has 2 / 3 = 1."""
    if kind.id in ("hugeint", "uhugeint") or (kind.id == "decimal" and str(kind).endswith(",0)")):
        cast = "::BIGINT"
    else:
        cast = {"decimal": "::DOUBLE", "interval": "::VARCHAR", "union": "::VARCHAR"}.get(kind.id, "")
    return f"#{position}{cast} AS c{position}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class _Stream:
    """The batches of one query.

    A connection serves one query at a time, while a Polars plan may scan a relation twice at once. So when
    another query needs its turn, the rest of this one is set aside in a temporary file.
    """

    _lock = threading.RLock()
    _running: ClassVar["_Stream | None"] = None

    @classmethod
    @contextmanager
    def turn(cls) -> Iterator[None]:
        with cls._lock, _explained():
            if cls._running:
                cls._running._set_aside()
            yield

    def __init__(self, query: duckdb.DuckDBPyRelation) -> None:
        with self.turn():
            self._reader = query.to_arrow_reader(_BATCH_ROWS)
            _Stream._running = self

    def read(self) -> pa.RecordBatch | None:
        with self._lock, _explained():
            return next(self._reader, None)

    def close(self) -> None:
        with self._lock:
            self._reader.close()
            if _Stream._running is self:
                _Stream._running = None

    def _set_aside(self) -> None:
        rest = tempfile.TemporaryFile()  # noqa: SIM115  (the new reader owns it)
        with closing(self), pa.ipc.new_stream(rest, self._reader.schema) as writer:
            for batch in self._reader:
                writer.write(batch)
        rest.seek(0)
        self._reader = pa.ipc.open_stream(rest)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise FrametuneError(f"DuckDB could not produce the rows. {error}") from error


@contextmanager
def _open_table(path: Path, table: str | None) -> Iterator[duckdb.DuckDBPyRelation]:
    try:
        connection = duckdb.connect(path, read_only=True, config={"memory_limit": _MEMORY_LIMIT})
    except duckdb.Error as error:
        raise FrametuneError(
            f"Cannot open {path} as a DuckDB file. If another connection has it open, close that one or pass "
            f"connection.table(name). DuckDB says: {error}"
        ) from error
    with connection:
        found = connection.sql("SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL")
        tables = {
            name if schema == "main" else f"{schema}.{name}": f"{_quoted(schema)}.{_quoted(name)}"
            for schema, name in found.fetchall()
        }
        with _explained():
            relation = connection.sql(f"FROM {tables[_choose(path, table, list(tables))]}")
        yield relation


def _choose(path: Path, table: str | None, tables: list[str]) -> str:
    if not tables:
        raise FrametuneError(f"{path} holds no tables.")
    if table is None and len(tables) > 1:
        raise FrametuneError(f"{path} holds {listing(tables)}. Choose one: {option('table', tables[0])}.")
    for name in tables:
        if table is None or table.lower() in (name.lower(), f"main.{name}".lower()):
            return name
    raise unknown("table", table, tables)
