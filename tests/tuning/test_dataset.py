"""Which rows and columns a run uses."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

import frametune as ft
from tests.tuning.tables import FEATURES, arrays, classes, numbers, tune, with_test_rows

# A DummyRegressor predicts the mean of the truths it was fitted on, which tells which rows those were.
POWERS = pl.DataFrame({"x": [0.5] * 6, "y": [1.0, 2.0, 4.0, 8.0, 16.0, 32.0]})


def held_out(**columns):
    data = POWERS.with_columns(pl.Series(name, values) for name, values in columns.items())
    return tune(DummyRegressor(), data, metrics="mae").predictions().select("row", "repeat", "fold", "estimate").rows()


def test_folds():
    assert held_out(fold=[1, 1, 2, 2, None, None]) == [(0, 1, 1, 6), (1, 1, 1, 6), (2, 1, 2, 1.5), (3, 1, 2, 1.5)]


def test_repeats():
    rows = held_out(fold_1=[1, 2, None, None, None, None], fold_2=[None, None, 2, 1, None, None])
    assert rows == [(0, 1, 1, 2), (1, 1, 2, 1), (2, 2, 2, 8), (3, 2, 1, 4)]


def test_time_folds_fit_on_earlier_blocks_only():
    assert held_out(time_fold=[0, None, 1, None, 2, 2]) == [(2, 1, 1, 1), (4, 1, 2, 2.5), (5, 1, 2, 2.5)]


def test_validation_rows_serve_where_there_are_no_folds():
    assert held_out(split=["train", "train", "validation", "test", "test", "test"]) == [(2, 1, 1, 1.5)]


def test_only_training_rows_are_used_even_if_others_have_folds():
    rows = held_out(split=["train", "train", "validation", "test", "test", None], fold=[1, 2] * 3)
    assert rows == [(0, 1, 1, 2), (1, 1, 2, 1)]


def test_test_rows_have_no_effect_on_tuning():
    data = with_test_rows(numbers())
    spoilt = data.with_columns(pl.when(split="test").then(1e9).otherwise(name).alias(name) for name in ["a", "y"])
    assert_frame_equal(tune(ft.LinearReg(), data).metrics(), tune(ft.LinearReg(), spoilt).metrics())


@pytest.mark.parametrize(("labels", "stray"), [((0, 1), -1), (("b", "c", "d"), "a")])
def test_a_label_of_the_test_rows_alone_has_no_effect_until_they_are_scored(labels, stray):
    data = with_test_rows(classes(labels, (4, 6)[: len(labels) - 1], folds=2))
    spoilt = data.with_columns(data["y"].clone().scatter(0, stray))
    plain, run = (tune(GaussianNB(), each, metrics=["log_loss", "f1"]) for each in (data, spoilt))
    assert_frame_equal(run.metrics(), plain.metrics())
    assert_frame_equal(run.predictions(), plain.predictions())

    with pytest.warns(ft.FrametuneWarning, match=f"test rows hold {stray!r} in 'y', which no training row"):
        fit = run.last_fit()
    x, y = arrays(spoilt.filter(split="test"))
    scores = GaussianNB().fit(*arrays(data.filter(split="train"))).predict_proba(x)
    expected = log_loss(y == 1, scores) if stray == -1 else log_loss(y, np.insert(scores, 0, 0, axis=1))
    assert fit.metrics["value"][0] == pytest.approx(expected)


def test_rows_without_a_truth_are_left_out_with_a_warning():
    data = numbers()
    holes = data.with_columns(data["y"].clone().scatter([0], None).scatter([1], np.nan))
    with pytest.warns(ft.FrametuneWarning, match="Left out 2 of 120"):
        run = tune(Ridge(), holes)
    assert_frame_equal(run.metrics(), tune(Ridge(), data[2:]).metrics())
    assert run.predictions()["row"].to_list() == list(range(2, 120))


def test_predictions_carry_the_other_columns():
    data = with_test_rows(numbers()).with_columns(id=pl.int_range(pl.len()), estimate=pl.lit("mine"))
    run = tune(Ridge(), data, exclude=["id", "estimate"], keep="a", grid={"alpha": [1, 1e6]})
    rows = run.predictions()
    assert rows.columns == ["row", "candidate", "repeat", "fold", "a", "y", "split", "id", "data_estimate", "estimate"]
    assert_frame_equal(rows.select("a", "y", "id", "fold"), data.filter(split="train").select("a", "y", "id", "fold"))
    assert_frame_equal(run.predictions("all"), pl.concat([rows, run.predictions(2)]))
    for wrong in [3, [1], run.best()]:
        with pytest.raises(ft.FrametuneError, match="no candidate"):
            run.predictions(wrong)


@pytest.mark.parametrize("ids", [range(120), [f"c{at}" for at in range(120)]])
def test_an_id_is_no_feature_unless_named(ids):
    data = numbers().with_columns(id=pl.Series(ids))
    with pytest.raises(ft.FrametuneError, match=r"exclude=\['id'\]"):
        tune(ft.LinearReg(), data)
    assert tune(DummyRegressor(), data, features=["id"]).fit_best().estimator.n_features_in_ == 1


def test_other_kinds_of_table():
    data = with_test_rows(numbers(folds=2))
    expected = tune(Ridge(), data).metrics()
    for other in [data.lazy(), data.to_pandas(), data.to_arrow()]:
        assert_frame_equal(tune(Ridge(), other).metrics(), expected)


@pytest.mark.parametrize("model", [Ridge(), ft.LinearReg()])
def test_names_that_look_like_patterns(model):
    data = with_test_rows(numbers()).with_columns(note=pl.lit("x"))
    odd = data.clone()
    odd.columns = ["*", "^b$", "c.d'\"", "^y.*$", "fold", "split", "^.*$"]
    run = tune(model, odd, "^y.*$", exclude="^.*$")
    assert_frame_equal(run.metrics(), tune(model, data, exclude="note").metrics())
    assert run.predictions().columns[4:] == ["^y.*$", "split", "^.*$", "estimate"]
    assert run.last_fit().coefficients()["term"].to_list() == ["intercept", *odd.columns[:3]]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (numbers().drop("fold"), {}, "add_folds"),
        (numbers().with_columns(time_fold="fold"), {}, "'fold' and 'time_fold'"),
        (numbers().with_columns(fold=1), {}, "in 1 fold,"),
        (numbers().with_columns(pl.col("fold") * 10**10), {}, "whole numbers below"),
        (numbers().with_columns(fold="a"), {}, "whole numbers"),
        (numbers().with_columns(split=pl.lit("holdout")), {}, "'holdout'"),
        (numbers().with_columns(split=pl.lit("test")), {}, "no complete training rows"),
        (numbers().clear(), {}, "no rows"),
        (numbers().drop("y"), {}, "no column 'y'"),
        (numbers(), {"exclude": "aa"}, "no column 'aa'"),
        (numbers(), {"exclude": FEATURES}, "No column is left"),
        (numbers(), {"features": ["a", "y"]}, "is the truth"),
        (numbers(), {"weight": "a"}, "negative"),
        (numbers(), {"weight": pl.col("a")}, "by name"),
        (numbers(), {"positive": 1}, "for classifiers"),
        (numbers(), {"n_jobs": 0}, "n_jobs"),
        (numbers(), {"seed": None}, "seed"),
        (numbers(), {"if_exists": "append"}, "'continue' and 'replace'"),
        (numbers().with_columns(y=float("inf")), {}, "infinite"),
        (classes(("no", "yes")), {}, "regressor cannot predict"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        tune(Ridge(), data, **options)


@pytest.mark.parametrize(
    ("truth", "message"), [(pl.col("a"), "fractional"), (pl.lit(1), "two classes"), (pl.int_range(60), "like an id")]
)
def test_truths_that_are_no_classes(truth, message):
    with pytest.raises(ft.FrametuneError, match=message):
        tune(GaussianNB(), numbers(60).with_columns(y=truth))


def test_a_spark_table_is_refused_by_name():
    spark_table = type("DataFrame", (), {"__module__": "pyspark.sql.dataframe"})()
    with pytest.raises(ft.FrametuneError, match="tune does not take a Spark DataFrame"):
        tune(Ridge(), spark_table)
