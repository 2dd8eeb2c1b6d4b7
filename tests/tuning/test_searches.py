"""A search that learns from its results runs in the same loop as the others."""

import json
import math

import duckdb
import polars as pl
import pytest

import frametune as ft
from frametune.tuning.search.base import Search, Trial
from frametune.tuning.search.searches import SEARCHES
from tests.tuning.tables import Constant, notes, tune

DATA = pl.DataFrame({"x": [0.5] * 4, "y": [5.0] * 4, "fold": [1, 2] * 2})
CLOSENESS = ft.Metric("closeness", lambda truth, estimate: -(truth - estimate).abs().mean(), better="higher")
# From 0 in steps of 8, 4, 2 and 1. The best so far is 8, 4, 4 (which ties with 6) and 5.
PATH = [-8, 8, 4, 12, 2, 6, 3, 5]


class Halving(Search):
    """Tries a step to either side of the best level so far, and halves the step."""

    def start(self, folds):
        super().start(folds)
        self.steps, self.losses = [8, 4, 2, 1], {self.candidates[0]["level"]: math.inf}

    def ask(self):
        if not self.steps:
            return {}
        best, step = min(self.losses, key=self.losses.get), self.steps.pop(0)
        return {Trial({"level": best + side * step}): self.folds for side in (-1, 1)}

    def tell(self, trial, losses):
        self.losses[trial.params["level"]] = sum(losses.values())


@pytest.fixture
def searched(monkeypatch, db, log):
    def run(search, **options):
        monkeypatch.setitem(SEARCHES, "own", search)
        return tune(Constant(log=log), DATA, grid={"level": [0]}, search="own", db=db, **options)

    return run


@pytest.mark.parametrize("options", [{"metrics": "mae"}, {"metrics": CLOSENESS, "n_jobs": 2}])
def test_candidates_follow_from_results_and_are_numbered_as_asked(options, searched, db):
    run = searched(Halving, **options)
    assert run.metrics().select("candidate", "level").rows() == list(enumerate(PATH, 1))
    assert run.best() == ft.load_run(db, run.name).best() == {"level": 5}
    with duckdb.connect(db) as connection:
        stored = connection.sql("SELECT params FROM ft_leaderboard ORDER BY candidate").fetchall()
        assert [json.loads(params)["level"] for (params,) in stored] == PATH
        assert connection.sql("SELECT params, n_candidates FROM ft_runs").fetchall() == [('["level"]', 8)]


@pytest.mark.parametrize("rounds", [0, 2])
def test_an_interrupted_search_has_stored_what_it_asked_for_and_goes_on_from_there(rounds, searched, db, log):
    class Interrupted(Halving):
        def ask(self):
            if len(self.steps) == 4 - rounds:
                raise KeyboardInterrupt
            return super().ask()

    with pytest.raises(KeyboardInterrupt):
        searched(Interrupted)
    assert ft.load_run(db, "Constant").metrics()["mean"].to_list() == [abs(5 - each) for each in PATH[: 2 * rounds]]
    assert searched(Halving).metrics()["level"].to_list() == PATH
    assert len(notes(log)) == 2 * len(PATH)


def test_a_candidate_asked_for_twice_is_fitted_once_and_a_failure_is_told_as_nan(searched, log):
    told = []

    class Repeating(Search):
        def ask(self):
            return {Trial({"level": level}): self.folds for level in [1, "bad", 1][len(told) :][:1]}

        def tell(self, trial, losses):
            told.append(list(losses.values()))

    with pytest.warns(ft.FrametuneWarning, match="2 of 4 fits failed"):
        assert searched(Repeating).metrics()["n"].to_list() == [2, 0]
    assert told == [[4, 4], pytest.approx([math.nan] * 2, nan_ok=True), [4, 4]]
    assert len(notes(log)) == 2
