"""`expected_metrics`: metrics before the labels arrive."""

from collections.abc import Mapping

import polars as pl

from frametune.engine.grouping import By, Span, as_list
from frametune.engine.request import Estimates, Request
from frametune.engine.task import TableTask
from frametune.errors import FrametuneError
from frametune.evaluation.defaults import default_metrics
from frametune.evaluation.measuring import measure
from frametune.metrics.binding import Plan
from frametune.metrics.catalogue import Family, Metrics
from frametune.metrics.columns import Column
from frametune.sources import Data


def expected_metrics(
    data: Data,
    score: Estimates,
    *,
    probability: Column | None = None,
    metrics: Metrics | None = None,
    threshold: float | None = None,
    top: float | None = None,
    top_n: int | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
) -> pl.DataFrame:
    """`metric value n` without a truth: each row is a positive with weight `probability`, and a negative with the rest.

    This assumes that the probabilities are still calibrated, in every group. It follows a change in who is scored, and
    cannot see a change in how the outcome depends on the inputs. The other arguments are those of `evaluate`.

    Args:
        probability: The calibrated chance of the event, such as `calibration.expr("score")`. By default, the score.

    >>> expected_metrics(pl.DataFrame({"prob": [0.9, 0.6, 0.1]}), "prob", metrics="precision").rows()
    [('precision', 0.75, 3)]
    """
    scores = as_list(score)
    if not scores or any(isinstance(each, Mapping) for each in scores):
        raise FrametuneError("expected_metrics takes the score of one event. With several classes, call it for each.")
    if probability is None and len(scores) > 1:
        raise FrametuneError("Several scores must be judged by the same probabilities. Name those with probability=.")
    request = Request.of(locals() | {"truth": scores[0] if probability is None else probability, "is_expected": True})
    for entry in request.entries:
        if entry.family is Family.REGRESSION:
            raise FrametuneError(f"{entry.name} compares numbers. Choose metrics of labels or scores, such as roc_auc.")
    task = TableTask(request, reserved=["metric", "value", "n"])
    # By their own probabilities, scores are as well calibrated as can be.
    plan = Plan(
        task, request.entries or [each for each in default_metrics(task) if each.family is not Family.PROBABILITY]
    )
    results = [found.drop("n_positive", strict=False) for found in measure(plan)]
    return task.stack([(model, None, found) for model, found in zip(task.models, results, strict=True)])
