"""From a grid to its candidates, and from candidates to columns."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from sklearn.model_selection import ParameterGrid, ParameterSampler

from frametune.errors import FrametuneError
from frametune.sources import open_table
from frametune.tuning.models.describe import describe, plain
from frametune.tuning.models.reach import identify
from frametune.tuning.models.shortcut import Params

Grid: TypeAlias = Any
"""A dict of lists, a list of such dicts, or a frame with a row for each candidate."""

MAX_CANDIDATES = 100_000
_RESULT_COLUMNS = {"metric", "mean", "n", "std_err", "candidate", "repeat", "fold", "value", "message"}


def expand(grid: Grid, n_candidates: int | None, seed: int) -> list[Params]:
    """The distinct candidates, holding the very objects that were given.

    >>> expand([{"a": [1, 2], "b": ["x"]}, {"b": ["x"], "a": [2]}], n_candidates=None, seed=0)
    [{'a': 1, 'b': 'x'}, {'a': 2, 'b': 'x'}]
    """
    parts = grid_parts(grid)
    found = _combinations(parts) if n_candidates is None else _sample(parts, n_candidates, seed)
    distinct: dict[str, Params] = {}
    for params in found:
        distinct.setdefault(identify(params), params)
    return list(distinct.values())


def grid_parts(grid: Grid) -> list[Params]:
    """The grid as dicts, with a list of values or a distribution for each parameter."""
    parts: list[Params] = [{name: _choices(name, values) for name, values in part.items()} for part in _parts(grid)]
    if not parts:
        raise FrametuneError("The grid has no candidates. Give some, or leave grid out to score the model as it is.")
    return parts


def _parts(grid: Grid) -> Sequence[Mapping[str, Any]]:
    if grid is None or isinstance(grid, Mapping):
        return [grid or {}]
    if isinstance(grid, ParameterGrid):
        return list(grid.param_grid)
    if isinstance(grid, list | tuple) and all(isinstance(part, Mapping) for part in grid):
        return grid
    if not hasattr(grid, "columns"):
        raise FrametuneError(
            f"grid is a {type(grid).__name__}. Give a dict of lists such as {{'penalty': [0.01, 0.1]}}, "
            "a list of such dicts, or a frame with a row for each candidate."
        )
    frame = open_table(grid).collect()
    _refuse_too_many(frame.height)
    return [{name: [value] for name, value in row.items()} for row in frame.iter_rows(named=True)]


def _choices(name: str, values: Any) -> Any:
    """A list of values, or a distribution."""
    if not isinstance(name, str):
        raise FrametuneError(f"The grid has the key {name!r}. Its keys must be parameter names.")
    if hasattr(values, "rvs"):
        return values
    if isinstance(values, str | Mapping) or hasattr(values, "get_params") or not np.iterable(values):
        raise FrametuneError(f"The grid needs a list of values for {name!r}. For one value, write [{values!r}].")
    if isinstance(values, set | frozenset):
        values = sorted(values, key=describe)
    choices = values if isinstance(values, range) else list(values)
    if not choices:
        raise FrametuneError(f"The grid has no values for {name!r}. Give some, or take it out.")
    return choices


def _distributions(parts: Sequence[Params]) -> list[str]:
    return [name for part in parts for name, values in part.items() if hasattr(values, "rvs")]


def _size(parts: Sequence[Params]) -> int:
    return sum(math.prod(map(len, part.values())) for part in parts)


def _combinations(parts: Sequence[Params]) -> list[Params]:
    if names := _distributions(parts):
        raise FrametuneError(
            f"The grid has a distribution for {names[0]!r}. "
            "Draw from it with n_candidates= and search='random', 'race' or 'bayes', or list its values."
        )
    _refuse_too_many(_size(parts))
    return [dict(zip(part, values, strict=True)) for part in parts for values in itertools.product(*part.values())]


def _sample(parts: Sequence[Params], count: int, seed: int) -> list[Params]:
    if not isinstance(plain(count), int) or count < 1:
        raise FrametuneError(f"n_candidates is {count!r}. Give a whole number of 1 or more.")
    if not _distributions(parts) and _size(parts) <= count:
        return _combinations(parts)
    _refuse_too_many(count)
    names = parameter_names(parts)
    try:
        drawn = list(ParameterSampler(list(parts), count, random_state=seed))
    except (TypeError, ValueError) as error:
        raise FrametuneError(f"Cannot draw from the grid. Check the arguments of its distributions. {error}") from error
    return [{name: params[name] for name in names if name in params} for params in drawn]


def _refuse_too_many(count: int) -> None:
    if count > MAX_CANDIDATES:
        raise FrametuneError(
            f"The grid has {count:,} candidates, and the limit is {MAX_CANDIDATES:,}. "
            "List fewer values, or try some of them with search='random', n_candidates=100."
        )


def parameter_names(candidates: Iterable[Params]) -> list[str]:
    return list(dict.fromkeys(name for params in candidates for name in params))


def parameter_frame(candidates: Mapping[int, Params]) -> pl.DataFrame:
    """A column for each parameter, then `candidate`. Values of no one plain type are shown as text."""
    names = parameter_names(candidates.values())
    columns = {}
    for name in names:
        title = name
        while title in _RESULT_COLUMNS or (title != name and title in names):
            title = f"param_{title}"
        columns[title] = _column([plain(params.get(name)) for params in candidates.values()])
    return pl.DataFrame({**columns, "candidate": pl.Series(list(candidates), dtype=pl.Int64)})


def _column(values: list[Any]) -> pl.Series:
    kinds = {type(value) for value in values if value is not None}
    if kinds in ({bool}, {int}) and all(abs(value or 0) < 2**63 for value in values):
        return pl.Series(values)
    if kinds in ({float}, {int, float}):
        return pl.Series(values, dtype=pl.Float64)
    return pl.Series([v if v is None or isinstance(v, str) else describe(v) for v in values], dtype=pl.String)
