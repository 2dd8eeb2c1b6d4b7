"""How each family of metrics gets from its columns to the kernel that its formulas are written over."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import polars as pl

from frametune.errors import FrametuneError, listing, unknown
from frametune.metrics.cells import Average, Cells, across_classes, class_cells
from frametune.metrics.columns import ratio
from frametune.metrics.inputs import Input, Label, comparable_labels, listed_labels
from frametune.metrics.rows import Rows, as_event, require_labels

Formula: TypeAlias = Callable[..., pl.Expr]
Prediction: TypeAlias = Input | Mapping[Label, Input]
Forecasts: TypeAlias = Sequence[tuple[pl.Expr, Input]]
"""For each scored class, whether a row belongs to it and its score. A binary task has one."""


def over_numbers(formula: Formula, rows: Rows, truth: Input, estimate: Input, **options: Any) -> pl.Expr:
    for source in (truth, estimate):
        if source.dtype.is_float():
            rows.require(
                source,
                source.expr.is_between(-math.inf, math.inf, closed="none"),
                "errors need finite numbers. Filter those rows out.",
            )
    return formula(rows, truth, estimate, **options)


@dataclass(frozen=True)
class Compared:
    """What a metric of labels counts: two columns of classes, or else two conditions, and the labels to average."""

    truth: pl.Expr
    estimate: pl.Expr
    labels: list[Label] | None
    are_conditions: bool


def over_labels(
    formula: Formula,
    rows: Rows,
    truth: Input,
    estimate: Input,
    *,
    any_labels: bool,
    positive: Label = None,
    threshold: float | None = None,
    average: Average | None = None,
    labels: Sequence[Label] | None = None,
    **options: Any,
) -> pl.Expr:
    """`any_labels` marks a formula that takes all classes at once, and so needs no `positive` or `average`."""
    formula = partial(formula, **options)
    by_class = average is not None or any_labels
    pair = compared(rows, truth, estimate, by_class, positive, threshold, listed_labels(labels, average))
    if pair.are_conditions and average is None:
        return rows.of_quadrants(pair.truth, pair.estimate, lambda *cells: formula(Cells(*cells)))
    return across_classes(class_cells(rows, pair.truth, pair.estimate, pair.labels), formula, average)


def compared(
    rows: Rows,
    truth: Input,
    estimate: Input,
    by_class: bool,
    positive: Label = None,
    threshold: float | None = None,
    labels: list[Label] | None = None,
) -> Compared:
    if threshold is not None:
        estimate = estimate.flag(estimate.at_least(threshold))
    if by_class and not (truth.is_boolean or estimate.is_boolean) and (positive is None or labels is not None):
        require_labels(rows, truth)
        require_labels(rows, estimate)
        for label in labels or ():
            truth.equals(label)  # refuses a label of another type
        return Compared(*comparable_labels(truth, estimate), labels, are_conditions=False)

    event = as_event(rows, truth, positive)
    is_flag = threshold is not None or (estimate.is_boolean and positive not in (0, 1))
    flagged = estimate.expr if is_flag else as_event(rows, estimate, positive)
    events = None if labels is None else [label == (1 if positive is None else positive) for label in labels]
    return Compared(event, flagged, events, are_conditions=True)


def over_probabilities(
    formula: Formula, rows: Rows, truth: Input, score: Prediction, *, positive: Label = None, **options: Any
) -> pl.Expr:
    forecasts = forecasts_of(rows, truth, score, positive)
    for _, probability in forecasts:
        advice = "probabilities lie between 0 and 1. Convert the scores, or use a ranking metric such as roc_auc."
        rows.require(probability, probability.number.is_between(0, 1), advice)
    return formula(rows, forecasts, **options)


def over_ranks(
    formula: Formula,
    rows: Rows,
    truth: Input,
    score: Prediction,
    *,
    averages: Sequence[str],
    positive: Label = None,
    average: str | None = None,
    labels: Sequence[Label] | None = None,
    **options: Any,
) -> pl.Expr:
    if average is not None and average not in averages:
        raise unknown("average", average, averages)
    if average == "hand_till" and (own := [name for name, value in options.items() if value is not None]):
        raise FrametuneError(f"{own[0]} takes each class against the rest. Choose a 'macro' or 'weighted' average.")
    forecasts = forecasts_of(rows, truth, score, positive)
    chosen = forecasts
    if (labels := listed_labels(labels, average)) is not None:
        if isinstance(score, Input) or positive is not None or average == "hand_till":
            raise FrametuneError("labels= needs a score per class, no positive=, and a 'macro' or 'weighted' average.")
        chosen = [(truth.equals(label), score_for(label, score)) for label in labels]
    # Giving every class the same weight turns one-against-the-rest into the mean over pairs of classes.
    balance = truth.label if average == "hand_till" and len(forecasts) > 1 else None
    values = [formula(rows.sweep(event, scores.number, balance=balance), **options) for event, scores in chosen]
    if len(values) == 1:
        return values[0]
    if average != "weighted":
        return pl.mean_horizontal(values)
    supports = [rows.total(event) for event, _ in chosen]
    total = pl.sum_horizontal(value * support for value, support in zip(values, supports, strict=True))
    classes_seen = pl.sum_horizontal(rows.total(event) > 0 for event, _ in forecasts)
    return pl.when(classes_seen > 1).then(ratio(total, pl.sum_horizontal(supports)))


def over_events(formula: Formula, rows: Rows, truth: Input, _: Prediction, *, positive: Label = None) -> pl.Expr:
    return formula(rows, as_event(rows, truth, positive))


def score_for(label: Label, scores: Mapping[Label, Input]) -> Input:
    if label not in scores:
        raise FrametuneError(f"There is no score for {label!r}, only for {listing(scores)}.")
    return scores[label]


def forecasts_of(rows: Rows, truth: Input, score: Prediction, positive: Label) -> Forecasts:
    if isinstance(score, Input):
        return [(as_event(rows, truth, positive), score)]
    if positive is not None:
        scores = score_for(positive, score)
        return [(as_event(rows, truth, positive), scores)]
    if len(score) < 2:
        raise FrametuneError("A score per class needs two classes or more. For one, give its column and positive=.")
    forecasts = [(truth.equals(label), scores) for label, scores in score.items()]
    advice = f"there are scores only for {listing(score)}. Add that class's column to the mapping."
    rows.require(truth, pl.any_horizontal(event for event, _ in forecasts), advice)
    return forecasts
