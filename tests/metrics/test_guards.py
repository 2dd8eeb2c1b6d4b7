"""Input that would give a wrong number is an error, from bare expressions and macros alike."""

from math import inf

import duckdb
import polars as pl
import pytest

import frametune as ft
from tests.conformance.cases import CASES, Case
from tests.conformance.tables import STACKS
from tests.inside import CATALOGUE, Family, metrics_of
from tests.sql.bare import query

Y, SCORE = [1, 0, 1, 0, 0], [0.9, 0.8, 0.6, 0.3, 0.1]
TABLE = STACKS["awkward"].filter(pl.col("name").is_in(["plain", "ties"]))


def spoiled(column, value):
    return TABLE.with_columns(pl.when(pl.int_range(pl.len()) == 7).then(value).otherwise(column).alias(column))


@pytest.mark.parametrize("metric", CATALOGUE)
def test_one_negative_weight_in_one_group(engine, metric):
    with engine.refusal("negative"):
        engine.by_name(spoiled("weight", -1), CASES[metric][1])


@pytest.mark.parametrize("metric", ["rmse", "f1", "brier", "roc_auc"])
def test_weights_are_finite_numbers(engine, metric):
    with engine.refusal("finite"):
        engine.value(metric, [1, 0], [1, 0], [1.0, inf])
    with engine.refusal("number"):
        engine.value(metric, [1, 0], [1, 0], ["1", "2"])


@pytest.mark.parametrize("metric", metrics_of(Family.REGRESSION))
def test_an_infinite_estimate(engine, metric):
    with engine.refusal("finite"):
        engine.whole(spoiled("forecast", inf), CASES[metric][0])


@pytest.mark.parametrize("metric", metrics_of(Family.LABELS))
def test_probabilities_passed_as_labels(engine, metric):
    with engine.refusal("threshold"):
        engine.value(metric, Y, SCORE)


def test_probabilities_passed_as_labels_to_an_average(engine):
    with engine.refusal("threshold"):
        engine.value("f1", Y, SCORE, average="macro")


@pytest.mark.parametrize("bad", [-0.01, 1.01, inf])
@pytest.mark.parametrize("metric", metrics_of(Family.PROBABILITY))
def test_a_probability_outside_zero_to_one(engine, metric, bad):
    with engine.refusal("probabilities"):
        engine.value(metric, Y, [*SCORE[:-1], bad])


@pytest.mark.parametrize("labels", [("fraud", "ok"), (2, 1), ("1", "0")])
@pytest.mark.parametrize("metric", ["roc_auc", "log_loss", "f1", "prevalence"])
def test_the_event_is_never_guessed(engine, metric, labels):
    truth = [labels[1 - y] for y in Y]
    with engine.refusal("Say which"):
        engine.value(metric, truth, truth if metric == "f1" else SCORE)


@pytest.mark.parametrize(
    ("truth", "listed"),
    [(["ok", "fraud", "?"], "fraud, ok"), ([2, 1, 0], "1, 2"), ([0, -1, 1], "-1, 0"), ([3.0, 0.0, 1.0], "0.0, 3.0")],
)
@pytest.mark.parametrize("keys", [[], ["g"]])
@pytest.mark.parametrize("lazy", [False, True])
def test_an_expression_lists_the_labels_of_the_complete_rows(truth, listed, keys, lazy):
    table, auc = pl.DataFrame({"y": truth, "p": [0.2, 0.4, None], "g": 1}), ft.roc_auc("y", "p")
    table = table.lazy() if lazy else table
    with pytest.raises(pl.exceptions.PolarsError, match=f"frametune: Column 'y' holds {listed} as"):
        (table.group_by(keys).agg(auc) if keys else table.select(auc)).lazy().collect()


def test_signs_need_no_positive_in_polars_but_a_condition_in_sql():
    table = pl.DataFrame({"y": [2 * y - 1 for y in Y], "p": SCORE})
    assert table.select(ft.roc_auc("y", "p")).item() == pytest.approx(5 / 6)
    with pytest.raises(duckdb.Error, match=r"frametune: truth holds -1.*y = 1"):
        query("SELECT ft_roc_auc(y, p) FROM t", t=table)


def test_truth_and_score_swapped(engine):
    with engine.refusal("holds 0"):
        engine.value("roc_auc", SCORE, Y)


@pytest.mark.parametrize("metric", ["rmse", "brier", "roc_auc"])
def test_text_where_numbers_are_needed(engine, metric):
    with engine.refusal("number"):
        engine.value(metric, [1, 0], ["1", "0"])


@pytest.mark.parametrize("metric", ["accuracy", "kappa"])
def test_labels_of_different_kinds(engine, metric):
    with engine.refusal("label"):
        engine.value(metric, ["yes", "no"], [1, 0])


def test_a_class_without_a_score(engine):
    with engine.refusal("holds c"):
        engine.whole(TABLE, Case("log_loss", "tier", {"a": "p_a", "b": "p_b"}))


def test_time_repeated_within_a_series(engine):
    with engine.refusal("tells the series apart"):
        engine.whole(TABLE, Case("mase", "amount", "forecast", {"time": "tier"}))


@pytest.mark.parametrize(
    ("metric", "truth", "estimate", "options"),
    [
        ("rmsle", -1, 1, {}),
        ("rmsle", 1, -2, {}),
        ("tweedie_deviance", 1, 0, {"power": 1}),
        ("tweedie_deviance", -1, 1, {"power": 1.5}),
        ("tweedie_deviance", 0, 1, {"power": 2}),
    ],
)
def test_values_outside_a_metrics_domain(engine, metric, truth, estimate, options):
    with engine.refusal(metric):
        engine.value(metric, [1, truth], [1, estimate], **options)


def test_a_row_that_is_left_out_is_not_checked(engine):
    assert engine.value("brier", [1, None, 7], [0.5, 9.0, None], [1, -1, 1]) == 0.25


@pytest.mark.parametrize(
    ("metric", "options", "named"),
    [
        ("f_beta", {"beta": 0}, "beta"),
        ("f1", {"average": "mean"}, "average"),
        ("f1", {"labels": [1]}, "labels"),
        ("huber_loss", {"delta": -1}, "delta"),
        ("pseudo_huber_loss", {"delta": 0}, "delta"),
        ("pinball_loss", {"quantile": 90}, "quantile"),
        ("tweedie_deviance", {"power": 0.5}, "power"),
        ("calibration_error", {"bins": 0}, "bins"),
        ("calibration_error", {"bins": 2.5}, "bins"),
        ("calibration_error", {"binning": "uniform"}, "binning"),
        ("roc_auc", {"max_fpr": 0}, "max_fpr"),
        ("roc_auc", {"max_fpr": 5}, "max_fpr"),
        ("mase", {}, "naive_mae"),
        ("mase", {"time": "y", "naive_mae": 1}, "naive_mae"),
        ("mase", {"naive_mae": 0}, "naive_mae"),
        ("mase", {"time": "y", "period": 0}, "period"),
    ],
)
def test_a_bad_option_is_named(engine, metric, options, named):
    with pytest.raises((ft.FrametuneError, duckdb.Error), match=f"^(?!Binder).*{named}"):
        engine.value(metric, [1, 0], [1, 1], **options)
