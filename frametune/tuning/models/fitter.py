"""Fits any estimator on a fold, preprocessing once and growing an ensemble once."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from sklearn import get_config
from sklearn.pipeline import Pipeline

from frametune.tuning.models.describe import plain
from frametune.tuning.models.ensembles import predict_at_sizes, size_parameter
from frametune.tuning.models.estimators import configured, fit, predict, seeded
from frametune.tuning.models.inputs import Form, categories_of
from frametune.tuning.models.reach import identify
from frametune.tuning.models.shortcut import Estimator, Fold, Params, Prediction, Shortcut, Training


@dataclass(frozen=True)
class Prepared:
    """A fold's rows as the last step of the model takes them."""

    fit: Any
    held_out: Any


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

    def __init__(self, model: Estimator, training: Training, form: Form, *, seed: int, threads: int | None) -> None:
        super().__init__(model, training)
        self.form = form
        self.seed = seed
        self.threads = threads
        self.latest: tuple[Fold, str, Prepared] | None = None

    @staticmethod
    def varies(model: Estimator) -> set[str]:
        name, step = model.steps[-1] if has_preprocessing(model) else ("", model)
        size = size_parameter(step)
        return set() if size is None else {f"{name}__{size}" if name else size}

    def predict(self, fold: Fold, candidates: Sequence[Params]) -> Iterator[tuple[int, Prediction | Exception]]:
        rows = self.prepare(fold, candidates[0])
        steps = [self._last_step(params) for params in candidates]
        size = size_parameter(steps[0])
        counts = [plain(getattr(step, size)) if size else None for step in steps]
        sizes = {at: count for at, count in enumerate(counts) if type(count) is int and count > 0}
        if len(sizes) < 2:
            sizes = {}

        for at, step in enumerate(steps):
            if at not in sizes:
                try:
                    yield at, predict(self._fit(step, rows, fold), _own_copy(rows.held_out))
                except Exception as error:
                    yield at, error
        if sizes:
            largest = self._fit(steps[max(sizes, key=sizes.__getitem__)], rows, fold)
            for count, prediction in predict_at_sizes(largest, rows.held_out, sizes.values()):
                yield from ((at, prediction) for at in sizes if sizes[at] == count)

    def prepare(self, fold: Fold, params: Params) -> Prepared:
        key, latest = preprocessing_key(self.model, params), self.latest
        if latest is not None and latest[0] is fold and latest[1] == key:
            return latest[2]
        self.latest = latest = None
        fitted_on, held_out = self.training.features[fold.fit], self.training.features[fold.held_out]
        categories = categories_of(fitted_on)
        rows = Prepared(self.form.inputs(fitted_on, categories), self.form.inputs(held_out, categories))
        del fitted_on, held_out  # The steps need the memory.
        if has_preprocessing(self.model):
            with seeded(self.seed):
                for _, step in self._configured(params).steps[:-1]:
                    rows = _transformed(rows, step, self.training.truth[fold.fit])
        return self.adopt(fold, params, rows)

    def adopt(self, fold: Fold, params: Params, rows: Prepared) -> Prepared:
        """Keep these prepared rows, which may come from another process."""
        self.latest = fold, preprocessing_key(self.model, params), rows
        return rows

    def _configured(self, params: Params) -> Estimator:
        return configured(self.model, params, seed=self.seed, threads=self.threads)

    def _last_step(self, params: Params) -> Estimator:
        model = self._configured(params)
        return model.steps[-1][1] if has_preprocessing(self.model) else model

    def _fit(self, step: Estimator, rows: Prepared, fold: Fold) -> Estimator:
        return fit(step, _own_copy(rows.fit), self.training.truth[fold.fit], _own_copy(fold.weight), seed=self.seed)


def _transformed(rows: Prepared, step: Estimator, truth: Any) -> Prepared:
    if step is None or step == "passthrough":
        return rows
    if hasattr(step, "fit_transform"):
        return Prepared(step.fit_transform(rows.fit, truth), step.transform(rows.held_out))
    step.fit(rows.fit, truth)
    return Prepared(step.transform(rows.fit), step.transform(rows.held_out))


def _own_copy(rows: Any) -> Any:
    """An estimator may write to what it is given (`copy_X=False`), and the next one must not see that."""
    return rows if isinstance(rows, pl.DataFrame) else copy.deepcopy(rows)
