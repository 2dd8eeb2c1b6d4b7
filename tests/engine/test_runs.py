"""Scores are sorted in runs, and with weights by their first bits. Neither may change an order or split a tie."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, roc_auc_score

import frametune as ft

ROWS = 3_001
RNG = np.random.default_rng(0)
EVENT = RNG.random(ROWS) < 0.15  # few enough for the most runs
SIGNAL = RNG.normal(size=ROWS) + EVENT
ULPS = np.round(SIGNAL * 40) * 2.0**-52
FAR = RNG.choice([-np.inf, -1e300, -0.0, 0.0, 5e-324, 1e300, np.inf], ROWS)
SCORES = {
    "both signs": SIGNAL,
    "all below zero": -np.exp(-SIGNAL),
    "tied": np.round(np.abs(SIGNAL), 1),
    "zeros of both signs": np.where(SIGNAL > 1, SIGNAL, RNG.choice([0.0, -0.0], ROWS)),
    "constant": np.full(ROWS, 0.25),
    "apart in the last bits": 1.5 + ULPS,
    "the same, among far scores": np.where(RNG.random(ROWS) < 0.1, FAR, 1.5 + ULPS),
    "clusters of such scores": np.round(SIGNAL) * (1.5 + RNG.permutation(ULPS)),
}


@pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")
@pytest.mark.parametrize("run_rows", [100, ROWS])
@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("shape", SCORES)
def test_ranking_metrics_are_exact(shape, weight, run_rows, shrink):
    shrink(run_rows=run_rows)
    weights = np.random.default_rng(1).lognormal(size=ROWS)
    data = pl.DataFrame({"y": EVENT, "score": SCORES[shape], "weight": weights})
    found = ft.evaluate(data, "y", score="score", weight=weight, metrics=["roc_auc", "average_precision"])
    ranks, given = rankdata(SCORES[shape]), weights if weight else None
    expected = [metric(EVENT, ranks, sample_weight=given) for metric in (roc_auc_score, average_precision_score)]
    assert found["value"].to_list() == pytest.approx(expected, abs=1e-12)
