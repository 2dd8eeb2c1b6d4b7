"""The terms of groups that are too large to hold, added up by unit as the rows go by.

Sums, maxima and tallies are exact for each unit. A sweep's scores go into buckets at the quantiles of both classes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from frametune.engine.table import GROUP, Table
from frametune.sources import Batches
from frametune.uncertainty.groups import COMMON_UNITS, Dealer
from frametune.uncertainty.kernel import MEMBER, SUMS, Resampled, Terms
from frametune.uncertainty.steps import Array

_TAIL = 0.5 ** np.arange(6, 14)
_QUANTILES = np.concatenate([_TAIL, np.arange(1, 48) / 48, 1 - _TAIL])
_SAMPLED = 20_000
"""The rows of each class that the quantiles are taken from."""
_SWEEPS_AT_ONCE = 12
"""In one pass, over all its groups. Each has up to a quarter of a million sums."""
_TERM, _AMOUNT, _LARGEST = "term", "amount", "largest"


def summarised(table: Table, kernel: Resampled, dealer: Dealer, groups: list[int]) -> Iterator[tuple[int, Terms]]:
    """Each of the groups that has weight, with its terms."""
    step = max(1, _SWEEPS_AT_ONCE // len(kernel.sweeps)) if kernel.sweeps else len(groups)
    wanted, sweeps = kernel.wanted(), [sweep.name for sweep in kernel.sweeps.values()]
    totals, maxima = list(kernel.totals.waiting), list(kernel.maxima.waiting)
    for some in (groups[start : start + step] for start in range(0, len(groups), step)):
        rows = _rows_of(table, some)
        edges = _edges(rows, dealer, {name: wanted[name] for name in sweeps}) if sweeps else {}
        summaries = _Summaries(wanted, totals, maxima, edges, dealer, _Chance(dealer, rows.reader, 1))
        for (number,), found in rows.reduce(summaries.partial, _merged).partition_by(GROUP, as_dict=True).items():
            yield number, summaries.terms(found)


def _rows_of(table: Table, groups: Sequence[int]) -> Batches:
    used = [
        *([pl.col(GROUP).is_in(groups)] if table.is_grouped else []),
        *([] if table.weight is None else [table.weight > 0]),
    ]
    rows = table.rows.pipe(lambda batch: batch.filter(used)) if used else table.rows
    return rows if table.is_grouped else rows.pipe(lambda batch: batch.with_columns(pl.lit(0, pl.UInt32).alias(GROUP)))


class _Chance:
    """Random numbers for the rows of each group in turn. Their values will not do: equal rows must not share one."""

    def __init__(self, dealer: Dealer, reader: Callable[[], int], purpose: int) -> None:
        self._dealer, self._reader, self._purpose = dealer, reader, purpose
        self._randoms: dict[int, np.random.Generator] = {}

    def by_group(self, batch: pl.LazyFrame) -> Iterator[tuple[int | None, pl.DataFrame, pl.Series]]:
        """Each group's number, rows and a number from 0 to 1 for each row. An empty batch has the group None."""
        rows = batch.collect(engine="in-memory")
        if rows.is_empty():
            yield None, rows, pl.Series(dtype=pl.Float64)
        for (group,), own in rows.partition_by(GROUP, as_dict=True).items():
            if group not in self._randoms:
                self._randoms[group] = self._dealer.random(group, self._purpose, self._reader())
            yield group, own, pl.Series(self._randoms[group].random(own.height))


def _edges(rows: Batches, dealer: Dealer, sweeps: Mapping[str, Mapping[str, pl.Expr]]) -> dict[str, dict[int, Array]]:
    """Where the buckets begin, for each sweep and group."""
    chance, keys = _Chance(dealer, rows.reader, 2), [GROUP, _TERM, "event"]

    def luckiest(scores: pl.LazyFrame) -> pl.LazyFrame:
        kept = scores.group_by(keys).agg(pl.col("score", "luck").bottom_k_by("luck", _SAMPLED))
        return kept.explode("score", "luck", empty_as_null=False)

    def partial(batch: pl.LazyFrame) -> pl.LazyFrame:
        return pl.concat(
            luckiest(
                own.lazy().select(GROUP, pl.lit(name).alias(_TERM), event=of["event"], score=of["score"], luck=luck)
            )
            for _, own, luck in chance.by_group(batch)
            for name, of in sweeps.items()
        )

    edges: dict[str, dict[int, Array]] = {name: {} for name in sweeps}
    for (group, name, _), sample in rows.reduce(partial, luckiest).group_by(keys):
        quantiles = np.quantile(sample["score"].to_numpy(), _QUANTILES, method="inverted_cdf")
        edges[name][group] = np.union1d(edges[name].get(group, []), quantiles)
    return edges


class _Summaries:
    """All terms share one table, a row for each unit, term and key, so that one pass deals the rows for all."""

    def __init__(
        self,
        wanted: Mapping[str, Mapping[str, pl.Expr]],
        totals: Sequence[str],
        maxima: Sequence[str],
        edges: Mapping[str, Mapping[int, Array]],
        dealer: Dealer,
        chance: _Chance,
    ) -> None:
        self._wanted, self._totals, self._maxima, self._edges = wanted, totals, maxima, edges
        self._dealer, self._chance = dealer, chance
        self._sums = [name for name in wanted[SUMS] if name not in maxima]
        self._term = pl.Enum([*wanted, *wanted[SUMS]])

    def partial(self, batch: pl.LazyFrame) -> pl.LazyFrame:
        found = []
        for group, rows, luck in self._chance.by_group(batch):
            is_clustered = self._dealer.cluster is not None
            unit = self._dealer.cluster_unit() if is_clustered else (luck * COMMON_UNITS).cast(pl.Int64)
            dealt = rows.lazy().with_columns(unit.alias(MEMBER))
            for name, columns in self._wanted.items():
                terms = dealt.with_columns(**columns)
                found += self._of_sums(terms) if name == SUMS else [self._of_keys(name, group, terms)]
        return pl.concat((each.cast({_TERM: self._term}) for each in found), how="diagonal_relaxed")

    def _of_sums(self, terms: pl.LazyFrame) -> list[pl.LazyFrame]:
        sums = [
            pl.col(name).cast(pl.Float64) * (pl.col("weight") if name in self._totals else 1) for name in self._sums
        ]
        found = terms.group_by(GROUP, MEMBER).agg(*(x.sum() for x in sums), *(pl.max(name) for name in self._maxima))
        wide = found.collect().lazy()
        kinds = [(self._sums, _AMOUNT), (self._maxima, _LARGEST)]
        return [wide.unpivot(on, index=[GROUP, MEMBER], variable_name=_TERM, value_name=to) for on, to in kinds if on]

    def _of_keys(self, name: str, group: int | None, terms: pl.LazyFrame) -> pl.LazyFrame:
        if name in self._edges:
            edges = pl.lit(pl.Series(self._edges[name].get(group or 0, [0.0]), dtype=pl.Float64))
            keys = [pl.col(key) for key in self._wanted[name] if key not in ("score", "weight")]
            keys, amount = [*keys, edges.search_sorted(pl.col("score"), "right").alias("score")], pl.col("weight")
        else:
            keys, amount = [pl.col("entry").struct["keys"].alias(name)], pl.col("entry").struct["amount"]
        return (
            terms.group_by(GROUP, MEMBER, *keys)
            .agg(amount.sum().alias(_AMOUNT))
            .with_columns(pl.lit(name).alias(_TERM))
        )

    def terms(self, found: pl.DataFrame) -> Terms:
        """Of one group's rows in that table."""
        of = {name: rows.sort(pl.exclude(_TERM)) for (name,), rows in found.partition_by(_TERM, as_dict=True).items()}
        summed = [of[name][_LARGEST if name in self._maxima else _AMOUNT].alias(name) for name in self._wanted[SUMS]]
        terms = {SUMS: pl.DataFrame([of["weight"][MEMBER], *summed]).with_columns(weight=1.0)}
        for name in self._edges:
            rows = of[name].with_columns(pl.col("score").cast(pl.Float64), weight=_AMOUNT)
            terms[name] = rows.select(MEMBER, *self._wanted[name])
        for name in self._wanted.keys() - terms.keys():
            terms[name] = of[name].select(MEMBER, entry=pl.struct(amount=_AMOUNT, keys=name))
        return terms


def _merged(stack: pl.LazyFrame) -> pl.LazyFrame:
    names = stack.collect_schema().names()
    totals = [pl.sum(_AMOUNT), *[pl.max(_LARGEST)] * (_LARGEST in names)]
    return stack.group_by(pl.exclude(_AMOUNT, _LARGEST)).agg(totals).select(names)
