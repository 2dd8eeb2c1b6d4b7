import shutil

import pytest

from frametune.store import open_store


@pytest.fixture(scope="session")
def empty_file(tmp_path_factory):
    store = open_store(tmp_path_factory.mktemp("empty") / "runs.duckdb")
    store.prepare()
    return store.path


@pytest.fixture
def db(empty_file, tmp_path):
    """A results file with nothing in it yet."""
    return shutil.copyfile(empty_file, tmp_path / "runs.duckdb")
