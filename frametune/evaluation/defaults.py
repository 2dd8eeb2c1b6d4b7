"""The metrics that suit the columns, for when none are named."""

import polars as pl

from frametune.engine.task import TableTask
from frametune.errors import FrametuneError, listing
from frametune.metrics.catalogue import Entry, Family
from frametune.metrics.defaults import OF_SCORES, Kind, usual
from frametune.metrics.inputs import Input


def default_metrics(task: TableTask) -> list[Entry]:
    average = task.request.average
    if average == "none":
        return usual("per class")
    if not task.has_score:
        return usual(_for_estimates(task, average), without=OF_SCORES)
    has_labels = task.has_probabilities or task.has_class_scores or task.is_cut_stated or task.has_estimate
    suits = {
        Family.RANKING: not (task.has_class_scores and average == "micro"),
        Family.PROBABILITY: task.has_probabilities,
        Family.LABELS: has_labels,
    }
    return usual("multiclass" if task.has_class_scores else "binary", without=[f for f in suits if not suits[f]])


def _for_estimates(task: TableTask, average: str | None) -> Kind:
    truth, estimates = task.truth, [model.estimate for model in task.models if model.estimate]
    if task.positive is not None:
        return "binary"
    if average is not None:
        return "multiclass"
    if not truth.dtype.is_numeric():
        return "binary" if len(task.classes) <= 2 else "multiclass"

    def beyond(sources: list[Input], low: int) -> pl.Expr:
        return pl.any_horizontal((each.number != low) & (each.number != 1) for each in sources)

    conditions = {
        "fraction": pl.any_horizontal(each.number != each.number.floor() for each in [truth, *estimates]),
        "not_bits": beyond([truth, *estimates], 0),
        "not_signs": beyond([truth, *estimates], -1),
        "truth_not_bits": beyond([truth], 0),
    }
    found = task.table.reduce(sums=conditions).sum().row(0, named=True)
    if not (found["not_bits"] and found["not_signs"]):
        return "binary"
    if found["fraction"] and not found["truth_not_bits"]:
        raise FrametuneError(
            f"{truth.title} holds only 0 and 1, and the estimates are fractions. If they are probabilities, pass them "
            "as score=. If this is a regression, name the metrics, as in metrics=['rmse']."
        )
    if found["fraction"]:
        return "regression"
    raise FrametuneError(
        f"{truth.title} holds whole numbers, such as {listing(task.table.distinct(truth.label, 4))}, which could be "
        "counts or classes. For counts, name the metrics, as in metrics=['rmse', 'mae']. For classes, give "
        "average='macro', or the event with positive=."
    )
