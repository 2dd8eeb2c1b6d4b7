"""The search that learns. The loss of a `Constant` is its distance from 5."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import frametune as ft
from tests.tuning.tables import Constant, notes, tune, wait_until
from tests.tuning.test_continuing import saved_fits

DATA = pl.DataFrame({"x": [0.5] * 4, "y": [5.0] * 4, "fold": [1, 2] * 2})
WIDE = {"level": stats.loguniform(0.001, 1000)}


def bayes(model=None, grid=WIDE, **options):
    return tune(model or Constant(), DATA, grid=grid, **{"search": "bayes", **options})


def beats_chance(hits, tries, chance):
    return stats.binomtest(hits, tries, chance, alternative="greater").pvalue < 0.05


def levels(run):
    return run.metrics()["level"].to_numpy()


@pytest.mark.parametrize("values", [WIDE["level"], stats.randint(-500, 500), range(-500, 500), stats.norm(0, 100)])
def test_proposals_come_closer_than_draws_and_none_comes_twice(values, capfd):
    found = levels(bayes(grid={"level": values}, n_candidates=30))
    assert len(set(found)) == 30
    draws = np.array(values) if isinstance(values, range) else values.ppf(np.linspace(0.001, 0.999, 999))
    is_close = np.abs(found[10:] - 5) < np.quantile(np.abs(draws - 5), 0.1)
    assert beats_chance(is_close.sum(), 20, 0.1)
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("ignore:.*not all of your code")
def test_a_seed_repeats_and_a_continued_run_proposes_what_an_unbroken_one_does(db, log):
    class Interrupted(Constant):
        def fit(self, X, y):
            if len(notes(log)) == 25 and not notes(f"{log}.stopped"):
                Constant(log=f"{log}.stopped").fit(X, y)
                raise KeyboardInterrupt
            return super().fit(X, y)

    with pytest.raises(KeyboardInterrupt):
        bayes(Interrupted(log=log), n_candidates=16, db=db)
    continued = bayes(Interrupted(log=log), n_candidates=16, db=db)
    assert len(notes(log)) == 32
    assert levels(continued).tolist() == levels(bayes(n_candidates=16)).tolist()
    assert levels(continued).tolist() != levels(bayes(n_candidates=16, seed=1)).tolist()


STALLING = """
import sys, time, optuna
from tests.tuning.tables import Constant, notes
from tests.tuning.test_bayes import bayes
db, log = sys.argv[1:]
sampler = optuna.samplers.TPESampler
optuna.samplers.TPESampler = lambda **given: sampler(**given) if len(notes(log)) < 24 else time.sleep(600)
bayes(Constant(log=log), n_candidates=16, db=db)
"""


def test_a_killed_run_proposes_what_an_unbroken_one_does(db, log):
    process = subprocess.Popen([sys.executable, "-c", STALLING, db, log], cwd=Path(__file__).parents[2])
    try:
        wait_until(lambda: len(notes(log)) == 24 and saved_fits(db) == 24)
    finally:
        process.kill()
        process.wait()
    assert levels(bayes(Constant(log=log), n_candidates=16, db=db)).tolist() == levels(bayes(n_candidates=16)).tolist()
    assert len(notes(log)) == 32


def test_it_goes_on_from_another_search_and_on_other_workers(db, log):
    grid = {"level": stats.uniform(0, 10)}
    bayes(Constant(log=log), {"level": [-1.0, 2.0, 7.0]}, search="grid", db=db)
    bayes(Constant(log=log), grid, n_candidates=12, db=db)
    run = bayes(Constant(log=log), grid, n_candidates=14, db=db, n_jobs=2)
    assert run.metrics()["n"].to_list() == [2] * 15, "-1 is outside the grid, and does not count"
    assert len(notes(log)) == 30


def test_it_steers_away_from_candidates_that_fail():
    with pytest.warns(ft.FrametuneWarning, match="fits failed"):
        run = bayes(grid={**WIDE, "fail_on": [2, 2.0, None]}, n_candidates=30)
    assert beats_chance(run.metrics()["fail_on"][10:].null_count(), 20, 1 / 3)


def test_lists_of_grids_objects_and_bare_samplers_work_and_a_small_grid_ends():
    class Coin:
        def rvs(self, random_state):
            return int(random_state.randint(2))

    thing = Constant()
    grid = [{"level": [*range(2, 12)], "anything": [thing]}, {"level": Coin(), "anything": ["a", None]}]
    run = bayes(grid=grid, n_candidates=100)
    assert sorted(levels(run)) == [0, 0, 1, 1, *range(2, 12)]
    assert run.best()["level"] == 5
    assert run.best()["anything"] is thing


def test_a_distribution_over_listed_values_gives_those_values():
    run = bayes(grid={"level": stats.rv_discrete(values=([0.5, 4.5], [0.5, 0.5]))})
    assert sorted(levels(run)) == [0.5, 4.5]


def test_without_optuna_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(ft.FrametuneError, match=r"frametune\[bayes\]"):
        bayes()
