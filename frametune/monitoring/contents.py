"""All that one call of `record` stores."""

import math
from collections.abc import Sequence

import polars as pl

from frametune.engine.task import TablePlan
from frametune.metrics.catalogue import Family
from frametune.monitoring import curves, grids, recipes, summaries
from frametune.monitoring.segments import GROUP, Keys
from frametune.pooling import spans
from frametune.pooling.details import Details


class Contents:
    """`result` is the table of `evaluate`, whose plan has the rows at hand for further passes."""

    def __init__(
        self, result: pl.DataFrame, plan: TablePlan, buckets: list[summaries.Buckets], truth: str | pl.Expr, keys: Keys
    ) -> None:
        self.result, self._plan, self._task, self._of_labelled = result, plan, plan.task, buckets
        self.is_labelled = result["n"].sum() > 0
        has_gaps = not self.is_labelled or plan.task.table.n.sum() < plan.task.table.rows.height
        self._unlabelled = summaries.unlabelled_rows(plan.task, truth) if has_gaps else None
        for task in filter(None, [plan.task, self._unlabelled]):
            task.table.set_keys_apart(keys.by)
        self._needs = [recipes.needs(plan, model) for model in plan.task.models]
        self.details = self._details(str(truth), keys)
        self.left_out: list[str] = []
        """Warnings of what was too large to store."""

    def tables(self, keys: Keys, quantiles: Sequence[list[float]], cuts: set[float]) -> dict[str, pl.DataFrame]:
        """The curves have points at these `quantiles` and `cuts` of earlier calls too."""
        task, own_cuts = self._task, curves.cuts(self._plan)
        found = {"evaluations": summaries.evaluations(self.result, task, self._unlabelled, keys, own_cuts)}
        if self.is_labelled:
            found["statistics"] = summaries.statistics(task, keys, self._needs)
            found["cells"] = summaries.cells(task, keys, self._needs)
        if self.is_labelled and task.has_score:
            lines = found["evaluations"].n_unique(GROUP) * len(task.request.scores)
            found |= self._curves(keys, lines, [*quantiles, *self.details.quantiles], {*own_cuts.values(), *cuts})
        return found | (self._buckets(keys) if task.has_score else {})

    def _curves(
        self, keys: Keys, lines: int, quantiles: list[list[float]], cuts: set[float]
    ) -> dict[str, pl.DataFrame]:
        if lines > grids.MOST_LINES:
            self.left_out.append(
                f"The metrics are stored without curves: there would be {lines:,}, and {grids.MOST_LINES:,} is the "
                "limit. Until these groups are recorded in smaller calls, ft_curves has no counts to add up for their "
                "models."
            )
            return {}
        grid = grids.thresholds(quantiles, lines, probabilities=self._task.has_probabilities)
        return curves.curves(self._task, keys, grid | set(filter(math.isfinite, cuts)))

    def _buckets(self, keys: Keys) -> dict[str, pl.DataFrame]:
        parts = self._of_labelled + ([summaries.Buckets(self._task, self._unlabelled)] if self._unlabelled else [])
        if (count := round(sum(part.count for part in parts))) > summaries.MOST_BUCKETS:
            self.left_out.append(
                f"The scores are not summarised: that would take {count:,} buckets, and {summaries.MOST_BUCKETS:,} is "
                "the limit. Until these groups are recorded in smaller calls, their ranking metrics do not roll up."
            )
            return {}
        return {"buckets": pl.concat(part.table(keys) for part in parts)} if parts else {}

    def _details(self, truth: str, keys: Keys) -> Details:
        plan, task, request, found = self._plan, self._task, self._task.request, self._needs[0].recipes
        has_labels = any(recipe.pools == "cells" for recipe in found.values())
        is_binary = plan.is_binary or (task.has_event_score and not plan.is_per_class)
        is_regression = not task.has_score and not any(entry.family is Family.LABELS for entry in plan.entries)
        leading = self.result[:, : self.result.columns.index("metric")]
        return Details(
            truth=truth,
            positive=None if request.positive is None else str(request.positive),
            weighted=request.weight is not None,
            every=keys.every,
            by=keys.kinds,
            quantiles=grids.quantiles(task),
            task="binary" if is_binary else "regression" if is_regression else "multiclass",
            weight=None if request.weight is None else str(request.weight),
            threshold=float(task.cut) if has_labels and task.cut is not None else None,
            top=None if request.top is None else float(request.top),
            top_n=None if request.top_n is None else int(request.top_n),
            average=request.average,
            clustered=request.cluster is not None,
            zone=spans.zone_of(leading["period"]) if keys.every else None,
            types={name: dtype.base_type().__name__ for name, dtype in leading.schema.items()},
            recipes=found,
        )
