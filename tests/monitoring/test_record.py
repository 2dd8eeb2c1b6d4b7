"""What `record` stores, against scikit-learn and plain sums."""

import json
from datetime import date, datetime, timedelta
from functools import partial

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics

import frametune as ft
from tests.store.helpers import ROOT, in_file

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")

CHURN = pl.read_csv(ROOT / "tests/data/binary_600.csv").with_columns(
    pl.col("churn") == "yes", day=pl.date(2026, 3, 1 + pl.int_range(pl.len()) % 3)
)


def stored(db, view, where="true"):
    with duckdb.connect(db, read_only=True) as connection:
        return connection.sql(f"FROM {view} WHERE {where} ORDER BY ALL").pl()


def test_it_returns_and_stores_what_evaluate_gives(db):
    options = {"score": ["score_a", "score_b"], "by": "segment", "time": "day", "every": "1d", "threshold": 0.333}
    result = ft.record(CHURN, "churn", db=db, name="it's", metrics=["roc_auc", "recall"], **options)
    assert_frame_equal(result, ft.evaluate(CHURN, "churn", metrics=["roc_auc", "recall"], **options))
    rows = in_file(
        db,
        "SELECT segment->>'segment', period::DATE, model, metric, value, n, weight_sum, threshold"
        " FROM ft_evaluations WHERE name = 'it''s'",
    )
    assert len(rows) == result.height
    for segment, day, model, metric, value, n, weight_sum, threshold in rows:
        group = CHURN.filter(segment=segment, day=day)
        assert n == weight_sum == group.height
        if metric == "recall":
            assert (threshold, value) == (
                0.333,
                pytest.approx(metrics.recall_score(group["churn"], group[model] >= 0.333)),
            )
        else:
            assert (threshold, value) == (None, pytest.approx(metrics.roc_auc_score(group["churn"], group[model])))
    assert stored(db, "ft_curves", "curve = 'counts' AND threshold = 0.333").height == result.height / 2


def test_intervals_are_stored(db):
    result = ft.record(CHURN, "churn", score="score_a", metrics=["roc_auc"], ci=0.95, db=db, name="live")
    assert in_file(db, "SELECT lower, upper, segment, period FROM ft_evaluations") == [
        (*result.select("lower", "upper").row(0), "{}", None)
    ]


def test_the_threshold_is_that_of_each_metric(db):
    strict = ft.Metric("strict", partial(ft.recall, threshold=0.8), better="higher")
    ft.record(CHURN, "churn", score="score_a", metrics=iter(["recall", strict]), db=db, name="cut")
    ft.record(CHURN, "churn", score="score_a", metrics=["recall"], top=0.1, db=db, name="top")
    assert in_file(db, "SELECT threshold FROM ft_evaluations ORDER BY name, metric") == [(0.5,), (0.8,), (None,)]


@pytest.mark.parametrize("scale", [1, 1e-6, -40])
def test_every_point_of_every_curve_is_exact(db, scale):
    rows = CHURN.with_columns(pl.col("score_a") * scale)
    ft.record(rows, "churn", score="score_a", weight="weight", metrics=["roc_auc"], db=db, name="live")
    y, score, weight = (rows[name].to_numpy() for name in ["churn", "score_a", "weight"])
    curves = stored(db, "ft_curves")
    assert ("calibration" in curves["curve"]) == (scale > 0)
    for curve, threshold, *point in curves.select("curve", "threshold", "x", "y").iter_rows():
        tp, fp = (weight[(score >= threshold) & (y == label)].sum() for label in (True, False))
        recall, in_bin = tp / weight[y].sum(), (score >= threshold) & (score < round(threshold + 0.1, 1))
        expected = {
            "counts": [fp, tp],
            "roc": [fp / weight[~y].sum(), recall],
            "pr": [recall, tp / (tp + fp) if tp + fp else 1],
            "gain": [(tp + fp) / weight.sum(), recall],
        }.get(curve) or [np.average(values[in_bin], weights=weight[in_bin]) for values in (score, y)]
        assert point == pytest.approx(expected)
    roc = curves.filter(curve="roc").select("x", "y").reverse()
    assert (roc.row(0), roc.row(-1), roc.is_unique().all()) == ((0, 0), (1, 1), True)
    assert metrics.auc(*roc) == pytest.approx(metrics.roc_auc_score(y, score, sample_weight=weight), abs=0.005)


def test_a_small_table_keeps_its_whole_curve(db):
    rows = pl.DataFrame({"y": [1, 0, 1, 0, 0], "score": [np.inf, 43.2571, 43.2570, -3, -np.inf]})
    ft.record(rows, "y", score="score", db=db, name="live")
    roc = stored(db, "ft_curves", "curve = 'roc'").select(pl.col("x") * 3, pl.col("y") * 2).reverse()
    assert roc.rows()[0] == (0, 0)
    assert roc.rows()[-4:] == [(1, 1), (1, 2), (2, 2), (3, 2)]


def test_a_score_per_class_gives_curves_per_class(db, tmp_path):
    tiers = pl.read_csv(ROOT / "tests/data/multiclass_300.csv")
    score = {tier: tier for tier in ["bronze", "silver", "gold"]}
    tiers.with_columns(pl.col("tier").str.to_titlecase()).write_csv(tmp_path / "tiers.csv")
    ft.record(tmp_path / "tiers.csv", "tier", score=score, average="none", db=db, name="tiers")
    assert set(stored(db, "ft_evaluations").select("model", "class").rows()) == {("tiers", tier) for tier in score}
    counts = stored(db, "ft_curves", "curve = 'counts' AND threshold = 0.3")
    assert dict(counts.select("class", "y").rows()) == {
        tier: ((tiers["tier"] == tier) & (tiers[tier] >= 0.3)).sum() for tier in score
    }


def test_weight_sum_covers_the_rows_used_and_the_warning_comes_once(db):
    rows = pl.DataFrame(
        {
            "g": ["a", "a", "a", "a", None, "gone"],
            "y": [1, 0, None, 1, 0, 1],
            "label": [1, 0, 1, None, 0, 1],
            "p": [0.9, 0.2, 0.5, 0.6, 0.1, float("nan")],
            "w": [1.5, 2, 4, 8, 16, 32],
        }
    )
    kinds = {"numbers": {"estimate": "p", "metrics": ["mae"]}, "both": {"estimate": "label", "score": "p"}}
    for name, options in kinds.items():
        with pytest.warns(ft.FrametuneWarning) as caught:
            ft.record(rows, "y", by="g", weight="w", db=db, name=name, **options)
        assert [warning.category for warning in caught].count(ft.FrametuneWarning) == 1
    assert in_file(db, "SELECT DISTINCT name, segment->>'g', n, weight_sum FROM ft_evaluations ORDER BY ALL") == [
        *[("both", "a", 2, 3.5), ("both", "gone", 0, 0), ("both", None, 1, 16)],
        *[("numbers", "a", 3, 11.5), ("numbers", "gone", 0, 0), ("numbers", None, 1, 16)],
    ]
    totals = stored(db, "ft_curves", "curve = 'counts' AND threshold = '-inf'::DOUBLE AND x + y > 0")
    assert totals.select("name", "x", "y").rows() == [("both", 2, 1.5), ("both", 16, 0)]


def test_segments_are_json_whatever_their_type_and_name(db):
    keys = {'"it\'s"': ["東京\n", None], "*": [1.5, float("nan")], "on": [date(2026, 1, 2), None], "vip": [True, None]}
    ft.record(pl.DataFrame({**keys, "y": [0.5, 1.5]}), "y", estimate="y", by=list(keys), metrics="mae", db=db, name="x")
    assert [list(json.loads(segment).items()) for segment in stored(db, "ft_evaluations")["segment"]] == [
        list(zip(keys, values, strict=True))
        for values in [("東京\n", 1.5, "2026-01-02", True), (None, "nan", None, None)]
    ]


@pytest.mark.parametrize(
    ("every", "periods"),
    [
        *((span, [datetime(2026, 10, 25)]) for span in ["1d", timedelta(days=1)]),
        *((span, [datetime(2026, 10, 25, 0), datetime(2026, 10, 25, 1)]) for span in ["1h", timedelta(hours=1)]),
    ],
)
def test_days_are_local_and_the_repeated_hour_stays_apart(db, every, periods):
    at = pl.Series([datetime(2026, 10, 25, hour, 30) for hour in (0, 1)]).dt.replace_time_zone("UTC")
    rows = pl.DataFrame({"at": at.dt.convert_time_zone("Europe/Berlin"), "y": [0.5, 1.5]})
    ft.record(rows, "y", estimate="y", time="at", every=every, metrics=["mae"], db=db, name="live")
    assert stored(db, "ft_evaluations")["period"].to_list() == periods


def test_files_and_relations_give_the_same(db, tmp_path):
    CHURN.with_columns(churn=pl.when("churn").then(pl.lit(" Yes")).otherwise(pl.lit("no"))).write_csv(
        tmp_path / "a.csv"
    )
    options = {"score": "score_a", "by": "segment", "weight": "weight", "db": db}
    ft.record(CHURN, "churn", name="frame", **options)
    ft.record(tmp_path / "a.csv", "churn", positive="yes", name="file", **options)
    with duckdb.connect(db) as own:
        own.register("rows", CHURN.to_arrow())
        ft.record(own.sql("FROM rows"), "churn", name="relation", **options)
    for view in ["ft_evaluations", "ft_curves"]:
        frame, *others = (
            stored(db, view, f"name = '{name}'").drop("name", "recorded_at", strict=False)
            for name in ["frame", "file", "relation"]
        )
        for other in others:
            assert_frame_equal(other, frame)


@pytest.mark.parametrize("key", ["model", "period", "class", "threshold", "predicted", "name"])
def test_a_segment_may_be_named_like_a_stored_column(db, key):
    by, score = pl.col("segment").alias(key), (1 - pl.col("score_a")).alias("flipped")
    ft.record(
        CHURN, ~pl.col("churn"), score=score, by=by, weight=pl.col("weight") * 2, metrics="brier", db=db, name="x"
    )
    expected = {("flipped", f'{{"{key}":"{segment}"}}') for segment in CHURN["segment"]}
    for view, where in [("ft_evaluations", "true"), ("ft_curves", "curve = 'calibration'")]:
        assert set(stored(db, view, where).select("model", "segment").rows()) == expected


def test_many_groups_take_little_room(db):
    random, n = np.random.default_rng(0), 60_000
    rows = pl.DataFrame({"shop": random.integers(0, 200, n), "month": random.integers(0, 6, n), "p": random.random(n)})
    before = db.stat().st_size
    ft.record(rows.with_columns(y=rows["p"] > random.random(n)), "y", score="p", by=["shop", "month"], db=db, name="x")
    assert db.stat().st_size - before < 4_000_000
    assert in_file(db, "SELECT sum(x + y), count(*) FROM ft_curves WHERE curve = 'counts' AND threshold = 0.5") == [
        ((rows["p"] >= 0.5).sum(), 1200)
    ]


def test_past_the_limit_the_metrics_are_stored_without_curves(db, shrink):
    shrink(recorded_lines=2)
    with pytest.warns(ft.FrametuneWarning, match="without curves"):
        ft.record(CHURN, "churn", score="score_a", by="day", metrics=["brier"], db=db, name="live")
    assert (stored(db, "ft_evaluations").height, stored(db, "ft_curves").height) == (3, 0)


def test_a_large_record_keeps_the_order_of_its_models_and_metrics(db):
    data = pl.DataFrame({"shop": range(15_000), "y": 1.0, "new": 2.0, "base": 3.0})
    options = {"estimate": ["new", "base"], "by": "shop", "metrics": ["rmse", "mae", "bias"], "db": db, "name": "x"}
    for if_exists in ("error", "update"):
        result = ft.record(data, "y", if_exists=if_exists, **options)
        rows = in_file(db, "SELECT (segment->>'shop')::INT, model, metric FROM ft_evaluations")
        assert rows == result.select("shop", "model", "metric").rows()
