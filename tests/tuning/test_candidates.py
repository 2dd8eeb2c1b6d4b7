"""Grids, their values, and failures."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import ParameterGrid
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import frametune as ft
from tests.tuning.tables import Constant, classes, numbers, tune


class Renames(Constant):
    def __init__(self, size=1):
        self.count = size


class Multiplies(Constant):
    def predict(self, X):
        return np.asarray(X) @ np.ones(X.shape[1])


def tried(run):
    return run.metrics("rmse").drop("metric", "mean", "n", "std_err", "candidate").rows()


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ({"alpha": np.array([1.0, 2.0]), "tol": (0.1, 0.2)}, [(1, 0.1), (1, 0.2), (2, 0.1), (2, 0.2)]),
        ([{"alpha": range(1, 3)}, {"alpha": [2]}, {"tol": [0.1]}], [(1, None), (2, None), (None, 0.1)]),
        (ParameterGrid({"alpha": [1, 2]}), [(1,), (2,)]),
        (pl.DataFrame({"alpha": [1, 2], "tol": [0.1, 0.2]}), [(1, 0.1), (2, 0.2)]),
        (pl.DataFrame({"alpha": [1, 2], "tol": [0.1, 0.2]}).to_pandas(), [(1, 0.1), (2, 0.2)]),
    ],
)
def test_kinds_of_grid(grid, expected):
    assert tried(tune(Ridge(), numbers(folds=2), grid=grid)) == expected


def test_without_a_grid_the_model_is_scored_as_it_is():
    model = Ridge()
    assert tune(model, numbers()).best() == {}
    assert not hasattr(model, "coef_")


def test_a_parameter_named_like_a_result_column():
    run = tune(KNeighborsClassifier(), classes(), grid={"metric": ["l1", "l2"]}, metrics="accuracy")
    assert run.metrics().select("param_metric", "metric").rows() == [("l1", "accuracy"), ("l2", "accuracy")]
    assert run.fold_metrics().columns == ["param_metric", "repeat", "fold", "metric", "value", "candidate"]
    assert list(run.best()) == ["metric"]


def test_values_come_back_as_given(db):
    given = [None, "balanced", {0: 1, 1: 5}, (8, 4), np.int64(3), float("inf"), True, Ridge(alpha=2)]
    grid = [{"anything": [value], "level": [at]} for at, value in enumerate(given)]
    run = tune(Constant(), numbers(folds=2), grid=grid, db=db)

    def winner(run, level):
        near = ft.Metric("near", lambda truth, estimate, weight: (estimate - level).abs().max(), better="lower")
        return run.best(near)["anything"]

    assert all(winner(run, at) is value for at, value in enumerate(given))
    assert [winner(ft.load_run(db, run.name), at) for at in (2, 3)] == [{0: 1, 1: 5}, (8, 4)]


def test_one_and_one_point_zero_are_two_candidates():
    run = tune(DecisionTreeRegressor(), numbers(), grid={"max_features": [1, 1.0]}, metrics="rmse")
    assert run.metrics()["mean"].n_unique() == 2


def test_a_grid_may_swap_the_steps_of_a_pipeline():
    model = Pipeline([("scale", StandardScaler()), ("model", Ridge())])
    tree = DecisionTreeRegressor()
    grid = [
        {"scale": ["passthrough"], "model": [tree], "model__max_depth": [1, 2]},
        {"scale": [StandardScaler()], "scale__with_std": [False], "model__alpha": [0.1]},
    ]
    assert tune(model, numbers(), grid=grid).best()["model__alpha"] == 0.1
    assert tree.max_depth is None


def test_random_search_is_seeded_and_draws_from_distributions():
    def drawn(seed):
        grid = {"alpha": stats.uniform(2, 1), "fit_intercept": [True, False]}
        return tried(tune(Ridge(), numbers(folds=2), grid=grid, search="random", n_candidates=5, seed=seed))

    first = drawn(1)
    assert first == drawn(1) != drawn(2)
    assert len({alpha for alpha, _ in first if 2 <= alpha <= 3}) == 5


def test_random_search_samples_a_grid_too_large_to_list():
    grid = {"level": range(10**6), "anything": range(10**6)}
    assert len(tried(tune(Constant(), numbers(), grid=grid, search="random", n_candidates=3))) == 3


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Ridge(), {"grid": {"alpha": range(10**6), "tol": range(10**6)}}, "1,000,000,000,000 candidates"),
        (Ridge(), {"grid": {"alpha": stats.uniform()}, "search": "random", "n_candidates": 10**9}, "the limit"),
        (Ridge(), {"grid": {"alpha": stats.uniform()}}, "search='random'"),
        (Ridge(), {"grid": {"alpha": 1}}, r"write \[1\]"),
        (Ridge(), {"grid": {"solver": "svd"}}, r"write \['svd'\]"),
        (Ridge(), {"grid": {"alpha": []}}, "no values"),
        (Ridge(), {"grid": []}, "no candidates"),
        (Ridge(), {"grid": [1, 2]}, "dict of lists"),
        (Ridge(), {"grid": {"alhpa": [1]}}, "Did you mean 'alpha'"),
        (Ridge(), {"search": "anneal"}, "no search"),
        (Ridge(), {"n_candidates": 3}, "search='random'"),
        (make_pipeline(StandardScaler(), Ridge()), {"grid": {"alpha": [1]}}, "Call it 'ridge__alpha'"),
        (make_pipeline(Ridge()), {"grid": {"ridge": [Ridge(), GaussianNB()]}}, "mixes classifiers"),
        (Ridge, {}, r"Ridge\(\)"),
        (StandardScaler(), {}, "cannot predict"),
        (numbers(), {}, "model is a DataFrame,"),
        (Renames(), {}, "conventions.*no attribute 'size'"),
    ],
)
def test_bad_grids_and_models(model, options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        tune(model, numbers(), **options)


def test_a_candidate_that_fails_on_one_fold_is_reported_and_cannot_win():
    data = numbers(rows=121)  # Fold 1 alone is fitted on 90 rows.
    grid = [{"level": [5], "fail_on": [90]}, {"level": [0, float("nan")]}]
    with pytest.warns(ft.FrametuneWarning, match="5 of 12 fits failed"):
        run = tune(Constant(), data, grid=grid, metrics="rmse")
    assert run.metrics()["n"].to_list() == [3, 4, 0]
    assert run.best() == {"level": 0}
    assert run.failures().select("candidate", "fold", "message").row(0) == (1, 1, "RuntimeError: no good")
    assert "NaN" in run.failures()["message"][1]


def test_when_no_candidate_is_complete_best_says_why():
    with pytest.warns(ft.FrametuneWarning):
        run = tune(Constant(fail_on=90), numbers(rows=121))
    with pytest.raises(ft.FrametuneError, match=r"none can win.*no good"):
        run.best()


@pytest.mark.parametrize(
    ("model", "column", "message"),
    [
        (Ridge(), pl.lit("Oslo"), "could not convert string.*Put an encoder or imputer"),
        (Ridge(), pl.when(pl.col("a") > 0).then(1.0), "contains NaN.*Put an encoder or imputer"),
        (Multiplies(), pl.lit("Oslo"), "can't multiply sequence.*Put an encoder or imputer"),
        (HistGradientBoostingRegressor(max_iter=1), pl.lit(None, pl.Float64), "window shape.*has no value"),
    ],
)
def test_when_everything_fails_the_words_of_other_libraries_still_lead_to_advice(model, column, message):
    with pytest.raises(ft.FrametuneError, match=f"(?s)Every fit failed.*{message}"):
        tune(model, numbers(folds=2).with_columns(z=column))


def test_a_metrics_refusal_comes_without_the_words_that_polars_wraps_it_in():
    with pytest.raises(ft.FrametuneError, match=r"cause: Column '\w+' holds -2.0 but rmsle needs .* or use rmse\.$"):
        tune(Constant(-2.0), numbers(folds=2).with_columns(y=1.0), metrics="rmsle")
