"""What candidates are ranked by where a metric's average skips the classes that they never predict."""

from dataclasses import replace
from typing import Any

import polars as pl

from frametune.metrics.binding import Measure
from frametune.metrics.cells import Cells
from frametune.metrics.define import in_range
from frametune.metrics.families import over_labels
from frametune.store import STANDING

_NEVER_PREDICTED = Cells(tp=pl.lit(0.0), fp=pl.lit(0.0), fn=pl.lit(1.0), tn=pl.lit(1.0))
_ALWAYS_PREDICTED = Cells(tp=pl.lit(1.0), fp=pl.lit(1.0), fn=pl.lit(0.0), tn=pl.lit(0.0))


def standing(measure: Measure) -> Measure | None:
    """The metric with skipped classes counted, or None if predicting fewer classes makes it skip none.

    A skipped class that the truth holds has the metric's worst value. If there is such a class and only one
    is predicted, the result is lowered by 1, which puts it below the metric's range.
    """
    entry, average = measure.entry, measure.options.get("average")
    if entry.formula is None or not entry.averages or average not in ("macro", "weighted") or entry.better != "higher":
        return None
    formula, (worst, best) = entry.formula, entry.bounds
    if None not in pl.select(never=formula(_NEVER_PREDICTED), always=formula(_ALWAYS_PREDICTED)).row(0):
        return None

    def counted(cells: Cells) -> pl.Expr:
        value = formula(cells)
        skipped = value.is_null() & (cells.tp + cells.fn > 0)
        one_class = skipped.any() & (cells.tn + cells.fn == 0).any()
        return pl.when(skipped).then(worst).otherwise(value) - one_class.cast(pl.Float64)

    def builder(*columns: Any, **options: Any) -> pl.Expr:
        return in_range(over_labels(counted, *columns, any_labels=False, **options), (worst - 1, best))

    return replace(measure, entry=replace(entry, name=STANDING + entry.name, builder=builder))
