"""The default surrogate: a least-squares SVR whose kernel and output warp follow the data.

It minimises ``½|w|² + Σ (targetᵢ - f(xᵢ))² / (2 ridge)``: the ε-SVR with squared slacks and a tube
of width zero. Every sample is then a free support vector, the dual is one linear system in
``K + ridge I``, and f and the power function are the mean and the error of ordinary kriging.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from condvm.arrays import Array
from condvm.optimize.kriging.covariance import NOISY, Covariance, Prior, likeliest
from condvm.optimize.samples import Samples
from condvm.optimize.sensitivity import FreeVectors

#: Knees of the output warp, in median distances from its origin. The first leaves it straight.
KNEES = np.array([1e9, 3.0, 0.5, 0.1, 0.02])
#: A sharp knee would stretch the noise around the least value, so noisy outputs get only these.
NOISY_KNEES = KNEES[:3]
#: A fit takes cubic time in its samples.
MOST_SAMPLES = 400
#: The most rounds of improving a covariance that has no earlier fit to start from.
COLD_ROUNDS = 4
#: The constraints take turns: each has its covariance improved once in so many steps.
CONSTRAINT_PERIOD = 3


@dataclass(frozen=True)
class Warp:
    """``±log(1 + |y - origin| / knee)``: straight near the origin, logarithmic beyond the knee.

    With an array of knees it gives one column for each, so that they can be compared. On a side of
    the origin that has no samples it stays straight, or an overshoot would grow exponentially.
    """

    origin: float
    knee: Array
    bends_below: bool

    @classmethod
    def candidates(cls, y: Array, origin: float, knees: Array) -> Self:
        """Return the warps with these relative `knees` for the values `y`."""
        distance = np.abs(y / 2 - origin / 2).clip(max=1e290) * 2
        typical = np.median(distance[distance > 0]) if distance.any() else 1.0
        return cls(origin, knees * max(typical, 1e-290), bool((y < origin).any()))

    def __call__(self, y: Array) -> Array:
        with np.errstate(over="ignore"):
            ratio = np.divide.outer(y - self.origin, self.knee).clip(-1e300, 1e300)
        bent = np.sign(ratio) * np.log1p(np.abs(ratio))
        return bent if self.bends_below else np.where(ratio < 0, ratio, bent)

    def log_slope(self, y: Array) -> Array:
        """Return the logarithm of the derivative, within the range of the samples."""
        return -np.abs(self(y)) - np.log(self.knee)

    def inverse(self, target: Array) -> Array:
        """Return the values whose warp is `target`."""
        with np.errstate(over="ignore"):
            ratio = np.sign(target) * np.expm1(np.abs(target))
            ratio = ratio if self.bends_below else np.where(target < 0, target, ratio)
            return self.origin + self.knee * ratio


@dataclass(frozen=True)
class Kriging:
    """``f(u) = Σ βᵢ K(u, uᵢ) + offset`` of warped values; ``sigma P`` is its standard error."""

    covariance: Covariance
    warp: Warp
    centre: Array
    Z: Array
    beta: Array
    offset: float
    sigma: float
    free: FreeVectors

    @classmethod
    def fit(
        cls, U: Array, y: Array, centre: Array, origin: float, start: Covariance, rounds: int = 1
    ) -> Self:
        """Improve the covariance `start` on these samples, choose a warp, and solve the SVR."""
        knees = NOISY_KNEES if start.prior == NOISY else KNEES
        warps, covariance = Warp.candidates(y, origin, knees), start
        targets, log_slopes = warps(y), warps.log_slope(y).mean(axis=0)
        for _ in range(rounds):
            covariance = covariance.improved(U, centre, targets, log_slopes)
        Z = covariance.centred(U, centre) @ covariance.A
        free = FreeVectors(covariance.gram(Z))
        best, norm = likeliest(free, targets, log_slopes)
        beta, offset = free.solve(targets[:, best])
        warp = replace(warps, knee=warps.knee[best])
        return cls(covariance, warp, centre, Z, beta, offset, norm / np.sqrt(len(y) - 1), free)

    @property
    def noise(self) -> float:
        """The standard deviation of a warped measurement around f."""
        return self.sigma * np.sqrt(self.covariance.ridge)

    def believing(self, U: Array) -> Self:
        """Add points labelled with their own predictions: f stays as it is, but P falls there."""
        if not len(U):
            return self
        Z = np.vstack([self.Z, self._place(U)])
        K, added = self.covariance.gram(Z), np.arange(len(self.Z), len(Z))
        if self.covariance.prior != NOISY:  # Left uncertain, they would be proposed again.
            K[added, added] -= self.covariance.ridge
        return replace(self, Z=Z, beta=np.pad(self.beta, (0, len(U))), free=FreeVectors(K))

    def __call__(self, U: Array) -> tuple[Array, Array]:
        """Return ``f`` and ``sigma P`` at each row of `U`."""
        Z = self._place(U)
        cross = self.covariance.kernel(Z, self.Z)
        power = np.sqrt(self.free.squared_power(cross, self.covariance.diagonal(Z)))
        return cross @ self.beta + self.offset, self.sigma * power

    def predict(self, U: Array) -> Array:
        """Return ``f`` in the units of the samples."""
        return self.warp.inverse(self(U)[0])

    def _place(self, U: Array) -> Array:
        return self.covariance.centred(U, self.centre) @ self.covariance.A


def fit_outputs(
    samples: Samples, centre: Array, previous: list[Covariance], step: int, prior: Prior
) -> list[Kriging]:
    """Fit each output of `samples`, which all succeeded, starting from any `previous` fit.

    `step` counts the calls of a run, so that the constraints can take turns.
    """
    U, zero, models = samples.U, samples.space.zero, []
    rounds = 1 if previous else int(np.clip(len(U) // (2 * U.shape[1]), 1, COLD_ROUNDS))
    for k, y in enumerate(samples.outputs.T):
        # The warp is steepest where it matters: at the least value, and at a constraint's limit.
        origin = y.min() if k < samples.n_objectives else 0.0
        start = previous[k] if previous else Covariance.initial(U - centre, zero, prior)
        due = not previous or k < samples.n_objectives or (k + step) % CONSTRAINT_PERIOD == 0
        models.append(Kriging.fit(U, y, centre, origin, replace(start, prior=prior), rounds * due))
    return models
