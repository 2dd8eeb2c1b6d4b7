"""Chooses a run's metrics and scores held-out predictions with their expressions."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import polars as pl

from frametune.engine.defaults import BINARY, MULTICLASS, REGRESSION
from frametune.errors import FrametuneError, listing
from frametune.metrics.catalogue import CATALOGUE, Entry, Family, Metric, resolve
from frametune.metrics.columns import column
from frametune.tuning.models.describe import describe
from frametune.tuning.problem.standing import standing
from frametune.tuning.problem.target import Target

Metrics: TypeAlias = str | Metric | Sequence[str | Metric] | None

_DEFAULTS = {
    "regression": REGRESSION,
    "binary": ["roc_auc", "average_precision", "log_loss", "brier", *BINARY],
    "multiclass": ["roc_auc", "log_loss", "brier", *MULTICLASS],
}
_OURS = "_ft_"
"""Keeps the truth and predictions apart from the user's columns, which a metric may read too."""


def as_list(metrics: str | Metric | Sequence[str | Metric]) -> list[str | Metric]:
    wanted = list(metrics) if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
    if not wanted:
        raise FrametuneError("metrics is empty. Name at least one, or leave it out for the usual ones.")
    return wanted


def choose_metrics(metrics: Metrics, target: Target, *, balancing: bool) -> list[Entry]:
    if metrics is not None:
        return resolve(metrics)
    unusable = set()
    if target.scores is None:
        unusable.add(Family.RANKING)
    if target.scores != "probability" or balancing:
        unusable.add(Family.PROBABILITY)
    return [entry for entry in resolve(_DEFAULTS[target.kind]) if entry.family not in unusable]


def definition(entry: Entry) -> str:
    """Tells apart two metrics of the same name."""
    if entry == CATALOGUE.get(entry.name):
        return entry.name
    return describe((entry.function, entry.better))


def loss(value: Any, better: str | None) -> Any:
    """A metric's value, or an array of them, turned so that lower is better."""
    return -value if better == "higher" else abs(value) if better == "zero" else value


class Scorer:
    """Metrics that are known to suit the target, ready to be computed on one fold after another."""

    def __init__(self, target: Target, entries: Sequence[Entry], weighted: bool) -> None:
        self.entries = list(entries)
        self._recipe = target, self.entries, weighted
        weight = _ours("weight") if weighted else None
        self._expressions = []
        for entry in entries:
            check_suits(entry, target)
            self._expressions.append(_checked_expression(entry, target, weight))
        found = {entry.name: standing(entry, _average(entry, target)) for entry in entries}
        self._standings = {name: each for name, each in found.items() if each}
        self._expressions += [_checked_expression(each, target, weight) for each in self._standings.values()]
        self.names = [expression.meta.output_name() for expression in self._expressions]
        """Of the metrics, and of the standings that rank candidates in place of some of them."""
        self.main = (found[entries[0].name] or entries[0]).name
        """The name of what candidates are ranked by."""
        read = (name for expression in self._expressions for name in expression.meta.root_names())
        self.other_columns = list(dict.fromkeys(name for name in read if not name.startswith(_OURS)))
        """The columns of the user's table that the metrics read, such as the time of `mase`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, self._recipe

    def one_by_one(self) -> dict[str, "Scorer"]:
        target, entries, weighted = self._recipe
        return {entry.name: Scorer(target, [entry], weighted) for entry in entries}

    def __call__(self, predictions: pl.DataFrame, others: pl.DataFrame) -> dict[str, float | None]:
        """`predictions` has `truth`, `weight` if weighted, `estimate` and any scores."""
        columns = [values.alias(_OURS + values.name) for values in predictions.iter_columns()]
        rows = pl.DataFrame([*columns, *others.iter_columns()]).lazy()
        values = rows.select(self._expressions).collect(engine="in-memory")
        if values.height != 1:
            raise FrametuneError("A metric gave a value for each row. Its expression must aggregate them to one.")
        scored = {name: value if value == value else None for name, value in values.row(0, named=True).items()}
        return scored | {each.name: None for name, each in self._standings.items() if scored[name] is None}


def explain(error: Exception) -> str:
    """Our own messages as they are, also where Polars has wrapped a metric's, and others with their type."""
    if found := re.search(r"frametune: (.*)\"\]", str(error)):
        return found[1].replace(_OURS, "")
    kind = "" if isinstance(error, FrametuneError) else f"{type(error).__name__}: "
    return f"{kind}{error}".replace(_OURS, "").strip()


def _ours(name: str) -> pl.Expr:
    return column(_OURS + name)


def check_suits(entry: Entry, target: Target) -> None:
    name, family = entry.name, entry.family
    if target.labels is None:
        if family not in (Family.REGRESSION, None):
            raise FrametuneError(
                f"{name} is a metric for classifiers, and the model is a regressor. Use one such as 'rmse'."
            )
        return
    if family is Family.REGRESSION:
        raise FrametuneError(
            f"{name} is a metric for regressors, and the model is a classifier. Use one such as 'roc_auc'."
        )
    takes_any_labels = family is Family.LABELS and (not entry.averages or {"average", "positive"} & {*entry.keywords})
    if target.positive is None and len(target.labels) == 2 and not takes_any_labels:
        raise FrametuneError(
            f"Column {target.truth!r} holds {listing(target.labels)}. "
            f"Say which one is the event: positive={target.labels[-1]!r}."
        )
    if family is Family.PROBABILITY and target.scores != "probability":
        raise FrametuneError(
            f"{name} needs probabilities, and the model has no predict_proba. "
            "Wrap it in sklearn.calibration.CalibratedClassifierCV, or use another metric."
        )
    if target.scores is None and (family is Family.RANKING or "threshold" in entry.keywords):
        raise FrametuneError(
            f"{name} needs scores, and the model has neither predict_proba nor a decision_function "
            "for each class. Use a metric of labels, such as 'accuracy'."
        )
    if target.positive is None and "threshold" in entry.keywords:
        raise FrametuneError(f"{name} has a threshold, so it needs the label of interest: pass positive=.")


def _checked_expression(entry: Entry, target: Target, weight: pl.Expr | None) -> pl.Expr:
    try:
        return _expression(entry, target, weight).cast(pl.Float64).alias(entry.name)
    except FrametuneError:
        raise
    except Exception as error:
        raise FrametuneError(
            f"The function of the metric {entry.name!r} must take Polars expressions and return one, as in "
            f"lambda truth, estimate, weight: (truth - estimate).abs().mean(). {explain(error)}"
        ) from error


def _average(entry: Entry, target: Target) -> str | None:
    """How a metric of labels is averaged over the classes, if it is."""
    usual = "macro" if target.positive is None and "positive" not in entry.keywords else None
    return entry.keywords.get("average", usual) if entry.averages else None


def _expression(entry: Entry, target: Target, weight: pl.Expr | None) -> pl.Expr:
    truth, estimate = _ours("truth"), _ours("estimate")
    if target.labels is None:
        return entry.function(truth, estimate, weight=weight)
    on_labels = target.scores is None or (entry.family is Family.LABELS and "threshold" not in entry.keywords)
    own_positive = entry.keywords.get("positive") is not None

    if target.positive is None:
        if not on_labels:
            scores = dict(zip(target.labels, map(_ours, target.score_columns), strict=True))
            if own_positive:
                return entry.function(truth, scores.get(entry.keywords["positive"]), weight=weight)
            return entry.function(truth, scores, weight=weight)
        average = _average(entry, target)
        return entry.function(truth, estimate, weight=weight, **({"average": average} if average else {}))

    if own_positive and not on_labels and entry.keywords["positive"] != target.positive_label:
        raise FrametuneError(
            f"{entry.name} has positive={entry.keywords['positive']!r}, but the scores are those of "
            f"{target.positive_label!r}. Give tune the same positive."
        )
    if not (own_positive or (on_labels and entry.keywords.get("average"))):
        truth, estimate = truth == pl.lit(target.positive_label), estimate == pl.lit(target.positive_label)
    return entry.function(truth, estimate if on_labels else _ours("score"), weight=weight)
