"""Evens out the classes among the rows that a model is fitted on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from frametune.errors import FrametuneError
from frametune.tuning.models.shortcut import Rows, Weights

BALANCES = (None, "weight", "under", "over")


def check_balance(balance: object, *, classification: bool) -> str | None:
    if not isinstance(balance, str | None) or balance not in BALANCES:
        raise FrametuneError(f"balance is {balance!r}. The choices are None, 'weight', 'under' and 'over'.")
    if balance is not None and not classification:
        raise FrametuneError("balance evens out classes, and the model is a regressor. Leave balance out.")
    return balance


def balanced(
    rows: Rows, truth: NDArray[Any], weight: Weights, balance: str | None, seed: list[int]
) -> tuple[Rows, Weights]:
    """The rows to fit on and their weights. `rows` are positions in `truth` and `weight`.

    >>> balanced(np.arange(4), np.array([0, 0, 0, 1]), None, "over", [0])
    (array([0, 1, 2, 3, 3, 3]), None)
    """
    if balance is None:
        return rows, None if weight is None else weight[rows]
    if weight is not None:
        rows = rows[weight[rows] > 0]
    _, classes = np.unique(truth[rows], return_inverse=True)
    if balance == "weight":
        own = np.ones(len(rows)) if weight is None else weight[rows]
        totals = np.bincount(classes, own)
        return rows, own * (totals.mean() / totals)[classes]

    random = np.random.default_rng(seed)
    members = [rows[classes == each] for each in range(classes.max() + 1)]
    sizes = [len(each) for each in members]
    if balance == "under":
        drawn = [random.choice(each, min(sizes), replace=False) for each in members]
    else:
        drawn = [rows, *(random.choice(each, max(sizes) - len(each)) for each in members)]
    rows = np.sort(np.concatenate(drawn))
    return rows, None if weight is None else weight[rows]
