"""A candidate gains nothing from the classes that an average skips because it never predicts them."""

import warnings
from functools import partial

import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import precision_score

import frametune as ft
from tests.reporting.reading import sections

RANDOM = np.random.default_rng(0)
TRUTH = np.repeat(np.array(list("a" * 14 + "bbbb" + "cc")), 20)
FOLD = np.arange(len(TRUTH)) % 4 + 1
NOISY = np.where(RANDOM.random(len(TRUTH)) < 0.5, TRUTH, RANDOM.choice(list("abc"), len(TRUTH)))
SURE_OF_SOME = np.where((TRUTH == "b") & (np.arange(len(TRUTH)) % 20 < 4), "b", "a")
ANSWERS = {
    "constant": np.full(len(TRUTH), "a"),
    "two": np.where(NOISY == "c", "a", NOISY),
    "two, sure": SURE_OF_SOME,
    "all": NOISY,
    "constant twice": np.where(FOLD <= 2, "a", NOISY),
}
TABLE = pl.DataFrame({"at": np.arange(len(TRUTH), dtype=float), "y": TRUTH, "fold": FOLD})
TOLD = partial(pytest.warns, ft.AdviceWarning, match="never predicts")

pytestmark = pytest.mark.filterwarnings("ignore:.*never predicts:frametune.AdviceWarning")


class Scripted(ClassifierMixin, BaseEstimator):
    def __init__(self, says="all", size=0):
        self.says, self.size = says, size

    def fit(self, rows, truth):
        self.classes_ = np.unique(truth)
        return self

    def predict(self, rows):
        return ANSWERS[self.says][np.asarray(rows)[:, 0].astype(int)]


def tune(*says, metrics="precision", table=TABLE, **options):
    grid = [{"says": [each], "size": [size]} for size, each in enumerate(says)]
    return ft.tune(Scripted(), table, "y", grid=grid, metrics=metrics, n_jobs=1, name="run", **options)


def sql(db, query):
    with duckdb.connect(db) as connection:
        return [value for (value,) in connection.sql(query).fetchall()]


def ranked(db):
    return sql(db, "SELECT params->>'says' FROM ft_leaderboard WHERE metric = 'precision' ORDER BY rank")


def by_sklearn(says, undefined):
    folds = [(TRUTH[fold == FOLD], ANSWERS[says][fold == FOLD]) for fold in range(1, 5)]
    return np.mean([precision_score(*pair, average="macro", zero_division=undefined) for pair in folds])


def test_values_skip_classes_and_ranks_do_not(tmp_path):
    says, db = ["constant", "two", "two, sure", "all"], tmp_path / "r.duckdb"
    with TOLD(match="Candidate 1 predicted only one class"):
        run = tune(*says, db=db)
    means = [by_sklearn(each, np.nan) for each in says]
    assert run.metrics()["mean"].to_list() == pytest.approx(means)
    assert sql(db, "SELECT mean FROM ft_leaderboard ORDER BY candidate") == pytest.approx(means)
    assert ranked(db) == sorted(says, key=lambda each: -by_sklearn(each, 0))
    assert ranked(db)[-1] == "constant"
    assert sql(db, "SELECT DISTINCT metric FROM ft_fold_metrics") == ["precision"]
    assert run.fold_metrics().columns == ["says", "size", "repeat", "fold", "metric", "value", "candidate"]


@pytest.mark.parametrize(
    "metric",
    [
        "precision",
        ft.Metric("mine", partial(ft.precision, average="weighted"), better="higher"),
        ft.Metric("mine", partial(ft.precision, average="macro", labels=["a", "b"]), better="higher"),
    ],
)
@pytest.mark.parametrize("flattered", ["constant", "constant twice"])
def test_the_flattered_candidate_loses_however_the_metric_is_given(metric, flattered):
    for run in (tune(flattered, "all", metrics=metric), tune(flattered, "all", metrics="accuracy")):
        assert run.best(metric)["says"] == "all"


@pytest.mark.parametrize("metric", ["precision", "npv", "markedness", "lift"])
def test_a_constant_model_loses_even_to_one_that_is_always_wrong(monkeypatch, metric):
    monkeypatch.setitem(ANSWERS, "wrong", np.where(TRUTH == "a", "b", "a"))
    assert tune("constant", "wrong", metrics=metric).best()["says"] == "wrong"


def test_the_user_is_told_when_the_best_mean_is_passed_over():
    assert by_sklearn("two", np.nan) > by_sklearn("all", np.nan)
    assert by_sklearn("two", 0) < by_sklearn("all", 0)
    with TOLD(match="Candidate 2 is preferred to candidate 1"):
        run = tune("two", "all")
    with TOLD():
        assert run.best()["says"] == "all"


def test_nothing_is_said_where_nothing_changes():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert tune("two", "two, sure").best()["says"] == "two, sure"
        assert tune("constant", "all", metrics=["accuracy", "precision"]).best()["says"] == "constant"


def test_a_fold_of_one_class_may_be_predicted_as_such(monkeypatch):
    monkeypatch.setitem(ANSWERS, "right", TRUTH)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        table = TABLE.with_columns(fold=pl.when(pl.col("at") < 50).then(5).otherwise("fold"))
        assert tune("all", "right", table=table).best()["says"] == "right"
    assert not [each for each in said if "never predicts" in str(each.message)]


@pytest.mark.parametrize("rule", ["one_std_err", "pct_loss"])
def test_no_rule_takes_the_constant_model_for_its_simplicity(rule):
    assert tune("constant", "all").best(rule=rule, simpler={"size": "lower"}, limit=50)["says"] == "all"


def test_a_race_drops_the_constant_model(tmp_path):
    run = tune("constant", "all", search="race", db=tmp_path / "r.duckdb")
    assert run.metrics()["n"].to_list() == [2, 4]
    assert tune("constant", "all", search="race", db=tmp_path / "r.duckdb").metrics().equals(run.metrics())


def test_the_test_rows_get_only_the_metrics():
    table = TABLE.with_columns(split=pl.when(pl.col("fold") == 4).then(pl.lit("test")).otherwise(pl.lit("train")))
    fit = tune("constant", "all", table=table.with_columns(fold=pl.col("fold").replace(4, None))).last_fit()
    assert (fit.params["says"], fit.metrics["metric"].to_list()) == ("all", ["precision"])


@pytest.mark.parametrize("save_predictions", [True, False])
def test_continuing_ranks_a_run_that_was_stored_with_values_alone(tmp_path, save_predictions):
    db = tmp_path / "r.duckdb"
    tune("constant", "all", db=db, save_predictions=save_predictions)
    sql(db, "DELETE FROM _ft_fold_metrics WHERE metric <> 'precision' RETURNING 1")
    assert ranked(db) == ["constant", "all"]
    tune("constant", "all", db=db, save_predictions=save_predictions)
    assert ranked(db) == ["all", "constant"]
    assert ft.load_run(db, "run").best()["says"] == "all"


def test_the_chart_and_the_report_follow_the_rank(tmp_path):
    run = tune("constant", "all", db=tmp_path / "r.duckdb")
    assert ft.plot.tuning(run).data.filter("best")["candidate"].to_list() == [2]
    ft.report(tmp_path / "r.duckdb", tmp_path / "r.html")
    page = sections(tmp_path / "r.html")["#run/run"]["html"]
    assert "Candidate 2, ranked 1 by precision" in page
    assert "classes that it never predicted" in page
