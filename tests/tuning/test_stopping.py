"""Early stopping, against each library's own, on the rows that the manual names."""

import duckdb
import lightgbm
import numpy as np
import polars as pl
import pytest
from imblearn.pipeline import make_pipeline as with_samplers
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier, XGBRegressor
from xgboost.callback import EarlyStopping

import frametune as ft
from tests.tuning.tables import arrays, classes, numbers, tune, with_test_rows

LIGHT = {"n_estimators": 200, "learning_rate": 0.3, "num_leaves": 4, "verbose": -1, "n_jobs": 1}
EXTREME = {"n_estimators": 200, "max_depth": 2, "n_jobs": 1}
HISTOGRAM = {"max_iter": 200, "learning_rate": 0.3, "max_depth": 2}


def stopped(model, fit, weight, stop, stop_weight):
    """The best number of rounds, by the library alone."""
    model = clone(model)
    if isinstance(model, lightgbm.LGBMModel):
        watch = {"eval_X": stop[0], "eval_y": stop[1], "eval_sample_weight": [stop_weight]}
        return model.fit(*fit, weight, **watch, callbacks=[lightgbm.early_stopping(5, verbose=False)]).best_iteration_
    if isinstance(model, XGBClassifier | XGBRegressor):
        watch = {"eval_set": [stop], "sample_weight_eval_set": [stop_weight], "verbose": False}
        return model.set_params(early_stopping_rounds=5).fit(*fit, sample_weight=weight, **watch).best_iteration + 1
    model.set_params(early_stopping=True, n_iter_no_change=5)
    return model.fit(
        *fit, weight, X_val=stop[0], y_val=stop[1], sample_weight_val=stop_weight
    ).validation_score_.argmax()


def grown(model, rounds):
    return clone(model).set_params(**{"max_iter" if hasattr(model, "max_iter") else "n_estimators": int(rounds)})


@pytest.mark.parametrize(
    "model", [LGBMRegressor(**LIGHT), XGBRegressor(**EXTREME), HistGradientBoostingRegressor(**HISTOGRAM)]
)
@pytest.mark.parametrize(
    "wrap", [clone, lambda model: make_pipeline(MaxAbsScaler(), make_pipeline(MaxAbsScaler(), model))]
)
def test_folds_stop_as_the_library_does_and_the_final_fit_takes_the_median(model, wrap):
    data = numbers(rows=300, folds=3).with_columns(pl.col("a") * 50 + 100, w=np.arange(300) % 4 + 1.0)
    run = tune(wrap(model), data, weight="w", early_stopping=5)
    rounds = run.fold_metrics()["rounds"]
    fit, stop, scored = (data.filter(fold=fold) for fold in (3, 1, 2))
    assert 1 < rounds[1] == stopped(model, arrays(fit), fit["w"].to_numpy(), arrays(stop), stop["w"].to_numpy()) < 190
    alone = grown(model, rounds[1]).fit(*arrays(fit), sample_weight=fit["w"].to_numpy())
    assert run.predictions().filter(fold=2)["estimate"].to_numpy() == pytest.approx(
        alone.predict(arrays(scored)[0]), rel=1e-5
    )
    final = grown(model, rounds.median()).fit(*arrays(data), sample_weight=data["w"].to_numpy())
    assert run.fit_best().augment(data)["estimate"].to_numpy() == pytest.approx(
        final.predict(arrays(data)[0]), rel=1e-5
    )


@pytest.mark.parametrize(
    "model", [LGBMClassifier(**LIGHT), XGBClassifier(**EXTREME), HistGradientBoostingClassifier(**HISTOGRAM)]
)
def test_text_labels_and_balance_reach_the_stopping_rows(model):
    data = classes(labels=("stays", "leaves"), cuts=(7,), rows=450, folds=3)
    run = tune(model, data, positive="leaves", balance="weight", early_stopping=5)
    fit, stop = (arrays(data.filter(fold=fold).with_columns(y=pl.col("y") == "leaves")) for fold in (3, 1))
    weights = [compute_sample_weight("balanced", truth) for _, truth in (fit, stop)]
    assert run.fold_metrics()["rounds"][1] == stopped(model, fit, weights[0], stop, weights[1]) > 1


class Watched(HistGradientBoostingClassifier):
    """Notes the ids of the rows that it is fitted on and stopped by."""

    seen = None

    def fit(self, X, y, sample_weight=None, *, X_val=None, y_val=None, sample_weight_val=None):
        Watched.seen.append((set(X["id"]), set(X_val["id"])))
        return super().fit(X, y, sample_weight, X_val=X_val, y_val=y_val, sample_weight_val=sample_weight_val)


ROWS = classes().drop("fold").with_columns(id=np.arange(120), day=np.arange(120) // 3, shop=np.arange(120) % 12)
IN_TIME = ft.add_time_folds(ft.add_split(ROWS, time="day"), "day", k=2, gap=1)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (ft.add_folds(ft.add_split(ROWS), k=3, repeats=2, group="shop"), {}),
        (ft.add_folds(ROWS, k=2), {"balance": "over"}),
        (ft.add_split(ROWS, train=0.5, validation=0.25), {}),
        (IN_TIME, {}),
        (IN_TIME, {"time": "day", "window": 8}),
    ],
)
def test_no_scored_row_is_ever_a_stopping_row(data, options, monkeypatch):
    monkeypatch.setattr(Watched, "seen", [])
    run = tune(Watched(max_iter=2), data, features=["id", "a"], early_stopping=1, **options)
    folds = run.predictions().sort("repeat", "fold").partition_by("repeat", "fold")
    tested = set(data.filter(split="test")["id"]) if "split" in data.columns else set()
    for (fitted, stopping), scored in zip(Watched.seen, folds, strict=True):
        assert stopping
        assert stopping.isdisjoint({*scored["row"], *tested, *fitted})
        assert fitted.isdisjoint(scored["row"])
        if "fold_2" in data.columns:
            assert {row % 12 for row in stopping}.isdisjoint(row % 12 for row in fitted)
        if "time" in options:
            assert max(fitted) // 3 < min(stopping) // 3 <= max(stopping) // 3 < min(fitted) // 3 + 8


def test_a_sampler_a_label_of_one_fold_and_the_models_own_settings_are_no_obstacle():
    data = classes(labels=(1, 2, 3), cuts=(4, 6)).with_columns(y=pl.when(pl.int_range(120) == 0).then(9).otherwise("y"))
    booster = LGBMClassifier(**LIGHT, num_iterations=150, early_stopping_round=50, min_child_samples=1)
    run = tune(
        with_samplers(RandomUnderSampler(sampling_strategy="majority"), booster),
        data,
        metrics="accuracy",
        early_stopping=2,
    )
    assert run.failures().is_empty()
    assert run.fit_best().estimator[-1].n_iter_ == np.ceil(run.fold_metrics()["rounds"].median()) < 100


def test_the_file_keeps_the_rounds_the_threshold_and_the_calibration(db):
    data, options = with_test_rows(classes(rows=300)), {"grid": {"n_estimators": [2, 200]}, "db": db}
    rounds = tune(LGBMClassifier(**LIGHT), data, early_stopping=3, **options).fold_metrics()["rounds"]
    assert rounds[:4].to_list() == [2] * 4
    run = tune(LGBMClassifier(**LIGHT), data, early_stopping=3, metrics="brier", **options)
    assert ft.load_run(db, run.name).fold_metrics()["rounds"].equals(rounds)
    fit = run.last_fit(calibrate="sigmoid", threshold=0.3)
    with duckdb.connect(db) as connection:
        stored = connection.sql("FROM ft_fold_metrics WHERE metric = 'brier' ORDER BY candidate, fold").pl()
        tested = connection.sql("SELECT threshold, (calibration->>'slope')::DOUBLE FROM ft_test_metrics").fetchall()
    assert stored["rounds"].to_list() == rounds.to_list()
    assert tested == [(0.3, fit.calibration.slope)]
    with pytest.raises(ft.FrametuneError, match=r"another early_stopping \(3, not None\)"):
        tune(LGBMClassifier(**LIGHT), data, **options)


@pytest.mark.parametrize(
    ("model", "patience", "cause"),
    [
        (RandomForestRegressor(), 5, "LightGBM, XGBoost and scikit-learn's HistGradientBoosting.*RandomForest"),
        (LGBMRegressor(), True, "such as 20"),
        (LGBMRegressor(), 0, "such as 20"),
    ],
)
def test_another_model_is_told_which_work(model, patience, cause):
    with pytest.raises(ft.FrametuneError, match=cause):
        tune(model, numbers(), early_stopping=patience)


@pytest.mark.parametrize("labels", [("bad", "good"), (1, 2), (1, 2, 3)])
@pytest.mark.parametrize(
    "model", [LGBMClassifier(**LIGHT, scale_pos_weight=3), HistGradientBoostingClassifier(**HISTOGRAM)]
)
def test_the_stopping_rows_have_the_labels_of_the_fitting_rows(model, labels):
    x = np.random.default_rng(0).normal(size=(450, 2))
    number = np.digitize(x.sum(axis=1), [0, 1][: len(labels) - 1])
    fold = np.arange(450) % 3 + 1
    data = pl.DataFrame({"x": x[:, 0], "y": np.array(labels)[number], "fold": fold})
    positive = labels[0] if len(labels) == 2 else None
    run = ft.tune(model, data, "y", positive=positive, metrics="accuracy", early_stopping=5, n_jobs=1)

    def rows(at):
        return x[fold == at, :1], number[fold == at]

    expected = [stopped(model, rows(fit), None, rows(stop), None) for fit, stop in [(2, 3), (3, 1), (1, 2)]]
    assert run.fold_metrics()["rounds"].to_list() == expected


def test_a_callback_that_stops_xgboost_gives_way():
    model = XGBRegressor(**EXTREME)
    plain, own = (
        tune(each, numbers(), early_stopping=5)
        for each in (model, clone(model).set_params(callbacks=[EarlyStopping(rounds=1)]))
    )
    assert own.fold_metrics().equals(plain.fold_metrics())
    rounds = np.ceil(plain.fold_metrics().unique("fold")["rounds"].median())
    assert own.fit_best().estimator.get_booster().num_boosted_rounds() == rounds
