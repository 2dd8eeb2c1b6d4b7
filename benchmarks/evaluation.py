"""Metrics and threshold grids on a table in memory, beside scikit-learn, polars-ds, rapidstats and scors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import polars_ds as pds
import scors
from rapidstats import metrics as rapid
from sklearn import metrics as sk

import frametune as ft
from benchmarks.harness import Result, each_beside, rows, side_by_side, timed

Peers: TypeAlias = Mapping[str, Callable[[], Any]]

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


@dataclass(frozen=True)
class Job:
    """One metric, by each of our routes."""

    title: str
    metric: str
    weight: str | None = None
    threshold: float | None = None

    @property
    def is_regression(self) -> bool:
        return self.metric == "rmse"

    @property
    def expression(self) -> pl.Expr:
        columns = ("amount", "forecast") if self.is_regression else ("y", "prob")
        options = {} if self.threshold is None else {"threshold": self.threshold}
        return getattr(ft, self.metric)(*columns, weight=self.weight, **options)

    def evaluated(self, data: pl.DataFrame, by: str | None = None) -> np.ndarray:
        truth, given = ("amount", {"estimate": "forecast"}) if self.is_regression else ("y", {"score": "prob"})
        options = {"metrics": self.metric, "weight": self.weight, "threshold": self.threshold, "by": by}
        return ft.evaluate(data, truth, **given, **options)["value"].to_numpy()

    def whole(self, data: pl.DataFrame, peers: Peers, *, evaluate: float = 1, bare: float = 1) -> Iterator[Result]:
        routes = {
            f"{self.title} through `evaluate`": (partial(self.evaluated, data), evaluate),
            f"{self.title} as a bare expression": (lambda: data.select(self.expression).item(), bare),
        }
        return each_beside(routes, peers, agree=same)

    def grouped(self, data: pl.DataFrame, peers: Peers, *, evaluate: float = 1, bare: float = 1) -> Iterator[Result]:
        title = f"{self.title} in 1,000 groups"
        routes = {
            f"{title} through `evaluate`": (partial(self.evaluated, data, "segment"), evaluate),
            f"{title} in `group_by().agg`": (partial(_aggregated, data, self.expression), bare),
        }
        return each_beside(routes, peers, agree=same)


AUC, RMSE = Job("exact AUC", "roc_auc"), Job("RMSE", "rmse")


def jobs() -> Iterator[Result]:
    data = predictions(rows(10_000_000))
    for part in (_limits, _ranking, _weighted, _labels, _probabilities, _regression, _thresholds, _sizes, _shapes):
        yield from part(data)


def _aggregated(data: pl.DataFrame, value: pl.Expr) -> np.ndarray:
    return data.group_by("segment").agg(value=value).sort("segment")["value"].to_numpy()


def _limits(data: pl.DataFrame) -> Iterator[Result]:
    scores = data["prob"]
    (numpy, _), (polars, _), (scan, _) = timed(partial(np.sort, scores.to_numpy()), scores.sort, scores.sum)
    yield Result("one sort of the scores", "", f"NumPy {numpy:.3g} s, Polars {polars:.3g} s", "", "the limit", True)
    yield Result("one scan of the scores", "", f"Polars {scan:.3g} s", "", "the limit", True)


def _ranking(data: pl.DataFrame) -> Iterator[Result]:
    y, prob, theirs = data["y"].to_numpy(), data["prob"].to_numpy(), pds.query_roc_auc("y", "prob")
    auc = {
        "scikit-learn": partial(sk.roc_auc_score, y, prob),
        "polars-ds": lambda: data.select(theirs).item(),
        "rapidstats": partial(rapid.roc_auc, data["y"], data["prob"]),
        "scors": partial(scors.roc_auc, y, prob),
    }
    yield from AUC.whole(data, auc, evaluate=4, bare=1.5)
    yield from AUC.grouped(data, {"polars-ds": partial(_aggregated, data, theirs)}, evaluate=2)
    precision = {
        "scikit-learn": partial(sk.average_precision_score, y, prob),
        "rapidstats": partial(rapid.average_precision, data["y"], data["prob"]),
        "scors": partial(scors.average_precision, y, prob),
    }
    yield from Job("average precision", "average_precision").whole(data, precision, evaluate=3, bare=1.5)

    (alone, _), (together, _) = timed(partial(AUC.evaluated, data), partial(ft.evaluate, data, "y", score="prob"))
    cost = together / alone
    yield Result(
        "all 9 default binary metrics",
        f"{together:.3g} s",
        f"our AUC alone {alone:.3g} s",
        f"{cost:.2f} times its cost",
        "at most 1.5",
        cost <= 1.5,
    )


def _weighted(data: pl.DataFrame) -> Iterator[Result]:
    y, prob, weight = (data[name].to_numpy() for name in ("y", "prob", "weight"))
    job = Job("weighted AUC", "roc_auc", weight="weight")
    peers = {
        "scikit-learn": partial(sk.roc_auc_score, y, prob, sample_weight=weight),
        "rapidstats": partial(rapid.roc_auc, data["y"], data["prob"], data["weight"]),
        "scors": partial(scors.roc_auc, y, prob, weights=weight),
    }
    yield from job.whole(data, peers, evaluate=2)

    def group_by_group() -> list[float]:
        groups = data.select("segment", "y", "prob", "weight").partition_by("segment", as_dict=True, include_key=False)
        return [rapid.roc_auc(*groups[key]) for key in sorted(groups)]

    yield from job.grouped(data, {"rapidstats on each group": group_by_group})


def _labels(data: pl.DataFrame) -> Iterator[Result]:
    y, prob, job = data["y"].to_numpy(), data["prob"].to_numpy(), Job("F1 from scores", "f1", threshold=0.5)
    theirs = pds.query_confusion_matrix("y", "prob", 0.5, all_metrics=True).struct.field("f1")
    peers = {
        "scikit-learn": lambda: sk.f1_score(y, prob >= 0.5),
        "polars-ds": lambda: data.select(theirs).item(),
        "rapidstats": lambda: rapid.confusion_matrix(data["y"], data["prob"] >= 0.5).fbeta,
    }
    yield from job.whole(data, peers, evaluate=1.2, bare=1.2)
    # polars-ds cannot give its confusion matrix in groups.
    event, flagged = pl.col("y"), pl.col("prob") >= 0.5
    by_hand = 2 * (event & flagged).sum() / (event.sum() + flagged.sum())
    yield from job.grouped(data, {"the formula by hand": partial(_aggregated, data, by_hand)}, bare=1 / 1.3)


def _probabilities(data: pl.DataFrame) -> Iterator[Result]:
    job, theirs = Job("log loss", "log_loss"), pds.query_log_loss("y", "prob")
    peers = {
        "scikit-learn": partial(sk.log_loss, data["y"].to_numpy(), data["prob"].to_numpy()),
        "polars-ds": lambda: data.select(theirs).item(),
    }
    yield from job.whole(data, peers)
    yield from job.grouped(data, {"polars-ds": partial(_aggregated, data, theirs)})


def _regression(data: pl.DataFrame) -> Iterator[Result]:
    peers = {
        "scikit-learn": partial(sk.root_mean_squared_error, data["amount"].to_numpy(), data["forecast"].to_numpy()),
        "polars-ds": lambda: data.select(pds.query_l2("amount", "forecast")).item() ** 0.5,
        "rapidstats": partial(rapid.root_mean_squared_error, data["amount"], data["forecast"]),
    }
    yield from RMSE.whole(data, peers)
    lazy = data.lazy().select(RMSE.expression)
    yield side_by_side("RMSE in a lazy query", lambda: lazy.collect().item(), peers, goal=1, agree=same)
    by_hand = ((pl.col("forecast") - pl.col("amount")) ** 2).mean().sqrt()
    yield from RMSE.grouped(data, {"the formula by hand": partial(_aggregated, data, by_hand)}, bare=1 / 1.3)


def _thresholds(data: pl.DataFrame) -> Iterator[Result]:
    y, prob = data["y"].to_numpy(), data["prob"].to_numpy()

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


def _sizes(data: pl.DataFrame) -> Iterator[Result]:
    """Where the fixed cost of a call, or of a group, is most of the time."""
    few = predictions(1_000)
    peer = {"scikit-learn": partial(sk.roc_auc_score, few["y"].to_numpy(), few["prob"].to_numpy())}
    yield side_by_side("`evaluate` of AUC on 1,000 rows", partial(AUC.evaluated, few), peer, goal=1 / 1.2, agree=same)

    # polars-ds needs many minutes for all the groups. Its time on a tenth of them is a lower bound.
    many = data.with_columns(segment=np.random.default_rng(1).integers(0, rows(500_000), data.height))
    tenth = rows(50_000)
    some = many.filter(pl.col("segment") < tenth)
    theirs = partial(_aggregated, some, pds.query_roc_auc("y", "prob"))
    (our_time, values), (their_time, others) = timed(partial(AUC.evaluated, many, "segment"), theirs)
    # polars-ds gives a number for the groups with one class too.
    defined = _aggregated(some, pl.col("y").n_unique() == 2)
    if not np.allclose(values[: len(others)][defined], others[defined], rtol=0, atol=1e-9):
        raise AssertionError("polars-ds disagrees on AUC in small groups")
    ratio = their_time / our_time
    peers = f"polars-ds {their_time:.3g} s for a tenth of the groups"
    yield Result("AUC in 500,000 groups", f"{our_time:.3g} s", peers, f"over {ratio:.2f}x", "2x", ratio >= 2)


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
        yield side_by_side(f"AUC, {shape}", partial(AUC.evaluated, table), peers, goal=1, agree=same)
    classes = data.select(y=pl.col("segment") % 100, pred=(pl.col("segment") + pl.col("y")) % 100)
    yield side_by_side(
        "macro F1, 100 classes",
        lambda: ft.evaluate(classes, "y", estimate="pred", metrics="f1")["value"].item(),
        {"scikit-learn": partial(sk.f1_score, classes["y"].to_numpy(), classes["pred"].to_numpy(), average="macro")},
        goal=1,
        agree=same,
    )
