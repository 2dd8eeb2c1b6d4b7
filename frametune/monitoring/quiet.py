"""Tables with no positives, or no labels yet. `evaluate` takes them for mistakes, but a nightly job meets both."""

import difflib
from collections.abc import Callable
from dataclasses import replace
from warnings import catch_warnings

import polars as pl

from frametune.engine.grouping import as_list
from frametune.engine.request import Request
from frametune.engine.task import TablePlan, TableTask
from frametune.errors import FrametuneWarning, listing, warn
from frametune.evaluation.measuring import evaluated, planned
from frametune.metrics.columns import column, with_types
from frametune.metrics.inputs import Label, plain


def excuse(has_had_positives: Callable[[], bool]) -> Callable[[Label, pl.Series], bool]:
    """A judge of whether labels that lack `positive` are those of a quiet night, or show it to be mistyped."""

    def is_quiet(positive: Label, labels: pl.Series) -> bool:
        wanted, held = _folded(positive), [_folded(label) for label in labels]
        if wanted in held:
            return False
        is_known = has_had_positives()
        if not is_known and (len(held) > 1 or difflib.get_close_matches(wanted, held)):
            return False
        if not is_known or len(held) > 1:
            warn(
                f"No row has the label {positive!r}, only {listing(labels)}, so the results are stored as having no "
                "positives. If there should be some, check positive= and how the labels are spelled."
            )
        return True

    return is_quiet


def is_unlabelled(request: Request) -> bool:
    rows = TableTask(Request(request.data, request.truth, estimate=request.truth)).table.rows
    return rows.reduce(lambda batch: batch.head(1), lambda stack: stack.head(1)).is_empty()


def evaluate_unlabelled(request: Request) -> tuple[pl.DataFrame, TablePlan]:
    """The result's rows with null values and no rows used.

    A made-up truth gives the groups, models and default metrics that the real one will, and checks the arguments.
    """
    with catch_warnings(action="ignore", category=FrametuneWarning):
        plan = planned(replace(request, truth=_stand_in(request), excuse=lambda *_: True))
        result = evaluated(plan)
    blanks = {"value": None, "lower": None, "upper": None, "n": 0, "n_positive": 0}
    measured = result.columns[result.columns.index("metric") :]
    blanked = (pl.lit(blank, result.schema[name]).alias(name) for name, blank in blanks.items() if name in measured)
    return result.with_columns(blanked), plan


def _stand_in(request: Request) -> pl.Expr:
    label = next((plain(label) for label in [request.positive, *request.classes] if label is not None), None)
    if not (estimates := as_list(request.estimate)):
        return pl.lit(False if label is None else label)

    def like_estimate(typed: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        [(estimate, dtype)] = typed
        return pl.lit(label) if dtype == pl.Boolean and label is not None else estimate

    return with_types([column(estimates[0])], like_estimate)


def _folded(label: Label) -> str:
    return str(label).strip().casefold()
