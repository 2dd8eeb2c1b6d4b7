"""Long curves cut down to the points that can be seen."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from frametune.errors import FrametuneError
from frametune.plot.results import FRAME_ROWS

# How far, in pixels, a line may stray from the full curve: the finest of these that keeps the chart light.
_TOLERANCES = (0.2, 0.5, 1)
_CELLS_PER_PIXEL = 20
# Straight stretches keep a point every so many tolerances, for the tooltips.
_SPACING = 24
_MAX_CURVES = 1_000


def thin(rows: pl.DataFrame, pixels: tuple[float, float], *, along: str, lines: list[str]) -> pl.DataFrame:
    """The rows that shape each line of `x` and `y`, when one unit of each spans this many `pixels`.

    A line with no defined point keeps one row, and so its panel and its place in the legend.
    """
    if (count := rows.select(lines).n_unique()) > _MAX_CURVES:
        raise FrametuneError(
            f"There are {count:,} curves, and a chart has room for {_MAX_CURVES:,}. "
            "Filter the result to fewer groups, models or classes."
        )
    place = [pl.col("x") * pixels[0], pl.col("y") * pixels[1]]
    rows = pl.concat(_one_per_cell(curve.sort(along), place) for curve in rows.partition_by(lines))
    for tolerance in _TOLERANCES:
        kept = simplify(rows, pixels, tolerance, lines=lines)
        if kept.height <= FRAME_ROWS:
            break
    return kept


def simplify(rows: pl.DataFrame, pixels: tuple[float, float], tolerance: float, *, lines: list[str]) -> pl.DataFrame:
    """The rows that keep each line within `tolerance` pixels. A line's rows are together and in order."""
    line = pl.struct(lines).rle_id()
    x, y, is_end = rows.select(
        pl.col("x", "y").fill_null(0).fill_nan(0), end=line.is_first_distinct() | line.is_last_distinct()
    )
    points = x.to_numpy() * pixels[0] + 1j * y.to_numpy() * pixels[1]
    return rows[_douglas_peucker(points, np.flatnonzero(is_end.to_numpy()), tolerance)]


def _one_per_cell(curve: pl.DataFrame, place: list[pl.Expr]) -> pl.DataFrame:
    """One quick pass that keeps the last point of each stay in a tiny cell, and the start of the line."""
    defined = curve.filter(pl.col("x").is_finite() & pl.col("y").is_finite())
    if defined.is_empty():
        return curve.head(1)
    cells = [(position * _CELLS_PER_PIXEL).floor() for position in place]
    leaves = pl.any_horizontal(cell.ne_missing(cell.shift(-1)) for cell in cells)
    return defined.filter(leaves | cells[0].shift(1).is_null())


def _douglas_peucker(points: NDArray[np.complex128], kept: NDArray[np.intp], tolerance: float) -> NDArray[np.intp]:
    """Split every chord at its farthest point until none is too far."""
    pending = np.setdiff1d(np.arange(len(points)), kept)
    while len(pending):
        chords = np.searchsorted(kept, pending)
        start, end = points[kept[chords - 1]], points[kept[chords]]
        chord, offset = end - start, points[pending] - start
        along = np.clip((offset * chord.conj()).real / np.maximum(abs(chord) ** 2, 1e-18), 0, 1)
        gap = np.minimum(abs(offset), abs(offset - chord))
        errors = pl.DataFrame(
            {"point": pending, "chord": chords, "error": np.maximum(abs(offset - along * chord), gap / _SPACING)}
        )
        open_chords = errors.filter(pl.col("error").max().over("chord") > tolerance)
        # Of equally far points take the middle one, or a regular staircase would take a round per step.
        farthest = pl.col("point").filter(pl.col("error") >= pl.col("error").max() * (1 - 1e-6))
        splits = open_chords.group_by("chord").agg(farthest.get(farthest.len() // 2))["point"].to_numpy()
        kept = np.union1d(kept, splits)
        pending = np.setdiff1d(open_chords["point"].to_numpy(), splits)
    return kept
