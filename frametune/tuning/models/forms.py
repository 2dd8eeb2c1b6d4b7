"""Finds the form of table that a model takes, by trying them in a fixed order."""

import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import polars as pl
from sklearn.compose import make_column_selector
from sklearn.pipeline import Pipeline

from frametune.errors import FrametuneError
from frametune.linear import LinearReg, LogisticReg
from frametune.tuning.models.columns import is_text, reads_as_numbers
from frametune.tuning.models.estimators import parts
from frametune.tuning.models.inputs import Form, Layout
from frametune.tuning.models.lightgbm_guard import aborts_on_polars, is_plain
from frametune.tuning.models.reach import follow
from frametune.tuning.models.shortcut import Estimator, Features

Result = TypeVar("Result")

AS_IT_IS = Form()
_OWN = Form(pandas=True, own_types=True)


class HeldOutError(Exception):
    """The form suits the model, which cannot predict the held-out rows. The reason is its cause."""


def are_linear(models: list[Estimator]) -> bool:
    return all(isinstance(model, LinearReg | LogisticReg) for model in models)


def forms_for(models: list[Estimator], features: Features, labels: pl.Series | None) -> list[Form]:
    """The user's pandas table comes first, so that a model scores what it scores in scikit-learn's own loop."""
    if are_linear(models):
        return [AS_IT_IS]
    is_bare = not any(isinstance(part, Pipeline) for part in parts(models))
    eased = Form(text_as_categories=True, dates_as_days=is_bare)
    dtypes = features.frame.dtypes
    on_polars = [AS_IT_IS, eased] if any(is_text(each) or each.is_temporal() for each in dtypes) else [AS_IT_IS]
    if any(map(aborts_on_polars, models)):
        on_polars = [eased] if all(is_plain(each) or each.is_temporal() for each in dtypes) else []

    # Polars code may run on pandas and choose no column, as `dtype == pl.String` does.
    written_for_polars = "polars" in follow(models).libraries
    if importlib.util.find_spec("pandas") is None:
        forms = on_polars
    else:
        on_pandas = _on_pandas(models, features, replace(eased, pandas=True))
        if features.own is not None:
            forms = on_pandas + on_polars * written_for_polars
        else:
            forms = on_polars + on_pandas if written_for_polars else on_pandas + on_polars
    if not forms:
        raise FrametuneError("LightGBM takes text from pandas only. Install it: pip install 'frametune[pandas]'.")
    # With more than two labels, the rows of a fold may lack one.
    if labels is None or labels.to_list() == [0, 1]:
        return forms
    return [each for form in forms for each in (form, replace(form, numbered=True))]


def _on_pandas(models: list[Estimator], features: Features, eased: Form) -> list[Form]:
    # Histogram boosting would read as amounts any fold that has only the digits of a column of words.
    wants_categories = all(getattr(model, "categorical_features", None) == "from_dtype" for model in models)
    if wants_categories and any(each.dtype == pl.String and not reads_as_numbers(each) for each in features.frame):
        return [eased]
    if selectors := [part for part in parts(models) if isinstance(part, make_column_selector)]:
        features = features[slice(1)]
        own, other = (Layout.of(features).inputs(form, features) for form in (_OWN, eased))
        texts = {label for label, dtype in zip(own.columns, features.frame.dtypes, strict=True) if is_text(dtype)}
        # One that asks for text would pass over categories in silence.
        if any({*map(str, texts.intersection(select(own)))} - {*select(other)} for select in selectors):
            eased = replace(eased, text_as_categories=False)
    return [_OWN, eased]


def first_that_works(forms: Sequence[Form], attempt: Callable[[Form], Result]) -> tuple[Form, Result]:
    errors: dict[str, tuple[Form, Exception]] = {}
    for form in forms:
        try:
            return form, attempt(form)
        except (HeldOutError, MemoryError):
            raise
        except Exception as error:
            errors.setdefault(str(error).partition("\n")[0], (form, error))
    (_, first), *others = errors.values()
    if not others:
        raise first
    more = [f"Given {_phrase(form)}: {_first_line(error)}" for form, error in others]
    raise FrametuneError("\n".join([_first_line(first), *more])) from first


def _phrase(form: Form) -> str:
    table = "a pandas table" if form.pandas else "a Polars frame"
    return table + " with text as categories" * form.text_as_categories + " and numbered labels" * form.numbered


def _first_line(error: Exception) -> str:
    kind = "" if isinstance(error, FrametuneError) else f"{type(error).__name__}: "
    return kind + " ".join(str(error).split("\n")[:2]).strip()
