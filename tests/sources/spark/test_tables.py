"""The table functions give on Spark what they give on Polars, where outside oracles hold them."""

from datetime import UTC, date, datetime

import duckdb
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import frametune as ft
from tests.conformance.tables import random_table
from tests.monitoring.tables import assert_like, days, recorded

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")

ROW = pl.int_range(pl.len())
TABLE = random_table(300, seed=5).with_columns(
    region=pl.when(ROW % 7 > 0).then(pl.format("r{}", ROW % 2)), tied=(pl.col("score") > 0.8) * pl.col("score")
)


def assert_same(found, expected):
    assert_frame_equal(found, expected, rel_tol=1e-9, abs_tol=1e-12)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (ft.confusion_matrix, {"truth": "tier", "estimate": "guess"}),
        (ft.threshold_metrics, {"score": "score", "costs": {"fn": "amount", "fp": 2}, "weight": "weight"}),
        (ft.best_threshold, {"score": "tied", "costs": {"fn": "amount", "fp": 9}, "by": "region"}),
        (ft.roc_curve, {"score": "score", "by": "region", "weight": "weight"}),
        (ft.pr_curve, {"score": "tied"}),
        (ft.gain_curve, {"score": "score", "thresholds": [0.2, 0.5]}),
        (ft.calibration_curve, {"score": "score", "by": cs.starts_with("reg")}),
        (ft.decision_curve, {"score": "score", "by": pl.col("amount").bin_intervals([10], labels=["low", "high"])}),
        (ft.score_bands, {"score": "tied", "by": "region", "weight": "weight"}),
        (ft.best_threshold, {"score": "score", "top_n": 20, "by": "region"}),
        (ft.evaluate, {"score": "score", "top": 0.1, "metrics": ["precision"]}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_table_functions(on_spark, small_parts, function, options):
    small_parts(100)
    options = {"truth": "event"} | options
    assert_same(function(on_spark(TABLE), **options), function(TABLE, **options))


@pytest.mark.parametrize("method", ["isotonic", "sigmoid"])
def test_a_calibration_is_fitted_and_applied_there(on_spark, small_parts, method):
    small_parts(100)
    data, right = on_spark(TABLE), ft.calibrate(TABLE, "event", "score", method=method).expr("score")
    found = data.selectExpr(ft.calibrate(data, "event", "score", method=method).sql("score", quote="`")).toArrow()
    assert sorted(found[0].to_pylist()) == pytest.approx(sorted(TABLE.select(right).to_series()), abs=1e-9)
    options = {"probability": right, "top_n": 30, "metrics": ["roc_auc", "precision"]}
    assert_same(ft.expected_metrics(data, "score", **options), ft.expected_metrics(TABLE, "score", **options))


def test_record(on_spark, tmp_path):
    table = TABLE.with_columns(flag=pl.when(ROW > 0).then("flag"))
    options = {"score": "score", "estimate": "flag", "metrics": ["brier", "f1"], "weight": "weight", "name": "daily"}
    stored = []
    for name, data in {"spark": on_spark(table), "polars": table}.items():
        with pytest.warns(ft.FrametuneWarning, match="Left out 1 of 300 rows"):
            ft.record(data, "event", db=tmp_path / f"{name}.duckdb", **options)
        with duckdb.connect(tmp_path / f"{name}.duckdb", read_only=True) as connection:
            evaluations = connection.sql("SELECT metric, value, n, weight_sum FROM ft_evaluations ORDER BY ALL").pl()
            stored.append(
                (evaluations, connection.sql("SELECT curve, threshold, x, y FROM ft_curves ORDER BY ALL").pl())
            )
    for found, expected in zip(*stored, strict=True):
        assert found.height
        assert_same(found, expected)


def test_a_record_rolls_up(on_spark, tmp_path):
    table, names = days(1_500, 3), ["roc_auc", "average_precision", "f1", "log_loss"]
    live = recorded(tmp_path / "runs.duckdb", on_spark(table), score="p", weight="w", metrics=names)
    assert_like(live.metrics(by="region"), ft.evaluate(table, "y", score="p", weight="w", metrics=names, by="region"))


def test_names_that_spark_would_read_as_syntax_or_as_one(on_spark):
    names = ["a.b", "`y` hat", "G", "g", "c0"]
    data = on_spark(pl.DataFrame({"a": [1.0, 5], "b": [2.0, 1], "c": [7, 7], "d": [1, 2], "e": [[1], [2]]}))
    result = ft.evaluate(data.toDF(*names), "a.b", estimate="`y` hat", by="G", metrics=["mae"])
    assert result.rows() == [(7, "mae", 2.5, 2)]


def test_periods_follow_the_time_zone_of_the_session(spark, on_spark):
    times = [datetime(2024, 1, 31, hour, tzinfo=UTC) for hour in (18, 19, 20)]
    data = on_spark(pl.DataFrame({"at": times, "y": [1e300, 2, 4], "guess": [1e300, 0, 0]}))
    spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
    try:
        result = ft.evaluate(data, "y", estimate="guess", time="at", every="1mo", metrics=["mae"])
        for offset, sizes in {"+05:30": [1, 2], "GMT+04:15": [2, 1], "-03:30": [3]}.items():
            spark.conf.set("spark.sql.session.timeZone", offset)
            assert list(ft.evaluate(data, "y", estimate="guess", time="at", every="1d", metrics="mae")["n"]) == sizes
        spark.conf.unset("spark.sql.session.timeZone")
        unset = ft.evaluate(data, "y", estimate="guess", time="at", every="1d", metrics="mae")
        assert unset.schema["period"].time_zone == "UTC"
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
    assert [str(period) for period in result["period"]] == ["2024-01-01 00:00:00+05:30", "2024-02-01 00:00:00+05:30"]
    assert result.select("value", "n").rows() == [(0, 1), (3, 2)]


def test_dates_as_text_are_read_one_way_in_all_partitions(on_spark):
    table = pl.DataFrame({"at": ["2024-01-31"] * 9 + ["2024-02-01T09:30"], "y": 1.0})
    result = ft.evaluate(on_spark(table), "y", estimate="y", time="at", every="1mo", metrics=["mae"])
    assert result.select("period", "n").rows() == [(datetime(2024, 1, 1), 9), (datetime(2024, 2, 1), 1)]


def test_keyed_splits_and_folds_are_those_of_polars(on_spark):
    table = pl.DataFrame(
        {
            "user.id": [None, *range(2**62, 2**62 + 199)],
            "name": [f"name {i}" * (i % 9) for i in range(200)],
            "day": pl.date_range(date(2024, 1, 1), date(2024, 7, 18), eager=True),
            "at": pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 9, 7), "1h", time_zone="UTC", eager=True),
            "items": [[i] for i in range(200)],
        }
    )

    def dealt(data):
        split = ft.add_split(data, key=["user.id", "name"], validation=0.1, seed=3)
        return ft.add_folds(split, key=["day", "at", pl.col("user.id") // 2], k=4, repeats=2)

    assert_frame_equal(pl.DataFrame(dealt(on_spark(table)).toArrow()).sort("day"), dealt(table))
