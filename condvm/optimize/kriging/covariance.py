"""The default surrogate's kernel, and how it is fitted by marginal likelihood.

In coordinates ``z = (u - centre) A``, with ``r = |z - z'|``, the kernel is::

    trend (1 + z·z')² + Matérn(r) + fine Matérn(frequency r)

The quadratic part carries the trend, and the first Matérn part what is left. The second takes up
ripples, which would otherwise shorten the length scale until no trend is seen. The matrix A holds a
length scale for each variable and, once the samples show it, the direction of a valley that runs
across the axes. Its rows for indicator columns place each category, so that alike ones lie close.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import boxcox1p

from condvm.arrays import Array, squared_norms
from condvm.optimize.sensitivity import FreeVectors

#: Quasi-Newton steps for each new sample. The last fit is the start, so a few keep up.
STEPS = 4
#: A and the power move by this times a step, which gives them about the logarithms' curvature.
STEP_SCALE = 0.2
#: Precisions of the priors that valleys follow the axes, and that the samples lie about one length
#: scale from the centre.
ALIGNMENT, SIZE = 3.0, 1.0
#: Before the samples show otherwise, they are taken to lie this share of a length scale apart.
INITIAL_SPACING = 0.3
#: The bounds of `Covariance.parameters`.
BOUNDS = [(-10.0, 12.0), (-20.0, 2.0), (-25.0, 3.0), (0.5, 7.0), (-5.0, 7.5)]
#: The ridge never falls below this share of K's diagonal, or K could not be factorised.
LEAST_RIDGE = 1e-13


class Prior(NamedTuple):
    """Normal priors on `Covariance.parameters`, and the precision of alike length scales."""

    mean: tuple[float, ...]
    precision: tuple[float, ...]
    isotropy: float


EXACT = Prior((0.0, -20.0, -3.0, 2.6, 2.5), (0.04, 0.05, 0.04, 0.5, 0.04), 0.8)
#: Noise that was taken for ripples would make a lucky draw look certain, so here there are none.
NOISY = Prior((-2.0, -4.0, -25.0, 2.6, 2.5), (0.04, 0.1, 0.04, 0.5, 0.04), 0.8)
#: While the samples are few and far apart, what lies between them is better taken for noise than
#: for a difference between the variables.
SPARSE = Prior((0.0, -3.0, -3.0, 2.6, 2.5), NOISY.precision, 6.0)


def matern(distance: Array) -> Array:
    """The Matérn 5/2 kernel. Unlike the Gaussian it allows kinks in the curvature."""
    r = np.sqrt(5) * np.minimum(distance, 50)
    return (1 + r + r * r / 3) * np.exp(-r)


def matern_slope(distance: Array) -> Array:
    """The derivative of `matern` by the squared distance."""
    r = np.sqrt(5) * np.minimum(distance, 50)
    return -5 / 6 * (1 + r) * np.exp(-r)


@dataclass(frozen=True)
class Covariance:
    """The map `A`, the kernel's weights, the SVR's `ridge` = 1/C, and the variables' `power`.

    In kriging the ridge is called the nugget: the variance of the noise over that of the signal.
    `zero` is `Space.zero`, and marks the variables that take the power.
    """

    A: Array
    zero: Array
    prior: Prior = EXACT
    trend: float = 1.0
    ridge: float = 5e-5
    fine: float = 0.05
    frequency: float = 13.0
    power: float = 0.5

    @classmethod
    def initial(cls, X: Array, zero: Array, prior: Prior = EXACT) -> Self:
        """Measure all variables alike, in the typical length of the rows of `X`."""
        A = np.eye(X.shape[1]) / _typical_length(X)
        if prior == NOISY:
            return cls(A, zero, prior, *np.exp(prior.mean[:3]))
        return cls(INITIAL_SPACING * A, zero, prior)

    @property
    def parameters(self) -> Array:
        """The numbers that are fitted beside A, on the scales of their priors."""
        logs = np.log([self.trend, self.ridge, self.fine, self.frequency])
        return np.append(logs, self.power / STEP_SCALE)

    def centred(self, U: Array, centre: Array) -> Array:
        """Return ``U - centre``, with the positive variables under a Box-Cox transformation.

        Masses and stresses are products of powers of the sizes, and so nearly straight in their
        logarithms, which are power 0. The slope at the centre is 1 for every power.
        """
        X, positive = U - centre, self.zero < 0
        if positive.any():
            size = (centre - self.zero)[positive]
            # Polishing may step outside the cube, and there past zero.
            X[:, positive] = size * boxcox1p(
                np.maximum(X[:, positive] / size, 1e-9 - 1), self.power
            )
        return X

    def kernel(self, Z: Array, others: Array) -> Array:
        """Return the kernel between the rows of `Z` and of `others`."""
        r = cdist(Z, others)
        ripples = self.fine * matern(self.frequency * r)
        return self.trend * (1 + Z @ others.T) ** 2 + matern(r) + ripples

    def diagonal(self, Z: Array) -> Array:
        """Return the kernel of each row with itself."""
        return self.trend * (1 + squared_norms(Z)) ** 2 + 1 + self.fine

    def gram(self, Z: Array) -> Array:
        """Return ``K + ridge I``."""
        K = self.kernel(Z, Z)
        K.flat[:: len(K) + 1] += self.ridge + LEAST_RIDGE * K.diagonal().max()
        return K

    def negative_log_likelihood(
        self, U: Array, centre: Array, targets: Array, log_slopes: Array
    ) -> tuple[float, Array, Array]:
        """Return it, and its gradients by A and by the `parameters`.

        It is ``(n - 1) log |w| + ½ log det K``: a kernel is good if it explains the samples with a
        small machine, without being able to explain just anything. The likeliest column of
        `targets` counts; `log_slopes`, the Jacobian, keeps a warp from winning by mere shrinking.
        """
        X, freedom = self.centred(U, centre), len(U) - 1
        free = FreeVectors(self.gram(Z := X @ self.A))
        best, norm = likeliest(free, targets, log_slopes)
        value = freedom * (np.log(norm) - log_slopes[best]) + free.log_determinant() / 2
        beta, _ = free.solve(targets[:, best])
        by_K = (free.inverse() - np.outer(beta, beta * freedom / norm**2)) / 2
        r, inner = cdist(Z, Z), 1 + Z @ Z.T
        by_ripples = self.fine * self.frequency**2 * by_K * matern_slope(self.frequency * r)
        by_distance, by_inner = by_K * matern_slope(r) + by_ripples, self.trend * by_K * inner
        by_Z = 4 * (by_distance.sum(axis=1)[:, None] * Z + (by_inner - by_distance) @ Z)
        X_by_power = (replace(self, power=self.power + 1e-7).centred(U, centre) - X) / 1e-7
        by_parameters = [
            np.vdot(by_inner, inner),
            self.ridge * by_K.trace(),
            self.fine * np.vdot(by_K, matern(self.frequency * r)),
            2 * np.vdot(by_ripples, r * r),
            STEP_SCALE * np.vdot(by_Z, X_by_power @ self.A),
        ]
        return value, X.T @ by_Z, np.array(by_parameters)

    def moved(self, parameters: Array, M: Array) -> "Covariance":
        """Return the covariance with these `parameters`, and with ``A (I + STEP_SCALE M)``."""
        A, power = self.A + STEP_SCALE * self.A @ M, STEP_SCALE * parameters[-1]
        trend, ridge, fine, frequency = np.exp(parameters[:-1])
        return Covariance(A, self.zero, self.prior, trend, ridge, fine, frequency, power)

    def improved(self, U: Array, centre: Array, targets: Array, log_slopes: Array) -> "Covariance":
        """Take a few steps towards the maximum of the likelihood times the priors."""
        d, k, length = len(centre), len(BOUNDS), _typical_length(self.centred(U, centre))
        mean, precision, isotropy = self.prior

        def objective(step: Array) -> tuple[float, Array]:
            trial, deviation = self.moved(step[:k], step[k:].reshape(d, d)), step[:k] - mean
            value, by_A, by_rest = trial.negative_log_likelihood(U, centre, targets, log_slopes)
            penalty, penalty_by_A = shape_prior(trial.A * length, isotropy)
            by_step = STEP_SCALE * self.A.T @ (by_A + length * penalty_by_A)
            gradient = np.append(by_rest + deviation * precision, by_step)
            return value + penalty + float(deviation**2 @ precision) / 2, gradient

        start, bounds = np.append(self.parameters, np.zeros(d * d)), BOUNDS + [(-2, 2)] * (d * d)
        options = {"maxiter": STEPS, "maxfun": 2 * STEPS}
        found = minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return self.moved(found.x[:k], found.x[k:].reshape(d, d))


def likeliest(free: FreeVectors, targets: Array, log_slopes: Array) -> tuple[int, float]:
    """Return the column of `targets` that the smallest machine explains, and that one's |w|."""
    norms = np.maximum(free.norm(targets), 1e-30)
    best = int((np.log(norms) - log_slopes).argmin())
    return best, norms[best]


def shape_prior(A: Array, isotropy: float) -> tuple[float, Array]:
    """Return the penalty on an anisotropic, oblique or oddly sized map, and its gradient."""
    left, stretch, right = np.linalg.svd(A)
    stretch = np.maximum(stretch, 1e-12 * stretch[0])
    logs, rows = np.log(stretch), squared_norms(A)
    size = logs.sum() / len(A)
    anisotropy = logs - size
    # By Hadamard's inequality this is zero exactly when the rows of A are orthogonal.
    oblique = np.log(rows).sum() / 2 - logs.sum()
    penalty = isotropy * anisotropy @ anisotropy / 2 + ALIGNMENT * oblique + SIZE * size**2 / 2
    by_logs = isotropy * anisotropy - ALIGNMENT + SIZE * size / len(A)
    return penalty, (left * (by_logs / stretch)) @ right + ALIGNMENT * A / rows[:, None]


def _typical_length(X: Array) -> float:
    return float(np.sqrt(squared_norms(X).mean())) or 1.0
