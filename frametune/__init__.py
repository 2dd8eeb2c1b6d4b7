"""Model evaluation and tuning as tables.

The names in `__all__` are the public interface. `plot` is the only public submodule.
"""

import importlib as _importlib
import typing as _typing

from frametune.errors import AdviceWarning, FrametuneError, FrametuneWarning
from frametune.metrics.catalogue import Metric
from frametune.metrics.labels import (
    accuracy,
    balanced_accuracy,
    detection_prevalence,
    f1,
    f_beta,
    false_negative_rate,
    false_positive_rate,
    j_index,
    kappa,
    lift,
    markedness,
    mcc,
    npv,
    precision,
    recall,
    sensitivity,
    specificity,
)
from frametune.metrics.probability import brier, calibration_error, log_loss
from frametune.metrics.ranking import average_precision, gini, ks, pr_auc, roc_auc
from frametune.metrics.regression import (
    bias,
    ccc,
    huber_loss,
    iic,
    mae,
    mape,
    mase,
    max_error,
    median_ae,
    mse,
    pinball_loss,
    pseudo_huber_loss,
    r2,
    rmse,
    rmsle,
    rpd,
    rpiq,
    smape,
    squared_correlation,
    tweedie_deviance,
)
from frametune.metrics.truth import prevalence

if _typing.TYPE_CHECKING:
    from frametune import plot
    from frametune.evaluation import (
        Calibration,
        best_threshold,
        calibrate,
        calibration_curve,
        compare,
        compare_groups,
        confusion_matrix,
        decision_curve,
        drift,
        evaluate,
        expected_metrics,
        gain_curve,
        pr_curve,
        roc_curve,
        score_bands,
        threshold_metrics,
        weak_slices,
    )
    from frametune.folds import add_folds, add_split, add_time_folds
    from frametune.linear import LinearReg, LogisticReg
    from frametune.monitoring import Record, load_record, record
    from frametune.reporting import report
    from frametune.sources import File
    from frametune.store import export, install_sql
    from frametune.tuning import Fit, Run, compare_runs, load_run, tune

__all__ = [
    "AdviceWarning",
    "Calibration",
    "File",
    "Fit",
    "FrametuneError",
    "FrametuneWarning",
    "LinearReg",
    "LogisticReg",
    "Metric",
    "Record",
    "Run",
    "accuracy",
    "add_folds",
    "add_split",
    "add_time_folds",
    "average_precision",
    "balanced_accuracy",
    "best_threshold",
    "bias",
    "brier",
    "calibrate",
    "calibration_curve",
    "calibration_error",
    "ccc",
    "compare",
    "compare_groups",
    "compare_runs",
    "confusion_matrix",
    "decision_curve",
    "detection_prevalence",
    "drift",
    "evaluate",
    "expected_metrics",
    "export",
    "f1",
    "f_beta",
    "false_negative_rate",
    "false_positive_rate",
    "gain_curve",
    "gini",
    "huber_loss",
    "iic",
    "install_sql",
    "j_index",
    "kappa",
    "ks",
    "lift",
    "load_record",
    "load_run",
    "log_loss",
    "mae",
    "mape",
    "markedness",
    "mase",
    "max_error",
    "mcc",
    "median_ae",
    "mse",
    "npv",
    "pinball_loss",
    "plot",
    "pr_auc",
    "pr_curve",
    "precision",
    "prevalence",
    "pseudo_huber_loss",
    "r2",
    "recall",
    "record",
    "report",
    "rmse",
    "rmsle",
    "roc_auc",
    "roc_curve",
    "rpd",
    "rpiq",
    "score_bands",
    "sensitivity",
    "smape",
    "specificity",
    "squared_correlation",
    "threshold_metrics",
    "tune",
    "tweedie_deviance",
    "weak_slices",
]

# These load NumPy, DuckDB, scikit-learn or Altair, so they are imported on first use. So is `evaluation`,
# which has every other name.
_LAZY = {
    "folds": ["add_folds", "add_split", "add_time_folds"],
    "linear": ["LinearReg", "LogisticReg"],
    "reporting": ["report"],
    "sources": ["File"],
    "monitoring": ["Record", "load_record", "record"],
    "store": ["export", "install_sql"],
    "tuning": ["Fit", "Run", "compare_runs", "load_run", "tune"],
}


def __getattr__(name: str) -> _typing.Any:
    if name == "plot":
        return _importlib.import_module("frametune.plot")
    if name == "__version__":
        return _importlib.import_module("importlib.metadata").version("frametune")
    if name in __all__:
        module = next((module for module, names in _LAZY.items() if name in names), "evaluation")
        return getattr(_importlib.import_module(f"frametune.{module}"), name)
    raise AttributeError(f"module 'frametune' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
