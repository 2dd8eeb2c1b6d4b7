"""A time budget, by a clock that each fit moves on by a minute."""

from datetime import timedelta
from types import SimpleNamespace

import polars as pl
import pytest

import frametune as ft
from tests.tuning.tables import Constant, notes, numbers, tune

pytestmark = pytest.mark.filterwarnings("ignore:The time ran out")
DATA = pl.DataFrame({"x": [0.5] * 8, "y": [4.0, 6.0] * 4, "fold": [1, 2, 3, 4] * 2})
GRID = {"level": [1, 4.9, 5.1, 5.2, 9]}


@pytest.fixture
def timed(monkeypatch, log):
    clock = SimpleNamespace(monotonic=lambda: 60 * len(notes(log)))
    for module in ("budget", "rounds"):
        monkeypatch.setattr(f"frametune.tuning.search.{module}.time", clock)
    return lambda timeout, grid=GRID, **options: tune(Constant(log=log), DATA, grid=grid, timeout=timeout, **options)


@pytest.mark.parametrize("timeout", ["5m", 300, "300", "0.1h30s", timedelta(minutes=8)])
def test_a_candidate_that_has_started_is_finished_and_no_other_starts(timeout, timed):
    with pytest.warns(ft.FrametuneWarning, match="after 2 candidate"):
        assert timed(timeout).metrics().select("level", "n").rows() == [(1, 4), (4.9, 4)]


@pytest.mark.parametrize("search", ["grid", "bayes"])
def test_every_call_gets_further_and_nothing_is_fitted_twice(search, timed, log, db):
    assert [timed(0, {"level": [1, 2]}, search=search, db=db).metrics().height for _ in range(3)] == [1, 2, 2]
    assert len(notes(log)) == 8


def test_it_goes_past_candidates_that_fail_until_there_is_a_winner(timed):
    with pytest.warns(ft.FrametuneWarning, match="4 of 8 fits failed"):
        assert timed(0, {"level": ["bad", 1, 2]}).best() == {"level": 1}


def test_a_race_finishes_its_leader_and_goes_on_to_the_same_winner(timed, db):
    assert timed("5m", search="race", db=db).metrics().select("level", "n").rows() == [(1, 2), (4.9, 4), (5.1, 2)]
    grid = {"level": [*GRID["level"], 5.0]}
    assert timed("1h", grid, search="race", db=db).best() == tune(Constant(), DATA, grid=grid, search="race").best()


def test_an_ample_budget_changes_nothing(recwarn):
    grid = {"mixture": [0, 1], "penalty": [0.1, 1.0]}
    with_budget, without = (tune(ft.LinearReg(), numbers(), grid=grid, timeout=each) for each in ("1d", None))
    assert with_budget.metrics().equals(without.metrics())
    assert not recwarn


@pytest.mark.parametrize("timeout", ["soon", "10 minutes", "1mo", "", -1, float("nan"), True])
def test_what_is_no_span_is_refused(timeout):
    with pytest.raises(ft.FrametuneError, match="such as '90s'"):
        tune(Constant(), DATA, timeout=timeout)
