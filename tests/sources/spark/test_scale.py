"""A table far larger than the driver may receive, in which every score is distinct."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import frametune as ft
from frametune.sources.batches import unchanged
from frametune.sources.spark import open_spark

ROWS = 1_000_000


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    event = rng.random(ROWS) < 0.2
    return pl.DataFrame({"event": event, "score": rng.normal(size=ROWS) + event})


def test_exact_ranking_metrics_without_collecting(on_spark, small_parts, table):
    small_parts(ROWS // 4)
    data = on_spark(table)
    with pytest.raises(Exception, match=r"spark\.driver\.maxResultSize"):
        data.toArrow()
    result = ft.evaluate(data, "event", score="score", metrics=["roc_auc", "average_precision"])
    expected = [metrics.roc_auc_score(*table), metrics.average_precision_score(*table)]
    assert result["value"].to_list() == pytest.approx(expected, rel=1e-9)


def test_a_full_curve_is_thinned_to_exact_points(on_spark, small_parts, table):
    small_parts(ROWS // 4)
    # A long tie in the middle makes a jump, which has to keep both its corners.
    table = table.with_columns(score=pl.when(pl.col("score").abs() > 0.3).then("score").otherwise(0))
    curve = ft.roc_curve(on_spark(table), "event", "score")[1:].reverse()
    false_alarms, hits, thresholds = metrics.roc_curve(*table, drop_intermediate=False)
    places = np.searchsorted(-thresholds, -curve["threshold"].to_numpy())

    assert 5_000 < curve.height - 1 <= 10_000
    np.testing.assert_array_equal(curve["threshold"], thresholds[places])
    np.testing.assert_allclose(curve["sensitivity"], hits[places], rtol=1e-9)
    np.testing.assert_allclose(1 - curve["specificity"], false_alarms[places], atol=1e-12)
    assert [*places[:2], places[-1]] == [0, 1, len(thresholds) - 1]
    assert np.diff((hits + false_alarms)[places])[np.diff(places) > 1].max() <= 0.0004


def test_a_curve_is_whole_up_to_the_cap(on_spark, small_parts, shrink):
    small_parts(150)
    shrink(spark_curve_points=20)
    row = pl.int_range(400)
    table = pl.select(kinds=20 + row % 2, event=row % 3 == 0).with_columns(score=row // 2 % pl.col("kinds"))
    found, whole = (ft.gain_curve(data, "event", "score", by="kinds") for data in (on_spark(table), table))
    assert found.filter(kinds=20).equals(whole.filter(kinds=20))
    assert set(found.rows()) < set(whole.rows())
    assert found.filter(kinds=21).height <= 1 + 20


def test_the_summaries_of_many_partitions_are_merged_on_the_cluster(spark, shrink):
    """Each partition's sums for 20,000 groups would, together, be more than the driver may receive."""
    shrink(spark_fan_in=3)
    data = spark.range(0, 160_000, numPartitions=8).selectExpr("id % 20000 AS shop", "id AS y", "0 AS guess")
    result = ft.evaluate(data, "y", estimate="guess", by="shop", metrics=["mae"])
    assert result["value"].to_list() == [shop + 70_000 for shop in range(20_000)]


def test_short_sorted_partitions_are_sampled_evenly(spark):
    data = spark.range(0, 12_000, numPartitions=12).selectExpr("id % 1000 AS score")
    assert open_spark(data, ["score"]).sample(1_000)["score"].max() > 0


def test_polars_takes_only_the_cores_of_its_task(spark):
    rows = open_spark(spark.range(0, 1, numPartitions=1), ["id"])
    assert rows.reduce(lambda _: pl.LazyFrame({"threads": [pl.thread_pool_size()]}), unchanged).item() == 1
