"""DuckDB relations and files as LazyFrames that stream the columns a query needs."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
from duckdb import DuckDBPyRelation as Relation

from frametune import unstable
from frametune.errors import FrametuneError, listing, unknown
from frametune.sources import databases
from frametune.sources.arrow import to_frame
from frametune.sources.faults import QueryError
from frametune.sources.file import option
from frametune.sources.zones import zone_name

_BATCH_ROWS = 250_000
# Left alone, DuckDB caches a file's blocks until most of the machine's memory is taken.
_SETTINGS = {"memory_limit": "400MB"}
# Relations may share a connection. Files take turns apart from them, since a relation may be reading one.
_RELATIONS_TURN, _FILES_TURN = threading.Lock(), threading.Lock()


def scan_relation(relation: Relation, columns: Sequence[str]) -> pl.LazyFrame:
    """The relation, which is run when rows are first needed. `columns` are those expected to be used."""
    return _Source(lambda: nullcontext(relation), columns, _RELATIONS_TURN).scan()


def scan_database(path: Path, table: str | None, columns: Sequence[str]) -> pl.LazyFrame:
    """A table or view of a DuckDB file, which is held only while rows are being copied."""
    return _Source(partial(_open_table, path, table), columns, _FILES_TURN).scan()


class _Source:
    """Rows from DuckDB, by way of a temporary file.

    A connection serves one query at a time, while Polars may scan a source twice at once, or stop halfway and
    leave the connection busy. So the columns in use are copied out batch by batch, and scans read the copy. A
    costly query also runs just once that way, and a random sample is the same in every pass.
    """

    def __init__(
        self, opened: Callable[[], AbstractContextManager[Relation]], expected: Sequence[str], turn: threading.Lock
    ) -> None:
        self._opened, self._turn = opened, turn
        with self._turn, _explained(), opened() as relation:
            zone = _zone(relation) if any(map(_is_zoned, relation.types)) else None
            selects = [_readable(position, kind, zone) for position, kind in enumerate(relation.types, 1)]
            # DuckDB allows a name twice, and makes the names distinct on their way out.
            nulls = ", ".join(f"NULL AS {_quoted(name)}" for name in relation.columns)
            names = relation.limit(0).project(nulls).pl().columns
            empty = to_frame(relation.limit(0).project(", ".join(selects)).to_arrow_table())
        types = empty.with_columns(pl.col(pl.Datetime(time_zone="*")).dt.convert_time_zone(zone or "UTC")).dtypes
        self._schema = dict(zip(names, types, strict=True))
        self._selects = dict(zip(names, selects, strict=True))
        self._columns = [name for name in names if name in expected]
        self._copy: Path | None = None

    def scan(self) -> pl.LazyFrame:
        return unstable.register_io_source(self._batches, schema=self._schema, is_pure=True)

    def _batches(
        self, wanted: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        names = list(self._schema) if wanted is None else wanted or self._columns[:1] or list(self._schema)[:1]
        for batch in self._read(names, n_rows):
            frame = to_frame(batch).cast({name: self._schema[name] for name in names})
            yield frame if predicate is None else frame.filter(predicate)

    def _read(self, names: list[str], n_rows: int | None) -> Iterator[pa.RecordBatch]:
        with self._turn, _explained():
            if n_rows is not None:
                batches = list(self._run(names, n_rows))
            elif self._copy is None or not set(names) <= set(self._columns):
                self._make_copy(list(dict.fromkeys([*self._columns, *names])))
            copy = self._copy
        if n_rows is not None:
            yield from batches
            return
        with pa.OSFile(str(copy)) as file:
            yield from (batch.select(names) for batch in pa.ipc.open_stream(file))

    def _make_copy(self, names: list[str]) -> None:
        folder = tempfile.mkdtemp(prefix="frametune-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        copy, batches = Path(folder, "rows.arrows"), self._run(names, None)
        with closing(batches), pa.ipc.new_stream(str(copy), next(batches).schema) as writer:
            for batch in batches:
                writer.write(batch)
        self._copy, self._columns = copy, names

    def _run(self, names: list[str], n_rows: int | None) -> Generator[pa.RecordBatch, None, None]:
        """The query's batches, after an empty one that gives their schema even if there are none."""
        with self._opened() as relation:
            rows = relation if n_rows is None else relation.limit(n_rows)
            query = rows.project(", ".join(self._selects[name] for name in names))
            with closing(query.to_arrow_reader(_BATCH_ROWS)) as reader:
                yield pa.record_batch([pa.nulls(0, kind) for kind in reader.schema.types], names)
                yield from (batch.rename_columns(names) for batch in reader)


def _is_zoned(kind: duckdb.sqltypes.DuckDBPyType) -> bool:
    return str(kind).startswith(("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ")) and not str(kind).endswith("]")


def _zone(relation: Relation) -> str | None:
    """The zone that the user has set, and otherwise UTC, never the machine's. None if Polars has none like it."""
    setting = "(SELECT [value, scope] FROM duckdb_settings() WHERE name = 'TimeZone')"
    [(_, (zone, scope))] = relation.limit(0).aggregate(f"count(*), {setting}").fetchall()
    with duckdb.connect() as fresh:
        is_default = scope == "GLOBAL" and fresh.sql(f"SELECT {setting}[1]").fetchall() == [(zone,)]
    return "UTC" if is_default else zone_name(zone)


def _readable(position: int, kind: duckdb.sqltypes.DuckDBPyType, zone: str | None) -> str:
    """The column in a type that Polars computes with: as its Decimal, an integer sum has 2 / 3 = 1."""
    if kind.id in ("hugeint", "uhugeint") or (kind.id == "decimal" and str(kind).endswith(",0)")):
        cast = "::BIGINT"
    elif _is_zoned(kind) and zone is None:
        cast = "::TIMESTAMP"
    else:
        cast = {"decimal": "::DOUBLE", "interval": "::VARCHAR", "union": "::VARCHAR"}.get(kind.id, "")
    return f"#{position}{cast} AS c{position}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise QueryError(f"DuckDB could not produce the rows. {error}") from error


@contextmanager
def _open_table(path: Path, table: str | None) -> Iterator[Relation]:
    with _connect(path) as connection:
        connection.execute("SET TimeZone = 'UTC'")  # A view may work out dates.
        found = connection.sql(
            "SELECT table_schema, table_name FROM information_schema.tables ORDER BY table_name ^@ '_', 1, 2"
        )
        tables = {
            name if schema == "main" else f"{schema}.{name}": f"{_quoted(schema)}.{_quoted(name)}"
            for schema, name in found.fetchall()
        }
        yield connection.sql(f"FROM {tables[_choose(path, table, list(tables))]}")


@contextmanager
def _connect(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    with ExitStack() as stack:
        try:
            try:
                connection = databases.connect(path, write=False, settings=_SETTINGS)
            except databases.HeldHere:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="frametune-")))
                connection = databases.connect(databases.copy(path.resolve(), folder), write=False, settings=_SETTINGS)
        except (duckdb.Error, databases.Held) as error:
            raise FrametuneError(
                f"Cannot open {path} as a DuckDB file. If another program is writing to it, close that first. {error}"
            ) from error
        yield stack.enter_context(connection)


def _choose(path: Path, table: str | None, tables: list[str]) -> str:
    if not tables:
        raise FrametuneError(f"{path} holds no tables.")
    if table is None and len(tables) > 1:
        raise FrametuneError(f"{path} holds {listing(tables)}. Choose one: {option('table', tables[0])}.")
    for name in tables:
        if table is None or table.lower() in (name.lower(), f"main.{name}".lower()):
            return name
    raise unknown("table", table, tables)
