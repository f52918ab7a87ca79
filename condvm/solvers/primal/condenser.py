"""Choose the number of vectors by evidence.

One row in eight is held out, and each round doubles the vectors. Once a doubling gains little on
the held-out rows, a referee is trained without them, and the smallest machine that it passes is
fitted to all rows. The referee is the exact SVM where that is cheap, and otherwise a machine four
times as large. If no size can pass for about half of libSVM's work, the fit ends exactly.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from condvm.arrays import Array
from condvm.reference.qp import Status
from condvm.solvers.primal.descent import Sample
from condvm.solvers.primal.evidence import Evidence
from condvm.solvers.primal.losses import Hinge, Loss, NoisyTube
from condvm.solvers.primal.referees import (
    SMALL_GAIN,
    ExactReferee,
    ExactSolver,
    passed_by_larger,
    with_pockets,
)
from condvm.solvers.primal.rounds import Rounds, kernel_cost
from condvm.solvers.primal.search import FASTEST_DECAY, FIRST_VECTORS, Search, Trial
from condvm.solvers.progress import OutOfTime, Progress
from condvm.solvers.targets import Fit, Targets
from condvm.solvers.voting import published

#: One row in this many is held out, and at most this many rows in all.
HELD_OUT, MOST_HELD_OUT = 8, 20_000
#: Work that any fit of `PATIENT_ROWS` rows may do, under a second. Smaller fits get far less.
LEAST_WORK, PATIENT_ROWS = 7e10, 3500
#: Beyond a kernel value, this is about a third of libSVM's work for each row and support vector.
PEER_WORK, SMALL_ROWS = 1000, 10_000
#: An exact referee is given up at this many times its expected work.
PATIENCE = 4


def primal_loss(targets: Targets) -> Loss:
    """The SVM's loss, with its corners smoothed over the width of one margin."""
    shared = targets.y, targets.bound, targets.n_classes, targets.scale
    return Hinge(*shared) if targets.n_classes else NoisyTube(*shared, targets.epsilon)


def hold_out(targets: Targets) -> tuple[Array, Array]:
    """Choose the rows to judge on, and the rows to train on."""
    # Distinct rows stand class by class, so even strides take the same share of each.
    n = len(targets)
    judged = np.arange(HELD_OUT - 1, n, max(HELD_OUT, n // MOST_HELD_OUT))
    labels = targets.y if targets.n_classes else np.zeros(n, int)
    trained, y, bound = np.ones(n, bool), labels[judged], targets.bound[judged]
    for label in np.flatnonzero(np.bincount(y) > 1):
        # A heavy row stands for many equal ones, which new rows would meet again. So it stays in.
        trained[judged[(y == label) & (bound <= 2 * np.median(bound[y == label]))]] = False
    return judged, np.flatnonzero(trained)


class Condenser:
    """One fit: its rounds, its held-out rows, and the limits on its vectors and its work."""

    def __init__(
        self,
        data: Sample,
        targets: Targets,
        solve: ExactSolver,
        rng: np.random.Generator,
        budget: float,
        score_tol: float | None,
        record: Callable[[Trial], object],
    ) -> None:
        self.data, self.targets, self.budget = data, targets, budget
        y, bound, n_classes = targets.y, targets.bound, targets.n_classes
        judged, trained = hold_out(targets)
        share = bound[judged] * (len(y) / len(judged) / bound.sum())
        variance = 1.0 if n_classes else float(np.cov(y, aweights=bound, ddof=0)) or 1.0
        evidence = Evidence(data.rows[judged], share, y[judged], n_classes, variance, score_tol)
        self.search = Search(Rounds(data.subset(trained), rng), evidence, record=record)
        self.exact = ExactReferee(data, targets, trained, solve, self.search)
        self.least_work = LEAST_WORK * max(min(len(y) / PATIENT_ROWS, 1.0) ** 4, 0.05)

    def limits(self, support: float) -> tuple[float, float, bool]:
        """The most vectors and work that condensing is worth, and whether the budget forces it."""
        n = len(self.data)
        # Under a budget that the exact SVM would break, there is nothing else to end with.
        if self.budget < support:
            return self.budget, np.inf, True
        peer = n * support * (kernel_cost(self.data.rows.source) + PEER_WORK)
        # Small sets are soon done either way, so there size counts for more than speed.
        work = max(self.least_work, peer * (3 if n < SMALL_ROWS else 1))
        return 0.45 * support, work * (8 if self.search.evidence.score_tol else 1), False

    def choose_referee(self, exact_work: float) -> Trial | bool:
        """Return a machine that a larger one passes; or else whether the exact SVM should judge."""
        search, rounds = self.search, self.search.rounds
        if exact_work < self.least_work:
            return True
        # Pairs of classes are free of one another in the exact SVM, and in no size of ours.
        free = self.targets.n_classes > 2 and exact_work < 20 * self.least_work
        if (best := passed_by_larger(search)) and not free:
            return best
        rounds.enlarge_samples()  # A larger referee is only as good as its sample.
        return bool(best) or exact_work < rounds.work + rounds.cost(2 * search.size)

    def find(self) -> Trial | None:
        """The smallest machine that passes, or None if there is none within the limits."""
        search, gain = self.search, np.inf
        while not search.referee:
            support = self.exact.support()
            exact_work, (most, work, forced) = self.exact.work(support), self.limits(support)
            sizes = search.next_sizes(most, work)
            if not forced and np.inf > gain > SMALL_GAIN * FASTEST_DECAY ** len(sizes):
                return None
            if gain < SMALL_GAIN:
                search.sharpen_loss()
            choice = gain < SMALL_GAIN and self.choose_referee(exact_work)
            if isinstance(choice, Trial):
                return with_pockets(search, choice, self.budget)
            if not (sizes or forced):
                self.exact.call()
            elif choice:
                self.exact.call(PATIENCE * max(exact_work, self.least_work))
            elif sizes:
                gain = search.gain(search.trials[-1], search.run(sizes[0]))[0]
            else:
                return None
        most, work, forced = self.limits(self.exact.support())
        best, thorough = search.grow(most, work, forced), search.evidence.score_tol
        return best and search.refine(best, most, work if thorough else self.least_work / 2)

    def fit(self) -> Fit:
        """Condense, or else solve exactly, within the `budget` of vectors."""
        rounds, data, targets, budget = self.search.rounds, self.data, self.targets, self.budget
        # The first round ignores the time limit, so that there is always a machine to return.
        rounds.data = replace(rounds.data, progress=Progress())
        self.search.run(int(min(FIRST_VECTORS, budget)))
        rounds.use(replace(rounds.data, progress=data.progress))
        try:
            best = self.find()
            if best is None and self.exact.support() <= budget:
                exact = self.exact.solve_on(np.arange(len(data)), self.exact.fit)
                if exact.status == "max_time" and self.is_worse(exact):
                    raise OutOfTime
                if len(exact.machine) <= budget:
                    return exact
                rounds.resize(int(budget))
            status: Status = "converged" if best else "max_vectors"
            machine = rounds.finish(data, best.machine if best else rounds.machine, not best)
        except OutOfTime:
            status, machine = "max_time", rounds.machine
        outputs = replace(data, progress=Progress()).outputs(machine)
        if targets.n_classes:
            margin = data.loss.margin(outputs)
        else:
            margin = targets.margin(targets.errors(outputs))
        return Fit(published(machine, targets.n_classes), status, rounds.count, margin)

    def is_worse(self, exact: Fit) -> bool:
        """Whether an unfinished exact SVM errs more than the last round's machine."""
        evidence, last = self.search.evidence, self.search.trials[-1]
        return evidence.error(evidence.read(exact.machine)) > evidence.error(last.reading)
