"""`best_threshold`: the best of all distinct scores, for a metric, a cost or a capacity."""

import math
from collections.abc import Mapping
from typing import TypeAlias

import polars as pl

from frametune.engine.cuts import Outside, cut_at_every_score, scored
from frametune.engine.grids import cells_at_end
from frametune.engine.grouping import By, Span
from frametune.engine.ranges import descend
from frametune.engine.request import Request, Scores
from frametune.engine.table import GROUP, reduce_by, with_group
from frametune.engine.task import Contest, TableTask
from frametune.engine.top import SLACK, check_tops, top_n_threshold, within_top
from frametune.errors import FrametuneError, warn
from frametune.evaluation.cell_metrics import check_of_cells, shown, with_metrics
from frametune.evaluation.costs import Costs, CostsByCell
from frametune.evaluation.direction import advise_if_in_doubt
from frametune.evaluation.thresholds import as_result
from frametune.metrics.catalogue import Entry, Metric, Metrics, resolve
from frametune.metrics.cells import CELLS
from frametune.metrics.columns import Column, ratio
from frametune.metrics.inputs import Label, check_option
from frametune.sources import Data

Bounds: TypeAlias = Mapping[str, float]
_PAIRS = (pl.col("tp") - pl.col("tp_above")) * (pl.col("tn") + (pl.col("fp") - pl.col("fp_above")) / 2)
"""The pairs that a cut's own positives win against the negatives, with a tie counted as half."""


def best_threshold(
    data: Data,
    truth: Column,
    score: Scores,
    *,
    maximize: str | Metric | None = None,
    costs: CostsByCell | None = None,
    top: float | None = None,
    top_n: int | None = None,
    at_least: Bounds | None = None,
    at_most: Bounds | None = None,
    metrics: Metrics | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
) -> pl.DataFrame:
    """The row of `threshold_metrics` at each group's best threshold, out of every distinct score and inf (nobody).

    Of equally good thresholds the highest wins, which flags the fewest rows. A group in which none meets the
    bounds gets a row of nulls, and a warning says so.

    Args:
        maximize: A metric of labels, such as "f1".
        costs: In its place, minimise the cost: maps tp, fp, fn or tn to a number or a column.
        top: Flag at most this share of each group. Alone, it flags as many as fit.
        top_n: Likewise, at most this many rows, whatever their weights.
        at_least: Bounds on metrics, such as `{"precision": 0.9}`.
        at_most: Likewise, such as `{"false_positive_rate": 0.01}`.
        metrics: The metrics to show, beside those named in the other arguments.

    >>> scores = pl.DataFrame({"y": [1, 0, 1, 0, 0], "prob": [0.9, 0.8, 0.6, 0.3, 0.1]})
    >>> best_threshold(scores, "y", "prob", maximize="f1", metrics=["f1"]).rows()
    [(0.6, 2, 1, 0, 2, 0.8)]
    """
    request = Request.of(locals() | {"top": None, "top_n": None})  # Here they bound the search, and cut no score.
    search = _ThresholdSearch(maximize, Costs(costs), top, top_n, at_least, at_most, shown(request))
    task = TableTask(request, extras=search.costs.columns, reserved=CELLS)
    contests = list(task.contests())
    rows, areas = zip(*(search.run(task, contest) for contest in contests), strict=True)
    result = task.stack([(each.model, each.label, found) for each, found in zip(contests, rows, strict=True)])
    advise_if_in_doubt(task, contests, areas)
    if missing := result["threshold"].null_count():
        cause = "meets the bounds" if at_least or at_most or (top, top_n) != (None, None) else "gives a defined value"
        where = f" in {missing:,} of {result.height:,} rows of the result" if result.height > 1 else ""
        warn(f"No threshold {cause}{where}, so the row is null. threshold_metrics shows what can be reached.")
    return result


class _ThresholdSearch:
    def __init__(
        self,
        maximize: str | Metric | None,
        costs: Costs,
        top: float | None,
        top_n: int | None,
        at_least: Bounds | None,
        at_most: Bounds | None,
        entries: list[Entry],
    ) -> None:
        if maximize is not None and costs.total:
            raise FrametuneError("maximize and costs are two different goals. Give one of them.")
        if maximize is None and not costs.total and top is None and top_n is None:
            raise FrametuneError("Say what makes a threshold best: maximize='f1', costs={'fp': 1, 'fn': 5} or top=0.1.")
        if maximize is not None and not isinstance(maximize, str | Metric):
            raise FrametuneError(f"maximize takes one metric, such as 'f1', not {maximize!r}.")
        check_tops(top, top_n)
        self.costs, self._top_n = costs, top_n
        self._allowed = [] if top is None else [within_top(top)]
        self._shown = {entry.name: entry for entry in entries}
        self._used: list[str] = []
        # Rounded, so that the last digits do not decide between equally good thresholds.
        if maximize is not None:
            self._goal = self._use(maximize).round(12)
        else:
            self._goal = -costs.total[0].round_sig_figs(12) if costs.total else -pl.col("threshold")
        for option, bounds, sign in (("at_least", at_least, 1), ("at_most", at_most, -1)):
            if not isinstance(bounds or {}, Mapping):
                raise FrametuneError(f"{option} maps metrics to bounds, as in {option}={{'precision': 0.9}}.")
            for name, bound in (bounds or {}).items():
                limit = check_option(f"{option}[{name!r}]", bound)
                self._allowed.append(sign * (self._use(name) - limit) >= -SLACK)
        check_of_cells(list(self._shown.values()))

    def _use(self, metric: str | Metric) -> pl.Expr:
        [entry] = [self._shown[metric]] if isinstance(metric, str) and metric in self._shown else resolve(metric)
        self._shown[entry.name] = entry
        self._used.append(entry.name)
        return pl.col(entry.name)

    def run(self, task: TableTask, contest: Contest) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Each group's best row, and its AUC, which the same sort gives."""
        table, costs = task.table, self.costs.of_rows(task)
        positives = task.summary.sum(contest.event)
        highest = task.summary.largest(contest.score.number)
        nobody = cells_at_end(task, contest, flagged=False, costs=costs)
        # No threshold leaves out a score of inf, and a group without rows has no threshold at all.
        nobody = nobody.filter(task.summary.collect(highest=highest)["highest"] < math.inf)
        totals = {"positives": pl.col("tp") + pl.col("fn"), "negatives": pl.col("fp") + pl.col("tn")}
        columns = ["threshold", *CELLS, *costs]
        fits = pl.lit(True)
        if self._top_n is not None:
            fits = pl.col("threshold") >= top_n_threshold(table, contest.score.number, self._top_n)
        by = table.by  # `best_in_range` is sent to Spark's executors, where the table cannot go.

        def best_in_range(rows: pl.DataFrame, outside: Outside | None) -> pl.DataFrame:
            swept = cut_at_every_score(rows, outside).rename({"score": "threshold"})
            cuts = swept.select(*by, *columns, "positives", "negatives", pairs=_PAIRS).collect(engine="in-memory")
            pairs = reduce_by(cuts.lazy(), by, [pl.sum("pairs")]).collect(engine="in-memory")
            return with_group(pl.concat([self._best_of(cuts.lazy().filter(fits), by, columns), pairs], how="diagonal"))

        found = descend(table, scored(contest.event, contest.score.number, table.weight) | costs, best_in_range)
        rivals = pl.concat([nobody, found.drop_nulls("threshold").drop("pairs")], how="diagonal")
        best = self._best_of(rivals.sort("threshold", descending=True).with_columns(**totals).lazy(), [GROUP], columns)
        pairs = table.spread(found.group_by(GROUP).agg(pl.sum("pairs")))["pairs"]
        every_pair = task.summary.total(contest.event) * task.summary.total(~contest.event)
        sizes = {"positives": positives, "negatives": pl.col("n") - positives}
        areas = task.summary.collect(auc=ratio(pl.lit(pairs), every_pair), **sizes)
        return table.spread(as_result(table, best, list(self._shown.values()), self.costs)), areas

    def _best_of(self, cuts: pl.LazyFrame, by: list[str], columns: list[str]) -> pl.DataFrame:
        """`cuts` go from the highest threshold down, so the first of the best is the one to keep."""
        judged = with_metrics(cuts, [self._shown[name] for name in dict.fromkeys(self._used)])
        allowed = judged.filter(*self._allowed, self._goal.is_not_null())
        goal = pl.col("goal")
        best = allowed.select(*by, *columns, goal=self._goal).filter(
            goal == (goal.max().over(by) if by else goal.max())
        )
        first = best.unique(by, keep="first", maintain_order=True) if by else best.head(1)
        return first.drop("goal").collect(engine="in-memory")
