"""The winner's score, corrected for its having been chosen (Tsamardinos, Greasidou and Borboudakis, 2018)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from frametune.errors import FrametuneError, listing, unknown
from frametune.metrics.binding import Measure
from frametune.metrics.catalogue import loss
from frametune.metrics.inputs import check_option
from frametune.store import StoredRun
from frametune.tuning.problem.dataset import Names, as_names, pick
from frametune.tuning.problem.scoring import Scorer
from frametune.tuning.runs.rescoring import fold_predictions
from frametune.uncertainty.draws import poisson_counts
from frametune.uncertainty.groups import FEWEST_MEMBERS, Group
from frametune.uncertainty.kernel import MEMBER, Resampled
from frametune.uncertainty.sample import Sample, named
from frametune.uncertainty.settings import check_share
from frametune.uncertainty.steps import Array

_SCHEMA = {"metric": pl.String, **dict.fromkeys(["mean", "corrected", "lower", "upper"], pl.Float64)}


@dataclass(frozen=True)
class Correction:
    """`data` is the run's table, if it is at hand."""

    stored: StoredRun
    data: pl.DataFrame | None
    ci: float
    cluster: Names
    resamples: int
    seed: int

    def __post_init__(self) -> None:
        check_share("ci", self.ci, 0.95)
        check_option("resamples", self.resamples, between=(20, 100_000), whole=True)
        check_option("seed", self.seed, between=(0, 2**32), whole=True)
        _check_whole(self.stored)

    def table(
        self, main: Scorer, shown: Scorer, contenders: Sequence[int], winner: int, means: pl.DataFrame
    ) -> pl.DataFrame:
        """`means` has the `metric mean candidate` of every candidate."""
        members = self._members()
        group = Group(0, members, members[MEMBER].n_unique(), np.random.default_rng(self.seed))
        counts = np.hstack([*poisson_counts(group, self.resamples)])
        with threadpool_limits(1, "blas"):
            chosen = np.full(self.resamples, winner)
            if len(contenders) > 1:
                drawn = self._fold_means(main, [main.ranking], contenders, members, counts)
                losses = np.array([loss(drawn[each][:, 0], main.entries[0].better) for each in contenders])
                chosen = np.array(contenders)[np.where(np.isnan(losses), np.inf, losses).argmin(axis=0)]
            left_out = self._fold_means(shown, shown.measures, sorted({*chosen.tolist()}), members, counts == 0)
        rows = []
        for at, entry in enumerate(shown.entries):
            known = dict(means.filter(metric=entry.name).select("candidate", pl.col("mean").fill_null(np.nan)).rows())
            scores = np.full(self.resamples, np.nan)
            for candidate, values in left_out.items():
                # A metric such as r2 is biased on the few rows left out, whoever is chosen. Centring takes that away.
                centred = values[:, at] - _mean(values[:, at]) + known[candidate]
                scores = np.where(chosen == candidate, centred, scores)
            found = scores[np.isfinite(scores)]
            tail = (1 - self.ci) / 2
            numbers = (
                [found.mean(), *np.quantile(found, [tail, 1 - tail])] if 2 * len(found) > len(scores) else [np.nan] * 3
            )
            rows.append((entry.name, known[winner], *np.clip(numbers, *entry.bounds)))
        return pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None)

    def _members(self) -> pl.DataFrame:
        """Each row with the number of what is drawn: the row itself, in every repeat alike, or its cluster."""
        kept = self.stored.kept()
        assert kept is not None, "rows are stored with the predictions"
        source, names = kept if self.data is None else self.data, as_names(self.cluster)
        for name in names:
            if name not in source.columns:
                raise unknown("column" if self.data is not None else "stored column", name, source.columns)
        keys = pick(source, names) if names else kept.select("row")
        keys = keys[kept["row"]] if names and self.data is not None else keys
        keys = pl.DataFrame({str(at): key for at, key in enumerate(keys)}).fill_nan(None)
        if any(keys.null_count().row(0)):
            raise FrametuneError(
                f"cluster= needs a value in each row, and {listing(names)} has gaps. Give those rows ids of their own."
            )
        numbers = keys.select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy()
        if (count := int(numbers.max()) + 1) < FEWEST_MEMBERS:
            raise FrametuneError(f"There are {count} rows or clusters to resample, and it takes {FEWEST_MEMBERS}.")
        # Shuffled, since beyond ten thousand, those of like number are drawn together.
        return pl.DataFrame(
            {"row": kept["row"], MEMBER: np.random.default_rng([self.seed, 1]).permutation(count)[numbers]}
        )

    def _fold_means(
        self,
        scorer: Scorer,
        measures: Sequence[Measure],
        candidates: Sequence[int],
        members: pl.DataFrame,
        counts: Array,
    ) -> Mapping[int, Array]:
        """For each candidate, a row for each resample and a column for each measure: its mean over the folds."""
        sums = {each: np.zeros((2, counts.shape[1], len(measures))) for each in candidates}
        for candidate, sample in self._samples(scorer, measures, candidates, members):
            values = sample(counts)
            sums[candidate] += np.where(np.isnan(values), 0, [values, np.ones_like(values)])
        return {each: total / np.where(folds > 0, folds, np.nan) for each, (total, folds) in sums.items()}

    def _samples(
        self, scorer: Scorer, measures: Sequence[Measure], candidates: Sequence[int], members: pl.DataFrame
    ) -> Iterator[tuple[int, Sample]]:
        kernel = Resampled(scorer.weight)
        values = named([measure.over(kernel) for measure in measures])
        fits = self.stored.worked.filter(pl.col("candidate").is_in(list(candidates)))
        for (candidate, _, _), predictions, others in fold_predictions(self.stored, scorer, fits, self.data):
            member = members[MEMBER][members["row"].search_sorted(predictions["row"])]
            rows = scorer.rows(predictions, others).with_columns(member)
            rows = rows if scorer.weight is None else rows.filter(scorer.weight > 0)
            if rows.height:
                yield candidate, Sample(kernel, values, kernel.terms(rows))


def _check_whole(stored: StoredRun) -> None:
    if not stored.worked["has_predictions"].all():
        raise FrametuneError(
            "The correction resamples predictions, and the run kept none. Call ft.tune with save_predictions=True."
        )
    fits = stored.fits.group_by("candidate").agg(pl.len(), failed=pl.col("error").is_not_null().any())
    if unfinished := fits.filter(~pl.col("failed"), pl.col("len") < len(stored.info.folds)).height:
        raise FrametuneError(
            f"The correction chooses again among all candidates, and {unfinished:,} of them were not scored on every "
            "fold, as in a race or an interrupted run. Fit the rest by the same call, after a race with search='grid' "
            "or 'random'. Or use the test rows."
        )


def _mean(values: Array) -> float:
    found = values[np.isfinite(values)]
    return float(found.mean()) if len(found) else np.nan
