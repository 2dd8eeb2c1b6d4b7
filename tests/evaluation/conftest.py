import itertools

import pytest

from frametune.sources import batches


@pytest.fixture(params=["held", "streamed"])
def source(request, tmp_path, monkeypatch):
    """Turns a frame into an input: itself, or a file that counts as too large and is cut into many parts."""
    if request.param == "held":
        return lambda frame: frame
    monkeypatch.setattr(batches, "HELD_ROWS", 1)
    monkeypatch.setattr(batches, "PART_ROWS", 70)
    monkeypatch.setattr(batches, "_BATCH_ROWS", 150)
    paths = (tmp_path / f"{number}.parquet" for number in itertools.count())

    def saved(frame):
        frame.write_parquet(path := next(paths), row_group_size=110)
        return path

    return saved
