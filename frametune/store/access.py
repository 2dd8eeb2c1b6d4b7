"""Opening a DuckDB file that others may be holding.

DuckDB guards a file with a POSIX lock, which a process loses when it closes any handle to that file. So
nothing here opens the file but DuckDB: the user's own connection must keep its lock.
"""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from frametune.errors import FrametuneError

# Without these DuckDB would fetch an extension on meeting a SQLite file.
_NO_DOWNLOADS = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
# Without a limit, DuckDB caches all that it writes.
_FRUGAL = {"memory_limit": "300MB", "threads": "2"}
_COPY = "import shutil, sys; [shutil.copy(path, sys.argv[1]) for path in sys.argv[2:]]"


class Held(Exception):
    """Someone else has the file."""


def connect(path: Path, *, write: bool, frugal: bool = False) -> DuckDBPyConnection:
    """A connection to an existing database, at once or not at all."""
    if not path.is_file():
        raise FrametuneError(f"There is no results file at '{path}'. Check the path.")
    try:
        connection = duckdb.connect(path, read_only=not write, config={**_NO_DOWNLOADS, **(_FRUGAL if frugal else {})})
    except duckdb.ConnectionException:
        return _join_own_process(path, write=write)
    except duckdb.Error as error:
        if isinstance(error, duckdb.ResourceInUseException) or _is_lock_conflict(error):
            raise Held from error
        raise _not_a_database(path, "" if "in-memory database" in str(error) else f" ({error})") from error
    # Given a CSV or Parquet file, DuckDB opens an in-memory database with a view of it.
    stored = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
    if connection.execute(stored).fetchall() == [(None,)]:
        connection.close()
        raise _not_a_database(path, "")
    return connection


def copy(path: Path, folder: Path) -> Path:
    """Copy a database that is held for writing, with its log, provided that it stands still meanwhile."""
    for stale in folder.glob("*.wal"):
        stale.unlink()
    try:
        before = _state(path)
        subprocess.run([sys.executable, "-I", "-S", "-c", _COPY, folder, *before], check=True, capture_output=True)
        if _state(path) != before:
            raise Held
    except (OSError, subprocess.CalledProcessError) as error:
        raise Held from error
    return folder / path.name


def _state(path: Path) -> dict[Path, tuple[int, int]]:
    files = [path, path.with_name(f"{path.name}.wal")]
    return {file: (file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()}


def _join_own_process(path: Path, *, write: bool) -> DuckDBPyConnection:
    """The user has the file open in this process. With the same settings, DuckDB shares it."""
    for read_only in [False] if write else [False, True]:
        with suppress(duckdb.ConnectionException):
            return duckdb.connect(path, read_only=read_only)
    raise Held


def _is_lock_conflict(error: duckdb.Error) -> bool:
    return any(phrase in str(error) for phrase in ["Could not set lock", "already open in", "another process"])


def _not_a_database(path: Path, cause: str) -> FrametuneError:
    return FrametuneError(
        f"'{path}' cannot be opened as a DuckDB database{cause}. It was left as it is. "
        "Give the path of a results file, or of one that does not exist yet."
    )
