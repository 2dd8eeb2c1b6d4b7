"""What `tune` and `demo` print about their runs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

import frametune as ft
from frametune.cli.output import say, show, working
from frametune.errors import FrametuneError

_SHOWN = 5
_RESAMPLES = 300
_BOARD = """
    SELECT run, candidate, params::VARCHAR AS params, metric, mean AS value, std_err, n, rank, main_metric
    FROM ft_leaderboard JOIN (SELECT run, main_metric FROM ft_runs) USING (run)
    WHERE list_contains($runs, run)
    ORDER BY list_position($runs, run), metric <> main_metric, metric, rank NULLS LAST, candidate
"""


def announce(
    runs: list["ft.Run"], db: Path, format: str, *, test: bool, cluster: Sequence[str] = (), **decision: Any
) -> "ft.Fit | None":
    """Print the leaderboards. Only the best run on the folds is tested, so the test plays no part in the choice."""
    from frametune.store import read

    with read(db) as connection:
        board = connection.sql(_BOARD, params={"runs": [run.name for run in runs]}).pl()
    leaders = board.filter(pl.col("metric") == pl.col("main_metric"))
    firsts = leaders.group_by("run", maintain_order=True).first()
    losses = pl.concat(run._results.losses().with_columns(run=pl.lit(run.name)) for run in runs)
    firsts = firsts.join(losses, on=["run", "metric", "candidate"], how="left", maintain_order="left")
    best = firsts.sort("loss", nulls_last=True, maintain_order=True).row(0, named=True)
    by_name = {run.name: run for run in runs}
    fit = by_name[best["run"]].last_fit(**decision) if test else None

    if format != "table":
        parts = [board.drop("main_metric").with_columns(rows=pl.lit("folds"))]
        if fit:
            chosen = {name: pl.lit(best[name]) for name in ("run", "candidate", "params")}
            parts.append(fit.metrics.select("metric", "value", "n", **chosen, rows=pl.lit("test")))
        show(pl.concat(parts, how="diagonal_relaxed").select("rows", pl.exclude("rows")), format)
        return fit
    for (name,), rows in leaders.group_by("run", maintain_order=True):
        top = rows.head(_SHOWN).select(
            "rank",
            pl.col("params").map_elements(_readable, pl.String),
            pl.col("value").alias(rows["metric"][0]),
            "std_err",
        )
        show(top, title=f"{name}: the best {top.height} of {rows.height} candidates, on the folds")
        if rows.height > 1:
            _show_corrected(by_name[name], rows["metric"][0], cluster)
    if len(runs) > 1:
        differences = ft.compare_runs(runs, metrics=[best["metric"]]).drop("value", "baseline_value", "n")
        show(differences, title="Each model's best candidate against the first model's, fold by fold")
    if fit:
        calibrated = ", calibrated" if fit.calibration else ""
        cut = "" if fit.threshold is None else f", cut at {fit.threshold:.4g}"
        show(fit.metrics, title=f"{best['run']} with {_readable(best['params'])}{calibrated}{cut}, on the test rows")
    return fit


def _show_corrected(run: "ft.Run", metric: str, cluster: Sequence[str]) -> None:
    try:
        with working("Resampling"):
            corrected = run.corrected(metric, cluster=cluster, resamples=_RESAMPLES)
    except FrametuneError as error:
        say(f"The best score is flattered by having been chosen. {str(error).partition('. ')[0]}.")
    else:
        show(corrected, title=f"{run.name}: the best score, corrected for having been chosen")


def _readable(params: str) -> str:
    return ", ".join(f"{name.removeprefix('model__')}={value}" for name, value in json.loads(params).items())
