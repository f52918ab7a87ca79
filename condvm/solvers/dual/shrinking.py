"""Decomposition with shrinking: solve a large programme in phases.

Three sets nest: all rows; the *active* rows, which shrinking has not set aside for this phase; and
the working set of `Decomposition`. Each phase ends with a look at all rows.
"""

import numpy as np

from condvm.arrays import Array, largest
from condvm.reference.qp import TOLERANCE, Problem, Solution, Status, kkt_violations
from condvm.solvers.dual.admm import improve
from condvm.solvers.dual.working_set import PATIENCE, WORKING_SET, Decomposition, first_rho
from condvm.solvers.progress import OutOfTime, Progress
from condvm.solvers.training import TrainingRows

#: In a phase, the violation among the active rows falls to this share.
PHASE = 0.2
#: Rows may stay active while they come within this share of the violation of being violators.
NEAR = 0.1
#: Sweeps over the active rows in a phase, at least; more as newcomers grow scarce.
SWEEPS = 3.0
#: With `rtol`, a few rows may violate by this many times more, if most do by as many times less.
STRAY = 3.0


def output_scale(problem: Problem, residual: Array) -> float:
    """The change in ``f`` that would matter: its standard deviation, or its typical error."""
    deviation = float(np.std(problem.target - residual))
    if problem.kind == "classification":
        return min(deviation, 1.0)
    return min(deviation, float(np.median(np.abs(residual - np.median(residual)))))


def shrink(
    beta: Array, violations: Array, violation: float, newcomers: int, rng: np.random.Generator
) -> Array:
    """Mark the active rows: the free, the violators, and as many again that may soon violate."""
    active = violations >= 0
    unused = np.flatnonzero(active & (beta == 0))
    most = max(4 * WORKING_SET, 2 * int(np.count_nonzero(beta)))
    if len(unused) > most:
        # A random share of the violators, since the worst of them are mostly mislabelled rows.
        active[unused] = False
        active[rng.choice(unused, most, replace=False)] = True
    else:
        near = np.flatnonzero(~active & (violations > -NEAR * violation))
        active[near[largest(violations[near], newcomers + WORKING_SET // 2)]] = True
    return active


def few_stray(problem: Problem, violations: Array, violation: float, enough: float) -> bool:
    """Whether the violation is that of a few rows, while the rest are well within `enough`."""
    if violation > STRAY * enough:
        return False
    unsettled = violations >= 0
    mean_square = np.average(violations[unsettled] ** 2, weights=problem.bound[unsettled])
    return bool(mean_square < (enough / STRAY) ** 2)


def decompose(
    rows: TrainingRows,
    problem: Problem,
    beta: Array | None = None,
    tol: float = TOLERANCE,
    progress: Progress | None = None,
    rtol: float = 0.0,
) -> Solution:
    """Solve `problem` on `rows`, from a feasible `beta` or from zero.

    It stops when no pair among all rows violates the optimality conditions by more than `tol`,
    or by more than about the share `rtol` of the machine's `output_scale`.
    Memory grows with the rows alone: no kernel column is kept.
    """
    progress, rng = progress or Progress(), np.random.default_rng(0)
    beta = problem.start() if beta is None else beta.copy()
    solver = Decomposition(progress, rho=first_rho(problem, beta))
    residual, stale, enough = problem.target.copy(), bool(beta.any()), tol
    status: Status = "converged"
    try:
        while True:
            used = np.flatnonzero(beta)
            if rows.promote_to_float64(used, beta[used], enough) or stale:
                effect = rows.points.expand(rows.points[used], beta[used], progress.check)
                residual, stale = problem.target - effect, False
            gain, cost = problem.rates(beta, residual)
            violations = kkt_violations(gain, cost)
            violation = gain.max() - cost.min()
            enough = max(tol, rtol * output_scale(problem, residual))
            progress.report(f"{len(used):,} vectors, violation {max(violation, 0):.2g}")
            ended = violation <= enough or status != "converged"
            if ended or (enough > tol and few_stray(problem, violations, violation, enough)):
                return problem.solution(beta, residual, solver.iterations, status)
            newcomers = int(np.count_nonzero((violations > enough / 2) & (gain != cost)))
            marked = shrink(beta, violations, violation, newcomers, rng)
            marked[[gain.argmax(), cost.argmin()]] = True
            active, aside = np.flatnonzero(marked), np.flatnonzero(~marked)
            # A look at all rows is dear, so a phase that would end near the goal goes all the way.
            goal = PHASE * violation if PHASE * violation > 4 * enough else 0.8 * enough
            sweeps = SWEEPS * max(1, len(active) / (6 * newcomers + 1e-9))
            new, left = beta[active], residual[active]
            status = solver.run(rows[active], problem[active], new, left, goal, sweeps)
            change, beta[active], residual[active] = new - beta[active], new, left
            moved = rows.points[active[change != 0]]
            residual[aside] -= rows.points.expand(moved, change[change != 0], progress.check, aside)
    except OutOfTime:
        # The residuals of the rows set aside are out of date, but the free rows give the offset.
        return problem.solution(beta, residual, solver.iterations, "max_time")


def solve_dense(
    K: Array,
    problem: Problem,
    beta: Array | None = None,
    tol: float = TOLERANCE,
    max_iter: int = PATIENCE,
) -> Solution:
    """Solve a problem so small that it is its own working set, on its kernel matrix `K`."""
    beta = problem.start() if beta is None else beta
    rho = first_rho(problem, beta)
    for iteration in range(max_iter):
        residual = problem.target - K @ beta
        if problem.violation(beta, residual) <= tol:
            return problem.solution(beta, residual, iteration, "converged")
        beta, rho = improve(K, problem, beta, residual, rho, tol)
    return problem.solution(beta, problem.target - K @ beta, max_iter, "max_iter")
