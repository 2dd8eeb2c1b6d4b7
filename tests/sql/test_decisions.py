"""The table macros to decide with, against R, SciPy and a search of every threshold, and beside their Python twins."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn import metrics as sk

import frametune as ft
from tests.conformance.tables import STACKS, random_table
from tests.inside import CATALOGUE, Family, metrics_of
from tests.sql.bare import literal, query

pytestmark = pytest.mark.filterwarnings("ignore::frametune.FrametuneWarning")

DATA = Path(__file__).parents[1] / "data"
CHURN = pl.read_csv(DATA / "binary_600.csv").with_columns(y=pl.col("churn") == "yes")
DELONG = dict(pl.read_csv(DATA / "binary_600.delong.csv").rows())
PROPORTIONS = [name for name, entry in CATALOGUE.items() if entry.share_of]
# Groups of one row to a few hundred, so that classes fall on both sides of the size at which the method changes.
SIZES = random_table(3000, seed=5).with_columns(
    pl.col("score", "p_a").round(1), name=pl.Series(np.random.default_rng(0).geometric(1 / 25, 3000)).cast(pl.String)
)
TABLES = {**STACKS, "sizes": SIZES}


def assert_twins(found, twin):
    found = found.rename({"per": "name"})
    twin = twin.select(found.columns).sort("name", maintain_order=True)
    assert_frame_equal(found, twin, check_dtypes=False, rel_tol=1e-9, abs_tol=1e-12)


def best_threshold(table, **options):
    named = ", ".join(f"{name} := {literal(value) if name == 'maximize' else value}" for name, value in options.items())
    return query(f"FROM ft_best_threshold(t, event, score, per := name, {named})", t=table)


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize(
    "goal",
    [
        {"maximize": "f1"},
        {"maximize": "mcc", "top": 0.3},
        {"top": 0.25},
        {"top": 0},
        {"top_n": 7},
        {"maximize": "f1", "top_n": 12, "top": 0.3},
        {"cost_fp": 1, "cost_fn": 5},
        {"cost_fp": 0.1, "cost_fn": 0.3, "top": 0.5},
        {"cost_fn": 2},
        {"cost_fp": 2, "cost_fn": "loss"},
    ],
    ids=str,
)
@pytest.mark.parametrize("table", TABLES)
def test_best_threshold_is_its_twin(table, goal, weight):
    table = TABLES[table].with_columns(loss=pl.int_range(pl.len()) % 7)
    costs = {name[5:]: value for name, value in goal.items() if name.startswith("cost_")}
    options = {
        "maximize": goal.get("maximize"),
        "top": goal.get("top"),
        "top_n": goal.get("top_n"),
        "costs": costs or None,
    }
    twin = ft.best_threshold(table, "event", "score", by="name", weight=weight, **options)
    found = best_threshold(table, **goal, weight=weight or 1)
    if not costs:
        assert found.drop_in_place("cost").is_null().all()
    assert found.columns[1:] == twin.columns[1:]
    assert_twins(found, twin)


@pytest.mark.parametrize("metric", metrics_of(Family.LABELS))
def test_any_metric_of_labels_can_be_maximised(metric):
    twin = ft.best_threshold(STACKS["awkward"], "event", "score", by="name", maximize=metric)
    found = best_threshold(STACKS["awkward"], maximize=metric).drop("cost")
    assert found.columns[1:] == twin.columns[1:]
    assert_twins(found, twin)


def test_best_j_index_is_the_best_point_of_yardsticks_roc_curve():
    curve = pl.read_csv(DATA / "binary_40.roc.csv").cast(pl.Float64)
    curve = curve.with_columns(j=pl.col("sensitivity") + pl.col("specificity") - 1)
    right = curve.sort(pl.col("j").round(12), "threshold")[-1].select("threshold", "sensitivity", "specificity", "j")
    found = query(f"FROM ft_best_threshold('{DATA / 'binary_40.csv'}', y, prob, maximize := 'j_index')")
    assert found["threshold", "sensitivity", "specificity", "j_index"].row(0) == pytest.approx(right.row(0))


def test_no_threshold_is_cheaper_with_ties_and_weights():
    def cost(cut):
        _, fp, fn, _ = sk.confusion_matrix(CHURN["y"], CHURN["score_a"] >= cut, sample_weight=CHURN["weight"]).flat
        return fp + 5 * fn

    right = min(CHURN["score_a"].unique().sort(descending=True), key=cost)
    found = query("FROM ft_best_threshold(t, y, score_a, cost_fp := 1, cost_fn := 5, weight := weight)", t=CHURN)
    assert found["threshold", "cost"].row(0) == pytest.approx((right, cost(right)))


@pytest.mark.parametrize(
    "options",
    [{"metrics": ["roc_auc", "gini"]}, {"metrics": ["roc_auc", *PROPORTIONS], "threshold": 0.7, "ci": 0.8}],
    ids=["areas", "proportions"],
)
@pytest.mark.parametrize("table", TABLES)
def test_binary_intervals_are_their_twin(table, options):
    twin = ft.evaluate(TABLES[table], "event", score="score", by="name", **{"ci": 0.95} | options)
    named = ", ".join(f"{name} := {literal(value)}" for name, value in options.items())
    assert_twins(query(f"FROM ft_binary_intervals(t, event, score, per := name, {named})", t=TABLES[table]), twin)


def test_binary_intervals_match_proc_and_scipy():
    found = query("FROM ft_binary_intervals(t, y, score_a)", t=CHURN)
    assert found.columns == ["per", "metric", "value", "lower", "upper", "n"]
    tn, fp, fn, tp = sk.confusion_matrix(CHURN["y"], CHURN["score_a"] >= 0.5).ravel().tolist()
    shares = {"accuracy": (tp + tn, 600), "sensitivity": (tp, tp + fn), "specificity": (tn, tn + fp)}
    right = [("roc_auc", DELONG["auc_a"], DELONG["auc_a_lower"], DELONG["auc_a_upper"])] + [
        (name, hits / trials, *stats.binomtest(hits, trials).proportion_ci(method="wilson"))
        for name, (hits, trials) in (shares | {"precision": (tp, tp + fp)}).items()
    ]
    assert found["metric"].to_list() == [name for name, *_ in right]
    np.testing.assert_allclose(found["value", "lower", "upper"], [numbers for _, *numbers in right], rtol=1e-9)


def test_scores_that_are_not_probabilities_get_the_interval_of_auc_alone():
    assert query("FROM ft_binary_intervals(t, event, amount)", t=SIZES)["metric"].to_list() == ["roc_auc"]


@pytest.mark.parametrize("baseline", ["p_a", "1 - score", "score * 2"])
@pytest.mark.parametrize("table", TABLES)
def test_compare_auc_is_its_twin(table, baseline):
    table = TABLES[table].with_columns(old=pl.sql_expr(baseline))
    twin = ft.compare(table, "event", score=["old", "score"], metrics="roc_auc", by="name", ci=0.9)
    assert_twins(query("FROM ft_compare_auc(t, event, old, score, ci := 0.9, per := name)", t=table), twin)


def test_compare_auc_matches_proc():
    found = query("FROM ft_compare_auc(t, y, score_a, score_b)", t=CHURN).drop("per")
    right = {
        "value": DELONG["auc_a"] + DELONG["b_minus_a"],
        "baseline_value": DELONG["auc_a"],
        "difference": DELONG["b_minus_a"],
        "lower": DELONG["b_minus_a_lower"],
        "upper": DELONG["b_minus_a_upper"],
        "p_value": DELONG["p_value"],
        "n": 600,
    }
    assert found.columns == list(right)
    assert found.row(0, named=True) == pytest.approx(right, rel=1e-9)


def test_the_normal_distribution_is_scipys():
    z = np.linspace(0, 37, 371)
    tails = query("SELECT _ft_normal_tails(z) FROM t", t=pl.DataFrame({"z": z})).to_series()
    np.testing.assert_allclose(tails, 2 * stats.norm.sf(z), rtol=1e-11)
    for level in [0.01, 0.5, 0.95, 0.9973, 1 - 1e-9]:
        reach = query(f"FROM _ft_normal_reach({level}::VARCHAR::DOUBLE)").item()
        assert reach == pytest.approx(stats.norm.isf((1 - level) / 2), rel=1e-11)
