"""The panels of a recorded evaluation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from frametune.plot.results import distinct, spelling
from frametune.reporting import queries, views
from frametune.reporting.content import Cell, Listing, Panel, clipped, counted, number
from frametune.reporting.groups import Groups, segment_labels, segment_title
from frametune.reporting.queries import query

# The most that a panel ever holds.
_TABLE_CELLS = 6_000
_TREND_POINTS = 150_000
_CURVE_LINES = 600
_DOT_PERIODS = 36

_ALL_CLASSES = "Average"


class EvaluationSection:
    """An evaluation as it was read from the file, given its row of the overview."""

    def __init__(self, connection: DuckDBPyConnection, evaluation: Mapping[str, Any]) -> None:
        self.name: str = evaluation["name"]
        self.groups = Groups.read(connection, self.name)
        self.labels = segment_labels(self.groups.segments)
        self.by = segment_title(self.groups.segments)
        self.segmented = self.groups.all_segments > 1
        kinds = _kinds(connection, self._sql(queries.METRICS))
        self.values_per_group = kinds.height
        self.lines_per_group = kinds.select("model", "class").n_unique()
        self.recent, self.history, self.curves, self.cells = (
            _as_recorded(groups.fetch(connection, self._sql(template)), kinds)
            for groups, template in [
                (self._recent_groups(1), queries.METRICS),
                (self._trend_groups(1), queries.METRICS),
                (self._curve_groups(1), queries.CURVES),
                (self._curve_groups(1), queries.CELLS),
            ]
        )
        self.pooled = _as_recorded(connection.sql(self._sql(queries.POOLED_CELLS)).pl(), kinds)

        counts = [(evaluation[f"{noun}s"], noun) for noun in ("model", "segment", "period")]
        self.facts = [
            counted(evaluation["n"], "row"),
            *(f"model {name}" for name in kinds["model"].unique() if evaluation["models"] == 1 and name != self.name),
            *(counted(*count) for count in counts if count[0] > 1),
            f"recorded {evaluation['recorded_at']:%Y-%m-%d %H:%M} UTC",
        ]

    def panels(self, detail: float) -> list[Panel]:
        """The panels, with the share `detail` of the most rows that they ever hold. At 0, only the summary."""
        summary = self._metrics(detail)
        if not detail:
            return [summary]
        panels = [summary, self._trend(detail), self._slider(detail), self._curves(detail)]
        if not (summary.tiles and self.groups.all_periods == self.lines_per_group == 1):
            panels.append(self._table(detail))
        return [panel for panel in panels if panel]

    def _sql(self, template: str) -> str:
        return query(template, self.name)

    def _recent_groups(self, detail: float) -> Groups:
        groups = self.groups.cut(_TREND_POINTS / self.values_per_group)
        return replace(groups, periods=groups.periods[: max(int(detail * _DOT_PERIODS), 1)])

    def _trend_groups(self, detail: float) -> Groups:
        return self.groups.cut(detail * _TREND_POINTS / self.values_per_group, periods=60)

    def _curve_groups(self, detail: float) -> Groups:
        return self.groups.cut(detail * _CURVE_LINES / self.lines_per_group)

    def _labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows with the labels that readers see."""

        def spelled(name: str, missing: str) -> pl.Expr:
            values = rows[name].drop_nulls().unique(maintain_order=True)
            labels = distinct([missing, *(clipped(spelling(value)) for value in values.to_list())])[1:]
            return pl.col(name).replace_strict(values, labels, default=missing, return_dtype=pl.String)

        return rows.with_columns(
            Segment=pl.col("segment").replace_strict(self.labels, default=None, return_dtype=pl.String),
            Period=spelled("period", "No period"),
            Class=spelled("class", _ALL_CLASSES),
            Model=spelled("model", ""),
        )

    def _when(self) -> str:
        latest = self.groups.periods[0]
        return f"In the latest period, {spelling(latest)}." if latest else ""

    def _metrics(self, detail: float) -> Panel:
        """A period's values: by segment, or else by class or model, or else the latest at a glance."""
        groups = self._recent_groups(detail)
        rows = self._labelled(groups.keep(self.recent))
        overall = rows.filter(pl.col("class").is_null())
        if not overall.height:
            item = pl.format("{} · {}", "Segment", "Class") if self.segmented else pl.col("Class")
            by, rows = "class", rows.with_columns(item=item)
        elif self.segmented:
            by, rows = self.by, overall.with_columns(item="Segment")
        elif overall["model"].n_unique() > 1:
            by, rows = "model", overall.with_columns(item="Model", Model=pl.lit(""))
        else:
            tiles = {row["metric"]: _value(row) for row in groups.latest().keep(overall).iter_rows(named=True)}
            return Panel("Metrics", [self._sql(queries.LATEST_METRICS)], self._when(), tiles=tiles)
        note = " ".join([self._when() if len(groups.periods) == 1 else "", groups.note()])
        data = views.dots(rows.with_columns(Metric="metric"))
        return Panel(f"Metrics by {by}", [self._sql(queries.METRICS)], note, kind="dots", data=data, half=True)

    def _trend(self, detail: float) -> Panel | None:
        groups = self._trend_groups(detail)
        rows = self._labelled(groups.keep(self.history)).with_columns(Metric="metric")
        if rows["period"].drop_nulls().n_unique() < 2:
            return None
        sql = [self._sql(queries.METRICS)]
        note = groups.note() + (" Rows without a period are not drawn." if rows["period"].has_nulls() else "")
        return Panel("Metrics over time", sql, note, kind="trend", data=views.trends(rows), half=True)

    def _curves(self, detail: float) -> Panel | None:
        groups = self._curve_groups(detail)
        rows = groups.keep(self.curves)
        if rows.drop_nulls(["x", "y"]).is_empty():
            return None
        data = views.curves(self._labelled(rows))
        return Panel("Curves", [self._sql(queries.CURVES)], groups.note(), kind="curves", data=data)

    def _slider(self, detail: float) -> Panel | None:
        groups = self._curve_groups(detail)
        rows = self._labelled(groups.keep(self.cells))
        if not rows["threshold"].is_finite().any():
            return None
        sql = [self._sql(queries.CELLS)]
        if self.segmented or self.groups.all_periods > 1:
            pooled = self.pooled.sort("all_periods", "period", descending=True, maintain_order=True)
            pooled = pooled.filter(pl.col("period").is_in(groups.periods, nulls_equal=True) | pl.col("all_periods"))
            if self.groups.all_periods == 1 or not self.segmented:
                pooled = pooled.filter(pl.col("all_periods") == (not self.segmented))
            pooled = self._labelled(pooled.with_columns(segment=pl.lit(self.groups.segments[0])))
            every = distinct([*self.labels.values(), "All segments"])[-1]
            pooled = pooled.with_columns(
                Segment=pl.lit(every) if self.segmented else "Segment",
                Period=pl.when("all_periods").then(pl.lit("All periods")).otherwise("Period"),
            )
            rows = pl.concat([pooled.select(rows.columns), rows])
            sql.append(self._sql(queries.POOLED_CELLS))
        used = self.recent["threshold"].drop_nulls()
        data = views.cells(rows, start=used[0] if len(used) else None)
        note = groups.note() and f"{groups.note()} The totals over all segments or periods leave nothing out."
        return Panel("Choose a threshold", sql, note, kind="slider", data=data)

    def _table(self, detail: float) -> Panel:
        """Every metric for each segment of the latest period, or for each period if there are no segments."""
        groups = self.groups.cut(detail * _TABLE_CELLS / self.values_per_group)
        if self.segmented:
            groups = groups.latest()
        rows = self._labelled(groups.keep(self.recent if self.segmented else self.history))
        names = {"Segment": self.by, "Period": "Period", "Model": "Model", "Class": "Class"}
        keys = [key for key in names if rows[key].n_unique() > 1] or ["Segment" if self.segmented else "Model"]
        metrics = rows["metric"].unique(maintain_order=True).to_list()
        lines = []
        for labels, part in rows.group_by(keys, maintain_order=True):
            values = {row["metric"]: _value(row) for row in part.iter_rows(named=True)}
            numbers = [values.get(metric, Cell("")) for metric in metrics]
            lines.append([*(Cell(str(label)) for label in labels), Cell(f"{max(part['n']):,}"), *numbers])
        table = Listing([*(names[key] for key in keys), "Rows", *metrics], lines, text=range(len(keys)))
        sql = self._sql(queries.LATEST_METRICS if self.segmented else queries.METRICS)
        note = " ".join([self._when() if self.segmented else "", groups.note()])
        return Panel("All metrics", [sql], note, table=table)


def _kinds(connection: DuckDBPyConnection, metrics: str) -> pl.DataFrame:
    """Each model, class and metric, in the order in which they were recorded."""
    rows = connection.sql(metrics).select("*, row_number() OVER () AS place")
    return pl.DataFrame(rows.aggregate("model, class, metric, min(place) AS place").order("place").pl())


def _as_recorded(rows: pl.DataFrame, kinds: pl.DataFrame) -> pl.DataFrame:
    """Models, classes and metrics in their recorded order, so that each keeps its place and colour in all panels."""
    places = [
        pl.col(name).cast(pl.Enum(kinds[name].drop_nulls().unique(maintain_order=True)), strict=False)
        for name in ("model", "class", "metric")
        if name in rows.columns
    ]
    return rows.sort(*(place.to_physical().name.suffix("_place") for place in places), "class")


def _value(row: Mapping[str, Any]) -> Cell:
    interval = "" if row["lower"] is None else f"{number(row['lower'])} to {number(row['upper'])}"
    return Cell(number(row["value"]), interval)
