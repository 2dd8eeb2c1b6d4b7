"""A record's metrics for each range and segment: from `ft_rollups` where that has them, and else pooled here."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

import polars as pl

from frametune.engine.table import GROUP
from frametune.monitoring.rolling import has_intervals
from frametune.pooling import spans
from frametune.pooling.pools import Pools
from frametune.reporting.evaluation.scope import POOL, Range, Scope
from frametune.store.records import LINE
from frametune.store.tables import fetch, literal

CI = 0.95
_COLUMNS = [*POOL, "class", "metric", "value", "lower", "upper", "n", "n_positive", "exact", "lacking"]


class Values:
    """Each table has POOL and `class metric value lower upper n n_positive exact lacking`.

    A null that is `lacking` has no summary to come from. Any other is undefined.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope, self._record = scope, scope.record
        bounded = "AND lower IS NOT NULL"
        self._bounds = self._record.query("model, period, segment, class, metric, lower, upper", rest=bounded)
        self.ci = CI if self._bounds.height and has_intervals(self._record) else None
        """Pools get intervals if the record was made with them."""

    def view_span(self, span: Range, every: str | None) -> str | None:
        """Under which `every` the view has this range's totals, or its trend."""
        usual = spans.usual(self._scope.details.every)
        if self.ci:
            return None
        if every is not None:
            return every if every in usual else None
        if span.since is None:
            return "all"
        recorded = self._scope.spans[0]
        return recorded if not span.spans and recorded in usual else None

    def totals(self, span: Range, segments: Sequence[str]) -> pl.DataFrame:
        rows = self._values(span, None, segments)
        return self._with_class_sizes(rows, span.since, segments) if self._record.is_per_class else rows

    def trend(self, span: Range, every: str, segments: Sequence[str]) -> pl.DataFrame:
        return self._values(span, every, segments)

    def _values(self, span: Range, every: str | None, segments: Sequence[str]) -> pl.DataFrame:
        if stored := self.view_span(span, every):
            rows = self._rolled_up(stored, span.since, is_total=every is None, segments=segments)
        else:
            pools, members = self._scope.pools(span.since, every, segments)
            recipes = {name: self._record.recipes[name] for name in self._scope.metrics}
            rows = Pools(self._record, members, ci=self.ci).metrics(recipes).join(pools, on=GROUP)
        if not self.ci:
            rows = rows.with_columns(lower=pl.lit(None, pl.Float64), upper=pl.lit(None, pl.Float64))
        if self._bounds.height:
            rows = self._with_stored_bounds(rows, *self._scope.pools(span.since, every, segments))
        rows = self._with_lacking(rows, span.since, every, segments)
        return rows.select(_COLUMNS).cast({"n": pl.Int64, "n_positive": pl.Int64})

    def _rolled_up(
        self, every: str, since: datetime | None, *, is_total: bool, segments: Sequence[str]
    ) -> pl.DataFrame:
        when = "" if is_total else "AND period IS NOT NULL"
        if since is not None:
            when = f"AND period {'=' if is_total else '>='} TIMESTAMP '{since}'"
        rows = fetch(
            self._record.connection,
            f"SELECT * REPLACE (segment::VARCHAR AS segment) FROM ft_rollups WHERE name = {literal(self._record.name)}"
            f" AND every = {literal(every)} {when}",
        )
        start = pl.lit(None, pl.Datetime("us")) if is_total else pl.col("period")
        return rows.filter(pl.col("segment").is_in(segments)).with_columns(start=start)

    def _with_lacking(
        self, rows: pl.DataFrame, since: datetime | None, every: str | None, segments: Sequence[str]
    ) -> pl.DataFrame:
        """A value from buckets is never marked exact, so its null is lacking only if a line has none."""
        is_unsure = pl.col("value").is_null() & ~pl.col("exact")
        of_buckets = [name for name in self._scope.metrics if self._record.recipes[name].pools == "buckets"]
        bare = rows.select(POOL).clear()
        if self._unsummarised.height:
            members = self._scope.pools(since, every, segments)[1]
            bare = members.join(self._unsummarised, on="line", how="semi").select(POOL).unique()
        rows = rows.join(bare.with_columns(is_bare=True), on=POOL, how="left", nulls_equal=True)
        return rows.with_columns(
            lacking=is_unsure & (~pl.col("metric").is_in(of_buckets) | pl.col("is_bare").is_not_null())
        )

    @cached_property
    def _unsummarised(self) -> pl.DataFrame:
        held = self._record.query("DISTINCT model, period, segment", "buckets", "AND is_positive IS NOT NULL")
        return self._scope.lines.filter(pl.col("weight_sum") > 0).join(held, on=LINE, how="anti", nulls_equal=True)

    def _with_stored_bounds(self, rows: pl.DataFrame, pools: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
        """A pool of one line has the interval that was computed from its rows, by the bootstrap too."""
        alone = members.filter(pl.col("n") > 0).filter(pl.col(GROUP).is_unique()).select(GROUP, "line")
        stored = self._bounds.join(self._scope.lines.select("line", *LINE), on=LINE, nulls_equal=True).drop(LINE)
        stored = alone.join(stored, on="line").join(pools, on=GROUP).drop(GROUP, "line")
        rows = rows.join(stored, on=[*POOL, "class", "metric"], how="left", nulls_equal=True)
        return rows.with_columns(pl.coalesce(f"{bound}_right", bound).alias(bound) for bound in ("lower", "upper"))

    @cached_property
    def _class_sizes(self) -> pl.DataFrame:
        """`line class size`, from the cells or, in the first format, the counts of the curves."""
        of_cells = self._record.query(
            "model, period, segment, truth AS class, sum(weight) AS size", "cells", "AND source = '' GROUP BY ALL"
        )
        of_counts = self._record.query(
            "model, period, segment, class, positives AS size", "counts", "AND threshold = '-inf'"
        )
        sizes = pl.concat([of_cells, of_counts.join(of_cells, on=LINE, how="anti", nulls_equal=True)])
        return sizes.join(self._scope.lines.select("line", *LINE), on=LINE, nulls_equal=True).drop(LINE)

    def _with_class_sizes(self, rows: pl.DataFrame, since: datetime | None, segments: Sequence[str]) -> pl.DataFrame:
        """With the size of each class as `n_positive`, where every line of the pool has it."""
        members = self._scope.pools(since, None, segments)[1].filter(pl.col("n") > 0)
        unknown = (
            members.join(self._class_sizes, on="line", how="anti").select("segment", "model", known=False).unique()
        )
        sizes = members.join(self._class_sizes, on="line").group_by("segment", "model", "class").agg(pl.sum("size"))
        rows = rows.join(sizes, on=["segment", "model", "class"], how="left").join(
            unknown, on=["segment", "model"], how="left"
        )
        size = pl.when(pl.col("known").is_null()).then(pl.col("size").fill_null(0))
        return rows.with_columns(n_positive=size).select(_COLUMNS)
