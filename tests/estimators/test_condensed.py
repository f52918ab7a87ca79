"""The accuracy promise, budgets, and what a model does not depend on."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs, make_friedman1, make_moons
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from condvm import CondensedSVC, CondensedSVR, ExactSVC, condense
from condvm.datasets import make_swiss_roll
from condvm.estimators.interop import machine_of


def chessboard(n, seed, squares=6):
    X = np.random.default_rng(seed).random((n, 2))
    return X, (squares * X).astype(int).sum(axis=1) % 2


def rare(n, seed):
    return make_blobs([n - n // 500, n // 500], centers=[[0, 0], [3, 3]], random_state=seed)


def wave(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 2))
    return X, np.sin(2 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.3, n)


PROBLEMS = {
    "roll": (make_swiss_roll, {"gamma": 1}),
    "roll, low C": (make_swiss_roll, {"gamma": 1, "C": 0.01}),
    "roll, high C": (make_swiss_roll, {"gamma": 0.3, "C": 1000}),
    "roll, poly": (make_swiss_roll, {"kernel": "poly", "coef0": 1}),
    "moons, linear": (lambda n, s: make_moons(n, noise=0.3, random_state=s), {"kernel": "linear"}),
    "chessboard": (chessboard, {"gamma": 100, "C": 10}),
    "rare class": (rare, {"gamma": 0.5, "C": 10}),
    "three classes": (lambda n, s: make_blobs(n, centers=2 * np.eye(3), random_state=s), {}),
    "wave": (wave, {"gamma": 1}),
    "wave, low C": (wave, {"gamma": 0.1, "C": 0.05}),
}


def keeps_the_promise(model, exact, X, y):
    ours, e = 1 - model.score(X, y), 1 - exact.score(X, y)
    if y.dtype.kind == "f":
        return ours <= min(1.1 * e, e + 0.005)
    return ours <= min(1.1 * e + 0.0002, e + 0.003)


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_promise_holds_on_far_fewer_vectors(name):
    make, settings = PROBLEMS[name]
    (X, y), test = make(6000, 0), make(15_000, 1)
    ours, theirs = (CondensedSVR, SVR) if y.dtype.kind == "f" else (CondensedSVC, SVC)
    model, exact = ours(**settings).fit(X, y), theirs(**settings).fit(X, y)
    assert keeps_the_promise(model, exact, *test)
    shrunk = condense(exact)
    assert keeps_the_promise(shrunk, exact, *test)
    if name not in ("chessboard", "rare class", "roll, high C"):
        assert 3 * max(len(model.machine_), len(shrunk.machine_)) < len(exact.support_)


@pytest.mark.parametrize("seed", [3, 4, 6])
def test_a_polynomial_condensed_without_rows_holds_far_from_its_boundary(seed):
    exact = SVC(kernel="poly", coef0=1).fit(*make_swiss_roll(6000, seed))
    assert keeps_the_promise(condense(exact), exact, *make_swiss_roll(15_000, 1))


def test_a_problem_that_does_not_condense_ends_as_the_exact_svm():
    (X, y), (X_test, _) = chessboard(3000, 0, 30), chessboard(3000, 1, 30)
    model, exact = (kind(gamma=3000, C=10).fit(X, y) for kind in (CondensedSVC, SVC))
    assert len(model.support_vectors_) == pytest.approx(len(exact.support_), rel=0.05)
    assert (model.predict(X_test) == exact.predict(X_test)).mean() > 0.99


def test_the_papers_experiment_is_small_in_vectors_and_in_memory():
    X, y = make_swiss_roll(500_000, 0)
    tracemalloc.start()
    model = CondensedSVC(gamma=0.1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.support_vectors_) <= 32 and peak < 300e6
    assert model.score(*make_swiss_roll(200_000, 1)) > 0.9931


@pytest.mark.parametrize("budget", [1, 2, 5, 20, 50])
@pytest.mark.parametrize("solver", ["auto", "paper"])
def test_a_budget_is_never_exceeded(budget, solver):
    X, y = chessboard(600, 0, 3)
    model = CondensedSVC(gamma=20, C=10, max_vectors=budget, solver=solver)
    if solver == "paper" and budget == 1:
        with pytest.raises(ValueError, match="max_vectors"):
            model.fit(X, y)
        return
    assert len(model.fit(X, y).support_vectors_) <= budget
    assert len(condense(SVC(gamma=20).fit(X, y), X, budget).support_vectors_) <= budget
    assert budget < 50 or model.score(X, y) > 0.9


def test_row_order_does_not_matter_and_a_seed_repeats():
    X, y = make_swiss_roll(20_000, 0)
    order = np.argsort(y)
    one, other, reseeded = (
        CondensedSVC(random_state=seed).fit(X[rows], y[rows])
        for seed, rows in [(3, slice(None)), (3, order), (4, order)]
    )
    np.testing.assert_array_equal(one.decision_function(X), other.decision_function(X))
    assert not np.array_equal(one.decision_function(X), reseeded.decision_function(X))


def test_wide_sparse_rows_condense_into_sparse_vectors():
    X, y = make_swiss_roll(8000, 0)
    wide = sparse.hstack([sparse.csr_array((8000, 50_000)), sparse.csr_array(X)], format="csr")
    model = CondensedSVC(gamma=1).fit(wide[:6000], y[:6000])
    assert sparse.issparse(model.support_vectors_) and len(model.machine_) <= 128
    assert model.score(wide[6000:], y[6000:]) > 0.985


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_regression_does_not_care_for_the_targets_unit(scale):
    X, y = make_friedman1(2000, noise=1, random_state=0)
    plain = CondensedSVR(C=10, epsilon=0.5).fit(X, y).score(X, y)
    scaled = CondensedSVR(C=10 * scale, epsilon=0.5 * scale).fit(X, scale * y).score(X, scale * y)
    assert scaled == pytest.approx(plain, abs=0.005)


@pytest.mark.parametrize("name", ["roll", "three classes", "wave", "moons, linear"])
@pytest.mark.parametrize("budget", [3, None])
def test_the_certificate_brackets_the_exact_objective(name, budget):
    make, settings = PROBLEMS[name]
    X, y = make(2000, 0)
    ours, theirs = (CondensedSVR, SVR) if y.dtype.kind == "f" else (CondensedSVC, SVC)
    exact = ours(**settings).fit(X, y)
    exact.machine_ = machine_of(theirs(**settings, tol=1e-6).fit(X, y))
    best = exact.certify(X, y)
    assert best.gap < 0.01
    for doubtful_rows in (10, 4096):
        ours_certified = (
            ours(**settings, max_vectors=budget).fit(X, y).certify(X, y, None, doubtful_rows)
        )
        assert (
            0
            <= ours_certified.lower_bound
            <= best.objective
            <= ours_certified.objective * (1 + 1e-5)
        )
    assert budget or ours_certified.gap < 0.1


def test_the_certified_objective_is_the_primal_objective():
    X, y = make_swiss_roll(1000, 0)
    model = ExactSVC(C=2, kernel="linear").fit(X, y)
    hinge = np.maximum(1 - y * model.decision_function(X), 0).sum()
    assert model.certify(X, y).objective == pytest.approx((model.coef_**2).sum() / 2 + 2 * hinge)


def test_condense_reads_scikit_learns_many_class_layout():
    X, y = make_blobs(300, centers=5, random_state=0)
    exact = SVC(decision_function_shape="ovo").fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(
        -machine_of(exact).decision(X), exact.decision_function(X), atol=1e-9
    )


def test_score_tol_gives_up_no_more_than_it_says_for_a_smaller_model():
    (X, y), test = chessboard(4000, 0, 4), chessboard(15_000, 1, 4)
    exact = SVC(gamma=100, C=10).fit(X, y)
    for model in (
        CondensedSVC(gamma=100, C=10, score_tol=0.03).fit(X, y),
        condense(exact, X, y=y, score_tol=0.03),
    ):
        assert 5 * len(model.support_vectors_) < len(exact.support_)
        assert model.score(*test) > exact.score(*test) - 0.03


def test_condense_keeps_a_pipelines_steps_labels_and_probabilities():
    rows, y = make_blobs(3000, centers=3 * np.eye(4), random_state=0)
    frame, labels = pd.DataFrame(100 * rows, columns=list("abcd")), np.array(list("wxyz"))[y]
    model = make_pipeline(StandardScaler(), ExactSVC(probability=True)).fit(frame, labels)
    small = condense(model, frame, y=labels, score_tol=0.01)
    assert small[0] is not model[0] and 3 * len(small[-1].machine_) < len(model[-1].machine_)
    assert small.score(frame, labels) > model.score(frame, labels) - 0.01
    ours, theirs = (log_loss(labels, m.predict_proba(frame)) for m in (small, model))
    assert ours < 1.1 * theirs


def test_condense_without_rows_keeps_the_ranking_of_a_rare_class():
    (X, y), (X_test, y_test) = (
        make_blobs([99 * n, n], centers=1.5 * np.eye(2, 10), random_state=n) for n in (60, 300)
    )
    exact = SVC().fit(X, y)
    theirs, ours = (
        roc_auc_score(y_test, m.decision_function(X_test)) for m in (exact, condense(exact))
    )
    assert ours > theirs - 0.01


@pytest.mark.parametrize(("model", "cause"), [(SVC(kernel=np.outer), "kernel"), (None, "NoneType")])
def test_condense_names_what_it_cannot_take(model, cause):
    with pytest.raises(ValueError, match=cause):
        condense(model and model.fit([[0], [1]], [0, 1]))


def test_a_linear_machine_of_many_classes_grows_with_its_pairs_and_not_their_square():
    rng = np.random.default_rng(0)
    y = np.arange(720) % 12
    X = rng.normal(size=(12, 3))[y] + rng.normal(size=(720, 3))
    small, exact = CondensedSVC(kernel="linear").fit(X, y), ExactSVC(kernel="linear").fit(X, y)
    assert len(small.machine_) == small.machine_.coef.size == 66
    np.testing.assert_allclose(small.coef_, exact.coef_, atol=1e-6)
    assert small.n_support_.sum() == 66 and (small.predict(X) == exact.predict(X)).all()


def test_a_linear_machine_far_from_the_origin_condenses_as_one_near_it():
    X = 1e5 + np.random.default_rng(0).normal(size=(600, 2))
    y = np.digitize(X[:, 0] - 1e5, [-0.5, 0, 0.5])
    model = CondensedSVC(kernel="linear").fit(X, y)
    np.testing.assert_allclose(model.dual_coef_ @ model.support_vectors_, model.coef_)
    assert condense(ExactSVC(kernel="linear").fit(X, y), X, max_vectors=3).score(X, y) > 0.95
