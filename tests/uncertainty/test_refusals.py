from functools import partial

import polars as pl
import pytest

import frametune as ft
from tests.evaluation.tables import CLASSES, scored

TABLE = scored().with_columns(lower=1, p_value=1, tags=pl.concat_list("tier"))
OBJECTS = pl.Series("thing", [object()] * TABLE.height, pl.Object)
CALLS = {
    "evaluate with ci=": partial(ft.evaluate, score="prob", ci=0.95),
    "compare": partial(ft.compare, score=["prob", "p_a"]),
    "weak_slices": partial(ft.weak_slices, score="prob", over="tier"),
}
evaluate, compare, weak_slices = CALLS.values()


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "region"}, r"Column 'region' is null or NaN in \d+ of the rows"),
        ({"cluster": pl.struct("tier", "region")}, r"null or NaN in \d+ of the rows"),
        ({"cluster": pl.struct("tier", gap=float("nan"))}, "null or NaN in 400 of the rows"),
        ({"cluster": "thing"}, "holds Python objects"),
        ({"cluster": "regoin"}, "Did you mean 'region'"),
        ({"cluster": ["tier", "y"]}, "takes one column"),
        ({"resamples": 0}, "resamples must be a whole number from 20"),
        ({"resamples": 100.5}, "resamples must be a whole number"),
        ({"seed": "a"}, "seed must be a whole number"),
        ({"weight": -pl.col("w")}, "weights cannot be negative"),
    ],
)
def test_bad_shared_options(name, options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        CALLS[name](TABLE.with_columns(OBJECTS), "y", **options)


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        *((call, {"ci": ci}, "such as 0.95") for call in (evaluate, compare) for ci in (95, 1, 0, True, float("nan"))),
        (evaluate, {"ci": None, "cluster": "tier"}, "Ask for them too"),
        (evaluate, {"by": "lower"}, "column 'lower' of its own"),
        (compare, {"score": "prob"}, "two models or more"),
        (compare, {"score": ["prob"]}, "two models or more"),
        (compare, {"by": "p_value"}, "column 'p_value' of its own"),
        (weak_slices, {"over": []}, "over= is empty"),
        (weak_slices, {"over": ["tier", "tier"]}, "Two columns in over="),
        (weak_slices, {"over": "teir"}, "Did you mean 'tier'"),
        (weak_slices, {"over": "tags"}, "has no levels"),
        (weak_slices, {"over": pl.col("tier", "region")}, "is one column"),
        (weak_slices, {"metric": ["f1", "recall"]}, "takes one metric"),
        (weak_slices, {"metric": "detection_prevalence"}, "No value of detection_prevalence is worse"),
        (weak_slices, {"metric": "brier", "score": "amount"}, "probabilities lie between 0 and 1"),
        (weak_slices, {"average": "none"}, "one value per slice"),
        (weak_slices, {"metric": "max_error", "score": None, "estimate": "prob"}, "No slice's max_error"),
        (weak_slices, {"resamples": 5}, "from 20 to 10,000,"),
        (weak_slices, {"fdr": 5}, "such as 0.05"),
        (weak_slices, {"bins": 1}, "bins must be"),
        (weak_slices, {"min_rows": 0}, "min_rows must be"),
        (weak_slices, {"pairs": [("tier", "region")]}, "True or False"),
    ],
)
def test_bad_options(call, options, message):
    with pytest.raises(ft.FrametuneError, match=message):
        call(TABLE, "y", **options)


def test_weak_slices_refuses_spark_and_too_many_rows_from_disk(tmp_path, shrink):
    with pytest.raises(ft.FrametuneError, match="needs the rows on one machine"):
        weak_slices(type("DataFrame", (), {"__module__": "pyspark.sql"})(), "y")
    shrink(held_rows=100, resampled_rows=399)
    TABLE.write_parquet(tmp_path / "scores.parquet")
    with pytest.raises(ft.FrametuneError, match="at most 399 rows from disk, not 400"):
        weak_slices(tmp_path / "scores.parquet", "y")


@pytest.mark.parametrize("name", CALLS)
def test_too_many_groups(name, shrink):
    shrink(resampled_groups=2)
    with pytest.raises(ft.FrametuneError, match="at most 2 groups, not 3"):
        CALLS[name](TABLE, "y", by="region")


def test_too_many_classes_or_slices(shrink):
    shrink(resampled_classes=2, slices=2)
    with pytest.raises(ft.FrametuneError, match="at most 2 classes"):
        evaluate(TABLE, "tier", score=CLASSES, average="none")
    with pytest.raises(ft.FrametuneError, match="over 2 slices"):
        weak_slices(TABLE, "y")
