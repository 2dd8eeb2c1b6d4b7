"""DuckDB works on the lists of many groups at once, where one group's values can leak into the next."""

import numpy as np
import polars as pl
import pytest

from tests.conformance import engines
from tests.conformance.cases import CASES
from tests.conformance.matrix import agree
from tests.conformance.tables import random_table

ROWS = 8000
TABLE = random_table(ROWS, seed=3).with_columns(
    pl.col("amount", "forecast").round().clip(1),
    pl.col("score").round(1),
    pl.col("weight").round() / 2,
    name=np.random.default_rng(0).geometric(1 / 1000, ROWS),
    day=pl.int_range(ROWS),
)


@pytest.mark.parametrize(
    "metric", ["median_ae", "ccc", "rpiq", "iic", "mase", "precision", "mcc", "calibration_error", "pr_auc", "ks"]
)
def test_thousands_of_small_groups_agree_with_polars(metric):
    cases = [case for case in CASES[metric] if engines.has_aggregate(case) and "naive_mae" not in case.options][-2:]
    right = {(case, name): value for case, name, value in engines.group_by(TABLE, cases)}
    found = {(case, name): value for case, name, value in engines.sql_group_by(TABLE, cases)}
    assert [(str(case), name) for (case, name), value in right.items() if not agree(found[case, name], value)] == []
