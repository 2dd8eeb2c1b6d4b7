from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import frametune as ft


def test_another_file_as_the_baseline_and_all_columns_by_default(run):
    customers = pl.read_csv("customers.csv", try_parse_dates=True).drop("id")
    customers[:50].write_csv("old.csv")
    customers[50:].write_csv("new.csv")
    expected = ft.drift(customers[50:], pl.exclude("region"), baseline=customers[:50], by="region", bins=4)
    assert_frame_equal(run("drift new.csv --baseline old.csv --by region --bins 4 --format csv").table(), expected)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_earlier_rows_as_the_baseline_by_the_columns_own_clock(run, zone):
    scores = pl.read_csv("scores.csv", try_parse_dates=True)
    expected = ft.drift(scores, "prob", baseline=pl.col("day") < date(2024, 2, 1))
    scores.with_columns(pl.col("day").cast(pl.Datetime).dt.replace_time_zone(zone)).write_parquet("scores.parquet")
    for bound in ["2024-02-01", *["2024-01-31T15:00:00Z"] * bool(zone)]:
        found = run(f"drift scores.parquet --columns prob --time day --baseline-before {bound} --format csv")
        assert_frame_equal(found.table(), expected)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Give either"),
        ("--baseline customers.csv --time day --baseline-before 2024-02-01", "Give either"),
        ("--baseline-before 2024-02-01", "needs --time"),
        ("--time day --baseline-before 1/2/2024", "takes a date such as"),
    ],
)
def test_mistakes_in_the_flags(run, flags, message):
    outcome = run(f"drift scores.csv {flags}")
    assert outcome.code == 2
    assert message in outcome.err
