"""`evaluate`: metrics as a table."""

from collections.abc import Mapping, Sequence

import polars as pl

from frametune.engine.grouping import By, Span
from frametune.engine.limits import stretches
from frametune.engine.request import Estimates, Request, Scores
from frametune.engine.table import GROUP
from frametune.engine.task import TablePlan, TableTask, check_size
from frametune.errors import FrametuneError
from frametune.evaluation.advice import Advice
from frametune.evaluation.cell_metrics import of_cells
from frametune.evaluation.defaults import default_metrics
from frametune.metrics.binding import Averaging, Measure, Plan
from frametune.metrics.catalogue import Family, Metrics
from frametune.metrics.cells import class_cells
from frametune.metrics.columns import Column
from frametune.metrics.inputs import Label, comparable_labels
from frametune.metrics.task import Model
from frametune.sources import Data
from frametune.uncertainty.settings import check_resampling, check_share, check_table, prepare


def evaluate(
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
    ci: float | None = None,
    cluster: Column | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> pl.DataFrame:
    """Metrics of predictions, a row for each group, model and metric: `metric value n`, and `n_positive` if binary.

    Args:
        data: A Polars, pandas, Arrow or Spark table, a DuckDB relation, or a path or glob.
        truth: The observed number or label.
        estimate: The predicted number or label. A list means several models.
        score: Larger means more likely `positive`; for several classes, `{label: column}`. A list means several models.
        metrics: Names, or `Metric`s. By default, a short set that suits the columns.
        threshold: A score from this up is predicted positive. 0.5 for scores from 0 to 1.
        top: In place of a threshold, flag the highest scores, at most this share of each group.
        top_n: Or at most this many rows of each group, whatever their weights.
        average: "macro" (the default with over two labels), "weighted", "micro", "hand_till", or "none" for each class.
        labels: The classes that the average covers. By default, those seen in the group.
        by: Columns or expressions to group by.
        time: A column of dates. It also orders the rows for `mase`.
        every: Groups the dates into periods this long, such as "1mo".
        weight: Case weights. Whole weights equal repeated rows.
        positive: The label of interest. Boolean, 0/1 and -1/+1 need none.
        ci: The level of a confidence interval, such as 0.95. It adds `lower upper`, null if a group is too small.
        cluster: Rows with the same value here, such as a customer's, are not independent and are resampled together.
        resamples: For the intervals that need a bootstrap.
        seed: The same seed gives the same intervals, in any order of the rows.

    >>> scores = pl.DataFrame({"y": [1, 0, 1, 0], "prob": [0.7, 0.7, 0.7, 0.2]})
    >>> evaluate(scores, "y", score="prob", metrics=["roc_auc", "recall"]).rows()
    [('roc_auc', 0.75, 4, 2), ('recall', 1.0, 4, 2)]
    """
    return evaluated(planned(Request.of(locals())))


def planned(request: Request) -> TablePlan:
    extras = {}
    check_resampling(request)
    if request.ci is not None:
        extras = prepare(request)
        check_share("ci", request.ci, 0.95)
    elif request.cluster is not None:
        raise FrametuneError("cluster= changes only the intervals. Ask for them too, as in ci=0.95.")
    plan = plan_for(request, extras, reserved=["metric", "value", "n"])
    if request.ci is not None:
        check_table(plan, "evaluate with ci=")
    return plan


def evaluated(plan: TablePlan, *, with_direction: bool = False) -> pl.DataFrame:
    """`with_direction` gives advice on reversed scores even if no metric sorts them."""
    results = measure(plan, with_direction=with_direction)
    if (level := plan.task.request.ci) is not None:
        from frametune.uncertainty.intervals import with_intervals

        results = with_intervals(plan, results, level)
    return plan.task.stack([(model, None, found) for model, found in zip(plan.task.models, results, strict=True)])


def plan_for(request: Request, extras: Mapping[str, Column], reserved: Sequence[str]) -> TablePlan:
    task = TableTask(request, extras=extras, reserved=reserved)
    return Plan(task, request.entries or default_metrics(task), request.average, request.labels)


def measure(plan: TablePlan, *, with_direction: bool = False) -> list[pl.DataFrame]:
    """For each model: GROUP, `class` if per class, `metric value n`, and `n_positive` if binary."""
    task, summary = plan.task, plan.task.summary
    if plan.lists_every_class:
        check_size(plan)
    # Metrics of labels are read off one table of cells for all classes, not computed class by class.
    entries = [entry for entry in plan.entries if not (plan.is_per_class and entry.family is Family.LABELS)]
    measures = [list(plan.measures(model, entries)) for model in task.models]
    values = [[each.over(summary) for each in of_model] for of_model in measures]
    counts = {"n": pl.col("n"), **({"n_positive": summary.count(task.event.expr)} if plan.is_binary else {})}
    advice = Advice(plan, [each for of_model in measures for each in of_model], with_direction=with_direction)

    results = []
    for model, of_model, of_values in zip(task.models, measures, values, strict=True):
        wide = summary.collect(
            *(value.cast(pl.Float64).alias(f"value_{i}") for i, value in enumerate(of_values)), **counts
        )
        found = _long(of_model, wide, task)
        if plan.is_per_class:
            found = _with_label_metrics(plan, model, found)
        rows = pl.concat(found)
        results.append(rows.hstack(wide[list(counts)][rows[GROUP]]))
    advice.give()
    return results


def _long(measures: list[Measure], wide: pl.DataFrame, task: TableTask) -> list[pl.DataFrame]:
    return [
        wide.select(GROUP, *task.class_column(each.label), metric=pl.lit(each.entry.name), value=f"value_{i}")
        for i, each in enumerate(measures)
    ]


def _with_label_metrics(plan: TablePlan, model: Model, others: list[pl.DataFrame]) -> list[pl.DataFrame]:
    place = pl.col("metric").cast(pl.Enum([entry.name for entry in plan.entries]))

    def in_order(groups: range, *of_labels: pl.DataFrame) -> pl.DataFrame:
        found = [*(each[groups.start : groups.stop] for each in others), *of_labels]
        return pl.concat(found, how="vertical_relaxed").sort(GROUP, "class", place)

    if not plan.of_labels:
        return [in_order(groups) for groups in stretches(plan.task.table.size, len(others))]
    summary, (truth, estimate, classes) = plan.task.summary, plan.task.label_pair(model)
    for label in plan.labels or ():
        truth.equals(label)  # refuses a label of another type
    seen = summary.collect(cells=class_cells(summary, *comparable_labels(truth, estimate)), total=summary.total())

    def of_stretch(groups: range) -> pl.DataFrame:
        own = slice(groups.start, groups.stop)
        cells = seen[own].drop("total").explode("cells", empty_as_null=True).unnest("cells")
        if plan.lists_every_class:
            cells = _for_every_class(cells, seen[own].drop("cells"), plan.classes)
        named = [pl.col(GROUP), pl.col("class").cast(classes.dtype)]
        found = [cells.select(*named, metric=pl.lit(entry.name), value=of_cells(entry)) for entry in plan.of_labels]
        return in_order(groups, *found)

    if not plan.lists_every_class:
        return [of_stretch(range(seen.height))]
    return [of_stretch(groups) for groups in stretches(seen.height, len(plan.classes))]


def _for_every_class(seen: pl.DataFrame, totals: pl.DataFrame, classes: list[Label]) -> pl.DataFrame:
    """Where a class does not occur, every row is a true negative."""
    listed = pl.Series("class", classes, strict=False).cast(seen["class"].dtype, strict=False).drop_nulls().unique()
    return (
        totals.join(listed.to_frame(), how="cross")
        .join(seen, on=[GROUP, "class"], how="left")
        .with_columns(pl.col("tp", "fp", "fn").fill_null(0), pl.col("tn").fill_null(pl.col("total")))
    )
