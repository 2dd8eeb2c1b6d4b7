"""A table's rows in memory, group by group, and dealt into the units that are drawn."""

import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from frametune.engine.repeats import REPEATED
from frametune.engine.table import GROUP, with_group
from frametune.engine.task import TableTask
from frametune.sources import unchanged
from frametune.uncertainty.settings import CLUSTER

MEMBER = "member"
"""Numbers a group's clusters, or else its rows, from 0 in a random order. Null where the weight is zero."""
FEWEST_MEMBERS = 5


@dataclass(frozen=True)
class Group:
    number: int
    rows: pl.DataFrame
    members: int
    random: np.random.Generator


def held_rows(task: TableTask) -> pl.DataFrame:
    """The complete rows, with GROUP."""
    task.table.check()
    rows, row = with_group(task.table.rows.reduce(unchanged, unchanged)), task.extras.get(REPEATED)
    return rows if row is None else rows.drop(row.expr.meta.output_name())


def groups_of(task: TableTask, rows: pl.DataFrame, seed: int) -> list[Group]:
    """The groups with enough members. What is drawn for one ignores the rows' order and the other groups."""
    table, cluster = task.table, task.extras.get(CLUSTER)
    first = [] if cluster is None else [cluster.label]
    rows = rows.sort(GROUP, *first, *(name for name in rows.columns if name != GROUP))
    used = pl.repeat(True, pl.len()) if table.weight is None else table.weight > 0
    member = pl.when(used).then(used.cum_sum() if cluster is None else pl.when(used).then(*first).rank("dense"))
    rows = rows.with_columns((member.over(GROUP).cast(pl.Int64) - 1).alias(MEMBER))

    groups = []
    extents = (
        rows.with_row_index().group_by(GROUP, maintain_order=True).agg(pl.first("index"), pl.len(), pl.max(MEMBER) + 1)
    )
    for number, start, length, members in extents.filter(pl.col(MEMBER) >= FEWEST_MEMBERS).iter_rows():
        keys = [str(key) for key in table.groups.row(number)] if table.is_grouped else []
        random = np.random.default_rng([int(seed) % 2**64, zlib.crc32(repr(keys).encode())])
        part = rows.slice(start, length)
        shuffled = pl.Series(MEMBER, random.permutation(members)).gather(part[MEMBER])
        groups.append(Group(number, part.with_columns(shuffled), members, random))
    return groups


def row_by_row(group: Group) -> Group:
    """The group without its clusters."""
    rows = group.rows.drop_nulls(MEMBER)
    shuffled = pl.Series(MEMBER, group.random.permutation(rows.height))
    return Group(group.number, rows.with_columns(shuffled), rows.height, group.random)
