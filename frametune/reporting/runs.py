"""The panels of a tuning run."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from frametune import plot
from frametune.plot.candidates import PLACE
from frametune.plot.embedding import specification
from frametune.plot.results import distinct
from frametune.reporting import queries
from frametune.reporting.content import Cell, Listing, Panel, clipped, counted, number, pack, spread
from frametune.reporting.queries import query

_MOST_IN_TABLE = 500
_MOST_POINTS = 6_000
_MOST_SIDE_BY_SIDE = 3
_RESULT_COLUMNS = ["metric", "mean", "n", "std_err", "candidate"]
_SKIPPING = ", counting against a candidate the classes that it never predicted, which the means shown skip"


class RunSection:
    """A run as it was read from the file, given its row of the overview."""

    def __init__(self, connection: DuckDBPyConnection, run: Mapping[str, Any]) -> None:
        self.name: str = run["run"]
        self.main: str = run["main_metric"]
        self.facts = [
            run["model"],
            f"predicts {run['truth']}",
            counted(run["n_candidates"], "candidate"),
            counted(run["n_folds"], "fold"),
            *([counted(run["n_failed"], "failed fit")] if run["n_failed"] else []),
            run["status"],
        ]
        self.board, self.chosen, self.test = (
            connection.sql(query(template, self.name)).pl().sort(pl.col("metric") != self.main, maintain_order=True)
            for template in (queries.LEADERBOARD, queries.CHOSEN, queries.TEST)
        )

    def panels(self, detail: float) -> list[Panel]:
        """The panels, with the share `detail` of the most rows that they ever hold. At 0, only the summary."""
        summary = [self._chosen(), self._test()]
        if not detail or self.board.is_empty():
            return summary
        chart = [self._chart(detail)] if self.board["candidate"].n_unique() > 1 else []
        return [*summary, *chart, self._leaderboard(detail)]

    def _sql(self, template: str) -> str:
        return query(template, self.name)

    def _chosen(self) -> Panel:
        sql = [self._sql(queries.CHOSEN)]
        if self.chosen.is_empty():
            return Panel("Chosen candidate", sql, "No candidate has been scored on every fold.", half=True)
        first = self.chosen.row(0, named=True)
        place = f"ranked {first['rank']} by {first['metric']}" if first["rank"] else "not ranked"
        return Panel(
            "Chosen candidate",
            sql,
            f"Candidate {first['candidate']}, {place}. Means over the folds.",
            tags=[Cell(name, value) for name, value in _parameters(first["params"]).items()],
            tiles={row["metric"]: _mean(row) for row in self.chosen.iter_rows(named=True)},
            half=True,
        )

    def _test(self) -> Panel:
        sql = [self._sql(queries.TEST)]
        if self.test.is_empty():
            note = "The test rows have not been used for this run. They are for the final choice, through last_fit()."
            return Panel("Test result", sql, note, half=True)
        first = self.test.row(0, named=True)
        note = f"Candidate {first['candidate']}, refitted and scored on {counted(first['n'], 'test row')}."
        if first["look"] > 1:
            note += f" They have been looked at {first['look']} times, so this may flatter the model."
        tiles = {metric: Cell(number(value)) for metric, value in self.test.select("metric", "value").iter_rows()}
        return Panel("Test result", sql, note, tiles=tiles, half=True)

    def _best(self, most: int) -> tuple[pl.DataFrame, str]:
        """The rows of the best candidates, and a note if there are others."""
        ranked = self.board["candidate"].unique(maintain_order=True)
        note = f"The best {most:,} of {len(ranked):,} candidates." if len(ranked) > most else ""
        return self.board.filter(pl.col("candidate").is_in(ranked.head(most).to_list())), note

    def _chart(self, detail: float) -> Panel:
        """A few metrics side by side, or more of them behind a menu."""
        metrics = self.board["metric"].unique(maintain_order=True).to_list()
        rows, note = self._best(max(int(_MOST_POINTS * detail) // len(metrics), 50))
        rows = rows.sort("candidate", maintain_order=True)
        values = [_parameters(params) for params in rows["params"]]
        names = list(dict.fromkeys(name for candidate in values for name in candidate))
        columns = distinct(f"param_{name}" if name in _RESULT_COLUMNS else name for name in names)
        frame = pl.DataFrame(
            [
                *(
                    pl.Series(column, [candidate.get(name) for candidate in values], pl.String)
                    for column, name in zip(columns, names, strict=True)
                ),
                *rows.select(*_RESULT_COLUMNS, pl.col("rank").alias(PLACE)),
            ]
        )
        parts = {"": frame}
        if len(metrics) > _MOST_SIDE_BY_SIDE:
            parts = {name: frame.filter(metric=name) for name in metrics}
        views = [{"keys": [name], "spec": specification(plot.tuning(part))} for name, part in parts.items()]
        data = pack({"pickers": ["Metric"], "views": views})
        return Panel("Tuning results", [self._sql(queries.LEADERBOARD)], note, kind="chart", data=data)

    def _leaderboard(self, detail: float) -> Panel:
        rows, note = self._best(max(int(_MOST_IN_TABLE * detail), 10))
        metrics = rows["metric"].unique(maintain_order=True).to_list()
        candidates = [group.to_dicts() for group in rows.partition_by("candidate")]
        values = [_parameters(scores[0]["params"]) for scores in candidates]
        names = list(dict.fromkeys(name for candidate in values for name in candidate))
        lines = []
        for scores, parameters in zip(candidates, values, strict=True):
            first, means = scores[0], {score["metric"]: _mean(score) for score in scores}
            main, *others = (means.get(metric, Cell("")) for metric in metrics)
            settings = (Cell(parameters.get(name, "")) for name in names)
            rank, folds, candidate = (Cell(str(first[key] or "")) for key in ("rank", "n", "candidate"))
            lines.append([rank, main, *settings, *others, folds, candidate])
        headings = ["Rank", metrics[0], *names, *metrics[1:], "Folds", "Candidate"]
        table = Listing(headings, lines, text=range(len(headings) - 2))
        ranked = rows.filter(pl.col("rank").is_not_null(), metric=self.main, better="higher")["mean"]
        skipping = "" if ranked.is_sorted(descending=True) else _SKIPPING
        note = f"Ranked by {self.main}{skipping}. {note}"
        return Panel("Leaderboard", [self._sql(queries.LEADERBOARD)], note, table=table)


def _parameters(params: str) -> dict[str, str]:
    """The values as text, by name. A pipeline's step called "model" goes without saying, if it is the only one."""
    values = json.loads(params)
    step = "model__" if all(name.startswith("model__") for name in values) else ""
    return {
        name.removeprefix(step): clipped(str(float(f"{value:.6g}") if isinstance(value, float) else value))
        for name, value in values.items()
    }


def _mean(row: Mapping[str, Any]) -> Cell:
    return Cell(number(row["mean"]), spread(row["std_err"]))
