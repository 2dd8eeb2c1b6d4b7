"""metrics and check, against scikit-learn on the recorded rows."""

import json

import polars as pl
import pytest
from sklearn import metrics

RECORD = "record scores.csv --truth churn --score prob --positive yes --db runs.duckdb --name live"


@pytest.fixture
def live(run):
    assert run(f"{RECORD} --by region --time day --every 1w").code == 0
    return "runs.duckdb --name live"


def test_metrics_rolls_up_a_selection(run, live):
    line = f"metrics {live} --metrics roc_auc,recall --where region=north --since 2024-01-08 --threshold 0.3"
    rows = pl.read_csv("scores.csv").filter(pl.col("day") >= "2024-01-08", region="north")
    y = rows["churn"] == "yes"
    expected = [metrics.roc_auc_score(y, rows["prob"]), metrics.recall_score(y, rows["prob"] >= 0.3)]
    assert run(f"{line} --format csv").table()["value"].to_list() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("flags", "code", "message"), [("--every 1mo", 1, "It can give '1w'"), ("--where region", 2, "column=value")]
)
def test_metrics_says_what_it_can_give(run, live, flags, code, message):
    outcome = run(f"metrics {live} {flags}")
    assert outcome.code == code
    assert message in outcome.err


@pytest.mark.parametrize(
    ("flags", "code", "rules"),
    [
        ("--at-least roc_auc=0.01", 0, set()),
        ("--at-most brier=0,psi=1000 --by ''", 3, {"at_most"}),
        ("--max-age 2d", 3, {"stale"}),
        ("--at-least rmse=1", 1, None),
        ("--at-least roc_auc", 2, None),
        ("--max-age soon", 2, None),
        ("--max-age 2x", 2, None),
    ],
)
def test_check_tells_findings_from_failures_by_its_exit_code(run, live, flags, code, rules):
    outcome = run(f"check {live} --no-declines {flags} --format json")
    assert outcome.code == code, outcome.err
    if rules is not None:
        assert {finding["rule"] for finding in json.loads(outcome.out)} == rules
