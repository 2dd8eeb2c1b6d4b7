"""Reads off a function's bytecode which names it uses, and whether it changes what they hold."""

import dis
import itertools
import re
import types
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

_NAME = re.compile(r"(LOAD|STORE)_(GLOBAL|NAME|DEREF|FAST)")
_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"}
_CHANGES = {"append", "appendleft", "extend", "insert", "add", "update", "clear", "remove", "discard", "put", "fit"}
_CHANGES |= {"pop", "popitem", "setdefault", "move_to_end", "fit_transform", "partial_fit"}
_WRITING_MODES = {"w", "a", "x", "wb", "ab", "xb", "wt", "at"}


class Use(NamedTuple):
    """A name with the attributes after it, as in `helpers.shape`."""

    path: tuple[str, ...]
    is_global: bool
    change: Literal["assigned", "item", "method", None]
    is_read: bool
    """False for a counter or a log, which is only added to."""
    beside_writing_mode: bool


class Import(NamedTuple):
    """The arguments of `__import__`, and the way from its result to what the statement binds."""

    module: str
    names: tuple[str, ...]
    level: int
    path: tuple[str, ...]


class _Step(NamedTuple):
    action: str
    argument: Any
    start: tuple[int | None, int | None]


@lru_cache(maxsize=4096)
def scan(code: types.CodeType) -> tuple[list[Use], list[tuple[str, Import]]]:
    """The uses, and the imports by the names that they bind. Inner functions are included."""
    steps = list(_steps(code))
    uses, imports = list(_uses(steps)), list(_imports(steps))
    for constant in code.co_consts:
        if isinstance(constant, str):  # pandas' query and eval read a variable as @name.
            uses += [
                Use(tuple(path.split(".")), True, None, True, False) for path in re.findall(r"@([\w.]+)", constant)
            ]
        if isinstance(constant, types.CodeType):
            inner_uses, inner_imports = scan(constant)
            uses += inner_uses
            imports += inner_imports
    return uses, imports


def _steps(code: types.CodeType) -> Iterator[_Step]:
    for step in dis.get_instructions(code):
        start = (step.positions.lineno, step.positions.col_offset) if step.positions else (None, None)
        if len(halves := [found[0] for found in _NAME.finditer(step.opname)]) == 2:  # Python 3.13 joins some.
            yield from map(_Step, halves, step.argval, [start, start])
        elif step.opname != "EXTENDED_ARG":
            yield _Step(step.opname, step.argval, start)


def _uses(steps: list[_Step]) -> Iterator[Use]:
    # All steps of `counts[key].total += 1` start where `counts` does.
    changes: dict[object, Any] = {}
    reading, writing = set(), set()
    discarded = {step.start for step, after in itertools.pairwise(steps) if after.action == "POP_TOP"}
    for action, argument, start in steps:
        if action in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
            changes[start] = "assigned"
        elif action in ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE"):
            changes[start] = "item"
        elif action in _ATTRIBUTE and argument in _CHANGES:
            changes[start] = "method"
            if start not in discarded and argument != "append":  # The `add` of a table changes nothing.
                reading.add(start)
        elif action == "LOAD_CONST" and isinstance(argument, str) and argument in _WRITING_MODES:
            writing.add(start[0])

    taken = set()
    for at, (action, argument, start) in enumerate(steps):
        if at in taken or not (_NAME.match(action) or action in _ATTRIBUTE) or action == "STORE_FAST":
            continue
        path = [argument] if _NAME.match(action) else ["", argument]
        for after in range(at + 1, len(steps)):
            if steps[after].action in _ATTRIBUTE:
                path.append(steps[after].argument)
                taken.add(after)
            elif steps[after].action != "COPY":
                break
        change = changes.get(start)
        if change == "method" and path[-1] in _CHANGES:
            path.pop()
        is_global = action.endswith(("GLOBAL", "NAME"))
        yield Use(tuple(path), is_global, change, not change or start in reading, start[0] in writing)


def _imports(steps: list[_Step]) -> Iterator[tuple[str, Import]]:
    for at, step in enumerate(steps):
        if step.action == "IMPORT_NAME":
            level, names = steps[at - 2].argument, steps[at - 1].argument or ()
            stores = (each.argument for each in steps[at:] if each.action.startswith("STORE_"))
            dotted = itertools.takewhile(lambda each: not each.action.startswith("STORE_"), steps[at:])
            inner = tuple(each.argument for each in dotted if each.action == "IMPORT_FROM")
            for path, name in zip([(name,) for name in names] or [inner], stores, strict=False):
                yield name, Import(step.argument, names, level, path)
