"""`Machine.decision`, faster: the vectors are prepared once, and rows go through in blocks."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike

from condvm.arrays import Array, Rows, dense, is_sparse, row_width, stack
from condvm.machine import Machine
from condvm.parallel import BLOCK_ENTRIES, all_cores, parallel_map, row_blocks
from condvm.solvers.blocks.points import Columns, Points, centre_of, least_rows, lift

#: Vectors in one kernel block.
PANEL = 1024
#: float32 is worth a try while its error bound at the vectors is below this.
LARGEST_ERROR = 0.4


def decision(machine: Machine, X: Rows) -> Array:
    """Return ``f`` at each row of `X`, of shape (n, outputs).

    It works in float64, so that a row's result does not depend on the batch around it.
    """
    return _prepared(machine).decision(X)


def estimate(machine: Machine, X: Rows) -> tuple[Array, Array]:
    """Return ``f`` sooner, through float32, and a bound on the error of each row's outputs.

    Where float32 will not do, or the rows are too few to gain from it, the bound is zero.
    """
    prepared = _prepared(machine)
    if X.shape[0] * len(machine) < BLOCK_ENTRIES // 16 or not prepared.suits_float32:
        return prepared.decision(X), np.zeros(X.shape[0])
    return prepared.estimate(X)


def apply(machine: Machine, function: Callable[[Rows], Array], X: Rows) -> Array:
    """Return `function` of `X`: block by block, on all cores, if `machine` has much to predict."""
    if X.shape[0] * (len(machine) + row_width(X)) <= 4 * BLOCK_ENTRIES:
        return function(X)
    like = function(X[:1])
    result = np.empty((X.shape[0], *like.shape[1:]), like.dtype)

    def fill(rows: slice) -> None:
        result[rows] = function(X[rows])

    with all_cores():
        parallel_map(fill, _blocks(machine, X))
    return result


class Panel(NamedTuple):
    """Some vectors, the outputs that they serve, and their coefficients in those."""

    columns: Columns
    used: Array | slice
    coef: Rows


class Prepared:
    """A machine whose vectors are cut into panels, in each precision on first use."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.centre = machine, centre_of(machine.kernel, machine.vectors)

    def decision(self, X: Rows) -> Array:
        machine = self.machine
        if machine.kernel.name == "linear":
            return dense(X @ self._weights) + machine.offset
        if machine.kernel.name == "precomputed":
            return machine.decision(X)
        out = np.empty((X.shape[0], len(machine.offset)))

        def fill(rows: slice) -> None:
            out[rows] = machine.offset
            _add(self._lifted(X[rows], np.float64), self._panels, out[rows])

        parallel_map(fill, _blocks(machine, X))
        return out

    def estimate(self, X: Rows) -> tuple[Array, Array]:
        offset, panels = self.machine.offset, self._float32_panels
        out = np.zeros((X.shape[0], len(offset) + 1))
        reach = max(panel.columns.reach for panel in panels)

        def fill(rows: slice) -> None:
            points = self._lifted(X[rows], np.float32)
            if (rounding := points.relative_error(reach)) < 1e-2:
                _add(points, panels, out[rows])
                out[rows, -1] *= rounding
            else:
                out[rows, -1] = np.inf

        parallel_map(fill, _blocks(self.machine, X))
        return out[:, :-1] + offset, out[:, -1]

    @cached_property
    def suits_float32(self) -> bool:
        machine = self.machine
        scales = (machine.kernel.gamma, abs(machine.coef).max())
        if machine.kernel.name != "rbf" or not all(1e-12 < scale < 1e12 for scale in scales):
            return False
        with np.errstate(over="ignore"):
            bound = self.estimate(machine.vectors[:: len(machine) // 32 + 1])[1]
        return bool(np.median(bound) < LARGEST_ERROR)

    def _lifted(self, X: Rows, dtype: DTypeLike) -> Points:
        if not is_sparse(self.machine.vectors) and 20 * row_width(X) > X.shape[1]:
            X = dense(X)
        return lift(self.machine.kernel, X, self.centre, dtype)

    @cached_property
    def _weights(self) -> Rows:
        return self.machine.primal_weights()

    @cached_property
    def _panels(self) -> list[Panel]:
        return self._cut(self.machine.coef, np.float64)

    @cached_property
    def _float32_panels(self) -> list[Panel]:
        """One more output sums the sizes of the terms, to which rounding errors are relative."""
        coef = self.machine.coef
        sizes = abs(coef).max(axis=1).reshape(-1, 1)
        return self._cut(stack([coef, sizes], axis=1), np.float32)

    def _cut(self, coef: Rows, dtype: DTypeLike) -> list[Panel]:
        vectors, panels = self.machine.vectors, []
        frame = lift(self.machine.kernel, vectors[:0], self.centre, dtype)
        for start in range(0, len(self.machine), PANEL):
            part = slice(start, start + PANEL)
            # With many classes, a vector serves only the pairs that hold its own class.
            served = abs(coef[part]).sum(axis=0) > 0
            used: Array | slice = slice(None) if served.all() else np.flatnonzero(served)
            weights = coef[part][:, used].astype(dtype)
            panels.append(Panel(frame.columns(vectors[part]), used, weights))
        return panels


_cache: WeakKeyDictionary[Machine, Prepared] = WeakKeyDictionary()


def _prepared(machine: Machine) -> Prepared:
    if (prepared := _cache.get(machine)) is None:
        # It holds a copy of the record, since the machine itself would keep its own entry alive.
        prepared = _cache[machine] = Prepared(replace(machine))
    return prepared


def _blocks(machine: Machine, X: Rows) -> list[slice]:
    """Small blocks keep all cores busy to the end, and large ones save Python's overhead."""
    width = len(machine.offset) + row_width(X) + len(machine) // 16
    return row_blocks(X.shape[0], width, least=2048 if is_sparse(X) else 512)


def _add(points: Points, panels: list[Panel], out: Array) -> None:
    for columns, used, coef in panels:
        blocks = row_blocks(len(points), coef.shape[0], least_rows(points.lifted))
        out[:, used] += np.concatenate([_product(points[rows], columns, coef) for rows in blocks])


def _product(points: Points, columns: Columns, coef: Rows) -> Array:
    if not is_sparse(coef):
        return np.dot(points.block(columns), coef)
    # SciPy's product would otherwise copy the block into this order.
    block = np.empty((len(points), coef.shape[0]), points.dtype, order="F")
    points.block(columns, block)
    return block @ coef
