"""The user's variables and cheap constraints, and the unit cube in which strategies search.

A point has three forms. The user's holds the values themselves, in an array or a dictionary. A row
``x`` holds numbers only, with a category as its position. In the cube, ``u`` has a column for each
free ordered variable, and after those an indicator column for each category.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint

from condvm.arrays import Array
from condvm.optimize.variables import codes, is_categorical, read_bounds

#: A point this near to a face of the cube is on it: searches end a rounding error short.
FACE = 1e-9
#: The indicator of a category that is taken. Two categories then lie 0.7 of a range apart.
INDICATOR = 0.5


def rounding(constraints: Array) -> Array:
    """Return, for each column, the violation that is only the rounding error of such values."""
    size = np.fmax.reduce(np.abs(constraints), initial=1.0 * (len(constraints) < 2))
    return np.minimum(1e-14 * size, 1e-6)


class Space:
    """Maps points between their three forms.

    Attributes
    ----------
    free : bool array of shape (variables,)
    dimension : int
        The number of columns of the cube.
    ordered, continuous : bool array of shape (dimension,)
        Which columns are not indicators, and which of those take any value.
    zero : array of shape (dimension,)
        Negative for a positive variable on a linear scale: where its zero lies, outside the cube.
    """

    def __init__(self, bounds: Any, integrality: Any = None, constraints: Any = ()) -> None:
        self.named, self.variables = isinstance(bounds, Mapping), read_bounds(bounds, integrality)
        self.names = [v.name or f"x[{i}]" for i, v in enumerate(self.variables)]
        self._codes = {i: codes(v) for i, v in enumerate(self.variables) if v.choices}
        self.categorical = np.array([is_categorical(v) for v in self.variables])
        self._whole = np.array([v.integer for v in self.variables], bool)
        self._log = np.array([v.log for v in self.variables], bool)
        low = np.array([v.low for v in self.variables], float)
        high = np.array([v.high for v in self.variables], float)
        self.low: Array = np.where(self._whole, np.ceil(low), low)
        self.high: Array = np.where(self._whole, np.floor(high), high)
        self.free: Array = np.less(self.low, self.high)
        self._axes = self.free & ~self.categorical
        self._sizes = {i: np.sort(c) for i, c in self._codes.items() if self._axes[i]}
        for i, sizes in self._sizes.items():  # A catalogue such as 1, 2, 4, 8 is geometric.
            self._log[i] |= sizes[0] > 0 and _widest_gap(np.log(sizes)) < _widest_gap(sizes) / 2
        self.dimension, self._indicators = int(self._axes.sum()), {}
        for i in np.flatnonzero(self.free & self.categorical).tolist():
            self._indicators[i] = slice(self.dimension, self.dimension + len(self._codes[i]))
            self.dimension += len(self._codes[i])
        self.ordered = np.arange(self.dimension) < self._axes.sum()
        self.continuous = self.ordered.copy()
        stepped = np.array([v.integer or bool(v.choices) for v in self.variables])
        self.continuous[self.ordered] = ~stepped[self._axes]
        # Half a step beyond each bound gives the outermost integers a cell of full width.
        self._start = self._scaled(self.low - self._whole / 2)
        self._width = self._scaled(self.high + self._whole / 2) - self._start
        self.zero = np.zeros(self.dimension)
        self.zero[self.ordered] = -(self._start * ~self._log)[self._axes] / self._width[self._axes]
        listed = constraints if isinstance(constraints, list | tuple) else [constraints]
        self.constraints = list(listed)
        for constraint in listed:
            _check_constraint(constraint)

    def _scaled(self, X: Array) -> Array:
        return np.log(X, out=X.astype(float), where=self._log)

    def encode(self, X: Array) -> Array:
        """Return the rows of `X` as points of the cube."""
        U = ((self._scaled(X) - self._start)[:, self._axes] / self._width[self._axes]).clip(0, 1)
        taken = (X[:, [i]] == self._codes[i] for i in self._indicators)
        return np.hstack([U, *(INDICATOR * columns for columns in taken)])

    def decode(self, U: Array) -> Array:
        """Return the allowed rows that are nearest to the points `U` of the cube."""
        share = np.zeros((len(U), len(self.free)))
        share[:, self._axes] = U[:, self.ordered].clip(0, 1)
        X = self._start + share * self._width
        np.exp(X, out=X, where=self._log)
        X = np.where(self._whole, X.round() + 0.0, X).clip(self.low, self.high)
        X = np.where(share < FACE, self.low, np.where(share > 1 - FACE, self.high, X))
        for i, sizes in self._sizes.items():
            X[:, i] = sizes[np.searchsorted((sizes[1:] + sizes[:-1]) / 2, X[:, i])]
        for i, columns in self._indicators.items():
            X[:, i] = U[:, columns].argmax(axis=1)
        return X

    def snap(self, U: Array) -> Array:
        """Return the allowed points of the cube that are nearest to `U`."""
        return U.clip(0, 1) if self.continuous.all() else self.encode(self.decode(U))

    def mutate(self, U: Array, rng: np.random.Generator) -> Array:
        """Snap `U`, and move about one discrete variable of each row to a neighbouring value."""
        if self.continuous.all():
            return self.snap(U)
        X, count = self.decode(U), self.free.sum() - self.continuous.sum()
        steps = rng.choice([-1, 1], X.shape) * (rng.random(X.shape) < 1 / (count + 1))
        X += self._whole * steps
        for i, sizes in self._sizes.items():
            X[:, i] = sizes.take(np.searchsorted(sizes, X[:, i]) + steps[:, i], mode="clip")
        for i in self._indicators:
            X[:, i] = np.where(steps[:, i], rng.choice(self._codes[i], len(X)), X[:, i])
        return self.encode(X.clip(self.low, self.high))

    def values(self, x: Any) -> list[Any]:
        """Return the values that the row `x` stands for, each in its own type."""
        values = [int(at) if w else float(at) for at, w in zip(x, self._whole, strict=True)]
        for i, numbers in self._codes.items():
            values[i] = self.variables[i].choices[numbers.index(x[i])]
        return values

    def point(self, x: Array) -> Any:
        """Return the row `x` in the user's form."""
        if self.named:
            return dict(zip(self.names, self.values(x), strict=True))
        return np.fromiter(self.values(x), object) if self.categorical.any() else x.copy()

    def points(self, X: Array) -> Any:
        """Return the rows of `X` in the user's form: a list of dictionaries, or one array."""
        points = [self.point(x) for x in X]
        return points if self.named else np.reshape(points, X.shape)

    def rows(self, points: Any, check: bool = True) -> tuple[Array, bool]:
        """Return the user's point or points as rows, and whether there was a single point."""
        width, single = len(self.names), isinstance(points, Mapping) or not np.iterable(points)
        if hasattr(points, "columns") and {*self.names} <= {*points.columns}:
            points = points.to_dict("records")
        elif hasattr(points, "to_numpy"):
            points = points.to_numpy()
        items = [points] if single else list(points)
        if not single and len(items) == width and self._is_value(0, items[0]):
            items, single = [items], True
        X = np.reshape([self._row(item) for item in items], (-1, width))
        outside = ~((self.low <= X) & (self.high >= X)) | (self._whole & (X.round() != X))
        for row, i in np.argwhere(outside & check)[:1]:
            kind = "an integer " if self._whole[i] else ""
            raise ValueError(
                f"{self.names[i]} must be {kind}between {self.low[i]:g} and {self.high[i]:g}, "
                f"not {X[row, i]}"
            )
        return X, single

    def _is_value(self, i: int, item: Any) -> bool:
        """Tell a value of variable `i`, which may be a tuple among choices, from a whole point."""
        nested = isinstance(item, Mapping | list | tuple) or np.ndim(item) > 0
        return not nested or any(type(c) is type(item) and c == item for c in self._choices(i))

    def _choices(self, i: int) -> Any:
        return self.variables[i].choices

    def _row(self, point: Any) -> list[float]:
        if self._is_value(0, point) and len(self.names) == 1:
            point = [point]
        elif isinstance(point, Mapping):
            if {*point} != {*self.names}:
                raise ValueError(f"a point has the variables {self.names}, not {list(point)}")
            point = [point[name] for name in self.names]
        row = list(point) if np.iterable(point) else []
        if len(row) != len(self.names):
            raise ValueError(f"a point has {len(self.names)} variables, unlike {point!r:.200}")
        for i, numbers in self._codes.items():
            if row[i] in self._choices(i):
                row[i] = numbers[self._choices(i).index(row[i])]
                continue
            # A catalogue made by arithmetic holds 0.30000000000000004 where 0.3 is typed.
            sized = isinstance(row[i], Real) and not self.categorical[i]
            close = [n for n in numbers if sized and abs(n - row[i]) <= 1e-14 * abs(n)]
            if not close:
                choices = f"{list(self._choices(i))!r:.200}"
                raise ValueError(f"{self.names[i]} must be one of {choices}, not {row[i]!r}")
            row[i] = close[0]
        return [float(value) for value in row]

    def call(self, fun: Callable[..., Any], x: Array) -> Any:
        """Return `fun` of the row `x`, passed in the user's form."""
        return fun(**self.point(x)) if self.named else fun(self.point(x))

    def slack(self, U: Array) -> Array:
        """Return a column for each cheap constraint, which is negative where it is violated."""
        if not self.constraints:
            return np.zeros((len(U), 0))
        # A real variable can step back inside by a rounding error; a catalogue's sizes cannot.
        return (self._slack if self.continuous.all() else self.slack_at)(self.decode(U))

    def slack_at(self, X: Array) -> Array:
        """The same for rows, where a violation by rounding error counts as none."""
        slack = self._slack(X)
        return np.where(slack < -self._rounding, slack, slack.clip(min=0))

    def _slack(self, X: Array) -> Array:
        rows = [np.concatenate([[], *(self._one_slack(c, x) for c in self.constraints)]) for x in X]
        return np.nan_to_num(np.array(rows, float), nan=-1.0, posinf=1e100, neginf=-1e100)

    def _one_slack(self, constraint: Any, x: Array) -> Array:
        if callable(constraint):
            return -np.ravel(np.asarray(self.call(constraint, x), float))
        point = x if self.named else self.point(x)  # SciPy's constraints always take an array.
        if isinstance(constraint, Mapping):
            return np.ravel(constraint["fun"](point, *constraint.get("args", ())))
        linear = isinstance(constraint, LinearConstraint)
        value = np.ravel(constraint.A @ x if linear else constraint.fun(point))
        value, lb, ub = np.broadcast_arrays(value, constraint.lb, constraint.ub)
        return np.concatenate([(value - lb)[np.isfinite(lb)], (ub - value)[np.isfinite(ub)]])

    @cached_property
    def _rounding(self) -> Array:
        probes = np.random.default_rng(0).random((8, self.dimension))
        return rounding(self._slack(self.decode(probes)))

    def admits(self, u: Array) -> bool:
        """Say whether the point `u` of the cube meets the cheap constraints."""
        return bool((self.slack(u[None]) >= 0).all())

    def lattice(self, most: int) -> Iterator[Array]:
        """Yield up to `most` points of the cube in order, or none if a variable is continuous."""
        if not self.continuous.any():
            ranges = [
                self._codes.get(i) or low + np.arange(min(int(high - low) + 1, most))
                for i, (low, high) in enumerate(zip(self.low, self.high, strict=True))
            ]
            for x in itertools.islice(itertools.product(*ranges), most):
                yield self.encode(np.array([x]))[0]


def _widest_gap(sizes: Array) -> float:
    return float(np.diff(sizes).max() / np.ptp(sizes))


def _check_constraint(constraint: Any) -> None:
    equality = "equality constraints are not supported; eliminate a variable, or allow a band"
    if isinstance(constraint, Mapping):
        if constraint.get("type") != "ineq":
            raise ValueError(f"a constraint's type must be 'ineq': {equality}")
    elif isinstance(constraint, LinearConstraint | NonlinearConstraint):
        if np.any(np.equal(constraint.lb, constraint.ub)):
            raise ValueError(equality)
    elif not callable(constraint):
        raise ValueError(f"{constraint!r} is neither a function nor one of SciPy's constraints")
