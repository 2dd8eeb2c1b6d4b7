"""A run's model, table and settings, checked against one another before anything is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from frametune.errors import AdviceWarning, FrametuneError, listing, unknown, warn
from frametune.metrics.catalogue import Family, Metrics, resolve
from frametune.metrics.defaults import usual
from frametune.tuning.models.estimators import score_method
from frametune.tuning.models.inputs import Form
from frametune.tuning.models.shortcut import Estimator
from frametune.tuning.problem.dataset import Dataset
from frametune.tuning.problem.resampling import in_split
from frametune.tuning.problem.scoring import Scorer
from frametune.tuning.problem.target import Scores, Target


@dataclass(frozen=True)
class Setup:
    model: Estimator
    forms: Sequence[Form]
    dataset: Dataset
    target: Target
    scorer: Scorer
    balance: str | None
    seed: int
    early_stopping: int | None


def read_target(dataset: Dataset, kinds: Sequence[Estimator], positive: object) -> Target:
    if not dataset.classification:
        if positive is not None:
            raise FrametuneError("positive is for classifiers, and the model is a regressor. Leave it out.")
        return Target(dataset.truth)
    methods = {score_method(model) for model in kinds}
    scores: Scores = None if None in methods else "probability" if methods == {"predict_proba"} else "decision"
    seen = (in_split(dataset.data, "train") | in_split(dataset.data, "validation")) & dataset.complete
    return Target.of_labels(dataset.truth, dataset.truths(np.flatnonzero(seen)), positive, scores)


def make_scorer(dataset: Dataset, target: Target, metrics: Metrics | None, balances: set[str | None]) -> Scorer:
    balancing = balances != {None}
    suits = {Family.RANKING: target.scores, Family.PROBABILITY: target.scores == "probability" and not balancing}
    entries = usual(target.kind, without=[f for f in suits if not suits[f]]) if metrics is None else resolve(metrics)
    scorer = Scorer(target, entries, weighted=dataset.weight is not None)
    for name in scorer.other_columns:
        if name not in dataset.data.columns:
            raise unknown("column", name, dataset.data.columns)
    if scorer.entries[0].better is None:
        raise FrametuneError(
            f"{scorer.entries[0].name} is neither better high nor better low, so it cannot choose a candidate. "
            "Put another metric first."
        )
    if balancing:
        warn_of_inflated_probabilities(scorer)
    return scorer


def warn_of_inflated_probabilities(scorer: Scorer) -> None:
    if calibrated := [entry.name for entry in scorer.entries if entry.family is Family.PROBABILITY]:
        warn(
            f"balance inflates the probabilities of rare classes, so {listing(calibrated)} will count against "
            "it. Compare on 'roc_auc' or 'average_precision', and mend the final model's probabilities with "
            "fit_best(calibrate='isotonic'). Or leave balance out, and move the threshold with threshold=.",
            AdviceWarning,
        )


def check_folds_have_classes(setup: Setup) -> None:
    """A ranking metric is undefined on one class, and then no candidate could be scored on every fold."""
    ranking = [entry.name for entry in setup.scorer.entries if entry.family is Family.RANKING]
    if not ranking:
        return
    resampling, target = setup.dataset.resampling, setup.target
    observed = setup.dataset.observed(resampling.rows)
    classes = observed["truth"] if target.positive is None else observed["truth"] == target.positive_label
    counted = observed["weight"] > 0 if "weight" in observed.columns else np.ones(len(classes), bool)
    for repeat, folds in resampling.labels.items():
        rows = pl.DataFrame({"fold": folds, "class": classes}).filter(counted)
        counts = dict(rows.group_by("fold").agg(pl.col("class").n_unique()).iter_rows())
        for at in resampling.ids:
            if at.repeat == repeat and counts.get(at.fold, 0) < 2:
                raise FrametuneError(
                    f"The held-out rows of fold {at.fold}{f' of repeat {repeat}' * (len(resampling.labels) > 1)} "
                    f"hold one class of {target.truth!r}, so {ranking[0]} is undefined there. "
                    f"Make the folds with strata={target.truth!r}, or make fewer of them."
                )
