"""The metrics' kernel for tables of any size.

A formula asks for sums, tallies and sweeps as usual, but gets the name of a column that does not exist yet.
`collect` then gathers everything that was asked for, once each and in as few passes as it can, into a table
with a row per group, and evaluates the formulas on that.
"""

import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, TypeAlias

import polars as pl

from frametune.engine.cuts import Outside
from frametune.engine.labelling import require_binary
from frametune.engine.quantiles import band_of
from frametune.engine.ranges import descend, on_whole_groups
from frametune.engine.steps import SortedClass, classes_of, sweep_steps
from frametune.engine.table import GROUP, Table, reduce_by, with_group, without
from frametune.metrics.columns import ratio
from frametune.metrics.inputs import Input
from frametune.metrics.rows import AMOUNT, NEEDS_TIMES, Rows
from frametune.metrics.sweep import Sweep

OfClasses: TypeAlias = Callable[[list[SortedClass], Outside | None], pl.DataFrame]


class Requests:
    """Expressions that are waiting to be computed. Asking twice for one gives the same column."""

    def __init__(self, names: Iterator[str]) -> None:
        self._names, self._known, self.waiting = names, dict[Any, str](), dict[str, pl.Expr]()

    def add(self, x: pl.Expr) -> pl.Expr:
        if x.meta not in self._known:
            self._known[x.meta] = name = next(self._names)
            self.waiting[name] = x
        return pl.col(self._known[x.meta])

    def take(self) -> dict[str, pl.Expr]:
        waiting, self.waiting = self.waiting, {}
        return waiting


class _GatheredSweep(Sweep):
    def __init__(self, names: Iterator[str], event: pl.Expr, score: pl.Expr, balance: pl.Expr | None) -> None:
        super().__init__(pl.col)
        self.columns, self.balance = {"score": score, "event": event}, balance
        self.sums, self.maxima = Requests(names), Requests(names)
        self.beside: OfClasses | None = None
        self.found_beside = pl.DataFrame()

    def mean(self, x: pl.Expr) -> pl.Expr:
        return ratio(self.sums.add(x * self.weight), self.sums.add(self.weight * x.is_not_null()))

    def largest(self, x: pl.Expr) -> pl.Expr:
        return self.maxima.add(x)


class Summary(Rows):
    def __init__(self, table: Table) -> None:
        super().__init__(table.weight, None)
        self.table = table
        self._found = table.every_group
        self._names = (f"found_{i}" for i in count())
        self._sums, self._maxima, self._whole = (Requests(self._names) for _ in range(3))
        self._tallies: dict[Any, str] = {}
        self._sweeps: dict[Any, _GatheredSweep] = {}
        self._per_row: dict[Any, pl.Expr] = {}

    def collect(self, *values: pl.Expr, **named: pl.Expr) -> pl.DataFrame:
        """GROUP and the values, with a row for every group."""
        self._gather_totals()
        for sweep in self._sweeps.values():
            self._gather_sweep(sweep)
        if whole := self._whole.take():
            self._keep(on_whole_groups(self.table, [x.alias(name) for name, x in whole.items()]))
        return self._found.select(GROUP, *values, **named)

    def sum(self, x: pl.Expr) -> pl.Expr:
        """The sum over all rows, whatever their weights."""
        return self._sum(x)

    def count(self, condition: pl.Expr) -> pl.Expr:
        return self._sum(condition).cast(pl.Int64)

    def on_whole_groups(self, value: pl.Expr) -> pl.Expr:
        return self._whole.add(value)

    def largest(self, x: pl.Expr) -> pl.Expr:
        return self._maxima.add(self._only_used(x))

    def tally(self, x: pl.Expr | None = None, **keys: pl.Expr) -> pl.Expr:
        request = (None if x is None else x.meta, *((name, key.meta) for name, key in keys.items()))
        if request not in self._tallies:
            self._tallies[request] = name = next(self._names)
            tally = self.amounts_by(x, **keys).group_by(GROUP).agg(pl.struct(AMOUNT, *keys).sort().alias(name))
            self._keep(self.table.spread(tally).with_columns(pl.col(name).fill_null([])))
        return pl.col(self._tallies[request])

    def amounts_by(self, x: pl.Expr | None = None, **keys: pl.Expr) -> pl.DataFrame:
        """A tally as a table: GROUP, the keys and AMOUNT."""
        sums = {} if x is None and self.weight is None else {AMOUNT: self._only_used(self._amount(x))}
        used = {} if self._used is None else {"used": self._used}
        found = self.table.reduce(keys=keys, sums={**sums, **used})
        found = found.filter(pl.col("used") > 0) if used else found
        return found.select(GROUP, *keys, pl.col(AMOUNT if sums else "n").cast(pl.Float64).alias(AMOUNT))

    def sweep(self, event: pl.Expr, score: pl.Expr, *, balance: pl.Expr | None = None) -> _GatheredSweep:
        request = (event.meta, score.meta, None if balance is None else balance.meta)
        return self._sweeps.setdefault(request, _GatheredSweep(self._names, event, score, balance))

    def beside_sweep(self, event: pl.Expr, score: pl.Expr, work: OfClasses) -> Callable[[], pl.DataFrame]:
        """Other work on the ranges that a sweep sorts. What is returned gives its stacked results."""
        sweep = self.sweep(event, score)
        sweep.beside = work

        def results() -> pl.DataFrame:
            self._gather_sweep(sweep)
            return sweep.found_beside

        return results

    def band_of(self, x: pl.Expr, bands: int) -> pl.Expr:
        if (x.meta, bands) not in self._per_row:
            self._per_row[x.meta, bands] = band_of(self.table, x, bands)
        return self._per_row[x.meta, bands]

    def median(self, x: pl.Expr) -> pl.Expr:
        return self._ordered(x).median()

    def interquartile_range(self, x: pl.Expr) -> pl.Expr:
        sweep = self._ordered(x)
        sweep.rows = self.on_each_row(self.count_used())
        return sweep.interquartile_range()

    def mean_change(self, x: pl.Expr, time: Input, period: int) -> pl.Expr:
        self.require(time, time.present, NEEDS_TIMES)
        rows = Rows(self.weight, None)
        return self.on_whole_groups(rows.guarded(rows.mean_change(x, time, period)))

    def on_each_row(self, value: pl.Expr) -> pl.Expr:
        if value.meta not in self._per_row:
            self._gather_totals()
            self._per_row[value.meta] = self.table.per_row(self._found.select(value).to_series())
        return self._per_row[value.meta]

    def require(self, source: Input, valid: pl.Expr, advice: str) -> None:
        self.table.require(source, valid, advice)

    def require_binary(self, source: Input) -> None:
        require_binary(self.table, source)

    def _sum(self, x: pl.Expr) -> pl.Expr:
        return self._sums.add(x).fill_null(0.0)

    def count_used(self) -> pl.Expr:
        return pl.col("n").cast(pl.Float64) if self._used is None else self._sum(self._used)

    def _gather_totals(self) -> None:
        sums, maxima = self._sums.take(), self._maxima.take()
        if sums or maxima:
            self._keep(without(self.table.reduce(sums=sums, largest=maxima), "n"))
        self.table.check()
        if "n" not in self._found.columns:
            self._found = self._found.hstack([self.table.n])

    def _gather_sweep(self, sweep: _GatheredSweep) -> None:
        sums, maxima, beside, sweep.beside = sweep.sums.take(), sweep.maxima.take(), sweep.beside, None
        if not sums and not maxima and not beside:
            return
        totals = [*(pl.col(name).sum() for name in sums), *(pl.col(name).max() for name in maxima)]
        by, source, weight = self.table.by, self.table.rows, self.weight
        if (balance := sweep.balance) is not None:
            classes = self.amounts_by(label=balance).select(*by, "label", AMOUNT).lazy()
            source = source.pipe(lambda rows: rows.with_columns(label=balance).join(classes, on=[*by, "label"]))
            weight = self._amount(None) / pl.col(AMOUNT)

        def of_range(rows: pl.DataFrame, outside: Outside | None) -> pl.DataFrame:
            classes, found = classes_of(rows), []
            if totals:
                steps = sweep_steps(classes, outside).with_columns(**sums, **maxima)
                found.append(with_group(reduce_by(steps, by, totals).collect(engine="in-memory")))
            if beside:
                found.append(beside(classes, outside).with_columns(is_beside=True))
            return pl.concat(found, how="diagonal") if beside else found[0]

        columns = sweep.columns if weight is None else {**sweep.columns, "weight": weight}
        found = descend(self.table, columns, of_range, source)
        if beside:
            sweep.found_beside = found.drop(*sums, *maxima).filter("is_beside").drop("is_beside")
            found = found.filter(pl.col("is_beside").is_null()).select(GROUP, *sums, *maxima)
        if totals:
            self._keep(found if source.part_rows == math.inf else found.group_by(GROUP).agg(totals))

    def _keep(self, found: pl.DataFrame) -> None:
        self._found = self._found.hstack(without(self.table.spread(found), GROUP))
