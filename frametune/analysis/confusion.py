"""`confusion_matrix`: the rows for each pair of true and predicted label."""

import polars as pl

from frametune.analysis.advice import event_cells, warn_of_few_flagged
from frametune.analysis.classes import label_pair
from frametune.analysis.grouping import By, Span
from frametune.analysis.limits import MOST_MATRIX_CLASSES, check_result_size
from frametune.analysis.opening import Estimates, Scores, open_predictions
from frametune.analysis.table import GROUP, Model
from frametune.analysis.task import Task
from frametune.metrics.columns import Column
from frametune.metrics.inputs import Label, comparable_labels
from frametune.metrics.rows import AMOUNT
from frametune.sources import Data


def confusion_matrix(
    data: Data,
    truth: Column,
    *,
    estimate: Estimates | None = None,
    score: Scores | None = None,
    threshold: float | None = None,
    top: float | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
) -> pl.DataFrame:
    """`truth estimate n` for every pair of labels, empty cells included. With `weight`, `n` is the cell's weight.

    One of several labels against the rest (`positive=`) is shown as true and false. The arguments are those of
    `evaluate`.

    >>> confusion_matrix(pl.DataFrame({"y": [0, 1, 1], "prob": [0.2, 0.4, 0.9]}), "y", score="prob").rows()
    [(0, 0, 1), (0, 1, 0), (1, 0, 1), (1, 1, 1)]
    """
    predictions = open_predictions(
        data,
        truth,
        estimate=estimate,
        score=score,
        positive=positive,
        weight=weight,
        by=by,
        time=time,
        every=every,
        reserved=["truth", "estimate", "n"],
    )
    task = Task(predictions, threshold=threshold, top=top, most_classes=MOST_MATRIX_CLASSES)
    result = task.stack([(model, None, _cells(task, model)) for model in task.models])
    if task.has_event_score and not task.is_cut_stated:
        warn_of_few_flagged(task, event_cells(task))
    return result


def _cells(task: Task, model: Model) -> pl.DataFrame:
    truth, estimate, classes = label_pair(task, model)
    check_result_size(task.table.size * len(task.models), len(classes) ** 2, "cells")
    if isinstance(task.truth.dtype, pl.Enum) and truth.is_text:
        classes = classes[classes.cast(task.truth.dtype, strict=False).arg_sort(nulls_last=True)]
    observed, predicted = (labels.cast(classes.dtype) for labels in comparable_labels(truth, estimate))
    found = task.summary.amounts_by(truth=observed, estimate=predicted)
    return (
        task.table.every_group.join(classes.to_frame("truth"), how="cross", maintain_order="left_right")
        .join(classes.to_frame("estimate"), how="cross", maintain_order="left_right")
        .join(found, on=[GROUP, "truth", "estimate"], how="left", maintain_order="left")
        .select(pl.exclude(AMOUNT), n=pl.col(AMOUNT).fill_null(0).cast(task.table.amount_type))
    )
