"""Column types, names and models that real tables and users bring."""

import pickle

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingRegressor, IsolationForest, StackingClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

import frametune as ft
from tests.tuning.tables import Constant, arrays, classes, numbers, splitter, tune, with_test_rows

ROW = pl.int_range(pl.len())
MODELS = [ft.LinearReg(0.01), HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=5)]


def with_gaps(values):
    return pl.when(ROW % 7 != 0).then(values)


@pytest.mark.parametrize("model", MODELS, ids=["linear", "boosting"])
def test_every_type_of_feature_equals_its_plain_twin(model, tmp_path):
    data = numbers(folds=2)
    level = pl.col("a").round().cast(pl.Int64).abs().clip(0, 2)
    plain = data.select("y", "fold", **{name: with_gaps(level) for name in "pqrs"}, flag=with_gaps(ROW % 2))
    typed = plain.cast({"p": pl.Int128, "q": pl.Decimal(9, 2), "r": pl.Date, "flag": pl.Boolean})
    typed = typed.with_columns(s=pl.duration(days="s"))
    run = tune(model, typed, metrics="mae", db=tmp_path / "runs.duckdb")
    assert_frame_equal(run.metrics(), tune(model, plain.cast(pl.Float64), metrics="mae").metrics())


def test_labels_weights_text_and_dates_named_like_patterns(tmp_path):
    data = with_test_rows(classes(("no", "yes"), folds=2)).with_columns(
        w=1.0 + ROW % 3, city=with_gaps((ROW % 3).cast(pl.String)), day=with_gaps((ROW % 5).cast(pl.Date))
    )
    odd = data.clone()
    odd.columns = [name if name in ("fold", "split") else f"^{name}+$" for name in data.columns]
    options = {"positive": "yes", "metrics": "log_loss"}
    run = tune(ft.LogisticReg(0.01), odd, "^y+$", weight="^w+$", db=tmp_path / "runs.duckdb", **options)
    expected = tune(ft.LogisticReg(0.01), data, weight="w", **options)
    assert_frame_equal(run.metrics(), expected.metrics())
    assert_frame_equal(run.last_fit().metrics, expected.last_fit().metrics)


@pytest.mark.parametrize("dtype", [pl.Decimal(38, 0), pl.Int128])
def test_labels_in_the_wide_types_of_databases(dtype):
    data = classes(folds=2)
    expected = cross_val_score(GaussianNB(), *arrays(data), cv=splitter(data), scoring="f1")
    run = tune(GaussianNB(), data.cast({"y": dtype}), metrics="f1")
    assert run.fold_metrics()["value"].to_list() == pytest.approx(expected)


def test_a_model_that_shows_its_methods_only_once_fitted():
    model, data = StackingClassifier([("bayes", GaussianNB())], cv=2), classes(folds=2)
    expected = cross_val_score(model, *arrays(data), cv=splitter(data), scoring="neg_log_loss")
    assert tune(model, data, metrics="log_loss").fold_metrics()["value"].to_list() == pytest.approx(-expected)


@pytest.mark.parametrize("model", [KMeans(2), IsolationForest()])
def test_models_without_a_truth_are_refused(model):
    with pytest.raises(ft.FrametuneError, match="cannot predict a truth"):
        tune(model, classes())


@pytest.mark.parametrize("model", MODELS, ids=["linear", "boosting"])
def test_augment_takes_other_types_only_of_the_same_kind(model):
    data = numbers(folds=2).with_columns(code=(ROW % 3).cast(pl.String), a=pl.col("a").round())
    fit = pickle.loads(pickle.dumps(tune(model, data, metrics="mae").fit_best()))

    def estimates(table):
        return fit.augment(table)["estimate"].to_list()

    assert estimates(data.cast({"a": pl.Int8, "code": pl.Categorical})) == estimates(data)
    untyped = data.with_columns(a=None, code=None)
    assert estimates(untyped) == estimates(untyped.cast({"a": pl.Float64, "code": pl.String}))
    for name, dtype in [("code", pl.Int64), ("a", pl.String)]:
        with pytest.raises(ft.FrametuneError, match=f"'{name}' holds {dtype} values, but the model was fitted on"):
            fit.augment(data.cast({name: dtype}))


def test_the_final_model_fails_with_one_clear_error():
    with pytest.raises(ft.FrametuneError, match=r"fails on all training rows\. RuntimeError: no good"):
        tune(Constant(fail_on=120), numbers()).fit_best()
    with pytest.raises(ft.FrametuneError, match=r"cannot predict these rows.*NaN"):
        tune(Ridge(), numbers(folds=2)).fit_best().augment(numbers().with_columns(a=with_gaps("a")))


@pytest.mark.parametrize("options", [{"metrics": ft.rmse}, {"metrics": 3}, {"features": 3}, {"keep": [pl.col("a")]}])
def test_options_of_the_wrong_type(options):
    with pytest.raises(ft.FrametuneError, match="name"):
        tune(Ridge(), numbers(), **options)
