"""A column that a call does not use is no reason for it to fail."""

from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from polars import col, selectors

import frametune as ft

ROWS = {"y": [1.0, 2.0], "guess": [1.5, 3.0]}
INDIA = pa.timestamp("us", "+05:30")


def check(data):
    """By name, through a selector, which sees every column, and in a call that returns them all."""
    for truth in ("y", col("y") + 0, selectors.by_name("y")):
        assert ft.evaluate(data, truth, estimate="guess", metrics="mae")["value"].item() == 0.75
    assert list(ft.add_split(data, train=0.5, time="y")["split"]) == ["train", "test"]


@pytest.mark.parametrize(
    "values",
    [
        [object(), {1}],
        [1j, 2j],
        [{"a": 1}, {"a": "x"}],
        [{}, {}],
        [[1], "a"],
        [2**70, 1],
        [Decimal("1e60"), Decimal("NaN")],
        [b"\xff", 1],
        pd.Series(["\udc80", "a"], dtype=object),
        [datetime(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC)],
        [pd.DateOffset(months=1)] * 2,
        pd.interval_range(0, 2),
        pd.interval_range(pd.Timestamp("2026-01-01T00:00+05:30"), periods=2),
        pd.Categorical([1, "a"]),
        pd.Categorical([(1, 2), (3, 4)]),
        pd.Categorical(pd.period_range("2026-01", periods=2, freq="M")),
        pd.Categorical(pd.to_datetime(["2026-01-01T00:00+05:30", None])),
        pd.array([1, 2], dtype="longdouble"),
        pd.array([0, 1], dtype=pd.ArrowDtype(INDIA)),
    ],
)
def test_in_pandas(values):
    check(pd.DataFrame(ROWS).assign(odd=values))


@pytest.mark.parametrize(
    "values",
    [
        pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [pa.array([1, 2]), pa.array(["a", "b"])]),
        pa.array([(1, 2, 3), None], pa.month_day_nano_interval()),
        pa.array([1, None], pa.decimal256(60, 2)),
        pa.array([[1], []], pa.list_view(pa.int8())),
        pa.array([[0], []], pa.list_(INDIA)),
        pa.array([{"at": 0}, None], pa.struct({"at": INDIA})),
        pa.array([0, 1], INDIA).dictionary_encode(),
        pa.array([b"0" * 16, None], pa.uuid()),
        pa.array(["{}", None], pa.json_()),
        pc.run_end_encode(pa.array([7, 7])),
    ],
    ids=lambda values: str(values.type),
)
def test_in_arrow(tmp_path, values):
    table = pa.table(ROWS | {"odd": values})
    with pa.ipc.new_file(tmp_path / "t.arrow", table.schema) as writer:
        writer.write(table)
    for data in (table, ds.dataset(table), tmp_path / "t.arrow"):
        check(data)


@pytest.mark.parametrize(
    "value",
    [
        "'10:00:00+05:30'::TIMETZ",
        "INTERVAL 1 DAY",
        "[INTERVAL 1 DAY]",
        "{'a': union_value(b := 1)}",
        "1::VARIANT",
        "'POINT(1 1)'::GEOMETRY",
        "[now()]",
        "1::BIGNUM",
    ],
)
def test_in_duckdb_and_its_parquet(tmp_path, value):
    relation = duckdb.connect().from_arrow(pa.table(ROWS)).project(f"*, {value} AS odd")
    relation.to_parquet(str(tmp_path / "t.parquet"))
    check(tmp_path / "t.parquet")
    check(relation)


def test_repeated_names(tmp_path):
    table = pa.table([*ROWS.values(), [1, 2], ["a", "b"]], [*ROWS, "id", "id"])
    pq.write_table(table, tmp_path / "t.parquet")
    for data in (table, table.to_pandas(), tmp_path / "t.parquet"):
        check(data)
        with pytest.raises(ft.FrametuneError, match="2 columns named 'id'"):
            ft.evaluate(data, "y", estimate="guess", by="id")


def test_it_is_not_even_converted(tmp_path):
    class Untouchable:
        def __str__(self):
            raise AssertionError

    frame = pd.DataFrame(ROWS).assign(odd=Untouchable())
    assert ft.record(frame, col("y"), estimate="guess", metrics="mae", db=tmp_path / "r.duckdb", name="a").height == 1
    assert sorted(ft.add_folds(frame, k=2)["fold"]) == [1, 2]
