"""A DuckDB connection that has read the files in sql/ and knows nothing else of frametune."""

import math
from functools import cache
from pathlib import Path

import duckdb
import polars as pl

SQL_FILES = sorted((Path(__file__).parents[2] / "sql").glob("*.sql"))


def load(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    for path in SQL_FILES:
        connection.execute(path.read_text(encoding="utf-8"))
    return connection


@cache
def _shared() -> duckdb.DuckDBPyConnection:
    return load(duckdb.connect(config={"threads": 1}))


def query(sql: str, parameters: dict[str, object] | None = None, /, **tables: pl.DataFrame) -> pl.DataFrame:
    """The result of a query over the given frames."""
    with _shared().cursor() as cursor:
        for name, table in tables.items():
            cursor.register(name, table.to_arrow())
        return pl.DataFrame(cursor.sql(sql, params=parameters).to_arrow_table())


def literal(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if value in (math.inf, -math.inf):
        return f"'{value}'::DOUBLE"
    return "NULL" if value is None else str(value)
