"""An evaluation's row of the overview, and the tables from which the script fills its page."""

import json
import math
from collections.abc import Sequence
from typing import Any

import polars as pl
import polars.selectors as cs

from frametune.metrics.cells import CELLS
from frametune.monitoring import declines
from frametune.monitoring.selection import day_or_time
from frametune.plot.theme import PALETTE
from frametune.pooling import spans
from frametune.reporting.content import (
    NONE,
    Cell,
    amount,
    as_shown,
    clipped,
    columns,
    counted,
    labels,
    measured,
    number,
)
from frametune.reporting.evaluation import notes
from frametune.reporting.evaluation.reading import Reading
from frametune.reporting.evaluation.scope import in_words
from frametune.reporting.evaluation.scores import CURVE, Scores, thinned, with_openings
from frametune.reporting.overview import Item, findings_table
from frametune.reporting.templates import render
from frametune.store.records import StoredRecord
from frametune.store.rollups import ALL_SEGMENTS
from frametune.store.tables import literal

_NAMES = 4_000
_POOL = ["range", "segment", "model"]
_SEGMENT, _CUTS = pl.col("segment"), cs.by_name("threshold", "low", require_all=False)


class Evaluation:
    def __init__(self, record: StoredRecord, label: str, file: str) -> None:
        self._read, self._label, self._file = Reading(record), label, file
        self._scope = self._read.scope
        self.item = Item("evaluation", record.name, label, self._cells(), notes.findings(self._scope, self._read.falls))

    def _cells(self) -> list[Cell]:
        scope, overall = (
            self._scope,
            self._read.totals.filter(range=0, segment=ALL_SEGMENTS, metric=self._read.headline),
        )
        values = overall["value"].drop_nulls().sort()
        value = measured(values.first())  # type: ignore[arg-type]
        if len(values) > 1:
            several = counted(len(scope.models), "model") if len(scope.models) > 1 else "by class"
            value = value._replace(text=f"{number(values[0])} to {number(values[-1])}", aside=several)
        if len(values) and not overall["exact"].all():
            value = value._replace(text=f"≈ {value.text}")
        last = scope.lines.select(pl.max("clock")).item()
        return [
            Cell(clipped(self._read.headline, 40)),
            value,
            Cell(clipped(scope.details.truth, 40)),
            amount(max(overall["n"], default=0)),
            amount(len(scope.segments)) if scope.segments else Cell(NONE),
            Cell(day_or_time(last) if last else NONE),
            Cell(f"{self._read.updated:%Y-%m-%d %H:%M}"),
        ]

    def data(self, detail: float) -> dict[str, Any]:
        """With the share `detail` of the most that it ever holds for the segments."""
        scope, listed = self._scope, [ALL_SEGMENTS, *self._read.listed(detail)]
        dropped = self._read.segments[len(listed) - 1 :]
        named = [scope.segment_labels[each] for each in dropped[: max(int(_NAMES * detail), 50)]]
        html = render(
            "evaluation.html",
            label=self._label,
            facts=self._read.facts | {"Updated": f"{self._read.updated:%Y-%m-%d %H:%M} UTC"},
            findings=findings_table(self.item) if self.item.findings else None,
            check=f"ft.load_record({self._file!r}, {scope.record.name!r}).check()",
            headline=self._read.headline,
            dropped=len(dropped),
            named=named,
        )
        return {
            "html": html,
            **self._choices(listed),
            "totals": self._coded(self._read.totals.drop("start"), listed),
            "declines": {} if self._read.falls is None else self._coded(self._read.falls, listed, in_order=False),
            "unjudged": self._read.falls is None and declines.FEWEST,
            "waiting": self._coded(self._sizes(listed).drop("whole"), listed),
            **self._trend_data(detail, listed),
            **(self._score_data(self._read.scores, detail, listed) if self._read.scores else {}),
        }

    def _choices(self, listed: list[str]) -> dict[str, Any]:
        """Each option has a `key` for addresses, a `label`, and its spelling in SQL and in Python."""
        scope, details = self._scope, self._scope.details

        def options(keys: Sequence[str]) -> list[dict[str, Any]]:
            pairs = zip(keys, labels(keys), strict=True)
            return [{"key": key, "label": label, "sql": literal(key), "python": repr(key)} for key, label in pairs]

        last = dict(scope.lines.group_by("segment").agg(pl.max("clock")).iter_rows())
        latest = scope.lines["clock"].max()
        segments = [
            {"key": key, "label": scope.segment_labels[key], "sql": literal(key), "python": repr(json.loads(key))}
            | ({"last": day_or_time(last[key])} if last.get(key) not in (None, latest) else {})
            for key in listed
        ]
        ranges = [
            {
                "key": span.key,
                "label": span.label,
                "since": span.since and day_or_time(span.since),
                "start": span.since and day_or_time(scope.within(span.since).select(pl.min("period")).item()),
                "view": self._read.values.view_span(span, None),
            }
            for span in scope.ranges
        ]
        return {
            "record": options([scope.record.name])[0] | {"file": repr(self._file), "by": repr(list(details.by))},
            "segmentTitle": clipped(" · ".join(details.by)),
            "segmentCount": len(scope.segments),
            "weighted": details.weighted,
            "perClass": scope.is_per_class,
            "ci": self._read.values.ci,
            "palette": PALETTE,
            "opening": {"metric": scope.metrics.index(self._read.headline), "range": self._read.opening},
            "metrics": [each | {"better": self._read.better[each["key"]]} for each in options(scope.metrics)],
            "models": options(scope.models),
            "classes": options(self._read.classes),
            "segments": segments,
            "ranges": ranges,
            "cutHistory": notes.history(self._read.cuts),
            "cuts": columns(pl.DataFrame([{"time": cut.since, "words": cut.words} for cut in self._read.cuts[1:]])),
            "undated": scope.lines["period"].has_nulls(),
        }

    def _sizes(self, listed: list[str]) -> pl.DataFrame:
        """The rows that have no truth yet, and the `whole` weight of those that have."""
        parts = (
            self._scope.pools(span.since, None, listed)[1].with_columns(range=place)
            for place, span in enumerate(self._scope.ranges)
        )
        return pl.concat(parts).group_by(_POOL).agg(pl.sum("n_unlabelled"), whole=pl.sum("weight_sum"))

    def _trend_data(self, detail: float, listed: list[str]) -> dict[str, Any]:
        segments, coarse = self._read.with_trends(detail)
        trends = []
        for place, every in coarse.items():
            span = self._scope.ranges[place]
            for option, chosen in [(span.spans[0], [ALL_SEGMENTS]), (every, segments)]:
                if chosen and (rows := self._read.trends.get((place, option))) is not None:
                    axis = _with_gaps(self._read.starts[place, option], option).to_frame().with_row_index("at")
                    rows = rows.filter(_SEGMENT.is_in(chosen)).join(axis, on="start").drop("start", "n_positive")
                    clock = spans.local(self._scope.details) if spans.is_in_utc(option) else pl.col("period")
                    about = {
                        "range": place,
                        "overall": chosen == [ALL_SEGMENTS],
                        "every": option,
                        "words": in_words(option),
                        "view": self._read.values.view_span(span, option),
                    }
                    times = columns(axis.rename({"start": "period"}).select(time=clock)).get("time", [])
                    trends.append(about | {"times": times, "rows": self._coded(rows, listed)})
        return {"trends": trends, "withTrends": len(segments)}

    def _score_data(self, scores: Scores, detail: float, listed: list[str]) -> dict[str, Any]:
        read, segments = self._read, self._read.with_curves(detail)
        found = {"stops": scores.stops, "bins": scores.bins, "bands": scores.bands}
        found = {part: rows.filter(_SEGMENT.is_in([ALL_SEGMENTS, *segments])) for part, rows in found.items()}
        sizes = {"stops": pl.sum_horizontal(CELLS).max(), "bins": pl.sum("n"), "bands": pl.sum("n")}
        covered = [
            rows.group_by(CURVE).agg(part=pl.lit(part), size=sizes[part]) for part, rows in found.items() if rows.height
        ]
        if covered:
            rows = pl.concat(covered).join(self._sizes(listed), on=_POOL).drop("n_unlabelled")
            found["partial"] = rows.filter(pl.col("size") < pl.col("whole") * (1 - 1e-6))
        overall, others = (read.most_stops(detail, count) for count in (1, len(segments)))
        most = pl.when(_SEGMENT == ALL_SEGMENTS).then(overall).otherwise(others)
        stops = with_openings(found["stops"], read.threshold, self._scope.details.top)
        found["stops"] = thinned(stops, most, read.thresholds)
        return {
            "scores": {"partial": {}} | {part: self._coded(rows, listed) for part, rows in found.items()},
            "withCurves": len(segments),
            "stopsInView": scores.is_in_view,
            "threshold": read.threshold if read.threshold is not None and math.isfinite(read.threshold) else None,
            "top": self._scope.details.top,
        }

    def _coded(self, rows: pl.DataFrame, listed: list[str], *, in_order: bool = True) -> dict[str, list[Any]]:
        """A table for the script, with each option as its place among the others."""
        options = {
            "segment": listed,
            "model": self._scope.models,
            "class": self._read.classes,
            "metric": self._scope.metrics,
        }
        codes = {name: keys for name, keys in options.items() if name in rows.columns}
        rows = rows.filter(_SEGMENT.is_in(listed)).with_columns(
            pl.col(name).cast(pl.Enum(keys)).to_physical() for name, keys in codes.items()
        )
        rows = rows.with_columns(as_shown(pl.col(name)) for name in rows.select(cs.float() - _CUTS).columns)
        order = [name for name in [*CURVE, "at", "metric"] if name in rows.columns]
        return columns(rows.sort(order, maintain_order=True) if in_order else rows)


def _with_gaps(starts: pl.Series, every: str) -> pl.Series:
    """With the first missing period of each gap, where a line must break."""
    ends = starts.dt.offset_by(every)
    return pl.concat([starts, ends.filter(starts.shift(-1) - starts > (ends - starts) * 1.5)]).sort()
