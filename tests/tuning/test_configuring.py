"""The grid's keys and the seed reach the model."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier
from xgboost import XGBClassifier

import frametune as ft
from tests.tuning.tables import as_first_release

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(RANDOM.normal(size=(300, 3)), columns=["a", "b", "c"])
TABLE = ROWS.assign(y=(ROWS["a"] + RANDOM.normal(size=300) > 0) * 1, fold=np.arange(300) % 3 + 1)
LIGHTGBM = LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
XGBOOST = XGBClassifier(n_estimators=3, n_jobs=1)


def tune(model, **options):
    return ft.tune(model, TABLE, "y", metrics="log_loss", n_jobs=1, **options)


def by_hand(model):
    return -cross_val_score(model, ROWS, TABLE["y"], cv=PredefinedSplit(TABLE["fold"]), scoring="neg_log_loss").mean()


@pytest.mark.parametrize(
    ("model", "key", "values"),
    [
        (LIGHTGBM, "max_bin", [3, 50]),
        (LIGHTGBM, "min_data_in_leaf", [2, 60]),
        (XGBOOST, "max_bin", [3, 50]),
        (XGBOOST, "eta", [0.1, 0.5]),
        (Pipeline([("scale", StandardScaler()), ("trees", LIGHTGBM)]), "trees__max_bin", [3, 50]),
        (VotingClassifier([("trees", LIGHTGBM)], voting="soft"), "trees__lambda_l1", [0, 9]),
    ],
)
def test_a_keyword_reaches_the_fits_the_final_model_and_the_file(tmp_path, model, key, values):
    run = tune(model, grid={key: values}, db=tmp_path / "r.duckdb")
    expected = [by_hand(clone(model).set_params(**{key: value})) for value in values]
    assert abs(expected[0] - expected[1]) > 1e-4
    assert run.metrics()["mean"].to_list() == pytest.approx(expected, abs=1e-6)
    assert run.fit_best().estimator.get_params()[key] == values[np.argmin(expected)]
    with duckdb.connect(tmp_path / "r.duckdb") as connection:
        stored = connection.sql("SELECT params FROM ft_leaderboard ORDER BY candidate").fetchall()
    assert [json.loads(params) for (params,) in stored] == [{key: value} for value in values]


def test_keywords_that_resemble_each_other_are_no_misspellings():
    keywords = {"min_data_per_group": 5, "cat_smooth": 1, "lambda_l2": 1, "feature_fraction": 0.9}
    keywords |= {"num_iterations": 2, "max_cat_threshold": 8, "colsample_bynode": 0.9, "max_leaves": 4}
    run = tune(clone(LIGHTGBM).set_params(lambda_l1=1), grid={name: [value] for name, value in keywords.items()})
    assert run.best() == keywords


@pytest.mark.parametrize(
    ("model", "key", "meant"),
    [
        (LIGHTGBM, "n_estimator", "n_estimators"),
        (XGBOOST, "max_dept", "max_depth"),
        (make_pipeline(LIGHTGBM), "lgbmclassifier__learning_rte", "learning_rate"),
        (make_pipeline(LIGHTGBM), "lgbm__max_depth", "lgbmclassifier__max_depth"),
    ],
)
def test_a_misspelling_is_refused(model, key, meant):
    with pytest.raises(ft.FrametuneError, match=meant):
        tune(model, grid={key: [1]})


def test_a_keyword_that_looks_misspelled_can_be_set_on_the_model():
    assert tune(clone(LIGHTGBM).set_params(max_depths=1), grid={"max_depths": [2]}).best() == {"max_depths": 2}


def trees(wrap=lambda tree: tree):
    return [(f"tree{number}", wrap(ExtraTreeClassifier(max_depth=3))) for number in range(4)]


def continued_from_the_first_release(model, db, **options):
    tune(model, db=db, if_exists="replace", **options)
    as_first_release(db)
    return tune(model, db=db, **options)


def seeds_of(model, **options):
    params = tune(model, **options).fit_best().estimator.get_params()
    return [value for path, value in params.items() if path.endswith("random_state") and "tree" in path]


@pytest.mark.parametrize(
    "model",
    [
        VotingClassifier(trees(), voting="soft"),
        VotingClassifier(trees(make_pipeline), voting="soft"),
        VotingClassifier(trees(), voting="soft").set_params(tree2__random_state=0),
        make_pipeline(StandardScaler(), StackingClassifier(trees(), cv=2)),
    ],
    ids=["voting", "in pipelines", "one has the seed already", "stacking"],
)
def test_like_members_get_different_seeds_that_seed_fixes(model, db):
    seeds = seeds_of(model)
    assert len(set(seeds)) == 4
    assert seeds_of(model) == seeds != seeds_of(model, seed=1)
    with pytest.raises(ft.FrametuneError, match="one seed"):
        continued_from_the_first_release(model, db)


def test_the_folds_are_fitted_with_the_seeds_of_the_final_model():
    run = tune(make_pipeline(StandardScaler(), VotingClassifier(trees(), voting="soft")))
    assert run.metrics()["mean"][0] == pytest.approx(by_hand(run.fit_best().estimator))


def test_unlike_members_all_get_the_seed_itself(db):
    members = [("tree", ExtraTreeClassifier()), ("trees", RandomForestClassifier(3)), ("line", LogisticRegression())]
    model = VotingClassifier(members, voting="soft")
    assert seeds_of(model, seed=7) == [7, 7]
    assert continued_from_the_first_release(model, db).best() == {}
    with pytest.raises(ft.FrametuneError, match="one seed"):
        continued_from_the_first_release(model, db, grid={"line": [ExtraTreeClassifier()]})
