import datetime as dt
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import frametune as ft
from tests.reporting.browsing import Page

DATA = Path(__file__).parents[1] / "data"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def program(*names):
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on the PATH")
    return found


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a report with the network off. The test fails if the page complains or asks for anything."""
    pages = []

    def open_page(path, address="", **options):
        pages.append(Page(browser, path, address, **options))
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


@pytest.fixture(scope="session")
def year():
    """Days by 20 shops. The champion breaks in shop 17 on 1 October, and the challenger never worked in shop 3.

    Shop 5 is shut for five months, and shop 9 closes in November.
    """
    rng, n = np.random.default_rng(0), 150_000
    risk, shop, day = pl.col("risk"), pl.col("shop"), pl.col("day")
    rows = pl.DataFrame(
        {
            "shop": rng.integers(0, 20, n),
            "day": np.datetime64("2025-01-01") + rng.integers(0, 365, n),
            "risk": rng.normal(-0.5, 1.5, n),
            "noise": rng.normal(-0.5, 1.5, n),
        }
    )
    models = {
        "champion": pl.when(shop == 17, day >= dt.date(2025, 10, 1)).then("noise").otherwise(risk),
        "challenger": pl.when(shop == 3).then(0.5 * risk + 0.5 * pl.col("noise")).otherwise(risk),
    }
    is_shut = (shop == 5) & day.dt.month().is_between(3, 7) | (shop == 9) & (day > dt.date(2025, 11, 10))
    rows = rows.with_columns(churn=risk > rng.logistic(size=n), **{k: 1 / (1 + (-z).exp()) for k, z in models.items()})
    return rows.filter(~is_shut).with_columns(shop=pl.format("shop {}", shop))


@pytest.fixture(scope="session")
def year_page(tmp_path_factory, year):
    db = tmp_path_factory.mktemp("year") / "year.duckdb"
    options = {"by": "shop", "time": "day", "every": "1d", "metrics": ["roc_auc", "recall", "log_loss"]}
    with warnings.catch_warnings(action="ignore", category=ft.FrametuneWarning):
        ft.record(year, "churn", score=["champion", "challenger"], db=db, name="live", **options)
    return ft.report(db, db.with_suffix(".html"))
