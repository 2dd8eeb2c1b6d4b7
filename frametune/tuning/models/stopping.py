"""Early stopping, which each library of boosting asks for in its own way."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from frametune.errors import FrametuneError
from frametune.tuning.models.ensembles import predict_in_stages
from frametune.tuning.models.estimators import is_of, last_step, predict, title
from frametune.tuning.models.shortcut import Estimator, Prediction, Weights

# LightGBM takes any of these as a keyword, and prefers it to n_estimators.
_ROUNDS = {"num_iteration", "num_tree", "num_round"}
_ROUNDS |= {*(f"{name}s" for name in _ROUNDS), "n_iter", "nrounds", "num_boost_round", "max_iter", "n_estimators"}
_PATIENCE = {"early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change"}


class Labelled(NamedTuple):
    inputs: Any
    truth: Any
    weight: Weights


class _LightGbm:
    @staticmethod
    def fix(model: Estimator, rounds: int) -> None:
        model.set_params(**dict.fromkeys(_ROUNDS & model.get_params().keys(), rounds))
        model.set_params(**dict.fromkeys(_PATIENCE & model.get_params().keys(), 0))

    @staticmethod
    def fit(model: Estimator, rows: Labelled, watched: Labelled, patience: int) -> int:
        from lightgbm import early_stopping

        model.set_params(**dict.fromkeys(_PATIENCE & model.get_params().keys(), 0))
        with warnings.catch_warnings():
            # LightGBM 4.7 prefers eval_y, but does not number its labels as it does those that it fits on.
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            given = {"eval_X": watched.inputs, "eval_y": watched.truth}
            model.fit(
                *rows[:2],
                sample_weight=rows.weight,
                **({"eval_set": [watched[:2]]} if has_fit_parameter(model, "eval_set") else given),
                eval_sample_weight=None if watched.weight is None else [watched.weight],
                callbacks=[early_stopping(patience, first_metric_only=True, verbose=False)],
            )
        return int(model.best_iteration_ or model.n_iter_)


class _XgBoost:
    @staticmethod
    def fix(model: Estimator, rounds: int) -> None:
        _XgBoost._with_patience(model, None).set_params(n_estimators=rounds)

    @staticmethod
    def fit(model: Estimator, rows: Labelled, watched: Labelled, patience: int) -> int:
        _XgBoost._with_patience(model, patience).fit(
            *rows[:2],
            sample_weight=rows.weight,
            eval_set=[watched[:2]],
            sample_weight_eval_set=None if watched.weight is None else [watched.weight],
            verbose=False,
        )
        return int(model.best_iteration) + 1

    @staticmethod
    def _with_patience(model: Estimator, patience: int | None) -> Estimator:
        """In place of its own, which may also be a callback."""
        from xgboost.callback import EarlyStopping

        others = [each for each in model.callbacks or [] if not isinstance(each, EarlyStopping)]
        return model.set_params(early_stopping_rounds=patience, callbacks=others or None)


class _Histogram:
    @staticmethod
    def fix(model: Estimator, rounds: int) -> None:
        model.set_params(max_iter=rounds, early_stopping=False)

    @staticmethod
    def fit(model: Estimator, rows: Labelled, watched: Labelled, patience: int) -> int:
        model.set_params(early_stopping=True, n_iter_no_change=patience)
        model.fit(*rows, X_val=watched.inputs, y_val=watched.truth, sample_weight_val=watched.weight)
        return int(np.argmax(model.validation_score_[1:])) + 1


def booster_of(model: Estimator) -> type[_LightGbm | _XgBoost | _Histogram]:
    """How the model stops early, or else an error."""
    booster = last_step(model)
    if all(type(each).__module__.partition(".")[0] in ("sklearn", "imblearn") for each in _pipelines(model)):
        if is_of(booster, "lightgbm", "LGBMModel"):
            return _LightGbm
        if is_of(booster, "xgboost", "XGBModel"):
            return _XgBoost
        if isinstance(booster, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
            return _Histogram
    raise FrametuneError(
        "early_stopping works with LightGBM, XGBoost and scikit-learn's HistGradientBoosting, bare or at the end of "
        f"a Pipeline of scikit-learn or imbalanced-learn, and not with this {title(model)}. Leave it out."
    )


def steps_before(model: Estimator) -> list[Estimator]:
    """Those before the booster, through Pipelines within Pipelines."""
    return [step for pipeline in _pipelines(model) for _, step in pipeline.steps[:-1]]


def predict_at(booster: Estimator, inputs: Any, rounds: int) -> Prediction:
    """Histogram boosting keeps the rounds after its best, where the others leave them out of a prediction."""
    if booster_of(booster) is _Histogram:
        return next(predict_in_stages(booster, inputs, [rounds]))[1]
    return predict(booster, inputs)


def with_rounds(model: Estimator, rounds: int) -> Estimator:
    """The model, changed so that it grows this many rounds on all of its rows."""
    booster_of(model).fix(last_step(model), rounds)
    return model


def _pipelines(model: Estimator) -> Iterator[Pipeline]:
    while isinstance(model, Pipeline):
        yield model
        model = model.steps[-1][1]
