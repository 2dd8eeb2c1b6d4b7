import datetime as dt
import os
import shutil
import warnings
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import frametune as ft
from tests.reporting.browsing import Page

DATA = Path(__file__).parents[1] / "data"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a report with the network off. The test fails if the page complains or asks for anything."""
    pages = []

    def open_page(path, **options):
        pages.append(Page(browser, path, **options))
        return pages[-1]

    yield open_page
    for page in pages:
        page.tab.close()
        assert page.complaints == []


@pytest.fixture(scope="session")
def churn():
    month = (pl.int_range(pl.len()) % 3).replace_strict({m: dt.date(2026, m + 1, 15) for m in range(3)})
    return pl.read_csv(DATA / "binary_600.csv").with_columns(pl.col("churn") == "yes", day=month)


@pytest.fixture(scope="session")
def results(tmp_path_factory, churn):
    """A results file with the reference run and an evaluation, and beside it its report."""
    db = tmp_path_factory.mktemp("report") / "results.duckdb"
    data = pl.read_csv(DATA / "regression_200x50.csv")
    grid = {"penalty": [0.001, 0.01, 0.1], "mixture": [0, 1]}
    with warnings.catch_warnings(action="ignore", category=ft.AdviceWarning):
        ft.tune(ft.LinearReg(), data, "y", grid=grid, metrics=["rmse", "mae"], db=db, name="price", n_jobs=1).last_fit()
        scores = ["score_a", "score_b"]
        options = {"by": "segment", "time": "day", "every": "1mo", "metrics": ["roc_auc", "recall"], "ci": 0.95}
        ft.record(churn, "churn", score=scores, db=db, name="churn", **options)
    ft.report(db, db.with_suffix(".html"))
    return db
