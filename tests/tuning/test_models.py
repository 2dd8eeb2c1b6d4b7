"""Each kind of model gets what it needs, and gives back predictions and coefficients."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import RFE, SelectKBest, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import frametune as ft
from frametune.tuning.presets import PRESETS, demo_tables, preset
from tests.tuning.tables import arrays, classes, numbers, tune, with_test_rows, with_weights


def cities(rows=240):
    """The truth is set by a text column alone."""
    names = pl.Series(["Oslo", "Bern", "Rome"] * (rows // 3))
    return numbers(rows, folds=2).with_columns(
        city=names, y=names.replace_strict({"Oslo": 1.0, "Bern": 9.0, "Rome": 4.0})
    )


def test_text_arrives_as_categories():
    fit = tune(HistGradientBoostingRegressor(learning_rate=1, max_iter=3), cities()).fit_best()
    assert fit.estimator.is_categorical_.tolist() == [False, False, False, True]
    new = cities()[:4].with_columns(city=pl.Series(["Rome", "Aachen", "Bern", None]))
    assert fit.augment(new)["estimate"].gather([0, 2]).to_list() == pytest.approx([4, 9])


@pytest.mark.parametrize(
    "columns",
    [
        ["city"],
        make_column_selector(dtype_exclude="number"),
        make_column_selector(dtype_include="category"),
        make_column_selector(dtype_include=[object, "string"]),
    ],
)
def test_pipelines_find_columns_by_name_or_type(columns):
    model = make_pipeline(make_column_transformer((OneHotEncoder(), columns)), LinearRegression())
    run = tune(model, cities(), metrics="rmse")
    assert run.metrics()["mean"].item() == pytest.approx(0, abs=1e-6)
    assert run.fit_best().coefficients()["term"][1] == "onehotencoder__city_Bern"


def test_dates_reach_a_bare_estimator_as_days():
    data = numbers(folds=2).with_columns(day=pl.Series([date(2024, 1, 1) + timedelta(at) for at in range(120)]))
    fit = tune(LinearRegression(), data.with_columns(y=2.0 * pl.int_range(120))).fit_best()
    assert fit.coefficients().row(-1) == ("day", pytest.approx(2))


def test_a_classifiers_own_threshold_is_respected():
    rows = tune(FixedThresholdClassifier(LogisticRegression(), threshold=0.1), classes(folds=2)).predictions()
    assert rows["estimate"].to_list() == (rows["score"] >= 0.1).to_list() != (rows["score"] >= 0.5).to_list()


def test_weights_and_coefficients_go_through_wrappers():
    data = with_weights(numbers(folds=2))
    inner = make_pipeline(SelectKBest(f_regression, k=2), LinearRegression())
    model = TransformedTargetRegressor(inner, func=np.negative, inverse_func=np.negative)
    x, y = arrays(data)
    expected = LinearRegression().fit(x[:, :2], -y, data["w"].to_numpy())
    terms, values = tune(model, data, weight="w").fit_best().coefficients()
    assert terms.to_list() == ["intercept", "a", "b"]
    assert values.to_list() == pytest.approx([expected.intercept_, *expected.coef_])


@pytest.mark.parametrize(
    ("model", "terms"),
    [(make_pipeline(StandardScaler(), ft.LinearReg()), "abc"), (RFE(Ridge(), n_features_to_select=2), "ab")],
)
def test_terms_keep_their_names(model, terms):
    assert tune(model, numbers(folds=2)).fit_best().coefficients()["term"].to_list() == ["intercept", *terms]


@pytest.mark.parametrize("model", [LogisticRegression(), ft.LogisticReg()])
@pytest.mark.parametrize("positive", ["fraud", "ok"])
def test_coefficients_speak_for_the_positive_label(model, positive):
    data = classes(("ok", "fraud"))
    fit = tune(model, data, positive=positive).fit_best()
    intercept, *slopes = fit.coefficients()["coefficient"]
    assert fit.augment(data)["score"].to_numpy() == pytest.approx(
        1 / (1 + np.exp(-intercept - arrays(data)[0] @ slopes))
    )


def test_coefficients_of_several_classes():
    fit = tune(LogisticRegression(), classes(("x", "y", "z"), (4, 6))).fit_best()
    table = fit.coefficients()
    assert table.columns == ["class", "term", "coefficient"]
    assert table.filter(term="b").rows() == [(k, "b", v) for k, v in zip("xyz", fit.estimator.coef_[:, 1], strict=True)]


def test_the_intercept_of_a_model_that_centres_its_features():
    data = numbers(folds=2).with_columns(pl.col("a") + 10)
    fit = tune(PLSRegression(), data).fit_best()
    intercept, *slopes = fit.coefficients()["coefficient"]
    assert fit.augment(data)["estimate"].to_numpy() == pytest.approx(intercept + arrays(data)[0] @ slopes)


def test_a_tree_has_no_coefficients():
    with pytest.raises(ft.FrametuneError, match="DecisionTreeRegressor has no coefficients"):
        tune(DecisionTreeRegressor(), numbers(folds=2)).fit_best().coefficients()


def test_augment_overwrites_nothing():
    data = classes(folds=2).rename({"a": "score"})
    fit = tune(LogisticRegression(), data).fit_best()
    rows = fit.augment(data.select("c", "b", "score").lazy())
    assert rows.columns == ["c", "b", "data_score", "estimate", "score"]
    assert rows["score"].to_numpy() == pytest.approx(fit.estimator.predict_proba(data[:, :3])[:, 1])
    with pytest.raises(ft.FrametuneError, match="no column 'b'"):
        fit.augment(data.drop("b"))


def test_the_final_fit_takes_validation_rows_only_on_request():
    data = pl.DataFrame({"x": [0.5] * 3, "y": [1.0, 3.0, 10.0], "split": ["train", "validation", "test"]})
    run = tune(DummyRegressor(), data, metrics="mae")
    assert run.fit_best().estimator.constant_.item() == 1
    assert run.last_fit(with_validation=True).metrics.rows() == [("mae", 8.0, 1)]


def test_the_last_fit_is_scored_on_the_test_rows():
    data = with_weights(with_test_rows(classes(folds=2)))
    fit = tune(LogisticRegression(), data, weight="w", metrics="accuracy").last_fit()
    train, test = data.filter(split="train"), data.filter(split="test")
    expected = (
        LogisticRegression().fit(*arrays(train), train["w"].to_numpy()).score(*arrays(test), test["w"].to_numpy())
    )
    assert fit.metrics.rows() == [("accuracy", pytest.approx(expected), 24, test["y"].sum())]
    assert fit.predictions["row"].to_list() == list(range(0, 120, 5))


def test_only_last_fit_has_test_results():
    run = tune(Ridge(), numbers(folds=2))
    with pytest.raises(ft.FrametuneError, match="last_fit"):
        _ = run.fit_best().metrics
    with pytest.raises(ft.FrametuneError, match="no test rows"):
        run.last_fit()


@pytest.mark.parametrize(
    ("name", "classification"),
    [(name, False) for name in ["linear", "forest", "boosting"]] + [(name, True) for name in PRESETS[1:]],
)
def test_presets_take_a_raw_table(name, classification):
    gap = pl.int_range(pl.len()) % 11 != 0
    data = cities().with_columns(
        a=pl.when(gap).then("a"),
        flag=pl.when(gap).then(pl.col("b") > 0),
        note=pl.when(gap).then((pl.int_range(pl.len()) % 100).cast(pl.String)),
        day=pl.when(gap).then(pl.date(2024, 1, pl.int_range(pl.len()) % 7 + 1)),
        empty=pl.lit(None, pl.Float64),
        y=pl.col("y") > 5 if classification else "y",
    )
    model, grid = preset(name, classification=classification)
    grid = {key: values[:1] if name == "forest" else values[:2] for key, values in grid.items()}
    if name == "forest":
        model.set_params(model__n_estimators=20)
    run = tune(model, data, grid=grid, metrics="roc_auc" if classification else "r2")
    assert run.metrics()["mean"].max() > 0.6


@pytest.mark.parametrize(("name", "classification"), [("linear", True), ("naive_bayes", False), ("xgb", True)])
def test_unsuitable_presets(name, classification):
    with pytest.raises(ft.FrametuneError, match=name):
        preset(name, classification=classification)


def test_demo_tables():
    diabetes, cancer = demo_tables()
    assert (diabetes.shape, diabetes["progression"][0]) == ((442, 11), 151)
    assert (cancer.shape, (cancer["diagnosis"] == "malignant").sum()) == ((569, 31), 212)


def test_a_missing_feature_is_not_taken_for_a_misspelling_of_another():
    data = classes(folds=2).rename({"a": "V1", "b": "V41"})
    fit = tune(LogisticRegression(), data).fit_best()
    with pytest.raises(ft.FrametuneError, match=r"no column 'V1'\. The choices"):
        fit.augment(data.drop("V1"))
