"""metrics and check: questions to a stored evaluation."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated, Any

from typer import BadParameter, Exit, Option

import frametune as ft
from frametune.cli.flags import given, listed, names, takes
from frametune.cli.output import Format, say, show, working
from frametune.cli.results import Db


@dataclass(frozen=True)
class Scope:
    """A record, and the arguments that choose and group its rows."""

    record: "ft.Record"
    options: dict[str, Any]


def _scope(
    db: Db,
    name: Annotated[str, Option(help="The evaluation's name in that file.")],
    by: Annotated[list[str] | None, names("Recorded columns to group by, or '' for the total.")] = None,
    every: Annotated[str | None, Option(help="Group the periods by 1w, 1mo, 1q, 1y...", metavar="SPAN")] = None,
    since: Annotated[str | None, Option(help="Take the periods from this date on.", metavar="DATE")] = None,
    where: Annotated[
        list[str] | None, Option(help="Take only these segments, as in plan=plus,pro.", metavar="COLUMN=VALUES")
    ] = None,
) -> Scope:
    wanted = defaultdict[str, list[str]](list)
    for condition in where or []:
        column, _, values = condition.partition("=")
        if not listed([values]):
            raise BadParameter(f"{condition!r} is not column=value, as in plan=plus,pro.", param_hint="--where")
        wanted[column] += listed([values])
    options = given(every=every, since=since, where=dict(wanted) or None)
    return Scope(ft.load_record(db, name), options | ({} if by is None else {"by": listed(by)}))


@takes(scope=_scope)
def metrics(
    scope: Scope,
    before: Annotated[str | None, Option(help="Take the periods before this date.", metavar="DATE")] = None,
    metrics: Annotated[list[str] | None, names("Such as roc_auc,f1. By default, those recorded.")] = None,
    threshold: Annotated[float | None, Option(help="Cut the scores here, not where they were when recorded.")] = None,
    ci: Annotated[float | None, Option(help="The level of the confidence intervals, such as 0.95.")] = None,
    format: Format = "table",
) -> None:
    """Roll a recorded evaluation up, for any segments and any span.

    \b
    Examples:
      frametune metrics runs.duckdb --name live --metrics roc_auc,precision
    """
    with working("Rolling up"):
        chosen = listed(metrics) or None
        result = scope.record.metrics(chosen, before=before, threshold=threshold, ci=ci, **scope.options)
    show(result, format)


def _bounds(flag: str, given: list[str] | None) -> dict[str, float]:
    try:
        return {name.strip(): float(limit) for name, limit in (each.rsplit("=", 1) for each in listed(given))}
    except ValueError:
        raise BadParameter("Give metric=number, as in roc_auc=0.8.", param_hint=flag) from None


@takes(scope=_scope)
def check(
    scope: Scope,
    at_least: Annotated[list[str] | None, Option(help="Such as roc_auc=0.8.", metavar="METRIC=LIMIT")] = None,
    at_most: Annotated[list[str] | None, Option(help="Such as psi=0.2.", metavar="METRIC=LIMIT")] = None,
    max_age: Annotated[str | None, Option(help="How old the latest period may be: 2d, 12h...", metavar="SPAN")] = None,
    declines: Annotated[bool, Option(help="Look for lasting steps for the worse.")] = True,
    ci: Annotated[float, Option(help="The level of the interval that must be beyond a bound; 0 for none.")] = 0.95,
    format: Format = "table",
) -> None:
    """Say what needs attention in a recorded evaluation. Exits with 0 if nothing does, and with 3 if something does.

    \b
    Examples:
      frametune check runs.duckdb --name live --at-least roc_auc=0.6 --no-declines
    """
    bounds = given(at_least=_bounds("--at-least", at_least), at_most=_bounds("--at-most", at_most))
    if max_age is not None and not re.fullmatch(r"(\d+(ns|us|ms|mo|[smhdwqy]))+", max_age):
        raise BadParameter("Give a span of time, as in 2d or 12h.", param_hint="--max-age")
    with working("Checking"):
        found = scope.record.check(**bounds, max_age=max_age, declines=declines, ci=ci or None, **scope.options)
    if found.height or format != "table":
        show(found, format)
    else:
        say("Nothing needs attention.")
    raise Exit(3 if found.height else 0)
