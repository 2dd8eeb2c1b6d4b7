"""The stated errors of what is rolled up from buckets, for scores of every shape."""

import numpy as np
import polars as pl
import pytest

import frametune as ft
from tests.monitoring.tables import assert_like

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")

SHAPES = {
    "usual": lambda z, day: 1 / (1 + np.exp(-z)),
    "rare": lambda z, day: 1 / (1 + np.exp(6 - z)),
    "narrow": lambda z, day: 0.5 + z * 1e-9,
    "offset": lambda z, day: 1e9 + z / 100,
    "tied": lambda z, day: np.round(z),
    "rounded": lambda z, day: np.round(1 / (1 + np.exp(-z)), 2),
    "half tied": lambda z, day: np.maximum(z, 0.123),
    "drifting": lambda z, day: z * (1 + day / 5) + day / 3,
    "heavy tails": lambda z, day: np.sinh(9 * z),
    "infinite": lambda z, day: np.where(np.abs(z) > 2.5, z * np.inf, z),
}


def scores(shape, seed):
    rng, rows = np.random.default_rng(seed), 60_000
    y, day = rng.random(rows) < (0.001 if shape == "rare" else 0.15), rng.integers(0, 6, rows)
    score = SHAPES[shape](rng.normal(size=rows) + y * (3 if shape == "rare" else 1.2), day)
    return pl.DataFrame(
        {"y": y, "score": score, "day": np.datetime64("2026-03-30") + day, "w": rng.lognormal(size=rows)}
    )


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
@pytest.mark.parametrize("weight", [None, "w"])
def test_the_stated_errors_hold(db, shrink, seed, shape, weight):
    shrink(uncondensed_buckets=0, rows_condensed_at_once=500, buckets_at_once=2_000)
    table, options = scores(shape, seed), {"score": "score", "weight": weight}
    ft.record(table, "y", time="day", every="1d", metrics="roc_auc", db=db, name="live", **options)
    record, monthly = ft.load_record(db, "live"), {"time": "day", "every": "1mo"}
    assert record.summary().height < table.height / 10
    names = ["roc_auc", "average_precision", "pr_auc", "ks", "gini"]
    assert_like(record.metrics(names, every="1mo"), ft.evaluate(table, "y", metrics=names, **options, **monthly))
    names = ["precision", "recall", "specificity", "f1"]
    for threshold in table["score"].quantile([0.2, 0.7, 0.97]):
        expected = ft.evaluate(table, "y", metrics=names, threshold=threshold, **options)
        assert_like(record.metrics(names, threshold=threshold), expected)
    condensed = pl.read_parquet(ft.export(db, db.parent)[0].with_name("ft_rollups.parquet")).filter(every="all")
    assert_like(
        condensed.select("metric", "value", "n", "n_positive", "exact"),
        ft.evaluate(table, "y", metrics="roc_auc", **options),
    )


@pytest.mark.parametrize(("rows", "share"), [(200, 0.1), (500, 0.01), (300, 0.9)])
def test_the_stated_error_of_small_pools_holds(db, rows, share):
    rng, place = np.random.default_rng(rows), np.arange(100 * rows)
    y = rng.random(len(place)) < share
    table = pl.DataFrame({"pool": place % 50, "half": place % 100 < 50, "y": y, "score": rng.normal(y)})
    options = {"score": "score", "metrics": "roc_auc"}
    ft.record(table, "y", by=["pool", "half"], db=db, name="live", **options)
    found, expected = ft.load_record(db, "live").metrics(by="pool"), ft.evaluate(table, "y", by="pool", **options)
    rarer = np.minimum(expected["n_positive"], expected["n"] - expected["n_positive"])
    assert 0 < ((found["value"] - expected["value"]).abs() * rarer.sqrt()).max() <= 0.02


@pytest.mark.parametrize("shape", ["usual", "half tied"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_file_too_large_to_hold_gives_the_same(db, tmp_path, shrink, shape, weight):
    table = scores(shape, 0)
    options = {"score": "score", "metrics": ["roc_auc", "average_precision"], "weight": weight}
    table.write_parquet(tmp_path / "scores.parquet")
    expected = ft.evaluate(table, "y", **options)
    shrink(held_rows=1, part_rows=4_000, batch_rows=7_000)
    ft.record(tmp_path / "scores.parquet", "y", time="day", every="1d", db=db, name="live", **options)
    record = ft.load_record(db, "live")
    assert_like(record.metrics(), expected)
    assert record.summary()["n"].sum() == table.height > 10 * record.summary().height
