import polars as pl
import pytest
from polars.testing import assert_frame_equal

import frametune as ft
from tests.evaluation.drifts import COLUMNS, IS_OLD, TABLE

OLD, NEW = TABLE.filter(IS_OLD).cast({"visits": pl.Float64}), TABLE.filter(~IS_OLD)


def test_a_condition_in_several_ranges(on_spark, small_parts):
    small_parts(200)
    options = {"baseline": IS_OLD, "by": "region", "time": "day", "every": "1mo", "weight": "times"}
    columns = ["amount", "plan"]
    assert_frame_equal(ft.drift(on_spark(TABLE), columns, **options), ft.drift(TABLE, columns, **options))


@pytest.mark.parametrize("is_local", [False, True])
def test_a_baseline_table(on_spark, is_local):
    columns = COLUMNS[1:] if is_local else COLUMNS[:1]
    found = ft.drift(on_spark(NEW), columns, baseline=OLD.cast({"plan": pl.Categorical}) if is_local else on_spark(OLD))
    assert_frame_equal(found, ft.drift(NEW, columns, baseline=OLD))
