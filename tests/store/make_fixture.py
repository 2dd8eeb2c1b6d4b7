"""Writes the fixture of the current format: `python -m tests.store.make_fixture`.

Run it once, when a format is new. A released format's fixture is never made again.
"""

import tarfile
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

import frametune as ft
from frametune.store.tables import FORMAT
from tests.store.helpers import ROOT

PRICES, CHURN, TIERS = (
    pl.read_csv(ROOT / "tests" / "data" / f"{name}.csv")
    for name in ["regression_200x50", "binary_600", "multiclass_300"]
)
CHURN = CHURN.with_columns(day=pl.date(2026, 3, 1 + pl.int_range(pl.len()) % 2))
NIGHTLY = {"score": "score_a", "positive": "yes", "by": "segment", "time": "day", "every": "1d", "weight": "weight"}


def archive(version):
    return Path(__file__).with_name("formats") / f"{version}.tar.xz"


def fill(db):
    """A run of each kind and two days of an evaluation, the second still pending."""
    saving = {"db": db, "n_jobs": 1}
    grid = {"penalty": [0.01, 0.1], "mixture": [1]}
    ft.tune(ft.LinearReg(), PRICES, "y", grid=grid, metrics=["rmse"], name="price", **saving).last_fit()
    for name, rows, options in [
        ("churn", CHURN.head(100), {"features": ["score_a"], "positive": "yes"}),
        ("tier", TIERS.head(100), {"features": ["gold", "silver"]}),
    ]:
        ft.tune(
            ft.LogisticReg(0.01), ft.add_folds(rows, k=2), name, metrics=["log_loss"], name=name, **options, **saving
        )
    first, second = CHURN.partition_by("day")
    ft.record(first, "churn", db=db, name="live", **NIGHTLY)
    with duckdb.connect(db, read_only=True), warnings.catch_warnings(action="ignore"):
        ft.record(second, "churn", db=db, name="live", if_exists="update", **NIGHTLY)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        fill(Path(folder, "runs.duckdb"))
        with tarfile.open(archive(FORMAT), "x:xz") as packed:
            for path in sorted(Path(folder).iterdir()):
                packed.add(path, path.name)
