"""What Polars marks unstable is called from one module."""

import ast
from pathlib import Path

import polars as pl

import frametune as ft


def nodes(package, kinds):
    for path in Path(package.__file__).parent.rglob("*.py"):
        yield from ((path, node) for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kinds))


def test_unstable_calls_are_in_one_module():
    marks = {}
    for _, node in nodes(pl, ast.FunctionDef | ast.ClassDef):
        if (text := ast.get_docstring(node)) and "_" in node.name.strip("_"):
            marks.setdefault(node.name, []).append("**unstable**" in text.partition("Parameters\n")[0])
    # A name that is stable on some class cannot be judged without knowing the types.
    unstable = {name for name, found in marks.items() if all(found)}
    calls = {
        path.name
        for path, node in nodes(ft, ast.Attribute)
        if node.attr in unstable and ast.unparse(node.value) != "unstable"
    }
    assert calls == {"unstable.py"}
