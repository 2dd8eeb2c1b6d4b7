"""The results of tuning, and the way from them to a final model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from frametune.errors import AdviceWarning, FrametuneError, listing, warn
from frametune.metrics.catalogue import Metric, Metrics
from frametune.store import Db, StoredRun, open_store, read_run
from frametune.tuning.models.describe import Opaque, plain, restore
from frametune.tuning.models.shortcut import Params
from frametune.tuning.problem.dataset import Names
from frametune.tuning.problem.resampling import in_split
from frametune.tuning.problem.setup import Setup
from frametune.tuning.runs.choice import choose
from frametune.tuning.runs.correction import Correction
from frametune.tuning.runs.decision import Method, Threshold, learn_decision
from frametune.tuning.runs.fit import Fit
from frametune.tuning.runs.rescoring import KEY
from frametune.tuning.runs.results import Results
from frametune.tuning.runs.skipping import warn_if_passed_over
from frametune.tuning.search.candidates import parameter_frame

Simpler = Mapping[str, str] | None


class Run:
    """Every candidate's results on every fold, from `tune` or `load_run`. `name` is its name in the file."""

    def __init__(
        self, stored: StoredRun, setup: Setup | None = None, given: Mapping[int, Params] | None = None
    ) -> None:
        self.name = stored.name
        self._stored, self._setup = stored, setup
        self._results = Results(stored, setup)
        restored = {
            number: {name: restore(text) for name, text in params.items()}
            for number, params in enumerate(stored.provenance.candidates, 1)
        }
        self._candidates: dict[int, Params] = {**restored, **(given or {})}

    def metrics(self, names: Metrics | None = None) -> pl.DataFrame:
        """A column per parameter, then `metric mean n std_err candidate`.

        `n` counts the folds with a value, and `std_err` is their sample SD / √n. A metric that the run
        did not ask for is computed from its stored predictions.
        """
        rows = self._with_parameters(self._results.summary(names))
        vars(rows)["_directions"] = self._results.directions(names)  # For plot.tuning. The columns are fixed.
        return rows

    def fold_metrics(self, names: Metrics | None = None) -> pl.DataFrame:
        """A column per parameter, then `repeat fold metric value candidate`, and with early stopping `rounds`."""
        rows = self._results.values(names).select(*KEY[1:], "metric", "value", "candidate")
        if self._stored.fits["rounds"].count():
            rounds = self._stored.fits.select(*KEY, "rounds").cast(pl.Int64)
            rows = rows.join(rounds, on=KEY, how="left", maintain_order="left")
        return self._with_parameters(rows)

    def failures(self) -> pl.DataFrame:
        """The fits that failed: a column per parameter, then `repeat fold message candidate`."""
        failed = self._stored.fits.drop_nulls("error").cast(dict.fromkeys(KEY, pl.Int64))
        return self._with_parameters(failed.select(*KEY[1:], pl.col("error").alias("message"), "candidate"))

    def predictions(self, candidate: int | str = "best") -> pl.DataFrame:
        """Out-of-fold predictions of the "best" candidate, of "all", or of the one with this number.

        The columns are `row` (the position in the table, from 0), `candidate repeat fold`, the table's
        columns that are no features or were named in `keep`, and those that `Fit.augment` adds.
        """
        if candidate == "all":
            return self._results.predictions(None)
        if candidate != "best" and (type(plain(candidate)) is not int or candidate not in self._candidates):
            raise FrametuneError(
                f"There is no candidate {candidate!r}. Give 'best', 'all' or a number from 1 to "
                f"{len(self._candidates)}, as in the candidate column of run.metrics()."
            )
        return self._results.predictions(self._choose() if candidate == "best" else int(candidate))

    def best(
        self, metric: str | Metric | None = None, *, rule: str = "best", simpler: Simpler = None, limit: float = 2.0
    ) -> dict[str, Any]:
        """The parameters of the best candidate among those scored on every fold.

        `metric` is the run's first one unless given. The rule "one_std_err" takes the simplest candidate
        within one standard error of the best, and "pct_loss" the simplest within `limit` percent of it.
        `simpler` says what is simple, the most important first: `{"penalty": "higher"}`.
        """
        return dict(self._candidates[self._choose(metric, rule, simpler, limit)])

    def corrected(
        self,
        metrics: Metrics | None = None,
        *,
        ci: float = 0.95,
        cluster: Names = None,
        resamples: int = 1000,
        seed: int = 0,
    ) -> pl.DataFrame:
        """`metric mean corrected lower upper`: the best candidate's score, and that score corrected for the choice.

        Each resample of the out-of-fold rows chooses its own best candidate by the main metric, which is scored
        on the rows that the resample left out. Nothing is refitted. `cluster` names the column, or columns, whose
        rows are drawn together: give it the `group` of the folds.
        """
        data = self._setup.dataset.data if self._setup else None
        correction, results = Correction(self._stored, data, ci, cluster, resamples, seed), self._results
        main, shown = (results.scorer(each, metrics) for each in (next(iter(self._stored.info.metrics)), metrics))
        contenders = results.complete(main.entries[0].name, "standing")["candidate"].to_list()
        return correction.table(main, shown, contenders, self._choose(), results.summary(metrics))

    def fit_best(
        self,
        metric: str | Metric | None = None,
        *,
        rule: str = "best",
        simpler: Simpler = None,
        limit: float = 2.0,
        with_validation: bool = False,
        with_test: bool = False,
        calibrate: Method = None,
        threshold: Threshold = None,
    ) -> Fit:
        """The candidate that `best` chooses, fitted on all training rows.

        `with_validation` adds the validation rows, and `with_test` takes every row, for the model that ships.
        `calibrate` is "isotonic" or "sigmoid". `threshold` is a number, or options of `best_threshold` such as
        `{"maximize": "f1"}`. Both are learned from the candidate's out-of-fold predictions, and kept in the `Fit`.
        """
        parts = None if with_test else _parts(with_validation)
        return self._fit(self._choose(metric, rule, simpler, limit), parts, calibrate, threshold)

    def last_fit(
        self,
        metric: str | Metric | None = None,
        *,
        rule: str = "best",
        simpler: Simpler = None,
        limit: float = 2.0,
        with_validation: bool = False,
        calibrate: Method = None,
        threshold: Threshold = None,
    ) -> Fit:
        """As `fit_best`, with `.metrics` and `.predictions` on the test rows.

        Every look at the test rows is recorded in the results file, and any after the first warns, also if
        the first was by another run in that file.
        """
        setup = self._live()
        test = in_split(setup.dataset.data, "test")
        if not (test & setup.dataset.complete).any():
            raise FrametuneError(
                "The table has no test rows with a known truth. "
                "Set some aside with ft.add_split before tuning, or call fit_best() to fit without a test."
            )
        candidate = self._choose(metric, rule, simpler, limit)
        fitted = self._fit(candidate, _parts(with_validation), calibrate, threshold)
        fitted._look_at(setup, np.flatnonzero(test))
        looks = self._earlier_looks()
        self._stored.add_test(candidate, fitted.metrics, threshold=fitted.threshold, calibration=fitted.calibration)
        if looks:
            warn(
                f"This is look {sum(looks.values()) + 1} at the test rows, after {listing(looks)}. A model chosen "
                "after seeing them scores better there than it will on new data. Choose by the results on the "
                "folds, and test once.",
                AdviceWarning,
            )
        return fitted

    def __repr__(self) -> str:
        info = self._stored.info
        return (
            f"<Run {self.name!r} of {info.model}: {len(self._candidates):,} candidate(s) on "
            f"{len(info.folds):,} fold(s), {self._stored.status}>"
        )

    def _with_parameters(self, rows: pl.DataFrame) -> pl.DataFrame:
        parameters = parameter_frame(self._candidates)
        own = [values.gather(rows["candidate"] - 1) for values in parameters.iter_columns()]
        return pl.DataFrame([*own[:-1], *rows.iter_columns()])

    def _choose(
        self, metric: str | Metric | None = None, rule: str = "best", simpler: Simpler = None, limit: float = 2.0
    ) -> int:
        *summaries, better = self._results.contenders(metric)
        chosen, by_value = (
            choose(summary, self._candidates, better, rule=rule, simpler=simpler, limit=limit) for summary in summaries
        )
        warn_if_passed_over(by_value, chosen, summaries[0]["metric"][0])
        return chosen

    def _earlier_looks(self) -> dict[str, int]:
        """How often each run in the store has been tested on this run's test rows."""
        store, names = self._stored.store, [self.name]
        if store.path:
            with store.read(self.name) as connection:
                names = [name for (name,) in connection.sql("SELECT DISTINCT run FROM ft_test_metrics").fetchall()]
        return {
            run.name: run.tests["recorded_at"].n_unique()
            for run in (read_run(store, name) for name in sorted(names))
            if run.tests.height and run.provenance.test_rows == self._stored.provenance.test_rows
        }

    def _live(self) -> Setup:
        if self._setup is None:
            raise FrametuneError(
                "A results file holds neither the model nor the features, so a loaded run cannot be fitted. "
                "Call ft.tune again with the same db and name: it finds its fits done and returns at once."
            )
        return self._setup

    def _fit(self, candidate: int, parts: list[str] | None, calibrate: Method, threshold: Threshold) -> Fit:
        """On these parts of the split, or on every row."""
        setup, params = self._live(), self._candidates[candidate]
        for name, value in params.items():
            if isinstance(value, Opaque):
                raise FrametuneError(
                    f"The chosen candidate comes from an earlier grid, with {name}={value}, which a results "
                    "file cannot hold. Call ft.tune again with that value in the grid."
                )
        decision = learn_decision(setup, lambda: self._results.out_of_fold(candidate), calibrate, threshold)
        data = setup.dataset.data
        offered = np.any([in_split(data, part) for part in parts], axis=0) if parts else np.ones(data.height, bool)
        stops = self._stored.fits.filter(candidate=candidate)["rounds"].drop_nulls().to_numpy()
        rounds = math.ceil(np.median(stops)) if len(stops) else None
        return Fit(setup, params, setup.dataset.final_rows(offered), rounds, *decision)


def _parts(with_validation: bool) -> list[str]:
    return ["train", "validation"] if with_validation else ["train"]


def load_run(db: Db, name: str) -> Run:
    """A run from a results file, also while it is still going on.

    It has its metrics, predictions and best candidate, but cannot fit: no model is stored. Parameter
    values that are objects, such as estimators, come back as their descriptions.
    """
    if db is None:
        raise FrametuneError("db is None. Give the path of a results file.")
    if not isinstance(name, str):
        raise FrametuneError(f"name is {name!r}. Give the name of a run, as in the run column of ft_runs.")
    return Run(read_run(open_store(db), name))
