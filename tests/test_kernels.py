import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from condvm import arrays
from condvm.kernels import Kernel
from condvm.machine import Machine

KERNELS = [Kernel("rbf", 0.3), Kernel("poly", 0.2, 3, 1.0), Kernel("poly", 1, 0), Kernel("linear")]


def obvious(kernel, X, Z):
    if kernel.name == "rbf":
        return np.exp(-kernel.gamma * cdist(X, Z, "sqeuclidean"))
    if kernel.name == "poly":
        return (kernel.gamma * X @ Z.T + kernel.coef0) ** kernel.degree
    return X @ Z.T


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("rows", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("vectors", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("common", [0, 0.2, 1])
def test_every_route_gives_the_formula(kernel, rows, vectors, common, monkeypatch):
    monkeypatch.setattr(arrays, "COMMON", common)
    rng = np.random.default_rng(0)
    X, Z = (rng.normal(size=(n, 30)) * (rng.random((n, 30)) < 0.2) for n in (700, 1100))
    coef, K = rng.normal(size=(len(Z), 2)), obvious(kernel, X, Z)
    points, close = kernel.lift(rows(X), kernel.centre(rows(X))), {"atol": 1e-9}
    np.testing.assert_allclose(kernel(rows(X), vectors(Z)), K, **close)
    np.testing.assert_allclose(points.matrix(vectors(Z)), K, **close)
    np.testing.assert_allclose(points.expand(vectors(Z), coef), K @ coef, **close)
    np.testing.assert_allclose(
        points.expand(points[:90], coef[:90], among=np.arange(5, 700, 3)),
        obvious(kernel, X[5::3], X[:90]) @ coef[:90],
        **close,
    )
    np.testing.assert_allclose(points.collect(vectors(Z), coef[:700]), K.T @ coef[:700], **close)
    np.testing.assert_allclose(kernel.diagonal(rows(X)), obvious(kernel, X, X).diagonal())
    machine = Machine(kernel, vectors(Z), coef, np.array([1.0, 2.0]))
    np.testing.assert_allclose(machine.decision(rows(X)), K @ coef + [1, 2], **close)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_far_from_the_origin_keep_their_digits(form):
    X = 1e9 + np.random.default_rng(0).normal(size=(50, 3))
    np.testing.assert_allclose(KERNELS[0](form(X), form(X)), obvious(KERNELS[0], X, X), atol=1e-12)


def test_clusters_far_from_each_other_keep_their_digits():
    X = np.random.default_rng(0).normal(size=(50, 3))
    X[::3] += 1e9
    np.testing.assert_allclose(KERNELS[0](X, X), obvious(KERNELS[0], X, X), atol=1e-6)


def test_gradient_matches_differences():
    rng, kernel = np.random.default_rng(0), KERNELS[0]
    X, Z, a, b, step = (rng.normal(size=s) for s in [(40, 3), (5, 3), (40, 2), (5, 2), (5, 3)])
    gradient = kernel.lift(X, kernel.centre(X)).gradient(Z, kernel(X, Z), a, b)
    up, down = (np.vdot(a @ b.T, obvious(kernel, X, Z + h * step)) for h in (1e-6, -1e-6))
    assert np.vdot(gradient, step) == pytest.approx((up - down) / 2e-6, rel=1e-6)


def test_a_pickled_machine_leaves_its_caches_behind():
    machine = Machine(KERNELS[0], np.eye(200), np.ones((200, 1)), np.zeros(1))
    size = len(pickle.dumps(machine))
    outputs = machine.decision(np.eye(200))
    assert len(pickle.dumps(machine)) == size
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(machine)).decision(np.eye(200)), outputs
    )
