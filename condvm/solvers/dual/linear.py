"""The exact SVM with the linear kernel, on tall or wide rows, whatever their features' units."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from condvm.arrays import Array, Rows, dense, is_sparse, largest, squared_norms, stack
from condvm.kernels import Kernel
from condvm.reference.qp import Problem
from condvm.solvers.blocks.points import centre_of, shifted
from condvm.solvers.dual.interior_point import ON_MARGIN, PRECISION, LinearSolution, interior_point
from condvm.solvers.dual.shrinking import decompose
from condvm.solvers.progress import Progress
from condvm.solvers.sampling import chances, class_shares, draw
from condvm.solvers.training import TrainingRows

#: A Newton step costs the cube of the features. It always pays up to the first number of them, up
#: to the second if the rows are more, and up to the third once decomposition has failed.
FEW_FEATURES, MANY_FEATURES, MOST_FEATURES = 256, 1024, 4096
#: A first machine is fitted to one row in this many, and to this precision.
THINNING, ROUGH = 4, 1e-3
#: The most features of wide rows that are treated as out of scale, and proximal steps on them.
OUTSIZED, PROXIMAL_STEPS = 64, 50


def solve_linear(X: Rows, problem: Problem, tol: float, progress: Progress) -> LinearSolution:
    """Solve `problem` on the float64 rows `X`, to a KKT violation of `tol` or less."""
    # While Σβ = 0, moving the origin changes only the offset. It saves the digits.
    centre = np.zeros(X.shape[1]) if problem.total else centre_of(Kernel(), X)
    F, weights = shifted(X, centre), np.zeros(X.shape[1])
    used = np.flatnonzero(F.count_nonzero(axis=0) if is_sparse(F) else F.any(axis=0))
    if 0 < len(used) < len(weights):
        F = F[:, used]
    (n, d), zero = F.shape, np.zeros(len(problem))
    if not problem.total and not problem.violation(zero, problem.target):
        offset = problem.offset(zero, problem.target)  # The tube holds every row.
        return LinearSolution(problem, zero, problem.target, offset, 1, "converged", weights)
    wide = d > np.clip(n, FEW_FEATURES, MANY_FEATURES)
    found = solve_wide(F, problem, tol, progress) if wide else solve_tall(F, problem, progress)
    if wide and found.status == "stalled" and d <= MOST_FEATURES:
        found = solve_tall(F, problem, progress)
    weights[used if len(used) else slice(None)] = found.weights
    residual, offset = (part - centre @ weights for part in (found.residual, found.offset))
    return replace(found, residual=residual, offset=offset, weights=weights)


def solve_tall(
    F: Rows, problem: Problem, progress: Progress, precision: float = PRECISION
) -> LinearSolution:
    """Solve for the rows near the margin of a sample's machine, with the others as a few means.

    If no row of a mean ends on the other side, the result is exact; those that do are taken out.
    See Portnoy and Koenker, "The Gaussian Hare and the Laplacian Tortoise".
    """
    n, d = F.shape
    # The sample's machine errs by about √(d / n), which leaves that share of the rows in doubt.
    count = int(4 * np.sqrt(n * d)) + 200
    if n < 2 * count:
        return interior_point(F, problem, progress, precision)
    merit = class_shares(1 * (problem.upper > 0), problem.bound)
    rows, weight = draw(chances(merit, n / THINNING), np.random.default_rng(0))
    weight *= problem.bound.sum() / (weight @ problem.bound[rows])
    found = solve_tall(F[rows], problem[rows].weighted(weight), progress, ROUGH)
    error = problem.target - F @ found.weights - found.offset
    margin, alone, steps = problem.margin(error), np.zeros(n, bool), 0
    side = np.sign(error) * (margin < 0)
    alone[largest(-np.abs(margin), count)] = True
    while True:
        # Six groups at most, by the side of the margin and the label; then one for each row alone.
        group = np.where(alone, 6 + np.arange(n), 1 + side + 3 * (problem.upper > 0)).astype(int)
        group = (np.cumsum(np.bincount(group) > 0) - 1)[group]
        lower, upper = np.bincount(group, problem.lower), np.bincount(group, problem.upper)
        bound = np.bincount(group, problem.bound)
        mean = sparse.csc_array((problem.bound / bound[group], group, np.arange(n + 1)))
        merged = replace(problem, target=mean @ problem.target, lower=lower, upper=upper)
        means = mean.tocsr() @ F if is_sparse(F) else mean @ F
        found = interior_point(means, merged, progress, precision)
        residual, steps = problem.target - F @ found.weights, max(steps, found.iterations)
        error = residual - found.offset
        wrong = np.where(side, problem.epsilon - side * error, problem.slack(error))
        wrong[alone] = -np.inf
        crossed = np.count_nonzero(wrong > max(ON_MARGIN, precision) * problem.scale)
        progress.report(f"{crossed:,} rows on the wrong side")
        if not crossed or found.status in ("max_time", "max_iter"):
            beta = problem.bound * (found.beta / bound)[group]
            offset, w = problem.best_offset(residual), found.weights
            return LinearSolution(problem, beta, residual, offset, steps, found.status, w)
        # Those that nearly crossed come too, or they would each cost another round.
        alone[largest(wrong, int(np.clip(2 * crossed, count // 4, alone.sum())))] = True


def outsized_features(F: Rows, problem: Problem) -> tuple[Array, float]:
    """The few features that dwarf all others together, and a length that would not."""
    squares = squared_norms(F.T) / F.shape[0]
    top = largest(squares, OUTSIZED)
    # At a small C, shorter features than this would leave the proximal steps crawling.
    length = np.sqrt(max(np.delete(squares, top).sum(), 100 * problem.scale / problem.bound.sum()))
    return top[squares[top] > 10 * length**2], float(length)


def solve_wide(F: Rows, problem: Problem, tol: float, progress: Progress) -> LinearSolution:
    """Decomposition, with the outsized features shortened so that they cannot stall it.

    Shortening a feature by s calls for the penalty ½ s² v² on its weight v, where the solver
    charges ½ v². So v is measured from ``(1 - s²)`` times its last value: a proximal point method.
    """
    top, length = outsized_features(F, problem)
    U, singular, Vt = np.linalg.svd(dense(F[:, top]), full_matrices=False)
    limit = length * np.sqrt(F.shape[0])
    s = limit / np.maximum(singular, limit)
    short, rest = U * singular * s, np.delete(np.arange(F.shape[1]), top)
    if len(top):
        F = stack([F[:, rest], short], axis=1)
    rows = TrainingRows.of(Kernel("linear"), F)
    anchor, beta, steps = np.zeros(len(s)), problem.start(), 0
    for _ in range(PROXIMAL_STEPS):
        moved = replace(problem, target=problem.target - short @ anchor)
        found = decompose(rows, moved, beta, tol, progress)
        beta, status, steps = found.beta, found.status, steps + found.iterations
        v = anchor + short.T @ beta
        change, anchor = short @ ((1 - s**2) * v - anchor), (1 - s**2) * v
        if status != "converged" or np.abs(change).max() <= tol:
            break
    else:
        status = "stalled"
    weights = np.empty(len(rest) + len(top))
    weights[rest], weights[top] = (F.T @ beta)[: len(rest)], Vt.T @ (s * v)
    return LinearSolution(problem, beta, found.residual, found.offset, steps, status, weights)
