"""Tuning. Imports run downward through `tuner`, `runs`, `search`, `problem` and `models`."""

from frametune.tuning.runs.comparison import compare_runs
from frametune.tuning.runs.fit import Fit
from frametune.tuning.runs.run import Run, load_run
from frametune.tuning.tuner import tune

__all__ = ["Fit", "Run", "compare_runs", "load_run", "tune"]
