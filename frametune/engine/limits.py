"""Sizes past which a request is a mistake, such as an id column passed as labels."""

import math
from collections.abc import Iterator

import polars as pl

from frametune.errors import FrametuneError

MOST_MATRIX_CLASSES = 2_000
MOST_RESULT_ROWS = 20_000_000
MOST_WHOLE_GROUP_ROWS = 10_000_000
_STRETCH_ROWS = 250_000


def check_result_size(groups: int, **factors: int) -> None:
    """The factors say what each group has a row for, such as thresholds and models."""
    if (rows := groups * math.prod(factors.values())) > MOST_RESULT_ROWS:
        several = {what: count for what, count in {"groups": groups, **factors}.items() if count > 1}
        raise FrametuneError(
            f"{' times '.join(f'{count:,} {what}' for what, count in several.items())} would make {rows:,} rows, and "
            f"the limit is {MOST_RESULT_ROWS:,}. Ask for fewer in one call, or check that by= is not an id column."
        )


def stretches(groups: int, rows_each: int) -> Iterator[range]:
    """The groups, a few at a time, so that the work on a large result takes little memory beside it."""
    step = max(1, _STRETCH_ROWS // rows_each)
    return (range(start, min(start + step, groups)) for start in range(0, groups, step))


def check_whole_group(sizes: pl.Series) -> None:
    if (largest := sizes.sort()[-1]) > MOST_WHOLE_GROUP_ROWS:
        raise FrametuneError(
            "mase with time=, and a Metric with a function of your own, need a whole group on one Spark executor. "
            f"The limit is {MOST_WHOLE_GROUP_ROWS:,} rows, and one group has {largest:,}. "
            "Make smaller groups with by=, or give mase its naive_mae."
        )
