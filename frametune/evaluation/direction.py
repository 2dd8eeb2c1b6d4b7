"""The advice for a score that runs the wrong way, as credit points do."""

from collections.abc import Sequence
from statistics import NormalDist

import polars as pl

from frametune.engine.grids import LOW_AUC, least_auc
from frametune.engine.table import GROUP
from frametune.engine.task import Contest, TableTask
from frametune.errors import AdviceWarning, warn
from frametune.metrics.columns import ratio
from frametune.metrics.ranking import area

_FALSE_ALARMS = 0.005


class Direction:
    """Made before the rows are read, so that the AUC shares the passes and the sort of any ranking metric."""

    def __init__(self, task: TableTask, contests: Sequence[Contest]) -> None:
        self._task, self._contests = task, contests
        self._asked = [
            {
                "auc": area(task.summary.sweep(each.event, each.score.number)),
                "positives": _effective_rows(task, each.event),
                "negatives": _effective_rows(task, ~each.event),
            }
            for each in contests
        ]

    def advise(self) -> None:
        found = [self._task.summary.collect(**asked) for asked in self._asked]
        for contest, low in zip(self._contests, _clearly_low(found), strict=True):
            if low.height:
                size, name = self._task.table.size, contest.model.name
                whose = "" if contest.label is None else f" of class {contest.label!r}"
                whose += "" if name is None else f" for {name!r}"
                where = f" in {low.height:,} of {size:,} groups" if size > 1 else ""
                warn(
                    f"roc_auc{whose} is clearly below 0.5{where} ({low['auc'][0]:.3f}), so higher scores go with "
                    "negatives. Check positive=, or whether the score is that of the other class. If lower means more "
                    "likely, as with credit points, negate the score.",
                    AdviceWarning,
                )
                return


def advise_if_in_doubt(task: TableTask, contests: Sequence[Contest], floors: Sequence[pl.DataFrame]) -> None:
    """Sorts the scores only if `floors` leave it open: for each contest's groups, a lower bound of the `auc`, and
    the rows that are `positives` and `negatives`.
    """
    if any(low.height for low in _clearly_low(floors)):
        Direction(task, contests).advise()


def auc_floor(task: TableTask, contest: Contest, rising: pl.DataFrame) -> pl.DataFrame:
    """One of those floors, from GROUP and the `n` and `n_positive` of rising stretches of scores."""
    positive, rows = pl.col("n_positive"), task.summary.sum(contest.event)
    found = rising.group_by(GROUP).agg(auc=least_auc(positive, pl.col("n") - positive))
    return found.join(task.summary.collect(positives=rows, negatives=pl.col("n") - rows), on=GROUP)


def _clearly_low(found: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """By Mann and Whitney's test, with the chance of a false alarm shared among all the AUCs of the call."""
    if not any((each["auc"] < LOW_AUC).any() for each in found):
        return [each.clear() for each in found]
    auc, positives, negatives = pl.col("auc"), pl.col("positives"), pl.col("negatives")
    z = (auc - 0.5) / ((positives + negatives + 1) / (12 * positives * negatives)).sqrt()
    bar = NormalDist().inv_cdf(_FALSE_ALARMS / max(1, sum(each["auc"].count() for each in found)))
    return [each.filter(auc < LOW_AUC, z < bar) for each in found]


def _effective_rows(task: TableTask, chosen: pl.Expr) -> pl.Expr:
    """Kish's number, since a few heavy rows move an AUC as far by chance as a few rows would."""
    total, weight = task.summary.total(chosen), task.table.weight
    return total if weight is None else ratio(total**2, task.summary.total(chosen * weight))
