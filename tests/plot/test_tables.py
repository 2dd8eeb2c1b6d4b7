"""Charts of metrics, confusion cells, slices, coefficients and predictions."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
import vl_convert

import frametune as ft
from tests.plot.conftest import DATA
from tests.plot.drawing import Drawing


def test_an_interval_spans_its_bounds_around_the_dot():
    result = pl.DataFrame({"shop": ["a"], "metric": "mae", "value": 2.0, "lower": 1.0, "upper": 5.0})
    drawing = Drawing(ft.plot.metrics(result))
    [rule], [dot] = drawing.items("rule"), drawing.items("symbol")
    assert (dot["x"] - rule["x"]) / (rule["x2"] - rule["x"]) == pytest.approx(1 / 4)


def test_metrics_on_different_scales_get_their_own_axes():
    drawing = Drawing(ft.plot.evaluate(pl.DataFrame({"metric": ["rmse", "r2"], "value": [30_000.0, 0.8]})))
    assert {"rmse", "r2"} <= set(drawing.texts("title-text"))


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_periods_are_lines_in_their_own_wall_clock_time(zone):
    months = pl.Series([dt.datetime(2026, month, 1) for month in (1, 2, 3)]).dt.replace_time_zone(zone)
    result = pl.DataFrame({"shop": ["a", "b"]}).join(pl.DataFrame({"period": months}), how="cross")
    drawing = Drawing(ft.plot.evaluate(result.with_columns(metric=pl.lit("mae"), value=pl.int_range(6))))
    assert [len(line) for line in drawing.lines()] == [3, 3]
    assert drawing.ticks("bottom") == ["Jan 2026", "Feb 2026", "Mar 2026"]


def test_the_textbook_cells_are_in_their_places(textbook):
    drawing = Drawing(ft.plot.confusion_matrix(ft.confusion_matrix(textbook, "y", score="prob")))
    counts = [item for item in drawing.items("text") if "%" not in item["text"]]
    assert [item["text"] for item in sorted(counts, key=lambda item: (item["y"], item["x"]))] == ["16", "4", "3", "17"]
    assert {"80.0%", "85.0%"} <= set(drawing.texts())


def test_a_hundred_classes_fit_by_leaving_out_empty_cells():
    cells = ft.confusion_matrix(pl.DataFrame({"y": range(100), "p": range(100)}), "y", estimate="p")
    assert len(Drawing(ft.plot.confusion_matrix(cells)).items("rect")) == 100


def test_weak_slices_are_drawn_worst_first_and_none_is_said_in_words():
    rng = np.random.default_rng(0)
    shop = rng.choice(["a", "b", "c", "d", "e", "f"], 3_000)
    noise = rng.normal(size=3_000) * np.select([shop == "e", shop == "b"], [4, 3], 1)
    data = pl.DataFrame({"shop": shop, "y": noise, "p": 0.0})
    slices = ft.weak_slices(data, "y", estimate="p", over=["shop"], metric="mae")
    assert slices["level"].to_list() == ["e", "b"]
    assert Drawing(ft.plot.weak_slices(slices)).ticks("left") == slices["slice"].to_list()
    assert "No slice" in Drawing(ft.plot.weak_slices(slices.clear())).items("text")[0]["text"]


def test_coefficients_are_the_largest_without_the_intercept():
    table = pl.DataFrame({"term": ["intercept", "a", "b", "c"], "coefficient": [9.0, 1.0, -3.0, 0.0]})
    drawing = Drawing(ft.plot.coefficients(table, terms=2))
    assert drawing.ticks("left") == ["b", "a"]
    assert "The largest 2 of 3. 1 is exactly zero" in drawing.texts("title-subtitle")[0]
    with pytest.raises(ft.FrametuneError, match="terms must be"):
        ft.plot.coefficients(table, terms=0)


def test_importances_are_the_largest_first_with_their_errors():
    table = pl.DataFrame({"feature": ["a", "b", "c"], "importance": [-0.1, 0.5, 0.2], "std_err": [0.1, 0.25, 0.1]})
    chart = ft.plot.importance(table, features=2)
    assert chart.data.select("item", "lower", "upper").rows() == [("b", 0.25, 0.75), ("c", 0.1, pytest.approx(0.3))]
    assert "The largest 2 of 3" in " ".join(Drawing(chart).texts())


def test_a_fit_draws_its_coefficients_and_predictions():
    data = pl.read_csv(DATA / "regression_200x50.csv")
    fit = ft.tune(ft.LinearReg(penalty=0.01, mixture=1), data, "y", n_jobs=1).last_fit()
    assert ft.plot.coefficients(fit).data["item"][0] == "V1"
    assert "Per standard deviation" in ft.plot.coefficients(fit.coefficients(standardized=True)).to_json()
    assert len(Drawing(ft.plot.predictions(fit.predictions, "y")).items("symbol")) == 50


def test_predictions_use_the_rows_that_every_model_has():
    data = pl.DataFrame({"*": [1, 2, 3], "a.b": [1.5, None, 3.0], "x": [1.0, 2.0, 2.5], "y": ["u", "u", "v"]})
    chart = ft.plot.predictions(data, "*", ["a.b", "x"], by="y")
    assert chart.data.select("panel", "series", "x", "y").rows() == [
        ("y: u", "a.b", 1.5, 1),
        ("y: u", "x", 1, 1),
        ("y: v", "a.b", 3, 3),
        ("y: v", "x", 2.5, 3),
    ]


def test_many_predictions_are_counted_and_an_outlier_stays():
    values = np.random.default_rng(0).random(50_000)
    data = pl.DataFrame({"y": np.r_[values, 3], "estimate": np.r_[values, 0.5]})
    chart = ft.plot.predictions(data, "y")
    assert chart.data["n"].sum() == 50_001
    assert (
        chart.data.filter(pl.col("y") <= 3, pl.col("y_end") > 3, pl.col("x") <= 0.5, pl.col("x_end") > 0.5).height == 1
    )
    assert len(Drawing(chart).items("rect")) == chart.data.height


def test_predictions_of_labels_are_refused(tiers):
    with pytest.raises(ft.FrametuneError, match="confusion_matrix"):
        ft.plot.predictions(tiers, "tier", "pred")


def test_labels_with_angle_brackets_are_left_as_they_are():
    bands = ["<5", "<=50K", "a < b", "<b>", ">50K", "</5"]
    chart = ft.plot.evaluate(pl.DataFrame({"band": bands, "metric": "mae", "value": 1.0}))
    assert chart.data["item"].to_list() == Drawing(chart).ticks("left") == bands


def test_large_values_are_not_rounded_to_thousands():
    chart = ft.plot.evaluate(pl.DataFrame({"shop": ["a", "b"], "metric": "mae", "value": [101_503.2, 0.25]}))
    drawing = Drawing(chart)
    assert [item["text"] for item in drawing.items("text")] == ["101,503", "0.250"]
    assert "Value: 101,503" in vl_convert.vegalite_to_svg(chart.to_dict())


def test_bands_are_bars_with_dots_only_for_probabilities(churn):
    bands = ft.score_bands(churn, "churn", ["score_a", (pl.col("score_b") * 100).alias("points")], bands=5)
    drawing = Drawing(ft.plot.score_bands(bands))
    heights = [bar["height"] for bar in drawing.items("rect")]
    assert [height / heights[0] for height in heights] == pytest.approx(list(bands["observed"] / bands["observed"][0]))
    [rule], dots, bar = drawing.items("rule"), drawing.items("symbol"), drawing.items("rect")[0]
    shares = [(bar["y2"] - mark["y"]) / heights[0] * bands["observed"][0] for mark in (rule, *dots)]
    assert shares == pytest.approx([churn["churn"].mean(), *bands["predicted"][:5]])


def test_a_decline_is_marked_on_its_own_line():
    days = pl.date_range(dt.date(2026, 3, 1), dt.date(2026, 3, 10), eager=True)
    result = pl.DataFrame({"shop": ["a", "b"]}).join(pl.DataFrame({"period": days}), how="cross")
    result = result.with_columns(metric=pl.lit("mae"), value=1.0 + pl.int_range(20) % 3, n=5, exact=True)
    step = {"shop": "b", "model": "p", "metric": "mae", "since": days[6], "value": 3.0, "baseline_value": 1.0}
    drawing = Drawing(ft.plot.metrics(result, declines=pl.DataFrame(step)))
    *_, levels = drawing.lines()
    assert [point["y"] == levels[0]["y"] for point in levels] == [True] * 6 + [False] * 4
    assert "b since 07 Mar" in drawing.texts()
    for level, names in [(2.99, ["b since 07 Mar, and 1 more"]), (2.0, ["a since 08 Mar", "b since 07 Mar"])]:
        both = pl.DataFrame([step, step | {"shop": "a", "since": days[7], "value": level}])
        assert (
            sorted(text for text in Drawing(ft.plot.metrics(result, declines=both)).texts() if "since" in text) == names
        )
    assert len(Drawing(ft.plot.metrics(result, declines=pl.DataFrame(step).clear())).lines()) == 2
    with pytest.raises(ft.FrametuneError, match="same by="):
        ft.plot.metrics(result.filter(shop="a").drop("shop"), declines=pl.DataFrame(step))
