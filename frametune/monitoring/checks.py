"""Findings on a record: bounds that are broken or cannot be checked, declines, and groups that have gone stale."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from numbers import Real
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import polars as pl

from frametune.errors import AdviceWarning, FrametuneError, warn
from frametune.evaluation import drift
from frametune.metrics.catalogue import CATALOGUE
from frametune.monitoring import declines, holes, rolling
from frametune.monitoring.watching import Watch
from frametune.pooling import spans
from frametune.pooling.buckets import unpacked
from frametune.uncertainty.settings import check_share

Row: TypeAlias = Mapping[str, Any]

_PSI = "psi"
_FINDING = {"rule": pl.String, "metric": pl.String, "value": pl.Float64, "limit": pl.Float64, "message": pl.String}
_START, _VALUE, _LIMIT = pl.col("start"), pl.col("value"), pl.col("limit")


def check(
    watch: Watch, rules: Mapping[str, object], max_age: str | timedelta | None, with_declines: bool, ci: float | None
) -> pl.DataFrame:
    """`rules` has the user's `at_least` and `at_most`."""
    if ci is not None:
        check_share("ci", ci, 0.95)
    bounds = pl.DataFrame(
        list(_bounds(rules)), {key: _FINDING[key] for key in ("rule", "metric", "limit")}, orient="row"
    )
    if bounds.is_empty() and max_age is None and not with_declines:
        raise FrametuneError("There is nothing to check. Give at_least=, at_most= or max_age=, or look for declines.")
    groups = _groups(watch)
    parts = [*_of_bounds(watch, groups, bounds, ci)] if bounds.height else []
    if with_declines:
        try:
            parts.append(_of_declines(watch))
        except declines.Unjudged as obstacle:
            warn(str(obstacle))
    if max_age is not None:
        parts.append(_stale(watch, groups, max_age))
    elif (stopped := groups.filter(pl.col("period") < pl.max("period"))).height:
        warn(f"The latest period has nothing for {watch.examples(stopped)}. Give max_age= to make that a finding.")
    blank = pl.DataFrame(schema=dict(groups.select(*watch.keys, "start").schema) | {"class": pl.String} | _FINDING)
    return watch.finished(pl.concat([blank, *parts], how="diagonal"), list(_FINDING), "period")


def _bounds(rules: Mapping[str, object]) -> Iterator[tuple[str, str, float]]:
    for rule, given in rules.items():
        limits = {} if given is None else given
        if not isinstance(limits, Mapping):
            raise FrametuneError(f"{rule} maps metrics to numbers, as in {{'roc_auc': 0.8}}, and is not {given!r}.")
        for name, limit in limits.items():
            if not isinstance(limit, Real) or math.isnan(limit):
                raise FrametuneError(f"The bound on {name} must be a number, not {limit!r}.")
            low, high = CATALOGUE[name].bounds if name in CATALOGUE else (-math.inf, math.inf)
            if float(limit) < low if rule == "at_least" else float(limit) > high:
                raise FrametuneError(f"{name} runs from {low:g} to {high:g}, so it cannot break {rule} {limit}.")
            yield rule, str(name), float(limit)


def _groups(watch: Watch) -> pl.DataFrame:
    """Each group and its last `period` and `start`. `since` hides a retired model, but no segment that has stopped."""
    ever = replace(watch, selection=replace(watch.selection, since=None)).lines
    ever = ever.join(watch.lines.select("model").unique(), on="model")
    return ever.group_by(watch.keys).agg(pl.max("period", "start")).sort(watch.keys, nulls_last=True)


def _latest(watch: Watch, lines: pl.DataFrame) -> pl.DataFrame:
    return lines.filter(_START.eq_missing(_START.max().over(watch.keys)))


def _of_bounds(watch: Watch, groups: pl.DataFrame, bounds: pl.DataFrame, ci: float | None) -> Iterator[pl.DataFrame]:
    record, names = watch.selection.record, bounds["metric"].unique(maintain_order=True).to_list()
    values = [_stability(watch)] if _PSI in names else []
    if of_labels := [name for name in names if name != _PSI]:
        # Only late labels are waited for. A period with no rows at all has lost its predictions.
        is_waiting = (pl.sum("n") == 0) & (pl.col("n_unlabelled").fill_null(1).sum() > 0)
        labelled = _latest(watch, watch.lines.filter(~is_waiting.over(*watch.keys, "start")))
        recipes = rolling.recipes_for(record, of_labels)
        if labelled.height:
            values.append(watch.values(labelled, ["start"], recipes, ci if rolling.has_intervals(record) else None))
            if (late := labelled.join(groups, on=[*watch.keys, "start"], how="anti", nulls_equal=True)).height:
                oldest = late.sort("start", *watch.keys).unique(watch.keys, maintain_order=True)
                ending = f"{watch.when(oldest['start'][0])} for {watch.examples(oldest)}"
                warn(f"Bounds are checked where the labels end, which is as early as {ending}.", AdviceWarning)
    known = {"class": pl.String, "metric": pl.String, **dict.fromkeys(["value", "lower", "upper"], pl.Float64)}
    blank = pl.DataFrame(schema=dict(groups.drop("period").schema) | known | {"n": pl.Int64})
    rows = (
        groups.select(*watch.keys, last="start")
        .join(bounds, how="cross", maintain_order="left_right")
        .join(
            pl.concat([blank, *values], how="diagonal_relaxed"),
            on=[*watch.keys, "metric"],
            how="left",
            nulls_equal=True,
            maintain_order="left_right",
        )
        .with_columns(_VALUE.fill_nan(None), start=pl.coalesce("start", "last"))
    )

    def broken(row: Row) -> str:
        side = "below" if row["rule"] == "at_least" else "above"
        interval = "" if ci is None or row["lower"] is None else f", {100 * ci:g}% interval {_span(row)}"
        return (
            f"{row['metric']} was {_number(row['value'])}{_in(watch, row)}, {side} the limit of {row['limit']:g} "
            f"({row['n']:,} rows{interval})"
        )

    def unchecked(row: Row) -> str:
        cause = f"it has no value{_in(watch, row)}" if row["n"] else "there are no rows with labels"
        cause = f"there are no predictions{_in(watch, row)}" if row["n"] == 0 else cause
        cause = "that takes scores in the latest period and in an earlier one" if row["metric"] == _PSI else cause
        return f"{row['metric']} could not be checked against {row['limit']:g}, as {cause}"

    is_low, is_high = pl.coalesce("upper", "value") < _LIMIT, pl.coalesce("lower", "value") > _LIMIT
    yield _said(watch, rows.filter(pl.when(rule="at_least").then(is_low).otherwise(is_high)), broken)
    yield _said(watch, rows.filter(_VALUE.is_null()).with_columns(rule=pl.lit("unchecked")), unchecked)


def _stability(watch: Watch) -> pl.DataFrame:
    """The PSI of each group's latest scores, with labels or without. Of several classes, the largest stands for all."""
    record = watch.selection.record
    rolling.require_summary(record)
    lines = watch.lines.select("line", *watch.keys, is_earlier=_START.lt(_START.max().over(watch.keys)), start=_START)
    lists = record.rows("buckets", lines["line"])
    for message in holes.unsummarised(watch.selection.lines, lists):
        warn(message)
    lists = lines.join(lists, on="line").drop_nulls("is_earlier")
    series = lists.group_by(*watch.keys, "class").agg(
        pl.max("start"), n=pl.col("n").list.sum().filter(~pl.col("is_earlier")).sum(), sides=pl.n_unique("is_earlier")
    )
    series = series.filter(sides=2).sort("class").with_row_index("series")
    lists = lists.join(series.select(*watch.keys, "class", "series"), on=[*watch.keys, "class"], nulls_equal=True)
    if lists.is_empty():
        return series.select(watch.keys)
    rows = unpacked(lists.select("series", "is_earlier", "score", "weight", "n"))
    found = drift(rows, "score", baseline=pl.col("is_earlier"), by="series", weight="weight")
    found = series.join(found.select("series", value="psi"), on="series", maintain_order="left")
    if not record.is_per_class:
        found = found.group_by(*watch.keys, "start").agg(pl.max("value", "n"))
    return found.with_columns(metric=pl.lit(_PSI))


def _of_declines(watch: Watch) -> pl.DataFrame:
    def declined(row: Row) -> str:
        values = f": {_number(row['value'])}, against {_number(row['limit'])} before" if row["difference"] else ""
        return f"{row['metric']} has been worse since {watch.when(row['start'])}{values} ({row['n']:,} rows)"

    rows = declines.steps(watch).with_columns(rule=pl.lit("decline"), limit="baseline_value")
    return _said(watch, rows, declined)


def _stale(watch: Watch, groups: pl.DataFrame, max_age: str | timedelta) -> pl.DataFrame:
    """Without periods, a group is as old as its last recording."""
    record, details, age = watch.selection.record, watch.selection.record.details, _as_age(max_age)
    if details.every:
        now = datetime.now(ZoneInfo(details.zone) if details.zone else None)
        groups = groups.with_columns(end=spans.local(details).dt.offset_by(details.every))
    else:
        now, times = datetime.now(UTC), record.query("model, segment, recorded_at")
        times = watch.lines.join(times, on=["model", "segment"]).group_by(watch.keys).agg(end=pl.max("recorded_at"))
        groups = groups.join(times, on=watch.keys, nulls_equal=True, maintain_order="left")

    def stale(row: Row) -> str:
        last = f"its latest period, {watch.when(row['start'])}, ended" if details.every else "it was last recorded"
        return f"nothing new has arrived, and {last} more than {age} ago"

    is_stale = (pl.col("end").dt.offset_by(age) < now.replace(tzinfo=None)).fill_null(True)
    found = _said(watch, groups.filter(is_stale).with_columns(rule=pl.lit("stale")), stale)

    # One mistyped year would keep a group fresh for ever. A day is allowed for, as clocks differ.
    ahead = watch.lines.filter(pl.col("n") > 0, pl.col("clock") > now.replace(tzinfo=None) + timedelta(days=1))
    ahead = ahead.group_by(watch.keys).agg(pl.max("start")).sort(watch.keys, nulls_last=True)

    def misdated(row: Row) -> str:
        return f"its age could not be checked, as it has labels{_in(watch, row)}, which is still to come"

    return pl.concat([found, _said(watch, ahead.with_columns(rule=pl.lit("unchecked")), misdated)], how="diagonal")


def _as_age(given: str | timedelta) -> str:
    age, moment = spans.as_text(given), pl.Series([datetime(2000, 1, 1)])
    with suppress(pl.exceptions.PolarsError):
        if (
            isinstance(age, str)
            and re.fullmatch(r"([\d.]+[a-hj-z]+)+", age)
            and (moment.dt.offset_by(age) >= moment).item()
        ):
            return age
    raise FrametuneError(f"max_age must be a span of time such as '12h', '2d' or '1w', not {given!r}.")


def _said(watch: Watch, rows: pl.DataFrame, sentence: Callable[[Row], str]) -> pl.DataFrame:
    messages = [f"{watch.label(row)}: {sentence(row)}." for row in rows.iter_rows(named=True)]
    return rows.with_columns(message=pl.Series(messages, dtype=pl.String))


def _in(watch: Watch, row: Row) -> str:
    return "" if row["start"] is None else f" in the period {watch.when(row['start'])}"


def _span(row: Row) -> str:
    return f"{_number(row['lower'])} to {_number(row['upper'])}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
