"""`compare`: paired differences between models."""

from collections.abc import Sequence

import polars as pl

from frametune.engine.grouping import By, Span
from frametune.engine.request import Estimates, Request, Scores
from frametune.engine.table import GROUP
from frametune.errors import FrametuneError
from frametune.evaluation.measuring import measure, plan_for
from frametune.metrics.binding import Averaging
from frametune.metrics.catalogue import Metrics
from frametune.metrics.columns import Column
from frametune.metrics.inputs import Label
from frametune.sources import Data
from frametune.uncertainty.settings import check_share, check_table, prepare

_COLUMNS = ["baseline", "metric", "value", "baseline_value", "difference", "lower", "upper", "p_value", "n"]


def compare(
    data: Data,
    truth: Column,
    *,
    estimate: Estimates | None = None,
    score: Scores | None = None,
    metrics: Metrics | None = None,
    threshold: float | None = None,
    top: float | None = None,
    top_n: int | None = None,
    average: Averaging | None = None,
    labels: Sequence[Label] | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
    ci: float = 0.95,
    cluster: Column | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> pl.DataFrame:
    """Each model against the first, on the rows that all of them scored.

    The columns are `model baseline metric value baseline_value difference lower upper p_value n`. `difference` is
    the model minus the baseline, `lower` and `upper` are its interval, and the p-value is two-sided. `score` or
    `estimate` lists the models, and the other arguments are those of `evaluate`.

    >>> scores = pl.DataFrame({"y": [0, 0, 0, 1, 1, 1], "old": [1, 5, 3, 2, 4, 6], "new": [1, 2, 4, 3, 5, 6]})
    >>> found = compare(scores, "y", score=["old", "new"], metrics="roc_auc")
    >>> found.select("model", "baseline", pl.col("difference", "p_value").round(2)).rows()
    [('new', 'old', 0.22, 0.55)]
    """
    request = Request.of(locals())
    extras = prepare(request)
    check_share("ci", ci, 0.95)
    if not any(isinstance(given, list | tuple) and len(given) > 1 for given in (estimate, score)):
        raise FrametuneError(
            "compare needs two models or more, the baseline first: score=['old', 'new'] or estimate=['old', 'new']."
        )
    plan = plan_for(request, extras, reserved=["model", *_COLUMNS])
    check_table(plan, "compare")
    from frametune.uncertainty.intervals import with_intervals

    (baseline, *models), (first, *others) = plan.task.models, measure(plan)
    keys = [GROUP, *["class"] * plan.is_per_class]
    base = first.select(*keys, "metric", baseline_value="value")
    differences = [
        found.join(base, on=[*keys, "metric"], how="left", maintain_order="left").with_columns(
            baseline=pl.lit(baseline.name), difference=pl.col("value") - pl.col("baseline_value")
        )
        for found in others
    ]
    tested = with_intervals(plan, differences, ci, paired=True)
    return plan.task.stack(
        [(model, None, found[[*keys, *_COLUMNS]]) for model, found in zip(models, tested, strict=True)]
    )
