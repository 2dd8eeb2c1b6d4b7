"""Confusion cells, for one label against the rest and for every class at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from frametune import unstable
from frametune.errors import unknown
from frametune.metrics.columns import field, ratio
from frametune.metrics.inputs import Label
from frametune.metrics.rows import AMOUNT, Rows

Average: TypeAlias = Literal["macro", "weighted", "micro"]
CELLS = ("tp", "fp", "fn", "tn")


@dataclass(frozen=True)
class Cells:
    """The weights of true and false positives and negatives."""

    tp: pl.Expr
    fp: pl.Expr
    fn: pl.Expr
    tn: pl.Expr

    @property
    def total(self) -> pl.Expr:
        return self.tp + self.fp + self.fn + self.tn

    def sum_over_classes(self, term: "Formula") -> pl.Expr:
        """The sum of a term with each class taken as the positive one in turn."""
        return term(self) + term(Cells(tp=self.tn, fp=self.fn, fn=self.fp, tn=self.tp))


class _ClassCells(Cells):
    """The cells in a list with an entry for each class."""

    def sum_over_classes(self, term: "Formula") -> pl.Expr:
        return term(self).sum()


Formula: TypeAlias = Callable[[Cells], pl.Expr]
_EACH_CLASS = _ClassCells(*map(field, CELLS))


def named_cells() -> Cells:
    """The cells of a table that has them as columns."""
    return Cells(*(pl.col(cell).cast(pl.Float64) for cell in CELLS))


def binary_cells(rows: Rows, event: pl.Expr, flagged: pl.Expr) -> Cells:
    return Cells(*rows.quadrants(event, flagged))


def class_cells(rows: Rows, truth: pl.Expr, estimate: pl.Expr, labels: Sequence[Label] | None = None) -> pl.Expr:
    """A list of `class tp fp fn tn count`, for each class seen, or each of `labels`.

    The labels that were not seen all have the same cells. One entry stands for them: its class is null, and its
    `count` says how many they are. So the list is no longer than the rows need.
    """
    right = field(AMOUNT) * (field("truth") == field("estimate"))
    wrong, none = field(AMOUNT) - right, field(AMOUNT) * 0
    parts = pl.struct(key=field("truth"), tp=right, fp=none, fn=wrong).append(
        pl.struct(key=field("estimate"), tp=none, fp=wrong, fn=none)
    )
    if labels is not None:
        parts = parts.append(
            pl.struct(key=pl.lit(None).cast(unstable.dtype_of(field("truth"))), tp=0.0, fp=0.0, fn=0.0)
        )
    sums = pl.struct(field("key").alias("class"), *(field(cell).sum().over(field("key")) for cell in CELLS[:3]))

    # TN follows from either margin. The smaller answer is exactly zero whenever a margin is.
    observed, predicted = field("tp") + field("fn"), field("tp") + field("fp")
    tn = pl.min_horizontal(observed.sum() - observed - field("fp"), predicted.sum() - predicted - field("fn"))
    classes = (
        rows.tally(truth=truth, estimate=estimate)
        .list.eval(parts)
        .list.eval(sums.filter(field("key").is_first_distinct()))
        .list.eval(pl.element().struct.with_fields(tn=tn.clip(0), count=1.0))
    )
    if labels is None:
        return classes
    wanted = pl.lit(pl.Series(labels, strict=False)).cast(unstable.dtype_of(field("class")), strict=False)
    is_unseen = field("class").is_null()
    count = pl.when(is_unseen).then(len(set(labels)) - (~is_unseen).sum().cast(pl.Float64)).otherwise(1.0)
    kept = classes.list.filter(is_unseen | field("class").is_in(wanted.implode()))
    return kept.list.eval(pl.element().struct.with_fields(count=count))


def across_classes(classes: pl.Expr, formula: Formula, average: Average | None) -> pl.Expr:
    """A formula averaged over the classes where it is defined or, without `average`, taken on all at once."""
    value, count = formula(_EACH_CLASS), field("count")
    match average:
        case None:
            return classes.list.agg(value)
        case "macro":
            return classes.list.agg(ratio((value * count).sum(), (value.is_not_null() * count).sum()))
        case "weighted":
            support = (_EACH_CLASS.tp + _EACH_CLASS.fn) * value.is_not_null()
            return classes.list.agg(ratio((value * support).sum(), support.sum()))
        case "micro":
            return classes.list.agg(formula(Cells(*((field(cell) * count).sum() for cell in CELLS))))
    raise unknown("average", average, ["macro", "weighted", "micro"])
