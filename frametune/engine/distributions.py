"""A column of numbers against its baseline: the weights in bins, and the widest gap, from one sort of each side.

Several groups, such as the periods of a segment, may share a baseline. It is sorted once for all of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from frametune.engine.cuts import Outside, in_key_order, scored, sorted_keys
from frametune.engine.ranges import descend
from frametune.engine.table import GROUP, Table, with_group

Array: TypeAlias = NDArray[Any]

_OWN = "own_group"
_STRIDE = 512
"""In a large group the gap is first taken at one value in so many, and then only near the widest."""


@dataclass(frozen=True)
class Sides:
    """`baseline` numbers each group's baseline. `total` is the weight of a group's values, without the missing.

    `baseline_total` and `baseline_rows` are for each baseline.
    """

    baseline: Array
    total: Array
    baseline_total: Array
    baseline_rows: Array

    def size(self, number: int) -> float:
        """A baseline's size in rows. Weights count rows, unless they average below 1."""
        return float(max(self.baseline_total[number], self.baseline_rows[number], 1))

    def places(self, number: int, bins: int) -> Array:
        """Where its lowest value and its quantiles lie, in parts of a row, so that whole numbers stay exact."""
        return (self.size(number) - 1) * np.arange(bins)


class _Ascending:
    """Sorted values, and how much weight comes before each place."""

    def __init__(self, values: Array, weights: Array | None) -> None:
        self.values = values
        self._sums = None if weights is None else np.concatenate([[0.0], weights.cumsum()])
        self.total = float(len(values) if self._sums is None else self._sums[-1])

    def before(self, places: Array) -> Array:
        return places if self._sums is None else self._sums[places]

    def below(self, values: Array, side: Any = "left") -> Array:
        return self.before(self.values.searchsorted(values, side))

    def at(self, weights: Array) -> Array:
        """The first value by which more than each weight has come, or infinity."""
        places = weights.astype(int) if self._sums is None else self._sums.searchsorted(weights, "right") - 1
        places = np.where(weights < 0, 0, places)
        return np.where(places < len(self.values), self.values.take(places, mode="clip"), np.inf)


def compare_numbers(table: Table, values: pl.Expr, is_baseline: pl.Expr, sides: Sides, bins: int) -> pl.DataFrame:
    """GROUP, `ks`, and the `weight` and `baseline_weight` of its bins as arrays, if its baseline has values."""
    own, columns = pl.col(GROUP), scored(~is_baseline, values, table.weight)
    rows = table.rows.pipe(lambda batch: batch.filter(values.is_not_nan()))
    if table.is_grouped:
        shared = table.per_row(pl.Series(sides.baseline))
        rows = rows.pipe(lambda batch: batch.with_columns(own.alias(_OWN), shared.alias(GROUP)))
        columns[_OWN] = pl.col(_OWN)

    cuts = None
    if rows.height > rows.part_rows:
        # A cut may lie between two ranges, so the cuts get a pass of their own.
        only_baseline = rows.pipe(lambda batch: batch.filter(is_baseline))
        found = descend(table, columns, partial(_flanks_in_range, sides, bins), only_baseline)
        flanks = np.full((len(sides.baseline_total), 2 * bins), np.inf)
        np.minimum.at(flanks, found[GROUP].to_numpy(), found["flanks"].to_numpy())
        cuts = np.array([_cuts(each, sides.places(number, bins)) for number, each in enumerate(flanks)])

    found = descend(table, columns, partial(_compare_in_range, sides, bins, cuts), rows)
    return _merged(found, sides, bins)


def _compare_in_range(
    sides: Sides, bins: int, known_cuts: Array | None, rows: pl.DataFrame, outside: Outside | None
) -> pl.DataFrame:
    """A row for each side of each group. The gaps leave out the group's own weight in lower ranges."""
    current, baselines = rows.filter(rows["event"]), dict(_sorted(rows.filter(~rows["event"])))
    cuts = known_cuts
    if cuts is None:
        cuts = np.full((len(sides.baseline_total), bins - 1), np.inf)
        for number, baseline in baselines.items():
            cuts[number] = _cuts(_flanks(baseline, 0.0, sides, number, bins), sides.places(number, bins))

    found = [(number, True, each.total, 0.0, 0.0) for number, each in baselines.items()]
    below = [each.below(cuts[number]) for number, each in baselines.items()]
    nothing = _Ascending(np.empty(0), None)
    for group, each in _sorted(current.with_columns(pl.col(_OWN).alias(GROUP)) if _OWN in rows else current):
        number = sides.baseline[group]
        if total := sides.baseline_total[number]:
            ahead, behind = _gaps(each, sides.total[group], baselines.get(number, nothing), total)
            earlier = _weight_below(outside, number) / total
            found.append((group, False, each.total, ahead - earlier, behind + earlier))
            below.append(each.below(cuts[number]))
    schema = {GROUP: pl.UInt32, "is_baseline": pl.Boolean, **dict.fromkeys(["total", "ahead", "behind"], pl.Float64)}
    return pl.DataFrame(found, schema, orient="row").with_columns(below=_arrays(below, bins - 1))


def _merged(found: pl.DataFrame, sides: Sides, bins: int) -> pl.DataFrame:
    """The ranges come from the highest values down."""
    weights = np.zeros((2, max(len(sides.total), len(sides.baseline_total)), bins))
    of_range = np.diff(found["below"].to_numpy(), prepend=0, append=found["total"].to_numpy()[:, None])
    np.add.at(weights, (found["is_baseline"].cast(pl.Int8).to_numpy(), found[GROUP].to_numpy()), of_range)

    total = pl.col("total")
    earlier = (total.cum_sum(reverse=True) - total) / total.sum()
    widest = pl.max_horizontal((pl.col("ahead") + earlier).max(), (pl.col("behind") - earlier).max())
    gaps = found.filter(~pl.col("is_baseline")).group_by(GROUP).agg(ks=widest.clip(0, 1))
    groups = np.flatnonzero(sides.baseline_total[sides.baseline])
    gaps = pl.DataFrame({GROUP: groups}, {GROUP: pl.UInt32}).join(gaps, on=GROUP, how="left", maintain_order="left")
    return gaps.with_columns(
        weight=_arrays(weights[0, groups], bins), baseline_weight=_arrays(weights[1, sides.baseline[groups]], bins)
    )


def _sorted(rows: pl.DataFrame) -> Iterator[tuple[int, _Ascending]]:
    if rows.is_empty():
        return
    if GROUP not in rows and "weight" not in rows:
        yield 0, _Ascending(rows["score"].sort().to_numpy(), None)
        return
    rows = rows.select(name for name in (GROUP, "score", "weight") if name in rows)
    rows = with_group(in_key_order(rows, sorted_keys(rows)))
    values, weights = rows["score"].to_numpy(), rows["weight"].to_numpy() if "weight" in rows else None
    end = 0
    for length, group in rows[GROUP].rle().struct.unnest().iter_rows():
        own = slice(end, end := end + length)
        yield group, _Ascending(values[own][::-1].copy(), None if weights is None else weights[own][::-1])


def _gaps(current: _Ascending, total: float, baseline: _Ascending, baseline_total: float) -> tuple[float, float]:
    """How far the share of the current weight up to a value gets ahead of the baseline's, and how far behind."""

    def ahead(places: Array) -> Array:
        return current.before(places + 1) / total - baseline.below(current.values[places], "right") / baseline_total

    def behind(places: Array) -> Array:
        return baseline.below(current.values[places]) / baseline_total - current.before(places) / total

    size = len(current.values)
    if size < 20 * _STRIDE:
        return ahead(places := np.arange(size)).max(), behind(places).max()
    starts = np.arange(0, size, _STRIDE)
    ends = np.minimum(starts + _STRIDE, size)
    # Within a stride, a gap cannot grow by more than the stride's own share.
    slack, widest = (current.before(ends) - current.before(starts)) / total, []
    for gap, probes in [(ahead, starts), (behind, ends - 1)]:
        near = starts[(probed := gap(probes)) + slack >= probed.max()]
        widest.append(gap(np.minimum(near[:, None] + np.arange(_STRIDE), size - 1).ravel()).max())
    return widest[0], widest[1]


def _flanks_in_range(sides: Sides, bins: int, rows: pl.DataFrame, outside: Outside | None) -> pl.DataFrame:
    baselines = dict(_sorted(rows))
    flanks = [_flanks(each, _weight_below(outside, number), sides, number, bins) for number, each in baselines.items()]
    return pl.DataFrame({GROUP: pl.Series(list(baselines), dtype=pl.UInt32), "flanks": _arrays(flanks, 2 * bins)})


def _flanks(baseline: _Ascending, weight_below: float, sides: Sides, number: int, bins: int) -> Array:
    """The baseline's value in the row before each of its `places`, and then in the row after each."""
    places, size = sides.places(number, bins) / bins, sides.size(number)
    middles = np.concatenate([np.floor(places), np.minimum(np.ceil(places), size - 1)]) + 0.5
    return baseline.at(middles * (sides.baseline_total[number] / size) - weight_below)


def _cuts(flanks: Array, places: Array) -> Array:
    """Interpolated linearly, as NumPy's quantiles are."""
    before, after = flanks.reshape(2, -1)
    with np.errstate(invalid="ignore", over="ignore"):
        cuts: Array = np.fmax(before, before + (after - before) * (places % len(places)) / len(places))
        if cuts[-1] == before[0]:
            # One bin would hold the whole baseline and all that is higher, and no rise could show.
            cuts[-1] = np.nextafter(cuts[-1], np.inf)
    return cuts[1:]


def _weight_below(outside: Outside | None, number: int) -> float:
    return outside.below["negative"] if outside is not None and outside.last == number else 0.0


def _arrays(rows: Any, width: int) -> pl.Series:
    return pl.Series(np.array(rows, float).reshape(-1, width), dtype=pl.Array(pl.Float64, width))
