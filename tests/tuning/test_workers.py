"""Parallel fits on this machine."""

import io
import os
import random
import sys
import threading

import joblib
import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from polars.testing import assert_frame_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from threadpoolctl import threadpool_info

import frametune as ft
from frametune.tuning.search import workers
from tests.tuning.tables import Constant, Noted, classes, note, notes, numbers, tune


def forest(**options):
    grid = {"max_depth": [2, None], "balance": ["under", "over"]}
    run = tune(RandomForestClassifier(3), classes(folds=2), grid=grid, metrics=["roc_auc", "f1"], **options)
    return run.fold_metrics(), run.predictions("all"), run.fit_best().augment(classes())


def test_one_seed_gives_one_result_on_any_workers():
    alone = forest()
    with joblib.parallel_config(backend="threading"):
        on_threads = forest(n_jobs=3)
    for other in [forest(n_jobs=2), on_threads]:
        for ours, expected in zip(other, alone, strict=True):
            assert_frame_equal(ours, expected, check_exact=True)
    assert not forest(seed=1)[1].equals(alone[1])


class Gambles(Constant):
    def fit(self, X, y):
        self.level = np.random.random() + random.random()
        return self


@pytest.mark.parametrize("model", [Gambles(), make_pipeline(TargetEncoder(), Ridge())], ids=["model", "step"])
def test_the_seed_also_rules_models_that_draw_from_the_global_generators(model):
    data = numbers(folds=2).with_columns(pl.col("a", "b", "c").round())

    def results(**options):
        run = tune(model, data, **options)
        return [*run.predictions()["estimate"], *run.fit_best().augment(data)["estimate"]]

    before = np.random.get_state()[1].tolist(), random.getstate()
    assert results() == results(n_jobs=2) != results(seed=1)
    assert (np.random.get_state()[1].tolist(), random.getstate()) == before


class CountsThreads(Constant):
    def __init__(self, log=None, n_jobs=-1):
        super().__init__(log=log)
        self.n_jobs = n_jobs

    def fit(self, X, y):
        pools = [pool["num_threads"] for pool in threadpool_info()]
        note(self.log, max(joblib.effective_n_jobs(self.n_jobs), pl.thread_pool_size(), *pools))
        return self


def test_workers_share_the_cores(tmp_path):
    tune(CountsThreads(str(tmp_path / "log")), numbers(), n_jobs=2)
    assert set(notes(tmp_path / "log")) == {str(max(joblib.cpu_count() // 2, 1))}


def test_little_memory_changes_neither_results_nor_the_number_of_fits(monkeypatch, log):
    data, grid = numbers(folds=2), {"ridge__alpha": range(1, 21)}
    expected = tune(make_pipeline(Noted(), Ridge()), data, grid=grid).predictions("all")
    monkeypatch.setattr(workers, "_VALUES_IN_FLIGHT", 100)
    assert_frame_equal(tune(make_pipeline(Noted(log), Ridge()), data, grid=grid, n_jobs=2).predictions("all"), expected)
    assert len(notes(log)) == 2


class Dies(Constant):
    def fit(self, X, y):
        os._exit(1)


def test_a_dead_worker_gives_advice():
    with pytest.raises(ft.FrametuneError, match="worker process died"):
        tune(Dies(), numbers(), n_jobs=2)


def test_a_metric_that_cannot_travel_gives_advice():
    lock = threading.Lock()
    metric = ft.Metric("own", lambda truth, estimate, weight: truth.mean() + lock.locked(), better="lower")
    with pytest.raises(ft.FrametuneError, match="n_jobs=1"):
        tune(Ridge(), numbers(), metrics=metric, n_jobs=2)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_on_a_terminal_only(terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    tune(Ridge(), numbers(), grid={"alpha": [1, 2]})
    assert "/8" in screen.getvalue() if terminal else screen.getvalue() == ""


def test_lightgbm_keeps_to_its_share_of_the_cores(log):
    class Noting(LGBMRegressor):
        def fit(self, X, y):
            note(log, self.n_jobs)
            return super().fit(X, y)

    with joblib.parallel_config(backend="threading"):
        tune(Noting(n_estimators=1, verbose=-1), numbers(), n_jobs=2)
    assert set(notes(log)) == {str(max(joblib.cpu_count() // 2, 1))}
