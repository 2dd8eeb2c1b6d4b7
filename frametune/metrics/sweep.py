"""The threshold sweep: what has been flagged as the threshold falls past each positive's score."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import polars as pl

from frametune import unstable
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

        def quantile(from_top: float) -> pl.Expr:
            start = (size - 1) * from_top * one_row
            overlap = pl.min_horizontal(self.tp, start + one_row) - pl.max_horizontal(self.tp_above, start)
            share = overlap.clip(0) / (self.tp - self.tp_above)
            # By their own sum, so that rounding in the weights is not multiplied by a score far from zero.
            return ratio(self.mean(self.score * share), self.mean(share))

        return quantile(0.25) - quantile(0.75)


class InlineSweep(Sweep):
    """The sweep as one expression. Each stage is a list, so that later stages do not repeat the sort."""

    def __init__(self, event: pl.Expr, score: pl.Expr, weight: pl.Expr | None) -> None:
        super().__init__(field)
        self._steps = _counted_steps(event, score) if weight is None else _weighted_steps(event, score, weight)

    def mean(self, x: pl.Expr) -> pl.Expr:
        return self._steps.list.agg(ratio((x * self.weight).sum(), (self.weight * x.is_not_null()).sum()))

    def largest(self, x: pl.Expr) -> pl.Expr:
        return self._steps.list.agg(x.max())


def as_whole(score: pl.Expr) -> pl.Expr:
    """Int64s in the order of the scores, since those sort faster. 0.0 and -0.0 get the same one."""
    return _mirrored(score.reinterpret(dtype=pl.Int64))


def as_score(whole: pl.Expr) -> pl.Expr:
    return _mirrored(whole).reinterpret(dtype=pl.Float64)


def _mirrored(bits: pl.Expr) -> pl.Expr:
    return pl.when(bits < 0).then(pl.lit(-(2**63), pl.Int64) - bits).otherwise(bits)


def _counted_steps(event: pl.Expr, score: pl.Expr) -> pl.Expr:
    """Sorting each class's scores and searching them is several times faster than sorting rows."""
    positives = _items("tp")

    def reach(name: str, total: str) -> dict[str, pl.Expr]:
        scores = _items(name)
        size = scores.len().cast(pl.Float64)
        return {
            name: size - scores.search_sorted(positives, "left"),
            f"{name}_above": size - scores.search_sorted(positives, "right"),
            total: size,
        }

    steps = {
        "score": as_score(positives),
        "weight": pl.lit(1.0),
        **reach("tp", "positives"),
        **reach("fp", "negatives"),
    }
    return _sorted_classes(event, lambda chosen: as_whole(score.filter(chosen))).implode().list.eval(struct_of(steps))


def _weighted_steps(event: pl.Expr, score: pl.Expr, weight: pl.Expr) -> pl.Expr:
    """The same, with each weight carried through the sort in the low half of a number whose high half is the score."""
    half = pl.lit(2**64, unstable.Int128)
    scores = _items("tp") // half

    def packed(chosen: pl.Expr) -> pl.Expr:
        high, low = as_whole(score.filter(chosen)), weight.filter(chosen).reinterpret(dtype=pl.Int64)
        return high.cast(unstable.Int128) * half + low.cast(unstable.Int128)

    def reach(name: str, total: str) -> dict[str, pl.Expr]:
        sums = _items(f"{name}_sums")

        def from_score(lowest: pl.Expr) -> pl.Expr:
            return sums.gather(_items(name).search_sorted(lowest * half, "left"), null_on_oob=True).fill_null(0.0)

        return {name: from_score(scores), f"{name}_above": from_score(scores + 1), total: sums.first().fill_null(0.0)}

    from_top = pl.element().cast(pl.Int64, wrap_numerical=True).reinterpret(dtype=pl.Float64).cum_sum(reverse=True)
    tp, fp = field("tp"), field("fp")
    with_sums = pl.struct(tp, fp, tp_sums=tp.list.eval(from_top), fp_sums=fp.list.eval(from_top))
    steps = {
        "score": as_score(scores.cast(pl.Int64)),
        # Taken from the sums, so that a tie's weights add up to `tp - tp_above` whatever was rounded.
        "weight": _items("tp_sums") - _items("tp_sums").shift(-1, fill_value=0),
        "rows": (_items("tp").len() + _items("fp").len()).cast(pl.Float64),
        **reach("tp", "positives"),
        **reach("fp", "negatives"),
    }
    classes = _sorted_classes(event, packed).implode().list.eval(with_sums)
    return classes.list.eval(struct_of(steps)).list.eval(pl.element().filter(field("weight") > 0))


def _sorted_classes(event: pl.Expr, keys_of: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """The positives' keys as a list `tp`, and the negatives' as `fp`. A null event is in neither."""
    return pl.struct(tp=keys_of(event).sort().implode(), fp=keys_of(~event).sort().implode())


def _items(name: str) -> pl.Expr:
    return field(name).explode(empty_as_null=False)
