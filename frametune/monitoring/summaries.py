"""The summaries that `record` stores, from the passes of one task: statistics, cells and buckets of scores."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any
from warnings import catch_warnings

import polars as pl

from frametune.engine.cuts import Outside
from frametune.engine.steps import SortedClass
from frametune.engine.table import GROUP, with_group
from frametune.engine.task import TableTask
from frametune.errors import FrametuneWarning
from frametune.metrics.columns import column, with_types
from frametune.metrics.inputs import Input
from frametune.metrics.rows import AMOUNT
from frametune.monitoring import segments
from frametune.monitoring.recipes import Needs
from frametune.monitoring.segments import Keys, as_text
from frametune.pooling import buckets
from frametune.pooling.labels import cut_text
from frametune.store.runs import now

MOST_BUCKETS = 20_000_000


def evaluations(
    result: pl.DataFrame, task: TableTask, unlabelled: TableTask | None, keys: Keys, cuts: Mapping[str, float]
) -> pl.DataFrame:
    rows = keys.select(result, "metric", "value", "lower", "upper", "n", "n_positive").with_columns(
        threshold=pl.col("metric").replace_strict(cuts, default=None, return_dtype=pl.Float64), recorded_at=now()
    )

    def of_groups(of: TableTask, name: str, value: pl.Expr) -> pl.DataFrame:
        found = keys.select(of.table.finish(of.summary.collect(value.alias(name))), name)
        on = segments.GROUP
        return rows.join(found.select(*on, name), on=on, how="left", nulls_equal=True, maintain_order="left")

    if task.table.weight is None or not result["n"].sum():
        rows = rows.with_columns(weight_sum=pl.col("n").cast(pl.Float64))
    else:
        rows = of_groups(task, "weight_sum", task.summary.total())
    if unlabelled is None:
        return rows.with_columns(n_unlabelled=pl.lit(0, pl.Int64))
    return of_groups(unlabelled, "n_unlabelled", unlabelled.summary.count(unlabelled.truth.expr))


def unlabelled_rows(task: TableTask, truth: str | pl.Expr) -> TableTask | None:
    """The same table as a task whose event is that a row has no truth, if any row that has predictions has none."""

    def is_missing(typed: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        return ~Input(*typed[0], "").present

    unset: dict[str, Any] = dict.fromkeys(["metrics", "positive", *task.stated])
    request = replace(task.request, truth=with_types([column(truth)], is_missing), **unset)
    with catch_warnings(action="ignore", category=FrametuneWarning):
        found = TableTask(replace(request, time=request.every and request.time))  # type: ignore[arg-type]
        count = found.summary.collect(rows=found.summary.count(found.truth.expr))["rows"].sum()
    return found if count else None


def statistics(task: TableTask, keys: Keys, needs: list[Needs]) -> pl.DataFrame:
    parts = []
    for model, of_model in zip(task.models, needs, strict=True):
        for (name, label), value in of_model.statistics.items():
            parts.append((model, label, task.summary.collect(statistic=pl.lit(name), value=value.cast(pl.Float64))))
    return keys.select(task.stack(parts), "statistic", "value") if parts else pl.DataFrame()


def cells(task: TableTask, keys: Keys, needs: list[Needs]) -> pl.DataFrame:
    parts, [(option, cut)] = [], task.stated.items() or [("threshold", task.cut)]
    for model, of_model in zip(task.models, needs, strict=True):
        for source, pair in of_model.cells.items():
            found = task.summary.amounts_by(truth=pair.truth, estimate=pair.estimate)
            text = None if cut is None or '"threshold"' in source else cut_text(option, cut)
            labelled = found.select(
                GROUP,
                as_text(found["truth"]),
                as_text(found["estimate"]),
                source=pl.lit(source),
                cut=pl.lit(text, pl.String),
                weight=AMOUNT,
            )
            parts.append((model, None, labelled))
    return keys.select(task.stack(parts), "source", "cut", "truth", "estimate", "weight") if parts else pl.DataFrame()


class Buckets:
    """Of a task's scores or, with `unlabelled`, of the rows that that task counts.

    Made before the task's metrics are, they come from the same sort.
    """

    def __init__(self, task: TableTask, unlabelled: TableTask | None = None) -> None:
        self._task, self._contests = unlabelled or task, list(task.contests())
        self._classes = {contest.label: task.class_column(contest.label) for contest in self._contests}
        self._is_labelled = unlabelled is None
        summary, weight = self._task.summary, self._task.table.weight
        used = pl.lit(True) if weight is None else weight > 0
        # Both tasks give their columns the same names.
        events = [unlabelled.truth.expr if unlabelled else contest.event for contest in self._contests]
        sides = [[event] if unlabelled else [event, ~event] for event in events]
        asked = [[{"weight": summary.total(x), "n": summary.count(x & used)} for x in some] for some in sides]
        wanted = buckets.wanted(pl.col("n"))
        totals = [[summary.collect(**each).with_columns(buckets=wanted) for each in some] for some in asked]
        self.count = sum(each.select(pl.min_horizontal("n", "buckets").sum()).item() for each in chain(*totals))
        self._results = [
            summary.beside_sweep(event, contest.score.number, partial(_condensed, of_sides))
            for event, contest, of_sides in zip(events, self._contests, totals, strict=True)
            if self.count <= MOST_BUCKETS
        ]

    def table(self, keys: Keys) -> pl.DataFrame:
        task, parts = self._task, []
        for contest, results in zip(self._contests, self._results, strict=True):
            found, dtype = results(), contest.score.dtype
            if dtype.is_float() and dtype != pl.Float64:  # So that a Float32 0.7 still reaches the threshold 0.7.
                found = found.with_columns(pl.col("score").cast(dtype).cast(pl.String).cast(pl.Float64))
            found = buckets.packed(found, GROUP, "is_positive")
            parts.append((contest.model, None, found.select(GROUP, *self._classes[contest.label], pl.exclude(GROUP))))
        rows = keys.select(task.stack(parts), "is_positive", "score", "weight", "n")
        if task.table.weight is None:
            rows = rows.with_columns(weight=pl.lit(None, pl.List(pl.Float64)))
        return rows if self._is_labelled else rows.with_columns(is_positive=pl.lit(None, pl.Boolean))


def _condensed(totals: list[pl.DataFrame], classes: list[SortedClass], outside: Outside | None) -> pl.DataFrame:
    """`totals` are those of the positives and, if they are wanted too, of the negatives."""
    found = []
    for of_class, each, side in zip(totals, classes, ("positive", "negative"), strict=False):
        rows = with_group(each.in_order())
        above = outside.above[side] if outside and rows[GROUP].first() == outside.first else 0.0
        found.append(buckets.condense(rows, of_class, above).with_columns(is_positive=side == "positive"))
    return pl.concat(found)
