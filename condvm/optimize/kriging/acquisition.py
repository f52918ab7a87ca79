"""Score a candidate by the improvement to be expected of it, times its chance of being feasible."""

from collections.abc import Callable

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from condvm.arrays import Array
from condvm.optimize.kriging.covariance import NOISY
from condvm.optimize.kriging.model import MOST_SAMPLES, Kriging
from condvm.optimize.pareto import non_dominated, reference_point, staircase
from condvm.optimize.samples import Samples

#: The hypervolume is measured from beyond the front, by this share of each objective's range, so
#: that extending the front counts as well as filling it in.
REFERENCE_MARGIN = 0.5
#: Maps rows in the cube to one number for each, or to one row for each.
Field = Callable[[Array], Array]


def log_expected_improvement(gain: Array, spread: Array) -> Array:
    """Return ``log E max(0, gain + spread Z)`` for a standard normal Z.

    A label δ away from the prediction raises the SVR's objective by ``δ² / (2 P²)``. Weighting each
    label by ``exp(-rise / σ²)`` is this normal distribution, with ``spread = σ P``.
    """
    z = np.maximum(gain / spread, -1e6)
    above, below = np.maximum(z, 0), np.minimum(z, 0)
    body = np.log(above * ndtr(above) + np.exp(-(above**2) / 2) / np.sqrt(2 * np.pi))
    # The same expression with exp(-z²/2) taken out, where it would underflow.
    tail = np.log(1 / np.sqrt(2 * np.pi) + below / 2 * erfcx(-below / np.sqrt(2))) - below**2 / 2
    return np.log(spread) + np.where(z > 0, body, tail)


def acquisition(models: list[Kriging], samples: Samples, front: Array) -> Field:
    """Return minus the log of the expected improvement times the probability of feasibility.

    `front` has a row of objectives for each feasible point that is to be beaten; without any, only
    feasibility counts.
    """
    m, failed = samples.n_objectives, samples.U[~samples.succeeded][-MOST_SAMPLES // 4 :]
    models = [model.believing(np.vstack([samples.pending, failed])) for model in models]
    if len(samples.pending) and len(front):
        # What the pending points are expected to gain is not there to be gained again.
        expected = np.column_stack([model.predict(samples.pending) for model in models])
        front = np.vstack([front, expected[(expected[:, m:] <= 0).all(axis=1), :m]])
    terms = [_log_feasibility(model) for model in models[m:]]
    if len(front) and m == 1:
        terms.append(_log_improvement(models[0], front.min()))
    elif len(front):
        front = front[non_dominated(front)]
        values = samples.outputs[samples.succeeded, :m]
        reference = np.maximum(
            reference_point(front, values),
            front.max(axis=0)
            + REFERENCE_MARGIN * (np.quantile(values, 0.9, axis=0) - values.min(axis=0)),
        )
        terms.append(log_hypervolume_improvement(models[:m], front, reference))
    return lambda U: -sum((term(U) for term in terms), np.zeros(len(U)))


def _log_feasibility(model: Kriging) -> Field:
    return lambda U: log_ndtr(-np.divide(*model(U)))


def _log_improvement(model: Kriging, least: Array) -> Field:
    record = model.warp(least)

    def term(U: Array) -> Array:
        f, spread = model(U)
        improvement = log_expected_improvement(record - f, spread)
        if model.covariance.prior != NOISY:
            return improvement
        # Huang's augmentation: where f is known better than the noise, a measurement adds little.
        total = np.hypot(spread, model.noise)
        return improvement + np.log(spread**2 / (total * (total + model.noise)))

    return term


def log_hypervolume_improvement(models: list[Kriging], front: Array, reference: Array) -> Field:
    """Return the log of the expected gain in hypervolume, for independent objectives.

    The gain is the part of each cell below the front that a new point dominates. Its expectation
    is a product over the objectives, each a difference of two expected improvements.
    """
    levels, top = staircase(front, reference)
    warped = [model.warp(level) for model, level in zip(models, levels, strict=True)]
    # Within a cell the warp counts as straight; these slopes undo it, up to a common factor.
    slopes = [np.exp(np.maximum(w - np.diff(w, prepend=w[0]) / 2, 0) - w.max()) for w in warped]

    def term(U: Array) -> Array:
        widths, log_scale = [], np.zeros(len(U))
        for model, level, slope in zip(models, warped, slopes, strict=True):
            f, spread = model(U)
            logs = log_expected_improvement(level - f[:, None], spread[:, None])
            widths.append(slope * np.diff(np.exp(logs - logs[:, -1:]), prepend=0))
            log_scale += logs[:, -1]
        volume = widths.pop().cumsum(axis=1)[:, top]
        for width in widths[::-1]:
            volume = np.einsum("n...i,ni->n...", volume, width)
        return log_scale + np.log(np.maximum(volume, 1e-300))

    return term
