"""What holds no rows, and what spills to disk, under a memory limit that the rows would not fit in."""

import duckdb
import pytest

from tests.inside import CATALOGUE, Family, metrics_of
from tests.sql.bare import load

# The cells are as 4, 1, 1 and 4. The scores are distinct, and tell nothing that the flag does not.
ROWS = """
    CREATE VIEW t AS
    SELECT i % 2 = 0 AS y, y <> (i % 10 < 2) AS flag, (flag::INTEGER + (i + 1) / ({0} + 1)) / 2 AS score, 1 + i % 7 AS x
    FROM range({0}) AS r(i)
"""
HOLD_ROWS = ["median_ae", "rpiq"]
ARGUMENTS = {
    Family.LABELS: "y, score, threshold := 0.5",
    Family.PROBABILITY: "y, score",
    Family.TRUTH: "y",
    Family.REGRESSION: "x, 8 * score",
}


def limited(rows, **config):
    connection = load(duckdb.connect(config={"threads": 1, **config}))
    connection.execute(ROWS.format(rows))
    return connection


@pytest.fixture(scope="module")
def without_disk():
    with limited(1_000_000, memory_limit="8MB", temp_directory="") as connection:
        yield connection


def test_the_limit_is_too_low_to_hold_the_rows(without_disk):
    with pytest.raises(duckdb.OutOfMemoryException):
        without_disk.execute("SELECT len(list(score)) FROM t").fetchall()


@pytest.mark.parametrize("metric", [name for name in metrics_of(*ARGUMENTS) if name not in HOLD_ROWS])
def test_an_unweighted_metric_holds_no_rows(without_disk, metric):
    arguments = ARGUMENTS[CATALOGUE[metric].family] + ", naive_mae := 1" * (metric == "mase")
    [(found,)] = without_disk.execute(f"SELECT ft_{metric}({arguments}) FROM t").fetchall()
    low, high = CATALOGUE[metric].bounds
    assert low <= found <= high


def test_weighted_binary_agreement_holds_no_rows(without_disk):
    assert without_disk.execute("SELECT ft_mcc(y, flag, weight := 0.5) FROM t").fetchall() == [(pytest.approx(0.6),)]


@pytest.mark.parametrize(
    ("sql", "right", "limit"),
    [
        ("SELECT accuracy FROM ft_best_threshold(t, y, score, cost_fp := 1, cost_fn := 1)", 0.8, "80MB"),
        ("SELECT value FROM ft_binary_intervals(t, y, score, metrics := ['roc_auc'])", 0.8, "45MB"),
        ("SELECT difference FROM ft_compare_auc(t, y, -score, score)", 0.6, "60MB"),
    ],
)
def test_the_tables_to_decide_with_spill(sql, right, limit, tmp_path):
    with limited(1_000_000, memory_limit=limit, temp_directory=str(tmp_path)) as connection:
        assert connection.execute(sql).fetchall() == [(pytest.approx(right, abs=1e-4),)]
        connection.execute("SET max_temp_directory_size = '0KB'")
        with pytest.raises(duckdb.OutOfMemoryException):
            connection.execute(sql).fetchall()
