"""`threshold_metrics`: the cells, metrics and costs along a grid of thresholds."""

from collections.abc import Sequence

import polars as pl

from frametune.engine.grids import ThresholdGrid, Thresholds, as_grid
from frametune.engine.grouping import By, Span
from frametune.engine.request import Request, Scores
from frametune.engine.table import GROUP, Table
from frametune.engine.task import TableTask
from frametune.evaluation.cell_metrics import check_of_cells, shown, with_metrics
from frametune.evaluation.costs import Costs, CostsByCell
from frametune.evaluation.direction import advise_if_in_doubt
from frametune.metrics.catalogue import Entry, Metrics
from frametune.metrics.cells import CELLS
from frametune.metrics.columns import Column
from frametune.metrics.inputs import Label
from frametune.sources import Data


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
    request = Request.of(locals())
    entries, priced = shown(request), Costs(costs)
    check_of_cells(entries)
    grid = [i / 100 for i in range(101)] if thresholds is None else as_grid(thresholds)
    task = TableTask(request, extras=priced.columns, reserved=CELLS)

    for contest in task.contests() if thresholds is None else ():
        advice = "the default thresholds run from 0 to 1. Give thresholds= on the scale of the scores."
        task.table.require(contest.score, contest.score.number.is_between(0, 1), advice)
    counted = ThresholdGrid(task, grid, priced.of_rows(task))
    advise_if_in_doubt(task, counted.contests, [counts.auc_floor() for counts in counted.counts])
    return counted.result(lambda _contest, _groups, cells: as_result(task.table, cells, entries, priced))


def as_result(table: Table, cells: pl.DataFrame, entries: Sequence[Entry], costs: Costs) -> pl.DataFrame:
    counts = pl.col(CELLS).cast(table.amount_type)
    return (
        with_metrics(cells.lazy().select(GROUP, "threshold", counts, *costs.total), entries)
        .select(pl.exclude("cost"), *(["cost"] if costs.total else []))
        .collect()
    )
