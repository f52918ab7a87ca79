"""Compare a machine with a referee on rows that neither was trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from condvm.arrays import Array, is_sparse
from condvm.machine import Machine
from condvm.solvers.blocks.prediction import decision
from condvm.solvers.primal.losses import softmax
from condvm.solvers.promise import ALLOWED_AUC, allowed_excess
from condvm.solvers.training import TrainingRows
from condvm.solvers.voting import is_per_class, pairs_of

#: The rounding error allowed in a reading, in margins or in standard deviations of the targets.
ROUNDING = 2e-3
#: Margins within this of zero count as part of a mistake, which steadies the count.
RAMP = 0.5
#: Outputs over one of these are tried as log odds.
TEMPERATURES = np.geomspace(0.1, 3.2, 11)


def class_margins(outputs: Array, n_classes: int) -> Array:
    """By how much each class leads its strongest rival, of shape (rows, classes)."""
    if n_classes == 2:
        return np.hstack([-outputs, outputs])
    if is_per_class(outputs.shape[1], n_classes):
        second, best = np.partition(outputs, -2, axis=1)[:, -2:].T[:, :, None]
        return outputs - np.where(outputs == best, second, best)
    outputs, (pairs, signs) = np.ascontiguousarray(outputs.T), pairs_of(n_classes)
    margins = np.array([(signs[c, :, None] * outputs[pairs[c]]).min(0) for c in range(n_classes)])
    # Where the pairs go round in a circle no class wins them all, yet one is predicted.
    return (margins - np.partition(margins, -2, axis=0)[-2:].mean(axis=0)).T


def read(machine: Machine, rows: TrainingRows, n_classes: int, scale: float = 1.0) -> Array:
    """The `class_margins` of a published machine on `rows`, or its outputs in regression.

    They are exact to a small share of `scale`.
    """
    step, parts, coef = 2**22 // len(machine.offset) + 1, [], machine.coef
    if not is_sparse(coef):
        rows.promote_to_float64(machine.vectors, coef, ROUNDING * scale)
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        if is_sparse(coef):
            outputs = decision(machine, rows.take(part))
        else:
            outputs = rows.points[part].expand(machine.vectors, coef) + machine.offset
        parts.append(class_margins(outputs, n_classes) if n_classes else outputs)
    return np.concatenate(parts)


def odds(margins: Array, temperature: float) -> Array:
    """The probability of each class, were `margins` over `temperature` log odds."""
    return softmax(np.minimum(margins, 0) / temperature)


def fitted_temperature(margins: Array, y: Array, weight: Array) -> float:
    """The temperature of least log loss."""
    few = slice(None, None, margins.size // 2**14 + 1)
    margins, own, weight = margins[few], (np.arange(len(y[few])), y[few]), weight[few]
    scales = TEMPERATURES * min(1.0, float(np.abs(margins.max(axis=1)).mean()) or 1.0)
    return min(scales, key=lambda t: -weight @ np.log(odds(margins, t)[own] + 1e-3))


def typical_lead(margins: Array) -> float:
    """The lower quartile of the winner's lead: the scale of the margins that matter."""
    leads = np.abs(margins[:: len(margins) // 2048 + 1].max(axis=1))
    return float(np.partition(leads, len(leads) // 4)[len(leads) // 4]) or 1.0


def soft_mistakes(margins: Array, like: Array | None = None) -> Array:
    """For each class, how wrong the machine is if that is the right one.

    The margins are first brought to the scale of those `like` them, since a machine gets no
    better by doubling its outputs.
    """
    like = margins if like is None else like
    ramp = RAMP * min(1.0, typical_lead(like)) * typical_lead(margins) / typical_lead(like)
    t = (0.5 - margins / (2 * ramp)).clip(0, 1)
    return t * t * (3 - 2 * t)


def auc(scores: Array, positive: Array, negative: Array) -> float:
    """The area under the ROC curve, where each row has a weight as either kind."""
    order = np.argsort(scores)
    below = np.cumsum(negative[order]) - negative[order] / 2
    return float(positive[order] @ below / (positive.sum() * negative.sum() + 1e-300))


@dataclass(frozen=True)
class Evidence:
    """Held-out `rows`; their `share` of all rows, which sums to 1; and their targets, if known.

    Attributes
    ----------
    variance : that of the targets, in regression
    score_tol : the score that may be given up; by default, what the accuracy promise allows
    """

    rows: TrainingRows
    share: Array
    y: Array | None
    n_classes: int
    variance: float = 1.0
    score_tol: float | None = None

    def read(self, machine: Machine) -> Array:
        return read(machine, self.rows, self.n_classes, self.variance**0.5)

    def losses(self, reading: Array, like: Array | None = None) -> Array:
        """Each row's soft mistake, or its squared error over the variance."""
        if self.n_classes:
            return soft_mistakes(reading, like)[np.arange(len(reading)), self.y]
        return (self.y - reading[:, 0]) ** 2 / self.variance

    def error(self, reading: Array) -> float:
        """The error rate, or 1 - R²."""
        if self.n_classes:
            return float(self.share @ (reading.argmax(axis=1) != self.y))
        return float(self.share @ self.losses(reading))

    def allowance(self, error: float) -> float:
        """What may be added to a referee's `error`."""
        return max(self.score_tol or allowed_excess(error, bool(self.n_classes)), 1e-12)

    @property
    def allowed_auc(self) -> float:
        """What may be taken from a referee's area under the ROC curve."""
        return max(ALLOWED_AUC, self.score_tol or 0.0)

    def referee(self, reading: Array) -> "Referee":
        return Referee(self, reading, self.allowance(self.error(reading)))


@dataclass(frozen=True)
class Referee:
    """A machine's `reading` of the evidence, by which others are judged."""

    evidence: Evidence
    reading: Array
    allowance: float

    @cached_property
    def probabilities(self) -> Array:
        """Those of each class on each row, as the referee sees them."""
        y, share = self.evidence.y, self.evidence.share
        assert y is not None
        return odds(self.reading, fitted_temperature(self.reading, y, share))

    def disagreement(self, reading: Array) -> float:
        """The error that `reading` would add if the referee were right. It needs no labels."""
        evidence = self.evidence
        if not evidence.n_classes:
            return float(evidence.share @ (reading - self.reading)[:, 0] ** 2 / evidence.variance)
        added = soft_mistakes(reading, self.reading) - soft_mistakes(self.reading)
        return float(evidence.share @ (self.probabilities * added).sum(axis=1))

    def measured(self, reading: Array) -> tuple[float, float]:
        """The error that `reading` adds on the labels, and the standard error of that."""
        share, losses = self.evidence.share, self.evidence.losses
        added = share * (losses(reading, self.reading) - losses(self.reading))
        return float(added.sum()), float(np.std(added) * np.sqrt(len(added)))

    def excess(self, reading: Array) -> float:
        """The expected error that `reading` adds, in allowances.

        The disagreement is steady, but takes the referee's own noise for signal; the measurement
        is unbiased, but noisy. Each is weighted by the inverse of its variance.
        """
        expected = self.disagreement(reading)
        if self.evidence.y is None:
            return expected / self.allowance
        measured, noise = self.measured(reading)
        # A referee whose own boundary is misplaced can make the disagreement far too small.
        doubt = max(expected, self.allowance / 2, noise) ** 2
        trust = doubt / (doubt + noise**2)
        return (trust * measured + (1 - trust) * expected) / self.allowance

    def lost_auc(self, reading: Array) -> float:
        """The mean fall in each class's AUC against the rest, in units of what is allowed."""
        y, share, n_classes = self.evidence.y, self.evidence.share, self.evidence.n_classes
        if y is None or not n_classes:
            return 0.0

        def fall(c: int) -> float:
            sides = share * (y == c), share * (y != c)
            return auc(self.reading[:, c], *sides) - auc(reading[:, c], *sides)

        classes = [1] if n_classes == 2 else range(n_classes)
        return float(np.mean([fall(c) for c in classes])) / self.evidence.allowed_auc
