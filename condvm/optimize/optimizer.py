"""Ask for points and tell their results, in any order."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from condvm.arrays import Array
from condvm.optimize.journal import Journal
from condvm.optimize.kriging.global_search import GlobalSearch
from condvm.optimize.kriging.search import nearest_feasible
from condvm.optimize.kriging.trust_region import TrustRegion
from condvm.optimize.outcomes import Evaluation, interpret
from condvm.optimize.paper.strategy import Paper
from condvm.optimize.paper.svr import LinearProgramSVR
from condvm.optimize.pareto import MOST_OBJECTIVES
from condvm.optimize.result import summarise
from condvm.optimize.samples import Samples, Strategy
from condvm.optimize.space import Space
from condvm.parallel import all_cores

STRATEGIES: dict[str, Callable[[int | None], Strategy]] = {
    "auto": TrustRegion,
    "paper": Paper,
    "paper-lp": partial(Paper, svr=LinearProgramSVR),
}
#: A point told this near to a pending one, in the cube, is that point rounded on its way.
ROUNDED = 1e-3
#: Points of a discrete space that are tried in order before it counts as exhausted.
MOST_LATTICE_POINTS = 10**5


class SpaceExhausted(ValueError):
    """No point is left that is new and meets the cheap constraints."""


def check_count(name: str, count: Any, least: int) -> None:
    """Refuse anything but an integer from `least` on."""
    if not isinstance(count, Integral) or int(count) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {count!r}")


class Optimizer:
    """Proposes points, and learns from results whenever they arrive.

    Parameters
    ----------
    bounds : sequence or dict of (low, high) or `Variable`, or `scipy.optimize.Bounds`
        With a dict, every point is a dict by the same names, and integers are ``int``. Otherwise
        it is an array: of floats, or of objects if there are unordered categories.
    integrality : sequence of bool, optional
        Which variables are integers, as in SciPy.
    constraints : callable, SciPy constraint, or a list of them, default=()
        Cheap constraints, which no proposed point breaks. A plain function means ``g(x) <= 0``,
        or ``g(**x) <= 0`` if `bounds` is a dict.
    n_constraints : int, default=0
        How many constraints follow the objectives in an outcome; each holds if it is at most 0.
    n_objectives : {1, 2, 3}, default=1
    output_names : sequence of str, optional
        A name for each objective and then for each constraint, for results and plots.
    maximize : bool or sequence of bool, default=False
        For all objectives, or for each.
    noisy : bool, default=False
        Whether the same point may give another outcome. The noise level is then fitted, points
        may be measured again, and the result holds estimates.
    strategy : {"auto", "paper", "paper-lp"} or a strategy object, default="auto"
        The kriging method, or that of Washino and Nakayama with either of its two surrogates.
    max_evals : int, optional
        How many results are planned in all. It is no limit, but with few the search narrows sooner.
    n_initial : int, optional
        Points spread out before the first fit; for d free variables, ``2 d + 2`` by default.
    journal : path, optional
        Every result is written to this file, and those already in it are read. Other processes
        are kept out of it until `close` is called or the optimiser is deleted.
    rng : int or `numpy.random.Generator`, optional

    Attributes
    ----------
    history : list
        The evaluations, in the order in which they were told.

    Examples
    --------
    >>> optimizer = Optimizer([(-1, 2)], rng=0)
    >>> for _ in range(6):
    ...     X = optimizer.ask(2)
    ...     optimizer.tell(X, [(x[0] - 1) ** 2 for x in X])
    >>> optimizer.result().x.round(2)
    array([1.])
    """

    def __init__(
        self,
        bounds: Any,
        *,
        integrality: ArrayLike | None = None,
        constraints: Any = (),
        n_constraints: int = 0,
        n_objectives: int = 1,
        output_names: Sequence[str] = (),
        maximize: bool | Sequence[bool] = False,
        noisy: bool = False,
        strategy: str | Strategy = "auto",
        max_evals: int | None = None,
        n_initial: int | None = None,
        journal: str | os.PathLike[str] | None = None,
        rng: int | np.random.Generator | None = None,
    ) -> None:
        check_count("n_constraints", n_constraints, 0)
        check_count("n_objectives", n_objectives, 1)
        if max_evals is not None:
            check_count("max_evals", max_evals, 1)
        if n_objectives > MOST_OBJECTIVES:
            raise ValueError(f"n_objectives is at most {MOST_OBJECTIVES}; constrain the others")
        if np.size(maximize) not in (1, n_objectives):
            raise ValueError(f"maximize needs one flag, or one for each of {n_objectives=}")
        if len(output_names) not in (0, n_objectives + n_constraints):
            raise ValueError("output_names needs a name for each objective and each constraint")
        self.space = Space(bounds, integrality, constraints)
        self.n_objectives, self.n_constraints = int(n_objectives), int(n_constraints)
        flags = np.broadcast_to(np.array(maximize, bool), n_objectives).tolist()
        self.maximize, self.noisy = flags if n_objectives > 1 else flags[0], bool(noisy)
        self.output_names, self.max_evals = list(output_names), max_evals
        self.strategy = self._choose(strategy, n_initial)
        self._rng = np.random.default_rng(rng)
        self._pending: list[tuple[float, ...]] = []
        self._reset()
        self._journal = None
        if journal is not None:
            keys = ("n_objectives", "n_constraints", "maximize", "output_names")
            self._journal = Journal(journal, self.space, {key: vars(self)[key] for key in keys})
            try:
                self._learn(self._journal.open())
            except BaseException:
                self.close()
                raise

    def _choose(self, strategy: str | Strategy, n_initial: int | None) -> Strategy:
        if n_initial is not None:
            check_count("n_initial", n_initial, 1)
        if isinstance(strategy, str) and strategy not in STRATEGIES:
            raise ValueError(f"strategy must be one of {list(STRATEGIES)}, not {strategy!r}")
        if self.noisy and not self.space.dimension:
            raise ValueError("noisy=True needs a variable that is not fixed")
        if self.noisy or self.n_objectives > 1:
            if strategy != "auto":
                raise ValueError('noise and several objectives need strategy="auto"')
            return GlobalSearch(n_initial, self.noisy)
        return STRATEGIES[strategy](n_initial) if isinstance(strategy, str) else strategy

    @property
    def pending(self) -> Any:
        """The points asked for and not yet told, as ``ask(n)`` returns them."""
        return self.space.points(self._pending_rows())

    def ask(self, n: int | None = None) -> Any:
        """Propose points, which are pending until they are told or cancelled.

        Parameters
        ----------
        n : int, optional
            How many. If the space runs out, fewer come back.

        Returns
        -------
        point, or with `n` an array of shape (n, variables) or a list of dicts

        Raises
        ------
        SpaceExhausted
            If `n` is not given and no point is left.
        """
        if n is None:
            return self.space.point(self._ask())
        check_count("n", n, 0)
        first = len(self._pending)
        with suppress(SpaceExhausted):
            for _ in range(n):
                self._ask()
        return self.pending[first:]

    def tell(self, x: Any, y: Any) -> None:
        """Record outcomes. If any is malformed, none is recorded.

        Parameters
        ----------
        x : point, or sequence of points
            They need not have been asked for.
        y : outcome, or one for each point
            A number, or the objectives and then the constraints, as in ``(value, [c1, c2])``.
            NaN, infinity, the largest float, None or an exception marks a failure.
        """
        self._tell(*self._pair(x, y))

    def reserve(self, x: Any) -> None:
        """Mark points of your own choice as pending, so that proposals keep away from them.

        Parameters
        ----------
        x : point, or sequence of points
        """
        self._pending += map(tuple, self.space.rows(x)[0].tolist())

    def cancel(self, x: Any) -> None:
        """Give up pending points without a result.

        Parameters
        ----------
        x : point, or sequence of points
        """
        self._cancel(self.space.rows(x)[0])

    def result(self) -> OptimizeResult:
        """Sum up the evaluations so far.

        Returns
        -------
        `scipy.optimize.OptimizeResult`
            As `minimize` describes it.
        """
        with all_cores():
            return summarise(
                self.history, self._samples(), self.strategy, self.maximize, self.output_names
            )

    def close(self) -> None:
        """Leave the journal to other processes. Nothing can be told afterwards."""
        if self._journal:
            self._journal.close()

    # The driver calls these too. They take and return rows of numbers, not the user's points.

    def _ask(self) -> Array:
        with all_cores():
            for u in self._candidates():
                x = self.space.decode(u[None])[0]
                if (self.noisy or not self._knows(x)) and self.space.admits(u):
                    self._pending.append(tuple(x.tolist()))
                    return x
        raise SpaceExhausted("found no new point within the bounds and the constraints")

    def _interpret(self, x: Array, outcome: Any) -> Evaluation:
        return interpret(x, outcome, self.n_objectives, self.n_constraints)

    def _tell(self, X: Array, outcomes: list[Any]) -> None:
        new = [self._interpret(*pair) for pair in zip(X, outcomes, strict=True)]
        if self._journal:
            self._journal.append(new)
        self._learn(new)
        self._cancel(X)

    def _cancel(self, X: Array) -> None:
        for u in self.space.encode(X):
            apart = np.abs(self.space.encode(self._pending_rows()) - u)
            distance = apart.max(axis=1, initial=0) + apart[:, ~self.space.continuous].any(axis=1)
            if len(distance) and distance.min() < ROUNDED:
                del self._pending[distance.argmin()]

    def _knows(self, x: Array) -> bool:
        point = tuple(x.tolist())
        return point in self._seen or point in self._pending

    def _pair(self, x: Any, y: Any) -> tuple[Array, list[Any]]:
        """Return `x` as rows, and the outcome of each."""
        X, single = self.space.rows(x)
        outcomes = [y] if single or not np.iterable(y) else list(getattr(y, "values", y))
        if len(outcomes) != len(X):
            raise ValueError(f"there are {len(X)} points, but {len(outcomes)} outcomes")
        return X, outcomes

    def _retract_failures(self, count: int) -> None:
        """Forget the last `count` evaluations: the set-up was at fault, not the points."""
        if self._journal:
            self._journal.retract_failures(count)
        kept = self.history[:-count]
        self._reset()
        self._learn(kept)

    def _pending_rows(self) -> Array:
        return np.reshape(self._pending, (-1, len(self.space.names)))

    def _samples(self) -> Samples:
        known = self._U, self._outputs, self._slack, self.space.encode(self._pending_rows())
        return Samples(self.space, *known, self.n_objectives, self.max_evals)

    def _candidates(self) -> Iterator[Array]:
        """The strategy's choices and then, should none be usable, space-filling ones."""
        samples, space, d = self._samples(), self.space, self.space.dimension
        if d:
            yield from self.strategy.propose(samples, self._rng)
            scattered = samples.sparsest(space.snap(self._rng.random((1000, d))))
            yield from scattered
            # Constraints may leave too little room to be hit by chance.
            for start in scattered[: 30 * bool(space.constraints)]:
                yield nearest_feasible(space, start)
        yield from space.lattice(MOST_LATTICE_POINTS)

    def _reset(self) -> None:
        self.history: list[Evaluation] = []
        self._seen: set[tuple[float, ...]] = set()
        self._U, self._slack = np.zeros((0, self.space.dimension)), np.zeros((0, 0))
        self._outputs = np.zeros((0, self.n_objectives + self.n_constraints))

    def _learn(self, new: list[Evaluation]) -> None:
        if not new:
            return
        X, failure = np.array([e.x for e in new]), (np.nan,) * self._outputs.shape[1]
        outputs, slack = np.array([e.outputs or failure for e in new]), self.space.slack_at(X)
        outputs[:, : self.n_objectives] *= np.where(self.maximize, -1, 1)
        self._slack = np.vstack([self._slack, slack]) if self.history else slack
        self._U = np.vstack([self._U, self.space.encode(X)])
        self._outputs = np.vstack([self._outputs, outputs])
        self._seen.update(e.x for e in new)
        self.history += new
