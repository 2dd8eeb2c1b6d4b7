"""Rows in memory, group by group, and dealt into the units that are drawn."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from frametune.engine.repeats import REPEATED
from frametune.engine.table import GROUP, with_group
from frametune.engine.task import TableTask
from frametune.sources import unchanged
from frametune.uncertainty.kernel import MEMBER
from frametune.uncertainty.settings import CLUSTER
from frametune.uncertainty.steps import Array

FEWEST_MEMBERS = 5
COMMON_UNITS = 1_000
"""The units of a group that is too large to hold, or that is set against another."""


@dataclass(frozen=True)
class Group:
    number: int
    rows: pl.DataFrame
    members: int
    random: np.random.Generator


@dataclass(frozen=True)
class Dealer:
    """What is dealt to a group depends on the seed and its keys, not on other groups."""

    seed: int
    keys: Array
    weight: pl.Expr | None
    cluster: pl.Expr | None
    unused: list[str]

    @classmethod
    def of(cls, task: TableTask) -> Self:
        table, cluster, row = task.table, task.extras.get(CLUSTER), task.extras.get(REPEATED)
        keys = table.groups.iter_rows() if table.is_grouped else [()]
        return cls(
            int(task.request.seed) % 2**64,
            np.array([zlib.crc32(repr([str(key) for key in each]).encode()) for each in keys]),
            table.weight,
            None if cluster is None else cluster.label,
            [] if row is None else [row.expr.meta.output_name()],
        )

    def random(self, group: int, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.keys[group], *stream])

    def cluster_unit(self) -> pl.Expr:
        """One of COMMON_UNITS, and the same for a cluster in whichever group and batch it comes up."""
        assert self.cluster is not None
        return (self.cluster.hash(self.seed).hash() % COMMON_UNITS).cast(pl.Int64)

    def deal(self, rows: pl.DataFrame, *, common: bool = False) -> tuple[pl.DataFrame, list[Group]]:
        """The rows of the groups with enough members, in order and with MEMBER, and those groups.

        The order in which the rows come makes no difference. With `common`, the members are the COMMON_UNITS.
        """
        rows, first = with_group(rows).drop(self.unused), [] if self.cluster is None else [self.cluster]
        rows = rows.sort(GROUP, *first, *(name for name in rows.columns if name != GROUP))
        used = pl.repeat(True, pl.len()) if self.weight is None else self.weight > 0
        place = pl.when(used).then(pl.when(used).then(*first).rank("dense") if first else used.cum_sum())
        rows = rows.with_columns((place.over(GROUP).cast(pl.Int64) - 1).alias(MEMBER))
        rows = rows.filter(pl.max(MEMBER).over(GROUP) + 1 >= FEWEST_MEMBERS)

        sizes = rows.group_by(GROUP, maintain_order=True).agg(pl.len(), pl.max(MEMBER) + 1)
        randoms = [self.random(number) for number in sizes[GROUP]]
        orders = [
            random.permutation(max(count, COMMON_UNITS))[:count] % COMMON_UNITS if common else random.permutation(count)
            for random, count in zip(randoms, sizes[MEMBER], strict=True)
        ]
        starts = np.repeat((sizes[MEMBER].cum_sum() - sizes[MEMBER]).to_numpy(), sizes["len"])
        member = pl.lit(pl.Series(np.concatenate([np.empty(0, int), *orders])).gather(rows[MEMBER] + pl.Series(starts)))
        rows = rows.with_columns(
            (pl.when(used).then(self.cluster_unit()) if common and first else member).alias(MEMBER)
        )
        ends = zip(sizes.iter_rows(), sizes["len"].cum_sum(), randoms, strict=True)
        return rows, [
            Group(number, rows[end - size : end], count, random) for (number, size, count), end, random in ends
        ]


def held_rows(task: TableTask) -> pl.DataFrame:
    """The complete rows, with GROUP."""
    task.table.check()
    return with_group(task.table.rows.reduce(unchanged, unchanged))


def row_by_row(group: Group) -> Group:
    """The group without its clusters."""
    rows = group.rows.drop_nulls(MEMBER)
    shuffled = pl.Series(MEMBER, group.random.permutation(rows.height))
    return Group(group.number, rows.with_columns(shuffled), rows.height, group.random)
