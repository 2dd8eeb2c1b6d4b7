"""Bad input gets the same message as on Polars, and what Spark cannot do is refused by name."""

import polars as pl
import pytest
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.sql.functions import array

import frametune as ft

TABLE = pl.DataFrame(
    {
        "y": [0, 1] * 5,
        "answer": ["no", "yes"] * 5,
        "p": [0.1, 0.8] * 5,
        "w": [1.0] * 9 + [-2.0],
        "gap": float("nan"),
        "at": ["2024-01-31"] * 9 + ["31/1/24"],
    }
)
PER_ROW = ft.Metric("per_row", lambda truth, estimate, weight: truth - estimate, better="lower")


@pytest.fixture(scope="module")
def data(spark):
    return spark.createDataFrame(TABLE.to_arrow())


@pytest.mark.parametrize(
    "options",
    [
        {"score": "P"},
        {"score": "answer"},
        {"score": "gap"},
        {"score": "p", "truth": "answer"},
        {"score": "p", "weight": "w"},
        {"score": "p", "time": "at", "every": "1d"},
        {"score": pl.col("answer") * 2},
        {"score": "p", "by": pl.col("y").dt.year()},
        {"estimate": "p", "metrics": [PER_ROW]},  # raised on an executor
    ],
    ids=lambda options: " ".join(options),
)
def test_the_same_message(data, options):
    messages = []
    for table in (data, TABLE):
        with pytest.raises(ft.FrametuneError) as raised:
            ft.evaluate(table, **{"truth": "y"} | options)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_an_expression_that_fails_on_an_executor(data):
    with pytest.raises(ft.FrametuneError, match="could not compute the columns: conversion from `str` to `f64`"):
        ft.evaluate(data, "y", score=pl.col("answer").cast(pl.Float64))


def test_no_rows(data):
    with pytest.raises(ft.FrametuneError, match="The table has no rows"):
        ft.evaluate(data.filter("y > 1"), "y", score="p", time="at", every="1d")


@pytest.mark.parametrize(
    "expression",
    [
        pl.col("p").rank(),
        pl.col("p") > pl.col("p").mean(),
        pl.len().over("answer"),
        pl.col("p").filter(pl.col("y") == 1),
        pl.col("at").str.to_date(),
    ],
    ids=str,
)
def test_an_expression_that_needs_all_rows_is_refused(data, expression):
    with pytest.raises(ft.FrametuneError, match="sees one batch of rows at a time"):
        ft.evaluate(data, "y", score="p", by=expression)
    with pytest.raises(ft.FrametuneError, match="sees one batch of rows at a time"):
        ft.add_folds(data, key=expression)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: ft.weak_slices(data, "y", score="p", over="answer"), "weak_slices.*Spark"),
        (lambda data: ft.add_folds(data), "add_folds without `key`.*Spark"),
        (lambda data: ft.add_split(data, key="id"), "There is no column 'id'"),
        (lambda data: ft.add_folds(data.withColumnRenamed("w", "fold_2"), key="y"), "already has 'fold_2'"),
        (lambda data: ft.add_split(data.withColumnRenamed("w", "Split"), key="y"), "already has 'Split'"),
        (lambda data: ft.evaluate(data.select("y", "p", "p"), "y", score="p"), "2 columns named 'p'"),
        (lambda data: ft.evaluate(data, "y", score=1 - data.p), "with withColumn"),
        (lambda data: ft.evaluate(data.selectExpr("y", "interval 1 year AS p"), "y", score="p"), "Cast it in Spark"),
        (lambda data: ft.evaluate(data.groupBy("y"), "y", score="p"), "Expected a pyspark.sql DataFrame"),
    ],
)
def test_refusals(data, call, message):
    with pytest.raises(ft.FrametuneError, match=message):
        call(data)


def test_a_stream_is_refused(spark):
    with pytest.raises(ft.FrametuneError, match="foreachBatch"):
        ft.evaluate(spark.readStream.format("rate").load(), "value", estimate="value")


def test_a_vector_of_scores_is_refused_with_the_way_out(data):
    scored = data.withColumn("probability", array_to_vector(array(1 - data.p, data.p)))
    with pytest.raises(ft.FrametuneError, match=r"vector_to_array\('probability'\)\[1\]"):
        ft.evaluate(scored, "y", score="probability")
    scored = scored.withColumn("score", vector_to_array("probability")[1])
    assert ft.evaluate(scored, "y", score="score", metrics=["brier"])["value"].item() == pytest.approx(0.025)


def test_limits(data, shrink):
    shrink(spark_group_rows=9, result_rows=9)
    with pytest.raises(ft.FrametuneError, match=r"mase with time=.*limit is 9 rows, and one group has 10"):
        ft.evaluate(data, "y", estimate="p", metrics=[PER_ROW])
    with pytest.raises(ft.FrametuneError, match="could have 10 points, and the limit on Spark is 9"):
        ft.roc_curve(data, "y", "p")


def test_rows_that_change_between_passes_are_refused(data):
    changing = data.selectExpr("y", "double(reflect('java.lang.Math', 'random')) AS p")
    with pytest.raises(ft.FrametuneError, match=r"different rows.*localCheckpoint"):
        ft.evaluate(changing, "y", score="p", metrics=["roc_auc"])
    assert ft.evaluate(changing.localCheckpoint(), "y", score="p", metrics=["roc_auc"])["n"].item() == 10
