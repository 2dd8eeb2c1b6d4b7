"""Every place where a metric can be computed, as an engine for the matrix."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import polars as pl

import frametune as ft
from tests.conformance.cases import Case
from tests.conformance.matrix import EVERYTHING, NO_ROWS, Answers
from tests.conformance.tables import tables_of
from tests.inside import Family
from tests.sql.bare import literal, query


def expression(case: Case) -> pl.Expr:
    return getattr(ft, case.metric)(*case.arguments, weight=case.weight, **case.options)


def _expressions(cases: Sequence[Case]) -> list[pl.Expr]:
    return [expression(case).alias(str(case)) for case in cases]


def _answers(result: pl.DataFrame, cases: Sequence[Case]) -> Answers:
    return [(case, row["name"], row[str(case)]) for row in result.iter_rows(named=True) for case in cases]


def _run(stack: pl.DataFrame, plan: Callable[[Any], Any], lazy: bool) -> pl.DataFrame:
    return plan(stack.lazy()).collect(engine="streaming") if lazy else plan(stack)


def select(stack: pl.DataFrame, cases: Sequence[Case], *, lazy: bool = False) -> Answers:
    columns = _expressions(cases)
    for name, table in (tables_of(stack) | {NO_ROWS: stack.clear()}).items():
        values = _run(table, lambda frame: frame.select(columns), lazy).row()
        yield from ((case, name, value) for case, value in zip(cases, values, strict=True))


def group_by(stack: pl.DataFrame, cases: Sequence[Case], *, lazy: bool = False) -> Answers:
    return _answers(_run(stack, lambda frame: frame.group_by("name").agg(_expressions(cases)), lazy), cases)


def over(stack: pl.DataFrame, cases: Sequence[Case], *, lazy: bool = False) -> Answers:
    windows = [column.over("name") for column in _expressions(cases)]
    result = _run(stack, lambda frame: frame.select("name", *windows), lazy).unique()
    assert result["name"].is_unique().all(), "every row of a group has the group's value"
    return _answers(result, cases)


def group_by_dynamic(stack: pl.DataFrame, cases: Sequence[Case], *, lazy: bool = False) -> Answers:
    """Each table is given a year of its own."""
    dated = stack.with_columns(date=pl.date(2000 + pl.col("name").rank("dense"), pl.col("day").dt.month(), 1))
    columns = [pl.first("name"), *_expressions(cases)]
    result = _run(dated.sort("date"), lambda frame: frame.group_by_dynamic("date", every="1y").agg(columns), lazy)
    return _answers(result, cases)


def has_aggregate(case: Case) -> bool:
    """With a score per class, SQL has an aggregate for log loss alone."""
    return not case.per_class or case.metric == "log_loss"


def macro_call(case: Case) -> str:
    truth, prediction, options = case.truth, case.prediction, dict(case.options)
    if case.per_class:
        prediction = "MAP {" + ", ".join(f"{literal(label)}: {name}" for label, name in case.prediction.items()) + "}"
    if "positive" in options:
        is_positive = f" = {literal(options.pop('positive'))}"
        truth += is_positive
        prediction += is_positive if case.family is Family.LABELS and "threshold" not in options else ""
    named = [f'"{name}" := {value if name == "time" else literal(value)}' for name, value in options.items()]
    named += [f"weight := {case.weight}"] if case.weight else []
    columns = [truth, prediction][: len(case.arguments)]
    return f"ft_{'multiclass_' * case.per_class}{case.metric}({', '.join(columns + named)})"


def _sql(template: str, stack: pl.DataFrame, cases: Sequence[Case]) -> Answers:
    for case in cases:
        yield from ((case, *row) for row in query(template.format(macro_call(case)), t=stack).rows())


def sql_group_by(stack: pl.DataFrame, cases: Sequence[Case]) -> Answers:
    return _sql("SELECT name, {} FROM t GROUP BY name", stack, cases)


def sql_rollup(stack: pl.DataFrame, cases: Sequence[Case]) -> Answers:
    return _sql(f"SELECT coalesce(name, '{EVERYTHING}'), {{}} FROM t GROUP BY ROLLUP (name)", stack, cases)


def sql_having(stack: pl.DataFrame, cases: Sequence[Case]) -> Answers:
    """HAVING picks the groups at or above a middle value, and those with none. The rest follow from GROUP BY."""
    for case in cases:
        values = {name: value for _, name, value in sql_group_by(stack, [case])}
        distinct = sorted({round(value, 6) for value in values.values() if value is not None})
        cut = distinct[len(distinct) // 2] - 1e-6
        kept = query(f"SELECT name FROM t GROUP BY name HAVING coalesce({macro_call(case)} >= {cut}, true)", t=stack)
        assert set(kept["name"]) == {name for name, value in values.items() if value is None or value >= cut}
        yield from ((case, name, value) for name, value in values.items())


def sql_ungrouped(stack: pl.DataFrame, cases: Sequence[Case]) -> Answers:
    for name, table in (tables_of(stack) | {NO_ROWS: stack.clear()}).items():
        yield from _sql(f"SELECT '{name}', {{}} FROM t", table, cases)


def evaluate(
    stack: pl.DataFrame, cases: Sequence[Case], *, source: Callable[[pl.DataFrame], Any] = pl.DataFrame
) -> Answers:
    """One call for all the cases that share their columns. `source` turns the stack into the input to try."""
    shared_names = ("threshold", "positive")
    calls = defaultdict(list)
    for case in cases:
        shared = tuple((name, case.options[name]) for name in shared_names if name in case.options)
        calls[case.truth, str(case.prediction), case.weight, shared].append(case)

    data = source(stack)
    for (truth, _, weight, shared), together in calls.items():
        prediction = together[0].prediction
        role = "estimate" if prediction in ("forecast", "flag", "guess", "tier") else "score"
        by_name = {str(case): case for case in together}
        metrics = [_metric(case, without=shared_names) for case in together]
        with warnings.catch_warnings(action="ignore", category=ft.FrametuneWarning):
            result = ft.evaluate(
                data, truth, metrics=metrics, by="name", weight=weight, **{role: prediction}, **dict(shared)
            )
        for name, metric, value in result.select("name", "metric", "value").rows():
            yield by_name[metric], name, value


def _metric(case: Case, without: Sequence[str]) -> ft.Metric:
    options = {name: value for name, value in case.options.items() if name not in without}
    return ft.Metric(str(case), partial(getattr(ft, case.metric), **options), better="higher")
