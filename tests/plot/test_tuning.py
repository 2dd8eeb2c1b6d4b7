import itertools

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyRegressor

import frametune as ft
from tests.plot.conftest import DATA
from tests.plot.drawing import Drawing


def results(**parameters):
    rows = pl.DataFrame(list(itertools.product(*parameters.values())), schema=list(parameters), orient="row")
    return rows.with_columns(metric=pl.lit("rmse"), mean=pl.int_range(1, pl.len() + 1), n=5, std_err=0.1)


def test_penalty_is_logarithmic_with_colour_by_metric_and_style_by_mixture(grid):
    drawing = Drawing(ft.plot.tuning(grid))
    lines = drawing.lines()
    assert len({line[0]["stroke"] for line in lines}) == 2
    assert len({(line[0]["stroke"], str(line[0]["strokeDash"])) for line in lines}) == 4
    steps = np.diff([point["x"] for point in lines[0]])
    assert steps == pytest.approx([steps[0]] * 8)
    assert len(drawing.items("rule")) == 36


def test_a_run_rings_the_known_winner():
    data = pl.read_csv(DATA / "regression_200x50.csv")
    grid = {"penalty": [0.001, 0.01, 0.1], "mixture": [0, 1]}
    chart = ft.plot.tuning(ft.tune(ft.LinearReg(), data, "y", grid=grid, metrics=["rmse", "r2"], n_jobs=1))
    assert chart.data.filter("best")["params"].to_list() == ["penalty: 0.01 · mixture: 1"] * 2


@pytest.mark.parametrize("name", ["f1", "own"])
def test_the_ring_follows_a_metrics_direction_whatever_its_name(name):
    data = pl.DataFrame({"x": [0.5] * 4, "y": [3.0] * 4, "fold": [1, 2] * 2})
    metrics = [ft.Metric(name, ft.mae, better="lower"), "bias"]
    run = ft.tune(
        DummyRegressor(strategy="constant"), data, "y", grid={"constant": [1, 4, 9]}, metrics=metrics, n_jobs=1
    )
    later = [ft.Metric("rmse", ft.mae, better="higher"), ft.Metric("new", ft.mae, better="lower")]
    for result, expected in [(run, [4, 4]), (run.metrics(), [4, 4]), (run.metrics(later), [4, 9])]:
        assert sorted(ft.plot.tuning(result).data.filter("best")["x"]) == expected


def test_a_comparison_of_runs_is_drawn():
    data = pl.read_csv(DATA / "regression_200x50.csv")
    runs = [ft.tune(ft.LinearReg(penalty=p), data, "y", name=f"at {p}", n_jobs=1) for p in (0.01, 1)]
    drawing = Drawing(ft.plot.compare(ft.compare_runs(runs, metrics=["rmse"])))
    assert "Difference from at 0.01" in drawing.texts("title-text")
    assert drawing.ticks("left") == ["at 1"]


def test_a_candidate_that_missed_folds_is_not_the_best():
    table = results(depth=[1, 2, 3]).with_columns(n=pl.Series([2, 5, 5]))
    assert ft.plot.tuning(table).data.filter("best")["x"].to_list() == [2]


def test_a_zero_penalty_stands_left_of_the_log_axis():
    drawing = Drawing(ft.plot.tuning(results(penalty=[0.0, 0.01, 0.1, 1.0])))
    zero, *others = [point["x"] for point in drawing.lines()[0]]
    assert zero < others[0] - 20
    assert others[1] - others[0] == pytest.approx(others[2] - others[1])
    assert drawing.ticks("bottom") == ["0", "0.01", "0.1", "1"]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([None, 10, 2], ["2", "10", "None"]),
        (["gini", "entropy"], ["gini", "entropy"]),
        ([True, False], ["True", "False"]),
    ],
)
def test_other_values_get_an_axis_of_names(values, labels):
    assert Drawing(ft.plot.tuning(results(option=values))).ticks("bottom") == labels


def test_a_third_parameter_makes_panels():
    drawing = Drawing(ft.plot.tuning(results(depth=[1, 2, 3, 4], rate=[0.1, 0.2, 0.3], loss=["l1", "l2"])))
    assert len(drawing.lines()) == 6
    assert sum("loss: " in words for words in drawing.texts("title-text")) == 2


def test_the_panels_of_one_metric_are_together_on_one_scale():
    rmse = results(loss=["l1", "l2"], depth=[1, 2, 3, 4], rate=[0.1, 0.2, 0.3])
    table = pl.concat([rmse, rmse.with_columns(metric=pl.lit("mae"), mean=pl.col("mean") * 100)])
    lines = Drawing(ft.plot.tuning(table.sort("loss", maintain_order=True))).lines()
    colours = [line[0]["stroke"] for line in lines]
    assert colours == [colours[0]] * 6 + [colours[-1]] * 6
    heights = sorted(point["y"] for line in lines[:6] for point in line)
    assert np.diff(heights) == pytest.approx([heights[1] - heights[0]] * 23)


def test_a_random_search_is_points_against_each_parameter():
    values = np.random.default_rng(0).random((40, 3))
    table = pl.DataFrame(values, schema=["a", "b", "c"]).with_columns(metric=pl.lit("mae"), mean=pl.col("a"))
    drawing = Drawing(ft.plot.tuning(table))
    assert not drawing.lines()
    assert len(drawing.items("symbol")) == 3 * (40 + 1)


def test_a_run_without_parameters_is_one_point():
    table = pl.DataFrame({"metric": ["own"], "mean": [0.5], "n": [1], "std_err": [None]})
    assert len(Drawing(ft.plot.tuning(table)).items("symbol")) == 1


@pytest.mark.parametrize(
    ("means", "far"),
    [
        ([0.31, 0.3, 0.35, 5e13], [5e13]),
        ([0.3, 0.31, 4e5, 5e13, float("inf")], [4e5, 5e13, float("inf")]),
        ([0.3, 0.3001, 0.3002, 1.5], []),
        ([0.001, 0.1, 1, 10], []),
    ],
)
def test_diverged_candidates_leave_the_scale_to_the_others(means, far):
    table = results(depth=range(len(means))).with_columns(mean=pl.Series(means), std_err=pl.Series(means) / 50)
    drawing = Drawing(ft.plot.tuning(table))
    highest = max(float(tick.replace(",", "")) for tick in drawing.ticks("left"))
    assert 0.8 < highest / max(mean for mean in means if mean not in far) < 1.3
    assert [item.get("shape") for item in drawing.items("symbol")].count("triangle-up") == len(far)
