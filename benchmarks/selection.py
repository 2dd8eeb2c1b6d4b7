"""How well `Run.corrected` undoes the flattery of choosing, where the truth is known: `python -m benchmarks.selection`.

Each candidate's score is a column whose true AUC is set, so the winner's true AUC is known and nothing is fitted.
"""

import sys
from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import special, stats
from sklearn.base import BaseEstimator, ClassifierMixin

import frametune as ft

FOLDS, RESAMPLES = 5, 300
SETTINGS = {
    "50 of pure noise, 200 rows": ([0.5] * 50, 200, 1),
    "10 with true AUCs from 0.75 to 0.80, 200 rows": (np.linspace(0.75, 0.8, 10), 200, 1),
    "the same with each row five times, and `cluster=`": (np.linspace(0.75, 0.8, 10), 200, 5),
}


class Column(ClassifierMixin, BaseEstimator):
    """Gives the column `name` as its probability."""

    def __init__(self, name: str = "s0") -> None:
        self.name = name

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - np.asarray(X[self.name]), X[self.name]])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def scores(areas: Sequence[float], count: int, seed: int) -> pl.DataFrame:
    """A truth `y`, and independent scores `s0`, `s1`… with these true AUCs."""
    y, shifts = np.arange(count) // 2 % 2, np.sqrt(2) * stats.norm.ppf(areas)
    log_odds = np.random.default_rng(seed).normal(size=(count, len(areas))) + np.outer(y - 0.5, shifts)
    return pl.DataFrame(special.expit(log_odds), [f"s{at}" for at in range(len(areas))], orient="row").with_columns(y=y)


def simulate(areas: Sequence[float], count: int, copies: int, seed: int) -> pl.DataFrame:
    data = ft.add_folds(scores(areas, count, seed), k=FOLDS, strata="y", seed=seed)
    names, data = data.columns[: len(areas)], pl.concat([data.with_row_index("id")] * copies)
    run = ft.tune(Column(), data, "y", grid={"name": names}, features=names, metrics="roc_auc", n_jobs=1)
    corrected = run.corrected(cluster="id" if copies > 1 else None, resamples=RESAMPLES)
    return corrected.with_columns(true=areas[names.index(run.best()["name"])])


if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 50
    print("| candidates | true | `mean` | `corrected` | its standard error | 95% interval covers |")
    print("|---" * 6 + "|")
    for title, setting in SETTINGS.items():
        found = pl.concat(simulate(*setting, seed) for seed in range(tables))
        means = " | ".join(f"{found[name].mean():.3f}" for name in ("true", "mean", "corrected"))
        error = found["corrected"].std() / tables**0.5
        covered = found["true"].is_between(found["lower"], found["upper"]).sum()
        print(f"| {title} | {means} | {error:.3f} | {covered} of {tables} |", flush=True)
