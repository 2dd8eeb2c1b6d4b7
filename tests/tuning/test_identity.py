"""Settings that differ are never taken for the same: in a grid, in a continued run or in a cache of metrics."""

import threading

import numpy as np
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import frametune as ft
from frametune.tuning.models.describe import describe
from tests.tuning.tables import classes, numbers, tune


def cell(source):
    """What a notebook's cell defines as `it`."""
    names = {"__name__": "__main__", "Ridge": Ridge, "FunctionTransformer": FunctionTransformer}
    exec(source, names)
    return names["it"]


def middle(value):
    return np.insert(np.zeros(2000, int), 1000, value)


SETTINGS = {
    "expression": lambda n: pl.col("a") * n,
    "list in a closure": lambda n: (lambda held: lambda: held)([n]),
    "edited function": lambda n: cell(f"def it(x): return x * {n}"),
    "edited helper": lambda n: cell(f"def helper(x): return x * {n}\ndef it(x): return helper(x)"),
    "global in inner code": lambda n: cell(f"POWERS = [{n}]\ndef it(x): return [v ** POWERS[0] for v in x]"),
    "operator in inner code": lambda n: cell(f"def it(x): return [v {'+-'[n - 1]} 1 for v in x]"),
    "keyword default": lambda n: cell(f"def it(*, x={n}): return x"),
    "function that names its model": lambda n: cell(f"def f(x): return it, {n}\nit = FunctionTransformer(f)"),
    "edited estimator": lambda n: cell(f"class Own(Ridge):\n def predict(self, X): return X * {n}\nit = Own()"),
    "method of a fitted model": lambda n: StandardScaler().fit([[n]]).transform,
    "fitted model in a closure": lambda n: (lambda held: lambda: held)(StandardScaler().fit([[n]])),
    "frozen model": lambda n: FrozenEstimator(StandardScaler().fit([[n]])),
    "frame": lambda n: pl.DataFrame({"x": middle(n)}),
    "lazy frame": lambda n: pl.LazyFrame({"x": middle(n)}),
    "pandas series": lambda n: pl.Series(middle(n)).to_pandas(),
    "sparse matrix": lambda n: sparse.csr_array([[n]]),
    "splitter": lambda n: PredefinedSplit(middle(n)),
    "generator": np.random.default_rng,
}


@pytest.mark.parametrize("make", SETTINGS.values(), ids=SETTINGS)
def test_a_description_changes_with_the_setting_and_only_then(make):
    assert describe(make(1)) == describe(make(1)) != describe(make(2))


def test_descriptions_tell_settings_apart_and_hold_no_address():
    def scaled(factor):
        return FunctionTransformer(lambda x: x * factor)

    values = [scaled(1), scaled(2), FunctionTransformer(np.log), FunctionTransformer(np.exp)]
    values += [lambda x: x + 1, lambda x: x + 2, lambda x: x - 2, np.arange(2000), np.arange(2000) % 1999]
    values += [np.random.RandomState(0), np.random.RandomState(1), stats.norm(0), (1,), [1], "(1,)"]
    texts = [describe(value) for value in values]
    assert len(set(texts)) == len(values)
    assert not any("0x" in text for text in texts)
    assert describe(scaled(1)) == texts[0]


def test_what_cannot_be_pickled_is_known_by_its_type():
    assert describe(threading.Lock()) == describe(threading.Lock())


def test_candidates_that_print_alike_are_all_fitted():
    def only(*names):
        columns = list(names)
        return FunctionTransformer(lambda rows: rows.select(columns))

    grid = {"choose": [only("c"), only("a")]}
    assert tune(Pipeline([("choose", None), ("model", Ridge())]), numbers(folds=2), grid=grid).best() == {
        "choose": grid["choose"][1]
    }


def test_a_run_is_not_continued_with_an_edited_function_or_a_changed_column_of_a_metric(db):
    def model(name):
        return make_pipeline(FunctionTransformer(cell(f"def it(rows): return rows.select({name!r})")), Ridge())

    cost = ft.Metric("cost", lambda truth, estimate, weight: ((truth - estimate) * pl.col("k")).max(), better="lower")
    data, options = numbers(folds=2).with_columns(k=1.0), {"exclude": "k", "metrics": cost, "db": db}
    assert tune(model("a"), data, **options).metrics().equals(tune(model("a"), data, **options).metrics())
    with pytest.raises(ft.FrametuneError, match="another model"):
        tune(model("b"), data, **options)
    with pytest.raises(ft.FrametuneError, match="another column 'k'"):
        tune(model("a"), data.with_columns(k=2.0), **options)


def test_two_metrics_of_one_name_are_each_computed():
    def scaled(by):
        return ft.Metric("own", lambda truth, estimate, weight: ((truth - estimate).abs() * by).mean(), better="lower")

    run = tune(Ridge(), numbers(folds=2), metrics=["mae", scaled(pl.lit(1))])
    assert run.metrics(scaled(pl.lit(2)))["mean"].item() == pytest.approx(2 * run.metrics("mae")["mean"].item())


def test_earlier_decision_values_are_not_scored_as_probabilities(db):
    first = tune(SGDClassifier(), classes(folds=2), grid={"loss": ["hinge"]}, db=db)
    with pytest.raises(ft.FrametuneError, match="cannot be scored on brier, since they give no probabilities"):
        tune(SGDClassifier(), classes(folds=2), grid={"loss": ["log_loss"]}, db=db, metrics="brier")
    assert ft.load_run(db, first.name).metrics().equals(first.metrics())
