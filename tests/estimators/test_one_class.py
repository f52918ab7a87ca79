"""The one-class machines against scikit-learn's."""

import dask.array as da
import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import roc_auc_score
from sklearn.svm import OneClassSVM

from condvm import CondensedOneClassSVM, ExactOneClassSVM, condense

X = make_moons(4000, noise=0.1, random_state=0)[0]
FRESH = np.r_[
    make_moons(3000, noise=0.1, random_state=1)[0],
    np.random.default_rng(0).uniform(-2, 3, (3000, 2)),
]


def auc(model):
    return roc_auc_score(np.arange(6000) < 3000, model.score_samples(FRESH))


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("nu", [0.05, 0.5])
def test_the_exact_machine_is_libsvms(kernel, nu):
    rows, weight = X[:600] + 2, np.random.default_rng(0).uniform(0.5, 2, 600)
    ours, theirs = (
        kind(kernel=kernel, nu=nu, gamma=0.5, tol=1e-5).fit(rows, sample_weight=weight)
        for kind in (ExactOneClassSVM, OneClassSVM)
    )
    np.testing.assert_allclose(ours.offset_, theirs.offset_, rtol=1e-3)
    np.testing.assert_allclose(ours.score_samples(rows), theirs.score_samples(rows), rtol=1e-3)


@pytest.mark.parametrize("nu", [0.15, 0.5])
def test_condensing_keeps_the_ranking_and_the_flagged_share(nu):
    exact = OneClassSVM(nu=nu, gamma=1).fit(X)
    for model in (CondensedOneClassSVM(nu=nu, gamma=1).fit(X), condense(exact), condense(exact, X)):
        assert isinstance(model, CondensedOneClassSVM) and model.nu == nu
        assert auc(model) > auc(exact) - 0.005
        assert (model.predict(X) == -1).mean() == pytest.approx(nu, abs=0.01)
        assert 3 * len(model.support_vectors_) < len(exact.support_)


def test_streams_and_passes_need_no_labels():
    streamed = CondensedOneClassSVM(nu=0.2, gamma=1)
    for batch in np.split(X[:1000], 4):
        streamed.partial_fit(batch)
    rows = da.from_array(X[:1000], chunks=(300, 2))
    for model in (streamed, CondensedOneClassSVM(nu=0.2, gamma=1).fit(rows)):
        assert (model.predict(rows) == -1).mean().compute() == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("kind", [CondensedOneClassSVM, ExactOneClassSVM])
def test_the_linear_kernel_measures_from_the_origin_however_far_the_rows_are(kind):
    far = X[:600] + 1e5
    model, along = kind(kernel="linear", nu=0.2).fit(far), far.sum(axis=1)
    assert np.mean((model.predict(far) < 0) == (along < np.quantile(along, 0.2))) > 0.99
    assert abs(model.certify(far).gap) < 1e-6
