"""The rules that choose one candidate from a metric's summary."""

import math
from collections.abc import Mapping

import polars as pl

from frametune.errors import FrametuneError, unknown
from frametune.metrics.catalogue import loss
from frametune.tuning.models.describe import plain
from frametune.tuning.models.shortcut import Params
from frametune.tuning.search.candidates import parameter_names

RULES = ("best", "one_std_err", "pct_loss")


def choose(
    summary: pl.DataFrame,
    candidates: Mapping[int, Params],
    better: str,
    *,
    rule: str,
    simpler: Mapping[str, str] | None,
    limit: float,
) -> int:
    """`summary` has `candidate mean std_err` for those that may win. Ties go to the earlier candidate."""
    _check(rule, simpler, limit, parameter_names(candidates.values()))
    rows = summary.select("candidate", "mean", "std_err").rows()
    losses = {candidate: loss(mean, better) for candidate, mean, _ in rows}
    leader, mean, std_err = min(rows, key=lambda row: (losses[row[0]], row[0]))
    if rule == "one_std_err" and std_err is None:
        raise FrametuneError("One validation set gives no standard error. Use folds, or rule='pct_loss'.")
    margin = {"best": 0.0, "one_std_err": std_err, "pct_loss": abs(mean) * limit / 100}[rule]
    near: list[int] = [candidate for candidate, value in losses.items() if value <= losses[leader] + margin]

    def complexity(candidate: int) -> list[float]:
        params = candidates[candidate]
        return [_complexity(params, name, direction) for name, direction in (simpler or {}).items()]

    return min(near, key=lambda candidate: (complexity(candidate), losses[candidate], candidate))


def _check(rule: str, simpler: Mapping[str, str] | None, limit: float, names: list[str]) -> None:
    if rule not in RULES:
        raise unknown("rule", rule, RULES)
    if (rule != "best" and not simpler) or not isinstance(simpler, Mapping | None):
        raise FrametuneError(
            f"The rule {rule!r} needs to be told which candidates are simpler, "
            "as in simpler={'penalty': 'higher'} or simpler={'max_depth': 'lower'}."
        )
    if not (isinstance(plain(limit), int | float) and limit >= 0):
        raise FrametuneError(f"limit is {limit!r}. Give a percentage of 0 or more, such as 2.")
    for name, direction in (simpler or {}).items():
        if name not in names:
            raise unknown("tuned parameter", name, names)
        if direction not in ("higher", "lower"):
            raise FrametuneError(f"simpler has {direction!r} for {name!r}. Say 'higher' or 'lower'.")


def _complexity(params: Params, name: str, direction: str) -> float:
    if name not in params:
        return math.inf
    # In scikit-learn, None means no limit, as in max_depth=None.
    value = math.inf if params[name] is None else plain(params[name])
    if not isinstance(value, int | float):
        raise FrametuneError(f"simpler needs a parameter whose values are numbers, and {name!r} has {value!r}.")
    return -value if direction == "higher" else value
