"""Warnings about results that are right but easily misread. Each is given at most once per call."""

from collections.abc import Iterator, Sequence

import polars as pl

from frametune.engine.task import TablePlan, TableTask
from frametune.engine.top import SLACK
from frametune.errors import AdviceWarning, warn
from frametune.evaluation.direction import Direction
from frametune.metrics.binding import Measure
from frametune.metrics.catalogue import Family
from frametune.metrics.cells import Cells, binary_cells
from frametune.metrics.inputs import Input, comparable_labels
from frametune.metrics.rows import AMOUNT

_FEW_FLAGGED = 0.1
"""Flagged rows, as a share of the positives."""


class Advice:
    """Made before the rows are read, so that what it needs is gathered along with the metrics."""

    def __init__(self, plan: TablePlan, measures: Sequence[Measure], *, with_direction: bool) -> None:
        self._task = plan.task
        plain = [each for each in measures if not each.entry.keywords]
        self._accuracies = [each for each in plain if each.entry.is_hit_rate]
        # A ranking metric sorts the scores anyway, and then their direction comes free.
        is_free = any(entry.family is Family.RANKING and not entry.keywords for entry in plan.entries)
        contests = plan.task.contests() if is_free or (with_direction and plan.task.has_score) else ()
        chosen = [each for each in contests if each.label is None or not plan.labels or each.label in plan.labels]
        self._direction = Direction(plan.task, chosen)
        self._cells: dict[str | None, Cells] = {}
        if plan.is_binary and any("threshold" not in entry.keywords for entry in plan.of_labels):
            self._cells = event_cells(plan.task)

    def give(self) -> None:
        _first(map(self._no_better_than_guessing, self._accuracies))
        warn_of_few_flagged(self._task, self._cells)
        self._direction.advise()

    def _no_better_than_guessing(self, accuracy: Measure) -> str | None:
        summary = self._task.summary
        if cells := self._cells.get(accuracy.model.name):
            right, *classes = _totals(self._task, cells.tp + cells.tn, cells.tp + cells.fn, cells.fp + cells.tn)
        else:
            assert isinstance(accuracy.prediction, Input)
            truth, estimate = comparable_labels(accuracy.truth, accuracy.prediction)
            pairs = (
                summary.collect(pairs=summary.tally(truth=truth, estimate=estimate))["pairs"].explode().struct.unnest()
            )
            right = float(pairs.filter(pl.col("truth") == pl.col("estimate"))[AMOUNT].sum())
            classes = pairs.group_by("truth").agg(pl.col(AMOUNT).sum())[AMOUNT].to_list()
        common, total = max(classes, default=0), sum(classes)
        if common == total or right > common * (1 + SLACK):
            return None
        return (
            f"The accuracy{_of(accuracy.model.name)}, {right / total:.3f}, is no better than always guessing the most "
            f"common class ({common / total:.3f}). Judge it by balanced_accuracy, mcc or average_precision instead."
        )


def event_cells(task: TableTask) -> dict[str | None, Cells]:
    return {model.name: binary_cells(task.summary, task.event.expr, task.flagged(model).expr) for model in task.models}


def warn_of_few_flagged(task: TableTask, cells: dict[str | None, Cells]) -> None:
    def few_flagged(name: str | None, of: Cells) -> str | None:
        flagged, positives, total = _totals(task, of.tp + of.fp, of.tp + of.fn, of.total)
        if not positives or flagged > _FEW_FLAGGED * positives:
            return None
        return (
            f"The default threshold of 0.5 flags {flagged / total:.2%} of the rows{_of(name)}, though "
            f"{positives / total:.2%} are positive. Give threshold= or top=; best_threshold helps to choose."
        )

    if not task.is_cut_stated and not task.has_estimate:
        _first(few_flagged(*item) for item in cells.items())


def _totals(task: TableTask, *values: pl.Expr) -> tuple[float, ...]:
    return task.summary.collect(*(value.alias(str(i)) for i, value in enumerate(values))).sum().row(0)[1:]


def _first(messages: Iterator[str | None]) -> None:
    if message := next(filter(None, messages), None):
        warn(message, AdviceWarning)


def _of(model: str | None) -> str:
    return "" if model is None else f" for {model!r}"
