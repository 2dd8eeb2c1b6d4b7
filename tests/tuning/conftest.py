import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On tables this small, BLAS and OpenMP threads only wait for one another."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def db(tmp_path):
    return tmp_path / "runs.duckdb"


@pytest.fixture
def log(tmp_path):
    return str(tmp_path / "log")
