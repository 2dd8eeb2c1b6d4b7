"""The confusion cells at chosen thresholds, at every score, and at the two ends."""

import math
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import polars as pl

from frametune.analysis.cuts import COSTS, Outside, cut_at_every_score, scored
from frametune.analysis.limits import check_result_size
from frametune.analysis.ranges import descend
from frametune.analysis.table import GROUP, with_group
from frametune.analysis.task import Contest, Task
from frametune.analysis.thinning import crowded_groups, kept_points
from frametune.errors import FrametuneError
from frametune.metrics.cells import CELLS
from frametune.metrics.inputs import check_option

Thresholds: TypeAlias = Iterable[float]


def as_grid(thresholds: Thresholds) -> list[float]:
    """Ascending and distinct."""
    if isinstance(thresholds, str) or not isinstance(thresholds, Iterable):
        raise FrametuneError(f"thresholds lists the scores to cut at, as in thresholds=[0.2, 0.5], not {thresholds!r}.")
    grid = set()
    for threshold in thresholds:
        grid.add(check_option("Each of thresholds", threshold, infinite=True) + 0.0)  # -0.0 is 0.0
    if not grid:
        raise FrametuneError("thresholds is empty. Give at least one, or leave it out.")
    return sorted(grid)


def cells_on_grid(
    task: Task, contest: Contest, grid: list[float], costs: Mapping[str, pl.Expr] | None = None
) -> pl.DataFrame:
    """GROUP, `threshold`, the cells and the costs, from the highest threshold down.

    One pass counts the rows between each threshold and the next. Those counts are then swept as weighted rows.
    """
    table, costs = task.table, costs or {}
    check_result_size(table.size, len(grid), "thresholds")
    slot = contest.score.thresholds_reached(grid) * 2 + contest.event
    weight = {} if table.weight is None else {"weight": table.weight}
    counts = table.reduce(keys={"slot": slot}, sums={**weight, **costs}).select(
        GROUP,
        *costs,
        score=(pl.col("slot") // 2).cast(pl.Float64),
        event=pl.col("slot") % 2 == 1,
        weight=pl.col("weight" if weight else "n").cast(pl.Float64),
    )
    every_threshold = pl.select(score=pl.int_range(1, len(grid) + 1).cast(pl.Float64), event=False)
    filled = pl.concat([counts, table.every_group.join(every_threshold, how="cross")], how="diagonal")
    cuts = (
        cut_at_every_score(filled.with_columns(pl.col("weight", *costs).fill_null(0)))
        .filter(pl.col("score") > 0)
        .collect()
    )
    thresholds = pl.Series("threshold", grid).gather(cuts["score"].cast(pl.Int64) - 1)
    return cuts.select(GROUP, thresholds, *CELLS, *costs)


def cells_at_scores(task: Task, contest: Contest) -> pl.DataFrame:
    """As `cells_on_grid`, with each of a group's distinct scores as a threshold. On Spark, `thinning` sets a cap."""
    crowded = crowded_groups(task.table, contest.score.number)
    by, kept = task.table.by, kept_points(crowded) if crowded else pl.lit(True)

    def cells(rows: pl.DataFrame, outside: Outside | None) -> pl.DataFrame:
        cuts = cut_at_every_score(rows, outside).select(*by, pl.col("score").alias("threshold"), *CELLS)
        return with_group(cuts.collect(engine="in-memory")).filter(kept)

    return descend(task.table, scored(contest.event, contest.score.number, task.table.weight), cells).filter(kept)


def cells_at_end(
    task: Task, contest: Contest, *, flagged: bool, costs: Mapping[str, pl.Expr] | None = None
) -> pl.DataFrame:
    """As `cells_on_grid`, with every row flagged (threshold -inf) or none (inf)."""
    summary, none = task.summary, pl.lit(0.0)
    filled = {"tp": contest.event, "fp": ~contest.event} if flagged else {"fn": contest.event, "tn": ~contest.event}
    cells = {cell: summary.total(filled[cell]) if cell in filled else none for cell in CELLS}
    paid = {
        name: summary.sum(costs[name] * filled[cell]) if cell in filled else none
        for cell, name in COSTS.items()
        if costs and name in costs
    }
    return summary.collect(threshold=pl.lit(-math.inf if flagged else math.inf), **cells, **paid)
