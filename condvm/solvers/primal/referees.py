"""Who judges a condensed machine: the exact SVM, or a machine four times as large."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from condvm.arrays import Array, squared_norms
from condvm.solvers.dual.batch import batches
from condvm.solvers.dual.exact import Starts, warm_starts
from condvm.solvers.linalg import cholesky, solve_lower
from condvm.solvers.primal.descent import Sample
from condvm.solvers.primal.pockets import lost_groups
from condvm.solvers.primal.rounds import Rounds, kernel_cost
from condvm.solvers.primal.search import FIRST_VECTORS, PASS, Search, Trial
from condvm.solvers.sampling import draw, importance
from condvm.solvers.targets import Fit, Targets
from condvm.solvers.training import TrainingRows

#: Solves exactly, given rows, their targets, a start for each output and the most working sets.
ExactSolver = Callable[[TrainingRows, Targets, Starts, float], Fit]

#: A doubling that gains less than this many allowances may be the last.
SMALL_GAIN = 2.0
#: The share of a row's squared length that the vectors must span, and of that from the mean.
#: Machines that stalled far short of the exact SVM had up to 0.03 of the second.
LEAST_SPAN, LEAST_CENTRED_SPAN = 0.1, 0.04
#: The work of one working set.
WORKING_SET_WORK = 4e8


@dataclass
class ExactReferee:
    """The exact SVM of the `trained` rows of `data`: its cost and, once it is called, its `fit`."""

    data: Sample
    targets: Targets
    trained: Array
    solve: ExactSolver
    search: Search
    fit: Fit | None = None
    is_slow: bool = False

    def support(self) -> float:
        """About how many support vectors all rows have: those inside the last machine's margin."""
        if self.fit:
            return len(self.fit.machine) * len(self.data) / len(self.trained)
        scanned, outputs = self.search.rounds.scan(0)
        # A little way past the hinge's corner; or at that of the tube, amid its smoothing.
        inside = scanned.loss.margin(outputs) < (0.25 if self.targets.n_classes else -0.5)
        return max(float(inside.mean()) * len(self.data), 4.0 * FIRST_VECTORS)

    def work(self, support: float) -> float:
        """For each support vector, a few kernel columns and its share of the working sets."""
        if self.is_slow:
            return np.inf
        return support * (2.5 * len(self.data) * kernel_cost(self.data.rows.source) + 1.5e7)

    def solve_on(self, numbers: Array, earlier: Fit | None, work: float = np.inf) -> Fit:
        """The exact SVM of some rows, from that of some of those; `support` counts all rows."""
        targets, starts = self.targets.sample(numbers), None
        if earlier and earlier.support is not None:
            starts = warm_starts(targets, np.searchsorted(numbers, earlier.support), earlier)
        # Small pairs of classes are solved by SMO, whose steps are no working sets.
        steps = np.inf if any(batches(targets)) else np.ceil(work / WORKING_SET_WORK)
        fit = self.solve(self.data.rows[numbers], targets, starts, steps)
        return replace(fit, support=numbers[fit.support])

    def call(self, work: float = np.inf) -> None:
        """Train it, unless that takes over `work`, as it may with a wide kernel and a large C."""
        search, evidence, n_classes = self.search, self.search.evidence, self.targets.n_classes
        near = self.trained[near_margin(search.rounds)]
        # Where few rows are near the margin, their own exact SVM is a cheap and good start.
        fit = self.solve_on(near, None, work) if 4 * len(near) < len(self.trained) else None
        if fit is None or fit.status != "max_iter":
            fit = self.solve_on(self.trained, fit, work)
        self.data.progress.check()
        if fit.status == "max_iter":
            self.is_slow = True
            return
        self.fit, search.referee = fit, evidence.referee(evidence.read(fit.machine))
        if n_classes and not evidence.score_tol:
            rows, y = self.data.rows[near], self.targets.y[near]
            search.lost = lambda machine: lost_groups(machine, fit.machine, rows, y, n_classes)


def near_margin(rounds: Rounds) -> Array:
    """The rows near the last machine's margin, and a few others of each class."""
    loss, outputs = rounds.data.loss, rounds.data.outputs(rounds.machine)
    chance = importance(loss.adapted(outputs).margin(outputs) - 0.25)
    if loss.n_classes:
        chance = np.maximum(chance, np.minimum(20 / np.bincount(loss.y), 1)[loss.y])
    return np.unique(draw(chance, rounds.rng)[0])


def reaches_most_rows(rounds: Rounds) -> bool:
    """Whether the vectors span a fair part of a typical row. Until then, gains may yet rise.

    Wide rows are all about equally far apart, and any vector spans what they have in common. That
    only moves the offset, so the rows are also measured from their mean in feature space.
    """
    Z, data = rounds.machine.vectors, rounds.data
    X, kernel = data.rows.take(slice(None, None, len(data) // 128 + 1)), data.rows.kernel
    projections, K = solve_lower(cholesky(data.gram(Z)), kernel(Z, X)).T, kernel(X, X)
    whole = squared_norms(projections) / (K.diagonal() + 1e-300)
    from_mean = (K.diagonal() - 2 * K.mean(axis=0) + K.mean()).clip(min=1e-300)
    centred = squared_norms(projections - projections.mean(axis=0)) / from_mean
    return bool(np.median(whole) > LEAST_SPAN and np.median(centred) > LEAST_CENTRED_SPAN)


def passed_by_larger(search: Search) -> Trial | None:
    """The smallest of the last three machines that passes, if the last two doublings say so.

    If the excess falls as the size to the power 0.7, then what is left after two doublings is 0.6
    of what they gained.
    """
    if len(search.trials) < 3 or not len(search.rounds.machine):
        return None
    small, middle, large = search.trials[-3:]
    referee = search.evidence.referee(large.reading)
    gain, noise = search.gain(small, large)
    left = 0.6 * (max(gain, 0) + noise / 2)
    # Machines that still differ much have not settled, however alike their scores.
    settled = referee.disagreement(middle.reading) < SMALL_GAIN * referee.allowance
    if left > PASS or not (settled and reaches_most_rows(search.rounds)):
        return None

    def passes(trial: Trial) -> bool:
        # This referee is blind to what only the exact SVM gains, so it passes less.
        excess = left + max(search.gain(trial, large)[0], 0)
        return excess <= PASS / 2 and referee.lost_auc(trial.reading) <= PASS

    return large if not passes(middle) else small if passes(small) else middle


def with_pockets(search: Search, best: Trial, budget: float) -> Trial:
    """`best`; or the last machine with a vector on each pocket, if that learns one it lost."""
    rounds, n_classes, last = search.rounds, search.evidence.n_classes, search.trials[-1]
    if not n_classes or search.evidence.score_tol:
        return best
    scanned = rounds.scan(0)[0]
    lost = partial(lost_groups, rows=scanned.rows, y=scanned.loss.y, n_classes=n_classes)
    machine = search.published(best)
    if (seeds := lost(machine, None)) is None:
        return best
    mended = search.tried(rounds.resize(len(last.machine) + seeds.shape[0], seeds))
    learned = lost(machine, search.published(mended)) is not None
    return mended if learned and len(mended.machine) <= budget else best
