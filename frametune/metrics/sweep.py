"""The threshold sweep: what has been flagged as the threshold falls past each positive's score."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import polars as pl

from frametune.metrics.columns import field, ratio, struct_of


class Sweep(ABC):
    """A table of steps, and two ways to reduce it.

    A step is a `score` that positives have, with their `weight`. `tp` and `fp` are the weights of the positives
    and negatives at or above it, `tp_above` and `fp_above` those strictly above, and `positives`, `negatives` and
    `rows` the totals. Tied positives may be one step or several that agree in all but weight.
    """

    def __init__(self, named: Callable[[str], pl.Expr]) -> None:
        self.score, self.weight, self.rows = named("score"), named("weight"), named("rows")
        self.tp, self.tp_above, self.positives = named("tp"), named("tp_above"), named("positives")
        self.fp, self.fp_above, self.negatives = named("fp"), named("fp_above"), named("negatives")

    @abstractmethod
    def mean(self, x: pl.Expr) -> pl.Expr:
        """The weighted mean over the positives, or null if `x` is null."""

    @abstractmethod
    def largest(self, x: pl.Expr) -> pl.Expr: ...

    def median(self) -> pl.Expr:
        """Halfway between the lower and upper weighted medians of the positives' scores."""
        # Without the slack, rounding in the sum of the weights would decide an exact tie.
        half, slack = self.positives / 2, self.positives * 5e-13
        upper = self.largest(pl.when(self.tp >= half - slack).then(self.score))
        lower = self.largest(pl.when(self.tp > half + slack).then(self.score))
        return (lower + upper) / 2

    def interquartile_range(self) -> pl.Expr:
        """Each quartile is the mean score over one row's worth of weight, which interpolates linearly."""
        size = pl.max_horizontal(self.positives, self.rows)
        one_row = self.positives / size

        def share_of_quantile(from_top: float) -> pl.Expr:
            start = (size - 1) * from_top * one_row
            overlap = pl.min_horizontal(self.tp, start + one_row) - pl.max_horizontal(self.tp_above, start)
            return overlap.clip(0) / (self.tp - self.tp_above)

        return self.mean(self.score * (share_of_quantile(0.25) - share_of_quantile(0.75)) * size)


class InlineSweep(Sweep):
    """The sweep as one expression. Each stage is a list, so that later stages do not repeat the sort."""

    def __init__(self, event: pl.Expr, score: pl.Expr, weight: pl.Expr | None) -> None:
        super().__init__(field)
        self._steps = _counted_steps(event, score) if weight is None else _weighted_steps(event, score, weight)

    def mean(self, x: pl.Expr) -> pl.Expr:
        return self._steps.list.agg(ratio((x * self.weight).sum(), (self.weight * x.is_not_null()).sum()))

    def largest(self, x: pl.Expr) -> pl.Expr:
        return self._steps.list.agg(x.max())


def _counted_steps(event: pl.Expr, score: pl.Expr) -> pl.Expr:
    """Sorting each class's scores and searching them is several times faster than sorting rows."""
    by_class = pl.struct(yes=score.filter(event).sort().implode(), no=score.filter(~event).sort().implode())
    positives, negatives = (field(name).explode(empty_as_null=False) for name in ("yes", "no"))

    def counts(name: str, total: str, scores: pl.Expr) -> dict[str, pl.Expr]:
        size = scores.len().cast(pl.Float64)
        return {
            name: size - scores.search_sorted(positives, "left"),
            f"{name}_above": size - scores.search_sorted(positives, "right"),
            total: size,
        }

    reached = counts("tp", "positives", positives) | counts("fp", "negatives", negatives)
    steps = struct_of({"score": positives, "weight": pl.lit(1.0), **reached})
    return by_class.implode().list.eval(steps)


def _weighted_steps(event: pl.Expr, score: pl.Expr, weight: pl.Expr) -> pl.Expr:
    running = pl.struct(
        field("score"),
        tp=(field("weight") * field("event")).cum_sum(),
        fp=(field("weight") * ~field("event")).cum_sum(),
        rows=pl.element().len().cast(pl.Float64),
    )
    ends_tie = field("score").ne_missing(field("score").shift(-1))
    tp_above, fp_above = field("tp").shift(fill_value=0), field("fp").shift(fill_value=0)
    step = pl.element().struct.with_fields(
        weight=field("tp") - tp_above,
        tp_above=tp_above,
        fp_above=fp_above,
        positives=field("tp").last(),
        negatives=field("fp").last(),
    )
    return (
        pl.struct(score=score, event=event, weight=weight)
        .implode()
        .list.eval(pl.element().sort_by(field("score"), descending=True))
        .list.eval(running.filter(ends_tie))
        .list.eval(step.filter(field("tp") > tp_above))
    )
