"""What a machine is to learn: one programme for each of its outputs, on shared rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from condvm.arrays import Array, Rows
from condvm.machine import Machine
from condvm.reference.qp import Kind, Problem, Status

#: A vector serves one pair for each other class. Beyond this many classes, that is a sparse table.
DENSE_CLASSES = 10


class Task(NamedTuple):
    """The programme of one output, and the rows that it is about."""

    rows: Array | slice
    problem: Problem


@dataclass(frozen=True)
class Targets:
    """Class numbers from 0, or real targets where `n_classes` is 0; and each row's bound.

    Classes are told apart one against one. The output of the pair ``(i, j)``, ``i < j``, is
    positive for ``j``. Solvers need a row of every class. With `nu`, the programme is the
    one-class SVM's, and `y` is all zeros.
    """

    y: Array
    bound: Array
    n_classes: int = 0
    epsilon: float = 0.0
    nu: float = 0.0

    def __len__(self) -> int:
        return len(self.y)

    @property
    def kind(self) -> Kind:
        return "one-class" if self.nu else "classification" if self.n_classes else "regression"

    @property
    def scale(self) -> float:
        """The unit of `margin`, which in regression depends on the rows at hand."""
        return 1.0 if self.n_classes else self.tasks[0].problem.scale

    def sample(self, rows: Array, weight: Array | float = 1.0) -> Self:
        """Keep `rows`, each standing for `weight` of them."""
        return replace(self, y=self.y[rows], bound=self.bound[rows] * weight)

    @cached_property
    def tasks(self) -> list[Task]:
        if self.nu:
            return [Task(slice(None), Problem.one_class(self.bound, self.nu))]
        if not self.n_classes:
            return [Task(slice(None), Problem.regression(self.y, self.bound, self.epsilon))]
        if self.n_classes == 2:
            return [Task(slice(None), Problem.classification(2.0 * self.y - 1, self.bound))]
        members = [np.flatnonzero(self.y == label) for label in range(self.n_classes)]
        tasks = []
        for first, second in combinations(members, 2):
            rows = np.concatenate([first, second])
            signs = np.ones(len(rows))
            signs[: len(first)] = -1
            tasks.append(Task(rows, Problem.classification(signs, self.bound[rows])))
        return tasks

    def errors(self, outputs: Array) -> list[Array]:
        """``target - f(x)`` on the rows of each task."""
        return [task.problem.target - outputs[task.rows, k] for k, task in enumerate(self.tasks)]

    def loss(self, errors: list[Array]) -> float:
        """The summed primal loss."""
        return sum(task.problem.loss(e).sum() for task, e in zip(self.tasks, errors, strict=True))

    def stored(self, coef: Rows) -> Rows:
        """Give sparse coefficients, of shape (vectors, outputs), the form that a machine keeps."""
        return sparse.csr_array(coef) if self.n_classes > DENSE_CLASSES else coef.toarray()

    def margin(self, errors: list[Array]) -> Array:
        """How far each row is from having a loss in any output, in units of `scale`."""
        if len(errors) == 1:
            return self.tasks[0].problem.margin(errors[0])
        least = np.full(len(self), np.inf)
        for (rows, problem), error in zip(self.tasks, errors, strict=True):
            least[rows] = np.minimum(least[rows], -error * problem.target)
        return least


@dataclass(frozen=True)
class Fit:
    """A solver's answer.

    Attributes
    ----------
    iterations : one count for each output, or one for all
    margin : `Targets.margin` under `machine`
    support : the rows that the vectors are, or None if they are virtual
    """

    machine: Machine
    status: Status
    iterations: int | Array
    margin: Array
    support: Array | None = None


def worst(statuses: list[Status]) -> Status:
    """The status of a fit made of several."""
    order = ("converged", "max_vectors", "stalled", "max_iter", "max_time")
    return max(statuses, key=order.index)
