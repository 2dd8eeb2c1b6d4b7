"""Products of groups, classes, thresholds and resamples are bounded or refused."""

import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import f1_score, multilabel_confusion_matrix

import frametune as ft
from tests.evaluation.tables import CLASSES, scored

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")

TABLE = scored()
IDS = pl.select(id=pl.int_range(50_000)).with_columns(y=pl.col("id") % 2, tier=pl.col("id") % 400, p=0.5)
MODELS = [pl.col("p").alias(f"p{i}") for i in range(5)]
MEASURED = """
import resource, warnings, numpy as np, polars as pl, frametune as ft
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
rows = pl.DataFrame(rng.integers(1000, size=(20_000, 2)), ["t", "e"]).with_columns(p=rng.random(20_000))
rows = rows.with_row_index("id").with_columns(g=pl.col("id") % 5000, y=pl.col("t") < 500)
ft.evaluate(rows, "y", score="p")
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
size = ({}).estimated_size()
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024, size)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak in Linux's units")
@pytest.mark.parametrize(
    "call",
    [
        'ft.evaluate(rows, "t", estimate="e", by="g", average="macro", labels=range(1000))',
        'rows.group_by("g").agg(ft.f1("t", "e", average="macro", labels=range(1000)))',
        'ft.threshold_metrics(rows, "y", "p", by="id", thresholds=np.linspace(0, 1, 200))',
        'ft.threshold_metrics(rows, "y", [pl.col("p").alias(str(i)) for i in range(40)], thresholds=range(50_000))',
    ],
)
def test_memory_follows_the_rows_and_the_result(call):
    # Through a shell, since a direct child starts with the peak of this process.
    command = ["sh", "-c", '"$0" -c "$1"; exit $?', sys.executable, MEASURED.format(call)]
    growth, result = map(int, subprocess.check_output(command).split())
    assert growth < max(150e6, 2 * result)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (partial(ft.threshold_metrics, IDS, "y", MODELS), "101 thresholds times 5 models"),
        (partial(ft.decision_curve, IDS, "y", {0: "p", 1: "p"}, thresholds=np.arange(300) / 300), "2 classes"),
        (partial(ft.evaluate, IDS, "tier", estimate="tier", average="none", labels=range(400)), "400 classes"),
        (partial(ft.evaluate, IDS, "tier", estimate="tier", average="none", ci=0.9), "400 classes times 4 metrics"),
        (partial(ft.confusion_matrix, IDS, "tier", estimate="tier"), "160,000 cells"),
    ],
)
def test_a_product_past_the_limit_is_refused_with_its_factors(call, cause):
    with pytest.raises(ft.FrametuneError, match=f"50,000 groups times .*{cause}.* limit is 20,000,000"):
        call(by="id")


def test_an_option_that_alone_is_past_the_limit_is_refused_unread():
    with pytest.raises(ft.FrametuneError, match="10,000,000,000 thresholds"):
        ft.threshold_metrics(TABLE, "y", "prob", thresholds=range(10**10))
    with pytest.raises(ft.FrametuneError, match="over 50,000 classes"):
        ft.evaluate(IDS, "tier", estimate="tier", average="macro", labels=range(10**10))


@pytest.mark.parametrize(
    "call",
    [
        partial(ft.threshold_metrics, TABLE, "y", ["prob", "p_a"], costs={"fn": "amount", "tn": "w"}),
        partial(ft.roc_curve, TABLE, "tier", CLASSES, thresholds=[0.2, 0.5]),
        partial(ft.pr_curve, TABLE, "y", "prob", thresholds=[0.2, 2]),
        partial(ft.gain_curve, TABLE, "y", "prob", thresholds=[0.2, 0.5]),
        partial(ft.decision_curve, TABLE, "y", "prob"),
        partial(ft.evaluate, TABLE, "tier", score=CLASSES, metrics=["f1", "roc_auc"], average="none"),
        partial(ft.evaluate, TABLE, "tier", score=CLASSES, metrics="roc_auc", average="none"),
        partial(ft.confusion_matrix, TABLE, "y", score=["prob", "p_a"]),
    ],
)
def test_a_result_is_the_same_when_made_group_by_group(call, shrink):
    whole = call(by="region", weight="w")
    shrink(stretch_rows=1)
    assert_frame_equal(call(by="region", weight="w"), whole)


def test_bounds_are_the_same_when_statistics_take_turns(shrink):
    call = partial(ft.compare, TABLE, "y", score=["prob", "p_a"], metrics=["f1", "brier", "ks"], resamples=50)
    together = call()
    shrink(values_at_once=50)
    assert_frame_equal(call(), together)


def test_labels_that_a_group_lacks_count_as_all_true_negatives():
    rng, labels = np.random.default_rng(0), [0, 1, 2, 3, 7, 8]
    data = pl.DataFrame({"t": rng.integers(6, size=40), "e": rng.integers(6, size=40), "g": np.arange(40) % 8})
    options = {"estimate": "e", "by": "g", "labels": labels}
    expected = {"macro": [], "micro": [], "none": [], "f1": []}
    for _, group in data.sort("g").group_by("g", maintain_order=True):
        tn, fp = multilabel_confusion_matrix(group["t"], group["e"], labels=labels)[:, 0].T
        expected["none"] += list(tn / (tn + fp))
        expected["macro"].append(np.mean(tn / (tn + fp)))
        expected["micro"].append(tn.sum() / (tn + fp).sum())
        expected["f1"].append(f1_score(group["t"], group["e"], labels=labels, average="macro", zero_division=np.nan))
    for average in ("macro", "micro", "none"):
        found = ft.evaluate(data, "t", metrics="specificity", average=average, **options)
        np.testing.assert_allclose(found["value"], expected[average])
    inline = data.group_by("g").agg(ft.f1("t", "e", average="macro", labels=labels)).sort("g")
    np.testing.assert_allclose(inline["f1"], expected["f1"])
