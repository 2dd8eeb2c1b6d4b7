"""pandas categories of numbers are levels, not amounts."""

import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import frametune as ft
from tests.tuning.tables import tune

MEANS = [0.0, 10.0, 0.0]
"""No line through the codes fits these, and a mean for each level does."""


def shops(codes=(1, 2, 3)):
    return pd.DataFrame({"shop": pd.Categorical([*codes] * 4), "y": MEANS * 4, "fold": [1, 2] * 6})


@pytest.mark.parametrize("codes", [(-1, 2, 30), (0.5, 2.0, 3.0)])
@pytest.mark.parametrize(
    "model",
    [
        ft.LinearReg(),
        HistGradientBoostingRegressor(max_iter=1, learning_rate=1, max_leaf_nodes=2, min_samples_leaf=1),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), make_column_selector(dtype_include="category"))),
            LinearRegression(),
        ),
    ],
    ids=["linear", "boosting", "selector"],
)
def test_each_code_gets_its_own_mean(model, codes):
    data = shops(codes)
    data = pd.concat([data] * 10)  # Boosting splits on no level with fewer than ten rows.
    run = tune(model, data)
    assert run.metrics()["mean"].item() == pytest.approx(0, abs=1e-5)
    fitted, means = run.fit_best(), pytest.approx(MEANS, abs=1e-5)
    assert fitted.estimator.predict(data[["shop"]].head(3)) == means
    for new in [data.head(3), pl.DataFrame({"shop": [float(code) for code in codes]})]:
        assert fitted.augment(new)["estimate"].to_list() == means


def test_a_new_or_missing_code_counts_as_average():
    new = pl.DataFrame({"shop": [2, 9, None]})
    augmented = tune(ft.LinearReg(), shops()).fit_best().augment(new)
    assert augmented["estimate"].to_list() == pytest.approx([10, 10 / 3, 10 / 3])
    assert augmented["shop"].to_list() == [2, 9, None]


def test_codes_as_amounts_are_another_table(db):
    tune(ft.LinearReg(), shops(), db=db)
    with pytest.raises(ft.FrametuneError, match="another table"):
        tune(ft.LinearReg(), shops().astype({"shop": int}), db=db)
