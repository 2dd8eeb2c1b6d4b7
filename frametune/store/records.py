"""A record as it is stored: its details, its lines, and their summaries in whichever format they were written."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl
from duckdb import DuckDBPyConnection

from frametune.evaluation.cell_metrics import of_cells
from frametune.metrics.catalogue import CATALOGUE, Family
from frametune.pooling import spans
from frametune.pooling.details import Details, Recipe
from frametune.pooling.labels import NO, YES, cut_text
from frametune.pooling.pools import Part
from frametune.store.tables import fetch, literal

LINE = ["model", "period", "segment"]

_CELLS = {"tp": (YES, YES), "fp": (NO, YES), "fn": (YES, NO), "tn": (NO, NO)}


class StoredRecord:
    """What the file has under one name. A line is one model in one segment and period."""

    def __init__(self, connection: DuckDBPyConnection, name: str) -> None:
        self.connection, self.name = connection, name

    def query(self, columns: str, table: str = "evaluations", rest: str = "") -> pl.DataFrame:
        return fetch(self.connection, f"SELECT {columns} FROM _ft_{table} WHERE name = {literal(self.name)} {rest}")

    def exists(self) -> bool:
        return self.query("1", "records").height > 0

    @cached_property
    def details(self) -> Details:
        return Details.from_json(self.query("details", "records").item())

    @cached_property
    def _outline(self) -> pl.DataFrame:
        """Each model and metric in the order of its first row, and whether it has values per class."""
        numbered = f"SELECT *, row_number() OVER () AS place FROM _ft_evaluations WHERE name = {literal(self.name)}"
        columns = "model, metric, bool_or(class IS NOT NULL) AS has_classes"
        return fetch(self.connection, f"SELECT {columns} FROM ({numbered}) GROUP BY ALL ORDER BY min(place)")

    @property
    def models(self) -> list[str]:
        return self._outline["model"].unique(maintain_order=True).to_list()

    @property
    def metrics(self) -> list[str]:
        """Those that were recorded."""
        return self._outline["metric"].unique(maintain_order=True).to_list()

    @property
    def is_per_class(self) -> bool:
        return self.details.average == "none" if self.details.task else self._outline["has_classes"].any()

    @cached_property
    def recipes(self) -> dict[str, Recipe]:
        """Of the recorded metrics, and then of the others that it can give."""
        names = self.metrics
        if self.details.task is None and not self.is_per_class and self.has_counts:
            names += [name for name, entry in CATALOGUE.items() if entry.family is Family.LABELS]
        return {name: Recipe.by_name(name) for name in names} | dict(self.details.recipes)

    @property
    def has_counts(self) -> bool:
        """Of one event against the rest."""
        return self.query("1", "counts", "AND class IS NULL LIMIT 1").height > 0

    @cached_property
    def lines(self) -> pl.DataFrame:
        """`line model period segment n weight_sum n_positive n_unlabelled`, and `clock`, the period in local time."""
        sizes = ", ".join(f"max({size}) AS {size}" for size in ("n", "weight_sum", "n_positive", "n_unlabelled"))
        lines = self.query(f"model, period, segment, {sizes}", rest="GROUP BY ALL ORDER BY period, segment, model")
        if lines["n_unlabelled"].has_nulls() and not self.details.weighted and self.has_counts:
            totals = "AND class IS NULL AND threshold = '-inf'"
            counted = self.query("model, period, segment, positives::BIGINT AS counted", "counts", totals)
            lines = lines.join(counted, on=LINE, how="left", nulls_equal=True, maintain_order="left")
            known = pl.coalesce("n_positive", "counted", pl.when(n=0).then(0))
            lines = lines.with_columns(n_positive=known).drop("counted")
        return lines.with_row_index("line").with_columns(clock=spans.local(self.details))

    def rows(self, part: Part, lines: pl.Series) -> pl.DataFrame:
        columns = "model, period, segment, class, metric, value" if part == "evaluations" else "* EXCLUDE (name)"
        found = self._of_lines(lines, columns, part)
        if part in ("statistics", "cells") and len(old := self._in_first_format(lines)):
            values = self._of_lines(old, "model, period, segment, class, metric AS statistic, value, threshold")
            found = pl.concat([found, values if part == "statistics" else self._old_cells(values)], how="diagonal")
        return found

    def cells_at(self, threshold: float, lines: pl.Series) -> pl.DataFrame:
        recorded = self.rows("cells", lines).filter(source="", cut=cut_text("threshold", threshold))
        others = lines.filter(~lines.is_in(recorded["line"].implode()))
        counted = _as_cells(self._counts(others, [threshold]))
        return pl.concat(cells.select("line", "truth", "estimate", "weight") for cells in (recorded, counted))

    def _of_lines(self, lines: pl.Series, columns: str, table: str = "evaluations", rest: str = "") -> pl.DataFrame:
        chosen = self.lines[lines.unique()].select("line", *LINE)
        rows = self.query(columns, table, f"AND {in_periods(chosen['period'])} {rest}")
        return rows.join(chosen, on=LINE, nulls_equal=True).drop(LINE)

    def _in_first_format(self, lines: pl.Series) -> pl.Series:
        return lines.filter(self.lines["n_unlabelled"].gather(lines).is_null())

    def _counts(self, lines: pl.Series, thresholds: Sequence[float]) -> pl.DataFrame:
        columns = "model, period, segment, threshold, tp, fp, positives - tp AS fn, negatives - fp AS tn"
        listed = ", ".join(["NULL", *(f"'{threshold!r}'::DOUBLE" for threshold in thresholds)])
        # The row at inf stands for flagging nothing, whatever the scores.
        chosen = f"AND class IS NULL AND threshold IN ({listed}) AND threshold < 'inf'"
        return self._of_lines(lines, columns, "counts", chosen)

    def _old_cells(self, values: pl.DataFrame) -> pl.DataFrame:
        """Format 1 has cells among the counts of its curves. It kept no options, so they must give its values back."""
        values = values.filter(pl.col("threshold").is_not_null(), pl.col("class").is_null())
        cuts = values.group_by("line").agg(pl.col("threshold").mode().min())
        counts = self._counts(cuts["line"], cuts["threshold"].unique().to_list()).join(cuts, on=["line", "threshold"])
        for name, entry in CATALOGUE.items():
            if entry.family is Family.LABELS and (stored := values.filter(statistic=name)).height:
                checked = counts.join(stored.select("line", "value"), on="line").with_columns(again=of_cells(entry))
                differs = (pl.col("value").fill_null(-2) - pl.col("again").fill_null(-2)).abs() > 1e-9
                counts = counts.join(checked.filter(differs), on="line", how="anti")
        texts = {threshold: cut_text("threshold", threshold) for threshold in counts["threshold"].unique()}
        cut = pl.col("threshold").replace_strict(texts, default=None, return_dtype=pl.String)
        return _as_cells(counts).with_columns(source=pl.lit(""), cut=cut).drop("threshold")


def in_periods(periods: pl.Series) -> str:
    """A condition for at least these periods."""
    first, last = periods.min(), periods.max()
    between = "false" if first is None else f"period BETWEEN TIMESTAMP '{first!s}' AND TIMESTAMP '{last!s}'"
    return f"({between} OR period IS NULL)" if periods.has_nulls() else between


def _as_cells(counts: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(
        counts.select("line", "threshold", truth=pl.lit(truth), estimate=pl.lit(estimate), weight=pl.col(cell).clip(0))
        for cell, (truth, estimate) in _CELLS.items()
    )
