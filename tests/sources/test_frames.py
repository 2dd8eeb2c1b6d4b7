import subprocess
import sys
from datetime import UTC, date, datetime

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from frametune import File, FrametuneError
from frametune.sources import open_table
from frametune.sources.dates import as_time

ROWS = {"y": ["Yes", " yes", None], "p": [0.5, 0.25, 1.0]}


@pytest.mark.parametrize(
    "make",
    [
        pl.DataFrame,
        pl.LazyFrame,
        pd.DataFrame,
        pa.table,
        pa.record_batch,
        lambda rows: duckdb.connect().from_arrow(pa.table(rows)),
    ],
)
def test_tables_in_memory_are_taken_literally(make):
    table = open_table(make(ROWS), columns=["y"], labels=["y"], positive="yes")
    assert table.collect().to_dict(as_series=False) == ROWS
    with pytest.raises(FrametuneError, match=r"no column 'Y'\. Did you mean 'y'"):
        open_table(make(ROWS), columns=["Y"])


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (pd.Series(["a", np.nan, None], dtype=object), ["a", None, None]),
        (pd.Series([True, np.nan, False], dtype=object), [True, None, False]),
        (pd.Series([1, None, 2], dtype="Int8"), [1, None, 2]),
        (pd.Series([1, "a", None]), ["1", "a", None]),
        (pd.Series(["b", None, "a"], dtype="category"), ["b", None, "a"]),
        (pd.Series([1, 0, 1], dtype="category"), [1, 0, 1]),
        (pd.Series(pd.arrays.SparseArray([0, 1, 0])), [0, 1, 0]),
        (pd.Series(pd.cut([1, 7, 20], [0, 5, 10])), ["(0, 5]", "(5, 10]", None]),
        (pd.Series(pd.period_range("2024-02", periods=1, freq="M")), [datetime(2024, 2, 1)]),
    ],
)
def test_pandas_types(series, expected):
    assert open_table(series.to_frame(0), columns=["0"]).collect()["0"].to_list() == expected


def test_a_named_pandas_index_is_a_column():
    assert open_table(pd.DataFrame(ROWS).set_index("p")).collect()["p"].to_list() == ROWS["p"]


@pytest.mark.parametrize("data", [None, np.ones((2, 2)), pd.Series([1]), duckdb.connect(), [1, 2]])
def test_what_is_not_a_table_is_refused(data):
    with pytest.raises(FrametuneError, match="Cannot read a table from"):
        open_table(data)


def test_duckdb_numbers_divide_as_numbers():
    relation = duckdb.connect().sql('SELECT sum(2) AS a, sum(3) AS "b""*", 0.7 AS p, INTERVAL 1 DAY AS span')
    assert open_table(relation).select(pl.col("a") / pl.col('b"*'), "p").collect().row(0) == (2 / 3, 0.7)


def test_a_relation_can_be_scanned_twice_at_once_and_leaves_its_connection_free():
    connection, n = duckdb.connect(), 600_000
    table = open_table(connection.sql(f"SELECT range AS a, range % 2 AS b FROM range({n})"))
    assert table.filter(b=1).head(2).collect()["a"].to_list() == [1, 3]
    assert connection.sql("SELECT 1").fetchall() == [(1,)]
    sums = pl.collect_all([table.select("a").sum(), table.select("b").sum(), table.select(pl.len())])
    assert [part.item() for part in sums] == [n * (n - 1) // 2, n // 2, n]


def test_only_the_columns_in_use_are_asked_of_duckdb():
    relation = duckdb.connect().sql("SELECT range AS a, error('boom ' || range)::INT AS b FROM range(4)")
    table = open_table(relation, columns=["a"])
    assert table.select("a").sum().collect().item() == 6
    with pytest.raises(FrametuneError, match="boom"):
        table.collect()


def test_a_random_relation_gives_the_same_rows_in_every_pass():
    table = open_table(duckdb.connect().sql("SELECT random() AS p FROM range(5)"), columns=["p"])
    assert table.collect().equals(table.collect())


def test_a_duckdb_file(tmp_path):
    path = tmp_path / "scores.duckdb"
    with pytest.raises(FrametuneError, match="There is no file"):
        open_table(path)
    assert not path.exists()
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE scores AS SELECT 1 AS y")
    table = open_table(path)
    assert table.collect().rows() == [(1,)]
    with duckdb.connect(path) as connection:  # Fails if the frame above still holds the file.
        connection.execute('CREATE SCHEMA s; CREATE VIEW s."a b" AS SELECT 2 AS y')
        assert open_table(File(path, table="scores")).collect().rows() == [(1,)]
    assert open_table(File(path, table="s.a b")).collect().rows() == [(2,)]
    with pytest.raises(FrametuneError, match="--table"):
        open_table(path)
    with pytest.raises(FrametuneError, match="Did you mean 'scores'"):
        open_table(File(path, table="score"))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["2024-01-31", "", None], [date(2024, 1, 31), None, None]),
        (["2024-02"], [date(2024, 2, 1)]),
        (["2024-01-31", "2024-01-31 09:30"], [datetime(2024, 1, 31), datetime(2024, 1, 31, 9, 30)]),
        (
            ["2024-01-31T09:30:00Z", "2024-01-31T15:00:00+0530"],
            [datetime(2024, 1, 31, 9, 30, tzinfo=UTC)] * 2,
        ),
    ],
)
def test_iso_text_as_time(values, expected):
    table = pl.LazyFrame({"*": values})
    assert table.select(as_time(table, "*")).collect()["*"].to_list() == expected


@pytest.mark.parametrize("values", [["2024-01-31", "soon"], ["01/02/2024"], ["24-01-31"], ["2024-02-30"], [7]])
def test_other_values_are_not_times(values):
    with pytest.raises(FrametuneError, match=f"{values[-1]}|Int64"):
        as_time(pl.LazyFrame({"day": values}), "day")


def test_a_query_can_read_a_duckdb_file_as_its_data(tmp_path):
    """In a process of its own, since the failure is a deadlock."""
    with duckdb.connect(tmp_path / "s.duckdb") as connection:
        connection.execute("CREATE TABLE s AS FROM range(4)")
    command = ["sql", "--data", tmp_path / "s.duckdb", "SELECT sum(range) AS total FROM data", "--format", "csv"]
    assert subprocess.check_output([sys.executable, "-m", "frametune", *command], timeout=120) == b"total\n6\n"
