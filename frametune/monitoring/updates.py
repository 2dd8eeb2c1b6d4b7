"""What an update of a recorded evaluation takes the place of."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl
from duckdb import DuckDBPyConnection

from frametune.errors import listing
from frametune.metrics.catalogue import CATALOGUE, Family
from frametune.metrics.labels import positives
from frametune.monitoring.segments import GROUP
from frametune.store.runs import fetch
from frametune.store.tables import literal

Replaces: TypeAlias = Literal["group", "model", "period"]


@dataclass(frozen=True)
class Change:
    """What a call needs beside its own results."""

    rows: dict[str, pl.DataFrame]
    """More rows for its batch, by table."""
    cuts: set[float]
    """More thresholds for its counts."""
    doubts: list[str]


@dataclass(frozen=True)
class Stored:
    """The rows that the file has under one name."""

    connection: DuckDBPyConnection
    name: str

    def query(self, columns: str, table: str = "evaluations", rest: str = "") -> pl.DataFrame:
        return fetch(self.connection, f"SELECT {columns} FROM _ft_{table} WHERE name = {literal(self.name)} {rest}")

    def has_positives(self) -> bool:
        names = [
            name for name, each in CATALOGUE.items() if each.family is Family.RANKING or each.share_of is positives
        ]
        needs_positives = f"metric IN ({', '.join(map(literal, names))}) AND value IS NOT NULL"
        evidence = {"evaluations": needs_positives, "counts": "positives > 0"}
        return any(self.query("1", table, f"AND {sign} LIMIT 1").height for table, sign in evidence.items())

    def built_in_metrics(self) -> list[str]:
        return [name for name in self.query("metric")["metric"].unique(maintain_order=True) if name in CATALOGUE]

    def change(self, new: pl.DataFrame, replaces: Replaces | None) -> Change:
        """For an update with these `model period segment n`. By itself, a batch replaces the groups that it has."""
        rows = {}
        if replaces == "period":
            rows = {"erased_periods": new.select("period").unique()}
        elif replaces == "model":
            rows = {table: self._of_other_models(table, new) for table in ("evaluations", "counts", "calibration")}
        return Change(rows, self._first_cuts(), [] if replaces else list(self._doubts(new)))

    def _first_cuts(self) -> set[float]:
        """The thresholds that each model was first recorded with, which are those that its groups can share."""
        first = "QUALIFY recorded_at = min(recorded_at) OVER (PARTITION BY model)"
        return set(self.query("DISTINCT threshold", rest=f"AND threshold IS NOT NULL {first}")["threshold"])

    def _of_other_models(self, table: str, new: pl.DataFrame) -> pl.DataFrame:
        """The rows in the groups of `new` that belong to none of its models."""
        models = ", ".join(map(literal, new["model"].unique()))
        rows = self.query("* EXCLUDE (name)", table, f"AND {_in_periods(new)} AND model NOT IN ({models})")
        return rows.join(new, on=GROUP, how="semi", nulls_equal=True, maintain_order="left")

    def _doubts(self, new: pl.DataFrame) -> Iterator[str]:
        """What replacing these groups does that may not be meant."""
        line = ["model", *GROUP]
        old = self.query("DISTINCT model, period, segment, n", rest=f"AND {_in_periods(new)} ORDER BY ALL")
        new = new.select(*line, "n").unique()
        replaced, left = (old.join(new, on=GROUP, how=how, nulls_equal=True) for how in ("semi", "anti"))
        update = f"This update of {self.name!r}"

        if (dropped := replaced.join(new, on=line, how="anti", nulls_equal=True)).height:
            yield (
                f"{update} drops the stored results of {listing(dropped['model'].unique().sort())} for "
                f"{_some(dropped)}. To keep other models, record them again and update with replaces='model'; "
                "if they are meant to go, give replaces='group'."
            )
        if (left := left.drop_nulls("period")).height:
            yield (
                f"{update} leaves the stored results for {_some(left)}, though it supplies that period. If they are "
                "stale, update with replaces='period'; if segments arrive separately, give replaces='group'."
            )
        before, after = (rows.group_by(GROUP).agg(pl.col("n").max()) for rows in (old, new))
        sizes = before.join(after, on=GROUP, nulls_equal=True, suffix="_new").sort(GROUP)
        if (shrunk := sizes.filter(2 * pl.col("n_new") < pl.col("n"))).height:
            yield (
                f"{update} shrinks {_some(shrunk)} to under half the rows ({shrunk['n'][0]:,} to "
                f"{shrunk['n_new'][0]:,}). An update replaces a group and never adds to it, so pass whole periods; "
                "if this is meant, give replaces='group'."
            )


def _in_periods(new: pl.DataFrame) -> str:
    periods = new["period"].unique()
    listed = ", ".join(["NULL", *(f"TIMESTAMP '{period}'" for period in periods.drop_nulls())])
    return f"(period IN ({listed}) OR (period IS NULL AND {periods.has_nulls()}))"


def _some(rows: pl.DataFrame) -> str:
    """The first of these groups, and how many more there are."""
    groups = rows.select(GROUP).unique().sort(GROUP)
    period, segment = groups.row(0)
    when = period and f"period {str(period).removesuffix(' 00:00:00')}"
    first = " in ".join(filter(None, [segment != "{}" and f"segment {segment}", when])) or "the whole table"
    return first if groups.height == 1 else f"{first} and {groups.height - 1:,} more"
