"""Parameter values as text, so that runs can be stored and continued without a pickle."""

import ast
import functools
import hashlib
import inspect
import json
import math
import types
from collections.abc import Mapping
from typing import Any

import numpy as np

from frametune.tuning.models.shortcut import Params

_NO_EFFECT_ON_RESULTS = {"memory", "n_jobs", "verbose"}
_FLOAT_NAMES = {"inf": "1e999", "-inf": "-1e999"}


def is_estimator(value: object) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value it stands for."""
    return value.item() if isinstance(value, np.generic) else value


def describe(value: Any, _within: tuple[int, ...] = ()) -> str:
    """Text that is the same for equal settings in any process. Plain values are Python literals.

    >>> from sklearn.linear_model import Ridge
    >>> describe({1: (np.int64(2), 2.0), 0: None}), describe(Ridge(alpha=3))
    ('{0: None, 1: (2, 2.0)}', 'Ridge(alpha=3)')
    """
    value = plain(value)
    if isinstance(value, float):
        return _FLOAT_NAMES.get(repr(value), repr(value))
    if value is None or isinstance(value, str | int | bytes):
        return repr(value)
    if id(value) in _within:
        return "..."
    part = functools.partial(describe, _within=(*_within, id(value)))

    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{part(key)}: {part(item)}" for key, item in value.items())) + "}"
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(part, value))) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(part, value)) + ",)"[len(value) != 1 :]
    if isinstance(value, list | np.ndarray):
        return "[" + ", ".join(map(part, value)) + "]"
    if is_estimator(value):
        return f"{type(value).__name__}({', '.join(f'{k}={part(v)}' for k, v in _settings(value).items())})"
    if isinstance(value, functools.partial):
        return f"partial{part((value.func, value.args, value.keywords))}"
    if isinstance(value, types.CodeType):
        return part((value.co_names, value.co_consts))
    if isinstance(value, types.FunctionType) and "<" in value.__qualname__:
        return f"{value.__name__}#{_digest(part(_behaviour(value)))}"
    if hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    if isinstance(value, np.random.RandomState):
        return f"RandomState#{_digest(part(value.get_state()))}"
    if " at 0x" in repr(value):
        return f"{type(value).__name__}({part(getattr(value, '__dict__', {}))})"
    return repr(value)


def _settings(estimator: Any) -> dict[str, Any]:
    """The parameters that differ from their defaults, so that a new default-valued one changes nothing."""
    defaults = {name: each.default for name, each in inspect.signature(type(estimator)).parameters.items()}
    return {
        name: value
        for name, value in sorted(estimator.get_params(deep=False).items())
        if name not in _NO_EFFECT_ON_RESULTS and (name not in defaults or describe(value) != describe(defaults[name]))
    }


def _behaviour(function: types.FunctionType) -> tuple[Any, ...]:
    """What tells one lambda or local function from another of the same name."""
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    settings = [value for value in captured if isinstance(value, str | int | float | tuple | np.generic)]
    return function.__code__.co_code, function.__code__, function.__defaults__, settings


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


class Opaque(str):
    """The description of a stored value that text cannot bring back, such as an estimator."""


def restore(description: str) -> Any:
    """The value that was described, if it is a plain one.

    >>> restore("{0: 1, 1: (5, 1e999)}"), type(restore("Ridge()")).__name__
    ({0: 1, 1: (5, inf)}, 'Opaque')
    """
    try:
        return math.nan if description == "nan" else ast.literal_eval(description)
    except (ValueError, SyntaxError):
        return Opaque(description)


def as_json(params: Params) -> str:
    """The parameters as SQL clients see them.

    >>> as_json({"sizes": (8, 4), "weights": {0: 1}, "limit": math.inf, "depth": None})
    '{"sizes": [8, 4], "weights": {"0": 1}, "limit": "inf", "depth": null}'
    """
    return json.dumps(_jsonable(params), ensure_ascii=False)


def _jsonable(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else repr(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(plain(key)): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_jsonable(item) for item in value]
    return describe(value)
