"""Groups that count as too large to hold are resampled from summaries, which must say what the rows would."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import frametune as ft
from tests.evaluation.tables import CLASSES, scored
from tests.inside import Family, metrics_of

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning", "error::RuntimeWarning")

TABLE = scored(4_000, digits=5).with_columns(
    home=pl.col("amount").rank("ordinal") // 8, rival=pl.col("prob") + pl.col("p_a") / 5
)
NEED_ROWS = ["median_ae", "rpiq", "mase"]
NUMBERS = [name for name in metrics_of(Family.REGRESSION) if name not in NEED_ROWS]
BY_QUANTILE = ft.Metric("by_quantile", partial(ft.calibration_error, binning="quantile"), "lower")
PARTIAL = ft.Metric("partial", partial(ft.roc_auc, max_fpr=0.05), "higher")
SCORES = [*metrics_of(Family.PROBABILITY, Family.RANKING), "f1", "mcc", "prevalence", BY_QUANTILE, PARTIAL]


@pytest.fixture
def large(tmp_path, shrink):
    shrink(held_rows=1, large_group_rows=1_000, part_rows=1_500, batch_rows=1_500)

    def saved(table):
        table.write_parquet(path := tmp_path / "large.parquet")
        return path

    return saved


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (ft.evaluate, {"truth": "y", "score": "prob", "metrics": SCORES, "weight": "w", "by": "region"}),
        (ft.evaluate, {"truth": "amount", "estimate": "forecast", "metrics": NUMBERS, "cluster": "home"}),
        (ft.evaluate, {"truth": "tier", "score": CLASSES, "metrics": ["f1", "roc_auc"], "average": "hand_till"}),
        (ft.compare, {"truth": "y", "score": ["prob", "rival"], "metrics": ["roc_auc", "pr_auc"], "by": "region"}),
        (ft.compare_groups, {"truth": "y", "score": "prob", "metrics": ["pr_auc", "brier"], "group": "region"}),
    ],
)
def test_summaries_give_the_bounds_of_the_rows_up_to_chance(large, call, options):
    held, found = (call(data, ci=0.9, **options) for data in (TABLE, large(TABLE)))
    assert_frame_equal(found.drop("lower", "upper", "^p_value$"), held.drop("lower", "upper", "^p_value$"))
    ours, theirs = (each["lower", "upper"].to_numpy() for each in (found, held))
    assert not np.allclose(ours, theirs)
    np.testing.assert_array_less(np.abs(ours - theirs).max(1), 0.15 * np.ptp(theirs, axis=1))


def test_delong_and_wilson_stay_exact(large):
    options = {"score": pl.col("prob").round(2), "metrics": ["roc_auc", "recall"], "by": "region", "ci": 0.95}
    assert_frame_equal(ft.evaluate(large(TABLE), "y", **options), ft.evaluate(TABLE, "y", **options))


def test_equal_rows_in_long_runs_are_dealt_apart(large):
    errors = np.repeat([0.0, 1.0], 9_000)
    found = ft.evaluate(large(pl.DataFrame({"y": 0.0, "p": errors})), "y", estimate="p", metrics="mae", ci=0.95)
    assert found["upper"].item() - found["lower"].item() == pytest.approx(2 * 1.96 * stats.sem(errors), rel=0.12)


def test_bounds_depend_on_the_seed_and_not_on_other_groups_or_metrics(large):
    def of_east(table, **options):
        options = {"metrics": ["pr_auc", "f1"], "by": "region", "ci": 0.95, "resamples": 50} | options
        return ft.evaluate(large(table), "y", score="prob", **options).filter(region="east", metric="pr_auc")

    found = of_east(TABLE)
    assert_frame_equal(of_east(TABLE.filter(region="east"), metrics="pr_auc"), found)
    assert of_east(TABLE, seed=1)["lower"].item() != found["lower"].item()


def test_metrics_without_a_summary_get_the_rows_up_to_a_limit(large, shrink):
    options = {"estimate": "forecast", "metrics": ["rmse", "median_ae"], "ci": 0.95, "resamples": 50}
    found = ft.evaluate(large(TABLE), "amount", **options)
    assert_frame_equal(found[1], ft.evaluate(TABLE, "amount", **options)[1])
    shrink(resampled_rows=3_999)
    with pytest.raises(ft.FrametuneError, match=r"for median_ae needs the rows .* 3,999 rows from disk, not 4,000"):
        ft.evaluate(large(TABLE), "amount", **options)
