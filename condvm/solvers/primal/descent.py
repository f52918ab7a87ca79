"""Lower the primal objective in the coefficients and, where they can move, in the vectors."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from condvm.arrays import Array, Rows, is_sparse, row_width, squared_norms
from condvm.machine import Machine
from condvm.parallel import parallel_map, row_blocks
from condvm.solvers.blocks.points import lift
from condvm.solvers.linalg import cholesky, solve_lower
from condvm.solvers.primal.losses import Loss
from condvm.solvers.progress import Progress
from condvm.solvers.training import TrainingRows

#: Steps that L-BFGS remembers.
MEMORY = 10
#: A descent ends when a step promises less than this share of the objective.
SETTLED = 2e-5
#: Past this condition number of the Hessian, float32's rounding would steer the steps.
SINGLE_CONDITION = 1e11


@dataclass(frozen=True)
class Sample:
    """Rows and their loss, weighted to stand for those left out."""

    rows: TrainingRows
    loss: Loss
    progress: Progress

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, rows: Array, factor: Array | float = 1.0) -> Self:
        return replace(self, rows=self.rows[rows], loss=self.loss.sample(rows, factor))

    def outputs(self, machine: Machine) -> Array:
        points = self.rows.points
        return points.expand(machine.vectors, machine.coef, self.progress.check) + machine.offset

    def gram(self, Z: Rows) -> Array:
        """The kernel among the vectors `Z`, in float64."""
        points = lift(self.rows.kernel, Z, self.rows.points.centre)
        return points.block(points.columns(Z))

    def blocks(self, vectors: int) -> list[slice]:
        """Cache-sized blocks of rows, all alike, so that the cores finish together."""
        count = len(row_blocks(len(self), 2 * vectors + row_width(self.rows.points.lifted) // 2))
        step = -(-len(self) // (count + count % 2 * (count > 1)))
        return [slice(start, start + step) for start in range(0, len(self), step)]


def can_move(machine: Machine) -> bool:
    """A moved sparse vector would be dense, and only the Gaussian kernel's gradient is written."""
    kernel = machine.kernel
    return kernel.name == "rbf" and kernel.gamma > 0 and not is_sparse(machine.vectors)


def summed(parts: Sequence[tuple[Any, ...]]) -> list[Any]:
    return [sum(terms) for terms in zip(*parts, strict=True)]


def lbfgs(function: Callable[[Array], tuple[float, Array]], size: int, steps: int) -> Array:
    """Minimise from zero in at most `steps` evaluations; the first step is minus the gradient.

    SciPy's L-BFGS-B rescales that step, and spends longer on its bounds than we on the kernel.
    """
    x, scale, length = np.zeros(size), 1.0, 1.0
    value, gradient = function(x)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
    for _ in range(steps):
        if length == 1.0:
            direction, shares = -gradient, []
            for s, y, product in reversed(history):
                shares.append(s @ direction / product)
                direction -= shares[-1] * y
            direction *= scale
            for s, y, product in history:
                direction += (shares.pop() - y @ direction / product) * s
        promised = -length * (direction @ gradient)
        if not promised > SETTLED * length * abs(value):
            break
        s = length * direction
        new_value, new_gradient = function(x + s)
        if not new_value < value - 1e-4 * promised:
            # Step back to the minimum of the parabola through what is known.
            length *= min(0.6, max(0.1, promised / (2 * (new_value - value + promised))))
            continue
        y = new_gradient - gradient
        if s @ y > 1e-10 * (y @ y):
            history.append((s, y, float(s @ y)))
            scale = s @ y / (y @ y)
        x, value, gradient, length = x + s, new_value, new_gradient, 1.0
    return x


class Descent:
    """The primal objective ``½|w|² + loss`` near `start`, in unknowns that are all on one scale.

    Coefficients are measured through the Hessian's Cholesky factor, so that the first step of
    L-BFGS is Newton's.
    """

    def __init__(self, sample: Sample, start: Machine) -> None:
        self.sample, self.start, self.gram = sample, start, sample.gram(start.vectors)
        self.features = sample.rows.points.matrix(start.vectors)
        self.blocks = sample.blocks(len(start))
        outputs = self.features @ start.coef.astype(self.features.dtype) + start.offset
        self.curvature = sample.loss.curvature(outputs)
        self.factor = cholesky(self.hessian())

    def hessian(self) -> Array:
        """In the coefficients and then the offset. In float32 it would lose its definiteness."""
        size, curved = len(self.start) + 1, np.flatnonzero(self.curvature)

        def square(block: slice) -> Array:
            rows = curved[block]
            scaled = np.empty((len(rows), size))
            scaled[:, -1] = np.sqrt(self.curvature[rows])
            np.multiply(self.features.take(rows, axis=0), scaled[:, -1:], out=scaled[:, :-1])
            return scaled.T @ scaled

        parts = parallel_map(square, row_blocks(len(curved), size, least=2 * size))
        hessian, loss = sum(parts, np.pad(self.gram, (0, 1))), self.sample.loss
        # Without a curved row, nothing else would give the offset a curvature.
        hessian[-1, -1] += 1e-3 * loss.weight.min() / loss.width
        return hessian

    @property
    def needs_float64(self) -> bool:
        spans = squared_norms(self.factor) / self.factor.diagonal() ** 2
        return bool(spans.max() > SINGLE_CONDITION)

    def stepped(self, x: Array) -> tuple[Array, Array]:
        """The coefficients and offsets at the scaled unknowns `x`."""
        change = solve_lower(self.factor, x.reshape(len(self.factor), -1), transposed=True)
        return self.start.coef + change[:-1], self.start.offset + change[-1]

    def solve(self, steps: int) -> Machine:
        """Improve the coefficients, with the vectors where they are."""
        features, loss = self.features, self.sample.loss
        # These products only stream through memory, so it takes large parts to repay a thread.
        slabs = row_blocks(len(features), features.shape[1] // 4 + 8 * len(self.start.offset))

        def objective(x: Array) -> tuple[float, Array]:
            self.sample.progress.check()
            coef, offset = self.stepped(x)
            rounded, restoring = coef.astype(features.dtype), self.gram @ coef

            def part(rows: slice) -> tuple[float, Array, Array]:
                value, dual = loss.evaluate(np.dot(features[rows], rounded) + offset, rows)
                return value, np.dot(dual.T.astype(features.dtype), features[rows]).T, dual.sum(0)

            value, by_coef, by_offset = summed(parallel_map(part, slabs))
            gradient = solve_lower(self.factor, np.vstack([restoring - by_coef, -by_offset]))
            return value + np.vdot(coef, restoring) / 2, gradient.ravel()

        size = len(self.factor) * len(self.start.offset)
        coef, offset = self.stepped(lbfgs(objective, size, steps))
        return replace(self.start, coef=coef, offset=offset)

    def gradient(self, machine: Machine) -> tuple[float, Array, Array, Array]:
        """The objective, and its gradient in the vectors, the coefficients and the offsets.

        For the Gaussian kernel, ``∂K(x, z)/∂z = 2γ (x - z) K(x, z)``. Each block of kernel values
        is used up while it is in the cache.
        """
        points, loss, coef = self.sample.rows.points, self.sample.loss, machine.coef
        columns, rounded = points.columns(machine.vectors), coef.astype(points.dtype)

        def part(rows: slice) -> tuple[float, Array, Array, Array]:
            X, K = points.lifted[rows], points[rows].block(columns)
            value, dual = loss.evaluate(np.dot(K, rounded) + machine.offset, rows)
            by_offset, dual = dual.sum(axis=0), dual.astype(K.dtype)
            if dual.shape[1] > 1:
                by_coef = np.dot(K.T, dual)
                K *= np.dot(dual, rounded.T)
                return value, np.dot(K.T, X), by_coef, by_offset
            # A lifted row ends in 1, so one product gives both gradients.
            sums = np.dot(K.T, dual * X) if X.shape[1] < K.shape[1] else np.dot((dual * K).T, X)
            return value, sums * rounded, sums[:, -1:], by_offset

        value, sums, by_coef, by_offset = summed(parallel_map(part, self.blocks))
        gram, Z = self.sample.gram(machine.vectors), machine.vectors - points.centre
        restoring, pairs = gram @ coef, gram * (coef @ coef.T)
        by_vector = pairs @ Z - sums[:, :-2] - (pairs.sum(axis=1, keepdims=True) - sums[:, -1:]) * Z
        value += np.vdot(coef, restoring) / 2
        return value, 2 * machine.kernel.gamma * by_vector, restoring - by_coef, -by_offset

    def neighbourhoods(self) -> tuple[Array, Array]:
        """The mean of the rows that each vector acts on, and a step for it of unit curvature."""
        start, points, gamma = self.start, self.sample.rows.points, self.start.kernel.gamma
        unit = self.curvature.max() or 1.0
        share = (self.curvature / unit).astype(points.dtype)[:, None]

        def moments(rows: slice) -> Array:
            return np.dot((self.features[rows] ** 2).T, share[rows] * points.lifted[rows])

        sums = unit * np.sum(parallel_map(moments, self.blocks), axis=0, dtype=float)
        Z = start.vectors - points.centre
        # The penalty acts like one more row, at the vector itself.
        mean = (sums[:, :-2] + Z) / (sums[:, -1:] + 1)
        scatter = (sums[:, -2] + squared_norms(Z) - (sums[:, -1] + 1) * squared_norms(mean)).clip(0)
        bend = 2 * gamma * squared_norms(start.coef) * (2 * gamma * scatter / Z.shape[1] + 1)
        # Vectors that hardly matter would otherwise be flung far beyond the kernel's reach.
        bend += 0.1 * np.median(bend) + 0.01 * gamma * self.sample.loss.weight.min()
        return mean + points.centre, 1 / np.sqrt(bend)[:, None]

    def move(self, steps: int) -> Machine:
        """Improve the vectors and the coefficients together.

        A vector that moves away from its rows would also fade there. Its coefficient grows to
        make up for that, which leaves L-BFGS far less coupling to learn.
        """
        start, gamma, split = self.start, self.start.kernel.gamma, self.start.vectors.size
        mean, stride = self.neighbourhoods()
        distance = squared_norms(start.vectors - mean)

        def machine_at(x: Array) -> tuple[Machine, Array]:
            Z = start.vectors + stride * x[:split].reshape(start.vectors.shape)
            gain = np.exp((gamma * (squared_norms(Z - mean) - distance)).clip(-8, 8))[:, None]
            coef, offset = self.stepped(x[split:])
            return Machine(start.kernel, Z, gain * coef, offset), gain

        def objective(x: Array) -> tuple[float, Array]:
            self.sample.progress.check()
            machine, gain = machine_at(x)
            value, by_vector, by_coef, by_offset = self.gradient(machine)
            by_gain = np.einsum("jk,jk->j", by_coef, machine.coef)[:, None]
            by_vector += 2 * gamma * by_gain * (machine.vectors - mean)
            by_weights = solve_lower(self.factor, np.vstack([gain * by_coef, by_offset]))
            return value, np.concatenate([(stride * by_vector).ravel(), by_weights.ravel()])

        return machine_at(lbfgs(objective, split + len(self.factor) * len(start.offset), steps))[0]

    def without(self, count: int) -> Machine:
        """Drop the `count` vectors whose loss the others can best make up for, one at a time.

        Dropping vector j raises the objective by ``|coef[j]|² / (2 H⁻¹[j, j])`` (Hassibi and Stork,
        "Second Order Derivatives for Network Pruning: Optimal Brain Surgeon").
        """
        root = solve_lower(self.factor, np.eye(len(self.factor)))
        inverse, weights = root.T @ root, np.vstack([self.start.coef, self.start.offset])
        kept = np.arange(len(self.start))
        for _ in range(count):
            j = kept[(squared_norms(weights[kept]) / np.abs(inverse.diagonal()[kept])).argmin()]
            column = inverse[:, j : j + 1] / inverse[j, j]
            weights, inverse = weights - column * weights[j], inverse - column * inverse[j]
            kept = kept[kept != j]
        return Machine(self.start.kernel, self.start.vectors[kept], weights[kept], weights[-1])
