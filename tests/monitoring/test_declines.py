"""`Record.declines` on series whose steps are known, and its false alarms on series that have none."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import frametune as ft

pytestmark = pytest.mark.filterwarnings("error::frametune.FrametuneWarning", "ignore::frametune.AdviceWarning")

FIRST, DAYS = np.datetime64("2026-01-05"), np.arange(90)
FALL = date(2026, 3, 11)  # day 65
DAILY = {"by": "shop", "time": "day", "every": "1d"}


def errors(db, shops, **options):
    """A record whose MAE and bias are the given number on each day."""
    table = pl.concat(
        pl.DataFrame({"shop": shop, "day": FIRST + np.arange(len(values)), "y": 0.0, "guess": values})
        for shop, values in shops.items()
    )
    ft.record(table, "y", estimate="guess", db=db, name="live", **DAILY | {"metrics": "mae"} | options)
    return ft.load_record(db, "live")


def noise(seed, days=90):
    return 10 + np.random.default_rng(seed).normal(size=days)


def test_a_fall_in_one_segment_is_found_dated_and_measured(db):
    rng, n = np.random.default_rng(0), 60_000
    day, shop, y = FIRST + rng.integers(0, 90, n), rng.integers(0, 3, n), rng.random(n) < 0.2
    score = rng.normal(size=n) + y * np.where((shop == 1) & (day >= np.datetime64(FALL)), 0.3, 1.5)
    table = pl.DataFrame({"day": day, "shop": shop, "y": y, "p": score})
    ft.record(table, "y", score="p", metrics=["roc_auc", "ks"], db=db, name="live", **DAILY)
    live = ft.load_record(db, "live")
    found = live.declines()
    assert " ".join(found.columns) == "shop model metric since value baseline_value difference n p_value"
    after, before = (table.filter((pl.col("day") >= FALL) == side, shop=1) for side in (True, False))
    value, baseline = (metrics.roc_auc_score(rows["y"], rows["p"]) for rows in (after, before))
    expected = (1, "p", "roc_auc", FALL, value, baseline, value - baseline, after.height, 0)
    assert found.rows() == [tuple(pytest.approx(x, abs=0.001) if isinstance(x, float | int) else x for x in expected)]
    assert live.declines(by=[]).columns[0] == "model"
    assert live.declines(every="1w")["since"].to_list() == [date(2026, 3, 9)]
    assert live.declines(before=FALL).schema == live.declines(min_change=0.4).schema == found.schema
    assert live.declines(before=FALL).height == live.declines(min_change=0.4).height == 0


def test_only_a_lasting_step_for_the_worse_counts(db):
    late = DAYS >= 65
    shops = {
        "worse": noise(1) + 3 * late,
        "much worse": noise(2) + 9 * late,
        "worse after a wild day": noise(3) + 4 * late + 1e9 * (DAYS == 10),
        "worse without noise": 10.0 + late,
        "better": noise(4) - 5 * late,
        "one bad day": noise(5) + 50 * (DAYS == 89),
        "two bad days": noise(6) + 50 * (DAYS >= 88),
        "recovered": noise(7) + 5 * (late & (DAYS < 84)),
        "bad weekends": noise(8, 91) + 20 * (np.arange(91) % 7 > 3),
        "constant": np.full(90, 0.1),
    }
    found = errors(db, shops, metrics="mae").declines()
    # The wild day makes the pooled past worse than the present.
    assert found["shop", "since"].rows() == [(shop, FALL) for shop in ["much worse", "worse", "worse without noise"]]


def test_worse_follows_the_direction_of_the_metric(db):
    live = errors(
        db, {"under": noise(1) - 10 - 6 * (DAYS >= 65), "mended": noise(2) - 10 * (DAYS >= 65)}, metrics="bias"
    )
    assert live.declines()["shop"].to_list() == ["under"]


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_false_alarms_are_as_rare_as_alpha_says(db, correlation):
    shocks = np.random.default_rng(0).normal(size=(400, 130))
    for day in range(1, 130):
        shocks[:, day] += correlation * shocks[:, day - 1]
    live = errors(db, dict(enumerate(20 + shocks[:, 10:] + 3 * (np.arange(120) % 7 > 4))))
    assert live.declines().is_empty()
    # With this alpha each shop has a chance of 1 in 400, so more than five would happen once in 1,700 times.
    assert live.declines(alpha=0.999).height <= 5


def test_too_few_periods_is_said(db):
    live = errors(db, {"old": noise(1), "new": noise(2, 7)})
    with pytest.warns(ft.FrametuneWarning, match=r"Too few periods to look for declines in live \(shop=new\)"):
        live.declines()
    with pytest.raises(
        ft.FrametuneError, match=r"too few periods.* takes 8 with a value, and no group has more than 4"
    ):
        live.declines(every="1mo")
    with pytest.raises(ft.FrametuneError, match="Declines need periods"):
        errors(db, {"old": noise(1)}, time=None, every=None, if_exists="replace").declines()


def test_a_step_that_a_new_threshold_made_is_said(db):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"day": FIRST + rng.integers(0, 20, 8_000), "p": rng.random(8_000)})
    table = table.with_columns(y=pl.col("p") > rng.random(8_000))
    for threshold, side in [(0.5, False), (0.9, True)]:
        rows = table.filter((pl.col("day") >= date(2026, 1, 19)) == side)
        nightly = {"time": "day", "every": "1d", "db": db, "name": "live", "if_exists": "update"}
        ft.record(rows, "y", score="p", metrics="recall", threshold=threshold, **nightly)
    with pytest.warns(ft.FrametuneWarning, match="not always cut in the same way"):
        assert ft.load_record(db, "live").declines()["since"].to_list() == [date(2026, 1, 19)]


def test_a_metric_that_has_become_undefined_is_no_silent_pass(db):
    table = pl.DataFrame({"day": FIRST + DAYS[:20], "y": True, "flag": DAYS[:20] < 15})
    ft.record(table, "y", estimate="flag", metrics="precision", time="day", every="1d", db=db, name="live")
    with pytest.warns(ft.FrametuneWarning, match="precision has no value in the latest 3 periods"):
        assert ft.load_record(db, "live").declines().is_empty()


def test_segments_named_like_columns_of_the_results_are_kept_and_drawn(db):
    names = ["since", "model", "exact", "^s.*$"]
    table = pl.DataFrame({"day": FIRST + DAYS, "y": 0.0, "guess": noise(1) + 4 * (DAYS >= 65)})
    table = table.with_columns(pl.lit("a").alias(name) for name in names)
    ft.record(table, "y", estimate="guess", metrics="mae", db=db, name="live", **DAILY | {"by": names})
    live = ft.load_record(db, "live")
    found = live.declines()
    assert found.columns[:7] == ["since_segment", "model_segment", "exact", "^s.*$", "model", "metric", "since"]
    assert "Dashes are the levels" in ft.plot.metrics(live.metrics(by=names, every="1d"), declines=found).to_json()
    with pytest.raises(ft.FrametuneError, match="asked for by name"):
        live.declines(ft.mae)
