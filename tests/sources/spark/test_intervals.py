import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import frametune as ft
from tests.evaluation.tables import scored

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")

TABLE = scored(1_500).with_row_index("home").with_columns(pl.col("home").cast(pl.Int64) // 3)


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (ft.compare, {"score": ["prob", "p_a"], "by": "region", "metrics": ["roc_auc", "f1"]}),
        (ft.compare_groups, {"score": "prob", "group": "region", "metrics": "f1", "cluster": "home", "weight": "w"}),
    ],
)
def test_groups_are_resampled_on_the_executors_as_in_memory(on_spark, small_parts, call, options):
    small_parts(700)
    assert_frame_equal(call(on_spark(TABLE), "y", resamples=50, **options), call(TABLE, "y", resamples=50, **options))


def test_a_large_group_is_resampled_from_summaries(on_spark, shrink):
    shrink(large_group_rows=1_000)
    options = {"score": "prob", "metrics": ["roc_auc", "average_precision", "log_loss"], "ci": 0.9}
    found, held = (ft.evaluate(data, "y", **options)["lower", "upper"].to_numpy() for data in (on_spark(TABLE), TABLE))
    np.testing.assert_allclose(found[0], held[0])
    np.testing.assert_array_less(np.abs(found - held).max(1), 0.15 * np.ptp(held, axis=1))
