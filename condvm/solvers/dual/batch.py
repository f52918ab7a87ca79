"""SMO on many small programmes at once, such as the pairs of a hundred classes.

Alone, each would spend its time in Python. Here each is one row of every array, and one turn of the
loop is a step of `condvm.reference.smo` for all of them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from condvm.arrays import Array
from condvm.reference.qp import Problem, Solution, Status
from condvm.reference.smo import LEAST_CURVATURE
from condvm.solvers.blocks.points import kernel_matrix
from condvm.solvers.progress import Progress
from condvm.solvers.targets import Targets, Task
from condvm.solvers.training import TrainingRows

#: SMO beats ADMM up to this many rows in a programme: in any case, and among many programmes.
SMALL, SMALL_AMONG_MANY, MANY = 128, 512, 40
#: Classes are grouped into about this many rows; the pairs between two groups share a matrix.
GROUP_ROWS = 1024
#: A programme that needs more steps than this for each row is left to a stronger method.
STEPS_PER_ROW = 4


def batches(targets: Targets) -> Iterator[list[int]]:
    """Yield the numbers of the small tasks, in batches that have few rows between them."""
    sizes = [len(task.problem) for task in targets.tasks]
    most = SMALL_AMONG_MANY if len(sizes) > MANY else SMALL
    tiles, found = [0], defaultdict(list)
    if targets.n_classes > 2:
        counts = np.bincount(targets.y, minlength=targets.n_classes)
        group = np.cumsum(counts * (counts < most)) // GROUP_ROWS
        first, second = (group[side] for side in np.triu_indices(targets.n_classes, 1))
        # The pairs within a group join those with the next, whose matrix holds theirs anyway.
        first = np.minimum(first, group[-1] - 1)
        tiles = (first * (group[-1] + 1) + np.maximum(second, first + 1)).tolist()
    for output, size in enumerate(sizes):
        if size <= most:
            found[tiles[output]].append(output)
    yield from found.values()


def batch_smo(
    K: Array,
    members: Array,
    problem: Problem,
    beta: Array,
    residual: Array,
    tol: float,
    most: float,
) -> tuple[Array, Array]:
    """Update `beta` and `residual` in place; return each programme's steps, and if it converged.

    All arrays but `K` have the shape (programmes, rows); `members` gives each row's place in `K`.
    """
    steps, converged = np.zeros(len(beta), int), np.zeros(len(beta), bool)
    live, half, turn = np.arange(len(beta)), K.diagonal()[members] / 2, 0
    # A rate is the residual plus a term that changes only with the row's own coefficient.
    up, down = (term.astype(K.dtype) for term in problem.rates(beta, np.zeros(1)))
    r, size = residual, beta.shape[1]
    while True:
        first, gain = size * np.arange(len(live)), r + up
        i = first + gain.argmax(axis=1)
        slope = gain.take(i)[:, None] - (r + down)
        going = slope.take(first + slope.argmax(axis=1)) > tol
        converged[live] = ~going
        # Finished programmes idle until they are enough to be worth dropping.
        if np.count_nonzero(going) < 0.85 * len(live) or turn >= most:
            residual[live] = r
            if turn >= most or not going.any():
                return steps, converged
            live, members, half = live[going], members[going], half[going]
            r, up, down = r[going], up[going], down[going]
            continue
        K_i = K.take(members + len(K) * members.take(i)[:, None])
        curvature = half.take(i)[:, None] + half - K_i  # Half of it.
        np.maximum(curvature, LEAST_CURVATURE, out=curvature)
        j = first + (np.maximum(slope, 0) ** 2 / curvature).argmax(axis=1)
        pair = np.array([i, j])
        places = pair - first + size * live
        old, box = beta.take(places), problem[np.divmod(places, size)]
        # A step also ends at zero, where the slope of ε|β| changes.
        ends = np.array([box.upper[0] * (old[0] >= 0), box.lower[1] * (old[1] <= 0)])
        room = np.abs(ends - old)
        step = going * np.minimum(slope.take(j) / curvature.take(j) / 2, room.min(axis=0)).clip(0)
        new = np.where(step == room, ends, old + np.array([step, -step]))
        for table, values in zip((up, down), box.rates(new, np.zeros(1)), strict=True):
            table.put(pair, values)
        beta.put(places, new)
        K_i -= K.take(members + len(K) * members.take(j)[:, None])
        K_i *= step[:, None].astype(K.dtype)
        r -= K_i
        steps[live] += going
        turn += 1


def padded(parts: Sequence[Array]) -> Array:
    """Put `parts` under one another, filled up with zeros. A box that is zero never moves."""
    sizes = np.array([len(part) for part in parts])
    table = np.zeros((len(parts), sizes.max()), parts[0].dtype)
    table[np.arange(sizes.max()) < sizes[:, None]] = np.concatenate(parts)
    return table


def offsets_between(gain: Array, cost: Array) -> Array:
    """`offset_between`, for each programme."""
    free, ends = gain == cost, np.array([gain.max(axis=1), cost.min(axis=1)])
    middle, count = ends.mean(axis=0, where=np.isfinite(ends)), free.sum(axis=1)
    return np.divide(gain.sum(axis=1, where=free), count, out=middle, where=count > 0)


def solve_batch(
    rows: TrainingRows, tasks: list[Task], tol: float, progress: Progress, polish: bool
) -> list[Solution]:
    """Solve small `tasks` together. One that SMO finds too hard ends as "stalled"."""
    numbers, problems = np.arange(len(rows)), [task.problem for task in tasks]
    own_rows, first = [numbers[task.rows] for task in tasks], problems[0]
    shared, tol = np.flatnonzero(np.bincount(np.concatenate(own_rows))), tol * first.scale
    members = np.searchsorted(shared, padded(own_rows))
    tables = zip(*((p.target, p.lower, p.upper) for p in problems), strict=True)
    target, lower, upper = map(padded, tables)
    problem = Problem(target, lower, upper, first.epsilon)
    if polish or rows.rounding * np.linalg.norm(problem.bound, axis=1).max() > tol:
        X = rows.take(shared)
        K = kernel_matrix(rows.kernel, X, X)
        np.fill_diagonal(K, rows.kernel.diagonal(X))  # Free of the lifted form's rounding.
    else:  # Even with every coefficient on its bound, float32 would be exact enough.
        K = rows.points[shared].matrix(rows.points[shared])
    beta = first.start()[None] if first.total else np.zeros(members.shape)
    residual = -beta @ K if first.total else problem.target.astype(K.dtype)
    most = min(STEPS_PER_ROW * (beta.shape[1] + 16), progress.max_iter)
    steps, converged = batch_smo(K, members, problem, beta, residual, tol, most)
    # With very large kernel values, the residuals that SMO has seen are rounding errors.
    converged &= np.finfo(float).eps * K.diagonal().max() * np.abs(beta).sum(axis=1) < tol / 100
    residual, solutions = residual.astype(float), []
    offsets = offsets_between(*problem.rates(problem.snapped(beta), residual)).tolist()
    for k, (own, count) in enumerate(zip(problems, steps.tolist(), strict=True)):
        status: Status = "max_iter" if count >= progress.max_iter else "stalled"
        status, at = "converged" if converged[k] else status, (k, slice(len(own)))
        solution = Solution(own, beta[at], residual[at], offsets[k], count, status)
        if polish and converged[k]:
            solution = polished(K[np.ix_(members[at], members[at])], solution)
        solutions.append(solution)
    return solutions


def polished(K: Array, solution: Solution) -> Solution:
    """Put the free rows exactly on their margin, by one linear solve, if that keeps them free.

    The answer then no longer depends on SMO's path, and so on the order of the rows.
    """
    problem, beta = solution.problem, solution.beta.copy()
    gain, cost = problem.rates(beta, solution.residual)
    free = np.flatnonzero(gain == cost)
    system = np.pad(K[np.ix_(free, free)], (0, 1), constant_values=1)
    system[-1, -1] = 0
    with suppress(np.linalg.LinAlgError):
        beta[free] += np.linalg.solve(system, np.append(gain[free] - solution.offset, 0))[:-1]
    if not ((beta * solution.beta > 0) & (np.abs(beta) < problem.bound))[free].all():
        return solution
    better = problem.solution(beta, problem.target - K @ beta, solution.iterations, "converged")
    return better if better.violation < solution.violation else solution
