"""An evaluation's panels in Chromium, against scikit-learn on the rows."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import frametune as ft
from tests.reporting.browsing import value
from tests.reporting.conftest import DATA
from tests.store.make_fixture import CHURN
from tests.store.test_formats import unpack

pytestmark = pytest.mark.filterwarnings("ignore::frametune.FrametuneWarning")

LINES = ".role-mark.mark-line path"
SLIDER = "Choose a threshold"


def expected_cells(rows, score, threshold, weight=None):
    cells = metrics.confusion_matrix(rows["churn"], rows[score] >= threshold, sample_weight=weight)
    return dict(zip(["tn", "fp", "fn", "tp"], cells.ravel(), strict=True))


def area(rows, score):
    return pytest.approx(metrics.roc_auc_score(rows["churn"], rows[score]), abs=1e-3)


def shown(number):
    return pytest.approx(number, abs=5.1e-5, rel=5e-4)


def page_of(db):
    return ft.report(db, db.with_suffix(".html"))


def test_a_year_opens_on_its_overall_value_its_decline_and_its_worst_segments(visit, year_page, year):
    assert year_page.stat().st_size < 3_000_000
    page = visit(year_page, "#evaluation/live")
    champion, challenger = page.rows("Overall")
    assert [value(champion["roc_auc"]), value(challenger["roc_auc"])] == [
        area(year, "champion"),
        area(year, "challenger"),
    ]
    assert value(champion["log_loss"]) == shown(metrics.log_loss(year["churn"], year["champion"]))
    assert [champion[name].startswith("≈") for name in ("roc_auc", "recall")] == [True, False]
    assert value(champion["Rows"]) == year.height

    trend = page.panel("Over time")
    assert "roc_auc by week" in page.text("Over time")
    assert trend.locator(LINES).count() == 2
    last = page.read(trend.locator(".chart"), "End")
    assert last["The week from"] == "2025-12-29"
    assert value(last["roc_auc"]) == area(year.filter(pl.col("day") >= dt.date(2025, 12, 29)), "challenger")
    assert trend.locator(".marks li").first.inner_text().startswith("shop 17 · champion: roc_auc went from 0.8")

    worst = page.rows("Segments")[:2]
    assert {(row["shop"], row["Model"]) for row in worst} == {("shop 3", "challenger"), ("shop 17 decline", "champion")}
    assert all(
        value(row["roc_auc"]) == area(year.filter(shop=row["shop"].removesuffix(" decline")), row["Model"])
        for row in worst
    )
    page.pick(metric="log_loss", model="champion")
    assert page.rows("Segments")[0]["shop"] == "shop 17 decline"


def test_one_choice_drives_every_panel_and_its_source(visit, year_page, year):
    page = visit(year_page, "#evaluation/live")
    page.pick(range="Last 13 weeks", model="champion")
    page.follow("shop 17")
    rows = year.filter(pl.col("day") >= dt.date(2025, 10, 6), shop="shop 17")
    truth, score = rows["churn"], rows["champion"]
    assert value(page.tiles("Overall")["roc_auc"]) == area(rows, "champion")
    assert page.cells() == expected_cells(rows, "champion", 0.5)
    page.slide_to(0.4)
    assert page.cells() == expected_cells(rows, "champion", 0.4)
    assert {name: value(text) for name, text in page.tiles(SLIDER).items()} == {
        "sensitivity": shown(metrics.recall_score(truth, score >= 0.4)),
        "specificity": shown(metrics.recall_score(truth, score >= 0.4, pos_label=False)),
        "precision": shown(metrics.precision_score(truth, score >= 0.4)),
        "accuracy": shown(metrics.accuracy_score(truth, score >= 0.4)),
        "f1": shown(metrics.f1_score(truth, score >= 0.4)),
        "flagged": shown((score >= 0.4).mean()),
    }
    assert page.panel("Curves").locator(".stop").count() == 3
    bands = page.rows("Score bands")
    assert [sum(value(band[name]) for band in bands) for name in ("Rows", "Positives")] == [rows.height, truth.sum()]

    assert page.run_source("Overall").filter(metric="roc_auc")["value"].item() == area(rows, "champion")
    assert page.run_source("Over time")["n"].sum() == rows.height
    assert page.run_source("Segments").filter(shop="shop 17", metric="recall")["n"].item() == rows.height
    assert page.run_source(SLIDER).filter(threshold=0.4).select("tp", "fp", "fn", "tn").to_dicts() == [page.cells()]
    assert page.run_source("Curves")["n"].sum() == rows.height
    assert page.run_source("Score bands")["n"].to_list() == [value(band["Rows"]) for band in bands]

    page.pick(range="All time")
    assert page.cells() == expected_cells(year.filter(shop="shop 17"), "champion", 0.4)
    page.pick(segment="All segments")
    assert page.cells() == expected_cells(year, "champion", 0.4)
    assert page.run_source("Overall")["n"].unique().item() == year.height


def test_gaps_and_missing_segments_are_told(visit, year_page):
    page = visit(year_page, "#evaluation/live")
    page.pick(model="champion", segment="shop 5")
    assert page.panel("Over time").locator(LINES).first.get_attribute("d").count("M") == 2
    page.pick(range="Latest period, 2025-12-31", segment="shop 9")
    assert "shop 9 has no rows after the period 2025-11-10" in page.text("Overall")
    assert "without a value of roc_auc here: shop 9" in page.text("Segments")
    assert page.rows("Segments")[-1]["shop"] == "shop 9 last period 2025-11-10"


def test_recorded_intervals_are_kept(visit, results, churn):
    page = visit(results.with_suffix(".html"), "#evaluation/churn?model=score_a&range=latest")
    march = ft.evaluate(
        churn.filter(day=dt.date(2026, 3, 15)), "churn", score="score_a", metrics="roc_auc", by="segment", ci=0.95
    )
    expected = {row["segment"]: "{value:.4f} {lower:.4f} to {upper:.4f}".format(**row) for row in march.to_dicts()}
    assert {row["segment"]: row["roc_auc"] for row in page.rows("Segments")} == expected


def test_a_changed_threshold_and_a_fill_without_curves(visit, tmp_path, churn, shrink):
    db, options = tmp_path / "r.duckdb", {"score": "score_a", "by": "segment", "time": "day", "every": "1mo"}
    is_early = pl.col("day").dt.month() < 3
    shrink(recorded_lines=churn["segment"].n_unique())
    ft.record(churn.filter(is_early), "churn", db=db, name="live", **options)
    ft.record(churn.filter(~is_early), "churn", threshold=0.23, db=db, name="live", if_exists="update", **options)
    page = visit(page_of(db), "#evaluation/live")
    assert page.threshold() == 0.23
    assert page.cells() == expected_cells(churn, "score_a", 0.23)
    assert "threshold 0.5 from 2026-01-01, then threshold 0.23 from 2026-03-01" in page.text("Overall")
    assert "Cut at threshold 0.23 from 2026-03-01" in page.text("Over time")
    assert all("decisions made at different cuts" in page.text(title) for title in ("Overall", "Segments"))
    page.pick(range="Latest period, 2026-03-01")
    assert page.tiles(SLIDER)["precision"] == page.tiles("Overall")["precision"]


def test_rows_without_any_summary_are_counted(visit, tmp_path, churn, shrink):
    db, options = tmp_path / "r.duckdb", {"score": "score_a", "time": "day", "every": "1mo", "name": "live"}
    is_early = pl.col("day").dt.month() < 3
    ft.record(churn.filter(~is_early), "churn", db=db, **options)
    shrink(recorded_lines=1, recorded_buckets=1)
    ft.record(churn.filter(is_early), "churn", db=db, if_exists="update", **options)
    page = visit(page_of(db), "#evaluation/live")
    assert "covers only 200 of 600 rows" in page.text("Curves")
    assert "cannot be rolled up" in page.text("Overall")


def test_small_weights_rare_events_and_scores_that_are_no_probabilities(visit, tmp_path, churn):
    db = tmp_path / "r.duckdb"
    rows = churn.with_columns(weight=pl.col("weight") / pl.sum("weight"), points=300 + 500 * pl.col("score_b"))
    ft.record(rows, "churn", score=["score_a", "points"], weight="weight", db=db, name="weights")
    rare = pl.DataFrame({"churn": np.arange(40_000) % 10_000 == 0, "p": np.linspace(0, 0.001, 40_000)})
    ft.record(rare, "churn", score="p", top=0.1, db=db, name="rare")
    page = visit(page_of(db), "#evaluation/weights")
    expected = expected_cells(rows, "score_a", page.threshold(), rows["weight"])
    assert page.cells() == {cell: shown(weight) for cell, weight in expected.items()}
    assert "no calibration for points" in page.text("Curves")
    lowest = page.read(page.panel("Curves").locator(".chart").last, "Home")
    assert value(lowest["Weight"]) == shown(rows.filter(pl.col("score_a") < 0.1)["weight"].sum())

    page.go("#evaluation/rare")
    assert "Top 10% of each group" in page.tab.locator("#shown header").inner_text()
    assert value(page.tiles(SLIDER)["flagged"]) == pytest.approx(0.1, abs=0.01)
    assert value(page.read(page.panel("Curves").locator(".chart").nth(1), "End")["Precision"]) == 1e-4


def test_classes_numbers_and_records_without_labels(visit, tmp_path, churn):
    db, tiers = tmp_path / "r.duckdb", pl.read_csv(DATA / "multiclass_300.csv")
    scores, half = {tier: tier for tier in ("bronze", "silver", "gold")}, (pl.int_range(pl.len()) % 2).alias("half")
    ft.record(tiers.with_columns(half), "tier", score=scores, by="half", average="none", db=db, name="classes")
    numbers = pl.read_csv(DATA / "regression_300.csv").with_columns(half)
    ft.record(numbers, "y", estimate="pred", by="half", metrics="median_ae", db=db, name="numbers")
    ft.record(churn.with_columns(churn=None), "churn", score="score_a", time="day", every="1mo", db=db, name="early")
    page = visit(page_of(db), "#evaluation/classes")
    sizes = {row["Class"]: value(row["Rows of the class"]) for row in page.rows("Overall")}
    assert sizes == dict(tiers["tier"].value_counts().iter_rows())
    page.pick(**{"class": "gold"})
    assert page.cells() == expected_cells(tiers.with_columns(churn=pl.col("tier") == "gold"), "gold", page.threshold())

    page.go("#evaluation/numbers")
    assert "cannot be rolled up" in page.text("Overall")
    medians = [metrics.median_absolute_error(rows["y"], rows["pred"]) for rows in numbers.partition_by("half")]
    assert [value(row["median_ae"]) for row in page.rows("Segments")] == [shown(each) for each in sorted(medians)[::-1]]
    page.go("#evaluation/early")
    assert "600 rows without a truth yet" in page.text("Overall")


def test_a_record_of_the_first_format(visit, tmp_path):
    db = unpack(1, tmp_path)
    page = visit(page_of(db), "#evaluation/live")
    assert page.cells() == {
        cell: shown(weight)
        for cell, weight in expected_cells(
            CHURN.with_columns(pl.col("churn") == "yes"), "score_a", page.threshold(), CHURN["weight"]
        ).items()
    }
    lowest, rows = page.read(page.panel("Curves").locator(".chart").last, "Home"), CHURN.filter(pl.col("score_a") < 0.1)
    assert value(lowest["Weight"]) == shown(rows["weight"].sum())
    assert value(lowest["Observed"]) == shown(np.average(rows["churn"] == "yes", weights=rows["weight"]))
    assert page.run_source("Curves").height
