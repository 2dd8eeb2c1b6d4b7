"""The decorator that turns a formula into a public expression and enters it in the catalogue."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, Protocol

import polars as pl

from frametune.errors import FrametuneError
from frametune.metrics import families
from frametune.metrics.catalogue import CATALOGUE, Better, Entry, Family, Pools
from frametune.metrics.cells import Average
from frametune.metrics.columns import Column, column, with_types
from frametune.metrics.families import Formula
from frametune.metrics.inputs import Input, Label
from frametune.metrics.rows import BareRows, Rows

UNIT, SIGNED_UNIT = (0.0, 1.0), (-1.0, 1.0)
NON_NEGATIVE, UNBOUNDED = (0.0, math.inf), (-math.inf, math.inf)


class RegressionMetric(Protocol):
    def __call__(self, truth: Column, estimate: Column, *, weight: Column | None = None, **options: Any) -> pl.Expr: ...


class LabelMetric(Protocol):
    def __call__(
        self,
        truth: Column,
        estimate: Column,
        *,
        weight: Column | None = None,
        positive: Label = None,
        threshold: float | None = None,
        average: Average | None = None,
        labels: Sequence[Label] | None = None,
        **options: Any,
    ) -> pl.Expr: ...


class ScoreMetric(Protocol):
    def __call__(
        self,
        truth: Column,
        score: Column | Mapping[Label, Column],
        *,
        weight: Column | None = None,
        positive: Label = None,
        **options: Any,
    ) -> pl.Expr: ...


class TruthMetric(Protocol):
    def __call__(
        self, truth: Column, *, weight: Column | None = None, positive: Label = None, **options: Any
    ) -> pl.Expr: ...


def regression_metric(
    better: Better = "lower", bounds: tuple[float, float] = NON_NEGATIVE, **traits: Any
) -> Callable[[Formula], RegressionMetric]:
    """For a formula over `(rows, truth, estimate)`. Here and below, `traits` are fields of its `Entry`."""
    return partial(_define, Family.REGRESSION, RegressionMetric, families.over_numbers, better, bounds, **traits)


def label_metric(
    better: Better = "higher", bounds: tuple[float, float] = UNIT, *, any_labels: bool = False, **traits: Any
) -> Callable[[Formula], LabelMetric]:
    """For a formula over `Cells`. With `any_labels` it takes all classes at once and has no average."""
    over = partial(families.over_labels, any_labels=any_labels)
    without = ("average", "labels") if any_labels else ()
    return partial(_define, Family.LABELS, LabelMetric, over, better, bounds, without=without, pools="cells", **traits)


def probability_metric(bounds: tuple[float, float], pools: Pools = "mean") -> Callable[[Formula], ScoreMetric]:
    """For a formula over `(rows, forecasts)`."""
    return partial(_define, Family.PROBABILITY, ScoreMetric, families.over_probabilities, "lower", bounds, pools=pools)


def ranking_metric(
    bounds: tuple[float, float] = UNIT, *, averages: Sequence[str] = ("macro", "weighted"), **traits: Any
) -> Callable[[Formula], ScoreMetric]:
    """For a formula over a `Sweep`."""
    over = partial(families.over_ranks, averages=averages)
    extra = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in [("average", str | None), ("labels", Sequence[Label] | None)]
    ]
    return partial(_define, Family.RANKING, ScoreMetric, over, "higher", bounds, extra=extra, pools="buckets", **traits)


def truth_metric(**traits: Any) -> Callable[[Formula], TruthMetric]:
    """For a formula over `(rows, event)`."""
    return partial(_define, Family.TRUTH, TruthMetric, families.over_events, None, UNIT, pools="mean", **traits)


def in_range(value: pl.Expr, bounds: tuple[float, float]) -> pl.Expr:
    """Rounding can leave a value an ulp outside its range, and overflow can leave NaN."""
    return value.replace(math.nan, None).clip(*bounds)


def _define(
    family: Family,
    shape: Any,
    over: Callable[..., pl.Expr],
    better: Better,
    bounds: tuple[float, float],
    formula: Formula,
    *,
    without: Sequence[str] = (),
    extra: Sequence[inspect.Parameter] = (),
    **traits: Any,
) -> Any:
    shared = list(inspect.signature(shape.__call__).parameters.values())[1:-1]
    own = [p for p in inspect.signature(formula).parameters.values() if p.kind is p.KEYWORD_ONLY]
    own = [p.replace(annotation=Column | None) if p.name == "time" else p for p in own]
    parameters = [p for p in [*shared, *extra, *own] if p.name not in without]
    signature = inspect.Signature(parameters, return_annotation=pl.Expr)

    def builder(rows: Rows, truth: Input, prediction: families.Prediction, **options: Any) -> pl.Expr:
        return in_range(over(formula, rows, truth, prediction, **options), bounds)

    @wraps(formula, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
    def function(*args: Any, **kwargs: Any) -> pl.Expr:
        call = signature.bind(*args, **kwargs)
        truth, prediction = call.args[0], call.args[-1]  # The same, for a metric of the truth alone.
        if isinstance(prediction, Mapping) and shape is not ScoreMetric:
            raise FrametuneError(f"{formula.__name__} takes one column of predictions, not a score per class.")
        return _expression(builder, truth, prediction, **call.kwargs).alias(formula.__name__)

    function.__signature__ = signature  # type: ignore[attr-defined]
    traits |= {"averages": family is Family.LABELS and "average" in signature.parameters}
    traits |= {"takes_time": "time" in signature.parameters, "formula": formula, "builder": builder}
    CATALOGUE[formula.__name__] = Entry(formula.__name__, function, family, better, bounds, **traits)
    return function


def _expression(
    builder: Callable[..., pl.Expr],
    truth: Column,
    prediction: Column | Mapping[Label, Column],
    *,
    weight: Column | None = None,
    time: Column | None = None,
    **options: Any,
) -> pl.Expr:
    scores = list(prediction.values()) if isinstance(prediction, Mapping) else [prediction]
    given = [("truth", truth), *(("prediction", score) for score in scores)]
    given += [(role, value) for role, value in [("weight", weight), ("time", time)] if value is not None]
    titles = [f"Column {value!r}" if isinstance(value, str) else f"The {role}" for role, value in given]
    columns = [column(value) for _, value in given]

    def build(typed: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        inputs = [Input(expr, dtype, title) for (expr, dtype), title in zip(typed, titles, strict=True)]
        complete = pl.all_horizontal(source.present for source in inputs)
        timed = {} if time is None else {"time": inputs.pop()}
        weights = None if weight is None else inputs.pop()
        rows = BareRows(None if weights is None else weights.number, complete)
        if weights is not None:
            valid = weights.number.is_between(0, math.inf, closed="left")
            rows.require(weights, valid, "weights cannot be negative or infinite. Correct or drop those rows.")
        predicted = dict(zip(prediction, inputs[1:], strict=True)) if isinstance(prediction, Mapping) else inputs[1]
        return rows.guarded(builder(rows, inputs[0], predicted, **timed, **options))

    build([(expr, pl.Null()) for expr in columns])  # so that a bad option fails on the line that gave it
    return with_types(columns, build)
