"""Small runs written straight to the store, and other programs that use the file."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from frametune.store import HeldOut, RunInfo, open_store, read, write_run

ROOT = Path(__file__).parents[2]
VIEWS = re.findall(r"(?m)^\| `(ft_\w+)` \|", (ROOT / "docs" / "results-file.md").read_text(encoding="utf-8"))
"""As the manual lists them."""
FOLDS = [(1, 1), (1, 2)]
TRUTH = np.array([1.0, 2.0, 4.0, 8.0])


def start(writer, *, replace=False, metrics=None):
    writer.start(RunInfo("Model()", "y", "regression", metrics or {"mae": "lower"}, ["c"], FOLDS), replace=replace)
    writer.save_rows(pl.DataFrame({"y": TRUTH}), row=range(4), truth=TRUTH)


def add_candidate(writer, number):
    """Candidate c is off by c * fold, so its mean MAE is 1.5 c."""
    writer.add_candidates({number: json.dumps({"c": number})})
    for repeat, fold in FOLDS:
        rows = [2 * fold - 2, 2 * fold - 1]
        predictions = HeldOut(rows, TRUTH[rows] + number * fold)
        writer.add_fit(number, repeat, fold, seconds=0.1, metrics={"mae": number * fold}, predictions=predictions)


def save_run(db, name="run", candidates=(1, 2), *, replace=False):
    with write_run(open_store(db), name) as writer:
        start(writer, replace=replace)
        for number in candidates:
            add_candidate(writer, number)


def seen(db, sql):
    """What frametune reads, pending batches included."""
    with read(db) as connection:
        return connection.execute(sql).fetchall()


def in_file(db, sql):
    """What a SQL client reads."""
    with duckdb.connect(db, read_only=True) as connection:
        return connection.execute(sql).fetchall()


@contextmanager
def program(code, *arguments):
    """Run Python code in another process, and kill it at the end of the block if it is still there."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def dashboard(db, *, read_only=True, sql="SELECT 1"):
    code = (
        f"import duckdb, sys; connection = duckdb.connect(sys.argv[1], read_only={read_only});"
        "connection.execute(sys.argv[2]); print('open', flush=True); input(); connection.close()"
    )
    with program(code, db, sql) as process:
        assert process.stdout.readline() == "open\n"
        yield
        process.communicate("\n")
