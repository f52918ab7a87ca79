"""One objective without noise: trust the surrogate near the best point, and restart at the end."""

import numpy as np
from scipy.spatial.distance import cdist

from condvm.arrays import Array
from condvm.optimize.failures import success_margin
from condvm.optimize.kriging.acquisition import Field, acquisition
from condvm.optimize.kriging.covariance import EXACT, SPARSE, Covariance, Prior
from condvm.optimize.kriging.design import initial_size, space_filling
from condvm.optimize.kriging.model import MOST_SAMPLES, Kriging, fit_outputs
from condvm.optimize.kriging.search import Region, constrained_search, predicted_optimum
from condvm.optimize.samples import Forecast, Samples

#: The region's radius, as a share of the cube's diagonal: at first, at most, and at the last.
FIRST_RADIUS, LARGEST_RADIUS, LAST_RADIUS = 0.15, 0.4, 2e-4
#: A descent that comes this near to where an earlier one ended would only repeat it.
SAME_BASIN = 0.02
#: In radii, how far a new point stays from evaluated ones and from pending ones.
SAME_POINT, PENDING_DISTANCE = 1e-5, 0.05
#: A forecast leaves out samples this near to the best, as a share of its neighbours' distance.
CLUSTER = 3e-3
#: The first descent holds its radius for this many evaluations for each variable, or for half of
#: the budget, so that it follows the trend of a rugged function before it settles into one dip.
WIDE_PHASE = 10
#: In radii, how far from all samples the step after a failure goes: in that phase, and later.
#: Samples in a huddle show only the ripples, and the surrogate then forgets the trend.
WIDE_SPACING, SPACING = 0.35, 0.1
#: With discrete variables, a point outside the region is taken if it promises more. If it differs
#: only in the real ones, it must promise this many times more. Each variable after the first
#: multiplies that, since it adds corners where the error is overrated.
ESCAPE_RATIO, ESCAPE_PER_VARIABLE = 10, 1e3


class TrustRegion:
    """Evaluate where the expected improvement is greatest, within a region around the best point.

    Parameters
    ----------
    n_initial : int, optional
        Samples to spread out before the first fit; by default ``2 d + 2`` for d variables.
    """

    def __init__(self, n_initial: int | None = None) -> None:
        self.n_initial = n_initial
        self.ends: list[int] = []
        self._restart(0)

    def _restart(self, start: int) -> None:
        """Start a descent, whose centre is the best of the samples from `start` on."""
        self.start = self.judged = start
        self.radius, self.centre, self.unjudged = FIRST_RADIUS, -1, 0
        self.covariances: list[Covariance] = []

    def propose(self, samples: Samples, rng: np.random.Generator) -> Array:
        """Return candidates in the cube, best first."""
        self._update_radius(samples)
        if self.covariances and self._has_converged(samples):
            self.ends.append(self.centre)
            self._restart(len(samples))
        # A later descent needs one point of its own: the old samples serve its surrogate too.
        ranking = samples.ranking(self.start)
        wanted = 1 if self.start else initial_size(samples, self.n_initial)
        if len(ranking) < min(wanted, 2) or len(samples) + len(samples.pending) < wanted:
            return space_filling(samples, wanted, rng)
        self.centre = ranking[0]
        phase = min(WIDE_PHASE * samples.space.free.sum(), (samples.budget or np.inf) / 2)
        if wide := not self.start and len(samples) < phase:
            self.radius = FIRST_RADIUS
        elif not (self.start or self.covariances):  # Resumed, or given data.
            self.radius = _radius_of_cluster(samples, self.centre)
        return self._step(samples, wide, rng)

    def _step(self, samples: Samples, wide: bool, rng: np.random.Generator) -> Array:
        """Fit the surrogate around the centre, and rank candidates by the acquisition function."""
        space, centre = samples.space, samples.U[self.centre]
        models, reach = fit_near(samples, centre, self.covariances, SPARSE if wide else EXACT)
        self.covariances = [model.covariance for model in models]
        self.unjudged += 1
        feasible = len(models) == 1 or not samples.violation[self.centre]
        score = acquisition(models, samples, samples.outputs[[self.centre] if feasible else [], :1])
        margin, region = success_margin(samples, centre), self._region(samples, self.radius)
        U, spaced = space.mutate(region.sample(rng), rng), margin
        # A step that only broke a constraint wants a small correction, not another place.
        if self.centre != len(samples) - 1 and (wide or not samples.violation[-1]):
            spaced = _apart(margin, region, samples.U, WIDE_SPACING if wide else SPACING)
        U = constrained_search(score, spaced, U, region, samples, models)
        if not space.continuous.all():
            U = np.vstack([self._escapes(samples, models, score, margin, reach, U[:1], rng), U])
        apart = cdist(U, samples.pending).min(axis=1, initial=np.inf) / self.radius
        U = U[(apart > PENDING_DISTANCE) & (samples.clearance(U) > SAME_POINT * self.radius)]
        if not len(U):
            self.radius = 0.0
        inward = self._inward_step(samples)
        return np.vstack([inward[(margin(inward) >= 0).all(axis=1)], U]) if len(inward) else U

    def _escapes(
        self,
        samples: Samples,
        models: list[Kriging],
        score: Field,
        margin: Field,
        reach: float,
        rival: Array,
        rng: np.random.Generator,
    ) -> Array:
        """Candidates from all that the surrogate covers, which beat the region's best by far."""
        space, region = samples.space, self._region(samples, reach)
        # Another size or category has its own best values, which may lie far away.
        U = space.mutate(region.sample(rng), rng)
        U = constrained_search(score, margin, U, region, samples, models)
        scores = np.where((margin(U) >= 0).all(axis=1), score(U), np.inf)
        ratio = np.log(ESCAPE_RATIO) + (space.free.sum() - 1) * np.log(ESCAPE_PER_VARIABLE)
        alike = (samples.U[self.centre] == U)[:, ~space.continuous].all(axis=1)
        order = scores.argsort()
        return U[order[(scores < score(rival) - ratio * alike)[order]]]

    def _inward_step(self, samples: Samples) -> Array:
        """A step inwards, or none, from bounds on which all samples around the centre lie.

        Such samples say nothing of the slope across the bound, however sure the surrogate is.
        """
        centre, U = samples.U[self.centre], np.vstack([samples.U, samples.pending])
        near = U[np.sqrt(((U - centre) ** 2).mean(axis=1)) <= self.radius]
        inward = samples.space.continuous * (
            1.0 * (near == 0).all(axis=0) - (near == 1).all(axis=0)
        )
        if len(near) < 2 * len(centre) + 2 or not inward.any():
            return U[:0]
        return samples.space.snap((centre + inward * self.radius / 4)[None])

    def forecast(self, samples: Samples) -> Forecast:
        """Return a surrogate around the best point, and its optimum."""
        best = samples.ranking()[0]
        models, _ = fit_near(_thinned(samples), samples.U[best], [], EXACT)
        optimum = predicted_optimum(models, samples, _radius_of_cluster(samples, best))
        return Forecast(models[0].predict, optimum)

    def _update_radius(self, samples: Samples) -> None:
        """Fit the region to each step that improved on its centre; narrow it after any other."""
        # Data that we did not ask for say nothing about the region.
        new = range(max(self.judged, len(samples) - self.unjudged), len(samples))
        self.judged, self.unjudged = len(samples), self.unjudged - len(new)
        merit = np.column_stack([samples.violation, samples.outputs[:, 0]])
        for i in new:
            if tuple(merit[i]) < tuple(merit[self.centre]):
                step = float(np.linalg.norm(self._region(samples, 1.0).locate(samples.U[i])))
                radius = np.clip(1.5 * step, self.radius / 2, max(1.5 * self.radius, step / 2))
                self.radius, self.centre = min(radius, LARGEST_RADIUS), i
            else:
                self.radius *= 0.5 ** (1 / (samples.space.dimension + 1))

    def _has_converged(self, samples: Samples) -> bool:
        apart = np.sqrt(((samples.U[self.ends] - samples.U[self.centre]) ** 2).mean(axis=1))
        repeats = (apart < SAME_BASIN).any() and samples.ranking()[0] != self.centre
        return self.radius < LAST_RADIUS or bool(repeats)

    def _region(self, samples: Samples, radius: float) -> Region:
        A = self.covariances[0].A
        return Region.ball(samples.U[self.centre], A, radius, samples.space.ordered)


def fit_near(
    samples: Samples, centre: Array, previous: list[Covariance], prior: Prior
) -> tuple[list[Kriging], float]:
    """Fit each output to the samples nearest to `centre`; also return the radius that they fill."""
    d, usable = len(centre), np.flatnonzero(samples.succeeded)
    ball = Region.ball(centre, previous[0].A if previous else np.eye(d), 1.0, np.ones(d, bool))
    distance = np.linalg.norm(ball.locate(samples.U[usable]), axis=1)
    near = distance.argsort()[: _neighbours(d)]
    models = fit_outputs(samples.subset(usable[near]), centre, previous, len(samples), prior)
    return models, 1.0 if len(near) == len(usable) else distance[near[-1]]


def _apart(margin: Field, region: Region, U: Array, spacing: float) -> Field:
    """Extend `margin` by a column that is negative within `spacing` radii of a row of `U`."""
    Z = region.locate(U)
    Z = Z[np.linalg.norm(Z, axis=1) < 1 + spacing]
    return lambda V: np.column_stack([margin(V), cdist(region.locate(V), Z).min(axis=1) - spacing])


def _thinned(samples: Samples) -> Samples:
    """The successes, without the cluster around the best that a descent ends in.

    The cluster draws the warp to itself, at the cost of the fit everywhere else.
    """
    kept = samples.ranking()
    distance = np.linalg.norm(samples.U[kept] - samples.U[kept[0]], axis=1)
    reach = np.sort(distance)[: _neighbours(samples.space.dimension)][-1]
    return samples.subset(kept[(distance >= CLUSTER * reach) | (kept == kept[0])])


def _neighbours(dimension: int) -> int:
    """Enough samples for a full quadratic in up to 12 variables, and few enough to be local."""
    return min(7 * dimension + 10, MOST_SAMPLES)


def _radius_of_cluster(samples: Samples, best: int) -> float:
    """The radius within which the samples around `best` determine a surrogate."""
    distance = np.sort(np.sqrt(((samples.U - samples.U[best]) ** 2).mean(axis=1)))
    enough = min(2 * samples.space.dimension + 1, len(distance) - 1)
    return float(np.clip(2 * distance[enough], 10 * LAST_RADIUS, FIRST_RADIUS))
