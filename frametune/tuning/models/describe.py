"""Parameter values as text, so that runs can be stored and continued without a pickle."""

import ast
import functools
import inspect
import json
import math
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from sklearn.frozen import FrozenEstimator

from frametune.tuning.models.fingerprint import behaviour, content_hash, is_users_own, own_methods, text_hash
from frametune.tuning.models.shortcut import Params

Described: TypeAlias = Mapping[str, str]
"""A candidate as a results file holds it."""

_NO_EFFECT_ON_RESULTS = {"memory", "n_jobs", "verbose"}
_LONGEST_ARRAY_SHOWN = 100
_FLOAT_NAMES = {"inf": "1e999", "-inf": "-1e999"}


def is_estimator(value: object) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value it stands for."""
    return value.item() if isinstance(value, np.generic) else value


def describe(value: Any, _within: tuple[int, ...] = (), seen: dict[int, object] | None = None) -> str:
    """Text that is the same for equal settings in any process. Plain values are Python literals.

    `seen` collects all that the text takes in, by id.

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
    if seen is not None:
        seen[id(value)] = value
    part = functools.partial(describe, _within=(*_within, id(value)), seen=seen)

    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{part(key)}: {part(item)}" for key, item in value.items())) + "}"
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(part, value))) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(part, value)) + ",)"[len(value) != 1 :]
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim and value.size <= _LONGEST_ARRAY_SHOWN):
        return "[" + ", ".join(map(part, value)) + "]"
    if is_estimator(value) and not isinstance(value, FrozenEstimator):
        return f"{type(value).__name__}({', '.join(settings(value, part))}){_code_of(type(value), part)}"
    return _describe_object(value, part)


def described(params: Params) -> Described:
    return {name: describe(value) for name, value in params.items()}


def _describe_object(value: Any, part: Callable[[Any], str]) -> str:
    """Its name, and after a # a hash of whatever the name leaves open."""
    kind = type(value).__name__
    if isinstance(value, functools.partial):
        return f"partial{part((value.func, value.args, value.keywords))}"
    if isinstance(value, types.CodeType):
        return part((value.co_code, value.co_names, value.co_consts))
    if isinstance(value, types.FunctionType) and is_users_own(value):
        return f"{value.__name__}#{text_hash(part(behaviour(value)), 8)}"
    if isinstance(value, types.MethodType):
        return f"{part(value.__func__)}#{content_hash(value.__self__)}"
    if isinstance(value, type):
        return value.__qualname__ + _code_of(value, part)
    if hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    if isinstance(value, pl.Expr):
        return f"Expr({value})#{content_hash(value)}"
    # A printout leaves out most of a table, the middle of a long array and all that a model has learned.
    if isinstance(value, FrozenEstimator | pl.LazyFrame) or hasattr(value, "shape") or "..." in repr(value):
        return f"{kind}#{content_hash(value)}"
    if " at 0x" not in repr(value):
        return repr(value) + _code_of(type(value), part)
    if not hasattr(value, "__dict__"):
        return f"{kind}#{content_hash(value)}"
    return f"{kind}({part(vars(value))}){_code_of(type(value), part)}"


def _code_of(kind: type, part: Callable[[Any], str]) -> str:
    methods = own_methods(kind)
    return f"#{text_hash(part(methods), 8)}" if methods else ""


def settings(estimator: Any, part: Callable[[Any], str]) -> Iterator[str]:
    """The parameters that differ from their defaults, so that a new default-valued one changes nothing."""
    defaults = {name: each.default for name, each in inspect.signature(type(estimator)).parameters.items()}
    for name, value in sorted(estimator.get_params(deep=False).items()):
        if name not in _NO_EFFECT_ON_RESULTS and not (name in defaults and value is defaults[name]):
            text = part(value)
            if name not in defaults or text != part(defaults[name]):
                yield f"{name}={text}"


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
