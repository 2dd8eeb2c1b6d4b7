"""Lists of buckets brought together in pools, from the highest score down, and the steps of a sweep over those."""

from typing import TypeAlias

import numpy as np
import polars as pl

from frametune.engine.table import GROUP
from frametune.pooling.buckets import run_starts, unpacked

Array: TypeAlias = np.ndarray


def merged(lists: pl.DataFrame, members: pl.DataFrame, kept: str) -> pl.DataFrame:
    """GROUP `score weight` and the `kept` column, in order. `members` has GROUP and each list's `place`.

    A list may be in several pools, such as its week and its month. Its buckets are sorted once, and then dealt to
    all of them, which takes a fraction of a sort: NumPy orders small whole numbers by counting.
    """
    places, own = np.unique(members["place"].to_numpy(), return_inverse=True)
    rows = unpacked(lists[places].with_row_index("own")).select("own", "score", "weight", kept)
    rows = rows[rows["score"].arg_sort(descending=True)]

    groups, turn = members[GROUP].to_numpy(), members.select(pl.int_range(pl.len()).over("place")).to_series()
    no_pool, width = int(groups.max()) + 1, int(turn.to_numpy().max()) + 1
    pools = np.full((len(places), width), no_pool, np.min_scalar_type(no_pool))
    pools[own, turn.to_numpy()] = groups
    dealt = pools.take(rows.drop_in_place("own").to_numpy(), axis=0).ravel()
    sizes = np.bincount(groups, lists["n"].list.len().to_numpy()[places][own]).astype(np.int64)
    order = np.argsort(dealt, kind="stable")[: sizes.sum()]
    order //= width
    group = pl.Series(GROUP, np.repeat(np.arange(no_pool, dtype=np.uint32), sizes)).set_sorted()
    return rows[order.astype(np.uint32)].insert_column(0, group)


def steps_of(rows: pl.DataFrame) -> pl.DataFrame:
    """As `sweep_steps`, for GROUP `score weight is_positive` that are in order already."""
    group, score, event, weight = (rows[name].to_numpy() for name in (GROUP, "score", "is_positive", "weight"))
    steps = np.flatnonzero(event)
    own, bounds = group[steps], np.searchsorted(group, np.arange(group[-1] + 2, dtype=group.dtype))
    # The places in the rows where each step's tie begins and ends, and the same places among the positives alone.
    places, among_positives = [steps, steps + 1], [np.arange(len(steps)), np.arange(1, len(steps) + 1)]
    if len(ties := run_starts(group, score)) < len(group):
        tie = np.repeat(np.arange(len(ties)), np.diff(ties, append=len(group)))[steps]
        places = [ties[tie], np.append(ties, len(group))[tie + 1]]
        among_positives = list(np.cumsum(np.append(False, event))[places])
    places.append(bounds)
    among_positives.append(np.searchsorted(steps, bounds))
    among_negatives = [every - positive for every, positive in zip(places, among_positives, strict=True)]

    found = {GROUP: own, "score": score[steps], "weight": weight[steps]}
    found["tp_above"], found["tp"], found["positives"] = _reach(found["weight"], own, *among_positives)
    found["fp_above"], found["fp"], found["negatives"] = _reach(weight.compress(~event), own, *among_negatives)
    return pl.DataFrame(found).set_sorted(GROUP)


def _reach(weight: Array, own: Array, above: Array, through: Array, bounds: Array) -> list[Array]:
    """A class's weight above each step, down through it, and in all. Each pool's rows start at one of `bounds`."""
    # A zero before each pool, whose sums start afresh so that a heavy pool costs the next no digits.
    group = pl.Series(GROUP, np.repeat(np.arange(len(bounds) - 1, dtype=np.uint32), np.diff(bounds) + 1)).set_sorted()
    spaced = pl.DataFrame([group, pl.Series("weight", np.insert(weight, bounds[:-1], 0.0))])
    sums = spaced.select(pl.col("weight").cum_sum().over(GROUP)).to_series().to_numpy()
    return [sums[above + own], sums[through + own], sums[bounds[1:] + np.arange(len(bounds) - 1)][own]]
