"""Every slice of every group, tested, and then held to a rate of false discoveries."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations

import polars as pl
from threadpoolctl import threadpool_limits

from frametune.engine.table import GROUP
from frametune.engine.task import TablePlan
from frametune.engine.threads import in_threads
from frametune.errors import FrametuneError, listing, warn
from frametune.metrics.inputs import Input
from frametune.uncertainty.groups import FEWEST_MEMBERS, Dealer, Group, held_rows
from frametune.uncertainty.levels import Levels, levels_of
from frametune.uncertainty.weakness import Question, Reference, question_of

MOST_SLICES = 100_000
_SCHEMA = {
    GROUP: pl.UInt32,
    **dict.fromkeys(["model", "slice", "column", "level", "column_2", "level_2"], pl.String),
    **dict.fromkeys(["value", "p_value", "overall"], pl.Float64),
    "n": pl.Int64,
}


def search(
    plan: TablePlan, over: Mapping[str, Input], *, pairs: bool, bins: int, min_rows: int, fdr: float
) -> pl.DataFrame:
    """The slices found, with the columns of _SCHEMA and `q_value`."""
    task = plan.task
    rows = held_rows(task)
    levels = {f"level_{i}": levels_of(name, source, rows, bins) for i, (name, source) in enumerate(over.items())}
    rows = rows.drop(source.expr.meta.output_name() for source in over.values())
    rows = rows.with_columns(**{key: each.codes for key, each in levels.items()})
    cuts = [*combinations(levels, 1), *(combinations(levels, 2) if pairs else ())]
    _check_count(rows, cuts, min_rows)

    questions = [question_of(each, task.table.weight) for model in task.models for each in plan.measures(model)]

    def test_slices(group: Group, question: Question) -> list[tuple[object, ...]]:
        reference, model = Reference(question, group, task.request), question.measure.model.name
        return [
            (group.number, model, *_names(levels, codes), *reference.test(chosen, fdr), reference.value, len(chosen))
            for codes, chosen in _slices(group.rows, cuts, min_rows)
        ]

    def test_group(group: Group) -> list[tuple[object, ...]]:
        """Model by model, since each holds its draws."""
        return [row for question in questions for row in test_slices(group, question)]

    groups = [group for group in Dealer.of(task).deal(rows)[1] if group.rows.height > min_rows]
    with threadpool_limits(1, "blas"):
        slices = pl.DataFrame(list(chain.from_iterable(in_threads(test_group, groups))), _SCHEMA, orient="row")
    _warn_of_untested(slices, min_rows)
    # Benjamini and Hochberg's adjustment.
    p = pl.col("p_value")
    q_value = (p * pl.len() / p.rank("ordinal")).cum_min(reverse=True)
    found = slices.drop_nulls("p_value").sort(p, maintain_order=True).with_columns(q_value=q_value)
    return found.filter(pl.col("q_value") <= fdr)


def _warn_of_untested(slices: pl.DataFrame, min_rows: int) -> None:
    """An empty result would otherwise pass for a clean bill of health."""
    untested = slices.filter(pl.col("p_value").is_null())["slice"]
    if slices.is_empty():
        warn(
            f"No slice could be tested. One needs min_rows={min_rows:,} rows, though not all of its group's, in a "
            f"group of {FEWEST_MEMBERS} clusters or more. Lower min_rows, or choose columns with fewer levels."
        )
    elif len(untested):
        warn(
            f"{len(untested):,} of {len(slices):,} slices could not be tested, and may be weak: "
            f"{listing(untested.unique(maintain_order=True), most=3)}. A slice needs {FEWEST_MEMBERS} rows or clusters "
            "with weight, both classes if the metric weighs one against the other, and a metric that is defined there "
            "and varies in its group. See them with evaluate(by=)."
        )


def _check_count(rows: pl.DataFrame, cuts: Sequence[tuple[str, ...]], min_rows: int) -> None:
    count = 0
    for cut in cuts:
        count += rows.group_by(GROUP, *cut).len().filter(pl.col("len") >= min_rows).height
        if count > MOST_SLICES:
            raise FrametuneError(
                f"There are over {MOST_SLICES:,} slices to test, which is the limit. Raise min_rows, or use fewer "
                "columns or groups."
            )


def _slices(
    rows: pl.DataFrame, cuts: Sequence[tuple[str, ...]], min_rows: int
) -> Iterator[tuple[dict[str, int], pl.DataFrame]]:
    """Those that are large enough, less any that merely repeats the group or a slice of one of its own columns."""
    sizes: dict[tuple[str, int], int] = {}
    for cut in cuts:
        parts = rows.select(cut).with_row_index().group_by(cut).agg("index")
        large = parts.filter(pl.col("index").list.len() >= min_rows).sort(cut)
        for values, index in zip(large.select(cut).iter_rows(), large["index"], strict=True):
            codes = dict(zip(cut, values, strict=True))
            if len(index) not in (rows.height, *(sizes.get(item) for item in codes.items())):
                yield codes, rows[index]
            if len(cut) == 1:
                sizes[cut[0], values[0]] = len(index)


def _names(levels: Mapping[str, Levels], codes: Mapping[str, int]) -> list[str | None]:
    """`slice column level column_2 level_2`."""
    described = [(levels[key].column, *levels[key].describe(code)) for key, code in codes.items()]
    names = [name for column, _, level in described for name in (column, level)]
    return [" and ".join(words for _, words, _ in described), *names, None, None][:5]
