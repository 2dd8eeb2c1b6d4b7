"""Features are taken as they come, and bad input is refused with its cause."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from frametune import FrametuneError, LinearReg, LogisticReg
from tests.linear.tables import classes_of, mixed, outputs


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_frame_equals_its_encoding_by_hand(classes):
    frame, truth = mixed(200)
    kind, truth = (LogisticReg, classes_of(truth, classes)) if classes else (LinearReg, truth)
    by_hand = frame.select(
        *(pl.col("colour").eq_missing(level).alias(f"colour={level}") for level in ["blue", "green", "red"]),
        pl.col("colour").is_null().alias("colour is missing"),
        "size",
        "member",
        (pl.col("plan") == "plus").alias("plan=plus"),
        pl.col("joined").to_physical(),
        "visits",
    )
    numbers = by_hand.cast(pl.Float64).fill_null(strategy="mean").to_numpy()
    model, plain = kind(0.02, 0.5).fit(frame, truth), kind(0.02, 0.5).fit(numbers, truth)
    assert model.terms_ == by_hand.columns
    assert_allclose(model.coef_, plain.coef_, atol=1e-8)
    assert_allclose(outputs(model, frame), outputs(plain, numbers), atol=1e-8)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.lazy,
        pl.DataFrame.to_pandas,
        lambda frame: frame.to_pandas().convert_dtypes(),
        lambda frame: frame.to_pandas().astype({"colour": "category", "plan": object}),
        lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
        lambda frame: frame.cast({"colour": pl.Enum(["unused", "red", "green", "blue"])}),
        lambda frame: frame.with_columns(pl.col("size").fill_null(np.nan)),
    ],
)
def test_every_kind_of_frame_gives_the_same_model(convert):
    frame, truth = mixed(100)
    model, plain = LinearReg(0.01).fit(convert(frame), truth), LinearReg(0.01).fit(frame, truth)
    assert model.terms_ == plain.terms_
    assert_allclose(model.predict(frame), plain.predict(convert(frame)), atol=1e-10)


@pytest.mark.parametrize(
    ("values", "slope"),
    [
        ([date(2024, 1, 1), date(2024, 1, 3)], 0.5),
        ([datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 1, 6, tzinfo=UTC)], 4),
        ([timedelta(0), timedelta(hours=12)], 2),
        ([time(6), time(9)], 8),
        ([Decimal("0.25"), Decimal("0.75")], 2),
        ([False, True], 1),
        ([-(2**62), 2**62], 2**-63),
    ],
)
def test_units_are_days_for_dates_and_times(values, slope):
    model = LinearReg().fit(pl.DataFrame({"^a*$": values}), [0, 1])
    assert (model.terms_, model.coef_[0]) == (["^a*$"], pytest.approx(slope, rel=1e-9, abs=0))


def test_what_was_not_seen_in_fitting_counts_as_average():
    for levels, truth in [("aabc", [1, 1, 4, 10]), ("aaab", [2, 2, 2, 10]), ("aaaa", [1, 1, 4, 10])]:
        model = LinearReg().fit(pl.DataFrame({"level": list(levels)}), truth)
        assert_allclose(model.predict(pl.DataFrame({"level": ["new", None]})), [4, 4])
        assert_allclose(model.predict(pl.DataFrame({"level": [None]})), [4])
    model = LinearReg().fit(pl.DataFrame({"x": [1, 1, 4, 10]}), [1, 1, 4, 10])
    assert_allclose(model.predict(pl.DataFrame({"x": [None, 100]})), [4, 100])


def test_a_column_with_no_values_in_fitting_is_ignored():
    model = LinearReg().fit(pl.DataFrame({"x": [1, 2], "a": [None, None], "b": [np.nan] * 2}), [1, 2])
    assert_allclose(model.predict(pl.DataFrame({"x": [5], "a": ["text"], "b": [3.0]})), [5])


def test_pandas_categories_of_numbers_are_levels():
    frame = pd.DataFrame({"zone": pd.Categorical([1, 2, 3, None])})
    model = LinearReg().fit(frame, [5, 1, 7, 2])
    assert model.terms_ == ["zone=1", "zone=2", "zone=3", "zone is missing"]
    assert_allclose(model.predict(frame), [5, 1, 7, 2])


def test_hundreds_of_levels_give_their_means():
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"shop": random.integers(400, size=20_000).astype(str), "y": random.random(20_000)})
    model = LinearReg().fit(frame.select("shop"), frame["y"])
    means = frame.select(pl.col("y").mean().over("shop"))["y"]
    assert_allclose(model.predict(frame.select("shop")), means, atol=1e-10)


@pytest.mark.parametrize("labels", [[False, True], ["no", "yes"], [-1, 1], [2.0, 5.0]])
def test_labels_come_back_as_given(labels):
    features = pl.DataFrame({"x": [0, 1]})
    assert LogisticReg(0.01).fit(features, pl.Series(labels)).predict(features).tolist() == labels


@pytest.mark.parametrize("kind", [LinearReg, LogisticReg])
@pytest.mark.parametrize(
    ("name", "value"),
    [("penalty", bad) for bad in (-1, np.nan, np.inf, "0.1", None, [0.1])]
    + [("mixture", bad) for bad in (-0.1, 1.1, np.nan, "lasso", None)],
)
def test_bad_parameters_are_refused(kind, name, value):
    with pytest.raises(FrametuneError, match=f"{name} must be"):
        kind(**{name: value}).fit([[0], [1]], [0, 1])


IDS = pl.DataFrame({"x": range(6000), "id": map(str, range(6000))})


@pytest.mark.parametrize(
    ("kind", "features", "truth", "weight", "message"),
    [
        (LinearReg, pl.DataFrame({"x": [1.0, np.inf]}), [0, 1], None, "'x' holds infinite"),
        (LinearReg, [[1e200], [0]], [0, 1], None, "too large"),
        (LogisticReg, [[1e200], [0]], [0, 1], None, "too large"),
        (LinearReg, pl.DataFrame({"x": [[1], [2]]}), [0, 1], None, "'x' has type List"),
        (LinearReg, pd.DataFrame({"x": [1, "a"]}), [0, 1], None, "'x' cannot be read"),
        (LinearReg, [["a"], ["b"]], [0, 1], None, "data frame for text"),
        (LinearReg, pl.DataFrame(schema={"x": pl.Int64}), [], None, "at least one row"),
        (LinearReg, [[0], [1]], [0, 1, 2], None, "2 rows but 3 values"),
        (LinearReg, [[0], [1]], [[0, 1], [1, 2]], None, "one column"),
        (LinearReg, [[0], [1]], pl.Series([0, None]), None, "null, NaN or infinity"),
        (LinearReg, [[0], [1]], ["a", "b"], None, "use LogisticReg"),
        (LinearReg, [[0], [1]], pl.Series([date(2024, 1, 1)] * 2), None, "not dates"),
        (LinearReg, [[0], [1]], [0, 1], [1, -1], "negative"),
        (LinearReg, [[0], [1]], [0, 1], [0, 0], "is zero"),
        (LogisticReg, [[0], [1]], pl.Series(["a", None]), None, "null"),
        (LogisticReg, [[0], [1]], [0, np.nan], None, "NaN"),
        (LogisticReg, [[0], [1]], [0.2, 0.7], None, "use LinearReg"),
        (LogisticReg, [[0], [1]], ["a", "a"], None, "only one class, 'a'"),
        (LogisticReg, IDS.select("x"), IDS["x"], None, "6,000 classes"),
        (LinearReg, IDS, IDS["x"], None, "limit is 5,000. Column 'id' has 6,000 levels"),
        (LogisticReg, IDS[:2000], IDS["x"][:2000] % 3, None, "2,001 for each of 3 classes"),
    ],
)
def test_bad_data_are_refused(kind, features, truth, weight, message):
    with pytest.raises(FrametuneError, match=message):
        kind(0.1).fit(features, truth, weight)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop("size"), "size"),
        (lambda frame: frame.select(frame.columns[::-1]), "same order"),
        (lambda frame: frame.cast({"size": pl.String}), "'size' holds text"),
        (lambda frame: frame.with_columns(colour=1), "'colour' holds numbers"),
        (lambda frame: frame.with_columns(joined=20240101), "fitted with dates"),
        (lambda frame: frame.with_columns(size=np.inf), "'size' holds infinite"),
    ],
)
def test_features_unlike_those_fitted_are_refused(change, message):
    frame, truth = mixed(50)
    with pytest.raises(FrametuneError, match=message):
        LinearReg(0.1).fit(frame, truth).predict(change(frame))
