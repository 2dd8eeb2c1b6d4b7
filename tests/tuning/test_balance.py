import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

import frametune as ft
from frametune.tuning.problem.balance import balanced
from tests.tuning.tables import classes, numbers, tune, with_weights

RARE = classes(cuts=(7,), rows=240)


def test_all_ways_in_one_grid_act_on_the_fitted_rows_only():
    run = tune(DummyClassifier(), RARE, grid={"balance": [None, "weight", "under", "over"]}, metrics="roc_auc")
    rows = run.predictions("all")
    assert rows["row"].to_list() == list(range(240)) * 4
    assert rows.filter(candidate=1, fold=1)["score"][0] == pytest.approx(RARE.filter(pl.col("fold") != 1)["y"].mean())
    assert rows.filter(pl.col("candidate") > 1)["score"].to_numpy() == pytest.approx(0.5)
    assert run.metrics()["balance"].to_list() == [None, "weight", "under", "over"]


def test_weighting_is_scikit_learns_balanced_class_weight():
    data = with_weights(RARE)
    ours = tune(LogisticRegression(), data, balance="weight", weight="w", metrics="roc_auc")
    theirs = tune(LogisticRegression(class_weight="balanced"), data, weight="w", metrics="roc_auc")
    assert_frame_equal(ours.predictions(), theirs.predictions(), abs_tol=1e-3)
    assert_frame_equal(ours.fit_best().coefficients(), theirs.fit_best().coefficients(), abs_tol=1e-2)


def test_sampling_keeps_the_rare_rows_and_stays_within_those_given():
    truth, rows = np.array([1, 1] + [0] * 8 + [1] * 10), np.arange(10)
    under, _ = balanced(rows, truth, None, "under", [0])
    assert under[:2].tolist() == [0, 1]
    assert len(under) == len(set(under)) == 4
    over, weight = balanced(rows, truth, np.arange(1.0, 21), "over", [0])
    assert (set(over), np.bincount(truth[over]).tolist()) == (set(rows), [8, 8])
    assert weight.tolist() == (over + 1).tolist()


def test_the_final_fit_is_balanced_too():
    run = tune(DummyClassifier(), RARE, grid={"balance": ["under"]})
    assert run.best() == {"balance": "under"}
    assert run.fit_best().estimator.class_prior_.tolist() == [0.5, 0.5]


def test_balance_with_a_metric_of_probabilities_warns():
    with pytest.warns(ft.AdviceWarning, match="'brier'"):
        tune(ft.LogisticReg(), RARE, balance="over", metrics=["roc_auc", "brier"])
    assert "brier" not in tune(ft.LogisticReg(), RARE, balance="over", metrics=None).metrics()["metric"]


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        (Ridge(), numbers(), {"balance": "over"}, "regressor"),
        (DummyClassifier(), RARE, {"grid": {"balance": ["smote"]}}, "'smote'"),
        (DummyClassifier(), RARE, {"balance": "over", "grid": {"balance": [None]}}, "both"),
        (KNeighborsClassifier(), RARE, {"balance": "weight"}, "cannot be fitted with weights"),
    ],
)
def test_impossible_balance(model, data, options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        tune(model, data, **options)
