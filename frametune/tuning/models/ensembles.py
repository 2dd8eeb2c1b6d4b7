"""Reads the predictions of smaller ensembles off the largest one."""

import copy
from collections.abc import Collection, Iterator
from typing import Any

from sklearn import ensemble
from sklearn.base import is_classifier

from frametune.tuning.models.estimators import predict
from frametune.tuning.models.shortcut import Estimator, Prediction

# Exact types: a subclass may fit or predict in its own way. Members are seeded in order, whatever their number.
_SLICED = {
    ensemble.AdaBoostClassifier,
    ensemble.AdaBoostRegressor,
    ensemble.BaggingClassifier,
    ensemble.BaggingRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
}
_STAGED = {
    ensemble.GradientBoostingClassifier: "n_estimators",
    ensemble.GradientBoostingRegressor: "n_estimators",
    ensemble.HistGradientBoostingClassifier: "max_iter",
    ensemble.HistGradientBoostingRegressor: "max_iter",
}


def size_parameter(model: Estimator) -> str | None:
    """The parameter that counts the members, if the first n of them are the ensemble of size n."""
    return "n_estimators" if type(model) in _SLICED else _STAGED.get(type(model))


def predict_at_sizes(largest: Estimator, inputs: Any, sizes: Collection[int]) -> Iterator[tuple[int, Prediction]]:
    if type(largest) in _STAGED:
        yield from predict_in_stages(largest, inputs, sizes)
        return
    for size in sorted(set(sizes)):
        smaller = copy.copy(largest)
        smaller.n_estimators, smaller.estimators_ = size, largest.estimators_[:size]
        if hasattr(largest, "estimator_weights_"):
            smaller.estimator_weights_ = largest.estimator_weights_[:size]
        yield size, predict(smaller, inputs)


def predict_in_stages(largest: Estimator, inputs: Any, sizes: Collection[int]) -> Iterator[tuple[int, Prediction]]:
    wanted = set(sizes)
    if is_classifier(largest):
        scored = zip(largest.staged_predict(inputs), largest.staged_predict_proba(inputs), strict=True)
        stages = (Prediction(labels, scores, largest.classes_) for labels, scores in scored)
    else:
        stages = (Prediction(estimate.copy()) for estimate in largest.staged_predict(inputs))
    for size, stage in enumerate(stages, 1):
        if size in wanted:
            wanted.remove(size)
            yield size, stage
    # Boosting stopped early, where each of the larger ensembles would have stopped too.
    for size in wanted:
        yield size, stage
