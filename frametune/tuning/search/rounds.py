"""Fits the candidates that a search asks for, and saves each outcome as it arrives."""

import itertools
import math
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, TypeVar

from tqdm import tqdm

from frametune.errors import FrametuneError, warn
from frametune.metrics.catalogue import loss
from frametune.store import HeldOut, RunWriter
from frametune.tuning.models.shortcut import Params
from frametune.tuning.problem.resampling import FoldId
from frametune.tuning.search.base import Round, Search, Trial
from frametune.tuning.search.job import Job, Outcome, Runner
from frametune.tuning.search.workers import enough_for, most_workers, start_workers

Scored = dict[tuple[int, FoldId], float | None]
"""What ranks each (candidate, fold) that needs no more fitting."""
Enrol = Callable[[Sequence[Params]], list[int]]
"""Stores candidates and gives their numbers. One that the run has already keeps its number."""
Item = TypeVar("Item")

_MOST_SHARING = 100
"""So that the clock is read also in a long grid of a linear model."""
# These come as a plain ValueError or TypeError, so only their words tell them apart. A test holds each.
_ADVICE = {
    ("could not convert string", "can't multiply sequence", "contains NaN"): (
        "This model takes no text or missing values as they are. Put an encoder or imputer before it in a "
        "Pipeline, leave those columns out with exclude=, or use ft.LinearReg, ft.LogisticReg or "
        "HistGradientBoosting, which take both."
    ),
    ("window shape cannot be larger",): (
        "HistGradientBoosting says this of a column that has no value in the rows fitted on. "
        "Leave such columns out with exclude=."
    ),
}


def run_search(
    search: Search,
    job: Job,
    writer: RunWriter,
    enrol: Enrol,
    scored: Scored,
    *,
    n_jobs: int | None,
    deadline: float,
    name: str,
) -> tuple[dict[int, Params], list[str]]:
    """The candidates that were started, by number, and the messages of the fits that failed.

    A fit in `scored` is told to the search without being made again. `scored` grows to hold the new ones.
    """
    # The text bar, unlike the widget, needs nothing more in a notebook. Logs get none.
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    with ExitStack() as workers, tqdm(desc=name, unit="fit", leave=False, disable=not watched) as bar:
        loop = _Loop(search, job, writer, enrol, scored, n_jobs, deadline, workers, bar)
        is_whole = loop.run()
    writer.drop(number for number, _ in loop.unscored())
    if not is_whole:
        warn(
            f"The time ran out after {len(loop.candidates):,} candidate(s). With db=, the same call goes on from there."
        )
    return loop.candidates, loop.errors


@dataclass
class _Loop:
    search: Search
    job: Job
    writer: RunWriter
    enrol: Enrol
    scored: Scored
    n_jobs: int | None
    deadline: float
    workers: ExitStack
    bar: Any

    def __post_init__(self) -> None:
        self.candidates: dict[int, Params] = {}
        self.errors: list[str] = []
        self._numbers: dict[Trial, int] = {}
        self._losses = defaultdict[Trial, dict[FoldId, float]](dict)
        self._runner: Runner | None = None
        self._has_gained = False
        """Whether this call has scored a candidate. Until then the time is not up, so every call gets further."""

    def run(self) -> bool:
        """Whether the search came to its end in time."""
        self.search.width = self._enough(len(self.job.resampling.ids))
        while asked := self.search.ask():
            for step in self._steps(asked):
                if self._has_gained and time.monotonic() >= self.deadline:
                    self._finish_leader()
                    return False
                self._fit(step)
            # In the order asked, so that what a search learns does not depend on which worker was quicker.
            for trial, folds in asked.items():
                self.search.tell(trial, {at: self._losses[trial][at] for at in folds})
        return True

    def unscored(self) -> list[tuple[int, FoldId]]:
        every = itertools.product(self.candidates, self.job.resampling.ids)
        return [fit for fit in every if fit not in self.scored]

    def _enough(self, folds: int) -> int:
        return enough_for(most_workers(self.job, self.n_jobs), folds)

    def _steps(self, asked: Round) -> Iterator[Round]:
        """Against the clock, new candidates start a few at a time. Neighbours that share their work count as one."""
        if self.deadline == math.inf or self._numbers.keys() & asked.keys():
            yield asked
            return
        alike = itertools.groupby(asked, lambda trial: self.job.shared_work(trial.params))
        groups = (group for _, trials in alike for group in _chunks(trials, _MOST_SHARING))
        for some in _chunks(groups, self._enough(len(next(iter(asked.values()))))):
            yield {trial: asked[trial] for group in some for trial in group}

    def _finish_leader(self) -> None:
        """A race that is cut short has no winner until one candidate has been scored on every fold."""
        working = {trial: [*found.values()] for trial, found in self._losses.items() if _all_worked(found)}
        for trial in sorted(working, key=lambda trial: (-len(working[trial]), sum(working[trial]))):
            self._fit({trial: self.job.resampling.ids})
            if _all_worked(self._losses[trial]):
                return

    def _fit(self, asked: Round) -> None:
        job, numbers, scored = self.job, self._numbers, self.scored
        if new := [trial for trial in asked if trial not in numbers]:
            numbers |= zip(new, self.enrol([trial.params for trial in new]), strict=True)
            self.candidates |= {numbers[trial]: trial.params for trial in new}
            self.bar.total = self.bar.n + len(self.unscored()) + self._yet_to_start()
            self.bar.refresh()
        fits = [(numbers[trial], at) for trial, folds in asked.items() for at in folds]
        wanted = [fit for fit in fits if fit not in scored]
        if batches := job.batches(self.candidates, wanted):
            with closing(self._started()(batches)) as outcomes:
                for outcome in outcomes:
                    _save(self.writer, job, outcome)
                    scored[outcome.candidate, outcome.at] = (outcome.metrics or {}).get(job.scorer.main)
                    self.errors += [outcome.error] if outcome.error else []
                    self.bar.update()
        fitted = {number for number, _ in wanted}
        for trial, folds in asked.items():
            for at in folds:
                value = scored[numbers[trial], at]
                self._losses[trial][at] = math.nan if value is None else loss(value, job.scorer.entries[0].better)
            self._has_gained |= numbers[trial] in fitted and _all_worked(self._losses[trial])

    def _yet_to_start(self) -> int:
        """The fits of the candidates that the search is expected to ask for."""
        return max(self.search.size - len(self._numbers), 0) * len(self.job.resampling.ids)

    def _started(self) -> Runner:
        if self._runner is None:
            in_sight = len(self.job.batches(self.candidates, self.unscored())) + self._yet_to_start()
            self._runner = self.workers.enter_context(start_workers(self.job, self.n_jobs, in_sight))
        return self._runner


def _all_worked(losses: Mapping[FoldId, float]) -> bool:
    return not any(map(math.isnan, losses.values()))


def _chunks(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    while chunk := list(itertools.islice(items, size)):
        yield chunk


def _save(writer: RunWriter, job: Job, outcome: Outcome) -> None:
    candidate, at, seconds, metrics, predictions, error, rounds = outcome
    held_out = HeldOut(job.resampling.rows[job.resampling.held_out(at)], *predictions) if predictions else None
    writer.add_fit(candidate, *at, seconds=seconds, metrics=metrics, predictions=held_out, error=error, rounds=rounds)


def refuse_if_all_failed(errors: list[str], fits: int) -> None:
    if len(errors) == fits:
        raise FrametuneError(f"Every fit failed ({fits:,} of {fits:,}). {_commonest(errors)}")


def warn_of_failures(errors: list[str], fits: int) -> None:
    if errors:
        warn(
            f"{len(errors):,} of {fits:,} fits failed, so their candidates cannot win; run.failures() lists "
            f"them. {_commonest(errors)}"
        )


def _commonest(errors: list[str]) -> str:
    [(message, _)] = Counter(sorted(errors)).most_common(1)
    advice = [text for signs, text in _ADVICE.items() if any(sign in message for sign in signs)]
    return "\n".join([f"The commonest cause: {message}", *advice])
