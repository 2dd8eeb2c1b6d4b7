"""The 90-fit grid against glmnet and tidymodels."""

from pathlib import Path

import duckdb
import polars as pl
import pytest

import frametune as ft

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return tmp_path_factory.mktemp("reference") / "runs.duckdb"


@pytest.fixture(scope="module")
def run(db):
    grid = {"penalty": [float(f"1e{power}") for power in range(-5, 4)], "mixture": [0, 1]}
    return ft.tune(ft.LinearReg(), DATA / "regression_200x50.csv", "y", grid=grid, metrics=["rmse", "mae"], db=db)


def test_every_row_of_the_grid(run):
    ours = run.metrics()
    assert ours.columns == ["penalty", "mixture", "metric", "mean", "n", "std_err", "candidate"]
    both = pl.read_csv(DATA / "regression_200x50.tuning.csv").join(ours, on=["penalty", "mixture", "metric"])
    assert both.height == ours.height == 36
    for name in ["mean", "std_err", "n"]:
        assert both[f"{name}_right"].to_list() == pytest.approx(both[name].to_list(), abs=1e-4)


def test_the_winner_in_python_and_in_sql(run, db):
    assert run.best() == run.best("mae") == {"penalty": 0.01, "mixture": 1}
    with duckdb.connect(db, read_only=True) as connection:
        winner = "SELECT params, mean FROM ft_leaderboard WHERE metric = 'rmse' AND rank = 1"
        assert connection.execute(winner).fetchall() == [
            ('{"penalty": 0.01, "mixture": 1}', pytest.approx(0.2085, abs=1e-4))
        ]
        assert connection.execute("SELECT count(*) FROM ft_predictions").fetchall() == [(18 * 150,)]


def test_the_last_fit(run):
    fit = run.last_fit()
    assert fit.metrics.rows() == [
        ("rmse", pytest.approx(0.203, abs=5e-4), 50),
        ("mae", pytest.approx(0.165, abs=5e-4), 50),
    ]
    expected = pl.read_csv(DATA / "regression_200x50.coefficients.csv")
    assert fit.coefficients()["term"].to_list() == expected["term"].to_list()
    assert fit.coefficients()["coefficient"].to_list() == pytest.approx(expected["estimate"].to_list(), abs=1e-4)
