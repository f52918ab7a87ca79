"""Bracket the exact SVM's objective between a machine's own and a feasible dual value."""

from dataclasses import dataclass, replace

import numpy as np

from condvm.arrays import Array, Rows, largest
from condvm.machine import Machine
from condvm.reference.qp import Problem
from condvm.solvers.blocks.prediction import decision
from condvm.solvers.dual.shrinking import decompose
from condvm.solvers.progress import Progress
from condvm.solvers.targets import Targets
from condvm.solvers.training import TrainingRows

#: The rows nearest to the margin, whose multipliers are solved for.
DOUBTFUL_ROWS = 4096


@dataclass(frozen=True)
class Certificate:
    """Two numbers between which the exact SVM's primal objective lies, summed over outputs.

    Attributes
    ----------
    objective : float
        The certified machine's own primal objective.
    lower_bound : float
        The value of a feasible point of the dual.

    Examples
    --------
    >>> Certificate(objective=100.0, lower_bound=75.0).gap
    0.25
    """

    objective: float
    lower_bound: float

    @property
    def gap(self) -> float:
        """The share of `objective` that the exact SVM could save, at most."""
        return (self.objective - self.lower_bound) / abs(self.objective or 1.0)


def squared_norm(machine: Machine) -> float:
    """``|w|²``, summed over the outputs."""
    if machine.kernel.name == "linear":
        return float(machine.squared_norms().sum())
    return float((machine.coef * (decision(machine, machine.vectors) - machine.offset)).sum())


def expansion(rows: TrainingRows, beta: Array, some: Array) -> Machine:
    """The machine of `some` of the rows and their coefficients, with no offset."""
    return Machine(rows.kernel, rows.take(some), beta[some, None], np.zeros(1))


def dual_value(rows: TrainingRows, problem: Problem, beta: Array) -> float:
    """The best dual value on the line from zero to `beta`, as far as that is feasible."""
    quadratic = squared_norm(expansion(rows, beta, np.flatnonzero(beta)))
    linear = beta @ problem.target - problem.epsilon * np.abs(beta).sum()
    scale = 1.0 if problem.total else np.clip(linear / max(quadratic, 1e-300), 0, 1)
    return float(scale * linear - scale**2 * quadratic / 2)


def lower_bound(
    rows: TrainingRows, problem: Problem, error: Array, doubtful_rows: int, progress: Progress
) -> float:
    """Read multipliers off a machine's errors, and solve only for those in doubt.

    A row well inside the margin gets its bound, and one well outside gets zero. Whatever comes of
    the rest is feasible, so by weak duality its value is a valid bound.
    """
    if not (problem.total or (problem.lower.any() and problem.upper.any())):
        return 0.0
    margin = problem.margin(error)
    beta = problem.balanced(np.where(error > 0, problem.upper, problem.lower) * (margin < 0))
    doubtful = largest(-np.abs(margin), doubtful_rows)
    fixed = expansion(rows, beta, np.setdiff1d(np.flatnonzero(beta), doubtful))
    part = problem[doubtful]
    part = replace(part, target=part.target - decision(fixed, rows.take(doubtful))[:, 0])
    tol = 1e-2 * problem.scale
    beta[doubtful] = decompose(rows[doubtful], part, beta[doubtful], tol, progress).beta
    return dual_value(rows, problem, problem.balanced(beta))


def certify(
    machine: Machine, X: Rows, targets: Targets, doubtful_rows: int, progress: Progress
) -> Certificate:
    """Certify `machine`, which has an output for each task of `targets` on the rows `X`."""
    rows = TrainingRows.of(machine.kernel, X, may_shift=not targets.nu)
    errors = targets.errors(decision(machine, X))
    bounds = [
        lower_bound(rows[own], problem, error, doubtful_rows, progress)
        for (own, problem), error in zip(targets.tasks, errors, strict=True)
    ]
    loss = targets.loss(errors) + targets.tasks[0].problem.total * machine.offset[0]
    return Certificate(float(squared_norm(machine) / 2 + loss), sum(bounds))
