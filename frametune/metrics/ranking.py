"""Metrics for how well scores order the rows. Only the order of the scores matters."""

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.columns import ratio
from frametune.metrics.define import SIGNED_UNIT, ranking_metric
from frametune.metrics.inputs import check_option
from frametune.metrics.sweep import Sweep


def _given_negatives(sweep: Sweep, x: pl.Expr) -> pl.Expr:
    return pl.when(sweep.negatives > 0).then(x)


def area(sweep: Sweep) -> pl.Expr:
    beaten = sweep.negatives - (sweep.fp + sweep.fp_above) / 2
    return sweep.mean(ratio(beaten, sweep.negatives))


def _partial_area(sweep: Sweep, max_fpr: float) -> pl.Expr:
    """McClish's standardisation. A positive is found gradually, as the negatives that tie with it are passed."""
    if not 0 < (limit := check_option("max_fpr", max_fpr)) <= 1:
        raise FrametuneError(f"max_fpr must be a rate above 0 and at most 1, such as 0.05, not {max_fpr!r}.")
    start, end = ratio(sweep.fp_above, sweep.negatives), ratio(sweep.fp, sweep.negatives)
    within = end.clip(upper_bound=limit) - start.clip(upper_bound=limit)
    found = (limit - end).clip(0) + ratio(within**2, 2 * (end - start)).fill_null(0)
    return (1 + (sweep.mean(found) / limit - limit / 2) / (1 - limit / 2)) / 2


@ranking_metric(averages=("macro", "weighted", "hand_till"), area_scale=1)
def roc_auc(sweep: Sweep, *, max_fpr: float | None = None) -> pl.Expr:
    """Area under the ROC curve: the chance that a positive outscores a negative, with a tie counted as half.

    Null when the truth has one class. With a score per class, `average` is "macro" (the default) or "weighted",
    one against the rest, or "hand_till", by pairs. With `max_fpr`, the area up to that false positive rate, scaled so
    that chance is 0.5 and a perfect score 1. SQL: ``ft_roc_auc(truth, score)``.

    >>> pl.DataFrame({"y": [1, 0, 1, 0], "prob": [0.7, 0.7, 0.7, 0.2]}).select(roc_auc("y", "prob")).item()
    0.75
    """
    return area(sweep) if max_fpr is None else _partial_area(sweep, max_fpr)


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
