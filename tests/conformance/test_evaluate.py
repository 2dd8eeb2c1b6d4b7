"""The matrix through `evaluate`, which gathers the same formulas batch by batch."""

import pytest

from tests.conformance import engines
from tests.conformance.matrix import cases_for, faults
from tests.conformance.tables import STACKS
from tests.inside import Family, metrics_of


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize("family", Family, ids=lambda family: family.value)
def test_evaluate(family, stack):
    names = metrics_of(family)
    assert faults(engines.evaluate, stack, cases_for(stack, names)) == []
