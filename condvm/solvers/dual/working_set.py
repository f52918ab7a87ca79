"""Lower the dual objective one working set at a time.

This is Table 1 of Matsumoto and others, "Fast Learning Algorithm for Vector Machines with
Artificial Support Vectors": the coefficients of a *working set* move while the rest stand still.
"""

from dataclasses import dataclass

import numpy as np

from condvm.arrays import Array, largest
from condvm.kernels import Kernel
from condvm.reference.decomposition import solve_subproblem
from condvm.reference.qp import Problem, Status, kkt_violations
from condvm.solvers.blocks.points import kernel_matrix
from condvm.solvers.dual.admm import improve
from condvm.solvers.progress import Progress
from condvm.solvers.training import SINGLE_REACH, TrainingRows

#: At this size, factorising a working set costs about as much as updating the residuals.
WORKING_SET = 400
LARGEST_WORKING_SET = 1536
#: The worst violators, wherever they lie, get more of a working set the fewer rows are unsettled.
SCATTERED = (0.08, 1.0)
#: A neighbour ranks by its KKT violation to this power, over its squared distance.
URGENCY = 0.05
#: Sweeps over the rows after which a phase gives up.
PATIENCE = 300
#: The same where unscaled features would drown the residuals in rounding errors.
SHORT_PATIENCE = 15


def first_rho(problem: Problem, beta: Array) -> float:
    """A first guess at ADMM's penalty ρ: a typical residual over a typical coefficient."""
    if beta.any():
        return 0.3 * problem.scale / float(np.abs(beta[beta != 0]).mean())
    return problem.scale / float(np.median(problem.bound))


def select_working_set(
    rows: TrainingRows, gain: Array, cost: Array, violations: Array, size: int
) -> Array:
    """Take the worst violator with the unsettled rows nearest to it, and a few from anywhere.

    Those few want to rise and to fall in equal numbers, which leaves room along ``Σβ = 0``.
    """
    if len(rows) <= size:
        return np.arange(len(rows))
    share = np.clip(size / max(int(np.count_nonzero(violations >= 0)), 1), *SCATTERED)
    few = int(share * size / 3)
    worst = largest(violations, 1)
    if rows.kernel.name == "rbf" and (gain == cost).any():
        likeness = rows.points.block(rows.points.columns(rows.points[worst]))[:, 0]
        # In many dimensions all distances are alike, and then even this small power decides.
        urgency = (np.abs(violations) + violations[worst] / 50) ** URGENCY
        rank = urgency / (1e-6 + np.abs(np.log(likeness)))
    else:  # Without neighbourhoods, or for a first machine, rows from all over do best.
        rank = np.random.default_rng(worst).random(len(rows))
    # Rows that meet their condition come last, and those that meet it amply last of all.
    rank = np.where(violations >= 0, rank, violations)
    rank[largest(gain, few)] = rank[largest(-cost, few)] = np.inf
    return np.argpartition(-rank, size)[:size]


def is_convex(kernel: Kernel, K: Array) -> bool:
    """Whether `K` is positive semi-definite, to rounding."""
    if kernel.name in ("rbf", "linear", "laplacian") or (
        kernel.name == "poly" and kernel.coef0 >= 0
    ):
        return True
    try:
        np.linalg.cholesky(K + 1e-9 * np.abs(K).max() * np.eye(len(K)))
    except np.linalg.LinAlgError:
        return False
    return True


@dataclass
class Decomposition:
    """What one solve carries from each working set to the next."""

    progress: Progress
    rho: float
    size: int = WORKING_SET
    iterations: int = 0

    def run(
        self,
        rows: TrainingRows,
        problem: Problem,
        beta: Array,
        residual: Array,
        goal: float,
        sweeps: float,
    ) -> Status:
        """Update `beta` and `residual` in place, until their violation is at most `goal`.

        It also ends when the working sets add up to `sweeps` times the rows.
        """
        noise = np.finfo(float).eps * rows.points.peak * problem.bound.sum()
        drowned = noise > goal / 100 and rows.points.peak > SINGLE_REACH
        patience = SHORT_PATIENCE if drowned else PATIENCE
        for turn in range(1, patience * (1 + len(beta) // WORKING_SET)):
            gain, cost = problem.rates(beta, residual)
            if gain.max() - cost.min() <= goal or (turn - 1) * self.size > sweeps * len(beta):
                return "converged"
            if self.iterations and self.progress.expired:
                return "max_time"
            if self.iterations >= self.progress.max_iter:
                return "max_iter"
            # Many sweeps mean that the free rows are tightly coupled, and must move together.
            crowded = 2 * np.count_nonzero(gain == cost) > self.size
            if crowded and turn * self.size > 8 * len(beta) and turn % 8 == 0:
                self.size = min(self.size * 3 // 2, LARGEST_WORKING_SET)
            violations = kkt_violations(gain, cost)
            working = select_working_set(rows, gain, cost, violations, self.size)
            points, old = rows.points[working], beta[working]
            # A large ρ regularises K enough for float32; a small one needs the exact matrix.
            if self.rho > 1e4 * rows.rounding:
                K = points.matrix(points)
            else:
                Z = rows.take(working)
                K = kernel_matrix(rows.kernel, Z, Z)
            part, left = problem[working], residual[working]
            if is_convex(rows.kernel, K):
                beta[working], self.rho = improve(K, part, old, left, self.rho, goal / 2)
            else:  # ADMM would diverge. SMO finds a stationary point, as it does in libSVM.
                beta[working] = solve_subproblem(K.astype(float), part, old, left, goal / 2, len(K))
            self.iterations += 1
            change = beta[working] - old
            moved = np.flatnonzero(change)
            if not len(moved):
                break
            residual -= rows.points.expand(points[moved], change[moved])
        return "stalled"
