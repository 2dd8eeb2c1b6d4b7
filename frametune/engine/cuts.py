"""The confusion cells at every distinct score, for rows that are in memory.

Rows come as [GROUP,] `score event`, an optional `weight`, and optional costs. They may be a range of a larger
table's scores, in which case `Outside` says what lies above and below that range.
"""

from dataclasses import dataclass
from functools import partial

import polars as pl

from frametune import unstable
from frametune.engine.table import GROUP
from frametune.sources import collect

COSTS = {cell: f"cost_{cell}" for cell in ("tp", "fp", "fn", "tn")}
"""The columns of weighted costs, each of which counts when its row falls in that cell."""

LAST_INDEX = 2**32 - 1
_EVENT = pl.col("event")


@dataclass(frozen=True)
class Outside:
    """The `amounts` of the range's first group in earlier ranges, and of its last group in later ones."""

    first: int
    above: dict[str, float]
    last: int
    below: dict[str, float]


def scored(event: pl.Expr, score: pl.Expr, weight: pl.Expr | None) -> dict[str, pl.Expr]:
    """The columns of such rows."""
    return {"score": score, "event": event, **({} if weight is None else {"weight": weight})}


def amounts(columns: list[str]) -> dict[str, pl.Expr]:
    """What each row adds to the sums that the cells are made of."""
    weight = pl.col("weight") if "weight" in columns else None
    found = {
        "positive": _EVENT if weight is None else weight * _EVENT,
        "negative": ~_EVENT if weight is None else weight * ~_EVENT,
    }
    for cell, name in COSTS.items():
        if name in columns:
            found[name] = pl.col(name) * (_EVENT if cell in ("tp", "fn") else ~_EVENT)
    return found


def cut_at_every_score(rows: pl.DataFrame, outside: Outside | None = None) -> pl.LazyFrame:
    """A row per group and score, from the highest down, with the cells when that score is the threshold.

    The columns are [GROUP,] `score tp fp fn tn tp_above fp_above positives negatives`, and the costs.
    """
    is_grouped, added = GROUP in rows.columns, amounts(rows.columns)
    beyond = partial(beyond_range, outside, is_grouped)

    def in_group(value: pl.Expr) -> pl.Expr:
        return value.over(GROUP) if is_grouped else value

    def through(name: str) -> pl.Expr:
        return in_group(pl.col(name).cum_sum()).cast(pl.Float64) + beyond(name, "above")

    def below(name: str) -> pl.Expr:
        # Summed from the other end, not subtracted from the total, so that an empty cell is exactly zero.
        later = pl.col(name).cum_sum(reverse=True).shift(-1, fill_value=0)
        return in_group(later).cast(pl.Float64) + beyond(name, "below")

    def total(name: str) -> pl.Expr:
        return in_group(pl.col(name).sum()).cast(pl.Float64) + beyond(name, "above") + beyond(name, "below")

    ends_tie, starts_group = _changes("score", -1), pl.int_range(pl.len()) == 0
    if is_grouped:
        ends_tie, starts_group = ends_tie | _changes(GROUP, -1), _changes(GROUP, 1)
    costs = {name: (through if cell in ("tp", "fp") else below)(name) for cell, name in COSTS.items() if name in added}
    return (
        in_key_order(rows, sorted_keys(rows))
        .lazy()
        .with_columns(**added)
        .select(
            *([GROUP] if is_grouped else []),
            "score",
            tp=through("positive"),
            fp=through("negative"),
            fn=below("positive"),
            tn=below("negative"),
            positives=total("positive"),
            negatives=total("negative"),
            ends_tie=ends_tie,
            **costs,
        )
        .filter("ends_tie")
        .with_columns(
            tp_above=pl.when(starts_group).then(beyond("positive", "above")).otherwise(pl.col("tp").shift()),
            fp_above=pl.when(starts_group).then(beyond("negative", "above")).otherwise(pl.col("fp").shift()),
        )
    )


def sorted_keys(rows: pl.DataFrame) -> pl.Series:
    """The rows' places, by group and then from the highest score down, as numbers that end in the row's index.

    Polars sorts bare numbers several times faster than rows, so all three are packed into one.
    """
    packed = _from_top() * (LAST_INDEX + 1) + pl.col("index")
    if GROUP in rows.columns:
        packed += first_key(pl.col(GROUP))
    return collect(rows.lazy().with_row_index().select(key=packed), rows.height).to_series().sort()


def _from_top() -> pl.Expr:
    bits = pl.col("score").reinterpret(dtype=pl.UInt64)
    return pl.when(bits < 2**63).then(2**63 - bits).otherwise(bits).cast(unstable.UInt128)  # the same for 0.0 and -0.0


def first_key(group: pl.Expr) -> pl.Expr:
    return group.cast(unstable.UInt128) * pl.lit(2**96, unstable.UInt128)


def in_key_order(rows: pl.DataFrame, keys: pl.Series) -> pl.DataFrame:
    # Gathering from one chunk is several times faster than from many.
    ordered = rows.rechunk()[keys.cast(pl.UInt32, wrap_numerical=True)]
    return ordered.set_sorted(GROUP) if GROUP in rows.columns else ordered


def _changes(name: str, offset: int) -> pl.Expr:
    return pl.col(name).ne_missing(pl.col(name).shift(offset))


def beyond_range(outside: Outside | None, is_grouped: bool, name: str, side: str) -> pl.Expr:
    if outside is None:
        return pl.lit(0.0)
    group, sums = (outside.first, outside.above) if side == "above" else (outside.last, outside.below)
    return (pl.col(GROUP) == group) * sums[name] if is_grouped else pl.lit(sums[name], pl.Float64)
