"""A file in format 1 is read as it is, and becomes format 2 at its first write, or stays whole."""

import sys

import duckdb
import polars as pl
import pytest
from sklearn import metrics

import frametune as ft
from tests.store.helpers import in_file, program, seen
from tests.store.make_fixture import CHURN, NIGHTLY
from tests.store.test_formats import unpack

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")

VERSION = "SELECT version FROM _ft_format"
FIRST_DAY, SECOND_DAY = CHURN.partition_by("day")
THIRD_DAY = SECOND_DAY.with_columns(day=pl.date(2026, 3, 3))
WRITE = """
import resource, sys, warnings
import frametune as ft
from tests.store.test_migration import NIGHTLY, THIRD_DAY
warnings.simplefilter("ignore")
ft.load_record(sys.argv[1], "live")
{}
ft.record(THIRD_DAY, "churn", db=sys.argv[1], name="live", if_exists="update", **NIGHTLY)
print("done")
"""


@pytest.fixture
def old(tmp_path):
    return unpack(1, tmp_path)


def old_views(db, columns=None):
    names = "SELECT table_name, list(column_name) FROM duckdb_columns() WHERE table_name ^@ 'ft_' GROUP BY 1"
    columns = columns or {view: ", ".join(f'"{name}"' for name in found) for view, found in in_file(db, names)}
    return columns, {view: in_file(db, f"SELECT {kept} FROM {view} ORDER BY ALL") for view, kept in columns.items()}


def test_reading_merges_what_is_pending_and_leaves_the_format(old, tmp_path):
    assert in_file(old, "SELECT count(DISTINCT period) FROM ft_evaluations") == [(1,)]
    assert ft.load_record(old, "live").metrics("brier")["n"].item() == CHURN.height
    ft.export(old, tmp_path / "export")
    assert in_file(old, "SELECT count(DISTINCT period) FROM ft_evaluations") == [(2,)]
    assert in_file(old, VERSION) == [(1,)]
    described = "SELECT task, truth, positive, threshold, every, segment_columns FROM ft_records"
    assert seen(old, described) == [(None, "churn", "yes", 0.5, "1d", '["segment"]')]


def test_the_first_write_migrates_and_the_old_views_keep_their_rows(old):
    ft.load_record(old, "live")
    columns, before = old_views(old)
    ft.record(CHURN, "churn", db=old, name="~other", **NIGHTLY)
    _, after = old_views(old, columns)
    assert in_file(old, VERSION) == [(2,)]
    assert {view: [row for row in rows if row[0] != "~other"] for view, rows in after.items()} == before


def test_old_groups_roll_up_where_they_can_and_name_the_periods_to_record_again(old):
    y, score, weight = CHURN["churn"] == "yes", CHURN["score_a"], CHURN["weight"]
    expected = {
        "brier": metrics.brier_score_loss(y, score, sample_weight=weight),
        "f1": metrics.f1_score(y, score >= 0.5, sample_weight=weight),
        "roc_auc": None,
    }
    live = ft.load_record(old, "live")
    with pytest.warns(ft.FrametuneWarning, match="earlier release. Record the periods 2026-03-01, 2026-03-02 again"):
        assert dict(live.metrics(list(expected))["metric", "value"].rows()) == pytest.approx(expected)

    ft.record(FIRST_DAY, "churn", db=old, name="live", if_exists="update", **NIGHTLY)
    total = "SELECT metric, value FROM ft_rollups WHERE every = 'all' AND segment = '{}' AND metric IN "
    assert dict(in_file(old, total + str(tuple(expected)))) == pytest.approx(expected)
    with pytest.warns(ft.FrametuneWarning, match="Record the period 2026-03-02 again"):
        live.metrics("roc_auc")

    ft.record(SECOND_DAY, "churn", db=old, name="live", if_exists="update", **NIGHTLY)
    area = metrics.roc_auc_score(y, score, sample_weight=weight)
    assert live.metrics("roc_auc")["value"].item() == pytest.approx(area, abs=0.001)


def test_batches_of_both_formats_wait_together(old):
    with duckdb.connect(old, read_only=True):
        with pytest.warns(ft.FrametuneWarning, match="wait safely"):
            ft.record(THIRD_DAY, "churn", db=old, name="live", if_exists="update", **NIGHTLY)
        assert ft.load_record(old, "live").metrics("brier")["n"].item() == CHURN.height + THIRD_DAY.height


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")
@pytest.mark.parametrize(
    "mishap",
    [
        "import os, frametune.store.rollups as late; late._insert = lambda *_: os.kill(os.getpid(), 9)",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))",
    ],
    ids=["kill", "full disk"],
)
def test_a_mishap_during_the_migration_leaves_the_old_file(old, tmp_path, mishap):
    intact = unpack(1, tmp_path / "intact")
    ft.load_record(intact, "live")
    with program(WRITE.format(mishap), old) as process:
        assert process.stdout.read() == ("" if "kill" in mishap else "done\n")
    assert in_file(old, VERSION) == [(1,)]
    assert old_views(old) == old_views(intact)
    assert ft.load_record(old, "live").metrics("brier")["n"].item() == CHURN.height + THIRD_DAY.height


def test_accuracy_of_old_labels_still_rolls_up_once_a_night_is_added(db):
    table = pl.DataFrame({"y": list("abcabcab"), "guess": list("abbabcaa"), "day": [1] * 3 + [2] * 5})
    first, second = table.with_columns(day=pl.date(2026, 3, "day")).partition_by("day")
    options = {"estimate": "guess", "metrics": "accuracy", "time": "day", "every": "1d", "db": db, "name": "live"}
    ft.record(first, "y", **options)
    with duckdb.connect(db) as connection:  # As the first release left a group of labels.
        connection.execute("DELETE FROM _ft_cells; UPDATE _ft_evaluations SET n_unlabelled = NULL")
    ft.record(second, "y", if_exists="update", **options)
    assert ft.load_record(db, "live").metrics()["value"].item() == pytest.approx(6 / 8)


def test_psi_says_which_old_periods_its_baseline_lacks(old):
    ft.record(THIRD_DAY, "churn", db=old, name="live", if_exists="update", **NIGHTLY)
    with pytest.warns(ft.FrametuneWarning, match="The summary lacks .* 2026-03-01, 2026-03-02 again"):
        ft.load_record(old, "live").check(at_most={"psi": 0.2}, declines=False)
