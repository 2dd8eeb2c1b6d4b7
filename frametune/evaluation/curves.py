"""ROC, precision-recall, gain, calibration and decision curves.

Each takes `data, truth, score` and the arguments `by time every weight positive` of `evaluate`. With a score per
class there is a curve for each class against the rest. On Spark, a group with over 10,000 distinct scores keeps at
most 10,000 of its points, each of them exact.
"""

import math
from collections.abc import Callable

import polars as pl

from frametune.engine.grids import ThresholdGrid, Thresholds, as_grid, cells_at_end, cells_at_scores
from frametune.engine.grouping import By, Span
from frametune.engine.request import Request, Scores
from frametune.engine.table import GROUP
from frametune.engine.task import Contest, TableTask
from frametune.errors import FrametuneError
from frametune.evaluation.bands import in_bands
from frametune.evaluation.cell_metrics import of_cells
from frametune.metrics.catalogue import CATALOGUE
from frametune.metrics.cells import named_cells
from frametune.metrics.columns import Column, ratio
from frametune.metrics.inputs import Label
from frametune.metrics.probability import Binning, bin_of
from frametune.sources import Data


def roc_curve(
    data: Data,
    truth: Column,
    score: Scores,
    *,
    thresholds: Thresholds | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
) -> pl.DataFrame:
    """`threshold sensitivity specificity` at every distinct score, or at `thresholds`, from -inf to inf.

    >>> roc_curve(pl.DataFrame({"y": [0, 1], "prob": [0.2, 0.9]}), "y", "prob").rows()
    [(-inf, 1.0, 0.0), (0.2, 1.0, 0.0), (0.9, 1.0, 1.0), (inf, 0.0, 1.0)]
    """

    def points(cells: pl.DataFrame, everybody: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        cells = pl.concat([cells.filter(pl.col("threshold") > -math.inf), everybody()]).reverse()
        return cells.select(GROUP, "threshold", _rate("sensitivity"), _rate("specificity"))

    return _swept(Request.of(locals()), points, thresholds)


def pr_curve(
    data: Data,
    truth: Column,
    score: Scores,
    *,
    thresholds: Thresholds | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
) -> pl.DataFrame:
    """`threshold recall precision` from the highest score down, after a first row of (inf, 0, 1) by convention."""

    def points(cells: pl.DataFrame, _: object) -> pl.DataFrame:
        is_opening = pl.int_range(pl.len()) <= pl.max(GROUP) - pl.min(GROUP)
        precision = pl.when(is_opening).then(1.0).otherwise(_rate("precision"))
        return cells.select(GROUP, "threshold", _rate("recall"), precision=precision)

    return _swept(Request.of(locals()), points, thresholds)


def gain_curve(
    data: Data,
    truth: Column,
    score: Scores,
    *,
    thresholds: Thresholds | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
) -> pl.DataFrame:
    """`threshold share gain lift`: flagging this `share` of the rows finds `gain` of the positives."""

    def points(cells: pl.DataFrame, _: object) -> pl.DataFrame:
        rates = {"share": _rate("detection_prevalence"), "gain": _rate("recall"), "lift": _rate("lift")}
        return cells.select(GROUP, "threshold", **rates)

    return _swept(Request.of(locals()), points, thresholds)


def calibration_curve(
    data: Data,
    truth: Column,
    score: Scores,
    *,
    bins: int = 10,
    binning: Binning = "width",
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
) -> pl.DataFrame:
    """`bin_start bin_end predicted observed n`: the mean probability and the rate of events in each bin.

    Bins are of equal width or, with `binning="quantile"`, the bands of `score_bands`, each from its lowest score to its
    highest. Empty bins are left out. With `weight`, `n` is the bin's weight.
    """
    return calibration(TableTask(Request.of(locals())), bins, binning)


def calibration(task: TableTask, bins: int = 10, binning: Binning = "width") -> pl.DataFrame:
    def points(contest: Contest) -> pl.DataFrame:
        _require_probabilities(task, contest)
        found = in_bands(task.table, contest, bin_of(task.summary, contest.score, bins, binning))
        if binning == "width":
            edges = pl.Series([i / bins for i in range(bins + 1)])
            found = found.with_columns(low=edges.gather(found["band"]), high=edges.gather(found["band"] + 1))
        ends, n = {"low": "bin_start", "high": "bin_end"}, pl.col("n").cast(task.table.amount_type)
        return found.sort("low").select(GROUP, *ends, "predicted", "observed", n).rename(ends)

    return task.stack([(contest.model, contest.label, points(contest)) for contest in task.contests()])


def decision_curve(
    data: Data,
    truth: Column,
    score: Scores,
    *,
    thresholds: Thresholds | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
) -> pl.DataFrame:
    """`threshold net_benefit treat_all treat_none`, by default at 0.01 ... 0.99.

    Net benefit is (TP - FP * threshold / (1 - threshold)) / n: of acting on the flagged rows, on all and on none.
    """
    request = Request.of(locals())
    grid = [i / 100 for i in range(1, 100)] if thresholds is None else as_grid(thresholds)
    if grid[0] < 0 or grid[-1] >= 1:
        raise FrametuneError("The thresholds of a decision curve are probabilities: at least 0, and below 1.")
    cells, threshold = named_cells(), pl.col("threshold")

    def benefit(helped: pl.Expr, harmed: pl.Expr) -> pl.Expr:
        return ratio(helped - harmed * threshold / (1 - threshold), cells.total)

    task = TableTask(request)
    for contest in task.contests():
        _require_probabilities(task, contest)
    benefits = {
        "net_benefit": benefit(cells.tp, cells.fp),
        "treat_all": benefit(cells.tp + cells.fn, cells.fp + cells.tn),
        "treat_none": pl.lit(0.0),
    }
    return ThresholdGrid(task, grid).result(lambda _contest, _groups, found: found.select(GROUP, threshold, **benefits))


def _swept(
    request: Request,
    points: Callable[[pl.DataFrame, Callable[[], pl.DataFrame]], pl.DataFrame],
    thresholds: Thresholds | None,
) -> pl.DataFrame:
    """`points` gets a row for each group with nobody flagged, followed by the cells from the highest threshold down.
    It may ask for the rows with everybody flagged too.
    """
    grid = None if thresholds is None else as_grid(thresholds)
    task = TableTask(request)

    def curve(contest: Contest, groups: range, falling: pl.DataFrame) -> pl.DataFrame:
        def end(*, flagged: bool) -> pl.DataFrame:
            return cells_at_end(task, contest, flagged=flagged)[groups.start : groups.stop]

        return points(pl.concat([end(flagged=False), falling]), lambda: end(flagged=True))

    if grid is None:
        groups = range(task.table.size)
        for contest in task.contests():
            cells_at_end(task, contest, flagged=False)  # in the pass that checks the rows
        return task.stack([(c.model, c.label, curve(c, groups, cells_at_scores(task, c))) for c in task.contests()])
    repeats_nobody = (pl.col("threshold") == math.inf) & (pl.col("tp") + pl.col("fp") == 0)
    return ThresholdGrid(task, grid).result(
        lambda c, groups, cells: curve(c, groups, cells.filter(~repeats_nobody).reverse())
    )


def _rate(name: str) -> pl.Expr:
    return of_cells(CATALOGUE[name])


def _require_probabilities(task: TableTask, contest: Contest) -> None:
    advice = "probabilities lie between 0 and 1. Convert the scores, or use roc_curve, which takes any."
    task.table.require(contest.score, contest.score.number.is_between(0, 1), advice)
