"""Learn from a stream: keep a weighted sample of its rows, and refit when that could pay."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from condvm.arrays import Array, Rows, dense, squared_norms
from condvm.machine import Machine
from condvm.solvers.examples import Examples, margins
from condvm.solvers.promise import allowed_excess
from condvm.solvers.targets import Fit, Targets

#: Rows that a summary keeps at least. It is thinned back when it has grown by half.
CAPACITY = 2**15
#: Small batches are joined once this many wait, so that the list of them stays short.
MOST_PARTS = 64
#: Regions in which errors are counted apart.
REGIONS = 16
#: A refit is due when the weight has grown by this share, or the unexpected errors reach this
#: share of the promise's allowance (condensing needs the rest), or this share of one class.
GROWTH, PROMISE_SHARE, CLASS_SHARE = 0.25, 1 / 3, 0.05


def row_errors(margin: Array, targets: Targets, scale: float) -> Array:
    """Each row's squared error; or 1 if it is misclassified, or flagged as an outlier.

    A row inside the margin counts in part, since it too would move the boundary.
    """
    if targets.kind == "regression":
        return (targets.epsilon - scale * margin) ** 2
    return np.clip(-margin, 0, 1) if targets.n_classes else 1.0 * (margin < 0)


@dataclass(frozen=True)
class Ledger:
    """Errors by region and class: those of the rows at the last fit, and of the rows since.

    A refit cannot mend errors that arrive where, and as often as, the fitted rows had them.

    Attributes
    ----------
    centres : rows of shape (regions, features); a row lies in the region of the nearest
    errors, weights : arrays of shape (2, regions, classes), for the old and for the new rows
    variance : that of the targets in regression, else 0
    """

    centres: Rows
    errors: Array
    weights: Array
    variance: float

    @classmethod
    def of(cls, fitted: Examples, errors: Array, targets: Targets) -> Self:
        centres = fitted.X[:: len(fitted) // REGIONS + 1].astype(float)
        zeros, variance = np.zeros((2, centres.shape[0], targets.n_classes or 1)), 0.0
        if targets.kind == "regression":
            variance = float(np.cov(fitted.y, aweights=fitted.weight, ddof=0)) + 1e-300
        return cls(centres, zeros, zeros, variance).added(fitted, errors, new=False)

    def added(self, batch: Examples, errors: Array, new: bool = True) -> Self:
        nearness = 2 * dense(batch.X @ self.centres.T) - squared_norms(self.centres)
        cells: Any = int(new), nearness.argmax(axis=1), batch.y if batch.has_classes else 0
        sums, weights = self.errors.copy(), self.weights.copy()
        np.add.at(sums, cells, batch.weight * errors)
        np.add.at(weights, cells, batch.weight)
        return replace(self, errors=sums, weights=weights)

    def calls_for_refit(self, error: float) -> bool:
        """Whether the model may be falling behind, if the stream's errors sum to `error`."""
        old, new = self.weights.sum(axis=(1, 2))
        unexpected = np.maximum(self.errors[1] - self.errors[0] * new / old, 0).sum(axis=0)
        unit = (old + new) * (self.variance or 1.0)
        allowed = allowed_excess(error / unit, has_classes=not self.variance) * unit
        losing_a_class = unexpected > CLASS_SHARE * self.weights.sum(axis=(0, 1))
        return bool(
            new > GROWTH * old
            or unexpected.sum() > PROMISE_SHARE * allowed
            or (not self.variance and losing_a_class.any())
        )


@dataclass(frozen=True)
class Stream:
    """Weighted rows that stand for all those seen.

    Attributes
    ----------
    parts, margins : the rows, and their `Targets.margin` in units of `scale`
    capacity : the rows to keep, which must outnumber an exact machine's vectors
    seen : the number of rows given so far
    error : the summed errors of the rows, each scored when it came
    private : whether some rows were given to ``fit``, and so may never be stored
    ledger : None until a batch follows the last fit
    """

    parts: tuple[Examples, ...] = ()
    margins: tuple[Array, ...] = ()
    scale: float = 1.0
    capacity: int = CAPACITY
    seen: int = 0
    error: float = 0.0
    private: bool = False
    ledger: Ledger | None = None

    @property
    def needs_fit(self) -> bool:
        """A steady stream is fitted ever more rarely, and one that changes at once."""
        return self.ledger is not None and self.ledger.calls_for_refit(self.error)

    def examples(self) -> Examples:
        return self.parts[0] if len(self.parts) == 1 else Examples.joined(list(self.parts))

    def refitted(self, examples: Examples, targets: Targets, fit: Fit) -> Self:
        """Hold the `examples` on which `fit` was made, in place of the rows so far."""
        stream = replace(self, parts=(examples,), margins=(fit.margin,), scale=targets.scale)
        return replace(stream, capacity=max(self.capacity, 4 * len(fit.machine)), ledger=None)

    def extended(self, batch: Examples, targets: Targets, machine: Machine) -> Self:
        """Score a batch by the current `machine`, and add it."""

        def total(rows: Examples, errors: Array) -> float:
            return float(rows.weight @ (errors == 1 if targets.n_classes else errors))

        ledger, error = self.ledger, self.error
        if ledger is None:
            fitted = self.examples()
            errors = row_errors(np.concatenate(self.margins), targets, self.scale)
            ledger, error = Ledger.of(fitted, errors, targets), error or total(fitted, errors)
        margin = margins(machine, batch.X, targets, self.scale)
        errors = row_errors(margin, targets, self.scale)
        return replace(
            self,
            parts=(*self.parts, batch),
            margins=(*self.margins, margin),
            error=error + total(batch, errors),
            ledger=ledger.added(batch, errors),
        )

    def bounded(self, make_rng: Callable[[], np.random.Generator]) -> Self:
        """Thin the rows if they are too many, favouring those near the margin."""
        if sum(map(len, self.parts)) <= 1.5 * self.capacity and len(self.parts) <= MOST_PARTS:
            return self
        margin, examples = np.concatenate(self.margins), self.examples()
        rng = np.random.default_rng([self.seen, *make_rng().bytes(4)])
        kept, examples = examples.drawn(examples.merit(margin), self.capacity, rng)
        return replace(self, parts=(examples,), margins=(margin[kept],))
