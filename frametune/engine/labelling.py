"""Checks of the labels that a table holds."""

from collections.abc import Callable, Sequence

import polars as pl

from frametune.engine.table import Table
from frametune.errors import FrametuneError, listing
from frametune.metrics.events import MOST_SHOWN, ask_for_positive, holds, plain_pair, refuse_label
from frametune.metrics.inputs import MOST_CLASSES, Input, Label, comparable_labels, plain


def labels_of(table: Table, source: Input, *, most: int = MOST_CLASSES) -> pl.Series:
    """The column's labels in ascending order."""
    if source.dtype.is_nested():
        raise FrametuneError(f"{source.title} is of type {source.dtype}, which cannot hold labels.")
    found = table.distinct(source.label, most)
    if source.can_be_fractional and not (fractions := found.filter(found % 1 != 0)).is_empty():
        raise FrametuneError(
            f"{source.title} holds {fractions[0]!r}, but labels are not fractions. If it is a probability, pass it "
            "as score=; if it is an amount, use metrics for numbers, such as rmse."
        )
    if len(found) > most:
        raise FrametuneError(
            f"{source.title} holds more than {most:,} different labels, which is the limit. "
            "Is it an id or an amount? Pass the column of classes."
        )
    return found


def require_shared(truth: Input, truths: pl.Series, estimate: Input, estimates: pl.Series) -> None:
    """Fail if the two columns' labels are of different kinds, or spelled differently throughout."""
    comparable_labels(truth, estimate)
    if set(estimates).isdisjoint(truths) and len(estimates) + len(truths) > 2:
        raise FrametuneError(
            f"{truth.title} holds {listing(truths)}, and {estimate.name} holds {listing(estimates)}. "
            "They have no label in common: spell them alike."
        )


def require_binary(table: Table, source: Input) -> None:
    """Fail unless the labels are 0/1 or -1/+1."""

    def look() -> None:
        labels = table.distinct(source.label, MOST_SHOWN)
        if plain_pair(labels) is None:
            ask_for_positive(source, labels)

    if source.dtype.is_numeric():
        table.watch((source.label != 0) & (source.label != 1), lambda count: look() if count else None)
    else:
        look()


def require_label(
    table: Table, sources: Sequence[Input], positive: Label, excuse: Callable[[Label, pl.Series], bool] | None
) -> None:
    """Fail if none of the columns holds `positive`, unless the first could be expected to lack it."""
    first, positive = sources[0], plain(positive)

    def refuse(count: int = 0, *, is_excusable: bool = True) -> None:
        if count:
            return
        labels = table.distinct(first.label, MOST_SHOWN)
        if positive not in (plain_pair(labels) or ()) and not (is_excusable and excuse and excuse(positive, labels)):
            refuse_label(first, positive, labels)

    try:
        first.equals(positive)
    except FrametuneError:
        refuse(is_excusable=False)
        raise
    # An Enum declares its labels, so a day without events is no mistake.
    if not isinstance(first.dtype, pl.Enum):
        table.watch(pl.any_horizontal(holds(source, positive).expr for source in sources), refuse)
