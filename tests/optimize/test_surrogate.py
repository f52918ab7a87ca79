from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import boxcox
from sklearn.gaussian_process.kernels import DotProduct, Matern

from condvm.optimize.kriging.covariance import Covariance, shape_prior
from condvm.optimize.kriging.model import Kriging
from condvm.reference.qp import Problem
from condvm.reference.smo import smo


def fitted(fun, n=40, d=2, rounds=10, zero=0.0):
    U, centre = np.random.default_rng(0).random((n, d)), np.full(d, 0.5)
    y, start = fun(U), Covariance.initial(U - centre, np.full(d, zero))
    return Kriging.fit(U, y, centre, y.min(), start, rounds), U, y


def test_kernel_agrees_with_scikit_learn():
    Z = np.random.default_rng(0).normal(size=(6, 3)) / 4
    covariance = Covariance(np.eye(3), np.zeros(3), trend=0.3, fine=0.2, frequency=4)
    theirs = 0.3 * DotProduct() ** 2 + Matern(nu=2.5) + 0.2 * Matern(1 / 4, nu=2.5)
    assert covariance.kernel(Z, Z) == pytest.approx(theirs(Z))
    assert covariance.diagonal(Z) == pytest.approx(theirs.diag(Z))


def test_gradients_agree_with_differences():
    rng = np.random.default_rng(0)
    U, targets, point = rng.random((15, 3)), rng.normal(size=(15, 2)), rng.normal(size=14)
    start = Covariance(np.eye(3), np.array([-0.1, 0.0, -2.0]))

    def total(p):
        trial = replace(start.moved(p[:5], np.zeros((3, 3))), A=p[5:].reshape(3, 3))
        value, by_A, by_rest = trial.negative_log_likelihood(U, U[0], targets, np.zeros(2))
        penalty, more = shape_prior(trial.A, isotropy=0.8)
        return value + penalty, np.append(by_rest, by_A + more)

    differences = approx_fprime(point, lambda p: total(p)[0], 1e-7)
    assert total(point)[1] == pytest.approx(differences, abs=1e-4)


@pytest.mark.parametrize("power", [-1, 0, 1])
def test_learns_the_power_in_which_positive_variables_act(power):
    model, _, _ = fitted(lambda U: boxcox(U + 0.1, power).sum(axis=1), n=15, zero=-0.1)
    assert model.covariance.power == pytest.approx(power, abs=0.1)


def test_ripples_do_not_hide_the_trend():
    def rippled(U):
        return ((U - 0.4) ** 2).sum(axis=1) + 0.02 * np.sin(60 * U).sum(axis=1)

    model, U, y = fitted(rippled, n=80)
    probes = np.random.default_rng(1).random((200, 2))
    assert np.abs(model.predict(U) - y).max() < 0.005
    assert np.std(model.predict(probes) - rippled(probes)) < 0.03


def test_it_is_the_svr_that_smo_finds():
    model, _, y = fitted(lambda U: np.sin(9 * U).sum(axis=1), n=10, rounds=1)
    problem = Problem.regression(model.warp(y), bound=1e9, epsilon=0.0)
    tol = 1e-8 * np.ptp(problem.target)
    solution = smo(model.covariance.gram(model.Z), problem, tol=tol)
    assert solution.beta == pytest.approx(model.beta, rel=1e-3)


def test_learns_the_direction_that_matters():
    model, _, _ = fitted(lambda U: np.sin(6 * (U[:, 0] - U[:, 1])))
    across, along = np.linalg.norm(np.array([[1, -1], [1, 1]]) @ model.covariance.A, axis=1)
    assert across > 10 * along


def test_values_over_many_orders_of_magnitude_are_fitted_on_a_log_scale():
    def steep(U):
        return np.exp(12 * U.sum(axis=1))

    model, _, y = fitted(steep)
    probes = np.random.default_rng(1).uniform(0.5, 0.8, (20, 2))
    assert model.warp.knee < np.median(y)
    assert model.predict(probes) == pytest.approx(steep(probes), rel=0.2)


def test_pending_points_leave_the_prediction_and_remove_its_error():
    model, _, _ = fitted(lambda U: np.sin(9 * U).sum(axis=1), n=12, rounds=1)
    far = np.array([[1.0, 1.0]])
    (before, error), (after, rest) = model(far), model.believing(far)(far)
    assert after == pytest.approx(before)
    assert rest < error / 10
