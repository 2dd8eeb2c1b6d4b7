"""`Record.metrics` and `Record.summary`, against `evaluate` on the rows."""

from datetime import UTC, date, datetime, timedelta
from functools import partial

import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import frametune as ft
from tests.inside import Family, metrics_of
from tests.monitoring.tables import CLASSES, DAILY, assert_like, days, exact_unless_of_buckets, recorded

pytestmark = pytest.mark.filterwarnings("error::frametune.FrametuneWarning", "ignore::frametune.AdviceWarning")

TABLE = days()
OF_SCORES = metrics_of(Family.RANKING, Family.PROBABILITY, Family.LABELS)
OF_AMOUNTS = [name for name in metrics_of(Family.REGRESSION) if name not in ("median_ae", "rpiq", "mase")]
MONTHLY = {"time": "day", "every": "1mo"}


def own(name, function, **options):
    return ft.Metric(name, partial(function, **options), better="higher")


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with pytest.warns(ft.AdviceWarning):
        return recorded(tmp_path_factory.mktemp("live") / "runs.duckdb", TABLE, score="p", threshold=0.99)


@pytest.mark.parametrize(
    ("truth", "options", "names"),
    [
        ("y", {"score": "p"}, [*OF_SCORES, "prevalence"]),
        ("y", {"score": ["q", "p"], "threshold": 0.31}, OF_SCORES),
        ("y", {"score": "p", "average": "macro", "metrics": ["f1"]}, ["f1", "recall", "mcc"]),
        ("y", {"estimate": pl.col("p") > 0.4}, metrics_of(Family.LABELS)),
        ("tier", {"score": "pb", "positive": "b"}, OF_SCORES),
        ("tier", {"score": CLASSES}, [name for name in OF_SCORES if name != "calibration_error"]),
        ("tier", {"score": CLASSES, "average": "weighted", "labels": ["a", "c"]}, None),
        ("tier", {"score": CLASSES, "average": "none"}, OF_SCORES),
        ("tier", {"estimate": "guess", "average": "micro", "labels": ["a", "z"]}, metrics_of(Family.LABELS)),
        ("plan", {"estimate": pl.col("plan") + pl.col("y"), "average": "none", "by": "region"}, None),
        ("tier", {"estimate": "guess", "average": "none", "metrics": ["prevalence", "f1"]}, None),
        ("amount", {"estimate": "forecast"}, OF_AMOUNTS),
    ],
)
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_roll_up_is_evaluate_on_the_rows(db, truth, options, names, weight):
    record = recorded(db, TABLE, truth, weight=weight, **options)
    asked = options | {"weight": weight, "metrics": names or options.get("metrics")}
    found = record.metrics(names, by="region", every="1mo")
    assert_like(found, ft.evaluate(TABLE, truth, **asked | {"by": "region"}, **MONTHLY))
    assert exact_unless_of_buckets(found)
    assert_like(record.metrics(names), ft.evaluate(TABLE, truth, **asked | {"by": None}))


@pytest.mark.parametrize(
    ("truth", "options", "metrics"),
    [
        ("y", {"score": "p"}, [own("f2", ft.f_beta, beta=2), own("strict", ft.precision, threshold=0.63), "f1"]),
        ("y", {"score": "p"}, [own("f1", ft.brier), own("fifths", ft.calibration_error, bins=5)]),
        ("tier", {"estimate": "guess"}, [own("of b", ft.recall, positive="b"), own("all", ft.f1, average="micro")]),
        ("tier", {"score": CLASSES}, [own("of c", ft.ks, positive="c"), own("loss", ft.log_loss, positive="a")]),
        ("amount", {"estimate": "forecast"}, [own("high", ft.pinball_loss, quantile=0.9), own("fit", ft.r2)]),
    ],
)
def test_metrics_keep_their_options(db, truth, options, metrics):
    record = recorded(db, TABLE, truth, metrics=metrics, **options)
    assert_like(record.metrics(by="plan"), ft.evaluate(TABLE, truth, metrics=metrics, by="plan", **options))


def test_a_single_group_has_its_stored_value_and_what_does_not_pool_is_null(db):
    worst = ft.Metric("worst", lambda truth, estimate: (truth - estimate).max(), better="lower")
    options = {"estimate": "forecast", "metrics": ["median_ae", worst, "mae"]}
    record = recorded(db, TABLE, "amount", **options)
    single = record.metrics(by=DAILY["by"], every="1d")
    assert_like(single, ft.evaluate(TABLE, "amount", **options, **DAILY))
    assert single["exact"].all()
    with pytest.warns(ft.FrametuneWarning, match="'median_ae' and 'worst' cannot be rolled up"):
        total = record.metrics()
    mae = sk.mean_absolute_error(TABLE["amount"], TABLE["forecast"])
    assert total["value", "exact"].rows() == [(None, False), (None, False), (pytest.approx(mae), True)]


@pytest.mark.parametrize("offset", [1e9, 1e12])
def test_moments_merge_far_from_zero(db, offset):
    far = TABLE.with_columns(pl.col("amount", "forecast") + offset)
    names = ["r2", "ccc", "rpd", "squared_correlation", "iic"]
    near = far.with_columns(pl.col("amount", "forecast") - offset)  # exact, and these metrics ignore a shift
    expected = ft.evaluate(near, "amount", estimate="forecast", metrics=names)
    assert_like(recorded(db, far, "amount", estimate="forecast").metrics(names), expected)


def test_a_constant_stays_constant_in_a_pool(db):
    record = recorded(db, TABLE.with_columns(forecast=0.1), "amount", estimate="forecast", weight="w")
    assert record.metrics("squared_correlation")["value"].to_list() == [None]


def test_a_metric_that_some_rows_do_not_suit_is_null_there(db):
    table = TABLE.with_columns(amount=pl.when(region="north", plan=1).then(-3.0).otherwise("amount"))
    found = recorded(db, table, "amount", estimate="forecast").metrics("rmsle", by="region")
    south = table.filter(region="south")
    assert found["value"].to_list() == [
        None,
        pytest.approx(sk.root_mean_squared_log_error(*south["amount", "forecast"])),
    ]


@pytest.mark.parametrize(("cut", "most"), [({"top": 0.2}, pl.len() * 0.2), ({"top_n": 5}, 5)], ids=["top", "top_n"])
def test_top_adds_up_each_groups_own_cut(db, cut, most):
    flagged = pl.col("p").rank(descending=True) <= most
    table = TABLE.with_columns(flagged=flagged.over("day", "region", "plan"))
    found = recorded(db, TABLE, score="p", **cut).metrics(["precision", "lift"])
    assert_like(found, ft.evaluate(table, "y", estimate="flagged", metrics=["precision", "lift"]))
    assert found["exact"].all()
    with duckdb.connect(db, read_only=True) as connection:
        assert connection.sql("SELECT top, top_n FROM ft_records").fetchall() == [(cut.get("top"), cut.get("top_n"))]


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_partial_area_quantile_bins_and_prevalence(db, weight):
    metrics = [own("partial", ft.roc_auc, max_fpr=0.05), own("error", ft.calibration_error, binning="quantile")]
    options = {"score": "p", "metrics": [*metrics, "prevalence"], "weight": weight}
    found = recorded(db, TABLE, **options, every="1mo").metrics(by="region", ci=None if weight else 0.9)
    assert_like(found, right := ft.evaluate(TABLE, "y", **options, by="region", ci=0.9, resamples=20))
    assert found["exact"].to_list() == [False, False, True] * 2
    if weight is None:
        assert found["lower"].to_list() == pytest.approx([None, None, right["lower"][2], None, None, right["lower"][5]])


@pytest.mark.parametrize(("threshold", "exact"), [(0.337, False), (0.99, True), (0.3, True)])
def test_another_threshold(live, threshold, exact):
    names = ["precision", "recall", "mcc"]
    found = live.metrics(names, threshold=threshold)
    assert_like(found, ft.evaluate(TABLE, "y", score="p", metrics=names, threshold=threshold))
    assert found["exact"].to_list() == [exact] * 3


def test_float32_scores_reach_their_own_threshold(db):
    table = TABLE.with_columns((pl.col("p") * 7).round(2).cast(pl.Float32))
    found = recorded(db, table, score="p").metrics("recall", threshold=1.3)
    assert found["value"].item() == pytest.approx(
        ft.evaluate(table, "y", score="p", threshold=1.3, metrics="recall")[0, 1]
    )


def test_since_before_and_where(live):
    rows = TABLE.filter(pl.col("day").is_between(date(2026, 3, 15), date(2026, 4, 2), "left"), plan=2)
    expected = ft.evaluate(rows, "y", score="p", threshold=0.99, by=["plan", "region"])
    for since, plan in [("2026-03-15", 2), (date(2026, 3, 15), ["2"]), (datetime(2026, 3, 14, 1), np.array([2.0]))]:
        where = {"plan": plan, "region": ["north", "south"]}
        assert_like(live.metrics(by=["plan", "region"], since=since, before="2026-04-02", where=where), expected)


def test_intervals_are_those_of_evaluate(db):
    options = {"metrics": ["roc_auc", "gini", "precision", "accuracy", "f1"], "by": "region", "ci": 0.9}
    found = recorded(db, TABLE, score="p").metrics(options["metrics"], by="region", ci=0.9)
    expected = ft.evaluate(TABLE, "y", score="p", resamples=20, **options)
    assert found.columns == ["region", "metric", "value", "lower", "upper", "n", "n_positive", "exact"]
    bounds = [each.filter(pl.col("metric") != "f1")["lower", "upper"].to_numpy() for each in (found, expected)]
    np.testing.assert_allclose(*bounds, atol=2e-4)
    assert found.filter(metric="f1")["lower"].is_null().all()


def test_weighted_rows_get_no_interval(db):
    record = recorded(db, TABLE, score="p", weight="w")
    with pytest.warns(ft.FrametuneWarning, match="need a bootstrap"):
        assert record.metrics("roc_auc", ci=0.95)["lower", "upper"].rows() == [(None, None)]


@pytest.mark.parametrize("every", ["1h", "1d"])
def test_periods_follow_the_local_clock(db, every):
    hours = pl.duration(hours=pl.int_range(pl.len()) % 90)  # across the night when clocks go back
    table = TABLE.with_columns(
        day=(pl.lit(datetime(2026, 10, 24, tzinfo=UTC)) + hours).dt.convert_time_zone("Europe/Oslo")
    )
    options = {"score": "p", "metrics": ["brier"], "time": "day"}
    record = recorded(db, table, by=None, every=every, **options)
    for span in {every, "1d", "1w", timedelta(days=2), *(["6h"] if every == "1h" else [])}:
        assert_like(record.metrics(every=span), ft.evaluate(table, "y", every=span, **options))
    late = table.filter(pl.col("day").dt.day() >= 26).height
    assert (
        record.metrics(since="2026-10-26")["n"].item() == record.metrics(since="2026-10-25T23:00Z")["n"].item() == late
    )


def test_null_segments_and_times_and_awkward_names(db):
    table = TABLE.with_columns(
        day=pl.when(pl.col("p") < 0.9).then("day"), model=pl.when(plan=1).then(pl.lit("it's")), exact=date(2026, 1, 2)
    )
    options = {"score": "p", "metrics": ["brier"], "by": ["model", "exact"]}
    record = recorded(db, table, **options)
    found = record.metrics(by=options["by"], every="1mo")
    assert found.columns[:2] == ["model", "exact_segment"]
    expected = ft.evaluate(table, "y", **options, **MONTHLY)
    assert_like(found, expected.rename({"exact": "exact_segment"}))
    assert record.metrics(where={"model": None})["n"].item() == table["model"].null_count()
    assert record.summary()["n"].sum() == table.height


@pytest.mark.parametrize("prediction", [{"score": CLASSES}, {"estimate": "guess"}])
def test_a_pool_without_weight_keeps_its_classes(db, prediction):
    table = TABLE.with_columns(w=pl.col("w") * (pl.col("region") == "north"))
    options = {**prediction, "average": "none", "weight": "w"}
    assert_like(
        recorded(db, table, "tier", **options).metrics(by="region"), ft.evaluate(table, "tier", by="region", **options)
    )


def test_the_summary_is_rows_for_any_table_function(db):
    late = pl.col("day") >= date(2026, 4, 15)
    table = TABLE.with_columns(y=pl.when(~late | (pl.col("plan") == 1)).then("y"))
    with pytest.warns(ft.FrametuneWarning, match="Left out"):
        record = recorded(db, table, score="p", weight="w")
    rows = record.summary(where={"region": "north"})
    assert rows.columns == ["region", "plan", "period", "model", "truth", "score", "weight", "n"]
    north = table.filter(pl.col("w") > 0, region="north")
    sums = [pl.sum("weight"), pl.sum("n"), (pl.col("score") * pl.col("weight")).sum()]
    found = rows.group_by("truth").agg(sums).sort("truth")
    expected = north.select(truth="y", weight="w", n=1, score="p").group_by("truth").agg(sums).sort("truth")
    assert found["truth"].to_list() == [None, False, True]
    np.testing.assert_allclose(found.drop("truth").to_numpy(), expected.drop("truth").to_numpy())
    area = ft.evaluate(rows.drop_nulls(), "truth", score="score", weight="weight", metrics="roc_auc")["value"].item()
    known = north.drop_nulls()
    assert area == pytest.approx(sk.roc_auc_score(known["y"], known["p"], sample_weight=known["w"]), abs=1e-3)


def test_the_summary_has_each_class_against_the_rest(db):
    rows = recorded(db, TABLE, "tier", score=CLASSES).summary()
    assert rows.columns == ["region", "plan", "period", "model", "class", "truth", "score", "weight", "n"]
    counts = rows.filter("truth").group_by("class").agg(pl.sum("n")).sort("class")
    assert counts.rows() == TABLE["tier"].value_counts().sort("tier").rows()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        ({"by": "regoin"}, "Did you mean 'region'.*'region' and 'plan'"),
        ({"where": {"shop": 1}}, "no recorded column 'shop'.*'region' and 'plan'"),
        ({"where": {"region": ["north", "nroth"]}}, "no recorded region 'nroth'.*'north' and 'south'"),
        ({"where": "plan = 1"}, "maps a recorded column"),
        ({"by": pl.col("plan") > 1}, "names of its columns"),
        ({"every": "6h"}, "can give '1d', '1w', '1mo', '1q' and '1y'"),
        ({"every": "monthly"}, "every must be a span"),
        ({"names": "rmse"}, "cannot give rmse. It can give 'roc_auc'"),
        ({"names": "f_1"}, "Did you mean 'f1'"),
        ({"names": []}, "empty"),
        ({"names": own("f1", ft.f1, threshold=0.3)}, "asked for by name"),
        ({"since": "2027-01-01"}, "run from 2026-03-10 to 2026-04-18"),
        ({"before": "01/02/2026"}, "before= is a date"),
        ({"ci": 95}, "ci must be"),
        ({"threshold": "high"}, "threshold must be"),
    ],
)
def test_what_the_record_cannot_give_is_an_error_that_says_what_it_can(live, ask, message):
    with pytest.raises(ft.FrametuneError, match=message):
        live.metrics(**ask)


def test_a_record_without_scores_or_periods_says_so(db):
    with pytest.raises(ft.FrametuneError, match="has no records"):
        ft.load_record(db, "live")
    record = recorded(db, TABLE, "amount", estimate="forecast", by=None, time=None, every=None)
    for ask, message in [
        (record.summary, "has no scores"),
        (partial(record.metrics, threshold=0.5), "has none"),
        (partial(record.metrics, every="1mo"), "has no periods"),
        (partial(record.metrics, since="2026-01-01"), "has no periods"),
        (partial(record.metrics, by="region"), "without by="),
        (partial(ft.load_record, db, "life"), "Did you mean 'live'"),
    ]:
        with pytest.raises(ft.FrametuneError, match=message):
            ask()
