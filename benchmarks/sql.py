"""All default binary metrics in SQL, beside scikit-learn's AUC alone."""

import math
from collections.abc import Iterator

import duckdb
import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import frametune as ft
from benchmarks.harness import Result, rows, side_by_side


def jobs() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    y = (rng.random(rows(10_000_000)) < 0.1).astype(np.int64)
    score = 1 / (1 + np.exp(2 - 1.5 * y - rng.normal(size=len(y))))
    with duckdb.connect() as connection:
        ft.install_sql(connection)
        connection.from_arrow(pl.DataFrame({"y": y, "score": score}).to_arrow()).create("preds")
        yield side_by_side(
            "`ft_binary_metrics` in SQL",
            lambda: dict(connection.execute("SELECT metric, value FROM ft_binary_metrics(preds, y, score)").fetchall()),
            {"scikit-learn's AUC alone": lambda: roc_auc_score(y, score)},
            goal=4,
            agree=lambda ours, auc: math.isclose(ours["roc_auc"], auc, rel_tol=1e-9),
        )
