"""A model's predictions as labels, to set beside the truth's."""

from collections.abc import Mapping

import polars as pl

from frametune.engine.labelling import as_labels, plain_pair
from frametune.engine.table import Model
from frametune.engine.task import Task
from frametune.metrics.families import forecasts_of
from frametune.metrics.inputs import Input


def predicted_class(task: Task, model: Model) -> Input:
    """The estimate, or else the class with the highest score, and the first in a tie."""
    if model.estimate is not None:
        return model.estimate
    assert isinstance(model.score, Mapping)
    forecasts_of(task.summary, task.truth, model.score, None)  # refuses a class without a score
    labels = as_labels(task.truth, model.score)
    best = pl.concat_arr([score.number for score in model.score.values()]).arr.arg_max()
    return Input(best.replace_strict(range(len(labels)), labels), labels.dtype, "The highest score")


def label_pair(task: Task, model: Model) -> tuple[Input, Input, pl.Series]:
    """The truth and the prediction as labels of one type, and all the labels there can be.

    An event against the rest keeps its two labels if it has just two, and is otherwise true or false.
    """
    classes = task.classes
    is_mixed = model.estimate is not None and model.estimate.is_boolean != task.truth.is_boolean
    if (pair := plain_pair(classes)) is not None:
        classes = pl.Series(pair).cast(classes.dtype, strict=False)
    if task.positive is None and not task.has_event_score and not is_mixed:
        return task.truth, predicted_class(task, model), classes
    event, flagged = task.event, task.flagged(model)
    positive = 1 if task.positive is None else task.positive
    if len(classes) != 2 or positive not in classes.to_list():
        return event, flagged, pl.Series([False, True])
    yes, no = sorted(classes, key=lambda label: label != positive)

    def named(source: Input) -> Input:
        label = pl.when(source.expr).then(pl.lit(yes, classes.dtype)).otherwise(pl.lit(no, classes.dtype))
        return Input(label, classes.dtype, source.title)

    return named(event), named(flagged), classes
