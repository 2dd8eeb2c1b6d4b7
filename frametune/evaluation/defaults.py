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

    def fractional(source: Input) -> pl.Expr:
        return source.number != source.number.floor()

    def beyond(source: Input, low: int) -> pl.Expr:
        return (source.number != low) & (source.number != 1)

    found = _anywhere(
        task,
        fraction=pl.any_horizontal(map(fractional, [truth, *estimates])),
        truth_beyond_bits=beyond(truth, 0),
        truth_beyond_signs=beyond(truth, -1),
        estimate_beyond_bits=pl.any_horizontal(beyond(estimate, 0) for estimate in estimates),
        estimate_beyond_signs=pl.any_horizontal(beyond(estimate, -1) for estimate in estimates),
    )
    if any(not found[f"truth_beyond_{pair}"] and not found[f"estimate_beyond_{pair}"] for pair in ("bits", "signs")):
        return "binary"
    if found["fraction"] and not found["truth_beyond_bits"]:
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


def _anywhere(task: TableTask, **conditions: pl.Expr) -> dict[str, bool]:
    found = task.table.reduce(sums=conditions)
    return {name: bool(found[name].sum()) for name in conditions}
