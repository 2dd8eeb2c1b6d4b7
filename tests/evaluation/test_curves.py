from functools import partial
from math import inf

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import frametune as ft
from tests.evaluation.tables import CLASSES, DATA, B, in_group, scored

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")
close = partial(pytest.approx, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("kind", ["roc", "pr"])
def test_the_textbook_curves(source, kind):
    curve = getattr(ft, f"{kind}_curve")(source(pl.read_csv(DATA / "binary_40.csv")), "y", "prob")
    expected = pl.read_csv(DATA / f"binary_40.{kind}.csv", infer_schema=False).cast(pl.Float64)
    assert_frame_equal(curve, expected, rel_tol=1e-9)


@pytest.mark.parametrize("weight", [None, "w"])
def test_curves_by_group_match_scikit_learn(source, weight):
    data = scored(digits=2)
    roc, pr, gain = (
        f(source(data), "y", "prob", by="region", weight=weight) for f in (ft.roc_curve, ft.pr_curve, ft.gain_curve)
    )
    for region in ("east", "west", None):
        rows = in_group(data, region)
        w = rows[weight].to_numpy() if weight else np.ones(rows.height)
        fpr, tpr, cuts = sk.roc_curve(rows["y"], rows["prob"], sample_weight=w, drop_intermediate=False)
        assert in_group(roc, region).drop("region").to_numpy()[:0:-1] == close(np.column_stack([cuts, tpr, 1 - fpr]))
        precision, recall, _ = sk.precision_recall_curve(rows["y"], rows["prob"], sample_weight=w)
        assert in_group(pr, region).select("recall", "precision").to_numpy()[::-1] == close(
            np.column_stack([recall, precision])
        )
        share = np.array([w[rows["prob"].to_numpy() >= cut].sum() / w.sum() for cut in cuts])
        expected = np.column_stack([share, tpr])
        assert in_group(gain, region).select("share", "gain").to_numpy() == close(expected)
        assert in_group(gain, region)["lift"].to_list() == [None, *map(close, tpr[1:] / share[1:])]


def test_a_curve_on_a_grid_keeps_its_ends():
    assert ft.roc_curve(B, "y", "prob", thresholds=[0.7, -inf, inf, 0.7]).rows() == [
        (-inf, 1, 0),
        (0.7, 0.5, close(2 / 3)),
        (inf, 0, 1),
    ]


def test_a_group_without_positives_has_null_rates():
    assert ft.roc_curve(B.filter(y=0).head(1), "y", "prob").rows() == [(-inf, None, 0), (0.8, None, 0), (inf, None, 1)]


def test_a_curve_for_each_class(source):
    data = scored()
    curves = ft.roc_curve(source(data), "tier", CLASSES)
    for label, name in CLASSES.items():
        curve = curves.filter(pl.col("class") == label)
        area = sk.auc(1 - curve["specificity"], curve["sensitivity"])
        assert area == close(sk.roc_auc_score(data["tier"] == label, data[name]))


def test_calibration_matches_scikit_learn(source):
    data = scored(digits=9)
    observed, predicted = calibration_curve(data["y"], data["prob"], n_bins=7)
    curve = ft.calibration_curve(source(data), "y", "prob", bins=7)
    assert curve.select("predicted", "observed").to_numpy() == close(np.column_stack([predicted, observed]))
    assert curve["n"].to_list() == np.histogram(data["prob"], 7, (0, 1))[0].tolist()


def test_net_benefit():
    assert ft.decision_curve(B, "y", "prob", thresholds=[0.2, 0.75]).rows() == [
        close((0.2, (2 - 2 / 4) / 5, (2 - 3 / 4) / 5, 0)),
        close((0.75, (1 - 3) / 5, (2 - 9) / 5, 0)),
    ]


@pytest.mark.parametrize("weight", [None, "w"])
def test_confusion_matrix_matches_scikit_learn(source, weight):
    data = scored().with_columns(pred=pl.col("tier").shift(fill_value="d"))
    result = ft.confusion_matrix(source(data), "tier", estimate="pred", by="region", weight=weight)
    for region in ("east", "west", None):
        rows = in_group(data, region)
        expected = sk.confusion_matrix(
            rows["tier"], rows["pred"], labels=list("abcd"), sample_weight=rows[weight] if weight else None
        )
        assert in_group(result, region)["n"].to_list() == close(expected.ravel().tolist())


@pytest.mark.parametrize(
    ("truth", "given", "expected"),
    [
        ([0, 0, 0], {"estimate": [0, 0, 0]}, [(0, 0, 3), (0, 1, 0), (1, 0, 0), (1, 1, 0)]),
        ([-1, 1, 1], {"score": [0.1, 0.2, 0.9]}, [(-1, -1, 1), (-1, 1, 0), (1, -1, 1), (1, 1, 1)]),
        ([0, 1, 1], {"estimate": [False, False, True]}, [(0, 0, 1), (0, 1, 0), (1, 0, 1), (1, 1, 1)]),
        ([False, True], {"estimate": [1, 1]}, [(False, False, 0), (False, True, 1), (True, False, 0), (True, True, 1)]),
    ],
)
def test_a_binary_matrix_has_four_cells(truth, given, expected):
    assert ft.confusion_matrix(pl.DataFrame({"y": truth, **given}), "y", **{k: k for k in given}).rows() == expected


def test_a_matrix_keeps_two_labels_and_the_order_of_an_enum():
    data = B.with_columns(y=pl.col("y").replace_strict({1: "fraud", 0: "ok"}).cast(pl.Enum(["ok", "fraud"])))
    cells = ft.confusion_matrix(data, "y", score="prob", positive="fraud", top=0.4)
    assert cells.rows() == [("ok", "ok", 2), ("ok", "fraud", 1), ("fraud", "ok", 1), ("fraud", "fraud", 1)]


def test_one_class_against_the_rest_is_true_or_false():
    data = pl.DataFrame({"y": list("abc"), "p": list("aab")})
    assert ft.confusion_matrix(data, "y", estimate="p", positive="a")["n"].to_list() == [1, 1, 0, 1]
