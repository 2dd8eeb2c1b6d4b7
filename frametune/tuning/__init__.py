"""Tuning: models, search and runs."""

from frametune.tuning.comparison import compare_runs
from frametune.tuning.fit import Fit
from frametune.tuning.linear import LinearReg, LogisticReg
from frametune.tuning.run import Run, load_run
from frametune.tuning.tuner import tune

__all__ = ["Fit", "LinearReg", "LogisticReg", "Run", "compare_runs", "load_run", "tune"]
