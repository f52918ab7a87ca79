"""Minimise a cheap score inside an ellipsoid: sample it, then polish the best samples by SLSQP."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.optimize import minimize

from condvm.arrays import Array
from condvm.optimize.failures import success_margin
from condvm.optimize.kriging.acquisition import Field
from condvm.optimize.kriging.model import Kriging
from condvm.optimize.samples import Samples
from condvm.optimize.space import Space

SAMPLES = 128
#: Polishing ends after this many evaluations of the score, or when the scaled score has settled.
POLISH_EVALUATIONS, POLISH_TOL = 24, 1e-5
#: Central differences take this step, in radii. Less would amplify the surrogate's rounding.
DIFFERENCE_STEP = 1e-4
#: Polishing may end just outside a constraint; these shares of the way back are offered too.
BACKTRACKS = np.array([0.0, 1e-6, 1e-4, 1e-2, 0.1, 0.5])
#: How many other settings of the discrete variables have their continuous ones polished.
ALTERNATIVES = 2


@dataclass(frozen=True)
class Region:
    """The points ``centre + z @ axes`` with ``|z| ≤ 1``, as far as they lie in the cube."""

    centre: Array
    axes: Array

    @classmethod
    def ball(cls, centre: Array, A: Array, radius: float, columns: Array) -> Self:
        """A ball of the metric ``|u A|``, with the volume of a plain one of `radius` diagonals.

        Only `columns` of the cube vary in it.
        """
        axes = np.zeros((columns.sum(), len(centre)))
        if len(axes):
            rotation, stretch, _ = np.linalg.svd(A[columns], full_matrices=False)
            stretch = np.maximum(stretch, 1e-12 * stretch[0])
            lengths = radius * np.sqrt(len(axes)) * np.exp(np.log(stretch).mean()) / stretch
            axes[:, columns] = (rotation * lengths).T
        return cls(centre, axes)

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.pinv(self.axes)

    def place(self, Z: Array) -> Array:
        """Return the points of the cube with the coordinates `Z`."""
        return self.centre + Z @ self.axes

    def locate(self, U: Array) -> Array:
        """Return the coordinates of the points `U`."""
        return (U - self.centre) @ self._inverse

    def holding(self, point: Array, columns: Array) -> "Region":
        """Return this region's projection on the plane where `columns` are as in `point`."""
        return Region(np.where(columns, point, self.centre), self.axes * ~columns)

    def sample(self, rng: np.random.Generator) -> Array:
        """Draw points at all distances from the centre, and as many spread over the region."""
        d, half = len(self.axes), np.linalg.norm(self.axes, axis=0)
        close = rng.normal(size=(SAMPLES, d)) * 10 ** rng.uniform(-2, 0, (SAMPLES, 1)) / np.sqrt(d)
        low, high = (self.centre - half).clip(0, 1), (self.centre + half).clip(0, 1)
        wide = rng.uniform(low, high, (SAMPLES, len(low)))
        Z = self.locate(np.vstack([self.place(close).clip(0, 1), wide]))
        return self.place(Z / np.linalg.norm(Z, axis=1, keepdims=True).clip(min=1))


def whole_cube(space: Space) -> Region:
    """Return a ball that holds the cube's ordered columns."""
    d = space.dimension
    return Region.ball(np.full(d, 0.5), np.eye(d), 0.5, space.ordered)


def search(score: Field, margin: Field, U: Array, region: Region, space: Space) -> Array:
    """Return the candidates `U`, and what polishing the best within `region` gives.

    They are sorted by rising `score`, but those where `margin` is negative come last.
    """

    def constraints(U: Array) -> Array:
        return np.hstack([margin(U), space.slack(U)])

    U, scores = _ranked(U, score(U), margin)
    least, typical = np.quantile(scores, [0, 0.1])

    def scaled(U: Array) -> Array:
        # Scores span many orders of magnitude, and SLSQP expects slopes of about one.
        return np.arcsinh((score(U) - least) / (typical - least or 1.0))

    def descend(start: Array, held: Array) -> Array:
        end = space.snap(polish(scaled, constraints, region.holding(start, held), start)[None])
        return space.snap(end + BACKTRACKS[:, None] * (start - end))

    start, discrete = next((u for u in U if space.admits(u)), U[0]), ~space.continuous
    # Integers and sizes first move as if they were real; after rounding, the real ones adjust.
    found = [descend(start, ~space.ordered) if (discrete & space.ordered).any() else start[None]]
    if space.continuous.any():
        starts = np.vstack([found[0][:1], start, U[: SAMPLES * discrete.any()]])
        first = np.unique(starts[:, discrete], axis=0, return_index=True)[1]
        found += [descend(u, discrete) for u in starts[np.sort(first)[: 1 + ALTERNATIVES]]]
    polished = np.vstack(found)
    return _ranked(np.vstack([polished, U]), np.append(score(polished), scores), margin)[0]


def constrained_search(
    score: Field, margin: Field, U: Array, region: Region, samples: Samples, models: list[Kriging]
) -> Array:
    """As `search`, for a `score` of one objective and any constraints, whose `models` are given.

    Once the constraints are well known, the score is good only in a thin wedge between them, which
    descent misses. So the objective less its standard error is minimised, subject to each
    constraint plus its own, and the score only ranks what that finds.
    """
    if len(models) == 1:
        return search(score, margin, U, region, samples.space)
    objective, *constraints = (model.believing(samples.pending) for model in models)

    def upper_bounds(U: Array) -> Array:
        return np.column_stack([np.add(*model(U)) for model in constraints])

    scale = upper_bounds(U).std(axis=0) + np.finfo(float).tiny ** 0.5

    def assured(U: Array) -> Array:
        return np.hstack([margin(U), -upper_bounds(U) / scale - POLISH_TOL])

    U = search(lambda U: np.subtract(*objective(U)), assured, U, region, samples.space)
    return _ranked(U, score(U), margin)[0]


def _ranked(U: Array, scores: Array, margin: Field) -> tuple[Array, Array]:
    order = np.lexsort((scores, -margin(U).clip(max=0).sum(axis=1)))
    return U[order], scores[order]


def polish(score: Field, constraints: Field, region: Region, start: Array) -> Array:
    """Descend from `start`, within `region` and where no column of `constraints` is negative."""
    d, moving = len(region.axes), region.axes.any(axis=0)
    stencil = DIFFERENCE_STEP * np.vstack([np.zeros(d), np.eye(d), -np.eye(d)])

    @lru_cache(1)
    def probe(point: bytes) -> tuple[Array, Array]:
        """The score and then all constraints, with their gradients, from one batch of rows."""
        Z = np.frombuffer(point) + stencil
        U = region.place(Z)
        inside = 1 - (Z * Z).sum(axis=1), U[:, moving], 1 - U[:, moving]
        table = np.column_stack([score(U), *inside, constraints(U)])
        slopes = (table[1 : d + 1] - table[d + 1 :]) / (2 * DIFFERENCE_STEP)
        return table[0], np.ascontiguousarray(slopes.T)

    visited: list[tuple[float, float, bytes]] = []

    def objective(z: Array) -> float:
        if len(visited) == POLISH_EVALUATIONS or not np.isfinite(z).all():
            raise StopIteration  # SLSQP limits only its iterations, not its line searches.
        row = probe(z.tobytes())[0]
        visited.append(
            (max(-row[2 + 2 * moving.sum() :].min(initial=0), 1e-6), row[0], z.tobytes())
        )
        return row[0]

    with suppress(StopIteration):
        minimize(
            objective,
            region.locate(start),
            jac=lambda z: probe(z.tobytes())[1][0].copy(),
            method="SLSQP",
            constraints={
                "type": "ineq",
                "fun": lambda z: probe(z.tobytes())[0][1:],
                "jac": lambda z: probe(z.tobytes())[1][1:],
            },
            options={"ftol": POLISH_TOL},
        )
    z = np.frombuffer(min(visited)[2])
    return region.place(z / max(1.0, float(np.linalg.norm(z))))


def nearest_feasible(space: Space, start: Array) -> Array:
    """Return a point near `start` that meets the cheap constraints, if descent finds one."""
    if not space.ordered.any():
        return start
    # Aiming a little inside keeps rounding from leaving the point just outside.
    inset = 1e-6 * np.abs(space.slack(start[None]))
    cube = whole_cube(space).holding(start, ~space.ordered)
    end = polish(
        lambda U: ((U - start) ** 2).sum(axis=1), lambda U: space.slack(U) - inset, cube, start
    )
    return space.snap(end[None])[0]


def predicted_optimum(models: list[Kriging], samples: Samples, radius: float) -> Array:
    """Return the least point of the first model that the others call feasible, near the best."""
    space, best, rng = samples.space, samples.ranking()[0], np.random.default_rng(0)
    centre, (objective, *constraints) = samples.U[best], models
    region = Region.ball(centre, objective.covariance.A, radius, space.ordered)
    success = success_margin(samples, centre)

    def margin(U: Array) -> Array:
        return np.column_stack([success(U), *(-model(U)[0] for model in constraints)])

    U = space.mutate(region.sample(rng), rng)
    U = search(lambda U: objective(U)[0], margin, U, region, space)
    optimum = next(filter(space.admits, U), centre)
    gains = objective.predict(optimum[None])[0] < samples.outputs[best, 0]
    return optimum if gains or samples.violation[best] else centre
