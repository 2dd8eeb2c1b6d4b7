"""The table functions: any table of predictions in, a small Polars DataFrame out."""

from frametune.evaluation.bands import score_bands
from frametune.evaluation.best import best_threshold
from frametune.evaluation.calibrating import calibrate
from frametune.evaluation.calibration import Calibration
from frametune.evaluation.comparison import compare
from frametune.evaluation.confusion import confusion_matrix
from frametune.evaluation.curves import calibration_curve, decision_curve, gain_curve, pr_curve, roc_curve
from frametune.evaluation.drifting import drift
from frametune.evaluation.expected import expected_metrics
from frametune.evaluation.group_gaps import compare_groups
from frametune.evaluation.measuring import evaluate
from frametune.evaluation.slices import weak_slices
from frametune.evaluation.thresholds import threshold_metrics

__all__ = [
    "Calibration",
    "best_threshold",
    "calibrate",
    "calibration_curve",
    "compare",
    "compare_groups",
    "confusion_matrix",
    "decision_curve",
    "drift",
    "evaluate",
    "expected_metrics",
    "gain_curve",
    "pr_curve",
    "roc_curve",
    "score_bands",
    "threshold_metrics",
    "weak_slices",
]
