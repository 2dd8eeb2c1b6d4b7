"""`score_bands`: the decile table, or the same at given cuts."""

from collections.abc import Iterable

import polars as pl

from frametune.engine.grids import Thresholds, as_grid
from frametune.engine.grouping import By, Span
from frametune.engine.request import Request, Scores
from frametune.engine.table import GROUP, Table
from frametune.engine.task import Contest, TableTask
from frametune.evaluation.direction import advise_if_in_doubt, auc_floor
from frametune.metrics.columns import Column, ratio
from frametune.metrics.inputs import Label
from frametune.metrics.probability import check_bins
from frametune.sources import Data

_COLUMNS = ["band", "low", "high", "n", "n_positive", "predicted", "observed", "lift", "gain"]


def score_bands(
    data: Data,
    truth: Column,
    score: Scores,
    *,
    bands: int | Thresholds = 10,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
) -> pl.DataFrame:
    """`band low high n n_positive predicted observed lift gain`, from band 1, which has the highest scores.

    `low`, `high` and `predicted` are the band's lowest, highest and mean score. `observed` is its rate of positives,
    `lift` that over the group's rate, and `gain` the share of the positives in it and the bands above. With `weight`,
    `n` and `n_positive` are weights. The other arguments are those of `evaluate`.

    Args:
        bands: How many bands of equal weight each group gets. Ties are never split, so heavy ones give fewer. Or else
            a list of cuts, each of which belongs to the band above it. An empty band is then left out with its number.

    >>> scores = pl.DataFrame({"y": [1, 1, 0, 1, 0, 0], "points": [9, 8, 7, 3, 2, 1]})
    >>> score_bands(scores, "y", "points", bands=3).select("band", "low", "high", "observed", "lift").rows()
    [(1, 8.0, 9.0, 1.0, 2.0), (2, 3.0, 7.0, 0.5, 1.0), (3, 1.0, 2.0, 0.0, 0.0)]
    """
    request = Request.of(locals())
    is_listed = isinstance(bands, Iterable) and not isinstance(bands, str)
    wanted = as_grid(bands, "bands") if is_listed else check_bins(bands, "bands")  # type: ignore[arg-type]
    task = TableTask(request, reserved=_COLUMNS)
    n, positives, amount = pl.col("n"), pl.col("n_positive"), task.table.amount_type

    def bands_of(contest: Contest) -> pl.DataFrame:
        if isinstance(wanted, list):
            return in_bands(task.table, contest, len(wanted) + 1 - contest.score.thresholds_reached(wanted))
        found = in_bands(task.table, contest, task.summary.band_of(contest.score.number, wanted))
        return found.with_columns(pl.col("band").rank("dense").over(GROUP))

    def finished(found: pl.DataFrame) -> pl.DataFrame:
        reached = positives.cum_sum().over(GROUP)
        found = found.with_columns(reached=reached, total=n.sum().over(GROUP))
        every_positive = pl.col("reached").last().over(GROUP)
        return found.with_columns(
            pl.col("band").cast(pl.Int64),
            pl.col("n", "n_positive").cast(amount),
            lift=ratio(pl.col("observed") * pl.col("total"), every_positive),
            gain=ratio(pl.col("reached"), every_positive),
        ).select(GROUP, *_COLUMNS)

    contests = list(task.contests())
    found = list(map(bands_of, contests))
    result = task.stack([(each.model, each.label, finished(rows)) for each, rows in zip(contests, found, strict=True)])
    floors = [auc_floor(task, each, rows.reverse()) for each, rows in zip(contests, found, strict=True)]
    advise_if_in_doubt(task, contests, floors)
    return result


def in_bands(table: Table, contest: Contest, band: pl.Expr) -> pl.DataFrame:
    """GROUP `band low high n n_positive predicted observed` in order. A group without rows has one empty band."""
    score, weight = contest.score.number, table.weight
    sums, size = {"score": score, "n_positive": contest.event}, pl.col("n" if weight is None else "weight")
    if weight is not None:
        score = pl.when(weight > 0).then(score)
        sums = {"score": score * weight, "n_positive": contest.event * weight, "weight": weight}
    found = table.reduce(keys={"band": band}, sums=sums, largest={"high": score, "lowered": -score}).filter(size > 0)
    low = 0.0 - pl.col("lowered")
    found = found.select(
        GROUP,
        "band",
        low=low,
        high="high",
        n=size,
        n_positive="n_positive",
        predicted=(pl.col("score") / size).fill_nan(None).clip(low, pl.col("high")),
        observed=pl.col("n_positive") / size,
    )
    found = table.every_group.join(found, on=GROUP, how="left").sort(GROUP, "band")
    return found.with_columns(pl.col("n", "n_positive").fill_null(0))
