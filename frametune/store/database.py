"""Where results are kept: a DuckDB file with its pending batches, or memory."""

import hashlib
import os
import shutil
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TypeAlias

import duckdb
from duckdb import DuckDBPyConnection

from frametune.errors import FrametuneError, warn
from frametune.sources.databases import Held, copy
from frametune.store import access, damage, pending, rollups, tables, views
from frametune.store.macros import install_sql, macro_library
from frametune.store.pending import Batch

Db: TypeAlias = str | os.PathLike[str]

_STORAGE_VERSION = "v1.4.0"  # That of the oldest client that is supported.
_BATCHES_PER_MERGE = 200
_COPY_AFTER, _GIVE_UP_AFTER = 0.5, 30.0
_DAMAGED = ("Could not read enough bytes", "Corrupt database file")

# Threads take turns with a file, and none merges away the batches that it is itself reading.
_turns: dict[Path, threading.RLock] = defaultdict(threading.RLock)
_being_read: list[Path] = []


class FileStore:
    """A results file. It is open only for the moment of a read or a merge."""

    def __init__(self, db: Db) -> None:
        if not isinstance(db, str | os.PathLike) or db == ":memory:":
            raise FrametuneError(f"`db` is the path of a results file, such as 'runs.duckdb', not {db!r}.")
        self.path = Path(db).expanduser().resolve()
        try:
            is_folder = self.path.is_dir()
        except OSError as error:
            raise FrametuneError(f"`db` cannot be reached: {error}. Give another path.") from error
        if is_folder:
            raise FrametuneError(f"'{self.path}' is a folder. `db` is a file, such as 'runs.duckdb'.")

    def __str__(self) -> str:
        return f"'{self.path}'"

    def prepare(self) -> bool:
        """Create the file if there is none, and say whether it is new."""
        if self.path.exists():
            return False
        with pending.claim(self.path, "the file", wait=_GIVE_UP_AFTER), pending.saving(self.path):
            if is_new := not self.path.exists():
                self._create()
        return is_new

    def claim(self, what: str, *, wait: float) -> AbstractContextManager[None]:
        return pending.claim(self.path, what, wait=wait)

    def write(self, batch: Batch) -> None:
        """Save a batch for good. Readers see it at once, SQL clients after `merge`."""
        with pending.saving(self.path):
            pending.write(self.path, batch)

    def merge(self, *, wait: float = 0.0) -> Exception | None:
        """Move the pending batches into the file, or return what stood in the way."""
        deadline = time.monotonic() + wait
        while pending.batches(self.path):
            try:
                self._merge()
                break
            except Held as held:
                if time.monotonic() >= deadline:
                    return held
                time.sleep(0.05)
            except (duckdb.Error, FrametuneError, OSError) as error:
                return error
        return None

    def finish(self) -> None:
        """Merge at the end of a call, and tell the user if the results have to wait."""
        obstacle = self.merge(wait=1.0)
        if isinstance(obstacle, damage.Damaged):
            warn(str(obstacle))
        elif obstacle:
            cause = "is open elsewhere" if isinstance(obstacle, Held) else f"took no more ({obstacle})"
            warn(
                f"{self} {cause}, so the results wait safely in '{pending.folder_of(self.path)}'. frametune "
                "reads them there; SQL clients see them after its next call that finds the file free."
            )

    @contextmanager
    def read(self, name: str | None = None) -> Iterator[DuckDBPyConnection]:
        """With the `name` of the one run or evaluation that is wanted, damage to the batches of others is no error,
        and `ft_rollups` may lack what is pending.
        """
        self.merge()
        with _turns[self.path], self._explained(), ExitStack() as stack:
            _being_read.append(self.path)
            stack.callback(_being_read.remove, self.path)
            connection, waiting = self._snapshot(stack)
            if not self._format(connection):
                connection = stack.enter_context(duckdb.connect())
                _install(connection, 0)
            waiting, damages = damage.inspect(_unmerged(connection, waiting))
            if found := next((each for each in damages if each.concerns(name)), None):
                raise found.error(self.path)
            version, sources = self._format(connection), pending.sources(waiting)
            if waiting or version < tables.FORMAT:
                tables.overlay(connection, sources, version, derived=name is None)
                if name is None:
                    rollups.refresh(connection, sources, everything=version < tables.FORMAT)
            if waiting or not _is_current(connection):
                views.create(connection, temporary=True)
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """DuckDB reads blocks as queries need them, so damage may show long after the file has opened."""
        try:
            yield
        except duckdb.Error as error:
            if not any(sign in str(error) for sign in _DAMAGED):
                raise
            raise FrametuneError(
                f"{self} is damaged, as after an incomplete copy ({error}). Restore it, or use another file."
            ) from error

    def _snapshot(self, stack: ExitStack) -> tuple[DuckDBPyConnection, list[Path]]:
        """The file and its batches, neither of which can change until the stack is closed."""
        start = time.monotonic()
        while (waited := time.monotonic() - start) < _GIVE_UP_AFTER:
            with suppress(Held):
                return stack.enter_context(access.connect(self.path, write=False)), pending.batches(self.path)
            if waited > _COPY_AFTER:
                # Batches first: one that is merged meanwhile is then in the copy of the file.
                with suppress(Held, OSError), ExitStack() as attempt:
                    folder = Path(attempt.enter_context(TemporaryDirectory(prefix="frametune-")))
                    waiting = [shutil.copytree(batch, folder / batch.name) for batch in pending.batches(self.path)]
                    connection = attempt.enter_context(access.connect(copy(self.path, folder), write=False))
                    stack.enter_context(attempt.pop_all())
                    return connection, waiting
            time.sleep(0.05)
        raise FrametuneError(
            f"{self} is held for writing by another program, and no copy of it could be taken. "
            "Close it there, or open it read-only."
        )

    def _create(self) -> None:
        if orphans := pending.batches(self.path):
            aside = Path(mkdtemp(prefix=f"{self.path.name}.orphaned-", dir=self.path.parent))
            for batch in orphans:
                batch.rename(aside / batch.name)
            warn(f"Results were waiting for an earlier {self}, which is gone. They are now in '{aside}'.")
        with pending.scratch(self.path) as folder:
            draft = folder / "draft.duckdb"
            with duckdb.connect(draft, config={"storage_compatibility_version": _STORAGE_VERSION}) as connection:
                connection.execute("BEGIN")
                _install(connection, 0)
                connection.execute("COMMIT; CHECKPOINT")
            self.path.with_name(f"{self.path.name}.wal").unlink(missing_ok=True)
            draft.rename(self.path)

    def _merge(self) -> None:
        with _turns[self.path]:
            if self.path in _being_read:
                raise Held
            try:
                self._merge_waiting(frugal=True)
            except duckdb.Error:  # Very wide kept rows do not fit in the limit, and that shows as several errors.
                self._merge_waiting(frugal=False)
        pending.tidy(self.path)

    def _merge_waiting(self, *, frugal: bool) -> None:
        with access.connect(self.path, write=True, frugal=frugal) as connection:
            waiting = pending.batches(self.path)
            new = _unmerged(connection, waiting) if self._format(connection) else waiting
            pending.remove(set(waiting) - set(new))
            whole, damages = damage.inspect(new)
            for start in range(0, len(whole), _BATCHES_PER_MERGE):
                some = whole[start : start + _BATCHES_PER_MERGE]
                self._commit(connection, some)
                pending.remove(some)
        if damages:
            raise damages[0].error(self.path)

    def _commit(self, connection: DuckDBPyConnection, waiting: list[Path]) -> None:
        """The rows and the names of their batches go in together, so a batch is never merged twice.

        A file keeps its format until it gets a batch in a later one, so reading never migrates it.
        """
        version, sources = self._format(connection), pending.sources(waiting)
        stays_old = max(map(pending.format_of, waiting)) <= version < tables.FORMAT
        connection.execute("BEGIN")
        if not stays_old and (version < tables.FORMAT or not _is_current(connection)):
            _install(connection, version)
        tables.apply(connection, sources, version if stays_old else tables.FORMAT, batches=len(waiting))
        if not stays_old:
            rollups.refresh(connection, sources, everything=version < tables.FORMAT)
        if "labels" in sources or "erased_runs" in sources:
            views.create(connection, names=["ft_predictions"])
        for batch in waiting:
            connection.execute(f"INSERT INTO _ft_merged VALUES ({tables.literal(batch.name)})")
        connection.execute("COMMIT")

    def _format(self, connection: DuckDBPyConnection) -> int:
        """0 for a database that has no results yet."""
        try:
            [(version,)] = connection.execute("SELECT max(version) FROM _ft_format").fetchall()
        except duckdb.CatalogException:
            return 0
        pending.refuse_newer(version, self.path)
        return int(version)


class MemoryStore:
    """Results that last as long as this object. Past a modest size they spill to a temporary folder."""

    path = None

    def __init__(self) -> None:
        spill = mkdtemp(prefix="frametune-")
        weakref.finalize(self, shutil.rmtree, spill, ignore_errors=True)
        self._connection = duckdb.connect(config={"memory_limit": "500MB", "temp_directory": spill})
        self._turn = threading.RLock()
        tables.create(self._connection)

    def __str__(self) -> str:
        return "memory"

    def prepare(self) -> bool:
        return False

    def claim(self, what: str, *, wait: float) -> AbstractContextManager[None]:
        return nullcontext()

    def write(self, batch: Batch) -> None:
        with self._turn, self._connection.cursor() as connection:
            for table, rows in batch.items():
                connection.register(f"new_{table}", rows.with_columns(batch=0).to_arrow())
            connection.execute("BEGIN")
            tables.apply(connection, {table: f"new_{table}" for table in batch}, tables.FORMAT, batches=1)
            connection.execute("COMMIT")

    def merge(self) -> None:
        """Nothing is ever pending."""

    def finish(self) -> None:
        """Nothing is ever pending."""

    @contextmanager
    def read(self, name: str | None = None) -> Iterator[DuckDBPyConnection]:
        with self._turn, self._connection.cursor() as connection:
            yield connection


Store: TypeAlias = FileStore | MemoryStore


def open_store(db: Db | None) -> Store:
    """The results at this path, or fresh ones in memory. No file is touched until it is read or written."""
    return MemoryStore() if db is None or db == ":memory:" else FileStore(db)


def read(db: Db) -> AbstractContextManager[DuckDBPyConnection]:
    """A connection for queries, on which the public views include the pending batches.

    It has the macros, and works whoever else holds the file. Query the connection itself, not a cursor of
    it, and leave the `with` block soon: until then nobody can merge.
    """
    return FileStore(db).read()


def check_name(name: object) -> None:
    if not isinstance(name, str) or not name or "\0" in name:
        raise FrametuneError(f"`name` must be some text that tells these results from others, not {name!r}.")


def _install(connection: DuckDBPyConnection, version: int) -> None:
    if version:
        tables.migrate(connection, version)
    else:
        tables.create(connection)
    views.create(connection)
    install_sql(connection)
    connection.execute(f"UPDATE _ft_format SET library = '{_library()}'")


def _library() -> str:
    return hashlib.sha256((macro_library() + views.definitions()).encode()).hexdigest()


def _is_current(connection: DuckDBPyConnection) -> bool:
    """Whether the stored macros and views are those of this release."""
    return connection.execute("SELECT library FROM _ft_format").fetchall() == [(_library(),)]


def _unmerged(connection: DuckDBPyConnection, waiting: list[Path]) -> list[Path]:
    if not waiting:
        return []
    recent = f"FROM _ft_merged WHERE batch >= {tables.literal(waiting[0].name)}"
    merged = {name for (name,) in connection.execute(recent).fetchall()}
    return [batch for batch in waiting if batch.name not in merged]
