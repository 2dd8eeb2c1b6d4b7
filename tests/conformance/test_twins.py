"""Each table macro gives its Python function's columns, rows, row order and defaults."""

from math import inf

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import frametune as ft
from tests.conformance.tables import CLASS_SCORES, STACKS
from tests.sql.bare import literal, query

pytestmark = pytest.mark.filterwarnings("ignore::frametune.FrametuneWarning")
WEIGHTS = pytest.mark.parametrize("weight", [None, "weight"])
GIVEN = {"thresholds": [0.7, 0.3, 0.3, 0.0, 0.55]}
ENDS = {"thresholds": [-inf, 0.5, inf]}


def assert_twins(macro, columns, function, stack, weight, **options):
    """One group has a null key. Python's counts are integers where SQL's weights are doubles."""
    table = STACKS[stack].with_columns(pl.col("name").replace("ties", None))
    named = "".join(f", {name} := {literal(value)}" for name, value in options.items())
    found = query(f"FROM ft_{macro}(t, {columns}, per := name, weight := {weight or 1}{named})", t=table)
    right = function(table, by="name", weight=weight, **options)
    right = right.drop("n_positive", strict=False) if "metric" in right.columns else right
    found, right = (frame.cast({pl.Categorical: pl.String}) for frame in (found.rename({"per": "name"}), right))
    assert_frame_equal(found, right, check_dtypes=False, rel_tol=1e-9, abs_tol=1e-12)


@WEIGHTS
@pytest.mark.parametrize(
    ("name", "stack", "options"),
    [
        *(
            (name, stack, options)
            for name in ("roc_curve", "pr_curve", "gain_curve", "threshold_metrics", "decision_curve")
            for stack, options in [("awkward", {}), ("awkward", GIVEN), ("narrow", {})]
        ),
        *((name, "unbounded", {}) for name in ("roc_curve", "pr_curve", "gain_curve")),
        *((name, "unbounded", ENDS) for name in ("roc_curve", "pr_curve", "gain_curve", "threshold_metrics")),
        ("threshold_metrics", "unbounded", GIVEN),
        *(("score_bands", stack, {}) for stack in STACKS),
        *(("score_bands", stack, {"bands": GIVEN["thresholds"]}) for stack in STACKS),
        ("score_bands", "unbounded", {"bands": 1}),
        ("calibration_curve", "awkward", {"bins": 7, "binning": "quantile"}),
        ("calibration_curve", "awkward", {}),
        ("calibration_curve", "narrow", {"bins": 5}),
    ],
)
def test_curves(name, stack, options, weight):
    def function(table, **options):
        return getattr(ft, name)(table, "event", "score", **options)

    assert_twins(name, "event, score", function, stack, weight, **options)


@WEIGHTS
@pytest.mark.parametrize(
    ("stack", "options"),
    [
        ("awkward", {}),
        ("narrow", {"threshold": 0.7}),
        ("unbounded", {}),
        ("unbounded", {"threshold": 2}),
        ("unbounded", {"metrics": ["prevalence"]}),
    ],
)
def test_binary_metrics(stack, options, weight):
    def function(table, **options):
        return ft.evaluate(table, "event", score="score", **options)

    assert_twins("binary_metrics", "event, score", function, stack, weight, **options)


@WEIGHTS
@pytest.mark.parametrize(("truth", "estimate"), [("tier", "guess"), ("event", "flag")])
def test_confusion_matrix(truth, estimate, weight):
    def function(table, **options):
        return ft.confusion_matrix(table, truth, estimate=estimate, **options)

    assert_twins("confusion_matrix", f"{truth}, {estimate}", function, "awkward", weight)


@pytest.mark.parametrize(("weights", "right"), [([1, 0], [1, 0, 0, 0]), ([0, 0], [0, 0, 0, 0])])
def test_a_label_of_weight_zero_keeps_its_cells(weights, right):
    table = pl.DataFrame({"y": ["a", "b"], "w": weights})
    assert query("FROM ft_confusion_matrix(t, y, y, weight := w)", t=table)["n"].to_list() == right
    assert ft.confusion_matrix(table, "y", estimate="y", weight="w")["n"].to_list() == right


@WEIGHTS
def test_class_metrics(weight):
    def function(table, **options):
        return ft.evaluate(table, "tier", estimate="guess", average="none", **options)

    assert_twins("class_metrics", "tier, guess", function, "awkward", weight)


@WEIGHTS
@pytest.mark.parametrize("options", [{}, {"average": "weighted"}])
def test_multiclass_roc_auc(options, weight):
    def function(table, **options):
        return ft.evaluate(table, "tier", score=CLASS_SCORES, metrics="roc_auc", **options)

    assert_twins(
        "multiclass_roc_auc", "tier, MAP {'a': p_a, 'b': p_b, 'c': p_c}", function, "awkward", weight, **options
    )


@pytest.mark.parametrize("name", ["roc_curve", "pr_curve"])
def test_a_curve_per_class_is_each_class_against_the_rest(name):
    table = STACKS["awkward"].filter(name="ties")
    each = [
        query(f"SELECT '{k}' AS class, * EXCLUDE (per) FROM ft_{name}(t, tier = '{k}', p_{k})", t=table) for k in "abc"
    ]
    assert_frame_equal(pl.concat(each), getattr(ft, name)(table, "tier", CLASS_SCORES), rel_tol=1e-9)
