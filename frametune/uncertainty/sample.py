"""Formulas on resamples of some rows.

A resample is a column of counts: how often it holds each unit. Whatever the kernel was asked for is first summed
by unit, so that a batch of resamples takes a matrix product and no copy of the rows.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.rows import AMOUNT
from frametune.uncertainty.groups import MEMBER
from frametune.uncertainty.kernel import Resampled
from frametune.uncertainty.steps import Array, Steps, summing
from frametune.uncertainty.threads import in_threads

MOST_UNITS = 10_000
"""More members than this share units, at random. That moves a standard error by about 0.7%."""
_CELLS = 600_000
"""The numbers in one of a batch's working arrays."""
_LARGEST = 100
"""A maximum is looked for in this many units. No resample misses them all."""


class Sample:
    def __init__(self, kernel: Resampled, values: Sequence[pl.Expr], rows: pl.DataFrame) -> None:
        self._values = [value.cast(pl.Float64).alias(str(i)) for i, value in enumerate(values)]
        self._rows = rows = rows.drop_nulls(MEMBER)
        self._held, self._units = _numbered(rows[MEMBER].to_numpy() % MOST_UNITS)
        self._weights = np.ones(rows.height) if kernel.weight is None else rows.select(kernel.weight).to_numpy()[:, 0]
        self._cells = max(len(self._held), len(values))
        self._parts: list[Callable[[Array], dict[str, Any]]] = []

        asked = rows.with_columns(
            **kernel.totals.waiting, **kernel.sums.waiting, **kernel.maxima.waiting, **kernel.tallies.waiting
        )
        conditions = [name for name in kernel.totals.waiting if asked[name].dtype == pl.Boolean]
        if conditions:
            self._add_conditions(asked.select(conditions))
        self._add_sums([asked[name] for name in kernel.totals.waiting if name not in conditions], self._weights)
        self._add_sums([asked[name] for name in kernel.sums.waiting], 1.0)
        for name in kernel.maxima.waiting:
            self._add_maximum(asked[name])
        for name in kernel.tallies.waiting:
            self._add_tally(asked[name])
        for sweep in kernel.sweeps.values():
            self._parts.append(steps := Steps(sweep, rows, self._units, self._weights))
            self._cells = max(self._cells, steps.cells)
        if kernel.whole.waiting:
            self._add_whole(kernel.whole.waiting)

    def observed(self) -> Array:
        """The values on the rows as they are."""
        values: Array = self._batch(np.ones((len(self._held), 1)))[0]
        return values

    def __call__(self, counts: Array) -> Array:
        """A row of values, NaN if undefined, for each column of counts. Those have a row for each unit of the group."""
        width = max(1, _CELLS // self._cells)

        def batch(start: int) -> Array:
            return self._batch(counts[self._held, start : start + width].astype(float))

        return np.vstack(in_threads(batch, range(0, counts.shape[1], width)))

    def _batch(self, counts: Array) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):  # a row's term may be infinite, as in mape with a zero
            found = {name: column for part in self._parts for name, column in part(counts).items()}
        return pl.DataFrame(found, nan_to_null=True).select(self._values).to_numpy()

    def _add_sums(self, columns: list[pl.Series], weights: Array | float) -> None:
        if columns:
            names = [column.name for column in columns]
            amounts = (column.cast(pl.Float64).fill_null(0).to_numpy() * weights for column in columns)
            by_unit = np.array([np.bincount(self._units, x) for x in amounts])
            self._parts.append(lambda counts: dict(zip(names, by_unit @ counts, strict=True)))

    def _add_conditions(self, conditions: pl.DataFrame) -> None:
        """Rows meet the conditions in few ways, such as the cells of a confusion matrix, however many there are."""
        ways, matrix = self._by_value(conditions.to_struct(), self._weights)
        meets = ways.struct.unnest().to_numpy().T.astype(float)
        self._parts.append(lambda counts: dict(zip(conditions.columns, meets @ (matrix @ counts), strict=True)))

    def _add_maximum(self, column: pl.Series) -> None:
        by_unit = np.full(len(self._held), -np.inf)
        np.maximum.at(by_unit, self._units, column.to_numpy())
        top = np.argsort(-by_unit)[:_LARGEST]
        self._parts.append(
            lambda counts: {column.name: np.fmax.reduce(np.where(counts[top] > 0, by_unit[top, None], np.nan))}
        )

    def _add_tally(self, column: pl.Series) -> None:
        keys, matrix = self._by_value(column.struct["keys"], column.struct["amount"].to_numpy())

        def tally(counts: Array) -> dict[str, Any]:
            amounts = (matrix @ counts).T
            resample, key = amounts.nonzero()
            entries = keys[key].struct.unnest().with_columns(pl.Series(AMOUNT, amounts[resample, key]))
            lists = pl.DataFrame({"resample": resample, "entry": entries.to_struct()}).group_by("resample").agg("entry")
            return {column.name: _in_order(lists, counts.shape[1])["entry"].fill_null([])}

        self._parts.append(tally)

    def _add_whole(self, values: dict[str, pl.Expr]) -> None:
        """A user's own expression need not know weights, so it alone gets rows: those of one batch."""
        self._cells = max(self._cells, self._rows.height)

        def whole(counts: Array) -> dict[str, Any]:
            times = counts[self._units].T.astype(np.int64).ravel()
            resample, row = np.divmod(np.repeat(np.arange(len(times)), times), self._rows.height)
            try:
                found = self._rows[row].group_by(resample=pl.Series(resample).set_sorted()).agg(**values)
            except pl.exceptions.PolarsError as error:
                cause = str(error).partition("\n")[0]
                raise FrametuneError(f"A metric's expression failed on a resample of the rows: {cause}") from None
            return _in_order(found, counts.shape[1]).to_dict()

        self._parts.append(whole)

    def _by_value(self, keys: pl.Series, amounts: Array) -> tuple[pl.Series, Any]:
        """The distinct keys, and the matrix that sums the amounts of each."""
        first = keys.to_frame("key").with_row_index().select(pl.first("index").over("key")).to_series().to_numpy()
        rows, places = _numbered(first)
        self._cells = max(self._cells, len(rows))
        return keys[rows], summing(places, self._units, amounts, (len(rows), len(self._held)))


def _numbered(ids: Array) -> tuple[Array, Array]:
    """The distinct ids, and the place of each id among them."""
    is_held = np.bincount(ids) > 0
    return np.flatnonzero(is_held), (is_held.cumsum() - 1)[ids]


def _in_order(found: pl.DataFrame, resamples: int) -> pl.DataFrame:
    every = pl.DataFrame({"resample": np.arange(resamples)})
    return every.join(found, on="resample", how="left", maintain_order="left").drop("resample")
