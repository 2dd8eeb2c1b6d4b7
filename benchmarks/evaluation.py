"""Metrics and threshold grids on a table in memory, beside scikit-learn, polars-ds, rapidstats and scors."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import polars_ds as pds
import scors
from rapidstats import metrics as rapid
from sklearn import metrics as sk

import frametune as ft
from benchmarks.harness import Result, rows, side_by_side, timed

GRID = [i / 100 for i in range(101)]


def predictions(size: int, *, positives: float = 0.1, seed: int = 0) -> pl.DataFrame:
    """Distinct scores with an AUC near 0.76."""
    rng = np.random.default_rng(seed)
    y = rng.random(size) < positives
    amount = rng.normal(size=size)
    return pl.DataFrame(
        {
            "y": y,
            "prob": 1 / (1 + np.exp(1 - rng.normal(size=size) - y)),
            "weight": rng.random(size),
            "segment": rng.integers(0, 1_000, size),
            "amount": amount,
            "forecast": amount + rng.normal(size=size),
        }
    )


def same(ours: Any, theirs: Any) -> bool:
    return bool(np.allclose(ours, theirs, rtol=1e-9, atol=0))


def jobs() -> Iterator[Result]:
    data = predictions(rows(10_000_000))
    yield from _limits(data)
    yield from _ranking(data)
    yield from _groups(data)
    yield from _thresholds(data)
    yield from _shapes(data)


def _value(data: pl.DataFrame, metric: str, **options: Any) -> float:
    return ft.evaluate(data, "y", score="prob", metrics=metric, **options)["value"].item()


def _limits(data: pl.DataFrame) -> Iterator[Result]:
    scores = data["prob"]
    (numpy, _), (polars, _), (scan, _) = timed(partial(np.sort, scores.to_numpy()), scores.sort, scores.sum)
    yield Result("one sort of the scores", "", f"NumPy {numpy:.3g} s, Polars {polars:.3g} s", "", "the limit", True)
    yield Result("one scan of the scores", "", f"Polars {scan:.3g} s", "", "the limit", True)


def _ranking(data: pl.DataFrame) -> Iterator[Result]:
    y, prob, weight = (data[name].to_numpy() for name in ("y", "prob", "weight"))
    auc = {
        "scikit-learn": partial(sk.roc_auc_score, y, prob),
        "polars-ds": lambda: data.select(pds.query_roc_auc("y", "prob")).item(),
        "rapidstats": partial(rapid.roc_auc, data["y"], data["prob"]),
        "scors": partial(scors.roc_auc, y, prob),
    }
    yield side_by_side("exact AUC through `evaluate`", partial(_value, data, "roc_auc"), auc, goal=3, agree=same)
    precision = {
        "scikit-learn": partial(sk.average_precision_score, y, prob),
        "rapidstats": partial(rapid.average_precision, data["y"], data["prob"]),
        "scors": partial(scors.average_precision, y, prob),
    }
    ours = partial(_value, data, "average_precision")
    yield side_by_side("average precision through `evaluate`", ours, precision, goal=3, agree=same)
    fastest = {name: auc[name] for name in ("rapidstats", "scors")}
    yield side_by_side(
        "exact AUC as a bare expression",
        lambda: data.select(ft.roc_auc("y", "prob")).item(),
        fastest,
        goal=1.5,
        agree=same,
    )
    weighted = {
        "scikit-learn": partial(sk.roc_auc_score, y, prob, sample_weight=weight),
        "rapidstats": partial(rapid.roc_auc, data["y"], data["prob"], data["weight"]),
        "scors": partial(scors.roc_auc, y, prob, weights=weight),
    }
    yield side_by_side(
        "weighted AUC", partial(_value, data, "roc_auc", weight="weight"), weighted, goal=1.2, agree=same
    )

    (alone, _), (together, _) = timed(partial(_value, data, "roc_auc"), partial(ft.evaluate, data, "y", score="prob"))
    cost = together / alone
    yield Result(
        "all 9 default binary metrics",
        f"{together:.3g} s",
        f"our AUC alone {alone:.3g} s",
        f"{cost:.2f} times its cost",
        "at most 1.5",
        cost <= 1.5,
    )


def _groups(data: pl.DataFrame) -> Iterator[Result]:
    def ours(table: pl.DataFrame) -> np.ndarray:
        return ft.evaluate(table, "y", score="prob", metrics="roc_auc", by="segment")["value"].to_numpy()

    def theirs(table: pl.DataFrame) -> np.ndarray:
        return table.group_by("segment").agg(auc=pds.query_roc_auc("y", "prob")).sort("segment")["auc"].to_numpy()

    def agree(table: pl.DataFrame, values: np.ndarray, others: np.ndarray) -> bool:
        """On the groups with both classes. polars-ds gives a number for the others too."""
        defined = table.group_by("segment").agg(pl.col("y").n_unique() == 2).sort("segment")["y"].to_numpy()
        return bool(np.allclose(values[defined], others[defined], rtol=0, atol=1e-9))

    peer = {"polars-ds": partial(theirs, data)}
    yield side_by_side("AUC in 1,000 groups", partial(ours, data), peer, goal=2, agree=partial(agree, data))

    # polars-ds needs many minutes for all the groups. Its time on a tenth of them is a lower bound.
    many = data.with_columns(segment=np.random.default_rng(1).integers(0, rows(500_000), data.height))
    tenth = rows(50_000)
    some = many.filter(pl.col("segment") < tenth)
    (our_time, values), (their_time, others) = timed(partial(ours, many), partial(theirs, some))
    if not agree(some, values[: len(others)], others):
        raise AssertionError("polars-ds disagrees on AUC in small groups")
    ratio = their_time / our_time
    peers = f"polars-ds {their_time:.3g} s for a tenth of the groups"
    yield Result("AUC in 500,000 groups", f"{our_time:.3g} s", peers, f"over {ratio:.2f}x", "2x", ratio >= 2)


def _thresholds(data: pl.DataFrame) -> Iterator[Result]:
    y, prob, amount, forecast = (data[name].to_numpy() for name in ("y", "prob", "amount", "forecast"))

    def every_threshold() -> np.ndarray:
        *_, tp, cuts = sk.confusion_matrix_at_thresholds(y, prob)
        return np.append(0, tp)[np.searchsorted(-cuts, -np.array(GRID), side="right")]

    def at_thresholds() -> pl.Series:
        found = rapid.confusion_matrix_at_thresholds(data["y"], data["prob"], thresholds=GRID, metrics=["tp"])
        return found.sort("threshold")["value"].fill_null(0)

    peers = {"scikit-learn": every_threshold, "rapidstats": at_thresholds}
    yield side_by_side(
        "101 thresholds", lambda: ft.threshold_metrics(data, "y", "prob")["tp"], peers, goal=25, agree=same
    )
    f1 = {
        "scikit-learn": lambda: sk.f1_score(y, prob >= 0.5),
        "polars-ds": lambda: data.select(pds.query_confusion_matrix("y", "prob", 0.5, all_metrics=True)).item()["f1"],
        "rapidstats": lambda: rapid.confusion_matrix(data["y"], data["prob"] >= 0.5).fbeta,
    }
    yield side_by_side("F1 from scores", partial(_value, data, "f1"), f1, goal=1.2, agree=same)
    rmse = {
        "scikit-learn": partial(sk.root_mean_squared_error, amount, forecast),
        "polars-ds": lambda: data.select(pds.query_l2("amount", "forecast")).item() ** 0.5,
        "rapidstats": partial(rapid.root_mean_squared_error, data["amount"], data["forecast"]),
    }
    yield side_by_side(
        "RMSE",
        lambda: ft.evaluate(data, "amount", estimate="forecast", metrics="rmse")["value"].item(),
        rmse,
        goal=1,
        agree=same,
    )


def _shapes(data: pl.DataFrame) -> Iterator[Result]:
    """Tables that could defeat a fast route."""
    shapes = {
        "101 distinct scores": data.with_columns(pl.col("prob").round(2)),
        "balanced classes": predictions(data.height, positives=0.5),
        "sorted scores": data.sort("prob"),
    }
    for shape, table in shapes.items():
        peers = {
            "rapidstats": partial(rapid.roc_auc, table["y"], table["prob"]),
            "scors": partial(scors.roc_auc, table["y"].to_numpy(), table["prob"].to_numpy()),
        }
        yield side_by_side(f"AUC, {shape}", partial(_value, table, "roc_auc"), peers, goal=1, agree=same)
    classes = data.select(y=pl.col("segment") % 100, pred=(pl.col("segment") + pl.col("y")) % 100)
    yield side_by_side(
        "macro F1, 100 classes",
        lambda: ft.evaluate(classes, "y", estimate="pred", metrics="f1")["value"].item(),
        {"scikit-learn": partial(sk.f1_score, classes["y"].to_numpy(), classes["pred"].to_numpy(), average="macro")},
        goal=1,
        agree=same,
    )
