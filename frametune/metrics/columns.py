"""Column arguments."""

import re
from typing import TypeAlias

import polars as pl

Column: TypeAlias = str | pl.Expr


def column(name: Column) -> pl.Expr:
    """An expression as it is, or the column of exactly this name."""
    if isinstance(name, pl.Expr):
        return name
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.col(f"^{re.escape(name)}$")
    return pl.col(name)
