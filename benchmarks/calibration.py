"""Fitting and applying a calibration, beside scikit-learn, and its memory on 100M rows from disk."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import frametune as ft
from benchmarks import memory
from benchmarks.evaluation import predictions
from benchmarks.harness import Result, rows, side_by_side

STREAMED = {
    "isotonic calibration": "ft.calibrate(path, 'y', 'prob')",
    "the same, weighted": "ft.calibrate(path, 'y', 'prob', weight='weight')",
    "sigmoid calibration": "ft.calibrate(path, 'y', 'prob', method='sigmoid')",
    "deciles": "ft.score_bands(path, 'y', 'prob')",
    "`expected_metrics`": "ft.expected_metrics(path, 'prob')",
}


def jobs() -> Iterator[Result]:
    yield from _in_memory(predictions(rows(10_000_000)))
    with tempfile.TemporaryDirectory() as folder:
        memory.write(path := Path(folder, "large.parquet"), rows(100_000_000))
        for name, job in STREAMED.items():
            seconds, peak = memory.measure(job, path)
            yield Result(f"100M rows: {name}", f"{seconds:.3g} s", "", f"{peak:.2f} GB", "1 GB", peak < 1)


def _in_memory(data: pl.DataFrame) -> Iterator[Result]:
    y, scores, weights = (data[name].to_numpy() for name in ("y", "prob", "weight"))
    some = data.head(10_000)

    def agree(ours: ft.Calibration, theirs: Any) -> bool:
        x = some["prob"].to_numpy()
        right = theirs.predict(x) if ours.method == "isotonic" else theirs.predict_proba(logit(x)[:, None])[:, 1]
        return bool(np.allclose(some.select(ours.expr("prob")).to_series(), right, rtol=0, atol=1e-8))

    isotonic = IsotonicRegression(out_of_bounds="clip")
    logistic = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    for job, options, peer, goal in [
        ("isotonic calibration", {}, partial(isotonic.fit, scores, y), 3),
        ("the same, weighted", {"weight": "weight"}, partial(isotonic.fit, scores, y, weights), 1),
        ("sigmoid calibration", {"method": "sigmoid"}, lambda: logistic.fit(logit(scores)[:, None], y), 1),
    ]:
        ours = partial(ft.calibrate, data, "y", "prob", **options)
        yield side_by_side(job, ours, {"scikit-learn": peer}, goal=goal, agree=agree)

    calibrated = ft.calibrate(data, "y", "prob").expr("prob")
    yield side_by_side(
        "applying an isotonic calibration",
        lambda: data.select(calibrated).to_series(),
        {"scikit-learn": partial(isotonic.fit(scores, y).predict, scores)},
        goal=1,
        agree=partial(np.allclose, rtol=0, atol=1e-8),
    )
