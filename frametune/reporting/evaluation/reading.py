"""All that the page may show of a record, and which of it a section has room for."""

import polars as pl

from frametune.metrics.catalogue import loss
from frametune.reporting.evaluation import notes
from frametune.reporting.evaluation.scope import Scope
from frametune.reporting.evaluation.scores import Scores
from frametune.reporting.evaluation.values import Values
from frametune.store.records import StoredRecord
from frametune.store.rollups import ALL_SEGMENTS
from frametune.store.tables import fetch, literal

# The most that a section ever holds for its segments. `detail` is the share of that which it gets.
_TOTALS, _TREND_VALUES, _STOPS = 100_000, 200_000, 40_000
_FEWEST_LISTED, _MOST_LISTED = 10, 1_000
_FEWEST_STOPS, _MOST_STOPS = 24, 200


class Reading:
    """It needs the file only while it is made. In its tables, `range` is a place among the scope's ranges."""

    def __init__(self, record: StoredRecord) -> None:
        self.scope = scope = Scope(record)
        self.values = Values(scope)
        about = f"SELECT threshold, updated_at FROM ft_records WHERE name = {literal(record.name)}"
        self.threshold, self.updated = fetch(record.connection, about).row(0)
        self.better = {name: record.recipes[name].better for name in scope.metrics}
        self.cuts = notes.cuts(scope)
        self.thresholds = [*notes.thresholds(self.cuts), *[self.threshold] * (self.threshold is not None)]
        self.facts = notes.evaluated(scope, self.threshold, self.cuts)

        self.falls = notes.falls(scope)

        self.totals = pl.concat(
            self.values.totals(span, [ALL_SEGMENTS, *scope.segments]).with_columns(range=place)
            for place, span in enumerate(scope.ranges)
        )
        self.headline, self.opening = self._first_with_values()
        self.segments = self._worst_first()
        self._per_point = max(self.totals.n_unique(["model", "class", "metric"]), 1)
        self.starts = {
            (place, every): scope.starts(span.since, every)
            for place, span in enumerate(scope.ranges)
            for every in span.spans
        }
        self.trends = self._read_trends()

        series = pl.concat(record.query("DISTINCT model, class", table) for table in ("counts", "buckets"))
        self._curves_per_segment = max(series.n_unique() * len(scope.ranges), 1)
        self.scores = Scores(scope, self.with_curves(1), self.thresholds) if series.height else None
        classes = pl.concat([self.totals.select("class"), series.select("class")]).drop_nulls().unique()
        self.classes = classes.sort(pl.col("class").cast(pl.Float64, strict=False), "class")["class"].to_list()

    def _first_with_values(self) -> tuple[str, int]:
        """The metric and range to open on. A median, say, has values only for single groups."""
        known = self.totals.drop_nulls("value")
        for rows in (known.filter(range=0, segment=ALL_SEGMENTS), known):
            for name in self.scope.metrics:
                if (own := rows.filter(metric=name)).height:
                    return name, own["range"].value_counts().sort("count", "range", descending=[True, False]).item(0, 0)
        return self.scope.metrics[0], 0

    def _worst_first(self) -> list[str]:
        """Those that declined, and then by the worst place that any model or class of a segment takes in any range."""
        rows = self.totals.filter(pl.col("segment") != ALL_SEGMENTS, metric=self.headline)
        badness = loss(pl.col("value"), self.better[self.headline] or "higher")
        places = rows.with_columns(place=badness.rank("min", descending=True).over("range", "model", "class"))
        ranked = places.group_by("segment").agg(pl.min("place"), pl.max("n"))
        ranked = ranked.sort("place", "n", "segment", descending=[False, True, False], nulls_last=True)
        fallen = (rows.clear() if self.falls is None else self.falls).filter(pl.col("segment") != ALL_SEGMENTS)
        return list(dict.fromkeys([*fallen["segment"], *ranked["segment"], *self.scope.segments]))

    def listed(self, detail: float) -> list[str]:
        room = int(detail * _TOTALS / self._per_point / len(self.scope.ranges))
        return self.segments[: min(max(room, _FEWEST_LISTED), _MOST_LISTED)]

    def with_curves(self, detail: float) -> list[str]:
        return self.listed(detail)[: int(detail * _STOPS / _FEWEST_STOPS / self._curves_per_segment)]

    def with_trends(self, detail: float) -> tuple[list[str], dict[int, str]]:
        """The segments, and the span of each range. The longest trend is coarsened before any segment goes."""
        options = {place: list(span.spans) for place, span in enumerate(self.scope.ranges) if span.spans}
        while True:
            points = {place: len(self.starts[place, every]) for place, (every, *_) in options.items()}
            room = int(detail * _TREND_VALUES / self._per_point / max(sum(points.values()), 1))
            finer = [place for place in options if len(options[place]) > 1]
            if room >= len(self.listed(1)) or not finer:
                return self.listed(detail)[:room], {place: every for place, (every, *_) in options.items()}
            options[max(finer, key=points.__getitem__)].pop(0)

    def _read_trends(self) -> dict[tuple[int, str], pl.DataFrame]:
        segments, finest = self.with_trends(1)
        found = {}
        for place, every in finest.items():
            span = self.scope.ranges[place]
            for option in span.spans:
                wanted = [ALL_SEGMENTS] * (option == span.spans[0])
                wanted += segments * (span.spans.index(option) >= span.spans.index(every))
                if wanted:
                    found[place, option] = self.values.trend(span, option, wanted)
        return found

    def most_stops(self, detail: float, segments: int) -> int:
        """For each curve, if so many segments share the room."""
        each = detail * _STOPS / self._curves_per_segment / max(segments, 1)
        return int(min(max(each, _FEWEST_STOPS), _MOST_STOPS))
