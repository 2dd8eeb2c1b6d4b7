"""The lines of a record that a question is about, and the pools that it makes of them."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import polars as pl

from frametune.engine.grouping import Span, as_list
from frametune.engine.table import GROUP
from frametune.errors import FrametuneError, listing, unknown
from frametune.metrics.inputs import plain
from frametune.monitoring.segments import plain_value
from frametune.pooling import spans
from frametune.store.records import StoredRecord

Columns: TypeAlias = str | Sequence[str] | None
When: TypeAlias = date | str | None
Where: TypeAlias = Mapping[str, Any] | None


@dataclass(frozen=True)
class Selection:
    record: StoredRecord
    since: When = None
    before: When = None
    where: Where = None

    @cached_property
    def segments(self) -> pl.DataFrame:
        """`segment`, and the value of each of its columns as `key_0`, `key_1`..."""
        details, texts = self.record.details, self.record.lines["segment"].unique()
        values = [json.loads(text) for text in texts]
        chosen = self._matching(values)
        keys = (
            _typed([each.get(name) for each in values], details.types.get(name)).alias(self.key(name))
            for name in details.by
        )
        return pl.DataFrame([texts, *keys]).filter(pl.Series(chosen))

    @cached_property
    def lines(self) -> pl.DataFrame:
        lines = self.record.lines.join(self.segments, on="segment", maintain_order="left")
        clock, bounds = pl.col("clock"), []
        if self.since is not None:
            bounds.append(clock >= self._clock("since", self.since))
        if self.before is not None:
            bounds.append(clock < self._clock("before", self.before))
        if (chosen := lines.filter(*bounds, True)).is_empty():
            first, last = (day_or_time(each) for each in lines.select(first=clock.min(), last=clock.max()).row(0))
            held = f"Its periods there run from {first} to {last}." if lines.height else "No segment has all of where=."
            raise FrametuneError(f"The record {self.record.name!r} has nothing in this selection. {held}")
        return chosen

    def key(self, name: object) -> str:
        """What a segment column is called here, so that it clashes with none of ours."""
        columns = list(self.record.details.by)
        if not isinstance(name, str):
            raise FrametuneError(f"A record is grouped and filtered by the names of its columns: {listing(columns)}.")
        if not columns:
            raise FrametuneError(f"The record {self.record.name!r} has no column {name!r}: it was made without by=.")
        if name not in columns:
            raise unknown("recorded column", name, columns)
        return f"key_{columns.index(name)}"

    def pools(self, by: Columns, every: Span) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The pools in order, as GROUP, the keys, `start` and `model`, and the lines with the GROUP of each."""
        keys = [*dict.fromkeys(map(self.key, as_list(by))), "start", "model"]
        start = pl.lit(None, pl.Datetime("us")) if every is None else spans.start(self.record.details, self.span(every))
        lines = self.lines.with_columns(start=start)
        order = [*keys[:-1], pl.col("model").cast(pl.Enum(self.record.models))]
        pools = lines.select(keys).unique().sort(order, nulls_last=True).with_row_index(GROUP)
        return pools, lines.join(pools, on=keys, nulls_equal=True, maintain_order="left")

    def span(self, every: Any) -> str:
        recorded, name = self.record.details.every, self.record.name
        if recorded is None:
            raise FrametuneError(f"The record {name!r} has no periods: it was made without time= and every=.")
        if not spans.fits(recorded, text := spans.as_text(every)):
            raise FrametuneError(
                f"The record {name!r} has periods of {recorded!r}, which do not fit into {text!r}. It can give "
                f"{listing(dict.fromkeys([recorded, *spans.usual(recorded)]))}, or a total without every=."
            )
        return text

    def _matching(self, segments: list[dict[str, Any]]) -> list[bool]:
        if self.where is not None and not isinstance(self.where, Mapping):
            raise FrametuneError("where= maps a recorded column to a value or a list, as in where={'plan': 'plus'}.")
        chosen = [True] * len(segments)
        for name, given in (self.where or {}).items():
            self.key(name)
            held, is_bare = [each.get(name) for each in segments], self.record.details.by[name]
            values = given if isinstance(given, Collection) and not isinstance(given, str) else [given]
            spelled = {str(value): value for value in held}  # From the command line, 0.5 comes as text.
            wanted = [plain_value(plain(value), is_bare) for value in values]
            wanted = [value if value in held else spelled.get(value, value) for value in wanted]
            for value in (value for value in wanted if value not in held):
                raise unknown(f"recorded {name}", value, map(str, sorted(set(held), key=str)))
            chosen = [was and value in wanted for was, value in zip(chosen, held, strict=True)]
        return chosen

    def _clock(self, option: str, given: date | str) -> datetime:
        """By the record's own clock."""
        self.span(self.record.details.every)
        try:
            moment = datetime.fromisoformat(given) if isinstance(given, str) else given
            moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        except (TypeError, ValueError):
            raise FrametuneError(f"{option}= is a date, or text such as '2026-07-01', not {given!r}.") from None
        if moment.tzinfo is not None and (zone := self.record.details.zone):
            moment = moment.astimezone(ZoneInfo(zone))
        return moment.replace(tzinfo=None)


def day_or_time(period: datetime | None) -> str:
    return str(period).removesuffix(" 00:00:00")


def _typed(values: list[Any], recorded_as: str | None) -> pl.Series:
    found = pl.Series(values, strict=False)
    if recorded_as == "Date" and found.dtype == pl.String:
        dates = found.str.to_date("%F", strict=False)
        return dates if dates.null_count() == found.null_count() else found
    return found.cast(pl.Float64) if recorded_as == "Float64" and found.dtype.is_numeric() else found
