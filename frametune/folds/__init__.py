"""Splits and folds as columns."""

from frametune.folds.columns import add_folds, add_split, add_time_folds

__all__ = ["add_folds", "add_split", "add_time_folds"]
