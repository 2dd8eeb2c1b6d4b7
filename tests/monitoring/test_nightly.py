"""A job that records every night: challengers, quiet nights, late labels and sums over it all."""

from contextlib import nullcontext
from datetime import datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pytest

import frametune as ft
from tests.reporting.reading import sections
from tests.store.helpers import in_file, seen

pytestmark = pytest.mark.filterwarnings(
    "error::frametune.FrametuneWarning", "ignore:.*wait safely", "ignore:The accuracy", "ignore:.*have no interval"
)

LINES = "SELECT DISTINCT day(period), segment->>'shop', model, n FROM ft_evaluations ORDER BY ALL"
TOTALS = """
    SELECT day(period), segment->>'shop', model, x + y FROM ft_curves
    WHERE curve = 'counts' AND threshold = '-inf'::DOUBLE ORDER BY ALL
"""


def night(day, shops=("a", "b"), rows=10):
    table = pl.DataFrame({"shop": shops}).join(pl.DataFrame({"row": range(rows)}), how="cross")
    noise, is_event = np.random.default_rng(day).random(table.height), pl.col("row") % 2
    return table.with_columns(
        day=pl.date(2026, 3, day),
        y=is_event.replace_strict({0: "stayed", 1: "left"}),
        champion=0.3 * is_event + 0.7 * pl.Series(noise),
        w=pl.col("row") + 0.5,
    ).with_columns(challenger=pl.col("champion").sqrt(), points=pl.col("champion") * 500)


def record(db, table, **options):
    usual = {"score": "champion", "positive": "left", "by": "shop", "time": "day", "every": "1d", "if_exists": "update"}
    return ft.record(table, "y", db=db, name="live", **usual | options)


@pytest.mark.parametrize("is_held", [False, True])
@pytest.mark.parametrize(
    ("replaces", "kept"),
    [
        ("model", [(2, "a", "champion", 10), (2, "b", "champion", 10)]),
        ("group", [(2, "b", "champion", 10)]),
        ("period", []),
    ],
)
def test_what_an_update_replaces(db, replaces, kept, is_held):
    record(db, pl.concat([night(1, ["a"]), night(2)]))
    with duckdb.connect(db, read_only=True) if is_held else nullcontext():
        for rows in (6, 4):
            record(db, night(2, ["a"], rows), score="challenger", replaces=replaces)
        assert seen(db, LINES) == sorted([(1, "a", "champion", 10), (2, "a", "challenger", 4), *kept])
    assert seen(db, TOTALS) == in_file(db, LINES)
    calibrated = "SELECT DISTINCT day(period), segment->>'shop', model FROM ft_curves WHERE curve = 'calibration'"
    assert sorted(in_file(db, calibrated)) == [line[:3] for line in in_file(db, LINES)]


@pytest.mark.parametrize(
    ("table", "score", "message"),
    [
        (night(1), "challenger", "drops the stored results of 'champion'"),
        (night(1, ["a"]), "champion", 'leaves the stored results for segment {"shop":"b"} in period 2026-03-01,'),
        (night(1, rows=4), "champion", r"under half the rows \(10 to 4\)"),
    ],
)
def test_a_doubtful_update_warns_and_as_an_error_stores_nothing(db, table, score, message):
    record(db, night(1))
    with pytest.raises(ft.AdviceWarning, match=message):
        record(db, table, score=score)
    assert in_file(db, LINES) == [(1, "a", "champion", 10), (1, "b", "champion", 10)]


@pytest.mark.parametrize("periods", [{}, {"by": ["shop", "day"], "time": None, "every": None}])
def test_reruns_and_new_nights_do_not_warn(db, periods):
    for table in [night(1), night(2, ["a"], rows=4), night(1), night(1, rows=5)]:
        record(db, table, **periods)
    assert in_file(db, "SELECT sum(n) FROM ft_evaluations WHERE metric = 'brier'") == [(14,)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replaces": "models"}, "Did you mean 'model'"),
        ({"replaces": "model", "if_exists": "replace"}, "Give if_exists='update'"),
        ({"replaces": "period", "time": None, "every": None}, "needs time= and every="),
    ],
)
def test_replaces_is_checked(db, options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        record(db, night(1), **options)


@pytest.mark.parametrize("labels", [("stayed", "left"), (1, 2)])
def test_a_night_without_positives_is_stored(db, labels):
    usual = night(1).with_columns(pl.col("y").replace_strict(["stayed", "left"], labels))
    calm = night(2, ["a"]).with_columns(y=pl.lit(labels[0]))
    record(db, usual, positive=labels[1])
    record(db, calm, positive=labels[1], ci=0.95, resamples=200)
    values = dict(in_file(db, "SELECT metric, value FROM ft_evaluations WHERE day(period) = 2 AND n = 10"))
    assert (values["roc_auc"], values["sensitivity"]) == (None, None)
    assert values["specificity"] == pytest.approx((calm["champion"] < 0.5).mean())
    with pytest.raises(ft.FrametuneError, match="has no label"):
        ft.evaluate(calm, "y", score="champion", positive=labels[1])


def test_a_mistyped_positive_is_told_from_a_quiet_night(db):
    for table, positive in [(night(1), "gone"), (night(1).filter(y="left"), "lefft")]:
        with pytest.raises(ft.FrametuneError, match="has no label"):
            record(db, table, positive=positive)
    with pytest.warns(ft.FrametuneWarning, match="No row has the label 'left'"):
        record(db, night(1).filter(y="stayed"))
    respelled = night(2).with_columns(pl.col("y").str.head(1))
    with pytest.raises(ft.FrametuneError, match="has no label"):
        record(db, respelled)

    record(db, night(2))
    with pytest.raises(ft.FrametuneError, match="has no label"):
        record(db, night(3).with_columns(pl.col("y").str.to_titlecase()))
    with pytest.warns(ft.FrametuneWarning, match="only 'l' and 's'"):
        record(db, respelled)


TASKS = {
    "score": ({}, {}),
    "points": ({}, {"score": "points", "top": 0.5}),
    "models": ({}, {"score": ["champion", "challenger"], "weight": "w", "ci": 0.9, "resamples": 200}),
    "boolean": ({"y": pl.col("y") == "left"}, {"positive": None}),
    "labels": ({"guess": pl.col("y")}, {"score": None, "estimate": "guess"}),
    "flags": ({"guess": pl.col("champion") > 0.5}, {"score": None, "estimate": "guess"}),
    "classes": (
        {"y": (pl.col("row") % 3).replace_strict(range(3), list("xyz")), "p": 0.25, "q": 0.5},
        {"score": {"x": "p", "y": "p", "z": "q"}, "positive": None, "average": "none"},
    ),
    "amounts": ({"y": pl.col("w")}, {"score": None, "positive": None, "estimate": "points"}),
    "counts": ({"y": pl.col("w")}, {"score": None, "positive": None, "estimate": "row"}),
}


@pytest.mark.parametrize(
    ("task", "dtype"),
    [*((task, pl.String) for task in TASKS), *(("score", dtype) for dtype in [pl.Null, pl.Boolean, pl.Int64, "csv"])],
)
def test_a_night_without_labels_is_stored_until_they_come(db, tmp_path, task, dtype):
    columns, options = TASKS[task]
    first, late = (night(day).with_columns(**columns) for day in (1, 2))
    early = late.with_columns(y=pl.lit(None, pl.String if dtype == "csv" else dtype))
    if dtype == "csv":
        early.write_csv(early := tmp_path / "night.csv")
    usual = record(db, first, **options)
    with pytest.warns(ft.FrametuneWarning, match="No row has a truth"):
        blank = record(db, early, **options)
    assert (blank.schema, blank["metric"].to_list()) == (usual.schema, usual["metric"].to_list())
    second = "SELECT count(*), count(value), max(n), max(weight_sum) > 0 FROM ft_evaluations WHERE day(period) = 2"
    assert in_file(db, second) == [(usual.height, 0, 0, False)]
    assert {line[0] for line in in_file(db, TOTALS)} == (set() if options.get("estimate") else {1})
    record(db, late, **options)
    assert in_file(db, second)[0][2:] == (10, True)


def test_a_record_can_start_without_labels_and_be_reported(db, tmp_path):
    early = night(1).with_columns(y=None)
    with pytest.raises(ft.FrametuneError, match="Did you mean 'roc_auc'"):
        record(db, early, metrics="rocauc")
    with pytest.raises(ft.FrametuneError, match="Every row has a null"):
        record(db, night(1).with_columns(champion=None))
    for table in [early, night(2), night(3).with_columns(y=None)]:
        with pytest.warns(ft.FrametuneWarning) if table["y"].has_nulls() else nullcontext():
            record(db, table)
        assert len(sections(ft.report(db, tmp_path / "page.html"))) == 1


def pooled(db, model="champion"):
    sums = f"SELECT threshold, sum(x + y) FROM ft_curves WHERE curve = 'counts' AND model = '{model}' GROUP BY ALL"
    return dict(in_file(db, sums))


@pytest.mark.parametrize("sizes", [(120, 2, 2), (2, 2, 120)])
def test_every_sum_of_counts_covers_every_row(db, sizes):
    tables = [night(day, range(size)) for day, size in enumerate(sizes, 1)]
    for table, threshold in zip(tables, [0.333, 0.444, 0.444], strict=True):
        record(db, table, threshold=threshold)
    scores, sums = pl.concat(tables)["champion"], pooled(db)
    assert sums == {threshold: (scores >= threshold).sum() for threshold in sums}
    assert {-np.inf, 0.333, 0.35, 0.5} <= set(sums)


def test_a_later_model_has_sums_on_its_own_scale(db):
    tables = [night(1), night(2)]
    for table in tables:
        record(db, table)
        record(db, table, score="points", replaces="model")
    scores, sums = pl.concat(tables)["points"], pooled(db, "points")
    assert sums == {threshold: (scores >= threshold).sum() for threshold in sums}
    assert len(set(sums.values())) >= 20


def test_there_are_no_sums_while_some_groups_lack_curves(db, shrink):
    shrink(recorded_lines=2)
    record(db, night(1))
    with pytest.warns(ft.FrametuneWarning, match="no counts to add up"):
        record(db, pl.concat([night(2), night(3)]))
    assert pooled(db) == {}
    record(db, night(2))
    record(db, night(3))
    assert pooled(db)[-np.inf] == 60


WIDENED = float(np.float32(0.1))


@pytest.mark.parametrize(
    ("value", "dtypes"),
    [
        (0.1, [pl.Float32, pl.Float64, pl.Float16, pl.String]),
        (0.1, [pl.String, pl.Float32]),
        (WIDENED, [pl.Float64, pl.Float32]),
        (WIDENED, [pl.Float32, pl.Float64]),
        (2**30, [pl.Int32, pl.Float32, pl.UInt64, pl.Int128]),
        (Decimal("0.1"), [pl.Decimal(9, 1), pl.Decimal(20, 6), pl.Float32]),
        (datetime(2026, 1, 2, 3, 4, 5, 6000), [pl.Datetime("ms"), pl.Datetime("ns")]),
        (timedelta(seconds=1.5), [pl.Duration("ns"), pl.Duration("ms")]),
        ("a", [pl.Categorical, pl.Enum(["b", "a"]), pl.String]),
    ],
)
def test_a_segment_is_the_same_in_any_width(db, value, dtypes):
    for dtype in dtypes:
        record(db, night(1, [value]).cast({"shop": dtype}), metrics="brier")
    assert len(in_file(db, LINES)) == 1


def test_float32_segments_keep_their_digits_and_close_ones_stay_apart(db):
    record(db, night(1, [0.1, 0.7]).cast({"shop": pl.Float32}))
    record(db, night(2, [0.1, 0.1000000001, WIDENED]))
    assert [line[1] for line in in_file(db, LINES)] == ["0.1", "0.7", "0.1", "0.1000000001", str(WIDENED)]
