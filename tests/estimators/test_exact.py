"""The exact estimators against libSVM."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR

from condvm import ExactSVC, ExactSVR

SETTINGS = [
    {"kernel": "rbf", "C": 0.01, "gamma": 0.1},
    {"kernel": "rbf", "C": 10, "gamma": 0.1},
    {"kernel": "rbf", "C": 1000, "gamma": 0.01},
    {"kernel": "poly", "C": 1, "gamma": 0.1, "degree": 2, "coef0": 1},
    {"kernel": "linear", "C": 0.5},
]


def dual_objective(model, X, target, settings):
    beta, Z = model.dual_coef_[0], X[model.support_]
    K = pairwise_kernels(Z, metric=settings["kernel"], filter_params=True, **settings)
    tube = getattr(model, "epsilon", 0) * np.abs(beta).sum()
    return beta @ K @ beta / 2 - beta @ target[model.support_] + tube


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("classes", [True, False])
def test_dual_objective_matches_libsvm(settings, classes):
    X, y = make_friedman1(1500, noise=1, random_state=0)
    X, y = 3 * X, np.sign(y - 14) if classes else y / 5
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours, theirs = (
        kind(**settings).fit(X, y, weight)
        for kind in ((ExactSVC, SVC) if classes else (ExactSVR, SVR))
    )
    objective = dual_objective(theirs, X, y, settings)
    assert dual_objective(ours, X, y, settings) == pytest.approx(objective, rel=1e-4)
    output = "decision_function" if classes else "predict"
    np.testing.assert_allclose(getattr(ours, output)(X), getattr(theirs, output)(X), atol=0.03)


@pytest.mark.parametrize("shape", ["ovo", "ovr"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3, 2: 0.5}])
def test_many_classes_match_libsvm(shape, class_weight):
    X, y = make_classification(
        600, 8, n_informative=5, n_classes=4, weights=[0.1, 0.2, 0.3], random_state=0
    )
    settings = {"class_weight": class_weight, "decision_function_shape": shape, "tol": 1e-6}
    ours, theirs = (kind(**settings).fit(X, y).decision_function(X) for kind in (ExactSVC, SVC))
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_wide_sparse_rows_stay_sparse_and_match_libsvm(kernel):
    rng = np.random.default_rng(0)
    X = sparse.random_array((700, 20_000), density=0.002, rng=rng, format="csr")
    y = X @ rng.normal(size=20_000) > 0
    ours, theirs = (kind(kernel=kernel).fit(X, y) for kind in (ExactSVC, SVC))
    assert sparse.issparse(ours.support_vectors_)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=5e-3)


def test_many_tiny_classes_on_one_shared_matrix_match_libsvm():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 7
    X = rng.normal(size=(300, 3)) + rng.normal(size=(7, 3))[y]
    ours, theirs = (svm(C=5, decision_function_shape="ovo").fit(X, y) for svm in (ExactSVC, SVC))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=0.01)
