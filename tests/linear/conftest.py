import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On tables this small, BLAS and OpenMP threads only wait for one another."""
    with threadpool_limits(1):
        yield
