"""The one list of metrics, with the family, direction and range of each."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from typing import Any, Literal, TypeAlias

import polars as pl

from frametune.errors import FrametuneError, listing, unknown

Better: TypeAlias = Literal["higher", "lower", "zero"] | None
Pools: TypeAlias = Literal["mean", "root", "largest", "moments", "cells", "buckets"] | None


class Family(Enum):
    REGRESSION = "regression"
    LABELS = "labels"
    PROBABILITY = "probability"
    RANKING = "ranking"
    TRUTH = "truth"


@dataclass(frozen=True)
class Metric:
    """A metric of your own, or one of ours with options, for `metrics=`.

    `function(truth, prediction, weight=...)` gets expressions and returns an aggregate expression. In a binary
    task `truth` is Boolean. `prediction` is the score if there is one, or else the estimate.

    >>> from functools import partial
    >>> from frametune import f_beta
    >>> f2 = Metric("f2", partial(f_beta, beta=2), better="higher")
    >>> worst = Metric("worst", lambda truth, estimate, weight=None: (truth - estimate).max(), better="lower")
    """

    name: str
    function: Callable[..., pl.Expr]
    better: Literal["higher", "lower"]

    def __post_init__(self) -> None:
        if self.better not in ("higher", "lower"):
            raise FrametuneError(f"better must be 'higher' or 'lower', not {self.better!r}.")
        if not isinstance(self.name, str) or not callable(self.function):
            raise FrametuneError("A Metric takes a name, then a function that returns a Polars expression.")


@dataclass(frozen=True)
class Entry:
    """A metric as the rest of the package sees it. A user's own function has no family, formula or builder."""

    name: str
    function: Callable[..., pl.Expr]
    family: Family | None
    better: Better
    bounds: tuple[float, float] = (float("-inf"), float("inf"))
    averages: bool = False
    keywords: Mapping[str, Any] = field(default_factory=dict)
    """Options that a `Metric` has bound."""
    formula: Callable[..., pl.Expr] | None = None
    """The metric over its family's kernel, as written in the family's module."""
    builder: Callable[..., pl.Expr] | None = None
    """The metric over `(rows, truth, prediction, **options)`."""
    share_of: Callable[[Any], pl.Expr] | None = None
    """For a proportion, its denominator over `Cells`. It takes Wilson's interval."""
    area_scale: float | None = None
    """For the area under the ROC curve, or a line through it, the slope. It takes DeLong's interval."""
    is_hit_rate: bool = False
    """Whether always guessing the commonest class scores that class's share."""
    pools: Pools = None
    """How the value of several groups follows from theirs: as their weighted "mean", the "root" of the mean square, or
    the "largest"; or else from their "moments", "cells" or "buckets" of scores."""
    takes_time: bool = False

    @property
    def needs_order(self) -> bool:
        """Whether it takes the order of the rows from the table function's `time`."""
        return self.takes_time and not self.keywords.keys() & {"time", "naive_mae"}

    def with_options(self, options: Mapping[str, Any]) -> "Entry":
        """DeLong's method is for the whole area, not a part of it."""
        return replace(self, keywords=options, area_scale=None if "max_fpr" in options else self.area_scale)

    def __reduce__(self) -> tuple[Any, ...]:
        # A formula shares its name with the public function, so it cannot be pickled by that name.
        return _entry, (self.name, self.function, self.better)


CATALOGUE: dict[str, Entry] = {}
OTHER_NAMES = {"auc": "roc_auc", "auroc": "roc_auc", "ap": "average_precision", "rsq": "squared_correlation"}
"""Names from elsewhere for which the nearest spelling would be the wrong suggestion."""
Metrics: TypeAlias = str | Metric | Iterable[str | Metric]


def loss(value: Any, better: str | pl.Expr | None) -> Any:
    """A metric's value, or an array or expression of them, turned so that lower is better.

    `better` may be an expression too, for rows of several metrics. A row without a direction then gets null.
    """
    if isinstance(better, pl.Expr):
        return pl.coalesce(pl.when(better == each).then(loss(value, each)) for each in ("higher", "lower", "zero"))
    return -value if better == "higher" else abs(value) if better == "zero" else value


def as_list(metrics: Metrics) -> list[str | Metric]:
    wanted = list(metrics) if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
    if not wanted:
        raise FrametuneError("metrics is empty. Name at least one, or leave it out for the defaults.")
    return wanted


def resolve(metrics: Metrics) -> list[Entry]:
    """The entries for names and `Metric`s, in the order given."""
    entries = []
    for metric in as_list(metrics):
        if isinstance(metric, Metric):
            entries.append(_entry(metric.name, metric.function, metric.better))
        elif not isinstance(metric, str):
            raise FrametuneError(
                f"metrics holds names such as 'rmse', or ft.Metric(name, function, better=...), not {metric!r}."
            )
        elif metric in CATALOGUE:
            entries.append(CATALOGUE[metric])
        else:
            raise unknown("metric", metric, CATALOGUE, most=len(CATALOGUE), meant=OTHER_NAMES.get(metric.casefold()))
    if repeated := [name for name, count in Counter(entry.name for entry in entries).items() if count > 1]:
        raise FrametuneError(f"metrics names {listing(repeated)} more than once. Give each a name of its own.")
    return entries


def _entry(name: str, function: Callable[..., pl.Expr], better: Better) -> Entry:
    """Sees through `functools.partial`, so that our metrics with options keep their family and fast routes."""
    inner, keywords = function, {}
    if isinstance(function, partial) and not function.args:
        inner, keywords = function.func, function.keywords
    for entry in CATALOGUE.values():
        if entry.function is inner:
            options = [p.name for p in inspect.signature(inner).parameters.values() if p.kind is p.KEYWORD_ONLY]
            for option in keywords.keys() - set(options):
                raise unknown(f"{entry.name} option", option, options)
            given = {option: value for option, value in keywords.items() if value is not None}
            return replace(entry.with_options(given), name=name, function=function, better=better)
    parameters = inspect.signature(function).parameters.values()
    takes_weight = any(p.name == "weight" or p.kind is p.VAR_KEYWORD for p in parameters)
    return Entry(name, function if takes_weight else partial(_unweighted, name, function), None, better)


def _unweighted(name: str, function: Callable[..., pl.Expr], *columns: Any, weight: pl.Expr | None = None) -> pl.Expr:
    if weight is not None:
        raise FrametuneError(f"The rows have weights, but {name!r} takes none. Give its function a weight argument.")
    return function(*columns)
