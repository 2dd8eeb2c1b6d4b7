"""Small inputs that are easy to get wrong, with values worked out on paper."""

from itertools import permutations
from math import inf, log, nan

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from tests.conformance.cases import Case
from tests.conformance.tables import random_table

Y, SCORE = [1, 0, 1, 0, 0], [0.9, 0.8, 0.6, 0.3, 0.1]
ORDERED = ["roc_auc", "average_precision"]


def test_one_score_for_all_is_chance(engine):
    assert engine.value("roc_auc", [1, 0, 0, 0], [0.4] * 4) == 0.5
    assert engine.value("average_precision", [1, 0, 0, 0], [0.4] * 4) == 0.25


@pytest.mark.parametrize(("weight", "auc"), [(None, 0.75), ("w", 5 / 6)])
def test_tied_scores_are_one_point_in_any_row_order(engine, weight, auc):
    orders = list(permutations([(1, 0.7, 1), (0, 0.7, 2), (1, 0.7, 3), (0, 0.2, 4)]))
    rows = [(name, *row) for name, order in enumerate(orders) for row in order]
    table = pl.DataFrame(rows, schema=["name", "y", "p", "w"], orient="row")
    assert list(engine.by_name(table, Case("roc_auc", "y", "p", weight=weight)).values()) == approx([auc] * 24)


def test_the_direction_is_never_flipped(engine):
    assert engine.value("roc_auc", [0, 0, 1, 1], [0.9, 0.7, 0.4, 0.2]) == 0


@pytest.mark.parametrize("scores", [[41, 43, 42, 44], [-inf, 1e308, -1e308, inf]])
def test_scores_need_not_be_probabilities(engine, scores):
    assert engine.value("roc_auc", [0, 1, 0, 1], scores) == 1


def test_a_group_without_positives_is_null_and_a_null_key_is_a_group(engine):
    table = pl.DataFrame({"name": [None] * 5 + ["b"] * 2, "y": [*Y, 0, 0], "p": [*SCORE, 0.7, 0.2]})
    assert engine.by_name(table, Case("roc_auc", "y", "p")) == {None: approx(5 / 6), "b": None}


@pytest.mark.parametrize("metric", ORDERED)
def test_a_nan_score_or_a_zero_weight_leaves_the_row_out(engine, metric):
    assert engine.value(metric, [*Y, 1], [*SCORE, nan]) == approx(5 / 6)
    assert engine.value(metric, [*Y, 0], [*SCORE, 0.99], [1, 1, 1, 1, 1, 0]) == approx(5 / 6)


@pytest.mark.parametrize(("event", "other"), [(1, -1), ("fraud", "ok"), (2, 1), (0, 1), (False, True)])
def test_any_label_can_be_the_event(engine, event, other):
    assert engine.value("roc_auc", [event if y else other for y in Y], SCORE, positive=event) == approx(5 / 6)


def test_f1_is_zero_when_every_row_is_wrong(engine):
    assert engine.value("f1", [1, 0], [0, 1]) == 0


def test_f_beta_is_f1_by_default(engine):
    assert engine.value("f_beta", [1, 1, 1, 0], [1, 0, 0, 0]) == 0.5


def test_only_true_negatives(engine):
    values = [engine.value(metric, [0, 0, 0], [0, 0, 0]) for metric in ("specificity", "accuracy", "recall", "mcc")]
    assert values == [1, 1, None, None]


def test_a_threshold_above_every_score(engine):
    values = [engine.value(metric, Y, SCORE, threshold=0.95) for metric in ("precision", "recall", "npv")]
    assert values == [None, 0, 0.6]


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Decimal(4, 2), pl.Decimal(38, 30)])
@pytest.mark.parametrize("edge", ["0.3", "0.29", "0.57", "0.58", "0.7"])
def test_a_score_equal_to_the_threshold_is_flagged(engine, edge, dtype):
    assert engine.value("recall", [1, 0], pl.Series([edge, "0.1"]).cast(dtype), threshold=float(edge)) == 1


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Decimal(4, 2), pl.Decimal(38, 30), pl.Decimal(30, 23)])
def test_a_probability_on_an_edge_opens_its_bin(engine, dtype):
    # Alone in their bins, the gaps of alternating sign cannot cancel.
    truth, scores = [i % 2 for i in range(100)], pl.Series([f"0.{i:02}" for i in range(100)]).cast(dtype)
    gaps = [abs(i / 100 - y) for i, y in enumerate(truth)]
    assert engine.value("calibration_error", truth, scores, bins=100) == approx(sum(gaps) / 100)


def test_products_of_large_counts_do_not_overflow(engine):
    cells = pl.DataFrame({"y": [1, 0, 0, 1], "p": [1, 0, 1, 0], "n": [80_000, 80_000, 20_000, 20_000]})
    rows = cells.select(pl.col("y", "p").cast(pl.Int8).repeat_by("n").explode())
    assert engine.value("mcc", rows["y"], rows["p"]) == approx(0.6)
    assert engine.value("mcc", cells["y"], cells["p"], cells["n"].cast(pl.Int32)) == approx(0.6)


def test_a_missing_estimate_leaves_its_truth_out(engine):
    assert engine.value("mse", [1, 2, 3], [3, 4, None]) == 4
    assert engine.value("r2", [1, 2, 3], [3, 4, None]) == -15


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", ["r2", "ccc", "squared_correlation", "rpd", "rpiq", "iic"])
def test_a_large_offset_changes_nothing(engine, metric, weighted):
    y, p, w = random_table(5000, seed=2).select("amount", "forecast", "weight")
    w = w if weighted else None
    assert engine.value(metric, y + 1e9, p + 1e9, w) == approx(engine.value(metric, y, p, w), abs=1e-6)


def test_predicting_the_majority(engine):
    truth, estimate = [1] * 33 + [0] * 967, [0] * 1000
    values = [engine.value(metric, truth, estimate) for metric in ("accuracy", "sensitivity", "specificity")]
    assert values == [approx(0.967), 0, 1]


def test_a_certain_and_wrong_forecast_has_a_finite_loss(engine):
    assert engine.value("log_loss", [1, 0], [0.0, 1.0]) == approx(52 * log(2))


def test_an_average_covers_the_classes_of_its_own_group(engine):
    table = pl.DataFrame({"name": [1, 1, 2, 2], "y": ["a", "b", "a", "c"], "p": ["a", "b", "a", "a"]})
    assert engine.by_name(table, Case("f1", "y", "p", {"average": "macro"})) == approx({1: 1, 2: 1 / 3})


def test_labels_are_compared_as_written(engine):
    assert engine.value("accuracy", ["1", "a", "it's", ""], ["01", "A", "it's", ""]) == 0.5
    assert engine.value("recall", ["1", "01"], ["1", "1"], average="macro") == 0.5
    assert engine.value("recall", [2**60, 2**60 + 1], [2**60, 2**60], average="macro") == 0.5


def test_numeric_labels_match_across_types(engine):
    assert engine.value("kappa", pl.Series([1, 2, 3], dtype=pl.UInt8), [1.0, 2.0, 3.0]) == 1
    assert engine.value("mcc", [True, False], [1, 0]) == 1


def test_dates_are_labels(engine):
    days = pl.Series([1, 2, 3, 1, 2, 2]).cast(pl.Date)
    assert engine.value("balanced_accuracy", days[:3], days[3:]) == approx(2 / 3)


def test_unsigned_and_extreme_integers_do_not_wrap(engine):
    assert engine.value("bias", pl.Series([5], dtype=pl.UInt64), pl.Series([3], dtype=pl.UInt64)) == -2
    assert engine.value("mae", [-(2**63)], [2**63 - 1]) == 2.0**64


@pytest.mark.parametrize("scale", [1e-100, 1e100])
@pytest.mark.parametrize("metric", ["r2", "ccc", "squared_correlation", "iic"])
def test_the_unit_of_measure_changes_nothing(engine, metric, scale):
    y, p = random_table(20, seed=2).select("amount", "forecast")
    assert engine.value(metric, y * scale, p * scale) == approx(engine.value(metric, y, p))


@pytest.mark.parametrize("metric", ["r2", "ccc", "squared_correlation"])
def test_overflow_gives_null(engine, metric):
    assert engine.value(metric, [1e200, -1e200, 0], [-1e200, 1e200, 5]) is None


@pytest.mark.parametrize("metric", ["rmse", "median_ae", "f1", "mcc", "brier", "calibration_error", "roc_auc"])
def test_a_column_of_untyped_nulls_gives_null(engine, metric):
    assert engine.value(metric, [1, 0], [None, None]) is None
    assert engine.value(metric, [None, None], [1, 0]) is None


@pytest.mark.parametrize("weight", [None, [3.0, 1e-3, 2.0, 5.0, 0.5, 7.0, 1.0, 4.0]])
def test_auc_orders_scores_of_either_sign_and_ties_both_zeros(engine, weight):
    truth, score = [1, 0, 1, 0, 1, 0, 1, 0], [-0.0, 0.0, -1.0, -2.0, -5e-324, 5e-324, inf, -inf]
    rows = list(zip(truth, score, weight or [1] * 8, strict=True))
    pairs = [(v * w, (a > b) + (a == b) / 2) for y, a, v in rows if y for z, b, w in rows if not z]
    expected = sum(amount * won for amount, won in pairs) / sum(amount for amount, _ in pairs)
    assert engine.value("roc_auc", truth, score, weight) == approx(expected, rel=1e-12)
