"""Choosing a candidate, racing, and comparing runs."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeRegressor

import frametune as ft
from frametune.tuning.search.racing import next_round
from tests.tuning.tables import Constant, arrays, classes, notes, numbers, splitter, tune, with_weights


@pytest.fixture(scope="module")
def levels():
    """Truths of 9 and 11 in two folds: a level below 9 has MAE 10 - level, with a standard error of 1."""
    data = pl.DataFrame({"x": [0.5, 0.5], "y": [9.0, 11.0], "fold": [1, 2]})
    return tune(Constant(), data, grid={"level": [3.5, 4.25, 4.95, 5.0, 100]}, metrics="mae")


def test_rules(levels):
    lower = {"level": "lower"}
    assert levels.best() == {"level": 5}
    assert levels.best(rule="one_std_err", simpler=lower) == {"level": 4.25}
    assert levels.best(rule="one_std_err", simpler={"level": "higher"}) == {"level": 5}
    assert levels.best(rule="pct_loss", simpler=lower) == {"level": 4.95}
    assert levels.best(rule="pct_loss", simpler=lower, limit=31) == {"level": 3.5}
    assert levels.fit_best(rule="one_std_err", simpler=lower).estimator.level == 4.25


def test_each_metric_has_its_direction(levels):
    assert levels.best("bias") == {"level": 5}
    assert levels.best(ft.Metric("mae", ft.mae, better="higher")) == {"level": 100}


def test_rules_where_higher_is_better_and_none_is_no_limit():
    run = tune(DecisionTreeRegressor(), numbers(), grid={"max_depth": [None, 1, 50]}, metrics="r2")
    assert run.best() == {"max_depth": None}
    assert run.best(rule="pct_loss", simpler={"max_depth": "lower"}) == {"max_depth": 50}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "one_std_err"}, "simpler="),
        ({"rule": "1se"}, "no rule"),
        ({"simpler": {"lvel": "lower"}}, "Did you mean 'level'"),
        ({"simpler": {"level": "small"}}, "'higher' or 'lower'"),
        ({"limit": -1}, "percentage"),
        ({"metric": ["mae", "rmse"]}, "one metric"),
        ({"metric": "r2"}, "undefined on some folds"),
    ],
)
def test_bad_choices(levels, options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        levels.best(**options)


def test_a_race_finds_the_winner_with_half_the_fits(tmp_path):
    data, grid, log = numbers(600, folds=10), {"level": range(20)}, str(tmp_path / "log")
    race = tune(Constant(log=log), data, grid=grid, metrics="rmse", search="race")
    full = tune(Constant(), data, grid=grid, metrics="rmse")
    assert race.best() == full.best() == {"level": 5}
    assert len(notes(log)) <= 100
    assert_frame_equal(
        race.fold_metrics(),
        full.fold_metrics().join(race.fold_metrics(), on=["candidate", "fold"], how="semi"),
        check_row_order=False,
    )


def test_when_the_leader_fails_late_the_others_come_back():
    data = numbers(200, folds=5).filter((pl.col("fold") != 5) | (pl.int_range(pl.len()) > 5))  # Fold 5 fits 160.
    grid = [{"level": [5], "fail_on": [160]}, {"level": [20, 40]}]
    with pytest.warns(ft.FrametuneWarning, match="1 of"):
        assert tune(Constant(), data, grid=grid, search="race").best() == {"level": 20}


@pytest.mark.parametrize("folds", [5, 10])
def test_a_race_nearly_always_ends_within_a_standard_error_of_the_best(folds):
    random, close = np.random.default_rng(0), 0
    for _ in range(100):
        losses = random.exponential(1, (30, 1)) + random.normal(0, 0.3, folds) + random.normal(0, 0.1, (30, folds))
        fitted = np.zeros(losses.shape, bool)
        while fits := next_round(np.where(fitted, losses, np.nan), fitted):
            fitted[tuple(np.transpose(fits))] = True
        means = losses.mean(axis=1)
        close += means[fitted.all(axis=1)].min() <= means.min() + stats.sem(losses[means.argmin()])
    assert close >= 95


def test_a_race_needs_folds():
    with pytest.raises(ft.FrametuneError, match="at least 3 folds"):
        tune(Ridge(), numbers(folds=2), search="race")


def test_the_corrected_resampled_t_test():
    data = numbers()
    runs = [
        tune(DummyRegressor(), data, metrics="mae"),
        tune(Ridge(), data, grid={"alpha": [1e4, 1]}, metrics=None, name="ridge"),
    ]
    base, ridge = (
        -cross_val_score(model, *arrays(data), cv=splitter(data), scoring="neg_mean_absolute_error")
        for model in [DummyRegressor(), Ridge()]
    )
    # Nadeau and Bengio (2003): the variance of the mean is (1/n + n_test/n_train) times that of the differences.
    gap, scale = (ridge - base).mean(), np.sqrt((1 / 4 + 30 / 90) * np.var(ridge - base, ddof=1))
    lower, upper = stats.t.interval(0.9, 3, gap, scale)
    expected = {
        "model": "ridge",
        "baseline": "DummyRegressor",
        "metric": "mae",
        "value": ridge.mean(),
        "baseline_value": base.mean(),
        "difference": gap,
        "lower": lower,
        "upper": upper,
        "p_value": 2 * stats.t.cdf(gap / scale, 3),
        "n": 4,
    }
    assert_frame_equal(ft.compare_runs(runs, ci=0.9), pl.DataFrame(expected))
    assert ft.compare_runs(runs, metrics=["r2", "mse"])["metric"].to_list() == ["r2", "mse"]


def test_equal_runs_do_not_differ(levels):
    row = ft.compare_runs([levels, levels]).select("model", "difference", "lower", "upper", "p_value").row(0)
    assert row == ("Constant (2)", 0, 0, 0, 1)


@pytest.fixture(scope="module")
def baseline():
    return tune(DummyClassifier(), classes(folds=2))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"fold": pl.col("fold").reverse()}, {}, "set of folds"),
        ({"y": pl.col("y").reverse()}, {}, "truth"),
        ({}, {"weight": "w"}, "weight"),
        ({}, {"positive": 0}, "positive"),
    ],
)
def test_runs_that_cannot_be_compared(baseline, change, options, message):
    data = with_weights(classes(folds=2))
    runs = [baseline, tune(DummyClassifier(), data.with_columns(**change), **options)]
    with pytest.raises(ft.FrametuneError, match=message):
        ft.compare_runs(runs)
