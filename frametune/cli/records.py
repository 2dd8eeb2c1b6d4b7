"""metrics: questions to a stored evaluation."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated, Any

from typer import BadParameter, Option

import frametune as ft
from frametune.cli.flags import given, listed, names, takes
from frametune.cli.output import Format, show, working
from frametune.cli.results import Db


@dataclass(frozen=True)
class Scope:
    """A record, and the arguments that choose and group its rows."""

    record: "ft.Record"
    options: dict[str, Any]


def _scope(
    db: Db,
    name: Annotated[str, Option(help="The evaluation's name in that file.")],
    by: Annotated[list[str] | None, names("Recorded columns to group by.")] = None,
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
