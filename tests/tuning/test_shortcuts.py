"""Every shortcut gives what fitting each candidate alone gives, with fewer fits."""

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC, NuSVC

import frametune as ft
from frametune.tuning.models import ensembles, estimators
from tests.tuning.tables import Noted, arrays, classes, notes, numbers, splitter, tune


def by_name(kinds):
    return sorted(kinds, key=lambda kind: kind.__name__)


def assert_equals_the_plain_route(run, model, data, grid):
    rows, (x, y) = run.predictions("all"), arrays(data)
    candidates = run.metrics().unique("candidate", maintain_order=True).select(list(grid)).to_dicts()
    assert len(candidates) == len(ParameterGrid(grid))
    for number, params in enumerate(candidates, 1):
        alone, ours = clone(model).set_params(**params), rows.filter(candidate=number)
        for fit, held_out in splitter(data).split():
            fitted = clone(alone).fit(x[fit], y[fit])
            assert_allclose(ours[held_out, "estimate"], fitted.predict(x[held_out]), rtol=1e-6)
            if is_classifier(model):
                expected = fitted.predict_proba(x[held_out])[:, "score" in ours :]
                assert_allclose(ours[held_out].select("^score.*$"), expected, rtol=1e-6, atol=1e-12)


def count_fits(monkeypatch, kind):
    fits, fit = [], kind.fit
    monkeypatch.setattr(kind, "fit", lambda self, X, y: fits.append(self) or fit(self, X, y))
    return fits


@pytest.mark.parametrize("kind", by_name([*ensembles._SLICED, *ensembles._STAGED]))
def test_smaller_ensembles_are_read_off_the_largest(kind, monkeypatch):
    model = kind(random_state=3)
    grid = {ensembles.size_parameter(model): [2, 3, 1]}
    tables = [classes(folds=2), classes((0, 1, 2), (4, 6), folds=2)] if is_classifier(model) else [numbers(folds=2)]
    for data in tables:
        with monkeypatch.context() as patch:
            fits = count_fits(patch, kind)
            run = tune(model, data, grid=grid, metrics="accuracy" if is_classifier(model) else "mae")
        assert len(fits) == 2
        assert_equals_the_plain_route(run, model, data, grid)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (
            ensemble.GradientBoostingRegressor(n_iter_no_change=1, subsample=0.5, learning_rate=0.9),
            {"n_estimators": [1, 40, 50]},
        ),
        (
            ensemble.HistGradientBoostingRegressor(early_stopping=True, n_iter_no_change=1, tol=0.5),
            {"max_iter": [1, 40, 50]},
        ),
        (ensemble.BaggingRegressor(max_features=2), {"n_estimators": [2, 4], "bootstrap": [True, False]}),
    ],
)
def test_ensembles_that_stop_early_or_draw_features(model, grid):
    model, data = clone(model).set_params(random_state=0), numbers(folds=2)
    assert_equals_the_plain_route(tune(model, data, grid=grid), model, data, grid)


def test_an_ensemble_at_the_end_of_a_pipeline(monkeypatch):
    model = Pipeline([("scale", StandardScaler()), ("trees", ensemble.RandomForestRegressor(random_state=0))])
    data, grid = numbers(folds=2), {"trees__n_estimators": [1, 3], "trees__max_depth": [1, 2]}
    fits = count_fits(monkeypatch, ensemble.RandomForestRegressor)
    run = tune(model, data, grid=grid)
    assert len(fits) == 4
    assert_equals_the_plain_route(run, model, data, grid)


def test_an_impossible_size_fails_alone():
    with pytest.warns(ft.FrametuneWarning, match="4 of 8 fits failed"):
        run = tune(
            ensemble.ExtraTreesRegressor(), numbers(folds=2), grid={"n_estimators": [0, 2, 2.5, 3]}, metrics="mae"
        )
    assert run.metrics()["n"].to_list() == [0, 2, 0, 2]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_preprocessing_is_fitted_once_per_fold_and_setting(n_jobs, log):
    model, data = Pipeline([("prepare", Noted(log)), ("skip", "passthrough"), ("ridge", Ridge())]), numbers(folds=2)
    grid = {"ridge__alpha": [1, 10, 100], "prepare__factor": [1, 5]}
    run = tune(model, data, grid=grid, n_jobs=n_jobs)
    assert sorted(notes(log)) == ["1"] * 2 + ["5"] * 2
    assert_equals_the_plain_route(run, model, data, grid)


def test_a_step_whose_fit_transform_is_not_fit_then_transform():
    data = numbers().with_columns(a=np.arange(120) % 7 * 1.0)
    model, grid = make_pipeline(TargetEncoder(cv=3), Ridge()), {"ridge__alpha": [1, 10]}
    model.set_params(targetencoder__cv=splitter(data.filter(data["fold"] != 1)))
    assert_equals_the_plain_route(tune(model, data, grid=grid), model, data, grid)


def test_a_model_that_writes_to_its_input_does_not_spoil_the_next():
    model, data = make_pipeline(Noted(), Ridge(copy_X=False)), numbers()
    grid = {"ridge__fit_intercept": [True, False]}
    assert_equals_the_plain_route(tune(model, data, grid=grid), model, data, grid)


@pytest.mark.parametrize(("model", "data"), [(ft.LinearReg(), numbers(folds=2)), (ft.LogisticReg(), classes(folds=2))])
def test_the_linear_grid(model, data):
    grid = {"penalty": [0.01, 0.1], "mixture": [0, 1]}
    rows = tune(model, data, grid=grid).predictions("all")
    piped = tune(make_pipeline(model), data, grid={f"{type(model).__name__.lower()}__{k}": v for k, v in grid.items()})
    assert rows.to_numpy() == pytest.approx(piped.predictions("all").to_numpy(), abs=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", by_name([*estimators._PREDICT_THE_LIKELIEST, SVC, NuSVC, LGBMClassifier]))
def test_labels_read_from_scores_are_those_of_predict(kind):
    small = {"n_estimators": 2, "max_iter": 5, "n_neighbors": 2} if kind not in (SVC, NuSVC) else {}
    model = kind(**{name: value for name, value in small.items() if name in kind().get_params()})
    for data in [classes(), classes((5, 6, 7), (4, 6))]:
        x, y = arrays(data)
        model.fit(x[:60], y[:60])
        assert estimators.predict(model, x).estimate.tolist() == model.predict(x).tolist()


@pytest.mark.parametrize("sizes", [[3], [2, 3]])
@pytest.mark.parametrize(
    "model",
    [
        ensemble.GradientBoostingClassifier(min_samples_leaf=60),
        ensemble.HistGradientBoostingClassifier(min_samples_leaf=60),
    ],
)
def test_boosting_breaks_an_even_chance_as_its_own_predict_does(model, sizes):
    row = np.arange(200)
    data = pl.DataFrame({"x": np.random.default_rng(0).normal(size=200), "y": row // 2 % 2, "fold": row % 2 + 1})
    half = data.filter(fold=1)
    alone = clone(model).fit(half.select("x"), half["y"])
    assert (alone.predict_proba(data.select("x")) == 0.5).all()
    run = ft.tune(model, data, "y", grid={ensembles.size_parameter(model): sizes}, metrics="recall", n_jobs=1)
    assert set(run.predictions("all")["estimate"]) == set(alone.predict(data.select("x")))


@pytest.mark.parametrize(("count", "each"), [(3, 10), (3, 50), (5, 10), (5, 50), (7, 10), (7, 33)])
def test_boosting_breaks_a_tie_of_many_classes_as_its_own_predict_does(count, each):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(count * each, 1)), rng.permutation(np.arange(count * each) % count)
    model = ensemble.GradientBoostingClassifier(n_estimators=3, min_samples_leaf=len(y)).fit(x, y)
    assert_allclose(model.predict_proba(x), 1 / count)
    assert estimators.predict(model, x).estimate.tolist() == model.predict(x).tolist()
