"""A record over many nights: the view `ft_rollups`, reruns, late labels, and what a pool says of its holes."""

import json
import warnings
from datetime import date

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import frametune as ft
from tests.monitoring.tables import DAILY, assert_like, days, recorded
from tests.store.helpers import in_file, seen

pytestmark = pytest.mark.filterwarnings(
    "error::frametune.FrametuneWarning", "ignore:.*wait safely", "ignore:The accuracy", "ignore:Left out"
)

TABLE = days(2_400, 4).with_columns(day=pl.col("day").dt.offset_by("20d"))  # from March into April
NIGHTS = TABLE.sort("day").partition_by("day")
NIGHTLY = {"score": "p", "metrics": ["roc_auc", "precision", "brier"]}
ROLLUPS = "SELECT * REPLACE (segment::VARCHAR AS segment) FROM ft_rollups ORDER BY ALL"


def update(db, table, **options):
    return recorded(db, table, if_exists="update", **NIGHTLY | options)


def assert_current(db, read=in_file):
    """The view has a row for each of `Record.metrics`, at every span, by segment and together."""
    record, expected = ft.load_record(db, "live"), {}
    for every in ["1d", "1w", "1mo", "1q", "1y", None]:
        for by in (DAILY["by"], []):
            for row in record.metrics(by=by, every=every).iter_rows(named=True):
                segment = json.dumps({name: row[name] for name in by}, separators=(",", ":"))
                key = (every or "all", row.get("period"), segment, row.get("model", "p"), row["metric"])
                expected[key] = pytest.approx((row["value"], row["n"], row["n_positive"], row["exact"]), abs=1e-12)
    rows = read(db, "SELECT every, period::DATE, segment, model, metric, value, n, n_positive, exact FROM ft_rollups")
    assert len(rows) == len(expected)
    assert {row[:5]: row[5:] for row in rows} == expected


@pytest.mark.parametrize("uncondensed", [10**6, 1_000])
def test_nights_reruns_and_late_labels_come_to_the_back_fill(db, tmp_path, shrink, uncondensed):
    shrink(uncondensed_buckets=uncondensed)
    whole = recorded(tmp_path / "whole.duckdb", TABLE, **NIGHTLY)
    with pytest.warns(ft.FrametuneWarning, match="No row has a truth"):
        update(db, NIGHTS[1].with_columns(y=None))
    for night in [NIGHTS[3], NIGHTS[0].with_columns(p=0.5), NIGHTS[2], NIGHTS[0], NIGHTS[1], NIGHTS[3]]:
        record = update(db, night)
    assert_frame_equal(record.summary(), whole.summary())
    assert_like(record.metrics(), ft.evaluate(TABLE, "y", **NIGHTLY))
    assert in_file(db, ROLLUPS) == [
        tuple(pytest.approx(value) if isinstance(value, float) else value for value in row)
        for row in in_file(tmp_path / "whole.duckdb", ROLLUPS)
    ]


def test_the_view_is_never_stale(db):
    warnings.simplefilter("ignore", ft.FrametuneWarning)  # Of the holes that these updates make on purpose.
    update(db, pl.concat(NIGHTS[:2]))
    with duckdb.connect(db, read_only=True):
        update(db, NIGHTS[2])
        assert_current(db, seen)
    for night, options in [
        (NIGHTS[3], {"score": "q", "replaces": "model"}),
        (NIGHTS[2].filter(plan=1), {"replaces": "period"}),
        (NIGHTS[3], {"metrics": ["ks"], "threshold": 0.2, "replaces": "model"}),
    ]:
        update(db, night, **options)
        assert_current(db)
    recorded(db, NIGHTS[0], if_exists="replace", **NIGHTLY)
    assert_current(db)


def test_a_night_leaves_the_other_periods_alone(db):
    update(db, pl.concat(NIGHTS[:3]))
    with duckdb.connect(db) as connection:
        connection.execute("UPDATE _ft_rollups SET value = -1")
    update(db, NIGHTS[3])
    kept = in_file(db, "SELECT DISTINCT every, period::DATE FROM ft_rollups WHERE value = -1 ORDER BY ALL")
    days_before = [("1d", night["day"][0]) for night in NIGHTS[:3]]
    assert kept == [*days_before, ("1mo", date(2026, 3, 1)), ("1q", date(2026, 1, 1))]


def test_a_changed_threshold_is_said(db):
    update(db, pl.concat(NIGHTS[:2]))
    record = update(db, pl.concat(NIGHTS[2:]), threshold=0.2)
    with pytest.warns(ft.FrametuneWarning, match="threshold=0.5 in the periods 2026-03-30, 2026-03-31; threshold=0.2"):
        found = record.metrics(["precision", "brier"])
    decided = pl.col("p") >= pl.when(pl.col("day").dt.month() == 3).then(0.5).otherwise(0.2)
    assert found["value", "exact"].row(0) == (pytest.approx(TABLE.filter(decided)["y"].mean()), False)
    assert found["exact"][1]
    assert record.metrics("precision", every="1mo")["exact"].all()
    assert_like(
        record.metrics("precision", threshold=0.2),
        ft.evaluate(TABLE, "y", score="p", metrics="precision", threshold=0.2),
    )
    assert in_file(db, "SELECT DISTINCT exact FROM ft_rollups WHERE every = 'all' AND metric = 'precision'") == [
        (False,)
    ]


def test_models_segments_and_labels_that_cover_only_a_part_are_said(db):
    update(db, TABLE)
    record = update(db, NIGHTS[3], score="q", replaces="model")
    with pytest.warns(ft.AdviceWarning, match="'q' covers only 4 of the 16"):
        assert record.metrics("brier")["model", "n"].rows() == [("p", TABLE.height), ("q", NIGHTS[3].height)]
    update(db, NIGHTS[3].filter(plan=1), replaces="period")
    with pytest.warns(ft.AdviceWarning, match='"plan":2}, one of 2 with gaps, covers only 3 of the 4 periods'):
        record.metrics(by="plan")
    update(db, NIGHTS[3].with_columns(y=pl.when(plan=1).then("y")))
    waiting = NIGHTS[3].filter(plan=2).height
    with pytest.warns(
        ft.AdviceWarning, match=f"leave out {waiting} rows that have no truth yet, in the period 2026-04-02"
    ):
        assert record.metrics("brier")["n"].item() == TABLE.height - waiting
    assert in_file(db, "SELECT sum(n_unlabelled) FROM ft_evaluations WHERE metric = 'brier'") == [(waiting,)]


def test_scores_that_were_too_many_to_summarise_are_said(db, shrink):
    update(db, pl.concat(NIGHTS[:3]))
    shrink(recorded_buckets=10)
    with pytest.warns(ft.FrametuneWarning, match="not summarised"):
        record = update(db, NIGHTS[3])
    with pytest.warns(ft.FrametuneWarning, match="'roc_auc' cannot be rolled up.*Record the period 2026-04-02 again"):
        assert record.metrics("roc_auc", every="1mo")["value"].is_null().to_list() == [False, True]
    with pytest.warns(ft.FrametuneWarning, match=f"summary lacks {NIGHTS[3].height} rows"):
        record.summary()


def test_the_views_describe_the_record_and_work_when_attached(db):
    recorded(db, TABLE, score="p", weight="w", top=0.1)
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH '{db}' AS results (READ_ONLY)")
        [row] = connection.execute("SELECT * EXCLUDE (updated_at, top_n) FROM results.ft_records").fetchall()
        assert row[:10] == ("live", "binary", "y", None, "w", None, 0.1, None, "1d", '["region","plan"]')
        assert [period.date() for period in row[10:]] == [date(2026, 3, 30), date(2026, 4, 2)]
        ft.install_sql(connection)
        [(by_macro, rolled_up)] = connection.execute(
            "SELECT (SELECT ft_roc_auc(is_positive, score, weight := weight) FROM results.ft_summaries), value"
            " FROM results.ft_rollups WHERE every = 'all' AND segment = '{}' AND metric = 'roc_auc'"
        ).fetchall()
    assert by_macro == pytest.approx(rolled_up, abs=1e-12)
