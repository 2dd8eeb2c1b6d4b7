from collections import defaultdict

import pytest

from tests.inside import LIMITS

OTHER_PROCESSES = {"browser", "client", "dashboard", "older_client", "program", "spark", "subprocess"}
"""The fixtures, helpers and modules that start one."""
SLOW = tuple(f"tests/{name}/" for name in ("cli", "monitoring", "plot", "reporting", "store", "tuning", "uncertainty"))
"""Nearly every test here writes results, draws or resamples."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The first case of each test that needs no other process is quick; in SLOW, of one such test to a file."""
    in_file = defaultdict(set)
    for item in items:
        file, _, test = item.nodeid.partition("[")[0].partition("::")
        uses = (*item.fixturenames, *item.function.__code__.co_names) if isinstance(item, pytest.Function) else ()
        is_slow = test == "test_the_examples_run" or not OTHER_PROCESSES.isdisjoint(uses)
        is_full = file.startswith(SLOW) and in_file[file]
        if not (is_slow or is_full or test in in_file[file]):
            in_file[file].add(test)
            item.add_marker(pytest.mark.quick)


@pytest.fixture
def shrink(monkeypatch):
    """Lowers limits for one test, so that a small table is treated as a large one: `shrink(held_rows=1)`."""

    def shrink(**limits):
        for name, value in limits.items():
            monkeypatch.setattr(f"frametune.{LIMITS[name]}", value)

    return shrink
