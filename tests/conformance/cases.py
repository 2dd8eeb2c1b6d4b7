"""The ways to ask for each metric. A metric is enrolled by being in the catalogue."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tests.conformance.tables import CLASS_SCORES
from tests.inside import CATALOGUE, Entry, Family


@dataclass(frozen=True, eq=False)
class Case:
    metric: str
    truth: str
    prediction: str | Mapping[str, str]
    options: Mapping[str, Any] = field(default_factory=dict)
    weight: str | None = None

    @property
    def family(self) -> Family:
        return CATALOGUE[self.metric].family

    @property
    def per_class(self) -> bool:
        return not isinstance(self.prediction, str)

    @property
    def arguments(self) -> list[Any]:
        """A metric of the truth alone has that as its prediction too, for the calls that need one."""
        return [self.truth] if self.family is Family.TRUTH else [self.truth, self.prediction]

    @property
    def takes_any_numbers(self) -> bool:
        return not (self.family is Family.PROBABILITY or self.metric == "rmsle" or self.options.get("power"))

    def __str__(self) -> str:
        options = [f"{name}={value}" for name, value in self.options.items()]
        prediction = "scores" if self.per_class else self.prediction
        return f"{self.metric}({', '.join([self.truth, prediction, *options])}, weight={self.weight})"


_OPTIONS = {
    "mase": [{"time": "day"}, {"time": "day", "period": 3}, {"naive_mae": 2.5}],
    "huber_loss": [{}, {"delta": 3}],
    "pseudo_huber_loss": [{}, {"delta": 0.25}],
    "pinball_loss": [{}, {"quantile": 0.9}],
    "tweedie_deviance": [{}, *({"power": power} for power in (-1, 1, 1.5, 2, 3))],
    "f_beta": [{"beta": 2}],
    "calibration_error": [{}, {"bins": 3}, {"binning": "quantile"}, {"bins": 7, "binning": "quantile"}],
}


def _tasks(entry: Entry) -> Iterator[tuple[str, str | Mapping[str, str], dict[str, Any]]]:
    if entry.family is Family.REGRESSION:
        yield "amount", "forecast", {}
    elif entry.family is Family.TRUTH:
        yield "event", "event", {}
        yield "tier", "tier", {"positive": "b"}
    elif entry.family is Family.LABELS:
        yield "event", "flag", {}
        yield "event", "score", {"threshold": 0.7}
        if entry.averages:
            yield from (("tier", "guess", {"average": average}) for average in ("macro", "weighted", "micro"))
        else:
            yield "tier", "guess", {}
        # Choosing classes is the kernel's work, which one metric of each kind shows.
        if entry.name in ("f1", "accuracy"):
            yield "tier", "guess", {"positive": "b"}
        if entry.name in ("f1", "specificity"):
            yield "tier", "guess", {"average": "macro", "labels": ["c", "a"]}
            yield "event", "flag", {"average": "macro"}
    else:
        yield "event", "score", {}
        if entry.name == "roc_auc":
            yield from (("event", "score", {"max_fpr": rate}) for rate in (0.05, 0.5, 1))
            yield "tier", CLASS_SCORES, {"max_fpr": 0.3}
        if entry.name in ("roc_auc", "brier"):
            yield "tier", "p_b", {"positive": "b"}
        if entry.name != "calibration_error":
            yield "tier", CLASS_SCORES, {}
        if entry.family is Family.RANKING:
            yield "tier", CLASS_SCORES, {"average": "weighted"}
        if entry.name == "roc_auc":
            yield "tier", CLASS_SCORES, {"average": "hand_till"}


CASES = {
    name: [
        Case(name, truth, prediction, task | options, weight)
        for truth, prediction, task in _tasks(entry)
        for options in _OPTIONS.get(name, [{}])
        for weight in (None, "weight")
    ]
    for name, entry in CATALOGUE.items()
}
"""By metric. The first two of each are its simplest form, without and with weights."""
