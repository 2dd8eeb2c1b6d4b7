"""What a record's scores give for each range and segment: cells at thresholds, calibration and bands."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import polars as pl

from frametune.engine.table import GROUP
from frametune.evaluation import calibration_curve, score_bands, threshold_metrics
from frametune.evaluation.cell_metrics import of_cells
from frametune.metrics.catalogue import CATALOGUE
from frametune.metrics.cells import CELLS
from frametune.monitoring.grids import highest_densest
from frametune.pooling.buckets import unpacked
from frametune.pooling.labels import NO, YES
from frametune.pooling.pools import in_stretches
from frametune.reporting.evaluation.scope import Scope
from frametune.store.records import LINE
from frametune.store.rollups import ALL_SEGMENTS
from frametune.store.tables import fetch, literal

RATES = ["sensitivity", "specificity", "precision", "accuracy", "f1", "detection_prevalence", "false_positive_rate"]
CURVE = ["range", "segment", "model", "class"]

_SERIES = ["model", "class"]
_ENOUGH_THRESHOLDS = 50
_ROUND = [twentieths / 20 for twentieths in range(21)]
_NOISE = 1e-9
_THRESHOLD, _SIZE = pl.col("threshold"), pl.sum_horizontal(CELLS)
_KEYS = {"range": pl.Int32, "segment": pl.String, "model": pl.String, "class": pl.String}

# The first format kept each bin's two rates, and the counts at its edges give its size.
_OLD_BINS = """
    WITH edges AS (
        SELECT model, period, segment, class, threshold AS bin_start,
            tp + fp - lead(tp + fp, 1, 0) OVER (PARTITION BY model, period, segment, class ORDER BY threshold) AS size
        FROM _ft_counts WHERE name = $name AND threshold IN (SELECT i / 10 FROM range(10) AS tenths(i))
    )
    SELECT e.model, e.period, e.segment, e.class, predicted AS score, truth,
        size * CASE WHEN truth THEN observed ELSE 1 - observed END AS weight
    FROM edges AS e JOIN _ft_calibration AS c ON c.name = $name AND c.model = e.model AND c.segment = e.segment
        AND c.period IS NOT DISTINCT FROM e.period AND c.class IS NOT DISTINCT FROM e.class
        AND c.bin_start = e.bin_start
    CROSS JOIN (VALUES (true), (false)) AS sides(truth)
"""


class Scores:
    """`stops`, `bins` and `bands` each have CURVE. `cuts` are thresholds that were used, the latest last."""

    def __init__(self, scope: Scope, segments: Sequence[str], cuts: Sequence[float]) -> None:
        self._scope, self._record, self._segments, self._cuts = scope, scope.record, segments, cuts
        counted = [self._counted(place, span.since) for place, span in enumerate(scope.ranges)]
        self._counts = pl.concat(counted)
        self._shared = self._shared_thresholds()
        stops, bands = [self._counts, *self._at_the_cut()], []
        bins: list[pl.DataFrame] = []
        for rows in self._summaries():
            stops += self._estimated(rows)
            bins += self._bins(rows)
            for place, by, chosen in self._parts(rows.filter("is_bucket")):
                found = score_bands(chosen, "truth", "score", by=[*by, "series"], weight="weight")
                bands.append(self._keyed(_with_short_lows(found), place, rows).drop_nulls("band"))
        self.is_in_view = len(stops) == 1 or not bands
        """Whether `ft_curves` has every stop."""
        self.stops = _best_of(pl.concat(stops, how="diagonal_relaxed"))
        self.bins, self.bands = (pl.concat(parts or [pl.Schema(_KEYS).to_frame()]) for parts in (bins, bands))

    def _counted(self, place: int, since: datetime | None) -> pl.DataFrame:
        """The cells that were counted when the rows were recorded."""
        chosen = "[" + ", ".join(map(literal, self._segments)) + "]"
        # The period of a day or more is stored by the local clock, and a shorter one is not.
        first = self._scope.within(since)["period"].min()
        when = "" if since is None else f"AND period >= TIMESTAMP '{first!s}'"
        cells = "sum(tp) AS tp, sum(fp) AS fp, sum(positives - tp) AS fn, sum(negatives - fp) AS tn"
        rows = fetch(
            self._record.connection,
            f"SELECT segment, model, class, threshold, {cells} FROM _ft_counts"
            f" WHERE name = {literal(self._record.name)} AND threshold < 'inf' {when}"
            f" GROUP BY model, class, threshold, ROLLUP (segment) HAVING segment IS NULL OR segment IN {chosen}",
        )
        rows = rows.filter(pl.col("segment").ne_missing(ALL_SEGMENTS))
        return rows.with_columns(pl.col("segment").fill_null(ALL_SEGMENTS), range=pl.lit(place, pl.Int32), exact=True)

    def _shared_thresholds(self) -> pl.DataFrame:
        """`model class threshold` that were counted in all of a model's rows."""
        totals = self._scope.lines.group_by("model").agg(pl.sum("weight_sum"))
        overall = self._counts.filter(range=0, segment=ALL_SEGMENTS).join(totals, on="model")
        return overall.filter(pl.col("weight_sum") * (1 - _NOISE) <= _SIZE).select(*_SERIES, "threshold")

    def _at_the_cut(self) -> Iterator[pl.DataFrame]:
        """The recorded cells, which are exact even where a call was too large for curves."""
        if not self._cuts or self._shared.filter(threshold=self._cuts[-1]).height == len(self._scope.models):
            return
        if self._record.is_per_class:
            return
        cells = self._record.cells_at(self._cuts[-1], self._scope.lines["line"])
        sides = {"tp": (YES, YES), "fp": (NO, YES), "fn": (YES, NO), "tn": (NO, NO)}
        sums = {cell: pl.col("weight").filter(truth=y, estimate=guess).sum() for cell, (y, guess) in sides.items()}
        for place, span in enumerate(self._scope.ranges):
            members = self._scope.pools(span.since, None, [ALL_SEGMENTS, *self._segments])[1]
            found = members.join(cells, on="line").group_by("segment", "model").agg(**sums)
            yield found.with_columns(range=pl.lit(place, pl.Int32), threshold=self._cuts[-1], exact=True)

    def _summaries(self) -> Iterator[pl.DataFrame]:
        """Weighted rows of `series model class segment clock truth score weight is_bucket`, a few series at a time."""
        lines = self._scope.lines.select("line", *LINE, "clock", "n_unlabelled")
        lists = self._record.rows("buckets", lines["line"]).drop_nulls("is_positive").join(lines, on="line")
        lists = lists.with_columns(is_bucket=True).rename({"is_positive": "truth"})
        if (old := lines.filter(pl.col("n_unlabelled").is_null())).height:
            bins = fetch(self._record.connection, _OLD_BINS.replace("$name", literal(self._record.name)))
            bins = bins.filter(pl.col("weight") > 0).join(old, on=LINE, nulls_equal=True)
            bins = bins.with_columns(pl.concat_list("score"), pl.concat_list("weight"), n=pl.lit([1]), is_bucket=False)
            lists = pl.concat([lists, bins], how="diagonal_relaxed")
        segments = pl.Enum(self._segments)
        lists = lists.with_columns(
            pl.col("model", "class").cast(pl.Categorical),
            pl.col("segment").cast(segments, strict=False),
            series=pl.struct(_SERIES).rank("dense"),
        )
        kept = ["series", *_SERIES, "segment", "clock", "truth", "is_bucket", "score", "weight", "n"]
        for some in in_stretches(lists.select(kept), "series", pl.col("n").list.len()) if lists.height else ():
            yield unpacked(some).drop("n")

    def _parts(self, rows: pl.DataFrame) -> Iterator[tuple[int, list[str], pl.DataFrame]]:
        """Each range's rows, for all segments together and then by segment."""
        for place, span in enumerate(self._scope.ranges):
            within = rows if span.since is None else rows.filter(pl.col("clock") >= span.since)
            for by in ([], ["segment"]):
                if (chosen := within.drop_nulls("segment") if by else within).height:
                    yield place, by, chosen

    @staticmethod
    def _keyed(found: pl.DataFrame, place: int, rows: pl.DataFrame) -> pl.DataFrame:
        series = rows.group_by("series").agg(pl.first(name).cast(pl.String) for name in _SERIES)
        segment = pl.col("segment").cast(pl.String) if "segment" in found.columns else pl.lit(ALL_SEGMENTS)
        found = found.join(series, on="series").with_columns(segment=segment, range=pl.lit(place, pl.Int32))
        return found.select(*CURVE, pl.exclude(*CURVE, "series"))

    def _bins(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        probabilities = rows.filter(pl.col("score").is_between(0, 1).all().over("series"))
        for place, by, chosen in self._parts(probabilities):
            found = calibration_curve(chosen, "truth", "score", by=[*by, "series"], weight="weight")
            yield self._keyed(found, place, rows).drop_nulls("predicted").drop("bin_start", "bin_end")

    def _estimated(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Cells from the buckets, for a series whose counts are coarse, or lack some rows or the threshold in use."""
        for (model, label), own in rows.filter("is_bucket").group_by(_SERIES):
            shared = self._shared.filter(pl.col("class").eq_missing(label), model=model)["threshold"].to_list()
            grid = set(self._cuts) - set(shared)
            scores = own["score"].filter(own["score"].is_finite())
            if len(shared) < _ENOUGH_THRESHOLDS and scores.len():
                sample = scores.gather_every(max(scores.len() // 2_000, 1)).unique().sort().to_list()
                if len(sample) > len(shared) or not shared:
                    grid |= {float("-inf"), *highest_densest(sample), *_ROUND * scores.is_between(0, 1).all()}
            for place, by, chosen in self._parts(own) if grid else ():
                options = {"thresholds": sorted(grid), "metrics": RATES[:1], "by": [*by, "series"], "weight": "weight"}
                found = threshold_metrics(chosen, "truth", "score", **options)  # type: ignore[arg-type]
                yield self._keyed(found.drop(RATES[0]), place, own).with_columns(exact=False)


def _with_short_lows(bands: pl.DataFrame) -> pl.DataFrame:
    """Each band's lowest score in four digits, or in more where it takes them to tell the bands apart."""
    low, curve = pl.col("low"), [name for name in ("segment", "series") if name in bands.columns]
    shorter = [low.round_sig_figs(digits) for digits in (4, 6, 9)]
    lows = [pl.when(low.is_finite() & (each.n_unique() == low.n_unique()).over(curve)).then(each) for each in shorter]
    return bands.with_columns(low=pl.coalesce(*lows, low)).drop("high")


def _best_of(stops: pl.DataFrame) -> pl.DataFrame:
    """For each curve, the stops that cover the most rows, exact ones first, from the highest threshold down."""
    whole = stops.filter(_SIZE.max().over(CURVE) * (1 - _NOISE) <= _SIZE, _SIZE > 0)
    whole = whole.sort(*CURVE, "threshold", "exact", descending=[False] * len(CURVE) + [True, True])
    whole = whole.unique([*CURVE, "threshold"], keep="first", maintain_order=True)
    whole = whole.with_columns(pl.struct(CURVE).rle_id().alias(GROUP))

    def settled(cell: str) -> pl.Expr:
        """A bucket falls wholly on one side, which must not take an estimate past the counts around it."""
        known = pl.when("exact").then(cell)
        ends = [known.forward_fill().over(GROUP), known.backward_fill().over(GROUP)]
        value = pl.col(cell).clip(*(ends if cell in ("tp", "fp") else ends[::-1]))
        return pl.when(value > _SIZE * 1e-13).then(value).otherwise(0.0).alias(cell)

    return whole.with_columns(map(settled, CELLS)).with_columns(
        of_cells(CATALOGUE[name]) for name in [*RATES, "j_index"]
    )


def with_openings(stops: pl.DataFrame, threshold: float | None, top: float | None) -> pl.DataFrame:
    """`opens` marks where each slider starts: at the threshold or share in use, or else the best balance."""
    distance = -pl.col("j_index").fill_null(0) if top is None else (pl.col("detection_prevalence") - top).abs()
    if threshold is not None:
        distance = pl.when(threshold == _THRESHOLD).then(-2).otherwise(distance)
    distance = pl.when(_THRESHOLD.is_finite()).then(distance).otherwise(2)
    return stops.with_columns(opens=distance.rank("ordinal").over(GROUP) == 1).drop("j_index")


def thinned(stops: pl.DataFrame, most: pl.Expr, cuts: Sequence[float]) -> pl.DataFrame:
    """About `most` stops of each curve: both ends, those in use, round ones, and evenly among the others."""
    hundredths = (_THRESHOLD * 100).round(9)
    step = pl.when(most >= 150).then(1).when(most >= 40).then(5).otherwise(10)
    flagged = pl.col("tp") + pl.col("fp")
    stops = stops.with_columns(is_bend=(flagged != flagged.shift(fill_value=0)).over(GROUP))
    # The thresholds of all models are stored together, so round ones may be another's.
    is_probability = (_THRESHOLD.is_between(0, 1) | ~pl.col("is_bend")).all().over(GROUP)
    is_round = is_probability & _THRESHOLD.is_between(0, 1) & (hundredths % step == 0)
    is_due = pl.col("opens") | is_round | _THRESHOLD.is_in(cuts) | _THRESHOLD.is_infinite()
    stops = stops.with_columns(is_due=is_due).filter(pl.col("is_due") | pl.col("is_bend"))
    place, room = pl.int_range(pl.len()).over(GROUP), (most - pl.sum("is_due").over(GROUP)).clip(most // 2)
    stride = (pl.len().over(GROUP) / room).ceil()
    return stops.filter(pl.col("is_due") | (place % stride == 0)).drop("is_due", "is_bend", GROUP)
