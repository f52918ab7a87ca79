"""The default solver: which problems are condensed while they train, and which afterwards."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from condvm.reference.qp import TOLERANCE
from condvm.solvers.dual.exact import Starts, solve_exact
from condvm.solvers.primal.condenser import Condenser, primal_loss
from condvm.solvers.primal.descent import Sample
from condvm.solvers.primal.search import Trial
from condvm.solvers.progress import Progress
from condvm.solvers.reduced_set import DEFINITE, reduce_set
from condvm.solvers.targets import Fit, Targets, worst
from condvm.solvers.training import TrainingRows

#: With fewer rows than this, or this many for each class, too few could be held out to judge by.
FEW_ROWS, ROWS_PER_CLASS = 500, 60
#: The exact SVM leaves KKT violations of about this share of its outputs' scale.
EXACT_RTOL = 0.15


def solve_default(
    rows: TrainingRows,
    targets: Targets,
    rng: np.random.Generator,
    tol: float = TOLERANCE,
    max_vectors: int | None = None,
    progress: Progress | None = None,
    record: Callable[[Trial], object] = lambda _: None,
    score_tol: float | None = None,
) -> Fit:
    """Return a machine that aims to keep the accuracy promise, or the best within `max_vectors`.

    Parameters
    ----------
    rows : TrainingRows
        Class by class, and in no telling order within a class, as `Examples.distinct` leaves them.
    targets : Targets
    rng : Generator
    tol : float, default=1e-3
        The least KKT violation that an exact ending mends.
    max_vectors : int, optional
    progress : Progress, optional
    record : callable, optional
        Is called with the `Trial` of each round.
    score_tol : float, optional
        The accuracy or R² that may be given up, in place of the promise's allowance.

    Returns
    -------
    Fit
    """
    progress, budget, name = progress or Progress(), max_vectors or np.inf, rows.kernel.name
    few = len(rows) < max(FEW_ROWS, ROWS_PER_CLASS * targets.n_classes)
    # Few rows are solved to the end at little cost, and each of them sways the machine more.
    rtol = EXACT_RTOL * min(len(rows) / 10_000, 1.0) if len(rows) >= FEW_ROWS else 0.0
    if targets.n_classes > 2:
        rtol *= 2  # Most pairs of classes cast no deciding vote on a given row.

    def solve(rows: TrainingRows, targets: Targets, starts: Starts, steps: float) -> Fit:
        limited = copy(progress)
        limited.max_iter = min(progress.max_iter, steps)
        return solve_exact(rows, targets, tol, limited, starts, rtol * (not targets.nu))

    # The primal needs a positive definite kernel, a finite C, and no limit on the dual's steps.
    convex = name in DEFINITE and np.isfinite(targets.bound).all()
    if convex and not (few or targets.nu or progress.max_iter < np.inf):
        data = Sample(rows, primal_loss(targets), progress)
        return Condenser(data, targets, solve, rng, budget, score_tol, record).fit()
    fit = solve(rows, targets, None, np.inf)
    machine = fit.machine
    if name == "linear" and len(machine.offset) < min(len(machine), budget + 1):
        if not few or score_tol or len(machine) > budget:
            return replace(fit, machine=machine.collapsed(), support=None)
    elif len(machine) > budget or score_tol or (targets.nu and not few and name == "rbf"):
        X, y = rows.take(slice(None)), None if targets.nu else targets.y
        small = reduce_set(
            machine, targets.n_classes, len(rows), rng, X, y, max_vectors, score_tol, targets.nu > 0
        )
        if small is not machine:
            status = worst([fit.status, "max_vectors" if len(small) == budget else "converged"])
            return replace(fit, machine=small, status=status, support=None)
    return fit
