"""Metrics that a run meets after its fits."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import frametune as ft
from tests.tuning.tables import Constant, classes, tune

DATA = pl.DataFrame({"x": [0.5] * 4, "y": [3.0] * 4, "fold": [1, 2] * 2})


def test_a_candidate_that_a_later_metric_refuses_does_not_block_the_others(db):
    grid = {"level": [-2, 1, 7.5]}
    run = tune(Constant(), DATA, grid=grid, db=db)
    expected = [None, 5, np.log(4 / 2), 2, np.log(8.5 / 4), 4.5]
    with pytest.warns(ft.FrametuneWarning, match="rmsle refuses predictions of candidate 1"):
        assert run.metrics(["rmsle", "mae"])["mean"].to_list() == pytest.approx(expected)
    assert run.best("rmsle") == {"level": 1}
    with pytest.warns(ft.FrametuneWarning, match="rmsle refuses predictions of candidate 1"):
        again = tune(Constant(), DATA, grid=grid, db=db, metrics=["rmsle", "mae"])
    assert again.metrics()["mean"].to_list() == pytest.approx(expected)


def test_a_metric_that_refuses_every_fit_leaves_the_stored_run_as_it_was(db):
    first = tune(Constant(-2), DATA, db=db)
    with pytest.raises(ft.FrametuneError, match="cannot be scored on rmsle"):
        tune(Constant(-2), DATA, db=db, metrics="rmsle")
    loaded = ft.load_run(db, "Constant")
    assert_frame_equal(loaded.metrics(), first.metrics())
    assert "finished" in repr(loaded)


def test_a_choice_warns_of_candidates_that_were_never_scored_on_its_metric(db):
    options = {"db": db, "save_predictions": False}
    tune(Constant(), DATA, grid={"level": [3]}, **options)
    narrow = tune(Constant(), DATA, grid={"level": [9]}, metrics="mae", **options)
    with pytest.warns(ft.FrametuneWarning, match="Candidate 1, from another call of tune, was never scored on mae"):
        narrow.best()
    assert tune(Constant(), DATA, grid={"level": [3, 9]}, metrics="mae", **options).best() == {"level": 3}


@pytest.mark.parametrize("options", [{"balance": "over"}, {"grid": {"balance": [None, "weight"]}}])
def test_a_later_metric_of_probabilities_warns_of_balance_too(options, db):
    tune(ft.LogisticReg(0.1), classes(), db=db, **options)
    with pytest.warns(ft.AdviceWarning, match="balance inflates"):
        ft.load_run(db, "LogisticReg").best("brier")
