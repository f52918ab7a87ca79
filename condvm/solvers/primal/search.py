"""The search for the smallest machine that a referee passes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from condvm.arrays import Array, Rows
from condvm.machine import Machine
from condvm.solvers.primal.evidence import Evidence, Referee
from condvm.solvers.primal.rounds import Rounds
from condvm.solvers.voting import published

FIRST_VECTORS = 8
#: A machine passes if it is expected to use no more than this share of the allowance.
PASS = 0.6
#: A doubling seldom divides the excess error by more than this.
FASTEST_DECAY = 3.0
#: Each pruning keeps this share of the vectors.
PRUNING = 0.7
#: Held-out rows in one allowance, below which they cannot show a small excess.
THIN_EVIDENCE = 1.5
#: The loss is made this many times less smooth, if that gains this many allowances.
SHARPER, WORTH_SHARPENING = 5.0, 0.15


class Trial(NamedTuple):
    """A round's machine, and its reading of the held-out rows."""

    machine: Machine
    reading: Array


@dataclass
class Search:
    """Runs `rounds`, and keeps each one's machine as a trial.

    Attributes
    ----------
    lost : returns a point for each group of rows that a machine has lost, or None
    record : is called with each trial
    sharpenings : how often the loss may yet be made less smooth
    """

    rounds: Rounds
    evidence: Evidence
    referee: Referee | None = None
    lost: Callable[[Machine], Rows | None] = lambda _: None
    record: Callable[[Trial], object] = lambda _: None
    trials: list[Trial] = field(default_factory=list)
    seeds: Rows | None = None
    size: int = 0
    sharpenings: int = 2

    def run(self, size: int) -> Trial:
        """Run a round that ends with `size` vectors."""
        machine, self.seeds, self.size = self.rounds.resize(size, self.seeds), None, size
        trial = self.tried(machine)
        self.rounds.data.progress.report(f"{len(machine):,} vectors")
        self.trials.append(trial)
        self.record(trial)
        return trial

    def tried(self, machine: Machine) -> Trial:
        return Trial(machine, self.evidence.read(published(machine, self.evidence.n_classes)))

    def gain(self, smaller: Trial, larger: Trial) -> tuple[float, float]:
        """What `larger` gains on the held-out rows, and its standard error, in allowances."""
        referee = self.evidence.referee(larger.reading)
        gain, noise = referee.measured(smaller.reading)
        return gain / referee.allowance, noise / referee.allowance

    def sharpen_loss(self) -> None:
        """Keep nearer to the SVM's own loss from now on, if smoothing it does harm.

        Mostly it helps, since a corner lets single rows steer a small machine. But where C is
        small, the penalty holds the machine far from the data, and the loss decides where.
        """
        rounds = self.rounds
        while self.sharpenings:
            rounds.smoothing /= SHARPER
            sharp = self.tried(rounds.solved(self.trials[-1].machine))
            gain, noise = self.gain(self.trials[-1], sharp)
            if gain > max(WORTH_SHARPENING, noise / 2):
                earlier = [self.tried(rounds.solved(trial.machine)) for trial in self.trials[-3:-1]]
                self.trials, self.sharpenings = [*earlier, sharp], self.sharpenings - 1
            else:
                rounds.smoothing, self.sharpenings = rounds.smoothing * SHARPER, 0
            rounds.machine = self.trials[-1].machine

    def next_sizes(self, most: float, work: float) -> list[int]:
        """The doublings that are left, within `most` vectors and `work` in all."""
        sizes, size, work = [], self.size, work - self.rounds.work
        # A round that found too few new vectors has spanned every violator.
        spanned = len(self.rounds.machine) < self.size // 2 and len(self.trials) > 2
        while size < int(most) and not spanned:
            size = int(min(max(2 * size, FIRST_VECTORS), most))
            if (work := work - self.rounds.cost(size)) < 0:
                break
            sizes.append(size)
        return sizes

    def published(self, trial: Trial) -> Machine:
        return published(trial.machine, self.evidence.n_classes)

    def passes(self, trial: Trial, share: float = PASS) -> bool:
        assert self.referee is not None
        if max(self.referee.excess(trial.reading), self.referee.lost_auc(trial.reading)) > share:
            return False
        self.seeds = self.lost(self.published(trial))
        return self.seeds is None

    def smallest(self, trials: list[Trial]) -> Trial | None:
        """The smallest of `trials` that passes, with all larger ones: one alone may be lucky."""
        best = None
        for trial in reversed(trials):
            if not self.passes(trial):
                break
            best = trial
        return best

    def grow(self, most: float, work: float, hopeful: bool = False) -> Trial | None:
        """Double until a machine passes. Unless `hopeful`, give up once none can in time."""
        assert self.referee is not None
        while not (best := self.smallest(self.trials)):
            sizes = self.next_sizes(most, work)
            # The first few vectors tell little: with few features the excess falls far faster.
            excess = self.referee.excess(self.trials[-1].reading) if self.size >= 32 else 0.0
            if not sizes or (not hopeful and excess > PASS * FASTEST_DECAY ** len(sizes)):
                # With no larger size to come, the last may use all of the allowance.
                return next((last for last in self.trials[-1:] if self.passes(last, 1.0)), None)
            self.run(sizes[0])
        return best

    def refine(self, best: Trial, most: float, work: float) -> Trial:
        """Drop vectors from `best` and move the rest, while it passes and `work` allows.

        Where an allowance is only a held-out row or two, a pass may be luck. Then the size is
        doubled instead, if that stays well within `most`.
        """
        assert self.referee is not None
        rows = self.referee.allowance / self.evidence.share.mean()
        if rows < THIN_EVIDENCE and 0 < 2 * len(best.machine) <= max(most / 2, min(most, 64)):
            larger = [trial for trial in self.trials if len(trial.machine) > len(best.machine)]
            trial = larger[0] if larger else self.run(2 * len(best.machine))
            return trial if larger or self.lost(self.published(trial)) is None else best
        while rows >= 2 * THIN_EVIDENCE and len(best.machine) > 2:
            size = int(np.floor(PRUNING * len(best.machine)))
            if self.rounds.work + self.rounds.cost(size) > work:
                break
            self.rounds.machine, self.seeds = best.machine, None
            if not self.passes(trial := self.run(size)):
                break
            best = trial
        return best
