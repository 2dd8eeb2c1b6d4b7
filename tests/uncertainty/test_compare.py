from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import frametune as ft
from tests.evaluation.tables import CLASSES, DATA, scored

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning", "error::RuntimeWarning")

CHURN = pl.read_csv(DATA / "binary_600.csv")
MODELS = {"score": ["score_a", "score_b"], "positive": "yes"}


def test_the_paired_delong_test_matches_the_reference(source):
    reference = dict(pl.read_csv(DATA / "binary_600.delong.csv").iter_rows())
    [found] = ft.compare(source(CHURN), "churn", metrics="roc_auc", **MODELS).to_dicts()
    expected = {
        "model": "score_b",
        "baseline": "score_a",
        "metric": "roc_auc",
        "value": reference["auc_a"] + reference["b_minus_a"],
        "baseline_value": reference["auc_a"],
        "difference": reference["b_minus_a"],
        "lower": reference["b_minus_a_lower"],
        "upper": reference["b_minus_a_upper"],
        "p_value": reference["p_value"],
        "n": 600,
    }
    assert list(found) == list(expected)
    assert found == pytest.approx(expected, abs=1e-9)


def test_a_difference_of_means_agrees_with_the_paired_t_test():
    a, b = np.random.default_rng(3).normal([[0], [0.1]], size=(2, 500))
    data = pl.DataFrame({"y": 0.0, "a": a, "b": b})
    found = ft.compare(data, "y", estimate=["a", "b"], metrics="bias", resamples=20_000).row(0, named=True)
    expected = stats.ttest_rel(b, a)
    assert (found["lower"], found["upper"]) == pytest.approx(tuple(expected.confidence_interval()), abs=0.005)
    assert found["p_value"] == pytest.approx(expected.pvalue, rel=0.15)


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
def test_the_p_value_is_small_just_when_the_interval_leaves_out_zero(level):
    found = ft.compare(CHURN, "churn", by=pl.int_range(pl.len()) % 10, ci=level, resamples=100, **MODELS)
    found = found.drop_nulls("p_value").with_columns(excludes=(pl.col("lower") > 1e-12) | (pl.col("upper") < -1e-12))
    assert found.height > 70
    assert found["excludes"].to_list() == (found["p_value"] < 1 - level).to_list()


def test_only_rows_that_every_model_scored_are_used():
    gaps = CHURN.with_columns(third=pl.when(pl.col("segment") != "south").then(1 - pl.col("score_b")))
    options = {"score": ["score_a", "score_b", "third"], "positive": "yes", "metrics": ["roc_auc", "brier"]}
    with pytest.warns(ft.FrametuneWarning, match="Left out"):
        found = ft.compare(gaps, "churn", **options)
    assert_frame_equal(found, ft.compare(gaps.drop_nulls("third").reverse(), "churn", **options))
    assert found["model"].to_list() == ["score_b", "score_b", "third", "third"]
    assert found["p_value"][2:].max() < 1e-6


@pytest.mark.parametrize("weight", [None, "weight"])
def test_a_model_does_not_differ_from_itself(weight):
    same = ["score_a", pl.col("score_a").alias("copy")]
    found = ft.compare(CHURN, "churn", score=same, positive="yes", weight=weight, resamples=50)
    np.testing.assert_allclose(
        found["difference", "lower", "upper", "p_value"].to_numpy(), [[0, 0, 0, 1]] * 9, atol=1e-12
    )


def test_groups_periods_and_classes_hold_the_values_of_evaluate():
    data = scored().with_columns(day=pl.lit(date(2024, 1, 1)) + pl.duration(days=pl.int_range(pl.len()) % 60))
    swapped = {**CLASSES, "a": "p_b", "b": "p_a"}
    options = {"score": [CLASSES, swapped], "average": "none", "by": "y", "time": "day", "every": "1mo", "weight": "w"}
    found, values = ft.compare(data, "tier", resamples=50, **options), ft.evaluate(data, "tier", **options)
    assert found.columns[:6] == ["y", "period", "model", "class", "baseline", "metric"]
    assert_frame_equal(found.select(values.columns), values.filter(model="model_2"))
    assert found["baseline_value"].to_list() == pytest.approx(values.filter(model="model_1")["value"].to_list())
    f1 = found.filter(metric="f1")
    assert (f1["lower"] < f1["upper"]).to_list() == (f1["class"] != "c").to_list()  # only a and b were swapped
