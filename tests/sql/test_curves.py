"""The table macros for curves and threshold grids, against counts made with NumPy and against R."""

from math import inf
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics as sk

from tests.conformance.cases import Case
from tests.conformance.oracles import complete_rows
from tests.conformance.tables import STACKS, tables_of
from tests.sql.bare import query

DATA = Path(__file__).parents[1] / "data"
GIVEN = [0.7, -3.0, 0.3, 0.3, 0.55, 2.0]
pytestmark = pytest.mark.filterwarnings("ignore:invalid value", "ignore:divide by zero")


def check(macro, stack, weight, oracle, options=""):
    """`oracle(y, score, weight)` gives one group's columns. Scores keep their precision."""
    stack, groups = STACKS[stack], []
    for name, table in sorted(tables_of(stack).items()):
        rows = np.array(complete_rows(Case("roc_auc", "event", "score", weight=weight), table), float).reshape(-1, 4)
        _, y, score, w = rows[rows[:, -1] > 0].T
        score = score.astype(np.float32) if stack.schema["score"] == pl.Float32 else score
        groups.append(pl.DataFrame(oracle(y == 1, score, w)).select(pl.lit(name).alias("per"), pl.all().cast(float)))
    found = query(f"FROM {macro}(t, event, score, per := name, weight := {weight or 1}{options})", t=stack)
    assert_frame_equal(found, pl.concat(groups).fill_nan(None), rel_tol=1e-9, abs_tol=1e-12)


def cells(y, score, w, thresholds):
    """A threshold of None flags nothing."""
    flags = [np.zeros_like(y) if cut is None else score >= score.dtype.type(cut) for cut in thresholds]
    return np.array([[w[y & f].sum(), w[~y & f].sum(), w[y & ~f].sum(), w[~y & ~f].sum()] for f in flags]).T


def points(score, given):
    return sorted({float(cut) for cut in (score if given is None else given)})


def shown(thresholds):
    return [inf if cut is None else cut for cut in thresholds]


def option(given):
    return f", thresholds := {given}" if given else ""


EVERY_FORM = pytest.mark.parametrize(
    ("stack", "weight", "given"),
    [
        ("awkward", None, None),
        ("awkward", "weight", None),
        ("awkward", "weight", GIVEN),
        ("unbounded", None, GIVEN),
        ("narrow", "weight", GIVEN),
        ("decimal", "weight", None),
    ],
)


@EVERY_FORM
def test_roc_curve(stack, weight, given):
    def oracle(y, score, w):
        thresholds = [*sorted({-inf, *points(score, given)}), None]
        tp, fp, fn, tn = cells(y, score, w, thresholds)
        return {"threshold": shown(thresholds), "sensitivity": tp / (tp + fn), "specificity": tn / (tn + fp)}

    check("ft_roc_curve", stack, weight, oracle, option(given))


@EVERY_FORM
def test_pr_curve(stack, weight, given):
    def oracle(y, score, w):
        thresholds = [None, *reversed(points(score, given))]
        tp, fp, fn, _ = cells(y, score, w, thresholds)
        return {"threshold": shown(thresholds), "recall": tp / (tp + fn), "precision": [1.0, *(tp / (tp + fp))[1:]]}

    check("ft_pr_curve", stack, weight, oracle, option(given))


@EVERY_FORM
def test_gain_curve(stack, weight, given):
    def oracle(y, score, w):
        thresholds = [None, *reversed(points(score, given))]
        tp, fp, fn, _ = cells(y, score, w, thresholds)
        share, gain = (tp + fp) / w.sum(), tp / (tp + fn)
        return {"threshold": shown(thresholds), "share": share, "gain": gain, "lift": gain / share}

    check("ft_gain_curve", stack, weight, oracle, option(given))


@EVERY_FORM
def test_threshold_metrics(stack, weight, given):
    def oracle(y, score, w):
        thresholds = points([i / 100 for i in range(101)], given)
        tp, fp, fn, tn = cells(y, score, w, thresholds)
        return {"threshold": thresholds, "tp": tp, "fp": fp, "fn": fn, "tn": tn} | {
            "accuracy": (tp + tn) / w.sum(),
            "sensitivity": tp / (tp + fn),
            "specificity": tn / (tn + fp),
            "precision": tp / (tp + fp),
            "f1": 2 * tp / (2 * tp + fp + fn),
        }

    check("ft_threshold_metrics", stack, weight, oracle, option(given))


@pytest.mark.parametrize("stack", ["awkward", "narrow", "decimal"])
def test_decision_curve(stack):
    def oracle(y, score, w):
        thresholds = np.array([i / 100 for i in range(1, 100)])
        tp, fp, fn, tn = cells(y, score, w, thresholds)
        odds = thresholds / (1 - thresholds)
        return {
            "threshold": thresholds,
            "net_benefit": (tp - fp * odds) / w.sum(),
            "treat_all": (tp + fn - (fp + tn) * odds) / w.sum(),
            "treat_none": 0 * odds,
        }

    check("ft_decision_curve", stack, "weight", oracle)


@pytest.mark.parametrize(("stack", "bins"), [("awkward", 10), ("awkward", 3), ("narrow", 10), ("decimal", 10)])
def test_calibration_curve(stack, bins):
    def oracle(y, score, w):
        if not len(y):
            return dict.fromkeys(["bin_start", "bin_end", "predicted", "observed"], np.nan) | {"n": 0}
        place = np.digitize(score, np.array([i / bins for i in range(1, bins)], dtype=score.dtype))
        used = np.unique(place)
        total, predicted, observed = (np.bincount(place, x)[used] for x in (w, w * score, w * y))
        columns = {"predicted": predicted / total, "observed": observed / total, "n": total}
        return {"bin_start": used / bins, "bin_end": (used + 1) / bins} | columns

    check("ft_calibration_curve", stack, "weight", oracle, f", bins := {bins}")


@pytest.mark.parametrize("curve", ["roc", "pr"])
def test_curves_match_yardstick(curve):
    found = query(f"SELECT * EXCLUDE (per) FROM ft_{curve}_curve('{DATA / 'binary_40.csv'}', y, prob)")
    reference = pl.read_csv(DATA / f"binary_40.{curve}.csv", infer_schema=False).cast(pl.Float64)
    assert_frame_equal(found, reference, rel_tol=1e-9, abs_tol=0)


def test_weighted_roc_curve_matches_scikit_learn():
    table = STACKS["awkward"].filter(name="plain")
    found = query("FROM ft_roc_curve(t, event, score, weight := weight)", t=table).reverse().head(-1)
    y, score, weight = table["event", "score", "weight"]
    false_rate, true_rate, thresholds = sk.roc_curve(y, score, sample_weight=weight, drop_intermediate=False)
    np.testing.assert_allclose(found.drop("per"), np.c_[thresholds, true_rate, 1 - false_rate], atol=1e-12)


def test_infinite_scores_rank_normally():
    table = pl.DataFrame({"y": [0, 0, 1, 1], "p": [-inf, 0.0, -0.0, inf]})
    found = query("SELECT threshold, sensitivity, specificity FROM ft_roc_curve(t, y, p)", t=table)
    assert found.rows() == [(-inf, 1, 0), (0, 1, 0.5), (inf, 0.5, 1), (inf, 0, 1)]


@pytest.mark.parametrize("kind", ["DOUBLE", "FLOAT", "DECIMAL(3, 2)", "DECIMAL(38, 30)"])
def test_every_grid_point_flags_the_score_equal_to_it(kind):
    table = pl.DataFrame({"text": [str(i / 100) for i in range(101)]})
    found = query(f"SELECT tp FROM ft_threshold_metrics(t, true, text::{kind})", t=table)
    assert found["tp"].to_list() == list(range(101, 0, -1))


def test_a_threshold_above_every_score():
    table = pl.DataFrame({"y": [1, 0, 1, 0, 0], "p": [0.9, 0.8, 0.6, 0.3, 0.1]})
    found = query("FROM ft_threshold_metrics(t, y, p, thresholds := [0.95])", t=table)
    assert found["tp", "fp", "fn", "tn", "precision"].rows() == [(0, 0, 2, 3, None)]
