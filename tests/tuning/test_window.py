"""With a window, each fit sees only the latest rows that it may use."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

import frametune as ft
from tests.tuning.tables import arrays, numbers, tune

DAYS = numbers(rows=100).drop("fold").with_columns(day=pl.date_range(date(2024, 1, 1), date(2024, 4, 9)))
FOLDED = ft.add_time_folds(ft.add_split(DAYS, train=0.9, time="day"), "day", k=2, horizon="10d", gap="3d")


def fitted(first, after):
    return LinearRegression().fit(*arrays(DAYS[first:after]))


@pytest.mark.parametrize("model", [ft.LinearReg(), LinearRegression()])
def test_each_fold_and_the_final_fit_use_the_latest_rows(model):
    run = tune(model, FOLDED.sample(fraction=1, shuffle=True, seed=0), time="day", window="20d")
    # Days 67 to 69 and 77 to 79 are gaps.
    first = fitted(47, 67).predict(arrays(DAYS[70:77])[0])
    second = LinearRegression().fit(*arrays(pl.concat([DAYS[57:67], DAYS[70:77]]))).predict(arrays(DAYS[80:90])[0])
    assert run.predictions().sort("day")["estimate"].to_numpy() == pytest.approx(np.concatenate([first, second]))
    assert run.fit_best().coefficients()["coefficient"][1:].to_numpy() == pytest.approx(fitted(70, 90).coef_)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (FOLDED, {"window": "20d", "exclude": "day"}, "time='date'"),
        (FOLDED, {"window": "0d", "time": "day"}, "no rows to fit on"),
        (FOLDED, {"window": 20, "time": "day"}, "`window` must be a span"),
        (FOLDED, {"window": "20d", "time": "dya"}, "Did you mean 'day'"),
        (ft.add_folds(DAYS), {"window": "20d", "time": "day"}, "add_time_folds"),
        (ft.add_split(DAYS, train=0.5, validation=0.5), {"window": "20d", "time": "day"}, "come after"),
    ],
)
def test_a_window_that_cannot_be_a_back_test_is_refused(data, options, cause):
    with pytest.raises(ft.FrametuneError, match=cause):
        tune(DummyRegressor(), data, **options)


@pytest.mark.parametrize(("before", "now"), [(None, "20d"), ("20d", None), ("20d", "30d")])
def test_a_run_does_not_continue_with_another_window(before, now, db):
    tune(DummyRegressor(), FOLDED, time="day", window=before, db=db)
    with pytest.raises(ft.FrametuneError, match="another window"):
        tune(DummyRegressor(), FOLDED, time="day", window=now, db=db)
