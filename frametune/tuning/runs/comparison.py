"""Chooses between kinds of model on their folds, without touching the test rows."""

import math
from collections.abc import Sequence

import polars as pl
from scipy import stats

from frametune.errors import FrametuneError
from frametune.metrics.catalogue import Metric, Metrics, as_list
from frametune.tuning.models.describe import plain
from frametune.tuning.runs.run import Run

_NUMBERS = ["value", "baseline_value", "difference", "lower", "upper", "p_value"]
_SCHEMA = {
    **dict.fromkeys(["model", "baseline", "metric"], pl.String),
    **dict.fromkeys(_NUMBERS, pl.Float64),
    "n": pl.Int64,
}
_MUST_MATCH = {
    "set of folds": "Add the folds to the table once, and tune every model on that table.",
    "truth or weight": "Tune every model on the same truth and weight.",
    "positive label": "Tune every model with the same positive.",
}


def compare_runs(runs: Sequence[Run], *, metrics: Metrics | None = None, ci: float = 0.95) -> pl.DataFrame:
    """Compare each run's best candidate with the first run's, fold by fold.

    Returns `model baseline metric value baseline_value difference lower upper p_value n`, where `model`
    and `baseline` are the runs' names and `n` counts the folds. Folds share their training rows, so the
    interval and p-value come from the corrected resampled t-test (Nadeau and Bengio). Without `metrics`,
    the first run's are used where every run has them, and otherwise its main one.
    """
    if not isinstance(runs, Sequence) or len(runs) < 2 or not all(isinstance(run, Run) for run in runs):
        raise FrametuneError("compare_runs takes a list of two or more runs, the baseline first.")
    if not (isinstance(plain(ci), float) and 0 < ci < 1):
        raise FrametuneError(f"ci is {ci!r}. Give a level between 0 and 1, such as 0.95.")
    _check_comparable(runs)
    if metrics is None:
        first = list(runs[0]._stored.info.metrics)
        metrics = [name for name in first if all(name in run._stored.info.metrics for run in runs)] or first[:1]
    _check_same_metrics(runs, as_list(metrics))

    names = [run.name for run in runs]
    names = [name if names.count(name) == 1 else f"{name} ({place})" for place, name in enumerate(names, 1)]
    baseline, *others = (run._results.values(metrics).filter(candidate=run._choose()) for run in runs)
    overlap, rows = runs[0]._stored.provenance.held_out_per_fitted, []
    for name, values in zip(names[1:], others, strict=True):
        pairs = values.join(baseline, on=["repeat", "fold", "metric"], suffix="_baseline", maintain_order="left")
        for (metric,), folds in pairs.group_by("metric", maintain_order=True):
            both = folds.select("value", "value_baseline").drop_nulls()
            rows.append((name, names[0], metric, *_corrected_t_test(both, overlap, ci), both.height))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _check_comparable(runs: Sequence[Run]) -> None:
    first = runs[0]._stored.provenance.identity
    for run in runs[1:]:
        for what, advice in _MUST_MATCH.items():
            if run._stored.provenance.identity[what] != first[what]:
                raise FrametuneError(
                    f"The run {run.name!r} has another {what} than {runs[0].name!r}, "
                    f"so they cannot be compared fold by fold. {advice}"
                )


def _check_same_metrics(runs: Sequence[Run], metrics: list[str | Metric]) -> None:
    for name in metrics:
        if isinstance(name, str) and len({run._stored.provenance.definitions.get(name, name) for run in runs}) > 1:
            raise FrametuneError(
                f"The runs do not share one definition of {name!r}. Pass the ft.Metric itself in metrics."
            )


def _corrected_t_test(pairs: pl.DataFrame, overlap: float, ci: float) -> list[float | None]:
    """The values of `_NUMBERS`. `overlap` is the held-out rows for each row fitted on."""
    if pairs.is_empty():
        return [None] * len(_NUMBERS)
    values, baseline = pairs.to_numpy().T
    differences, n = values - baseline, pairs.height
    mean = float(differences.mean())
    means = [float(values.mean()), float(baseline.mean()), mean]
    if n < 2:
        return [*means, None, None, None]
    std_err = math.sqrt(differences.var(ddof=1) * (1 / n + overlap))
    margin = std_err * stats.t.ppf((1 + ci) / 2, n - 1)
    p_value = 2 * stats.t.sf(abs(mean) / std_err, n - 1) if std_err else float(mean == 0)
    return [*means, mean - margin, mean + margin, p_value]
