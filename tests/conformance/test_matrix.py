"""Metric x engine x awkward table, for Polars. The same matrix runs over the macros in tests/sql."""

from functools import partial
from itertools import product

import polars as pl
import pytest

import frametune as ft
from tests.conformance import engines
from tests.conformance.cases import CASES
from tests.conformance.matrix import cases_for, faults
from tests.conformance.oracles import ORACLES
from tests.conformance.tables import STACKS
from tests.inside import CATALOGUE

OTHER_CONTEXTS = [
    (engines.group_by, True),
    *product([engines.select, engines.over, engines.group_by_dynamic], [False, True]),
]


def test_every_metric_has_an_oracle_and_a_public_name():
    assert set(ORACLES) == set(CATALOGUE)
    assert set(CATALOGUE) <= set(ft.__all__)


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize("metric", CATALOGUE)
def test_group_by(metric, stack):
    assert faults(engines.group_by, stack, cases_for(stack, [metric])) == []


@pytest.mark.parametrize(("context", "lazy"), OTHER_CONTEXTS)
@pytest.mark.parametrize("metric", CATALOGUE)
def test_every_context(metric, context, lazy):
    cases = CASES[metric]
    if context is engines.select:  # It takes a query per table, so it gets the simplest case and the fullest.
        cases = [cases[0], cases[-1]]
    assert faults(partial(context, lazy=lazy), "awkward", cases) == []


@pytest.mark.parametrize("case", [cases[-1] for cases in CASES.values() if not cases[-1].takes_any_numbers], ids=str)
def test_numbers_out_of_range_are_refused(case):
    with pytest.raises(pl.exceptions.PolarsError, match="frametune: "):
        engines.group_by(STACKS["unbounded"], [case])


def test_the_matrix_sees_a_wrong_or_missing_answer():
    def slightly_off(stack, cases):
        return [(case, name, value * (1 + 1e-8)) for case, name, value in engines.group_by(stack, cases)]

    assert len(faults(slightly_off, "narrow", CASES["rmse"])) == 2
    assert len(faults(lambda stack, cases: [], "narrow", CASES["rmse"])) == 2
