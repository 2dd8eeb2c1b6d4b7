"""The one way to open a DuckDB file, which leaves the locks of the user's own connections in place."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from frametune.sources.handles import handles_to, pin_read_locks

# A lock conflict has no type of its own. The last two are how Windows puts it.
_LOCKED = ("Could not set lock", "already open in", "another process")
_IMPOSSIBLE: dict[str, Any] = {"block_allocator_memory": "100000TB"}
_COPY = "import shutil, sys; [shutil.copy(path, sys.argv[1]) for path in sys.argv[2:]]"


class Held(Exception):
    """Someone else has the file."""


class HeldHere(Held):
    """This process has the file, on terms that cannot be shared."""


def connect(path: Path, *, write: bool, settings: Mapping[str, Any]) -> DuckDBPyConnection:
    """A connection, at once or not at all. It is to the user's own database if they have connected to the file."""
    # Otherwise DuckDB would fetch an extension on meeting a SQLite file.
    config = {"autoinstall_known_extensions": False, **settings}
    handles = handles_to(path)
    if handles and not _is_connected(path) and (write or not pin_read_locks(handles)):
        raise HeldHere
    # DuckDB shares an open database with a connection that asks for the same settings, and refuses any other.
    for asked, read_only in product([config, {}], [False] if write else [True, False]):
        try:
            with suppress(duckdb.ConnectionException):
                return duckdb.connect(path, read_only=read_only, config=asked)
        except duckdb.Error as error:
            if isinstance(error, duckdb.ResourceInUseException) or any(sign in str(error) for sign in _LOCKED):
                raise Held(error) from error
            raise
    raise HeldHere


def copy(path: Path, folder: Path) -> Path:
    """Copy a database that is held, with its log, provided that it stands still meanwhile."""
    try:
        before = _state(path)
        # In another process, whose handles are nothing to the locks of this one.
        subprocess.run([sys.executable, "-I", "-S", "-c", _COPY, folder, *before], check=True, capture_output=True)
        if _state(path) != before:
            raise Held("It changed while it was being copied.")
    except (OSError, subprocess.CalledProcessError) as error:
        raise Held("No temporary copy of it could be taken.") from error
    return folder / path.name


def _state(path: Path) -> dict[Path, tuple[int, int]]:
    files = [path, path.with_name(f"{path.name}.wal")]
    return {file: (file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()}


def _is_connected(path: Path) -> bool:
    """Whether the file was opened by `duckdb.connect`, not by ATTACH.

    Asked for a setting that cannot be met, DuckDB fails before it touches the file, and how it fails tells.
    """
    try:
        duckdb.connect(path, read_only=True, config=_IMPOSSIBLE).close()
    except duckdb.Error as error:
        return isinstance(error, duckdb.ConnectionException)
    return False
