from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import frametune as ft
from tests.evaluation.tables import CLASSES, scored

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning", "error::RuntimeWarning")

ROW = pl.int_range(pl.len())
TABLE = scored().with_columns(arm=pl.when(ROW % 5 < 3).then(pl.lit("old")).otherwise(pl.lit("new")), home=ROW // 3)
COLUMNS = ["group", "baseline", "metric", "value", "baseline_value", "difference", "ratio", "lower", "upper", "p_value"]


def shares(hits, rows, baseline_hits, baseline_rows, **options):
    right = np.concatenate([np.arange(rows) < hits, np.arange(baseline_rows) < baseline_hits])
    data = pl.DataFrame({"y": True, "p": right, "arm": ["a"] * rows + ["b"] * baseline_rows})
    return ft.compare_groups(data, "y", estimate="p", group="arm", baseline="b", metrics="recall", **options)


def test_values_are_those_of_evaluate_against_the_largest_group(source):
    found = ft.compare_groups(source(TABLE), "y", score="prob", group="region", resamples=50)
    each = ft.evaluate(TABLE, "y", score="prob", by="region")
    own, base = each.filter(pl.col("region").ne_missing("east")), np.tile(each.filter(region="east")["value"], 2)
    assert found.columns == [*COLUMNS, "n"]
    assert found["group", "metric", "n"].rows() == own["region", "metric", "n"].rows()
    assert set(found["baseline"]) == {"east"}
    value = own["value"].to_numpy()
    np.testing.assert_allclose(found[COLUMNS[3:7]].to_numpy().T, [value, base, value - base, value / base])
    assert (found["lower"] < found["difference"]).all()
    assert ((found["p_value"] < 0.05) == (found["lower"] * found["upper"] > 0)).all()


@pytest.mark.parametrize("counts", [(56, 70, 48, 80), (10, 10, 0, 20), (5, 56, 0, 29), (0, 10, 0, 20)])
def test_proportions_get_newcombes_interval(counts):
    own, base = (stats.binomtest(*each) for each in (counts[:2], counts[2:]))
    (down, up), (base_down, base_up) = (
        np.array(each.proportion_ci(0.95, "wilson")) - each.statistic for each in (own, base)
    )
    gap, found = own.statistic - base.statistic, shares(*counts)
    assert found["lower", "upper"].row(0) == pytest.approx(
        (gap - np.hypot(down, base_up), gap + np.hypot(up, base_down))
    )
    if (p_value := found["p_value"].item()) > 1e-6 and gap:
        assert shares(*counts, ci=1 - p_value)["lower"].item() == pytest.approx(0, abs=1e-9)
    assert (p_value == 1) == (gap == 0)


def test_auc_gets_delongs_unpaired_test():
    def by_definition(rows):
        wins = np.sign(rows.filter(y=1)["prob"].to_numpy()[:, None] - rows.filter(y=0)["prob"].to_numpy()) / 2 + 0.5
        return wins.mean(), sum(stats.sem(wins.mean(axis)) ** 2 for axis in (0, 1))

    data = TABLE.with_columns(pl.col("prob").round(1))
    (new, variance), (old, old_variance) = (by_definition(data.filter(arm=arm)) for arm in ("new", "old"))
    gap = stats.norm(new - old, np.sqrt(variance + old_variance))
    found = ft.compare_groups(data, "y", score="prob", group="arm", metrics="roc_auc")
    expected = (*gap.interval(0.95), 2 * min(gap.cdf(0), gap.sf(0)))
    assert found["lower", "upper", "p_value"].row(0) == pytest.approx(expected)


def test_the_bootstrap_of_a_mean_agrees_with_welch():
    rng = np.random.default_rng(0)
    few, many = rng.normal(0.2, 2, 300), rng.normal(size=3_000)
    data = pl.DataFrame({"y": 0.0, "p": np.concatenate([few, many]), "is_few": np.arange(3_300) < 300})
    found = ft.compare_groups(data, "y", estimate="p", group="is_few", metrics="bias", resamples=4_000)
    low, high = stats.ttest_ind(few, many, equal_var=False).confidence_interval()
    assert found["lower", "upper"].row(0) == pytest.approx((low, high), abs=0.06 * (high - low))


def test_a_cluster_in_both_groups_is_drawn_for_both():
    rng = np.random.default_rng(0)
    before = 10 * rng.normal(size=400)
    after = before + rng.normal(size=400)
    data = pl.DataFrame({"y": 0.0, "p": [*before, *after], "id": [*range(400)] * 2, "month": [1] * 400 + [2] * 400})
    found = ft.compare_groups(data, "y", estimate="p", group="month", metrics="bias", cluster="id", resamples=4_000)
    low, high = stats.ttest_rel(after, before).confidence_interval()
    assert found["lower", "upper"].row(0) == pytest.approx((low, high), abs=0.08 * (high - low))


@pytest.mark.parametrize("options", [{}, {"weight": "w", "cluster": "home"}])
def test_bounds_ignore_order_source_and_other_groups(source, options):
    def gaps(data):
        given = {"score": ["prob", "p_a"], "metrics": ["f1", "roc_auc"], "resamples": 50, **options}
        return ft.compare_groups(data, "y", group="region", baseline="east", by="arm", **given)

    found = gaps(TABLE)
    assert found.columns[:3] == ["arm", "model", "group"]
    assert found["lower"].null_count() == 0
    assert_frame_equal(gaps(source(TABLE.reverse())), found)
    assert_frame_equal(gaps(TABLE.filter(arm="new").drop_nulls("region")), found.filter(arm="new", group="west"))


@pytest.mark.parametrize("by", [None, "tier"])
def test_top_cuts_the_groups_together(source, by):
    data = scored(digits=9).with_columns(pl.col("prob") * (1 + pl.col("region").eq_missing("west")))
    place = pl.col("prob").rank(descending=True) <= 0.3 * pl.len()
    flagged = data.with_columns(flag=place.over(by) if by else place)
    options = {"group": "region", "by": by, "metrics": ["detection_prevalence", "recall"]}
    found = ft.compare_groups(source(data), "y", score="prob", top=0.3, **options)
    assert_frame_equal(found, ft.compare_groups(flagged, "y", estimate="flag", **options))


def test_each_class_and_each_period():
    data = TABLE.with_columns(day=pl.date(2026, 1 + ROW // 200, 5))
    options = {"score": CLASSES, "metrics": ["recall"], "average": "none", "time": "day", "every": "1mo"}
    found = ft.compare_groups(data, "tier", group="region", **options)
    assert found.columns[:3] == ["period", "class", "group"]
    assert found["period"].is_sorted()
    assert found["lower"].count() == 2 * 2 * 3


@pytest.mark.parametrize("baseline", [date(2026, 2, 1), "2026-02-01"])
def test_a_month_as_the_baseline(baseline):
    found = ft.compare_groups(TABLE, "y", score="prob", group=pl.date(2026, 1 + ROW // 300, 1), baseline=baseline)
    assert set(found["group", "baseline"].rows()) == {(date(2026, 1, 1), date(2026, 2, 1))}


@pytest.mark.parametrize("name", ["*", "^arm$"])
def test_a_name_is_no_pattern(name):
    found = ft.compare_groups(TABLE.rename({"arm": name}), "y", score="prob", group=name, metrics="recall")
    assert found["group", "baseline"].rows() == [("new", "old")]


def test_groups_without_a_baseline_or_without_variation_get_no_interval():
    data = TABLE.filter((pl.col("arm") == "new") | (pl.col("tier") != "a")).with_columns(
        pl.when(tier="b", arm="new").then("y").otherwise("prob").alias("prob")
    )
    with pytest.warns(ft.FrametuneWarning, match="1 of 3 groups have no rows of the baseline"):
        found = ft.compare_groups(data, "y", score="prob", group="arm", baseline="old", by="tier", metrics="f1")
    assert found["difference"].is_null().to_list() == [True, False, False]
    assert found["p_value"].is_null().to_list() == [True, True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": ["arm", "tier"]}, "takes one column"),
        ({"group": "amr"}, "Did you mean 'arm'"),
        ({"group": pl.lit("all")}, "holds only 'all'"),
        ({"baseline": "Old"}, "not among the groups, which are 'new' and 'old'"),
        ({"baseline": pl.col("arm") == "old"}, "Give the condition as group="),
        ({"by": "arm"}, "No group shares"),
        ({"by": pl.col("tier").alias("group")}, "column 'group' of its own"),
        ({"ci": 95}, "such as 0.95"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        ft.compare_groups(TABLE, "y", score="prob", **{"group": "arm"} | options)
