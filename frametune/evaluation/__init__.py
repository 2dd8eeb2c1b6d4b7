"""The table functions: any table of predictions in, a small Polars DataFrame out."""

from frametune.engine.labelling import excusing
from frametune.evaluation.advice import quietly
from frametune.evaluation.best import best_threshold
from frametune.evaluation.comparison import compare
from frametune.evaluation.confusion import confusion_matrix
from frametune.evaluation.curves import calibration_curve, decision_curve, gain_curve, pr_curve, roc_curve
from frametune.evaluation.measuring import evaluate, group_weights
from frametune.evaluation.slices import weak_slices
from frametune.evaluation.thresholds import score_grid, threshold_metrics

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
