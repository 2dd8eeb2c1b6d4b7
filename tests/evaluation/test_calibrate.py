"""`calibrate` against scikit-learn, and a calibration's two forms against each other."""

import pickle
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy.special import logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import frametune as ft
from tests.evaluation.tables import CLASSES, scored

METHODS = pytest.mark.parametrize("method", ["isotonic", "sigmoid"])
WEIGHTS = pytest.mark.parametrize("weight", [None, "w"])
TABLE = scored(900).with_columns(points=(pl.col("prob") * 300 + 1e6).round().cast(pl.Int64))


def applied(calibration, scores):
    return pl.DataFrame({"x": scores}).select(calibration.expr("x")).to_series()


@WEIGHTS
@pytest.mark.parametrize("digits", [1, 3, 12])
def test_isotonic_is_scikit_learns(source, digits, weight):
    table, new = scored(900, digits=digits), np.linspace(-0.5, 1.5, 801)
    right = IsotonicRegression(out_of_bounds="clip").fit(table["prob"], table["y"], weight and table[weight])
    found = ft.calibrate(source(table), "y", "prob", weight=weight)
    for scores in (new, table["prob"].to_numpy()):
        assert applied(found, scores).to_numpy() == pytest.approx(right.predict(scores), abs=1e-12)


@WEIGHTS
@pytest.mark.parametrize(
    ("score", "feature"), [("prob", logit), ("points", lambda x: x - 1e6), (-pl.col("points"), lambda x: x + 1e6)]
)
def test_sigmoid_is_an_unpenalised_logistic_regression(source, score, feature, weight):
    scores = TABLE.select(score).to_series().to_numpy()
    x = feature(scores)[:, None]
    right = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-13).fit(x, TABLE["y"], weight and TABLE["w"])
    found = ft.calibrate(source(TABLE), "y", score, method="sigmoid", weight=weight)
    assert applied(found, scores).to_numpy() == pytest.approx(right.predict_proba(x)[:, 1], abs=1e-9)


@pytest.mark.parametrize(
    "scores", [[*range(500), 501, 500, *range(502, 1002)], [-1e9, *range(499), 501, 500, *range(502, 1002)]]
)
def test_a_sigmoid_that_is_nearly_a_step_meets_the_equations_of_its_maximum(scores):
    table = pl.DataFrame({"x": pl.Series(scores, dtype=pl.Float64), "y": [0] * 501 + [1] * 501})
    gap = applied(ft.calibrate(table, "y", "x", method="sigmoid"), table["x"]) - table["y"]
    assert (gap.sum(), (gap * (table["x"] - 500)).sum()) == pytest.approx((0, 0), abs=1e-6)


@pytest.mark.parametrize("far", [1e12, 3e38, -1e15])
def test_a_far_score_on_the_side_of_its_class_leaves_a_sigmoid_as_it_is(far):
    """Any rising sigmoid gives that row a loss of 0."""
    table = TABLE.select(y=pl.col("y") == 1, x=pl.col("prob") * 10)
    right = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-13).fit(table.select("x"), table["y"])
    found = ft.calibrate(pl.concat([table, pl.DataFrame({"y": far > 0, "x": far})]), "y", "x", method="sigmoid")
    assert (found.intercept, found.slope) == pytest.approx((right.intercept_[0], right.coef_[0, 0]), abs=1e-9)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_sigmoid_fits_scores_in_any_unit(unit):
    table = pl.DataFrame({"y": [0, 0, 0, 1, 0, 1, 1, 1], "x": [-unit] * 4 + [unit] * 4})
    found = applied(ft.calibrate(table, "y", "x", method="sigmoid"), [-unit, unit])
    assert found.to_list() == pytest.approx([0.25, 0.75], abs=1e-12)


def test_a_score_too_far_for_a_sigmoid_is_refused():
    table = pl.DataFrame({"y": [0, 0, 1, 0, 1, 1], "x": [1, 2, 3, 4, 5, 1e200]}, strict=False)
    with pytest.raises(ft.FrametuneError, match="Clip any extreme scores"):
        ft.calibrate(table, "y", "x", method="sigmoid")


@METHODS
@pytest.mark.parametrize("name", ["prob", 'a "b"; --', "it's ^x$", "*"])
@pytest.mark.parametrize("score", ["prob", "points"])
def test_sql_and_the_expression_agree(method, name, score):
    calibration = ft.calibrate(TABLE, "y", score, method=method)
    scores = [*TABLE[score], *(TABLE[score] + 0.0004), 0, 1, -1e308, 1e308, -np.inf, np.inf, 5e-324, None, np.nan]
    table = pl.DataFrame({name: pl.Series(scores, dtype=pl.Float64, strict=False)})
    right = table.select(calibration.expr(name))["calibrated"].to_list()
    assert right[-2:] == [None, None]
    assert all(0 <= value <= 1 for value in right[:-2])
    found = duckdb.from_arrow(table).select(calibration.sql(name)).pl().to_series()
    assert found.to_list() == pytest.approx(right, abs=1e-9)
    with closing(sqlite3.connect(":memory:")) as other:
        query = f"SELECT {calibration.sql(name, quote='`')} FROM (SELECT value AS `{name}` FROM json_each(?))"
        found = [value for (value,) in other.execute(query, [str(TABLE[score].to_list())])]
    assert found == pytest.approx(right[: TABLE.height], abs=1e-9)


@METHODS
@pytest.mark.parametrize("dtype", [pl.Float32, pl.Decimal(6, 3), pl.UInt8])
def test_sql_agrees_on_any_type_of_number(method, dtype):
    table = TABLE.select("y", x=(pl.col("prob") * (255 if dtype == pl.UInt8 else 1)).cast(dtype))
    calibration = ft.calibrate(table, "y", "x", method=method)
    found = duckdb.from_arrow(table).select(calibration.sql("x")).pl().to_series()
    assert found.to_list() == pytest.approx(applied(calibration, table["x"]).to_list(), abs=1e-9)


def test_a_line_through_thousands_of_points():
    x = np.arange(1, 1500) / 1500
    table = pl.DataFrame({"x": [*x, *x], "y": [1] * len(x) + [0] * len(x), "w": [*x**2, *(1 - x**2)]})
    calibration, new = ft.calibrate(table, "y", "x", weight="w"), pl.DataFrame({"x": np.linspace(0, 1, 4001)})
    right = pytest.approx(np.interp(new["x"], x, x**2), abs=1e-12)
    assert applied(calibration, new["x"]).to_numpy() == right
    assert duckdb.from_arrow(new).select(calibration.sql("x")).pl().to_series().to_numpy() == right


@METHODS
def test_it_pickles_without_rows_and_works_in_groups(method):
    table = scored(20_000, digits=12)
    calibration = ft.calibrate(table, "y", "prob", method=method)
    saved = pickle.dumps(calibration)
    assert len(saved) < 5_000
    assert b"evaluation" not in saved, "a pickle names no private module"
    assert pickle.loads(saved) == calibration
    means = table.lazy().group_by(pl.lit(1)).agg(calibration.expr("prob").mean()).collect()
    assert means["calibrated"].item() == pytest.approx(table["y"].mean())
    assert table.select(calibration.expr("prob").over("region")).equals(table.select(calibration.expr("prob")))


@METHODS
def test_labels_and_gaps(method):
    table = TABLE.with_columns(pl.when(pl.int_range(pl.len()) > 4).then("p_b"))
    with pytest.warns(ft.FrametuneWarning, match="Left out 5 of 900"):
        found = ft.calibrate(table, "tier", CLASSES, positive="b", method=method)
    assert found == ft.calibrate(table[5:], pl.col("tier") == "b", "p_b", method=method)


@METHODS
@pytest.mark.parametrize("score", [0.3, 1.0, 700.0])
def test_a_constant_score_gives_the_rate_of_positives(method, score):
    calibration = ft.calibrate(pl.DataFrame({"y": [1, 0, 0, 0], "x": score}), "y", "x", method=method)
    new = pl.DataFrame({"x": [-np.inf, 0.1, score, 1e4, None, np.nan]})
    for found in (applied(calibration, new["x"]), duckdb.from_arrow(new).select(calibration.sql("x")).pl().to_series()):
        assert found.to_list() == pytest.approx([0.25] * 4 + [None] * 2)


def test_separated_classes():
    table = pl.DataFrame({"y": [0, 0, 1, 1], "x": [1, 2, 4, 5]})
    assert applied(ft.calibrate(table, "y", "x"), [0, 2, 3, 9]).to_list() == [0, 0, 0.5, 1]
    for score in ("x", -pl.col("x"), pl.Series([1, 2, 2, 3])):
        with pytest.raises(ft.FrametuneError, match=r"separates the classes perfectly.*isotonic"):
            ft.calibrate(table.with_columns(x=score), "y", "x", method="sigmoid")


def test_a_score_that_runs_the_wrong_way_is_pointed_out():
    with pytest.warns(ft.AdviceWarning, match="negate the score"):
        ft.calibrate(TABLE, "y", -pl.col("points"))


@METHODS
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"truth": pl.col("y") * 0}, "has no positives, and a calibration is learned from both"),
        ({"weight": "y"}, "has no negatives with a weight above 0"),
        ({"score": 1 / (pl.col("prob") * 0)}, "holds inf.*finite scores"),
        ({"score": ["prob", "p_a"]}, "takes one score"),
        ({"truth": "tier", "score": CLASSES}, "each class with positive="),
        ({"truth": "tier"}, "Say which one is the event"),
        ({"score": "tier"}, "holds text where numbers are needed"),
        ({"method": "platt"}, "no method 'platt'.*'sigmoid'"),
    ],
)
def test_mistakes(method, arguments, message):
    with pytest.raises(ft.FrametuneError, match=message):
        ft.calibrate(TABLE, **{"truth": "y", "score": "prob", "method": method} | arguments)


def test_mistakes_in_applying_it():
    calibration = ft.calibrate(TABLE, "y", "prob")
    with pytest.raises(pl.exceptions.PolarsError, match="'tier' holds text"):
        TABLE.select(calibration.expr("tier"))
    for name, quote, message in [(pl.col("x"), '"', "takes the name"), ("x", "'", "quote is"), ("a`", "`", "Rename")]:
        with pytest.raises(ft.FrametuneError, match=message):
            calibration.sql(name, quote=quote)
