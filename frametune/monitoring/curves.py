"""The curves that `record` stores. They come from the passes of one task, so no table is ever collected."""

import math

import polars as pl

from frametune.engine.grids import ThresholdGrid
from frametune.engine.task import TablePlan, TableTask
from frametune.evaluation.curves import calibration
from frametune.monitoring.segments import LINE, Keys


def cuts(plan: TablePlan) -> dict[str, float]:
    """For each metric whose labels were cut from a score, where."""
    found = {entry.name: entry.keywords.get("threshold", plan.task.cut) for entry in plan.of_labels}
    return {name: float(cut) for name, cut in found.items() if cut is not None}


def curves(task: TableTask, keys: Keys, thresholds: set[float]) -> dict[str, pl.DataFrame]:
    """The counts at these thresholds, between the totals at -inf and none at inf, and any calibration."""
    cells = ThresholdGrid(task, sorted({-math.inf, *thresholds})).result(lambda _contest, _groups, cells: cells)
    tp, fp = pl.col("tp"), pl.col("fp")
    counts = keys.select(cells, "threshold", "tp", "fp").with_columns(
        positives=tp.first().over(LINE),
        negatives=fp.first().over(LINE),
        bend=((tp != tp.shift(-1, fill_value=0)) | (fp != fp.shift(-1, fill_value=0))).over(LINE),
    )
    ends = counts.filter(threshold=-math.inf).with_columns(threshold=math.inf, tp=0.0, fp=0.0, bend=True)
    tables = {"counts": pl.concat([counts, ends])}
    if task.has_probabilities:
        tables["calibration"] = keys.select(calibration(task), "bin_start", "predicted", "observed")
    return tables
