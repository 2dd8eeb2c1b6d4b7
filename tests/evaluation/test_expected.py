"""`expected_metrics`, and `top_n`, which is how it is usually cut."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

import frametune as ft
from tests.evaluation.tables import CLASSES, in_group, scored, values

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")
REGIONS = ("east", "west", None)


def highest(scores, most):
    """Whether each is among so many, with every score that ties with it."""
    return np.array([(scores >= score).sum() <= most for score in scores])


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("cut", [{}, {"threshold": 0.3}, {"top_n": 21}], ids=str)
def test_each_row_is_both_outcomes(source, cut, weight):
    table = scored(300, digits=2).drop("y")
    partial_auc = ft.Metric("partial", partial(ft.roc_auc, max_fpr=0.2), "higher")
    metrics = ["roc_auc", "average_precision", partial_auc, "precision", "mcc", "prevalence"]
    options = {"probability": "p_a", "metrics": metrics, "by": "region", "weight": weight}
    found = ft.expected_metrics(source(table), "prob", **options, **cut)
    assert found.columns == ["region", "metric", "value", "n"]
    for region in REGIONS:
        score, chance, w = in_group(table, region)["prob", "p_a", "w"].to_numpy().T
        flagged = highest(score, 21) if "top_n" in cut else score >= cut.get("threshold", 0.5)
        y, w = np.repeat([1, 0], len(w)), (np.array([chance, 1 - chance]) * (w if weight else 1)).ravel()
        of_scores = [sk.roc_auc_score, sk.average_precision_score, partial(sk.roc_auc_score, max_fpr=0.2)]
        right = [metric(y, np.tile(score, 2), sample_weight=w) for metric in of_scores]
        right += [
            metric(y, np.tile(flagged, 2), sample_weight=w) for metric in (sk.precision_score, sk.matthews_corrcoef)
        ]
        assert in_group(found, region)["value"].to_list() == pytest.approx([*right, np.average(y, weights=w)], rel=1e-9)
        assert set(in_group(found, region)["n"]) == {len(score)}


def test_after_calibration_it_lands_near_the_truth_of_the_other_half():
    x, y = make_classification(62_000, n_informative=5, n_redundant=12, weights=[0.85], flip_y=0.05, random_state=0)
    table = pl.DataFrame({"y": y, "score": GaussianNB().fit(x[:2000], y[:2000]).predict_proba(x)[:, 1]})
    first, second = table[2000:32_000], table[32_000:]
    options = {"metrics": ["roc_auc", "average_precision", "precision", "recall", "f1", "prevalence"], "top": 0.1}
    true = ft.evaluate(second, "y", score="score", **options)["value"]
    calibrated = ft.calibrate(first, "y", "score").expr("score")
    # The widest standard error is that of precision in two samples of 3,000 flagged rows: at most 0.013.
    assert (ft.expected_metrics(second, "score", probability=calibrated, **options)["value"] - true).abs().max() < 0.026
    assert (ft.expected_metrics(second, "score", **options)["value"] - true).abs().max() > 0.1


def test_defaults_several_models_and_rows_left_out():
    table = pl.DataFrame({"prob": [1.0, 0.6, 0.0, None], "points": [1, 30, 20, 5]})
    with pytest.warns(ft.FrametuneWarning, match="Left out 1 of 4 rows"):
        found = values(ft.expected_metrics(table, "prob"))
    assert " ".join(found) == "roc_auc average_precision accuracy sensitivity specificity precision f1"
    assert found["accuracy"] == pytest.approx(2.6 / 3)
    both = ft.expected_metrics(table[:3], ["prob", "points"], probability="prob", top_n=1, metrics="precision")
    assert both.rows() == [("prob", "precision", 1, 3), ("points", "precision", 0.6, 3)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"score": "amount"}, "'amount' holds .*Give probability="),
        ({"probability": pl.col("prob") * 2}, "The probability holds"),
        ({"probability": "tier"}, "holds text"),
        ({"score": pl.col("prob") + 2, "probability": "prob", "metrics": "f1"}, "one of 400 such rows.*threshold="),
        ({"score": ["prob", "p_a"]}, "the same probabilities"),
        ({"score": CLASSES}, "one event"),
        ({"metrics": "rmse"}, "compares numbers"),
        ({"top": 0.1, "top_n": 5}, "top and top_n both"),
        *(({"top_n": most}, "top_n must be a whole number") for most in (-1, 0.1, True, "5")),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(ft.FrametuneError, match=message):
        ft.expected_metrics(scored(), **{"score": "prob"} | arguments)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("most", [20, 0, 1, 1000])
def test_top_n_counts_rows_whatever_their_weights(source, most, weight):
    table, options = scored(300, digits=2), {"top_n": most, "by": "region", "weight": weight}
    cells = ft.confusion_matrix(source(table), "y", score="prob", **options)
    best = ft.best_threshold(source(table), "y", "prob", **options)
    for region in REGIONS:
        y, score, w = in_group(table, region)["y", "prob", "w"].to_numpy().T
        right = sk.confusion_matrix(y, highest(score, most), sample_weight=w if weight else None).ravel().tolist()
        assert in_group(cells, region)["n"].to_list() == right
        assert list(in_group(best, region)["tn", "fp", "fn", "tp"].row()) == right
        assert (score >= in_group(best, region)["threshold"].item()).sum() <= most


def test_top_n_goes_wherever_top_does():
    table = scored(digits=12).with_columns(prob=pl.when(region="west").then("p_b").otherwise("prob"))
    for call in (
        partial(ft.evaluate, score="prob", ci=0.9, resamples=20),
        partial(ft.compare, score=["p_a", "prob"], metrics="precision", resamples=20),
        partial(ft.weak_slices, score="prob", over="region", metric="accuracy", fdr=0.5),
        partial(ft.best_threshold, score="prob", maximize="f1"),
    ):
        found = call(table, "y", top_n=100)
        assert found.height
        assert found.equals(call(table, "y", top=0.25))
