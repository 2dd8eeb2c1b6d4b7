import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import frametune as ft
from tests.evaluation.tables import CLASSES, DATA, in_group, scored
from tests.inside import CATALOGUE, Family, metrics_of

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning", "error::RuntimeWarning")

CHURN = pl.read_csv(DATA / "binary_600.csv")
DELONG = dict(pl.read_csv(DATA / "binary_600.delong.csv").iter_rows())
TABLE = scored().with_row_index("day").with_columns(home=pl.col("day") // 4)
OWN = ft.Metric("own", lambda truth, estimate, weight=None: (truth - estimate).abs().mean(), "lower")


def bounds(result):
    return result.select("lower", "upper").to_numpy()


def test_delong_matches_the_reference(source):
    found = ft.evaluate(source(CHURN), "churn", score="score_a", positive="yes", metrics=["roc_auc", "gini"], ci=0.95)
    expected = np.array([DELONG["auc_a_lower"], DELONG["auc_a_upper"]])
    np.testing.assert_allclose(bounds(found), [expected, 2 * expected - 1], atol=1e-9)
    assert found.columns == ["metric", "value", "n", "n_positive", "lower", "upper"]


@pytest.mark.parametrize("level", [0.8, 0.99])
def test_proportions_get_wilsons_interval(level):
    tp, fp, fn, tn = 7, 3, 0, 30
    data = pl.DataFrame({"y": [1] * tp + [0] * (fp + tn), "prob": [0.6] * (tp + fp) + [0.1] * tn})
    shares = {
        "accuracy": (tp + tn, 40),
        "recall": (tp, tp + fn),
        "sensitivity": (tp, tp + fn),
        "false_negative_rate": (fn, tp + fn),
        "specificity": (tn, tn + fp),
        "false_positive_rate": (fp, tn + fp),
        "precision": (tp, tp + fp),
        "npv": (tn, tn + fn),
        "detection_prevalence": (tp + fp, 40),
        "prevalence": (tp + fn, 40),
        ft.Metric("all_flagged", partial(ft.precision, threshold=0.05), "higher"): (tp, 40),
    }
    found = ft.evaluate(data, "y", score="prob", metrics=list(shares), ci=level)
    expected = [stats.binomtest(*share).proportion_ci(level, "wilson") for share in shares.values()]
    np.testing.assert_allclose(bounds(found), expected, atol=1e-12)


def test_each_class_gets_the_interval_of_that_class_against_the_rest():
    options = {"metrics": ["roc_auc", "recall", "average_precision"], "ci": 0.9, "by": "region", "score": CLASSES}
    each = ft.evaluate(TABLE, "tier", average="none", **options)
    for label in CLASSES:
        alone = ft.evaluate(TABLE, "tier", positive=label, **options).filter(metric="roc_auc")
        np.testing.assert_allclose(bounds(each.filter(pl.col("class") == label, metric="roc_auc")), bounds(alone))
    assert each["lower"].null_count() == 0


def test_the_bootstrap_agrees_with_scipys_bca_on_skewed_errors():
    errors = np.random.default_rng(0).gamma(1, size=1_000)
    expected = stats.bootstrap((errors**2,), np.mean, n_resamples=10_000, rng=0).confidence_interval
    found = ft.evaluate(
        pl.DataFrame({"y": errors, "p": 0.0}), "y", estimate="p", metrics="mse", ci=0.95, resamples=10_000
    )
    np.testing.assert_allclose(bounds(found)[0], expected, atol=0.05 * (expected.high - expected.low))


def test_rows_that_share_units_give_the_interval_of_a_mean():
    errors = np.sort(np.random.default_rng(0).normal(size=60_000))
    found = ft.evaluate(
        pl.DataFrame({"y": 0.0, "p": errors}), "y", estimate="p", metrics="bias", ci=0.95, resamples=4_000
    )
    reach = 1.96 * stats.sem(errors)
    np.testing.assert_allclose(bounds(found)[0], [errors.mean() - reach, errors.mean() + reach], atol=0.1 * reach)


@pytest.mark.parametrize("options", [{}, {"weight": "w", "cluster": "home"}])
def test_every_metric_gets_an_interval_around_its_value_and_within_its_range(options):
    options = {"ci": 0.95, "resamples": 100, **options}
    numbers = metrics_of(Family.REGRESSION)
    found = [
        ft.evaluate(TABLE, "amount", estimate="forecast", time="day", metrics=[*numbers, OWN], **options),
        ft.evaluate(TABLE, "y", score="prob", top=0.3, metrics=[x for x in CATALOGUE if x not in numbers], **options),
        ft.evaluate(TABLE, "tier", score=CLASSES, **options),
        ft.evaluate(TABLE, "tier", score=CLASSES, average="none", labels=["c", "a"], **options),
    ]
    for metric, value, lower, upper in pl.concat(found, how="diagonal")["metric", "value", "lower", "upper"].rows():
        low, high = CATALOGUE[metric].bounds if metric in CATALOGUE else (0, np.inf)
        assert low <= lower <= value <= upper <= high, metric
        assert lower < upper, metric


def test_an_own_metric_gets_the_interval_of_the_same_one_of_ours():
    found = ft.evaluate(
        TABLE, "amount", estimate="forecast", metrics=["mae", OWN], ci=0.95, cluster="home", by="region"
    )
    np.testing.assert_allclose(bounds(found.filter(metric="own")), bounds(found.filter(metric="mae")))


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"cluster": pl.col("home").cast(pl.String)}])
def test_intervals_depend_on_the_seed_and_not_on_order_source_or_other_groups(source, options):
    def intervals(data, **more):
        return ft.evaluate(data, "y", score=["prob", "p_a"], by="region", ci=0.95, resamples=50, **options, **more)

    found = intervals(TABLE)
    assert_frame_equal(intervals(source(TABLE.sample(fraction=1, shuffle=True, seed=1))), found, rel_tol=1e-9)
    assert_frame_equal(intervals(in_group(TABLE, "west")), in_group(found, "west"), rel_tol=1e-9)
    assert_frame_equal(intervals(TABLE, metrics="f1"), found.filter(metric="f1"), rel_tol=1e-9)
    assert not np.allclose(bounds(intervals(TABLE, seed=-1)), bounds(found), equal_nan=True)


def test_copies_of_a_row_in_one_cluster_add_nothing():
    options = {"score": "prob", "metrics": ["roc_auc", "f1", "brier"], "ci": 0.95, "cluster": "day"}
    assert np.allclose(
        bounds(ft.evaluate(pl.concat([TABLE] * 3), "y", **options)), bounds(ft.evaluate(TABLE, "y", **options))
    )


def test_neither_the_scale_of_the_weights_nor_rows_of_weight_zero_matter():
    options = {"score": "prob", "ci": 0.95, "resamples": 100}
    scaled = ft.evaluate(TABLE.filter(pl.col("w") > 0), "y", weight=pl.col("w") * 1024, **options)
    np.testing.assert_allclose(bounds(scaled), bounds(ft.evaluate(TABLE, "y", weight="w", **options)))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_bounds_scale_with_the_unit(unit):
    options = {"metrics": "mae", "ci": 0.9999, "resamples": 50}
    scaled = ft.evaluate(TABLE, pl.col("amount") * unit, estimate=pl.col("forecast") * unit, **options)
    np.testing.assert_allclose(
        bounds(scaled) / unit, bounds(ft.evaluate(TABLE, "amount", estimate="forecast", **options))
    )


def test_groups_too_small_or_too_uniform_get_null_bounds():
    groups = {
        "one row": ([1], [0.9]),
        "four rows": ([1, 0, 0, 0], [0.4, 0.6, 0.2, 0.1]),
        "one positive": ([1] + [0] * 19, np.linspace(0.6, 0.7, 20)[np.arange(20) - 5]),
        "perfect": ([1] * 10 + [0] * 10, [0.9] * 10 + [0.1] * 10),
        "unscored": ([1, 0], [np.nan, np.nan]),
    }
    data = pl.concat(pl.DataFrame({"g": name, "y": y, "prob": prob}) for name, (y, prob) in groups.items())
    with pytest.warns(ft.FrametuneWarning, match="Left out 2"):
        found = ft.evaluate(
            data, "y", score="prob", by="g", ci=0.95, metrics=["roc_auc", "average_precision", "accuracy"]
        )
    assert found.height == 15
    assert found.drop_nulls("lower")["g", "metric"].rows() == [
        (g, "accuracy") for g in ("four rows", "one positive", "perfect")
    ]


def test_missing_bounds_are_explained_once():
    data = TABLE.with_columns(perfect=pl.col("y") * 1.0)
    with pytest.warns(ft.AdviceWarning, match=r"2 of 6 values have no interval \('f1' and 'roc_auc'\)") as given:
        ft.evaluate(data, "y", score=["prob", "perfect"], metrics=["roc_auc", "f1", "recall"], ci=0.95)
    assert len(given) == 1


def test_an_undefined_or_weightless_value_has_no_bounds():
    data = TABLE.with_columns(pl.col("amount").floor())
    assert np.isnan(bounds(ft.evaluate(data, "amount", estimate="forecast", metrics="mape", ci=0.9))).all()
    assert np.isnan(bounds(ft.evaluate(data, "y", score="prob", weight=pl.col("w") * 0, ci=0.9))).all()


def test_memory_does_not_grow_with_rows_times_resamples(shrink):
    shrink(draws_at_once=400_000)
    data = scored(4_000)

    def peak(resamples):
        tracemalloc.start()
        ft.evaluate(data, "amount", estimate="forecast", metrics="rmse", ci=0.95, resamples=resamples)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(10_000) < 1.5 * peak(500)


def test_evaluate_without_intervals_does_not_load_scipy():
    code = (
        "import sys, polars as pl, frametune as ft;"
        "ft.evaluate(pl.DataFrame({'y': [0, 1], 'p': [0.2, 0.7]}), 'y', score='p');"
        "assert not {'scipy', 'frametune.uncertainty.sample'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=DATA.parent.parent)


def test_a_partial_area_and_quantile_bins_are_resampled():
    """DeLong's error, which is that of the whole area, would be far too small here."""
    partial_auc = ft.Metric("partial", partial(ft.roc_auc, max_fpr=0.05), "higher")
    error = ft.Metric("error", partial(ft.calibration_error, binning="quantile"), "lower")
    random = np.random.default_rng(0)
    y = random.random(200_000) < 0.1
    table = pl.DataFrame({"y": y, "p": 1 / (1 + np.exp(-random.normal(2.0 * y))), "sample": np.arange(len(y)) // 1000})
    spread = ft.evaluate(table, "y", score="p", metrics=[partial_auc, error], by="sample")
    found = ft.evaluate(
        table.head(8000), "y", score="p", metrics=[partial_auc, error], by="sample", ci=0.95, resamples=200
    )
    for name in ("partial", "error"):
        width = found.filter(metric=name).select((pl.col("upper") - pl.col("lower")).mean()).item()
        assert width == pytest.approx(2 * 1.96 * spread.filter(metric=name)["value"].std(), rel=0.15)
