"""sql: the macro library printed, installed or put to work."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import polars as pl
from typer import Argument, Option
from typer.core import TyperCommand

import frametune as ft
from frametune.cli.flags import reading_flags, takes
from frametune.cli.output import Format, say, show, working
from frametune.errors import FrametuneError
from frametune.sources import File, QueryError, column_names, open_table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class QueryFailed(Exception):
    """DuckDB's complaint, which quotes the query and so is shown word for word."""


class TakesComments(TyperCommand):
    """A query that starts with a comment looks like a flag, until a space is put before it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = {flag for parameter in self.params for flag in parameter.opts}
        is_query = [bool(re.match(r"--.*\s", each)) and each.partition("=")[0] not in flags for each in args]
        return super().parse_args(ctx, [" " * query + each for query, each in zip(is_query, args, strict=True)])


@takes(reading=reading_flags)
def sql(
    reading: File,
    query: Annotated[str | None, Argument(help="A query to run with the macros.")] = None,
    data: Annotated[
        str | None, Option(help="A file to read as the other commands do, into the table 'data'.", metavar="FILE")
    ] = None,
    db: Annotated[Path | None, Option(help="A DuckDB file to query. It is only read.", metavar="PATH")] = None,
    install: Annotated[
        Path | None, Option(help="A DuckDB file to install the macros in, or to create.", metavar="PATH")
    ] = None,
    format: Format = "table",
) -> None:
    """Print the SQL macros, install them, or run a query with them.

    \b
    Examples:
      frametune sql
      frametune sql --install warehouse.duckdb
      frametune sql --data scores.csv "SELECT region, ft_roc_auc(churn = 'yes', prob) FROM data GROUP BY region"
      frametune sql --db runs.duckdb "SELECT run, params, mean FROM ft_leaderboard WHERE rank = 1"
    """
    import duckdb

    from frametune.store import macro_library

    if (install and query is not None) or (query is None and (db or data)):
        raise FrametuneError("Give a query, with --data or --db if it needs a file; or else --install PATH alone.")
    if data is None and reading != File([]):
        raise FrametuneError("The flags for reading a file go with --data FILE. A path in the query is read by DuckDB.")
    try:
        if install:
            _install(install.expanduser())
        elif query is None:
            print(macro_library())
        elif (result := _run(query, db, None if data is None else replace(reading, path=data))) is not None:
            show(result, format)
    except (duckdb.Error, QueryError) as error:
        raise QueryFailed(error) from error


def _run(query: str, db: Path | None, file: File | None) -> pl.DataFrame | None:
    with working("Running the query"), _connection(db) as connection:
        if file:
            # Columns that are asked for by name have their cells and spellings checked.
            used = [name for name in column_names(file) if re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", query)]
            connection.register("data", open_table(file, columns=used))
        relation = connection.sql(query)
        return None if relation is None else open_table(relation).collect()


def _install(path: Path) -> None:
    from frametune.sources.databases import Held
    from frametune.store import access, open_store

    if not path.exists():
        open_store(path).prepare()
        say(f"Created {path}, with the macros.")
        return
    try:
        with access.connect(path, write=True) as connection:
            connection.execute("BEGIN")
            ft.install_sql(connection)
            connection.execute("COMMIT")
    except Held:
        raise FrametuneError(f"{path} is open in another program. Close it there, and try again.") from None
    say(f"Installed the macros in {path}.")


@contextmanager
def _connection(db: Path | None) -> Iterator["DuckDBPyConnection"]:
    import duckdb

    from frametune.store import read
    from frametune.store.tables import literal

    with duckdb.connect() if db is None else read(db) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        if db is None:
            ft.install_sql(connection)
        elif not connection.sql("FROM duckdb_databases() WHERE path IS NOT NULL").fetchall():
            # It is a database of the user's own, for which `read` gives just the macros, in memory.
            connection.execute(f"ATTACH {literal(str(db.expanduser()))} AS _ft_user (READ_ONLY)")
            connection.execute("SET search_path = '_ft_user,memory'")
        yield connection
