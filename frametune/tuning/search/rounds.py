"""Fits the candidates that a search asks for, and saves each outcome as it arrives."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from tqdm import tqdm

from frametune.errors import FrametuneError, warn
from frametune.metrics.catalogue import loss
from frametune.store import HeldOut, RunWriter
from frametune.tuning.models.shortcut import Params
from frametune.tuning.problem.resampling import FoldId
from frametune.tuning.search.job import Job, Outcome
from frametune.tuning.search.searches import Search, Trial
from frametune.tuning.search.workers import start_workers

Scored = dict[tuple[int, FoldId], float | None]
"""What ranks each (candidate, fold) that needs no more fitting."""
Enrol = Callable[[Sequence[Params]], list[int]]
"""Stores candidates and gives their numbers. One that the run has already keeps its number."""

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
    search: Search, job: Job, writer: RunWriter, enrol: Enrol, scored: Scored, *, n_jobs: int | None, name: str
) -> tuple[dict[int, Params], list[str]]:
    """The candidates that were asked for, by number, and the messages of the fits that failed.

    A fit in `scored` is told to the search without being made again. `scored` grows to hold the new ones.
    """
    numbers: dict[Trial, int] = {}
    candidates: dict[int, Params] = {}
    errors, run = [], None

    def unscored() -> list[tuple[int, FoldId]]:
        return [(number, at) for number in candidates for at in job.resampling.ids if (number, at) not in scored]

    def loss_of(trial: Trial, at: FoldId) -> float:
        value = scored[numbers[trial], at]
        return math.nan if value is None else loss(value, job.scorer.entries[0].better)

    # The text bar, unlike the widget, needs nothing more in a notebook. Logs get none.
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    with ExitStack() as workers, tqdm(desc=name, unit="fit", leave=False, disable=not watched) as bar:
        while asked := search.ask():
            if new := [trial for trial in asked if trial not in numbers]:
                numbers |= zip(new, enrol([trial.params for trial in new]), strict=True)
                candidates |= {numbers[trial]: trial.params for trial in new}
                bar.total = bar.n + len(unscored())
                bar.refresh()
            fits = [(numbers[trial], at) for trial, folds in asked.items() for at in folds]
            if batches := job.batches(candidates, (fit for fit in fits if fit not in scored)):
                run = run or workers.enter_context(start_workers(job, n_jobs, len(job.batches(candidates, unscored()))))
                with closing(run(batches)) as outcomes:
                    for outcome in outcomes:
                        _save(writer, job, outcome)
                        scored[outcome.candidate, outcome.at] = (outcome.metrics or {}).get(job.scorer.main)
                        errors += [outcome.error] if outcome.error else []
                        bar.update()
            # In the order asked, so that what a search learns does not depend on which worker was quicker.
            for trial, folds in asked.items():
                search.tell(trial, {at: loss_of(trial, at) for at in folds})
    writer.drop(number for number, _ in unscored())
    return candidates, errors


def _save(writer: RunWriter, job: Job, outcome: Outcome) -> None:
    candidate, at, seconds, metrics, predictions, error = outcome
    held_out = HeldOut(job.resampling.rows[job.resampling.held_out(at)], *predictions) if predictions else None
    writer.add_fit(candidate, *at, seconds=seconds, metrics=metrics, predictions=held_out, error=error)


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
