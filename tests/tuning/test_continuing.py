"""A run in a results file: continued, widened, rescored and loaded."""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import frametune as ft
from frametune.store import read
from tests.tuning.tables import Constant, classes, notes, numbers, tune, wait_until, with_test_rows


def query(db, sql):
    with duckdb.connect(db, read_only=True) as connection:
        return connection.execute(sql).fetchall()


def test_a_wider_grid_fits_only_what_is_new(db, log):
    tune(Constant(log=log), numbers(), grid={"level": [1, 2]}, db=db)
    wider = tune(Constant(log=log), numbers(), grid={"level": [5, 2]}, db=db)
    assert sorted(line.split()[0] for line in notes(log)) == [*"111122225555"]
    whole = tune(Constant(), numbers(), grid={"level": [1, 2, 5]})
    assert_frame_equal(wider.metrics(), whole.metrics())
    assert_frame_equal(wider.predictions("all"), whole.predictions("all"))


def test_a_winner_from_an_earlier_grid_can_be_fitted_unless_it_is_an_object(db):
    tune(Constant(), numbers(), grid={"level": [5], "anything": [(1, 2)]}, db=db)
    assert tune(Constant(), numbers(), grid={"level": [0]}, db=db).fit_best().estimator.anything == (1, 2)
    tune(Constant(), numbers(), grid={"level": [5], "anything": [Ridge()]}, db=db, name="object")
    with pytest.raises(ft.FrametuneError, match=r"earlier grid, with anything=Ridge\(\)"):
        tune(Constant(), numbers(), grid={"level": [0]}, db=db, name="object").fit_best()


def test_later_metrics_need_no_refit(db, log):
    options = {"grid": {"level": [4, 5]}, "db": db}
    expected = tune(Constant(), numbers(), grid=options["grid"], metrics=["mae", "rmse"]).metrics()
    run = tune(Constant(log=log), numbers(), metrics="rmse", **options)
    assert_frame_equal(run.metrics(["mae", "rmse"]), expected)
    assert_frame_equal(ft.load_run(db, "Constant").metrics(["mae", "rmse"]), expected)
    assert_frame_equal(tune(Constant(log=log), numbers(), metrics=["mae", "rmse"], **options).metrics(), expected)
    assert len(notes(log)) == 8
    assert query(db, "SELECT count(rank) FROM ft_leaderboard WHERE metric = 'mae'") == [(2,)]


def test_without_predictions_a_new_metric_takes_a_refit(db, log):
    run = tune(Constant(log=log), numbers(), metrics="rmse", db=db, save_predictions=False)
    for ask in [run.predictions, partial(run.best, "mae")]:
        with pytest.raises(ft.FrametuneError, match="save_predictions=True"):
            ask()
    tune(Constant(log=log), numbers(), metrics="rmse", db=db, save_predictions=False)
    assert len(notes(log)) == 4
    run = tune(Constant(log=log), numbers(), metrics="mae", db=db, save_predictions=False)
    assert run.metrics()["mean"].item() == pytest.approx(numbers()["y"].abs().mean())
    assert tune(Constant(log=log), numbers(), metrics="mae", db=db).predictions().height == 120


def test_another_run_under_the_same_name_is_refused_and_nothing_is_lost(db):
    data = numbers().with_columns(city=pl.Series(["ab", "c"] * 60))
    own = ft.Metric("own", partial(ft.huber_loss, delta=1), better="lower")
    first = tune(Constant(), data, db=db, metrics=own)
    changes = {
        "model": (Constant(1), data, {}),
        "table": (Constant(), data.with_columns(data["a"].clone().scatter(77, 0.0)), {}),
        "table,": (Constant(), data.with_columns(city=pl.Series(["a", "bc"] * 60)), {}),
        "set of folds": (Constant(), data.with_columns(pl.col("fold").reverse()), {}),
        "truth": (Constant(), data.with_columns(pl.col("y") + 1), {}),
        "list of features": (Constant(), data, {"exclude": "a"}),
        "seed": (Constant(), data, {"seed": 1}),
        "definition": (
            Constant(),
            data,
            {"metrics": ft.Metric("own", partial(ft.huber_loss, delta=2), better="lower")},
        ),
    }
    for what, (model, table, options) in changes.items():
        with pytest.raises(ft.FrametuneError, match=f"another {what}.*if_exists='replace'"):
            tune(model, table, db=db, **options)
    assert_frame_equal(ft.load_run(db, "Constant").metrics(), first.metrics())
    replaced = tune(Constant(1), data, db=db, if_exists="replace", metrics="mae")
    assert replaced.metrics()["mean"].item() == pytest.approx((data["y"] - 1).abs().mean())
    assert query(db, "SELECT DISTINCT metric FROM ft_fold_metrics") == [("mae",)]


def test_failures_are_stored_and_a_run_of_nothing_else_can_be_mended(db):
    with pytest.raises(ft.FrametuneError, match="no good"):
        tune(Constant("bad"), numbers(), db=db)
    assert query(db, "SELECT DISTINCT status, error FROM ft_runs, ft_fold_metrics") == [
        ("failed", "RuntimeError: no good")
    ]
    assert tune(Constant(), numbers(), db=db).failures().is_empty()


def test_the_stored_description_keeps_the_keys_that_releases_read_and_may_gain_others(db):
    tune(Constant(), numbers(), grid={"level": [1]}, db=db)
    [(text,)] = query(db, "SELECT details FROM _ft_runs")
    details = json.loads(text)
    released = {"identity", "test_rows", "candidates", "definitions", "scores", "weighted", "held_out_per_fitted"}
    assert details["extra"].keys() >= released
    assert details["extra"]["candidates"] == [{"level": "1"}]
    details["extra"]["of a later release"] = 1
    with duckdb.connect(db) as connection:
        connection.execute("UPDATE _ft_runs SET details = ?", [json.dumps(details)])
    assert ft.load_run(db, "Constant").best() == {"level": 1}


def test_a_loaded_run(db):
    data = with_test_rows(classes(("no", "yes"))).cast({"split": pl.Categorical})
    run = tune(GaussianNB(), data, positive="yes", grid={"var_smoothing": [1e-9, 10]}, metrics=None, db=db, name="it's")
    loaded = ft.load_run(db, "it's")
    assert loaded.best() == run.best()
    assert_frame_equal(loaded.fold_metrics(), run.fold_metrics())
    assert_frame_equal(loaded.predictions(), run.predictions())
    assert ft.compare_runs([run, loaded])["difference"].abs().max() == 0
    with pytest.raises(ft.FrametuneError, match=r"ft\.tune again"):
        loaded.fit_best()
    with pytest.raises(ft.FrametuneError, match="name of a run"):
        ft.load_run(db, None)


@pytest.mark.filterwarnings("error")
def test_each_look_at_the_same_test_rows_is_recorded_and_all_but_the_first_warn(db):
    data = with_test_rows(numbers(folds=2))
    tune(Ridge(), data, db=db).last_fit()
    tune(Ridge(), with_test_rows(numbers(folds=2), every=7), db=db, name="other rows").last_fit()
    with pytest.warns(ft.AdviceWarning, match="look 2 at the test rows"):
        tune(Ridge(), data, db=db).last_fit()
    assert query(db, "SELECT look, n FROM ft_test_metrics WHERE run = 'Ridge' ORDER BY look") == [(1, 24), (2, 24)]
    with pytest.warns(ft.AdviceWarning, match=r"look 3 at the test rows, after 'Ridge'\."):
        tune(Constant(), data, db=db, exclude="a").last_fit()


SCRIPT = """
import sys
from tests.tuning.tables import Constant, numbers, tune
db, log, gate, n_jobs = sys.argv[1:]
model = Constant(log=log, gate=gate, stall_from=4)
tune(model, numbers(), grid={"level": range(6)}, db=db, n_jobs=int(n_jobs))
"""


def saved_fits(db):
    with read(db) as connection:
        return connection.sql("FROM ft_fold_metrics WHERE metric = 'rmse'").pl().height


@pytest.mark.skipif(sys.platform == "win32", reason="signals a process group")
@pytest.mark.parametrize(("stop", "n_jobs"), [("SIGINT", 2), ("SIGKILL", 1)])
def test_a_stopped_run_continues_without_repeating_finished_fits(stop, n_jobs, db, log, tmp_path):
    gate = tmp_path / "gate"
    gate.touch()
    process = subprocess.Popen(
        [sys.executable, "-c", SCRIPT, db, log, gate, str(n_jobs)],
        cwd=Path(__file__).parents[2],
        start_new_session=True,
        stderr=subprocess.DEVNULL,
    )
    try:
        wait_until(lambda: len(notes(f"{gate}.waiting")) == n_jobs)
        wait_until(lambda: saved_fits(db) == 4)
    finally:
        os.killpg(process.pid, getattr(signal, stop))
        gate_kept_the_rest = process.wait(60) != 0
        gate.unlink()
    assert gate_kept_the_rest
    with pytest.raises(ft.FrametuneError, match="has not finished"):
        ft.load_run(db, "Constant").best()

    run = tune(Constant(log=log, gate=str(gate), stall_from=4), numbers(), grid={"level": range(6)}, db=db)
    assert len(notes(log)) == 24
    whole = tune(Constant(), numbers(), grid={"level": range(6)})
    assert_frame_equal(run.metrics(), whole.metrics())
    assert_frame_equal(run.predictions("all"), whole.predictions("all"))
