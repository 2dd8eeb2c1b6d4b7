"""Flags that several commands share, and the step from their text to the library's arguments."""

import csv
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Annotated, Any, Literal, TypeAlias

import polars as pl
from typer import Argument, Option

from frametune.errors import FrametuneError
from frametune.sources import File

Command: TypeAlias = Callable[..., Any]


def names(text: str) -> Any:
    """A flag for one or more names: comma-separated, or given several times."""
    return Option(help=text, metavar="NAMES")


Truth = Annotated[str, Option(help="The column of observed numbers or labels.", metavar="COLUMN")]
Positive = Annotated[str | None, Option(help="The label of interest. TRUE/FALSE and 0/1 need none.", metavar="LABEL")]
Weight = Annotated[str | None, Option(help="A column of case weights.", metavar="COLUMN")]
Metrics = Annotated[list[str] | None, names("Such as roc_auc,f1. By default, a set that suits the columns.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Strata = Annotated[list[str] | None, names("Columns whose mix of values each part should have.")]
Group = Annotated[list[str] | None, names("Columns whose rows stay together, such as a customer id.")]
Gap = Annotated[str | None, Option(help="Between folds in time, such as 7d.", metavar="SPAN")]
Horizon = Annotated[str | None, Option(help="The length of each fold in time, such as 14d.", metavar="SPAN")]
Repeats = Annotated[int, Option(help="How many times to deal the folds.")]


def takes(**builders: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command each builder's flags in place of the parameter that receives what it builds."""
    groups = {name: inspect.signature(builder).parameters for name, builder in builders.items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**flags: object) -> Any:
            built = {name: builders[name](**{flag: flags.pop(flag) for flag in groups[name]}) for name in groups}
            return command(**flags, **built)

        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for parameter in groups.get(name, {name: own}).values()
        ]
        # The flags for reading a file are seldom needed, so the help lists them last.
        parameters.sort(key=lambda parameter: parameter.name in inspect.signature(reading_flags).parameters)
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def reading_flags(
    table: Annotated[str | None, Option(help="The table of a DuckDB file.", metavar="NAME")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.", metavar="NAME")] = None,
    encoding: Annotated[str, Option(help="The file's encoding, such as cp1252 or utf-16.", metavar="NAME")] = "utf-8",
    separator: Annotated[str | None, Option(help="The character between fields, or 'tab'.", metavar="CHAR")] = None,
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark in the file.")] = None,
    day_first: Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")] = None,
    date_format: Annotated[str | None, Option(help="For unusual dates, such as %Y%m%d.", metavar="PATTERN")] = None,
    missing: Annotated[list[str] | None, Option(help="Cells that mean 'no value'.", metavar="VALUES")] = None,
    text: Annotated[list[str] | None, Option(help="Columns to keep as text.", metavar="NAMES")] = None,
    header_line: Annotated[int | None, Option(help="The line of column names.")] = None,
    last_line: Annotated[int | None, Option(help="The last line of data.")] = None,
    ragged: Annotated[Literal["skip", "fill"] | None, Option(help="For rows of the wrong length.")] = None,
) -> File:
    """How to read a file that is yet to be named."""
    separator = "\t" if separator in ("tab", "\\t") else separator
    missing, text = listed(missing), listed(text)
    return File([], **locals())


@takes(reading=reading_flags)
def file_flags(
    file: Annotated[
        list[str],
        Argument(help="Parquet, CSV, xlsx, JSON Lines, Arrow or DuckDB; a folder; a pattern.", metavar="FILE"),
    ],
    reading: File,
) -> File:
    return replace(reading, path=file)


def listed(flags: list[str] | None) -> list[str]:
    """The items of a list flag. One that holds a comma goes in double quotes.

    >>> listed(["a, b", '"c,d"'])
    ['a', 'b', 'c,d']
    """
    return [item for flag in flags or [] for item in next(csv.reader([flag], skipinitialspace=True), []) if item]


def given(**arguments: object) -> dict[str, Any]:
    """The arguments that were set, so that the library's defaults stand for the others."""
    return {
        name: value
        for name, value in arguments.items()
        if value is not None and not (isinstance(value, list) and not value)
    }


def as_label(text: str | None, table: pl.LazyFrame, truth: str) -> object:
    """A label from the command line, in the type of the truth column."""
    dtype = table.collect_schema()[truth]
    if text is None or not (dtype.is_numeric() or dtype == pl.Boolean):
        return text
    value = {"true": "1", "false": "0"}.get(text.lower(), text)
    if dtype == pl.Boolean and value in ("0", "1"):
        return value == "1"
    for number in (int, float) if dtype.is_numeric() else ():
        try:
            return number(value)
        except ValueError:
            continue
    kind = "numbers" if dtype.is_numeric() else "true and false"
    raise FrametuneError(f"Column {truth!r} holds {kind}, so {text!r} cannot be one of its labels.")


def as_span(text: str | None) -> str | int | None:
    """Times that are numbers take a number."""
    return int(text) if text and text.isdecimal() else text
