"""`score_bands` and quantile bins, against tables made row by row."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from sklearn.calibration import calibration_curve

import frametune as ft
from tests.evaluation.tables import CLASSES, in_group, scored


def by_rows(table, bands, weight):
    """In exact fractions."""
    rows = [(score, y, Fraction(w if weight else 1)) for score, y, w in table["prob", "y", "w"].rows()]
    rows = [row for row in rows if row[2]]
    total, positives = sum(w for *_, w in rows), sum(w * y for _, y, w in rows)

    def place(score):
        if isinstance(bands, list):
            return 1 + sum(cut > score for cut in bands)
        return sum(w if other > score else w / 2 for other, _, w in rows if other >= score) * bands // total

    places, found = {score: place(score) for score in {row[0] for row in rows}}, 0
    for number, at in enumerate(sorted(set(places.values())), 1):
        scores, y, w = np.array([row for row in rows if places[row[0]] == at], dtype=float).T
        found, rate = found + y @ w, np.average(y, weights=w)
        sizes = [min(scores), max(scores), w.sum(), y @ w, np.average(scores, weights=w)]
        yield [at if isinstance(bands, list) else number, *sizes, rate, rate * total / positives, found / positives]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(("bands", "digits"), [(10, 3), (7, 1), (1, 2), (500, 2), ([0.5, 0.2, 0.201, 0.205, 2], 1)])
def test_each_group_against_its_rows(source, bands, digits, weight):
    table = scored(300, digits=digits)
    found = ft.score_bands(source(table), "y", "prob", bands=bands, by="region", weight=weight)
    assert " ".join(found.columns) == "region band low high n n_positive predicted observed lift gain"
    assert found["n"].dtype == (pl.Float64 if weight else pl.Int64)
    for region in ("east", "west", None):
        right = np.array(list(by_rows(in_group(table, region), bands, weight)), dtype=float)
        assert in_group(found, region).drop("region").to_numpy() == pytest.approx(right, rel=1e-12)


def test_deciles_are_equal_and_a_heavy_tie_swallows_no_other_band(source):
    table = pl.DataFrame({"x": range(200), "w": 0.1}).with_columns(y=pl.col("x") % 3 == 0)
    assert ft.score_bands(source(table), "y", "x", weight="w")["low"].to_list() == list(range(180, -1, -20))
    for score, sizes in [(pl.col("x").clip(189), [10, 190]), (pl.col("x").clip(upper_bound=10), [190, 10])]:
        assert ft.score_bands(source(table), "y", score)["band", "n"].rows() == list(enumerate(sizes, 1))


def test_what_is_undefined_is_null():
    table = pl.DataFrame({"g": [1, 1, 2, 3], "y": [0, 0, None, 1], "x": [-np.inf, np.inf, 0.5, 0.7]})
    with pytest.warns(ft.FrametuneWarning, match="Left out 1 of 4"):
        found = ft.score_bands(table, "y", "x", bands=1, by="g")
    assert found.rows() == [
        (1, 1, -np.inf, np.inf, 2, 0, None, 0, None, None),
        (2, None, None, None, 0, 0, None, None, None, None),
        (3, 1, 0.7, 0.7, 1, 1, 0.7, 1, 1, 1),
    ]


def test_a_float32_score_on_a_cut_goes_up():
    table = pl.DataFrame({"y": [1, 0], "x": pl.Series([0.7, 0.6], dtype=pl.Float32)})
    assert ft.score_bands(table, "y", "x", bands=np.array([0.7]))["band", "n_positive"].rows() == [(1, 1), (2, 0)]


def test_models_and_classes():
    table = scored()
    one = ft.score_bands(table, "tier", "p_b", positive="b")
    assert ft.score_bands(table, "tier", CLASSES).filter(pl.col("class") == "b").drop("class").equals(one)
    assert ft.score_bands(table, "tier", ["prob", "p_b"], positive="b").filter(model="p_b").drop("model").equals(one)


def test_a_score_that_runs_the_wrong_way_is_pointed_out():
    with pytest.warns(ft.AdviceWarning, match="negate the score"):
        ft.score_bands(scored(), "y", -pl.col("prob"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"bands": bands}, "bands must be a whole number from 1") for bands in (0, 2.5, "10", True, None, 10**6)),
        ({"bands": []}, "bands is empty"),
        ({"bands": [0.5, np.nan]}, "Each of bands must be a number"),
        ({"by": pl.col("region").alias("band")}, "column 'band' of its own"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        ft.score_bands(scored(), "y", "prob", **options)


def test_quantile_bins_are_scikit_learns(source):
    table = scored(digits=12)
    observed, predicted = calibration_curve(table["y"], table["prob"], n_bins=8, strategy="quantile")
    found = ft.calibration_curve(source(table), "y", "prob", bins=8, binning="quantile")
    ordered = np.sort(table["prob"]).reshape(8, -1)
    np.testing.assert_allclose(found.to_numpy().T, [ordered[:, 0], ordered[:, -1], predicted, observed, [50] * 8])
    with pytest.raises(ft.FrametuneError, match=r"no binning 'uniform'.*'width'"):
        ft.calibration_curve(table, "y", "prob", binning="uniform")
