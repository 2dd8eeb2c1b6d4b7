import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier

import frametune as ft
from tests.reporting.conftest import DATA

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")

LINES = ".role-mark.mark-line path"
DOTS = ".role-mark.mark-symbol path"


def expected_cells(rows, score, threshold, weight=None):
    cells = metrics.confusion_matrix(rows["churn"], rows[score] >= threshold, sample_weight=weight)
    return dict(zip(["tn", "fp", "fn", "tp"], cells.ravel(), strict=True))


def test_charts_draw_and_follow_their_pickers(visit, results, churn):
    page = visit(results.with_suffix(".html"))
    assert page.panel("Tuning results").locator(LINES).count() == 4
    assert page.panel("Curves").locator(LINES).count() == 4 * 2

    by_segment = page.panel("Metrics by segment")
    page.pick(by_segment, Metric="recall")
    march = churn.filter(day=dt.date(2026, 3, 15), segment="north")
    assert f"{metrics.recall_score(march['churn'], march['score_b'] >= 0.5):.3f}" in by_segment.inner_text()
    page.pick(by_segment, Period="2026-01-01", Metric="roc_auc")
    january = churn.filter(day=dt.date(2026, 1, 15)).partition_by("segment")
    areas = [metrics.roc_auc_score(rows["churn"], rows[score]) for rows in january for score in ("score_a", "score_b")]
    written = by_segment.locator(".role-mark.mark-text text").all_text_contents()
    assert sorted(map(float, written)) == pytest.approx(sorted(areas), abs=6e-4)

    trend = page.panel("Metrics over time")
    page.pick(trend, Segment="west", Metric="roc_auc")
    assert trend.locator(".role-axis-label text").all_text_contents()[:3] == ["Jan 2026", "Feb 2026", "Mar 2026"]
    trend.locator(DOTS).last.hover(force=True)
    tooltip = page.tab.locator("#vg-tooltip-element .value").all_inner_texts()
    march = churn.filter(day=dt.date(2026, 3, 15), segment="west")
    assert tooltip[:2] == ["score_b", "2026-03-01"]
    assert float(tooltip[2]) == pytest.approx(metrics.roc_auc_score(march["churn"], march["score_b"]), abs=1e-4)


def test_the_slider_moves_the_matrix_and_its_metrics(visit, results, churn):
    page = visit(results.with_suffix(".html"))
    panel = page.panel("Choose a threshold")
    assert page.cells(panel) == expected_cells(churn, "score_a", 0.5)

    page.slide_to(panel, 0.07)
    assert page.cells(panel) == expected_cells(churn, "score_a", 0.07)
    truth, flagged = churn["churn"], churn["score_a"] >= 0.07
    for name, value in {
        "sensitivity": metrics.recall_score(truth, flagged),
        "specificity": metrics.recall_score(truth, flagged, pos_label=False),
        "precision": metrics.precision_score(truth, flagged),
        "accuracy": metrics.accuracy_score(truth, flagged),
        "f1": metrics.f1_score(truth, flagged),
        "flagged": flagged.mean(),
    }.items():
        assert float(panel.locator(f"[data-rate={name}] b").inner_text()[:-1]) == pytest.approx(100 * value, abs=0.051)

    dot = panel.locator("figure").last.locator(DOTS).last.get_attribute("aria-label")
    x, y = map(float, re.findall(r": ([\d.]+)", dot))
    assert [x, y] == pytest.approx([flagged.filter(~truth).mean(), flagged.filter(truth).mean()], abs=1e-6)
    assert panel.locator(LINES).count() == 4 + 1

    page.pick(panel, Model="score_b", Period="2026-02-01")
    february = churn.filter(day=dt.date(2026, 2, 15))
    assert page.cells(panel) == expected_cells(february, "score_b", 0.07)
    page.pick(panel, Segment="south")
    assert page.cells(panel) == expected_cells(february.filter(segment="south"), "score_b", 0.07)


def test_it_fits_a_phone(visit, results):
    page = visit(results.with_suffix(".html"), width=375)
    assert not page.overflows()
    # A chart that had to shrink much would have unreadable text.
    shrinkage = page.tab.locator("figure svg").evaluate_all(
        "all => all.map(s => s.clientWidth / s.viewBox.baseVal.width)"
    )
    assert len(shrinkage) == 9
    assert min(shrinkage) > 0.9


def test_users_text_stays_text(visit, tmp_path, churn):
    name = "</script><img src=x onerror=alert(1)> it's {{ 1 + 1 }} $name"
    data = churn.select("churn", pl.col("score_a").alias(name), pl.col("segment").replace("north", name).alias("<i>"))
    db = tmp_path / "<b>.duckdb"
    ft.record(
        data, "churn", score=name, by="<i>", metrics=[ft.Metric("<u>", ft.brier, better="lower")], db=db, name=name
    )
    folds = ft.add_folds(data.select(name, pl.col("churn").alias("<u>")), k=2)
    ft.tune(DummyClassifier(), folds, "<u>", grid={"constant": [name, "b"]}, metrics="f1", db=db, name=name, n_jobs=1)
    page = visit(ft.report(db, tmp_path / "report.html", title=name))
    assert page.tab.locator("h1, h2").all_inner_texts() == [name, name, name]
    assert name in page.panel("Leaderboard").locator("td").all_inner_texts()
    assert page.panel("Tuning results").locator(LINES).count() == 1
    assert name in page.panel("Curves").locator(".legend li").all_inner_texts()
    assert page.panel("All metrics").locator("th").all_inner_texts() == ["<i>", "Rows", "<u>"]
    page.pick(page.panel("Choose a threshold"), Segment=name)
    assert page.tab.locator("img, u").count() == 0


def test_other_kinds_of_evaluation_draw(visit, tmp_path, churn):
    db = tmp_path / "kinds.duckdb"
    tiers = pl.read_csv(DATA / "multiclass_300.csv")
    ft.record(tiers, "tier", score={tier: tier for tier in ("bronze", "silver", "gold")}, db=db, name="classes")
    ft.record(pl.read_csv(DATA / "regression_300.csv"), "y", estimate="pred", db=db, name="numbers")
    one_class = pl.when("churn").then(pl.lit("all positive")).alias("kind")
    ft.record(churn, "churn", score="score_a", weight="weight", by=one_class, db=db, name="undefined")
    page = visit(ft.report(db, tmp_path / "report.html"))
    undefined, numbers, classes = (page.tab.locator(f"#evaluation-{place}") for place in (1, 2, 3))
    assert classes.locator("[data-kind=curves] .legend li").all_inner_texts() == ["bronze", "gold", "silver"]
    assert numbers.locator("h3").all_inner_texts() == ["Metrics"]
    assert "undefined in every group" in undefined.locator("figcaption").first.inner_text()
    assert "n/a" in undefined.locator("table").last.inner_text()
    assert page.cells(undefined) == pytest.approx(expected_cells(churn, "score_a", 0.5, churn["weight"]), abs=0.006)


def test_hundreds_of_candidates_and_segments_stay_small_and_readable(visit, tmp_path):
    rng, n = np.random.default_rng(0), 60_000
    data = pl.DataFrame({"shop": rng.integers(0, 200, n), "day": np.datetime64("2026-01-01") + rng.integers(0, 180, n)})
    data = data.with_columns(p=rng.random(n), coin=rng.random(n)).with_columns(y=pl.col("p") > rng.random(n))
    db = tmp_path / "large.duckdb"
    ft.record(data, "y", score=["p", "coin"], by="shop", time="day", every="1mo", db=db, name="shops")
    grid = {"penalty": np.logspace(-4, 0, 50), "mixture": np.linspace(0, 1, 10)}
    small = ft.add_folds(data.head(100).select("p", "shop"), k=2)
    ft.tune(
        ft.LinearReg(), small, "p", grid=grid, metrics=["rmse"], db=db, name="wide", save_predictions=False, n_jobs=1
    )
    path = ft.report(db, tmp_path / "report.html")
    assert path.stat().st_size < 3_000_000

    page = visit(path, width=375)
    assert not page.overflows()
    assert page.panel("Leaderboard").locator("tbody tr").count() == 500
    assert page.panel("All metrics").locator("tbody tr").count() == 2 * 200
    assert page.panel("Metrics by shop").locator(DOTS).count() == 24
    assert "The highest and lowest 6 of 200" in page.panel("Metrics by shop").inner_text()
    assert page.panel("Metrics by shop").locator(".role-legend-label text").all_text_contents() == ["p", "coin"]
    for title in ("Metrics over time", "Curves"):
        assert page.panel(title).locator(".legend li").all_inner_texts() == ["p", "coin"]
    assert "of 6 periods" in page.panel("Curves").inner_text()
    assert sum(page.cells(page.panel("Choose a threshold")).values()) == n
