from fractions import Fraction
from math import inf

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import frametune as ft
from tests.evaluation.tables import B, in_group, scored

CELLS = ("tp", "fp", "fn", "tn")


def cells_at(rows, threshold):
    """By counting, in exact fractions. A row is (truth, score, weight, amount)."""
    found = dict.fromkeys([*CELLS, "missed"], Fraction(0))
    for y, score, weight, amount in rows:
        cell = ("tp" if y else "fp") if score >= threshold else ("fn" if y else "tn")
        found[cell] += Fraction(weight)
        found["missed"] += Fraction(weight) * Fraction(amount) * (cell == "fn")
    return found


def share(top, bottom):
    return top / bottom if bottom else None


GOALS = {
    "f1": lambda c: share(2 * c["tp"], 2 * c["tp"] + c["fp"] + c["fn"]),
    "precision": lambda c: share(c["tp"], c["tp"] + c["fp"]),
    "recall": lambda c: share(c["tp"], c["tp"] + c["fn"]),
    "npv": lambda c: share(c["tn"], c["tn"] + c["fn"]),
    "accuracy": lambda c: share(c["tp"] + c["tn"], sum(c[cell] for cell in CELLS)),
    "cost": lambda c: -(2 * c["fp"] + c["missed"]),
}


def brute_force(rows, goal, top=None, precision=None):
    best = None
    for threshold in [inf, *sorted({score for _, score, weight, _ in rows if weight}, reverse=True)]:
        cells = cells_at(rows, threshold)
        value = GOALS[goal](cells) if goal else -threshold
        fits = top is None or cells["tp"] + cells["fp"] <= Fraction(str(top)) * sum(cells[cell] for cell in CELLS)
        precise = precision is None or (GOALS["precision"](cells) or 0) >= Fraction(str(precision))
        if value is not None and fits and precise and (best is None or value > best[0]):
            best = (value, threshold, *(cells[cell] for cell in CELLS))
    return (None,) * 5 if best is None else best[1:]


def search(data, goal, top=None, precision=None, **options):
    aim = {"costs": {"fp": 2, "fn": "amount"}} if goal == "cost" else {"maximize": goal}
    bounds = None if precision is None else {"precision": precision}
    return ft.best_threshold(data, "y", "prob", weight="w", top=top, at_least=bounds, **aim, **options)


@pytest.mark.filterwarnings("ignore:No threshold")
@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(-3, 3), st.integers(1, 3), st.integers(0, 5)), min_size=1, max_size=12
    ),
    st.sampled_from(list(GOALS)),
    st.sampled_from([None, 0.1, 0.5]),
    st.sampled_from([None, 0.6]),
)
def test_best_threshold_equals_brute_force(rows, goal, top, precision):
    data = pl.DataFrame(rows, schema=["y", "prob", "w", "amount"], orient="row")
    assert search(data, goal, top, precision).row(0)[:5] == brute_force(rows, goal, top, precision)


@pytest.mark.parametrize(("goal", "top"), [("f1", None), ("cost", None), ("cost", 0.1), (None, 0.25)])
def test_best_threshold_by_group(source, goal, top):
    data = scored(digits=2)
    result = search(source(data), goal, top, by="region")
    for region in ("east", "west", None):
        rows = in_group(data, region).select("y", "prob", "w", "amount").rows()
        assert in_group(result, region).row(0)[1:6] == brute_force(rows, goal, top)


def test_bounds_out_of_reach_give_a_null_row_and_a_warning():
    data = pl.concat([B.with_columns(g=1), B.with_columns(g=2, prob=1 - pl.col("prob"))])
    with pytest.warns(ft.FrametuneWarning, match="No threshold meets the bounds in 1 of 2"):
        result = ft.best_threshold(data, "y", "prob", maximize="recall", at_least={"precision": 0.9}, by="g")
    assert result.select("g", "threshold", "tp", "recall").rows() == [(1, 0.9, 1, 0.5), (2, None, None, None)]


def test_the_grid_equals_counting(source):
    data = scored(digits=2)
    result = ft.threshold_metrics(source(data), "y", "prob", by="region", weight="w", costs={"fp": 2, "fn": "amount"})
    rows = in_group(data, "west").select("y", "prob", "w", "amount").rows()
    found = in_group(result, "west")
    assert found["threshold"].to_list() == [i / 100 for i in range(101)]
    for row in found.iter_rows(named=True):
        cells = cells_at(rows, row["threshold"])
        assert [row[cell] for cell in CELLS] == [cells[cell] for cell in CELLS]
        assert row["cost"] == pytest.approx(float(-GOALS["cost"](cells)), rel=1e-12)


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Decimal(4, 2)])
def test_a_score_on_a_grid_point_is_flagged(dtype):
    data = pl.DataFrame({"y": True, "prob": [f"{i / 100:.2f}" for i in range(101)]}).cast({"prob": dtype})
    assert ft.threshold_metrics(data, "y", "prob")["tp"].to_list() == list(range(101, 0, -1))


def test_nobody_flagged_has_null_precision():
    assert ft.threshold_metrics(B, "y", "prob", thresholds=[0.95], metrics="precision").rows() == [
        (0.95, 0, 0, 2, 3, None)
    ]


def test_own_metrics_read_the_cells_as_weighted_rows():
    gain = ft.Metric(
        "gain", lambda y, flagged, weight: (weight * flagged * (5 * y.cast(int) - 2)).sum(), better="higher"
    )
    assert ft.threshold_metrics(B, "y", "prob", thresholds=[0.2, 0.85], metrics=gain)["gain"].to_list() == [2, 3]
    assert ft.best_threshold(B, "y", "prob", maximize=gain).select("threshold", "gain").row(0) == (0.6, 4)
