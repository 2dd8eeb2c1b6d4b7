"""Fits the candidates that a search asks for, and saves each outcome as it arrives."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing

import numpy as np

from frametune.errors import FrametuneError, warn
from frametune.metrics.catalogue import loss
from frametune.store import HeldOut, RunWriter
from frametune.tuning.models.shortcut import Params
from frametune.tuning.problem.resampling import FoldId
from frametune.tuning.search.job import Job, Outcome
from frametune.tuning.search.progress import progress_bar
from frametune.tuning.search.racing import next_round
from frametune.tuning.search.workers import start_workers

Scored = dict[tuple[int, FoldId], float | None]
"""What ranks each (candidate, fold) that needs no more fitting."""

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
    job: Job,
    writer: RunWriter,
    candidates: Mapping[int, Params],
    scored: Scored,
    *,
    race: bool,
    n_jobs: int | None,
    name: str,
) -> list[str]:
    """The messages of the fits that failed. `scored` grows to hold every fit that was made."""
    folds, main, errors = job.resampling.ids, job.scorer.main, []
    missing = [(number, at) for number in candidates for at in folds if (number, at) not in scored]
    batches = job.batches(candidates, missing)
    rounds = (job.batches(candidates, fits) for fits in _race(job, candidates, scored)) if race else iter([batches])

    with start_workers(job, n_jobs, len(batches)) as run, progress_bar(name, len(missing)) as bar:
        for some in rounds:
            with closing(run(some)) as outcomes:
                for outcome in outcomes:
                    _save(writer, job, outcome)
                    scored[outcome.candidate, outcome.at] = outcome.metrics[main] if outcome.metrics else None
                    errors += [outcome.error] if outcome.error else []
                    bar.update()
    writer.drop(number for number in candidates if any((number, at) not in scored for at in folds))
    return errors


def _race(job: Job, candidates: Mapping[int, Params], scored: Scored) -> Iterator[list[tuple[int, FoldId]]]:
    numbers, folds, better = list(candidates), job.resampling.ids, job.scorer.entries[0].better
    while True:
        values = np.array([[scored.get((number, at)) for at in folds] for number in numbers], np.float64)
        fitted = np.array([[(number, at) in scored for at in folds] for number in numbers])
        if not (fits := next_round(loss(values, better), fitted)):
            return
        yield [(numbers[candidate], folds[fold]) for candidate, fold in fits]


def _save(writer: RunWriter, job: Job, outcome: Outcome) -> None:
    predictions = None
    if outcome.predictions is not None:
        predictions = HeldOut(job.resampling.rows[job.resampling.held_out(outcome.at)], *outcome.predictions)
    writer.add_fit(
        outcome.candidate,
        *outcome.at,
        seconds=outcome.seconds,
        metrics=outcome.metrics,
        predictions=predictions,
        error=outcome.error,
    )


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
