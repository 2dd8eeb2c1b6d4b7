from datetime import date, datetime

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import frametune as ft
from tests.evaluation.drifts import APART, COLUMNS, IS_OLD, KNOWN, TABLE, expected

OLD, NEW = TABLE.filter(IS_OLD), TABLE.filter(~IS_OLD)
NUMBERS = ["psi", "ks", "missing", "baseline_missing", "n", "baseline_n"]


def assert_close(found, wanted):
    np.testing.assert_allclose(found[NUMBERS].to_numpy(), np.array(wanted, float), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("bins", [10, 2, 37])
def test_every_kind_of_column_matches_numpy_and_scipy(source, bins):
    found = ft.drift(source(NEW), COLUMNS, baseline=source(OLD), bins=bins)
    assert found.columns == ["column", *NUMBERS]
    assert found["column"].to_list() == COLUMNS
    assert_close(found, [expected(NEW[name], OLD[name], bins) for name in COLUMNS])


@pytest.mark.parametrize("by", ["region", None])
def test_each_period_meets_the_whole_baseline_of_its_group(source, by):
    options = {"by": by, "time": "day", "every": "1mo"}
    found = ft.drift(source(TABLE), COLUMNS, baseline=IS_OLD, **options)
    assert found["period"].unique().sort().to_list() == [date(2026, month, 1) for month in (3, 4)]
    wanted = []
    for row in found.iter_rows(named=True):
        own = pl.col("region").eq_missing(row["region"]) if by else pl.lit(True)
        current = NEW.filter(own, pl.col("day").dt.truncate("1mo") == row["period"])
        wanted.append(expected(current[row["column"]], OLD.filter(own)[row["column"]]))
    assert len(wanted) == (3 if by else 1) * 2 * len(COLUMNS)
    assert_close(found, wanted)
    undated = ft.drift(NEW, "amount", baseline=OLD.drop("day"), **options)
    assert_frame_equal(undated, found.filter(column="amount"))


def test_whole_weights_equal_repeated_rows_and_small_ones_are_scaled(source):
    options = {"baseline": IS_OLD, "by": "region"}
    repeated = TABLE[np.repeat(np.arange(TABLE.height), TABLE["times"])]
    found = ft.drift(source(TABLE), COLUMNS, weight="times", **options)
    assert_frame_equal(found.drop("n", "baseline_n"), ft.drift(repeated, COLUMNS, **options).drop("n", "baseline_n"))
    assert_frame_equal(ft.drift(TABLE, COLUMNS, weight=pl.lit(0.1), **options), ft.drift(TABLE, COLUMNS, **options))


@pytest.mark.parametrize(("shift", "digits"), [(0, 12), (0.05, 12), (-0.05, 1)])
def test_ks_is_exact_in_a_large_group(shift, digits):
    old, new = (pl.Series("x", np.random.default_rng(i).normal(i * shift, size=30_001).round(digits)) for i in (0, 1))
    assert_close(ft.drift(new.to_frame(), "x", baseline=old.to_frame()), [expected(new, old)])


@pytest.mark.parametrize(
    ("old", "new", "psi", "ks"),
    [
        *KNOWN,
        (["a", "a"], [np.nan], APART, None),
        (pl.Series([0.1, 0.7], dtype=pl.Float32), [0.1, 0.7], 0, 0),
        (pl.Series(["a", "b"], dtype=pl.Enum(["b", "a"])), pl.Series(["a", "b"], dtype=pl.Categorical), 0, None),
        ([date(2026, 1, 1), date(2026, 1, 2)], [datetime(2026, 1, 1), datetime(2026, 1, 2)], 0, 0),
    ],
)
def test_known_values(old, new, psi, ks):
    found = ft.drift(pl.DataFrame({"x": new}), "x", baseline=pl.DataFrame({"x": old}))
    assert found["psi", "ks"].row(0) == pytest.approx((psi, ks))


def test_a_group_without_a_baseline_has_only_its_own_counts(source):
    with pytest.warns(ft.FrametuneWarning, match="1 of 3 groups have no rows in the baseline"):
        found = ft.drift(
            source(NEW), ["amount", "plan"], baseline=OLD.filter(pl.col("region").ne_missing("west")), by="region"
        )
    west = found.filter(region="west")
    assert west["psi", "ks", "baseline_missing", "baseline_n"].rows() == [(None, None, None, 0)] * 2
    assert west["n"].to_list() == [NEW.filter(region="west").height] * 2
    assert found["psi"].count() == 4


def test_selectors_expressions_and_other_tables():
    found = ft.drift(NEW.to_pandas(), [cs.float(), pl.col("visits").sqrt().alias("root")], baseline=OLD.to_arrow())
    assert found["column"].to_list() == ["amount", "root"]
    assert_close(found, [expected(NEW["amount"], OLD["amount"]), expected(NEW["visits"].sqrt(), OLD["visits"].sqrt())])


def test_rows_on_neither_side_are_left_out_with_a_warning():
    with pytest.warns(ft.FrametuneWarning, match="Left out .* the baseline's condition"):
        found = ft.drift(TABLE, "visits", baseline=pl.col("region") == "east")
    assert found["n"].item() == TABLE.filter(region="west").height


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": []}, "no columns to look at"),
        ({"columns": "amonut"}, "Did you mean 'amount'"),
        ({"columns": ["plan", "plan"]}, "Two of the columns"),
        ({"columns": pl.concat_list("plan")}, "takes numbers, text and dates"),
        ({"baseline": OLD.drop("amount")}, "In the baseline: There is no column 'amount'"),
        ({"baseline": OLD.cast({"amount": pl.String})}, "holds numbers, but in the baseline text"),
        ({"baseline": OLD.clear()}, "The baseline has no rows"),
        ({"baseline": pl.col("visits") >= 0}, "no rows beside"),
        ({"baseline": pl.col("visits")}, "a table or a condition"),
        ({"bins": 1}, "bins must be a whole number from 2"),
        ({"time": "day"}, "Say how long"),
        ({"by": pl.col("plan").alias("psi")}, "column 'psi' of its own"),
        ({"weight": -pl.col("times")}, "weights cannot be negative"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        ft.drift(NEW, **{"columns": "amount", "baseline": OLD} | options)


def test_an_id_is_refused():
    ids = pl.select(id=pl.int_range(50_001).cast(pl.String))
    with pytest.raises(ft.FrametuneError, match="over 50,000 levels"):
        ft.drift(ids, "id", baseline=ids)
