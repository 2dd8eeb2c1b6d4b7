"""Saving a tuning run while it goes on."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from frametune.errors import FrametuneError
from frametune.store import runs
from frametune.store.database import Store, check_name
from frametune.store.runs import FIT_KEY, RunInfo, StoredRun

_SAVE_EVERY, _MERGE_EVERY = 1.0, 15.0
_MOST_BUFFERED_VALUES = 2_000_000
_KEPT_ROWS_PER_PART = 250_000
_SCHEMAS: dict[str, dict[str, Any]] = {
    "fits": {**FIT_KEY, "error": pl.String, "seconds": pl.Float64, "has_predictions": pl.Boolean, "rounds": pl.Int32},
    "fold_metrics": {**FIT_KEY, "metric": pl.String, "value": pl.Float64},
}


@dataclass(frozen=True)
class HeldOut:
    """One fit's predictions for the rows that it did not see."""

    row: ArrayLike
    estimate: ArrayLike
    """Numbers, or positions in the run's labels."""
    score: ArrayLike | None = None
    """One score in a binary task; in a multiclass task, a column per label."""


class RunWriter:
    """Collects results and saves them about once a second, also while a long fit is going on."""

    def __init__(self, store: Store, name: str, stored: StoredRun | None) -> None:
        self._store, self._name = store, name
        self.stored = stored
        """What the store held under this name when the writer opened."""
        self._info: RunInfo | None = None
        self._created_at = runs.now()
        self._params: dict[int, str] = {}
        self._predicted: set[tuple[int, ...]] = set()
        self._frames: dict[str, pl.DataFrame] = {}
        self._candidates: dict[int, bool] = {}
        self._fits: dict[tuple[int, int, int], tuple[str | None, float, int | None, Mapping[str, float | None]]] = {}
        self._predictions: dict[tuple[int, int, int], HeldOut] = {}
        self._buffered_values = 0
        self._failed = False
        self._hurried_at = -math.inf
        self._lock = threading.RLock()

    def start(self, info: RunInfo, *, replace: bool = False) -> None:
        """Call first. Continues the stored run under this description, or with `replace` erases it."""
        with self._lock:
            self._info = info
            if self.stored and not replace:
                self._created_at = self.stored.created_at
                self._params = dict(self.stored.candidates.select("candidate", "params").iter_rows())
                self._predicted = set(self.stored.fits.filter("has_predictions").select(*FIT_KEY).iter_rows())
            elif self.stored:
                self._frames["erased_runs"] = pl.DataFrame({"run": [self._name]})
            self._frames["runs"] = runs.head_row(info, "running", self._created_at)
            self._frames["metrics"] = runs.direction_rows(info.metrics)
            if info.labels is not None:
                self._frames["labels"] = runs.label_rows(info.labels)

    def save_rows(
        self, kept: pl.DataFrame, *, row: ArrayLike, truth: ArrayLike, weight: ArrayLike | None = None
    ) -> None:
        """Store what all predictions for a row share, in place of any earlier such rows.

        `truth` holds numbers, or positions in the labels. `kept` is any frame; `StoredRun.kept` returns it.
        """
        if objects := [name for name, dtype in kept.schema.items() if dtype == pl.Object]:
            raise FrametuneError(f"Column {objects[0]!r} holds Python objects, which cannot be stored. Drop it.")
        truths = pl.DataFrame({"row": np.asarray(row, np.int64), "truth": np.asarray(truth, np.float64)})
        if weight is not None:
            truths = truths.with_columns(weight=np.asarray(weight, np.float64))
        parts = [runs.as_parquet(part) for part in list(kept.iter_slices(_KEPT_ROWS_PER_PART)) or [kept]]
        with self._lock:
            self._frames |= {
                "truths": truths,
                "kept": pl.DataFrame({"part": range(len(parts)), "parquet": parts}),
            }

    def add_candidates(self, params: Mapping[int, str], info: RunInfo | None = None) -> None:
        """Candidates by number, each with its parameters as a JSON object. Adding one again undoes a drop.

        `info` is the run's description with them in it, which is saved in the same batch.
        """
        with self._lock:
            if info:
                self._info, self._frames["runs"] = info, runs.head_row(info, "running", self._created_at)
            self._params |= params
            self._candidates |= dict.fromkeys(params, False)

    def drop(self, candidates: Iterable[int]) -> None:
        """Mark the candidates that racing gave up on."""
        with self._lock:
            self._candidates |= dict.fromkeys(candidates, True)

    def add_fit(
        self,
        candidate: int,
        repeat: int,
        fold: int,
        *,
        seconds: float,
        metrics: Mapping[str, float | None] | None = None,
        predictions: HeldOut | None = None,
        error: str | None = None,
        rounds: int | None = None,
    ) -> None:
        """One finished fit, or with `error` a failed one. The arrays must not be changed afterwards.

        A fit that is added again replaces its earlier outcome and metrics, but keeps its first predictions.
        """
        assert self._info, "start() comes first"
        key = (candidate, repeat, fold)
        values = dict.fromkeys(self._info.metrics) if metrics is None else metrics
        with self._lock:
            self._fits[key] = (error, seconds, rounds, values)
            if predictions is not None and key not in self._predicted:
                self._predictions[key] = predictions
                self._predicted.add(key)
                self._buffered_values += np.size(predictions.row if predictions.score is None else predictions.score)
            # A long fit is saved at once: the next may hold the GIL and keep the saving thread from its turn.
            hurry = seconds >= _SAVE_EVERY and time.monotonic() - self._hurried_at >= _SAVE_EVERY
            if hurry:
                self._hurried_at = time.monotonic()
            if hurry or self._failed or self._buffered_values > _MOST_BUFFERED_VALUES:
                self.save()

    def save(self) -> None:
        """Save now. If that fails, everything is kept for the next attempt."""
        with self._lock:
            self._failed = True
            if batch := self._batch():
                self._store.write({name: rows.with_columns(run=pl.lit(self._name)) for name, rows in batch.items()})
            self._frames, self._candidates, self._fits, self._predictions = {}, {}, {}, {}
            self._buffered_values, self._failed = 0, False

    def close(self, status: str) -> None:
        if self._info:
            self._frames["runs"] = runs.head_row(self._info, status, self._created_at)
            self.save()
            self._store.finish()

    def _batch(self) -> dict[str, pl.DataFrame]:
        batch, rows = dict(self._frames), defaultdict[str, list[tuple[Any, ...]]](list)
        if self._candidates:
            candidates = [(number, self._params[number], dropped) for number, dropped in self._candidates.items()]
            schema = {"candidate": pl.Int32, "params": pl.String, "dropped": pl.Boolean}
            batch["candidates"] = pl.DataFrame(candidates, schema, orient="row")
        for key, (error, seconds, rounds, metrics) in self._fits.items():
            rows["fits"].append((*key, error, seconds, key in self._predicted, rounds))
            for metric, value in metrics.items():
                rows["fold_metrics"].append((*key, metric, None if value is None or math.isnan(value) else value))
        batch |= {table: pl.DataFrame(rows[table], _SCHEMAS[table], orient="row") for table in rows}
        if self._predictions:
            frames = [_prediction_rows(key, predictions) for key, predictions in self._predictions.items()]
            batch["predictions"] = pl.concat(frames, how="diagonal")
        return batch


@contextmanager
def write_run(store: Store, name: str) -> Iterator[RunWriter]:
    """The only writer of this run until the block ends; a second one is refused.

    However the block ends, what was added is saved, and the status becomes "finished", "interrupted"
    (Ctrl-C) or "failed". A killed run stays "running".
    """
    check_name(name)
    with store.claim(f"the run {name!r}", wait=1.0):
        is_new = store.prepare()
        writer, status = RunWriter(store, name, None if is_new else runs.find_run(store, name)), "failed"
        try:
            with _repeating(writer.save, _SAVE_EVERY), _repeating(store.merge, _MERGE_EVERY):
                yield writer
            status = "finished"
        except KeyboardInterrupt:
            status = "interrupted"
            raise
        finally:
            writer.close(status)


@contextmanager
def _repeating(action: Callable[[], object], seconds: float) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            with suppress(Exception):  # The main thread makes the same attempt next, and reports it.
                action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _prediction_rows(key: tuple[int, int, int], predictions: HeldOut) -> pl.DataFrame:
    row = np.asarray(predictions.row, np.int64)
    columns: dict[str, Any] = {
        name: np.full(len(row), value, np.int32) for name, value in zip(FIT_KEY, key, strict=True)
    }
    columns |= {"row": row, "estimate": np.asarray(predictions.estimate, np.float64)}
    if predictions.score is not None:
        score = np.asarray(predictions.score, np.float64)
        columns |= {"score": score} if score.ndim == 1 else {"scores": pl.Series(score).arr.to_list()}
    return pl.DataFrame(columns)
