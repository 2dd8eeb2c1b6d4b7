"""demo: the whole workflow on two real tables and a simulated one, offline."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

import frametune as ft
from frametune.cli.leaderboard import announce
from frametune.cli.output import say, working
from frametune.cli.simulated import nightly_scores

_DB, _PAGE = Path("frametune-demo.duckdb"), Path("frametune-demo.html")
_MONITORED = "churn-simulated"
_QUERY = "SELECT run, params, metric, mean FROM ft_leaderboard WHERE rank = 1 ORDER BY run, metric"


def demo() -> None:
    """Tune, test and report on two small real tables, and monitor a simulated model.

    Writes frametune-demo.duckdb and frametune-demo.html in the current folder.
    """
    from frametune.tuning.presets import demo_tables, preset

    diabetes, cancer = demo_tables()
    saving: dict[str, Any] = {"db": _DB, "if_exists": "replace", "n_jobs": 1}

    say("Diabetes: how far will the disease progress? Ridge (mixture 0) against LASSO (mixture 1).")
    diabetes = ft.add_folds(ft.add_split(diabetes, strata="progression", seed=1), strata="progression", seed=1)
    grid: dict[str, list[Any]] = {"penalty": [0.001, 0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0], "mixture": [0, 1]}
    run = ft.tune(ft.LinearReg(), diabetes, "progression", grid=grid, name="diabetes-linear", **saving)
    announce([run], _DB, "table", test=True)

    say("\nBreast cancer: is the tumour malignant? Logistic regression against naive Bayes, on the same folds.")
    cancer = ft.add_folds(ft.add_split(cancer, strata="diagnosis", seed=1), strata="diagnosis", seed=1)
    runs = []
    for model in ("naive_bayes", "logistic"):
        estimator, grid = preset(model, classification=True)
        name = f"cancer-{model}"
        runs.append(
            ft.tune(
                estimator, cancer, "diagnosis", grid=grid, positive="malignant", keep="mean_radius", name=name, **saving
            )
        )
    announce(runs, _DB, "table", test=True)

    say("\nMonitoring, on simulated data: a churn model is recorded by region for 120 days. Has it got worse?")
    with working("Recording"):
        daily: dict[str, Any] = {"by": "region", "time": "day", "every": "1d", "if_exists": "replace"}
        ft.record(nightly_scores(date.today()), "churn", score="prob", db=_DB, name=_MONITORED, **daily)
        findings = ft.load_record(_DB, _MONITORED).check(max_age="2d")
    print(*findings["message"], sep="\n")

    with working("Writing the report"):
        size = pl.when(pl.col("mean_radius") < 14).then(pl.lit("small")).otherwise(pl.lit("large")).alias("size")
        ft.record(
            runs[-1].predictions().with_columns(size),
            "diagnosis",
            score="score",
            positive="malignant",
            by="size",
            db=_DB,
            name="cancer-out-of-fold",
            if_exists="replace",
        )
        ft.report(_DB, _PAGE)
    print(f"\nOpen {_PAGE} in a browser. The same results are tables in {_DB}. Try:")
    print(f'\n  {_command()} sql --db {_DB} "{_QUERY}"')


def _command() -> str:
    """What starts this copy of frametune in the user's shell. After `make demo`, it is not on the PATH."""
    own, found = shutil.which("frametune", path=sysconfig.get_path("scripts")), shutil.which("frametune")
    if own and found and os.path.samefile(own, found):
        return "frametune"
    if own is None:
        words = [sys.executable, "-m", "frametune"]
    else:
        words = [os.path.relpath(own) if Path.cwd() in Path(own).parent.parents else own]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
