"""What each kind of outcome costs: a number, or a column with an amount for each row."""

from collections.abc import Mapping
from typing import TypeAlias

import polars as pl

from frametune.engine.cuts import COSTS
from frametune.engine.task import TableTask
from frametune.errors import FrametuneError, unknown
from frametune.metrics.cells import CELLS
from frametune.metrics.columns import Column
from frametune.metrics.inputs import check_option

CostsByCell: TypeAlias = Mapping[str, float | Column]


class Costs:
    def __init__(self, given: CostsByCell | None) -> None:
        if given is not None and (not isinstance(given, Mapping) or not given):
            raise FrametuneError("costs maps tp, fp, fn or tn to a number or a column, as in costs={'fp': 1, 'fn': 5}.")
        self.columns: dict[str, Column] = {}
        self._terms = []
        for cell, cost in (given or {}).items():
            if cell not in CELLS:
                raise unknown("cost", cell, CELLS)
            if isinstance(cost, str | pl.Expr):
                self.columns[COSTS[cell]] = cost
                self._terms.append(pl.col(COSTS[cell]))
            else:
                self._terms.append(pl.col(cell) * check_option(f"The cost of {cell}", cost))

    @property
    def total(self) -> list[pl.Expr]:
        """The `cost` column of a table of cells, if there are costs."""
        return [pl.sum_horizontal(self._terms).cast(pl.Float64).alias("cost")] if self._terms else []

    def of_rows(self, task: TableTask) -> dict[str, pl.Expr]:
        """The cost columns, weighted."""
        weighted = {}
        for name in self.columns:
            cost = task.extras[name]
            advice = "a cost must be a finite number in every row. Fill it in, or drop those rows."
            task.table.require(cost, cost.number.is_finite().fill_null(False), advice)
            weighted[name] = cost.number if task.table.weight is None else cost.number * task.table.weight
        return weighted
