"""Sizes past which a request is a mistake, such as an id column passed as labels."""

import polars as pl

from frametune.errors import FrametuneError

MOST_CLASSES = 50_000
MOST_MATRIX_CLASSES = 2_000
MOST_RESULT_ROWS = 20_000_000
MOST_WHOLE_GROUP_ROWS = 10_000_000


def check_result_size(groups: int, each: int, what: str) -> None:
    if groups * each > MOST_RESULT_ROWS:
        raise FrametuneError(
            f"{groups:,} groups with {each:,} {what} each would make {groups * each:,} rows, and the limit is "
            f"{MOST_RESULT_ROWS:,}. Ask for fewer {what}, or check that by= is not an id column."
        )


def check_whole_group(sizes: pl.Series) -> None:
    if (largest := sizes.sort()[-1]) > MOST_WHOLE_GROUP_ROWS:
        raise FrametuneError(
            "mase with time=, and a Metric with a function of your own, need a whole group on one Spark executor. "
            f"The limit is {MOST_WHOLE_GROUP_ROWS:,} rows, and one group has {largest:,}. "
            "Make smaller groups with by=, or give mase its naive_mae."
        )
