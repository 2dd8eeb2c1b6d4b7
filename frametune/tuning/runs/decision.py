"""A final model's calibration and threshold, learned from its candidate's out-of-fold predictions."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from frametune.errors import FrametuneError, unknown
from frametune.evaluation import Calibration, best_threshold, calibrate
from frametune.tuning.models.shortcut import Prediction
from frametune.tuning.problem.setup import Setup
from frametune.tuning.problem.target import Target

Method: TypeAlias = Literal["isotonic", "sigmoid"] | None
Threshold: TypeAlias = float | Mapping[str, Any] | None

_OPTIONS = ("maximize", "costs", "top", "at_least", "at_most")
_EVENT, _SCORE = "_ft_event", "_ft_score"


def learn_decision(
    setup: Setup, out_of_fold: Callable[[], pl.DataFrame], method: Method, threshold: Threshold
) -> tuple[Calibration | None, float | None]:
    """The threshold is on the calibrated scale. A calibration alone cuts at 0.5, since the model's own cut is off."""
    if method is None and threshold is None:
        return None, None
    _check(setup.target, method, threshold)
    if method is None and isinstance(threshold, Real):
        return None, float(threshold)

    dataset, predictions, calibration = setup.dataset, out_of_fold(), None
    rows = dataset.data[predictions["row"]].with_columns(
        (predictions["truth"] == setup.target.positive_label).alias(_EVENT), predictions["score"].alias(_SCORE)
    )
    if method is not None:
        calibration = calibrate(rows, _EVENT, _SCORE, method=method, weight=dataset.weight)
        rows = rows.with_columns(calibration.expr(_SCORE).alias(_SCORE))
    if not isinstance(threshold, Mapping):
        return calibration, 0.5 if threshold is None else float(threshold)
    cut = best_threshold(rows, _EVENT, _SCORE, weight=dataset.weight, **threshold)["threshold"].item()
    if cut is None:
        raise FrametuneError(f"No threshold meets {dict(threshold)} on the out-of-fold predictions. Ask for less.")
    return calibration, cut


def _check(target: Target, method: Method, threshold: Threshold) -> None:
    if target.kind != "binary" or target.scores is None:
        lacks = {"regression": "is a regressor", "multiclass": "has no positive label: give tune a positive="}
        raise FrametuneError(
            "calibrate and threshold need the score of one label against the rest, and the model "
            f"{lacks.get(target.kind, 'gives no scores')}."
        )
    if method not in (None, "isotonic", "sigmoid"):
        raise unknown("calibration", method, ["isotonic", "sigmoid"])
    if isinstance(threshold, Mapping):
        for option in threshold.keys() - set(_OPTIONS):
            raise unknown("threshold option", option, _OPTIONS)
    elif threshold is not None:
        if isinstance(threshold, bool) or not isinstance(threshold, Real) or math.isnan(threshold):
            raise FrametuneError(
                f"threshold is {threshold!r}. Give a number, or options of best_threshold: {{'maximize': 'f1'}}."
            )
        if (method or target.scores == "probability") and not 0 <= float(threshold) <= 1:
            raise FrametuneError(f"threshold is {threshold!r}, and the scores are probabilities. Give 0 to 1.")


def decided(target: Target, prediction: Prediction, calibration: Calibration | None, threshold: float) -> pl.DataFrame:
    """`estimate` and `score`. A row that is not flagged gets the likeliest of the other labels."""
    _, score = target.encode(prediction)
    assert score is not None
    assert prediction.scores is not None
    assert prediction.classes is not None
    if calibration is not None:
        score = pl.DataFrame({_SCORE: score}).select(calibration.expr(_SCORE)).to_series().to_numpy()
    places = target.numbers(prediction.classes)
    is_other = places != target.positive
    choice = prediction.scores[:, is_other].argmax(axis=1) if is_other.sum() > 1 else 0
    estimate = np.full(len(score), places[is_other][choice])
    estimate[score >= threshold] = target.positive
    return target.columns(estimate, score)
