"""Stratified folds beside scikit-learn's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedKFold

import frametune as ft
from benchmarks.harness import Result, rows, side_by_side


def jobs() -> Iterator[Result]:
    y = (np.random.default_rng(0).random(rows(10_000_000)) < 0.1).astype(np.int64)
    table = pl.DataFrame({"y": y})

    def agree(ours: pl.DataFrame, splits: list[Any]) -> bool:
        """The shuffles differ, but the folds must have the same sizes and the same numbers of positives."""
        folds = ours.group_by("fold").agg(pl.len(), pl.sum("y"))
        tests = [test for _, test in splits]
        same_sizes = sorted(folds["len"]) == sorted(map(len, tests))
        return same_sizes and sorted(folds["y"]) == sorted(y[test].sum() for test in tests)

    yield side_by_side(
        "stratified 5 folds",
        lambda: ft.add_folds(table, k=5, strata="y"),
        {"StratifiedKFold": lambda: list(StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))},
        goal=4,
        agree=agree,
    )
