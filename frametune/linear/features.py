"""Any table or array of features, sorted into numbers and text."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from frametune.errors import FrametuneError

Floats: TypeAlias = NDArray[np.float64]
Kind: TypeAlias = Literal["numbers", "dates", "times", "text", "nothing"]

MOST_COEFFICIENTS = 5_000
"""The solvers hold a square matrix with a row per coefficient: 200 MB at this size."""

MICROSECONDS_A_DAY = 86_400e6


@dataclass(frozen=True)
class Column:
    """One feature: a String series for text, or else 64-bit floats with NaN where missing."""

    name: str
    kind: Kind
    values: Any


def take(columns: list[Column], rows: NDArray[np.intp] | slice) -> list[Column]:
    return [Column(column.name, column.kind, column.values[rows]) for column in columns]


def read_columns(features: Any) -> list[Column]:
    """The columns of a Polars or pandas frame, or of a numeric array."""
    if isinstance(features, pl.DataFrame):
        columns = [_read_series(series) for series in features.iter_columns()]
    elif hasattr(features, "iloc") and features.ndim == 2:
        columns = [_read_series(_from_pandas(str(name), series)) for name, series in features.items()]
    else:
        return _read_array(features)
    if 0 in features.shape:
        raise FrametuneError(f"The features have shape {features.shape}. Give at least one row and column.")
    return columns


def _read_array(features: Any) -> list[Column]:
    try:
        array = check_array(features, accept_sparse="csc", dtype=np.float64, ensure_all_finite=False)
    except ValueError as error:
        raise FrametuneError(f"{error}\nGive a 2D array of numbers, or a data frame for text.") from error
    if sparse.issparse(array):
        check_size(array.shape[1])
        array = array.toarray()
    return [Column(f"x{index}", "numbers", values) for index, values in enumerate(array.T)]


def _from_pandas(name: str, series: Any) -> pl.Series:
    try:
        if series.dtype == "category":
            levels = pl.Series(name, [*map(str, series.cat.categories), None], pl.String)
            return levels.gather(series.cat.codes.to_numpy())
        return pl.Series(name, pl.from_pandas(series))
    except (TypeError, ValueError) as error:
        raise FrametuneError(f"Column {name!r} cannot be read ({error}). Give it one type.") from error


def _read_series(series: pl.Series) -> Column:
    name, dtype, series = series.name, series.dtype, series.alias("")  # Polars reads "^a$" as a pattern.
    if series.null_count() == len(series):
        return Column(name, "nothing", np.full(len(series), np.nan))
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return Column(name, "text", series.cast(pl.String))
    if dtype.is_numeric() or dtype == pl.Boolean:
        return Column(name, "numbers", series.cast(pl.Float64).to_numpy())
    if dtype in (pl.Date, pl.Datetime):
        return Column(name, "dates", series.dt.epoch("us").to_numpy() / MICROSECONDS_A_DAY)
    if dtype in (pl.Duration, pl.Time):
        microseconds = series.cast(pl.Duration("us")).to_physical()
        return Column(name, "times", microseconds.to_numpy() / MICROSECONDS_A_DAY)
    raise FrametuneError(
        f"Column {name!r} has type {dtype}, which a linear model cannot use. "
        "Turn it into numbers or text, or leave it out."
    )


def check_size(terms: int, *, per_term: int = 1, advice: str = "Use fewer features.") -> None:
    if terms * per_term > MOST_COEFFICIENTS:
        parts = f" ({terms:,} for each of {per_term:,} classes)" if per_term > 1 else ""
        raise FrametuneError(
            f"This model would have {terms * per_term:,} coefficients{parts}, "
            f"and the limit is {MOST_COEFFICIENTS:,}. {advice}"
        )
