from datetime import date
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import frametune as ft
from tests.evaluation.tables import CLASSES, DATA, B, in_group, scored, values
from tests.inside import Family, metrics_of

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")
close = partial(pytest.approx, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("digits", [0, 1, 9])
@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("by", [None, "region"])
def test_default_binary_metrics_match_scikit_learn(source, by, weight, digits):
    data = scored(digits=digits)
    result = ft.evaluate(source(data), "y", score="prob", by=by, weight=weight)
    for region in ["east", "west", None] if by else [...]:
        rows, found = (in_group(data, region), in_group(result, region)) if by else (data, result)
        y, p, w = rows["y"], rows["prob"], {"sample_weight": rows[weight] if weight else None}
        assert values(found) == close(
            {
                "roc_auc": sk.roc_auc_score(y, p, **w),
                "average_precision": sk.average_precision_score(y, p, **w),
                "log_loss": sk.log_loss(y, p, **w),
                "brier": sk.brier_score_loss(y, p, **w),
                "accuracy": sk.accuracy_score(y, p >= 0.5, **w),
                "sensitivity": sk.recall_score(y, p >= 0.5, **w),
                "specificity": sk.recall_score(y, p >= 0.5, pos_label=0, **w),
                "precision": sk.precision_score(y, p >= 0.5, **w),
                "f1": sk.f1_score(y, p >= 0.5, **w),
            }
        )
        assert found.select("n", "n_positive").unique().row(0) == (rows.height, y.sum())


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("by", [[], ["region"]])
@pytest.mark.parametrize("family", list(Family))
def test_every_metric_equals_its_expression(source, family, by, weight):
    data = scored().with_row_index()
    names = metrics_of(family)
    truth, prediction = ("amount", "forecast") if family is Family.REGRESSION else ("y", "prob")
    given = {"estimate": prediction, "time": "index"} if family is Family.REGRESSION else {"score": prediction}
    result = ft.evaluate(source(data), truth, metrics=names, by=by, weight=weight, **given)

    def expression(name):
        options = {"threshold": 0.5} if family is Family.LABELS else {"time": "index"} if name == "mase" else {}
        return getattr(ft, name)(truth, *[prediction] * (family is not Family.TRUTH), weight=weight, **options)

    expected = data.group_by(by or pl.lit(0)).agg(map(expression, names)).sort(pl.nth(0), nulls_last=True)
    assert result["value"].to_list() == close(expected.select(names).to_numpy().ravel().tolist())


def test_the_textbook_example():
    result = values(ft.evaluate(DATA / "binary_40.csv", "y", score="prob"))
    assert [result[name] for name in ("accuracy", "sensitivity", "specificity", "precision")] == close(
        [33 / 40, 17 / 20, 16 / 20, 17 / 21]
    )


@pytest.mark.parametrize(
    ("average", "options"),
    [("macro", {"multi_class": "ovr"}), ("weighted", {"multi_class": "ovr"}), ("hand_till", {"multi_class": "ovo"})],
)
def test_a_score_per_class(source, average, options):
    data = scored()
    result = ft.evaluate(source(data), "tier", score=CLASSES, average=average, by="region")
    rows, plain = in_group(data, "east"), "macro" if average == "hand_till" else average
    y, p = rows["tier"], rows.select(CLASSES.values()).to_numpy()
    predicted = np.array(list(CLASSES))[p.argmax(axis=1)]
    assert values(in_group(result, "east")) == close(
        {
            "roc_auc": sk.roc_auc_score(y, p, average=plain, **options),
            "log_loss": sk.log_loss(y, p),
            "brier": sk.brier_score_loss(y, p),
            "accuracy": sk.accuracy_score(y, predicted),
            "balanced_accuracy": sk.balanced_accuracy_score(y, predicted),
            "precision": sk.precision_score(y, predicted, average=plain),
            "recall": sk.recall_score(y, predicted, average=plain),
            "f1": sk.f1_score(y, predicted, average=plain),
        }
    )


def test_a_row_per_class(source):
    data = scored()
    result = ft.evaluate(source(data), "tier", score=CLASSES, average="none", metrics=["f1", "roc_auc"], weight="w")
    predicted = np.array(list(CLASSES))[data.select(CLASSES.values()).to_numpy().argmax(axis=1)]
    f1 = sk.f1_score(data["tier"], predicted, average=None, sample_weight=data["w"])
    auc = [
        sk.roc_auc_score(data["tier"] == label, data[name], sample_weight=data["w"]) for label, name in CLASSES.items()
    ]
    assert result.columns == ["class", "metric", "value", "n"]
    assert result["class"].to_list() == list("aabbcc")
    assert result["value"].to_list() == close(np.column_stack([f1, auc]).ravel().tolist())


def test_an_average_covers_the_classes_of_the_group_or_those_listed():
    data = pl.DataFrame({"g": [1, 1, 2, 2], "y": list("abcc"), "p": list("aacc")})
    assert ft.evaluate(data, "y", estimate="p", metrics="f1", by="g")["value"].to_list() == close([1 / 3, 1])
    listed = ft.evaluate(data, "y", estimate="p", metrics="f1", average="macro", labels=["a", "c"])
    assert listed["value"].item() == close((2 / 3 + 1) / 2)


@pytest.mark.parametrize(
    ("truth", "prediction", "expected"),
    [
        ([1.5, 2.0], {"estimate": [1, 2]}, "rmse mae r2"),
        ([3, 7], {"estimate": [2.5, 7.0]}, "rmse mae r2"),
        ([0, 1], {"estimate": [0.0, 1.0]}, "accuracy sensitivity specificity precision f1"),
        ([True, False], {"estimate": [1, 0]}, "accuracy sensitivity specificity precision f1"),
        ([-1, 1], {"score": [-2.0, 3.0]}, "roc_auc average_precision"),
        (["a", "b"], {"estimate": ["a", "c"]}, "accuracy balanced_accuracy precision recall f1"),
    ],
)
def test_default_metrics_suit_the_columns(truth, prediction, expected):
    data = pl.DataFrame({"y": truth, **prediction})
    assert ft.evaluate(data, "y", **{role: role for role in prediction})["metric"].to_list() == expected.split()


def test_incomplete_rows_are_out_for_every_model_and_their_group_stays(source):
    data = pl.concat(
        [B.with_columns(g=1), pl.DataFrame({"y": [1, 0], "prob": [0.05, None], "g": [1, 2]})], how="vertical_relaxed"
    )
    data = data.with_columns(other=pl.col("prob").replace(0.05, float("nan")))
    with pytest.warns(ft.FrametuneWarning, match="Left out 2 of 7 rows") as caught:
        result = ft.evaluate(source(data), "y", score=["prob", "other"], metrics="roc_auc", by="g")
    assert len(caught) == 1
    assert result.drop("value").rows() == [
        (1, "prob", "roc_auc", 5, 2),
        (1, "other", "roc_auc", 5, 2),
        (2, "prob", "roc_auc", 0, 0),
        (2, "other", "roc_auc", 0, 0),
    ]
    assert result["value"].to_list() == [close(5 / 6), close(5 / 6), None, None]


@pytest.mark.parametrize("by", [None, "g"])
def test_infinite_and_signed_zero_scores_rank_normally(source, by):
    scores = [float("inf"), float("inf"), 0.0, -0.0, -5e-324, float("-inf")] * 50
    data = pl.DataFrame({"y": [1, 0, 0, 1, 1, 0] * 50, "s": scores, "g": 1})
    expected = sk.roc_auc_score(data["y"], [3, 3, 2, 2, 1, 0] * 50)
    assert ft.evaluate(source(data), "y", score="s", metrics="roc_auc", by=by)["value"].item() == close(expected)


def test_groups_with_weights_of_very_different_scale(source):
    data = scored().with_columns(w=(pl.col("w") + 0.1) * pl.when(pl.col("region") == "east").then(1e15).otherwise(1e-3))
    result = ft.evaluate(source(data), "y", score="prob", metrics="roc_auc", by="region", weight="w")
    west = in_group(data, "west")
    assert in_group(result, "west")["value"].item() == close(
        sk.roc_auc_score(west["y"], west["prob"], sample_weight=west["w"])
    )


def test_periods_and_expressions_as_groups(source):
    data = B.with_columns(day=pl.Series(["2024-01-31", "2024-01-02", "2024-02-01", "2024-02-29", None]))
    result = ft.evaluate(
        source(data),
        "y",
        score="prob",
        metrics="roc_auc",
        by=(pl.col("prob") > 0).alias("any"),
        time="day",
        every="1mo",
    )
    assert result.select("any", "period", "value").rows() == [
        (True, date(2024, 1, 1), 1.0),
        (True, date(2024, 2, 1), 1.0),
        (True, None, None),
    ]


@pytest.mark.parametrize("name", ["group", "score", "event", "weight", "input_0", "part", "*", "^a$", "a.b c"])
def test_any_column_name_serves(source, name):
    data = B.with_columns(pl.lit("x").alias(name))
    assert ft.evaluate(source(data), "y", score="prob", metrics="roc_auc", by=name).row(0)[:3] == (
        "x",
        "roc_auc",
        close(5 / 6),
    )
    assert ft.evaluate(B.rename({"prob": name}), "y", score=name, metrics="roc_auc")["value"].item() == close(5 / 6)


def test_own_metrics_and_ours_with_options(source):
    data = scored()
    metrics = [
        ft.Metric("f2", partial(ft.f_beta, beta=2), better="higher"),
        ft.Metric("f1_low", partial(ft.f1, threshold=0.2), better="higher"),
        ft.Metric("typical", lambda y, p: p.filter(y).median(), better="higher"),
    ]
    result = ft.evaluate(source(data), "y", score="prob", metrics=metrics, by="region")
    rows = in_group(data, "west")
    assert values(in_group(result, "west")) == close(
        {
            "f2": sk.fbeta_score(rows["y"], rows["prob"] >= 0.5, beta=2),
            "f1_low": sk.f1_score(rows["y"], rows["prob"] >= 0.2),
            "typical": np.median(rows.filter(y=1)["prob"]),
        }
    )


@pytest.mark.parametrize(("top", "flagged"), [(0, 0), (0.19, 0), (0.2, 1), (0.59, 1), (0.6, 3), (1, 5)])
def test_top_never_splits_a_tie(source, top, flagged):
    data = source(B.with_columns(prob=pl.Series([9, 7, 7, 3, 1])))
    assert ft.evaluate(data, "y", score="prob", metrics="detection_prevalence", top=top)["value"].item() == flagged / 5


def test_top_is_a_share_of_each_group_without_rounding_loss(source):
    data = pl.DataFrame({"g": [1] * 100 + [2] * 200, "y": [0, 1] * 150, "s": range(300)})
    result = ft.evaluate(source(data), "y", score="s", metrics="detection_prevalence", top=0.29, by="g")
    assert result["value"].to_list() == close([0.29, 0.29])


def test_every_local_input_gives_the_same(tmp_path):
    import duckdb

    B.with_columns(k=pl.Series([1, 1, 2, 2, 2])).write_parquet(tmp_path / "hive", partition_by="k")
    inputs = [B.lazy(), B.to_pandas(), B.to_arrow(), duckdb.from_arrow(B.to_arrow()), tmp_path / "hive"]
    for data in [*inputs, f"{tmp_path}/hive/*/*.parquet"]:
        assert ft.evaluate(data, "y", score="prob", metrics="roc_auc")["value"].item() == close(5 / 6)


@pytest.mark.parametrize("order", ["shuffled", "ascending", "descending"])
def test_many_scores_in_any_order_match_scikit_learn(order):
    rng = np.random.default_rng(0)
    y = rng.random(450_000) < 0.5
    margin = (rng.normal(size=len(y)) + y).round(2)  # ties, with both 0.0 and -0.0
    data = pl.DataFrame({"y": y, "margin": margin})
    data = data if order == "shuffled" else data.sort("margin", descending=order == "descending")
    before = data["margin"].to_numpy().copy()
    found = ft.evaluate(data, "y", score="margin", metrics=["roc_auc", "average_precision"])
    expected = {"roc_auc": sk.roc_auc_score(y, margin), "average_precision": sk.average_precision_score(y, margin)}
    assert values(found) == close(expected)
    assert np.array_equal(data["margin"], before)


@pytest.mark.parametrize("by", [None, "shop"])
def test_weighted_quartiles_keep_their_digits_far_from_zero(by):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"y": rng.normal(size=5_000), "guess": 0.0, "w": 3 * rng.random(5_000), "shop": 1})
    near, far = (
        ft.evaluate(rows, "y", estimate="guess", weight="w", by=by, metrics="rpiq")["value"].item()
        for rows in (table, table.with_columns(pl.col("y", "guess") + 1e9))
    )
    assert far == pytest.approx(near, abs=1e-6)
