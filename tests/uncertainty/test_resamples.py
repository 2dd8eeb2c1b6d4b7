"""A resample's value is the metric of the table that repeats each row as often as it was drawn."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

import frametune as ft
from frametune.engine.request import Request
from frametune.evaluation.measuring import plan_for
from frametune.uncertainty import sample as sampling
from frametune.uncertainty.draws import _POISSON
from frametune.uncertainty.groups import held_rows
from frametune.uncertainty.kernel import MEMBER, Resampled
from frametune.uncertainty.steps import FEW_ROWS
from tests.evaluation.tables import CLASSES, scored
from tests.inside import Family, metrics_of

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning", "error::RuntimeWarning")


def named(*families):
    return [name for name in metrics_of(*families) if name != "mase"]


OWN = ft.Metric("own", lambda truth, estimate, weight=None: (truth - estimate).quantile(0.8), "lower")
MASE = ft.Metric("scaled", partial(ft.mase, naive_mae=2.0), "lower")
PARTIAL = ft.Metric("partial", partial(ft.roc_auc, max_fpr=0.2), "higher")
BINARY = named(Family.LABELS, Family.PROBABILITY, Family.RANKING, Family.TRUTH)
OF_CLASSES = [*named(Family.LABELS, Family.RANKING), "log_loss", "brier"]
CASES = {
    "regression": {"truth": "amount", "estimate": "forecast", "metrics": [*named(Family.REGRESSION), OWN, MASE]},
    "far from zero": {"truth": pl.col("amount") + 1e9, "estimate": pl.col("forecast") + 1e9, "metrics": ["r2", "ccc"]},
    "binary": {"truth": "y", "score": "prob", "metrics": BINARY},
    "partial": {"truth": "y", "score": "prob", "metrics": [PARTIAL]},
    "macro": {"truth": "tier", "score": CLASSES, "metrics": OF_CLASSES},
    "weighted": {"truth": "tier", "score": CLASSES, "metrics": ["f1", "roc_auc"], "average": "weighted"},
    "pairs": {"truth": "tier", "score": CLASSES, "metrics": ["roc_auc"], "average": "hand_till"},
    "per class": {"truth": "tier", "score": CLASSES, "metrics": ["f1", "ks", "brier"], "average": "none"},
}


def resampled(data, members, counts, **options):
    plan = plan_for(Request(data, **options), {}, ())
    kernel = Resampled(plan.task.table.weight)
    values = [measure.over(kernel) for measure in plan.measures(plan.task.models[0])]
    terms = kernel.terms(held_rows(plan.task).with_columns(pl.Series(MEMBER, members)))
    [found] = sampling.side_by_side([sampling.Sample(kernel, sampling.named(values), terms)], counts)
    return found


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("weight", "cluster_size"), [(None, 1), (None, 7), ("w", 3)])
@pytest.mark.parametrize("cells", [250, 100_000])
def test_every_metric_equals_its_value_on_the_repeated_rows(case, weight, cluster_size, cells, shrink):
    shrink(resampled_cells=cells)
    data = scored(120, digits=1).filter(pl.col("w") > 0)
    members = np.arange(data.height) // cluster_size
    counts = np.random.default_rng(0).poisson(1, (members.max() + 1, 9))
    repeated = pl.concat(
        data[np.repeat(np.arange(data.height), times[members])].with_columns(resample=i)
        for i, times in enumerate(counts.T)
    )
    expected = ft.evaluate(repeated, by="resample", weight=weight, **CASES[case])["value"].to_numpy()
    found = resampled(data, members, counts, weight=weight, **CASES[case])
    np.testing.assert_allclose(found.ravel(), expected, rtol=1e-6 if case == "far from zero" else 1e-9, atol=1e-12)


@pytest.mark.parametrize("rows", [FEW_ROWS, FEW_ROWS + 500])
def test_counts_do_not_overflow_when_every_row_is_drawn_most_often(rows):
    data = pl.DataFrame({"y": np.arange(rows) % (rows // 2) == 2, "prob": np.arange(rows)})
    counts = np.full((100, 1), _POISSON.max())
    found = resampled(data, np.arange(rows) % 100, counts, truth="y", score="prob", metrics=["average_precision"])
    assert found.item() == pytest.approx(average_precision_score(data["y"], data["prob"]), rel=1e-12)


def test_a_resample_without_a_class_has_no_ranking_and_leaves_it_out_of_averages():
    data = pl.DataFrame({"y": [1, 0, 0], "prob": [0.9, 0.5, 0.1], "tier": list("abc"), "guess": list("abb")})
    counts = np.array([[0, 1, 1], [1, 0, 0], [0, 0, 0], [1, 2, 0]]).T
    ranked = resampled(data, range(3), counts, truth="y", score="prob", metrics=named(Family.RANKING))
    assert np.isnan(ranked[:3]).all()
    assert (ranked[3] == 1).all()
    recall = resampled(data, range(3), counts, truth="tier", estimate="guess", metrics="recall")
    np.testing.assert_array_equal(recall[:, 0], [0.5, 1, np.nan, 1])


def test_mase_resamples_each_row_with_its_own_change():
    data = pl.DataFrame({"day": [3, 1, 4, 2], "y": [7.0, 1, 15, 3], "p": [8.0, 3, 10, 3]})
    counts = np.array([[2], [1], [0], [1]])
    found = resampled(data, range(4), counts, truth="y", estimate="p", metrics="mase", time="day")
    assert found.item() == pytest.approx(((2 * 1 + 2 + 0) / 4) / ((2 * 4 + 2) / 3))
