"""The first page: what needs attention, and a row for each run and evaluation."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC
from textwrap import dedent
from typing import Any

from duckdb import DuckDBPyConnection

from frametune.reporting.content import (
    NONE,
    Cell,
    Finding,
    Listing,
    address,
    adjustments,
    amount,
    clipped,
    counted,
    labels,
    measured,
    spread,
)
from frametune.store.tables import fetch
from frametune.store.views import loss_sql

RUNS = dedent(f"""\
    WITH tests AS (
        FROM ft_test_metrics QUALIFY look = max(look) OVER (PARTITION BY run)
    ), chosen AS (
        -- The candidate last tried on the test rows, or else the best.
        SELECT DISTINCT run, candidate FROM tests
        UNION ALL
        SELECT run, candidate FROM ft_leaderboard JOIN ft_runs USING (run) ANTI JOIN tests USING (run)
        WHERE metric = main_metric AND rank = 1
    ), runs AS (
        SELECT *, max(created_at) OVER (PARTITION BY truth) AS latest FROM ft_runs
    ), shared AS (
        SELECT truth, main_metric AS metric, count(*) AS uses FROM ft_runs GROUP BY ALL
    )
    SELECT run, truth, positive, model, status, created_at, main_metric, n_candidates, n_folds, n_fits, n_failed,
           candidate, metric, mean, std_err, rank, tests.value AS test, threshold, calibration
    FROM runs
    LEFT JOIN chosen USING (run)
    LEFT JOIN ft_leaderboard USING (run, candidate)
    LEFT JOIN tests USING (run, candidate, metric)
    LEFT JOIN shared USING (truth, metric)
    -- One metric for each run: one that was tested, and if possible the usual one for its truth.
    QUALIFY 1 = row_number() OVER (
        PARTITION BY run ORDER BY test IS NULL, mean IS NULL, uses DESC, metric <> main_metric, metric)
    ORDER BY latest DESC, truth, uses DESC, metric, {loss_sql("mean")}, run""")

EVALUATIONS = dedent("""\
    SELECT name, truth, model, class, metric, value, n, exact, last_period, updated_at
    FROM ft_records JOIN ft_rollups USING (name)
    WHERE ft_rollups.every = 'all' AND segment = '{}'
    ORDER BY updated_at DESC, name, model, class, metric""")

_ERRORS = "SELECT run, mode(error ORDER BY error) FROM ft_fold_metrics WHERE error IS NOT NULL GROUP BY run"
_UNFINISHED = {
    "interrupted": "It was interrupted. The same call to tune() continues it.",
    "running": "It is still running, or it was killed.",
    "failed": "It stopped with an error.",
}
_URGENCY = ["decline", "failed", "stale", "unfinished"]
_MOST_IN_OVERVIEW, _MOST_ON_ITS_PAGE = 3, 100
_RUN_HEADINGS = ["Run", "Metric", "Over folds", "Test", "Predicts", "Status", "Candidate", "Model", "Started"]
_EVALUATION_HEADINGS = ["Evaluation", "Metric", "Overall", "Predicts", "Rows", "Segments", "Latest period", "Updated"]


@dataclass(frozen=True)
class Item:
    """A run or an evaluation. `cells` follow its name in the overview."""

    kind: str
    name: str
    label: str
    cells: list[Cell]
    findings: list[Finding]

    @property
    def address(self) -> str:
        return address(self.kind, self.name)


def run_items(connection: DuckDBPyConnection, runs: Sequence[Mapping[str, Any]]) -> list[Item]:
    errors = dict(fetch(connection, _ERRORS).iter_rows()) if any(run["n_failed"] for run in runs) else {}
    return [
        Item("run", run["run"], label, _run_cells(run), list(_run_findings(run, errors.get(run["run"], ""))))
        for run, label in zip(runs, labels([run["run"] for run in runs]), strict=True)
    ]


def _run_cells(run: Mapping[str, Any]) -> list[Cell]:
    status = Cell(run["status"], tone="good" if run["status"] == "finished" else "warning")
    if run["n_failed"]:
        status = Cell(f"{run['n_failed']:,} of {counted(run['n_fits'], 'fit')} failed", tone="bad")
    place = f"rank {run['rank']} of {run['n_candidates']:,}" if run["rank"] else ""
    return [
        Cell(clipped(run["metric"] or run["main_metric"], 40)),
        measured(run["mean"], spread(run["std_err"])),
        Cell(NONE) if run["test"] is None else measured(run["test"], adjustments(run)),
        Cell(clipped(run["truth"], 40)),
        status,
        Cell(NONE) if run["candidate"] is None else amount(run["candidate"])._replace(aside=place),
        Cell(clipped(run["model"].partition("(")[0], 40)),
        Cell(f"{run['created_at']:%Y-%m-%d}", order=run["created_at"].replace(tzinfo=UTC).timestamp()),
    ]


def _run_findings(run: Mapping[str, Any], error: str) -> Iterator[Finding]:
    if run["n_failed"]:
        count = f"{run['n_failed']:,} of {counted(run['n_fits'], 'fit')} failed"
        yield Finding("failed", f"{count}. The commonest cause: {clipped(error, 240)}")
    if run["status"] in _UNFINISHED and not 0 < run["n_failed"] == run["n_fits"]:
        yield Finding("unfinished", _UNFINISHED[run["status"]])


def tables(items: Sequence[Item], held: Container[str]) -> dict[str, Listing]:
    """`held` has the addresses that are on the page."""

    def name(item: Item, choices: str = "") -> Cell:
        return Cell(item.label, link=item.address + choices) if item.address in held else Cell(item.label, "left out")

    found = sorted(
        ((each, item) for item in items for each in _first(item.findings, _MOST_IN_OVERVIEW)),
        key=lambda x: _URGENCY.index(x[0].kind),
    )
    attention = [[name(item, each.choices), _kind(each), Cell(each.text, tone="prose")] for each, item in found]
    rows = {kind: [[name(item), *item.cells] for item in items if item.kind == kind] for kind in ("run", "evaluation")}
    return {
        "attention": Listing(["Name", "Finding", "Details"], attention, words=range(3)),
        "evaluations": Listing(_EVALUATION_HEADINGS, rows["evaluation"], words=[0, 1, 3, 6, 7]),
        "runs": Listing(_RUN_HEADINGS, rows["run"], words=[0, 1, 4, 5, 6, 7, 8]),
    }


def findings_table(item: Item) -> Listing:
    """For the item's own page."""
    rows = [
        [
            _kind(each),
            Cell("Show", link=item.address + each.choices) if each.choices else Cell(""),
            Cell(each.text, tone="prose"),
        ]
        for each in _first(item.findings, _MOST_ON_ITS_PAGE)
    ]
    return Listing(["Finding", "", "Details"], rows, words=range(3))


def _first(findings: Sequence[Finding], most: int) -> Iterator[Finding]:
    """So many of each kind, and a count of the others."""
    for kind in _URGENCY:
        own = [each for each in findings if each.kind == kind]
        yield from own[:most]
        if len(own) > most:
            yield Finding(kind, f"And {len(own) - most:,} more.")


def _kind(finding: Finding) -> Cell:
    return Cell(finding.kind, tone="bad" if finding.kind in _URGENCY[:2] else "warning")
