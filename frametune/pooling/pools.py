"""The metrics of pools of lines, where a line is one model's summary of one segment in one period."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal, Protocol, TypeAlias

import polars as pl

from frametune.engine.table import GROUP
from frametune.engine.threads import in_threads
from frametune.metrics.columns import ratio
from frametune.pooling import labels, moments, scores
from frametune.pooling.buckets import unpacked
from frametune.pooling.details import OF_VALUES, Recipe
from frametune.uncertainty import classical

Part: TypeAlias = Literal["evaluations", "statistics", "cells", "buckets"]
Recipes: TypeAlias = Mapping[str, Recipe]

_KEY = [GROUP, "class", "metric"]
_FOUND = {GROUP: pl.UInt32, "class": pl.String, "metric": pl.String, "value": pl.Float64, "exact": pl.Boolean}
_FOR_BOUNDS = dict.fromkeys(["trials", "error", "fewer", "scarcity"], pl.Float64)
_BUCKETS_AT_ONCE = 1_000_000
_VALUE, _WEIGHT = pl.col("value"), pl.col("weight_sum")


class Summaries(Protocol):
    @property
    def is_per_class(self) -> bool: ...

    def rows(self, part: Part, lines: pl.Series) -> pl.DataFrame:
        """`line`, and the columns of that table of the results file."""

    def cells_at(self, threshold: float, lines: pl.Series) -> pl.DataFrame:
        """The cells of those lines for which they were counted at this threshold."""


class Pools:
    """`members` has GROUP, which numbers the pools, and `line n n_positive weight_sum`. A line may be in several."""

    def __init__(
        self, summaries: Summaries, members: pl.DataFrame, *, threshold: float | None = None, ci: float | None = None
    ) -> None:
        self._summaries, self._all, self._threshold, self._ci = summaries, members, threshold, ci
        self._members = members.filter(_WEIGHT > 0).select(GROUP, "line", "weight_sum")
        self.lacking: dict[str, pl.DataFrame] = {}
        """For each metric that some pools are without, those GROUPs and each `line` that has no summary for it."""
        self.mixed = pl.DataFrame(schema={GROUP: pl.UInt32, "line": pl.UInt32, "cut": pl.String})
        """The members of the pools whose scores were cut in more than one way."""

    def metrics(self, recipes: Recipes) -> pl.DataFrame:
        """GROUP `class metric value n n_positive exact`, and `lower upper` if there is a `ci`."""
        stored = self._stored(recipes)
        settled = stored.group_by(GROUP).agg(pl.n_unique("metric")).filter(metric=len(recipes))
        is_all_stored = self._ci is None and not self._summaries.is_per_class
        members = self._members.join(settled, on=GROUP, how="anti") if is_all_stored else self._members
        self._open, self._lines = members, members["line"].unique()

        found = _stack(self._pooled(recipes)) if members.height else _stack([])
        found = pl.concat([found.join(stored, on=_KEY, how="anti", nulls_equal=True), self._with(stored, found)])
        self._forget(stored)
        is_empty, is_whole = pl.col("weight_sum") == 0, pl.col("whole").is_null()
        short = [rows.select(GROUP, metric=pl.lit(name)).unique() for name, rows in self.lacking.items()]
        gaps = pl.concat([found.select(GROUP, "metric").clear(), *short]).with_columns(whole=False)
        result = (
            self._layout(recipes)
            .join(found, on=_KEY, how="left", nulls_equal=True, maintain_order="left")
            .join(gaps, on=[GROUP, "metric"], how="left", maintain_order="left")
        )
        is_sure = pl.col("exact").fill_null(pl.col("metric").is_in([*_poolable(recipes, "buckets")]).not_())
        if self._summaries.is_per_class:  # Lines from before the record had metrics per class.
            is_sure &= pl.col("class").is_not_null()
        result = result.with_columns(value=pl.when(is_whole).then(_VALUE), exact=is_empty | (is_whole & is_sure))
        bounds = [] if self._ci is None else _bounds(recipes, self._ci)
        return result.select(*_KEY, "value", *bounds, "n", "n_positive", "exact")

    def _stored(self, recipes: Recipes) -> pl.DataFrame:
        """A pool of one line has the value that was computed from its rows."""
        alone = self._members.filter(pl.col(GROUP).is_unique()).select(GROUP, "line")
        recut = [] if self._threshold is None else [name for name in recipes if _follows_threshold(recipes[name])]
        rows = self._summaries.rows("evaluations", alone["line"]).filter(
            pl.col("metric").is_in([name for name in recipes if name not in recut]),
            pl.col("class").is_not_null() == self._summaries.is_per_class,
        )
        return alone.join(rows, on="line").select(*_KEY, "value", exact=True)

    @staticmethod
    def _with(stored: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
        return stored.join(found.drop("value", "exact"), on=_KEY, how="left", nulls_equal=True)

    def _forget(self, stored: pl.DataFrame) -> None:
        for name, rows in list(self.lacking.items()):
            self.lacking[name] = rows.join(stored.filter(metric=name), on=GROUP, how="anti")
            if self.lacking[name].is_empty():
                del self.lacking[name]

    def _layout(self, recipes: Recipes) -> pl.DataFrame:
        n_positive = pl.when(~pl.col("n_positive").has_nulls()).then(pl.sum("n_positive"))
        sizes = self._all.group_by(GROUP).agg(pl.sum("n", "weight_sum"), n_positive=n_positive).sort(GROUP)
        if self._summaries.is_per_class:
            sizes = sizes.join(self._classes, on=GROUP, how="left", maintain_order="left_right")
        else:
            sizes = sizes.with_columns(pl.lit(None, pl.String).alias("class"))
        return sizes.join(pl.DataFrame({"metric": list(recipes)}), how="cross", maintain_order="left_right")

    @cached_property
    def _classes(self) -> pl.DataFrame:
        lines = self._all.filter((_WEIGHT > 0) | (_WEIGHT.sum().over(GROUP) == 0))
        seen = self._summaries.rows("evaluations", lines["line"]).select("line", "class").unique().drop_nulls()
        classes = lines.join(seen, on="line").select(GROUP, "class").unique()
        return classes.sort(GROUP, pl.col("class").cast(pl.Float64, strict=False), "class")

    def _pooled(self, recipes: Recipes) -> Iterator[pl.DataFrame]:
        self.lacking |= {name: self._open for name, recipe in recipes.items() if recipe.pools is None}
        for name, recipe in _poolable(recipes, *OF_VALUES).items():
            trials = {"trials": _WEIGHT.sum()} if recipe.entry.share_of else {}
            yield self._of_values(name, recipe.pools, self._statistics.filter(statistic=recipe.source), **trials)
        if chosen := _poolable(recipes, "moments"):
            yield from self._of_moments(chosen)
        by_source = defaultdict[str, dict[str, Recipe]](dict)
        for name, recipe in _poolable(recipes, "cells").items():
            by_source[recipe.source][name] = recipe
        for source, chosen in by_source.items():
            yield from self._of_cells(source, chosen)
        if chosen := _poolable(recipes, "buckets"):
            yield from self._of_buckets(chosen)

    @cached_property
    def _statistics(self) -> pl.DataFrame:
        return self._summaries.rows("statistics", self._lines)

    def _joined(self, names: Recipes | list[str], rows: pl.DataFrame) -> pl.DataFrame:
        """The members with their rows. Notes the lines that have none, or none for a class that others have."""
        held = self._open.join(rows.select("line", "class").unique(), on="line")
        whole = held.filter(pl.len().over(GROUP, "line") == pl.col("class").n_unique().over(GROUP))
        if whole.height < max(held.height, self._open.height) or rows["class"].count():
            self.lacking |= dict.fromkeys(names, self._open.join(whole, on=[GROUP, "line"], how="anti"))
        return self._open.join(rows, on="line")

    def _of_values(self, name: str, how: str | None, rows: pl.DataFrame, **more: pl.Expr) -> pl.DataFrame:
        def mean(x: pl.Expr) -> pl.Expr:
            return (x * ratio(_WEIGHT, _WEIGHT.sum())).sum()

        value = _VALUE.max() if how == "largest" else mean(_VALUE**2).sqrt() if how == "root" else mean(_VALUE)
        pooled = self._joined([name], rows).sort("line").group_by(GROUP, "class")
        found = pooled.agg(value=pl.when(~_VALUE.has_nulls()).then(value), **more)
        return found.with_columns(metric=pl.lit(name), exact=True)

    def _of_moments(self, recipes: Recipes) -> Iterator[pl.DataFrame]:
        rows = self._statistics.filter(pl.col("statistic").str.starts_with(moments.PREFIX))
        groups = self._joined(recipes, rows.pivot("statistic", index=["line", "class"], values="value"))
        for name, recipe in recipes.items() if groups.height else ():
            value = recipe.over(moments.Merged(), moments.TRUTH, moments.ESTIMATE)
            found = moments.as_rows(groups.sort("line")).group_by(GROUP).agg(value=value)
            yield found.with_columns(metric=pl.lit(name), exact=True)

    def _of_cells(self, source: str, recipes: Recipes) -> Iterator[pl.DataFrame]:
        rows = self._cells(source).with_columns(pl.lit(None, pl.String).alias("class"))
        of_lines = self._open.join(rows.select("line", "cut", "exact").unique(), on="line")
        is_mixed = pl.col("cut").n_unique() > 1
        self.mixed = pl.concat([self.mixed, of_lines.filter(is_mixed.over(GROUP)).select(self.mixed.columns)])
        exact = of_lines.group_by(GROUP).agg(exact=pl.col("exact").all() & ~is_mixed)
        cells = self._joined(recipes, rows).sort("line").group_by(GROUP, "truth", "estimate").agg(pl.sum("weight"))
        cells = cells.sort(GROUP, "truth", "estimate")
        is_per_class = self._summaries.is_per_class
        found = labels.of_classes(cells, self._classes, recipes) if is_per_class else labels.of_pools(cells, recipes)
        for (name, recipe), values in zip(recipes.items(), found, strict=True):
            values = values.join(exact, on=GROUP)
            if recipe.entry.is_hit_rate and self._threshold is None and name in self.lacking:
                gaps = self.lacking.pop(name)
                # Format 1 kept no cells for labels, but a share of all rows is a mean.
                shares = self._statistics.filter(statistic=name).select("line", "class", "value")
                if not is_per_class:  # The lines that have been added since have only cells.
                    added = rows.join(shares, on="line", how="anti").rename({"line": GROUP})
                    [own] = labels.of_pools(added, {name: recipe})
                    shares = pl.concat([shares, own.select("value", line=GROUP)], how="diagonal")
                means = self._of_values(name, "mean", shares)
                yield means.join(gaps, on=GROUP, how="semi")
                values = values.join(gaps, on=GROUP, how="anti")
                self.lacking[name] = self.lacking.get(name, gaps.clear()).join(gaps, on=GROUP, how="semi")
            yield values

    def _cells(self, source: str) -> pl.DataFrame:
        """`line truth estimate weight cut exact`"""
        if self._threshold is None or source:
            return self._summaries.rows("cells", self._lines).filter(source=source).with_columns(exact=True)
        counted = self._summaries.cells_at(self._threshold, self._lines).with_columns(exact=True)
        lists = self._buckets.join(counted, on="line", how="anti").drop("class")
        stretches = in_stretches(lists, "line", pl.col("n").list.len())
        parts = (labels.cut_at(unpacked(some), self._threshold) for some in stretches)
        cells = pl.concat([counted, *(part.with_columns(exact=False) for part in parts)], how="diagonal")
        return cells.with_columns(cut=pl.lit(None, pl.String))

    @cached_property
    def _buckets(self) -> pl.DataFrame:
        return self._summaries.rows("buckets", self._lines).drop_nulls("is_positive")

    def _of_buckets(self, recipes: Recipes) -> Iterator[pl.DataFrame]:
        lists, is_per_class = self._buckets, self._summaries.is_per_class
        sizes = lists.select("line", "class", size=pl.col("n").list.len()).with_row_index("place")

        def of_stretch(some: pl.DataFrame) -> list[pl.DataFrame]:
            return list(scores.of_classes(lists.drop("line", "class"), some, recipes, errors=self._ci is not None))

        members = self._joined(recipes, sizes).filter(pl.col("size") > 0)
        for values in in_threads(of_stretch, in_stretches(members, GROUP, pl.col("size"))):
            for recipe, found in zip(recipes.values(), values, strict=True):
                found = found if is_per_class else scores.averaged(found, recipe)
                yield found.with_columns(exact=False)


def _poolable(recipes: Recipes, *ways: str) -> dict[str, Recipe]:
    return {name: recipe for name, recipe in recipes.items() if recipe.pools in ways}


def _follows_threshold(recipe: Recipe) -> bool:
    return recipe.pools == "cells" and not recipe.source


def in_stretches(rows: pl.DataFrame, key: str, size: pl.Expr) -> list[pl.DataFrame]:
    """The rows of a few keys at a time, so that few buckets are unpacked at once."""
    sizes = rows.group_by(key).agg(stretch=size.cast(pl.Int64).sum()).sort(key)
    numbered = rows.join(sizes.with_columns(pl.col("stretch").cum_sum() // _BUCKETS_AT_ONCE), on=key)
    return numbered.partition_by("stretch", include_key=False)


def _stack(parts: Iterator[pl.DataFrame] | list[pl.DataFrame]) -> pl.DataFrame:
    schema = pl.Schema(_FOUND | _FOR_BOUNDS)
    return pl.concat([schema.to_frame(), *parts], how="diagonal_relaxed").select(list(schema))


def _bounds(recipes: Recipes, ci: float) -> list[pl.Expr]:
    found = classical.wilson(_VALUE, pl.col("trials"), ci)
    for name, recipe in _poolable(recipes, "buckets").items():
        if recipe.entry.area_scale:
            lower, upper = (x.clip(*recipe.entry.bounds) for x in classical.area_bounds(recipe.entry, _VALUE, ci))
            found = pl.when(pl.col("metric") == name).then(pl.struct(lower=lower, upper=upper)).otherwise(found)
    lower, upper = found.struct.field("lower").clip(upper_bound=_VALUE), found.struct.field("upper").clip(_VALUE)
    return [pl.when(_VALUE.is_not_null()).then(bound) for bound in (lower, upper)]
