"""Scores as buckets of neighbours, each kept as its mean score, its weight and its rows.

Every group and class is cut at its own quantiles, so narrow, offset and drifting scores lose nothing to a shared grid.
"""

from itertools import pairwise

import numpy as np
import polars as pl

from frametune.engine.table import GROUP
from frametune.engine.threads import in_threads

_FEWEST, _MOST = 80, 2048
_ROWS_AT_ONCE = 100_000
_TAIL = 0.25
"""The share of the cuts that are spaced by logarithm from the top, where a rare event's precision is decided."""
_ROUND_NUMBERS = np.arange(21) / 20
"""No bucket straddles one, so the usual thresholds and bins of probabilities come out right."""
_GOLDEN = (5**0.5 - 1) / 2


def wanted(rows: pl.Expr) -> pl.Expr:
    """About how many buckets so many rows get."""
    return (4 * rows.sqrt()).clip(_FEWEST, _MOST)


def condense(rows: pl.DataFrame, totals: pl.DataFrame, above: float = 0.0) -> pl.DataFrame:
    """GROUP `score weight n`, for such rows in order of group and from the highest score down. 1 may be left out.

    `totals` has each group's `weight`, `n` and `buckets`, in order. `above` is weight that the first group has in
    higher scores than these.
    """
    # Whole groups, a few at a time: that keeps the work in the cache, and shares it between cores.
    ends = rows[GROUP].search_sorted(rows[GROUP].gather_every(_ROWS_AT_ONCE, _ROWS_AT_ONCE), "right").to_list()
    parts = list(pairwise([0, *sorted({*ends, rows.height})]))
    return pl.concat(in_threads(lambda part: _condensed(rows[slice(*part)], totals, 0.0 if part[0] else above), parts))


def _condensed(rows: pl.DataFrame, totals: pl.DataFrame, above: float) -> pl.DataFrame:
    group, score = rows[GROUP].to_numpy(), rows["score"].to_numpy()
    n = rows["n"].to_numpy() if "n" in rows else np.ones(len(group), np.int64)
    weight = rows["weight"].to_numpy() if "weight" in rows else n.astype(np.float64)
    if len(group):
        if len(ties := run_starts(group, score)) < len(group):
            group, score, weight, n = group[ties], score[ties], np.add.reduceat(weight, ties), np.add.reduceat(n, ties)
        starts = _bucket_starts(group, score, weight, totals, above)
        group, score, weight, n = group[starts], _means(score, weight, starts), *_sums(starts, weight, n)
    return pl.DataFrame({GROUP: group, "score": score, "weight": weight, "n": n.astype(np.int64)})


def packed(buckets: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """A row for each key, with lists of its buckets."""
    return buckets.group_by(keys, maintain_order=True).agg("score", "weight", "n")


def unpacked(lists: pl.DataFrame) -> pl.DataFrame:
    """A row for each bucket. Without case weights, the list of weights is null."""
    weights = pl.coalesce("weight", pl.col("n").cast(pl.List(pl.Float64)))
    return lists.with_columns(weights).explode("score", "weight", "n", empty_as_null=False)


def _bucket_starts(
    group: np.ndarray, score: np.ndarray, weight: np.ndarray, totals: pl.DataFrame, above: float
) -> np.ndarray:
    firsts = run_starts(group)
    sizes = np.diff(firsts, append=len(group))
    total, rows, buckets = (totals[name].to_numpy()[group[firsts]].astype(float) for name in ("weight", "n", "buckets"))

    # Shares, so that one running sum serves all groups and a heavy group costs the next no digits.
    share = weight / np.repeat(total, sizes)
    through = np.cumsum(share)
    before_first = np.zeros(len(firsts))
    before_first[0] = above / total[0]
    through += np.repeat(before_first - (through[firsts] - share[firsts]), sizes)

    def place(reach: np.ndarray, times: np.ndarray | int) -> np.ndarray:
        """In buckets from the top."""
        tail = np.log1p(np.maximum(reach, 0) * np.repeat(rows, times))
        tail *= np.repeat(buckets * _TAIL / np.log1p(rows), times)
        return np.asarray(tail + reach * np.repeat(buckets * (1 - _TAIL), times))

    end = place(through, sizes)
    begin = np.roll(end, 1)
    begin[firsts] = place(before_first, 1)
    # Each group's cuts are shifted differently, so that the errors of like groups cancel in a pool.
    shift = np.repeat((rows + score[firsts].view(np.uint64) % 1009) * _GOLDEN % 1, sizes)
    # A heavy tie keeps its very score, or it would no longer tie with the other class.
    is_alone = (end - begin >= 1) | np.isinf(score) | np.repeat(rows <= buckets, sizes)
    slot = np.floor((begin + end) / 2 + shift)
    return run_starts(group, slot, np.searchsorted(_ROUND_NUMBERS, score, "right"), alone=is_alone)


def _means(score: np.ndarray, weight: np.ndarray, starts: np.ndarray) -> np.ndarray:
    highest, lowest = score[starts], score[np.append(starts[1:], len(score)) - 1]
    with np.errstate(over="ignore", invalid="ignore"):
        moment, total = _sums(starts, score * weight, weight)
        return np.asarray(np.fmax(np.fmin(moment / total, highest), lowest))


def _sums(starts: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
    return [np.add.reduceat(column, starts) for column in columns]


def run_starts(*columns: np.ndarray, alone: np.ndarray | None = None) -> np.ndarray:
    """Where any of the columns differs from the row before, and around the rows that are to be `alone`."""
    is_start = np.ones(len(columns[0]), bool)
    is_start[1:] = False if alone is None else alone[1:] | alone[:-1]
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(is_start)
