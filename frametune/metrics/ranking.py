"""Metrics for how well scores order the rows. Only the order of the scores matters."""

import polars as pl

from frametune.metrics.columns import ratio
from frametune.metrics.define import SIGNED_UNIT, ranking_metric
from frametune.metrics.sweep import Sweep


def _given_negatives(sweep: Sweep, x: pl.Expr) -> pl.Expr:
    return pl.when(sweep.negatives > 0).then(x)


def area(sweep: Sweep) -> pl.Expr:
    beaten = sweep.negatives - (sweep.fp + sweep.fp_above) / 2
    return sweep.mean(ratio(beaten, sweep.negatives))


@ranking_metric(averages=("macro", "weighted", "hand_till"), area_scale=1)
def roc_auc(sweep: Sweep) -> pl.Expr:
    """Area under the ROC curve: the chance that a positive outscores a negative, with a tie counted as half.

    Null when the truth has one class. With a score per class, `average` is "macro" (the default) or "weighted",
    one against the rest, or "hand_till", by pairs. SQL: ``ft_roc_auc(truth, score)``.

    >>> pl.DataFrame({"y": [1, 0, 1, 0], "prob": [0.7, 0.7, 0.7, 0.2]}).select(roc_auc("y", "prob")).item()
    0.75
    """
    return area(sweep)


@ranking_metric()
def pr_auc(sweep: Sweep) -> pl.Expr:
    """Area under the precision-recall curve, by trapezoids from (recall 0, precision 1).

    Null when the truth has one class. SQL: ``ft_pr_auc(truth, score)``.
    """
    before = ratio(sweep.tp_above, sweep.tp_above + sweep.fp_above).fill_null(1)
    return sweep.mean(_given_negatives(sweep, (before + sweep.tp / (sweep.tp + sweep.fp)) / 2))


@ranking_metric()
def average_precision(sweep: Sweep) -> pl.Expr:
    """Mean, over the positives, of the precision at each one's score.

    Null when the truth has one class. SQL: ``ft_average_precision(truth, score)``.
    """
    return sweep.mean(_given_negatives(sweep, sweep.tp / (sweep.tp + sweep.fp)))


@ranking_metric(SIGNED_UNIT, area_scale=2)
def gini(sweep: Sweep) -> pl.Expr:
    """Gini coefficient, or accuracy ratio: 2 AUC - 1.

    Null when the truth has one class. SQL: ``ft_gini(truth, score)``.
    """
    return 2 * area(sweep) - 1


@ranking_metric()
def ks(sweep: Sweep) -> pl.Expr:
    """Kolmogorov-Smirnov statistic: the widest gap between the true and false positive rates.

    Null when the truth has one class. SQL: ``ft_ks(truth, score)``.
    """
    ahead = sweep.tp / sweep.positives - ratio(sweep.fp, sweep.negatives)
    behind = ratio(sweep.fp_above, sweep.negatives) - sweep.tp_above / sweep.positives
    return sweep.largest(pl.max_horizontal(ahead, behind))
