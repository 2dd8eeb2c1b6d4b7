"""Runs batches of fits in this process, on joblib's workers or on a Dask cluster."""

import os
import pickle
import signal
import threading
import uuid
from collections import Counter
from collections.abc import Generator, Iterator, Sequence, Set
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import cloudpickle
import joblib
import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils.parallel import Parallel, delayed

from frametune.errors import FrametuneError
from frametune.tuning.models.fitter import has_preprocessing
from frametune.tuning.search.job import Batch, Job, Outcome, Runner

_VALUES_IN_FLIGHT = 30_000_000
"""About how many predictions or preprocessed cells may wait in memory, if there is a choice."""


@contextmanager
def start_workers(job: Job, n_jobs: int | None, batches: int) -> Iterator[Runner]:
    """A function that gives the outcomes of some batches as they finish. `batches` is how many are in sight."""
    backend, _ = joblib.parallel.get_active_backend()
    if n_jobs != 1 and type(backend).__name__ == "DaskDistributedBackend":
        from frametune.tuning.search.cluster import on_cluster

        job.threads = 1
        with on_cluster(backend.client, backend.submit_kwargs, pack(job).tobytes()) as run:
            yield lambda some: run(_bounded(job, some))
        return
    workers = min(most_workers(job, n_jobs), batches)
    if workers <= 1:
        yield lambda some: (outcome for batch in some for outcome in job.run(batch))
        return
    job.threads = max(joblib.cpu_count() // workers, 1)
    worker = _Worker(_Parcel(pack(job)), job.threads, os.getpid())
    try:
        yield partial(_on_workers, job, worker, workers)
    except BrokenExecutor as error:
        raise FrametuneError(
            "A worker process died, most often from running out of memory. With db=, finished fits are saved "
            "and the same call continues the run. Try it with a smaller n_jobs."
        ) from error
    finally:
        _opened.clear()


def most_workers(job: Job, n_jobs: int | None) -> int:
    return 1 if job.route.in_process else max(int(joblib.effective_n_jobs(n_jobs)), 1)


def enough_for(workers: int, folds: int) -> int:
    """The fewest candidates whose fits leave the workers idle for at most a tenth of a round.

    >>> enough_for(1, 5), enough_for(2, 5), enough_for(16, 5), enough_for(4, 1)
    (1, 2, 3, 4)
    """
    return next(count for count in range(1, workers + 1) if -count * folds % workers <= count * folds / 9)


def pack(value: object) -> NDArray[np.uint8]:
    try:
        return np.frombuffer(cloudpickle.dumps(value), np.uint8)
    except (pickle.PicklingError, TypeError) as error:
        raise FrametuneError(f"The model cannot be sent to other processes ({error}). Use n_jobs=1.") from error


@dataclass(frozen=True)
class _Parcel:
    """A pickle as an array, which joblib maps into its workers' memory rather than sending with each task."""

    content: NDArray[np.uint8]
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def open(self, slot: str) -> Any:
        """The value, unpickled once in each process for as long as it is the latest in its slot."""
        with _opening:
            if slot not in _opened or _opened[slot][0] != self.token:
                _opened.pop(slot, None)
                _opened[slot] = self.token, pickle.loads(self.content.data)
            return _opened[slot][1]


_opened: dict[str, tuple[str, Any]] = {}
_opening = threading.Lock()


def _on_workers(job: Job, worker: "_Worker", workers: int, batches: Sequence[Batch]) -> Generator[Outcome]:
    # Batches go one at a time: grouped ones would hold finished fits back from the results file.
    parallel = partial(Parallel, workers, batch_size=1)
    batches = _bounded(job, batches)
    uses = Counter(batch.rows_key for batch in batches if has_preprocessing(job.model))
    reused = {key for key, count in uses.items() if count > 1}
    prepared: dict[object, _Parcel | None] = {}
    for wave in _waves(job, batches, reused, workers):
        shared = {batch.rows_key: batch for batch in wave if batch.rows_key in reused}
        prepared = {key: rows for key, rows in prepared.items() if key in shared}
        if new := [key for key in shared if key not in prepared]:
            prepared |= zip(new, parallel()(delayed(worker.prepare)(shared[key]) for key in new), strict=True)
        tasks = (delayed(worker.run)(batch, prepared.get(batch.rows_key)) for batch in wave)
        for outcomes in parallel(return_as="generator_unordered")(tasks):
            yield from outcomes


@dataclass(frozen=True)
class _Worker:
    """The part that runs in a worker."""

    job: _Parcel
    threads: int
    caller: int

    def prepare(self, batch: Batch) -> _Parcel | None:
        rows = self._job().prepare(batch)
        with suppress(FrametuneError):  # Rows that cannot travel are prepared again where they are needed.
            return None if rows is None else _Parcel(pack(rows))
        return None

    def run(self, batch: Batch, rows: _Parcel | None) -> list[Outcome]:
        return list(self._job().run(batch, rows.open("rows") if rows else None))

    def _job(self) -> Job:
        if os.getpid() != self.caller and threading.current_thread() is threading.main_thread():
            # joblib limits the threads of BLAS and OpenMP, but not those of Polars.
            os.environ["POLARS_MAX_THREADS"] = str(self.threads)
            pl.Config.reload_env_vars()
            # Ctrl-C reaches the workers too. The caller stops them; on their own they would take the next fit.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        job: Job = self.job.open("job")
        return job


def _values_per_fit(job: Job) -> float:
    rows = len(job.training.truth) * len(job.resampling.labels) / len(job.resampling.ids)
    return rows * (1 + len(job.target.score_columns)) * job.save_predictions


def _bounded(job: Job, batches: Sequence[Batch]) -> list[Batch]:
    """A worker returns a batch's predictions all at once, so batches with too many are cut up."""
    most = max(int(_VALUES_IN_FLIGHT / max(_values_per_fit(job), 1)), 8)
    parts = []
    for batch in batches:
        members = list(batch.candidates.items())
        parts += [batch._replace(candidates=dict(members[at : at + most])) for at in range(0, len(members), most)]
    return parts


def _waves(job: Job, batches: Sequence[Batch], reused: Set[object], workers: int) -> Iterator[list[Batch]]:
    """joblib does not wait for results to be saved, so it is given no more at once than memory can hold."""
    most_folds = max(_VALUES_IN_FLIGHT // int(np.prod(job.training.features.frame.shape)), workers)
    wave: list[Batch] = []
    fits, shared = 0, set[object]()
    for batch in batches:
        key = {batch.rows_key} if batch.rows_key in reused else set()
        too_many_predictions = fits * _values_per_fit(job) > _VALUES_IN_FLIGHT and len(wave) >= 8 * workers
        if too_many_predictions or len(shared) + len(key - shared) > most_folds:
            yield wave
            wave, fits, shared = [], 0, set()
        wave.append(batch)
        fits += len(batch.candidates)
        shared |= key
    yield wave
