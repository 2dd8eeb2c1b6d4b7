"""Which metrics a record will be able to give, and what each of them needs to be stored."""

import json
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from frametune.engine.task import TablePlan
from frametune.errors import FrametuneError
from frametune.metrics.binding import Measure
from frametune.metrics.catalogue import CATALOGUE, Entry, Family
from frametune.metrics.families import Compared, compared
from frametune.metrics.inputs import Input, Label, listed_labels, plain
from frametune.metrics.rows import Rows
from frametune.metrics.task import Model
from frametune.monitoring.segments import as_text
from frametune.pooling.details import OF_VALUES, Recipe
from frametune.pooling.moments import moments

_OF_THE_TASK = ("positive", "threshold", "average", "labels")


@dataclass
class Needs:
    """Of one model. The expressions are for the task's summary."""

    recipes: dict[str, Recipe] = field(default_factory=dict)
    statistics: dict[tuple[str, Label], pl.Expr] = field(default_factory=dict)
    """By name and class."""
    cells: dict[str, Compared] = field(default_factory=dict)
    """By source."""


def needs(plan: TablePlan, model: Model) -> Needs:
    """For the metrics of the plan, and all others in the catalogue that suit its columns and pool."""
    found, named = Needs(), {entry.name for entry in plan.entries}
    others = [entry for entry in CATALOGUE.values() if entry.pools and entry.family in _families(plan)]
    for entry in [*plan.entries, *(entry for entry in others if entry.name not in named)]:
        with suppress(FrametuneError):  # Such as F1 of two labels, neither of which is said to be positive.
            found.recipes[entry.name] = _recipe(plan, model, entry, found)
    if any(recipe.pools == "moments" for recipe in found.recipes.values()):
        assert model.estimate is not None
        kept = moments(plan.task.summary, plan.task.truth, model.estimate)
        found.statistics |= {(name, None): value for name, value in kept.items()}
    return found


def _families(plan: TablePlan) -> Iterator[Family | None]:
    task = plan.task
    yield from (entry.family for entry in plan.entries if entry.family is Family.REGRESSION or not task.has_score)
    if plan.is_binary:
        yield Family.TRUTH
    if task.has_score and (task.has_class_scores or not plan.is_per_class):
        yield from [Family.RANKING, *[Family.PROBABILITY] * task.has_probabilities]
    if task.has_score and (task.has_probabilities or task.cut is None or task.is_cut_stated):
        yield Family.LABELS


def _recipe(plan: TablePlan, model: Model, entry: Entry, found: Needs) -> Recipe:
    """Adds what the metric needs to `found`."""
    task, unpooled = plan.task, Recipe(None, entry.better)
    if entry.formula is None or entry.pools is None:
        return unpooled
    name = entry.formula.__name__
    own = {option: value for option, value in entry.keywords.items() if option not in _OF_THE_TASK}
    if entry.pools in OF_VALUES:
        source = name + _spelled(entry.keywords)
        found.statistics |= {(source, each.label): _where_valid(each, plan) for each in plan.measures(model, [entry])}
        return Recipe(name, entry.better, source)
    if entry.family is Family.LABELS and plan.is_per_class:
        found.cells.setdefault("", compared(Rows(None, None), *task.label_pair(model)[:2], by_class=True))
    if entry.pools == "moments" or plan.is_per_class:
        return Recipe(name, entry.better, options=own)

    [measure] = plan.measures(model, [entry])
    measure.over(Rows(None, None))  # refuses options that do not suit it
    positive, threshold, average, labels = map(measure.options.get, _OF_THE_TASK)
    labels = listed_labels(labels, average)
    if entry.pools == "cells":
        assert isinstance(measure.prediction, Input)
        by_class = average is not None or not entry.averages
        pair = compared(Rows(None, None), measure.truth, measure.prediction, by_class, positive, threshold, labels)
        is_usual = labels is None and not entry.keywords.keys() & {"positive", "threshold"}
        source = "" if is_usual else _spelled({"positive": positive, "threshold": threshold, "by_class": by_class})
        found.cells.setdefault(source, pair)
        return Recipe(name, entry.better, source, average, _texts(pair.labels), own)
    if not task.has_class_scores:
        is_same_event = positive in (None, 1 if task.positive is None else task.positive)
        return Recipe(name, entry.better, options=own) if is_same_event else unpooled
    if positive is not None:
        return Recipe(name, entry.better, labels=_texts([positive]), options=own)
    if average == "hand_till":  # It takes the classes in pairs, and a class's buckets know only the rest together.
        return unpooled
    return Recipe(name, entry.better, "", average or "macro", _texts(labels), own)


def _where_valid(measure: Measure, plan: TablePlan) -> pl.Expr:
    """Null for a group with a row that the metric would refuse, since nobody may have asked for it."""
    summary, faults = plan.task.summary, [pl.lit(0)]
    lenient = copy(summary)  # It shares the summary's requests.
    lenient.require = lambda source, valid, advice: faults.append(summary.count(~valid))  # type: ignore[method-assign]
    value = measure.over(lenient)
    return pl.when(pl.sum_horizontal(faults) == 0).then(value)


def _spelled(options: Any) -> str:
    given = {option: plain(value) for option, value in sorted(options.items()) if value is not None}
    return json.dumps(given, default=str) if given else ""


def _texts(labels: list[Label] | None) -> list[str] | None:
    return labels and [as_text(pl.Series([plain(label)])).item() for label in labels]
