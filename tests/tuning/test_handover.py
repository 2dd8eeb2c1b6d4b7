"""What a final model carries with it: its calibration, threshold, importances and scaled coefficients."""

import pickle
import subprocess
import sys

import joblib
import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import LinearSVC

import frametune as ft
from tests.tuning.tables import FEATURES, arrays, classes, numbers, splitter, tune, with_test_rows, with_weights

RARE = with_test_rows(classes(labels=("stays", "leaves"), cuts=(7.5,), rows=600))
TRAIN, TEST = RARE.filter(split="train"), RARE.filter(split="test")


def test_the_calibration_and_threshold_are_learned_out_of_fold_and_used_on_the_test_rows():
    run = tune(GaussianNB(), RARE, positive="leaves", metrics=["f1", "brier"])
    fit = run.last_fit(calibrate="isotonic", threshold={"maximize": "f1"})

    x, y = arrays(TRAIN)
    held_out = cross_val_predict(GaussianNB(), x, y, cv=splitter(TRAIN), method="predict_proba")[:, 0]
    line = IsotonicRegression(out_of_bounds="clip").fit(held_out, y == "leaves")
    cuts = np.unique(line.predict(held_out))[::-1]
    cut = max(cuts, key=lambda cut: metrics.f1_score(y == "leaves", line.predict(held_out) >= cut))
    score = line.predict(GaussianNB().fit(x, y).predict_proba(arrays(TEST)[0])[:, 0])
    flagged, event = score >= cut - 1e-12, TEST["y"] == "leaves"

    assert fit.threshold == pytest.approx(cut)
    for rows in (fit.predictions, fit.augment(TEST)):
        assert rows["score"].to_numpy() == pytest.approx(score)
        assert rows["estimate"].to_list() == np.where(flagged, "leaves", "stays").tolist()
    expected = [metrics.f1_score(event, flagged), metrics.brier_score_loss(event, score)]
    assert fit.metrics["value"].to_list() == pytest.approx(expected)


@pytest.mark.parametrize("model", [ft.LogisticReg(0.05, 0), LinearSVC()])
def test_calibration_takes_back_what_balance_inflates(model):
    run = tune(model, RARE, positive="leaves", balance="under")
    fit, rate = run.fit_best(calibrate="sigmoid"), (TRAIN["y"] == "leaves").mean()
    rows = fit.augment(TRAIN)
    assert rows["score"].mean() == pytest.approx(rate, abs=0.02)
    assert (run.fit_best().augment(TRAIN)["estimate"] == "leaves").mean() > rate + 0.05
    assert fit.threshold == 0.5
    assert (rows["estimate"] == "leaves").equals(rows["score"] >= 0.5)


def test_a_threshold_takes_weights_and_costs_from_the_table():
    data = with_weights(classes()).with_columns(worth=pl.col("a").abs() * 9)
    run = tune(ft.LogisticReg(0.1), data, weight="w", keep="worth")
    costs = {"fp": 1, "fn": "worth"}
    expected = ft.best_threshold(run.predictions(), "y", "score", weight="w", costs=costs)["threshold"].item()
    assert run.fit_best(threshold={"costs": costs}).threshold == expected
    assert run.fit_best().threshold is None


def test_a_row_that_is_not_flagged_gets_the_likeliest_other_label():
    data = classes(labels=("a", "b", "c"), cuts=(4, 6))
    fit = tune(GaussianNB(), data, positive="b", save_predictions=False).fit_best(threshold=0.3)
    a, b, c = GaussianNB().fit(*arrays(data)).predict_proba(arrays(data)[0]).T
    assert fit.augment(data)["estimate"].to_list() == np.select([b >= 0.3, a >= c], ["b", "a"], "c").tolist()


@pytest.mark.filterwarnings("ignore:No threshold")
@pytest.mark.parametrize(
    ("data", "made", "asked", "cause"),
    [
        (classes(), {}, {"calibrate": "platt"}, "'isotonic' and 'sigmoid'"),
        (classes(), {}, {"threshold": "f1"}, "'maximize': 'f1'"),
        (classes(), {}, {"threshold": 30}, "0 to 1"),
        (classes(), {}, {"threshold": {"by": "a"}}, "no threshold option 'by'"),
        (classes(), {}, {"threshold": {"top": 0.1, "at_least": {"recall": 1}}}, "No threshold meets"),
        (classes(), {"save_predictions": False}, {"calibrate": "sigmoid"}, "save_predictions=True"),
        (classes((1, 2, 3), (4, 6)), {}, {"threshold": 0.3}, "positive="),
    ],
)
def test_what_cannot_be_decided_is_refused(data, made, asked, cause):
    with pytest.raises(ft.FrametuneError, match=cause):
        tune(GaussianNB(), data, **made).fit_best(**asked)


def test_with_test_fits_on_every_row_and_learns_a_label_that_only_the_test_rows_hold():
    data = ft.add_split(classes((1, 2, 3), (4, 6)).drop("fold"), train=0.5, validation=0.25)
    data = data.with_columns(y=pl.when((pl.col("split") == "test") & (pl.col("c") > 0)).then(0).otherwise("y"))
    scores = tune(GaussianNB(), data).fit_best(with_test=True).augment(data).select("^score_.*$")
    assert scores.to_numpy() == pytest.approx(GaussianNB().fit(*arrays(data)).predict_proba(arrays(data)[0]))


@pytest.mark.parametrize("as_given", [lambda data: data, lambda data: data.to_pandas().set_axis([7] * data.height)])
def test_importance_is_the_rise_in_the_loss(as_given):
    data = numbers(rows=3000)
    fit = tune(LinearRegression(), as_given(data), metrics="mse").fit_best()
    found = fit.importance(as_given(data), repeats=3)
    # Shuffling a feature of slope b adds 2 b² var(x) to the squared error.
    assert found["feature"].to_list() == FEATURES
    assert found["importance"].to_list() == pytest.approx([8, 2, 0], rel=0.1, abs=0.01)
    assert 0 < found["std_err"][0] < 0.3
    assert pickle.loads(pickle.dumps(fit)).importance(as_given(data), repeats=3).equals(found)
    in_r2 = fit.importance(as_given(data), metric="r2", repeats=3)["importance"].to_numpy()
    assert in_r2 == pytest.approx(found["importance"].to_numpy() / data["y"].var(ddof=0))


def test_importance_is_of_the_users_own_columns_with_weights_and_the_threshold():
    data = with_weights(classes(labels=("no", "yes"))).with_columns(
        a=pl.when(pl.col("a") > 0).then(pl.lit("high")), b=pl.when(pl.col("c") < 1).then("b")
    )
    model = LGBMClassifier(n_estimators=10, min_child_samples=5, min_data_per_group=5, verbose=-1, n_jobs=1)
    run = tune(model, data, positive="yes", weight="w", metrics="accuracy")
    assert run.fit_best().importance(data, repeats=2)["feature"][0] == "a"
    assert run.fit_best(threshold=0).importance(data, repeats=1).rows() == [(name, 0, None) for name in FEATURES]
    for rows, cause in [(data.drop("w"), "no column 'w'"), (data.with_columns(y=1), "knows 'no' and 'yes'")]:
        with pytest.raises(ft.FrametuneError, match=cause):
            run.fit_best().importance(rows)


@pytest.mark.parametrize(
    ("model", "steps"),
    [
        (ft.LinearReg(), []),
        (LinearRegression(), []),
        (
            make_pipeline(PolynomialFeatures(include_bias=False), LinearRegression()),
            [PolynomialFeatures(include_bias=False)],
        ),
    ],
)
def test_standardized_coefficients_are_those_of_scaled_terms(model, steps):
    data = with_weights(numbers()).with_columns(a=pl.col("a") * 100 + 50)
    x, y = arrays(data)
    x = steps[0].fit_transform(x) if steps else x
    scaled = LinearRegression().fit(StandardScaler().fit_transform(x, sample_weight=data["w"]), y, data["w"])
    found = tune(model, data, weight="w").fit_best().coefficients(standardized=True)["coefficient"]
    assert found.to_list() == pytest.approx([scaled.intercept_, *scaled.coef_], abs=1e-6)


@pytest.mark.parametrize("model", [ft.LogisticReg(0.01, 0), make_pipeline(OneHotEncoder(), LogisticRegression())])
def test_a_level_is_scaled_by_the_spread_of_its_indicator(model):
    data = classes().select("y", "fold", level=pl.col("a").round().clip(-1, 1).cast(pl.String))
    fit = tune(model, data, positive=0).fit_best()
    ratios = fit.coefficients(standardized=True)["coefficient"] / fit.coefficients()["coefficient"]
    assert ratios[1:].to_numpy() == pytest.approx(data["level"].to_dummies().to_numpy().std(axis=0))


def test_a_fit_loads_in_another_process_without_its_rows_or_a_metric_of_your_own(tmp_path):
    own = ft.Metric("gap", lambda truth, score: (truth - score).abs().mean(), better="lower")
    data = classes(rows=20_000).with_columns(c=pl.when(pl.col("c") > 0).then(pl.lit("high")))
    model = LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    fit = tune(model, data, metrics=own).fit_best(calibrate="isotonic", threshold={"top": 0.2})
    [file] = joblib.dump(fit, tmp_path / "fit.joblib")
    data.head(50).write_parquet(tmp_path / "new.parquet")
    script = "import joblib, sys, pickle; pickle.dump(joblib.load(sys.argv[1]).augment(sys.argv[2]), sys.stdout.buffer)"
    done = subprocess.run(
        [sys.executable, "-c", script, file, tmp_path / "new.parquet"], capture_output=True, check=True
    )
    assert pickle.loads(done.stdout).equals(fit.augment(data.head(50)))
    assert (tmp_path / "fit.joblib").stat().st_size < 20_000, "under a byte for each row"
    with pytest.raises(ft.FrametuneError, match="Name one"):
        joblib.load(file).importance(data)


def test_only_our_linear_models_have_sql():
    with pytest.raises(ft.FrametuneError, match="this is a Ridge"):
        tune(Ridge(), numbers()).fit_best().sql()


@pytest.mark.parametrize(
    "names", [{FEATURES[0]: "score"}, {FEATURES[0]: "row"}, {FEATURES[0]: "estimate"}, {"y": "estimate"}]
)
def test_a_column_named_like_a_result_is_not_mistaken_for_the_prediction(names):
    features, test = [names.get(name, name) for name in FEATURES], TEST.rename(names)
    run = ft.tune(
        GaussianNB(),
        RARE.rename(names).to_pandas(),
        names.get("y", "y"),
        features=features,
        positive="leaves",
        n_jobs=1,
    )
    fit = run.last_fit()
    expected = GaussianNB().fit(*arrays(TRAIN)).predict_proba(arrays(TEST)[0])[:, 0]
    for scored in (fit.predictions, fit.augment(test).to_pandas()):
        assert fit.augment(scored)["score"].to_numpy() == pytest.approx(expected)
        assert fit.importance(scored, repeats=1).equals(fit.importance(test, repeats=1))


def test_a_calibrated_decision_function_has_importances_by_a_metric_of_probabilities():
    fit = tune(LinearSVC(), RARE, positive="leaves").fit_best(calibrate="sigmoid")
    order = np.random.default_rng(0).permutation(TEST.height)
    intact, shuffled = (
        metrics.brier_score_loss(TEST["y"] == "leaves", fit.augment(rows)["score"])
        for rows in (TEST, TEST.with_columns(TEST[FEATURES[0]][order]))
    )
    found = fit.importance(TEST, metric="brier", repeats=1).filter(feature=FEATURES[0])
    assert found["importance"].item() == pytest.approx(shuffled - intact)
