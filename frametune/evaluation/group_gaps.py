"""`compare_groups`: unpaired differences between groups of rows."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from frametune.engine.grouping import By, Span, as_list
from frametune.engine.request import Estimates, Request, Scores
from frametune.engine.table import GROUP, Table, clash
from frametune.errors import FrametuneError, listing, warn
from frametune.evaluation.measuring import measure, plan_for
from frametune.metrics.binding import Averaging
from frametune.metrics.catalogue import Metrics
from frametune.metrics.columns import Column, column, ratio
from frametune.metrics.inputs import Label, plain
from frametune.sources import Data
from frametune.uncertainty.settings import check_share, check_table, prepare

_LEVEL = "group="
"""The key that holds the values of `group`."""
_VALUES = ["metric", "value", "baseline_value", "difference", "ratio", "lower", "upper", "p_value", "n"]


def compare_groups(
    data: Data,
    truth: Column,
    *,
    group: Column,
    baseline: Label = None,
    estimate: Estimates | None = None,
    score: Scores | None = None,
    metrics: Metrics | None = None,
    threshold: float | None = None,
    top: float | None = None,
    top_n: int | None = None,
    average: Averaging | None = None,
    labels: Sequence[Label] | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
    ci: float = 0.95,
    cluster: Column | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> pl.DataFrame:
    """Each group of rows against a baseline group: two arms of a traffic split, two months, or protected groups.

    The columns are `group baseline metric value baseline_value difference ratio lower upper p_value n`. `lower` and
    `upper` are the interval of the `difference`, and the p-value is two-sided. Arguments that are not listed here
    are those of `evaluate`.

    Args:
        group: The column or expression whose values are compared.
        baseline: One of those values. By default, the one with the most rows.
        top: Like `top_n`, it cuts all these groups together, so that one threshold holds for all.

    >>> loans = pl.DataFrame({"sex": ["m"] * 60 + ["f"] * 40, "paid": [1, 1, 1, 0] * 25})
    >>> loans = loans.with_columns(approved=pl.Series([1] * 48 + [0] * 32 + [1] * 20))
    >>> found = compare_groups(loans, "paid", estimate="approved", group="sex", metrics="detection_prevalence")
    >>> found.select("group", "baseline", pl.col("difference", "ratio", "p_value").round(3)).rows()
    [('f', 'm', -0.3, 0.625, 0.002)]
    """
    if isinstance(group, list | tuple) or (isinstance(group, pl.Expr) and group.meta.has_multiple_outputs()):
        raise FrametuneError("group= takes one column. Join several with pl.concat_str, or put the others in by=.")
    if isinstance(baseline, pl.Expr):
        raise FrametuneError("baseline= is one value of group=. Give the condition as group=, with baseline=True.")
    request = Request.of(locals() | {"by": [*as_list(by), column(group).alias(_LEVEL)]})
    extras = prepare(request)
    check_share("ci", ci, 0.95)
    plan = plan_for(request, extras, reserved=["baseline", *_VALUES])
    task, table = plan.task, plan.task.table
    if "group" in table.groups.columns:
        raise clash("group")
    check_table(plan, "compare_groups")
    from frametune.uncertainty.gaps import BASELINE, with_gaps

    levels, segments = table.groups[_LEVEL], table.groups.drop(_LEVEL)
    stratum = segments.to_struct().rank("dense") - 1 if segments.width else pl.zeros(table.size, pl.UInt32, eager=True)
    task.cut_together = table.merged(stratum)
    chosen = _baseline(table, baseline)
    groups = table.every_group.with_columns(stratum=stratum, is_baseline=levels.eq_missing(chosen))
    of_baselines = groups.filter("is_baseline").select("stratum", pl.col(GROUP).alias(BASELINE))
    pairs = groups.filter(~pl.col("is_baseline")).join(of_baselines, on="stratum", how="left")
    if lacking := pairs[BASELINE].null_count():
        if lacking == pairs.height:
            raise FrametuneError("No group shares its by= and period with the baseline. Leave group= out of those.")
        warn(f"{lacking:,} of {pairs.height:,} groups have no rows of the baseline beside them, so no difference.")

    keys, value, base = ["metric", *["class"] * plan.is_per_class], pl.col("value"), pl.col("baseline_value")
    differences = [
        found.join(pairs, on=GROUP, maintain_order="left")
        .join(
            found.select(pl.col(GROUP).alias(BASELINE), *keys, baseline_value=value),
            on=[BASELINE, *keys],
            how="left",
            maintain_order="left",
        )
        .with_columns(difference=value - base, ratio=ratio(value, base))
        for found in measure(plan)
    ]
    tested = with_gaps(plan, differences, pairs.drop_nulls(BASELINE), ci)
    parts = [
        (model, None, found[[GROUP, *keys[1:], *_VALUES]]) for model, found in zip(task.models, tested, strict=True)
    ]
    result = task.stack(parts)
    if segments.width:
        result = result.sort(map(column, segments.columns), nulls_last=True, maintain_order=True)
    return result.drop(_LEVEL, *_VALUES).hstack(
        [result[_LEVEL].alias("group"), chosen.new_from_index(0, result.height).alias("baseline"), *result[_VALUES]]
    )


def _baseline(table: Table, given: Label) -> pl.Series:
    """The baseline's value as the column has it."""
    sizes = pl.DataFrame([table.groups[_LEVEL], table.n]).group_by(_LEVEL).sum().sort(_LEVEL, nulls_last=True)
    levels = sizes[_LEVEL]
    if len(levels) < 2:
        raise FrametuneError(f"group= holds only {listing(levels)}, so there is nothing to compare. Check the filters.")
    if given is None:
        return sizes.drop_nulls().sort("n", descending=True, maintain_order=True)[_LEVEL].head(1)
    values, given = levels.to_list(), plain(given)
    # Text may stand for a date, a number or a Boolean, as it must on the command line.
    matches = [value == given for value in values]
    if not any(matches) and isinstance(given, str | date):
        matches = [_as_text(value) == _as_text(given) and not isinstance(value, str | None) for value in values]
    if not any(matches):
        shown = [str(value) if isinstance(value, date) else value for value in values]
        raise FrametuneError(f"The baseline {given!r} is not among the groups, which are {listing(shown)}.")
    return levels.slice(matches.index(True), 1)


def _as_text(value: object) -> str:
    return str(value).lower().removesuffix(".0").partition(" 00:00:00")[0]
