import pytest

from tests.inside import LIMITS

OTHER_PROCESSES = {"browser", "client", "dashboard", "older_client", "program", "spark", "subprocess"}
"""The fixtures, helpers and modules that start one."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test's first case is quick, unless it starts another process or runs the examples of a manual page."""
    firsts = {item.nodeid.partition("[")[0]: item for item in reversed(items)}
    for item in firsts.values():
        uses = (*item.fixturenames, *item.function.__code__.co_names) if isinstance(item, pytest.Function) else ()
        if OTHER_PROCESSES.isdisjoint(uses) and not item.name.startswith("test_the_examples_run"):
            item.add_marker(pytest.mark.quick)


@pytest.fixture
def shrink(monkeypatch):
    """Lowers limits for one test, so that a small table is treated as a large one: `shrink(held_rows=1)`."""

    def shrink(**limits):
        for name, value in limits.items():
            monkeypatch.setattr(f"frametune.{LIMITS[name]}", value)

    return shrink
