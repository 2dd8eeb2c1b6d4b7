"""`threshold_metrics`: the cells, metrics and costs along a grid of thresholds."""

from collections.abc import Sequence

import polars as pl

from frametune.engine.defaults import BINARY
from frametune.engine.grids import Grid, Thresholds, as_grid
from frametune.engine.grouping import By, Span
from frametune.engine.opening import Scores, open_predictions
from frametune.engine.table import GROUP, Table
from frametune.engine.task import Task
from frametune.evaluation.cell_metrics import check_of_cells, with_metrics
from frametune.evaluation.costs import Costs, CostsByCell
from frametune.evaluation.direction import advise_if_in_doubt
from frametune.metrics.catalogue import Entry, Metrics, resolve
from frametune.metrics.cells import CELLS
from frametune.metrics.columns import Column
from frametune.metrics.inputs import Label
from frametune.sources import Data

_SAMPLE_ROWS = 200_000


def threshold_metrics(
    data: Data,
    truth: Column,
    score: Scores,
    *,
    thresholds: Thresholds | None = None,
    metrics: Metrics | None = None,
    costs: CostsByCell | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
) -> pl.DataFrame:
    """`threshold tp fp fn tn` and a column per metric, at each threshold: by default 0, 0.01 ... 1.

    `costs` maps tp, fp, fn or tn to a number or a column, and adds their total as `cost`. The other arguments
    are those of `evaluate`.

    >>> scores = pl.DataFrame({"y": [1, 0], "prob": [0.3, 0.1]})
    >>> threshold_metrics(scores, "y", "prob", thresholds=[0.1, 0.3], metrics=["precision"]).rows()
    [(0.1, 1, 1, 0, 0, 0.5), (0.3, 1, 0, 0, 1, 1.0)]
    """
    entries, priced = resolve(BINARY if metrics is None else metrics), Costs(costs)
    check_of_cells(entries)
    grid = [i / 100 for i in range(101)] if thresholds is None else as_grid(thresholds)
    shared = {"by": by, "time": time, "every": every, "weight": weight, "positive": positive}
    task = Task(open_predictions(data, truth, score=score, extras=priced.columns, reserved=CELLS, **shared))

    for contest in task.contests() if thresholds is None else ():
        advice = "the default thresholds run from 0 to 1. Give thresholds= on the scale of the scores."
        task.table.require(contest.score, contest.score.number.is_between(0, 1), advice)
    counted = Grid(task, grid, priced.of_rows(task))
    advise_if_in_doubt(task, counted.contests, [counts.auc_floor() for counts in counted.counts])
    return counted.result(lambda _contest, _groups, cells: as_result(task.table, cells, entries, priced))


def as_result(table: Table, cells: pl.DataFrame, entries: Sequence[Entry], costs: Costs) -> pl.DataFrame:
    counts = pl.col(CELLS).cast(table.amount_type)
    return (
        with_metrics(cells.lazy().select(GROUP, "threshold", counts, *costs.total), entries)
        .select(pl.exclude("cost"), *(["cost"] if costs.total else []))
        .collect()
    )


def score_grid(data: Data, score: Column, size: int) -> list[float]:
    """About `size` ascending thresholds that spread the scores evenly, from a sample of the rows."""
    predictions = open_predictions(data, score, score=score)
    rows, scores = predictions.table.rows, predictions.truth.number.alias("score")
    stride = max(1, rows.height // _SAMPLE_ROWS)
    sample = rows.pipe(lambda batch: batch.select(scores)).sample(stride).to_series()
    sample = sample.filter(sample.is_finite()).sort()
    if sample.n_unique() > size:
        sample = sample.gather([i * (len(sample) - 1) // max(1, size - 1) for i in range(size)])
    return sample.unique(maintain_order=True).to_list()
