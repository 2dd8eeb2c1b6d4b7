"""`drift`: how far columns have moved from a baseline."""

from collections.abc import Sequence

import polars as pl

from frametune.engine.grouping import By, Span, are_named, as_list, names_in
from frametune.engine.limits import check_result_size
from frametune.engine.opening import Selection, check_time
from frametune.engine.table import GROUP, Table
from frametune.errors import FrametuneError, warn
from frametune.metrics.columns import Column, ratio
from frametune.metrics.inputs import MOST_CLASSES, Input, check_option
from frametune.metrics.stability import psi
from frametune.sources import IS_BASELINE, Data, computing, header_of, is_spark, open_table, stacked

_COLUMNS = ["column", "psi", "ks", "missing", "baseline_missing", "n", "baseline_n"]
_MOST_BINS = 1_000
_BASELINE = "baseline"
"""Numbers the baselines. The periods of a group share one."""


def drift(
    data: Data,
    columns: Column | Sequence[Column],
    *,
    baseline: Data | pl.Expr,
    bins: int = 10,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
) -> pl.DataFrame:
    """How far each column has moved from a baseline: `column psi ks missing baseline_missing n baseline_n`.

    `psi` is the population stability index. `ks` is the Kolmogorov-Smirnov distance, and null for text. `missing`
    is the share of nulls and NaNs, and `n` counts all rows. Other arguments are those of `evaluate`.

    Args:
        columns: Names, expressions or selectors, of numbers, text or dates.
        baseline: A table, or a condition that picks rows of `data`; the result then covers the other rows. Each
            group meets its own group of the baseline, and each period all of that.
        bins: Numbers and dates are cut at the baseline's quantiles into this many. Each text level is a bin, and
            so is null.

    >>> sales = pl.DataFrame({"year": [2025] * 4 + [2026] * 4, "price": [1, 2, 3, 4, 2, 3, 4, 5]})
    >>> found = drift(sales, "price", baseline=pl.col("year") < 2026, bins=2)
    >>> found.select("column", pl.col("psi").round(4), "ks").rows()
    [('price', 0.2747, 0.25)]
    """
    check_option("bins", bins, between=(2, _MOST_BINS), whole=True)
    check_time(time, every)
    wanted, segments, times = as_list(columns), as_list(by), as_list(time)
    if not are_named([*wanted, *segments]):
        data = data if is_spark(data) else open_table(data)
        header = header_of(data, [*wanted, *segments])
        wanted, segments = _spelled_out(header, wanted), _spelled_out(header, segments)
    if not wanted:
        raise FrametuneError("There are no columns to look at. Name them, as in ['age', 'region'].")
    used = [*wanted, *segments, *as_list(weight)]
    if not isinstance(baseline, pl.Expr):
        shared = list(dict.fromkeys(names_in(used)))
        data = stacked(data, baseline, shared, [name for name in times if name not in shared])
        baseline = pl.col(IS_BASELINE)
    used += [*times, baseline]
    chosen = Selection(data, used, time, lambda: open_table(data, columns=names_in(used), only=are_named(used)))
    with computing():
        keys = chosen.keys(segments, every, _COLUMNS)
        side = chosen.add(baseline, "baseline's condition")
        weights = None if weight is None else chosen.add(weight, "weight")
        needed = list(chosen.inputs)
        inputs = _inputs(chosen, wanted)
    if not side.is_boolean:
        raise FrametuneError(f"baseline= is a table or a condition, and this expression gives {side.dtype} values.")
    if every is not None:
        keys["period"] = pl.when(~baseline).then(keys["period"])
    table = chosen.table(keys, needed, weights)
    groups = _Groups(table, side.expr, inputs, has_periods=every is not None)
    check_result_size(table.size, columns=len(inputs))
    return table.finish(pl.concat(groups.drift_of(name, int(bins)) for name in inputs))


def _spelled_out(header: pl.LazyFrame, columns: list[Column]) -> list[Column]:
    """With names in place of selectors, which could find other columns in the baseline."""
    found: list[Column] = []
    for part in columns:
        is_selector = isinstance(part, pl.Expr) and part.meta.is_column_selection()
        with computing():
            found += header.select(part).collect_schema().names() if is_selector else [part]
    return found


def _inputs(chosen: Selection, columns: list[Column]) -> dict[str, Input]:
    inputs = {}
    for part in columns:
        source = chosen.add(part, "expression for a column")
        name = part if isinstance(part, str) else part.meta.output_name()
        if name in inputs:
            raise FrametuneError(f"Two of the columns are named {name!r}. Drop one, or rename it with .alias().")
        if source.dtype.is_nested() or source.dtype in (pl.Object, pl.Binary):
            raise FrametuneError(f"Column {name!r} is of type {source.dtype}. drift takes numbers, text and dates.")
        inputs[name] = Input(source.expr, source.dtype, f"Column {name!r}")
    return inputs


class _Groups:
    """What one pass tells of each group and its baseline, and from there each column's drift."""

    def __init__(self, table: Table, is_baseline: pl.Expr, inputs: dict[str, Input], *, has_periods: bool) -> None:
        self._table, self._is_baseline, self._inputs = table, is_baseline, inputs
        segments = table.groups[:, : table.groups.width - has_periods]
        runs = segments.to_struct().rle_id() if segments.width else pl.zeros(table.size, eager=True)
        self._baseline = runs.cast(pl.UInt32).alias(_BASELINE)

        sums = {}
        for prefix, on_side in {"": ~is_baseline, "baseline_": is_baseline}.items():
            sums[f"{prefix}rows"] = on_side
            for i, source in enumerate(inputs.values()):
                present = on_side & source.present
                sums[f"{prefix}total_{i}"] = self._weight(present)
                sums[f"{prefix}lost_{i}"] = self._weight(on_side & ~present)
                if prefix:
                    sums[f"baseline_rows_{i}"] = present if table.weight is None else present & (table.weight > 0)
        found = table.spread(table.reduce(sums=sums)).fill_null(0).with_columns(self._baseline)
        of_baseline = pl.selectors.starts_with("baseline_")
        self._of_baselines = found.group_by(_BASELINE).agg(of_baseline.sum()).sort(_BASELINE)
        self._every = found.with_columns(of_baseline.sum().over(_BASELINE))
        self._current = self._every.filter(pl.col("rows") > 0)
        self._check()

    def _weight(self, condition: pl.Expr) -> pl.Expr:
        return condition if self._table.weight is None else self._table.weight * condition

    def _check(self) -> None:
        if not self._of_baselines["baseline_rows"].sum():
            raise FrametuneError("The baseline has no rows. Check its source, or its condition.")
        if self._current.is_empty():
            raise FrametuneError("There are no rows beside the baseline's. Check the table, or the condition.")
        if lacking := (self._current["baseline_rows"] == 0).sum():
            warn(f"{lacking:,} of {self._current.height:,} groups have no rows in the baseline, so no psi or ks.")

    def drift_of(self, name: str, bins: int) -> pl.DataFrame:
        source, i = self._inputs[name], list(self._inputs).index(name)
        binned = self._of_text(source) if source.is_text else self._of_numbers(source, i, bins)
        total, lost, baseline_total, baseline_lost = (
            pl.col(f"{prefix}{amount}_{i}") for prefix in ("", "baseline_") for amount in ("total", "lost")
        )
        # Where the baseline has only nulls, the group's values are in no bins, and count as one.
        is_binned = pl.col(GROUP).is_in(binned[GROUP].implode())
        unbinned = self._current.filter(~is_binned).select(GROUP, weight=total, baseline_weight=baseline_total)
        nulls = self._current.select(GROUP, weight=lost, baseline_weight=baseline_lost)
        found = (
            pl.concat([binned, unbinned, nulls], how="diagonal")
            .group_by(GROUP)
            .agg(pl.max("ks"), psi=psi(pl.col("weight"), pl.col("baseline_weight")))
        )
        return self._current.join(found, on=GROUP, maintain_order="left").select(
            GROUP,
            pl.lit(name).alias("column"),
            "psi",
            "ks",
            missing=ratio(lost, lost + total),
            baseline_missing=ratio(baseline_lost, baseline_lost + baseline_total),
            n=pl.col("rows").cast(pl.Int64),
            baseline_n=pl.col("baseline_rows").cast(pl.Int64),
        )

    def _of_numbers(self, source: Input, i: int, bins: int) -> pl.DataFrame:
        """GROUP and `ks`, with the `weight` and `baseline_weight` of each bin."""
        from frametune.engine.distributions import Sides, compare_numbers

        check_result_size(self._table.size, bins=bins)
        of_baselines = self._of_baselines[f"baseline_total_{i}", f"baseline_rows_{i}"]
        sides = Sides(*(each.to_numpy() for each in [self._baseline, self._every[f"total_{i}"], *of_baselines]))
        values = source.expr.to_physical().cast(pl.Float64) if source.dtype.is_temporal() else source.number
        found = compare_numbers(self._table, values, self._is_baseline, sides, bins)
        return found.explode("weight", "baseline_weight", empty_as_null=False)

    def _of_text(self, source: Input) -> pl.DataFrame:
        table, level = self._table, source.label
        if table.rows.height > MOST_CLASSES and len(table.distinct(level, MOST_CLASSES)) > MOST_CLASSES:
            raise FrametuneError(
                f"{source.title} has over {MOST_CLASSES:,} levels, which is the limit. If it is an id, leave it out."
            )
        sums = {"weight": self._weight(~self._is_baseline), "baseline_weight": self._weight(self._is_baseline)}
        found = table.reduce(keys={"level": level}, sums=sums).drop_nulls("level")
        levels = (
            found.with_columns(self._baseline.gather(found[GROUP]))
            .filter(pl.col("baseline_weight") > 0)
            .group_by(_BASELINE, "level")
            .agg(pl.sum("baseline_weight"))
        )
        check_result_size(self._current.height, levels=levels.height // len(self._of_baselines))
        expected = self._current.select(GROUP, _BASELINE).join(levels, on=_BASELINE)
        seen = found.filter(pl.col("weight") > 0).select(GROUP, "level", "weight")
        both = seen.join(expected, on=[GROUP, "level"], how="full", coalesce=True)
        return both.select(GROUP, "weight", "baseline_weight", ks=pl.lit(None, pl.Float64))
