"""Follows a setting into all the code and values of the user's that it can reach."""

import collections
import copyreg
import functools
import logging
import os
import random
import re
import sys
import threading
import types
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from sklearn.frozen import FrozenEstimator

from frametune.tuning.models.bytecode import Import, Use, scan
from frametune.tuning.models.describe import describe, is_estimator, plain, settings
from frametune.tuning.models.fingerprint import closure_of, content_hash, text_hash
from frametune.tuning.models.ownership import is_own_module

_PLAIN = {type(None), bool, int, float, complex, str, bytes}
_CONTAINERS = (list, dict, set, collections.deque)
_NO_EFFECT = (logging.Logger, logging.LoggerAdapter, type(threading.Lock()), type(threading.RLock()))
_USED_UP = (Iterator, np.random.Generator, np.random.RandomState, random.Random)
_BOOKKEEPING = re.compile(r"__\w+__|_abc_impl|_sklearn_\w+|set_\w+_request")
_SETTING_UP = re.compile(r"__(init|post_init|new|setstate)__|set_params|(_|partial_)?fit\w*")
_RUNS_TEXT = {"eval", "exec", "globals", "__import__"}
_READS_OUTSIDE = re.compile(
    r"open|load(txt|_model|_npz)?|(read|scan)_\w+|genfromtxt|from_?file|memmap|connect|urlopen|environ|getenv"
    r"|import_module|exec_module|run_path|modules|check_output|Popen|CDLL"
)


@dataclass
class Reach:
    digests: dict[str, str] = field(default_factory=dict)
    """Of the setting itself under "", and of the user's functions, classes and variables under their names.

    Code without a name of its own, such as a lambda in the setting, has its digest for a name.
    """
    doubts: set[str] = field(default_factory=set)
    """A phrase for each thing that cannot be followed."""
    relies_on: list[tuple[str, object]] = field(default_factory=list)
    """What `describe` must come across for its text to cover as much, each with the name of its code."""
    defaults: list[tuple[str, object]] = field(default_factory=list)
    """The same for the default values of arguments."""
    libraries: set[str] = field(default_factory=set)
    """The packages that it uses."""


def follow(value: object) -> Reach:
    """What the code itself changes, such as a counter, is left out. Finding some of that late takes another walk."""
    state: set[object] = set()
    while True:
        known = len(state)
        reach = _Walk(state).through(value)
        if len(state) == known:
            return reach


def identify(value: object) -> str:
    """A key for a setting within one call. Its description alone would take `np.log` for `math.log`."""
    return f"{describe(value)} {follow(value).digests}"


def _library_name(value: Any) -> str:
    """Without the private modules, between which libraries move things."""
    module = str(getattr(value, "__module__", None) or type(value).__module__).partition("._")[0]
    return f"{module}.{getattr(value, '__qualname__', value.__name__)}"


class _Walk:
    def __init__(self, state: set[object]) -> None:
        self.reach = Reach()
        self.state = state
        """Variables as (module or function, name), and attributes as ("class" or "object", name)."""
        self.read: set[str] = set()
        self.left_out: set[tuple[str, str]] = set()
        self.known: dict[tuple[int, bool], tuple[object, str]] = {}
        self.waiting: dict[tuple[str, int], tuple[object, bool]] = {}
        self.where = ""
        """The name of the code or variable that is being followed. Empty in the setting itself."""

    def through(self, value: object) -> Reach:
        found = collections.defaultdict(set, {"": {self.text(value)}})
        done: set[tuple[str, int]] = set()
        while keys := sorted(self.waiting.keys() - done):
            for key in keys:
                self.where, (value, is_definition) = key[0], self.waiting[key]
                found[self.where].add(text_hash(self.definition(value) if is_definition else self.text(value)))
            done.update(keys)
        self.reach.digests = {name: text_hash(repr(sorted(found[name]))) for name in sorted(found)}
        for where, name in self.left_out:
            if name in self.read:
                self.reach.doubts.add(f"{where} both changes and reads {name}")
        return self.reach

    def later(self, name: str, value: object, *, is_definition: bool) -> str:
        self.waiting.setdefault((name, id(value)), (value, is_definition))
        return name

    def doubt(self, phrase: str) -> str:
        self.reach.doubts.add(f"{self.where or 'a setting'} {phrase}")
        return "?"

    def text(self, value: Any, *, fitted: bool = False) -> str:
        """Estimators among the settings are cloned. Those that code holds count with what they have learned."""
        value, fitted = plain(value), fitted or bool(self.where)
        if type(value) in _PLAIN:
            return repr(value)
        key = id(value), fitted
        if key not in self.known:
            self.known[key] = value, "..."
            module = value.__name__ if isinstance(value, types.ModuleType) else getattr(value, "__module__", "")
            self.reach.libraries.add(str(module).partition(".")[0])
            try:
                text = text_hash(repr(self.parts(value, functools.partial(self.text, fitted=fitted), fitted)))
            except Exception:  # Pickling runs any code, and refuses with any error.
                text = self.doubt(f"holds a {type(value).__name__}, whose state cannot be read")
            self.known[key] = value, text
        return self.known[key][1]

    def parts(self, value: Any, text: Any, fitted: bool) -> object:
        kind = type(value)
        if kind in (list, tuple):
            return kind.__name__, value if set(map(type, value)) <= _PLAIN else [*map(text, value)]
        if kind in (set, frozenset):
            return "set", sorted(map(text, value))
        if kind in (dict, types.MappingProxyType):
            items = [(text(key), text(item)) for key, item in value.items()]
            # Functions may be applied in turn. Other dicts may have the order of a set, which varies by process.
            return "dict", items if self.where and any(map(callable, value.values())) else sorted(items)
        if isinstance(value, types.CodeType):
            constants = (*value.co_consts, *_added_to_frames(value.co_names))
            return value.co_code, value.co_names, value.co_exceptiontable, value.co_varnames, text(constants)
        if isinstance(value, types.ModuleType):
            return self.module(value)
        if isinstance(value, types.FunctionType | type):
            return self.function_or_class(value)
        if isinstance(value, types.MethodType | types.BuiltinMethodType) and not isinstance(
            value.__self__, types.ModuleType | None
        ):
            return text(getattr(value, "__func__", value.__name__)), self.text(value.__self__, fitted=True)
        if isinstance(value, property):
            return text((value.fget, value.fset))
        if isinstance(value, functools.partialmethod):
            return text((value.func, value.args, value.keywords))
        if isinstance(value, functools.cached_property):
            self.state.add(("cached", value.attrname))
            return text(value.func)
        if is_estimator(value) and not fitted and not isinstance(value, FrozenEstimator):
            return text(kind), [*settings(value, text)], getattr(value, "_sklearn_output_config", None)
        if not is_own_module(kind.__module__) and (known := self.library_object(value, text)):
            return known
        reducer = copyreg.dispatch_table.get(kind)
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(recipe, str):
            return text(kind), recipe
        _, arguments, state, listed, pairs = (*recipe, None, None, None)[:5]
        if isinstance(value, set | frozenset):
            arguments = set(value)
        if self.where and isinstance(state, dict) and is_own_module(kind.__module__):
            state = self.attributes(state, "object", kind.__qualname__)
        return self.text((kind, arguments, state, [*(listed or ())], dict(pairs or ())), fitted=True)

    def library_object(self, value: Any, text: Any) -> object:
        """Those that are better not taken apart. None for the others."""
        if isinstance(value, _NO_EFFECT):
            return type(value).__name__
        if isinstance(value, _USED_UP) and self.where:
            return self.doubt(f"uses a {type(value).__name__}, which changes as it is used")
        if isinstance(value, os.PathLike):
            return "path", os.fspath(value)
        if isinstance(value, pl.Expr) and "python_udf" in str(value):
            self.doubt("has a Python function inside a Polars expression")
        if isinstance(value, np.ndarray) and value.dtype == object:
            return "array", text(value.tolist())
        if isinstance(value, pl.Expr | pl.LazyFrame) or hasattr(type(value), "shape"):
            return content_hash(value) or self.doubt(f"holds a {type(value).__name__}, whose state cannot be read")
        if hasattr(value, "__wrapped__"):
            return text((type(value), getattr(value, "pyfunc", value.__wrapped__), getattr(value, "otypes", None)))
        if callable(value) and hasattr(value, "__name__") and not isinstance(value, functools.partial):
            if is_own_module(getattr(value, "__module__", None)) or not value.__name__.isidentifier():
                self.doubt(f"calls {value.__name__}, which is compiled")
            if isinstance(value, np.ufunc | types.BuiltinFunctionType) or "cython" in type(value).__name__:
                return _library_name(value)
        return None

    def module(self, module: types.ModuleType) -> object:
        """One that is passed around as a whole, so that any of its names may be used."""
        if module.__name__ == "__main__":
            return self.doubt("looks up names in __main__")
        if not is_own_module(module.__name__):
            return module.__name__
        self.reach.relies_on.append((module.__name__, object()))
        names = sorted(name for name in vars(module) if not name.startswith("__"))
        return [self.variable(vars(module), name) for name in names]

    def function_or_class(self, value: Any) -> object:
        if isinstance(value, type):
            module, name = value.__module__, value.__qualname__
        else:  # A decorator may have given it the name of another.
            module, name = value.__globals__.get("__name__", "__main__"), value.__code__.co_qualname
        if is_own_module(module):
            if name.isidentifier():
                return self.later(f"{module}.{name}", value, is_definition=True)
            outer, self.where = self.where, self.where or f"{module}.{name}"
            try:
                text = text_hash(self.definition(value))
            finally:
                self.where = outer
            return text if outer else self.later(f"<{text}>", None, is_definition=False)
        if isinstance(value, type) or "<" not in name or ("<" not in value.__qualname__ and _is_library(value)):
            return _library_name(value)
        held = [each for each in closure_of(value).values() if callable(each) or type(each) in {*_PLAIN, tuple}]
        wrapped = getattr(value, "__wrapped__", None), getattr(value, "registry", None)
        return name, self.text((held, wrapped), fitted=True)

    def definition(self, value: Any) -> str:
        if not isinstance(value, type):
            return repr(self.function(value))
        members = {name: each for name, each in vars(value).items() if _is_code(each) or not _BOOKKEEPING.match(name)}
        texts = {name: self.text(each) for name, each in members.items() if _is_code(each)}
        data = self.attributes({name: members[name] for name in members.keys() - texts}, "class", value.__qualname__)
        if data.keys() - getattr(value, "__dataclass_fields__", {}):
            self.reach.relies_on.append((self.where, object()))
        return repr((self.text(value.__bases__), self.text(type(value)), sorted(texts.items()), self.text(data)))

    def attributes(self, names: Mapping[str, Any], of: str, owner: str) -> dict[str, Any]:
        self.left_out |= {(owner, name) for name in names if (of, name) in self.state}
        return {name: each for name, each in names.items() if self.state.isdisjoint([(of, name), ("cached", name)])}

    def function(self, function: types.FunctionType) -> object:
        code, closure = function.__code__, closure_of(function)
        defaults = function.__defaults__ or (), function.__kwdefaults__ or {}
        if code.co_qualname.startswith("__create_fn__"):  # Written by dataclasses, from the fields.
            return code.co_names, self.text((defaults, [each for each in closure.values() if callable(each)]))
        uses, imports = scan(code)
        reads = set()
        for use in sorted(uses, key=lambda use: not use.change):
            root, *path = use.path
            sources = [self.imported(function, each, path) for name, each in imports if name == root]
            if sources and use.change and not path:  # The import statement itself.
                continue
            if use.is_global and root in function.__globals__:
                sources.append((function.__globals__, use.path))
            elif not use.is_global and root in closure:
                sources.append(({"__name__": code.co_qualname.rpartition(".")[0], **closure}, use.path))
            reads |= {self.use(function, use, *source) for source in sources}
            if not sources:
                self.note(function, use, path)
                self.check(use, use.path if use.is_global else () if root in ("self", "cls") else path)
        self.reach.relies_on.append((self.where, code))
        if any(defaults):
            self.reach.defaults.append((self.where, function))
        own = {name: each for name, each in vars(function).items() if not _BOOKKEEPING.match(name)}
        own = self.attributes(own, "object", code.co_qualname)
        return self.text(code), sorted(reads), self.text((defaults, own))

    def imported(self, function: Any, statement: Import, path: list[str]) -> tuple[dict[str, Any], tuple[str, ...]]:
        """Only the user's modules are imported, since a library may take seconds."""
        module: object = statement.module
        self.reach.libraries.add(statement.module.partition(".")[0])
        if statement.level or is_own_module(module):
            try:
                module = __import__(statement.module, function.__globals__, None, statement.names, statement.level)
            except Exception:  # Importing runs any code.
                self.doubt(f"imports {statement.module}, which fails here")
        return {"__name__": "", statement.module: module}, (statement.module, *statement.path, *path)

    def use(self, function: Any, use: Use, names: dict[str, Any], path: tuple[str, ...]) -> str:
        """Goes through the user's modules to the variable that is meant."""
        (name, *rest), start = path, names
        while isinstance(module := names[name], types.ModuleType) and rest and is_own_module(module.__name__):
            self.reach.relies_on.append((f"{module.__name__}.{rest[0]}", object()))
            if rest[0] not in vars(module):
                return self.text(module)
            names, name, rest = vars(module), rest[0], rest[1:]
        value, place = names[name], (names.get("__name__", "__main__"), name)
        is_library = isinstance(value, types.ModuleType) or _is_library(value)
        self.check(use, [*rest, getattr(value, "__name__", "")] if is_library else rest * (not _is_code(value)))
        if not place[0]:
            self.check(use, path[1:])
            return f"{path} {self.text(value)}"
        if not is_library:
            changes = isinstance(value, _CONTAINERS) or is_estimator(value) or hasattr(value, "put_nowait")
            if not rest and use.change and (use.change != "method" or changes):
                self.state.add(place)
            self.note(function, use, rest)
            if use.is_read:
                self.read.add(name)
            if place not in self.state and not isinstance(value, (type, *_NO_EFFECT)):
                self.reach.relies_on.append((f"{place[0]}.{name}", function))
        if names is start and not use.is_global and place not in self.state:
            return f"{name}={self.text(value)}"
        return f"{use.path[0]} {name}={self.variable(names, name)}"

    def variable(self, names: Mapping[str, Any], name: str) -> str:
        module, value = names.get("__name__", "__main__"), names[name]
        if (module, name) in self.state:
            self.left_out.add((module, name))
            return "state"
        if isinstance(value, types.ModuleType | types.FunctionType | type) or _is_library(value):
            return self.text(value)
        if isinstance(value, str | os.PathLike) and (folder := os.path.dirname(names.get("__file__") or "")):
            value = str(value).replace(folder, ".", 1)  # So that the project may be moved.
        return self.later(f"{module}.{name}", value, is_definition=False)

    def note(self, function: types.FunctionType, use: Use, attributes: list[str]) -> None:
        """Attributes are matched by name, since bytecode does not tell whose they are."""
        if use.is_read:
            self.read.update(attributes)
        if use.change and attributes:
            on_self = use.path[0] == "self" and "__class__" not in attributes
            if not (on_self and use.change == "assigned"):
                self.state.add(("class", attributes[-1]))
            if not on_self or not _SETTING_UP.fullmatch(function.__name__):
                self.state.add(("object", attributes[-1]))

    def check(self, use: Use, names: Any) -> None:
        for name in map(str, names):
            runs_text = name in _RUNS_TEXT and use.path == (name,)
            if runs_text or (_READS_OUTSIDE.fullmatch(name) and not (name == "open" and use.beside_writing_mode)):
                self.doubt(f"uses {name}")


def _added_to_frames(names: Iterable[str]) -> Iterator[object]:
    """The user's accessors, namespaces and methods that pandas' and Polars' classes have under these names."""
    modules = filter(None, map(sys.modules.get, ("pandas", "polars")))
    kinds = [
        getattr(module, kind, object) for module in modules for kind in ("DataFrame", "LazyFrame", "Series", "Expr")
    ]
    for member in (vars(kind)[name] for name in names for kind in kinds if name in vars(kind)):
        for each in (member, *getattr(member, "__dict__", {}).values()):
            if isinstance(each, type | types.FunctionType) and is_own_module(each.__module__):
                yield each


def _is_code(value: object) -> bool:
    is_bookkeeping = isinstance(value, types.GetSetDescriptorType) or type(value).__name__ == "RequestMethod"
    return callable(value) or (hasattr(type(value), "__get__") and not is_bookkeeping)


def _is_library(value: object) -> bool:
    """Whether it is a function or class that a library offers by name."""
    name = getattr(value, "__name__", "") if callable(value) else ""
    return str(name).isidentifier() and not is_own_module(getattr(value, "__module__", None))
