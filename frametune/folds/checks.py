"""Refusing requests that cannot be met."""

import math
import re
from numbers import Integral, Real

import polars as pl

from frametune.errors import FrametuneError, listing

SPLITS = ("train", "validation", "test")


def whole(name: str, value: object, *, least: float = -math.inf, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        bounds = f" from {least:,} to {most:,}" if math.isfinite(least) else ""
        raise FrametuneError(f"`{name}` must be a whole number{bounds}, not {value!r}.")
    return int(value)


def shares(train: float, validation: float) -> dict[str, float]:
    """The parts that are to have rows, with their shares."""
    for name, share in [("train", train), ("validation", validation)]:
        if not isinstance(share, Real) or not 0 <= float(share) <= 1:
            raise FrametuneError(f"`{name}` must be a share of the rows between 0 and 1, not {share!r}.")
    if train == 0:
        raise FrametuneError("train=0 leaves nothing to fit on. Give a share such as 0.75.")
    test = round(1 - train - validation, 12)
    if test < 0:
        raise FrametuneError(
            f"train={train} and validation={validation} add up to more than 1. Lower one of them; "
            "what is left over is the test set."
        )
    return {name: share for name, share in zip(SPLITS, [train, validation, test], strict=True) if share > 0}


def sizes(shares: dict[str, float], rows: int) -> list[int]:
    """Each share of the rows rounded down, with the remainder in the last part."""
    counts = [math.floor(round(share * rows, 6)) for share in shares.values()]
    counts[-1] += rows - sum(counts)
    for (name, share), count in zip(shares.items(), counts, strict=True):
        if not count:
            raise FrametuneError(
                f"A share of {share:g} of {rows:,} rows leaves {name!r} empty. Use a larger share or more rows."
            )
    return counts


def alone(name: str, reason: str, **others: object) -> None:
    if given := [other for other, value in others.items() if value]:
        raise FrametuneError(f"`{name}` cannot be combined with `{given[0]}`: {reason}. Leave one of them out.")


def not_taken(table: pl.LazyFrame, pattern: str) -> None:
    if taken := [name for name in table.collect_schema() if re.fullmatch(pattern, name)]:
        raise FrametuneError(
            f"The table already has {listing(taken)}, which would be overwritten or mixed up with the new "
            "column. Drop or rename what is there first."
        )


def split_values(split: pl.Series) -> None:
    values = split.drop_nulls().unique().sort().to_list()
    if "train" not in values or not set(values) <= set(SPLITS):
        raise FrametuneError(
            f"Column 'split' holds {listing(values)}. Folds go to the rows where it is 'train', and it may "
            "also hold 'validation' and 'test'. Recode it, or rename it if it means something else."
        )


def enough(count: int, unit: str, needed: int, what: str) -> None:
    if count < needed:
        raise FrametuneError(
            f"Cannot make {needed:,} {what} from {count:,} {unit}: each needs at least one. Ask for fewer."
        )
