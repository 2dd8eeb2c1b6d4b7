"""What must hold on any table. The two sides of a law are groups of one query, which keeps the tests quick."""

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.conformance.cases import CASES
from tests.conformance.engines import has_aggregate
from tests.conformance.matrix import agree
from tests.inside import CATALOGUE, Family, metrics_of

_AMOUNTS = st.integers(1, 400).map(lambda quarters: quarters / 4)
_PROBABILITIES = st.integers(0, 16).map(lambda sixteenths: sixteenths / 16)
_COLUMNS = {
    "amount": _AMOUNTS,
    "forecast": _AMOUNTS,
    "event": st.integers(0, 1),
    "flag": st.integers(0, 1),
    "tier": st.sampled_from("abc"),
    "guess": st.sampled_from("abc"),
    **dict.fromkeys(["score", "p_a", "p_b", "p_c"], _PROBABILITIES),
    "weight": st.integers(0, 4),
}


@pytest.fixture(scope="module")
def tables():
    """Hypothesis draws the tables once. They are stacked, so a query for each would cost far more than it found."""
    drawn = []

    @settings(max_examples=60, derandomize=True, database=None, deadline=None, phases=[Phase.generate])
    @given(st.lists(st.fixed_dictionaries(_COLUMNS), min_size=1, max_size=25))
    def draw(rows):
        drawn.append(pl.DataFrame(rows, schema=list(_COLUMNS)).with_row_index("day").with_columns(name=len(drawn)))

    draw()
    return pl.concat(drawn)


def weighted_case(metric):
    """The last way to ask for a metric has the most options."""
    return list(filter(has_aggregate, CASES[metric]))[-1]


def assert_same(engine, case, tables, *changed):
    sides = [side.with_columns(pl.col("name") + 1000 * k) for k, side in enumerate([tables, *changed])]
    values = engine.by_name(pl.concat(sides, how="vertical_relaxed"), case)
    different = {name % 1000 for name, value in values.items() if not agree(value, values[name % 1000])}
    assert not different, tables.filter(name=min(different))
    return values


@pytest.mark.parametrize("metric", CATALOGUE)
def test_row_order_does_not_matter_and_values_stay_in_range(engine, tables, metric):
    shuffled = tables.sample(fraction=1, shuffle=True, seed=0)
    values = assert_same(engine, weighted_case(metric), tables, shuffled, tables.reverse())
    low, high = CATALOGUE[metric].bounds
    defined = [value for value in values.values() if value is not None]
    assert defined
    assert low <= min(defined) <= max(defined) <= high


@pytest.mark.parametrize("metric", CATALOGUE)
def test_whole_weights_equal_repeated_rows(engine, tables, metric):
    repeated = tables.filter(pl.col("weight") > 0).select(pl.all().repeat_by("weight").explode())
    assert_same(engine, weighted_case(metric), tables, repeated.with_columns(weight=1))


@pytest.mark.parametrize("metric", CATALOGUE)
def test_grouped_equals_group_by_group(engine, tables, metric):
    case = CASES[metric][0]
    grouped = engine.by_name(tables, case)
    for name in tables["name"].value_counts().sort("count", "name")["name"].tail(2):
        assert agree(grouped[name], engine.whole(tables.filter(name=name), case))


@pytest.mark.parametrize("metric", metrics_of(Family.RANKING))
def test_a_monotone_change_of_the_score_keeps_ranking_metrics(engine, tables, metric):
    score = pl.col("score")
    changed = [tables.with_columns(change) for change in (score * 1e6 - 5, score**9, (score / (1 - score)).log())]
    for case in CASES[metric][:2]:
        assert_same(engine, case, tables, *changed)
