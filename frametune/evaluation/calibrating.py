"""`calibrate`: learning how often each score comes true."""

import math
from typing import Literal

import numpy as np
import polars as pl

from frametune.engine.cuts import Outside, in_key_order, scored, sorted_keys
from frametune.engine.ranges import descend
from frametune.engine.request import Request, Score
from frametune.engine.table import GROUP, Table, with_group
from frametune.engine.task import Contest, TableTask
from frametune.errors import FrametuneError, unknown
from frametune.evaluation.calibration import Calibration, log_odds
from frametune.evaluation.direction import advise_if_in_doubt, auc_floor
from frametune.metrics.columns import Column
from frametune.metrics.inputs import Label
from frametune.sources import Data

_MOST_PASSES = 200
_SETTLED = 1e-7
"""What is left of a gradient, as a share of its terms. The last step of Newton's method squares it."""
_ROUNDING = 1e-11
"""A rise in the log loss, as a share of it, that may be rounding alone."""


def calibrate(
    data: Data,
    truth: Column,
    score: Score,
    *,
    method: Literal["isotonic", "sigmoid"] = "isotonic",
    weight: Column | None = None,
    positive: Label = None,
) -> Calibration:
    """Learn a map from the score to the chance of the event, on rows that the model was not fitted on.

    "isotonic" is the rising line that fits best, straight between its points and level beyond its ends. "sigmoid",
    which suits few positives, is an unpenalised logistic regression on the score's log-odds or, if any score lies
    outside [0, 1], on the score itself.

    >>> scores = pl.DataFrame({"y": [0, 1, 0, 1], "points": [10, 20, 30, 40]})
    >>> scores.select(calibrate(scores, "y", "points").expr("points")).to_series().to_list()
    [0.0, 0.5, 0.5, 1.0]
    """
    request = Request.of(locals())
    if method not in ("isotonic", "sigmoid"):
        raise unknown("method", method, ["isotonic", "sigmoid"])
    task = TableTask(request)
    if len(task.models) > 1 or task.has_class_scores:
        raise FrametuneError("calibrate takes one score. Call it for each model, or for each class with positive=.")
    [contest] = task.contests()
    advice = "a calibration needs finite scores. Clip them, or filter those rows out."
    task.table.require(contest.score, contest.score.number.abs() < 1e300, advice)
    classes = {"positives": contest.event, "negatives": ~contest.event}
    totals = task.summary.collect(**{name: task.summary.total(chosen) for name, chosen in classes.items()})
    if lacking := [name for name in classes if not totals[name].item()]:
        rows = "" if weight is None else " with a weight above 0"
        raise FrametuneError(
            f"{task.truth.title} has no {lacking[0]}{rows}, and a calibration is learned from both classes. "
            "Check positive=, or use more rows."
        )
    return _isotonic(task, contest) if method == "isotonic" else _sigmoid(task, contest)


def _isotonic(task: TableTask, contest: Contest) -> Calibration:
    """What is pooled within a range of scores is pooled in the whole too, so the ranges' blocks suffice."""
    table = task.table
    found = descend(table, scored(contest.event, contest.score.number, table.weight), _blocks_of)
    blocks = _pooled(*found.sort("high", descending=True).drop(GROUP).to_numpy().T)
    blocks = blocks.reverse().with_columns(rate=(pl.col("n_positive") / pl.col("n")).cum_max())
    advise_if_in_doubt(task, [contest], [auc_floor(task, contest, with_group(blocks))])
    points = {end + 0.0: rate for *ends, rate in blocks.select("low", "high", "rate").iter_rows() for end in ends}
    return Calibration("isotonic", tuple(points.items()))


def _blocks_of(rows: pl.DataFrame, _: Outside | None) -> pl.DataFrame:
    if "weight" in rows.columns:
        rows = in_key_order(rows, sorted_keys(rows))
    else:  # Bare numbers sort several times faster than rows.
        yes, no = (rows.filter(event=each).select(pl.col("score").sort(), event=each) for each in (True, False))
        rows = yes.merge_sorted(no, "score").reverse()
    score, event = rows["score"].to_numpy(), rows["event"].to_numpy()
    # Neighbours of one class end in one block anyway, so each run of them is pooled here, unless a tie is near.
    is_new, is_cut = np.ones((2, rows.height + 1), bool)
    is_new[1:-1], is_cut[1:-1] = score[1:] != score[:-1], event[1:] != event[:-1]
    is_cut[1:-1] |= ~(is_new[2:] & is_new[:-2])
    edges = np.flatnonzero(is_new & is_cut)
    starts, weight = edges[:-1], rows["weight"].to_numpy() if "weight" in rows.columns else np.ones(rows.height)
    sums = (np.add.reduceat(each, starts) for each in (weight * event, weight))
    return _pooled(score[starts], score[edges[1:] - 1], *sums)


def _pooled(high: np.ndarray, low: np.ndarray, positive: np.ndarray, weight: np.ndarray) -> pl.DataFrame:
    """Stretches of scores from the highest down, merged until their rates of positives fall throughout."""
    from scipy.optimize import isotonic_regression

    edges = isotonic_regression(positive / weight, weights=weight, increasing=False).blocks if len(high) else [0]
    starts, ends = np.array(edges[:-1], int), np.array(edges[1:], int) - 1
    sums = {"n_positive": np.add.reduceat(positive, starts), "n": np.add.reduceat(weight, starts)}
    return pl.DataFrame({"high": high[starts], "low": low[ends], **sums})


def _sigmoid(task: TableTask, contest: Contest) -> Calibration:
    summary, event, score = task.summary, contest.event, contest.score.number
    ends = summary.collect(high=summary.largest(score), low=-summary.largest(-score))
    of_log_odds = ends["low"].item() >= 0 and ends["high"].item() <= 1
    x = log_odds(score) if of_log_odds else score

    def overlap(name: str, chosen: pl.Expr) -> dict[str, pl.Expr]:
        """The lowest score outside one class, and how far the highest within it lies above that."""
        start = -summary.largest(pl.when(~chosen).then(-x))
        return {name: summary.largest(pl.when(chosen).then(x)) - start, f"{name}_start": start}

    found = summary.collect(**overlap("up", event), **overlap("down", ~event), rate=summary.mean(event))
    _, up, up_start, down, down_start, rate = found.row()
    level = math.log(rate / (1 - rate))
    if up == down == 0:
        return Calibration("sigmoid", intercept=level, slope=0.0, of_log_odds=of_log_odds)
    if min(up, down) <= 0:
        raise FrametuneError(
            f"{contest.score.title} separates the classes perfectly, so a steeper sigmoid always fits better. "
            "Calibrate on rows that the model was not fitted on, or give method='isotonic'."
        )
    # Measured from where the classes meet: one far score would carry a mean away, and the others' digits with it.
    width, start = min((up, up_start), (down, down_start))
    middle = start + width / 2
    intercept, slope = _logistic(task.table, event, (x - middle) / width, level)
    slope /= width
    return Calibration("sigmoid", intercept=intercept - slope * middle, slope=slope, of_log_odds=of_log_odds)


def _logistic(table: Table, event: pl.Expr, x: pl.Expr, level: float) -> tuple[float, float]:
    """The intercept and slope by Newton's method, with one pass over the rows for each step."""
    sign, weight = 1 - 2 * event.cast(pl.Float64), pl.lit(1.0) if table.weight is None else table.weight
    x, wrong, odds = x.alias("x"), pl.col("wrong"), pl.col("odds")
    missed = pl.when(wrong > 0).then(1.0).otherwise(odds) / (1 + odds)
    curve = odds / (1 + odds) / (1 + odds)
    terms = [wrong.clip(0) + odds.log1p(), sign * missed, sign * missed * pl.col("x"), curve]
    terms += [curve * pl.col("x"), curve * pl.col("x") * pl.col("x"), missed, missed * pl.col("x").abs()]

    def measure(at: np.ndarray) -> np.ndarray:
        def sums(rows: pl.LazyFrame) -> pl.LazyFrame:
            rows = rows.filter(weight > 0).with_columns(x).with_columns(wrong=sign * (at[0] + at[1] * pl.col("x")))
            rows = rows.with_columns(odds=(-wrong.abs()).exp())
            return rows.select((term * weight).sum().alias(str(i)) for i, term in enumerate(terms))

        return np.array(table.rows.reduce(sums, pl.LazyFrame.sum).row())

    best, least, step = np.array([level, 0.0]), math.inf, np.zeros(2)
    for _ in range(_MOST_PASSES):
        loss, by_level, by_slope, a, b, c, level_terms, slope_terms = measure(best + step).tolist()
        if not loss <= least * (1 + _ROUNDING):
            step /= 2
            continue
        best, least = best + step, loss
        if not (a > 0 and 0 < (spread := c - b * (b / a)) < math.inf):
            break
        turn = (by_level * (b / a) - by_slope) / spread
        step = np.array([-by_level / a - turn * (b / a), turn])
        # The loss is no guide: while a far score holds the slope back, it hardly falls.
        if abs(by_level) <= _SETTLED * level_terms and abs(by_slope) <= _SETTLED * slope_terms:
            return float(best[0] + step[0]), float(best[1] + step[1])
    raise FrametuneError("The sigmoid did not settle. Clip any extreme scores, or give method='isotonic'.")
