"""Labelled, weighted rows on their way to a solver."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from condvm.arrays import Array, Rows, is_sparse, row_width, squared_norms, stack
from condvm.machine import Machine
from condvm.parallel import gathered, parallel_map, row_blocks
from condvm.solvers.blocks.prediction import decision
from condvm.solvers.sampling import chances, class_shares, draw, importance
from condvm.solvers.targets import Targets
from condvm.solvers.voting import leads


@dataclass(frozen=True)
class Examples:
    """Rows `X` with integer class numbers or real targets `y`, each counted `weight` times."""

    X: Rows
    y: Array
    weight: Array

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(gathered(part, rows) for part in (self.X, self.y, self.weight)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        y, weight = (np.concatenate([getattr(p, name) for p in parts]) for name in ("y", "weight"))
        return cls(stack([part.X for part in parts]), y, weight)

    @property
    def has_classes(self) -> bool:
        return self.y.dtype.kind == "i"

    def distinct(self) -> tuple[Self, Array]:
        """Merge equal rows, drop weightless ones, and put the rest in an order of their own.

        Equal rows are the one merge that loses nothing. After it, neither the order of the rows
        nor the choice between a weight and a repeat can change the model.
        Also returns where each row came from.
        """
        key = self.keys() + self.y
        order = np.argsort(key)
        if not self.weight.all():
            order = order[self.weight[order] > 0]
        if self.has_classes:
            order = order[np.argsort(self.y.astype(np.int16)[order], kind="stable")]
        key = key[order]
        suspects = np.flatnonzero(key[1:] == key[:-1]) + 1
        if not len(suspects):
            return self[order], order

        def differ(part: slice) -> Array:
            one, other = order[suspects[part]], order[suspects[part] - 1]
            unequal = self.X[one] != self.X[other]
            rows = unequal.sum(axis=1) > 0 if is_sparse(unequal) else unequal.any(axis=1)
            return rows | (self.y[one] != self.y[other])

        new, blocks = np.ones(len(order), bool), row_blocks(len(suspects), row_width(self.X))
        new[suspects] = np.concatenate(parallel_map(differ, blocks))
        starts = np.flatnonzero(new)
        first = np.minimum.reduceat(order, starts)
        return replace(self[first], weight=np.add.reduceat(self.weight[order], starts)), first

    def keys(self) -> Array:
        """A number for each row, the same for equal rows: its projection on a fixed direction."""
        X = self.X
        direction = np.random.default_rng(0).uniform(-1, 1, X.shape[1])
        if is_sparse(X):
            return X @ direction
        # Not BLAS, whose rounding depends on where in the matrix a row stands.
        projections = parallel_map(
            lambda rows: np.einsum("ij,j", np.ascontiguousarray(X[rows], float), direction),
            row_blocks(*X.shape),
        )
        return np.concatenate(projections)

    def variance(self) -> float:
        """The variance of all entries of `X`, as if rows were repeated by their weights."""
        X, share = self.X, self.weight / (self.weight.sum() * self.X.shape[1])
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float((share @ X).sum())
            if is_sparse(X):
                return float(share @ squared_norms(X.astype(float)) - mean**2)
            centre, blocks = np.float64(mean), row_blocks(*X.shape)
            return float(sum(share[rows] @ squared_norms(X[rows] - centre) for rows in blocks))

    def merit(self, margin: Array) -> Array:
        """How much each row deserves a place in a sample."""
        merit = importance(margin) * self.weight
        return class_shares(self.y, merit) if self.has_classes else merit

    def drawn(self, merit: Array, size: float, rng: np.random.Generator) -> tuple[Array, Self]:
        """Draw about `size` rows by `merit`, weighted to stand for all; and say which they are."""
        rows, weight = draw(chances(merit, size), rng)
        return rows, replace(self[rows], weight=self.weight[rows] * weight)


def margins(machine: Machine, X: Rows, targets: Targets, scale: float) -> Array:
    """`Targets.margin` in units of `scale`, so that rows of different batches can be compared."""
    outputs = decision(machine, X)
    if targets.n_classes:
        return leads(outputs, targets.y, targets.n_classes) - 1
    return targets.margin(targets.errors(outputs)) * (targets.scale / scale)
