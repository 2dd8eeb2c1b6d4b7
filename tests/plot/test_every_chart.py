"""What holds for every chart."""

import json
import re

import altair as alt
import duckdb
import polars as pl
import pytest
import vl_convert

import frametune as ft
from tests.plot.drawing import AWKWARD_NAMES, Drawing

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")

MODELS = ["score_a", "score_b"]
RESULTS = {
    "roc_curve": lambda data, models, by: ft.roc_curve(data, "churn", models, by=by),
    "pr_curve": lambda data, models, by: ft.pr_curve(data, "churn", models, by=by),
    "gain_curve": lambda data, models, by: ft.gain_curve(data, "churn", models, by=by),
    "lift_curve": lambda data, models, by: ft.gain_curve(data, "churn", models, by=by),
    "calibration_curve": lambda data, models, by: ft.calibration_curve(data, "churn", models, by=by),
    "decision_curve": lambda data, models, by: ft.decision_curve(data, "churn", models, by=by),
    "score_bands": lambda data, models, by: ft.score_bands(data, "churn", models, by=by),
    "threshold_metrics": lambda data, models, by: ft.threshold_metrics(data, "churn", models, by=by),
    "confusion_matrix": lambda data, models, by: ft.confusion_matrix(data, "churn", score=models, by=by),
    "evaluate": lambda data, models, by: ft.evaluate(data, "churn", score=models, by=by, metrics=["f1", "ks"]),
    "compare": lambda data, models, by: ft.compare(data, "churn", score=models, by=by, metrics=["roc_auc"]),
    "compare_groups": lambda data, models, by: ft.compare_groups(
        data, "churn", score=models, group=by, metrics=["recall"]
    ),
}


@pytest.mark.parametrize("name", RESULTS)
def test_shows_every_model_and_group_whatever_they_are_called(name, churn):
    by, model = "a.b[0]'\"\\", "constructor"
    segment = pl.col("segment").replace({"north": "</script>", "south": None})
    data = churn.with_columns(segment.alias(by), pl.col("score_b").alias(model))
    chart = getattr(ft.plot, name)(RESULTS[name](data, ["score_a", model], by))
    drawing = Drawing(chart)
    words = " ".join(drawing.texts())
    assert all(label in words for label in ["score_a", model, "</script>", "(missing)", "west"])
    assert drawing.texts("title-text")
    assert drawing.texts("axis-title")
    assert "tooltip" in json.dumps(chart.to_dict(), allow_nan=False)


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_any_name_serves_as_column_label_and_metric(name):
    rows = [{name: label, "model": label, "threshold": t, f"{name}!": t} for label in (name, "b") for t in (0, 1)]
    assert len(Drawing(ft.plot.threshold_metrics(pl.DataFrame(rows))).lines()) == 2
    rows = [{name: label, "metric": metric, "value": 0.5} for label in (name, "b") for metric in (name, "f1")]
    assert len(Drawing(ft.plot.evaluate(pl.DataFrame(rows))).items("symbol")) == 4


@pytest.mark.parametrize("name", ["</script><b>", "</SCRIPT ><b>", "<!--<script>"])
def test_no_name_breaks_out_of_a_saved_page(name):
    columns = {f"{name}!": name, "model": name, "baseline": name, "metric": name, "slice": name, "term": name}
    numbers = dict.fromkeys(["value", "overall", "difference", "mean", "coefficient"], 0.5)
    assert name not in ft.plot.importance(pl.DataFrame({name: name, "feature": name, "importance": 0.5})).to_html()
    result = pl.DataFrame(columns | numbers)
    for draw in (ft.plot.evaluate, ft.plot.compare, ft.plot.weak_slices, ft.plot.tuning, ft.plot.coefficients):
        assert name not in draw(result).to_html()


@pytest.mark.parametrize("name", sorted(set(ft.plot.__all__) - {"predictions"}))
def test_rows_in_place_of_a_result_are_refused(name, churn):
    with pytest.raises(ft.FrametuneError, match=r"draws the result of .*lacks .*It has 'segment'"):
        getattr(ft.plot, name)(churn)


def test_other_mistakes_are_named(churn):
    roc = ft.roc_curve(churn, "churn", "score_a")
    with pytest.raises(ft.FrametuneError, match="no rows"):
        ft.plot.roc_curve(roc.clear())
    with pytest.raises(ft.FrametuneError, match="'sensitivity' holds String"):
        ft.plot.roc_curve(roc.cast({"sensitivity": pl.String}))
    with pytest.raises(ft.FrametuneError, match="Cannot read a table"):
        ft.plot.roc_curve(0.5)


def test_too_many_groups_are_refused(churn):
    with pytest.raises(ft.FrametuneError, match="100 groups of 'shop'"):
        ft.plot.confusion_matrix(pl.DataFrame({"shop": range(100), "truth": 1, "estimate": 1, "n": 1}))
    with pytest.raises(ft.FrametuneError, match="60,000 points"):
        ft.plot.evaluate(pl.DataFrame({"shop": range(60_000), "metric": "mae", "value": 1.0}))


def test_altairs_row_limit_is_not_ours():
    hours = pl.datetime_range(pl.datetime(2026, 1, 1), pl.datetime(2026, 8, 1), "1h", eager=True)
    chart = ft.plot.evaluate(pl.DataFrame({"period": hours, "metric": "mae", "value": 1.0}))
    [rows] = chart.to_dict()["datasets"].values()
    assert len(rows) == len(hours) > 5_000


def test_groups_that_read_alike_stay_apart():
    result = pl.DataFrame({"group": [None, "(missing)"], "metric": "mae", "value": [1.0, 2.0]})
    assert len({dot["y"] for dot in Drawing(ft.plot.evaluate(result)).items("symbol")}) == 2


def test_charts_combine_and_leave_the_theme_alone(churn):
    theme = alt.theme.active
    roc = ft.plot.roc_curve(ft.roc_curve(churn, "churn", MODELS, by="segment"))
    both = roc & ft.plot.pr_curve(ft.pr_curve(churn, "churn", MODELS)).properties(width=200)
    assert len(Drawing(both).lines()) == 2 * churn["segment"].n_unique() + 2
    assert alt.theme.active == theme


@pytest.mark.parametrize(("per", "by"), [("NULL", None), ("struct_pack(segment)", "segment")])
def test_a_sql_result_draws_like_the_python_one(per, by, churn):
    with duckdb.connect() as connection:
        ft.install_sql(connection)
        connection.register("scored", churn)
        from_sql = ft.plot.roc_curve(connection.sql(f"FROM ft_roc_curve(scored, churn, score_a, per := {per})"))
    from_python = ft.plot.roc_curve(ft.roc_curve(churn, "churn", "score_a", by=by))
    assert Drawing(from_sql).texts() == Drawing(from_python).texts()


@pytest.mark.parametrize("name", ["confusion_matrix", "roc_curve", "threshold_metrics"])
def test_the_titles_of_small_panels_are_drawn_to_their_ends(name, churn):
    plans = ["billed monthly, paid by card", "billed monthly, paid by cheque"]
    data = churn.with_columns(subscription=pl.Series(plans * (churn.height // 2)))
    chart = getattr(ft.plot, name)(RESULTS[name](data, MODELS, ["segment", "subscription"]))
    drawn = re.findall(r">([^<>]+)</t(?:ext|span)>", vl_convert.vegalite_to_svg(chart.to_dict()))
    assert [words for words in drawn if "…" in words] == []
    assert {f"subscription: {plan}" for plan in plans} <= set(drawn)
