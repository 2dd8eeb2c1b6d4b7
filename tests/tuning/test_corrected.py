"""The winner's score without the flattery of having been chosen. benchmarks/selection.py has the long simulation."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

import frametune as ft
from benchmarks.selection import Column, scores
from tests.tuning.tables import Constant, classes, numbers, tune, with_weights


def chosen_from(data, **options):
    names = [name for name in data.columns if name.startswith("s")]
    return tune(Column(), data, grid={"name": names}, features=names, **options)


def test_the_best_of_pure_noise_comes_back_to_chance():
    found = pl.concat(
        chosen_from(ft.add_folds(scores([0.5] * 20, 120, seed), k=2, strata="y")).corrected(resamples=100)
        for seed in range(6)
    )
    assert found.columns == ["metric", "mean", "corrected", "lower", "upper"]
    assert found["mean"].mean() > 0.58
    assert found["corrected"].mean() == pytest.approx(0.5, abs=0.035)
    assert ((found["lower"] < 0.5) & (found["upper"] > 0.5)).all()


def test_a_clear_winner_keeps_its_score_on_every_metric():
    run = chosen_from(ft.add_folds(scores([0.5, 0.9], 300, 0), k=3))
    names = ["roc_auc", "average_precision", "f1", ft.Metric("gap", lambda y, p: (y - p).abs().mean(), "lower")]
    found = run.corrected(names, resamples=100)
    assert found["mean"].to_list() == run.metrics(names).filter(candidate=2)["mean"].to_list()
    assert found["corrected"].to_numpy() == pytest.approx(found["mean"].to_numpy())
    assert found["lower"][0] < 0.9 < found["upper"][0]


def test_the_interval_of_a_mean_is_as_wide_as_that_of_the_rows_left_out():
    data = numbers(rows=2000, folds=2)
    _, _, _, lower, upper = tune(Constant(5.0), data, metrics="mae").corrected(ci=0.9).row(0)
    # A share 1/e of the rows, drawn without replacement.
    error = (data["y"] - 5).abs().std() * np.sqrt((np.e - 1) / 2000)
    assert upper - lower == pytest.approx(2 * stats.norm.ppf(0.95) * error, rel=0.1)


def test_repeats_clusters_and_rows_of_no_weight_add_no_evidence(db):
    data = scores([0.6] * 3, 100, 1).with_columns(fold=np.arange(100) % 2, id=np.arange(100), w=1.0)
    once = chosen_from(data).corrected(resamples=50).drop("metric").to_numpy()
    repeated = chosen_from(data.rename({"fold": "fold_1"}).with_columns(fold_2="fold_1")).corrected(resamples=50)
    copies = pl.concat([data, data, data.with_columns(y=1 - pl.col("y"), w=0.0)])
    run = chosen_from(copies, weight="w", db=db)
    clustered = (each.corrected(cluster="id", resamples=50) for each in (run, ft.load_run(db, run.name)))
    for found in (repeated, *clustered):
        assert found.drop("metric").to_numpy() == pytest.approx(once)


def test_several_classes_are_chosen_by_their_standing():
    data = classes(labels=["a", "b", "c"], cuts=(4, 6))
    with pytest.warns(ft.AdviceWarning):
        run = tune(ft.LogisticReg(), data, grid={"penalty": [0.01, 10]}, metrics=["precision", "roc_auc", "log_loss"])
    found = run.corrected(resamples=50)
    assert found["corrected"].to_numpy() == pytest.approx(found["mean"].to_numpy())


def test_a_loaded_run_needs_the_function_of_a_metric_of_your_own(db):
    own = ft.Metric("near", partial(ft.huber_loss, delta=0.5), "lower")
    run = tune(Ridge(), with_weights(numbers()), grid={"alpha": [1, 3]}, weight="w", metrics=own, db=db)
    with pytest.raises(ft.FrametuneError, match="Metric itself"):
        ft.load_run(db, "Ridge").corrected()
    assert ft.load_run(db, "Ridge").corrected(own, resamples=50).equals(run.corrected(resamples=50))


def test_candidates_that_failed_are_left_out():
    with pytest.warns(ft.FrametuneWarning, match="fits failed"):
        run = tune(Constant(), numbers(), grid={"level": ["bad", 5.0]})
    assert run.corrected(resamples=50)["corrected"][0] == pytest.approx(run.metrics()["mean"][1])


@pytest.mark.parametrize(
    ("made", "asked", "cause"),
    [
        ({"search": "race"}, {}, "as in a race"),
        ({"save_predictions": False}, {}, "save_predictions=True"),
        ({}, {"cluster": "shop"}, "no column 'shop'"),
        ({}, {"cluster": "gappy"}, "has gaps"),
        ({}, {"cluster": "fold"}, "4 rows or clusters"),
        ({}, {"ci": 95}, "below 1"),
    ],
)
def test_what_cannot_be_corrected_is_refused(made, asked, cause):
    data = numbers().with_columns(gappy=pl.when(pl.col("a") > 0).then("a"))
    with pytest.raises(ft.FrametuneError, match=cause):
        tune(Constant(), data, grid={"level": [5, 50]}, **made).corrected(**asked)
