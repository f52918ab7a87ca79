"""Noise, or several objectives: one surrogate of all samples, searched over the whole cube."""

from dataclasses import replace
from functools import partial

import numpy as np

from condvm.arrays import Array
from condvm.optimize.failures import success_margin
from condvm.optimize.kriging.acquisition import acquisition
from condvm.optimize.kriging.covariance import EXACT, NOISY, Covariance
from condvm.optimize.kriging.design import initial_size, space_filling
from condvm.optimize.kriging.model import MOST_SAMPLES, Kriging, fit_outputs
from condvm.optimize.kriging.search import SAMPLES, Region, predicted_optimum, search, whole_cube
from condvm.optimize.samples import Forecast, Samples

#: A noisy constraint counts as met if its estimate is this many standard errors inside.
CONFIDENCE = 2.0
#: With noise, the search stays within this share of the cube's diagonal around the best estimate.
RADIUS = 0.4


class GlobalSearch:
    """Evaluate where the expected improvement, of the value or of the hypervolume, is greatest.

    Parameters
    ----------
    n_initial : int, optional
        Samples to spread out before the first fit; by default ``2 d + 2`` for d variables.
    noisy : bool, default=False
        Fit a noise level to each output, and judge the samples by their estimates.
    """

    def __init__(self, n_initial: int | None = None, noisy: bool = False) -> None:
        self.n_initial, self.noisy = n_initial, noisy
        self.covariances: list[Covariance] = []

    def propose(self, samples: Samples, rng: np.random.Generator) -> Array:
        """Return candidates in the cube, best first."""
        space, wanted = samples.space, initial_size(samples, self.n_initial)
        if samples.succeeded.sum() < 2 or len(samples) + len(samples.pending) < wanted:
            return space_filling(samples, wanted, rng)
        models = self._fit(samples)
        self.covariances = [model.covariance for model in models]
        samples = _estimated(samples, models) if self.noisy else samples
        front = samples.pareto_set()
        score = acquisition(models, samples, samples.outputs[front, : samples.n_objectives])
        leaders = samples.U[front if len(front) else samples.ranking()[:1]]
        if samples.n_objectives == 1:
            region = Region.ball(leaders[0], models[0].covariance.A, RADIUS, space.ordered)
            U = region.sample(rng)
        else:
            region, U = whole_cube(space), _around(leaders, space.ordered, rng)
        margin = success_margin(samples, leaders[rng.integers(len(leaders))])
        return search(score, margin, space.mutate(U, rng), region, space)

    def forecast(self, samples: Samples) -> Forecast:
        """Return the surrogate, and with noise the estimate of each sample."""
        models, m = self._fit(samples), samples.n_objectives
        estimates = errors = None
        if self.noisy:
            estimates = _estimated(samples, models)
            errors = np.column_stack([_standard_error(model, samples.U) for model in models[:m]])
        if m > 1:
            return Forecast(partial(_predict_each, models[:m]), np.zeros(0), estimates, errors)
        optimum = predicted_optimum(models, estimates or samples, RADIUS)
        return Forecast(models[0].predict, optimum, estimates, errors)

    def _fit(self, samples: Samples) -> list[Kriging]:
        """Fit the latest samples, and the Pareto set however old it is."""
        latest = np.flatnonzero(samples.succeeded)[-MOST_SAMPLES:]
        kept = samples.subset(np.union1d(latest, samples.pareto_set()))
        prior = NOISY if self.noisy else EXACT
        return fit_outputs(kept, kept.U.mean(axis=0), self.covariances, len(samples), prior)


def _around(leaders: Array, ordered: Array, rng: np.random.Generator) -> Array:
    """Draw points anywhere, between two leaders, and by moving some variables of one."""
    shape = (SAMPLES, leaders.shape[1])
    one, other = leaders[rng.integers(len(leaders), size=(2, SAMPLES))]
    between = one + rng.uniform(-0.25, 1.25, (SAMPLES, 1)) * (other - one)
    steps = rng.normal(size=shape) * 10 ** rng.uniform(-2, 0, (SAMPLES, 1))
    moved = one + steps * ordered * (rng.random(shape) < 2 / (shape[1] + 1))
    return np.vstack([rng.random(shape), between, moved])


def _estimated(samples: Samples, models: list[Kriging]) -> Samples:
    """Replace each measurement by the surrogate's estimate, with a margin on the constraints."""
    outputs = np.full_like(samples.outputs, np.nan)
    for k, model in enumerate(models):
        f, spread = model(samples.U[samples.succeeded])
        bound = f + CONFIDENCE * spread * (k >= samples.n_objectives)
        outputs[samples.succeeded, k] = model.warp.inverse(bound)
    return replace(samples, outputs=outputs)


def _standard_error(model: Kriging, U: Array) -> Array:
    f, spread = model(U)
    return (model.warp.inverse(f + spread) - model.warp.inverse(f - spread)) / 2


def _predict_each(models: list[Kriging], U: Array) -> Array:
    return np.column_stack([model.predict(U) for model in models])
