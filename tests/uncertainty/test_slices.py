from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics as oracle

import frametune as ft
from frametune.uncertainty.weakness import Reference

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def table(rows=3_000, seed=0):
    """Scores are calibrated and errors alike everywhere."""
    rng = np.random.default_rng(seed)
    prob = rng.beta(0.6, 1.2, rows)
    return pl.DataFrame(
        {
            "shop": rng.choice(list("abcde"), rows),
            "plan": rng.choice(["free", "paid", "team"], rows),
            "age": rng.integers(20, 60, rows),
            "y": rng.random(rows) < prob,
            "prob": prob,
            "guess": rng.random(rows),
            "amount": rng.normal(size=rows),
            "forecast": 0.0,
            "w": rng.choice([0, 0.5, 2], rows),
        }
    )


def spoilt(data, where):
    return data.with_columns(
        prob=pl.when(where).then("guess").otherwise("prob"), amount=pl.col("amount") * (1 + 2 * where.cast(pl.Int8))
    )


def errors(data, **options):
    return ft.weak_slices(data, "amount", **{"estimate": "forecast", "metric": "mae", **options})


def test_a_planted_slice_is_found_with_its_exact_values(source):
    data = spoilt(table(), pl.col("shop") == "c")
    [found] = ft.weak_slices(source(data), "y", score="prob", over=["shop", "plan", "age"], weight="w").to_dicts()
    value, overall = (
        oracle.roc_auc_score(x["y"], x["prob"], sample_weight=x["w"]) for x in (data.filter(shop="c"), data)
    )
    expected = {"slice": "shop = c", "column": "shop", "level": "c", "column_2": None, "level_2": None}
    expected |= {"metric": "roc_auc", "value": value, "overall": overall, "difference": value - overall}
    expected |= {"n": data.filter(shop="c").height, "p_value": 0, "q_value": 0}
    assert list(found) == list(expected)
    assert found == pytest.approx(expected, abs=1e-6)


OWN = ft.Metric("own", lambda truth, score, weight=None: (truth - score).abs().mean(), "lower")
FINE_BINS = ft.Metric("fine_bins", partial(ft.calibration_error, bins=50), "lower")


@pytest.mark.parametrize(
    "metric", ["average_precision", "f1", "recall", "log_loss", "calibration_error", FINE_BINS, OWN]
)
def test_any_metric_finds_nothing_in_noise_and_the_planted_slice_otherwise(metric):
    options = {"score": "prob", "over": ["shop", "plan", "age"], "metric": metric, "resamples": 100}
    assert ft.weak_slices(table(), "y", pairs=True, **options).is_empty()
    data = table().with_columns(prob=pl.when(shop="c").then(pl.col("guess") * 0.7).otherwise("prob"))
    assert ft.weak_slices(data, "y", **options)["slice"].to_list() == ["shop = c"]


def test_a_slice_that_is_noisier_or_has_few_positives_is_not_weak():
    for seed in range(3):
        noisy = table(seed=seed).with_columns(pl.col("amount") * (1 + 30 * (pl.col("age") < 22)))
        assert errors(noisy, over=pl.col("age") // 2, bins=20, metric="bias").is_empty()
    rows = [("many", 1, 1)] * 300 + [("many", 1, 0)] * 300 + [("few", 1, 0)] * 2 + [("few", 0, 0)] * 400
    data = pl.DataFrame(rows, ["shop", "y", "flag"], orient="row")
    assert ft.weak_slices(data, "y", estimate="flag", over="shop", metric="recall").is_empty()


def test_a_few_missed_positives_do_not_make_a_large_slice_weak():
    """A model that misses 70% of positives misses all of four about one time in four."""
    cells = {("many", 1, 1): 120, ("many", 1, 0): 280, ("many", 0, 0): 300}
    cells |= {("few", 1, 0): 4, ("few", 0, 0): 400, ("few", 0, 1): 1, ("none", 0, 0): 50, ("none", 0, 1): 1}
    data = pl.DataFrame([cell for cell, n in cells.items() for _ in range(n)], ["shop", "y", "flag"], orient="row")
    with pytest.warns(ft.FrametuneWarning, match="could not be tested.*'shop = none'"):
        assert ft.weak_slices(data, "y", estimate="flag", over="shop", metric="f1").is_empty()


def test_bias_is_weak_on_either_side_of_zero():
    shift = pl.col("shop").replace_strict({"a": 0.5, "b": -0.9, "c": 0.3}, default=0.0)
    assert errors(table().with_columns(forecast=shift), over="shop", metric="bias")["level"].to_list() == list("bac")


def test_pairs_are_searched_on_request_and_small_slices_never():
    data = spoilt(table(), (pl.col("shop") == "a") & (pl.col("plan") == "team"))
    over, size = ["shop", "plan"], data.filter(shop="a", plan="team").height
    first = errors(data, over=over, pairs=True, min_rows=size).row(0)
    assert first[:5] == ("shop = a and plan = team", "shop", "a", "plan", "team")
    assert errors(data, over=over)["column_2"].count() == 0
    assert errors(data, over=over, pairs=True, min_rows=size + 1)["column_2"].count() == 0


def test_a_pair_that_repeats_one_of_its_columns_is_left_out():
    data = spoilt(table(), pl.col("shop") == "a").with_columns(country=pl.lit("NZ"))
    assert errors(data, over=["country", "shop"], pairs=True)["slice"].to_list() == ["shop = a"]


PLACE = pl.int_range(pl.len())
LEVELS = [
    (PLACE, 0, "x < 100"),
    (PLACE, 1, "x in [100, 200)"),
    (PLACE / 3, 3, "x >= 100"),
    ((PLACE / 1000).cast(pl.Float32), 1, "x in [0.1, 0.2)"),
    ((PLACE / 4).cast(pl.Decimal(10, 2)), 0, "x < 25"),
    (PLACE + 2**60, 3, f"x >= {2**60 + 300}"),
    (pl.when(PLACE >= 100).then(PLACE * 1.0).otherwise(float("nan")), 0, "x is null"),
    (pl.when(PLACE >= 300).then(float("inf")).otherwise(PLACE), 3, "x >= inf"),
    (pl.when(PLACE >= 300).then(PLACE).otherwise(0), 3, "x >= 300"),
    (PLACE // 100, 2, "x = 2"),
    (PLACE < 100, 0, "x = true"),
    (pl.when(PLACE >= 100).then(pl.lit("a")).cast(pl.Categorical), 0, "x is null"),
    (pl.lit(date(2024, 1, 1)) + pl.duration(days=PLACE), 0, f"x < {date(2024, 1, 1) + timedelta(100)}"),
]


@pytest.mark.parametrize(("values", "quarter", "name"), LEVELS, ids=[name for *_, name in LEVELS])
def test_levels_are_named_and_numbers_binned(values, quarter, name):
    data = spoilt(table(400), quarter == PLACE // 100).with_columns(x=values, empty=None)
    assert errors(data, over=["x", "empty"])["slice", "n"].rows() == [(name, 100)]


def test_groups_and_models_are_each_held_against_their_own_overall():
    data = spoilt(table(), (pl.col("shop") == "a") & (pl.col("plan") == "team")).with_columns(
        best=pl.col("guess") + pl.col("amount")
    )
    options = {"over": ["shop", "age"], "by": "plan", "estimate": ["best", "forecast"]}
    found = errors(data, **options)
    assert found["plan", "model", "slice"].rows() == [("team", "forecast", "shop = a")]
    assert found["overall"].item() == pytest.approx(data.filter(plan="team")["amount"].abs().mean())
    assert_frame_equal(errors(data.reverse(), **options), found)


def test_one_bad_customer_makes_a_slice_weak_only_if_rows_are_taken_as_independent():
    data = table(200).with_columns(customer=PLACE, shop=PLACE % 4)
    data = pl.concat([data.with_columns(pl.col("amount") * (1 + 12 * (PLACE == 1)))] * 40)
    assert not errors(data, over="shop").is_empty()
    assert errors(data, over="shop", cluster="customer").is_empty()


def test_slices_that_cut_across_clusters_are_held_against_chance_too():
    data = spoilt(table(), pl.col("shop") == "c").with_columns(store=PLACE % 20)
    assert errors(data, over="shop", cluster="store")["level"].to_list() == ["c"]
    assert ft.weak_slices(table(), "y", score="prob", over="shop", cluster="age", metric=FINE_BINS).is_empty()


def test_q_values_are_benjamini_and_hochbergs(monkeypatch):
    p_values = iter([0.039, 0.001, 0.5, 0.028, 0.029])
    monkeypatch.setattr(Reference, "test", lambda *_: (1.0, next(p_values)))
    found = errors(table(), over="shop")
    assert dict(found["level", "q_value"].rows()) == pytest.approx(
        {"b": 0.005, "d": 0.145 / 3, "e": 0.145 / 3, "a": 0.195 / 4}
    )


def test_finding_nothing_is_told_apart_from_testing_nothing():
    with pytest.warns(ft.FrametuneWarning, match="No slice could be tested"):
        found = errors(table(), over="shop", min_rows=2_000)
    assert found.schema == errors(spoilt(table(), pl.col("shop") == "a"), over="shop").schema


@pytest.mark.parametrize("options", [{"metric": "precision"}, {"metric": "brier", "cluster": "store"}])
def test_a_slice_that_cannot_be_tested_is_named(options):
    is_dead = pl.col("shop") == "c"  # nobody is flagged there, and it is a single store
    data = table().with_columns(
        prob=pl.when(is_dead).then(0.0).otherwise("prob"), store=pl.when(is_dead).then(0).otherwise("age")
    )
    with pytest.warns(ft.FrametuneWarning, match="1 of 8 slices could not be tested, and may be weak: 'shop = c'"):
        assert ft.weak_slices(data, "y", score="prob", over=["shop", "plan"], **options).is_empty()
