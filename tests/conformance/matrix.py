"""Holds an engine's answers against the oracles. Any folder's tests can bring an engine of their own.

An engine is a function `(stack, cases)` that yields `(case, table name, value)`. It may answer for `EVERYTHING`,
the stack as one table, and for `NO_ROWS`. An engine that is slow to start can be given all cases in one call.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import polars as pl

from tests.conformance.cases import CASES, Case
from tests.conformance.oracles import expected
from tests.conformance.tables import STACKS, tables_of

Answers = Iterable[tuple[Case, str, float | None]]
Engine = Callable[[pl.DataFrame, Sequence[Case]], Answers]
EVERYTHING, NO_ROWS = "everything", "no rows"
TOLERANCE = 1e-9


def cases_for(stack: str, metrics: Iterable[str] = CASES) -> list[Case]:
    """The cases that have a value, rather than an error, on a stack."""
    return [case for name in metrics for case in CASES[name] if stack != "unbounded" or case.takes_any_numbers]


def agree(found: float | None, right: float | None) -> bool:
    if found is None or right is None:
        return found is right
    return isinstance(found, float) and math.isclose(found, right, rel_tol=TOLERANCE, abs_tol=TOLERANCE / 1000)


def faults(engine: Engine, stack: str, cases: Sequence[Case]) -> list[str]:
    """A line for each answer that is wrong or missing."""
    found = {(case, name): value for case, name, value in engine(STACKS[stack], cases)}
    wanted = [(case, name) for case in cases for name in _tables(stack) if name not in (EVERYTHING, NO_ROWS)]
    return [f"{case} on {name!r} has no answer" for case, name in wanted if (case, name) not in found] + [
        f"{case} on {name!r} is {value!r}, not {_expected(case, stack, name)!r}"
        for (case, name), value in found.items()
        if not agree(value, _expected(case, stack, name))
    ]


@cache
def _tables(stack: str) -> dict[str, pl.DataFrame]:
    return tables_of(STACKS[stack]) | {EVERYTHING: STACKS[stack], NO_ROWS: STACKS[stack].clear()}


@cache
def _expected(case: Case, stack: str, name: str) -> float | None:
    return expected(case, _tables(stack)[name])
