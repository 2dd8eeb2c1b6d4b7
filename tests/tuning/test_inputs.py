"""A model scores in `tune` what it scores in scikit-learn's own loop, whatever the table and its types."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as sampling_pipeline
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import ExtraTreeClassifier
from xgboost import XGBClassifier

import frametune as ft
from tests.tuning.tables import as_first_release, tune

ROWS = 240
RANDOM = np.random.default_rng(0)
LEVEL = RANDOM.integers(0, 6, ROWS)
IS_GAP = RANDOM.random(ROWS) < 0.15
BASE = pd.DataFrame({"x": RANDOM.normal(size=ROWS), "fold": np.arange(ROWS) % 2 + 1})
BASE["y"] = (BASE["x"] + 2 * (LEVEL % 2) + 2 * IS_GAP + RANDOM.logistic(size=ROWS) > 1.5).astype(int)
WORDS = pd.Series(np.array(["fir", "ash", "elm", "oak", "box", "yew"])[LEVEL])

COLUMNS = {
    "text": WORDS,
    "text with gaps": WORDS.mask(IS_GAP),
    "category": WORDS.mask(IS_GAP).astype("category"),
    "whole with gaps": pd.Series(LEVEL).mask(IS_GAP),
    "boolean": pd.Series(LEVEL % 2 == 0),
    "float32": pd.Series(LEVEL / 7, dtype="float32"),
    "ordered": WORDS.astype(pd.CategoricalDtype(["yew", "fir", "oak", "ash", "elm", "box", "unused"], ordered=True)),
    "coded": pd.Series(LEVEL * 10).astype("category"),
    "nullable": pd.Series(LEVEL, dtype="Int64").mask(IS_GAP),
    "objects": WORDS.astype(object).where(~IS_GAP, None),
}
IN_CSV = ["text", "text with gaps", "whole with gaps", "boolean"]
HELD_BY = {
    "pandas": list(COLUMNS),
    "polars": [*IN_CSV, "category", "float32"],
    "csv": IN_CSV,
    "parquet": ["text with gaps", "ordered", "nullable"],
    "arrow": ["ordered"],
}


def lightgbm():
    small = {"min_data_per_group": 1, "cat_smooth": 1, "min_child_samples": 2, "max_cat_to_onehot": 2}
    return LGBMClassifier(n_estimators=4, num_leaves=3, verbose=-1, n_jobs=1, **small)


def xgboost():
    return XGBClassifier(n_estimators=4, max_depth=2, n_jobs=1, enable_categorical=True)


def by_type():
    """Each type is treated in its own way, so a column that arrives in another one changes the score."""
    words = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    return make_column_transformer(
        (words, make_column_selector(dtype_include=["str", "object"])),
        (OneHotEncoder(max_categories=4), make_column_selector(dtype_include="category")),
        (SimpleImputer(), make_column_selector(dtype_include="number")),
    )


MODELS = {
    "lightgbm": lightgbm,
    "xgboost": xgboost,
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5),
    "selectors": lambda: make_pipeline(by_type(), LogisticRegression()),
    "smote": lambda: sampling_pipeline(by_type(), SMOTE(random_state=1), LogisticRegression()),
}


def held(table, source, folder):
    if source == "csv":
        table.to_csv(folder / "t.csv", index=False)
    elif source == "parquet":
        table.to_parquet(folder / "t.parquet")
    converted = {"pandas": lambda each: each, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}
    return converted[source](table) if source in converted else folder / f"t.{source}"


def assert_as_by_hand(model, data, table, *, plain=None, **options):
    """`plain` is the same model as it would be written for `table`."""
    rows, plain = table.drop(columns=["y", "fold"]), model if plain is None else plain
    losses = cross_val_score(plain, rows, table["y"], cv=PredefinedSplit(table["fold"]), scoring="neg_brier_score")
    scores = clone(plain).fit(rows, table["y"]).predict_proba(rows)[:, 1]
    # scikit-learn works in Float32 on the scores of XGBoost.
    tolerance = 1e-7 if scores.dtype == np.float32 else 1e-9
    run = tune(model, data, metrics="brier", **options)
    assert run.fold_metrics()["value"].to_list() == pytest.approx(-losses, abs=tolerance)
    fit = run.fit_best()
    assert fit.augment(data)["score"].to_list() == pytest.approx(scores, abs=1e-9)
    return fit, scores


@pytest.mark.parametrize(("source", "column"), [(source, each) for source in HELD_BY for each in HELD_BY[source]])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_scores_as_in_cross_val_score(name, source, column, tmp_path):
    table = BASE.assign(kind=COLUMNS[column])
    takes_no_text = name in ("lightgbm", "xgboost", "histogram") and column in ("text", "text with gaps", "objects")
    by_hand = table.astype({"kind": "category"}) if takes_no_text else table
    fit, scores = assert_as_by_hand(MODELS[name](), held(table, source, tmp_path), by_hand)
    # A few rows lack most levels, and come in the types of another library.
    few = pl.from_pandas(table.head(3).astype({"kind": int} if column == "coded" else {}))
    assert fit.augment(few)["score"].to_list() == pytest.approx(scores[:3], abs=1e-9)


def test_a_step_sees_the_index_the_labels_and_the_gaps_of_a_pandas_table():
    table = BASE.assign(kind=COLUMNS["text with gaps"]).rename(columns={"x": 7, "kind": 8})
    table.index = pd.Index(LEVEL / 2, name="depth")
    step = FunctionTransformer(lambda t: np.c_[t[7], t.index, t[8].fillna("gap").str.startswith("g")])
    assert_as_by_hand(make_pipeline(step, LogisticRegression()), table, table)


@pytest.mark.parametrize("source", ["pandas", "parquet", "arrow"])
@pytest.mark.parametrize("name", ["leak", None])
def test_an_index_is_no_feature(source, name, tmp_path):
    table = BASE.set_index(pd.Index(BASE["y"] + RANDOM.random(ROWS), name=name))
    assert_as_by_hand(LogisticRegression(), held(table, source, tmp_path), table)
    assert tune(ft.LogisticReg(), held(table, source, tmp_path)).fit_best().coefficients().height == 2


def test_an_index_is_a_feature_when_it_is_named():
    table = BASE.set_index(pd.Index(LEVEL % 2, name="odd"))
    assert_as_by_hand(LogisticRegression(), table, table.reset_index(), features=["odd", "x"])


def test_types_that_a_booster_lacks_are_eased():
    bands, day = pd.cut(LEVEL + 0.5, 4), pd.Series(pd.to_datetime(LEVEL, unit="D"))
    table = BASE.assign(band=bands, day=day, price=[Decimal(int(each)) / 4 for each in LEVEL], kind=WORDS)
    plain = table.assign(band=bands.rename_categories(str), day=LEVEL, price=LEVEL / 4, kind=WORDS.astype("category"))
    assert_as_by_hand(lightgbm(), table, plain)


def test_digits_as_text_are_amounts_to_histogram_boosting_unless_a_word_is_among_them():
    table, model = BASE.assign(kind=[f"00{each}" for each in LEVEL]), MODELS["histogram"]()
    assert_as_by_hand(model, table, table)
    table.loc[0, "kind"] = "none"
    assert_as_by_hand(model, table, table.astype({"kind": "category"}))


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "histogram"])
def test_a_new_level_is_missing_to_a_booster(name):
    fit = tune(MODELS[name](), pl.from_pandas(BASE.assign(kind=COLUMNS["text with gaps"]))).fit_best()
    new, missing = fit.augment(pl.DataFrame({"x": [0.1, 0.1], "kind": ["new", None]}))["score"]
    assert new == missing


def lengths(rows):
    return rows.with_columns(pl.col("kind").str.count_matches("[aeiou]|y"))


def text_columns(rows):
    return [name for name, dtype in zip(rows.columns, rows.dtypes, strict=True) if dtype == pl.String]


@pytest.mark.parametrize(
    ("step", "plain"),
    [
        (FunctionTransformer(lengths), FunctionTransformer(lambda t: t.assign(kind=t["kind"].str.count("[aeiouy]")))),
        (FunctionTransformer(lambda t: t.drop("kind")), FunctionTransformer(lambda t: t[["x"]])),
        (
            make_column_transformer((OneHotEncoder(), text_columns), ("passthrough", ["x"])),
            make_column_transformer((OneHotEncoder(), ["kind"]), ("passthrough", ["x"])),
        ),
    ],
    ids=["expression", "method", "would run on pandas"],
)
def test_a_step_written_for_polars_gets_polars(step, plain):
    table, last = BASE.assign(kind=WORDS), LogisticRegression()
    assert_as_by_hand(make_pipeline(step, last), pl.from_pandas(table), table, plain=make_pipeline(plain, last))


def upper(rows):
    return rows.with_columns(pl.col("kind").str.to_uppercase())


@pytest.mark.parametrize("nested", [False, True])
def test_lightgbm_after_a_polars_step(nested):
    table, model = BASE.assign(kind=WORDS), make_pipeline(FunctionTransformer(upper), lightgbm())
    model = VotingClassifier([("only", model)], voting="soft") if nested else model
    assert_as_by_hand(model, pl.from_pandas(table), table.astype({"kind": "category"}), plain=lightgbm())


def test_lightgbm_after_a_step_that_turns_pandas_into_polars():
    table = BASE.assign(kind=WORDS)
    step = make_column_transformer(("passthrough", ["x"]), remainder="passthrough").set_output(transform="polars")
    model = make_pipeline(step, lightgbm())
    assert_as_by_hand(model, pl.from_pandas(table), table.astype({"kind": "category"}), plain=lightgbm())


def test_a_pipeline_that_hands_lightgbm_numbers_keeps_its_steps():
    model = make_pipeline(FunctionTransformer(lengths), lightgbm())
    fitted = tune(model, pl.from_pandas(BASE.assign(kind=WORDS))).fit_best().estimator
    assert list(fitted.named_steps) == list(model.named_steps)


def test_a_failing_lightgbm_is_not_tried_on_polars_text():
    with pytest.raises(ft.FrametuneError, match=r"(?s)Every fit failed.*with text as categories.*num_leaves"):
        tune(lightgbm().set_params(num_leaves=1), pl.from_pandas(BASE.assign(kind=WORDS)))


def test_without_pandas_a_model_gets_polars():
    code = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "pandas" else find(name, *rest)
import frametune as ft, polars as pl, pytest
from sklearn.ensemble import HistGradientBoostingRegressor as Boosting
from lightgbm import LGBMRegressor
table = pl.DataFrame({"kind": ["a", "b", "c"] * 40, "y": [0.0, 9.0, 0.0] * 40, "fold": [1, 2] * 60})
model = Boosting(max_iter=1, learning_rate=1, max_leaf_nodes=2, min_samples_leaf=1)
assert ft.tune(model, table, "y", metrics="rmse", n_jobs=1).metrics()["mean"][0] < 1e-5
with pytest.raises(ft.FrametuneError, match="pandas"):
    ft.tune(LGBMRegressor(), table, "y", n_jobs=1)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_rows_that_cannot_be_predicted_are_not_tried_in_another_form():
    """With categories for text, the step would find no column and the fit would pass."""
    table = BASE.assign(kind=WORDS.mask(BASE.index == 0, "once"))
    step = FunctionTransformer(lambda t: pd.get_dummies(t.select_dtypes(["str", "number"])))
    with pytest.raises(ft.FrametuneError, match=r"Every fit failed \(2 of 2\)"):
        tune(make_pipeline(step, LogisticRegression()), table)


class OnArrays(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.share_ = np.unique(y), y.reshape(-1, 1).mean()
        return self

    def predict(self, X):
        return np.full(len(X), round(self.share_))


def test_a_model_that_needs_its_truth_as_an_array_gets_one():
    assert tune(OnArrays(), BASE, metrics="accuracy").metrics()["mean"][0] == pytest.approx(1 - BASE["y"].mean())


@pytest.mark.parametrize("labels", [("stay", "churn"), ("no", "yes"), (-1, 1), (2, 1)])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_any_two_labels_for_xgboost(labels, n_jobs):
    table = BASE.assign(y=np.array(labels)[BASE["y"]])
    model = make_pipeline(SimpleImputer(), xgboost().set_params(scale_pos_weight=3))
    with joblib.parallel_config(backend="threading"):
        fit, scores = assert_as_by_hand(model, table, BASE, positive=labels[1], n_jobs=n_jobs)
    assert fit.augment(table)["estimate"].to_list() == np.array(labels)[(scores > 0.5) * 1].tolist()


def test_several_labels_for_xgboost_of_which_a_fold_lacks_one():
    number = np.where(BASE.index == 0, 1, 2 * BASE["y"])
    for labels in (np.array(["a", "b", "c"]), np.arange(3)):
        run = tune(xgboost(), BASE.assign(y=labels[number]), metrics="accuracy")
        first, second = (BASE[BASE["fold"] == fold] for fold in (1, 2))
        expected = labels[2 * xgboost().fit(second[["x"]], second["y"]).predict(first[["x"]])]
        assert run.predictions().filter(fold=1)["estimate"].to_list() == expected.tolist()


def test_coefficients_speak_for_the_positive_label_of_a_numbered_model():
    model = XGBClassifier(booster="gblinear", n_jobs=1)
    fit = tune(model, BASE.assign(y=np.where(BASE["y"], "churn", "stay")), positive="churn").fit_best()
    assert fit.coefficients()["coefficient"][1] == pytest.approx(model.fit(BASE[["x"]], BASE["y"]).coef_[0])


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["WD ", "WD", " a", "e\u0301"]),
        pl.Series(["1", "2", "03", "x"]),
        pl.Series(["NA", "true", "", "2026-01-01"]),
        pl.Series([0.1, 0.7, 1e-3, 9.3], dtype=pl.Float32),
        pl.Series([dt.datetime(2026, 1, 1, hour) for hour in (0, 5, 9, 23)]).dt.replace_time_zone("Asia/Tokyo"),
        pl.Series([dt.time(hour, 30) for hour in (0, 5, 9, 23)]),
    ],
    ids=["spaces", "like numbers", "like others", "float32", "zone", "time"],
)
def test_a_file_is_predicted_as_the_table_in_it(column, tmp_path):
    table = pl.DataFrame({"kind": column, "y": [1.0, 20.0, 300.0, 4000.0]})[[0, 1, 2, 3] * 4]
    hour = FunctionTransformer(lambda rows: rows.with_columns(pl.selectors.datetime().dt.hour()))
    fit = tune(make_pipeline(hour, ft.LinearReg()), table.with_columns(fold=pl.int_range(16) // 8)).fit_best()
    table.head(3).write_csv(tmp_path / "t.csv")
    assert fit.augment(tmp_path / "t.csv")["estimate"].to_list() == fit.augment(table.head(3))["estimate"].to_list()


def test_a_file_that_cannot_tell_empty_text_from_missing_says_so(tmp_path):
    table = pl.DataFrame({"kind": ["", None] * 4, "y": [1.0, 5.0] * 4, "fold": [1] * 4 + [2] * 4})
    table.write_csv(tmp_path / "t.csv")
    with pytest.warns(ft.FrametuneWarning, match="empty text from missing"):
        tune(ft.LinearReg(), table).fit_best().augment(tmp_path / "t.csv")


def test_a_category_of_booleans_comes_back_from_a_file(tmp_path):
    table = BASE.assign(kind=COLUMNS["boolean"].astype("category"))
    fit, scores = assert_as_by_hand(lightgbm(), table, table)
    assert fit.augment(held(table, "csv", tmp_path))["score"].to_list() == pytest.approx(scores)


def test_stray_spaces_in_a_file_find_their_level(tmp_path):
    table = pl.DataFrame({"kind": ["a", "b"] * 4, "y": [1.0, 5.0] * 4, "fold": [1] * 4 + [2] * 4})
    (tmp_path / "t.csv").write_text("id,Kind\n1, a\n2,b \n")
    fit = tune(ft.LinearReg(), table).fit_best()
    assert fit.augment(tmp_path / "t.csv")["estimate"].to_list() == pytest.approx([1, 5])


def test_text_made_into_categories_is_another_run(db):
    table = BASE.assign(kind=WORDS)
    tune(MODELS["selectors"](), table, db=db)
    tune(MODELS["selectors"](), pl.from_pandas(table), db=db)
    with pytest.raises(ft.FrametuneError, match="another set of categories"):
        tune(MODELS["selectors"](), table.astype({"kind": "category"}), db=db)


GAPPY = {"kind": COLUMNS["text with gaps"]}


def voters():
    return VotingClassifier([(name, ExtraTreeClassifier()) for name in "ab"], voting="soft")


@pytest.mark.parametrize(
    ("model", "columns", "reason"),
    [
        (lightgbm, {"kind": WORDS}, "'kind' as ordered categories"),
        (MODELS["selectors"], {"kind": WORDS}, "'kind' as ordered categories"),
        (
            lambda: make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()),
            GAPPY,
            "'kind' as ordered",
        ),
        (voters, {}, "one seed"),
        (lightgbm, {}, None),
        (ft.LogisticReg, {"kind": WORDS}, None),
        (MODELS["histogram"], {"kind": WORDS}, None),
        (lambda: make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()), {"kind": WORDS}, None),
    ],
)
def test_a_run_of_the_first_release_continues_only_if_its_fits_hold(model, columns, reason, db):
    first = tune(model(), BASE.assign(**columns), db=db, name="old").metrics()
    as_first_release(db)
    if reason:
        with pytest.raises(ft.FrametuneError, match=f"first release.*{reason}"):
            tune(model(), BASE.assign(**columns), db=db, name="old")
    else:
        assert tune(model(), BASE.assign(**columns), db=db, name="old").metrics().equals(first)
    assert ft.load_run(db, "old").metrics().equals(first)
