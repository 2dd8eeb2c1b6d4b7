"""The metrics that suit the columns, for when none are named."""

from collections.abc import Mapping

import polars as pl

from frametune.engine.task import Task
from frametune.errors import FrametuneError, listing
from frametune.metrics.catalogue import Entry, resolve
from frametune.metrics.inputs import Input

REGRESSION = ["rmse", "mae", "r2"]
BINARY = ["accuracy", "sensitivity", "specificity", "precision", "f1"]
MULTICLASS = ["accuracy", "balanced_accuracy", "precision", "recall", "f1"]
PER_CLASS = ["precision", "recall", "specificity", "f1"]


def default_metrics(task: Task, average: str | None) -> list[Entry]:
    if average == "none":
        return resolve(PER_CLASS)
    if not task.has_score:
        return resolve(_for_estimates(task, average))
    probabilities = ["log_loss", "brier"] if _are_probabilities(task) else []
    if task.has_class_scores:
        return resolve([*([] if average == "micro" else ["roc_auc"]), *probabilities, *MULTICLASS])
    has_labels = probabilities or task.is_cut_stated or task.has_estimate
    return resolve(["roc_auc", "average_precision", *probabilities, *(BINARY if has_labels else [])])


def _are_probabilities(task: Task) -> bool:
    given = [task.score_of(model) for model in task.models]
    scores = [score for each in given for score in (each.values() if isinstance(each, Mapping) else [each])]
    return not _anywhere(task, outside=pl.any_horizontal(~score.number.is_between(0, 1) for score in scores))["outside"]


def _for_estimates(task: Task, average: str | None) -> list[str]:
    truth, estimates = task.truth, [model.estimate for model in task.models if model.estimate]
    if task.positive is not None:
        return BINARY
    if average is not None:
        return MULTICLASS
    if not truth.dtype.is_numeric():
        return BINARY if len(task.classes) <= 2 else MULTICLASS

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
        return BINARY
    if found["fraction"] and not found["truth_beyond_bits"]:
        raise FrametuneError(
            f"{truth.title} holds only 0 and 1, and the estimates are fractions. If they are probabilities, pass them "
            "as score=. If this is a regression, name the metrics, as in metrics=['rmse']."
        )
    if found["fraction"]:
        return REGRESSION
    raise FrametuneError(
        f"{truth.title} holds whole numbers, such as {listing(task.table.distinct(truth.label, 4))}, which could be "
        "counts or classes. For counts, name the metrics, as in metrics=['rmse', 'mae']. For classes, give "
        "average='macro', or the event with positive=."
    )


def _anywhere(task: Task, **conditions: pl.Expr) -> dict[str, bool]:
    found = task.table.reduce(sums=conditions)
    return {name: bool(found[name].sum()) for name in conditions}
