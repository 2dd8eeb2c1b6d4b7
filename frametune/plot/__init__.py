"""A chart for every result, named after the call that made it: ``ft.plot.roc_curve(ft.roc_curve(...))``.

Each function returns a plain Altair chart. Models overlay and groups get a panel each.
"""

from frametune.plot.bands import score_bands
from frametune.plot.candidates import tuning
from frametune.plot.confusion import confusion_matrix
from frametune.plot.curves import (
    calibration_curve,
    decision_curve,
    gain_curve,
    lift_curve,
    pr_curve,
    roc_curve,
)
from frametune.plot.drifting import drift
from frametune.plot.fits import coefficients, importance, predictions
from frametune.plot.segments import compare, compare_groups, evaluate, weak_slices
from frametune.plot.thresholds import threshold_metrics

metrics = evaluate

__all__ = [
    "calibration_curve",
    "coefficients",
    "compare",
    "compare_groups",
    "confusion_matrix",
    "decision_curve",
    "drift",
    "evaluate",
    "gain_curve",
    "importance",
    "lift_curve",
    "metrics",
    "pr_curve",
    "predictions",
    "roc_curve",
    "score_bands",
    "threshold_metrics",
    "tuning",
    "weak_slices",
]
