"""Everything needed to fit and score candidates, in a form that can be sent to a worker."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from frametune.errors import FrametuneError
from frametune.linear.features import Floats
from frametune.tuning.models.describe import is_estimator
from frametune.tuning.models.estimators import configured
from frametune.tuning.models.fitter import Fitter, Prepared, preprocessing_key
from frametune.tuning.models.linear_shortcut import LinearShortcut
from frametune.tuning.models.reach import identify
from frametune.tuning.models.shortcut import Fold, Params, Prediction, Rows, Shortcut, Stopping
from frametune.tuning.problem.balance import balanced
from frametune.tuning.problem.resampling import FoldId
from frametune.tuning.problem.scoring import explain
from frametune.tuning.problem.setup import Setup


class Batch(NamedTuple):
    """Candidates that share their work on one fold."""

    at: FoldId
    balance: str | None
    preprocessing: str
    candidates: dict[int, Params]

    @property
    def rows_key(self) -> tuple[FoldId, str, str]:
        """Equal for batches whose last steps are fitted on the same rows."""
        return self.at, self.balance or "", self.preprocessing


class Outcome(NamedTuple):
    candidate: int
    at: FoldId
    seconds: float
    metrics: dict[str, float | None] | None = None
    predictions: tuple[Floats, Floats | None] | None = None
    error: str | None = None
    rounds: int | None = None


Shared: TypeAlias = tuple[str | None, str, str]
"""A balance, a preprocessing, and the parameters that cannot differ within a batch."""
Runner: TypeAlias = Callable[[Sequence[Batch]], Generator[Outcome]]
"""Gives the outcomes of batches as they finish. Closing the generator stops the work."""


class Job:
    """It holds the training rows alone, not the whole table."""

    def __init__(self, setup: Setup, *, save_predictions: bool) -> None:
        dataset, rows = setup.dataset, setup.dataset.resampling.rows
        self.model, self.forms, self.balance, self.seed = setup.model, setup.forms, setup.balance, setup.seed
        self.resampling, self.target, self.scorer = dataset.resampling, setup.target, setup.scorer
        self.training = dataset.training(rows, setup.target.positive_label)
        self.observed = dataset.observed(rows)
        self.others = dataset.take(setup.scorer.other_columns, rows)
        self.save_predictions, self.early_stopping = save_predictions, setup.early_stopping
        self.route: type[Shortcut] = LinearShortcut if LinearShortcut.varies(self.model) else Fitter
        self.threads: int | None = None
        """The most that a model may use, where workers share the cores."""
        self._latest: tuple[tuple[FoldId, str | None], Fold, pl.DataFrame, pl.DataFrame] | None = None

    def batches(self, candidates: Mapping[int, Params], fits: Iterable[tuple[int, FoldId]]) -> list[Batch]:
        """These (candidate, fold) pairs in batches, ordered so that neighbours share their rows."""
        shared: dict[int, Shared] = {}
        groups = defaultdict[tuple[FoldId, Shared], dict[int, Params]](dict)
        for number, at in fits:
            if number not in shared:
                shared[number] = self.shared_work(candidates[number])
            groups[at, shared[number]][number] = _of_model(candidates[number])
        batches = [Batch(at, *work[:2], members) for (at, work), members in groups.items()]
        return sorted(batches, key=lambda batch: batch.rows_key)

    def shared_work(self, candidate: Params) -> Shared:
        """Equal for the candidates that go into one batch."""
        params, model = _of_model(candidate), self.model
        if any(map(is_estimator, params.values())) or "steps" in params:
            model = configured(model, params, seed=self.seed)
        varies = self.route.varies(model)
        fixed = identify({name: value for name, value in params.items() if name not in varies})
        return candidate.get("balance", self.balance), preprocessing_key(self.model, params), fixed

    def prepare(self, batch: Batch) -> Prepared | None:
        """The batch's rows after preprocessing. None if that fails, which `run` will report."""
        assert isinstance(self._shortcut, Fitter)
        try:
            return self._shortcut.prepare(self._fold(batch)[0], next(iter(batch.candidates.values())))
        except Exception:
            return None

    def run(self, batch: Batch, prepared: Prepared | None = None) -> Iterator[Outcome]:
        """An outcome for every candidate of the batch, as each one finishes."""
        waiting = dict(enumerate(batch.candidates))
        candidates, clock = list(batch.candidates.values()), time.perf_counter()
        try:
            fold, observed, others = self._fold(batch)
            if prepared is not None and isinstance(self._shortcut, Fitter):
                self._shortcut.adopt(fold, candidates[0], prepared)
            for position, result in self._shortcut.predict(fold, candidates):
                outcome = Outcome(waiting.pop(position), batch.at, time.perf_counter() - clock)
                yield self._scored(outcome, result, observed, others)
                clock = time.perf_counter()
        except Exception as error:
            yield from failures(waiting.values(), batch.at, error)

    def _scored(
        self, outcome: Outcome, result: Prediction | Exception, observed: pl.DataFrame, others: pl.DataFrame
    ) -> Outcome:
        try:
            if isinstance(result, Exception):
                raise result
            estimate, score = self.target.encode(result)
            # The metrics would leave such rows out, and the candidate would be judged on easier ones.
            if not np.isfinite(estimate).all() or (score is not None and np.isnan(score).any()):
                raise ValueError("The model's predictions hold NaN or infinity.")
            metrics = self.scorer(observed.hstack(self.target.columns(estimate, score)), others)
        except Exception as error:
            return outcome._replace(error=explain(error))
        predictions = (estimate, score) if self.save_predictions else None
        return outcome._replace(metrics=metrics, predictions=predictions, rounds=result.rounds)

    @cached_property
    def _shortcut(self) -> Shortcut:
        if self.route is Fitter:
            return Fitter(self.model, self.training, self.forms, seed=self.seed, threads=self.threads)
        return self.route(self.model, self.training)

    def _fold(self, batch: Batch) -> tuple[Fold, pl.DataFrame, pl.DataFrame]:
        key, latest = (batch.at, batch.balance), self._latest
        if latest is None or latest[0] != key:
            truth, held_out = self.training.truth, self.resampling.held_out(batch.at)
            seed = [self.seed, self.resampling.ids.index(batch.at)]
            rows, stopping = self._less_stopping(batch, self.resampling.fitted_on(batch.at), seed)
            rows, weight = balanced(rows, truth, self.training.weight, batch.balance, seed)
            fold = Fold(
                rows, weight, held_out, batch.balance is None and len(rows) + len(held_out) == len(truth), stopping
            )
            others = self.others[held_out] if self.others.width else self.others
            self._latest = latest = key, fold, self.observed[held_out], others
        return latest[1:]

    def _less_stopping(self, batch: Batch, rows: Rows, seed: list[int]) -> tuple[Rows, Stopping | None]:
        if self.early_stopping is None:
            return rows, None
        truth, weight = self.training.truth, self.training.weight
        is_aside = self.resampling.set_aside(batch.at, rows, seed)
        rows, aside = rows[~is_aside], rows[is_aside]
        if weight is not None:
            aside = aside[weight[aside] > 0]
        if self.target.labels is not None:
            learned = rows if weight is None else rows[weight[rows] > 0]
            aside = aside[np.isin(truth[aside], np.unique(truth[learned]))]
        if not len(rows) or not len(aside):
            raise FrametuneError("Too few rows are left to fit on and to stop by. Leave early_stopping out.")
        # Against the classes as they come, a balanced model would seem to get worse from its first round.
        return rows, Stopping(*balanced(aside, truth, weight, batch.balance and "weight", seed), self.early_stopping)


def _of_model(candidate: Params) -> Params:
    return {name: value for name, value in candidate.items() if name != "balance"}


def failures(candidates: Iterable[int], at: FoldId, error: Exception) -> list[Outcome]:
    return [Outcome(candidate, at, 0.0, error=explain(error)) for candidate in candidates]
