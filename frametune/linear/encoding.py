"""How features become terms: means for missing numbers and indicators for text, learned from rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from frametune.errors import FrametuneError
from frametune.linear.blocks import row_blocks
from frametune.linear.design import Design
from frametune.linear.features import Column, Floats, Kind, check_size, take


@dataclass(frozen=True)
class Number:
    """A column that is one term."""

    name: str
    kind: Kind
    mean: float
    complete: bool

    @classmethod
    def learn(cls, column: Column, share: Floats) -> "Number":
        with np.errstate(invalid="ignore"):
            mean = np.einsum("i,i", share, column.values)
        if not (complete := bool(np.isfinite(mean))):
            known = ~_missing(column)
            mean = np.average(column.values[known], weights=share[known]) if known.any() else 0
        return cls(column.name, column.kind, float(mean), complete)

    @cached_property
    def terms(self) -> list[str]:
        return [self.name]

    def filled(self, column: Column) -> Floats:
        if self.kind == "nothing":
            return np.zeros(len(column.values))
        values: Floats = column.values
        return values if np.isfinite(values).all() else np.where(_missing(column), self.mean, values)


@dataclass(frozen=True)
class Text:
    """A column with a term for each level. Being missing is a level, which comes last."""

    name: str
    levels: list[str | None]
    shares: Floats
    kind: Kind = "text"

    @classmethod
    def learn(cls, column: Column, share: Floats) -> "Text":
        rows = pl.DataFrame({"level": column.values, "share": share})
        levels = rows.group_by("level").sum().sort("level", nulls_last=True)
        return cls(column.name, levels["level"].to_list(), levels["share"].to_numpy())

    @property
    def skipped(self) -> int:
        """Of two levels the first has no term, so that yes/no is penalised just as a Boolean is."""
        return int(len(self.levels) <= 2)

    @cached_property
    def terms(self) -> list[str]:
        names = [f"{self.name} is missing" if x is None else f"{self.name}={x}" for x in self.levels]
        return names[self.skipped :]

    def codes(self, column: Column) -> NDArray[np.int32]:
        """Each row's place among the levels, or the place after them for a level not seen in fitting."""
        named = [level for level in self.levels if level is not None]
        if column.kind == "nothing":
            return np.full(len(column.values), len(named), np.int32)
        values: pl.Series = column.values
        places = values.cast(pl.Enum(named), strict=False).to_physical().cast(pl.Int32)
        return np.where(values.is_null(), len(named), places.fill_null(len(self.levels))).astype(np.int32)

    def indicators(self, column: Column) -> sparse.csr_array:
        codes = self.codes(column)
        ones = (np.ones(len(codes)), (codes, np.arange(len(codes), dtype=np.int32)))
        return sparse.csr_array(ones, shape=(len(self.levels), len(codes)))[self.skipped :]

    def effects(self, coefficients: Floats) -> Floats:
        """What each code adds to a prediction. A level not seen adds the average of those that were."""
        seen = np.pad(coefficients, [(0, 0), (self.skipped, 0)])
        return np.column_stack([seen, seen @ self.shares])


@dataclass(frozen=True)
class Encoding:
    """The encoders of a table's columns. Terms follow the order of the columns."""

    encoders: Sequence[Number | Text]

    @classmethod
    def learn(cls, columns: Sequence[Column], share: Floats, *, classes: int = 0) -> "Encoding":
        """`share` is each row's part of the total weight. More than two `classes` multiply the size."""
        _check_size(columns, classes if classes > 2 else 1)
        return cls([(Text if column.kind == "text" else Number).learn(column, share) for column in columns])

    @cached_property
    def terms(self) -> list[str]:
        return [term for encoder in self.encoders for term in encoder.terms]

    @property
    def fills_gaps(self) -> bool:
        """Whether a mean stands in for missing numbers in the rows that were learned from."""
        return any(isinstance(encoder, Number) and not encoder.complete for encoder in self.encoders)

    @cached_property
    def centre(self) -> Floats:
        """What is taken from each of the design's terms."""
        means = [encoder.mean for encoder in self.encoders if isinstance(encoder, Number)]
        return np.pad(means, (0, len(self.terms) - len(means)))

    def design(self, columns: Sequence[Column], rows: NDArray[np.intp] | None = None) -> Design:
        """The design matrix of some or all of the rows that were learned from, or of `rows` among them."""
        pairs = list(zip(self.encoders, columns, strict=True))
        numbers = [(encoder, column) for encoder, column in pairs if isinstance(encoder, Number)]
        dense = np.empty((1 + len(numbers), len(columns[0].values if rows is None else rows)))
        dense[0] = 1
        for target, (number, column) in zip(dense[1:], numbers, strict=True):
            values = column.values if number.complete else number.filled(column)
            # Gathered in place, and with "clip" unbuffered, so that the subtraction finds them in the cache.
            np.subtract(values if rows is None else values.take(rows, out=target, mode="clip"), number.mean, out=target)
        texts = [(encoder, column) for encoder, column in pairs if isinstance(encoder, Text)]
        levels = [text.indicators(column if rows is None else take([column], rows)[0]) for text, column in texts]
        return Design(dense, sparse.vstack(levels, format="csr") if levels else None, self.centre)

    def moments(self, columns: Sequence[Column], share: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of each term in any rows. `share` is each row's part of the total weight."""
        means, variances = [], []
        for encoder, column in zip(self.encoders, columns, strict=True):
            if isinstance(encoder, Text):
                shares = np.bincount(encoder.codes(column), share, len(encoder.levels) + 1)[encoder.skipped : -1]
                means += [*shares]
                variances += [*(shares * (1 - shares))]
            else:
                values = encoder.filled(column)
                means.append(values @ share)
                variances.append((values - means[-1]) ** 2 @ share)
        return np.array(means), np.array(variances)

    def in_term_order(self, coefficients: Floats) -> Floats:
        """Coefficients of the design's columns, where numbers come first, in the order of `terms`."""
        is_level = [isinstance(encoder, Text) for encoder in self.encoders for _ in encoder.terms]
        ordered = np.empty_like(coefficients)
        ordered[..., np.argsort(is_level, kind="stable")] = coefficients
        return ordered

    def predict(self, columns: Sequence[Column], intercepts: Floats, coefficients: Floats) -> Floats:
        """A row of linear predictors for each intercept and row of coefficients."""
        predicted = np.repeat(intercepts[:, None], len(columns[0].values), axis=1)
        numbers, places, start = [], [], 0
        for encoder, column in zip(self.encoders, columns, strict=True):
            _check_kind(encoder, column)
            stop = start + len(encoder.terms)
            if isinstance(encoder, Text):
                predicted += encoder.effects(coefficients[:, start:stop])[:, encoder.codes(column)]
            else:
                numbers.append(encoder.filled(column))
                places.append(start)
            start = stop
        for rows in row_blocks(predicted.shape[1] if numbers else 0):
            predicted[:, rows] += coefficients[:, places] @ np.array([values[rows] for values in numbers])
        return predicted


def _missing(column: Column) -> NDArray[np.bool_]:
    if np.isinf(column.values).any():
        raise FrametuneError(f"Column {column.name!r} holds infinite values. Replace them with a number or with null.")
    missing: NDArray[np.bool_] = np.isnan(column.values)
    return missing


def _check_kind(encoder: Number | Text, column: Column) -> None:
    if encoder.kind != column.kind and "nothing" not in (encoder.kind, column.kind):
        raise FrametuneError(
            f"Column {column.name!r} holds {column.kind}, but the model was fitted with {encoder.kind} "
            "there. Cast it to the type that it had then."
        )


def _check_size(columns: Sequence[Column], per_term: int) -> None:
    levels = [(column.values.n_unique(), column.name) for column in columns if column.kind == "text"]
    terms = len(columns) - len(levels) + sum(count - (count <= 2) for count, _ in levels)
    most, name = max(levels, default=(0, ""))
    advice = "Use fewer features."
    if most * 10 > terms:
        advice = f"Column {name!r} has {most:,} levels: leave it out, or merge its rare levels."
    check_size(terms, per_term=per_term, advice=advice)
