"""The population stability index beside rapidstats and polars-ds. Ours comes with the exact KS distance too."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import polars_ds as pds
from rapidstats import drift as rapid

import frametune as ft
from benchmarks.evaluation import same
from benchmarks.harness import Result, rows, side_by_side


def jobs() -> Iterator[Result]:
    rng, count = np.random.default_rng(0), rows(5_000_000)
    old, new = (pl.Series("x", rng.normal(mean, size=count)) for mean in (0, 0.1))

    def ours() -> float:
        return ft.drift(new.to_frame(), "x", baseline=old.to_frame())["psi"].item()

    def with_rapidstats() -> float:
        """Its own bins are of equal width, so it is given the quantiles."""
        return rapid.psi(old, new, bins=[-1e300, *old.quantile([i / 10 for i in range(1, 10)], "linear"), 1e300])

    peers = {"rapidstats": with_rapidstats, "polars-ds": lambda: pl.select(pds.psi(new, old)).item()}
    yield side_by_side(f"PSI of {count:,} rows against as many", ours, peers, goal=1, agree=same)
