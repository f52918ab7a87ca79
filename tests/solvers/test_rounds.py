"""The parts of the default solver, each against a slow and obvious counterpart."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize, rosen, rosen_der
from sklearn.datasets import make_moons

from condvm.kernels import Kernel
from condvm.machine import Machine
from condvm.solvers.blocks.points import lift
from condvm.solvers.dual.exact import solve_exact
from condvm.solvers.primal.descent import Descent, Sample, lbfgs
from condvm.solvers.primal.losses import Hinge, NoisyTube, SoftLabels, softmax
from condvm.solvers.primal.pursuit import greedy
from condvm.solvers.primal.rounds import Rounds
from condvm.solvers.progress import Progress
from condvm.solvers.sampling import chances, draw
from condvm.solvers.targets import Targets
from condvm.solvers.training import TrainingRows

KERNEL = Kernel("rbf", 1.0)
X, Y = make_moons(300, noise=0.3, random_state=0)
C, VALUES = np.full(300, 3.0), np.sin(2 * X[:, 0]) + Y
LOSSES = {
    "two": Hinge(Y, C, 2, 1.0),
    "four": Hinge(Y + 2 * (X[:, 0] > 0.5), C, 4, 1.0),
    "real": NoisyTube(VALUES, C, 0, 1.0, 0.1),
    "soft two": SoftLabels(softmax(3 * X[:, 1:] ** 2 - 1), C, 2, 0.4),
    "soft three": SoftLabels(softmax(np.column_stack([X, X[:, 0] * X[:, 1]])), C, 3, 0.4),
}


def sample_of(loss):
    return Sample(TrainingRows(X, lift(KERNEL, X, np.zeros(2))), loss, Progress())


def solved(sample, vectors):
    offset = sample.loss.constant()
    machine = Machine(sample.rows.kernel, vectors, np.zeros((len(vectors), len(offset))), offset)
    for _ in range(6):
        machine = Descent(sample, machine).solve(30)
    return machine


def objective(sample, machine):
    outputs = machine.decision(sample.rows.X)
    return machine.squared_norms().sum() / 2 + sample.loss.evaluate(outputs)[0]


def test_lbfgs_finds_the_end_of_rosenbrocks_valley():
    x = lbfgs(lambda x: (rosen(x), rosen_der(x)), 4, 200)
    assert x == pytest.approx(np.ones(4), abs=1e-3)


@pytest.mark.parametrize("kind", LOSSES)
def test_the_coefficients_are_those_of_a_general_minimiser(kind):
    sample = sample_of(LOSSES[kind])
    ours = solved(sample, X[:5])

    def at(w):
        w = w.reshape(6, -1)
        return objective(sample, Machine(KERNEL, X[:5], w[:-1], w[-1]))

    theirs = minimize(at, np.zeros(6 * len(ours.offset))).fun
    assert objective(sample, ours) == pytest.approx(theirs, rel=1e-3)


@pytest.mark.parametrize("classes", [0, 2])
def test_a_narrow_loss_on_the_exact_vectors_reaches_the_exact_objective(classes):
    targets = Targets(Y, C, 2) if classes else Targets(VALUES, C, epsilon=0.1)
    exact = solve_exact(TrainingRows.of(KERNEL, X), targets, tol=1e-6).machine
    ours = solved(
        sample_of(replace(LOSSES["two" if classes else "real"], width=0.03)), exact.vectors
    )
    best, found = (
        m.squared_norms().sum() / 2 + targets.loss(targets.errors(m.decision(X)))
        for m in (exact, ours)
    )
    assert best - 1e-3 <= found <= 1.01 * best


@pytest.mark.parametrize("kind", LOSSES)
def test_moving_follows_the_true_gradient_downhill(kind):
    sample, rng = sample_of(LOSSES[kind]), np.random.default_rng(0)
    start = solved(sample, X[:4])
    descent, machine = Descent(sample, start), replace(start, coef=1.1 * start.coef)
    value, *gradients = descent.gradient(machine)
    parts = machine.vectors, machine.coef, machine.offset
    moves = [rng.normal(size=part.shape) for part in parts]

    def at(h):
        moved = (part + h * move for part, move in zip(parts, moves, strict=True))
        return objective(sample, Machine(KERNEL, *moved))

    assert value == pytest.approx(at(0))
    slope = sum(map(np.vdot, gradients, moves))
    assert (at(1e-6) - at(-1e-6)) / 2e-6 == pytest.approx(slope, rel=1e-4)
    assert objective(sample, descent.move(20)) < 0.98 * objective(sample, start)


def test_greedy_picks_what_brute_force_picks():
    K, weights = KERNEL(X[:25], X[:25]), np.random.default_rng(0).normal(size=(25, 2))
    residual, chosen = K @ weights, []
    for _ in range(5):
        sets = {j: [*chosen, j] for j in range(25) if j not in chosen}
        held = {
            j: np.vdot(residual[s], np.linalg.solve(K[np.ix_(s, s)], residual[s]))
            for j, s in sets.items()
        }
        chosen.append(max(held, key=held.get))
    assert greedy(K, residual, np.full(25, 1e-11), 5) == chosen


def test_pruning_drops_the_vector_that_brute_force_drops():
    sample = sample_of(replace(LOSSES["real"], width=20.0))  # So wide that it is a parabola.
    smaller = Descent(sample, solved(sample, X[:8])).without(1)
    each = [objective(sample, solved(sample, np.delete(X[:8], j, axis=0))) for j in range(8)]
    assert objective(sample, smaller) == pytest.approx(min(each), rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_float32_does_not_stall_the_rounds_on_nearly_dependent_vectors(seed):
    rng, kernel = np.random.default_rng(seed), Kernel("rbf", 0.003)
    rows = rng.normal(size=(4000, 3))
    y = 1 * (np.sin(2 * rows[:, 0]) > rng.normal(size=4000))
    objectives = []
    for dtype in (np.float32, np.float64):
        points = TrainingRows(rows, lift(kernel, rows, np.zeros(3), dtype))
        sample = Sample(points, Hinge(y, np.full(4000, 30.0), 2, 1.0), Progress())
        rounds = Rounds(sample, np.random.default_rng(0))
        objectives.append([objective(sample, rounds.resize(size)) for size in (8, 16, 32)][-1])
    assert objectives[0] < 1.005 * objectives[1]


def test_vectors_that_hardly_matter_are_not_flung_away():
    sample = sample_of(LOSSES["two"])
    start = solved(sample, X[:6])
    faint = replace(start, coef=1e-60 * start.coef)
    assert np.abs(Descent(sample, faint).move(15).vectors).max() < 1e3


def test_weighted_samples_are_unbiased():
    rng = np.random.default_rng(0)
    values, chance = rng.random(2000), chances(rng.random(2000) ** 4 + 0.01, 500)
    samples = [draw(chance, rng) for _ in range(400)]
    assert all(470 <= len(rows) <= 501 for rows, _ in samples)
    assert np.mean([values[rows] @ w for rows, w in samples]) == pytest.approx(
        values.sum(), rel=0.01
    )
