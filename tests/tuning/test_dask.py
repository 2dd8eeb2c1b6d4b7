"""Tuning on a Dask cluster of two worker processes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from polars.testing import assert_frame_equal
from sklearn.ensemble import RandomForestClassifier

import frametune as ft
from tests.tuning.tables import Constant, classes, note, notes, numbers, tune, wait_until

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def on_cluster(model, data, **options):
    with joblib.parallel_config(backend="dask"):
        return tune(model, data, n_jobs=-1, **options)


class Arrival:
    """Notes each process that unpickles it."""

    def __init__(self, log):
        self.log = log

    def __deepcopy__(self, memo):
        return self

    def __setstate__(self, state):
        self.log = state["log"]
        note(self.log, os.getpid())


class KillsItsWorker(Constant):
    def fit(self, X, y):
        if self.level == 1 and len(y) == 60:
            os._exit(1)
        return self


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (RandomForestClassifier(), {"grid": {"n_estimators": [2, 4], "max_depth": [1, 3]}, "search": "race"}),
        (ft.LogisticReg(), {"grid": {"penalty": [0.01, 0.1]}}),
    ],
)
def test_results_equal_the_local_ones(client, model, options):
    with distributed.get_task_stream(client) as stream:
        remote = on_cluster(model, classes(), **options)
    local = tune(model, classes(), **options)
    assert len(stream.data) >= 4
    assert_frame_equal(remote.fold_metrics(), local.fold_metrics(), abs_tol=1e-12, rel_tol=0)
    assert_frame_equal(remote.predictions("all"), local.predictions("all"), abs_tol=1e-12, rel_tol=0)
    assert not any(
        "frametune" in name
        for names in client.run(lambda dask_worker: list(dask_worker.plugins)).values()
        for name in names
    )


def test_data_goes_to_each_worker_once_and_losing_one_loses_nothing(client, tmp_path):
    log, gate, arrivals = (str(tmp_path / name) for name in ["log", "gate", "arrivals"])
    note(gate, "closed")
    # The model travels in one parcel with the data, so its arrivals are the data's.
    model = Constant(log=log, gate=gate, stall_from=3, anything=Arrival(arrivals))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(on_cluster, model, numbers(), grid={"level": range(6)}, db=tmp_path / "r.duckdb")
        try:
            wait_until(lambda: len(notes(f"{gate}.waiting")) == 2 or running.done())
            victim = int(notes(f"{gate}.waiting")[0])
            assert victim in client.run(os.getpid).values()
            os.kill(victim, signal.SIGKILL)
        finally:
            os.remove(gate)
        run = running.result(120)

    assert_frame_equal(run.fold_metrics(), tune(Constant(), numbers(), grid={"level": range(6)}).fold_metrics())
    assert run.predictions("all").height == 6 * 120
    fitted_in = {line.split()[1] for line in notes(log)} | {str(victim)}
    assert str(os.getpid()) not in fitted_in
    assert sorted(notes(arrivals)) == sorted(fitted_in)


def test_a_fit_that_kills_its_workers_fails_alone(client):
    client.wait_for_workers(2)
    client.cluster.scheduler.allowed_failures = 0
    with pytest.warns(ft.FrametuneWarning, match="KilledWorker"):
        run = on_cluster(KillsItsWorker(), numbers(121, folds=2), grid={"level": range(1, 7)}, metrics="mae")
    assert run.failures().select("level", "fold").row(0) == (1, 1)
    assert run.best() == {"level": 5}
