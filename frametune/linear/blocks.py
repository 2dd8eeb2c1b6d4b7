"""Work on blocks of rows, on several cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Block = TypeVar("Block")
Result = TypeVar("Result")

_ROWS_AT_ONCE = 16_384
_NARROW = 256


def row_blocks(rows: int) -> list[slice]:
    """Blocks of equal size. They do not depend on the number of threads, so neither do sums over them."""
    count = -(-rows // _ROWS_AT_ONCE)
    return [slice(rows * index // count, rows * (index + 1) // count) for index in range(count)]


def each(work: Callable[[Block], Result], blocks: Sequence[Block], *, terms: int) -> Iterator[Result]:
    """The results in order, using as many threads as BLAS may.

    BLAS shares out a product with many terms well. With few, most of the time goes to moving rows.
    """
    threads = min((library.num_threads for library in _blas().lib_controllers), default=1)
    if terms > _NARROW or threads == 1 or len(blocks) == 1:
        return map(work, blocks)
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return pool.map(work, blocks)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
