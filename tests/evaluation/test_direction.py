"""A score that runs the wrong way gets the same advice everywhere, and no other score gets it."""

import warnings

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import frametune as ft
from tests.evaluation.tables import CLASSES, scored

TABLE = scored().with_columns(points=700 - 200 * pl.col("prob"), other=1 - pl.col("prob"))
CALLS = {
    "ranking": lambda data, score, db, **more: ft.evaluate(data, "y", score=score, metrics="ks", **more),
    "best": lambda data, score, db, **more: ft.best_threshold(data, "y", score, maximize="j_index", **more),
    "unmet": lambda data, score, db, **more: ft.best_threshold(data, "y", score, top=1, at_least={"f1": 2}, **more),
    "fine": lambda data, score, db, **more: ft.threshold_metrics(data, "y", score, thresholds=range(500, 700), **more),
    "coarse": lambda data, score, db, **more: ft.threshold_metrics(data, "y", score, thresholds=[600], **more),
    "beside": lambda data, score, db, **more: ft.threshold_metrics(data, "y", score, thresholds=[9e9], **more),
    "record": lambda data, score, db, **more: ft.record(data, "y", score=score, db=db, name="a", **more),
    "record f1": lambda data, score, db, **more: ft.record(
        data, "y", score=score, db=db, name="a", metrics="f1", threshold=600, **more
    ),
}


def advice(call, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments, **options)
    return [str(each.message) for each in caught if "clearly below" in str(each.message)]


@pytest.mark.parametrize("call", CALLS.values(), ids=list(CALLS))
def test_the_advice_is_that_of_evaluate(call, source, tmp_path):
    options = {"by": "region", "weight": "w"}
    [expected] = advice(ft.evaluate, TABLE, "y", score=["prob", "points", "other"], **options)
    assert "for 'points'" in expected
    assert advice(call, source(TABLE), ["prob", "points", "other"], tmp_path / "r.duckdb", **options) == [expected]


@pytest.mark.parametrize("call", CALLS.values(), ids=list(CALLS))
def test_the_advice_quotes_the_exact_auc_and_spares_a_good_score(call, tmp_path):
    [message] = advice(call, TABLE, "points", tmp_path / "1.duckdb")
    assert f"({roc_auc_score(TABLE['y'], TABLE['points']):.3f})" in message
    assert not advice(call, TABLE, 1200 - pl.col("points"), tmp_path / "2.duckdb")


@pytest.mark.parametrize("name", ["ranking", "best", "coarse"])
def test_noise_raises_no_alarm_however_uneven_its_weights(name):
    rng, n = np.random.default_rng(0), 20_000
    noise = pl.DataFrame({"y": rng.random(n) < 0.3, "s": rng.normal(600, 50, n), "w": rng.lognormal(0, 2.5, n)})
    assert not advice(CALLS[name], noise, "s", None, by=pl.int_range(n) % 50, weight="w")


def test_swapped_scores_of_classes_name_the_class():
    swapped = CLASSES | {"b": "p_c", "c": "p_b"}
    [message] = advice(ft.evaluate, TABLE, "tier", score=swapped)
    assert "of class 'b'" in message
    assert advice(ft.threshold_metrics, TABLE, "tier", swapped) == [message]
