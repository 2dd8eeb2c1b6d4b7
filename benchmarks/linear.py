"""Grids of LinearReg and LogisticReg through `tune`, beside scikit-learn's searches on every core."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from sklearn.linear_model import ElasticNet, LassoCV, LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit

import frametune as ft
from benchmarks.harness import Result, rows, side_by_side

PENALTIES = [10.0**power for power in range(-5, 4)]
MIXTURES = [0, 1]
FOLDS = 5


def simulate(count: int, *, labels: bool) -> tuple[pl.DataFrame, Any, Any, PredefinedSplit]:
    """A table for us, and the same as arrays for the peers.

    Features and a numeric truth have SD 1, so that a penalty means the same to peers that do not scale them.
    """
    random = np.random.default_rng(0)
    features = random.normal(size=(count, 50))
    signal = features @ (random.normal(size=50) * (np.arange(50) < 10))
    truth = signal + random.logistic(size=count)
    truth = (truth > 0).astype(int) if labels else truth / truth.std()
    table = ft.add_folds(pl.DataFrame(features).with_columns(y=truth), k=FOLDS).rechunk()
    return table, features, truth, PredefinedSplit(table["fold"].to_numpy())


def tuned(model: Any, table: pl.DataFrame, metric: str, mixtures: list[int]) -> Any:
    """Each candidate's mean over the folds, by penalty and then mixture."""
    grid = {"penalty": PENALTIES, "mixture": mixtures}
    run = ft.tune(model, table, "y", grid=grid, metrics=[metric], save_predictions=False)
    return run.metrics().sort("penalty", "mixture")["mean"].to_numpy()


def searched(model: Any, grid: Any, scoring: str, features: Any, truth: Any, folds: PredefinedSplit) -> Any:
    search = GridSearchCV(model, grid, scoring=scoring, cv=folds, n_jobs=-1, refit=False)
    with warnings.catch_warnings(action="ignore"):  # ElasticNet advises Ridge at l1_ratio=0.
        return -search.fit(features, truth).cv_results_["mean_test_score"]


def agree(ours: Any, theirs: Any) -> bool:
    """The peers stop at their default tolerance, and do not scale within each fold."""
    return bool(np.allclose(ours, theirs, rtol=2e-3, atol=0))


def linear_jobs(count: int) -> Iterator[Result]:
    table, features, truth, folds = simulate(count, labels=False)
    grid = {"alpha": PENALTIES, "l1_ratio": MIXTURES}
    scoring = "neg_root_mean_squared_error"
    yield side_by_side(
        f"90-fit linear grid, {count:,} x 50",
        lambda: tuned(ft.LinearReg(), table, "rmse", MIXTURES),
        {"GridSearchCV": lambda: searched(ElasticNet(), grid, scoring, features, truth, folds)},
        goal=30,
        agree=agree,
    )

    def lasso_cv() -> Any:
        model = LassoCV(alphas=PENALTIES, cv=folds, n_jobs=-1).fit(features, truth)
        return np.sqrt(model.mse_path_).mean(axis=1)[::-1]

    yield side_by_side(
        f"its 45 LASSO fits, {count:,} x 50",
        lambda: tuned(ft.LinearReg(), table, "rmse", [1]),
        {"LassoCV": lasso_cv},
        goal=1.5,
        agree=agree,
    )


def logistic_job(count: int) -> Result:
    table, features, truth, folds = simulate(count, labels=True)
    fitted_on = count * (FOLDS - 1) / FOLDS
    grid = {"C": [1 / (fitted_on * penalty) for penalty in PENALTIES], "l1_ratio": MIXTURES}
    saga = LogisticRegression(solver="saga", random_state=0)
    return side_by_side(
        f"90-fit logistic grid, {count:,} x 50",
        lambda: tuned(ft.LogisticReg(), table, "log_loss", MIXTURES),
        {"GridSearchCV with saga": lambda: searched(saga, grid, "neg_log_loss", features, truth, folds)},
        goal=4,
        agree=agree,
    )


def jobs() -> Iterator[Result]:
    yield from linear_jobs(rows(500_000))
    yield logistic_job(rows(50_000))
