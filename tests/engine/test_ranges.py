"""Rows that are too many to hold are sorted in parts, and each part has to stay small."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import frametune as ft
from frametune.sources import batches

ROWS, PART_ROWS = 200_000, 20_000
ROW = np.arange(ROWS)
GROUPS = {"in turns": ROW % 10, "in blocks": ROW // 50_000, "one": ROW * 0}


@pytest.mark.parametrize("layout", GROUPS)
@pytest.mark.parametrize("order", ["classes alternate", "sorted scores"])
def test_parts_are_even_in_any_order_of_rows(layout, order, tmp_path, monkeypatch, shrink):
    y = ROW // (10 if layout == "in turns" else 1) % 2
    score = np.random.default_rng(0).normal(size=ROWS) + 5 * y
    data = pl.DataFrame({"group": GROUPS[layout], "y": y, "score": np.sort(score) if "sorted" in order else score})
    data.write_parquet(path := tmp_path / "scores.parquet")
    sizes, map_parts = [], batches.Local.map_parts

    def measured(self, apply, *rest):
        return map_parts(self, lambda part, rows: sizes.append(rows.height) or apply(part, rows), *rest)

    shrink(held_rows=1, part_rows=PART_ROWS)
    monkeypatch.setattr(batches.Local, "map_parts", measured)
    found = ft.evaluate(path, "y", score="score", metrics="roc_auc", by="group")
    expected = [roc_auc_score(each["y"], each["score"]) for each in data.partition_by("group")]
    assert found["value"].to_list() == pytest.approx(expected, abs=1e-9)
    assert sum(sizes) == ROWS
    assert max(sizes) < 1.5 * PART_ROWS
