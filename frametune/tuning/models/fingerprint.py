"""The hashes in a description. Runs of the first release are matched by them, so they must not change."""

import dis
import hashlib
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import joblib
from sklearn.base import BaseEstimator

from frametune.tuning.models.ownership import PACKAGE_FOLDERS

_NOT_THE_USERS = {*sys.stdlib_module_names, "frametune"}


def text_hash(text: str, length: int = 16) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]


def content_hash(value: object) -> str:
    """Of all that the object holds. Empty for one that cannot be pickled, such as a lock."""
    with suppress(Exception):
        return str(joblib.hash(value))[:8]
    return ""


def is_users_own(definition: types.FunctionType | type) -> bool:
    """Whether a function or class may be edited between two calls. That of a library is known by its name."""
    module = str(definition.__module__)
    if module == "__main__" or "<" in definition.__qualname__:
        return True
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] not in _NOT_THE_USERS and PACKAGE_FOLDERS.isdisjoint(Path(file).parts)


def behaviour(function: types.FunctionType) -> tuple[Any, ...]:
    """A function's code and defaults, and the values that it reads from outside itself."""
    read = {name: function.__globals__[name] for name in _globals(function.__code__) if name in function.__globals__}
    read |= closure_of(function)
    values = {name: each for name, each in read.items() if not isinstance(each, types.ModuleType)}
    learned = {name: content_hash(value) for name, value in values.items() if isinstance(value, BaseEstimator)}
    return function.__code__, function.__defaults__, function.__kwdefaults__, values, learned


def closure_of(function: types.FunctionType) -> dict[str, Any]:
    """Without the variables that have no value yet."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if cell != types.CellType()}


def own_methods(kind: type) -> dict[str, types.CodeType]:
    """The code of the methods that the user wrote. What they read is left out, since much of that is state."""
    return {
        f"{base.__name__}.{name}": function.__code__
        for base in filter(is_users_own, kind.__mro__)
        for name, member in vars(base).items()
        if isinstance(function := getattr(member, "__func__", member), types.FunctionType) and is_users_own(function)
    }


def _globals(code: types.CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _globals(constant)
