"""Dashboards, rival writers, kills and full disks, with real processes."""

import sys
import time
from contextlib import ExitStack

import duckdb
import pytest

import frametune as ft
from frametune.store import open_store, pending, read_run, write_run
from tests.store.helpers import dashboard, in_file, program, save_run, seen

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX locks, signals and limits")

WRITER = """
import sys, warnings
from frametune.store import open_store, write_run
from tests.store.helpers import add_candidate, start
warnings.simplefilter("ignore")
store = open_store(sys.argv[1])
"""
COUNTS = "SELECT run, count(DISTINCT candidate), count(*) FROM ft_predictions GROUP BY run ORDER BY run"


@pytest.mark.parametrize("read_only", [True, False])
def test_a_dashboard_blocks_neither_saving_nor_loading(db, read_only):
    save_run(db, "before")
    with dashboard(db, read_only=read_only, sql="SELECT 1" if read_only else "CREATE TABLE mine AS SELECT 7"):
        with pytest.warns(ft.FrametuneWarning, match="open elsewhere"):
            save_run(db, "during")
        assert seen(db, COUNTS) == [("before", 2, 8), ("during", 2, 8)]
    assert read_run(open_store(db), "during").status == "finished"
    assert in_file(db, COUNTS) == [("before", 2, 8), ("during", 2, 8)]
    assert read_only or in_file(db, "FROM mine") == [(7,)]


@pytest.mark.filterwarnings("ignore:.*wait safely")
@pytest.mark.parametrize("options", [{}, {"read_only": True}, {"config": {"threads": 1}}])
def test_the_users_own_connection_keeps_its_lock(db, options):
    with duckdb.connect(db, **options) as own:
        save_run(db)
        assert seen(db, COUNTS) == [("run", 2, 8)]
        if not options:
            assert own.execute(COUNTS).fetchall() == [("run", 2, 8)]
        with program("import duckdb, sys; duckdb.connect(sys.argv[1])", db) as rival:
            assert rival.wait() == 1


def test_writers_that_start_together_share_a_new_file(tmp_path):
    code = f"""{WRITER}
print("ready", flush=True); input()
with write_run(store, sys.argv[2]) as writer:
    start(writer)
    for number in range(8):
        add_candidate(writer, number); writer.save(); store.merge()
"""
    db = tmp_path / "runs.duckdb"
    with ExitStack() as stack:
        writers = [stack.enter_context(program(code, db, name)) for name in "abc"]
        assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 3
        for writer in writers:
            print(file=writer.stdin, flush=True)
        assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert seen(db, COUNTS) == [(name, 8, 32) for name in "abc"]


def test_a_run_is_saved_during_a_long_fit_and_has_one_writer_until_it_is_killed(db):
    code = f"""{WRITER}
with write_run(store, "run") as writer:
    start(writer); add_candidate(writer, 1)
    print("fitting", flush=True); input()
"""
    with program(code, db) as process:
        assert process.stdout.readline() == "fitting\n"
        while not pending.batches(db) and process.poll() is None and not seen(db, COUNTS):
            time.sleep(0.1)
        with pytest.raises(ft.FrametuneError, match="Another call is writing the run 'run'"):
            save_run(db)
    with write_run(open_store(db), "run") as writer:
        assert (writer.stored.status, writer.stored.fits.height) == ("running", 2)


def test_a_long_fit_is_saved_even_if_the_next_one_holds_the_gil(db):
    code = f"""{WRITER}
import ctypes
with write_run(store, "run") as writer:
    start(writer); writer.add_candidates({{1: "{{}}"}}); writer.add_fit(1, 1, 1, seconds=600, metrics={{"mae": 7}})
    print("fitting", flush=True); ctypes.PyDLL(None).sleep(60)
"""
    with program(code, db) as process:
        assert process.stdout.readline() == "fitting\n"
    assert seen(db, "SELECT value FROM ft_fold_metrics") == [(7,)]


@pytest.mark.parametrize("delay", [0.05, 0.15])
def test_a_kill_in_the_middle_of_a_merge_loses_and_repeats_nothing(db, delay):
    code = f"""{WRITER}
with write_run(store, "run") as writer:
    start(writer)
    for number in range(1000):
        add_candidate(writer, number); writer.save(); print(number, flush=True); store.merge()
"""
    with program(code, db) as process:
        assert [process.stdout.readline() for _ in range(2)] == ["0\n", "1\n"]
        time.sleep(delay)
        process.kill()
        saved = 2 + len(process.stdout.readlines())
    [(_, candidates, predictions)] = seen(db, COUNTS)
    assert candidates >= saved
    assert predictions == 4 * candidates
    assert in_file(db, "SELECT n_fits FROM ft_runs") == [(2 * candidates,)]


@pytest.mark.parametrize(("room", "outcome", "rows"), [(100_000, "refused", 0), (1_500_000, "saved", 400_000)])
def test_a_full_disk_loses_nothing_that_was_saved(db, room, outcome, rows):
    """With the larger room each batch fits, but the file cannot take them."""
    code = f"""{WRITER}
import resource, numpy as np
from frametune import FrametuneError
from frametune.store import HeldOut
try:
    with write_run(store, "second") as writer:
        start(writer); add_candidate(writer, 1); writer.save()
        resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
        for number in range(2, 10):
            noise = HeldOut(np.arange(50_000) % 4, np.random.default_rng(number).random(50_000))
            writer.add_fit(number, 1, 1, seconds=0, predictions=noise); writer.save()
    print("saved")
except FrametuneError as error:
    print("refused" if "disk has room" in str(error) else error)
"""
    save_run(db, "first")
    with program(code, db) as process:
        assert process.stdout.read() == f"{outcome}\n"
    assert pending.batches(db) or db.with_suffix(".duckdb.wal").exists()
    assert seen(db, COUNTS) == [("first", 2, 8), ("second", 1 + rows // 50_000, 4 + rows)]
    assert not pending.batches(db)
