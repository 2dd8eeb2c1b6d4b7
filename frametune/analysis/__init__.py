"""The table functions: any table of predictions in, a small Polars DataFrame out."""

from frametune.analysis.advice import quietly
from frametune.analysis.best import best_threshold
from frametune.analysis.confusion import confusion_matrix
from frametune.analysis.curves import calibration_curve, decision_curve, gain_curve, pr_curve, roc_curve
from frametune.analysis.evaluation import evaluate, group_weights
from frametune.analysis.inference.comparison import compare
from frametune.analysis.inference.slices import weak_slices
from frametune.analysis.labelling import excusing
from frametune.analysis.thresholds import score_grid, threshold_metrics

__all__ = [
    "best_threshold",
    "calibration_curve",
    "compare",
    "confusion_matrix",
    "decision_curve",
    "evaluate",
    "excusing",
    "gain_curve",
    "group_weights",
    "pr_curve",
    "quietly",
    "roc_curve",
    "score_grid",
    "threshold_metrics",
    "weak_slices",
]
