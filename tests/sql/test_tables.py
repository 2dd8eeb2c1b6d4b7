"""The table macros that give metrics and confusion cells, against the oracles and against R."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from sklearn import metrics as sk

from frametune.metrics.catalogue import CATALOGUE, Family
from tests.conformance.cases import CASES, Case
from tests.conformance.matrix import agree, faults
from tests.conformance.oracles import complete_rows, expected
from tests.conformance.tables import STACKS, tables_of
from tests.sql.bare import query

DATA = Path(__file__).parents[1] / "data"
RANKING = ["roc_auc", "average_precision", "pr_auc", "gini", "ks"]
LABELS = ["accuracy", "sensitivity", "recall", "specificity", "precision", "f1"]
SCORES = "MAP {'a': p_a, 'b': p_b, 'c': p_c}"
WEIGHTS = pytest.mark.parametrize("weight", [None, "weight"])


def close_to(value):
    return None if value is None else pytest.approx(value, rel=1e-9)


def scored_case(metric, weight):
    options = {"threshold": 0.7} if CATALOGUE[metric].family is Family.LABELS else {}
    options |= {"beta": 1} if metric == "f_beta" else {}
    return Case(metric, "event", "score", options, weight)


@WEIGHTS
@pytest.mark.parametrize("stack", STACKS)
def test_binary_metrics(stack, weight):
    names = RANKING + LABELS + ([] if stack == "unbounded" else ["log_loss", "brier"])
    options = f"per := name, weight := {weight or 1}, threshold := 0.7, metrics := {names}"
    found = query(f"FROM ft_binary_metrics(t, event, score, {options})", t=STACKS[stack])
    tables = tables_of(STACKS[stack])
    assert found["per", "metric"].rows() == [(name, metric) for name in sorted(tables) for metric in names]
    for name, metric, value, n in found.rows():
        case = scored_case(metric, weight)
        assert agree(value, expected(case, tables[name])), (name, metric)
        assert n == len(complete_rows(case, tables[name]))


@pytest.mark.parametrize("name", ["ties", "NaN", "all tied", "no positives", "all missing"])
def test_binary_metrics_of_one_group(name):
    table = STACKS["awkward"].filter(name=name)
    found = query(f"FROM ft_binary_metrics(t, event, score, per := name, metrics := {RANKING})", t=table)
    assert found["value"].to_list() == [close_to(expected(scored_case(metric, None), table)) for metric in RANKING]


def test_binary_metrics_by_default_match_yardstick():
    found = query(f"FROM ft_binary_metrics('{DATA / 'binary_40.csv'}', y, prob)")
    reference = dict(pl.read_csv(DATA / "binary_40.metrics.csv").rows())
    names = [*RANKING[:2], "log_loss", "brier", "accuracy", "sensitivity", "specificity", "precision", "f1"]
    assert found.rows() == [(None, name, close_to(reference[name]), 40) for name in names]


def test_scores_that_are_not_probabilities_get_ranking_metrics_alone():
    found = query("FROM ft_binary_metrics(t, event, score)", t=STACKS["unbounded"])
    assert found["metric"].to_list() == RANKING[:2]


@pytest.mark.parametrize("stack", STACKS)
def test_multiclass_roc_auc(stack):
    def engine(table, cases):
        for case in cases:
            options = f"weight := {case.weight or 1}, average := '{case.options.get('average', 'macro')}'"
            found = query(f"FROM ft_multiclass_roc_auc(t, tier, {SCORES}, per := name, {options})", t=table)
            tables = tables_of(table)
            assert found["n"].to_list() == [len(complete_rows(case, tables[name])) for name in sorted(tables)]
            yield from ((case, name, value) for name, value in found["per", "value"].rows())

    cases = [case for case in CASES["roc_auc"] if case.per_class and case.options.get("average") != "hand_till"]
    cases = [case for case in cases if "max_fpr" not in case.options]  # With a score per class, that is Python only.
    assert faults(engine, stack, cases) == []


@WEIGHTS
@pytest.mark.parametrize("stack", ["awkward", "narrow"])
def test_class_metrics(stack, weight):
    found = query(f"FROM ft_class_metrics(t, tier, guess, per := name, weight := {weight or 1})", t=STACKS[stack])
    right = []
    for name, table in sorted(tables_of(STACKS[stack]).items()):
        case = Case("f1", "tier", "guess", weight=weight)
        rows = complete_rows(case, table)
        for label in sorted({label for _, *labels, w in rows for label in labels if w > 0}) or [None]:
            for metric in ("precision", "recall", "specificity", "f1"):
                value = expected(replace(case, metric=metric, options={"positive": label}), table)
                right.append((name, label, metric, close_to(value), len(rows)))
    assert found.rows() == right


@WEIGHTS
def test_confusion_matrix_has_every_pair_in_every_group(weight):
    stack = STACKS["awkward"]
    found = query(f"FROM ft_confusion_matrix(t, tier, guess, per := name, weight := {weight or 1})", t=stack)
    assert found.columns == ["per", "truth", "estimate", "n"]
    tables = tables_of(stack)
    assert found.drop("n").rows() == [(name, a, b) for name in sorted(tables) for a in "abc" for b in "abc"]
    for name, table in tables.items():
        rows = [row for row in complete_rows(Case("f1", "tier", "guess", weight=weight), table) if row[-1] > 0]
        right = [0] * 9
        if rows:
            _, y, p, w = zip(*rows, strict=True)
            right = sk.confusion_matrix(y, p, sample_weight=w, labels=list("abc")).ravel()
        assert found.filter(per=name)["n"].to_list() == pytest.approx(right, rel=1e-9)


def test_confusion_matrix_matches_the_textbook():
    found = query(f"FROM ft_confusion_matrix('{DATA / 'binary_40.csv'}', y = 1, prob >= 0.5)")
    assert found.drop("per").rows() == [(False, False, 16), (False, True, 4), (True, False, 3), (True, True, 17)]


@pytest.mark.parametrize("negative", [0, False, 0.0])
def test_one_binary_label_still_gives_four_cells(negative):
    found = query("FROM ft_confusion_matrix(t, y, y)", t=pl.DataFrame({"y": [negative] * 3}))
    assert found.drop("per").rows() == [(0, 0, 3), (0, 1, 0), (1, 0, 0), (1, 1, 0)]


@pytest.mark.parametrize(("truth", "estimate"), [("y", "y = 1"), ("y = 1", "y::DOUBLE"), ("y::UTINYINT", "y::FLOAT")])
def test_labels_match_across_types(truth, estimate):
    table = pl.DataFrame({"y": [0, 0, 1]})
    assert query(f"FROM ft_confusion_matrix(t, {truth}, {estimate})", t=table)["n"].to_list() == [2, 0, 0, 1]
    assert query(f"FROM ft_class_metrics(t, {truth}, {estimate})", t=table)["value"].to_list() == [1] * 8


@pytest.mark.parametrize("truth", ["y", "y = 1"])
@pytest.mark.parametrize("score", ["p", "p::FLOAT", "try_cast(p AS DECIMAL(2, 2))"])
def test_a_threshold_makes_labels_of_the_truths_type_and_leaves_out_nan(truth, score):
    table = pl.DataFrame({"y": [0, 0, 0, 1, 1, 1], "p": [0.1, 0.7, float("nan"), 0.7, 0.9, None]})
    found = query(f"FROM ft_confusion_matrix(t, {truth}, {score}, threshold := 0.7)", t=table)
    assert found.drop("per").rows() == [(0, 0, 1), (0, 1, 1), (1, 0, 0), (1, 1, 2)]
    assert found["truth", "estimate"].dtypes == [pl.Int64 if truth == "y" else pl.Boolean] * 2
    found = query(f"FROM ft_class_metrics(t, {truth}, {score}, threshold := 0.7)", t=table)
    assert found.filter(metric="precision")["class", "value", "n"].rows() == [(0, 1, 4), (1, close_to(2 / 3), 4)]


@WEIGHTS
def test_binary_metrics_has_every_metric_of_labels(weight):
    names = [name for name, entry in CATALOGUE.items() if entry.family is Family.LABELS]
    options = f"per := name, weight := {weight or 1}, threshold := 0.7, metrics := {names}"
    tables = tables_of(STACKS["awkward"])
    found = query(f"FROM ft_binary_metrics(t, event, score, {options})", t=STACKS["awkward"])
    assert found.height == len(names) * len(tables)
    for name, metric, value, _ in found.rows():
        assert agree(value, expected(scored_case(metric, weight), tables[name])), (name, metric)
