from pathlib import Path

import polars as pl
import pytest

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="session")
def churn():
    return pl.read_csv(DATA / "binary_600.csv").with_columns(pl.col("churn") == "yes")


@pytest.fixture(scope="session")
def textbook():
    return pl.read_csv(DATA / "binary_40.csv")


@pytest.fixture(scope="session")
def tiers():
    return pl.read_csv(DATA / "multiclass_300.csv")


@pytest.fixture(scope="session")
def grid():
    return pl.read_csv(DATA / "regression_200x50.tuning.csv").drop("^tidymodels.*$")
