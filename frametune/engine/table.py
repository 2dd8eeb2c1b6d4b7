"""The rows that a table function works on: complete, numbered by group, and checked as they are first read."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn

import polars as pl

from frametune.errors import FrametuneError, listing, warn
from frametune.metrics.inputs import Input
from frametune.sources import Batches

GROUP = "group"
"""A group's row in `Table.groups`. Rows have this column only if there are keys; reduced tables always do."""
_ZERO = pl.Series(GROUP, [0], pl.UInt32)


class Table:
    """`keys` maps the rows' key columns to their names in results. `needed` are the inputs that a row must have."""

    def __init__(self, source: Batches, keys: Mapping[str, str], needed: Sequence[Input], weight: Input | None) -> None:
        if not source.height:
            raise FrametuneError("The table has no rows. Check its source and filters.")
        self._needed, self._watches = needed, dict[Any, list[Callable[[int], None]]]()
        self._conditions = dict[Any, pl.Expr]()
        self._n: pl.Series | None = None
        self.copies = 1
        """How many of `rows` stand for each of the source's."""
        self.weight = None if weight is None else weight.number
        complete = pl.all_horizontal(column.present for column in needed)
        self._source, self.rows = source, source.pipe(lambda rows: rows.filter(complete))
        self.groups, self.is_grouped = pl.DataFrame(), bool(keys)
        if keys:
            self._number_groups(source, keys)
        self.size = self.groups.height or 1
        if weight is not None:
            valid = weight.number.is_between(0, math.inf, closed="left")
            self.require(weight, valid, "weights cannot be negative or infinite. Correct or drop those rows.")

    def _number_groups(self, source: Batches, keys: Mapping[str, str]) -> None:
        on = list(keys)

        # Narrowed in a step of its own, so that a streamed file's other columns are not read.
        only_keys = source.pipe(lambda rows: rows.select(on))
        groups = only_keys.reduce(pl.LazyFrame.unique, pl.LazyFrame.unique).sort(on, nulls_last=True)
        numbered = groups.with_row_index(GROUP).lazy()
        self.rows = self.rows.pipe(
            lambda rows: rows.join(numbered, on=on, how="left", nulls_equal=True, maintain_order="left").drop(on)
        ).hold()
        self.groups = groups.rename(dict(keys))

    @property
    def by(self) -> list[str]:
        """The columns that tell the rows' groups apart."""
        return [GROUP] if self.is_grouped else []

    @property
    def amount_type(self) -> type[pl.DataType]:
        """The type of a column that counts rows or, if they have weights, adds those up."""
        return pl.Int64 if self.weight is None else pl.Float64

    @cached_property
    def every_group(self) -> pl.DataFrame:
        return pl.select(pl.int_range(self.size, dtype=pl.UInt32).alias(GROUP)) if self.is_grouped else _zeros(1)

    @property
    def n(self) -> pl.Series:
        """The complete rows of each group."""
        self.check()
        assert self._n is not None
        return self._n

    def try_both_outcomes(self, chance: pl.Expr) -> pl.Expr:
        """Parts each row's weight between an event, by this chance, and its absence. Returns which a row now is."""
        self.check()  # so that `n` and the warning of rows left out count each row once
        outcome, outcomes = pl.col("outcome"), pl.LazyFrame({"outcome": [True, False]})
        share = pl.when(outcome).then(chance).otherwise(1 - chance)
        share = share if self.weight is None else share * self.weight
        self.rows = self.rows.pipe(lambda rows: rows.join(outcomes, how="cross").with_columns(share=share))
        self.weight, self.copies = pl.col("share"), 2
        return outcome

    def watch(self, condition: pl.Expr, then: Callable[[int], None]) -> None:
        """Count the rows that meet a condition during the next pass, which costs far less than a pass of its own."""
        self._conditions.setdefault(condition.meta, condition)
        self._watches.setdefault(condition.meta, []).append(then)

    def require(self, source: Input, valid: pl.Expr, advice: str) -> None:
        """Fail in the next pass if a row is not `valid`, showing its value in `source`."""
        self.watch(~valid, lambda count: self._refuse(source, valid, advice, count) if count else None)

    def check(self) -> None:
        """Make a pass now if anything is still unchecked."""
        if self._n is None or self._watches:
            self.reduce()

    def reduce(
        self,
        *,
        keys: Mapping[str, pl.Expr] | None = None,
        sums: Mapping[str, pl.Expr] | None = None,
        largest: Mapping[str, pl.Expr] | None = None,
    ) -> pl.DataFrame:
        """One pass: the sums and maxima for each group and value of the keys that has rows."""
        watches, self._watches = self._watches, {}
        counted = {f"watch_{i}": self._conditions[key] for i, key in enumerate(watches)}
        found = aggregate(self.rows, self.by, keys or {}, {**(sums or {}), **counted}, largest or {})
        if self._n is None:
            self._account(found.group_by(GROUP).agg(pl.col("n").sum()) if keys else found)
        for name, callbacks in zip(counted, watches.values(), strict=True):
            for then in callbacks:
                then(math.ceil(found[name].sum() / self.copies))
        return without(found, *counted)

    def spread(self, found: pl.DataFrame) -> pl.DataFrame:
        """A table with at most a row per group as one with exactly that, in order."""
        if found.height == self.size:
            return found if found[GROUP].is_sorted() else found.sort(GROUP)
        return self.every_group.join(found, on=GROUP, how="left", maintain_order="left")

    def per_row(self, values: pl.Series) -> pl.Expr:
        """A value per group as one per row."""
        if not self.is_grouped:
            return pl.lit(values.item(), values.dtype)
        # Gathering from a literal Series would make the streaming engine hold the whole column.
        return pl.col(GROUP).map_batches(lambda groups: values.gather(groups), values.dtype, is_elementwise=True)

    def distinct(self, values: pl.Expr, most: int) -> pl.Series:
        """The distinct values in ascending order, or some `most + 1` of them."""

        def first_seen(rows: pl.LazyFrame) -> pl.LazyFrame:
            return rows.unique(maintain_order=True).head(most + 1)

        found = self.rows.reduce(lambda rows: first_seen(rows.select(values.alias("value"))), first_seen)
        if found.is_empty():
            self.check()
        return found.to_series().sort()

    def merged(self, numbers: pl.Series) -> "Table":
        """The same rows in fewer groups, given each group's new number. What it gives `per_row` suits this table."""
        return _Merged(self, numbers)

    def set_keys_apart(self, names: Sequence[str]) -> None:
        """For further results, whose own columns, such as `threshold`, could have the names of these keys."""
        self.groups = self.groups.rename({name: f"by {name}" for name in names})

    def finish(self, result: pl.DataFrame) -> pl.DataFrame:
        """The result with the groups' keys in place of their numbers, and otherwise in the order that it has."""
        if not self.is_grouped:
            return without(result, GROUP)
        for name in self.groups.columns:
            if name in result.columns and name != GROUP:
                raise clash(name)
        if not result[GROUP].is_sorted():
            result = result.sort(GROUP, maintain_order=True)
        return self.groups[result[GROUP]].hstack(without(result, GROUP))

    def _account(self, counts: pl.DataFrame) -> None:
        n = self.spread(counts)["n"]
        self._n = n.fill_null(0) if n.has_nulls() else n
        left_out = self.rows.height - int(self._n.sum())
        titles = list(dict.fromkeys(column.name for column in self._needed))
        where = ", ".join(titles) if len(titles) <= 6 else "the truth, a prediction or the weight"
        if left_out == self.rows.height:
            raise FrametuneError(f"Every row has a null or NaN in one of: {where}. Check the join or the source.")
        if left_out:
            warn(f"Left out {left_out:,} of {self.rows.height:,} rows, which have a null or NaN in one of: {where}.")
        elif not self.is_grouped:
            self.rows = self._source  # later passes need not look for gaps again

    def _refuse(self, source: Input, valid: pl.Expr, advice: str, count: int) -> NoReturn:
        found = self.rows.reduce(
            lambda rows: rows.filter(~valid).select(source.label.max()), lambda rows: rows.select(pl.all().max())
        )
        others = f" (one of {count:,} such rows)" if count > 1 else ""
        raise FrametuneError(f"{source.title} holds {listing(found.to_series())}{others}, but {advice}")


class _Merged(Table):
    def __init__(self, finer: Table, numbers: pl.Series) -> None:
        self._n = pl.DataFrame({GROUP: numbers, "n": finer.n}).group_by(GROUP).sum().sort(GROUP)["n"]
        vars(self).update({name: value for name, value in vars(finer).items() if name not in ("_n", "every_group")})
        self._finer, self._numbers, self._watches, self.size = finer, numbers, {}, len(self._n)
        number = finer.per_row(numbers).alias(GROUP)
        self.rows = finer.rows.pipe(lambda rows: rows.with_columns(number))

    def per_row(self, values: pl.Series) -> pl.Expr:
        return self._finer.per_row(values.gather(self._numbers))


def clash(name: str) -> FrametuneError:
    return FrametuneError(
        f"The result has a column {name!r} of its own, so by= cannot have that name. "
        f"Rename it: by=pl.col({name!r}).alias({name + '_group'!r})."
    )


def aggregate(
    rows: Batches,
    by: Sequence[str],
    keys: Mapping[str, pl.Expr],
    sums: Mapping[str, pl.Expr],
    largest: Mapping[str, pl.Expr],
) -> pl.DataFrame:
    """GROUP, the keys, the sums as floats, the maxima, and the number of rows `n`."""
    on = [*by, *keys]
    totals = [*(pl.col(name).sum().cast(pl.Float64) for name in sums), *(pl.col(name).max() for name in largest)]

    def partial(batch: pl.LazyFrame) -> pl.LazyFrame:
        return reduce_by(
            batch.with_columns(**keys, **sums, **largest), on, [*totals, pl.len().cast(pl.Int64).alias("n")]
        )

    return with_group(rows.reduce(partial, lambda stack: reduce_by(stack, on, [*totals, pl.col("n").sum()])))


def of_groups(found: pl.DataFrame, groups: range) -> pl.DataFrame:
    """The rows of these groups, in a table that is sorted by GROUP."""
    start, stop = found[GROUP].search_sorted(pl.Series([groups.start, groups.stop], dtype=pl.UInt32))
    return found[start:stop]


def reduce_by(rows: pl.LazyFrame, keys: Sequence[str], values: Sequence[pl.Expr]) -> pl.LazyFrame:
    return rows.group_by(keys).agg(values) if keys else rows.select(values)


def with_group(found: pl.DataFrame) -> pl.DataFrame:
    return found if GROUP in found.columns else _zeros(found.height).hstack(found)


def without(found: pl.DataFrame, *names: str) -> pl.DataFrame:
    """`drop` plans and runs a query, and on a small table a call's time goes to such queries."""
    rest = found.clone()
    for name in names:
        rest.drop_in_place(name)
    return rest


def _zeros(height: int) -> pl.DataFrame:
    return _ZERO.new_from_index(0, height).to_frame()
