"""The confusion cells at every distinct score, for rows that are in memory.

Rows come as [GROUP,] `score event`, an optional `weight`, and optional costs. They may be a range of a larger
table's scores, in which case `Outside` says what lies above and below that range.
"""

from dataclasses import dataclass

import polars as pl

from frametune.analysis.table import GROUP
from frametune.sources.batches import collect

COSTS = {cell: f"cost_{cell}" for cell in ("tp", "fp", "fn", "tn")}
"""The columns of weighted costs, each of which counts when its row falls in that cell."""

_EVENT = pl.col("event")


@dataclass(frozen=True)
class Outside:
    """The `amounts` of the range's first group in earlier ranges, and of its last group in later ones."""

    first: int
    above: dict[str, float]
    last: int
    below: dict[str, float]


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

    def in_group(value: pl.Expr) -> pl.Expr:
        return value.over(GROUP) if is_grouped else value

    def beyond(name: str, side: str) -> pl.Expr:
        return _beyond(outside, is_grouped, name, side)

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
        in_order(rows)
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


def sweep_steps(rows: pl.DataFrame, outside: Outside | None = None) -> pl.LazyFrame:
    """The steps that a `Sweep` is written over."""
    if GROUP in rows.columns or "weight" in rows.columns:
        steps = cut_at_every_score(rows, outside).with_columns(weight=pl.col("tp") - pl.col("tp_above"))
        return steps.filter(pl.col("weight") > 0)
    # Sorting each class's scores alone and searching them is several times faster than sorting rows.
    positives, negatives = (rows["score"].filter(chosen).sort() for chosen in (rows["event"], ~rows["event"]))

    def counts(name: str, total: str, scores: pl.Series, amount: str) -> dict[str, pl.Expr]:
        reach = _beyond(outside, False, amount, "above") + float(len(scores))
        return {
            name: reach - pl.lit(scores).search_sorted(pl.col("score"), "left"),
            f"{name}_above": reach - pl.lit(scores).search_sorted(pl.col("score"), "right"),
            total: reach + _beyond(outside, False, amount, "below"),
        }

    return pl.LazyFrame([positives]).with_columns(
        weight=1.0,
        **counts("tp", "positives", positives, "positive"),
        **counts("fp", "negatives", negatives, "negative"),
    )


def in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows by group and then from the highest score down.

    Polars sorts bare numbers much faster than rows, so the group, the score's bits and the row's number are
    packed into one.
    """
    bits = (0.0 - pl.col("score")).reinterpret(dtype=pl.UInt64)
    ascending = pl.when(bits < 2**63).then(bits | 2**63).otherwise(~bits)
    packed = ascending.cast(pl.UInt128) * 2**32 + pl.col("index")
    if GROUP in rows.columns:
        packed += pl.col(GROUP).cast(pl.UInt128) * pl.lit(2**96, pl.UInt128)
    keys = collect(rows.lazy().with_row_index().select(packed), rows.height).to_series()
    ordered = rows[keys.sort().cast(pl.UInt32, wrap_numerical=True)]
    return ordered.set_sorted(GROUP) if GROUP in rows.columns else ordered


def _changes(name: str, offset: int) -> pl.Expr:
    return pl.col(name).ne_missing(pl.col(name).shift(offset))


def _beyond(outside: Outside | None, is_grouped: bool, name: str, side: str) -> pl.Expr:
    if outside is None:
        return pl.lit(0.0)
    group, sums = (outside.first, outside.above) if side == "above" else (outside.last, outside.below)
    return (pl.col(GROUP) == group) * sums[name] if is_grouped else pl.lit(sums[name], pl.Float64)
