"""Model evaluation and tuning as tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from frametune.errors import AdviceWarning, FrametuneError, FrametuneWarning

# These load scikit-learn, Altair or DuckDB, so they are imported on first use.
_LAZY = {
    "frametune.folds": ["add_folds", "add_split", "add_time_folds"],
    "frametune.sources": ["File"],
    "frametune.store": ["export", "install_sql", "record"],
    "frametune.tuning": ["Fit", "LinearReg", "LogisticReg", "Run", "compare_runs", "load_run", "tune"],
    "frametune.reporting": ["report"],
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("frametune.plot")
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'frametune' has no attribute {name!r}")
