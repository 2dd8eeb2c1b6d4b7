"""How often 95% intervals hold the true value, and how often tests find a difference that is not there.

Run `python -m benchmarks.coverage`, which takes about ten CPU minutes and prints the tables of docs/intervals.md.
Words after it choose the tables whose titles start so.
The true values come from scikit-learn, on one very large table from the same design.
"""

import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.special import expit, ndtri
from sklearn import metrics as oracle

import frametune as ft
from benchmarks.harness import rows

BINARY = ["roc_auc", "average_precision", "f1"]
METRICS = [*BINARY, "rmse"]


@dataclass(frozen=True)
class Design:
    name: str
    rows: int = 500
    prevalence: float = 0.2
    is_weighted: bool = False
    clusters: int | None = None
    ignores_clusters: bool = False
    has_heavy_tails: bool = False
    smaller_share: float = 0.5
    """Of the rows, or of the clusters, in the smaller of two groups."""
    splits_clusters: bool = False

    @property
    def options(self) -> dict[str, str]:
        weight = {"weight": "weight"} if self.is_weighted else {}
        return weight | ({"cluster": "cluster"} if self.clusters and not self.ignores_clusters else {})

    def draw(self, tables: int, rng: np.random.Generator) -> pl.DataFrame:
        """Tables one below the other. The models `a` and `b` are equally good, and their errors are correlated."""
        size = tables * self.rows
        table = np.arange(size) // self.rows
        cluster = table * self.clusters + rng.integers(self.clusters, size=size) if self.clusters else np.arange(size)

        def normal() -> np.ndarray:
            """Standard normal, with half of its variance shared within a cluster."""
            return (rng.normal(size=cluster.max() + 1)[cluster] + rng.normal(size=size)) / np.sqrt(2)

        event = normal() < ndtri(self.prevalence)
        shared, amount = normal(), 10 + 3 * normal()
        spread = np.sqrt(5 / rng.chisquare(5, size)) if self.has_heavy_tails else 1
        columns = {"table": table, "cluster": cluster, "event": event, "amount": amount}
        for model in "ab":
            noise = (shared + normal()) / np.sqrt(2)
            columns[f"score_{model}"] = expit(noise + 1.2 * event - 0.9)
            columns[f"forecast_{model}"] = amount + noise * spread
        return pl.DataFrame(columns | {"weight": np.exp(0.6 * rng.normal(size=size) + 0.2 * shared)})

    def true_values(self, size: int) -> dict[str, float]:
        table = self.draw(size // self.rows, np.random.default_rng(1))
        event, score, weight = table["event"], table["score_a"], table["weight"] if self.is_weighted else None
        return {
            "roc_auc": oracle.roc_auc_score(event, score, sample_weight=weight),
            "average_precision": oracle.average_precision_score(event, score, sample_weight=weight),
            "f1": oracle.f1_score(event, score >= 0.5, sample_weight=weight),
            "rmse": oracle.root_mean_squared_error(table["amount"], table["forecast_a"], sample_weight=weight),
        }


PLAIN, WEIGHTED = Design("Plain, 500 rows"), Design("Weighted, 500 rows", is_weighted=True)
CLUSTERED = Design("500 rows in 100 clusters", clusters=100)
HARD = [
    Design("100 rows, about 20 positives", rows=100),
    Design("200 rows, about 10 positives", rows=200, prevalence=0.05),
    Design("30 rows, about 6 positives", rows=30),
    Design("300 rows in 30 clusters", rows=300, clusters=30),
    Design("200 rows in 10 clusters", rows=200, clusters=10),
    Design("500 rows in 100 clusters, without `cluster=`", clusters=100, ignores_clusters=True),
    Design("200 rows, heavy-tailed errors", rows=200, has_heavy_tails=True),
]
LARGE = [
    Design("Plain, 10,000 rows", rows=10_000),
    Design("Weighted, 10,000 rows", rows=10_000, is_weighted=True),
    Design("10,000 rows in 2,000 clusters", rows=10_000, clusters=2_000),
    Design("Weighted, 10,000 rows, about 100 positives", rows=10_000, prevalence=0.01, is_weighted=True),
]
TWO_GROUPS = [
    Design("Plain, 500 rows each", rows=1_000),
    Design("Weighted, 500 rows each", rows=1_000, is_weighted=True),
    Design("500 rows in 100 clusters each", rows=1_000, clusters=200),
    Design("500 rows each, in the same 200 clusters", rows=1_000, clusters=200, splits_clusters=True),
    Design("100 rows against 1,900", rows=2_000, smaller_share=0.05),
    Design("Weighted, 100 rows against 1,900", rows=2_000, smaller_share=0.05, is_weighted=True),
]


def coverage(design: Design, tables: int, *, population: int = 1_000_000, resamples: int = 1000) -> dict[str, float]:
    """For each metric, the share of the intervals that hold the true value, among the tables that got one."""
    found = _intervals(design, design.draw(tables, np.random.default_rng(2)), resamples)
    return _covered(found, design.true_values(population))


def coverage_from_summaries(design: Design, tables: int) -> dict[str, float]:
    """The same from a file, with the limits lowered so that each table counts as too large to hold."""
    rng, found = np.random.default_rng(6), []
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("frametune.sources.batches.HELD_ROWS", 0),
        patch("frametune.uncertainty.resampling.LARGE_ROWS", 0),
    ):
        for start in range(0, tables, 12):
            table = design.draw(min(12, tables - start), rng).with_columns(pl.col("table") + start)
            table.write_parquet(path := Path(folder, "tables.parquet"))
            found += _intervals(design, path, 1000)
    return _covered(found, design.true_values(5_000_000))


def _intervals(design: Design, data: pl.DataFrame | Path, resamples: int) -> list[pl.DataFrame]:
    options = {"by": "table", "ci": 0.95, "resamples": resamples, **design.options}
    found = [ft.evaluate(data, "amount", estimate="forecast_a", metrics="rmse", **options)]
    if not design.has_heavy_tails:
        found.append(ft.evaluate(data, "event", score="score_a", metrics=BINARY, **options))
    return found


def _covered(found: list[pl.DataFrame], true_values: dict[str, float]) -> dict[str, float]:
    return _share_by_metric(found, pl.col("metric").replace_strict(true_values).is_between("lower", "upper"))


def gaps_found(design: Design, tables: int, *, resamples: int = 1000) -> dict[str, float]:
    """For each metric, how often `compare_groups` gives two groups from one design a p-value below 0.05."""
    data = design.draw(tables, np.random.default_rng(7))
    is_whole = design.clusters and not design.splits_clusters
    place = (
        pl.col("cluster") % design.clusters / design.clusters
        if is_whole
        else pl.int_range(pl.len()) % design.rows / design.rows
    )
    options = {"group": place < design.smaller_share, "by": "table", "resamples": resamples, **design.options}
    found = [
        ft.compare_groups(data, "event", score="score_a", metrics=[*BINARY, "recall"], **options),
        ft.compare_groups(data, "amount", estimate="forecast_a", metrics="rmse", **options),
    ]
    return _share_by_metric(found, pl.col("p_value") < 0.05)


def rejections(design: Design, tables: int, *, resamples: int = 1000) -> dict[str, float]:
    """For each metric, how often `compare` gives two equally good models a p-value below 0.05."""
    data = design.draw(tables, np.random.default_rng(3))
    options = {"by": "table", "resamples": resamples, **design.options}
    found = [
        ft.compare(data, "event", score=["score_a", "score_b"], metrics=BINARY, **options),
        ft.compare(data, "amount", estimate=["forecast_a", "forecast_b"], metrics="rmse", **options),
    ]
    return _share_by_metric(found, pl.col("p_value") < 0.05)


def false_alarms(design: Design, tables: int) -> dict[str, float]:
    """For each metric, how often `weak_slices` finds anything among 10 slices drawn at random."""
    rng, alarms = np.random.default_rng(4), dict.fromkeys(METRICS, 0)
    for _ in range(tables):
        data = design.draw(1, rng).with_columns(kind=rng.choice(list("abcdef"), design.rows), x=rng.random(design.rows))
        for metric in METRICS:
            given = {"truth": "event", "score": "score_a"}
            given = given if metric in BINARY else {"truth": "amount", "estimate": "forecast_a"}
            alarms[metric] += (
                len(ft.weak_slices(data, over=["kind", "x"], metric=metric, **given, **design.options)) > 0
            )
    return {metric: count / tables for metric, count in alarms.items()}


def ranked(positives: int, negatives: int, auc: float, tables: int, *, spread: float = 1.0) -> pl.DataFrame:
    """Normal scores with exactly this true AUC, from two correlated models. `spread` is the positives' deviation."""
    rng, size = np.random.default_rng(5), positives + negatives
    event = np.tile(np.arange(size) < positives, tables)
    shared, gap = rng.normal(size=len(event)), ndtri(auc) * np.hypot(1, spread)
    noises = {model: (shared + rng.normal(size=len(event))) / np.sqrt(2) for model in "ab"}
    scores = {model: np.where(event, gap + spread * noise, noise) for model, noise in noises.items()}
    return pl.DataFrame({"table": np.arange(len(event)) // size, "event": event, **scores})


def auc_coverage(positives: int, negatives: int, auc: float, tables: int, *, spread: float = 1.0) -> float:
    data = ranked(positives, negatives, auc, tables, spread=spread)
    found = ft.evaluate(data, "event", score="a", metrics="roc_auc", by="table", ci=0.95)
    return _share_by_metric([found], pl.lit(auc).is_between("lower", "upper"))["roc_auc"]


def auc_rejections(positives: int, negatives: int, auc: float, tables: int) -> float:
    data = ranked(positives, negatives, auc, tables)
    found = ft.compare(data, "event", score=["a", "b"], metrics="roc_auc", by="table")
    return _share_by_metric([found], pl.col("p_value") < 0.05)["roc_auc"]


def by_positives() -> None:
    aucs, tables = [0.6, 0.75, 0.85, 0.9, 0.95], max(1, rows(4_000))
    heads = [*(f"AUC {auc}" for auc in aucs), "0.85, unequal spread", "ties rejected at 0.75"]
    print(f"\n| positives | negatives | {' | '.join(heads)} |\n|{'--:|' * (len(heads) + 2)}")
    for sizes in [(5, 200), (10, 10), (10, 200), (15, 200), (20, 20), (20, 200), (29, 200), (30, 200), (100, 200)]:
        shares = [auc_coverage(*sizes, auc, tables) for auc in aucs]
        shares += [auc_coverage(*sizes, 0.85, tables, spread=1.5), auc_rejections(*sizes, 0.75, tables)]
        print(f"| {sizes[0]} | {sizes[1]} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def _share_by_metric(found: list[pl.DataFrame], condition: pl.Expr) -> dict[str, float]:
    return dict(pl.concat(found, how="diagonal").group_by("metric").agg(share=condition.mean()).iter_rows())


def main() -> None:
    warnings.simplefilter("ignore", ft.AdviceWarning)
    chosen = " ".join(sys.argv[1:])
    if "positives".startswith(chosen):
        by_positives()
    usual = [PLAIN, WEIGHTED, CLUSTERED]
    studies = [
        ("Coverage", coverage, usual, 2_000),
        ("Coverage in hard cases", coverage, HARD, 1_000),
        ("From summaries", coverage_from_summaries, LARGE, 1_000),
        ("Ties rejected", rejections, usual, 1_000),
        ("Gaps found in noise", gaps_found, TWO_GROUPS, 1_000),
        ("Slices found in noise", false_alarms, usual, 400),
    ]
    for title, study, designs, tables in (each for each in studies if each[0].startswith(chosen)):
        metrics = [*METRICS, *["recall"] * (study is gaps_found)]
        print(f"\n| {title} | {' | '.join(metrics)} |\n|---|{'--:|' * len(metrics)}")
        for design in designs:
            shares = study(design, max(1, rows(tables)))
            cells = [f"{shares[metric]:.1%}" if metric in shares else "" for metric in metrics]
            print(f"| {design.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
