"""Metric x query form x awkward table, for the aggregate macros."""

import duckdb
import pytest

from frametune.metrics.catalogue import CATALOGUE, Family
from tests.conformance import engines
from tests.conformance.cases import CASES
from tests.conformance.matrix import cases_for, faults
from tests.conformance.tables import STACKS


def shares_its_kernel(metric):
    """Planning a query is what takes time, so three label metrics try every input for the kernels that all use."""
    return CATALOGUE[metric].family is Family.LABELS and metric not in ("f1", "mcc", "accuracy")


@pytest.mark.parametrize("metric", CATALOGUE)
def test_rollup_gives_each_group_and_the_whole(metric):
    cases = list(filter(engines.has_aggregate, CASES[metric]))
    if shares_its_kernel(metric):
        cases = [case for case in cases if case.weight]
    assert faults(engines.sql_rollup, "awkward", cases) == []


@pytest.mark.parametrize("stack", ["unbounded", "narrow", "decimal"])
@pytest.mark.parametrize("metric", CATALOGUE)
def test_group_by_on_other_types_and_ranges(metric, stack):
    cases = list(filter(engines.has_aggregate, cases_for(stack, [metric])))
    if shares_its_kernel(metric):
        cases = cases[1:2]
    assert faults(engines.sql_group_by, stack, cases) == []


@pytest.mark.parametrize("metric", CATALOGUE)
def test_having(metric):
    assert faults(engines.sql_having, "awkward", CASES[metric][1:2]) == []


@pytest.mark.parametrize("metric", CATALOGUE)
def test_whole_table_and_no_rows(metric):
    assert faults(engines.sql_ungrouped, "narrow", CASES[metric][:1]) == []


@pytest.mark.parametrize("case", [cases[-1] for cases in CASES.values() if not cases[-1].takes_any_numbers], ids=str)
def test_numbers_out_of_range_are_refused(case):
    case = case if engines.has_aggregate(case) else CASES[case.metric][0]
    with pytest.raises(duckdb.Error, match="frametune: "):
        list(engines.sql_group_by(STACKS["unbounded"], [case]))
