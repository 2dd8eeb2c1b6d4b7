"""The metrics' kernel for resamples.

A formula asks for sums, tallies and sweeps as usual, and gets the names of columns. A `Sample` later fills
those with a row for each resample. The requests are never taken, because every sample answers them anew.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any, TypeAlias

import polars as pl

from frametune.engine.summary import Requests, Summary
from frametune.engine.table import GROUP, with_group
from frametune.metrics.columns import ratio
from frametune.metrics.inputs import Input
from frametune.metrics.rows import Rows
from frametune.metrics.sweep import Sweep

MEMBER = "member"
"""Numbers a group's clusters, or else its rows, from 0 in a random order. Null where the weight is zero."""
SUMS, WHOLE = "sums", "whole"
Terms: TypeAlias = dict[str, pl.DataFrame]
"""What rows add to the kernel's requests, with their MEMBER: a table for the SUMS, and for each tally and sweep."""


class ResampledSweep(Sweep):
    def __init__(self, names: Iterator[str], event: pl.Expr, score: pl.Expr, balance: pl.Expr | None) -> None:
        super().__init__(pl.col)
        self.name = next(names)
        self.columns = {"score": score, "event": event} | ({} if balance is None else {"balance": balance})
        self.means, self.maxima = Requests(names), Requests(names)

    def mean(self, x: pl.Expr) -> pl.Expr:
        return self.means.add(x)

    def largest(self, x: pl.Expr) -> pl.Expr:
        return self.maxima.add(x)


class Resampled(Rows):
    """Over rows that are complete, checked, and of a weight above zero.

    With the table's `summary`, each row's terms can be had without the rest of its group, unless it `needs_rows`.
    """

    def __init__(self, weight: pl.Expr | None, summary: Summary | None = None) -> None:
        super().__init__(weight, None)
        self._names, self._summary, self.needs_rows = (f"found_{i}" for i in count()), summary, False
        self.totals, self.sums, self.maxima, self.tallies, self.whole = (Requests(self._names) for _ in range(5))
        self.sweeps: dict[Any, ResampledSweep] = {}

    def wanted(self) -> dict[str, dict[str, pl.Expr]]:
        """The columns of each table of `Terms`. Totals are yet to be multiplied by the `weight`."""
        weight = {"weight": self._amount(None)}
        wanted = {SUMS: self.totals.waiting | self.sums.waiting | self.maxima.waiting | weight}
        wanted |= {name: {"entry": entry} for name, entry in self.tallies.waiting.items()}
        return wanted | {sweep.name: sweep.columns | weight for sweep in self.sweeps.values()}

    def terms(self, rows: pl.DataFrame) -> Terms:
        """Of whole groups' rows, with MEMBER, and with GROUP if there are several."""
        rows = with_group(rows)
        found = {name: rows.with_columns(**columns)[[MEMBER, *columns]] for name, columns in self.wanted().items()}
        return found | ({WHOLE: rows} if self.whole.waiting else {})

    def total(self, x: pl.Expr | None = None) -> pl.Expr:
        if x is None and self.weight is None:
            return self.count_used()
        return self.totals.add(pl.lit(1.0) if x is None else x)

    def largest(self, x: pl.Expr) -> pl.Expr:
        return self.maxima.add(x)

    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        # Centred on the sample's means, which lie close enough to a resample's for nothing to cancel.
        a, b = (x - self._centre(x) for x in (a, b))
        return self.mean(a * b) - self.mean(a) * self.mean(b)

    def _centre(self, x: pl.Expr) -> pl.Expr:
        if self._summary is not None:
            return self._summary.on_each_row(self._summary.mean(x))
        return (self._amount(x).sum() / self._amount(x * 0 + 1).sum()).over(GROUP)

    def band_of(self, x: pl.Expr, bands: int) -> pl.Expr:
        return super().band_of(x, bands).over(GROUP) if self._summary is None else self._summary.band_of(x, bands)

    def on_whole_groups(self, value: pl.Expr) -> pl.Expr:
        self.needs_rows = True
        return self.whole.add(value)

    def tally(self, x: pl.Expr | None = None, **keys: pl.Expr) -> pl.Expr:
        named = pl.struct(key.alias(name) for name, key in keys.items())
        return self.tallies.add(pl.struct(amount=self._amount(x), keys=named))

    def sweep(self, event: pl.Expr, score: pl.Expr, *, balance: pl.Expr | None = None) -> Sweep:
        request = (event.meta, score.meta, None if balance is None else balance.meta)
        return self.sweeps.setdefault(request, ResampledSweep(self._names, event, score, balance))

    def median(self, x: pl.Expr) -> pl.Expr:
        return self._ordered(x).median()

    def interquartile_range(self, x: pl.Expr) -> pl.Expr:
        return self._ordered(x).interquartile_range()

    def mean_change(self, x: pl.Expr, time: Input, period: int) -> pl.Expr:
        # Each row keeps its change from the original series, since a resample has no order of its own.
        order, self.needs_rows = time.expr.arg_sort(), True
        change = x.gather(order).diff(period).abs().gather(order.arg_sort()).over(GROUP)
        return ratio(self._sum(change), self._sum(change.is_not_null()))

    def require(self, source: Input, valid: pl.Expr, advice: str) -> None:
        pass

    def require_binary(self, source: Input) -> None:
        pass

    def _ordered(self, x: pl.Expr) -> Sweep:
        self.needs_rows = True  # a quantile moves less between resamples than a bucket is wide
        return super()._ordered(x)

    def _sum(self, x: pl.Expr) -> pl.Expr:
        return self.sums.add(x)

    def count_used(self) -> pl.Expr:
        return self._sum(pl.lit(1.0))
