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
from frametune.folds.strata import Codes

Parts: TypeAlias = NDArray[np.integer[Any]]
"""The part, counted from 0, of each row or group."""

_PLACED_ONE_BY_ONE = 3000


def deal_rows(strata: Codes, sizes: Sequence[int], seed: int) -> Parts:
    """Shuffle each stratum and deal them out one after another, so that any run of strata is shared fairly."""
    turns = _turns(sizes)
    parts = np.empty_like(turns)
    parts[_shuffled(strata, seed)] = turns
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
    chance = 1 + 3 * (draws(seed, len(group_rows)) / 2.0**64)
    bulk = np.bincount(group, rows * rows / stratum_rows[stratum])
    order = np.argsort(-bulk * chance, kind="stable")
    hard, easy = np.split(order, [max(_PLACED_ONE_BY_ONE, len(sizes))])

    starts = np.searchsorted(group, np.arange(len(group_rows) + 1))
    contents = [
        [(int(stratum[cell]), int(rows[cell])) for cell in range(starts[number], starts[number + 1])]
        for number in hard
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


def _shuffled(strata: Codes, seed: int) -> NDArray[np.int64]:
    """Row numbers by stratum, in random order within each. Packed in one word, a plain sort does it."""
    row_bits, stratum_bits = len(strata).bit_length(), max(int(strata.max()).bit_length(), 1)
    packed = draws(seed, len(strata))
    packed >>= np.uint64(stratum_bits + row_bits)
    packed |= np.left_shift(strata, np.uint64(64 - stratum_bits - row_bits), dtype=np.uint64)
    packed <<= np.uint64(row_bits)
    packed |= np.arange(len(strata), dtype=np.uint32)
    return (pl.Series(packed).sort().to_numpy() & np.uint64(2**row_bits - 1)).view(np.int64)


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
