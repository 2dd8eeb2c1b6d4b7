import math

import numpy as np
import polars as pl
import pytest
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score

import frametune as ft
from tests.plot.drawing import Drawing

SIDE = 360


def test_the_area_under_the_drawn_roc_curve_is_the_auc(churn):
    [line] = Drawing(ft.plot.roc_curve(ft.roc_curve(churn, "churn", "score_a"))).lines()
    x, y = np.array([(point["x"] / SIDE, 1 - point["y"] / SIDE) for point in line]).T
    assert abs(np.trapezoid(y, x)) == pytest.approx(roc_auc_score(churn["churn"], churn["score_a"]), abs=5e-4)


def test_the_order_of_rows_does_not_matter(churn):
    curve = ft.pr_curve(churn, "churn", "score_a")
    assert ft.plot.pr_curve(curve.sample(fraction=1, shuffle=True, seed=1)).data.equals(ft.plot.pr_curve(curve).data)


def test_a_long_curve_is_thinned_within_a_third_of_a_pixel():
    rng = np.random.default_rng(0)
    hits = rng.random(200_000) < 0.3 + 0.3 * np.sin(np.linspace(0, 40, 200_000))
    found = np.cumsum(hits)
    recall, precision = found / found[-1], found / np.arange(1, len(hits) + 1)
    full = pl.DataFrame({"threshold": -np.arange(len(hits)), "recall": recall, "precision": precision})
    kept = ft.plot.pr_curve(full).data.select("x", "y").to_numpy() * SIDE
    assert len(kept) < 1_000
    drawn = np.linspace(kept[:-1], kept[1:], 200).reshape(-1, 2)
    distances, _ = KDTree(drawn).query(np.c_[recall, precision] * SIDE)
    assert distances.max() < 1 / 3


def test_many_long_curves_make_a_light_chart():
    rng = np.random.default_rng(0)
    data = pl.DataFrame({"shop": rng.integers(0, 24, 24_000), "a": rng.random(24_000), "b": rng.random(24_000)})
    data = data.with_columns(y=pl.col("a") > rng.random(24_000))
    chart = ft.plot.roc_curve(ft.roc_curve(data, "y", ["a", "b"], by="shop"))
    assert chart.data.height <= 5_000
    assert len(Drawing(chart).lines()) == 48


def test_more_groups_than_panels_share_one(churn):
    shops = churn.with_columns(shop=pl.int_range(pl.len()).over("churn") % 70)
    drawing = Drawing(ft.plot.roc_curve(ft.roc_curve(shops, "churn", "score_a", by="shop")))
    assert len(drawing.lines()) == 70
    assert "70 series" in drawing.texts("title-subtitle")[0]


def test_a_group_without_a_curve_keeps_its_panel():
    data = pl.DataFrame({"shop": ["a", "a", "b", "b"], "y": [0, 1, 0, 0], "p": [0.1, 0.9, 0.2, 0.4]})
    assert "shop: b" in Drawing(ft.plot.roc_curve(ft.roc_curve(data, "y", "p", by="shop"))).texts()


def test_classes_overlay(tiers):
    curve = ft.roc_curve(tiers, "tier", {name: name for name in ["bronze", "silver", "gold"]})
    assert len({line[0]["stroke"] for line in Drawing(ft.plot.roc_curve(curve)).lines()}) == 3


def test_models_beyond_the_palette_still_differ():
    ends = pl.DataFrame({"threshold": [0, 1], "recall": [1, 0], "precision": [0.2, 1]})
    lines = Drawing(ft.plot.pr_curve(pl.DataFrame({"model": range(12)}).join(ends, how="cross"))).lines()
    assert len({(line[0]["stroke"], str(line[0]["strokeDash"])) for line in lines}) == 12


def test_a_chosen_number_is_marked_where_it_lies(churn):
    drawing = Drawing(ft.plot.threshold_metrics(ft.threshold_metrics(churn, "churn", "score_a"), chosen=0.25))
    [rule] = drawing.items("rule")
    assert rule["x"] == pytest.approx(max(point["x"] for point in drawing.lines()[0]) / 4)
    assert [dot["x"] for dot in drawing.items("symbol")] == [rule["x"]] * 5


def test_each_group_gets_its_own_best_threshold(churn):
    options = {"by": "segment", "costs": {"fp": 1, "fn": 3}}
    best = ft.best_threshold(churn, "churn", "score_a", **options)
    chart = ft.plot.threshold_metrics(ft.threshold_metrics(churn, "churn", "score_a", **options), chosen=best)
    marked = chart.data.filter(chosen=True, series="cost").select("panel", "x", "value").rows()
    assert marked == [(f"segment: {s} · cost", t, cost) for s, t, cost in best["segment", "threshold", "cost"].rows()]


def test_flagging_nobody_is_marked_and_no_choice_is_not(churn):
    table = ft.threshold_metrics(churn, "churn", "score_a", by="segment")
    chosen = pl.DataFrame({"segment": ["north", "south"], "threshold": [math.inf, None]})
    assert [item["text"] for item in Drawing(ft.plot.threshold_metrics(table, chosen=chosen)).items("text")] == [
        "flag none"
    ]


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ("best", "must be a number"),
        (math.nan, "must be a number"),
        (pl.DataFrame({"shop": [1], "threshold": [0.5]}), "grouped by 'shop'"),
        (pl.DataFrame({"threshold": [0.4, 0.5]}), "several rows"),
    ],
)
def test_a_choice_that_does_not_fit_is_refused(chosen, message, churn):
    with pytest.raises(ft.FrametuneError, match=message):
        ft.plot.threshold_metrics(ft.threshold_metrics(churn, "churn", "score_a"), chosen=chosen)
