"""Finding one's way, with a mouse, a finger or a keyboard."""

import json
import subprocess
import threading

import polars as pl
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import recall_score

import frametune as ft
from tests.reporting.browsing import value
from tests.reporting.conftest import program

pytestmark = pytest.mark.filterwarnings("ignore::frametune.FrametuneWarning")

_FIREFOX_SETTINGS = {
    "browser.dom.window.dump.enabled": True,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}
_TELL = """<script>
const errors = [];
console.error = onerror = (error) => errors.push(String(error));
new MutationObserver(() => {
  if (document.body.getAttribute("aria-busy") !== "false") return;
  const texts = (selector) => [...document.querySelectorAll(selector)].map((each) => each.textContent);
  dump(`SEEN ${JSON.stringify({ errors, charts: texts("#shown .chart svg").length, cells: texts(".tp b") })}\\n`);
  location.hash = "#run/price";
}).observe(document.body, { attributes: true });
</script>"""


def test_an_address_keeps_the_place(visit, year_page):
    page = visit(year_page)
    decline = page.rows("Needs attention")[0]
    assert (decline["Finding"], decline["Details"][:19]) == ("decline", "shop 17 · champion:")
    page.follow("live")
    page.pick(range="Last 30 days")
    before = page.text("Overall")
    assert before.startswith("Overall champion · shop 17 · Last 30 days, from 2025-12-02")
    page.tab.reload()
    page.settle()
    assert page.text("Overall") == before
    assert not page.tab.locator("#overview").is_visible()
    page.tab.go_back()
    page.settle()
    assert page.tab.locator("#overview").is_visible()

    page.go("#evaluation/live?segment=gone")
    assert "This page has no segment gone" in page.tab.locator("#shown").inner_text()
    page.go("#run/gone")
    assert page.tab.locator("#shown h1").inner_text() == "This page has no run gone"


def test_tables_sort_search_and_show_more(visit, year_page):
    page = visit(year_page)
    page.tab.get_by_role("searchbox").fill("STALE shop")
    assert [row["Details"] for row in page.rows("Needs attention")] == [
        "shop 9 has no rows after the period 2025-11-10."
    ]
    assert page.rows("Evaluations") == []
    page.go("#evaluation/live")
    segments = page.panel("Segments")
    assert len(page.rows("Segments")) == 12
    segments.get_by_role("button", name="Show all 40 rows").click()
    for is_descending in (False, True):
        segments.get_by_role("button", name="Positives").press("Enter")
        counts = [value(row["Positives"]) for row in page.rows("Segments")]
        assert len(counts) == 40
        assert counts == sorted(counts, reverse=is_descending)


def test_the_keyboard_reaches_the_content_at_once(visit, results):
    page = visit(results.with_suffix(".html"))
    for _ in range(2):
        page.tab.keyboard.press("Tab")
    page.tab.keyboard.type("price")
    assert page.rows("Evaluations") == []
    page.tab.get_by_role("link", name="price").press("Enter")
    page.settle()
    assert page.tab.locator(":focus").inner_text() == "price"
    assert page.panel("Tuning results").locator(".role-mark.mark-line path").count() == 4
    assert page.read(page.panel("Tuning results").locator(".chart"), "ArrowRight")["Metric"] == "rmse"


def test_on_a_phone(visit, year_page, year, results):
    page = visit(year_page, "#evaluation/live?metric=recall&model=champion", phone=True)
    assert not page.overflows()
    chart = page.panel("Over time").locator(".chart")
    months = chart.locator("[aria-label^=X-axis] .role-axis-label text[opacity='1']").all_text_contents()
    assert len(months) >= 4
    chart.tap()
    week = year.filter(pl.col("day").dt.truncate("1w").cast(pl.String) == page.reading()["The week from"])
    assert value(page.reading()["recall"]) == pytest.approx(
        recall_score(week["churn"], week["champion"] >= 0.5), abs=6e-5
    )

    table = page.panel("Segments").locator(".scroll")
    name = table.locator("tbody td").first
    left = name.bounding_box()["x"]
    assert table.evaluate("table => (table.scrollLeft = 150, table.scrollLeft)") == 150
    assert name.bounding_box()["x"] == left

    page.pick(model="All models")
    assert page.panel("Overall").locator("tbody td").first.bounding_box()["height"] < 50

    for address in ("", "#run/price"):
        page = visit(results.with_suffix(".html"), address, phone=True)
        assert not page.overflows()
    # A chart that had to shrink much would have unreadable text.
    assert page.tab.locator(".chart svg").evaluate("svg => svg.clientWidth / svg.viewBox.baseVal.width") > 0.9
    page.tab.locator(".chart").tap()
    assert "Mean" in page.reading()


def test_users_text_stays_text(visit, tmp_path, churn):
    name = "</script><img src=x onerror=alert(1)> it's {{ 1 + 1 }} $name ?a=%41#\\"
    data = churn.select(
        "churn", "day", pl.col("score_a").alias(name), pl.col("segment").replace("north", name).alias("<i>")
    )
    db, own = tmp_path / "<b>.duckdb", ft.Metric("<u>", ft.brier, better="lower")
    ft.record(data, "churn", score=name, by="<i>", time="day", every="1mo", metrics=[own], db=db, name=name)
    folds = ft.add_folds(data.select(name, pl.col("churn").alias("<u>")), k=2)
    grid = {"strategy": ["prior", name], "constant": [name, "b"]}
    ft.tune(DummyClassifier(), folds, "<u>", grid=grid, metrics="f1", db=db, name=name, n_jobs=1)
    page = visit(ft.report(db, db.with_suffix(".html"), title=name))
    page.panel("Tuning runs").get_by_role("link").click()
    page.settle()
    assert page.tab.locator("h1").all_text_contents() == [name, name]
    assert name in [row["constant"] for row in page.rows("Leaderboard")]
    assert page.run_source("Leaderboard").height == 4
    assert page.tab.locator("img, u").count() == 0

    page.follow("Overview")
    page.panel("Evaluations").get_by_role("link").click()
    page.settle()
    page.pick(segment=name)
    assert list(page.rows("Segments")[0])[:2] == ["<i>", "<u>"]
    assert page.read(page.panel("Over time").locator(".chart"), "Home")["Of"] == f"{name} · {name}"
    for title in ("Overall", "Score bands"):
        assert page.run_source(title)["n"].sum() == churn.filter(segment="north").height
    assert page.tab.locator("img, u").count() == 0


def test_firefox_draws_an_evaluation_and_a_run(results, churn, tmp_path):
    firefox, page = program("firefox-esr", "firefox"), tmp_path / "page.html"
    page.write_text(results.with_suffix(".html").read_text(encoding="utf-8") + _TELL, encoding="utf-8")
    settings = (f"user_pref({json.dumps(name)}, {json.dumps(each)});" for name, each in _FIREFOX_SETTINGS.items())
    (tmp_path / "user.js").write_text("\n".join(settings))
    command = [
        firefox,
        "--headless",
        "--offline",
        "--no-remote",
        "--profile",
        tmp_path,
        f"{page.as_uri()}#evaluation/churn",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        watchdog = threading.Timer(240, process.kill)
        watchdog.start()
        try:
            seen = (json.loads(line[5:]) for line in process.stdout if line.startswith("SEEN "))
            evaluation, run = next(seen), next(seen)
        finally:
            watchdog.cancel()
            process.terminate()
    found = [str(churn.filter("churn", pl.col(score) >= 0.5).height) for score in ("score_a", "score_b")]
    assert evaluation == {"errors": [], "charts": 5, "cells": found}
    assert run == {"errors": [], "charts": 1, "cells": []}
