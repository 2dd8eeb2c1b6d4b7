"""The demo's monitored model: simulated scores, in which one segment goes bad."""

from datetime import date

import numpy as np
import polars as pl

REGIONS = ["north", "east", "south", "west"]


def nightly_scores(today: date, days: int = 120, rows_a_day: int = 800) -> pl.DataFrame:
    """In the west the score tells churners apart far less well for the last 25 days."""
    rng = np.random.default_rng(1)
    age = np.repeat(np.arange(days, 0, -1), rows_a_day)
    region, churn = rng.choice(REGIONS, len(age)), rng.random(len(age)) < 0.2
    signal = np.where((region == "west") & (age <= 25), 0.7, 1.5) + rng.normal(0, 0.08, days + 1)[age]
    log_odds = 1.5 * (rng.normal(size=len(age)) + signal * churn) - 2.5
    day = np.datetime64(today) - age
    return pl.DataFrame({"day": day, "region": region, "churn": churn, "prob": 1 / (1 + np.exp(-log_odds))})
