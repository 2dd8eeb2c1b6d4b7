"""Days of predictions by region and plan, and the comparison of a record with `evaluate` on its rows."""

import numpy as np
import polars as pl
import pytest

import frametune as ft
from tests.inside import CATALOGUE, Family

DAILY = {"by": ["region", "plan"], "time": "day", "every": "1d"}
CLASSES = {"a": "pa", "b": "pb", "c": "pc"}


def days(rows=6_000, count=40, *, seed=0, positives=0.25):
    rng = np.random.default_rng(seed)
    y, amount, tier = rng.random(rows) < positives, rng.gamma(4, size=rows), rng.integers(0, 3, rows)
    logits = rng.normal(size=(rows, 3)) + (tier[:, None] == np.arange(3))
    shares = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    return pl.DataFrame(
        {
            "day": np.datetime64("2026-03-10") + rng.integers(0, count, rows),
            "region": rng.choice(["north", "south"], rows),
            "plan": rng.integers(1, 3, rows),
            "w": rng.exponential(size=rows) * (rng.random(rows) > 0.02),
            "y": y,
            "p": 1 / (1 + np.exp(1 - rng.normal(size=rows) - 1.5 * y)),
            "q": 1 / (1 + np.exp(1 - rng.normal(size=rows) - y)),
            "amount": amount,
            "forecast": amount * rng.lognormal(0, 0.3, rows),
            "tier": np.array(list(CLASSES))[tier],
            "guess": np.array(list(CLASSES))[shares.argmax(axis=1)],
            **dict(zip(CLASSES.values(), shares.T, strict=True)),
        }
    )


def recorded(db, table, truth="y", **options):
    ft.record(table, truth, db=db, name="live", **DAILY | options)
    return ft.load_record(db, "live")


def assert_like(found, expected):
    """The same rows in the same order; values equal where `exact`, and otherwise within the stated error."""
    keys = expected.columns[: expected.columns.index("value")]
    assert found.columns[: len(keys)] == keys
    assert found.select(*keys, "n").rows() == expected.select(*keys, "n").rows()
    if "n_positive" in expected:
        assert found["n_positive"].to_list() == expected["n_positive"].to_list()
    for (name, value, exact), wanted in zip(found["metric", "value", "exact"].rows(), expected["value"], strict=True):
        slack = {"rel": 1e-9, "abs": 1e-12} if exact else {"abs": 0.001 if name == "roc_auc" else 0.01}
        assert value == (wanted and pytest.approx(wanted, **slack)), name


def exact_unless_of_buckets(found):
    names = [name for name, entry in CATALOGUE.items() if entry.family is Family.RANKING] + ["calibration_error"]
    return (found["exact"] == ~found["metric"].is_in(names)).all()
