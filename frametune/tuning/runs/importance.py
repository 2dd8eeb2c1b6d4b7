"""How much a model loses when one column is shuffled."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from frametune.tuning.models.shortcut import Features, Rows


def importance_table(loss_of: Callable[[Features], float], features: Features, repeats: int, seed: int) -> pl.DataFrame:
    """`feature importance std_err`, the largest first. Every feature gets the same shuffles."""
    random, intact = np.random.default_rng(seed), loss_of(features)
    names, rises = features.frame.columns, []
    for _ in range(repeats):
        order = random.permutation(features.frame.height)
        rises.append([loss_of(_shuffled(features, name, order)) - intact for name in names])
    std_err = np.std(rises, axis=0, ddof=1) / np.sqrt(repeats) if repeats > 1 else np.full(len(names), np.nan)
    table = pl.DataFrame({"feature": names, "importance": np.mean(rises, axis=0), "std_err": std_err}).fill_nan(None)
    return table.sort("importance", descending=True, nulls_last=True, maintain_order=True)


def _shuffled(features: Features, name: str, order: Rows) -> Features:
    own = features.own
    if name in features.labels:
        own = own.copy(deep=False)
        own[name] = own[name].iloc[order].set_axis(own.index)
    frame = pl.DataFrame([values[order] if values.name == name else values for values in features.frame])
    return replace(features, frame=frame, own=own)
