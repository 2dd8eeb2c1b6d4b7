"""Metrics of labels, from the cells of pools: GROUP `truth estimate weight`, with labels as text."""

from collections.abc import Iterator, Mapping
from functools import cache

import polars as pl

from frametune.engine.table import GROUP
from frametune.metrics.cells import CELLS, across_classes, binary_cells, class_cells, named_cells
from frametune.metrics.define import in_range
from frametune.metrics.rows import Rows
from frametune.pooling.details import Recipe

NO, YES = "0", "1"
"""The labels of a task with one event."""

_ROWS, _TRUTH, _ESTIMATE = Rows(pl.col("weight"), None), pl.col("truth"), pl.col("estimate")


def of_pools(cells: pl.DataFrame, recipes: Mapping[str, Recipe]) -> Iterator[pl.DataFrame]:
    """GROUP `metric value` and, for a proportion, the `trials` that it is a share of."""
    are_bits = cells.select(pl.all_horizontal(pl.col("truth", "estimate").is_in([NO, YES])).all()).item()
    two = binary_cells(_ROWS, _TRUTH == YES, _ESTIMATE == YES)
    binary = cells.group_by(GROUP).agg(getattr(two, cell).alias(cell) for cell in CELLS)

    @cache
    def classes(labels: tuple[str, ...] | None) -> pl.DataFrame:
        return cells.group_by(GROUP).agg(classes=class_cells(_ROWS, _TRUTH, _ESTIMATE, labels), total=_ROWS.total())

    for name, recipe in recipes.items():
        entry = recipe.entry
        if recipe.average is None and (entry.averages or are_bits):
            yield _of_cells(binary, name, recipe)
            continue
        value = across_classes(pl.col("classes"), recipe.formula, recipe.average)
        trials = {"trials": "total"} if entry.share_of and recipe.average is None else {}
        found = classes(None if recipe.labels is None else tuple(recipe.labels))
        yield found.select(GROUP, metric=pl.lit(name), value=in_range(value, entry.bounds), **trials)


def of_classes(cells: pl.DataFrame, classes: pl.DataFrame, recipes: Mapping[str, Recipe]) -> Iterator[pl.DataFrame]:
    """The same for each GROUP and `class` of `classes`, against the rest."""
    seen = cells.group_by(GROUP).agg(cells=class_cells(_ROWS, _TRUTH, _ESTIMATE), total=_ROWS.total())
    found = (
        classes.join(seen.drop("cells"), on=GROUP)
        .join(seen.explode("cells", empty_as_null=True).unnest("cells"), on=[GROUP, "class"], how="left")
        .with_columns(pl.col("tp", "fp", "fn").fill_null(0), pl.col("tn").fill_null(pl.col("total")))
    )
    return (_of_cells(found, name, recipe, "class") for name, recipe in recipes.items())


def cut_text(option: str, value: float) -> str:
    """How scores were turned into labels, as the file keeps it."""
    return f"{option}={int(value) if option == 'top_n' else float(value)!r}"


def cut_at(buckets: pl.DataFrame, threshold: float) -> pl.DataFrame:
    """The cells of each `line`, from its unpacked buckets."""
    cells = buckets.group_by("line", truth="is_positive", estimate=pl.col("score") >= threshold).agg(pl.sum("weight"))
    return cells.with_columns(pl.col("truth", "estimate").cast(pl.UInt8).cast(pl.String))


def _of_cells(cells: pl.DataFrame, name: str, recipe: Recipe, *keys: str) -> pl.DataFrame:
    entry = recipe.entry
    trials = {"trials": entry.share_of(named_cells())} if entry.share_of else {}
    return cells.select(GROUP, *keys, metric=pl.lit(name), value=recipe.over(named_cells()), **trials)
