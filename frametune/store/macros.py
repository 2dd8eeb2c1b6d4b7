"""The SQL macro library: reading it from `sql/` and installing it in a DuckDB connection."""

from functools import cache
from pathlib import Path

import duckdb

_PACKAGE = Path(__file__).resolve().parents[1]


@cache
def macro_library() -> str:
    """Every macro definition as one SQL script, in load order."""
    shipped = _PACKAGE / "_sql"  # Only a wheel has this copy; an editable install reads the checkout.
    folder = shipped if shipped.is_dir() else _PACKAGE.parent / "sql"
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.sql")))


def install_sql(connection: duckdb.DuckDBPyConnection) -> None:
    """Install the `ft_` macros in the connection's current database, replacing earlier versions.

    In a database file they are stored for good, so any SQL client that opens it has them.

    >>> import duckdb
    >>> connection = duckdb.connect()
    >>> install_sql(connection)
    >>> connection.execute("SELECT ft_mae(y, pred) FROM (VALUES (1, 2), (5, 2)) AS t(y, pred)").fetchall()
    [(2.0,)]
    """
    connection.execute(macro_library())
