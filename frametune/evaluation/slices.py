"""`weak_slices`: where a model does worse than overall."""

from collections.abc import Sequence

import polars as pl

from frametune.engine.grouping import By, Span, as_list
from frametune.engine.repeats import REPEATED, warn_of_repeats
from frametune.engine.request import Estimates, Request, Scores
from frametune.engine.table import GROUP
from frametune.errors import FrametuneError
from frametune.evaluation.measuring import plan_for
from frametune.metrics.binding import Averaging, Plan
from frametune.metrics.catalogue import Metric, loss
from frametune.metrics.columns import Column, column
from frametune.metrics.inputs import Label, check_option
from frametune.sources import Data, is_spark
from frametune.uncertainty.settings import check_held, check_share, check_table, prepare

_NAMES = ["slice", "column", "level", "column_2", "level_2"]
_COLUMNS = [*_NAMES, "metric", "value", "overall", "difference", "n", "p_value", "q_value"]


def weak_slices(
    data: Data,
    truth: Column,
    *,
    over: Column | Sequence[Column],
    estimate: Estimates | None = None,
    score: Scores | None = None,
    metric: str | Metric | None = None,
    min_rows: int = 30,
    bins: int = 4,
    pairs: bool = False,
    fdr: float = 0.05,
    threshold: float | None = None,
    top: float | None = None,
    top_n: int | None = None,
    average: Averaging | None = None,
    labels: Sequence[Label] | None = None,
    by: By = None,
    time: str | None = None,
    every: Span = None,
    weight: Column | None = None,
    positive: Label = None,
    cluster: Column | None = None,
    resamples: int = 200,
    seed: int = 0,
) -> pl.DataFrame:
    """The segments where a model does worse than overall, beyond chance, worst first.

    The columns are `slice column level column_2 level_2 metric value overall difference n p_value q_value`.
    Arguments that are not listed here are those of `evaluate`.

    Args:
        over: The columns or expressions to search. Each level of each is a slice, null included.
        metric: A name or a `Metric`. By default, the first that `evaluate` would give.
        min_rows: Smaller slices are not tested.
        bins: Numbers and dates are cut into this many bins of equal size, unless they have at most 12 values.
        pairs: Also search every pair of levels of two columns.
        fdr: The share of the slices found that may be due to chance, on average.

    >>> sales = pl.DataFrame({"shop": ["a", "b", "c"] * 50, "sold": [1, 2, 9, 2, 1, 7] * 25, "forecast": 1.5})
    >>> weak_slices(sales, "sold", estimate="forecast", over="shop", metric="mae").select("slice", "value").rows()
    [('shop = c', 6.5)]
    """
    request = Request.of(locals() | {"metrics": metric})
    check_option("resamples", resamples, between=(20, 10_000), whole=True)
    if is_spark(data):
        raise FrametuneError(
            "weak_slices needs the rows on one machine, so it does not take a Spark DataFrame. Select the columns, "
            "sample the rows if they are many, and pass .toArrow(). Or see the slices with evaluate(by=, ci=)."
        )
    extras = prepare(request)
    check_option("min_rows", min_rows, above=0, whole=True)
    check_option("bins", bins, between=(2, 1_000), whole=True)
    check_share("fdr", fdr, 0.05)
    if not isinstance(pairs, bool):
        raise FrametuneError(f"pairs must be True or False, not {pairs!r}. True searches every pair in over=.")
    if average == "none":
        raise FrametuneError("weak_slices needs one value per slice. Choose an average, or one class with positive=.")
    if isinstance(metric, list | tuple):
        raise FrametuneError("metric= takes one metric. Call weak_slices once for each.")
    columns = _by_name(over)
    extras |= {f"slicing column {name!r}": given for name, given in columns.items()}
    plan = plan_for(request, extras, reserved=_COLUMNS)
    task, entry = plan.task, plan.entries[0]
    if entry.better is None:
        raise FrametuneError(f"No value of {entry.name} is worse than another. Choose a metric of quality.")
    if entry.pools == "largest":
        raise FrametuneError(f"No slice's {entry.name} can exceed its group's. Choose another metric, such as rmse.")
    plan = Plan(task, [entry], average, labels)
    check_held(task.table, task.table.rows.height, "weak_slices holds the columns that it needs in memory")
    check_table(plan, "weak_slices")
    # The metric's checks of the rows run here, since resamples make none.
    task.summary.collect(
        *(each.over(task.summary).alias(f"of {model.name}") for model in task.models for each in plan.measures(model))
    )
    warn_of_repeats(task.table, task.extras.get(REPEATED))
    from frametune.uncertainty.search import search

    inputs = {name: task.extras[f"slicing column {name!r}"] for name in columns}
    found = search(plan, inputs, pairs=pairs, bins=bins, min_rows=min_rows, fdr=fdr)
    value = pl.col("value")
    found = found.sort(-loss(value, entry.better), "slice").with_columns(
        metric=pl.lit(entry.name), difference=value - pl.col("overall")
    )
    of_model = pl.col("model").eq_missing
    return task.stack(
        [(model, None, found.filter(of_model(pl.lit(model.name))).select(GROUP, *_COLUMNS)) for model in task.models]
    )


def _by_name(over: Column | Sequence[Column]) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for given in as_list(over):
        name = given if isinstance(given, str) else column(given).meta.output_name(raise_if_undetermined=False)
        if name is None:
            raise FrametuneError("Each entry of over= is one column. List their names in place of a selector.")
        if name in columns:
            raise FrametuneError(f"Two columns in over= are named {name!r}. Drop one, or rename it with .alias().")
        columns[name] = given
    if not columns:
        raise FrametuneError("over= is empty. Name the columns to search, as in over=['region', 'age'].")
    return columns
