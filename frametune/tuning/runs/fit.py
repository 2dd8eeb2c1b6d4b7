"""One candidate, fitted on all the training rows."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from frametune.errors import FrametuneError, listing, warn
from frametune.sources import Data
from frametune.tuning.models.coefficients import coefficient_table
from frametune.tuning.models.estimators import configured, fit, predict, title
from frametune.tuning.models.forms import first_that_works
from frametune.tuning.models.inputs import Form, Labels, Layout, relabelled
from frametune.tuning.models.lightgbm_guard import guarded, may_hand_on_polars, without_idle_guards
from frametune.tuning.models.shortcut import Estimator, Features, Rows
from frametune.tuning.problem.balance import balanced
from frametune.tuning.problem.dataset import beside
from frametune.tuning.problem.resampling import in_split
from frametune.tuning.problem.scoring import Scorer, explain
from frametune.tuning.problem.setup import Setup
from frametune.tuning.runs.first_release import upgraded_fit
from frametune.tuning.runs.new_rows import read_new_rows

_ROWS_TO_TRY = 100


class Fit:
    """A fitted model, from `Run.fit_best` or `Run.last_fit`.

    `estimator` is the fitted scikit-learn object and `params` the parameters that were chosen.
    """

    def __init__(self, setup: Setup, params: Mapping[str, Any], *, with_validation: bool) -> None:
        dataset, own = setup.dataset, dict(params)
        balance = own.pop("balance", setup.balance)
        used = in_split(dataset.data, "train") | (in_split(dataset.data, "validation") & with_validation)
        training = dataset.training(dataset.final_rows(used), setup.target.positive_label)
        rows, weight = balanced(np.arange(len(training.truth)), training.truth, training.weight, balance, [setup.seed])
        features = training.features if balance is None else training.features[rows]

        self.params = dict(params)
        self._target, self._types, self._codes = setup.target, features.frame.schema, dataset.codes
        self._layout = Layout.of(training.features)
        self._test: tuple[pl.DataFrame, pl.DataFrame] | None = None

        def fitted(form: Form) -> tuple[Estimator, Labels]:
            inputs = self._layout.inputs(form, features)
            truth, labels = form.truth(training.truth[rows], inputs, training.positive)
            model = configured(setup.model, own, seed=setup.seed)
            model = guarded(model) if may_hand_on_polars(model, form) else model
            fit(model, inputs, truth, copy.copy(weight), seed=setup.seed)
            if form != setup.forms[-1]:
                predict(model, self._layout.inputs(form, features[slice(_ROWS_TO_TRY)]))
            return without_idle_guards(model), labels

        try:
            self._form, (self.estimator, self._labels) = first_that_works(setup.forms, fitted)
        except Exception as error:
            raise FrametuneError(f"The candidate {self.params} fails on all training rows. {explain(error)}") from error

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state if "_layout" in state else upgraded_fit(state))

    def augment(self, data: Data) -> pl.DataFrame:
        """The table with `estimate` added, and for a classifier `score` or a `score_<label>` per class.

        `score` is the probability of the positive label, or the decision function of a model that has no
        probabilities. A column of yours that has one of these names is kept as `data_<name>`.
        """
        frame, features = read_new_rows(data, self._types, self._codes, self._layout, self._form)
        predicted = self._predict(features)
        return beside(predicted.columns, frame).hstack(predicted)

    def coefficients(self) -> pl.DataFrame:
        """`term coefficient`, the intercept first; with several classes, `class` comes before them.

        For two classes they speak for the positive label. Inside a Pipeline or TransformedTargetRegressor
        they are on the scale that the linear model sees.
        """
        return coefficient_table(self.estimator, list(self._types), self._target.positive_label, self._labels)

    @property
    def metrics(self) -> pl.DataFrame:
        """`metric value n` on the test rows, and `n_positive` for two classes. From `last_fit` only."""
        return self._tested()[0]

    @property
    def predictions(self) -> pl.DataFrame:
        """The test rows with `row`, their position in the table, and the columns of `augment`."""
        return self._tested()[1]

    def __repr__(self) -> str:
        return f"<Fit of {title(self.estimator)} with {self.params}>"

    def _predict(self, features: Features) -> pl.DataFrame:
        try:
            prediction = relabelled(predict(self.estimator, self._layout.inputs(self._form, features)), self._labels)
        except Exception as error:
            raise FrametuneError(f"The model cannot predict these rows. {explain(error)}") from error
        return self._target.columns(*self._target.encode(prediction))

    def _tested(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        if self._test is None:
            raise FrametuneError("fit_best does not look at the test rows. Call run.last_fit() for that.")
        return self._test

    def _look_at(self, setup: Setup, rows: Rows) -> None:
        frame, known = setup.dataset.data[rows], setup.dataset.complete[rows]
        observed, scorer = setup.dataset.observed(rows[known]), setup.scorer
        if unseen := self._target.unseen(observed["truth"]):
            warn(f"The test rows hold {listing(unseen)} in {self._target.truth!r}, which no training row does.")
            self._target = self._target.including(unseen)
            scorer = Scorer(self._target, scorer.entries, weighted=setup.dataset.weight is not None)
        predicted = self._predict(setup.dataset.features_at(rows))
        scored = observed.hstack(predicted.filter(known)).with_columns(row=rows[known]).drop_nans()
        try:
            values = scorer(scored, setup.dataset.take(scorer.other_columns, scored["row"].to_numpy()))
        except pl.exceptions.PolarsError as error:
            raise FrametuneError(f"The test rows cannot be scored. {explain(error)}") from error

        values = {entry.name: values[entry.name] for entry in scorer.entries}
        counts = {"n": scored.height}
        if self._target.kind == "binary":
            counts["n_positive"] = int((scored["truth"] == self._target.positive_label).sum())
        metrics = pl.DataFrame(
            {"metric": list(values), "value": pl.Series(values.values(), dtype=pl.Float64), **counts}
        )
        own = beside(["row", *predicted.columns], frame)
        self._test = (
            metrics.cast(dict.fromkeys(counts, pl.Int64)),
            pl.DataFrame({"row": rows.astype(np.int64)}).hstack(own).hstack(predicted),
        )
