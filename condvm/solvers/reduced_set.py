"""The reduced-set method: imitate a fitted machine, the teacher, with fewer vectors.

It runs the default solver's rounds and search. The teacher gives the targets, and is the referee.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from condvm.arrays import Array, Rows, dense, is_sparse, stack
from condvm.machine import Machine
from condvm.solvers.blocks.prediction import decision
from condvm.solvers.primal.descent import Sample
from condvm.solvers.primal.evidence import Evidence, Referee, auc, odds, read, soft_mistakes
from condvm.solvers.primal.losses import Loss, SoftLabels, Tube
from condvm.solvers.primal.rounds import Rounds, kernel_cost
from condvm.solvers.primal.search import Search
from condvm.solvers.progress import Progress
from condvm.solvers.training import TrainingRows
from condvm.solvers.voting import published, vector_classes

#: The kernels that are positive definite, beside the linear one, as the primal needs.
DEFINITE = ("rbf", "poly", "laplacian")
#: Real rows that are used, at most; and rows in all, at least, with made-up ones if need be.
MOST_ROWS, LEAST_ROWS = 24_000, 6000
#: How far a made-up row typically lies along the line from one known row to another.
NEAR, FAR = 0.3, 1.0
#: A margin over this is taken for log odds. Real SVMs have from 0.1, if separable, to 0.7.
TEMPERATURE = 0.4
#: The teacher's ``½|w|²`` weighs as much as an error of this share of its outputs' scale.
PENALTY = 0.03
#: The work that the search may do: some ten seconds, and a few times that of training the teacher.
LEAST_WORK, TRAININGS = 9e11, 6
#: A one-class machine is copied as closely as a regression whose 1 - R² is this.
ONE_CLASS_ERROR = 0.005


def made_up(rows: Rows, count: int, spread: float, rng: np.random.Generator) -> Rows:
    """Points on the lines between pairs of `rows`, on either side of the first."""
    first, second = (rows[rng.integers(rows.shape[0], size=count)] for _ in range(2))
    return first + sparse.diags_array(rng.normal(0, spread, count)) @ (second - first)


@dataclass(frozen=True)
class Teacher(Referee):
    """A referee that may have trained on the labels, which then flatter it.

    `predicted` is the share of the rows that it gives to each class, and `support` the share that
    are support vectors of that class.
    """

    temperature: float
    predicted: Array
    support: Array

    @cached_property
    def probabilities(self) -> Array:
        return odds(self.reading, self.temperature)

    def excess(self, reading: Array) -> float:
        return min(super().excess(reading), self.disagreement(reading) / self.allowance)

    def lost_auc(self, reading: Array) -> float:
        """How badly `reading` picks out the rows that the teacher ranks highest for each class.

        The rows of a class that are support vectors may lie anywhere in the ranking. The more of
        them there are, the more its middle counts too.
        """

        def fall(c: int, part: float) -> float:
            top = self.reading[:, c] >= np.quantile(self.reading[:, c], 1 - part)
            return 0.0 if top.all() else 1 - auc(reading[:, c], 1.0 * top, 1.0 * ~top)

        sizes = np.maximum(self.predicted, self.support).clip(1e-9, 0.9)
        hidden = self.support / (self.predicted + self.support + 1e-9)
        classes = [int(sizes.argmin())] if len(sizes) == 2 else range(len(sizes))
        falls = [max(fall(c, sizes[c]), hidden[c] * fall(c, 0.5) / 2) for c in classes]
        return float(np.mean(falls or 0)) / self.evidence.allowed_auc


def teacher_error(reading: Array, n_classes: int, support: float, epsilon: float) -> float:
    """The teacher's error rate or 1 - R², guessed without labels; a low guess is the safe one.

    `support` is the share of its training rows that are support vectors.
    """
    if n_classes:
        return 2 * float(soft_mistakes(reading).min(axis=1).mean())
    # Normal noise that leaves this share of rows outside the tube has this variance.
    noise = (epsilon / ndtri(1 - np.clip(support, 1e-9, 0.9) / 2)) ** 2
    return max(noise / (noise + float(reading.var()) + 1e-300), 1e-4)


def imitation_loss(reading: Array, n_classes: int, squared_norm: float) -> Loss:
    """The loss of straying from the teacher's `reading`, weighted against a penalty of ½|w|²."""
    n, ones = len(reading), np.ones(len(reading))
    scale = float(reading[:, -1].std()) or 1.0
    if not n_classes:
        width = 4 * scale
        weight = squared_norm * width / (2 * n * (PENALTY * scale) ** 2)
        return Tube(reading[:, 0], ones * (weight or 1.0), 0, width)
    width = TEMPERATURE * min(1.0, float(np.abs(reading.max(axis=1)).mean()) or 1.0)
    p = odds(reading, width)
    bend = float((p * (1 - p)).sum()) / width**2 + 1e-9
    weight = squared_norm / max(n_classes / 2, 1) / (bend * (PENALTY * min(scale, 1.0)) ** 2)
    return SoftLabels(p if n_classes > 2 else p[:, 1:], ones * (weight or 1.0), n_classes, width)


class Lesson:
    """The rows on which a `teacher` is imitated, and its `reading` of them.

    First come `n_real` real rows, whose `labels` may be known; then the teacher's vectors, which
    mark its boundary; then made-up rows, which fill the gaps.
    """

    def __init__(
        self,
        teacher: Machine,
        n_classes: int,
        n_rows: int,
        X: Rows | None,
        y: Array | None,
        rng: np.random.Generator,
    ) -> None:
        own = teacher.vectors
        X = own[:0] if X is None else X
        real = rng.permutation(X.shape[0])[:MOST_ROWS]
        known = stack([sparse.csr_array(X[real]) if is_sparse(own) else dense(X[real]), own])
        count = max(LEAST_ROWS - known.shape[0], (3 * len(teacher) - len(real)) // 2, 1000)
        # A polynomial that agrees along the boundary can still change sign far from it.
        self.is_global = teacher.kernel.name == "poly" and not len(real)
        together = stack([known, made_up(known, count, FAR if self.is_global else NEAR, rng)])
        rows = TrainingRows.of(teacher.kernel, together, may_shift=True)
        at_own, moved = decision(teacher, own), rows.unshifted(teacher, reverse=True)
        self.teacher, self.n_rows, self.n_real = teacher, n_rows, len(real)
        self.labels = None if y is None else y[real]
        self.reading = read(moved, rows, n_classes, float(at_own.std()))
        squared_norm = float((teacher.coef * (at_own - teacher.offset)).sum())
        self.data = Sample(rows, imitation_loss(self.reading, n_classes, squared_norm), Progress())
        # Real rows are held out if they are enough, and otherwise some of each kind.
        self.has_real_evidence = len(real) >= np.clip(n_rows, 200, 1000)
        among, stride = (len(real), 3) if self.has_real_evidence else (len(rows), 4)
        self.judged = np.arange(0, among, stride)

    def referee(self, error: float | None, epsilon: float, score_tol: float | None) -> Teacher:
        """The teacher as a referee. Its own `error`, if not given, is measured or guessed."""
        teacher, judged, n_classes = self.teacher, self.judged, self.data.loss.n_classes
        support, real = min(len(teacher) / self.n_rows, 1.0), self.has_real_evidence
        reading = self.reading[judged]
        # A classifier's vectors stand only for the rows inside its margin.
        partial = bool(n_classes) and not real
        covered = max(support, 0.05) if partial and not self.is_global else 1.0
        y = self.labels[judged] if self.labels is not None and real else None
        share = np.full(len(judged), covered / len(judged))
        variance = (reading if y is None else y).var() or 1.0
        evidence = Evidence(self.data.rows[judged], share, y, n_classes, variance, score_tol)
        caution = 1.0
        if error is None and y is not None:
            error = evidence.error(reading)
        elif error is None:
            seen = slice(self.n_real) if real else slice(self.n_real, self.n_real + len(teacher))
            error = teacher_error(self.reading[seen], n_classes, support, epsilon)
            error *= support if partial else 1
            # A regressor that explains little may be underfitted. Its residuals then follow what
            # a copy leaves out, so the copy loses more than the squared difference shows.
            caution = 1.0 if n_classes else max(1 - error, 0.1)
        shares = np.zeros((2, n_classes))
        if n_classes:
            shares[0] = np.bincount(reading.argmax(axis=1), minlength=n_classes) / len(judged)
            shares[1] = np.bincount(vector_classes(teacher, n_classes), minlength=n_classes)
            shares[1] /= max(self.n_rows, len(teacher)) * covered
        allowance = caution * evidence.allowance(error)
        return Teacher(evidence, reading, allowance, self.data.loss.width, *shares)


def reduce_set(
    teacher: Machine,
    n_classes: int,
    n_rows: int,
    rng: np.random.Generator,
    X: Rows | None = None,
    y: Array | None = None,
    max_vectors: int | None = None,
    score_tol: float | None = None,
    one_class: bool = False,
    epsilon: float = 0.0,
) -> Machine:
    """Return the smallest machine found that does as well as `teacher`, or else `teacher` itself.

    Parameters
    ----------
    teacher : Machine
    n_classes : int
        0 for regression and for one class.
    n_rows : int
        The number of rows that the teacher was trained on.
    rng : Generator
    X : dense or CSR array of shape (n, d), optional
        Rows like those to be predicted. Without them the teacher's vectors stand in.
    y : array of shape (n,), optional
        Their class numbers or real targets.
    max_vectors : int, optional
    score_tol : float, optional
        The accuracy or R² that may be given up, in place of the promise's allowance.
    one_class : bool, default=False
    epsilon : float, default=0.0
        The half-width of a regressor's tube.

    Returns
    -------
    Machine
    """
    name, budget = teacher.kernel.name, max_vectors or np.inf
    if name == "linear" and len(teacher.offset) <= min(budget, len(teacher)):
        return teacher.collapsed()
    forced = budget < len(teacher)
    if forced and name not in (*DEFINITE, "linear"):
        raise ValueError(
            f"the exact SVM has {len(teacher):,} vectors, over max_vectors={max_vectors}; only the "
            "rbf, poly, laplacian and linear kernels can be held to a budget"
        )
    if not forced and (name not in DEFINITE or len(teacher) < 4):
        return teacher
    lesson = Lesson(teacher, n_classes, n_rows, X, y, rng)
    data, judged = lesson.data, lesson.judged
    referee = lesson.referee(ONE_CLASS_ERROR if one_class else None, epsilon, score_tol)
    rounds = Rounds(data.subset(np.setdiff1d(np.arange(len(data)), judged)), rng)
    search = Search(rounds, referee.evidence, referee)
    training = len(teacher) * min(n_rows, len(data)) * kernel_cost(teacher.vectors)
    most = budget if forced else len(teacher) / 2
    work = np.inf if forced else LEAST_WORK + TRAININGS * training
    if best := search.grow(most, work, forced):
        best = search.refine(best, most, work if score_tol else min(work, 2 * rounds.work))
    elif not forced:
        return teacher
    student = rounds.finish(data, best.machine if best else rounds.machine, not best)
    if one_class and lesson.has_real_evidence:
        # The outputs are so flat inside the data that a small error would change the share flagged.
        flagged = np.mean(lesson.reading[: lesson.n_real] < 0)
        level = np.quantile(data.outputs(student)[: lesson.n_real], flagged)
        student = replace(student, offset=student.offset - level)
    return data.rows.unshifted(published(student, n_classes))
