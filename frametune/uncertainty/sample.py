"""Formulas on resamples of some rows.

A resample is a column of counts: how often it holds each unit. Whatever the kernel was asked for is first summed
by unit, so that a batch of resamples takes a matrix product and no copy of the rows.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from frametune.engine.threads import in_threads
from frametune.errors import FrametuneError
from frametune.metrics.rows import AMOUNT
from frametune.uncertainty.kernel import MEMBER, SUMS, WHOLE, Resampled, Terms
from frametune.uncertainty.steps import FEW_ROWS, Array, Steps, summing

MOST_UNITS = 10_000
"""More members than this share units, at random. That moves a standard error by about 0.7%."""
_CELLS = 600_000
"""The numbers in one of a batch's working arrays."""
_LARGEST = 100
"""A maximum is looked for in this many units. No resample misses them all."""
_FEW_CONDITIONS, _FEW_UNITS = 16, 2_500


class Sample:
    def __init__(self, kernel: Resampled, values: Sequence[pl.Expr], terms: Terms) -> None:
        self.values, summed = values, terms[SUMS]
        self.held, self._units = _numbered(summed[MEMBER].to_numpy() % MOST_UNITS)
        self.cells, weights = len(values), summed["weight"].to_numpy()
        self.counts_rows = len(weights) <= FEW_ROWS and bool((weights == 1).all())
        self.parts: list[Callable[[Array], dict[str, Any]]] = []

        scales: dict[str, Array | float] = dict.fromkeys(kernel.totals.waiting, weights)
        conditions = [name for name in scales if summed[name].dtype == pl.Boolean]
        if len(conditions) > _FEW_CONDITIONS:
            self._add_conditions(summed.select(conditions), weights)
            scales = {name: weights for name in scales if summed[name].dtype != pl.Boolean}
        scales |= dict.fromkeys(kernel.sums.waiting, 1.0)
        sums = [np.bincount(self._units, _numbers(summed[name]) * scale) for name, scale in scales.items()]
        self.summed, self.by_unit = list(scales), np.reshape(sums, (-1, len(self.held)))
        for name in kernel.maxima.waiting:
            self._add_maximum(summed[name])
        for name in kernel.tallies.waiting:
            self._add_tally(terms[name]["entry"].alias(name), self._units_of(terms[name]))
        for sweep in kernel.sweeps.values():
            rows = terms[sweep.name]
            self.parts.append(steps := Steps(sweep, rows, self._units_of(rows), len(self.held)))
            self.cells = max(self.cells, steps.cells)
        if kernel.whole.waiting:
            self._add_whole(kernel.whole.waiting, terms[WHOLE])

    def observed(self) -> Array:
        """The values on the rows as they are."""
        values: Array = self._batch(np.ones((len(self.held), 1)))[0]
        return values

    def __call__(self, counts: Array) -> Array:
        """A row of values, NaN if undefined, for each column of counts. Those have a row for each unit of the group."""
        width = max(1, _CELLS // max(self.cells, len(self.held)))

        def batch(start: int) -> Array:
            return self._batch(counts[self.held, start : start + width].astype(float, copy=False))

        return np.vstack(in_threads(batch, range(0, counts.shape[1], width)))

    def _batch(self, counts: Array) -> Array:
        return _evaluated([self], self.by_unit, counts, lambda _: counts)[0]

    def _units_of(self, rows: pl.DataFrame) -> Array:
        places = np.zeros(self.held[-1] + 1, np.intp)
        places[self.held] = np.arange(len(self.held))
        units: Array = places[rows[MEMBER].to_numpy() % MOST_UNITS]
        return units

    def _add_conditions(self, conditions: pl.DataFrame, weights: Array) -> None:
        """Rows meet the conditions in few ways, such as the cells of a confusion matrix, however many there are."""
        ways, matrix = self._by_value(conditions.to_struct(), self._units, weights)
        meets = ways.struct.unnest().to_numpy().T.astype(float)
        self.parts.append(lambda counts: dict(zip(conditions.columns, meets @ (matrix @ counts), strict=True)))

    def _add_maximum(self, column: pl.Series) -> None:
        by_unit = np.full(len(self.held), -np.inf)
        np.maximum.at(by_unit, self._units, column.to_numpy())
        top = np.argsort(-by_unit)[:_LARGEST]
        self.parts.append(
            lambda counts: {column.name: np.fmax.reduce(np.where(counts[top] > 0, by_unit[top, None], np.nan))}
        )

    def _add_tally(self, column: pl.Series, units: Array) -> None:
        keys, matrix = self._by_value(column.struct["keys"], units, column.struct["amount"].to_numpy())

        def tally(counts: Array) -> dict[str, Any]:
            amounts = (matrix @ counts).T.astype(float, copy=False)
            resample, key = amounts.nonzero()
            entries = keys[key].struct.unnest().with_columns(pl.Series(AMOUNT, amounts[resample, key]))
            lists = pl.DataFrame({"resample": resample, "entry": entries.to_struct()}).group_by("resample").agg("entry")
            return {column.name: _in_order(lists, counts.shape[1])["entry"].fill_null([])}

        self.parts.append(tally)

    def _add_whole(self, values: dict[str, pl.Expr], rows: pl.DataFrame) -> None:
        """A user's own expression need not know weights, so it alone gets rows: those of one batch."""
        self.cells = max(self.cells, rows.height)

        def whole(counts: Array) -> dict[str, Any]:
            times = counts[self._units].T.astype(np.int64).ravel()
            resample, row = np.divmod(np.repeat(np.arange(len(times)), times), rows.height)
            try:
                found = rows[row].group_by(resample=pl.Series(resample).set_sorted()).agg(**values)
            except pl.exceptions.PolarsError as error:
                cause = str(error).partition("\n")[0]
                raise FrametuneError(f"A metric's expression failed on a resample of the rows: {cause}") from None
            return _in_order(found, counts.shape[1]).to_dict()

        self.parts.append(whole)

    def _by_value(self, keys: pl.Series, units: Array, amounts: Array) -> tuple[pl.Series, Any]:
        """The distinct keys, and the matrix that sums the amounts of each."""
        first = keys.to_frame("key").with_row_index().select(pl.first("index").over("key")).to_series().to_numpy()
        rows, places = _numbered(first)
        self.cells = max(self.cells, len(rows))
        return keys[rows], summing(places, units, amounts, (len(rows), len(self.held)))


def side_by_side(samples: Sequence[Sample], counts: Array) -> list[Array]:
    """Each sample's values on the same counts. Small samples share one product and one query."""
    small = [each for each in samples if len(counts) <= _FEW_UNITS and each.cells * counts.shape[1] <= _CELLS]
    found = {}
    if small:
        by_unit = np.zeros((len(small), len(small[0].summed), len(counts)))
        for place, each in zip(by_unit, small, strict=True):
            place[:, each.held] = each.by_unit

        wholes, floats = counts.astype(np.uint16), counts.astype(float)

        def own(sample: Sample) -> Array:
            size, alike = len(sample.held), wholes if sample.counts_rows else floats
            return alike[:size] if sample.held[-1] < size else alike[sample.held]

        found = dict(zip(small, _evaluated(small, by_unit.reshape(-1, len(counts)), floats, own), strict=True))
    return [found[each] if each in found else each(counts) for each in samples]


def _evaluated(samples: Sequence[Sample], by_unit: Array, counts: Array, own: Callable[[Sample], Array]) -> list[Array]:
    """`by_unit` has the terms of one sample after another, and `own` gives the counts of the units that one holds."""
    first = samples[0]
    with np.errstate(invalid="ignore", over="ignore"):  # a row's term may be infinite, as in mape with a zero
        sums = (by_unit @ counts).reshape(len(samples), len(first.summed), counts.shape[1])
        others = [{name: x for part in each.parts for name, x in part(own(each)).items()} for each in samples]
    columns = [pl.Series(name, sums[:, i].ravel(), nan_to_null=True) for i, name in enumerate(first.summed)]
    for name in others[0]:
        columns.append(pl.concat(pl.Series(name, each[name], nan_to_null=True) for each in others))
    return np.split(pl.DataFrame(columns).select(first.values).to_numpy(), len(samples))


def named(values: Sequence[pl.Expr]) -> list[pl.Expr]:
    """The formulas as a `Sample` takes them."""
    return [value.cast(pl.Float64).alias(str(i)) for i, value in enumerate(values)]


def _numbers(column: pl.Series) -> Array:
    return (column.cast(pl.Float64).fill_null(0) if column.has_nulls() else column).to_numpy()


def _numbered(ids: Array) -> tuple[Array, Array]:
    """The distinct ids, and the place of each id among them."""
    is_held = np.bincount(ids) > 0
    return np.flatnonzero(is_held), (is_held.cumsum() - 1)[ids]


def _in_order(found: pl.DataFrame, resamples: int) -> pl.DataFrame:
    every = pl.DataFrame({"resample": np.arange(resamples)})
    return every.join(found, on="resample", how="left", maintain_order="left").drop("resample")
