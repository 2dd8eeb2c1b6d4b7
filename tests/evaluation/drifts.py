"""A table that drifts, and drift by NumPy and SciPy."""

from collections import Counter
from datetime import date, time, timedelta

import numpy as np
import polars as pl
from scipy import stats

COLUMNS = ["amount", "visits", "plan", "joined"]
IS_OLD = pl.col("day") < date(2026, 3, 1)


def _table(rows=500):
    rng = np.random.default_rng(0)
    days = rng.integers(120, size=rows)
    amount = np.where(rng.random(rows) < 0.05, np.nan, rng.normal(days / 100))
    plan = np.where(rng.random(rows) < 0.2, np.where(days < 59, "old", "new"), rng.choice(["a", "b", ""], rows))
    return pl.DataFrame(
        {
            "day": [date(2026, 1, 1) + timedelta(int(day)) for day in days],
            "region": pl.Series(rng.choice(["east", "west", ""], rows, p=[0.6, 0.2, 0.2])).replace("", None),
            "amount": pl.Series(amount).scatter(rng.choice(rows, 30), None),
            "visits": rng.poisson(1 + days / 60),
            "plan": pl.Series(plan).replace("", None),
            "joined": [date(2020, 1, 1) + timedelta(int(day)) for day in rng.integers(90, size=rows) + days // 9],
            "times": rng.choice([0, 1, 2, 5], rows),
        }
    )


TABLE = _table()
APART = 2 * (1 - 1e-4) * np.log(1e4)
"""The PSI of two sides that share no bin."""
KNOWN = [  # baseline, current, psi, ks
    ([5, 5, 5], [5.0, 5.0], 0, 0),
    ([5, 5, 5], [4, 4], APART, 1),
    ([5, 5, 5], [6, 6], APART, 1),
    ([0] * 19 + [1], [0, 1], 0.45 * np.log(0.95 / 0.05), 0.45),
    ([False] * 19 + [True], [False, True], 0.45 * np.log(0.95 / 0.05), 0.45),
    ([5], [5, 5], 0, 0),
    (["a"], ["b"], APART, None),
    ([None], [1.0, 2.0], APART, None),
    ([1.0, 2.0], [None], APART / 2 + 2 * (0.5 - 1e-4) * np.log(0.5 / 1e-4), None),
    ([np.nan], [None], 0, None),
    ([-np.inf, 0, np.inf], [-np.inf, -0.0, np.inf], 0, 0),
    ([timedelta(1)], [timedelta(2)], APART, 1),
    ([time(1)], [time(2)], APART, 1),
]


def expected(current, baseline, bins=10):
    """psi ks missing baseline_missing n baseline_n"""
    sides, ks = [current, baseline], None
    if current.dtype == pl.String:
        counts = [Counter(side) for side in sides]
    else:
        sides = [side.to_physical().cast(pl.Float64).fill_nan(None) for side in sides]
        new, old = (side.drop_nulls().to_numpy() for side in sides)
        # Rounded, since NumPy can miss by one bit a cut that falls on a value.
        cuts = np.quantile(old, np.arange(1, bins) / bins).round(10)
        counts = [Counter(np.searchsorted(cuts, values.round(10), "right")) for values in (new, old)]
        for count, side in zip(counts, sides, strict=True):
            count[None] = side.null_count()
        ks = stats.ks_2samp(new, old, method="asymp").statistic
    p, q = (np.array([max(count[key] / count.total(), 1e-4) for key in counts[0] | counts[1]]) for count in counts)
    return np.sum((p - q) * np.log(p / q)), ks, *(side.null_count() / len(side) for side in sides), *map(len, sides)
