"""The conformance matrix on Spark, with empty and skewed partitions and several ranges of scores."""

from functools import partial

import pytest

from tests.conformance import engines
from tests.conformance.cases import CASES
from tests.conformance.matrix import cases_for, faults
from tests.conformance.tables import STACKS
from tests.inside import CATALOGUE, Family


def test_the_partitions_are_skewed_and_one_is_empty(on_spark):
    height = STACKS["awkward"].height
    data = on_spark(STACKS["awkward"])
    sizes = data.selectExpr("spark_partition_id() AS id").groupBy("id").count().collect()
    assert sorted(size for _, size in sizes) == [height - height * 9 // 10, height * 9 // 10]
    assert data.rdd.getNumPartitions() == 3


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("truth", ["amount", "event", "tier"])
def test_every_metric(on_spark, small_parts, truth, weight):
    # Every class takes a sweep or more, each of three jobs if it is in ranges. Once is enough for that.
    if truth != "tier" or weight:
        small_parts(STACKS["awkward"].height // 3 + 1)
    cases = [case for case in cases_for("awkward") if (case.truth, case.weight) == (truth, weight)]
    assert cases
    assert faults(partial(engines.evaluate, source=on_spark), "awkward", cases) == []


def test_the_three_truths_cover_the_catalogue():
    assert {case.metric for case in cases_for("awkward") if case.truth in ("amount", "event", "tier")} == set(CATALOGUE)


@pytest.mark.parametrize("stack", [name for name in STACKS if name != "awkward"])
def test_other_types_and_ranges_of_numbers(on_spark, small_parts, stack):
    if stack == "unbounded":
        small_parts(STACKS[stack].height // 2)
    binary = [case for case in cases_for(stack) if case.truth == "event" and case.prediction == "score"]
    scored = [case for case in binary if case.family is Family.RANKING or stack != "unbounded"]
    cases = [case for case in [*CASES["rmse"], *CASES["bias"], *scored] if case.weight]
    assert faults(partial(engines.evaluate, source=on_spark), stack, cases) == []
