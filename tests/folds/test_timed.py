from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import frametune as ft

DAYS = pl.DataFrame({"day": pl.date_range(date(2024, 1, 1), date(2024, 1, 30), eager=True)})


def test_the_latest_rows_are_the_test_set_in_any_row_order():
    split = ft.add_split(DAYS.reverse(), train=0.5, validation=0.2, time="day")["split"]
    assert split.to_list() == ["test"] * 9 + ["validation"] * 6 + ["train"] * 15


def test_a_day_stays_whole_when_the_cut_falls_inside_it():
    rows = pl.DataFrame({"day": ["2024-01-09"] * 3 + ["2024-01-10"] * 5 + ["2024-02-01"] * 2})
    assert ft.add_split(rows, train=0.7, time="day")["split"].to_list() == ["train"] * 8 + ["test"] * 2
    assert ft.add_split(rows, train=0.4, time="day")["split"].to_list() == ["train"] * 3 + ["test"] * 7


def test_text_is_ordered_as_time_not_as_text():
    rows = pl.DataFrame({"at": ["2024-01-01T09:00:00+09:00", "2024-01-01T01:00:00Z"]})
    assert ft.add_split(rows, train=0.5, time="at")["split"].to_list() == ["train", "test"]


def test_no_block_is_empty_when_one_time_has_most_rows():
    folded = ft.add_time_folds(pl.DataFrame({"t": [1] + [2] * 20 + [3, 4]}), "t", k=3)
    assert folded["time_fold"].to_list() == [0] + [1] * 20 + [2, 3]


def test_blocks_cover_the_training_rows_only():
    folded = ft.add_time_folds(ft.add_split(DAYS.lazy(), train=0.8, time="day"), "day").collect()
    assert folded["time_fold"].to_list() == [block for block in range(6) for _ in range(4)] + [None] * 6


@pytest.mark.parametrize("gap", ["3d", "84h", timedelta(days=3)])
@pytest.mark.parametrize("dtype", [pl.Date, pl.String, pl.Datetime("ns"), pl.Datetime("ms", "UTC")])
def test_a_gap_empties_the_span_before_each_boundary(gap, dtype):
    folded = ft.add_time_folds(DAYS.cast(dtype), "day", k=2, gap=gap)
    assert folded["time_fold"].to_list() == [0] * 7 + [None] * 3 + [1] * 7 + [None] * 3 + [2] * 10


@pytest.mark.parametrize(("gap", "first"), [(0, [0, 0, 0]), (1.5, [0, 0, None]), (2, [0, None, None])])
def test_numbers_take_a_number_as_gap(gap, first):
    rows = pl.DataFrame({"week": range(6)}, {"week": pl.UInt8})
    assert ft.add_time_folds(rows, "week", k=1, gap=gap)["time_fold"].to_list() == [*first, 1, 1, 1]


@pytest.mark.parametrize(
    ("times", "options", "cause"),
    [
        (["03/04/2024", "02/05/2024"], {}, "holds '03/04/2024'"),
        ([datetime(2024, 1, 1), None], {}, "empty in 1 of 2 rows"),
        ([1.0, float("nan")], {}, "empty in 1 of 2 rows"),
        ([5, 5, 5], {}, "1 distinct times, too few for 2 blocks"),
        ([timedelta(1), timedelta(2)], {"gap": "1d"}, "needs dates, timestamps or numbers"),
        ([1, 2], {"gap": "7d"}, "must be a number"),
        (DAYS["day"], {"gap": 7}, "such as '7d'"),
        (DAYS["day"], {"gap": "7 days"}, "such as '7d'"),
        (DAYS["day"], {"gap": "-7d"}, "such as '7d'"),
        (DAYS["day"], {"gap": "1mo"}, "no rows in block 0"),
    ],
)
def test_impossible_requests_are_refused_with_the_cause(times, options, cause):
    with pytest.raises(ft.FrametuneError, match=cause):
        ft.add_time_folds(pl.DataFrame({"t": times}), "t", k=1, **options)


def test_a_numpy_span_is_no_number_and_objects_are_no_groups():
    data = pl.DataFrame({"day": range(6), "thing": pl.Series([object()] * 6, dtype=pl.Object)})
    with pytest.raises(ft.FrametuneError, match="must be a number"):
        ft.add_time_folds(data, "day", k=1, gap=np.timedelta64(1, "D"))
    with pytest.raises(ft.FrametuneError, match="Python objects"):
        ft.add_folds(data, k=2, group="thing")


@pytest.mark.parametrize("horizon", ["7d", "1w", timedelta(days=7)])
@pytest.mark.parametrize("dtype", [pl.Date, pl.String, pl.Datetime("ns"), pl.Datetime("ms", "UTC")])
def test_a_horizon_is_the_span_of_the_last_blocks_and_a_gap_still_holds(horizon, dtype):
    days = DAYS.cast(dtype).reverse()
    assert ft.add_time_folds(days, "day", k=2, horizon=horizon)["time_fold"].to_list() == [2] * 7 + [1] * 7 + [0] * 16
    gapped = ft.add_time_folds(days, "day", k=2, horizon=horizon, gap="2d")["time_fold"]
    assert gapped.to_list() == [2] * 7 + [None] * 2 + [1] * 5 + [None] * 2 + [0] * 14


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_monthly_blocks_of_days_are_calendar_months(zone):
    days = pl.datetime_range(date(2024, 1, 1), date(2024, 6, 30), "1d", time_zone=zone, eager=True)
    folded = ft.add_time_folds(pl.DataFrame({"day": days}), "day", k=5, horizon="1mo")
    assert folded["time_fold"].to_list() == (days.dt.month() - 1).to_list()


def test_a_horizon_of_hours_or_numbers_counts_back_from_the_last_training_row():
    hours = pl.DataFrame({"at": pl.datetime_range(date(2024, 1, 1), datetime(2024, 1, 1, 9), "1h", eager=True)})
    for table, horizon in [(hours, "2h"), (pl.DataFrame({"at": range(10)}, {"at": pl.UInt8}), 2)]:
        folded = ft.add_time_folds(ft.add_split(table, train=0.8, time="at"), "at", k=2, horizon=horizon)
        assert folded["time_fold"].to_list() == [0, 0, 0, 0, 1, 1, 2, 2, None, None]


@pytest.mark.parametrize(
    ("horizon", "cause"),
    [("1mo", "block 0. Use a shorter"), ("12h", "block 2. Use a longer"), ("0d", "block 1"), (7, "`horizon` must")],
)
def test_a_horizon_that_leaves_a_block_empty_is_refused(horizon, cause):
    with pytest.raises(ft.FrametuneError, match=cause):
        ft.add_time_folds(DAYS, "day", k=2, horizon=horizon)
