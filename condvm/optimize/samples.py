"""What a strategy is shown, and what it must answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.spatial.distance import cdist

from condvm.arrays import Array
from condvm.optimize.pareto import non_dominated
from condvm.optimize.space import Space, rounding


@dataclass(frozen=True)
class Samples:
    """The evaluations so far, oldest first, in the unit cube; lower values are better.

    Attributes
    ----------
    U : array of shape (n, d)
    outputs : array of shape (n, objectives + constraints)
        The objectives, then the simulator's constraints. A failed evaluation is a row of NaN.
    slack : array of shape (n, cheap constraints)
        Negative where a cheap constraint is violated.
    pending : array of shape (p, d)
        Points that are being evaluated.
    budget : int, optional
        How many evaluations there will be in the end, if that is known.
    """

    space: Space
    U: Array
    outputs: Array
    slack: Array
    pending: Array
    n_objectives: int = 1
    budget: int | None = None

    def __len__(self) -> int:
        return len(self.U)

    @cached_property
    def succeeded(self) -> Array:
        """Which evaluations gave numbers."""
        return ~np.isnan(self.outputs[:, 0])

    @cached_property
    def violation(self) -> Array:
        """The largest violation of any constraint: 0 if there is none, inf for a failure."""
        constraints = self.outputs[:, self.n_objectives :]
        constraints = np.where(constraints > rounding(constraints), constraints, 0)
        largest = np.hstack([constraints, -self.slack]).max(axis=1, initial=0) + 0.0
        return np.where(self.succeeded, largest, np.inf)

    def subset(self, kept: Array) -> Self:
        """Return only the evaluations at these positions."""
        return replace(self, U=self.U[kept], outputs=self.outputs[kept], slack=self.slack[kept])

    def ranking(self, start: int = 0) -> Array:
        """The successes from `start` on, best first: by violation, then by the first objective."""
        order = start + np.lexsort((self.outputs[start:, 0], self.violation[start:]))
        return order[self.succeeded[order]]

    def pareto_set(self) -> Array:
        """The feasible evaluations that no other dominates, by rising first objective."""
        feasible = np.flatnonzero(self.violation == 0)
        return feasible[non_dominated(self.outputs[feasible, : self.n_objectives])]

    def clearance(self, candidates: Array) -> Array:
        """The distance from each candidate to the nearest point evaluated or pending."""
        return cdist(candidates, np.vstack([self.U, self.pending])).min(axis=1, initial=np.inf)

    def sparsest(self, candidates: Array) -> Array:
        """Sort `candidates` so that the one farthest from all samples comes first."""
        return candidates[np.argsort(-self.clearance(candidates), kind="stable")]


class Forecast(NamedTuple):
    """What a strategy's surrogate says of the samples.

    Attributes
    ----------
    predict : callable
        Maps rows in the cube to the objective, or to a column for each objective.
    optimum : array of shape (d,)
        Empty with several objectives.
    estimates : Samples, optional
        With noise, the samples with estimates in place of their measured outputs.
    standard_errors : array of shape (n, objectives), optional
    """

    predict: Callable[[Array], Array]
    optimum: Array
    estimates: Samples | None = None
    standard_errors: Array | None = None


class Strategy(Protocol):
    """Chooses where to evaluate. One object serves one run."""

    def propose(self, samples: Samples, rng: np.random.Generator) -> Array:
        """Return points of the cube, best first. The first that is new and admissible is taken."""

    def forecast(self, samples: Samples) -> Forecast:
        """Fit a surrogate to at least two successes, without changing what is proposed next."""
