"""The SQL macros beside unguarded queries written by hand, and `ft_binary_metrics` beside scikit-learn's AUC alone."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import frametune as ft
from benchmarks.harness import Result, rows, side_by_side, timed
from benchmarks.memory import measure


def grouped(value: str) -> str:
    return f"SELECT {value} FROM preds GROUP BY segment ORDER BY segment"


F1 = grouped("2 * sum(y * (score >= 0.5)::INTEGER) / sum(y + (score >= 0.5)::INTEGER)")
LOG_LOSS = grouped("-avg(y * ln(score) + (1 - y) * ln(1 - score))")
R2 = grouped("1 - avg((amount - forecast) * (amount - forecast)) / var_pop(amount)")
_FROM_RANKS = "(sum(place * y) - sum(y) * (sum(y) + 1) / 2) / (sum(y) * sum(1 - y))"
AUC = f"SELECT {_FROM_RANKS} FROM (SELECT y, rank() OVER (ORDER BY score) AS place FROM preds)"
GROUPED_AUC = f"""
    SELECT {_FROM_RANKS} FROM (SELECT segment, y, rank() OVER (PARTITION BY segment ORDER BY score) AS place FROM preds)
    GROUP BY segment ORDER BY segment
"""
# The job, our query, the query by hand, and how many times as long ours may take.
SAME_VALUE = [
    ("`ft_f1(y, score >= 0.5)` in 1,000 groups", grouped("ft_f1(y, score >= 0.5)"), F1, 2),
    ("`ft_f1` with `threshold` in 1,000 groups", grouped("ft_f1(y, score, threshold := 0.5)"), F1, 2),
    ("`ft_log_loss` in 1,000 groups", grouped("ft_log_loss(y, score)"), LOG_LOSS, 2),
    ("`ft_r2` in 1,000 groups", grouped("ft_r2(amount, forecast)"), R2, 2),
    ("`ft_roc_auc`, one group", "SELECT ft_roc_auc(y, score) FROM preds", AUC, 4),
    ("`ft_roc_auc` in 1,000 groups", grouped("ft_roc_auc(y, score)"), GROUPED_AUC, 2.5),
]
BESIDE_PLAIN_AUC = [
    ("`ft_average_precision` in 1,000 groups", grouped("ft_average_precision(y, score)"), GROUPED_AUC, 5),
    ("weighted `ft_roc_auc` in 1,000 groups", grouped("ft_roc_auc(y, score, weight := weight)"), GROUPED_AUC, 8),
]


def predictions(size: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    y, amount = (rng.random(size) < 0.1).astype(np.int64), rng.normal(size=size)
    return pl.DataFrame(
        {
            "y": y,
            "score": 1 / (1 + np.exp(2 - 1.5 * y - rng.normal(size=size))),
            "amount": amount,
            "forecast": amount + rng.normal(size=size) / 2,
            "weight": rng.uniform(0.5, 2, size),
            "segment": rng.integers(1000, size=size),
        }
    )


def peak_memory(sql: str, path: Path) -> float:
    """Gigabytes, of a process that opens the file and runs this query alone."""
    return measure(f"import duckdb; duckdb.connect(database, read_only=True).execute({sql!r}).fetchall()", path)[1]


def beside_hand(
    connection: duckdb.DuckDBPyConnection, path: Path, job: str, ours: str, by_hand: str, most: float, *, same: bool
) -> Result:
    (our_time, found), (their_time, right) = timed(
        lambda: connection.execute(ours).fetchall(), lambda: connection.execute(by_hand).fetchall()
    )
    if same:
        np.testing.assert_allclose(found, right, rtol=1e-9, err_msg=job)
    ratio = our_time / their_time
    return Result(
        job,
        f"{our_time:.3g} s, {peak_memory(ours, path):.2f} GB",
        f"{'by hand' if same else 'unweighted AUC by hand'} {their_time:.3g} s, {peak_memory(by_hand, path):.2f} GB",
        f"{ratio:.1f} times the time",
        f"{most} times",
        ratio <= most,
    )


def jobs() -> Iterator[Result]:
    table = predictions(rows(10_000_000))
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        path = Path(folder, "preds.duckdb")
        with duckdb.connect(path) as stored:
            for each in (connection, stored):
                ft.install_sql(each)
                each.from_arrow(table.to_arrow()).create("preds")

        every_metric = "SELECT metric, value FROM ft_binary_metrics('preds', y, score)"
        y, score = table["y"].to_numpy(), table["score"].to_numpy()
        result = side_by_side(
            "`ft_binary_metrics` in SQL",
            lambda: dict(connection.execute(every_metric).fetchall()),
            {"scikit-learn's AUC alone": lambda: roc_auc_score(y, score)},
            goal=4,
            agree=lambda ours, auc: math.isclose(ours["roc_auc"], auc, rel_tol=1e-9),
        )
        yield replace(result, ours=f"{result.ours}, {peak_memory(every_metric, path):.2f} GB")
        for job in SAME_VALUE + BESIDE_PLAIN_AUC:
            yield beside_hand(connection, path, *job, same=job in SAME_VALUE)
