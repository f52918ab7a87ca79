"""Training rows, lifted once, in float32 for as long as that is exact enough."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from condvm.arrays import Array, Rows, is_sparse
from condvm.kernels import Kernel
from condvm.machine import Machine
from condvm.solvers.blocks.points import LIFTED, Points, centre_of, lift

#: float32 is tried while γ|x|² and kernel values stay below this, and so keep three digits.
SINGLE_REACH = 1e4
#: Rows on which the rounding error is measured.
PROBES = 32
#: Rows this many times their own extent away from the origin are moved to it.
FAR = 1e3


@dataclass
class TrainingRows:
    """Some rows of `source`, and their `points` for kernel blocks.

    Attributes
    ----------
    shift : what was taken from each given row to make `source`, if anything
    numbers : which rows these are, or None for all; a subset copies only its points
    """

    source: Rows
    points: Points
    shift: Array | None = None
    numbers: Array | None = None

    @classmethod
    def of(cls, kernel: Kernel, X: Rows, may_shift: bool = False) -> Self:
        """Lift `X`. With `may_shift`, a linear machine's rows may be moved, to save digits.

        That changes only its offset if ``Σβ = 0``, so not in the one-class SVM; see `unshifted`.
        """
        shift = None
        if may_shift and kernel.name == "linear" and not is_sparse(X):
            middle = centre_of(Kernel(), X)
            if np.abs(middle).max() > FAR * (float(np.ptp(X, axis=0).max()) or 1.0):
                X, shift = X - middle, middle
        centre = centre_of(kernel, X)
        points = lift(kernel, X, centre, np.float32)
        usual_gamma = kernel.name == "linear" or 1e-12 < kernel.gamma < 1e12
        in_range = max(points.reach, points.peak) < SINGLE_REACH and points.peak > 1e-12
        if not (kernel.name in LIFTED and usual_gamma and in_range):
            points = lift(kernel, X, centre)
        return cls(X, points, shift)

    @property
    def kernel(self) -> Kernel:
        return self.points.kernel

    @property
    def rounding(self) -> float:
        """About the largest error in a kernel value from `points`."""
        return float(np.finfo(self.points.dtype).eps) * (1 + self.points.reach) * self.points.peak

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(self, points=self.points[rows], numbers=self.in_source(rows))

    def in_source(self, rows: Array | slice) -> Array:
        """The places in `source` of these `rows`."""
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        return rows if self.numbers is None else self.numbers[rows]

    def take(self, rows: Array | slice) -> Rows:
        """These `rows` themselves, in float64."""
        return self.source[self.in_source(rows)].astype(float, copy=False)

    @property
    def X(self) -> Rows:
        return self.source if self.numbers is None else self.source[self.numbers]

    def unshifted(self, machine: Machine, reverse: bool = False) -> Machine:
        """Turn a machine for these rows into one for the rows as given, or the `reverse`."""
        if self.shift is None:
            return machine
        w, shift = machine.primal_weights(), -self.shift if reverse else self.shift
        # Vectors follow the rows only where their coefficients cancel; else they would change w.
        cancel = np.abs(machine.coef.sum(axis=0)) <= 1e-6 * abs(machine.coef).sum(axis=0)
        vectors = machine.vectors + shift * cancel.all()
        return replace(machine, vectors=vectors, offset=machine.offset - shift @ w, weights=w)

    def promote_to_float64(self, Z: Rows, coef: Array, allowed: float) -> bool:
        """Move to float64 if float32 errs on ``K(X, Z) @ coef`` by more than `allowed`.

        `Z` holds vectors, or the numbers of some of these rows.
        """
        points = self.points
        if points.dtype == np.float64 or self.rounding * np.linalg.norm(coef) <= allowed:
            return False
        Z, probes = self.take(Z) if Z.ndim == 1 else Z, slice(None, None, len(self) // PROBES + 1)
        exact = lift(self.kernel, self.take(probes), points.centre).expand(Z, coef)
        if np.abs(points[probes].expand(Z, coef) - exact).max() <= allowed:
            return False
        self.points = lift(self.kernel, self.X, points.centre)
        return True
