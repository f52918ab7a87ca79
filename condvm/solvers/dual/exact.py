"""The exact SVM: the method that suits each output, and one machine for all of them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from condvm.arrays import Array, Rows, dense
from condvm.machine import Machine
from condvm.reference.qp import TOLERANCE, Solution
from condvm.solvers.dual.batch import MANY, batches, solve_batch
from condvm.solvers.dual.interior_point import LinearSolution
from condvm.solvers.dual.linear import solve_linear
from condvm.solvers.dual.shrinking import decompose
from condvm.solvers.dual.working_set import WORKING_SET
from condvm.solvers.progress import Progress
from condvm.solvers.targets import Fit, Targets, worst
from condvm.solvers.training import TrainingRows

#: A feasible β for each task, if any.
Starts = list[Array] | None

#: Finite stand-ins for an infinite bound, in units of the outputs over the kernel's values.
CAPS = 10.0 ** np.arange(3, 25, 3)
#: A one-class start comes from one row in this many, solved to this relative tolerance.
THINNING, ROUGH = 8, 0.03


def solve_exact(
    rows: TrainingRows,
    targets: Targets,
    tol: float = TOLERANCE,
    progress: Progress | None = None,
    starts: Starts = None,
    rtol: float = 0.0,
) -> Fit:
    """Solve every task until the KKT conditions hold.

    Parameters
    ----------
    rows : TrainingRows
    targets : Targets
        Its bounds may be infinite.
    tol : float, default=1e-3
        The violation to accept, in units of each task's `scale`.
    progress : Progress, optional
    starts : list of arrays, optional
        A feasible β for each task, which decomposition starts from.
    rtol : float, default=0.0
        Decomposition also accepts violations of about this share of the outputs' own scale.

    Returns
    -------
    Fit
    """
    progress, tasks = progress or Progress(), targets.tasks
    if np.isinf(targets.bound).any():
        return solve_hard_margin(rows, targets, tol, progress)
    found: dict[int, Solution] = {}
    for batch in batches(targets):
        if not (found and progress.expired):
            small = [tasks[output] for output in batch]
            together = solve_batch(rows, small, tol, progress, polish=len(tasks) <= MANY)
            found.update(zip(batch, together, strict=True))
            progress.report(f"{len(found):,} of {len(tasks):,} outputs")
    solutions, last, before = [], np.zeros(len(rows)), np.zeros(len(rows))
    for output, (own, problem) in enumerate(tasks):
        solution, goal = found.get(output), tol * problem.scale
        if solution and solution.status != "stalled":
            solutions.append(solution)
        elif rows.kernel.name == "linear":
            solutions.append(solve_linear(rows.take(own), problem, goal, progress))
        else:
            if solution:
                start = solution.beta
            elif starts:
                start = starts[output]
            elif targets.nu:
                start = one_class_start(rows, targets, tol, progress)
            else:  # A row's coefficients against its class's last two rivals are a good guess.
                guess = np.sign(problem.target) * np.minimum(last[own], before[own])
                start = problem.balanced(guess)
            solutions.append(decompose(rows[own], problem, start, goal, progress, rtol))
            before[own], last[own] = last[own], np.abs(solutions[-1].beta)
    return gather(rows, targets, solutions)


def warm_starts(targets: Targets, support: Array, exact: Fit) -> list[Array]:
    """Each output's dual coefficients in `exact`, whose vectors are these rows of `targets`."""
    coef, beta, starts = sparse.csc_array(exact.machine.coef), np.zeros(len(targets)), []
    for (own, _), first, last in zip(targets.tasks, coef.indptr, coef.indptr[1:], strict=False):
        beta[own] = 0
        beta[support[coef.indices[first:last]]] = coef.data[first:last]
        starts.append(beta[own].copy())
    return starts


def one_class_start(rows: TrainingRows, targets: Targets, tol: float, progress: Progress) -> Array:
    """Give their bounds to the rows that a sample's machine finds most outlying."""
    problem, few = targets.tasks[0].problem, np.arange(0, len(rows), THINNING)
    start = problem.start()
    if len(few) > WORKING_SET:
        rough = solve_exact(rows[few], targets.sample(few, THINNING), tol, progress, rtol=ROUGH)
        order = np.argsort(rows.points.expand(rough.machine.vectors, rough.machine.coef)[:, 0])
        start[order] = problem[order].start()
    return start


def solve_hard_margin(rows: TrainingRows, targets: Targets, tol: float, progress: Progress) -> Fit:
    """Raise a finite bound until no coefficient reaches it. If none will do, there is no margin."""
    hard, unit = np.isinf(targets.bound), targets.scale / (rows.points.peak or 1)
    for cap in unit * CAPS:
        capped = replace(targets, bound=np.where(hard, cap, targets.bound))
        fit = solve_exact(rows, capped, tol, progress)
        reached = dense(abs(fit.machine.coef).max(axis=1)).ravel() > cap / 2
        if fit.status != "converged" or not (hard[fit.support] & reached).any():
            return fit
    return replace(fit, status="stalled")


def gather(rows: TrainingRows, targets: Targets, solutions: list[Solution]) -> Fit:
    """Make one machine of the solutions of all tasks."""
    numbers, beta = np.arange(len(rows)), np.concatenate([s.beta for s in solutions])
    row = np.concatenate([numbers[task.rows] for task in targets.tasks])[beta != 0]
    output = np.repeat(np.arange(len(solutions)), [len(s.beta) for s in solutions])[beta != 0]
    support, vector = np.unique(row, return_inverse=True)
    places = vector.astype(np.int32), output.astype(np.int32)
    coef = sparse.coo_array((beta[beta != 0], places), (len(support), len(solutions)))
    offset = np.array([solution.offset for solution in solutions])
    machine = Machine(rows.kernel, rows.take(support), targets.stored(coef), offset)
    return Fit(
        replace(machine, weights=linear_weights(machine, solutions)),
        worst([solution.status for solution in solutions]),
        np.array([solution.iterations for solution in solutions]),
        targets.margin([solution.residual - solution.offset for solution in solutions]),
        support,
    )


def linear_weights(machine: Machine, solutions: list[Solution]) -> Rows | None:
    """The w of all outputs, if a solver has found any of them more exactly than Σβx gives it."""
    own = {k: s.weights for k, s in enumerate(solutions) if isinstance(s, LinearSolution)}
    if not own:
        return None
    weights = dense(machine.primal_weights())
    weights[:, list(own)] = np.column_stack(list(own.values()))
    return weights
