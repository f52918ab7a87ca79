"""Class probabilities from a machine's outputs.

Each pair's output becomes log odds by Platt scaling, fitted on rows that the machine had not seen.
The rule of Price and others then couples the pairs.

References
----------
Platt, "Probabilistic Outputs for Support Vector Machines and Comparisons to Regularized Likelihood
Methods". Price, Knerr, Personnaz and Dreyfus, "Pairwise Neural Network Classifiers with
Probabilistic Outputs".
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import comb
from typing import NamedTuple, Self

import numpy as np

from condvm.arrays import Array
from condvm.machine import Machine
from condvm.parallel import row_blocks
from condvm.solvers.blocks.prediction import decision
from condvm.solvers.examples import Examples
from condvm.solvers.targets import Fit
from condvm.solvers.voting import by_class, pair_outputs, pairs_of

#: Each fold holds out one row in this many. Folds go on until `ENOUGH_ROWS` have been held out.
FOLDS, ENOUGH_ROWS = 4, 1000
#: Two numbers for each pair need no more rows than this.
MOST_ROWS = 8000
#: A slope stays above this, so that the probability always rises with the output.
LEAST_SLOPE = 1e-3
#: Outputs that vary by less are constant but for rounding.
LEAST_SPREAD = 1e-9


def couple(log_odds: Array, n_classes: int) -> Array:
    """Class probabilities from the log odds of each pair's second class."""
    odds = np.exp(log_odds.clip(-300, 300))
    probability = 1 / (1 + by_class(odds, 1 / odds, n_classes))
    return probability / probability.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Calibration:
    """The log odds of each pair's second class are ``slope * output + intercept``."""

    slope: Array
    intercept: Array

    def probabilities(self, outputs: Array, n_classes: int) -> Array:
        """Turn a machine's outputs into probabilities of shape (rows, classes)."""
        blocks = (outputs[rows] for rows in row_blocks(len(outputs), len(self.slope), least=16))
        odds = (self.slope * pair_outputs(block, n_classes) + self.intercept for block in blocks)
        return np.concatenate([couple(block, n_classes) for block in odds])


class Scores(NamedTuple):
    """An entry for each row in each pair of its class. `side` is 1 for a pair's second class."""

    pair: Array
    side: Array
    output: Array
    weight: Array

    @classmethod
    def of(cls, machine: Machine, examples: Examples, n_classes: int) -> Self:
        pairs, signs = pairs_of(n_classes)
        outputs = [
            pair_outputs(decision(machine, examples.X[rows]), n_classes, own)
            for label, own in enumerate(pairs)
            if len(rows := np.flatnonzero(examples.y == label))
        ]
        order = np.argsort(examples.y, kind="stable")
        y, weight = examples.y[order], examples.weight[order]
        side = (signs[y] > 0).astype(int).ravel()
        output = np.concatenate(outputs).ravel()
        return cls(pairs[y].ravel(), side, output, weight.repeat(n_classes - 1))

    def moments(self, n_pairs: int) -> tuple[Array, Array]:
        """The mean and the standard deviation of each pair's outputs."""
        share = self.weight / np.bincount(self.pair, self.weight)[self.pair]
        mean = np.bincount(self.pair, share * self.output, n_pairs)
        variance = np.bincount(self.pair, share * (self.output - mean[self.pair]) ** 2, n_pairs)
        return mean, np.sqrt(variance).clip(min=LEAST_SPREAD)


def logistic_fit(
    group: Array, z: Array, base: Array, target: Array, weight: Array, prior: Array, ridge: float
) -> Array:
    """For each group, the ``(a, b)`` of least log loss for the log odds ``a z + b + base``.

    `prior` has the shape (2, groups), and ``ridge * |(a, b) - prior|² / 2`` is added to the loss.
    """

    def sums(values: Array) -> Array:
        return np.bincount(group, weight * values, prior.shape[1])

    def loss(ab: Array) -> Array:
        odds = ab[0, group] * z + ab[1, group] + base
        return sums(np.logaddexp(0, odds) - target * odds) + ridge * ((ab - prior) ** 2).sum(0) / 2

    ab, now, length = prior, loss(prior), np.ones(prior.shape[1])
    for _ in range(60):  # Newton's method; a group whose step fails tries half of it next.
        p = (1 + np.tanh((ab[0, group] * z + ab[1, group] + base) / 2)) / 2
        grad = np.array([sums((p - target) * z), sums(p - target)]) + ridge * (ab - prior)
        zz, z1, ones = (sums(p * (1 - p) * term) for term in (z * z, z, 1.0))
        hessian = np.array([[zz + ridge, z1], [z1, ones + ridge]])
        step = np.linalg.solve(hessian.T, grad.T[..., None])[..., 0].T
        # A slope that would fall below its floor stops there, and the intercept makes up for it.
        step[0] = np.minimum(step[0], ab[0] - LEAST_SLOPE)
        step[1] = (grad[1] - z1 * step[0]) / (ones + ridge)
        if np.abs(step).max() < 1e-4:
            break
        then = loss(ab - length * step)
        better = then <= now
        ab, now = np.where(better, ab - length * step, ab), np.minimum(then, now)
        length = np.where(better, 1.0, length / 2)
    return ab


def held_out_scores(
    machine: Machine,
    examples: Examples,
    n_classes: int,
    train: Callable[[Examples], Fit],
    rng: np.random.Generator,
) -> Scores:
    """The outputs that `machine` would give on unseen rows, as told by machines that lack a fold.

    Outputs on a machine's own rows are pinned to the margin, and overconfident. They serve only
    where the rows are too few to spare any, or the time is up.
    """

    def drawn(some: Examples) -> Examples:
        return some.drawn(some.merit(np.zeros(len(some))), MOST_ROWS, rng)[1]

    parts, n_pairs, counts = [], comb(n_classes, 2), np.bincount(examples.y)
    # Distinct rows stand class by class, so even strides take the same share of each.
    fold_of = np.where(counts[examples.y] > 1, np.arange(len(examples)) % FOLDS, -1)
    # Equal rows with different labels share a fold, or each would be scored by its opposite.
    _, first, twin = np.unique(examples.keys(), return_index=True, return_inverse=True)
    fold_of = fold_of[first[twin]]
    for fold in range(FOLDS if np.count_nonzero(fold_of >= 0) >= 10 * FOLDS else 0):
        if fold * len(examples) >= FOLDS * ENOUGH_ROWS:
            break
        held, rest = (examples[np.flatnonzero((fold_of == fold) == b)] for b in (True, False))
        if not len(held) or len(np.unique(rest.y)) < np.count_nonzero(counts):
            continue
        fit = train(replace(rest, weight=rest.weight * examples.weight.sum() / rest.weight.sum()))
        if fit.status == "max_time":
            break
        # Where a class is never predicted, outputs vary by a tiny amount that differs from fit to
        # fit. Rows that both machines have seen tell how the scale of one maps to the other's.
        seen, scores = drawn(rest), Scores.of(fit.machine, drawn(held), n_classes)
        (mean, spread), (full_mean, full_spread) = (
            Scores.of(one, seen, n_classes).moments(n_pairs) for one in (fit.machine, machine)
        )
        output = (scores.output - mean[scores.pair]) * (full_spread / spread)[scores.pair]
        parts.append(scores._replace(output=output + full_mean[scores.pair]))
    if not parts:
        return Scores.of(machine, drawn(examples), n_classes)
    return Scores(*map(np.concatenate, zip(*parts, strict=True)))


def calibrate(scores: Scores, totals: Array) -> Calibration:
    """Fit Platt's sigmoids, for classes whose weights in the whole data are `totals`."""
    n_classes = len(totals)
    classes = np.column_stack(np.triu_indices(n_classes, 1))
    (pair, side, output, weight), n_pairs = scores, len(classes)
    mean, spread = scores.moments(n_pairs)
    z, label = (output - mean[pair]) / spread[pair], classes[pair, side]
    # Give each class its share of the whole data, and the mean row a weight of at least 1.
    share = (totals / totals.sum()).clip(min=1e-100)
    total = max(len(weight), weight.sum())
    weight = weight * share[label] * total / np.bincount(label, weight)[label]
    base = np.log(share[classes[:, 1]] / share[classes[:, 0]])
    # Platt's targets: each class gives up about one row, so that no sample proves certainty.
    doubt = 1 / (np.bincount(label, weight)[label] + 2 * (n_classes - 1))
    data = z, base[pair], np.abs(side - doubt), weight
    # A pair with few rows stays near the fit of all pairs together.
    pooled = logistic_fit(0 * pair, *data, prior=np.array([[1.0], [0.0]]), ridge=1e-3)
    a, b = logistic_fit(pair, *data, prior=pooled.repeat(n_pairs, axis=1), ridge=0.3)
    slope = np.where((totals[classes] > 0).all(axis=1) & (spread > LEAST_SPREAD), a / spread, 0.0)
    return Calibration(slope, base + b - slope * mean)
