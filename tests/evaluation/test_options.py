"""Options as they come from NumPy, Polars and the standard library, and `labels` with every kind of metric."""

from decimal import Decimal
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import frametune as ft
from tests.evaluation.tables import CLASSES, B, scored

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")
ROWS = scored()
AMOUNTS = ROWS["amount"], ROWS["forecast"]


@pytest.mark.parametrize("number", [np.float64, np.float32, Decimal])
def test_any_kind_of_number_is_an_option(number):
    found = ROWS.select(
        ft.f_beta("y", "prob", threshold=number(0.5), beta=number(2)),
        ft.pinball_loss("amount", "forecast", quantile=number(0.25)),
        ft.tweedie_deviance("amount", "forecast", power=number(1.5)),
        ft.huber_loss("amount", "forecast", delta=number(512)),
        ft.mase("amount", "forecast", naive_mae=number(2)),
    )
    right = (
        sk.fbeta_score(ROWS["y"], ROWS["prob"] >= 0.5, beta=2),
        sk.mean_pinball_loss(*AMOUNTS, alpha=0.25),
        sk.mean_tweedie_deviance(*AMOUNTS, power=1.5),
        sk.mean_squared_error(*AMOUNTS) / 2,
        sk.mean_absolute_error(*AMOUNTS) / 2,
    )
    assert found.row(0) == pytest.approx(right)
    assert ft.evaluate(B, "y", score="prob", top=number(0.25), metrics="recall")["value"].item() == 0.5


@pytest.mark.parametrize("collection", [np.array, pl.Series, set, tuple])
def test_labels_are_any_collection(collection):
    table = ROWS.with_columns(guess=pl.col("tier").shift(fill_value="a"))
    options = {"average": "macro", "labels": collection(["a", "c", "a"])}
    right = pytest.approx(sk.f1_score(table["tier"], table["guess"], average="macro", labels=["a", "c"]))
    assert table.select(ft.f1("tier", "guess", **options)).item() == right
    assert ft.evaluate(table, "tier", estimate="guess", metrics="f1", **options)["value"].item() == right


def test_thousands_of_labels():
    table = pl.select(y=pl.int_range(6_000)).with_columns(p=pl.col("y") // 4 * 4)
    assert table.select(ft.recall("y", "p", average="macro", labels=range(0, 6_000, 2))).item() == 0.5


@pytest.mark.parametrize("labels", [["c"], ["c", "a"]])
@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_labels_choose_the_classes_of_a_ranking_metric(source, average, labels):
    each = [sk.roc_auc_score(ROWS["tier"] == label, ROWS[CLASSES[label]]) for label in labels]
    shares = [(ROWS["tier"] == label).sum() if average == "weighted" else 1 for label in labels]
    right, options = pytest.approx(np.average(each, weights=shares)), {"average": average, "labels": labels}
    assert ft.evaluate(source(ROWS), "tier", score=CLASSES, metrics="roc_auc", **options)["value"].item() == right
    assert ROWS.select(ft.roc_auc("tier", CLASSES, **options)).item() == right


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"average": "macro", "labels": 3}, "Give a list"),
        ({"average": "macro", "labels": [0.5]}, "cannot be a label"),
        ({"average": "macro", "labels": ["d"]}, "no score for 'd'"),
        ({"average": "hand_till", "labels": ["a", "b"]}, "'macro' or 'weighted'"),
    ],
)
def test_labels_that_cannot_be_met(options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        ft.evaluate(ROWS, "tier", score=CLASSES, **options)


def test_a_generator_of_thresholds_serves_every_model():
    found = ft.gain_curve(B, "y", [1 - pl.col("prob"), 1 * pl.col("prob")], thresholds=(i / 2 for i in [1]))
    assert found.filter(threshold=0.5).select("model", "gain").rows() == [("model_1", 0), ("model_2", 1)]


def test_a_half_precision_score_reaches_its_own_value():
    table = pl.DataFrame({"y": [1, 0], "prob": [0.1, 0.05]}).cast({"prob": pl.Float16})
    assert table.select(ft.recall("y", "prob", threshold=0.1)).item() == 1
    assert ft.threshold_metrics(table, "y", "prob", thresholds=[0.1, 1e6])["tp"].to_list() == [1, 0]


def test_an_option_bound_to_none_is_left_out():
    recall = ft.Metric("recall", partial(ft.recall, threshold=None, weight=None), better="higher")
    assert ft.evaluate(B, "y", score="prob", metrics=recall)["value"].item() == 1
