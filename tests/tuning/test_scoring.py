"""Fold metrics against scikit-learn's own cross-validation."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import cross_val_predict, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import frametune as ft
from tests.tuning.tables import arrays, classes, numbers, splitter, tune, with_weights

BINARY = {
    "roc_auc": "roc_auc",
    "average_precision": "average_precision",
    "log_loss": "neg_log_loss",
    "brier": "neg_brier_score",
    "accuracy": "accuracy",
    "sensitivity": "recall",
    "precision": "precision",
    "f1": "f1",
}
MULTICLASS = {
    "roc_auc": "roc_auc_ovr",
    "log_loss": "neg_log_loss",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "recall": "recall_macro",
    "f1": "f1_macro",
}


def values(run, metric):
    return run.fold_metrics([metric])["value"].to_list()


def agrees(run, model, data, scorers):
    expected = cross_validate(model, *arrays(data), cv=splitter(data), scoring=scorers)
    for name in scorers:
        assert values(run, name) == pytest.approx(abs(expected[f"test_{name}"])), name


def test_regression():
    data = numbers()
    scorers = {"rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error", "r2": "r2"}
    run = tune(Ridge(), data, metrics=None)
    assert run.metrics()["metric"].to_list() == list(scorers)
    agrees(run, Ridge(), data, scorers)


@pytest.mark.parametrize(
    ("labels", "positive"),
    [((0, 1), None), ((False, True), None), ((-1, 1), None), ((0.0, 1.0), None), (("ok", "fraud"), "fraud")],
)
def test_two_classes(labels, positive):
    run = tune(GaussianNB(), classes(labels, folds=2), positive=positive, metrics=None)
    agrees(run, GaussianNB(), classes(folds=2), BINARY)
    assert run.predictions()["estimate"].dtype == pl.Series(labels).dtype


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["low", "mid", "high", "unused"])])
def test_several_classes(dtype):
    data = classes(("low", "mid", "high"), (4, 6), folds=2)
    run = tune(GaussianNB(), data.cast({"y": dtype}), metrics=None)
    agrees(run, GaussianNB(), data, MULTICLASS)
    expected = cross_val_predict(GaussianNB(), *arrays(data), cv=splitter(data), method="predict_proba")
    assert run.predictions().select("score_high", "score_low", "score_mid").to_numpy() == pytest.approx(expected)


def test_one_of_several_classes_against_the_rest():
    data = classes(("low", "mid", "high"), (4, 6))
    rows = (run := tune(GaussianNB(), data, positive="mid", metrics=["roc_auc", "f1"])).predictions()
    expected = cross_val_predict(GaussianNB(), *arrays(data), cv=splitter(data), method="predict_proba")[:, 2]
    assert rows["score"].to_numpy() == pytest.approx(expected)
    first = rows.filter(fold=1)
    assert values(run, "f1")[0] == pytest.approx(sk.f1_score(first["y"] == "mid", first["estimate"] == "mid"))


@pytest.mark.parametrize("model", [SVC(), RidgeClassifier()])
def test_a_decision_function_stands_in_for_probabilities(model):
    run = tune(model, classes(("ok", "fraud")), positive="fraud", metrics=None)
    assert "log_loss" not in run.metrics()["metric"]
    agrees(run, model, classes(), {"roc_auc": "roc_auc", "accuracy": "accuracy"})
    with pytest.raises(ft.FrametuneError, match="needs probabilities"):
        run.metrics("brier")


def test_a_class_that_a_fold_was_not_fitted_on_has_probability_zero():
    data = classes(("a", "c")).with_columns(y=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("b")).otherwise("y"))
    rows = tune(LogisticRegression(), data, metrics="log_loss").predictions().filter(fold=1)
    assert rows["score_b"].max() == 0
    assert (rows["score_a"] + rows["score_c"]).to_numpy() == pytest.approx(1)


def test_text_labels_need_positive_only_where_it_matters():
    data = classes(("no", "yes"))
    with pytest.raises(ft.FrametuneError, match=r"'no' and 'yes'.*positive='yes'"):
        tune(GaussianNB(), data)
    with pytest.raises(ft.FrametuneError, match=r"'no' and 'yes', but positive is 'Yes'"):
        tune(GaussianNB(), data, positive="Yes")
    agrees(tune(GaussianNB(), data, metrics="accuracy"), GaussianNB(), data, {"accuracy": "accuracy"})


@pytest.mark.parametrize("piped", [False, True])
def test_weights_reach_the_fit_and_the_score(piped):
    data, model = with_weights(numbers()), make_pipeline(StandardScaler(), Ridge(30)) if piped else Ridge(30)
    (x, y), w, expected = arrays(data), data["w"].to_numpy(), []
    for fit, held in splitter(data).split():
        fitted = clone(model).fit(x[fit], y[fit], **{"ridge__" * piped + "sample_weight": w[fit]})
        expected.append(sk.mean_squared_error(y[held], fitted.predict(x[held]), sample_weight=w[held]))
    assert values(tune(model, data, weight="w", metrics="mse"), "mse") == pytest.approx(expected)
    assert values(tune(model, data, weight="w", metrics="mae"), "mse") == pytest.approx(expected)


def test_a_model_that_cannot_take_weights_is_refused():
    with pytest.raises(ft.FrametuneError, match="KNeighborsRegressor cannot be fitted with weights"):
        tune(make_pipeline(StandardScaler(), KNeighborsRegressor()), with_weights(numbers()), weight="w")


def test_metrics_with_options_and_a_users_own():
    data = classes()
    wanted = [
        ft.Metric("f1_low", partial(ft.f1, threshold=0.2), better="higher"),
        ft.Metric("gap", lambda truth, score, weight: score.filter(truth).mean(), better="higher"),
    ]
    run = tune(GaussianNB(), data, metrics=wanted)
    first = run.predictions().filter(fold=1)
    assert values(run, "f1_low")[0] == pytest.approx(sk.f1_score(first["y"], first["score"] >= 0.2))
    assert values(run, "gap")[0] == pytest.approx(first.filter(y=1)["score"].mean())


def test_a_metric_may_read_another_column(tmp_path):
    data = numbers().with_columns(day=np.random.default_rng(0).permutation(120))
    mase = ft.Metric("mase", partial(ft.mase, time="day"), better="lower")
    run = tune(Ridge(), data, exclude="day", metrics=mase)
    first = run.predictions().filter(fold=1).sort("day")
    expected = (first["y"] - first["estimate"]).abs().mean() / first["y"].diff().abs().mean()
    assert values(run, "mase")[0] == pytest.approx(expected)
    later = tune(Ridge(), data, exclude="day", db=tmp_path / "r.duckdb")
    assert values(later, mase)[0] == pytest.approx(expected)
    assert values(ft.load_run(tmp_path / "r.duckdb", "Ridge"), mase)[0] == pytest.approx(expected)


def test_auc_on_a_fold_of_one_class_is_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(KNeighborsClassifier, "fit", lambda *_: pytest.fail("fitted"))
    data = classes().with_columns(y=pl.when(pl.col("fold") == 3).then(0).otherwise("y"))
    with pytest.raises(ft.FrametuneError, match=r"fold 3 hold one class.*strata='y'"):
        tune(KNeighborsClassifier(), data, metrics="roc_auc")


@pytest.mark.parametrize(
    ("model", "data", "metrics", "message"),
    [
        (Ridge(), numbers(), "roc_auc", "for classifiers"),
        (GaussianNB(), classes(), "rmse", "for regressors"),
        (Ridge(), numbers(), "rsme", "Did you mean 'rmse'"),
        (Ridge(), numbers(), [], "empty"),
        (Ridge(), numbers(), "mase", "time"),
        (Ridge(), numbers(), ft.Metric("own", sk.mean_absolute_error, better="lower"), "take Polars expressions"),
        (Ridge(), numbers(), ft.Metric("own", lambda *_, weight: 1.0, better="lower"), "and return one"),
        (SVC(), classes(), "log_loss", "needs probabilities"),
        (GaussianNB(), classes(), "detection_prevalence", "Put another metric first"),
    ],
)
def test_unsuitable_metrics(model, data, metrics, message):
    with pytest.raises(ft.FrametuneError, match=message):
        tune(model, data, metrics=metrics)
