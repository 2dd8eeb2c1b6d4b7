"""AUC with a small class, and out-of-fold predictions that repeat their rows."""

import warnings

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

import frametune as ft
from benchmarks.coverage import auc_coverage, auc_rejections, ranked
from tests.evaluation.tables import scored

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")


@pytest.mark.parametrize(
    ("positives", "negatives", "auc"), [(10, 60, 0.6), (10, 60, 0.8), (60, 10, 0.8), (20, 20, 0.85)]
)
def test_auc_intervals_cover_with_a_small_class(positives, negatives, auc):
    assert 0.93 <= auc_coverage(positives, negatives, auc, 2_000) <= 0.98


def test_compare_holds_its_level_with_ten_positives():
    assert 0.035 <= auc_rejections(10, 80, 0.7, 2_000) <= 0.065


@pytest.mark.parametrize(("positives", "negatives"), [(4, 50), (29, 30), (30, 29), (30, 30)])
@pytest.mark.parametrize("auc", [0.3, 0.9])
def test_the_bounds_follow_the_documented_formula(positives, negatives, auc):
    data = ranked(positives, negatives, auc, 1).with_columns(pl.col("a").round(1))
    scores = data["a"].to_numpy()
    wins = (np.sign(scores[:positives, None] - scores[positives:]) + 1) / 2
    area, z = wins.mean(), norm.ppf([0.05, 0.95])
    variance = wins.mean(1).var(ddof=1) / positives + wins.mean(0).var(ddof=1) / negatives
    expected = (area + z * variance**0.5).clip(0, 1)
    if min(positives, negatives) < 30:
        variance = max(variance, area * (1 - area) * (1 / positives + 1 / negatives) / 5)
        expected = expit(logit(area) + z * variance**0.5 / (area * (1 - area)))
    found = ft.evaluate(data, "event", score="a", metrics=["roc_auc", "gini"], ci=0.9)
    np.testing.assert_allclose(found["lower", "upper"], [expected, 2 * expected - 1], atol=1e-12)


ONCE = scored(120).with_row_index("row").with_columns(candidate=1, repeat=1, fold=pl.col("row") % 3 + 1)
TWICE = pl.concat([ONCE, ONCE.with_columns(repeat=2)])
CALLS = {
    "evaluate": lambda data, db, **more: ft.evaluate(data, "y", score="prob", metrics="recall", ci=0.9, **more),
    "compare": lambda data, db, **more: ft.compare(data, "y", score=["prob", "p_a"], metrics="brier", **more),
    "slices": lambda data, db, **more: ft.weak_slices(data, "y", score="prob", over="tier", min_rows=10, **more),
    "record": lambda data, db, **more: ft.record(
        data, "y", score="prob", metrics="roc_auc", ci=0.9, db=db, name="a", if_exists="replace", **more
    ),
}


def about_clusters(call, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments, **options)
    return [str(each.message) for each in caught if 'cluster="row"' in str(each.message)]


@pytest.mark.parametrize("call", CALLS.values(), ids=list(CALLS))
def test_repeated_rows_are_pointed_out_in_any_form(call, tmp_path):
    TWICE.write_csv(tmp_path / "t.csv")
    TWICE.write_parquet(tmp_path / "t.parquet")
    relation = duckdb.read_parquet(str(tmp_path / "t.parquet"))
    frames = [TWICE, TWICE.lazy(), TWICE.to_pandas().set_index("row"), TWICE.to_arrow()]
    for data in [*frames, tmp_path / "t.csv", str(tmp_path / "t.parquet"), relation]:
        [message] = about_clusters(call, data, tmp_path / "r.duckdb")
        assert "240 predictions are of only 120" in message


@pytest.mark.parametrize("call", CALLS.values(), ids=list(CALLS))
def test_rows_that_do_not_repeat_within_a_group_are_not(call, tmp_path):
    db = tmp_path / "r.duckdb"
    assert not about_clusters(call, ONCE, db)
    assert not about_clusters(call, TWICE, db, by="repeat")
    assert not about_clusters(call, TWICE, db, cluster="row")
    assert not about_clusters(call, TWICE.drop("candidate", "repeat", "fold"), db)


def test_a_column_named_row_changes_no_number():
    options = {"score": "prob", "over": "tier", "metric": "brier", "min_rows": 10, "fdr": 0.99}
    data = TWICE.with_columns(pl.col("prob").round(1))
    found = ft.weak_slices(data, "y", **options)
    assert found.height
    assert found.equals(ft.weak_slices(data.drop("row"), "y", **options))
