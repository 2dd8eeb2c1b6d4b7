"""Optuna's TPE as a search. Its study lives in memory, and is filled again from the results file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from frametune.errors import FrametuneError
from frametune.tuning.models.describe import Described, describe, described, plain, restore
from frametune.tuning.models.shortcut import Params
from frametune.tuning.problem.resampling import FoldId
from frametune.tuning.search.base import DRAWS, Round, Search, Trial
from frametune.tuning.search.candidates import Grid, expand, grid_parts

_AT_RANDOM = 10
"""The candidates that are drawn before any is proposed."""
_ATTEMPTS = 10
"""To propose a candidate that has not been tried."""
_EDGE = 1e-9
"""Keeps a quantile finite."""


class _Quantiles:
    """A SciPy distribution is searched by quantile, so `loguniform` is on a log scale and `norm` keeps its shape."""

    def __init__(self, distribution: Any) -> None:
        self._distribution = distribution
        self._is_whole = hasattr(distribution, "pmf")

    def suggest(self, trial: Any, name: str) -> Any:
        value = plain(self._distribution.ppf(trial.suggest_float(name, _EDGE, 1 - _EDGE)))
        return int(value) if self._is_whole else value

    def place(self, text: str) -> float | None:
        value, (low, high) = restore(text), self._distribution.support()
        if type(value) is not (int if self._is_whole else float) or not low <= value <= high:
            return None
        share = self._distribution.cdf(value) - (self._distribution.pmf(value) / 2 if self._is_whole else 0)
        return float(np.clip(share, _EDGE, 1 - _EDGE))


class _Choices:
    """Numbers are searched in their order, and other values as unrelated choices."""

    def __init__(self, values: Sequence[Any]) -> None:
        is_range, self._is_ordered = isinstance(values, range), _are_numbers(values)
        self._values = sorted(values) if self._is_ordered and not is_range else values
        self._places = {} if is_range else {describe(value): at for at, value in enumerate(self._values)}

    def suggest(self, trial: Any, name: str) -> Any:
        size = len(self._values)
        at = trial.suggest_int(name, 0, size - 1) if self._is_ordered else trial.suggest_categorical(name, range(size))
        return self._values[at]

    def place(self, text: str) -> int | None:
        if isinstance(self._values, range) and type(value := restore(text)) is int and value in self._values:
            return self._values.index(value)
        return self._places.get(text)


class BayesSearch(Search):
    def __init__(self, grid: Grid, n_candidates: int | None, seed: int) -> None:
        try:
            import optuna
        except ImportError as error:
            raise FrametuneError("search='bayes' needs Optuna. Install it: pip install 'frametune[bayes]'.") from error
        parts = [{name: _with_quantiles(values, seed) for name, values in part.items()} for part in grid_parts(grid)]
        self._most = DRAWS if n_candidates is None else n_candidates
        super().__init__(parts, self._most, seed)
        self._drawn = self.candidates
        self.candidates = [*self._drawn, *(each for part in parts for each in _of_every_kind(part, seed))]
        self._optuna, self._seed = optuna, seed
        self._parts = [
            {name: _Quantiles(values) if hasattr(values, "ppf") else _Choices(values) for name, values in part.items()}
            for part in parts
        ]
        level = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        optuna.logging.set_verbosity(level)
        self._tried: set[str] = set()
        self._running: dict[Trial, Any] = {}

    def ask(self) -> Round:
        if not self._tried:
            for texts in self.stored:
                self._enter(texts)
        drawn = _AT_RANDOM - len(self._tried)
        # What the file holds is told before anything is proposed.
        for _ in range(drawn if drawn > 0 else 0 if self._running else self.width):
            offers = self._drawn if drawn > 0 else self._proposals()
            if len(self._tried) >= self._most or not any(self._enter(described(each)) for each in offers):
                break
        return dict.fromkeys(self._running, self.folds)

    def tell(self, trial: Trial, losses: Mapping[FoldId, float]) -> None:
        mean = sum(losses.values()) / len(losses)
        # Optuna would pass over a failed trial, and try its neighbours.
        self._study.tell(self._running.pop(trial), math.inf if math.isnan(mean) else mean)

    def _proposals(self) -> Iterator[Params]:
        """Each depends on the seed and on the results so far alone, so a continued run proposes the same."""
        for attempt in range(_ATTEMPTS):
            seed = int(np.random.SeedSequence([self._seed, len(self._tried), attempt]).generate_state(1)[0])
            self._study.sampler = self._optuna.samplers.TPESampler(seed=seed, n_startup_trials=_AT_RANDOM)
            trial = self._study.ask()
            params = self._suggest(trial)
            # It is entered again from its values, as it would be from the file.
            self._study.tell(trial, state=self._optuna.trial.TrialState.FAIL)
            yield params
        yield from self._drawn

    def _suggest(self, trial: Any) -> Params:
        at = trial.suggest_categorical("part", range(len(self._parts)))
        return {name: axis.suggest(trial, f"{at} {name}") for name, axis in self._parts[at].items()}

    def _enter(self, texts: Described) -> bool:
        """Starts a trial of a candidate, unless it has been tried or lies outside the grid."""
        for at, part in enumerate(self._parts):
            if part.keys() != texts.keys() or describe(texts) in self._tried:
                continue
            point = {f"{at} {name}": axis.place(texts[name]) for name, axis in part.items()}
            if None not in point.values():
                self._study.enqueue_trial({"part": at, **point})
                found = self._suggest(trial := self._study.ask())
                # A quantile gives its value back only to within rounding.
                exact = {name: restore(texts[name]) for name in part if isinstance(part[name], _Quantiles)}
                self._running[Trial({**found, **exact})] = trial
                self._tried.add(describe(texts))
                return True
        return False


def _are_numbers(values: Any) -> bool:
    return hasattr(values, "ppf") or isinstance(values, range) or all(type(plain(x)) in (int, float) for x in values)


def _of_every_kind(part: Params, seed: int) -> Iterator[Params]:
    """A candidate for each value that is no number, since the draws may miss one that is proposed later."""
    [first] = expand(part, 1, seed)
    for name, values in part.items():
        yield from ({**first, name: value} for value in (() if _are_numbers(values) else values))


def _with_quantiles(values: Any, seed: int) -> Any:
    """What can only be drawn from, or is made of listed values, is searched among some of its draws."""
    is_listed = hasattr(getattr(values, "dist", values), "xk")
    if not hasattr(values, "rvs") or (hasattr(values, "ppf") and not is_listed):
        return values
    random = np.random.RandomState(seed)
    return list({describe(value): value for value in (values.rvs(random_state=random) for _ in range(1000))}.values())
