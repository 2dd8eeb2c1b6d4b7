"""The fits are the optimum of the documented objective."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from frametune import FrametuneWarning, LinearReg, LogisticReg
from tests.linear.tables import classes_of, correlated, distance_from_optimum, mixed, outputs

DATA = Path(__file__).parents[1] / "data"
PENALTIES = [(1e-6, 1), (0.02, 1), (5, 1), (1e-3, 0.5), (1e-5, 0), (0.3, 0)]
tasks = pytest.mark.parametrize("classes", [0, 2, 3, 4], ids=["linear", "binary", "three", "four"])


def task(classes, truth):
    return (LogisticReg, classes_of(truth, classes)) if classes else (LinearReg, truth)


@pytest.mark.filterwarnings("ignore:The features separate the classes")
@parametrize_with_checks([LinearReg(), LinearReg(0.01, 0.5), LogisticReg(), LogisticReg(0.01, 0.5)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_coefficients_match_glmnet():
    train = pl.read_csv(DATA / "regression_200x50.csv").filter(split="train")
    expected = pl.read_csv(DATA / "regression_200x50.coefficients.csv")
    model = LinearReg(0.01, 1).fit(train.drop("y", "split", "fold"), train["y"])
    assert ["intercept", *model.terms_] == expected["term"].to_list()
    assert_allclose([model.intercept_, *model.coef_], expected["estimate"], atol=1e-4)


@tasks
@pytest.mark.parametrize(
    ("rows", "columns", "correlation"),
    [(300, 8, 0.5), (200, 15, 0.9999), (24, 40, 0.3)],
    ids=["tall", "collinear", "wide"],
)
def test_optimality_conditions_hold(classes, rows, columns, correlation):
    features, truth = correlated(rows, columns, correlation=correlation)
    kind, truth = task(classes, truth)
    weight = np.random.default_rng(1).exponential(size=rows)
    for penalty, mixture in PENALTIES:
        model = kind(penalty, mixture).fit(features, truth, weight)
        assert distance_from_optimum(model, features, truth, weight) < 1e-7


@pytest.mark.parametrize(("penalty", "mixture"), [(0.05, 1), (0.05, 0.3)])
def test_linear_matches_scikit_learn(penalty, mixture):
    features, truth = correlated(200, 8)
    lasso, ridge = penalty * mixture, penalty * (1 - mixture) / truth.std()
    peer = ElasticNet(lasso + ridge, l1_ratio=lasso / (lasso + ridge), tol=1e-14, max_iter=100_000)
    peer.fit(features / features.std(axis=0), truth)
    model = LinearReg(penalty, mixture).fit(features, truth)
    assert_allclose(model.coef_ * features.std(axis=0), peer.coef_, atol=1e-8)
    assert_allclose(model.intercept_, peer.intercept_, rtol=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("penalty", "mixture"), [(0.02, 1), (0.02, 0.4), (0.05, 0), (0, 0)])
def test_logistic_matches_scikit_learn(classes, penalty, mixture):
    features, truth = correlated(200, 5)
    labels, standard = classes_of(truth, classes), (features - features.mean(axis=0)) / features.std(axis=0)
    peer = LogisticRegression(
        C=1 / (200 * penalty) if penalty else np.inf,
        l1_ratio=mixture,
        solver="saga" if mixture else "newton-cg",
        tol=1e-11,
        max_iter=100_000,
        random_state=0,
    ).fit(standard, labels)
    model = LogisticReg(penalty, mixture).fit(features, labels)
    assert_allclose(model.coef_ * features.std(axis=0), peer.coef_, atol=1e-6)
    assert_allclose(model.predict_proba(features), peer.predict_proba(standard), atol=1e-6)


@pytest.mark.parametrize(("rows", "columns"), [(100, 6), (10, 30)])
def test_no_penalty_is_the_shortest_least_squares_solution(rows, columns):
    features, truth = correlated(rows, columns)
    standard = (features - features.mean(axis=0)) / features.std(axis=0)
    expected = np.linalg.lstsq(standard, truth - truth.mean(), rcond=1e-10)[0]
    assert_allclose(LinearReg().fit(features, truth).coef_ * features.std(axis=0), expected, atol=1e-11)


@tasks
@pytest.mark.parametrize(("penalty", "mixture"), [(0.01, 1), (0.1, 0)])
def test_whole_weights_equal_repeated_rows(classes, penalty, mixture):
    frame, truth = mixed(150)
    kind, truth = task(classes, truth)
    weight = np.random.default_rng(2).integers(4, size=150)
    frame[0, "colour"], frame[0, "size"], weight[0] = "only here", 1e300, 0
    repeated = np.repeat(np.arange(150), weight)
    weighted = kind(penalty, mixture).fit(frame, truth, sample_weight=weight)
    plain = kind(penalty, mixture).fit(frame[repeated], truth[repeated])
    assert weighted.terms_ == plain.terms_
    assert_allclose(outputs(weighted, frame[1:]), outputs(plain, frame[1:]), atol=1e-8)


def test_a_class_of_weight_zero_is_absent():
    model = LogisticReg(0.1).fit([[0], [1], [2], [3]], ["a", "b", "c", "b"], [1, 1, 0, 1])
    assert model.classes_.tolist() == ["a", "b"]


@tasks
@pytest.mark.parametrize(("penalty", "mixture"), [(0, 1), (0.01, 1), (0.1, 0)])
def test_offsets_and_constant_columns_change_nothing(classes, penalty, mixture):
    features, truth = correlated(300, 4)
    kind, truth = task(classes, truth)
    rounding = np.resize([0.3, 0.1 + 0.2], 300)
    moved = np.column_stack([features + 1e9, np.full(300, 0.1), np.zeros(300), rounding])
    offset = 0 if classes else 1e9
    model, plain = kind(penalty, mixture).fit(moved, truth + offset), kind(penalty, mixture).fit(features, truth)
    assert not model.coef_[..., 4:].any()
    assert_allclose(model.coef_[..., :4], plain.coef_, rtol=1e-4, atol=1e-6)
    assert_allclose(outputs(model, moved) - offset, outputs(plain, features), atol=1e-4)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("penalty", [0, 0.01])
def test_copies_of_a_column_share_its_coefficient(classes, penalty):
    features, truth = correlated(300, 4)
    kind, truth = task(classes, truth)
    single = kind(penalty).fit(features, truth).coef_[..., 0]
    both = kind(penalty).fit(np.column_stack([features, -features[:, 0]]), truth).coef_
    assert_allclose([both[..., 0], -both[..., 4]], [single / 2, single / 2], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("features", "truth"), [([[1], [2], [4]], [0.1] * 3), ([[7]], [0.1])])
def test_a_constant_truth_is_the_intercept(features, truth):
    model = LinearReg(0.1, 0.5).fit(features, truth)
    assert (model.intercept_, *model.coef_) == (pytest.approx(0.1), 0)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([0, 0, 0, 1, 1, 1], [0, 0, 1, 1]), ([0, 0, 0, 1, 1, 0], [0, 0, 1, 0.5])],
    ids=["wholly", "partly"],
)
def test_separated_classes_warn_without_a_penalty(labels, expected):
    frame = pl.DataFrame({"level": list("aabcdd")})
    with pytest.warns(FrametuneWarning, match="separate the classes"):
        model = LogisticReg().fit(frame, labels)
    assert_allclose(model.predict_proba(frame[1:5])[:, 1], expected, atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_confident_fits_that_have_an_optimum_do_not_warn():
    features, labels = np.array([[-500.0], [-1], [-0.1], [0.1], [1], [500]]), np.array([0, 0, 1, 0, 1, 1])
    assert distance_from_optimum(LogisticReg().fit(features, labels), features, labels) < 1e-6
    separated = np.sort(labels)
    assert distance_from_optimum(LogisticReg(1e-5).fit(features, separated), features, separated) < 1e-6


@pytest.mark.parametrize("classes", [0, 2])
def test_long_tables_give_one_answer_on_any_number_of_threads(classes):
    features, truth = correlated(40_000, 4)
    kind, truth = task(classes, truth)
    weight = np.random.default_rng(3).random(40_000)
    with threadpool_limits(2):
        before = threadpool_info()
        model = kind(0.01, 0.5).fit(features, truth, weight)
        assert threadpool_info() == before
    with threadpool_limits(1):
        assert kind(0.01, 0.5).fit(features, truth, weight).coef_.tolist() == model.coef_.tolist()
    assert distance_from_optimum(model, features, truth, weight) < 1e-8
