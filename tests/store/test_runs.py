import math
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import frametune as ft
from frametune.store import HeldOut, RunInfo, access, open_store, read_run, write_run
from tests.store.helpers import FOLDS, VIEWS, add_candidate, in_file, save_run, seen, start


def save_classifier(store, name, labels, *, positive=None):
    """Rows of class 0, 1, 1, last, all predicted rightly but the third."""
    labels, last = pl.Series(labels), len(labels) - 1
    estimate = [0, 1, 0, last]
    task, score = (
        ("multiclass", np.eye(len(labels))[estimate]) if positive is None else ("binary", [0.3, 0.9, 0.2, 0.8])
    )
    with write_run(store, name) as writer:
        writer.start(RunInfo("Model()", "y", task, {"accuracy": "higher"}, [], [(1, 1)], labels, positive))
        writer.save_rows(pl.DataFrame({"row": range(4)}), row=range(4), truth=[0, 1, 1, last], weight=[1, 2, 3, 4])
        writer.add_candidates({1: "{}"})
        writer.add_fit(1, 1, 1, seconds=0, metrics={"accuracy": 0.7}, predictions=HeldOut(range(4), estimate, score))


def test_the_views_show_a_run(db):
    save_run(db)
    assert in_file(db, "SELECT run, model, truth, main_metric, status, params, n_fits FROM ft_runs") == [
        ("run", "Model()", "y", "mae", "finished", '["c"]', 4)
    ]
    assert in_file(db, "SELECT params->>'c', mean, n, std_err, rank FROM ft_leaderboard ORDER BY 1") == [
        ("1", 1.5, 2, 0.5, 1),
        ("2", 3.0, 2, 1.0, 2),
    ]
    assert in_file(
        db, "SELECT candidate, fold, ft_mae(truth, estimate) FROM ft_predictions GROUP BY ALL ORDER BY ALL"
    ) == in_file(db, "SELECT candidate, fold, value FROM ft_fold_metrics ORDER BY ALL")
    assert list(db.parent.iterdir()) == [db]


def test_only_complete_candidates_are_ranked_each_metric_in_its_direction(db):
    values = {1: [-3, -3], 2: [1, 1], 3: [2, 2], 4: [0, math.nan], 5: [1, 1], 6: [1e300, math.inf]}
    directions = {"down": "lower", "up": "higher", "bias": "zero", "share": None}
    with write_run(open_store(db), "run") as writer:
        start(writer, metrics=directions)
        writer.add_candidates(dict.fromkeys([*values, 7], "{}"))
        for candidate, pair in values.items():
            for fold, value in zip(FOLDS, pair, strict=True):
                writer.add_fit(candidate, *fold, seconds=0, metrics=dict.fromkeys(directions, value))
        writer.add_fit(7, 1, 1, seconds=0, error="singular matrix")
        writer.drop([4])
    assert dict(in_file(db, "SELECT metric, list(rank ORDER BY candidate) FROM ft_leaderboard GROUP BY 1")) == {
        "down": [1, 2, 4, None, 3, 5, None],
        "up": [5, 3, 2, None, 4, 1, None],
        "bias": [4, 1, 3, None, 2, 5, None],
        "share": [None] * 7,
    }
    assert in_file(db, "SELECT DISTINCT candidate FROM ft_leaderboard WHERE dropped") == [(4,)]
    assert in_file(db, "SELECT DISTINCT candidate, error FROM ft_fold_metrics WHERE error NOTNULL") == [
        (7, "singular matrix")
    ]


@pytest.mark.parametrize(
    "labels",
    [
        pl.Series(["it's", "IT'S", '"; DROP']),
        pl.Series(["b", "a", "c"], dtype=pl.Enum(["c", "b", "a"])),
        pl.Series([1, 2**60 + 1, 2**60 + 2]),
        pl.Series([date(2024, 1, day) for day in (1, 2, 3)]),
    ],
)
def test_labels_come_back_in_their_own_type(labels):
    store = open_store(None)
    save_classifier(store, "run", labels)
    run = read_run(store, "run")
    assert run.info.labels.equals(labels)
    predictions = run.predictions([1])
    assert predictions["truth"].equals(labels.gather([0, 1, 1, 2]), check_dtypes=True)
    assert predictions["estimate"].equals(labels.gather([0, 1, 0, 2]), check_dtypes=True)
    assert predictions[f"score_{labels[0]}"].to_list() == [1, 0, 1, 0]


def test_predictions_are_ready_for_the_macros_whatever_else_the_file_holds(db):
    def value(expression, run):
        return in_file(db, f"SELECT {expression} FROM ft_predictions WHERE run = '{run}'")[0][0]

    def check_numbers():
        assert value("ft_mae(truth_number, estimate_number)", "run") == 2.25
        assert value("ft_roc_auc(truth = 2, score)", "numbers") == pytest.approx(2 / 3)
        assert value("ft_roc_auc(truth = true, score)", "flags") == pytest.approx(2 / 3)
        assert value("ft_roc_auc(truth = 1, score)", "flags") == pytest.approx(2 / 3)

    store = open_store(db)
    save_run(db)
    save_classifier(store, "numbers", [1.0, 2.0], positive=1)
    save_classifier(store, "flags", [False, True], positive=1)
    check_numbers()
    assert value("ft_mae(truth, estimate)", "run") == 2.25

    save_classifier(store, "words", ["no", "yes"], positive=1)
    save_classifier(store, "tiers", ["gold", "it's", "yes"])
    check_numbers()
    assert value("ft_mae(truth::DOUBLE, estimate::DOUBLE)", "run") == 2.25
    assert value("ft_roc_auc(truth = 'yes', score)", "words") == pytest.approx(2 / 3)
    assert value("ft_roc_auc(is_positive, score)", "words") == pytest.approx(2 / 3)
    assert value("ft_accuracy(truth, estimate, weight := weight)", "tiers") == pytest.approx(0.7)
    assert value("""list("score_it's" ORDER BY "row")""", "tiers") == [0, 1, 0, 0]


def test_kept_columns_come_back_with_their_types(db):
    kept = pl.DataFrame(
        {
            "^odd$": pl.Series(["b", None], dtype=pl.Enum(["b", "a"])),
            "at": pl.Series([datetime(2024, 1, 1, tzinfo=UTC)] * 2).dt.convert_time_zone("Asia/Tokyo"),
            "price": [Decimal("1.50"), None],
            "nested": [{"a": [1]}, None],
        }
    )
    with write_run(open_store(db), "run") as writer:
        start(writer)
        writer.save()
        writer.save_rows(kept, row=[0, 1], truth=[0, 1])
    assert_frame_equal(read_run(open_store(db), "run").kept(), kept)


@pytest.mark.parametrize("in_memory", [False, True])
def test_continuing_adds_to_a_run_and_replacing_erases_it(db, in_memory):
    store = open_store(None if in_memory else db)
    for candidates in [(1, 2), (2, 3)]:
        with write_run(store, "it's") as writer:
            start(writer)
            for number in candidates:
                add_candidate(writer, number)
    run = read_run(store, "it's")
    assert (run.candidates.height, run.fits.height, run.fold_metrics.height, run.predictions().height) == (3, 6, 6, 12)

    with write_run(store, "it's") as writer:
        start(writer, replace=True)
        add_candidate(writer, 9)
    assert read_run(store, "it's").predictions()["candidate"].to_list() == [9] * 4
    with pytest.raises(ft.FrametuneError, match="replaced since"):
        run.predictions()
    with pytest.raises(ft.FrametuneError, match=r"""Did you mean "it's"\? The choices are "it's"\.$"""):
        read_run(store, "its")


def test_every_look_at_the_test_rows_is_stored(db):
    save_run(db)
    run = read_run(open_store(db), "run")
    for candidate in [1, 2]:
        run.add_test(candidate, pl.DataFrame({"metric": ["mae"], "value": [0.5], "n": [7]}))
    assert in_file(db, "SELECT look, params->>'c', value, n FROM ft_test_metrics ORDER BY 1") == [
        (1, "1", 0.5, 7),
        (2, "2", 0.5, 7),
    ]


@pytest.mark.parametrize(("stop", "status"), [(KeyboardInterrupt, "interrupted"), (RuntimeError, "failed")])
def test_a_run_that_stops_keeps_its_fits(db, stop, status):
    def stopping():
        with write_run(open_store(db), "run") as writer:
            start(writer)
            add_candidate(writer, 1)
            raise stop

    with pytest.raises(stop):
        stopping()
    assert in_file(db, "SELECT status, n_fits FROM ft_runs") == [(status, 2)]


def test_large_predictions_do_not_pile_up_in_memory(db):
    rows = np.arange(700_000)
    with write_run(open_store(db), "run") as writer:
        start(writer)
        for candidate in range(3):
            writer.add_fit(candidate, 1, 1, seconds=0, predictions=HeldOut(rows, rows))
        assert seen(db, "SELECT count(*) FROM _ft_predictions") == [(2_100_000,)]


def test_views_are_flat_and_work_in_an_attached_file(db):
    save_run(db)
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH '{db}' AS other (READ_ONLY)")
        counts = {view: len(connection.execute(f"FROM other.{view}").fetchall()) for view in VIEWS}
        types = {kind for view in VIEWS for _, kind, *_ in connection.execute(f"DESCRIBE other.{view}").fetchall()}
    assert (counts["ft_leaderboard"], counts["ft_predictions"]) == (2, 8)
    assert types <= {"VARCHAR", "JSON", "INTEGER", "BIGINT", "DOUBLE", "BOOLEAN", "TIMESTAMP"}


def test_a_merge_that_exceeds_its_memory_limit_is_made_without_one(db, monkeypatch):
    monkeypatch.setitem(access._FRUGAL, "memory_limit", "2MB")
    kept = pl.DataFrame({"x": np.random.default_rng(0).random(300_000)})
    with write_run(open_store(db), "run") as writer:
        start(writer)
        writer.save_rows(kept, row=range(kept.height), truth=kept["x"])
    assert in_file(db, "SELECT count(*) FROM _ft_truths") == [(300_000,)]
    assert list(db.parent.iterdir()) == [db]
