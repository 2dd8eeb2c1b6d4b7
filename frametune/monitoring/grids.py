"""The thresholds at which a recorded evaluation keeps its counts.

Counts add up across groups and calls only at thresholds that they share. So every grid of a name takes its
points from the same lists, and a coarse grid is part of every finer one.
"""

from collections.abc import Mapping, Sequence
from decimal import ROUND_FLOOR, Context

from frametune.engine.table import Table
from frametune.engine.task import TableTask
from frametune.metrics.inputs import Input

_SAMPLE_ROWS, _FINE, _POINTS = 200_000, 2000, 100
# Up to this many lines: the step in hundredths between probabilities, and the stride through the quantiles.
_DETAIL = {100: (1, 1), 10_000: (5, 3), 100_000: (10, 9)}
MOST_LINES = max(_DETAIL)


def quantiles(task: TableTask) -> list[list[float]]:
    """For each model, thresholds that follow its scores, highest first."""
    found = []
    for score in filter(None, (model.score for model in task.models)):
        columns = score.values() if isinstance(score, Mapping) else [score]
        found.append(highest_densest(sorted({value for each in columns for value in _spread(task.table, each)})))
    return found


def _spread(table: Table, score: Input) -> list[float]:
    """Values that spread the scores evenly, from a sample of the rows."""
    stride = max(1, table.rows.height // _SAMPLE_ROWS)
    sample = table.rows.pipe(lambda batch: batch.select(score.number)).sample(stride).to_series()
    sample = sample.filter(sample.is_finite()).sort()
    if sample.n_unique() > _FINE:
        sample = sample.gather([i * (len(sample) - 1) // (_FINE - 1) for i in range(_FINE)])
    return sample.unique().to_list()


def thresholds(lists: Sequence[Sequence[float]], lines: int, *, probabilities: bool) -> set[float]:
    """A grid for this many lines (groups times models or classes): the more there are, the coarser.

    >>> sorted(thresholds([range(100, 0, -1)], 50_000, probabilities=False))
    [1, 10, 19, 28, 37, 46, 55, 64, 73, 82, 91, 100]
    """
    step, stride = next(detail for most, detail in _DETAIL.items() if lines <= most)
    round_numbers = [hundredths / 100 for hundredths in range(0, 101, step)] if probabilities else []
    return {*round_numbers, *(value for values in lists for value in values[::stride])}


def highest_densest(values: list[float]) -> list[float]:
    """Some of the ascending values. A rare event's curves are decided among the highest scores."""
    spare = max(len(values) - _POINTS, 0)
    depths = [rank + spare * rank**2 // (_POINTS - 1) ** 2 for rank in range(min(len(values), _POINTS))]
    places = [len(values) - 1 - depth for depth in depths]
    return [_shortest(values[place - 1], values[place]) if place else values[0] for place in places]


def _shortest(above: float, up_to: float) -> float:
    """A number of few digits in the interval.

    >>> _shortest(0.01187, 0.01234), _shortest(0.2, 0.3), _shortest(-3.4, -3.26)
    (0.012, 0.3, -3.3)
    """
    rounded = (float(Context(digits, ROUND_FLOOR).create_decimal(repr(up_to))) for digits in range(1, 17))
    return next((value for value in rounded if value > above), up_to)
