"""A primal-dual interior-point method, for a kernel that is given by its features: K = F Fᵀ.

Each step solves one linear system in w and b. Newton's method does not notice how the features are
scaled, so neither their units nor C slow it down, as they do SMO and ADMM.

See Ferris and Munson, "Interior-Point Methods for Massive Support Vector Machines", and Mehrotra,
"On the Implementation of a Primal-Dual Interior Point Method".
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from condvm.arrays import Array, Rows, dense, is_sparse, row_width
from condvm.parallel import parallel_map, row_blocks
from condvm.reference.qp import Problem, Solution, Status
from condvm.solvers.linalg import cholesky, solver_for
from condvm.solvers.progress import Progress

#: The relative gap and infeasibility at which it stops, and those that still count as converged.
PRECISION, ACCEPTABLE = 1e-11, 1e-7
#: At that precision, a row further than this from its margin, in units of `scale`, is off it.
ON_MARGIN = 1e-6
MOST_STEPS = 200
#: A step goes this share of the way to the boundary, at most.
DAMPING = 0.995


@dataclass(frozen=True)
class LinearSolution(Solution):
    """With ``w = Fᵀβ`` as an unknown of its own, since that sum may cancel to few digits."""

    weights: Array


def normal_solver(F: Rows, weight: Array) -> Callable[[Array], Array]:
    """Factorise the Hessian in w and b: ``[F 1]ᵀ diag(weight) [F 1]``, plus I for ½|w|²."""
    n, d = F.shape

    def square(rows: slice) -> Array:
        root = np.sqrt(weight[rows, None])
        if is_sparse(F) and 10 * row_width(F) < d:
            block = sparse.hstack([F[rows].multiply(root), root], "csr")
            return (block.T @ block).toarray()
        block = np.empty((len(root), d + 1))
        np.multiply(dense(F[rows]), root, out=block[:, :d])
        block[:, d:] = root
        return block.T @ block

    hessian = np.diag(np.append(np.ones(d), 0))
    hessian += sum(parallel_map(square, row_blocks(n, d, least=max(4 * d, n // 16))))
    # With a unit diagonal, any ridge that rounding calls for is small for every feature.
    unit = 1 / np.sqrt(hessian.diagonal())
    solve = solver_for(cholesky(hessian * unit * unit[:, None]))
    return lambda right: unit * solve(unit * right)


def central_path(F: Rows, problem: Problem) -> Iterator[tuple[float, Array, Array]]:
    """Yield the relative error, β and w of each iterate of Mehrotra's predictor-corrector method.

    A row has one hinge, or in regression two. For each, `duals` holds α and C - α, and `slacks`
    holds the row's surplus beyond the margin and its loss ξ. At the optimum each dual times its
    slack is zero; on the central path it is μ.
    """
    both = problem.kind == "regression"
    corner = np.array([problem.upper, problem.lower] if both else [problem.upper + problem.lower])
    sign, bound, Ft = np.sign(corner), np.abs(corner), F.T
    size = np.append(dense(abs(F).max(axis=0)), 1) + 1e-300
    w, b = np.zeros(F.shape[1]), float(np.median(problem.target)) if both else 0.0
    hinge = sign * (problem.target - b) - problem.epsilon
    duals, slacks = np.array([bound, bound]) / 2, np.maximum([-hinge, hinge], 0) + problem.scale

    def newton(aim: Array | float) -> tuple[Array, Array, Array, float]:
        """The changes of duals, slacks and (w, b) that bring each product to `aim`; and a step."""
        wanted = aim / duals
        rise = response * (hinge + wanted[0] - wanted[1])
        extra = (sign * rise).sum(axis=0)
        move = solve(infeasible + np.append(Ft @ extra, extra.sum()))
        rise -= response * sign * (F @ move[:-1] + move[-1])
        by_dual = np.array([rise, -rise])
        by_slack = wanted - slacks - ratio * by_dual
        # The longest step up to 1 that keeps all duals and slacks positive.
        step = -1 / min((by_dual / duals).min(), (by_slack / slacks).min(), -1)
        return by_dual, by_slack, move, step

    while True:
        beta = (sign * duals[0]).sum(axis=0)
        hinge = sign * (problem.target - F @ w - b) - problem.epsilon
        infeasible = np.append(Ft @ beta - w, beta.sum() - problem.total)
        gap = np.vdot(duals, slacks)
        objective = w @ w / 2 + np.vdot(bound, slacks[1]) + abs(problem.total * b)
        objective += ON_MARGIN * problem.scale * duals[0].sum()  # The optimum may be zero.
        yield max(gap / objective, np.abs(infeasible / size).max() / duals[0].sum()), beta, w
        ratio = slacks / duals
        response = 1 / (ratio[0] + ratio[1])  # Of α to its row's output.
        solve = normal_solver(F, response.sum(axis=0))
        by_dual, by_slack, _, step = newton(0.0)
        predicted = np.vdot(duals + step * by_dual, slacks + step * by_slack)
        mu = (predicted / gap) ** 3 * gap / duals.size
        by_dual, by_slack, move, step = newton(mu - by_dual * by_slack)
        step *= DAMPING
        duals += step * by_dual
        slacks += step * by_slack
        w, b = w + step * move[:-1], b + step * move[-1]


def interior_point(
    F: Rows, problem: Problem, progress: Progress, precision: float = PRECISION
) -> LinearSolution:
    """Solve `problem`, whose bounds are positive and finite, on features `F` of shape (n, d)."""
    least, since = np.inf, 0
    status: Status = "stalled"
    for steps, (error, *iterate) in enumerate(central_path(F, problem)):
        since += 1
        if error < least or least > ACCEPTABLE:
            least, since, (beta, w) = error, 0, iterate
        if error < precision or since > 2 or steps == MOST_STEPS:
            break
        if steps and (progress.expired or steps >= progress.max_iter):
            status = "max_time" if progress.expired else "max_iter"
            break
    residual = problem.target - F @ w
    offset = problem.best_offset(residual)
    if least < max(precision, ACCEPTABLE):
        # Iterates never touch the box, so the rows that are off their margin are put on it.
        status, margin = "converged", problem.margin(residual - offset)
        corner = np.where(residual > offset, problem.upper, problem.lower)
        beta = problem.balanced(np.where(np.abs(margin) < ON_MARGIN, beta, corner * (margin < 0)))
    return LinearSolution(problem, beta, residual, offset, steps, status, w)
