"""Metrics from stored predictions, with no refit."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TypeAlias

import polars as pl

from frametune.errors import FrametuneError, listing, warn
from frametune.store import StoredRun
from frametune.tuning.problem.dataset import pick
from frametune.tuning.problem.scoring import Scorer, explain

KEY = ["candidate", "repeat", "fold"]
_VALUES_AT_ONCE = 1_000_000

Key: TypeAlias = tuple[int, int, int]
Rescored: TypeAlias = dict[Key, dict[str, float | None]]


def lacking(stored: StoredRun, names: Sequence[str]) -> pl.DataFrame:
    """The fits that worked but were not scored on all of these metrics."""
    counts = stored.fold_metrics.filter(pl.col("metric").is_in(names)).group_by(KEY).len()
    return stored.worked.join(counts.filter(len=len(set(names))), on=KEY, how="anti")


def rescore(stored: StoredRun, scorer: Scorer, fits: pl.DataFrame, data: pl.DataFrame | None) -> Rescored:
    """The metrics of these fits. `data` is the run's table, if at hand.

    A metric that refuses a fit's predictions is null there, so that one candidate does not block the others.
    """
    scored: Rescored = {}
    refused: dict[str, dict[Key, str]] = {entry.name: {} for entry in scorer.entries}
    one_by_one = cache(scorer.one_by_one)
    for key, rows, others in fold_predictions(stored, scorer, fits, data):
        try:
            scored[key] = scorer(rows, others)
        except pl.exceptions.PolarsError:
            scored[key] = dict.fromkeys(scorer.names)
            for name, alone in one_by_one().items():
                try:
                    scored[key] |= alone(rows, others)
                except pl.exceptions.PolarsError as error:
                    refused[name][key] = explain(error)
    for name, causes in refused.items():
        if causes:
            _report_refusals(stored, name, causes, tried=len(scored))
    return scored


def _report_refusals(stored: StoredRun, name: str, causes: Mapping[Key, str], *, tried: int) -> None:
    """An error if the metric has no value on any fit of the run, and otherwise a warning."""
    cause = next(iter(causes.values()))
    if len(causes) == tried and not stored.fold_metrics.filter(metric=name)["value"].count():
        raise FrametuneError(f"The stored predictions cannot be scored on {name}. {cause}")
    candidates = listing(sorted({candidate for candidate, _, _ in causes}))
    warn(f"{name} refuses predictions of candidate {candidates}, which therefore cannot win by it. {cause}")


def fold_predictions(
    stored: StoredRun, scorer: Scorer, fits: pl.DataFrame, data: pl.DataFrame | None
) -> Iterator[tuple[Key, pl.DataFrame, pl.DataFrame]]:
    """Each fit's predictions and the scorer's other columns, read a few candidates at a time."""
    wanted = set(fits.select(KEY).iter_rows())
    waiting, count = sorted({candidate for candidate, _, _ in wanted}), 1
    others = _other_columns(stored, scorer, data) if wanted and scorer.other_columns else None
    while waiting:
        predictions, waiting = stored.predictions(waiting[:count]), waiting[count:]
        for key, rows in predictions.group_by(KEY, maintain_order=True):
            if key in wanted:
                beside = pl.DataFrame() if others is None else others[1][others[0].search_sorted(rows["row"])]
                yield (key[0], key[1], key[2]), rows, beside
        size = predictions.height * max(predictions.width - 6, 1)
        count = max(min(count * _VALUES_AT_ONCE // max(size, 1), 64 * count), 1)


def _other_columns(stored: StoredRun, scorer: Scorer, data: pl.DataFrame | None) -> tuple[pl.Series, pl.DataFrame]:
    """Ascending row numbers, and the columns that the metrics read at those rows."""
    source = stored.kept() if data is None else data
    assert source is not None, "rows are stored with the predictions"
    for name in scorer.other_columns:
        if name not in source.columns:
            raise FrametuneError(f"A metric reads the column {name!r}, which the run does not have. See keep=.")
    rows = source["row"] if data is None else pl.int_range(data.height, eager=True)
    return rows, pick(source, scorer.other_columns)
