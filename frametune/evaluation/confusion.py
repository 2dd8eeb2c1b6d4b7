"""`confusion_matrix`: the rows for each pair of true and predicted label."""

import polars as pl

from frametune.engine.grouping import By, Span
from frametune.engine.limits import MOST_MATRIX_CLASSES, check_result_size, stretches
from frametune.engine.request import Estimates, Request, Scores
from frametune.engine.table import GROUP, of_groups
from frametune.engine.task import TableTask
from frametune.evaluation.advice import event_cells, warn_of_few_flagged
from frametune.metrics.columns import Column
from frametune.metrics.inputs import Label, comparable_labels
from frametune.metrics.rows import AMOUNT
from frametune.metrics.task import Model
from frametune.sources import Data


def confusion_matrix(
    data: Data,
    truth: Column,
    *,
    estimate: Estimates | None = None,
    score: Scores | None = None,
    threshold: float | None = None,
    top: float | None = None,
    top_n: int | None = None,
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
    task = TableTask(Request.of(locals()), reserved=["truth", "estimate", "n"], most_classes=MOST_MATRIX_CLASSES)
    matrices = [_Matrix(task, model) for model in task.models]
    result = pl.concat(
        task.stack([(matrix.model, None, matrix.cells(groups)) for matrix in matrices])
        for groups in stretches(task.table.size, sum(matrix.pairs.height for matrix in matrices))
    )
    if task.has_event_score and not task.is_cut_stated:
        warn_of_few_flagged(task, event_cells(task))
    return result


class _Matrix:
    def __init__(self, task: TableTask, model: Model) -> None:
        self._table, self.model = task.table, model
        truth, estimate, classes = task.label_pair(model)
        check_result_size(task.table.size, cells=len(classes) ** 2, models=len(task.models))
        if isinstance(task.truth.dtype, pl.Enum) and truth.is_text:
            classes = classes[classes.cast(task.truth.dtype, strict=False).arg_sort(nulls_last=True)]
        observed, predicted = (labels.cast(classes.dtype) for labels in comparable_labels(truth, estimate))
        self._found = task.summary.amounts_by(truth=observed, estimate=predicted).sort(GROUP)
        self.pairs = classes.to_frame("truth").join(
            classes.to_frame("estimate"), how="cross", maintain_order="left_right"
        )

    def cells(self, groups: range) -> pl.DataFrame:
        return (
            of_groups(self._table.every_group, groups)
            .join(self.pairs, how="cross", maintain_order="left_right")
            .join(of_groups(self._found, groups), on=[GROUP, "truth", "estimate"], how="left", maintain_order="left")
            .select(pl.exclude(AMOUNT), n=pl.col(AMOUNT).fill_null(0).cast(self._table.amount_type))
        )
