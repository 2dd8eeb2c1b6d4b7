"""Writes a release's fitted models, with what that release predicts from them, to `pickles/<version>/`.

Run it once, as a script, with the release on the path. A released fixture is never made again.
"""

import json
import pickle
import sys
from datetime import date, timedelta
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

FEATURES = ["x", "gappy", "city", "day", "shop"]


def table(rows, cities):
    at = np.arange(rows)
    x = np.sin(at * 1.7)
    amount = 3 * x + at % 3 + at % 4 + np.cos(at * 5.3)
    return pl.DataFrame(
        {
            "x": x,
            "gappy": [None if each % 7 == 0 else each % 5 for each in range(rows)],
            "city": [cities[each % len(cities)] for each in at],
            "day": [date(2024, 1, 1) + timedelta(each % 11) for each in range(rows)],
            "shop": at % 4 * 10,
            "amount": amount,
            "churn": np.where(amount > 2.5, "yes", "no"),
            "size": np.array(["S", "M", "L"])[np.digitize(amount, [1, 4])],
            "fold": at // 12 % 2 + 1,
            "split": np.where(at % 5, "train", "test"),
        }
    )


def as_pandas(rows):
    return rows.to_pandas().astype({"shop": "category"})


def fitted_models():
    import frametune as ft

    rows = table(72, ["Oslo", "Rome", None])

    def fit(model, truth, data=rows, features=FEATURES, **options):
        return ft.tune(model, data, truth, features=features, n_jobs=1, **options).last_fit()

    def encoded(columns):
        return make_column_transformer((OneHotEncoder(handle_unknown="ignore"), columns), ("passthrough", ["x"]))

    boosting = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=3, max_leaf_nodes=8)
    categories = make_column_selector(dtype_include="category")
    return {
        "linear": ft.LinearReg(0.01).fit(rows[FEATURES], rows["amount"]),
        "logistic": ft.LogisticReg(0.01).fit(rows[FEATURES], rows["churn"]),
        "fit_linear": fit(ft.LinearReg(), "amount", grid={"penalty": [0.01, 1]}),
        "fit_logistic": fit(ft.LogisticReg(0.01), "churn", positive="no"),
        "fit_multiclass_pandas": fit(ft.LogisticReg(0.01), "size", as_pandas(rows)),
        "fit_boosting": fit(boosting, "amount"),
        "fit_boosting_pandas": fit(boosting, "amount", as_pandas(rows)),
        "fit_pipeline": fit(make_pipeline(encoded(["city"]), LogisticRegression()), "churn", positive="yes"),
        "fit_selector_pandas": fit(make_pipeline(encoded(categories), Ridge()), "amount", as_pandas(rows)),
    }


def answers(name, model):
    """All that a model says of new rows, one of whose cities it has not seen."""
    rows = table(8, ["Rome", "Lima", None, "Oslo"])[FEATURES]
    if not name.startswith("fit_"):
        scores = {"scores": model.predict_proba(rows).ravel().tolist()} if name == "logistic" else {}
        return {"estimate": model.predict(rows).tolist(), **scores}
    found = model.augment(as_pandas(rows) if name.endswith("pandas") else rows).drop(FEATURES)
    terms = {} if "boosting" in name else model.coefficients().to_dict(as_series=False)
    return {**found.to_dict(as_series=False), **terms, "tested": model.metrics["value"].to_list()}


if __name__ == "__main__":
    folder = Path(__file__).with_name("pickles") / sys.argv[1]
    folder.mkdir(parents=True)
    models = fitted_models()
    for name, model in models.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
    joblib.dump(models["fit_logistic"], folder / "fit_logistic.joblib")
    (folder / "answers.json").write_text(json.dumps({name: answers(name, each) for name, each in models.items()}))
