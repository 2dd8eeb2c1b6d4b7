"""`Fit.sql` gives in DuckDB what `augment` gives."""

import duckdb
import numpy as np
import polars as pl
import pytest

import frametune as ft
from tests.tuning.tables import classes, numbers, tune

LEVELS = ["it's", '"; DROP TABLE rows; --', "back\\slash", "nul\0byte", "", "Ünï"]


def awkward(data, levels=LEVELS):
    random, a, b, c = np.random.default_rng(data.height), pl.col("a"), pl.col("b"), pl.col("c")
    moment = pl.from_epoch((b * 1e13 + 1.7e15).cast(pl.Int64), "us")
    text = pl.Series([*levels, None]).gather(random.integers(len(levels) + 1, size=data.height))
    columns = {
        'say "when"': pl.when(c > -1).then(a).otherwise(pl.when(c > -1.5).then(np.nan)).cast(pl.Float32),
        "select": text,
        "^it's.*$": pl.when(a > 0).then(pl.lit("yes")).otherwise(pl.lit("no")).cast(pl.Categorical),
        "_ft_p": pl.when(c < 1).then(b > 0),
        "day": pl.when(c < 1.5).then(moment.dt.date()),
        "local": (moment + pl.duration(days=(c * 50).cast(pl.Int32)))
        .dt.replace_time_zone("UTC")
        .dt.convert_time_zone("Asia/Tokyo"),
        "clock": moment.dt.time(),
        "wait": pl.duration(minutes=(c * 9000).cast(pl.Int64)),
        "price": (c * c).round(2).cast(pl.Decimal(9, 2)),
        "empty": pl.lit(None, pl.Float64),
    }
    return pl.DataFrame({name: data.select(value.alias("x"), "y")["x"] for name, value in columns.items()}).hstack(
        data.select("y", "fold")
    )


def in_sql(fit, rows):
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'America/Lima'")
        return connection.from_arrow(rows.to_arrow()).select(duckdb.SQLExpression(fit.sql())).pl().to_series()


@pytest.mark.parametrize(
    ("model", "data", "made", "asked", "column"),
    [
        (ft.LinearReg(0.001, 0), numbers, {}, {}, "estimate"),
        (ft.LinearReg(100), numbers, {}, {}, "estimate"),
        (ft.LogisticReg(0.01, 0.5), classes, {}, {"calibrate": "isotonic"}, "score"),
        (ft.LogisticReg(0.01, 0), classes, {"positive": 0}, {"calibrate": "sigmoid"}, "score"),
        (ft.LogisticReg(0.01, 0), lambda: classes(LEVELS[:3], (4, 6)), {"positive": "it's"}, {}, "score"),
        (ft.LogisticReg(0.01, 0), lambda: classes(LEVELS[:3], (4, 6)), {}, {}, "estimate"),
    ],
)
def test_it_equals_augment_on_awkward_columns_and_unseen_levels(model, data, made, asked, column):
    fit = tune(model, awkward(data()), **made).fit_best(**asked)
    new = awkward(numbers(rows=200, seed=1), [*LEVELS, "unseen", "IT'S"])
    expected = fit.augment(new)[column].to_list()
    assert in_sql(fit, new).to_list() == (
        expected if isinstance(expected[0], str) else pytest.approx(expected, abs=1e-9, rel=0)
    )


def test_numbers_that_pandas_holds_as_categories_are_levels():
    data = numbers().with_columns(pl.col("a").round().cast(pl.Int64)).to_pandas().astype({"a": "category"})
    fit = tune(ft.LinearReg(0.01, 0), data).fit_best()
    new = pl.DataFrame({"a": [1.0, -1.0, 99.0, None], "b": 0.5, "c": 0.5})
    assert in_sql(fit, new).to_list() == pytest.approx(fit.augment(new)["estimate"].to_list(), abs=1e-9)


def test_many_features_and_extreme_values():
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(40, 1100))).hstack(classes(rows=40, folds=2)["y", "fold"])
    fit = tune(ft.LogisticReg(1, 0), data).fit_best()
    new = pl.concat([data.head(2), data.head(4).with_columns(pl.col("^column.*$") * 1e6)])
    assert in_sql(fit, new).to_list() == pytest.approx(fit.augment(new)["score"].to_list(), abs=1e-9)
