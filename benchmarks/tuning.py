"""Tuning beside GridSearchCV, on the same folds and cores, and racing beside the full grid."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.decomposition import FastICA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeRegressor

import frametune as ft
from benchmarks.harness import Result, rows, side_by_side


def table(count: int, *, folds: int = 5, seed: int = 0) -> pl.DataFrame:
    """Friedman's first problem: five features that matter, fifteen that do not."""
    random = np.random.default_rng(seed)
    x = random.uniform(size=(count, 20))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return pl.DataFrame(x).with_columns(y=y + random.normal(size=count), fold=np.arange(count) % folds + 1)


def beside_grid_search(job: str, model: Any, grid: dict[str, Any], count: int, *, goal: float) -> Result:
    """We also write every fold metric and out-of-fold prediction to a new results file."""
    data = table(rows(count))
    x, y, folds = data.drop("y", "fold").to_numpy(order="c"), data["y"].to_numpy(), data["fold"].to_numpy()

    def ours() -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            run = ft.tune(model, data, "y", grid=grid, metrics="rmse", db=Path(folder, "runs.duckdb"))
            return sorted(run.metrics()["mean"])

    def theirs() -> list[float]:
        scoring = "neg_root_mean_squared_error"
        search = GridSearchCV(model, grid, scoring=scoring, cv=PredefinedSplit(folds), n_jobs=-1, refit=False)
        return sorted(-search.fit(x, y).cv_results_["mean_test_score"])

    title = f"{job}, {data.height:,} x 20"
    return side_by_side(title, ours, {"GridSearchCV": theirs}, goal=goal, agree=np.allclose)


def racing(job: str, model: Any, grid: dict[str, Any], *, folds: int, tables: int = 5) -> Result:
    raced = every = same = close = 0
    for seed in range(tables):
        data = table(2000, folds=folds, seed=seed)
        race, full = (
            ft.tune(model, data, "y", grid=grid, metrics="rmse", search=search, save_predictions=False).metrics()
            for search in ["race", "grid"]
        )
        raced, every = raced + race["n"].sum(), every + full["n"].sum()
        chosen, best = (each.filter(n=folds).sort("mean").row(0, named=True) for each in (race, full))
        same += chosen["candidate"] == best["candidate"]
        close += chosen["mean"] <= best["mean"] + best["std_err"]
    return Result(
        f"racing {job} on {folds} folds of {tables} tables",
        f"{raced:,} fits",
        f"full grid {every:,} fits",
        f"{raced / every:.0%} of the fits; the same winner on {same}, within a standard error on {close}",
        "at most 50%, all within a standard error",
        raced <= every / 2 and close == tables,
    )


def jobs() -> Iterator[Result]:
    sizes = [25, 50, 75, 100, 125, 150, 175, 200]
    boosting = HistGradientBoostingRegressor(early_stopping=False, random_state=0)
    yield beside_grid_search("boosting over 8 values of max_iter", boosting, {"max_iter": sizes}, 50_000, goal=2)
    forest = RandomForestRegressor(max_features=0.3, min_samples_leaf=5, random_state=0)
    yield beside_grid_search("a forest over 8 values of n_estimators", forest, {"n_estimators": sizes}, 3_000, goal=2)

    pipeline = Pipeline([("ica", FastICA(random_state=0)), ("ridge", Ridge())])
    alphas = {"ridge__alpha": np.logspace(-2, 5, 8)}
    yield beside_grid_search("a Pipeline where only the last step varies", pipeline, alphas, 200_000, goal=1)

    tree = DecisionTreeRegressor(random_state=0)
    depths = {"max_depth": [4, 8, 12, 16], "min_samples_leaf": [5, 50]}
    yield beside_grid_search("any other estimator: 40 tree fits", tree, depths, 100_000, goal=1 / 1.05)

    wide = {"max_depth": [2, 3, 4, 6, 8, None], "min_samples_leaf": [1, 5, 10, 20, 50], "max_features": [0.3, 1.0]}
    yield racing("60 trees", tree, wide, folds=10)
    neighbours = {"n_neighbors": [1, 2, 3, 5, 8, 13, 21, 34, 55, 89], "weights": ["uniform", "distance"], "p": [1, 2]}
    yield racing("40 nearest-neighbour models", KNeighborsRegressor(), neighbours, folds=5)
