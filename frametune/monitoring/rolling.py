"""A record's metrics and summary as the tables that users get."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from frametune.engine.grouping import Span, as_list
from frametune.engine.table import GROUP
from frametune.errors import AdviceWarning, FrametuneError, listing, unknown, warn
from frametune.metrics.catalogue import CATALOGUE, OTHER_NAMES, Family, Metric, Metrics
from frametune.metrics.inputs import check_option
from frametune.monitoring import holes
from frametune.monitoring.selection import Columns, Selection
from frametune.pooling import spans
from frametune.pooling.buckets import unpacked
from frametune.pooling.details import Recipe
from frametune.pooling.pools import Pools
from frametune.store.records import StoredRecord
from frametune.uncertainty.settings import check_share


def metrics(
    selection: Selection, names: Metrics | None, by: Columns, every: Span, threshold: float | None, ci: float | None
) -> pl.DataFrame:
    record = selection.record
    if threshold is not None:
        threshold = check_option("threshold", threshold, infinite=True)
    if ci is not None:
        check_share("ci", ci, 0.95)
    recipes = recipes_for(record, names, is_recut=threshold is not None)
    keys, members = selection.pools(by, every)
    pools = Pools(record, members, threshold=threshold, ci=ci if has_intervals(record) else None)
    found = pools.metrics(recipes)
    if ci is not None and not has_intervals(record):
        found.insert_column(4, pl.lit(None, pl.Float64).alias("lower"))
        found.insert_column(5, pl.lit(None, pl.Float64).alias("upper"))
        warn("Rows with weights or clusters need a bootstrap, so the record gives no intervals. Use evaluate(ci=).")
    for message in holes.missing(record, pools):
        warn(message)
    for message in holes.uneven(members):
        warn(message, AdviceWarning)
    return finished(selection, keys[found[GROUP]].hstack(found.drop(GROUP)), by, every)


def has_intervals(record: StoredRecord) -> bool:
    return not (record.details.weighted or record.details.clustered)


def recipes_for(record: StoredRecord, names: Metrics | None, *, is_recut: bool = False) -> dict[str, Recipe]:
    known = dict(record.recipes)
    if is_recut:
        if record.is_per_class or (not record.has_counts and not _has_event_buckets(record)):
            raise FrametuneError(f"threshold= cuts one score into labels, and the record {record.name!r} has none.")
        known = {name: Recipe.by_name(name) for name, each in CATALOGUE.items() if each.family is Family.LABELS} | known
    is_several = isinstance(names, Iterable) and not isinstance(names, str)
    given: Any = record.metrics if names is None else names if is_several else [names]
    # Under a built-in name, a Metric may have other options than those that were recorded.
    chosen = [each.name if isinstance(each, Metric) and each.name not in CATALOGUE else each for each in given]
    for name in chosen:
        if not isinstance(name, str):
            raise FrametuneError(f"A record's metrics are asked for by name, such as 'roc_auc', not as {name!r}.")
        if name in CATALOGUE and name not in known:
            raise FrametuneError(
                f"The record {record.name!r} cannot give {name}. It can give {listing(known, most=len(known))}."
            )
        if name not in known:
            meant = OTHER_NAMES.get(name.casefold())
            raise unknown("recorded metric", name, known, most=len(known), meant=meant if meant in known else None)
        if is_recut and known[name].source and known[name].pools == "cells" and "threshold" not in known[name].source:
            raise FrametuneError(f"{name} was recorded with labels of its own, so it takes no other threshold.")
    if not chosen:
        raise FrametuneError("The list of metrics is empty. Name at least one, or leave it out for those recorded.")
    return {name: known[name] for name in chosen}


def require_summary(record: StoredRecord) -> None:
    if not record.query("1", "buckets", "LIMIT 1").height:
        cause = "has no scores" if record.details.task else "was stored without one, by an earlier release"
        raise FrametuneError(
            f"The record {record.name!r} has no summary: it {cause}. Use its metrics(), or record it with score=."
        )


def summary(selection: Selection) -> pl.DataFrame:
    record, lines = selection.record, selection.lines
    require_summary(record)
    lists = record.rows("buckets", lines["line"]).sort("line", "class", "is_positive", nulls_last=True)
    for message in holes.unsummarised(lines, lists):
        warn(message)
    keys = lists.select("line").join(lines, on="line", maintain_order="left")
    rows = keys.select("^key_.*$", "model", start="period").hstack(lists.drop("line").rename({"is_positive": "truth"}))
    rows = rows.select(pl.exclude("truth", "score", "weight", "n"), "truth", "score", "weight", "n")
    return finished(selection, unpacked(rows), list(record.details.by), record.details.every, period="period")


def finished(
    selection: Selection, rows: pl.DataFrame, by: Columns, every: Span, *, period: str | None = None
) -> pl.DataFrame:
    """Rows of the keys, `start model class` and values, with the columns that the user gets.

    With a name for the `period`, that column and `model` are there even if they tell no rows apart.
    """
    record, details = selection.record, selection.record.details
    span = None if every is None else spans.as_text(every)
    ours = {}
    if span or period:
        ours[period or "period"] = spans.as_recorded(pl.col("start"), details, span)
    if len(record.models) > 1 or period:
        ours["model"] = pl.col("model")
    if record.is_per_class or rows["class"].count():
        ours["class"] = _as_label(rows["class"], details.types.get("class") if record.is_per_class else None)
    values = rows.drop("^key_.*$", GROUP, "start", "model", "class", strict=False).columns
    names: Sequence[str] = list(dict.fromkeys(as_list(by)))
    own = [pl.col(selection.key(name)).alias(f"{name}_segment" if name in [*ours, *values] else name) for name in names]
    return rows.select(*own, *(value.alias(name) for name, value in ours.items()), *values)


def _as_label(texts: pl.Series, recorded_as: str | None) -> pl.Expr:
    numbers = texts.cast(pl.Int64, strict=False)
    if recorded_as in (None, "String") or numbers.null_count() > texts.null_count():
        return pl.lit(texts)
    return pl.lit(numbers.cast({"Boolean": pl.Boolean, "Float64": pl.Float64}.get(recorded_as, pl.Int64)))


def _has_event_buckets(record: StoredRecord) -> bool:
    return record.query("1", "buckets", "AND class IS NULL LIMIT 1").height > 0
