import polars as pl
import pytest

import frametune as ft
from tests.evaluation.drifts import COLUMNS, IS_OLD, TABLE
from tests.plot.drawing import Drawing


def test_a_bar_for_each_column_from_the_largest_down():
    result = ft.drift(TABLE, COLUMNS, baseline=IS_OLD).sort("psi", descending=True)
    drawing = Drawing(ft.plot.drift(result.reverse()))
    assert drawing.ticks("left") == result["column"].to_list()
    widths = pl.Series([bar["width"] for bar in sorted(drawing.items("rect"), key=lambda bar: bar["y"])])
    assert list(widths / widths[0]) == pytest.approx(result["psi"] / result["psi"][0])


def test_a_cell_for_each_period_in_a_panel_for_each_group():
    table = TABLE.rename({"plan": "</script>"})
    result = ft.drift(table, ["amount", "</script>"], baseline=IS_OLD, by="region", time="day", every="1mo")
    drawing = Drawing(ft.plot.drift(result))
    assert len(drawing.items("rect")) == result.height == 12
    assert {"region: (missing)", "</script>", "2026-04-01"} <= set(drawing.texts())


@pytest.mark.parametrize("periods", [{}, {"time": "day", "every": "1mo"}])
def test_a_group_without_a_baseline_does_not_pass_for_a_steady_one(periods):
    with pytest.warns(ft.FrametuneWarning, match="no rows in the baseline"):
        found = ft.drift(TABLE, "amount", baseline=TABLE.drop_nulls("region"), by="region", **periods)
    assert f"Not drawn: {found.height // 3} of {found.height} values" in ft.plot.drift(found).to_json()
