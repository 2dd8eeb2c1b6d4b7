"""The kernel under every metric: weighted aggregates over the rows that count.

A formula asks `Rows` for sums, moments, tallies and sweeps, and combines what it gets. Here each is a plain
aggregate expression. Table functions use a subclass that gathers them batch by batch, so the same formulas
serve tables of any size.
"""

from collections.abc import Callable

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics.columns import field, ratio, struct_of
from frametune.metrics.inputs import Input
from frametune.metrics.sweep import InlineSweep, Sweep

AMOUNT = "amount"
NEEDS_TIMES = "mase needs a time in every row. Filter those rows out."


class Rows:
    """`complete` marks the rows with nothing missing (None: all). Rows of weight zero are checked, not used."""

    def __init__(self, weight: pl.Expr | None, complete: pl.Expr | None) -> None:
        self.weight = weight
        self._complete = complete
        self._used = complete
        if weight is not None:
            self._used = weight > 0 if complete is None else complete & (weight > 0)
        self._guards: list[pl.Expr] = []

    def total(self, x: pl.Expr | None = None) -> pl.Expr:
        """The weighted sum of `x`, or of the weights alone."""
        if x is None:
            return self.count_used() if self.weight is None else self._sum(self._only_used(self.weight))
        return self._sum(self._only_used(x if self.weight is None else x * self.weight))

    def mean(self, x: pl.Expr) -> pl.Expr:
        return ratio(self.total(x), self.total())

    def quadrants(self, a: pl.Expr, b: pl.Expr) -> list[pl.Expr]:
        """The weights of the rows that meet both conditions, only `b`, only `a`, and neither."""
        return [self.total(condition) for condition in _quadrants(a, b)]

    def of_quadrants(self, a: pl.Expr, b: pl.Expr, formula: Callable[..., pl.Expr]) -> pl.Expr:
        return formula(*self.quadrants(a, b))

    def largest(self, x: pl.Expr) -> pl.Expr:
        return self._only_used(x).max()

    def varies(self, x: pl.Expr) -> pl.Expr:
        """Exact, where the variance of a constant can be rounding noise."""
        return self.largest(x) > -self.largest(-x)

    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """The population covariance, centred before it is summed."""
        return self.mean((a - self.on_each_row(self.mean(a))) * (b - self.on_each_row(self.mean(b))))

    def on_each_row(self, value: pl.Expr) -> pl.Expr:
        """An aggregate, for use inside another."""
        return value

    def on_whole_groups(self, value: pl.Expr) -> pl.Expr:
        """An aggregate that cannot be put together from parts, such as a user's own."""
        return value

    def variance(self, x: pl.Expr) -> pl.Expr:
        return pl.when(self.varies(x)).then(self.covariance(x, x)).otherwise(self.mean(x * 0))

    def size(self) -> pl.Expr:
        """The sample size. Weights count rows, unless they average below 1."""
        return pl.max_horizontal(self.total(), self.count_used())

    def tally(self, x: pl.Expr | None = None, **keys: pl.Expr) -> pl.Expr:
        """A list with a struct for each distinct value of the keys: the keys, and their `total(x)` as AMOUNT."""
        if x is None and self.weight is None:
            counts = self._keep_used(struct_of(keys).alias("keys")).value_counts(name=AMOUNT).implode()
            named = {key: field("keys").struct.field(key) for key in keys}
            return counts.list.eval(struct_of({AMOUNT: field(AMOUNT).cast(pl.Float64), **named}))
        rows = self._keep_used(struct_of({AMOUNT: self._amount(x), **keys})).implode()
        key_fields = [field(key) for key in keys]
        totals = pl.struct(field(AMOUNT).sum().over(key_fields), *key_fields)
        return rows.list.eval(totals.filter(pl.struct(key_fields).is_first_distinct()))

    def sweep(self, event: pl.Expr, score: pl.Expr, *, balance: pl.Expr | None = None) -> Sweep:
        """The rows from the highest score down. With `balance`, each of its values gets the same total weight."""
        weight = self.weight
        if balance is not None:
            each = self._only_used(self._amount(None))
            weight = each / each.sum().over(balance)
        # A null event drops its row. The other masks only give a constant the length of the table.
        score, weight = self._only_used(score), None if weight is None else self._only_used(weight)
        return InlineSweep(self._only_used(event), score, weight)

    def band_of(self, x: pl.Expr, bands: int) -> pl.Expr:
        """For each row, a number for its band, of so many of equal weight from the highest `x` down."""
        x = self._only_used(x)
        if self.weight is None:
            return band_at(x.rank(descending=True) - 0.5, x.count(), bands)
        through = self._only_used(self.weight).sort_by(x, descending=True, nulls_last=True).cum_sum()
        first, last = (x.rank(end, descending=True) - 1 for end in ("min", "max"))
        return band_at((through.shift(fill_value=0).gather(first) + through.gather(last)) / 2, through.max(), bands)

    def median(self, x: pl.Expr) -> pl.Expr:
        return self._only_used(x).median() if self.weight is None else self._ordered(x).median()

    def interquartile_range(self, x: pl.Expr) -> pl.Expr:
        if self.weight is not None:
            return self._ordered(x).interquartile_range()
        used = self._only_used(x)
        return used.quantile(0.75, "linear") - used.quantile(0.25, "linear")

    def mean_change(self, x: pl.Expr, time: Input, period: int) -> pl.Expr:
        """The unweighted mean distance between values `period` rows apart in time."""
        lacking = pl.when(self._only_complete(~time.present).any()).then(pl.lit("None"))
        self._refuse(time, lacking, f"but {NEEDS_TIMES}")
        times = self._keep_used(time.expr)
        repeated = times.filter(~times.is_first_distinct()).first()
        self._refuse(time, repeated, "more than once. Group by whatever tells the series apart.")
        return self._keep_used(x).sort_by(times).diff(period).abs().mean()

    def require(self, source: Input, valid: pl.Expr, advice: str) -> None:
        """Fail if a complete row is not `valid`. The message shows its value in `source`, then the advice."""
        # In this order, Polars looks for incomplete rows only once it has seen an invalid one.
        self._refuse(source, pl.when(~valid).then(self._only_complete(source.label)).max(), f"but {advice}")

    def require_binary(self, source: Input) -> None:
        """Fail unless the labels are 0/1 or -1/+1."""
        if not source.dtype.is_numeric():
            found = _listing(self._only_complete(source.label).drop_nulls().unique())
        else:
            # Only the other labels are hashed, and as a rule there are none.
            label, dtype = source.label, pl.Float64() if source.can_be_fractional else source.dtype
            others = pl.when((label != 0) & (label != 1)).then(self._only_complete(label)).drop_nulls().unique()
            zero, one = (pl.when(self._only_complete(label == bit).any()).then(pl.lit(bit, dtype)) for bit in (0, 1))
            seen = pl.concat_list(others.implode(), zero, one).list.drop_nulls()
            is_pair = _all_of(0, 1) | _all_of(-1, 1)
            found = seen.list.agg(pl.when(~is_pair).then(_listing(pl.element())))
        self._refuse(source, found, "as labels. Say which one is the event with positive=.")

    def guarded(self, value: pl.Expr) -> pl.Expr:
        """The value, made to depend on every requirement so far."""
        # Casting a message to a number fails and shows it; with no fault the message is null.
        zeros = [message.cast(pl.Float64).fill_null(0.0) for message in self._guards]
        # Unlike a chain of `+`, this computes its terms side by side.
        return pl.sum_horizontal(value, *zeros, ignore_nulls=False) if zeros else value

    def _refuse(self, source: Input, found: pl.Expr, rest: str) -> None:
        self._guards.append(pl.concat_str(pl.lit(f"frametune: {source.title} holds "), found, pl.lit(f" {rest}")))

    def _ordered(self, x: pl.Expr) -> Sweep:
        return self.sweep(x.is_not_null(), x)

    def _sum(self, x: pl.Expr) -> pl.Expr:
        return x.sum().cast(pl.Float64)

    def count_used(self) -> pl.Expr:
        return pl.len().cast(pl.Float64) if self._used is None else self._sum(self._used)

    def _amount(self, x: pl.Expr | None) -> pl.Expr:
        weight = pl.lit(1.0) if self.weight is None else self.weight
        return weight if x is None else x * weight

    def _only_complete(self, x: pl.Expr) -> pl.Expr:
        return x if self._complete is None else pl.when(self._complete).then(x)

    def _only_used(self, x: pl.Expr) -> pl.Expr:
        return x if self._used is None else pl.when(self._used).then(x)

    def _keep_used(self, x: pl.Expr) -> pl.Expr:
        if self._used is None:
            return x
        # Masking first gives a constant the length of the table.
        return self._only_used(x).filter(self._used)


class BareRows(Rows):
    """For an expression in a user's own query. An eager one computes a repeated part each time, so these repeat few."""

    def mean(self, x: pl.Expr) -> pl.Expr:
        return self._only_used(x).mean() if self.weight is None else super().mean(x)

    def of_quadrants(self, a: pl.Expr, b: pl.Expr, formula: Callable[..., pl.Expr]) -> pl.Expr:
        names = [f"total_{i}" for i in range(4)]
        cells = list(map(field, names))
        if self.weight is None:
            # Counts subtract exactly, and the margins take fewer scans than the cells.
            totals, (both, all_a, all_b, rows) = [*map(self.total, (a & b, a, b)), self.total()], cells
            cells = [both, all_b - both, all_a - both, rows - all_a - all_b + both]
        else:
            totals = [self._sum(pl.when(self._only_used(each)).then(self.weight)) for each in _quadrants(a, b)]
        return struct_of(dict(zip(names, totals, strict=True))).implode().list.eval(formula(*cells)).list.first()


def _quadrants(a: pl.Expr, b: pl.Expr) -> list[pl.Expr]:
    return [a & b, ~a & b, a & ~b, ~a & ~b]


def _listing(labels: pl.Expr) -> pl.Expr:
    return labels.sort().head(8).cast(pl.String).str.join(", ").replace("", None)


def _all_of(low: int, high: int) -> pl.Expr:
    return ((pl.element() == low) | (pl.element() == high)).all()


def band_at(middle: pl.Expr, total: pl.Expr, bands: int) -> pl.Expr:
    """Tied rows go whole into the band, from 0, that holds their middle, which has so much weight above it."""
    # Without the slack, rounding would decide for a middle that lies right on an edge.
    return (middle / total * (bands * (1 + 1e-12))).floor().clip(0, bands - 1).cast(pl.UInt32)


def our_message(error: Exception) -> str | None:
    """The message of a metric's guard, which Polars wraps in one of its own."""
    _, mark, rest = str(error).partition("frametune: ")
    return rest.partition('"]')[0].partition("\n")[0] if mark else None


def require_labels(rows: Rows, source: Input) -> None:
    """Refuse probabilities passed as labels."""
    if source.can_be_fractional:
        advice = "labels are not fractions. If it is a score, pass it as one, with threshold=."
        rows.require(source, source.number % 1 == 0, advice)


def as_event(rows: Rows, source: Input, positive: object) -> pl.Expr:
    """Whether each row has the label of interest."""
    if positive is not None:
        require_labels(rows, source)
        return source.equals(positive)
    if source.is_boolean:
        return source.expr
    if source.dtype == pl.Null:
        return source.expr.cast(pl.Boolean)
    if source.dtype.is_nested():
        raise FrametuneError(f"{source.title} is of type {source.dtype}, which cannot hold labels.")
    require_labels(rows, source)
    rows.require_binary(source)
    return source.label == 1 if source.dtype.is_numeric() else source.expr.is_null()
