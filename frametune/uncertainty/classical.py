"""The intervals that need no resampling: Wilson's for a proportion, and DeLong's for the area under the ROC curve."""

from statistics import NormalDist

import polars as pl

from frametune.engine.table import GROUP
from frametune.metrics.binding import Measure
from frametune.metrics.catalogue import Entry
from frametune.metrics.columns import ratio, struct_of
from frametune.metrics.families import over_labels
from frametune.metrics.inputs import Input
from frametune.metrics.rows import Rows, as_event
from frametune.metrics.sweep import Sweep

_ENOUGH = 30
"""With this many rows in each class, DeLong's interval is used as it is."""
_LEAST_VARIANCE = 0.2
"""Set by simulation: a little under the 1/4 to 1/3 of Hanley and McNeil's model, so that it is seldom too much."""


def trials(measure: Measure, rows: Rows) -> pl.Expr | None:
    """What the metric is a share of, if it is a proportion."""
    entry = measure.entry
    if entry.share_of is None or measure.options.get("average") is not None:
        return None
    if not entry.averages:
        return rows.total()
    assert isinstance(measure.prediction, Input)
    return over_labels(entry.share_of, rows, measure.truth, measure.prediction, any_labels=False, **measure.options)


def wilson(share: pl.Expr, count: pl.Expr, level: float) -> pl.Expr:
    """A struct of `lower upper`."""
    lower, upper = _wilson(share, count, pl.lit(normal_quantile(level)))
    return pl.when(count > 1).then(pl.struct(lower=lower, upper=upper))


def _wilson(share: pl.Expr, count: pl.Expr, z: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    centre, reach = share * count + z**2 / 2, z * (share * (1 - share) * count + z**2 / 4).sqrt()
    return ((centre - reach) / (count + z**2)).clip(0), ((centre + reach) / (count + z**2)).clip(upper_bound=1)


def facts(measure: Measure, rows: Rows) -> pl.Expr | None:
    """A struct of the `value` and all else that `bounds` needs, null if the rows are too few. None if it resamples."""
    if (count := trials(measure, rows)) is not None:
        return pl.when(count > 1).then(pl.struct(value=measure.over(rows), trials=count))
    if not is_area(measure):
        return None
    assert isinstance(measure.prediction, Input)
    found = delong_of_steps(
        rows.sweep(event_of(measure), measure.prediction.number), rows.total(event_of(measure)), rows.total()
    )
    found["error"] *= measure.entry.area_scale
    return pl.when(found["error"] > 0).then(struct_of({"value": measure.over(rows), **found}))


def bounds(entry: Entry, z: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Over the fields of `facts`, so many standard errors out. They may pass the metric's range."""
    if entry.share_of is not None:
        return _wilson(pl.col("value"), pl.col("trials"), z)
    return _area_bounds(entry, pl.col("value"), z)


def delong_of_steps(sweep: Sweep, positives: pl.Expr, rows: pl.Expr) -> dict[str, pl.Expr]:
    """As `delong_error` of one area, from the positives' steps alone.

    A row's placement is the share of the other class that it is ranked wrongly against, and both classes have the
    same mean. The negatives' mean square is a sum over pairs of positives, each counted at the higher one's step.
    """
    placement = ratio(sweep.fp + sweep.fp_above, 2 * sweep.negatives)
    lower, tied = sweep.positives - sweep.tp, sweep.tp - sweep.tp_above
    pairs = sweep.fp_above * (2 * lower + tied) + (sweep.fp - sweep.fp_above) * (lower + tied / 4)
    mean, negatives = sweep.mean(placement), rows - positives
    of_positives = ratio(sweep.mean(placement**2) - mean**2, positives - 1)
    of_negatives = ratio(sweep.mean(ratio(pairs, sweep.positives * sweep.negatives)) - mean**2, negatives - 1)
    return {
        "error": (of_positives.clip(0) + of_negatives.clip(0)).sqrt(),
        "fewer": pl.min_horizontal(positives, negatives),
        "scarcity": 1 / positives + 1 / negatives,
    }


def is_area(measure: Measure) -> bool:
    return measure.entry.area_scale is not None and isinstance(measure.prediction, Input)


def event_of(measure: Measure) -> pl.Expr:
    return as_event(Rows(None, None), measure.truth, measure.options.get("positive"))


def delong_error(rows: pl.DataFrame, measure: Measure, baseline: Measure) -> pl.DataFrame:
    """GROUP, the standard `error` of the area's difference from the baseline's, and the classes' sizes.

    `fewer` is the size of the smaller class, and `scarcity` is 1 / positives + 1 / negatives.
    """
    event = pl.col("event")
    others = pl.len().over(GROUP) - pl.len().over(GROUP, event)

    def placement(of: Measure) -> pl.Expr:
        """The share of the other class that a row outscores."""
        assert isinstance(of.prediction, Input)
        rank = of.prediction.number.rank()
        return (rank.over(GROUP) - rank.over(GROUP, event)) / others

    placed = placement(measure) - placement(baseline)
    of_class = (
        rows.lazy()
        .with_columns(event=event_of(measure))
        .select(GROUP, event, placed=placed)
        .group_by(GROUP, event)
        .agg(pl.len(), variance=pl.col("placed").sort().var() / pl.len())
    )
    error = pl.when(pl.count("variance") == 2).then(pl.sum("variance").sqrt() * measure.entry.area_scale)
    sizes = {"fewer": pl.min("len"), "scarcity": (1 / pl.col("len")).sum()}
    return of_class.group_by(GROUP).agg(error=error, **sizes).collect(engine="in-memory")


def area_bounds(entry: Entry, value: pl.Expr, level: float) -> tuple[pl.Expr, pl.Expr]:
    """Over the columns of `delong_error`."""
    return _area_bounds(entry, value, pl.lit(normal_quantile(level)))


def _area_bounds(entry: Entry, value: pl.Expr, z: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """A small class often lacks the few badly ranked rows that carry the variance, and then the area comes out high and
    its error low together. So the variance gets a floor, and the interval is laid on the logit scale.
    """
    error, scale = pl.col("error"), entry.area_scale
    area = 1 - (1 - value) / scale
    spread = area * (1 - area)
    floored = pl.max_horizontal(error / scale, (_LEAST_VARIANCE * spread * pl.col("scarcity")).sqrt())

    def bound(reach: pl.Expr) -> pl.Expr:
        by_logit = area / (area + (1 - area) * (-reach * floored / spread).exp())
        return pl.when(pl.col("fewer") < _ENOUGH).then(1 - (1 - by_logit) * scale).otherwise(value + reach * error)

    return bound(-z), bound(z)


def paired_error() -> pl.Expr:
    """Over the columns of `delong_error`. With a small class it is widened, about as Student's t would."""
    fewer = pl.col("fewer")
    return pl.col("error") * pl.when(fewer < _ENOUGH).then(fewer / (fewer - 1)).otherwise(1)


def normal_quantile(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)
