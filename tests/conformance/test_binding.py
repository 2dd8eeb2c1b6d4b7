"""A metric with any options gives one value, or one error, from an expression, `evaluate`, `record` and a run."""

import inspect
from functools import cache, partial

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

import frametune as ft
from tests.inside import CATALOGUE, Family

pytestmark = pytest.mark.filterwarnings("ignore::frametune.FrametuneWarning")

TARGETS = {
    "amounts": (None, None),
    "0 and 1": ([0, 1], 1),
    "two words": (["no", "yes"], "yes"),
    "three words": (["F", "L", "M"], None),
    "one of three words": (["F", "L", "M"], "F"),
    "one of three numbers": ([0, 1, 2], 0),
}


@cache
def run_of(target, weight):
    """A run, and the predictions of its one scored fold."""
    (labels, positive), random = TARGETS[target], np.random.default_rng(0)
    x = random.normal(size=120)
    y = x + random.normal(size=120) + 9
    if labels:
        y = np.array(labels)[(y.argsort().argsort() * len(labels)) // 120]
    split = ["train", "validation"] * 60
    data = pl.DataFrame(
        {"x": x, "y": y, "w": random.uniform(0, 3, 120), "day": random.permutation(120), "split": split}
    )
    model = ft.LogisticReg() if labels else ft.LinearReg()
    run = ft.tune(model, data, "y", features="x", positive=positive, weight=weight)
    return run, run.predictions()


def option_sets(entry, labels):
    if entry.family is Family.REGRESSION:
        own = [{"delta": 0.5}, {"delta": -1}, {"quantile": 0.9}, {"power": 1}, {"time": "day"}, {"naive_mae": 2}]
        sets = [{}, {"weight": "w"}, *own]
    else:
        first, last, absent = labels[0], labels[-1], type(labels[0])(7)
        averages = [{}, {"average": "macro"}, {"average": "weighted", "labels": [first, last]}, {"average": "mean"}]
        positives = [{}, {"positive": first}, {"positive": last}, {"positive": absent}]
        sets = [a | p | t for a in averages for p in positives for t in ({}, {"threshold": 0.3})]
        sets += [{"average": "micro"}, {"average": "hand_till"}, {"weight": "w"}, {"beta": 2}, {"bins": 3}, {"bins": 0}]
        sets += [{"max_fpr": 0.2}, {"binning": "quantile"}]
    known = inspect.signature(entry.function).parameters
    return [options for options in sets if options.keys() <= known.keys()]


def outcome(compute):
    try:
        return compute()
    except ft.FrametuneError as error:
        return str(error)


def scores_of(target):
    labels, positive = TARGETS[target]
    return None if not labels else {label: f"score_{label}" for label in labels} if positive is None else "score"


def as_expression(entry, options, target, weight):
    """The call that says the same of one class or of all."""
    score, (labels, positive) = scores_of(target), TARGETS[target]
    options = {"weight": weight, **({"positive": positive} if labels else {}), **options}
    if entry.averages and options["positive"] is None:
        options.setdefault("average", "macro")
    if entry.family is Family.TRUTH:
        return entry.function("y", **options)
    if "threshold" in options:
        return entry.function("y", score.get(options["positive"]) if isinstance(score, dict) else score, **options)
    return entry.function("y", score if entry.family in (Family.RANKING, Family.PROBABILITY) else "estimate", **options)


def is_refused_by_the_call(options, entry, target):
    """What only a call can know to be wrong: whose the weights and scores are, and which labels there are."""
    labels, positive = TARGETS[target]
    own = options.get("positive")
    reads_score = entry.family in (Family.RANKING, Family.PROBABILITY) or "threshold" in options
    is_other = own is not None and (own not in labels or (reads_score and positive not in (None, own)))
    return "weight" in options or is_other


# One of each way in which a metric of labels takes its options; the formulas themselves are held to oracles.
OF_LABELS = ("accuracy", "precision", "f_beta", "mcc")
CASES = [
    (target, name)
    for target, (labels, _) in TARGETS.items()
    for name, entry in CATALOGUE.items()
    if (entry.family is Family.REGRESSION) == (labels is None)
]


@pytest.mark.parametrize(("target", "name"), CASES)
def test_every_route_binds_a_metric_alike(target, name, tmp_path):
    entry, (labels, positive) = CATALOGUE[name], TARGETS[target]
    weight = "w" if len(name) % 2 else None
    run, rows = run_of(target, weight)
    shared = {"estimate": "estimate", "score": scores_of(target), "positive": positive, "weight": weight}
    sets = option_sets(entry, labels)
    if entry.family is not Family.REGRESSION and name not in (
        *OF_LABELS,
        "roc_auc",
        "brier",
        "calibration_error",
        "prevalence",
    ):
        sets = sets[list(CATALOGUE).index(name) % 7 :: 7]
    valued = {}
    for number, options in enumerate(sets):
        metric = ft.Metric(f"m{number}", partial(entry.function, **options), "lower")
        evaluated = outcome(lambda m=metric: ft.evaluate(rows, "y", metrics=m, **shared)["value"].item())
        of_run = outcome(lambda m=metric: run.fold_metrics(m)["value"].item())
        try:
            expressed = rows.select(as_expression(entry, options, target, weight)).item()
        except (ft.FrametuneError, pl.exceptions.PolarsError) as error:
            expressed = error
        if isinstance(evaluated, str):
            recording = partial(ft.record, rows, "y", metrics=metric, db=tmp_path / "r.duckdb", name="no", **shared)
            assert of_run == outcome(recording) == evaluated, options
            assert isinstance(expressed, Exception) or is_refused_by_the_call(options, entry, target), options
        else:
            assert of_run == pytest.approx(evaluated, abs=1e-12), options
            assert expressed == pytest.approx(evaluated, abs=1e-12), options
            valued[metric] = evaluated
    if valued and name in (*OF_LABELS, "roc_auc", "brier", "mase"):
        recorded = ft.record(rows, "y", metrics=list(valued), db=tmp_path / "r.duckdb", name="all", **shared)
        assert recorded["value"].to_list() == pytest.approx(list(valued.values()), abs=1e-12)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"average": "macro"}, lambda y, p: f1_score(y == 0, p == 0, average="macro")),
        ({"positive": 1}, lambda y, p: f1_score(y == 1, p == 1)),
        ({"average": "macro", "labels": [1, 2]}, lambda y, p: f1_score(y, p, average="macro", labels=[1, 2])),
    ],
)
def test_a_metrics_own_classes_beside_the_positive_of_the_call(options, expected):
    run, rows = run_of("one of three numbers", None)
    found = run.fold_metrics(ft.Metric("m", partial(ft.f1, **options), "higher"))["value"].item()
    assert found == pytest.approx(expected(rows["y"], rows["estimate"]))


def test_the_message_of_a_guard_is_found_inside_that_of_polars():
    data = pl.DataFrame({"x": [0.0, 1, 2, 3], "y": -5.0, "fold": [1, 1, 2, 2]})
    with pytest.raises(ft.FrametuneError, match=r"cause: Column 'y' holds -5.0 but [^\"\]]*\.$"):
        ft.tune(ft.LinearReg(), data, "y", metrics="rmsle")


def test_one_score_cannot_speak_for_another_class():
    _, rows = run_of("one of three numbers", None)
    other = ft.Metric("m", partial(ft.f1, positive=1), "higher")
    with pytest.raises(ft.FrametuneError, match="names other classes than 0"):
        ft.evaluate(rows, "y", score="score", positive=0, metrics=other)
