"""Runs the benchmarks and prints their table in Markdown: `python -m benchmarks [topic ...]`."""

import importlib
import os
import platform
import sys
import warnings
from importlib.metadata import version

TOPICS = [
    "evaluation",
    "calibration",
    "sql",
    "folds",
    "bootstrap",
    "drift",
    "linear",
    "tuning",
    "search",
    "records",
    "memory",
    "spark",
]
PACKAGES = ["polars", "duckdb", "numpy", "scikit-learn", "polars-ds", "rapidstats", "scors", "pyspark"]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"Python {platform.python_version()} on {os.cpu_count()} cores;", end=" ")
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES))
    print("\n| job | frametune | peers | measured |\n|---|---|---|---|")
    short = []
    for topic in sys.argv[1:] or TOPICS:
        for row in importlib.import_module(f"benchmarks.{topic}").jobs():
            print(f"| {row.job} | {row.ours} | {row.peers} | {row.measured} |", flush=True)
            short += [] if row.met else [f"{row.job}: {row.measured}, where {row.goal} is expected"]
    print("", *short, sep="\n", file=sys.stderr)
