"""Learn from rows that stay where they lie, on disk or on a cluster.

A pass visits every block and brings back a weighted sample of the rows near the margin. The
usual solver then runs on that sample, whose size depends on the model and not on the data.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from condvm.arrays import Array
from condvm.machine import Machine
from condvm.solvers.examples import Examples, margins
from condvm.solvers.sampling import importance
from condvm.solvers.targets import Fit, Targets

Result = TypeVar("Result")

#: Rows in the first sample, which no machine guides yet; and the least in a later one.
FIRST_SAMPLE, LEAST_SAMPLE = 2**14, 2**16
#: Rows for each virtual vector: so many that fitting to the sample's noise costs little.
ROWS_PER_VECTOR = 200
#: A sample need hold no more than this many times the rows near the margin.
SURPLUS = 1.6
#: Guided passes: the second mends what the first one's machine had not seen.
LEAST_PASSES, MOST_PASSES = 2, 8


class Source(Protocol):
    """Rows that can be visited block by block."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of features."""

    def labels(self) -> Array:
        """The distinct values of `y`."""

    def visit(self, function: Callable[[int, Any, Any, Any], Result]) -> list[Result]:
        """Return ``function(number, X, y, weight)`` for each block, computed where it lies."""


@dataclass(frozen=True)
class Sampler:
    """What a pass takes to each block.

    Attributes
    ----------
    read, targets_of : turn a block's ``X, y, weight`` into examples, and those into targets
    size : the rows wanted from all `n_rows`
    machine, scale : the model so far, if any, and the unit of its margins
    rates : for each class, a row's chance for each unit of importance and weight
    """

    read: Callable[[Any, Any, Any], Examples]
    targets_of: Callable[[Examples], Targets]
    n_rows: int
    seed: int
    size: int = FIRST_SAMPLE
    machine: Machine | None = None
    scale: float = 1.0
    rates: Array | None = None

    def __call__(self, number: int, X: Any, y: Any, weight: Any) -> Examples:
        examples = self.read(X, y, weight)
        if not examples.weight.all():
            examples = examples[np.flatnonzero(examples.weight)]
        if not len(examples):
            return examples
        if self.machine is None or self.rates is None:
            merit = examples.merit(np.zeros(len(examples)))
            count = max(self.size * len(examples) / self.n_rows, 16)
        else:
            kind = examples.y.clip(max=len(self.rates) - 1) if examples.has_classes else 0
            margin = margins(self.machine, examples.X, self.targets_of(examples), self.scale)
            merit = importance(margin) * examples.weight * self.rates[kind]
            merit = merit.clip(min=FIRST_SAMPLE / self.n_rows)  # Keeps weights moderate.
            count = min(np.minimum(merit, 1).sum(), self.size)
        return examples.drawn(merit, count, np.random.default_rng([self.seed, number]))[1]

    def guided(self, sample: Examples, fit: Fit, size: int) -> Self:
        """The next pass: about `size` rows, by `fit` on a `sample` that stands for all."""
        merit, plain = sample.merit(fit.margin), sample.weight * importance(fit.margin)
        boost = np.ones(1)
        if sample.has_classes:
            boost = np.bincount(sample.y, merit) / np.bincount(sample.y, plain).clip(min=1e-300)
        rate = min(size / merit.sum(), SURPLUS * self.n_rows / sample.weight.sum())
        return replace(
            self,
            seed=self.seed + 1,
            size=size,
            machine=fit.machine,
            scale=self.targets_of(sample).scale,
            rates=np.maximum(boost, 1) * rate,
        )


def rows_needed(fit: Fit) -> int:
    """The size of sample that a machine like this one calls for."""
    # An exact machine's vectors are rows of the sample, so the sample must outgrow them.
    return max(LEAST_SAMPLE, len(fit.machine) * (ROWS_PER_VECTOR if fit.support is None else 4))


def solve_in_passes(
    source: Source, sampler: Sampler, train: Callable[[Examples], Fit]
) -> tuple[Examples, Fit]:
    """Sample and train until the sample is large enough for its machine; return the last of both.

    The status is ``"max_iter"`` if `MOST_PASSES` did not get there.
    """
    finished: tuple[Examples, Fit] | None = None
    for done in range(MOST_PASSES + 1):
        sample, _ = Examples.joined(source.visit(sampler)).distinct()
        fit = train(sample)
        if fit.status == "max_time":  # The last finished fit beats one cut short.
            sample, fit = finished or (sample, fit)
            return sample, replace(fit, status="max_time")
        finished, needed = (sample, fit), rows_needed(fit)
        if done >= LEAST_PASSES and min(needed, sampler.n_rows) <= sampler.size:
            return finished
        sampler = sampler.guided(sample, fit, max(sampler.size, needed * 5 // 4))
    return sample, replace(fit, status="max_iter")
