"""Small tables, and estimators that let a test watch the fits."""

import json
import os
import time
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, is_classifier
from sklearn.model_selection import PredefinedSplit

import frametune as ft

FEATURES = ["a", "b", "c"]


def numbers(rows=120, folds=4, seed=0):
    """A numeric truth `y`."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    y = 5 + x @ [2.0, -1.0, 0.0] + random.normal(size=rows)
    return pl.DataFrame(x, FEATURES).with_columns(y=y, fold=np.arange(rows) % folds + 1)


def classes(labels=(0, 1), cuts=(5.5,), **options):
    """A truth `y` of labels."""
    data = numbers(**options)
    return data.with_columns(y=pl.Series(labels).gather(np.searchsorted(cuts, data["y"].to_numpy())))


def with_test_rows(data, every=5):
    test = pl.int_range(pl.len()) % every == 0
    return data.with_columns(
        split=pl.when(test).then(pl.lit("test")).otherwise(pl.lit("train")), fold=pl.when(~test).then("fold")
    )


def with_weights(data):
    return data.with_columns(w=np.random.default_rng(1).integers(0, 4, data.height).astype(float))


def arrays(data):
    return data.select(FEATURES).to_numpy(), data["y"].to_numpy()


def splitter(data):
    return PredefinedSplit(data["fold"].to_numpy())


def tune(model, data, truth="y", **options):
    """In this process and on the usual main metric alone, which is quicker. `metrics=None` gives all the usual ones."""
    main = "roc_auc" if isinstance(model, BaseEstimator) and is_classifier(model) else "rmse"
    return ft.tune(model, data, truth, **{"n_jobs": 1, "metrics": main, **options})


def as_first_release(db):
    """The first release kept no record of the user's code, nor of which features were categories."""
    with duckdb.connect(db) as connection:
        [(text,)] = connection.sql("SELECT details FROM _ft_runs").fetchall()
        details = json.loads(text)
        del details["extra"]["code"]
        details["extra"]["identity"].pop("set of categories", None)
        connection.execute("UPDATE _ft_runs SET details = ?", [json.dumps(details)])


def note(log, text):
    if log:
        with open(log, "a") as file:
            file.write(f"{text}\n")


def notes(log):
    return Path(log).read_text().splitlines() if Path(log).exists() else []


class Constant(RegressorMixin, BaseEstimator):
    """Predicts `level`, and notes each fit in the file `log`.

    A level of `stall_from` or more waits while the file `gate` exists. It fails on `fail_on` rows.
    """

    def __init__(self, level=0.0, log=None, gate=None, stall_from=0, fail_on=None, anything=None):
        self.level = level
        self.log = log
        self.gate = gate
        self.stall_from = stall_from
        self.fail_on = fail_on
        self.anything = anything

    def fit(self, X, y):
        if self.level == "bad" or len(y) == self.fail_on:
            raise RuntimeError("no good")
        if self.gate and self.level >= self.stall_from and Path(self.gate).exists():
            note(f"{self.gate}.waiting", os.getpid())
            while Path(self.gate).exists():
                time.sleep(0.02)
        note(self.log, f"{self.level} {os.getpid()}")
        self.fitted_ = True
        return self

    def predict(self, X):
        return np.full(len(X), self.level)


class Noted(TransformerMixin, BaseEstimator):
    """Multiplies by `factor`, and notes each fit. It has no fitted attribute, as many written by users."""

    def __init__(self, log=None, factor=1.0):
        self.log = log
        self.factor = factor

    def fit(self, X, y=None):
        note(self.log, self.factor)
        return self

    def transform(self, X):
        return np.asarray(X) * self.factor


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.25)
