"""A metric's arguments once their types are known: as numbers, as labels, and as events."""

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any, TypeAlias

import polars as pl

from frametune import unstable
from frametune.errors import FrametuneError, listing

Label: TypeAlias = Any
MOST_CLASSES = 50_000


@dataclass(frozen=True)
class Input:
    """A column, its type, and what to call it in a message, such as "Column 'churn'"."""

    expr: pl.Expr
    dtype: pl.DataType
    title: str

    @property
    def name(self) -> str:
        """The title, for the middle of a sentence."""
        return self.title[0].lower() + self.title[1:]

    @property
    def is_text(self) -> bool:
        return isinstance(self.dtype, pl.String | pl.Categorical | pl.Enum)

    @property
    def is_boolean(self) -> bool:
        return self.dtype == pl.Boolean

    @property
    def can_be_fractional(self) -> bool:
        return self.dtype.is_float() or self.dtype.is_decimal()

    @property
    def present(self) -> pl.Expr:
        """Neither null nor NaN."""
        return self.expr.is_not_nan().fill_null(False) if self.dtype.is_float() else self.expr.is_not_null()

    @property
    def number(self) -> pl.Expr:
        if self.dtype.is_decimal():
            # The direct cast can be one ulp off, which moves a score across a threshold.
            return self.expr.cast(pl.String).cast(pl.Float64)
        if self.dtype.is_numeric() or self.dtype in (pl.Boolean, pl.Null):
            return self.expr.cast(pl.Float64)
        kind = "text" if self.is_text else f"{self.dtype} values"
        raise FrametuneError(
            f"{self.title} holds {kind} where numbers are needed. Choose another column, or cast this one."
        )

    @property
    def label(self) -> pl.Expr:
        """The values in a type that compares with other columns of the same kind of label."""
        if self.is_text:
            return self.expr.cast(pl.String)
        return self.number if self.can_be_fractional else self.expr

    def flag(self, condition: pl.Expr) -> "Input":
        """A condition on this column, under its title."""
        return Input(condition, pl.Boolean(), self.title)

    def equals(self, label: Label) -> pl.Expr:
        if self.dtype == pl.Null:
            return self.expr.cast(pl.Boolean)
        literal = plain(label)
        if isinstance(self.dtype, pl.Enum) and literal not in self.dtype.categories.to_list():
            raise FrametuneError(f"{self.title} has no label {label!r}. Choose among {listing(self.dtype.categories)}.")
        is_numeric = self.dtype.is_numeric() or self.is_boolean
        if isinstance(literal, str) != self.is_text or isinstance(literal, Number) != is_numeric:
            raise FrametuneError(
                f"{self.title} is of type {self.dtype}, so it cannot hold the label {label!r}. "
                "Write the label as the column does. A score needs threshold=."
            )
        if self.is_boolean and literal not in (0, 1):
            raise FrametuneError(f"{self.title} holds True and False, so it has no label {label!r}.")
        if is_numeric and not self.is_boolean:
            literal = int(literal) if float(literal).is_integer() else float(literal)
        return self.label == (bool(literal) if self.is_boolean else literal)

    def comparable(self, thresholds: Sequence[float]) -> pl.Series:
        """The thresholds at this column's precision, so that a Float32 0.7 is at least 0.7."""
        exact = pl.Series(thresholds, dtype=pl.Float64)
        return exact.cast(self.dtype).cast(pl.Float64) if self.dtype.is_float() else exact

    def at_least(self, threshold: float) -> pl.Expr:
        cut: float = self.comparable([check_option("threshold", threshold, infinite=True)]).item()
        return self.number >= cut

    def thresholds_reached(self, ascending: Sequence[float]) -> pl.Expr:
        """How many of the thresholds each score is at least."""
        edges = self.comparable(ascending)
        distinct = edges.unique(maintain_order=True)
        reached = unstable.edges_reached(self.number, distinct.to_list())
        if len(distinct) == len(edges):
            return reached
        counts = [0, *edges.search_sorted(distinct, side="right")]
        return reached.replace_strict(range(len(counts)), counts, return_dtype=pl.UInt32)


def plain(label: Label) -> Label:
    """A NumPy scalar as the Python value."""
    if (count := math.prod(getattr(label, "shape", ()))) != 1:
        raise FrametuneError(f"A label is one value, not {count:,} of them. Write it as the column does.")
    return label.item() if hasattr(label, "item") else label


def listed_labels(labels: Collection[Label] | None, average: str | None) -> list[Label] | None:
    """The `labels` option as a list without repeats."""
    if labels is None:
        return None
    if average is None or isinstance(labels, str) or not isinstance(labels, Collection) or not len(labels):
        raise FrametuneError("labels= lists the classes that an average covers. Give a list, and average= too.")
    listed: dict[Label, None] = {}
    for label in map(plain, labels):
        if not isinstance(label, Hashable) or (isinstance(label, float) and not label.is_integer()):
            raise FrametuneError(f"labels= holds {label!r}, which cannot be a label. List the classes themselves.")
        listed[label] = None
        if len(listed) > MOST_CLASSES:
            raise FrametuneError(f"labels= lists over {MOST_CLASSES:,} classes, which is the limit. List fewer.")
    return list(listed)


def comparable_labels(truth: Input, estimate: Input) -> tuple[pl.Expr, pl.Expr]:
    """Both columns as labels of one type."""
    if pl.Null in (truth.dtype, estimate.dtype):
        return truth.expr.cast(pl.String), estimate.expr.cast(pl.String)
    if (truth.is_text and estimate.is_text) or truth.dtype == estimate.dtype:
        return truth.label, estimate.label
    if truth.dtype.is_integer() and estimate.dtype.is_integer():
        return truth.expr.cast(pl.Int64), estimate.expr.cast(pl.Int64)
    if truth.dtype.is_numeric() and estimate.dtype.is_numeric():
        return truth.number, estimate.number
    raise FrametuneError(
        f"{truth.title} ({truth.dtype}) and {estimate.name} ({estimate.dtype}) "
        "hold different kinds of label. Cast one of them or, for a score, give threshold= and positive=."
    )


def check_option(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    between: tuple[float, float] | None = None,
    whole: bool = False,
    infinite: bool = False,
) -> float:
    """An option that is a number in its range, as a plain float: a NumPy scalar does not combine with expressions."""
    real: Any = value
    if (
        isinstance(value, Number)
        and not isinstance(value, bool)
        and (math.isfinite(real) or (infinite and math.isinf(real)))
        and (above is None or real > above)
        and (between is None or between[0] <= real <= between[1])
        and (not whole or hasattr(value, "__index__"))
    ):
        return float(real)
    wanted = "a whole number" if whole else "a number"
    wanted += f" above {above:g}" if above is not None else ""
    wanted += f" from {between[0]:g} to {between[1]:,.0f}" if between else ""
    raise FrametuneError(f"{name} must be {wanted}, not {value!r}.")
