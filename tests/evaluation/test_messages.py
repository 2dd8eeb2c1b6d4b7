import warnings
from functools import partial

import numpy as np
import polars as pl
import pytest

import frametune as ft
from tests.evaluation.tables import B, scored

TEXT = B.with_columns(y=pl.col("y").replace_strict({1: "yes", 0: "no"}))
IDS = pl.select(id=pl.int_range(60_000), y=pl.int_range(60_000) % 2, prob=0.5)
SCORE = {"score": "prob"}
OTHER_EVENT = ft.Metric("f", partial(ft.f1, positive=0, threshold=0.5), better="higher")
BY_LABEL = ft.Metric("found", lambda y, p: p.filter(y.is_in(["yes"])).mean(), better="higher")
UNWEIGHTED = ft.Metric("agree", lambda y, p, weight: (y == p).mean(), better="higher")


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        (B, {"score": "prb"}, "no column 'prb'. Did you mean 'prob'"),
        (B, {}, "estimate= for numbers or labels, or score="),
        (B.clear(), SCORE, "has no rows"),
        (B.with_columns(prob=None), SCORE, "Every row has a null"),
        (B, {**SCORE, "metrics": ["auc"]}, "no metric 'auc'. Did you mean 'roc_auc'"),
        (TEXT, {"estimate": "prob", "positive": "yes"}, "pass it as score="),
        (B, {"truth": "prob", **SCORE}, "pass them as estimate="),
        (TEXT, SCORE, "holds 'no' and 'yes'. Say which one is the event: positive='yes'"),
        (TEXT, {"estimate": "y"}, "positive='yes'"),
        (TEXT, {"estimate": "y", "metrics": "f1"}, "positive='yes'"),
        (B.with_columns(y=pl.col("y") + 1), SCORE, "holds 1 and 2"),
        (B.with_columns(y=pl.Series([1, 0, -1, 0, 0])), SCORE, "holds -1, 0 and 1"),
        (TEXT, {**SCORE, "positive": "Yes"}, "no label 'Yes': it holds 'no' and 'yes'"),
        (B, {**SCORE, "positive": np.array([0, 1])}, "A label is one value"),
        (B, {"estimate": "y", "positive": pl.Series([0, 1])}, "A label is one value"),
        (TEXT, {**SCORE, "positive": 1}, "no label 1: it holds 'no' and 'yes'"),
        (
            TEXT.with_columns(p=pl.col("y").str.to_titlecase()),
            {"estimate": "p", "positive": "yes"},
            "no label in common",
        ),
        (TEXT.with_columns(p=pl.col("y").str.to_titlecase()), {"estimate": "p"}, "no label in common"),
        (B, {"estimate": "prob"}, "pass them as score="),
        (B, {"estimate": "prob", "metrics": "f1"}, "labels are not fractions"),
        (B, {"estimate": "y", "metrics": "roc_auc"}, "needs scores"),
        (B, {**SCORE, "metrics": "rmse"}, "as estimate="),
        (B.with_columns(y=pl.col("y") + 3), {"estimate": "y"}, "could be counts or classes"),
        (B.with_columns(w=pl.Series([1, 1, -1, 1, 1])), {**SCORE, "weight": "w"}, "'w' holds -1, but weights"),
        (B.with_columns(pl.col("prob") * 10), {**SCORE, "metrics": "f1"}, "Give threshold="),
        (B.with_columns(pl.col("prob") * 10), {**SCORE, "metrics": "brier"}, "between 0 and 1"),
        (B.with_columns(pl.col("prob") / 0), {"estimate": "prob", "metrics": "rmse"}, "finite"),
        (B.cast({"prob": pl.String}), SCORE, "holds text where numbers are needed"),
        (B, {**SCORE, "threshold": 0.5, "top": 0.1}, "Give one of them"),
        (B, {**SCORE, "top": 10}, "from 0 to 1"),
        (B, {**SCORE, "average": "mean"}, "no average 'mean'"),
        (B, {"score": ["prob", "prob"]}, "Two models are named 'prob'"),
        (B.with_columns(metric=1), {**SCORE, "by": "metric"}, r"\.alias\("),
        (B.with_columns(model=1), {"score": ["prob"], "by": "model"}, r"\.alias\("),
        (B, {**SCORE, "every": "1mo"}, "with time="),
        (B.with_columns(day=pl.date(2024, 1, 1)), {**SCORE, "time": "day"}, "every='1mo'"),
        (B.with_columns(day=pl.date(2024, 1, 1)), {**SCORE, "time": "day", "every": "month"}, "span of time"),
        (B.with_columns(day=pl.date(2024, 1, 1)), {**SCORE, "time": "day", "every": "0d"}, "span of time"),
        (B, {**SCORE, "metrics": ft.Metric("f", partial(ft.f_beta, bta=2), better="higher")}, "Did you mean 'beta'"),
        (B, {**SCORE, "metrics": ft.Metric("f", partial(ft.f1, positive=2), better="higher")}, "no label 2"),
        (B, {**SCORE, "weight": "y", "metrics": ft.Metric("m", lambda y, p: p.max(), better="lower")}, "takes none"),
        (B.with_columns(t=1), {"estimate": "prob", "metrics": "mase", "time": "t"}, "holds 1 more than once"),
        (B, {**SCORE, "metrics": ft.Metric("each", lambda y, p, weight: p, better="lower")}, "one value per group"),
        (TEXT, {**SCORE, "positive": "yes", "metrics": BY_LABEL}, "the truth that a metric gets is already Boolean"),
        (B, {**SCORE, "by": pl.col("y").dt.year()}, "Polars could not compute the columns: .*year"),
        (B, {**SCORE, "positive": 1, "metrics": OTHER_EVENT}, "positive=0, but the score is for 1"),
        (scored(), {"truth": "tier", "score": {"a": "p_a", "b": "p_b"}}, "holds 'c'.* scores only for"),
    ],
)
def test_evaluate_names_the_cause(source, data, arguments, message):
    with pytest.raises(ft.FrametuneError, match=message):
        ft.evaluate(source(data), **{"truth": "y", **arguments})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ft.confusion_matrix(IDS, "id", estimate="y"), "more than 2,000 different labels.* an id"),
        (lambda: ft.evaluate(IDS, "id", estimate="y", average="macro"), "more than 50,000 different labels"),
        (lambda: ft.threshold_metrics(IDS, "y", "prob", by="id", thresholds=range(1000)), "limit is 20,000,000"),
        (lambda: ft.threshold_metrics(B, "y", pl.col("prob") * 9), "Give thresholds="),
        (lambda: ft.threshold_metrics(B, "y", "prob", thresholds=[float("nan")]), "must be a number"),
        (lambda: ft.threshold_metrics(B, "y", "prob", metrics="roc_auc"), "does not depend on the threshold"),
        (lambda: ft.threshold_metrics(B, "y", "prob", metrics=UNWEIGHTED), "must use weight"),
        (lambda: ft.threshold_metrics(B, "y", "prob", costs={"FP": 1}), "no cost 'FP'. Did you mean 'fp'"),
        (lambda: ft.best_threshold(B.with_columns(c=None), "y", "prob", costs={"fn": "c"}), "finite number in every"),
        (lambda: ft.threshold_metrics(B, "y", "prob", metrics=ft.Metric("group", ft.f1, "higher")), "another name"),
        (lambda: ft.best_threshold(B, "y", "prob"), "Say what makes a threshold best"),
        (lambda: ft.best_threshold(B, "y", "prob", maximize="f1", costs={"fp": 1}), "two different goals"),
        (lambda: ft.calibration_curve(B, "y", pl.col("prob") * 9), "between 0 and 1"),
        (lambda: ft.decision_curve(B, "y", "prob", thresholds=[1]), "below 1"),
    ],
)
def test_other_functions_name_the_cause(call, message):
    with pytest.raises(ft.FrametuneError, match=message):
        call()


def advice(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    assert all(each.category is ft.AdviceWarning and each.filename == __file__ for each in caught)
    return [str(each.message) for each in caught]


def test_a_rare_class_that_is_never_flagged_gets_each_warning_once():
    rare = pl.DataFrame({"y": [1] * 33 + [0] * 967, "g": [0, 1] * 500}).with_columns(a=pl.col("y") / 4, b=0.1)
    guessing, few = advice(lambda: ft.evaluate(rare, "y", score=["a", "b"], by="g"))
    assert "0.967, is no better than always guessing" in guessing
    assert "flags 0.00% of the rows" in few
    assert advice(lambda: ft.evaluate(rare, "y", score="a", threshold=0.2)) == []
    assert len(advice(lambda: ft.confusion_matrix(rare, "y", score="a"))) == 1


def test_guessing_the_common_one_of_several_classes():
    [message] = advice(lambda: ft.evaluate(pl.DataFrame({"y": list("aabc"), "p": "a"}), "y", estimate="p"))
    assert "0.500" in message


def test_a_reversed_score_is_pointed_out_but_noise_is_not():
    data = scored().with_columns(reversed=1 - pl.col("prob"))
    [message] = advice(lambda: ft.evaluate(data, "y", score="reversed", metrics="roc_auc"))
    assert "clearly below 0.5" in message
    assert advice(lambda: ft.evaluate(data, "y", score="p_a", metrics="roc_auc", by=pl.int_range(400) % 40)) == []
    assert advice(lambda: ft.evaluate(data, "y", score="prob")) == []


@pytest.mark.parametrize("columns", [{"score": "blank"}, {"estimate": "blank"}, {"score": "prob", "weight": "blank"}])
def test_an_empty_column_of_a_file_is_not_called_text(tmp_path, columns):
    path = tmp_path / "scores.csv"
    path.write_text("y,prob,blank\n1,0.9,\n0,0.2,\n")
    with pytest.raises(ft.FrametuneError, match=r"Every row has a null or NaN in .*'blank'"):
        ft.evaluate(path, "y", **columns)
