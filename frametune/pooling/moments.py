"""The moments of a regression: what each group keeps, and the kernel that merges them for the usual formulas."""

import polars as pl

from frametune.engine.table import GROUP
from frametune.metrics.inputs import Input
from frametune.metrics.regression import averaged_terms
from frametune.metrics.rows import Rows

TRUTH, ESTIMATE = (Input(pl.col(side), pl.Float64(), side) for side in ("truth", "estimate"))
_SIDES = {"truth": TRUTH, "estimate": ESTIMATE}
_PAIRS = [("truth", "truth"), ("truth", "estimate"), ("estimate", "estimate")]
PREFIX = "moment "


def moments(rows: Rows, truth: Input, estimate: Input) -> dict[str, pl.Expr]:
    """A mean is kept as a `centre` and a small `offset`, since one number would round it far from zero."""
    sides = {"truth": truth.number, "estimate": estimate.number}
    centres = {side: pl.when(rows.varies(x)).then(rows.mean(x)).otherwise(rows.largest(x)) for side, x in sides.items()}
    found = {name: rows.mean(term) for name, term in averaged_terms(truth, estimate).items()}
    found["rows"] = rows.count_used()
    centred = {side: x - rows.on_each_row(centres[side]) for side, x in sides.items()}
    for side in sides:
        found |= {f"{side} centre": centres[side], f"{side} offset": rows.mean(centred[side])}
    for a, b in _PAIRS:
        found[f"{a} {b}"] = rows.mean(centred[a] * centred[b]) - found[f"{a} offset"] * found[f"{b} offset"]
    return {PREFIX + name: value for name, value in found.items()}


def as_rows(groups: pl.DataFrame) -> pl.DataFrame:
    """Groups with their moments as columns, and their means measured from that of the first in each pool."""
    return groups.with_columns(
        (_kept(f"{side} centre") - _kept(f"{side} centre").first().over(GROUP) + _kept(f"{side} offset")).alias(side)
        for side in _SIDES
    )


class Merged(Rows):
    """Over `as_rows`: each group is one weighted row at its means, which also knows the spread within it."""

    def __init__(self) -> None:
        super().__init__(pl.col("weight_sum"), None)
        self._terms = {term.meta: _kept(name) for name, term in averaged_terms(TRUTH, ESTIMATE).items()}
        self._within = {(_SIDES[a].number.meta, _SIDES[b].number.meta): _kept(f"{a} {b}") for a, b in _PAIRS}

    def total(self, x: pl.Expr | None = None) -> pl.Expr:
        return super().total(None if x is None else self._terms[x.meta])

    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        plain = Rows(self.weight, None)
        return plain.covariance(a, b) + plain.mean(self._within[a.meta, b.meta])

    def variance(self, x: pl.Expr) -> pl.Expr:
        return self.covariance(x, x).clip(0)

    def count_used(self) -> pl.Expr:
        return _kept("rows").sum()


def _kept(name: str) -> pl.Expr:
    return pl.col(PREFIX + name)
