"""The list of commands, and what becomes of their errors and warnings."""

import ast
import io
import os
import re
import shlex
import sys
import warnings
from typing import Annotated

import typer
from polars.exceptions import PanicException

import frametune as ft
from frametune.cli import demo, drifting, evaluation, records, results, splitting, sql, tuning
from frametune.cli.output import say
from frametune.errors import AdviceWarning, FrametuneError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110},
)
for _command in (
    demo.demo,
    evaluation.evaluate,
    evaluation.compare,
    evaluation.bands,
    drifting.drift,
    evaluation.record,
    records.metrics,
    records.check,
    splitting.split,
    tuning.tune,
    results.report,
    results.export,
):
    app.command()(_command)
app.command(cls=sql.TakesComments)(sql.sql)

_ARGUMENTS = (
    "average|balance|bands|before|by|ci|cluster|estimate|every|exclude|features|group|if_exists|keep|key|labels|"
    "metrics|n_candidates|replaces|resamples|positive|score|search|since|strata|threshold|time|top|top_n|train|validation|"
    "weight|where"
)
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
# Quoted text is matched too, so that users' own names and values are passed over.
_KEYWORD = re.compile(rf"(?<!\w)(?:{_QUOTED})|(?<![^\s(`])({_ARGUMENTS})=({_QUOTED}|\[[^]]*\]|-?\d+(?:\.\d+)?|(?!\w))")
_FILE_OPTION = re.compile(rf"ft\.File\(\.\.\., \w+=(?:{_QUOTED}|\w+)\) or (?=--)")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"frametune {ft.__version__}")
        raise typer.Exit


@app.callback()
def _frametune(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Evaluate and tune models from files. To see it work: frametune demo"""


def main() -> None:
    """Run a command and exit: with 0 on success, 1 on failure, 2 for a mistake in the flags and 3 for findings."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(prog_name="frametune")
        except (Exception, PanicException) as error:
            if os.environ.get("FRAMETUNE_TRACEBACK"):
                raise
            say(_explain(error), heading="Error", style="bold red")
            sys.exit(1)


def _show_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    say(with_flags(str(message)), heading="Note" if category is AdviceWarning else "Warning", style="yellow")


def _explain(error: BaseException) -> str:
    if isinstance(error, FrametuneError):
        return with_flags(str(error))
    if isinstance(error, OSError | sql.QueryFailed):
        return str(error)
    return f"{type(error).__name__}: {error}\nSet FRAMETUNE_TRACEBACK=1 to see where this came from."


def with_flags(message: str) -> str:
    """A library message, with the Python arguments that it suggests written as flags.

    >>> with_flags("Leave it out with exclude=['id', 'e mail'], or list them with features= instead.")
    "Leave it out with --exclude 'id,e mail', or list them with --features instead."
    """

    def as_flag(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        flag = "--" + found[1].replace("_", "-")
        try:
            value = ast.literal_eval(found[2])
        except (SyntaxError, ValueError):
            return flag
        values = value if isinstance(value, list) else [value]
        return flag if ... in values else f"{flag} {shlex.quote(','.join(map(str, values)))}"

    message = _FILE_OPTION.sub("", message).replace("a mapping {label: column}", "a label=column for each")
    return _KEYWORD.sub(as_flag, message)
