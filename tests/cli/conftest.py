"""Runs the command in this process, in an empty folder that holds a few small tables."""

import io
import runpy
import shlex
import warnings
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

DATA = Path(__file__).parents[1] / "data"


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def table(self) -> pl.DataFrame:
        assert self.code == 0, self.err
        return pl.read_csv(io.StringIO(self.out))


@pytest.fixture
def run(capsys, monkeypatch):
    def run(line: str) -> Outcome:
        monkeypatch.setattr("sys.argv", ["frametune", *shlex.split(line)])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as stop:  # noqa: PT012
            warnings.simplefilter("default")
            runpy.run_module("frametune", run_name="__main__")
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FRAMETUNE_TRACEBACK", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    for name in ("binary_600.csv", "regression_300.csv"):
        Path(name).write_bytes((DATA / name).read_bytes())
    tiers = pl.read_csv(DATA / "multiclass_300.csv")
    tiers.rename({tier: f"p_{tier}" for tier in ("bronze", "silver", "gold")}).write_csv("tiers.csv")

    random, rows = np.random.default_rng(0), 120
    age = random.integers(18, 80, rows)
    prob = 1 / (1 + np.exp((50 - age) / 10))
    customers = pl.DataFrame(
        {
            "id": [f"C{row:03}" for row in range(rows)],
            "day": [date(2024, 1, 1) + timedelta(row // 2) for row in range(rows)],
            "region": random.choice(["north", "south"], rows),
            "age": age,
            "spend": (10 * age + random.normal(0, 20, rows)).round(2),
            "churn": np.where(random.random(rows) < prob, "yes", "no"),
        }
    )
    customers.write_csv("customers.csv")
    customers.with_columns(prob=prob, old_prob=random.random(rows), forecast=10.0 * age).write_csv("scores.csv")
