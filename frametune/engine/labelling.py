"""Which labels a table holds, and which of them is the event."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NoReturn

import polars as pl

from frametune.engine.table import Table
from frametune.errors import FrametuneError, listing
from frametune.metrics.inputs import MOST_CLASSES, Input, Label, comparable_labels, plain

_SHOWN = 1_000
_LIKELY_EVENTS = ("yes", "y", "true", "t", "1", "positive", "pos")
_EXCUSE = ContextVar[Callable[[Label, pl.Series], bool]]("excuse", default=lambda *_: False)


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


def as_labels(truth: Input, labels: Iterable[Label]) -> pl.Series:
    """Python values in the type of the truth's labels."""
    dtype = pl.String if truth.is_text else pl.Float64 if truth.can_be_fractional else truth.dtype
    return pl.Series(list(map(plain, labels)), strict=False).cast(dtype)


def require_shared(truth: Input, truths: pl.Series, estimate: Input, estimates: pl.Series) -> None:
    """Fail if the two columns' labels are of different kinds, or spelled differently throughout."""
    comparable_labels(truth, estimate)
    if set(estimates).isdisjoint(truths) and len(estimates) + len(truths) > 2:
        raise FrametuneError(
            f"{truth.title} holds {listing(truths)}, and {estimate.name} holds {listing(estimates)}. "
            "They have no label in common: spell them alike."
        )


def plain_pair(labels: pl.Series) -> list[Label] | None:
    """The negative and positive label, if the labels are of a kind that needs no `positive`."""
    if labels.dtype == pl.Boolean:
        return [False, True]
    if labels.dtype.is_numeric():
        return next((pair for pair in ([0, 1], [-1, 1]) if set(labels) <= set(pair)), None)
    return None


def require_binary(table: Table, source: Input) -> None:
    """Fail unless the labels are 0/1 or -1/+1."""

    def look(_: int = 1) -> None:
        labels = table.distinct(source.label, _SHOWN)
        if plain_pair(labels) is None:
            ask_for_positive(source, labels)

    if source.dtype.is_numeric():
        table.watch((source.label != 0) & (source.label != 1), lambda count: look() if count else None)
    else:
        look()


def ask_for_positive(source: Input, labels: pl.Series) -> NoReturn:
    values = labels.to_list()
    example = next((label for label in values if str(label).casefold() in _LIKELY_EVENTS), values[-1])
    many = " For several classes, give score= a mapping {label: column}." if len(values) > 2 else ""
    if many and source.dtype.is_numeric():
        many += " To judge predicted amounts, pass them as estimate=."
    raise FrametuneError(
        f"{source.title} holds {_shown(labels)}. Say which one is the event: positive={example!r}.{many}"
    )


@contextmanager
def excusing(excuse: Callable[[Label, pl.Series], bool]) -> Iterator[None]:
    """Within the block, a truth may lack `positive` if `excuse(positive, its labels)` says so."""
    token = _EXCUSE.set(excuse)
    try:
        yield
    finally:
        _EXCUSE.reset(token)


def require_label(table: Table, sources: Sequence[Input], positive: Label) -> None:
    """Fail if none of the columns holds `positive`, unless the first could be expected to lack it."""
    first, positive = sources[0], plain(positive)

    def refuse(count: int = 0, *, is_excusable: bool = True) -> None:
        if count:
            return
        labels = table.distinct(first.label, _SHOWN)
        if positive not in (plain_pair(labels) or ()) and not (is_excusable and _EXCUSE.get()(positive, labels)):
            raise FrametuneError(
                f"{first.title} has no label {positive!r}: it holds {_shown(labels)}. Give one of those as positive=."
            )

    try:
        first.equals(positive)
    except FrametuneError:
        refuse(is_excusable=False)
        raise
    # An Enum declares its labels, so a day without events is no mistake.
    if not isinstance(first.dtype, pl.Enum):
        table.watch(pl.any_horizontal(holds(source, positive) for source in sources), refuse)


def holds(source: Input, label: Label) -> pl.Expr:
    """Whether a row has the label. Unlike the truth, an Enum of predictions need not declare it."""
    return source.label == label if source.is_text and isinstance(label, str) else source.equals(label)


def _shown(labels: pl.Series) -> str:
    if len(labels) > _SHOWN:
        return f"over {_SHOWN:,} different values, such as {listing(labels.head(3))}"
    return listing(labels)
