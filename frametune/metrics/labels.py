"""Metrics for predicted labels, or for scores cut at a threshold."""

import polars as pl

from frametune.metrics.cells import Cells
from frametune.metrics.columns import ratio
from frametune.metrics.define import NON_NEGATIVE, SIGNED_UNIT, label_metric
from frametune.metrics.inputs import check_option


def positives(cells: Cells) -> pl.Expr:
    return cells.tp + cells.fn


def negatives(cells: Cells) -> pl.Expr:
    return cells.tn + cells.fp


def _recall(cells: Cells) -> pl.Expr:
    return ratio(cells.tp, positives(cells))


def _precision(cells: Cells) -> pl.Expr:
    return ratio(cells.tp, cells.tp + cells.fp)


def _beyond_chance(cells: Cells) -> pl.Expr:
    return cells.tp * cells.tn - cells.fp * cells.fn


@label_metric(any_labels=True, share_of=lambda cells: cells.total, is_hit_rate=True)
def accuracy(cells: Cells) -> pl.Expr:
    """Share of the rows that were predicted right.

    Null when there are no rows. SQL: ``ft_accuracy(truth, estimate)``.

    >>> pl.DataFrame({"y": ["a", "b"], "pred": ["a", "c"]}).select(accuracy("y", "pred")).item()
    0.5
    """
    return ratio(cells.sum_over_classes(lambda c: c.tp), cells.sum_over_classes(lambda c: c.tp + c.fn))


@label_metric(any_labels=True)
def balanced_accuracy(cells: Cells) -> pl.Expr:
    """Mean recall of the classes that occur in the truth.

    Null when there are no rows. SQL: ``ft_balanced_accuracy(truth, estimate)``.
    """
    classes = cells.sum_over_classes(lambda c: (c.tp + c.fn).sign())
    return ratio(cells.sum_over_classes(lambda c: _recall(c).fill_null(0)), classes)


@label_metric(share_of=positives)
def sensitivity(cells: Cells) -> pl.Expr:
    """Share of the positives that were predicted positive: TP / (TP + FN).

    Null when there are no positives. SQL: ``ft_sensitivity(truth, estimate)``.
    """
    return _recall(cells)


@label_metric(share_of=positives)
def recall(cells: Cells) -> pl.Expr:
    """Another name for sensitivity: TP / (TP + FN).

    Null when there are no positives. SQL: ``ft_recall(truth, estimate)``.
    """
    return _recall(cells)


@label_metric(share_of=negatives)
def specificity(cells: Cells) -> pl.Expr:
    """Share of the negatives that were predicted negative: TN / (TN + FP).

    Null when there are no negatives. SQL: ``ft_specificity(truth, estimate)``.

    >>> pl.DataFrame({"y": [0, 0, 1], "pred": [0, 1, 1]}).select(specificity("y", "pred")).item()
    0.5
    """
    return ratio(cells.tn, cells.tn + cells.fp)


@label_metric(share_of=lambda cells: cells.tp + cells.fp)
def precision(cells: Cells) -> pl.Expr:
    """Share of the predicted positives that are positive: TP / (TP + FP).

    Null when no row is predicted positive. SQL: ``ft_precision(truth, estimate)``.
    """
    return _precision(cells)


@label_metric(share_of=lambda cells: cells.tn + cells.fn)
def npv(cells: Cells) -> pl.Expr:
    """Negative predictive value, the share of the predicted negatives that are negative: TN / (TN + FN).

    Null when no row is predicted negative. SQL: ``ft_npv(truth, estimate)``.
    """
    return ratio(cells.tn, cells.tn + cells.fn)


@label_metric("lower", share_of=negatives)
def false_positive_rate(cells: Cells) -> pl.Expr:
    """Share of the negatives that were predicted positive: FP / (FP + TN).

    Null when there are no negatives. SQL: ``ft_false_positive_rate(truth, estimate)``.
    """
    return ratio(cells.fp, cells.fp + cells.tn)


@label_metric("lower", share_of=positives)
def false_negative_rate(cells: Cells) -> pl.Expr:
    """Share of the positives that were predicted negative: FN / (FN + TP).

    Null when there are no positives. SQL: ``ft_false_negative_rate(truth, estimate)``.
    """
    return ratio(cells.fn, cells.fn + cells.tp)


@label_metric()
def f1(cells: Cells) -> pl.Expr:
    """Harmonic mean of precision and recall: 2 TP / (2 TP + FP + FN).

    Null when no row is positive or predicted positive. SQL: ``ft_f1(truth, estimate)``.

    >>> scores = pl.DataFrame({"y": ["no", "yes", "no", "no"], "prob": [0.1, 0.9, 0.6, 0.5]})
    >>> scores.select(f1("y", "prob", positive="yes", threshold=0.5)).item()
    0.5
    """
    return ratio(2 * cells.tp, 2 * cells.tp + cells.fp + cells.fn)


@label_metric()
def f_beta(cells: Cells, *, beta: float = 1.0) -> pl.Expr:
    """F score with recall `beta` times as important as precision: (1 + β²) TP / ((1 + β²) TP + β² FN + FP).

    Null when no row is positive or predicted positive. SQL: ``ft_f_beta(truth, estimate, beta := 1)``.
    """
    beta = check_option("beta", beta, above=0)
    hits = (1 + beta**2) * cells.tp
    return ratio(hits, hits + beta**2 * cells.fn + cells.fp)


@label_metric(bounds=SIGNED_UNIT, any_labels=True)
def mcc(cells: Cells) -> pl.Expr:
    """Matthews' correlation between the true and the predicted labels.

    Null when the truth or the estimate has one class. SQL: ``ft_mcc(truth, estimate)``.
    """
    predicted = cells.sum_over_classes(lambda c: (c.tp + c.fp) * (c.fn + c.tn))
    observed = cells.sum_over_classes(lambda c: (c.tp + c.fn) * (c.fp + c.tn))
    return ratio(cells.sum_over_classes(_beyond_chance), (predicted * observed).sqrt())


@label_metric(bounds=SIGNED_UNIT, any_labels=True)
def kappa(cells: Cells) -> pl.Expr:
    """Cohen's kappa: (accuracy - chance) / (1 - chance), where chance follows from the shares of the labels.

    Null when truth and estimate are all the same one class. SQL: ``ft_kappa(truth, estimate)``.
    """
    chance_errors = cells.sum_over_classes(lambda c: (c.tp + c.fn) * (c.fn + c.tn))
    return ratio(cells.sum_over_classes(_beyond_chance), chance_errors)


@label_metric(bounds=SIGNED_UNIT)
def j_index(cells: Cells) -> pl.Expr:
    """Youden's J: sensitivity + specificity - 1.

    Null when the truth has one class. SQL: ``ft_j_index(truth, estimate)``.
    """
    return _recall(cells) - ratio(cells.fp, cells.fp + cells.tn)


@label_metric(bounds=SIGNED_UNIT)
def markedness(cells: Cells) -> pl.Expr:
    """Precision + negative predictive value - 1.

    Null when the estimate has one class. SQL: ``ft_markedness(truth, estimate)``.
    """
    return _precision(cells) - ratio(cells.fn, cells.fn + cells.tn)


@label_metric(None, share_of=lambda cells: cells.total)
def detection_prevalence(cells: Cells) -> pl.Expr:
    """Share of the rows that were predicted positive: (TP + FP) / all.

    Null when there are no rows. SQL: ``ft_detection_prevalence(truth, estimate)``.
    """
    return ratio(cells.tp + cells.fp, cells.total)


@label_metric(bounds=NON_NEGATIVE)
def lift(cells: Cells) -> pl.Expr:
    """How many times more common positives are among the flagged rows: precision / prevalence.

    Null when no row is positive, or none is predicted positive. SQL: ``ft_lift(truth, estimate)``.
    """
    return ratio(_precision(cells) * cells.total, cells.tp + cells.fn)
