"""The tables behind the views, and the rule by which a later batch supersedes earlier rows.

The rule is written once, as SQL conditions, and serves both merging (`apply`) and reading batches that
are not merged yet (`overlay`). Both take `sources`: for each table with new rows, a relation that holds
them with a `batch` column that sorts by age.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
from duckdb import DuckDBPyConnection

FORMAT = 2
"""Raise it with any change to the tables, and migrate the earlier formats."""

_RUN = ("run",)
_FIT = ("run", "candidate", "repeat", "fold")
_GROUP = ("name", "period", "segment")
_FIT_COLUMNS = "run VARCHAR, candidate INTEGER, repeat INTEGER, fold INTEGER"
_GROUP_COLUMNS = "name VARCHAR, model VARCHAR, period TIMESTAMP, segment VARCHAR, class VARCHAR"
_BUCKET_COLUMNS = "is_positive BOOLEAN, score DOUBLE[], weight DOUBLE[], n BIGINT[]"


@dataclass(frozen=True)
class TableSpec:
    columns: str
    superseded_by: Mapping[str, tuple[str, ...]]
    """A row goes when a later batch has a row in one of these tables that agrees in these columns."""
    since: int = 1
    """The format that brought the table."""


def _of_run(columns: str, **superseded_by: tuple[str, ...]) -> TableSpec:
    return TableSpec(columns, {"erased_runs": _RUN, **superseded_by})


def _of_record(columns: str, since: int = 1, **superseded_by: tuple[str, ...]) -> TableSpec:
    return TableSpec(columns, {"erased_records": ("name",), **superseded_by}, since)


def _of_group(columns: str, since: int = 1) -> TableSpec:
    return _of_record(f"{_GROUP_COLUMNS}, {columns}", since, evaluations=_GROUP, erased_periods=("name", "period"))


# A classifier's truth and estimate are stored as positions in `labels`.
TABLES = {
    "runs": _of_run(
        "run VARCHAR, model VARCHAR, truth VARCHAR, task VARCHAR, positive INTEGER, main_metric VARCHAR,"
        " params VARCHAR, n_folds INTEGER, status VARCHAR, created_at TIMESTAMP, details VARCHAR,"
        " typed_labels BLOB",
        runs=_RUN,
    ),
    "labels": _of_run("run VARCHAR, position INTEGER, label VARCHAR, number DOUBLE", labels=_RUN),
    "metrics": _of_run("run VARCHAR, metric VARCHAR, better VARCHAR", metrics=("run", "metric")),
    "candidates": _of_run(
        "run VARCHAR, candidate INTEGER, params VARCHAR, dropped BOOLEAN", candidates=("run", "candidate")
    ),
    "fits": _of_run(
        f"{_FIT_COLUMNS}, error VARCHAR, seconds DOUBLE, has_predictions BOOLEAN, rounds INTEGER", fits=_FIT
    ),
    "fold_metrics": _of_run(f"{_FIT_COLUMNS}, metric VARCHAR, value DOUBLE", fold_metrics=(*_FIT, "metric")),
    "predictions": _of_run(f'{_FIT_COLUMNS}, "row" BIGINT, estimate DOUBLE, score DOUBLE, scores DOUBLE[]'),
    "truths": _of_run('run VARCHAR, "row" BIGINT, truth DOUBLE, weight DOUBLE', kept=_RUN),
    "kept": _of_run("run VARCHAR, part INTEGER, parquet BLOB", kept=_RUN),
    "tests": _of_run(
        "run VARCHAR, candidate INTEGER, metric VARCHAR, value DOUBLE, n BIGINT, recorded_at TIMESTAMP,"
        " threshold DOUBLE, calibration VARCHAR"
    ),
    "records": _of_record("name VARCHAR, details VARCHAR", records=("name",)),
    "evaluations": _of_group(
        "metric VARCHAR, threshold DOUBLE, value DOUBLE, lower DOUBLE, upper DOUBLE, n BIGINT, weight_sum DOUBLE,"
        " recorded_at TIMESTAMP, n_positive BIGINT, n_unlabelled BIGINT"
    ),
    # A bend is a threshold whose counts differ from those of the next higher one.
    "counts": _of_group("threshold DOUBLE, tp DOUBLE, fp DOUBLE, positives DOUBLE, negatives DOUBLE, bend BOOLEAN"),
    "calibration": _of_group("bin_start DOUBLE, predicted DOUBLE, observed DOUBLE"),
    "statistics": _of_group("statistic VARCHAR, value DOUBLE", since=2),
    "cells": _of_group("source VARCHAR, cut VARCHAR, truth VARCHAR, estimate VARCHAR, weight DOUBLE", since=2),
    "buckets": _of_group(_BUCKET_COLUMNS, since=2),
    # These two follow from the others, and no batch has rows for them: see rollups.py.
    "months": _of_record(f"{_GROUP_COLUMNS}, {_BUCKET_COLUMNS}", since=2),
    "rollups": _of_record(
        f"{_GROUP_COLUMNS}, every VARCHAR, metric VARCHAR, value DOUBLE, n BIGINT, n_positive BIGINT, exact BOOLEAN,"
        " edition VARCHAR",
        since=2,
    ),
}
DERIVED = ("months", "rollups")
OF_GROUPS = [name for name, table in TABLES.items() if "evaluations" in table.superseded_by]
IN_BATCHES = {*TABLES, *(name for table in TABLES.values() for name in table.superseded_by)}


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def fetch(connection: DuckDBPyConnection, sql: str) -> pl.DataFrame:
    rows: pl.DataFrame = connection.sql(sql).pl()
    return rows


def create(connection: DuckDBPyConnection) -> None:
    connection.execute(
        f"CREATE TABLE _ft_format AS SELECT {FORMAT} AS version, '' AS library;"
        "CREATE TABLE _ft_merged (batch VARCHAR);"
        + "".join(f"CREATE TABLE _ft_{name} ({table.columns});" for name, table in TABLES.items())
    )


def migrate(connection: DuckDBPyConnection, version: int) -> None:
    """Every format so far has only added tables and columns."""
    for name, table in TABLES.items():
        if table.since > version:
            connection.execute(f"CREATE TABLE _ft_{name} ({table.columns})")
        elif version < FORMAT:
            for column in table.columns.split(", "):
                connection.execute(f"ALTER TABLE _ft_{name} ADD COLUMN IF NOT EXISTS {column}")
    connection.execute(f"UPDATE _ft_format SET version = {FORMAT}")


def apply(connection: DuckDBPyConnection, sources: Mapping[str, str], version: int, *, batches: int) -> None:
    """Delete the rows that so many batches supersede, and insert theirs."""
    for name in (name for name, table in TABLES.items() if table.since <= version):
        for condition in _superseded(name, sources):
            connection.execute(f"DELETE FROM _ft_{name} AS _ft_old WHERE {condition}")
        if name in sources:
            rows = _new_rows(name, sources) if batches > 1 else f"SELECT * EXCLUDE (batch) FROM {sources[name]}"
            connection.execute(f"INSERT INTO _ft_{name} BY NAME {rows}")


def overlay(connection: DuckDBPyConnection, sources: Mapping[str, str], version: int, *, derived: bool) -> None:
    """Hide each table, on this connection only, behind a view of what `migrate` and `apply` would make of it.

    With `derived`, those tables are copied, so that they can be brought up to date.
    """
    [(database,)] = connection.execute("SELECT current_database()").fetchall()
    for name, table in TABLES.items():
        typed = (f"NULL::{kind} AS {column}" for column, kind in map(str.split, table.columns.split(",")))
        parts = [f"(SELECT {', '.join(typed)} LIMIT 0)"]
        if table.since <= version:
            gone = " OR ".join(_superseded(name, sources)) or "false"
            parts.append(f"SELECT * FROM {identifier(database)}.main._ft_{name} AS _ft_old WHERE NOT ({gone})")
        if name in sources:
            parts.append(_new_rows(name, sources))
        kind = "TABLE" if derived and name in DERIVED else "VIEW"
        connection.execute(f"CREATE TEMP {kind} _ft_{name} AS {' UNION ALL BY NAME '.join(parts)}")


def _new_rows(name: str, sources: Mapping[str, str]) -> str:
    gone = " OR ".join(_superseded(name, sources, "_ft_new.batch > _ft_old.batch")) or "false"
    if name != "evaluations":
        return f"SELECT * EXCLUDE (batch) FROM {sources[name]} AS _ft_old WHERE NOT ({gone})"
    # Their order is that of the user's models and metrics, and the condition would shuffle it.
    numbered = f"(SELECT *, row_number() OVER () AS place FROM {sources[name]})"
    return f"(SELECT * EXCLUDE (batch, place) FROM {numbered} AS _ft_old WHERE NOT ({gone}) ORDER BY place)"


def _superseded(name: str, sources: Mapping[str, str], is_later: str = "true") -> list[str]:
    conditions = []
    for other, key in TABLES[name].superseded_by.items():
        if other in sources:
            newest = f"SELECT {', '.join(key)}, max(batch) AS batch FROM {sources[other]} GROUP BY ALL"
            same = " AND ".join(f"_ft_new.{column} IS NOT DISTINCT FROM _ft_old.{column}" for column in key)
            conditions.append(f"EXISTS (FROM ({newest}) AS _ft_new WHERE {same} AND {is_later})")
    return conditions
