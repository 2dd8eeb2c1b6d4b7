from pathlib import Path

import numpy as np
import polars as pl

DATA = Path(__file__).parent.parent / "data"
B = pl.DataFrame({"y": [1, 0, 1, 0, 0], "prob": [0.9, 0.8, 0.6, 0.3, 0.1]})
CLASSES = {"a": "p_a", "b": "p_b", "c": "p_c"}


def scored(rows=400, *, seed=0, digits=3):
    """Groups of very different sizes, one of them null, with ties and some weights of zero."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.35
    tier = rng.choice(3, rows)
    odds = np.exp(rng.normal(size=(rows, 3)) + 1.5 * np.eye(3)[tier])
    amount = rng.gamma(3, size=rows) + 0.1
    return pl.DataFrame(
        {
            "region": pl.Series(rng.choice(["east", "west", "none"], rows, p=[0.7, 0.15, 0.15])).replace("none", None),
            "y": y.astype(int),
            "prob": (1 / (1 + np.exp(1.2 - rng.normal(size=rows) - 2 * y))).round(digits),
            "w": rng.choice([0, 0.5, 1, 2.25], rows),
            "tier": np.array(list(CLASSES))[tier],
            **dict(zip(CLASSES.values(), (odds / odds.sum(axis=1, keepdims=True)).T, strict=True)),
            "amount": amount,
            "forecast": amount * rng.lognormal(0, 0.3, rows),
        }
    )


def in_group(frame, region):
    return frame.filter(pl.col("region").eq_missing(region))


def values(result):
    return dict(result.select("metric", "value").iter_rows())
