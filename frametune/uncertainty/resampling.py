"""Metrics on the resamples of each group, wherever its rows are.

Groups are resampled where their rows are brought together, many in one go and all with the same draws. A group that
is too large for that is first reduced to a summary of each unit.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from frametune.engine.ranges import map_groups
from frametune.engine.table import GROUP, Table
from frametune.engine.task import TableTask
from frametune.engine.threads import in_threads
from frametune.metrics.binding import Measure
from frametune.uncertainty.draws import BLOCKS, Draws
from frametune.uncertainty.groups import COMMON_UNITS, FEWEST_MEMBERS, Dealer, Group
from frametune.uncertainty.kernel import MEMBER, Resampled
from frametune.uncertainty.sample import MOST_UNITS, Sample, named, side_by_side
from frametune.uncertainty.settings import check_held
from frametune.uncertainty.steps import Array
from frametune.uncertainty.summaries import summarised

LARGE_ROWS = 4_000_000
_BUNCH_CELLS, _FEWEST_BUNCHES = 100_000, 16
"""Groups of like size are resampled in bunches, with about so many values to a bunch."""


@dataclass(frozen=True)
class Outcome:
    """`values` has a row for each metric and a column for each of the `Draws`.

    `blocks` marks those of the jackknife that hold rows, and `members` counts the independent rows or clusters.
    """

    values: Array
    blocks: Array
    members: int

    def split(self, values: Array) -> tuple[float, Array, Array]:
        """Of one such row: the value on the rows as they are, with each block left out, and on each resample."""
        return float(values[0]), values[1 : 1 + BLOCKS][self.blocks], values[1 + BLOCKS :]


Reader: TypeAlias = Callable[[int, Outcome], Array]
"""From a group's number and outcome to the few numbers that are kept of it."""


def is_large(table: Table) -> Array:
    """For each group, whether its rows are too many to bring together."""
    large: Array = (table.n > LARGE_ROWS).to_numpy() & (table.rows.part_rows < math.inf)
    return large


def needs_rows(measures: Iterable[Measure]) -> bool:
    kernel = Resampled(None)
    for each in measures:
        each.over(kernel)
    return kernel.needs_rows


def resample(
    task: TableTask, measures: Sequence[Measure], read: Reader, width: int, chosen: Array, *, common: bool = False
) -> Array:
    """For each chosen group, the `width` numbers that `read` gives, or NaN if its members are too few.

    With `common`, outcomes can be subtracted: a cluster is drawn as often in one group as in another.
    """
    table, dealer, resamples = task.table, Dealer.of(task), task.request.resamples
    found, places = np.full((chosen.sum(), width), np.nan), chosen.cumsum() - 1
    large = chosen & is_large(table)
    if large.any() and needs_rows(measures):
        why = f"An interval for {measures[0].entry.name} needs the rows of a group in one place"
        check_held(table, table.n.filter(pl.Series(large)).sort()[-1], why)
        large[:] = False
    if (held := chosen & ~large).any():
        work = partial(_of_held, dealer, measures, read, width, resamples, common)
        rows = map_groups(table, work, pl.Series(held))
        found[places[rows[GROUP].to_numpy()]] = rows["found"].to_numpy()
    if large.any():
        kernel = Resampled(table.weight, task.summary)
        values, draws = named([each.over(kernel) for each in measures]), Draws(dealer.seed, resamples, COMMON_UNITS)
        exact = task.summary.collect(*named([each.over(task.summary) for each in measures])).drop(GROUP).to_numpy()
        for number, terms in summarised(table, kernel, dealer, np.flatnonzero(large).tolist()):
            sample = Sample(kernel, values, terms)
            if len(sample.held) >= FEWEST_MEMBERS:
                [outcome] = _outcomes([sample], draws)
                with np.errstate(invalid="ignore"):  # Buckets move a value a little, and all its resamples alike.
                    outcome.values[:] += exact[number, :, None] - outcome.values[:, :1]
                found[places[number]] = read(number, outcome)
    return found


def _of_held(
    dealer: Dealer,
    measures: Sequence[Measure],
    read: Reader,
    width: int,
    resamples: int,
    common: bool,
    rows: pl.DataFrame,
) -> pl.DataFrame:
    rows, groups = dealer.deal(rows, common=common)
    kernel = Resampled(dealer.weight)
    values = named([each.over(kernel) for each in measures])
    rows = rows.drop_nulls(MEMBER)
    terms, sizes = kernel.terms(rows), rows[GROUP].rle().struct["len"].to_numpy()
    most_units = COMMON_UNITS if common else min(max((group.members for group in groups), default=0), MOST_UNITS)
    draws = Draws(dealer.seed, resamples, most_units)

    extents = dict(
        zip((group.number for group in groups), zip(sizes.cumsum() - sizes, sizes, strict=True), strict=True)
    )

    def sample(group: Group) -> Sample:
        return Sample(kernel, values, {name: each.slice(*extents[group.number]) for name, each in terms.items()})

    def of_bunch(bunch: list[Group]) -> list[Array]:
        samples = [sample(group) for group in bunch]
        outcomes = _outcomes(samples, draws, None if common else [group.members for group in bunch])
        return [read(group.number, outcome) for group, outcome in zip(bunch, outcomes, strict=True)]

    groups.sort(key=lambda group: group.members)
    step = max(1, min(_BUNCH_CELLS // (resamples * len(values)), len(groups) // _FEWEST_BUNCHES))
    with threadpool_limits(1, "blas"):
        bunches = in_threads(of_bunch, [groups[start : start + step] for start in range(0, len(groups), step)])
    found = [each for bunch in bunches for each in bunch]
    numbers = pl.Series([group.number for group in groups], dtype=pl.UInt32)
    return pl.DataFrame(
        {GROUP: numbers, "found": pl.Series(np.reshape(found, (-1, width)), dtype=pl.Array(float, width))}
    )


def _outcomes(samples: list[Sample], draws: Draws, members: list[int] | None = None) -> list[Outcome]:
    """Without `members`, the units that a sample holds count as those."""
    units = max(sample.held[-1] for sample in samples) + 1
    batches = zip(*(side_by_side(samples, counts) for counts in draws.of(units)), strict=True)
    return [
        Outcome(np.vstack(own).T, np.bincount(sample.held % BLOCKS, minlength=BLOCKS) > 0, count)
        for sample, own, count in zip(samples, batches, members or [len(each.held) for each in samples], strict=True)
    ]
