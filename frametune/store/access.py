"""Opening the results file, and refusing what is no database."""

from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from frametune.errors import FrametuneError
from frametune.sources import databases

# Without a limit, DuckDB caches all that it writes.
_FRUGAL = {"memory_limit": "300MB", "threads": "2"}
_IS_STORED = "SELECT path IS NOT NULL FROM duckdb_databases() WHERE database_name = current_database()"


def connect(path: Path, *, write: bool, frugal: bool = False) -> DuckDBPyConnection:
    """A connection to an existing database, or `Held` at once."""
    if not path.is_file():
        raise FrametuneError(f"There is no results file at '{path}'. Check the path.")
    settings = {"autoload_known_extensions": False, **(_FRUGAL if frugal else {})}
    cause = ""
    try:
        connection = databases.connect(path, write=write, settings=settings)
        # Given a CSV or Parquet file, DuckDB opens an in-memory database with a view of it, or fails to.
        if connection.execute(_IS_STORED).fetchall() == [(True,)]:
            return connection
        connection.close()
    except duckdb.Error as error:
        cause = "" if isinstance(error, duckdb.CatalogException) else f" ({error})"
    raise FrametuneError(
        f"'{path}' cannot be opened as a DuckDB database{cause}. It was left as it is. "
        "Give the path of a results file, or of one that does not exist yet."
    )
