"""One candidate, fitted on all the training rows."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np
import polars as pl

from frametune.errors import FrametuneError, listing, warn
from frametune.evaluation import Calibration
from frametune.linear import LinearReg, LogisticReg, sql
from frametune.linear.features import Floats
from frametune.metrics.catalogue import CATALOGUE, Entry, Metric, loss, resolve
from frametune.metrics.inputs import check_option
from frametune.sources import Data
from frametune.tuning.models.coefficients import coefficient_table, term_moments
from frametune.tuning.models.describe import plain
from frametune.tuning.models.estimators import configured, fit, predict, title
from frametune.tuning.models.forms import first_that_works
from frametune.tuning.models.inputs import Form, Labels, Layout, relabelled
from frametune.tuning.models.lightgbm_guard import guarded, may_hand_on_polars, without_idle_guards
from frametune.tuning.models.shortcut import Estimator, Features, Rows
from frametune.tuning.models.stopping import with_rounds
from frametune.tuning.problem.balance import balanced
from frametune.tuning.problem.dataset import beside, pick
from frametune.tuning.problem.scoring import Scorer, explain
from frametune.tuning.problem.setup import Setup
from frametune.tuning.problem.target import Target
from frametune.tuning.runs.decision import decided
from frametune.tuning.runs.first_release import upgraded_fit
from frametune.tuning.runs.importance import importance_table
from frametune.tuning.runs.new_rows import read_new_rows, read_outcomes

_ROWS_TO_TRY = 100


class Fit:
    """A fitted model, from `Run.fit_best` or `Run.last_fit`.

    `estimator` is the fitted scikit-learn object and `params` the parameters that were chosen. `calibration`
    and `threshold` turn its scores into those of `augment`, and those into labels. Either may be None.
    """

    # An earlier release's pickle lacks these.
    calibration: Calibration | None = None
    threshold: float | None = None
    _moments: Floats | None = None
    _main: Entry | str | None = None
    _weight: str | None = None
    _displaced: Mapping[str, str] = MappingProxyType({})

    def __init__(
        self,
        setup: Setup,
        params: Mapping[str, Any],
        used: Rows,
        rounds: int | None,
        calibration: Calibration | None,
        threshold: float | None,
    ) -> None:
        dataset, own = setup.dataset, dict(params)
        balance = own.pop("balance", setup.balance)
        training = dataset.training(used, setup.target.positive_label)
        rows, weight = balanced(np.arange(len(training.truth)), training.truth, training.weight, balance, [setup.seed])
        features = training.features if balance is None else training.features[rows]

        self.params, self.calibration, self.threshold = dict(params), calibration, threshold
        self._target = setup.target.including(setup.target.unseen(dataset.truths(used)))
        self._types, self._codes = features.frame.schema, dataset.codes
        self._main, self._weight = setup.scorer.entries[0], dataset.weight
        self._layout = Layout.of(training.features)
        titles = beside(["row", "estimate", *self._target.score_columns], dataset.data.clear()).columns
        self._displaced = {
            name: title for name, title in zip(dataset.data.columns, titles, strict=True) if name != title
        }
        self._test: tuple[pl.DataFrame, pl.DataFrame] | None = None

        def fitted(form: Form) -> tuple[Estimator, Labels]:
            inputs = self._layout.inputs(form, features)
            truth, labels = form.truth(training.truth[rows], inputs, training.positive)
            model = configured(setup.model, own, seed=setup.seed)
            model = model if rounds is None else with_rounds(model, rounds)
            model = guarded(model) if may_hand_on_polars(model, form) else model
            fit(model, inputs, truth, copy.copy(weight), seed=setup.seed)
            if form != setup.forms[-1]:
                predict(model, self._layout.inputs(form, features[slice(_ROWS_TO_TRY)]))
            return without_idle_guards(model), labels

        try:
            self._form, (self.estimator, self._labels) = first_that_works(setup.forms, fitted)
        except Exception as error:
            raise FrametuneError(f"The candidate {self.params} fails on all training rows. {explain(error)}") from error
        rows_as_given = partial(self._layout.inputs, self._form, training.features)
        self._moments = term_moments(self.estimator, rows_as_given, training.weight)

    def __getstate__(self) -> dict[str, Any]:
        # A metric of the user's own may be a lambda, or unknown to the process that loads this.
        main = self._main
        if isinstance(main, Entry):
            main = main.name if main == CATALOGUE.get(main.name) else None
        return {**vars(self), "_main": main}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state if "_layout" in state else upgraded_fit(state))

    def augment(self, data: Data) -> pl.DataFrame:
        """The table with `estimate` added, and for a classifier `score` or a `score_<label>` per class.

        `score` is the probability of the positive label, or the decision function of a model that has no
        probabilities, and is calibrated if the fit is. A column of yours that has one of these names is kept as
        `data_<name>`.
        """
        frame, features, _ = self._read(data, "augment")
        predicted = self._predict(features, self._target)
        return beside(predicted.columns, frame).hstack(predicted)

    def coefficients(self, *, standardized: bool = False) -> pl.DataFrame:
        """`term coefficient`, the intercept first; with several classes, `class` comes before them.

        For two classes they speak for the positive label. Inside a Pipeline or TransformedTargetRegressor
        they are on the scale that the linear model sees. `standardized` gives them per standard deviation of each
        term in the training rows, with the intercept at the terms' means.
        """
        moments = self._moments if standardized else None
        table = coefficient_table(self.estimator, list(self._types), self._target.positive_label, self._labels, moments)
        if standardized and moments is None:
            raise FrametuneError(
                "This fit does not know the spread of its terms: it is from an earlier release, or they could not be "
                "read as numbers. Fit it again, or put a StandardScaler before the model."
            )
        vars(table)["_standardized"] = standardized  # For plot.coefficients. The columns are fixed.
        return table

    def importance(
        self, data: Data, *, metric: str | Metric | None = None, repeats: int = 5, seed: int = 0
    ) -> pl.DataFrame:
        """`feature importance std_err`: how much worse `metric` gets when a column of `data` is shuffled.

        Larger matters more. `metric` is the run's main one unless given. `data` needs the truth, and the weight if
        the run had one, and should hold rows that the model was not fitted on. `std_err` is over the shuffles.
        """
        check_option("repeats", repeats, between=(1, 10_000), whole=True)
        check_option("seed", seed, between=(0, 2**32), whole=True)
        entry, target = self._entry(metric), self._target
        outcomes = [name for name in (target.truth, self._weight) if name is not None]
        others = self._scorer(target, entry).other_columns
        _, features, frame = self._read(data, "importance", [*outcomes, *others])
        observed, rows = read_outcomes(frame, target, self._weight)
        target = _with_labels_of(target, observed, "These rows")
        scorer, beside_them = self._scorer(target, entry), pick(frame[rows], others)

        def loss_of(features: Features) -> float:
            try:
                value = scorer(observed.hstack(self._predict(features, target)), beside_them)[entry.name]
            except pl.exceptions.PolarsError as error:
                raise FrametuneError(f"These rows cannot be scored. {explain(error)}") from error
            return math.nan if value is None else float(loss(value, entry.better))

        table = importance_table(loss_of, features[rows], repeats, seed)
        if not table["importance"].count():
            raise FrametuneError(f"{entry.name} is undefined on these rows. Give more of them, or another metric.")
        return table

    def sql(self) -> str:
        """One DuckDB expression over the feature columns, for a `LinearReg` or `LogisticReg`.

        It gives the `score` of `augment` where there is one, calibrated if the fit is, and otherwise its `estimate`.
        """
        model, target = self.estimator, self._target
        if type(model) not in (LinearReg, LogisticReg):
            raise FrametuneError(
                f"sql() is for a bare ft.LinearReg or ft.LogisticReg, and this is a {type(model).__name__}. "
                "Score a table with fit.augment(data)."
            )
        logits = sql.linear_predictors(model, self._codes)
        if target.kind == "regression":
            return logits[0]
        labels = [plain(label) for label in model.classes_]
        if target.kind == "multiclass":
            return sql.likeliest(logits if len(logits) > 1 else ["0e0", *logits], labels)
        score = (
            sql.probability(logits, labels.index(target.positive_label)) if target.positive_label in labels else "0e0"
        )
        return score if self.calibration is None else sql.bound(score, "_ft_p", self.calibration.sql("_ft_p"))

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

    def _read(self, data: Data, caller: str, others: Sequence[str] = ()) -> tuple[pl.DataFrame, Features, pl.DataFrame]:
        return read_new_rows(
            data, self._types, self._codes, self._layout, self._form, self._displaced, caller=caller, others=others
        )

    def _scorer(self, target: Target, entry: Entry) -> Scorer:
        target = target if self.calibration is None else replace(target, scores="probability")
        return Scorer(target, [entry], weighted=self._weight is not None)

    def _entry(self, metric: str | Metric | None) -> Entry:
        if not isinstance(metric, str | Metric | None):
            raise FrametuneError(f"Give one metric, such as 'rmse', not {metric!r}.")
        if isinstance(self._main, Entry) and metric in (None, self._main.name):
            return self._main
        metric = self._main if metric is None and isinstance(self._main, str) else metric
        if metric is None:
            raise FrametuneError("This saved fit does not hold its run's metric. Name one, as in metric='rmse'.")
        [entry] = resolve([metric])
        if entry.better is None:
            raise FrametuneError(f"{entry.name} is neither better high nor better low. Give another metric.")
        return entry

    def _predict(self, features: Features, target: Target) -> pl.DataFrame:
        try:
            prediction = relabelled(predict(self.estimator, self._layout.inputs(self._form, features)), self._labels)
        except Exception as error:
            raise FrametuneError(f"The model cannot predict these rows. {explain(error)}") from error
        if self.threshold is not None:
            return decided(target, prediction, self.calibration, self.threshold)
        return target.columns(*target.encode(prediction))

    def _tested(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        if self._test is None:
            raise FrametuneError("fit_best does not look at the test rows. Call run.last_fit() for that.")
        return self._test

    def _look_at(self, setup: Setup, rows: Rows) -> None:
        frame, known = setup.dataset.data[rows], setup.dataset.complete[rows]
        observed, scorer = setup.dataset.observed(rows[known]), setup.scorer
        if (target := _with_labels_of(self._target, observed, "The test rows")) is not self._target:
            self._target = target
            scorer = Scorer(self._target, scorer.entries, weighted=setup.dataset.weight is not None)
        predicted = self._predict(setup.dataset.features_at(rows), self._target)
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


def _with_labels_of(target: Target, observed: pl.DataFrame, whose: str) -> Target:
    if unseen := target.unseen(observed["truth"]):
        warn(f"{whose} hold {listing(unseen)} in {target.truth!r}, which no training row does.")
    return target.including(unseen)
