"""Dealing rows, or whole groups, out to parts of given sizes.

Only whole numbers and elementwise float operations decide a place, so it is the same on every machine.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from frametune.folds.splitmix import draws
from frametune.folds.strata import Codes, look_up

Parts: TypeAlias = NDArray[np.integer[Any]]
"""The part, counted from 0, of each row or group."""

_BUCKET_BITS = 16
_LARGE_STRATUM = 1000
_PLACED_ONE_BY_ONE = 3000


def deal_rows(strata: Codes, sizes: Sequence[int], seed: int) -> Parts:
    """Line the rows up by stratum, in random order within each, and deal them out in turns.

    Sorting them all is not needed. Rows are counted into buckets by stratum and the first bits of their
    draw; a bucket whose turns all go to one part is settled, and only the rows of the others are sorted.
    """
    chance = draws(seed, len(strata))
    bits = max(min(_BUCKET_BITS, len(strata).bit_length()) - int(strata.max()).bit_length(), 0)
    buckets = chance >> np.uint32(32 - bits)
    narrow: Codes = strata.astype(np.uint16 if bits else np.uint32)
    buckets |= narrow << bits
    counts = np.zeros((int(strata.max()) + 1) << bits, np.int64)
    np.add.at(counts, buckets, 1)
    edges = np.concatenate([[0], np.cumsum(counts)])

    turns = _turns(sizes)
    stratum_edges = edges[:: 1 << bits]
    for large in np.flatnonzero(np.diff(stratum_edges) > _LARGE_STRATUM):
        # The order is random anyway, so each part may as well take its turns in a row.
        turns[stratum_edges[large] : stratum_edges[large + 1]].sort(kind="stable")
    changes = np.flatnonzero(turns[1:] != turns[:-1]) + 1
    divided = np.searchsorted(changes, edges[1:]) > np.searchsorted(changes, edges[:-1], side="right")

    undecided = len(sizes)
    parts = look_up(np.where(divided, undecided, turns.take(edges[:-1], mode="clip")), buckets).astype(turns.dtype)
    rows = np.flatnonzero(parts == undecided)
    order = pl.Series(strata[rows].astype(np.uint64) << np.uint64(32) | chance[rows])
    lined_up = pl.DataFrame({"order": order, "row": rows}).sort("order", maintain_order=True)["row"]
    parts[lined_up.to_numpy()] = turns[np.repeat(divided, counts)]
    return parts


def deal_groups(groups: Codes, strata: Codes, sizes: Sequence[int], seed: int) -> Parts:
    """Each row's part, with groups kept whole and every part given at least one.

    The groups that are hardest to fit go one by one to where they are most needed. Any others are small
    enough to be dealt like rows, in proportion to the room that is left.
    """
    cells = pl.DataFrame({"group": groups, "stratum": strata}).group_by("group", "stratum").len()
    cells = cells.sort("group", "stratum")
    group, stratum, rows = (column.to_numpy().astype(np.int64) for column in cells)
    stratum_rows, group_rows = np.bincount(strata), np.bincount(groups)
    # Chance in the order lets seeds and repeats differ, even when no two groups have the same size.
    chance = 1 + 3 * (draws(seed, len(group_rows)) / 2.0**32)
    bulk = np.bincount(group, rows * rows / stratum_rows[stratum])
    order = np.argsort(-bulk * chance, kind="stable")
    hard, easy = np.split(order, [max(_PLACED_ONE_BY_ONE, len(sizes))])

    starts = np.searchsorted(group, np.arange(len(group_rows) + 1))
    contents = [
        [(int(stratum[cell]), int(rows[cell])) for cell in range(starts[number], starts[number + 1])] for number in hard
    ]
    parts = np.zeros(len(group_rows), np.int32)
    parts[hard] = _place(contents, stratum_rows.tolist(), sizes)
    if len(easy):
        room = np.maximum(np.array(sizes) - np.bincount(parts[hard], group_rows[hard]).astype(np.int64), 0)
        counts = np.diff(np.cumsum(room) * len(easy) // room.sum(), prepend=0)
        rarest = stratum[np.lexsort((stratum_rows[stratum], group))[starts[:-1]]]
        parts[easy[np.lexsort((chance[easy], group_rows[easy], rarest[easy]))]] = _turns(counts.tolist())
    return parts[groups]


def _place(groups: list[list[tuple[int, int]]], stratum_rows: list[int], sizes: Sequence[int]) -> list[int]:
    """Put each group, given as (stratum, rows), where it adds least to the chi-square of strata and sizes."""
    target, all_rows = np.array(sizes, np.float64), sum(sizes)
    held: dict[int | None, NDArray[np.float64]] = defaultdict(lambda: np.zeros(len(sizes)))
    places = []
    for position, cells in enumerate(groups):
        shares = [(held[stratum], rows, stratum_rows[stratum]) for stratum, rows in cells]
        shares.append((held[None], sum(rows for _, rows in cells), all_rows))
        cost = sum((filled + rows / 2) * (rows / total) for filled, rows, total in shares) / target
        empty = held[None] == 0
        if empty.sum() == len(groups) - position:
            cost[~empty] = np.inf
        places.append(int(cost.argmin()))
        for filled, rows, _ in shares:
            filled[places[-1]] += rows
    return places


def _turns(sizes: Sequence[int]) -> Parts:
    """Each part's number as often as its size, spread evenly."""
    numbers = np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes)))
    if list(sizes) == equal_sizes(sum(sizes), len(sizes)):
        return np.tile(numbers, sizes[0])[: sum(sizes)]
    due = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
    return np.repeat(numbers, sizes)[np.argsort(due, kind="stable")]


def equal_sizes(rows: int, parts: int) -> list[int]:
    """Sizes that differ by one at most, the larger first.

    >>> equal_sizes(11, 3)
    [4, 4, 3]
    """
    return [rows // parts + (part < rows % parts) for part in range(parts)]
