"""Simulated tables, and the conditions that an optimum must meet."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from frametune import LinearReg


def correlated(rows, columns, *, correlation=0.5, seed=0):
    """Features of unlike scales, and a noisy truth that depends on the first three."""
    random = np.random.default_rng(seed)
    common, own = random.normal(size=(rows, 1)), random.normal(size=(rows, columns))
    features = np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own
    truth = features[:, :3] @ [1.5, -1, 0.5] + random.normal(size=rows)
    return features * np.geomspace(0.1, 100, columns) + 3, truth


def classes_of(truth, count):
    return np.digitize(truth, np.quantile(truth, np.linspace(0, 1, count + 1)[1:-1] ** 1.5))


def mixed(rows, *, gaps=True, seed=0):
    """A frame with every kind of column, and a truth that depends on them."""
    random = np.random.default_rng(seed)
    size, days = random.normal(size=rows), random.integers(400, size=rows)
    colour, member = random.choice(["red", "green", "blue"], rows), random.random(rows) < 0.4
    frame = pl.DataFrame(
        {
            "colour": colour,
            "size": size,
            "member": member,
            "plan": pl.Series(random.choice(["basic", "plus"], rows), dtype=pl.Categorical),
            "joined": [date(2020, 1, 1) + timedelta(int(day)) for day in days],
            "visits": random.poisson(3, rows),
        }
    )
    if gaps:
        frame = frame.select(
            pl.when(pl.Series(random.random(rows) > 0.1)).then(name).alias(name) if name != "plan" else name
            for name in frame.columns
        )
    return frame, size + (colour == "red") - member + days / 300 + random.normal(size=rows)


def distance_from_optimum(model, features, truth, weight=None):
    """The largest breach of the optimality conditions of the documented objective."""
    share = np.ones(len(truth)) if weight is None else weight
    share = share / share.sum()
    centred = features - share @ features
    scale = np.sqrt(share @ centred**2)
    coefficients = np.atleast_2d(model.coef_) * scale
    if isinstance(model, LinearReg):
        errors = (model.predict(features) - truth)[:, None]
        truth_scale = np.sqrt(share @ (truth - share @ truth) ** 2)
    else:
        errors = (model.predict_proba(features) - (truth[:, None] == model.classes_))[:, -len(coefficients) :]
        truth_scale = 1
    lasso, ridge = model.penalty * model.mixture, model.penalty * (1 - model.mixture) / truth_scale
    slope = (errors.T * share) @ (centred / scale) + ridge * coefficients
    breach = np.where(coefficients, np.abs(slope + lasso * np.sign(coefficients)), np.abs(slope) - lasso)
    return max(breach.max(), np.abs(share @ errors).max())


def outputs(model, features):
    return model.predict(features) if isinstance(model, LinearReg) else model.predict_proba(features)
