import duckdb
import numpy as np
import polars as pl
import pytest

from tests.evaluation.drifts import COLUMNS, IS_OLD, KNOWN, TABLE, expected
from tests.sql.bare import query

OLD = "day < DATE '2026-03-01'"


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize(("weight", "bins"), [("1", 10), ("0.1", 7), ("times", 10)])
def test_each_group_matches_numpy_and_scipy(name, weight, bins):
    found = query(f"FROM ft_drift(t, {name}, {OLD}, bins := {bins}, per := region, weight := {weight})", t=TABLE)
    assert found["per", "column"].rows() == [(region, name) for region in ("east", "west", None)]
    table = TABLE[np.repeat(np.arange(TABLE.height), TABLE["times"])] if weight == "times" else TABLE
    for region, _, *numbers in found.rows():
        own = table.filter(pl.col("region").eq_missing(region))
        wanted = expected(own.filter(~IS_OLD)[name], own.filter(IS_OLD)[name], bins)
        shown = 4 if weight == "times" else 6
        np.testing.assert_allclose(np.array(numbers, float)[:shown], np.array(wanted, float)[:shown], rtol=1e-9)


@pytest.mark.parametrize(("old", "new", "psi", "ks"), KNOWN)
def test_known_values(old, new, psi, ks):
    table = pl.DataFrame({"x": old + new, "old": [True] * len(old) + [False] * len(new)}, strict=False)
    assert query("SELECT psi, ks FROM ft_drift(t, x, old)", t=table).row(0) == pytest.approx((psi, ks))


def test_a_group_without_a_baseline_has_only_its_own_counts():
    found = query("FROM ft_drift(t, amount, region = 'east', per := region)", t=TABLE.drop_nulls("region"))
    assert found["per", "psi", "ks", "baseline_missing", "baseline_n"].rows() == [("west", None, None, None, 0)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"'amount', {OLD}", "single quotes"),
        (f"[amount], {OLD}", "takes numbers, text and dates"),
        ("amount, visits", "must be a condition"),
        ("amount, plan", "must be a condition"),
        *((f"amount, {OLD}, bins := {bins}", "bins must be") for bins in (1, 2.5, "NULL", 10**12)),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(duckdb.Error, match=f"frametune: .*{message}"):
        query(f"FROM ft_drift(t, {arguments})", t=TABLE)
