"""Fits any estimator on a fold, preprocessing once and growing an ensemble once."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import polars as pl
from sklearn import get_config
from sklearn.pipeline import Pipeline

from frametune.tuning.models.describe import plain
from frametune.tuning.models.ensembles import predict_at_sizes, size_parameter
from frametune.tuning.models.estimators import configured, fit, kind_of, last_step, predict, seeded
from frametune.tuning.models.forms import HeldOutError, Result, first_that_works
from frametune.tuning.models.inputs import Form, Labels, Layout, numbered_as, relabelled
from frametune.tuning.models.lightgbm_guard import guarded
from frametune.tuning.models.reach import identify
from frametune.tuning.models.shortcut import Estimator, Fold, Params, Prediction, Shortcut, Training
from frametune.tuning.models.stopping import Labelled, booster_of, predict_at, steps_before


@dataclass(frozen=True)
class Prepared:
    """A fold's rows as the last step of the model takes them."""

    form: Form
    fit: Any
    held_out: Any
    truth: Any
    labels: Labels
    stopping: Any = None


def has_preprocessing(model: Estimator) -> bool:
    """Whether fitting the steps one by one does just what the model's own `fit` would."""
    return type(model) is Pipeline and len(model.steps) > 1 and not get_config()["enable_metadata_routing"]


def preprocessing_key(model: Estimator, params: Params) -> str:
    """Equal for the candidates whose last steps get the same rows."""
    if not has_preprocessing(model) or "steps" in params:
        return identify(params) if "steps" in params else ""
    last = model.steps[-1][0]
    return identify({name: value for name, value in params.items() if name.partition("__")[0] != last})


class Fitter(Shortcut):
    """The general route. It keeps the latest fold's prepared rows for the candidates that follow."""

    def __init__(
        self, model: Estimator, training: Training, forms: Sequence[Form], *, seed: int, threads: int | None
    ) -> None:
        super().__init__(model, training)
        self.forms = forms
        self.seed = seed
        self.threads = threads
        self.working: dict[str, list[Form]] = {}
        """The form that each kind of candidate has taken."""
        self.latest: tuple[Fold, str, Prepared] | None = None

    @staticmethod
    def varies(model: Estimator) -> set[str]:
        name, step = model.steps[-1] if has_preprocessing(model) else ("", model)
        size = size_parameter(step)
        return set() if size is None else {f"{name}__{size}" if name else size}

    def predict(self, fold: Fold, candidates: Sequence[Params]) -> Iterator[tuple[int, Prediction | Exception]]:
        steps = [self._last_step(params) for params in candidates]
        size = size_parameter(steps[0])
        counts = [plain(getattr(step, size)) if size else None for step in steps]
        sizes = {at: count for at, count in enumerate(counts) if type(count) is int and count > 0}
        if len(sizes) < 2 or fold.stopping:
            sizes = {}

        for at, params in enumerate(candidates):
            if at not in sizes:
                try:
                    yield at, self._in_some_form(params, partial(self._predict, fold, params))
                except Exception as error:
                    yield at, error
        if sizes:
            params = candidates[max(sizes, key=sizes.__getitem__)]
            largest, rows = self._in_some_form(params, partial(self._fit, fold, params))
            for count, prediction in predict_at_sizes(largest, rows.held_out, sizes.values()):
                yield from ((at, relabelled(prediction, rows.labels)) for at in sizes if sizes[at] == count)

    def prepare(self, fold: Fold, params: Params) -> Prepared:
        forms = self.working.get(kind_of(params), self.forms)
        return first_that_works(forms, partial(self._prepare, fold, params))[1]

    def adopt(self, fold: Fold, params: Params, rows: Prepared) -> Prepared:
        """Keep these prepared rows, which may come from another process."""
        self.latest = fold, preprocessing_key(self.model, params), rows
        return rows

    def _in_some_form(self, params: Params, attempt: Callable[[Form], Result]) -> Result:
        kind = kind_of(params)
        try:
            form, result = first_that_works(self.working.get(kind, self.forms), attempt)
        except HeldOutError as error:
            raise error.__cause__ or error from None
        self.working[kind] = [*dict.fromkeys([form, *{replace(form, numbered=True)}.intersection(self.forms)])]
        return result

    @cached_property
    def _layout(self) -> Layout:
        return Layout.of(self.training.features)

    def _prepare(self, fold: Fold, params: Params, form: Form) -> Prepared:
        latest = self.latest
        if latest is not None and latest[0] is fold and latest[1] == preprocessing_key(self.model, params):
            if latest[2].form == form:
                return latest[2]
        else:
            self.latest = None
        del latest  # The steps need the memory.
        inputs, held_out = (self._layout.inputs(form, self.training.features[at]) for at in (fold.fit, fold.held_out))
        truth, labels = form.truth(self.training.truth[fold.fit], inputs, self.training.positive)
        stopping = fold.stopping and self._layout.inputs(form, self.training.features[fold.stopping.rows])
        rows = Prepared(form, inputs, held_out, truth, labels, stopping)
        del inputs, held_out, stopping
        if has_preprocessing(self.model):
            with seeded(self.seed):
                for _, step in self._configured(params).steps[:-1]:
                    rows = _transformed(rows, [each for _, each in guarded(Pipeline([("step", step)])).steps])
        return self.adopt(fold, params, rows)

    def _configured(self, params: Params) -> Estimator:
        return configured(self.model, params, seed=self.seed, threads=self.threads)

    def _last_step(self, params: Params) -> Estimator:
        model = self._configured(params)
        return model.steps[-1][1] if has_preprocessing(self.model) else model

    def _fit(self, fold: Fold, params: Params, form: Form) -> tuple[Estimator, Prepared]:
        rows, step = self._prepare(fold, params, form), self._last_step(params)
        if len((alone := guarded(Pipeline([("step", step)]))).steps) > 1:
            step = alone
        return fit(step, _own_copy(rows.fit), _own_copy(rows.truth), _own_copy(fold.weight), seed=self.seed), rows

    def _fit_until_stopped(self, fold: Fold, params: Params, form: Form) -> tuple[Estimator, Prepared, int]:
        assert fold.stopping is not None
        shared, model = self._prepare(fold, params, form), guarded(Pipeline([("step", self._last_step(params))]))
        rows = Prepared(**{name: _own_copy(value) for name, value in vars(shared).items()})
        truth = numbered_as(self.training.truth[fold.stopping.rows], rows.labels)
        with seeded(self.seed):
            rows, booster = _transformed(rows, steps_before(model)), last_step(model)
            fitted_on = Labelled(rows.fit, rows.truth, _own_copy(fold.weight))
            watched = Labelled(rows.stopping, truth, _own_copy(fold.stopping.weight))
            return booster, rows, booster_of(booster).fit(booster, fitted_on, watched, fold.stopping.patience)

    def _predict(self, fold: Fold, params: Params, form: Form) -> Prediction:
        fitted, rows, rounds = (
            self._fit_until_stopped(fold, params, form) if fold.stopping else (*self._fit(fold, params, form), None)
        )
        try:
            held_out = _own_copy(rows.held_out)
            prediction = predict(fitted, held_out) if rounds is None else predict_at(fitted, held_out, rounds)
            return relabelled(replace(prediction, rounds=rounds), rows.labels)
        except Exception as error:
            predict(fitted, _own_copy(rows.fit))
            raise HeldOutError from error


def _transformed(rows: Prepared, steps: Sequence[Estimator]) -> Prepared:
    for step in steps:
        if step is None or step == "passthrough":
            continue
        if hasattr(step, "fit_resample"):  # A sampler of imbalanced-learn changes the rows fitted on alone.
            fitted_on, truth = step.fit_resample(rows.fit, rows.truth)
            rows = replace(rows, fit=fitted_on, truth=truth)
            continue
        if hasattr(step, "fit_transform"):
            fitted_on = step.fit_transform(rows.fit, rows.truth)
        else:
            step.fit(rows.fit, rows.truth)
            fitted_on = step.transform(rows.fit)
        try:
            stopping = None if rows.stopping is None else step.transform(rows.stopping)
            rows = replace(rows, fit=fitted_on, held_out=step.transform(rows.held_out), stopping=stopping)
        except Exception as error:
            step.transform(rows.fit)
            raise HeldOutError from error
    return rows


def _own_copy(rows: Any) -> Any:
    """An estimator may write to what it is given (`copy_X=False`), and the next one must not see that."""
    return rows if isinstance(rows, pl.DataFrame) else copy.deepcopy(rows)
