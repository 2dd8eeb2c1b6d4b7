"""A stored run's fold metrics, summaries and predictions as frames."""

import polars as pl

from frametune.errors import FrametuneError, listing, warn
from frametune.metrics.catalogue import CATALOGUE, Entry, Metric, Metrics, as_list, loss, resolve
from frametune.store import STANDING, StoredRun
from frametune.tuning.models.reach import identify
from frametune.tuning.problem.scoring import Scorer
from frametune.tuning.problem.setup import Setup, warn_of_inflated_probabilities
from frametune.tuning.problem.target import Target
from frametune.tuning.runs.own_code import has_stored_values
from frametune.tuning.runs.rescoring import KEY, lacking, rescore

_VALUES = {**dict.fromkeys(KEY, pl.Int64), "metric": pl.String, "value": pl.Float64}
_NO_PREDICTIONS = "Call ft.tune again with save_predictions=True"


class Results:
    def __init__(self, stored: StoredRun, setup: Setup | None) -> None:
        info = stored.info
        self._stored, self._setup = stored, setup
        self._target = Target(info.truth, info.labels, info.positive, info.provenance.scores)
        self._computed: dict[tuple[str, str], pl.DataFrame] = {}

    def values(self, metrics: Metrics | None) -> pl.DataFrame:
        """`candidate repeat fold metric value standing`, with the metrics in the order given.

        `standing` is what ranks a fit: the value, unless that skipped a class which the fit never predicted.
        """
        wanted = self._wanted(metrics)
        self._compute([entry for entry in wanted.values() if entry])
        parts = [
            self._computed[name, identify(entry.function)] if entry else _with_standing(self._stored.fold_metrics, name)
            for name, entry in wanted.items()
        ]
        return pl.concat(parts).sort(KEY, maintain_order=True)

    def summary(self, metrics: Metrics | None, of: str = "value") -> pl.DataFrame:
        """`metric mean n std_err candidate` for every candidate, those without a value too."""
        value = pl.col(of)
        found = self.values(metrics).lazy().group_by("candidate", "metric")
        summaries = found.agg(mean=value.mean(), n=value.count(), std_err=value.std() / value.count().sqrt())
        every = pl.LazyFrame({"candidate": range(1, len(self._stored.provenance.candidates) + 1)}).join(
            pl.LazyFrame({"metric": list(self._wanted(metrics))}), how="cross", maintain_order="left_right"
        )
        rows = every.join(summaries, on=["candidate", "metric"], how="left", maintain_order="left")
        columns = (
            pl.col("mean").fill_nan(None),
            pl.col("n").fill_null(0).cast(pl.Int64),
            pl.col("std_err").fill_nan(None),
        )
        return rows.select("metric", *columns, "candidate").collect(engine="in-memory")

    def losses(self) -> pl.DataFrame:
        """`metric candidate loss` in the order of `summary`. The lowest loss ranks first; null is not ranked."""
        mean = pl.when(n=len(self._stored.info.folds)).then("mean")
        better = pl.col("metric").replace_strict(self.directions(None), return_dtype=pl.String)
        return self.summary(None, "standing").select("metric", "candidate", loss=loss(mean, better))

    def directions(self, metrics: Metrics | None) -> dict[str, str | None]:
        wanted = self._wanted(metrics).items()
        return {name: entry.better if entry else self._stored.directions[name] for name, entry in wanted}

    def contenders(self, metric: str | Metric | None) -> tuple[pl.DataFrame, pl.DataFrame, str]:
        """The summaries of standing and of value for the candidates scored on every fold, and the direction."""
        if not isinstance(metric, str | Metric | None):
            raise FrametuneError(f"Choose by one metric, such as 'rmse', not by {metric!r}.")
        metric = next(iter(self._stored.info.metrics)) if metric is None else metric
        [(name, better)] = self.directions(metric).items()
        if better is None:
            raise FrametuneError(f"{name} is neither better high nor better low. Choose by another metric.")
        complete, plain = (self.complete(metric, of) for of in ("standing", "value"))
        if complete.is_empty():
            raise FrametuneError(f"No candidate has {name} on every fold, so none can win. {self._why_none(name)}")
        unscored = lacking(self._stored, [name])["candidate"].unique().sort().to_list()
        if unscored and self._wanted(metric)[name] is None:
            warn(
                f"Candidate {listing(unscored)}, from another call of tune, was never scored on {name} and is "
                "left out of this choice. To include it, call ft.tune with this metric and all candidates in the grid."
            )
        return complete, plain, better

    def complete(self, metric: str | Metric, of: str) -> pl.DataFrame:
        return self.summary(metric, of).filter(n=len(self._stored.info.folds)).drop_nulls("mean")

    def predictions(self, candidate: int | None) -> pl.DataFrame:
        rows, kept = self.out_of_fold(candidate), self._stored.kept()
        assert kept is not None, "rows are stored with the predictions"
        own = kept[kept["row"].search_sorted(rows["row"])].drop("row")
        predicted = [rows.get_column(name) for name in ["estimate", *self._target.score_columns]]
        return rows.select("row", *KEY).cast(pl.Int64).hstack(own).hstack(predicted)

    def out_of_fold(self, candidate: int | None) -> pl.DataFrame:
        """As `StoredRun.predictions` gives them."""
        worked = self._stored.worked if candidate is None else self._stored.worked.filter(candidate=candidate)
        if worked.is_empty():
            raise FrametuneError("No fit of that candidate has succeeded. See run.failures().")
        if not worked["has_predictions"].all():
            raise FrametuneError(f"The run was made with save_predictions=False. {_NO_PREDICTIONS}.")
        return self._stored.predictions(None if candidate is None else [candidate])

    def scorer(self, metrics: Metrics | None, given: Metrics | None) -> Scorer:
        """For these metrics, where the run's own come with their functions, or else are among those `given`."""
        offered = [each for each in as_list(given) if isinstance(each, Metric)] if given is not None else []
        at_hand = [*(self._setup.scorer.entries if self._setup else []), *(resolve(offered) if offered else [])]
        entries = []
        for name, entry in self._wanted(metrics).items():
            known = [CATALOGUE[name]] if name in CATALOGUE else []
            same = (each for each in [*at_hand, *known] if each.name == name and has_stored_values(self._stored, each))
            if (entry := entry or next(same, None)) is None:
                raise FrametuneError(
                    f"A results file does not hold the function of {name!r}. Pass the ft.Metric itself in metrics."
                )
            entries.append(entry)
        return Scorer(self._target, entries, weighted=self._stored.provenance.weighted)

    def _wanted(self, metrics: Metrics | None) -> dict[str, Entry | None]:
        """Each metric by name, with None where the stored values are all there are."""
        info, wanted = self._stored.info, dict[str, Entry | None]()
        for metric in list(info.metrics) if metrics is None else as_list(metrics):
            known = info.provenance.definitions.get(metric) if isinstance(metric, str) else None
            if isinstance(metric, str) and (metric in info.metrics or known not in (None, metric)):
                wanted[metric] = None
            else:
                [entry] = resolve([metric])
                wanted[entry.name] = entry
        return wanted

    def _compute(self, entries: list[Entry]) -> None:
        """Scores the stored predictions, in one pass, on the metrics that are not at hand."""
        stored, new = self._stored, []
        for entry in entries:
            key = entry.name, identify(entry.function)
            if has_stored_values(stored, entry) and lacking(stored, [entry.name]).is_empty():
                self._computed[key] = _with_standing(stored.fold_metrics, entry.name)
            elif key not in self._computed:
                new.append(entry)
        if not new:
            return
        scorer = Scorer(self._target, new, weighted=stored.provenance.weighted)
        worked = stored.worked
        if not worked["has_predictions"].all():
            raise FrametuneError(
                f"The run was not scored on {new[0].name} and kept no predictions to compute it from. "
                f"{_NO_PREDICTIONS}, or with {new[0].name!r} among its metrics."
            )
        usual = stored.provenance.identity["balance"]
        if any(params.get("balance", usual) != "None" for params in stored.provenance.candidates):
            warn_of_inflated_probabilities(scorer)
        scored = rescore(stored, scorer, worked, self._setup.dataset.data if self._setup else None)
        rows = [(*key, name, value) for key, metrics in scored.items() for name, value in metrics.items()]
        values = pl.DataFrame(rows, _VALUES, orient="row")
        self._computed |= {(entry.name, identify(entry.function)): _with_standing(values, entry.name) for entry in new}

    def _why_none(self, name: str) -> str:
        if len(errors := self._stored.fits["error"].drop_nulls()):
            return f"{len(errors):,} fits failed (see run.failures()), the first with {errors[0]}"
        if self._stored.status != "finished":
            return "The run has not finished. The same call of ft.tune continues it."
        return f"{name} is undefined on some folds, as a ratio of 0 to 0 is. Choose by another metric."


def _with_standing(values: pl.DataFrame, name: str) -> pl.DataFrame:
    standings = values.filter(metric=STANDING + name).select(*KEY, standing="value")
    rows = values.filter(metric=name).join(standings, on=KEY, how="left", maintain_order="left")
    return rows.select(*_VALUES, standing=pl.coalesce("standing", "value")).cast(pl.Schema(_VALUES))
