import pytest

from tests.inside import LIMITS


@pytest.fixture
def shrink(monkeypatch):
    """Lowers limits for one test, so that a small table is treated as a large one: `shrink(held_rows=1)`."""

    def shrink(**limits):
        for name, value in limits.items():
            monkeypatch.setattr(f"frametune.{LIMITS[name]}", value)

    return shrink
