"""Slips in a Pipeline or its grid."""

import numpy as np
import pytest
from scipy.stats import uniform
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import frametune as ft
from tests.tuning.tables import Constant, classes, numbers, tune

SCALED = Pipeline([("scale", StandardScaler()), ("model", Ridge())])


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (SCALED, {"grid": {"model": [Ridge(), DecisionTreeRegressor()], "model__alpha": [1]}}, "a dict for each"),
        (SCALED, {"grid": {"scale": ["passthrough"], "scale__with_std": [True]}}, "a dict for each"),
        (SCALED, {"grid": {"model": [Ridge]}}, "A step is an object"),
        (Pipeline([("scale", StandardScaler), ("model", Ridge())]), {}, r"as in StandardScaler\(\)"),
        (Pipeline([]), {}, "no steps"),
        (Ridge(), {"grid": {"alpha": uniform(1, -1)}, "search": "random"}, "Cannot draw"),
        (ft.LogisticReg(), {"positive": np.array([0, 1])}, "Give a label"),
    ],
)
def test_they_are_refused_with_advice(model, options, cause):
    with pytest.raises(ft.FrametuneError, match=cause):
        tune(model, classes(), **options)


def test_a_whole_number_beyond_64_bits_is_shown_as_text():
    run = tune(Constant(), numbers(), grid={"anything": [1, 2**64]})
    assert run.metrics()["anything"].to_list() == ["1", str(2**64)]
