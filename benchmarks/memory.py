"""Peak memory on 100M rows from disk, and how time grows from 10M. Each job runs in a process of its own."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

from benchmarks.evaluation import predictions
from benchmarks.harness import Result, rows

RANKING = "metrics=['roc_auc', 'average_precision']"
POINT = "metrics=['f1', 'log_loss'], by='segment'"
GROUPED = "weight='weight', by='segment'"
INTERVALS = "metrics=['roc_auc', 'f1', 'log_loss'], ci=0.95"
CLUSTERED = "weight='weight', cluster=pl.col('id') // 10"
RECORDED = "db=out / 'results.duckdb', name='all'"
JOBS = {
    "point metrics in 1,000 groups": f"ft.evaluate(path, 'y', score='prob', {POINT})",
    "101 thresholds": "ft.threshold_metrics(path, 'y', 'prob')",
    "101 thresholds, weighted, in 1,000 groups": f"ft.threshold_metrics(path, 'y', 'prob', {GROUPED})",
    "AUC and average precision": f"ft.evaluate(path, 'y', score='prob', {RANKING})",
    "the same, balanced classes": f"ft.evaluate(path, 'even', score='prob', {RANKING})",
    "the same, 101 distinct scores": f"ft.evaluate(path, 'y', score='rounded', {RANKING})",
    "the same, sorted scores": f"ft.evaluate(path, 'y', score='id', {RANKING})",
    "the same, weighted, in 1,000 groups": f"ft.evaluate(path, 'y', score='prob', {GROUPED}, {RANKING})",
    "the same, in 10 groups that take turns": f"ft.evaluate(path, 'y', score='prob', by='turn', {RANKING})",
    "the same, from a DuckDB file": f"ft.evaluate(database, 'y', score='prob', {RANKING})",
    "point metrics in 1,000 groups, from a DuckDB file": f"ft.evaluate(database, 'y', score='prob', {POINT})",
    "101 thresholds, from a DuckDB file": "ft.threshold_metrics(database, 'y', 'prob')",
    "intervals for AUC, F1 and log loss": f"ft.evaluate(path, 'y', score='prob', {INTERVALS})",
    "the same, weighted and clustered": f"ft.evaluate(path, 'y', score='prob', {INTERVALS}, {CLUSTERED})",
    "PSI and KS": "ft.drift(path, 'prob', baseline=pl.col('even'))",
    "macro F1, 100 classes": "ft.evaluate(path, 'label', estimate='guess', metrics='f1')",
    "`record`": f"ft.record(path, 'y', score='prob', {RECORDED})",
    "`record`, weighted, in 1,000 groups": f"ft.record(path, 'y', score='prob', {GROUPED}, {RECORDED})",
    "`frametune split --key`": "command('split', str(path), '--key', 'id', '--output', str(out / 'split.parquet'))",
}
TUNING = """
import numpy as np, polars as pl
table = ft.add_folds(pl.read_parquet(path, columns=["prob", "weight", "segment"], n_rows={rows}), k=5)
grid = dict(penalty=np.logspace(-6, 0, {candidates}))
ft.tune(ft.LinearReg(), table, "prob", grid=grid, metrics="rmse", db=out / "results.duckdb")
"""

# VmHWM is this process's own peak; getrusage would start from its parent's.
_SCRIPT = """
import re, sys, time, warnings
from pathlib import Path
import polars as pl, frametune as ft, frametune.evaluation, frametune.cli
warnings.simplefilter("ignore")
path, out = map(Path, sys.argv[1:3])
database = path.with_suffix(".duckdb")

def command(*arguments):
    sys.argv[1:] = arguments
    try:
        frametune.cli.main()
    except SystemExit as end:
        assert not end.code

start = time.perf_counter()
{job}
print(time.perf_counter() - start, re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def write(path: Path, size: int) -> None:
    step = rows(1_000_000)

    def batch(start: int) -> pl.DataFrame:
        return predictions(step, seed=start).select(
            "y",
            "prob",
            "weight",
            "segment",
            id=pl.int_range(start, start + step),
            turn=pl.int_range(step) % 10,
            even=pl.col("amount") + pl.col("y") > 0.1,
            rounded=pl.col("prob").round(2),
            label=pl.col("segment") % 100,
            guess=(pl.col("segment") + pl.col("y")) % 100,
        )

    with pq.ParquetWriter(path, batch(0).to_arrow().schema) as writer:
        for start in range(0, size, step):
            writer.write_table(batch(start).to_arrow())
    with duckdb.connect(path.with_suffix(".duckdb")) as connection:
        connection.read_parquet(str(path)).select("y, prob, segment").create("scores")


def measure(job: str, path: Path) -> tuple[float, float]:
    """Seconds, and peak resident gigabytes."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-c", _SCRIPT.format(job=job), str(path), out]
        seconds, kilobytes = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split()[-2:]
    return float(seconds), int(kilobytes) * 1024 / 1e9


def jobs() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.parquet"), Path(folder, "large.parquet")
        write(small, rows(10_000_000))
        write(large, rows(100_000_000))
        for name, job in JOBS.items():
            (before, _), (seconds, peak) = measure(job, small), measure(job, large)
            growth = seconds / before
            measured = f"{peak:.2f} GB; {growth:.1f} times the time"
            met = peak < 1 and growth <= 12
            yield Result(
                f"100M rows: {name}",
                f"{seconds:.3g} s",
                f"ours on 10M rows {before:.3g} s",
                measured,
                "1 GB; 12 times",
                met,
            )
        yield _saving_predictions(small)


def _saving_predictions(path: Path) -> Result:
    size = rows(1_000_000)
    (_, few), (_, many) = (measure(TUNING.format(rows=size, candidates=count), path) for count in (50, 500))
    return Result(
        f"saving the predictions of 500 candidates for {size:,} rows",
        f"{many:.2f} GB",
        f"ours with 50 candidates {few:.2f} GB",
        f"{many / few:.1f} times the memory",
        "1 GB",
        many < 1,
    )
