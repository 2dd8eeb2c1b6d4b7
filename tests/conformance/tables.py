"""The awkward tables. Each has the columns of every task, so any metric can be asked of any of them.

Tables of one schema are stacked, with their names in the column `name`, so that one grouped query covers them all.
"""

from collections.abc import Iterable
from datetime import date

import numpy as np
import polars as pl

CLASS_SCORES = {"a": "p_a", "b": "p_b", "c": "p_c"}
_PROBABILITIES = ["score", *CLASS_SCORES.values()]
_NUMBERS = ["amount", "forecast"]
_ROW = pl.int_range(pl.len())


def random_table(size: int, seed: int) -> pl.DataFrame:
    """Regression is `amount forecast`, a binary task `event flag score`, and three classes `tier guess p_*`."""
    rng = np.random.default_rng(seed)
    amount = rng.gamma(3, 4, size) + 1
    score = rng.random(size)
    shares = rng.dirichlet([2, 1.5, 1], size)
    tiers = np.array(list(CLASS_SCORES))
    return pl.DataFrame(
        {
            "amount": amount,
            "forecast": amount * rng.lognormal(0, 0.3, size),
            "event": (rng.random(size) < score * 0.8).astype(np.int64),
            "flag": (score + rng.normal(0, 0.2, size) > 0.5).astype(np.int64),
            "score": score,
            "tier": tiers[(rng.random((size, 1)) > shares.cumsum(axis=1)).sum(axis=1)],
            "guess": tiers[shares.argmax(axis=1)],
            **dict(zip(CLASS_SCORES.values(), shares.T, strict=True)),
            "weight": rng.uniform(0.2, 4, size),
        }
    )


def _with_gaps(table: pl.DataFrame, columns: Iterable[str], gap: float | None) -> pl.DataFrame:
    """Each column is missing in different rows."""
    return table.with_columns(
        pl.when(place != _ROW % 13).then(name).otherwise(gap).alias(name) for place, name in enumerate(columns)
    )


def _stack(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Groups are interleaved, and `day` is distinct across the stack and in no order."""
    named = [table.with_columns(name=pl.lit(name)) for name, table in tables.items()]
    stacked = pl.concat(named, how="vertical_relaxed")
    rng = np.random.default_rng(0)
    days = np.datetime64(date(2020, 1, 1)) + rng.permutation(stacked.height)
    return stacked.with_columns(day=pl.Series(days))[rng.permutation(stacked.height)]


_PLAIN = random_table(40, seed=1)
_TIES = _PLAIN.with_columns(pl.col(_NUMBERS).round().clip(1), pl.col(_PROBABILITIES).round(1))
_WHOLE = _TIES.with_columns(pl.col("weight").round())

_AWKWARD = {
    "plain": _PLAIN,
    "ties": _WHOLE,
    "all tied": _PLAIN.with_columns(
        forecast=7.1, flag=1, guess=pl.lit("b"), score=0.3, p_a=0.2, p_b=0.5, p_c=0.3, weight=0.1
    ),
    "nulls": _with_gaps(_PLAIN, _PLAIN.columns, None),
    "NaN": _with_gaps(_TIES, [*_NUMBERS, *_PROBABILITIES, "weight"], float("nan")),
    "all missing": _PLAIN.head(3).with_columns(amount=None, event=None, tier=None),
    "zero weights": _PLAIN.with_columns(weight=pl.col("weight") * (_ROW % 3 > 0) * (pl.col("tier") != "c")),
    "all weights zero": _PLAIN.head(5).with_columns(weight=0.0),
    "small weights": _TIES.with_columns(pl.col("weight") / 1000),
    "large weights": _WHOLE.with_columns(pl.col("weight") * 1e9),
    "some weights of one": _PLAIN.with_columns(pl.col("weight").clip(1, 2)),
    "no positives": _PLAIN.with_columns(amount=0.1, event=0, tier=pl.lit("a")),
    "no negatives": _PLAIN.with_columns(amount=3.3, forecast=3.3, event=1, flag=1, tier=pl.lit("c"), guess=pl.lit("c")),
    "perfect": _PLAIN.with_columns(forecast="amount", flag="event", score="event", guess="tier"),
    "always wrong": _PLAIN.with_columns(
        forecast=pl.col("amount") * 2,
        flag=1 - pl.col("event"),
        score=1 - pl.col("event"),
        guess=pl.col("tier").replace({"a": "b", "b": "a", "c": "a"}),
    ),
    "one row": _PLAIN.head(1),
    "two rows": _PLAIN.head(2).with_columns(event=_ROW, tier=pl.Series(["a", "b"])),
}

_UNBOUNDED = {
    "negative": _PLAIN.with_columns(pl.col(_NUMBERS) - 12, pl.col(_PROBABILITIES) * 40 - 20),
    "zeros and infinities": _TIES.with_columns(
        (pl.col(_NUMBERS) - 10).clip(0),
        pl.col(_PROBABILITIES).replace({0.1: -np.inf, 0.2: 0.0, 0.3: -0.0, 0.8: np.inf}),
    ),
}

# Squares and sums of these overflow their types, and a Float32 0.7 lies below the Float64 0.7.
_NARROW = _WHOLE.with_columns((pl.col(_NUMBERS) * 9).clip(1, 255), pl.col("weight") * 30)

STACKS = {
    "awkward": _stack(_AWKWARD),
    "unbounded": _stack(_UNBOUNDED),
    "narrow": _stack({"narrow types": _NARROW})
    .cast(dict.fromkeys(_NUMBERS, pl.UInt8) | dict.fromkeys(_PROBABILITIES, pl.Float32))
    .cast({"event": pl.Boolean, "flag": pl.Int8, "weight": pl.Int8, "tier": pl.Categorical})
    .cast({"guess": pl.Enum(["c", "unused", "b", "a"])}),
    "decimal": _stack({"decimals": _TIES})
    .cast(dict.fromkeys([*_NUMBERS, "weight", "event"], pl.Decimal(12, 2)) | {"flag": pl.Float32})
    .cast(dict.fromkeys(_PROBABILITIES, pl.Decimal(6, 4))),
}
"""In "unbounded", numbers go below zero and scores outside [0, 1], which some metrics refuse."""


def tables_of(stack: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {name: table for (name,), table in stack.partition_by("name", as_dict=True).items()}
