"""`Record.check`: each rule, and that what cannot be checked never passes in silence."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import frametune as ft
from tests.monitoring.tables import days, recorded
from tests.monitoring.test_declines import DAYS, FALL, errors, noise

pytestmark = pytest.mark.filterwarnings("error::frametune.FrametuneWarning", "ignore:The accuracy", "ignore:Left out")

TABLE = days(6_000, 3)
LAST = date(2026, 3, 12)
IS_LAST, IS_SOUTH = pl.col("day") == LAST, pl.col("region") == "south"
QUICK = {"score": "p", "by": "region", "metrics": ["roc_auc", "brier"]}


def test_a_bound_is_broken_only_if_the_whole_interval_is_beyond_it(db):
    live, south = recorded(db, TABLE, **QUICK), TABLE.filter(IS_LAST, IS_SOUTH)
    value = metrics.roc_auc_score(south["y"], south["p"])
    upper = ft.evaluate(south, "y", score="p", metrics="roc_auc", ci=0.95)["upper"].item()

    def check(limit, **options):
        return live.check(at_least={"roc_auc": limit}, where={"region": "south"}, declines=False, **options)

    found = check(limit := round(upper + 0.002, 3))
    assert " ".join(found.columns) == "region period model rule metric value limit message"
    assert found.row(0)[:-1] == ("south", LAST, "p", "at_least", "roc_auc", pytest.approx(value), limit)
    assert found["message"].item().startswith(f"live (region=south): roc_auc was {value:.4g} in the period 2026-03-12")
    assert (check(upper - 0.002).height, check(upper - 0.002, ci=None).height) == (0, 1)
    assert check(0.5).schema == found.schema


def test_the_total_is_checked_too_unless_by_is_given(db):
    live, last = recorded(db, TABLE, **QUICK), TABLE.filter(IS_LAST)
    found = live.check(at_most={"brier": 0}, declines=False)
    assert found["region"].to_list() == ["north", "south", None]
    assert found["value"][2] == pytest.approx(metrics.brier_score_loss(last["y"], last["p"]))
    assert "all segments together" in found["message"][2]
    assert [live.check(at_most={"brier": 0}, declines=False, by=by).height for by in ("region", [])] == [2, 1]


def test_a_bound_without_a_value_is_a_finding(db):
    y = pl.when(IS_SOUTH).then(None).when(IS_LAST).then(False).otherwise("y")
    found = recorded(db, TABLE.with_columns(y=y), **QUICK).check(at_least={"roc_auc": 0}, by="region", declines=False)
    assert found["region", "rule", "value"].rows() == [("north", "unchecked", None), ("south", "unchecked", None)]
    assert "no value in the period 2026-03-12" in found["message"][0]
    assert "no rows with labels" in found["message"][1]


def test_bounds_wait_for_late_labels_and_psi_does_not(db):
    table = TABLE.with_columns(
        y=pl.when(~IS_LAST).then("y"), p=pl.when(IS_LAST, IS_SOUTH).then(pl.col("p") ** 2).otherwise("p")
    )
    live, south = recorded(db, table, **QUICK), table.filter(IS_SOUTH)
    with pytest.warns(ft.AdviceWarning, match="where the labels end, which is as early as 2026-03-11"):
        found = live.check(at_most={"psi": 0.2, "brier": 0}, by="region", declines=False)
    assert found.filter(metric="brier")["period"].to_list() == [LAST - timedelta(1)] * 2
    now, then = south.filter(IS_LAST)["p"].to_numpy(), south.filter(~IS_LAST)["p"].to_numpy()
    cuts = np.quantile(then, np.arange(1, 10) / 10)
    p, q = (np.bincount(np.searchsorted(cuts, x, "right"), minlength=10) / len(x) for x in (now, then))
    psi = pytest.approx(((p - q) * np.log(p / q)).sum(), rel=0.05)
    assert found.filter(metric="psi")["region", "period", "value"].rows() == [("south", LAST, psi)]
    assert live.check(at_most={"psi": 0.2}, since=LAST, declines=False)["rule"].to_list() == ["unchecked"] * 3


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_segment_that_stopped_is_never_a_silent_pass(db, zone):
    day = (pl.col("day") + (date.today() - LAST)).cast(pl.Datetime).dt.replace_time_zone(zone)
    table = TABLE.with_columns(day=pl.when(IS_SOUTH).then(day.dt.offset_by("-9d")).otherwise(day))
    live, since = recorded(db, table, **QUICK), date.today() - timedelta(3)
    for options in ({"max_age": "5d"}, {"max_age": timedelta(days=5), "since": since}):
        assert live.check(declines=False, **options)["region", "rule"].rows() == [("south", "stale")]
    assert live.check(max_age="12d", declines=False).is_empty()
    with pytest.warns(ft.FrametuneWarning, match=r"nothing for live \(region=south\)"):
        assert live.check(at_least={"roc_auc": 0}, since=since, declines=False)["rule"].to_list() == ["unchecked"]


def test_a_record_without_periods_is_as_old_as_its_recording(db):
    live = recorded(db, TABLE, **QUICK, time=None, every=None)
    assert [live.check(max_age=age, by=[], declines=False).height for age in ("1h", "1ms")] == [0, 1]
    assert live.check(at_most={"brier": 0}, by=[], declines=False)["period", "rule"].rows() == [(None, "at_most")]


def test_a_decline_is_a_finding_and_too_few_periods_a_warning(db):
    live = errors(db, {"a": noise(1) + 4 * (DAYS >= 65), "b": noise(2) - 4 * (DAYS >= 65)})
    found = live.check()
    assert found["shop", "period", "rule", "metric"].rows() == [("a", FALL, "decline", "mae")]
    assert found["value", "limit"].row(0) == pytest.approx((noise(1)[65:].mean() + 4, noise(1)[:65].mean()))
    assert "live (shop=a): mae has been worse since 2026-03-11" in found["message"].item()
    with pytest.warns(ft.FrametuneWarning, match="too few periods"):
        assert live.check(every="1mo").is_empty()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_least": {"auc": 0.8}}, "Did you mean 'roc_auc'"),
        ({"at_most": {"false_positive_rate": 5}}, "runs from 0 to 1"),
        ({"max_age": ""}, "span of time"),
        ({"at_least": 0.8}, "maps metrics to numbers"),
        ({"at_most": {"brier": float("nan")}}, "must be a number"),
        ({"max_age": 2}, "span of time"),
        ({"max_age": "-2d"}, "span of time"),
        ({"max_age": "two days"}, "span of time"),
        ({}, "nothing to check"),
    ],
)
def test_a_check_that_means_nothing_is_an_error(db, options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        recorded(db, TABLE.head(200), **QUICK).check(declines=False, **options)


def test_lost_predictions_are_not_taken_for_late_labels(db):
    with pytest.warns(ft.FrametuneWarning, match="Left out"):
        live = recorded(db, TABLE.with_columns(p=pl.when(~(IS_LAST & IS_SOUTH)).then("p")), **QUICK)
    found = live.check(at_least={"roc_auc": 0.5}, declines=False)
    assert found["region", "period", "rule"].rows() == [("south", LAST, "unchecked")]
    assert "no predictions in the period 2026-03-12" in found["message"].item()


def test_a_mistyped_year_does_not_keep_a_segment_fresh(db):
    day = pl.when(IS_LAST, IS_SOUTH).then(date(2206, 3, 12)).otherwise(pl.col("day") + (date.today() - LAST))
    found = recorded(db, TABLE.with_columns(day=day), **QUICK).check(max_age="5d", by="region", declines=False)
    assert found["region", "period", "rule"].rows() == [("south", date(2206, 3, 12), "unchecked")]


def test_the_total_of_some_segments_is_not_called_all(db):
    live = recorded(db, TABLE, score="p", metrics="brier")
    found = live.check(at_most={"brier": 0}, where={"region": "south"}, declines=False)
    assert "the chosen segments together" in found["message"][-1]
