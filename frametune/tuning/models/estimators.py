"""Setting up, fitting and asking any scikit-learn estimator."""

import difflib
import inspect
import itertools
import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble, get_config
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from frametune.errors import FrametuneError, unknown
from frametune.tuning.models.describe import describe, is_estimator, plain
from frametune.tuning.models.shortcut import Estimator, Params, Prediction, Weights

# For these, `predict` would repeat the work of the scores. Others may have a threshold of their own.
_PREDICT_THE_LIKELIEST = {
    DecisionTreeClassifier,
    GaussianNB,
    KNeighborsClassifier,
    MLPClassifier,
    ensemble.BaggingClassifier,
    ensemble.ExtraTreesClassifier,
    ensemble.GradientBoostingClassifier,
    ensemble.HistGradientBoostingClassifier,
    ensemble.RandomForestClassifier,
}
# These label by the log odds, which may differ where the probabilities round to a tie.
_LABEL_BY_LOG_ODDS = {ensemble.GradientBoostingClassifier, ensemble.HistGradientBoostingClassifier}
_UNSUPERVISED = {"clusterer", "density_estimator", "outlier_detector"}
_AS_ALIKE_AS_A_TYPO = 0.83


def configured(model: Estimator, params: Params, *, seed: int, threads: int | None = None) -> Estimator:
    """An unfitted copy with these parameters, seeded, and using at most `threads` of its own."""
    model = _with_params(model, params)
    overrides = _seeds(model, seed)
    settings = model.get_params() if threads else {}
    for path, value in settings.items():
        owner, _, name = path.rpartition("__")
        if name == "n_jobs" and threads:
            # To LightGBM, None means every core, whatever limit OpenMP has.
            wanted = -1 if value is None and is_of(settings.get(owner, model), "lightgbm", "LGBMModel") else value
            overrides |= {path: threads} if isinstance(wanted, int) and not 0 < wanted <= threads else {}
    return model.set_params(**overrides)


def is_of(model: Estimator, library: str, kind: str) -> bool:
    """Without importing the library, which has made no model unless it is imported already."""
    return isinstance(model, getattr(sys.modules.get(library), kind, ()))


def has_like_members(model: Estimator, params: Params, *, seed: int) -> bool:
    """Whether `configured` gives some part of this unseeded model another seed than `seed` itself."""
    return any(each != seed for each in _seeds(_with_params(model, params), seed).values())


def _with_params(model: Estimator, params: Params) -> Estimator:
    return clone(model).set_params(**clone(dict(params), safe=False))


def _seeds(model: Estimator, seed: int) -> dict[str, int]:
    """A value for each unset `random_state`: `seed`, or one derived from it where a like member has that."""
    params = model.get_params()
    alike: dict[tuple[str, type], list[str]] = {}
    for path in params:
        owner, _, name = path.rpartition("__")
        if name == "random_state":
            # Candidates share a Pipeline's early steps, so the seeds of a step must not depend on the others.
            step = path.partition("__")[0] if isinstance(model, Pipeline) else ""
            alike.setdefault((step, type(params.get(owner, model))), []).append(path)
    seeds: dict[str, int] = {}
    for paths in alike.values():
        taken = [params[path] for path in paths]
        # Halved, since some libraries hold a seed in a signed 32-bit integer.
        derived = (int(np.random.SeedSequence([seed, n]).generate_state(1)[0]) // 2 for n in itertools.count(1))
        free = (each for each in itertools.chain([seed], derived) if each not in taken)
        seeds |= {path: next(free) for path in paths if params[path] is None}
    return seeds


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the global generators for a while. Shuffled inner folds, as in TargetEncoder, draw from them."""
    of_numpy, of_python = np.random.get_state(legacy=False), random.getstate()
    np.random.seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(of_numpy)
        random.setstate(of_python)


def kind_of(params: Params) -> str:
    """Equal for candidates that differ only in numbers."""
    return describe({name: 0 if type(plain(value)) in (int, float) else value for name, value in params.items()})


def variants(model: Estimator, candidates: Iterable[Params], *, seed: int) -> list[Estimator]:
    """One configured model for each kind of candidate."""
    _check_is_model(model)
    kinds = {kind_of(params): params for params in candidates}
    models = []
    for params in kinds.values():
        steps = {name: value for name, value in params.items() if is_estimator(value) or name == "steps"}
        try:
            _check_names(model, steps)
            _check_names(configured(model, steps, seed=seed), params)
            models.append(configured(model, params, seed=seed))
        except FrametuneError:
            raise
        except (AttributeError, TypeError, ValueError) as error:
            raise FrametuneError(
                f"The model cannot take the candidate {describe(params)}: {error}\nA step is an object, as in "
                "Ridge(). Where steps differ in their parameters, give the grid as a list with a dict for each."
            ) from error
    for each in models:
        # Asked of the class, since some have `predict` only once they are fitted.
        if not hasattr(type(last_step(each)), "predict") or get_tags(each).estimator_type in _UNSUPERVISED:
            raise FrametuneError(
                f"{title(each)} cannot predict a truth. Give a regressor, a classifier or a Pipeline that ends in one."
            )
    if len({is_classifier(each) for each in models}) > 1:
        raise FrametuneError("The grid mixes classifiers and regressors. Tune each kind in a run of its own.")
    return models


def _check_is_model(model: Estimator) -> None:
    if not (is_estimator(model) and hasattr(model, "fit")):
        hint = f" Call it, as in {model.__name__}()." if isinstance(model, type) else ""
        found = "a class" if hint else f"a {type(model).__name__}"
        raise FrametuneError(
            f"model is {found}, and must be a scikit-learn estimator or Pipeline, such as ft.LinearReg().{hint}"
        )
    if isinstance(model, Pipeline) and not model.steps:
        raise FrametuneError("The Pipeline has no steps. End it in a regressor or a classifier.")
    for name, step in model.steps if isinstance(model, Pipeline) else []:
        if isinstance(step, type):
            raise FrametuneError(f"The step {name!r} is a class. Call it, as in {step.__name__}().")
    try:
        get_tags(clone(model))
    except (AttributeError, RuntimeError, TypeError) as error:
        raise FrametuneError(
            f"{type(model).__name__} does not follow scikit-learn's conventions. Derive it from RegressorMixin or "
            f"ClassifierMixin and BaseEstimator, and keep each argument of __init__ as it is, under its name. {error}"
        ) from error


def _check_names(model: Estimator, params: Params) -> None:
    known = model.get_params()
    for name in params:
        if name in known or any(name.startswith(f"{outer}__") and is_estimator(params[outer]) for outer in params):
            continue
        if nested := [path for path in known if path.endswith(f"__{name}")]:
            raise FrametuneError(f"The parameter {name!r} belongs to a part of the model. Call it {nested[-1]!r}.")
        path, _, keyword = name.rpartition("__")
        owner = known.get(path) if path else model
        if not (is_estimator(owner) and _takes_keyword(owner, keyword)):
            raise unknown(f"{type(model).__name__} parameter", name, known)


def _takes_keyword(model: Estimator, keyword: str) -> bool:
    """Whether `__init__` takes it. One that takes any keyword would swallow a misspelling, so that is refused."""
    initialisers = [vars(kind)["__init__"] for kind in type(model).__mro__ if "__init__" in vars(kind)]
    own, *inherited = (inspect.signature(each).parameters for each in initialisers)
    if not any(each.kind is each.VAR_KEYWORD for each in own.values()):
        return keyword in own
    declared = {name for parameters in (own, *inherited) for name in parameters}
    close = difflib.get_close_matches(keyword, declared, 1, _AS_ALIKE_AS_A_TYPO)
    if close and keyword not in declared:
        kind = type(model).__name__
        raise FrametuneError(
            f"{kind} declares no parameter {keyword!r}. Did you mean {close[0]!r}? "
            f"If it is meant as it is, set it on the model too, as in {kind}({keyword}=...)."
        )
    return True


def parts(value: Any) -> Iterator[Any]:
    """The value and every setting inside it."""
    yield value
    if is_estimator(value):
        value = list(value.get_params(deep=False).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from parts(item)


def last_step(model: Estimator) -> Estimator:
    return last_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def title(model: Estimator) -> str:
    return type(last_step(model)).__name__


def weight_keyword(model: Estimator) -> str:
    """The argument of `fit` that takes case weights to the step that predicts."""
    if get_config()["enable_metadata_routing"] or has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    if isinstance(model, Pipeline):
        name, step = model.steps[-1]
        return f"{name}__{weight_keyword(step)}"
    if any(each.kind is each.VAR_KEYWORD for each in inspect.signature(model.fit).parameters.values()):
        inner = getattr(model, "regressor" if isinstance(model, TransformedTargetRegressor) else "estimator", None)
        return "sample_weight" if inner is None else weight_keyword(inner)
    raise FrametuneError(
        f"{type(model).__name__} cannot be fitted with weights. Choose a model whose fit takes sample_weight, "
        "or do without weight= and balance='weight' (balance='under' and 'over' work with any classifier)."
    )


def fit(model: Estimator, inputs: Any, truth: NDArray[Any], weight: Weights, *, seed: int) -> Estimator:
    with seeded(seed):
        model.fit(inputs, truth, **({} if weight is None else {weight_keyword(model): weight}))
    return model


def score_method(model: Estimator) -> str | None:
    """The method that gives a classifier's scores, one for each class."""
    if not is_classifier(model):
        return None
    # Stacking ends in a logistic regression by default, which shows only once it is fitted.
    if hasattr(model, "predict_proba") or getattr(last_step(model), "final_estimator", ...) is None:
        return "predict_proba"
    by_pairs = getattr(last_step(model), "decision_function_shape", None) == "ovo"
    return "decision_function" if hasattr(model, "decision_function") and not by_pairs else None


def predict(model: Estimator, inputs: Any) -> Prediction:
    method = score_method(model)
    if method is None:
        return Prediction(np.ravel(model.predict(inputs)))
    scores, classes = np.asarray(getattr(model, method)(inputs)), np.asarray(model.classes_)
    if _predicts_the_likeliest(model, scores):
        estimate = classes[scores.argmax(axis=1)]
    elif type(model) in (SVC, NuSVC) and scores.ndim == 1:
        estimate = classes[(scores >= 0).astype(np.intp)]
    else:
        estimate = np.ravel(model.predict(inputs))
    return Prediction(estimate, scores, classes)


def _predicts_the_likeliest(model: Estimator, scores: Any) -> bool:
    if type(model) is getattr(sys.modules.get("lightgbm"), "LGBMClassifier", None):
        return not callable(model.objective_)
    return type(model) in _PREDICT_THE_LIKELIEST and not (type(model) in _LABEL_BY_LOG_ODDS and _has_tie(scores))


def _has_tie(scores: Any) -> bool:
    """Whether some row has more than one likeliest class."""
    return bool(np.count_nonzero(scores == scores.max(axis=1, keepdims=True)) > len(scores))
