"""The values that yardstick gives in R."""

from pathlib import Path

import polars as pl
import pytest

import frametune as ft
from tests.conformance.cases import Case
from tests.inside import CATALOGUE, Family

DATA = Path(__file__).parents[1] / "data"
TIERS = {tier: tier for tier in ("bronze", "silver", "gold")}


def read(name):
    return pl.read_csv(DATA / f"{name}.csv")


def close_to(value):
    return pytest.approx(value, rel=1e-9)


def cut(metric):
    return {"threshold": 0.5} if CATALOGUE[metric].family is Family.LABELS else {}


@pytest.mark.parametrize(("metric", "value"), read("binary_40.metrics").rows())
def test_binary(engine, metric, value):
    assert engine.whole(read("binary_40"), Case(metric, "y", "prob", cut(metric))) == close_to(value)


@pytest.mark.parametrize(("weighted", "metric"), sorted(set(read("binary_600.metrics")["weighted", "metric"].rows())))
def test_binary_by_segment(engine, weighted, metric):
    table = read("binary_600")
    table = pl.concat([table.with_columns(name="segment"), table.with_columns(name=pl.lit("all"))])
    case = Case(metric, "churn", "score_a", cut(metric) | {"positive": "yes"}, "weight" if weighted else None)
    values = read("binary_600.metrics").filter(weighted=weighted, metric=metric)
    assert engine.by_name(table, case) == close_to(dict(values["segment", "value"].rows()))


@pytest.mark.parametrize(("weighted", "metric", "value"), read("regression_300.metrics").rows())
def test_regression(engine, weighted, metric, value):
    case = Case(metric, "y", "pred", weight="weight" if weighted else None)
    assert engine.whole(read("regression_300"), case) == close_to(value)


@pytest.mark.parametrize(
    ("metric", "average", "value"), read("multiclass_300.metrics").filter(pl.col("metric") != "roc_auc").rows()
)
def test_multiclass(engine, metric, average, value):
    case = Case(metric, "tier", TIERS if metric == "log_loss" else "pred", {"average": average} if average else {})
    assert engine.whole(read("multiclass_300"), case) == close_to(value)


@pytest.mark.parametrize(("metric", "average", "value"), read("multiclass_300.metrics").filter(metric="roc_auc").rows())
def test_multiclass_auc(metric, average, value):
    assert read("multiclass_300").select(ft.roc_auc("tier", TIERS, average=average)).item() == close_to(value)
