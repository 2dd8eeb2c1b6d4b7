"""The confusion cells at chosen thresholds, at every score, and at the two ends."""

import math
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import TypeAlias

import polars as pl

from frametune.engine.cuts import COSTS, Outside, amounts, cut_at_every_score, scored
from frametune.engine.limits import check_result_size, stretches
from frametune.engine.ranges import descend
from frametune.engine.table import GROUP, of_groups, with_group
from frametune.engine.task import Contest, TableTask
from frametune.engine.thinning import crowded_groups, kept_points
from frametune.errors import FrametuneError
from frametune.metrics.cells import CELLS
from frametune.metrics.columns import ratio
from frametune.metrics.inputs import check_option

Thresholds: TypeAlias = Iterable[float]
LOW_AUC = 0.45
"""Below this, a score may run the wrong way."""
_FLAGGED = ("tp", "fp")


def as_grid(thresholds: Thresholds, name: str = "thresholds") -> list[float]:
    """Ascending and distinct."""
    if isinstance(thresholds, str) or not isinstance(thresholds, Iterable):
        raise FrametuneError(f"{name} lists the scores to cut at, as in {name}=[0.2, 0.5], not {thresholds!r}.")
    if isinstance(thresholds, Sized):
        check_result_size(1, **{name: len(thresholds)})
    grid = {check_option(f"Each of {name}", each, infinite=True) + 0.0 for each in thresholds}  # -0.0 is 0.0
    if not grid:
        raise FrametuneError(f"{name} is empty. Give at least one, or leave it out.")
    return sorted(grid)


def least_auc(positive: pl.Expr, negative: pl.Expr) -> pl.Expr:
    """From each class's weight in rising stretches of scores, which shows the order of all pairs but those in one."""
    every_pair = positive.sum() * negative.sum()
    least = ratio((positive * (negative.cum_sum() - negative)).sum(), every_pair)
    likely = least + ratio((positive * negative).sum(), every_pair) / 2
    # A score that clearly works in these stretches is not worth a sort, however few they are.
    return pl.when(likely > 1 - LOW_AUC).then(likely).otherwise(least)


class Counts:
    """One pass counts the rows between each threshold and the next. The cells are running sums of those counts."""

    def __init__(self, task: TableTask, contest: Contest, grid: list[float], costs: Mapping[str, pl.Expr]) -> None:
        table, self._grid, self._costs = task.table, pl.Series("threshold", grid), list(costs)
        weight = {} if table.weight is None else {"weight": table.weight}
        slot = contest.score.thresholds_reached(grid) * 2 + contest.event
        found = table.reduce(keys={"slot": slot}, sums={**weight, **costs}).with_columns(
            slot=pl.col("slot") // 2,
            event=pl.col("slot") % 2 == 1,
            weight=pl.col("weight" if weight else "n").cast(pl.Float64),
        )
        added = {**amounts(found.columns), "n": pl.col("n"), "n_positive": pl.col("n") * pl.col("event")}
        # Sorted by one number, the two classes of a slot are neighbours, which are far quicker to add up.
        place = pl.col(GROUP).cast(pl.Int64) * (len(grid) + 1) + pl.col("slot")
        ordered = found.select(GROUP, "slot", place=place, **added).sort("place")
        sums = ordered.group_by("place", maintain_order=True).agg(pl.first(GROUP, "slot"), pl.sum(*added))
        self._counts = sums.drop("place")

    def cells(self, groups: range) -> pl.DataFrame:
        """GROUP, `threshold`, the cells and the costs, from the lowest threshold up."""
        counts, size = of_groups(self._counts, groups), len(self._grid)
        first, slot = (counts[GROUP].cast(pl.Int64) - groups.start) * size, counts["slot"]
        place = pl.int_range(len(groups) * size, eager=True)

        def spread(name: str, cell: str) -> pl.Series:
            """The counts, each at the last threshold that flags it or the first that does not."""
            chosen, at = (slot > 0, first + slot - 1) if cell in _FLAGGED else (slot < size, first + slot)
            return pl.zeros(len(place), pl.Float64, eager=True).scatter(at.filter(chosen), counts[name].filter(chosen))

        sums = [(cell, "positive" if cell in ("tp", "fn") else "negative", cell) for cell in CELLS]
        sums += [(name, name, cell) for cell, name in COSTS.items() if name in self._costs]
        group = (place // size + groups.start).cast(pl.UInt32).alias(GROUP).set_sorted()
        columns = [spread(name, cell).alias(column) for column, name, cell in sums]
        # Each side is summed from its own end, so that an empty cell is exactly zero.
        return pl.DataFrame([group, self._grid.gather(place % size), *columns]).with_columns(
            pl.col(column).cum_sum(reverse=cell in _FLAGGED).over(GROUP) for column, _, cell in sums
        )

    def auc_floor(self) -> pl.DataFrame:
        """For `advise_if_in_doubt`."""
        return self._counts.group_by(GROUP).agg(
            auc=least_auc(pl.col("positive"), pl.col("negative")),
            positives=pl.sum("n_positive").cast(pl.Float64),
            negatives=pl.sum("n") - pl.sum("n_positive"),
        )


class ThresholdGrid:
    """The counts of every model and class, from which a result is made a stretch of groups at a time."""

    def __init__(self, task: TableTask, grid: list[float], costs: Mapping[str, pl.Expr] | None = None) -> None:
        self._task, self._size, self.contests = task, len(grid), list(task.contests())
        classes = len(self.contests) // len(task.models)
        check_result_size(task.table.size, thresholds=len(grid), models=len(task.models), classes=classes)
        self.counts = [Counts(task, contest, grid, costs or {}) for contest in self.contests]

    def result(self, rows: Callable[[Contest, range, pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        """`rows` gets the cells of some groups."""
        task, counted = self._task, list(zip(self.contests, self.counts, strict=True))
        parts = (
            task.stack([(each.model, each.label, rows(each, groups, counts.cells(groups))) for each, counts in some])
            for groups in stretches(task.table.size, self._size * len(counted))
            # One group may be most of the result, and its lines need no sorting together.
            for some in ([counted] if len(groups) > 1 else ([line] for line in counted))
        )
        return pl.concat(parts, how="vertical_relaxed")


def cells_at_scores(task: TableTask, contest: Contest) -> pl.DataFrame:
    """GROUP, `threshold` and the cells at each distinct score, highest first. On Spark, `thinning` sets a cap."""
    crowded = crowded_groups(task.table, contest.score.number)
    by, kept = task.table.by, kept_points(crowded) if crowded else pl.lit(True)

    def cells(rows: pl.DataFrame, outside: Outside | None) -> pl.DataFrame:
        cuts = cut_at_every_score(rows, outside).select(*by, pl.col("score").alias("threshold"), *CELLS)
        return with_group(cuts.collect(engine="in-memory")).filter(kept)

    return descend(task.table, scored(contest.event, contest.score.number, task.table.weight), cells).filter(kept)


def cells_at_end(
    task: TableTask, contest: Contest, *, flagged: bool, costs: Mapping[str, pl.Expr] | None = None
) -> pl.DataFrame:
    """As `Counts.cells`, with every row flagged (threshold -inf) or none (inf)."""
    summary, none = task.summary, pl.lit(0.0)
    filled = {"tp": contest.event, "fp": ~contest.event} if flagged else {"fn": contest.event, "tn": ~contest.event}
    cells = {cell: summary.total(filled[cell]) if cell in filled else none for cell in CELLS}
    paid = {
        name: summary.sum(costs[name] * filled[cell]) if cell in filled else none
        for cell, name in COSTS.items()
        if costs and name in costs
    }
    return summary.collect(threshold=pl.lit(-math.inf if flagged else math.inf), **cells, **paid)
