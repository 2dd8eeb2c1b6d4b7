"""A tuning run's part of the page. The SQL that it shows is the text that was run."""

import json
from collections.abc import Mapping
from functools import cached_property
from textwrap import dedent
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from frametune.plot.candidates import PLACE, tuning
from frametune.plot.embedding import specification
from frametune.plot.results import distinct
from frametune.reporting.content import (
    NONE,
    Cell,
    Listing,
    adjustments,
    amount,
    clipped,
    counted,
    labels,
    measured,
    spread,
)
from frametune.reporting.templates import render
from frametune.store.tables import fetch, identifier, literal
from frametune.store.views import loss_sql

_MOST_IN_TABLE, _MOST_POINTS, _MOST_FAILURES = 500, 6_000, 200
_MOST_SIDE_BY_SIDE = 3
_RESULT_COLUMNS = ["metric", "mean", "n", "std_err", "candidate"]
_SKIPPING = ", counting against a candidate the classes that it never predicted, which the means shown skip"

_MEANS = f"""
    SELECT rank, candidate, params, metric, mean, std_err, n, better
    FROM ft_leaderboard
    WHERE run = $name
    ORDER BY metric, rank, n DESC, {loss_sql("mean")}, candidate
"""
_CHOSEN = """
    SELECT candidate, params, metric, mean, std_err, rank, fewest_rounds, most_rounds
    FROM ft_leaderboard JOIN (
        SELECT run, candidate, min(rounds) AS fewest_rounds, max(rounds) AS most_rounds
        FROM ft_fold_metrics GROUP BY ALL
    ) USING (run, candidate)
    WHERE run = $name AND candidate = {candidate}
    ORDER BY metric
"""
_TEST = """
    SELECT candidate, metric, value, n, look, threshold, calibration
    FROM ft_test_metrics
    WHERE run = $name
    QUALIFY look = max(look) OVER ()
    ORDER BY metric
"""
_FAILURES = """
    SELECT candidate, params, count(DISTINCT (repeat, fold)) AS fits, error
    FROM ft_fold_metrics
    WHERE run = $name AND error IS NOT NULL
    GROUP BY ALL
    ORDER BY candidate, error
"""


class RunSection:
    """A run as it was read from the file, given its row of the overview."""

    def __init__(self, connection: DuckDBPyConnection, run: Mapping[str, Any], label: str) -> None:
        self._run, self._label, self._main = run, label, run["main_metric"]
        queries = {"means": _MEANS, "test": _TEST, "failures": _FAILURES}
        queries["chosen"] = _CHOSEN.format(candidate=run["candidate"] or "NULL")
        self._sql = {key: dedent(sql).strip().replace("$name", literal(run["run"])) for key, sql in queries.items()}
        self._means, self._chosen, self._test = (
            fetch(connection, self._sql[key]).sort(pl.col("metric") != self._main, maintain_order=True)
            for key in ("means", "chosen", "test")
        )
        self._failures = fetch(connection, self._sql["failures"]) if run["n_failed"] else pl.DataFrame()
        self._metrics = self._means["metric"].unique(maintain_order=True).to_list()
        self._parameters = {
            candidate: json.loads(params) for candidate, params in self._means.select("candidate", "params").iter_rows()
        }
        self._names = _short_names([name for values in self._parameters.values() for name in values])
        self._sql["leaderboard"] = self._leaderboard_sql()
        self._board = fetch(connection, self._sql["leaderboard"]) if self._metrics else pl.DataFrame()

    def data(self, detail: float) -> dict[str, Any]:
        """With the share `detail` of the most rows that it ever holds."""
        drawn = max(int(_MOST_POINTS * detail) // max(len(self._metrics), 1), 50)
        listed, failed = (max(int(most * detail), 20) for most in (_MOST_IN_TABLE, _MOST_FAILURES))
        charts = self._charts(drawn)
        html = render(
            "run.html",
            run=self._run,
            label=self._label,
            sql=self._sql,
            **self._choice,
            charts=list(charts),
            chart_note=self._best_of(drawn),
            board=self._leaderboard(listed),
            board_note=f"Ranked by {self._main}{self._skipping()}. {self._best_of(listed)}",
            failures=self._failed(failed),
            more_failures=max(self._failures.height - failed, 0),
        )
        return {"html": html, "charts": list(charts.values())}

    @cached_property
    def _choice(self) -> dict[str, Any]:
        """The candidate last tried on the test rows, or else the best."""
        test = self._test.row(0, named=True) if self._test.height else None
        rows = self._chosen.to_dicts()
        tested = {metric: measured(value) for metric, value in self._test.select("metric", "value").iter_rows()}
        return {
            "chosen": rows[0] if rows else None,
            "parameters": self._settings(rows[0]["candidate"]) if rows else {},
            "means": {row["metric"]: measured(row["mean"], spread(row["std_err"])) for row in rows},
            "test": test,
            "tested": tested,
            "adjustments": test and adjustments(test),
        }

    def _settings(self, candidate: int) -> dict[str, str]:
        return {self._names[name]: _spelled(value) for name, value in self._parameters[candidate].items()}

    def _best_of(self, most: int) -> str:
        count = len(self._parameters)
        return f"The best {most:,} of {count:,} candidates; the SQL gives them all." if count > most else ""

    def _skipping(self) -> str:
        ranked = self._means.filter(pl.col("rank").is_not_null(), metric=self._main, better="higher")["mean"]
        return "" if ranked.is_sorted(descending=True) else _SKIPPING

    def _charts(self, most: int) -> dict[str, Any]:
        """A few metrics side by side, or more of them behind a menu."""
        if len(self._parameters) < 2 or not self._means["mean"].is_finite().any():
            return {}
        rows = self._means.filter(pl.col("candidate").is_in(list(self._parameters)[:most]))
        rows = rows.sort("candidate", maintain_order=True)
        values = [self._settings(candidate) for candidate in rows["candidate"]]
        names = list(self._names.values())
        headings = distinct(f"param_{name}" if name in _RESULT_COLUMNS else name for name in names)
        settings = (
            pl.Series(heading, [each.get(name) for each in values], pl.String)
            for heading, name in zip(headings, names, strict=True)
        )
        frame = pl.DataFrame([*settings, *rows.select(*_RESULT_COLUMNS, pl.col("rank").alias(PLACE))])
        is_few = len(self._metrics) <= _MOST_SIDE_BY_SIDE
        parts = {"": frame} if is_few else {name: frame.filter(metric=name) for name in self._metrics}
        return {name: specification(tuning(part)) for name, part in parts.items()}

    def _leaderboard_sql(self) -> str:
        def of(metric: str, column: str) -> str:
            return f"any_value({column}) FILTER (metric = {literal(metric)})"

        def scores(metrics: list[str]) -> list[tuple[str, str]]:
            ends = {"mean": "", "std_err": "_std_err"}
            return [(of(metric, column), metric + end) for metric in metrics for column, end in ends.items()]

        pointers = {name: "/" + name.replace("~", "~0").replace("/", "~1") for name in self._names}
        settings = [(f"any_value(params)->>{literal(pointers[name])}", short) for name, short in self._names.items()]
        shown = [
            (of(self._main, "rank"), "rank"),
            ("candidate", "candidate"),
            *scores(self._metrics[:1]),
            *settings,
            *scores(self._metrics[1:]),
            (of(self._main, "n"), "folds"),
        ]
        lines = ",\n       ".join(f"{value} AS {identifier(name)}" for value, name in shown)
        return (
            f"SELECT {lines}\nFROM ft_leaderboard\nWHERE run = {literal(self._run['run'])}\nGROUP BY candidate\n"
            f"ORDER BY 1, {len(shown)} DESC,\n         {of(self._main, loss_sql('mean'))}, 2"
        )

    def _leaderboard(self, most: int) -> Listing | None:
        if self._board.is_empty():
            return None
        lines, count = [], len(self._names)
        for rank, candidate, *values, folds in self._board.head(most).iter_rows():
            scores = [*values[:2], *values[2 + count :]]
            main, *others = (
                measured(mean, spread(error)) for mean, error in zip(scores[::2], scores[1::2], strict=True)
            )
            given = self._parameters[candidate]
            settings = (_setting(given[name]) if name in given else Cell("") for name in self._names)
            place = amount(rank) if rank else Cell(NONE)
            lines.append([place, amount(candidate), main, *settings, *others, amount(folds or 0)])
        headings = ["Rank", "Candidate", self._metrics[0], *self._names.values(), *self._metrics[1:], "Folds"]
        return Listing(headings, lines, words=[0, 1, *range(3, 3 + count)])

    def _failed(self, most: int) -> Listing | None:
        lines = []
        for candidate, _, fits, error in self._failures.head(most).iter_rows():
            settings = ", ".join(f"{name} = {value}" for name, value in self._settings(candidate).items())
            failed = Cell(f"{fits} of {counted(self._run['n_folds'], 'fold')}", order=fits)
            lines.append(
                [amount(candidate), Cell(settings, tone="prose"), failed, Cell(clipped(error, 600), tone="prose")]
            )
        return Listing(["Candidate", "Parameters", "Failed on", "Error"], lines, words=range(4)) if lines else None


def _short_names(names: list[str]) -> dict[str, str]:
    """A pipeline's step called "model" goes without saying, if it is the only one."""
    names = list(dict.fromkeys(names))
    step = "model__" if all(name.startswith("model__") for name in names) else ""
    return dict(zip(names, labels([name.removeprefix(step) for name in names]), strict=True))


def _spelled(value: Any) -> str:
    return clipped(str(float(f"{value:.6g}") if isinstance(value, float) else value))


def _setting(value: Any) -> Cell:
    return Cell(_spelled(value), order=value if type(value) in (int, float) else None)
