"""Exact AUC on Spark beside Spark's own evaluator without bins, and the bytes that each of them moves."""

import json
import math
import os
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.sql import DataFrame, SparkSession

import frametune as ft
from benchmarks.harness import Result, rows, side_by_side

SIZES = [rows(2_000_000), rows(20_000_000)]
OURS, PEER = "frametune", "BinaryClassificationEvaluator"
SHUFFLED, COLLECTED = "internal.metrics.shuffle.write.bytesWritten", "internal.metrics.resultSize"


def jobs() -> Iterator[Result]:
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    with tempfile.TemporaryDirectory() as name:
        folder, calls = Path(name), Counter[str]()
        with _session(folder) as spark:
            # The smaller table also warms up the JVM and the Python workers.
            times = [_race(_table(spark, folder, size), size, calls) for size in SIZES]
            log = folder / spark.sparkContext.applicationId
        moved = _bytes_moved(log)
    yield times[-1]
    for size in SIZES:
        for metric, what, most in [(SHUFFLED, "shuffled", 12 * size), (COLLECTED, "collected", 1e6)]:
            ours, peer = (moved[f"{who} {size}"][metric] / calls[f"{who} {size}"] for who in (OURS, PEER))
            yield Result(
                f"Bytes {what} for that AUC, {size:,} rows",
                f"{ours / 1e6:.3g} MB",
                f"{PEER} {peer / 1e6:.3g} MB",
                f"{ours / size:.2g} bytes a row",
                f"under {most / 1e6:.3g} MB",
                ours < most,
            )


def _session(folder: Path) -> SparkSession:
    settings = {
        "spark.driver.memory": "8g",
        "spark.eventLog.enabled": True,
        "spark.eventLog.dir": folder.as_uri(),
        "spark.eventLog.compress": False,
        "spark.eventLog.rolling.enabled": False,
        "spark.log.level": "ERROR",
        "spark.sql.warehouse.dir": str(folder),
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    return SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()


def _table(spark: SparkSession, folder: Path, size: int) -> DataFrame:
    """Every score is distinct."""
    rng = np.random.default_rng(0)
    y = (rng.random(size) < 0.1).astype(np.int32)
    score = 1 / (1 + np.exp(2 - 1.5 * y - rng.normal(size=size)))
    pl.DataFrame({"y": y, "score": score}).write_parquet(path := folder / f"{size}.parquet")
    return spark.read.parquet(str(path))


def _race(data: DataFrame, size: int, calls: Counter[str]) -> Result:
    def labelled(who: str, call: Callable[[], float]) -> Callable[[], float]:
        def run() -> float:
            calls[label := f"{who} {size}"] += 1
            data.sparkSession.sparkContext.setLocalProperty("benchmark", label)
            try:
                return call()
            finally:
                data.sparkSession.sparkContext.setLocalProperty("benchmark", "")

        return run

    evaluator = BinaryClassificationEvaluator(rawPredictionCol="score", labelCol="y", numBins=0)
    return side_by_side(
        f"Exact AUC on Spark, {size:,} rows",
        labelled(OURS, lambda: ft.evaluate(data, "y", score="score", metrics=["roc_auc"])["value"].item()),
        {PEER: labelled(PEER, lambda: evaluator.evaluate(data))},
        goal=1,
        agree=lambda ours, auc: math.isclose(ours, auc, rel_tol=1e-9),
    )


def _bytes_moved(log: Path) -> dict[str, Counter[str]]:
    """Spark's own counts, summed over the stages of each label."""
    labels, moved = {}, defaultdict[str, Counter[str]](Counter)
    for event in map(json.loads, log.read_text().splitlines()):
        if event["Event"] == "SparkListenerStageSubmitted":
            labels[event["Stage Info"]["Stage ID"]] = event["Properties"].get("benchmark", "")
        elif event["Event"] == "SparkListenerStageCompleted":
            for count in event["Stage Info"]["Accumulables"]:
                if count["Name"] in (SHUFFLED, COLLECTED):
                    moved[labels[event["Stage Info"]["Stage ID"]]][count["Name"]] += int(count["Value"])
    return moved
