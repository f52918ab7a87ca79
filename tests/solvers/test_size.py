"""The rule that chooses the number of vectors, and the groups that it must not lose."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn.datasets import load_digits, make_blobs, make_classification, make_moons
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, SVR

from condvm import CondensedSVC, CondensedSVR, condense
from condvm.kernels import Kernel
from condvm.machine import Machine
from condvm.solvers.primal.condenser import hold_out
from condvm.solvers.primal.default import solve_default
from condvm.solvers.primal.evidence import Evidence, auc, class_margins
from condvm.solvers.primal.pockets import lost_groups
from condvm.solvers.targets import Targets
from condvm.solvers.training import TrainingRows


def line(slope, offset):
    return Machine(Kernel("linear"), np.ones((1, 1)), np.full((1, 1), slope), np.full(1, offset))


def evidence_of(x, y, n_classes):
    rows = TrainingRows.of(Kernel("linear"), x[:, None])
    return Evidence(rows, np.full(len(y), 1 / len(y)), y, n_classes, float(y.var()))


@pytest.mark.parametrize("shift", [0.1, 0.2, 0.4])
def test_the_excess_of_a_shifted_boundary_is_that_of_the_normal_law(shift):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200_000)
    evidence = evidence_of(rng.normal(2 * y - 1), y, 2)
    referee, reading = (
        evidence.referee(evidence.read(line(2, 0))),
        evidence.read(line(2, 2 * shift)),
    )
    truth = (norm.cdf(-1 - shift) + norm.cdf(-1 + shift)) / 2 - norm.cdf(-1)
    assert referee.allowance == 0.003
    assert referee.excess(reading) * 0.003 == pytest.approx(truth, rel=0.3)
    assert referee.disagreement(reading) == pytest.approx(truth, rel=0.4)


def test_scaling_the_outputs_gains_nothing():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=5000)
    evidence = evidence_of(rng.normal(2 * y - 1), y, 2)
    referee = evidence.referee(evidence.read(line(1, 0)))
    assert referee.excess(evidence.read(line(3, 0))) == pytest.approx(0, abs=1e-3)


def test_the_excess_in_regression_is_the_added_squared_error():
    rng = np.random.default_rng(0)
    x = rng.normal(size=50_000)
    evidence = evidence_of(x, x + rng.normal(size=len(x)), 0)
    referee = evidence.referee(evidence.read(line(1, 0)))
    assert referee.excess(evidence.read(line(1, 0.2))) == pytest.approx(0.04 / 2 / 0.005, rel=0.1)


def test_auc_and_class_margins_match_brute_force():
    rng = np.random.default_rng(0)
    scores, y = rng.normal(size=(200, 5)), rng.integers(2, size=200)
    assert auc(scores[:, 0], 1.0 * y, 1.0 - y) == pytest.approx(roc_auc_score(y, scores[:, 0]))
    leads = [scores[:, c] - np.delete(scores, c, axis=1).max(axis=1) for c in range(5)]
    first, second = np.triu_indices(5, 1)
    for outputs in (scores, scores[:, second] - scores[:, first]):
        np.testing.assert_allclose(class_margins(outputs, 5), np.transpose(leads))


def test_heavy_rows_and_tiny_classes_are_never_held_out():
    y, bound = np.repeat([0, 1, 2], [500, 495, 5]), np.where(np.arange(1000) % 5, 1.0, 50.0)
    judged, trained = hold_out(Targets(y, bound, 3))
    held = np.setdiff1d(np.arange(1000), trained)
    assert len(judged) == 125 and len(held) > 90 and set(held) < set(judged)
    assert (bound[held] == 1).all() and (y[held] < 2).all()


def test_the_rounds_double_until_one_passes():
    X = np.random.default_rng(0).random((12_000, 2))
    y, trials = (5 * X).astype(int).sum(axis=1) % 2, []
    rows, targets = TrainingRows.of(Kernel("rbf", 40.0), X), Targets(y, np.full(len(y), 3.0), 2)
    fit = solve_default(rows, targets, np.random.default_rng(0), record=trials.append)
    sizes = [len(trial.machine) for trial in trials]
    assert sizes[:3] == [8, 16, 32] and len(fit.machine) in sizes[2:] and fit.support is None


def with_pocket(n, seed, noise, pocket):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    y = 1 * (X[:, 0] + noise * rng.normal(size=n) > 0)
    inside = np.array([-2.0, 2.0, 1.5, -1.5]) + 0.05 * rng.normal(size=(pocket, 4))
    return np.vstack([X, inside]), np.append(y, np.ones(pocket, int))


@pytest.mark.parametrize(("noise", "seed"), [(0.1, 0), (0.3, 1), (1.0, 2)])
def test_a_pocket_of_a_dozen_rows_is_learned(noise, seed):
    (X, y), pocket = with_pocket(15_000, seed, noise, 12), with_pocket(0, 9, noise, 200)
    model = CondensedSVC(gamma=0.5).fit(X, y)
    assert model.score(*pocket) > 0.95 and len(model.machine_) <= 512


def test_wide_rows_whose_features_each_tell_little_do_not_end_at_a_few_vectors():
    X = sparse.random_array((6000, 4000), density=0.004, rng=1, format="csr")
    scores = X @ np.random.default_rng(1).normal(size=4000)
    y = scores > np.median(scores)
    # The exact SVM scores 0.66, and 32 vectors no better than chance.
    assert CondensedSVC().fit(X[:2500], y[:2500]).score(X[2500:], y[2500:]) > 0.63


def test_scattered_mistakes_are_no_pocket():
    X, y = with_pocket(4000, 0, 0.5, 12)
    rows = TrainingRows.of(Kernel("rbf", 0.5), X)
    blind = Machine(
        rows.kernel, np.outer([1.5, -1.5], np.eye(4)[0]), np.array([[40.0], [-40]]), np.zeros(1)
    )
    assert lost_groups(blind, None, rows[:4000], y[:4000], 2) is None


@pytest.mark.parametrize("seed", range(2))
def test_a_rare_class_ranks_as_well(seed):
    X, y = make_classification(
        30_000, 8, weights=[0.99], flip_y=0, class_sep=0.8, random_state=seed
    )
    exact, test = SVC().fit(X[:10_000], y[:10_000]), (X[10_000:], y[10_000:])
    least = roc_auc_score(test[1], exact.decision_function(test[0])) - 0.01
    for model in (CondensedSVC().fit(X[:10_000], y[:10_000]), condense(exact)):
        assert roc_auc_score(test[1], model.decision_function(test[0])) > least


def test_score_tol_buys_a_smaller_model_for_the_stated_loss():
    X = np.random.default_rng(0).uniform(-2, 2, (26_000, 3))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + np.random.default_rng(1).normal(0, 0.2, len(X))
    train, test = (X[:6000], y[:6000]), (X[6000:], y[6000:])
    exact = SVR(gamma=1).fit(*train)
    for make in (
        lambda tol: CondensedSVR(gamma=1, score_tol=tol).fit(*train),
        lambda tol: condense(exact, train[0], score_tol=tol),
    ):
        tight, loose = make(0.002), make(0.05)
        assert len(loose.machine_) < len(tight.machine_)
        assert tight.score(*test) > exact.score(*test) - 0.002
        assert loose.score(*test) > exact.score(*test) - 0.05


def test_many_classes_take_room_by_the_class_and_not_by_the_pair():
    X, y = make_blobs(12_000, n_features=5, centers=40, cluster_std=2.0, random_state=0)
    model, exact = (kind().fit(X[:8000], y[:8000]) for kind in (CondensedSVC, SVC))
    assert model.machine_.coef.shape[1] == 40
    assert 5 * len(pickle.dumps(model)) < len(pickle.dumps(exact))
    assert model.score(X[8000:], y[8000:]) > exact.score(X[8000:], y[8000:]) - 0.007


@pytest.mark.parametrize("given", [0, 1, 2])
def test_condense_under_a_budget_is_near_to_training_under_it(given):
    X, y = load_digits(return_X_y=True)
    train, test = (X[::2], y[::2]), (X[1::2], y[1::2])
    exact, anew = SVC(C=10).fit(*train), CondensedSVC(C=10, max_vectors=32).fit(*train)
    small = condense(exact, max_vectors=32, **dict(zip("Xy", train[:given], strict=False)))
    assert small.score(*test) > max(anew.score(*test), exact.score(*test) - 0.01) - 0.015


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian"])
def test_constant_features_and_targets_give_a_constant(kernel):
    X, y = make_moons(700, noise=0.3, random_state=0)
    assert CondensedSVR(kernel=kernel).fit(X, np.full(700, 5.0)).predict(X) == pytest.approx(5)
    assert np.ptp(CondensedSVC(kernel=kernel, gamma=0).fit(X, y).decision_function(X)) < 1e-6
