"""Which of a column's labels is the event."""

from collections.abc import Iterable
from typing import NoReturn

import polars as pl

from frametune.errors import FrametuneError, listing
from frametune.metrics.inputs import Input, Label, plain

MOST_SHOWN = 1_000
_LIKELY_EVENTS = ("yes", "y", "true", "t", "1", "positive", "pos")


def as_labels(truth: Input, labels: Iterable[Label]) -> pl.Series:
    """Python values in the type of the truth's labels."""
    dtype = pl.String if truth.is_text else pl.Float64 if truth.can_be_fractional else truth.dtype
    return pl.Series(list(map(plain, labels)), strict=False).cast(dtype)


def plain_pair(labels: pl.Series) -> list[Label] | None:
    """The negative and positive label, if the labels are of a kind that needs no `positive`."""
    if labels.dtype == pl.Boolean:
        return [False, True]
    if labels.dtype.is_numeric():
        return next((pair for pair in ([0, 1], [-1, 1]) if set(labels) <= set(pair)), None)
    return None


def holds(source: Input, label: Label) -> Input:
    """Whether a row has the label. Unlike the truth, an Enum of predictions need not declare it."""
    return source.flag(source.label == label if source.is_text and isinstance(label, str) else source.equals(label))


def ask_for_positive(source: Input, labels: pl.Series) -> NoReturn:
    values = labels.to_list()
    example = next((label for label in values if str(label).casefold() in _LIKELY_EVENTS), values[-1])
    many = " For several classes, give score= a mapping {label: column}." if len(values) > 2 else ""
    if many and source.dtype.is_numeric():
        many += " To judge predicted amounts, pass them as estimate=."
    raise FrametuneError(
        f"{source.title} holds {_shown(labels)}. Say which one is the event: positive={example!r}.{many}"
    )


def refuse_label(source: Input, positive: Label, labels: pl.Series) -> NoReturn:
    raise FrametuneError(
        f"{source.title} has no label {positive!r}: it holds {_shown(labels)}. Give one of those as positive=."
    )


def _shown(labels: pl.Series) -> str:
    if len(labels) > MOST_SHOWN:
        return f"over {MOST_SHOWN:,} different values, such as {listing(labels.head(3))}"
    return listing(labels)
