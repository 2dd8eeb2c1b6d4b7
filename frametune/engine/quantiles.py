"""Each group's scores in bands of equal weight."""

import polars as pl

from frametune.engine.cuts import Outside, cut_at_every_score, scored
from frametune.engine.limits import check_result_size
from frametune.engine.ranges import descend, range_of
from frametune.engine.table import GROUP, Table
from frametune.metrics.rows import band_at


def band_of(table: Table, score: pl.Expr, bands: int) -> pl.Expr:
    """For each row, a number that it shares with the rest of its band. Numbers rise as a group's scores fall."""
    if table.rows.height > table.size * bands:
        check_result_size(table.size, bands=bands)
    by, band = table.by, band_at((pl.col("tp_above") + pl.col("tp")) / 2, pl.col("positives"), bands)

    def highest(rows: pl.DataFrame, outside: Outside | None) -> pl.DataFrame:
        cuts = cut_at_every_score(rows, outside)
        return cuts.group_by(*by, band=band).agg(pl.max("score")).collect(engine="in-memory")

    found = descend(table, scored(score.is_not_null(), score, table.weight), highest)
    edges = found.group_by(GROUP, "band").max().sort(GROUP, "band")
    return range_of(edges, table.is_grouped, score)
