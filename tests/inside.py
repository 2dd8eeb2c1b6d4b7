"""What tests of the public interface need from inside the package: the list of metrics, and smaller limits."""

from frametune.metrics.catalogue import CATALOGUE, Entry, Family

__all__ = ["CATALOGUE", "LIMITS", "Entry", "Family", "metrics_of"]

LIMITS = {
    "held_rows": "sources.batches.HELD_ROWS",
    "part_rows": "sources.batches.PART_ROWS",
    "batch_rows": "sources.batches._BATCH_ROWS",
    "run_rows": "engine.runs.RUN_ROWS",
    "stretch_rows": "engine.limits._STRETCH_ROWS",
    "result_rows": "engine.limits.MOST_RESULT_ROWS",
    "spark_group_rows": "engine.limits.MOST_WHOLE_GROUP_ROWS",
    "spark_curve_points": "engine.thinning.MOST_POINTS",
    "spark_part_rows": "sources.spark.rows.PART_ROWS",
    "spark_fan_in": "sources.spark.rows.FAN_IN",
    "resampled_rows": "uncertainty.settings.MOST_HELD_ROWS",
    "large_group_rows": "uncertainty.resampling.LARGE_ROWS",
    "resampled_groups": "uncertainty.settings.MOST_GROUPS",
    "resampled_classes": "uncertainty.settings.MOST_CLASSES",
    "resampled_cells": "uncertainty.sample._CELLS",
    "draws_at_once": "uncertainty.draws._AT_ONCE",
    "values_at_once": "uncertainty.intervals._AT_ONCE",
    "slices": "uncertainty.search.MOST_SLICES",
    "recorded_lines": "monitoring.grids.MOST_LINES",
    "recorded_buckets": "monitoring.summaries.MOST_BUCKETS",
    "uncondensed_buckets": "store.rollups._FEW_BUCKETS",
    "rows_condensed_at_once": "pooling.buckets._ROWS_AT_ONCE",
    "buckets_at_once": "pooling.pools._BUCKETS_AT_ONCE",
    "listed_names": "reporting.page._MOST_LISTED",
    "page_bytes": "reporting.page._MOST_BYTES",
}
"""The names that the `shrink` fixture takes."""


def metrics_of(*families: Family) -> list[str]:
    return [name for name, entry in CATALOGUE.items() if entry.family in families]
