"""The dual quadratic programme of an SVM, its optimality conditions, offset and duality gap.

In signed coefficients ``beta = y * alpha``, classification, regression and the one-class SVM are
one problem::

    minimise    ½ βᵀKβ - targetᵀβ + ε Σ|βᵢ|
    subject to  Σ βᵢ = total,    lowerᵢ ≤ βᵢ ≤ upperᵢ

Throughout, ``residual = target - Kβ``: what the machine leaves unexplained before its offset.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from condvm.arrays import Array

Status = Literal["converged", "stalled", "max_iter", "max_time", "max_vectors"]
Kind = Literal["classification", "regression", "one-class"]

#: The optimality conditions hold to this, as in libSVM, so that the two can be compared.
TOLERANCE = 1e-3
#: A sum of coefficients is right to about this share of their sizes.
ROUNDING = 1e-12


def offset_between(gain: Array, cost: Array) -> float:
    """The free rows' mean rate; without any, midway between the best gain and the least cost."""
    free = gain == cost
    if free.any():
        return float(gain[free].mean())
    ends = np.array([gain.max(), cost.min()])
    return float(ends[np.isfinite(ends)].mean())


def kkt_violations(gain: Array, cost: Array) -> Array:
    """How far each row is from its own condition; negative if it meets that with room to spare."""
    offset = offset_between(gain, cost)
    return np.maximum(gain - offset, offset - cost)


@dataclass(frozen=True)
class Solution:
    """A feasible `beta`, and how near to optimal it is.

    Attributes
    ----------
    problem : Problem
    beta, residual : arrays of shape (n,)
    offset : float
    iterations : int
    status : str
        ``"converged"``, or what ended the solver.
    """

    problem: "Problem"
    beta: Array
    residual: Array
    offset: float
    iterations: int
    status: Status

    @property
    def objective(self) -> float:
        """The dual objective."""
        return self.problem.objective(self.beta, self.residual)

    @property
    def gap(self) -> float:
        """The duality gap."""
        return self.problem.gap(self.beta, self.residual)

    @property
    def violation(self) -> float:
        """The largest KKT violation of any pair."""
        return self.problem.violation(self.beta, self.residual)


@dataclass(frozen=True)
class Problem:
    """All of the programme but its kernel: a target and a box for each vector.

    ``problem[rows]`` keeps only some of the vectors. Its methods take the coefficients `beta`,
    their ``residual = target - Kβ``, or ``error = residual - offset``.

    Attributes
    ----------
    target, lower, upper : arrays of shape (n,)
    epsilon : float, default=0.0
        The half width of the tube, in regression.
    total : float, default=0.0
        The sum of the coefficients; positive only for the one-class SVM.

    Examples
    --------
    >>> problem = Problem.classification(np.array([1, -1]), bound=10.0)
    >>> beta = np.array([0.5, -0.5])
    >>> K = np.array([[1.0, -1.0], [-1.0, 1.0]])
    >>> problem.gap(beta, problem.target - K @ beta)
    0.0
    """

    target: Array
    lower: Array
    upper: Array
    epsilon: float = 0.0
    total: float = 0.0

    @classmethod
    def classification(cls, y: Array, bound: ArrayLike) -> Self:
        """The hinge loss on labels ±1, with ``0 ≤ alpha ≤ bound``.

        Parameters
        ----------
        y : array of shape (n,)
        bound : float or array of shape (n,)
            C, or one C for each row.

        Returns
        -------
        Problem
        """
        y = np.asarray(y, float)
        corner = y * np.asarray(bound, float)
        return cls(y, np.minimum(corner, 0), np.maximum(corner, 0))

    @classmethod
    def regression(cls, target: Array, bound: ArrayLike, epsilon: float) -> Self:
        """The ε-insensitive loss, with ``|beta| ≤ bound``.

        Parameters
        ----------
        target : array of shape (n,)
        bound : float or array of shape (n,)
            C, or one C for each row.
        epsilon : float

        Returns
        -------
        Problem
        """
        upper = np.ones(len(target)) * np.asarray(bound, float)
        return cls(np.asarray(target, float), -upper, upper, epsilon)

    @classmethod
    def one_class(cls, weight: Array, nu: float) -> Self:
        """Keep ``f ≥ 0`` on all but a share `nu` of the `weight`, scaled as libSVM scales it.

        Parameters
        ----------
        weight : array of shape (n,)
        nu : float
            In (0, 1].

        Returns
        -------
        Problem
        """
        zeros = np.zeros(len(weight))
        return cls(zeros, zeros, np.asarray(weight, float), total=nu * float(np.sum(weight)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The rows of all `parts`, in order.

        Parameters
        ----------
        parts : list of Problem
            With one `epsilon`, and a `total` of zero.

        Returns
        -------
        Problem
        """
        target, lower, upper = np.hstack([[p.target, p.lower, p.upper] for p in parts])
        return cls(target, lower, upper, parts[0].epsilon)

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Array | slice | tuple[Array, ...]) -> Self:
        target, lower, upper = self.target[rows], self.lower[rows], self.upper[rows]
        return type(self)(target, lower, upper, self.epsilon, self.total)

    @cached_property
    def bound(self) -> Array:
        """The largest ``|beta|`` of each vector."""
        return np.maximum(self.upper, -self.lower)

    @cached_property
    def kind(self) -> Kind:
        """Which of the three programmes this is. Only in regression does a box straddle zero."""
        if self.total:
            return "one-class"
        return "regression" if ((self.lower < 0) & (self.upper > 0)).any() else "classification"

    @cached_property
    def scale(self) -> float:
        """The residuals' unit (1 for labels, the targets' spread, or a one-class coefficient)."""
        if self.kind != "regression":
            return min(float(np.median(self.upper)), self.total) if self.total else 1.0
        distance = np.abs(self.target - np.median(self.target))
        if not distance.any():
            return 1.0
        # One wild target would make the mean, and with it every tolerance, as large as it likes.
        return float(min(distance.mean(), 3 * np.median(distance[distance > 0])))

    def start(self) -> Array:
        """A feasible `beta`: the first rows take their bounds until `total` is reached.

        Returns
        -------
        array of shape (n,)
        """
        if not self.total:
            return np.zeros(len(self))
        before = np.cumsum(self.upper) - self.upper
        return (self.total - before).clip(0, self.upper)

    def prox(self, point: Array, step: Array | float) -> Array:
        """The proximal map: the β in the box that minimises ``ε|β| + (β - point)² / (2 step)``.

        Parameters
        ----------
        point : array of shape (n,)
        step : float or array of shape (n,)

        Returns
        -------
        array of shape (n,)
        """
        if self.epsilon:
            threshold = step * self.epsilon
            point = point - np.minimum(np.maximum(point, -threshold), threshold)
        return np.minimum(np.maximum(point, self.lower), self.upper)

    def weighted(self, weight: Array) -> Self:
        """Count each row `weight` times.

        Parameters
        ----------
        weight : array of shape (n,)

        Returns
        -------
        Problem
        """
        return replace(self, lower=self.lower * weight, upper=self.upper * weight)

    def objective(self, beta: Array, residual: Array) -> float:
        """The dual objective, which the solvers minimise.

        Parameters
        ----------
        beta, residual : arrays of shape (n,)

        Returns
        -------
        float
        """
        return float(self.epsilon * np.abs(beta).sum() - beta @ (self.target + residual) / 2)

    def slack(self, error: Array) -> Array:
        """How far each row is past having a loss, where ``error = target - f(x)``.

        Parameters
        ----------
        error : array of shape (n,)

        Returns
        -------
        array of shape (n,)
        """
        if self.kind == "regression":
            return np.abs(error) - self.epsilon
        return error if self.total else error * self.target

    def margin(self, error: Array) -> Array:
        """How far each row is from having a loss, in units of `scale`; negative if it has one.

        Parameters
        ----------
        error : array of shape (n,)
            ``target - f(x)``.

        Returns
        -------
        array of shape (n,)
        """
        return self.slack(error) / -self.scale

    def loss(self, error: Array) -> Array:
        """Each row's primal loss, bound included.

        Parameters
        ----------
        error : array of shape (n,)
            ``target - f(x)``.

        Returns
        -------
        array of shape (n,)
        """
        slack = np.abs(error) - self.epsilon
        return np.where(slack > 0, np.where(error > 0, self.upper, -self.lower), 0) * slack

    def rates(self, beta: Array, residual: Array) -> tuple[Array, Array]:
        """What raising each coefficient gains, and what lowering it costs, per unit.

        A coefficient on its bound cannot move that way: it gains -inf, or costs inf.
        `beta` is optimal exactly when no gain exceeds any cost.

        Parameters
        ----------
        beta, residual : arrays of shape (n,)

        Returns
        -------
        gain, cost : arrays of shape (n,)
        """
        gain = cost = residual
        if self.epsilon:
            gain = residual - np.where(beta >= 0, self.epsilon, -self.epsilon)
            cost = residual + np.where(beta <= 0, self.epsilon, -self.epsilon)
        return np.where(beta < self.upper, gain, -np.inf), np.where(beta > self.lower, cost, np.inf)

    def violation(self, beta: Array, residual: Array) -> float:
        """By how much the best gain exceeds the least cost.

        Parameters
        ----------
        beta, residual : arrays of shape (n,)

        Returns
        -------
        float
            Zero at the optimum.
        """
        gain, cost = self.rates(beta, residual)
        return max(float(gain.max() - cost.min()), 0.0)

    def snapped(self, beta: Array) -> Array:
        """Put on its bound, or on zero, each coefficient that only rounding keeps from there.

        Parameters
        ----------
        beta : array of shape (n,)

        Returns
        -------
        array of shape (n,)
        """
        noise = np.minimum(ROUNDING * np.abs(beta).sum(axis=-1, keepdims=True), 1e-6 * self.bound)
        for corner in (self.lower, self.upper, 0.0):
            beta = np.where(np.abs(beta - corner) < noise, corner, beta)
        return beta

    def offset(self, beta: Array, residual: Array) -> float:
        """The offset b: at the optimum, no gain lies above it and no cost below.

        Parameters
        ----------
        beta, residual : arrays of shape (n,)

        Returns
        -------
        float
        """
        return offset_between(*self.rates(self.snapped(beta), residual))

    def best_offset(self, residual: Array) -> float:
        """The offset of least primal objective, for any machine; of several, the middle one.

        That objective is piecewise linear in b, so this is a weighted median of its corners.

        Parameters
        ----------
        residual : array of shape (n,)

        Returns
        -------
        float
        """
        corners = np.concatenate([residual - self.epsilon, residual + self.epsilon])
        rise = np.concatenate([self.upper, -self.lower])
        order = np.flatnonzero(rise)[np.argsort(corners[rise > 0])]
        slope = self.total - self.upper.sum() + np.cumsum(rise[order])
        ends = np.searchsorted(slope, np.array([-ROUNDING, ROUNDING]) * rise.sum())
        return float(corners[order[ends.clip(max=len(order) - 1)]].mean())

    def gap(self, beta: Array, residual: Array) -> float:
        """The primal objective less the dual's value: it bounds the distance of both from best.

        Parameters
        ----------
        beta, residual : arrays of shape (n,)

        Returns
        -------
        float
        """
        squared_norm, offset = beta @ (self.target - residual), self.offset(beta, residual)
        primal = squared_norm / 2 + self.loss(residual - offset).sum() + self.total * offset
        return float(primal + self.objective(beta, residual))

    def solution(self, beta: Array, residual: Array, iterations: int, status: Status) -> Solution:
        """Wrap up `beta` with its offset.

        Parameters
        ----------
        beta, residual : arrays of shape (n,)
        iterations : int
        status : str
            ``"converged"``, or what ended the solver.

        Returns
        -------
        Solution
        """
        return Solution(self, beta, residual, self.offset(beta, residual), iterations, status)

    def balanced(self, beta: Array, total: float | None = None) -> Array:
        """Clip `beta` to the box, and restore ``Σβ = total``, by default the programme's own.

        Free coefficients give way first, then those on a bound, then zeros. Only as a last resort
        does one change its sign.

        Parameters
        ----------
        beta : array of shape (n,)
        total : float, optional

        Returns
        -------
        array of shape (n,)
        """
        beta = beta.clip(self.lower, self.upper)
        excess = beta.sum() - (self.total if total is None else total)
        to_bound = beta - (self.lower if excess > 0 else self.upper)
        to_zero = np.where(beta * excess > 0, beta, to_bound)
        used, free = beta != 0, (beta > self.lower) & (beta < self.upper)
        for room in (to_zero * (used & free), to_zero * used, to_zero, to_bound):
            share = excess / room.sum() if room.any() else np.inf
            if share < 1 + ROUNDING:
                # Giving all of the room, to rounding, must leave exact zeros.
                return beta - room * (1.0 if share > 1 - ROUNDING else share)
        return beta
