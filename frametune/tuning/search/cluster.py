"""Runs batches of fits on the Dask cluster of joblib's active backend.

It talks to the backend's client itself. joblib would scatter the data to one worker, with which it can be
lost, and waits for ever on a task that keeps killing its worker.
"""

import pickle
import threading
import uuid
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import cloudpickle
from distributed import KilledWorker, WorkerPlugin, as_completed, get_worker
from sklearn import config_context, get_config

from frametune.tuning.search.job import Batch, Job, Outcome, Runner, failures

_opening = threading.Lock()


class _Shipment(WorkerPlugin):
    """The scheduler gives a plugin to every worker once, also to those that join or restart later."""

    def __init__(self, pickled_job: bytes) -> None:
        self.name = f"frametune-{uuid.uuid4().hex}"
        self.content: bytes | Job = pickled_job
        self.config = get_config()

    def run(self, batch: Batch) -> list[Outcome]:
        with _opening:
            job: Job = pickle.loads(self.content) if isinstance(self.content, bytes) else self.content
            self.content = job
        with config_context(**self.config):
            return list(job.run(batch))


def _fit(shipment: str, pickled_batch: bytes) -> list[Outcome]:
    plugin = get_worker().plugins[shipment]
    assert isinstance(plugin, _Shipment)
    return plugin.run(pickle.loads(pickled_batch))


@contextmanager
def on_cluster(client: Any, options: Mapping[str, Any], pickled_job: bytes) -> Iterator[Runner]:
    shipment = _Shipment(pickled_job)
    running: dict[Any, Batch] = {}

    def run(batches: Sequence[Batch]) -> Generator[Outcome]:
        waiting = deque(batches)
        finished: Any = as_completed(loop=client.loop)  # type: ignore[no-untyped-call]

        def top_up() -> None:
            # Two for each thread keep the cluster busy, and no more results wait in its memory than that.
            room = 2 * max(sum(client.nthreads().values()), 1)
            while waiting and len(running) < room:
                batch = waiting.popleft()
                # Pickled here, since Dask would look inside the parameters for tasks of its own.
                future = client.submit(_fit, shipment.name, cloudpickle.dumps(batch), **{**options, "pure": False})
                running[future] = batch
                finished.add(future)

        top_up()
        for future in finished:
            try:
                outcomes = future.result()
            except KilledWorker as error:
                outcomes = failures(running[future].candidates, running[future].at, error)
            del running[future]
            future.release()
            top_up()
            yield from outcomes

    client.register_plugin(shipment)
    try:
        yield run
    finally:
        if client.status == "running":
            client.cancel(list(running))
            client.unregister_worker_plugin(shipment.name)
