from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.io.plugins import register_io_source
from scipy.stats import chi2_contingency, chisquare

import frametune as ft
from tests.folds import oracle

SCRIPT = (Path(__file__).parents[2] / "sql" / "folds.sql").read_text()
K = 1_000_003

KEYS = {
    "int64": pl.Series([0, 1, -1, None, 2**63 - 1, -(2**63)]),
    "int8": pl.Series([0, -128, 127, None], dtype=pl.Int8),
    "uint64": pl.Series([0, 2**64 - 1], dtype=pl.UInt64),
    "text": pl.Series(["", "a", "it's", '"q"\\', "naïve 東京", "007", "1.50", None, *("x" * n for n in range(6, 60))]),
    "categorical": pl.Series(["b", "a", None], dtype=pl.Categorical),
    "enum": pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])),
    "boolean": pl.Series([True, False, None]),
    "date": pl.Series([date(2024, 2, 29), date(1900, 1, 1), None]),
    "timestamp": pl.Series([datetime(2024, 1, 2), datetime(2024, 1, 2, 10), datetime(1969, 1, 1, 1, 0, 0, 500_000)]),
    "float64": pl.Series([1.0, -0.0, 0.1, 1e-7, 1e16, 1e22, float("nan"), None]),
    "float32": pl.Series([0.1, 3.0], dtype=pl.Float32),
    "decimal": pl.Series([Decimal("1.50"), Decimal("2.00"), None]),
    "whole decimal": pl.Series([Decimal(2**62 + 1), Decimal(-3)]),
}


@pytest.fixture(scope="module")
def sql():
    connection = duckdb.connect()
    connection.execute(SCRIPT)

    def query(expression, rows):
        connection.register("rows", rows.to_arrow())
        return [value for (value,) in connection.execute(f"SELECT {expression} FROM rows").fetchall()]

    return query


def test_the_oracle_is_splitmix64():
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert [oracle.splitmix64(1234567, index) for index in range(3)] == published


@pytest.mark.parametrize(
    ("key", "seed", "fold"),
    [
        (0, 0, 469022),
        (42, 0, 805606),
        (42, 1, 628180),
        (-1, 9223372036854775808, 741082),
        ("customer-17", 0, 333158),
        ("123e4567-e89b-12d3-a456-426614174000", 42, 777844),
        (date(2024, 2, 29), 0, 398755),
        (2.5, 0, 416229),
    ],
)
def test_a_release_never_moves_a_key(sql, key, seed, fold):
    rows = pl.DataFrame({"id": [key]})
    assert oracle.fold(key, k=K, seed=seed) == fold
    assert ft.add_folds(rows, key="id", k=K, seed=seed)["fold"].item() == fold
    assert sql(f"ft_fold(id, k := {K}, seed := {seed})", rows) == [fold]


@pytest.mark.parametrize("kind", KEYS)
def test_both_engines_follow_the_definition(sql, kind):
    rows = pl.DataFrame({"id": KEYS[kind], "shop": range(len(KEYS[kind]))})
    single = [oracle.fold(key, k=K, seed=-3) for key in rows["id"]]
    assert ft.add_folds(rows, key="id", k=K, seed=-3)["fold"].to_list() == single
    assert sql(f"ft_fold(id, k := {K}, seed := -3)", rows) == single

    several = [oracle.fold(*key, k=K) for key in rows.rows()]
    assert ft.add_folds(rows, key=["id", "shop"], k=K)["fold"].to_list() == several
    assert sql(f"ft_fold(struct_pack(id, shop), k := {K})", rows) == several
    assert sql(f"ft_fold((id, shop), k := {K})", rows) == several


def test_splits_and_repeats_agree_too(sql):
    rows = pl.DataFrame({"id": range(500)})
    splits = [oracle.split(key, train=0.6, validation=0.1, seed=7) for key in range(500)]
    assert ft.add_split(rows, key="id", train=0.6, validation=0.1, seed=7)["split"].to_list() == splits
    assert sql("ft_split(id, train := 0.6, validation := 0.1, seed := 7)", rows) == splits
    second = [oracle.fold(key, repeat=2) for key in range(500)]
    assert ft.add_folds(rows, key="id", repeats=2)["fold_2"].to_list() == second
    assert sql("ft_fold(id, repeat := 2)", rows) == second


@pytest.mark.parametrize(
    "spellings",
    [
        [pl.Series([-7], dtype=dtype) for dtype in (pl.Int16, pl.Int32, pl.Int128, pl.Float64)] + [pl.Series(["-7"])],
        [pl.Series([day]) for day in (date(2024, 3, 1), datetime(2024, 3, 1), "2024-03-01")]
        + [pl.Series([datetime(2024, 3, 1, tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo")],
    ],
)
def test_the_type_of_a_key_does_not_matter(spellings):
    assert len({ft.add_folds(key.to_frame("id"), key="id", k=K)["fold"].item() for key in spellings}) == 1


@pytest.mark.parametrize("key", [pl.col("id") * 1024, pl.format("customer-{}", "id")])
def test_places_are_even_and_independent_of_one_another(key):
    rows = pl.DataFrame({"id": range(20_000)})
    places = ft.add_folds(rows, key=key, k=4, repeats=2).with_columns(
        ft.add_split(rows, key=key, train=0.5)["split"], ft.add_folds(rows, key=key, k=4, seed=1)["fold"]
    )
    assert chisquare(places["fold_1"].value_counts()["count"]).pvalue > 0.001
    for other in ["fold_2", "split", "fold"]:
        counts = places.group_by("fold_1", other).len().sort("fold_1", other)["len"].to_numpy()
        assert chi2_contingency(counts.reshape(4, -1)).pvalue > 0.001


def test_keyed_places_stream_and_leave_test_rows_without_a_fold(tmp_path):
    pl.DataFrame({"id": [f"k{i}" for i in range(300)]}).write_parquet(tmp_path / "in.parquet")
    lazy = ft.add_folds(ft.add_split(pl.scan_parquet(tmp_path / "in.parquet"), key="id"), key="id")
    assert "Parquet SCAN" in lazy.explain()
    lazy.sink_parquet(tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [
        (key, oracle.split(key), oracle.fold(key) if oracle.split(key) == "train" else None)
        for key in (f"k{i}" for i in range(300))
    ]


def test_keyed_places_are_ready_before_a_long_stream_ends():
    batches, read = 5000, []

    def stream(*_):
        for batch in range(batches):
            read.append(batch)
            ids = pl.int_range(batch * 20_000, (batch + 1) * 20_000)
            yield pl.select(id=ids, name=pl.format("customer-{}", ids))

    source = register_io_source(stream, schema={"id": pl.Int64, "name": pl.String})
    placed = ft.add_folds(ft.add_split(source, key="name"), key=["id", "name"], repeats=2)
    assert not read
    for batch in placed.collect_batches():
        assert batch["split"][:50].to_list() == [oracle.split(f"customer-{number}") for number in range(50)]
        break
    assert 0 < len(read) < batches / 10


def test_a_stream_whose_split_means_something_else_is_refused():
    rows = pl.LazyFrame({"id": [1, 2], "split": ["Train", "Test"]})
    with pytest.raises(pl.exceptions.InvalidOperationError, match="frametune: 'split' may hold only"):
        ft.add_folds(rows, key="id").collect()


@pytest.mark.parametrize(
    "call",
    [
        "ft_fold('id')",
        "ft_fold(id, k := 1)",
        "ft_fold(id, k := 2.5)",
        "ft_fold(id, seed := NULL)",
        "ft_fold(now())",
        "ft_split(id, train := 75)",
        "ft_split(id, train := 0.8, validation := 0.3)",
    ],
)
def test_sql_refuses_what_would_mislead(sql, call):
    with pytest.raises(duckdb.Error, match="frametune: "):
        sql(call, pl.DataFrame({"id": [1]}))
