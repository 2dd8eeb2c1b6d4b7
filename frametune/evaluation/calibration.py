"""`Calibration`: a map from scores to probabilities, as a Polars expression and as SQL."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from frametune import unstable
from frametune.errors import FrametuneError
from frametune.metrics.columns import Column, column, with_types
from frametune.metrics.inputs import Input
from frametune.metrics.probability import CLIP

_MOST_BRANCHES = 32
"""In one CASE, which an engine tries one after another."""
_MOST_LOG_ODDS = 700.0
"""Some engines raise an error where EXP overflows."""


def log_odds(probability: pl.Expr) -> pl.Expr:
    clipped = probability.clip(CLIP, 1 - CLIP)
    return (clipped / (1 - clipped)).log()


@dataclass(frozen=True, repr=False)
class Calibration:
    """What `calibrate` learned. It holds no rows, and can be pickled.

    An isotonic one is a line through `points`, each a score and its probability. A sigmoid one is
    1 / (1 + exp(-intercept - slope * x)), where x is the score's log-odds if `of_log_odds`, and else the score.
    """

    __module__ = "frametune"  # so that pickles name the public class

    method: Literal["isotonic", "sigmoid"]
    points: tuple[tuple[float, float], ...] = ()
    intercept: float | None = None
    slope: float | None = None
    of_log_odds: bool = False

    def __repr__(self) -> str:
        if self.method == "isotonic":
            return f"<Calibration: isotonic, through {len(self.points):,} points>"
        x = "log-odds" if self.of_log_odds else "score"
        return f"<Calibration: sigmoid of {self.intercept:.4g} {self.slope:+.4g} * {x}>"

    def expr(self, score: Column) -> pl.Expr:
        """The probability, named `calibrated`. It is null where the score is null or NaN."""
        title = f"Column {score!r}" if isinstance(score, str) else "The score"

        def build(typed: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
            x = Input(*typed[0], title).number.fill_nan(None)
            return self._interpolated(x) if self.method == "isotonic" else self._squashed(x)

        return with_types([column(score)], build).alias("calibrated")

    def sql(self, score: str, *, quote: Literal['"', "`"] = '"') -> str:
        """The same in standard SQL, for the column named `score`. Spark, BigQuery and MySQL need quote="`"."""
        if not isinstance(score, str) or not score or "\0" in score:
            raise FrametuneError(f"sql takes the name of the column of scores, not {score!r}.")
        if quote not in ('"', "`"):
            raise FrametuneError(f"quote is the mark around a column's name: '\"' or '`', not {quote!r}.")
        if quote == "`" and {"`", "\\"} & set(score):
            raise FrametuneError(f"Engines differ on how to write {score!r} between backticks. Rename the column.")
        return sql_of(self, quote + score.replace(quote, quote * 2) + quote)

    def _interpolated(self, x: pl.Expr) -> pl.Expr:
        stretches = pl.DataFrame(self.points, ["start", "level"], orient="row").with_columns(
            width=pl.col("start").diff().shift(-1, fill_value=1), rise=pl.col("level").diff().shift(-1, fill_value=0)
        )
        x, places = x.clip(*_ends(self)), range(1, stretches.height + 1)
        stretch = unstable.edges_reached(x, stretches["start"].to_list()).replace_strict(places, stretches.to_struct())
        value = pl.field("level") + pl.field("rise") * ((x - pl.field("start")) / pl.field("width"))
        return stretch.struct.with_fields(value=value).struct.field("value")

    def _squashed(self, x: pl.Expr) -> pl.Expr:
        x = x.clip(*_ends(self))
        return 1 / (1 + (-(self.intercept + self.slope * (log_odds(x) if self.of_log_odds else x))).exp())


def sql_of(calibration: Calibration, x: str) -> str:
    """For a score that is SQL already: a quoted name, or an expression in parentheses."""
    low, high = _ends(calibration)
    first, last = pl.DataFrame({"x": [low, high]}).select(calibration.expr("x")).to_series()
    if calibration.method == "isotonic":
        between = _sql_line(calibration.points, x) if low < high else _number(first)
    else:
        term = f"LN({x} / (1e0 - {x}))" if calibration.of_log_odds else x
        between = f"1e0 / (1e0 + EXP(-({_number(calibration.intercept)} + {_number(calibration.slope)} * {term})))"
    # Many engines sort NaN above every number. Negated it is still there, so it meets no branch.
    return (
        f"CASE WHEN {x} <= {_number(low)} THEN {_number(first)} WHEN {x} < {_number(high)} THEN {between} "
        f"WHEN 0e0 - {x} <= {_number(-high)} THEN {_number(last)} END"
    )


def _ends(calibration: Calibration) -> tuple[float, float]:
    """The scores beyond which the probability stays as it is."""
    intercept, slope, largest = calibration.intercept, calibration.slope, sys.float_info.max
    if intercept is None or slope is None:
        return calibration.points[0][0], calibration.points[-1][0]
    reach = [(side * _MOST_LOG_ODDS - intercept) / slope if slope else 0.0 for side in (-1, 1)]
    ends = pl.Series(sorted(reach)).clip(-largest, largest)
    low, high = (1 / (1 + (-ends).exp())).clip(CLIP, 1 - CLIP) if calibration.of_log_odds else ends
    return low, high


def _sql_line(points: Sequence[tuple[float, float]], x: str) -> str:
    if len(points) == 2:
        (start, low), (end, high) = points
        rise = f" + {_number(high - low)} * (({x} - {_number(start)}) / {_number(end - start)})"
        return _number(low) + rise * (high > low)
    step = math.ceil((len(points) - 1) / _MOST_BRANCHES)
    parts = [points[start : start + step + 1] for start in range(0, len(points) - 1, step)]
    branches = "".join(f"WHEN {x} < {_number(part[-1][0])} THEN {_sql_line(part, x)} " for part in parts[:-1])
    return f"CASE {branches}ELSE {_sql_line(parts[-1], x)} END"


def _number(value: float | None) -> str:
    """With an exponent, or it would be read as a DECIMAL."""
    text = repr(value)
    return text if "e" in text else f"{text}e0"
