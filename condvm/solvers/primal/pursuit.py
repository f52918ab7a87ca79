"""Choose new vectors: merge violators in a batch, and keep the best, by matching pursuit.

The rows' dual coefficients define a machine of their own, ``Σ dualᵢ Φ(xᵢ)``. At the exact optimum
it equals ours, so its residual outside the span of our vectors is what they cannot yet express.
"""

import numpy as np
from scipy import sparse

from condvm.arrays import Array, Rows, is_sparse, squared_norms, stack
from condvm.machine import Machine
from condvm.parallel import parallel_map, row_blocks
from condvm.solvers.blocks.points import kernel_matrix
from condvm.solvers.linalg import cholesky, solve_lower
from condvm.solvers.training import TrainingRows

#: Violators drawn for each vector wanted: many while the pool is small, and never under two.
CHOICE, LEAST_POOL, SMALL_POOL = 4, 32, 192
#: A candidate is no use once the vectors hold all but this share of its squared length.
SPANNED = 1e-11


def merge_batch(rows: TrainingRows, duals: Array, seeds: Array) -> Array:
    """Merge each row into the nearest seed whose duals have its signs; return the virtual vectors.

    The paper's z* is the mean of its parents, each weighted by its bound times ``K(z*, x)``.
    This is that mean for many parents, with the seed standing in for z* in the weights.
    """
    columns, direction = rows.points.columns(rows.take(seeds)), np.sign(duals).astype(np.float32)
    direction /= np.sqrt(squared_norms(direction))[:, None]

    def nearest(part: slice) -> Array:
        K = rows.points[part].block(columns)
        K *= np.dot(direction[part], direction[seeds].T)  # With one output, `@` is far slower.
        best = K.argmax(axis=1)
        return np.array([best, K[np.arange(len(K)), best].clip(min=0)], float)

    seed, similarity = np.hstack(parallel_map(nearest, row_blocks(len(rows), len(seeds))))
    weight, places = similarity * np.abs(duals).sum(axis=1), rows.in_source(slice(None))
    shape = len(seeds), rows.source.shape[0]
    members = sparse.csr_array((weight, (seed.astype(int), places)), shape)
    total = members.sum(axis=1)
    return (members @ rows.source)[total > 0] / total[total > 0, None]


def greedy(gram: Array, residual: Array, floor: Array, count: int) -> list[int]:
    """Pick up to `count` candidates, each removing the most of the residual.

    This is a Cholesky factorisation of `gram` that pivots on ``residual² / length²``.
    """
    length, residual = gram.diagonal().copy(), residual.copy()
    factor, chosen = np.empty((count, len(gram))), []
    for k in range(count):
        removed = np.einsum("ij,ij->i", residual, residual) / np.maximum(length, floor)
        best = int(np.where(length > floor, removed, -1).argmax())
        if length[best] <= floor[best]:
            break
        root = np.sqrt(length[best])
        factor[k] = (gram[best] - factor[:k, best] @ factor[:k]) / root
        residual -= factor[k][:, None] * (residual[best] / root)
        length -= factor[k] ** 2
        length[best] = 0
        chosen.append(best)
    return chosen


def candidates(rows: TrainingRows, duals: Array, count: int, rng: np.random.Generator) -> Rows:
    """Draw violators by the size of their duals, and merge the others into them."""
    strength = np.abs(duals).sum(axis=1)
    seeds = rng.choice(len(rows), min(count, len(rows)), replace=False, p=strength / strength.sum())
    # The mean of many sparse rows is not sparse, and only the Gaussian z* is such a mean.
    if rows.kernel.name != "rbf" or is_sparse(rows.source):
        return rows.take(seeds)
    return merge_batch(rows, duals, seeds)


def grow(
    machine: Machine, rows: TrainingRows, duals: Array, count: int, rng: np.random.Generator
) -> Machine:
    """Add up to `count` vectors, with zero coefficients, given each row's dual in each output."""
    violators, m = np.flatnonzero(duals.any(axis=1)), len(machine)
    if not (len(violators) and count):
        return machine
    rows, duals = rows[violators], duals[violators]
    drawn = max(min(CHOICE * count, SMALL_POOL), 2 * count, LEAST_POOL)
    pool = candidates(rows, duals, drawn, rng)
    both = stack([machine.vectors, pool])
    gram = kernel_matrix(machine.kernel, both, both)
    residual = rows.points.collect(both, duals) - gram[:, :m] @ machine.coef
    floor = SPANNED * gram.diagonal()[m:] + 1e-300
    if m:
        factor = cholesky(gram[:m, :m])
        projection = solve_lower(factor, gram[:m, m:])
        residual = residual[m:] - projection.T @ solve_lower(factor, residual[:m])
        gram = gram[m:, m:] - projection.T @ projection
    return extended(machine, pool[np.array(greedy(gram, residual, floor, count), int)])


def extended(machine: Machine, new: Rows) -> Machine:
    """The same function, with more vectors."""
    coef = np.pad(machine.coef, ((0, new.shape[0]), (0, 0)))
    return Machine(machine.kernel, stack([machine.vectors, new]), coef, machine.offset)
