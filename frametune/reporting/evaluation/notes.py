"""What a reader must be told of a record: what was evaluated, where it changed or fell, and what stopped coming."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from frametune.monitoring import declines
from frametune.monitoring.selection import Selection, day_or_time
from frametune.monitoring.watching import Watch
from frametune.pooling import spans
from frametune.pooling.labels import cut_text
from frametune.reporting.content import Finding, choices, clipped, counted, labels, number
from frametune.reporting.evaluation.scope import Scope, in_words
from frametune.store.rollups import ALL_SEGMENTS

_LATE_PERIODS = 3
_CLOCK = pl.col("clock")


class Cut(NamedTuple):
    """How scores were turned into labels, from a period on."""

    since: datetime | None
    texts: list[str]

    @property
    def words(self) -> str:
        return " and ".join(text.replace("=", " ") for text in self.texts)


def cuts(scope: Scope) -> list[Cut]:
    """The first, and each change."""
    used = scope.record.query("DISTINCT period, cut", "cells", "AND source = '' AND cut IS NOT NULL").rows()
    of_first_format = "AND n_unlabelled IS NULL AND threshold IS NOT NULL AND n > 0 GROUP BY period"
    old = scope.record.query("period, mode(threshold ORDER BY threshold)", rest=of_first_format)
    used += [(period, cut_text("threshold", threshold)) for period, threshold in old.iter_rows()]
    rows = pl.DataFrame(used, {"period": pl.Datetime("us"), "cut": pl.String}, orient="row")
    rows = rows.group_by(clock=spans.local(scope.details)).agg(pl.col("cut").unique().sort()).sort("clock")
    rows = rows.drop_nulls("clock") if rows["clock"].count() else rows
    return [Cut(*row) for row in rows.filter(pl.col("cut").ne_missing(pl.col("cut").shift())).iter_rows()]


def thresholds(used: list[Cut]) -> list[float]:
    pairs = (text.split("=") for cut in used for text in cut.texts)
    return [float(value) for option, value in pairs if option == "threshold"]


def history(used: list[Cut]) -> str:
    if len({text for cut in used for text in cut.texts}) < 2:
        return ""
    steps = [cut.words + (f" from {day_or_time(cut.since)}" if cut.since else "") for cut in used]
    steps[2:-2] = ["…"] * (len(steps) > 4)
    return f"The scores were cut at {', then '.join(steps)}. Metrics of labels add up the decisions as they were made."


def evaluated(scope: Scope, threshold: float | None, used: list[Cut]) -> dict[str, str]:
    details, lines = scope.details, scope.lines
    first, last = (day_or_time(each) for each in lines.select(first=_CLOCK.min(), last=_CLOCK.max()).row(0))
    is_changed = " (it has changed)" * bool(history(used))
    is_binary = details.task == "binary" if details.task else scope.record.has_counts
    facts = {
        "Truth": details.truth,
        "Positive": details.positive or ("true or 1" if is_binary else None),
        "Model": scope.models[0] if len(scope.models) == 1 else None,
        "Weight": details.weight or ("yes" if details.weighted else "none"),
        "Threshold": None if threshold is None else f"{threshold:.12g}{is_changed}",
        "Top": details.top and f"{100 * details.top:.6g}% of each group{is_changed}",
        "Average": "each class against the rest" if scope.record.is_per_class else details.average or _average(scope),
        "Segments": ", ".join(details.by),
        "Periods": lines["clock"].count() and f"by {in_words(details.every or '')}, {first} to {last}",
        "Time zone": details.zone,
    }
    return {name: clipped(str(value)) for name, value in facts.items() if value}


def _average(scope: Scope) -> str:
    return ", ".join(sorted({average for name in scope.metrics if (average := scope.record.recipes[name].average)}))


def falls(scope: Scope) -> pl.DataFrame | None:
    """The declines that `check` finds, as `segment model class metric time text`. None if none could be found."""
    selection = Selection(scope.record)
    watch = Watch(selection, with_total=True)
    try:
        found = declines.steps(watch)
    except declines.Unjudged:
        return None
    if keys := watch.keys[1:-1]:
        segments = selection.segments.unique(keys)
        found = found.join(segments, on=keys, how="left", nulls_equal=True, maintain_order="left")
    segment = pl.when(~pl.col("is_total")).then("segment") if keys else pl.lit(None, pl.String)
    found = found.with_columns(
        segment=segment.fill_null(ALL_SEGMENTS), time=spans.local(scope.details, periods=pl.col("start"))
    )
    models = dict(zip(scope.models, labels(scope.models), strict=True))

    def text(row: dict[str, Any]) -> str:
        names = [scope.segment_labels[row["segment"]]] * bool(scope.segments)
        names += [models[row["model"]]] * (len(models) > 1) + [f"class {row['class']}"] * (row["class"] is not None)
        change = f"went from {number(row['baseline_value'])} to {number(row['value'])}"
        change = "took a step for the worse" if None in (row["baseline_value"], row["value"]) else change
        words = f"{clipped(row['metric'])} {change}, since {day_or_time(row['time'])}."
        return f"{clipped(' · '.join(names))}: {words}" if names else words

    texts = pl.Series("text", map(text, found.iter_rows(named=True)), pl.String)
    return found.select("segment", "model", "class", "metric", "time", texts)


def findings(scope: Scope, fallen: pl.DataFrame | None) -> list[Finding]:
    def shown(row: dict[str, Any]) -> str:
        model = row["model"] if len(scope.models) > 1 else None
        return choices(metric=row["metric"], model=model, segment=row["segment"], **{"class": row["class"]})

    rows = () if fallen is None else fallen.iter_rows(named=True)
    return [*(Finding("decline", row["text"], shown(row)) for row in rows), *_stale(scope)]


def _stale(scope: Scope) -> Iterator[Finding]:
    """A record that has missed a few periods in a row, and segments that have been away far longer than ever."""
    every, lines = scope.details.every, scope.lines.drop_nulls("clock")
    if every is None or lines.is_empty():
        return
    now = datetime.now(ZoneInfo(scope.details.zone) if scope.details.zone else UTC).replace(tzinfo=None)
    ended = due = lines["clock"].sort().tail(1).dt.offset_by(every)
    for _ in range(_LATE_PERIODS):
        due = due.dt.offset_by(every)
    if due.item() < now:
        age = now - ended.item()
        ago = counted(age.days, "day") if age.days else counted(age.seconds // 3600, "hour")
        yield Finding("stale", f"Its latest period, {day_or_time(lines['clock'].max())}, ended {ago} ago.")  # type: ignore[arg-type]

    seen = lines.select("segment", "clock", place=_CLOCK.rank("dense").cast(pl.Int64)).unique().sort("clock")
    place = pl.col("place")
    gaps = seen.group_by("segment").agg(_CLOCK.max(), place.max(), usual=place.diff().max(), count=pl.len())
    gone = gaps.filter(place.max() - place >= _LATE_PERIODS * pl.col("usual"), pl.col("count") >= 5)
    if gone.height:
        segment, clock = gone.sort("clock", "segment", descending=[True, False]).select("segment", "clock").row(0)
        others = f" {counted(gone.height - 1, 'other segment')} stopped too." if gone.height > 1 else ""
        text = f"{scope.segment_labels[segment]} has no rows after the period {day_or_time(clock)}.{others}"
        yield Finding("stale", text, choices(segment=segment))
