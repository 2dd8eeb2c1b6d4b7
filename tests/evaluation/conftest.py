import itertools

import pytest


@pytest.fixture(params=["held", "streamed"])
def source(request, tmp_path, shrink):
    """Turns a frame into an input: itself, or a file that counts as too large and is cut into many parts."""
    if request.param == "held":
        return lambda frame: frame
    shrink(held_rows=1, part_rows=70, batch_rows=150)
    paths = (tmp_path / f"{number}.parquet" for number in itertools.count())

    def saved(frame):
        frame.write_parquet(path := next(paths), row_group_size=110)
        return path

    return saved
