"""Fitting a grid at once gives what fitting each candidate alone gives."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import frametune as ft
from frametune import LinearReg, LogisticReg
from frametune.tuning.models.linear_shortcut import LinearShortcut
from frametune.tuning.models.shortcut import Features, Fold, Training
from tests.linear.tables import classes_of, correlated, mixed, outputs

ROWS = 180
GRID = [(0.01, 1), (0.5, 0), (100, 1), (0, 1), (1e-4, 1), (0.02, 0.5), (1e-3, 0)]
CANDIDATES = [{"penalty": penalty, "mixture": mixture} for penalty, mixture in GRID]

pytestmark = pytest.mark.filterwarnings("ignore:The features separate the classes")


def numbers(rows=ROWS, columns=5):
    features, truth = correlated(rows, columns)
    return pl.DataFrame(features), truth


def with_column(values):
    frame, truth = numbers()
    return frame.with_columns(extra=pl.Series(values)), truth


TABLES = {
    "numbers": numbers,
    "wide": lambda: numbers(21, 25),
    "text": lambda: mixed(ROWS, gaps=False),
    "gaps": lambda: mixed(ROWS),
    "rare levels": lambda: with_column(["one", "two"] + ["a", "b"] * 89),
    "constant in a fold": lambda: with_column([1.0] + [0.1] * 179),
    "constant": lambda: with_column([0.1] * ROWS),
    "outlier": lambda: with_column([1e7, *range(179)]),
    "copy": lambda: with_column(numbers()[0]["column_0"]),
}


def folds(rows, weight):
    """Two folds, one of a repeat, a validation split, a time fold and an oversampled fold."""
    every, random = np.arange(rows), np.random.default_rng(0)
    held_out = [every % 3 == 0, every % 3 == 1, random.random(rows) < 0.3, every > rows * 0.8]
    parts = [(every[~held], every[held], True) for held in held_out]
    parts.append((every[: rows * 2 // 3], every[rows * 2 // 3 : -2], False))
    parts.append((np.sort(random.choice(every[:-5], rows)), every[-5:], False))
    return [Fold(fit, None if weight is None else weight[fit], held, rest) for fit, held, rest in parts]


def assert_same_as_plain(kind, training, some_folds, *, tolerance):
    shortcut = LinearShortcut(kind(), training)
    for fold in some_folds:
        results = dict(shortcut.predict(fold, CANDIDATES))
        held_out = training.features.frame[fold.held_out]
        for position, candidate in enumerate(CANDIDATES):
            plain = kind(**candidate).fit(training.features.frame[fold.fit], training.truth[fold.fit], fold.weight)
            result = results[position]
            values = result.estimate if kind is LinearReg else result.scores
            assert_allclose(values, outputs(plain, held_out), rtol=1e-9, atol=tolerance)
            if kind is LogisticReg:
                assert result.classes.tolist() == plain.classes_.tolist()
                assert result.estimate.tolist() == plain.predict(held_out).tolist()


@pytest.mark.parametrize(
    ("table", "weights"),
    [*((table, (1, 5)) for table in TABLES), *product(["numbers", "text", "rare levels"], [None, (0, 3)])],
    ids=str,
)
def test_linear_shortcut(table, weights):
    frame, truth = TABLES[table]()
    weight = weights and np.random.default_rng(1).integers(*weights, len(truth)) / 3
    assert_same_as_plain(LinearReg, Training(Features(frame), truth, weight), folds(len(truth), weight), tolerance=1e-7)


@pytest.mark.parametrize("table", ["wide", "gaps", "rare levels"])
@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_shortcut(table, classes):
    frame, truth = TABLES[table]()
    labels = np.array(["x", "y", "z"], object)[classes_of(truth, classes)]
    weight = np.random.default_rng(1).integers(0, 9, len(truth)) / 3
    training = Training(Features(frame), labels, weight)
    assert_same_as_plain(LogisticReg, training, folds(len(truth), weight)[::5], tolerance=1e-6)


def test_long_tables_with_large_offsets():
    frame, truth = numbers(60_000)
    training = Training(Features(frame + 1e9), truth, None)
    assert_same_as_plain(LinearReg, training, folds(60_000, None)[:1], tolerance=1e-4)


def test_classes_of_equal_weight_tie_the_same_way():
    frame, truth = numbers()
    labels = (np.argsort(np.argsort(truth[:120])) >= 60).astype(int)
    training = Training(Features(frame), np.resize(labels, ROWS), None)
    fold = Fold(np.arange(120), None, np.arange(120, ROWS), True)
    assert_same_as_plain(LogisticReg, training, [fold], tolerance=1e-7)


def test_a_bad_candidate_fails_alone_and_the_model_gives_the_defaults():
    frame, truth = numbers()
    fold = folds(ROWS, None)[0]
    shortcut = LinearShortcut(LinearReg(0.3, 0), Training(Features(frame), truth, None))
    results = dict(shortcut.predict(fold, [{"penalty": -1}, {}]))
    assert "penalty must be" in str(results[0])
    plain = LinearReg(0.3, 0).fit(frame[fold.fit], truth[fold.fit])
    assert_allclose(results[1].estimate, plain.predict(frame[fold.held_out]))


def test_subclasses_take_the_plain_route():
    class Clipped(LinearReg):
        def predict(self, X):
            return super().predict(X).clip(0)

    assert LinearShortcut.varies(LinearReg()) == {"penalty", "mixture"}
    assert not LinearShortcut.varies(Clipped())


@pytest.mark.parametrize("kind", [LinearReg, LogisticReg])
@pytest.mark.parametrize(
    "resample",
    [
        lambda frame: ft.add_folds(frame, k=3, repeats=2),
        lambda frame: ft.add_time_folds(frame, "day", k=2),
        lambda frame: ft.add_split(frame, train=0.6, validation=0.2),
    ],
    ids=["repeats", "time", "validation"],
)
def test_tune_gives_what_it_gives_for_the_model_in_a_pipeline(kind, resample):
    frame, truth = mixed(ROWS, gaps=False)
    frame = frame.with_columns(y=truth if kind is LinearReg else truth > 0.5, w=1 + np.arange(ROWS) % 3)
    data = resample(frame.with_columns(day=np.arange(ROWS)))
    options = {"weight": "w", "exclude": "day", "metrics": "rmse" if kind is LinearReg else "log_loss", "n_jobs": 1}
    quick = ft.tune(kind(), data, "y", grid={"penalty": [0.001, 0.1]}, **options)
    plain = ft.tune(
        make_pipeline(kind()), data, "y", grid={f"{kind.__name__.lower()}__penalty": [0.001, 0.1]}, **options
    )
    assert_allclose(quick.fold_metrics()["value"], plain.fold_metrics()["value"], atol=1e-7)
