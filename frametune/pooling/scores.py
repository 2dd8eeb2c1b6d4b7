"""Metrics of scores, from the buckets of pools: `is_positive score weight n`, the last three as lists."""

from collections.abc import Iterator, Mapping

import polars as pl

from frametune.engine.table import GROUP
from frametune.metrics.catalogue import Family
from frametune.metrics.columns import ratio
from frametune.metrics.inputs import Input
from frametune.metrics.rows import Rows
from frametune.metrics.sweep import Sweep
from frametune.pooling.details import Recipe
from frametune.pooling.merging import merged, steps_of
from frametune.uncertainty import classical

_VALUE = pl.col("value")


class _Steps(Sweep):
    """For a table of steps, inside its `group_by`."""

    def mean(self, x: pl.Expr) -> pl.Expr:
        return ratio((x * self.weight).sum(), (self.weight * x.is_not_null()).sum())

    def largest(self, x: pl.Expr) -> pl.Expr:
        return x.max()


def of_classes(
    lists: pl.DataFrame, members: pl.DataFrame, recipes: Mapping[str, Recipe], *, errors: bool
) -> Iterator[pl.DataFrame]:
    """GROUP `class metric value positives`, and with `errors` those of `delong_error` for an area.

    `members` has GROUP, `class`, and the `place` of one of the `lists`.
    """
    members = members.with_columns(contest=pl.struct(GROUP, "class").rank("dense").cast(pl.UInt32) - 1)
    contests = members.group_by("contest").agg(pl.first(GROUP), pl.first("class"))
    rows = merged(lists, members.select("place", pl.col("contest").alias(GROUP)), "is_positive")

    sweep, positives = _Steps(pl.col), pl.first("positives")
    ranking = {name: recipe for name, recipe in recipes.items() if recipe.entry.family is Family.RANKING}
    values = {f"_{name}": recipe.over(sweep) for name, recipe in ranking.items()}
    delong = classical.delong_of_steps(sweep, positives, positives + pl.first("negatives")) if errors else {}
    swept = None
    if ranking:
        swept = steps_of(rows).lazy().group_by(GROUP).agg(positives, **values, **delong).collect(engine="in-memory")
    for name, recipe in recipes.items():
        if swept is not None and name in ranking:
            found = swept.select(GROUP, "positives", value=f"_{name}")
            if errors and (scale := recipe.entry.area_scale) and recipe.average is None:
                known = swept.select(GROUP, *delong).filter(pl.col("error") >= 1e-12)
                found = found.join(known.with_columns(pl.col("error") * scale), on=GROUP, how="left")
        else:
            score = Input(pl.col("score").clip(0, 1), pl.Float64(), "The score")
            value = recipe.over(Rows(pl.col("weight"), None), [(pl.col("is_positive"), score)])
            found = rows.group_by(GROUP).agg(value=pl.when(pl.col("score").is_between(0, 1).all()).then(value))
        yield contests.join(found.rename({GROUP: "contest"}), on="contest").with_columns(metric=pl.lit(name))


def averaged(found: pl.DataFrame, recipe: Recipe) -> pl.DataFrame:
    """Over the classes where the metric is defined."""
    if recipe.labels is not None:
        found = found.filter(pl.col("class").is_in(recipe.labels))
    if recipe.average is not None:
        share = _VALUE.is_not_null() * (pl.col("positives") if recipe.average == "weighted" else 1)
        found = found.group_by(GROUP, "metric").agg(value=ratio((_VALUE * share).sum(), share.sum()))
    return found.with_columns(pl.lit(None, pl.String).alias("class"))
