"""A file of every format there has been must open whole."""

import tarfile

import duckdb
import polars as pl
import pytest
from sklearn import metrics

import frametune as ft
from frametune.store.tables import FORMAT
from tests.store.helpers import ROOT, VIEWS, in_file, save_run, seen
from tests.store.make_fixture import CHURN, NIGHTLY, archive

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")


def unpack(version, folder):
    with tarfile.open(archive(version)) as packed:
        packed.extractall(folder, filter="data")
    return folder / "runs.duckdb"


@pytest.fixture(params=range(1, FORMAT + 1))
def old(request, tmp_path):
    return unpack(request.param, tmp_path)


def test_the_tables_do_not_change_within_a_format(db, tmp_path):
    columns = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE table_name ^@ '_ft_' ORDER BY ALL"
    assert in_file(db, columns) == in_file(unpack(FORMAT, tmp_path / "old"), columns)


def test_its_runs_load(old):
    price = ft.load_run(old, "price")
    reference = pl.read_csv(ROOT / "tests/data/regression_200x50.tuning.csv").filter(penalty=0.01, mixture=1)
    assert price.best() == {"penalty": 0.01, "mixture": 1}
    for name in ["rmse", "mae"]:  # The second is computed now, from the stored predictions.
        mean = price.metrics([name]).filter(penalty=0.01)["mean"].item()
        assert mean == pytest.approx(reference.filter(metric=name)["mean"].item(), abs=1e-4)
    assert seen(old, "SELECT round(value, 3) FROM ft_test_metrics") == [(0.203,)]

    for name, scores in [("churn", "score"), ("tier", "^score_.*$")]:
        run = ft.load_run(old, name)
        folds = run.predictions().sort("fold").partition_by("fold")
        losses = [metrics.log_loss(fold[name], fold.select(scores).to_numpy()) for fold in folds]
        assert run.fold_metrics()["value"].to_list() == pytest.approx(losses)


def test_its_evaluations_are_whole_and_it_takes_more(old, tmp_path):
    def check():
        areas = in_file(
            old, "SELECT period::DATE, segment->>'segment', value FROM ft_evaluations WHERE metric = 'roc_auc'"
        )
        assert len(areas) == CHURN.n_unique(["day", "segment"])
        for day, segment, value in areas:
            rows = CHURN.filter(day=day, segment=segment)
            assert value == pytest.approx(
                metrics.roc_auc_score(rows["churn"], rows["score_a"], sample_weight=rows["weight"])
            )
        flagged = in_file(old, "SELECT sum(x + y) FROM ft_curves WHERE curve = 'counts' AND threshold = 0.5")
        assert flagged == [(pytest.approx(CHURN.filter(pl.col("score_a") >= 0.5)["weight"].sum()),)]

    with duckdb.connect(old, read_only=True):
        exported = ft.export(old, tmp_path / "export")
    heights = {path.stem: pl.read_parquet(path).height for path in exported}
    assert heights == {view: len(seen(old, f"FROM {view}")) for view in VIEWS}
    check()
    ft.record(CHURN, "churn", db=old, name="live", if_exists="update", **NIGHTLY)
    save_run(old, "new")
    check()
    assert in_file(old, "SELECT count(*) FROM ft_runs WHERE status = 'finished'") == [(4,)]


@pytest.mark.parametrize("route", ["write", "install"])
def test_it_gets_the_newest_macros_and_keeps_the_users_views(old, route):
    with duckdb.connect(old) as connection:
        connection.execute("CREATE TABLE mine AS FROM (VALUES (0, 0.1), (0, 0.6), (1, 0.4), (1, 0.9)) AS t(y, p)")
        connection.execute("CREATE VIEW my_auc AS SELECT ft_roc_auc(y, p) FROM mine")
        if route == "install":
            ft.install_sql(connection)
    if route == "write":
        save_run(old, "new")
    assert in_file(old, "FROM my_auc") == [(0.75,)]
    assert in_file(old, "SELECT ft_f1(y, p, threshold := 0.4) FROM mine") == [(0.8,)]
    assert in_file(old, "SELECT threshold FROM ft_best_threshold(mine, y, p, maximize := 'f1')") == [(0.4,)]
