"""Recording under a name that is taken."""

from contextlib import ExitStack, nullcontext
from datetime import date, datetime
from warnings import catch_warnings

import duckdb
import polars as pl
import pytest

import frametune as ft
from tests.store.helpers import in_file, program, seen

pytestmark = pytest.mark.filterwarnings("ignore::frametune.FrametuneWarning")

ROWS = "SELECT day(period), segment->>'shop', n FROM ft_evaluations WHERE name = 'live' ORDER BY ALL"
TOTALS = """
    SELECT day(period), segment->>'shop', x + y FROM ft_curves
    WHERE name = 'live' AND curve = 'counts' AND threshold = '-inf'::DOUBLE ORDER BY ALL
"""


def night(db, day, shops, rows=2, *, shift=0, **options):
    table = pl.DataFrame({"shop": shops}).join(pl.DataFrame({"p": range(rows)}), how="cross")
    table = table.with_columns(pl.col("p") + shift, y=pl.col("p") % 2, day=pl.date(2026, 3, day), land=pl.lit("x"))
    usual = {"name": "live", "if_exists": "update", "by": "shop", "time": "day", "every": "1d", "metrics": ["roc_auc"]}
    return ft.record(table, options.pop("truth", "y"), score="p", db=db, **usual | options)


@pytest.mark.parametrize("is_held", [False, True])
def test_an_update_replaces_only_the_groups_and_periods_supplied(db, is_held):
    night(db, 1, ["a", None])
    night(db, 1, ["a"], name="other")
    expected = [(1, "a", 2), (1, None, 3), (2, "a", 2), (2, "b", 4)]
    with duckdb.connect(db, read_only=True) if is_held else nullcontext():
        night(db, 2, ["a", "b"])
        night(db, 2, ["b"], rows=4)
        night(db, 1, [None], rows=3)
        assert seen(db, ROWS) == seen(db, TOTALS) == expected
        with pytest.raises(ft.FrametuneError, match="already has an evaluation named 'live'"):
            night(db, 3, ["a"], if_exists="error")
    assert seen(db, ROWS) == seen(db, TOTALS) == expected

    night(db, 3, ["c"], if_exists="replace")
    assert in_file(db, ROWS) == in_file(db, TOTALS) == [(3, "c", 2)]
    assert in_file(db, "SELECT name FROM ft_evaluations ORDER BY name") == [("live",), ("other",)]


@pytest.mark.parametrize("first", [7, "7"])
def test_a_segment_is_the_same_in_another_type_or_column_order(db, first):
    night(db, 1, [first], by=["shop", "land"])
    for shop in [7.0, "7", 7]:
        night(db, 1, [shop], rows=3, by=["land", "shop"])
    assert in_file(db, ROWS) == [(1, "7", 3)]


@pytest.mark.parametrize(
    "spellings", [[date(2026, 1, 2), datetime(2026, 1, 2), "2026-01-02"], [True, "true"], ["false", False]]
)
def test_a_date_or_boolean_segment_is_not_counted_twice_in_another_type(db, spellings):
    for shop in spellings:
        night(db, 1, [shop])
    assert in_file(db, ROWS) == [(1, str(spellings[0]).lower(), 2)]


def test_counts_add_up_over_calls_whose_scores_drift(db):
    night(db, 1, ["a"], rows=4, shift=10)
    night(db, 2, ["a"], rows=4, shift=12)
    pooled = "SELECT sum(x + y), count(*) FROM ft_curves WHERE curve = 'counts' AND threshold = 13"
    assert in_file(db, pooled) == [(1 + 3, 2)]
    assert in_file(db, "SELECT count(*) FROM ft_curves WHERE curve = 'roc' AND day(period) = 2") == [(5,)]


def test_what_cannot_be_recorded_changes_nothing(db):
    night(db, 1, ["a"])
    for options, cause in [
        ({"by": None}, r"recorded with by=\['shop'\]"),
        ({"every": "1mo"}, "recorded with every='1d'"),
        ({"positive": 0}, "recorded with positive=None"),
        ({"truth": "p"}, "recorded with truth='y'"),
        ({"if_exists": "append"}, "'error', 'replace' and 'update'"),
        ({"if_exists": "replace", "metrics": ["rocauc"]}, "Did you mean 'roc_auc'"),
        ({"if_exists": "replace", "rows": 0}, "no rows"),
        ({"name": ""}, "`name` must be some text"),
    ]:
        with pytest.raises(ft.FrametuneError, match=cause):
            night(db, 1, ["a"], **options)
    assert in_file(db, ROWS) == [(1, "a", 2)]


@pytest.mark.parametrize(("db", "by"), [("new.duckdb", "shpo"), (None, "shop"), (":memory:", "shop")])
def test_a_refused_call_creates_no_file(tmp_path, monkeypatch, db, by):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ft.FrametuneError):
        night(db, 1, ["a"], by=by)
    assert not list(tmp_path.iterdir())


def test_jobs_that_update_one_name_at_once_all_arrive(tmp_path):
    code = """
import sys, warnings
from tests.monitoring.test_update import night
warnings.simplefilter("ignore"); print("ready", flush=True); input()
night(sys.argv[1], int(sys.argv[2]), ["a"])
"""
    db = tmp_path / "runs.duckdb"
    with ExitStack() as stack:
        jobs = [stack.enter_context(program(code, db, day)) for day in (1, 2)]
        assert [job.stdout.readline() for job in jobs] == ["ready\n"] * 2
        for job in jobs:
            print(file=job.stdin, flush=True)
        assert [job.wait() for job in jobs] == [0, 0]
    assert seen(db, ROWS) == [(1, "a", 2), (2, "a", 2)]


@pytest.mark.parametrize(("first", "second"), [("w", None), (None, "w")])
def test_weighted_and_unweighted_groups_are_not_mixed(db, first, second):
    data = pl.DataFrame({"y": [1.0, 2.0], "guess": [1.0, 4.0], "w": [3, 1]})
    shared = {"estimate": "guess", "metrics": "mae", "db": db, "name": "live"}
    ft.record(data, "y", weight=first, **shared)
    with pytest.raises(ft.FrametuneError, match="weight=, so it cannot be updated"):
        ft.record(data, "y", weight=second, if_exists="update", **shared)
    assert in_file(db, "SELECT value FROM ft_evaluations") == [(0.5 if first else 1.0,)]


@pytest.mark.parametrize(
    ("every", "first", "second", "is_shifted"),
    [
        ("1h", "Asia/Tokyo", None, True),
        ("1h", "Asia/Tokyo", "UTC", False),
        ("1d", "Asia/Tokyo", "UTC", True),
        ("1d", None, "Asia/Tokyo", False),
    ],
)
def test_an_update_in_a_time_zone_that_shifts_the_periods_warns(db, every, first, second, is_shifted):
    def record(zone):
        table = pl.DataFrame({"y": [1.5], "guess": [2.5], "at": pl.Series([datetime(2026, 3, 1)])})
        table = table.with_columns(pl.col("at").dt.replace_time_zone(zone))
        ft.record(table, "y", estimate="guess", time="at", every=every, db=db, name="live", if_exists="update")

    record(first)
    with catch_warnings(record=True, action="always") as caught:
        record(second)
    assert any("may count twice" in str(each.message) for each in caught) == is_shifted


def test_an_update_with_another_average_warns_and_leaves_no_exact_null(db):
    table = pl.DataFrame({"y": list("abc"), "guess": list("abb")})
    options = {"estimate": "guess", "metrics": "f1", "time": "day", "every": "1d", "db": db, "name": "live"}
    ft.record(table.with_columns(day=date(2026, 3, 1)), "y", **options)
    with pytest.warns(ft.AdviceWarning, match="this update has average='none'"):
        ft.record(table.with_columns(day=date(2026, 3, 2)), "y", average="none", if_exists="update", **options)
    assert ft.load_record(db, "live").metrics(every="1d")["value", "exact"].row(0) == (None, False)
