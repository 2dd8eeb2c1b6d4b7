"""Keeping the table behind `ft_rollups` up to date, in the transaction that changes a record."""

import hashlib
from collections.abc import Mapping
from functools import cache

import polars as pl
from duckdb import DuckDBPyConnection

from frametune.engine.table import GROUP
from frametune.engine.threads import in_threads
from frametune.pooling import buckets, spans
from frametune.pooling.merging import merged
from frametune.pooling.pools import Part, Pools, in_stretches
from frametune.store.records import LINE, StoredRecord
from frametune.store.tables import DERIVED, fetch, literal

ALL_SEGMENTS = "{}"

_LONG = ("1q", "1y", "all")
_FEW_BUCKETS = 400_000
"""Past this, the long spans are fed with condensed months, so that a night does not sort the whole history again."""
_BUCKETS_IN_A_MONTH = 256
_POOL = ["model", "period", "every", "segment"]
"""In this order, the pools that share buckets are near each other."""
_MONTH = pl.col("clock").dt.truncate("1mo")


def refresh(connection: DuckDBPyConnection, sources: Mapping[str, str], *, everything: bool) -> None:
    """After the batches in `sources` have been applied. `everything` is for a file that had no roll-ups."""
    supplied = [f"SELECT name, period FROM {sources['evaluations']}"] if "evaluations" in sources else []
    supplied += ["SELECT name, NULL::TIMESTAMP AS period FROM _ft_records"] if everything else []
    if not supplied:
        return
    changed = fetch(connection, f"SELECT DISTINCT name, period FROM ({' UNION ALL '.join(supplied)})")
    for (name,), rows in changed.partition_by("name", as_dict=True).items():
        _refresh(_Remembered(connection, name), rows.select("period"))


def _refresh(record: StoredRecord, changed: pl.DataFrame) -> None:
    details, lines = record.details, record.lines
    recipes = {name: record.recipes[name] for name in record.metrics}
    edition = hashlib.sha256(repr((sorted(recipes.items()), record.is_per_class, details.zone)).encode()).hexdigest()
    if record.query("DISTINCT edition", "rollups")["edition"].to_list() != [edition]:
        changed = lines.select("period").unique()
        for table in ("rollups", "months"):
            record.connection.execute(f"DELETE FROM _ft_{table} WHERE name = {literal(record.name)}")

    starts = {every: spans.start(details, every) for every in spans.usual(details.every)}
    starts["all"] = pl.lit(None, pl.Datetime("us"))
    touched = pl.concat(changed.with_columns(every=pl.lit(every), period=start) for every, start in starts.items())
    touched = touched.unique()
    members = pl.concat(lines.with_columns(every=pl.lit(every), period=start) for every, start in starts.items())
    members = members.join(touched, on=["every", "period"], how="semi", nulls_equal=True)
    if details.by:
        members = pl.concat([members.with_columns(segment=pl.lit(ALL_SEGMENTS)), members])

    found, is_long = [], pl.col("every").is_in(_LONG)
    condensed = _with_months(record, changed.select(clock=spans.local(details)).select(period=_MONTH).unique())
    for summaries, chosen in [(record, members.filter(~is_long)), (condensed, members.filter(is_long))]:
        pools = chosen.select(_POOL).unique().sort(_POOL).with_row_index(GROUP)
        values = Pools(summaries, chosen.join(pools, on=_POOL, nulls_equal=True)).metrics(recipes)
        found.append(pools[values[GROUP]].drop(GROUP).hstack(values.drop(GROUP)))
    _delete(record, "rollups", touched)
    _insert(record, "rollups", pl.concat(found).with_columns(edition=pl.lit(edition)))


class _Remembered(StoredRecord):
    """A back-fill wants the same summaries for its months, its short spans and its long ones."""

    def __init__(self, connection: DuckDBPyConnection, name: str) -> None:
        super().__init__(connection, name)
        self._query = cache(StoredRecord(connection, name).query)

    def query(self, columns: str, table: str = "evaluations", rest: str = "") -> pl.DataFrame:
        return (super().query if table in DERIVED else self._query)(columns, table, rest)


class _WithMonths(_Remembered):
    """For pools of whole months: each month's first line carries its condensed buckets, and the others none."""

    def __init__(self, record: StoredRecord) -> None:
        vars(self).update(vars(record))

    def rows(self, part: Part, lines: pl.Series) -> pl.DataFrame:
        if part != "buckets":
            return super().rows(part, lines)
        held = self._of_lines(lines, "DISTINCT model, period, segment, class", part, "AND is_positive IS NOT NULL")
        held = held.hstack(self.lines[held["line"]].select("model", "segment", period=_MONTH))
        key = [*LINE, "class"]
        months = self.query("* EXCLUDE (name)", "months").join(held.unique(key), on=key, nulls_equal=True)
        return pl.concat([months, held.with_columns(is_positive=False)], how="diagonal").drop(LINE)


def _with_months(record: StoredRecord, changed: pl.DataFrame) -> StoredRecord:
    """Condenses the `changed` months again, and any that have not been."""
    _delete(record, "months", changed)
    count = record.query("coalesce(sum(len(n)), 0)::BIGINT", "buckets").item()
    if count <= _FEW_BUCKETS or record.details.every is None:
        return record
    lines = record.lines.select("line", "model", "segment", period=_MONTH)
    lines = lines.join(record.query("DISTINCT period", "months"), on="period", how="anti", nulls_equal=True)
    key = [*LINE, "class", "is_positive"]
    lists = record.rows("buckets", lines["line"]).drop_nulls("is_positive").join(lines, on="line")
    months = lists.select(key).unique().sort(key).with_row_index(GROUP)
    weight = pl.coalesce(pl.col("weight").list.sum(), pl.col("n").list.sum())
    members = lists.select(*key, weight, pl.col("n").list.sum(), size=pl.col("n").list.len()).with_row_index("place")
    members = members.join(months, on=key, nulls_equal=True)
    totals = members.group_by(GROUP).agg(pl.sum("weight", "n"), buckets=_BUCKETS_IN_A_MONTH).sort(GROUP)

    def condensed(some: pl.DataFrame) -> pl.DataFrame:
        rows = merged(lists.select("score", "weight", "n"), some, "n")
        return buckets.packed(buckets.condense(rows, totals), GROUP)

    if parts := in_threads(condensed, in_stretches(members, GROUP, pl.col("size"))):
        _insert(record, "months", months.join(pl.concat(parts), on=GROUP).drop(GROUP))
    return _WithMonths(record)


def _delete(record: StoredRecord, table: str, keys: pl.DataFrame) -> None:
    same = " AND ".join(f"_ft_frame.{column} IS NOT DISTINCT FROM _ft_old.{column}" for column in keys.columns)
    condition = f"name = {literal(record.name)} AND EXISTS (FROM _ft_frame WHERE {same})"
    _execute(record.connection, f"DELETE FROM _ft_{table} AS _ft_old WHERE {condition}", keys)


def _insert(record: StoredRecord, table: str, rows: pl.DataFrame) -> None:
    insert = f"INSERT INTO _ft_{table} BY NAME SELECT {literal(record.name)} AS name, * FROM _ft_frame"
    _execute(record.connection, insert, rows)


def _execute(connection: DuckDBPyConnection, sql: str, frame: pl.DataFrame) -> None:
    connection.register("_ft_frame", frame.to_arrow())
    connection.execute(sql)
    connection.unregister("_ft_frame")
