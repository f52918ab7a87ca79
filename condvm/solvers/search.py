"""Choose C and γ: a wide grid on a few rows, then a pattern search on ever more of them.

All settings of a stage share its folds, so that their differences are less noisy than they are.
Each fit starts from the solution at the nearest setting.

References
----------
DeCoste and Wagstaff, "Alpha Seeding for Support Vector Machines".
Keerthi and Lin, "Asymptotic Behaviors of Support Vector Machines with Gaussian Kernel".
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from condvm.arrays import Array, Rows
from condvm.kernels import Kernel
from condvm.machine import Machine
from condvm.parallel import parallel_map, row_blocks
from condvm.solvers import voting
from condvm.solvers.blocks.prediction import estimate
from condvm.solvers.dual.exact import solve_exact, warm_starts
from condvm.solvers.examples import Examples
from condvm.solvers.progress import Progress
from condvm.solvers.promise import allowed_excess
from condvm.solvers.targets import Fit, Targets
from condvm.solvers.training import TrainingRows

#: The first stage trains on at least this many rows, and each later one on `GROWTH` times more.
FIRST_ROWS, GROWTH = 700, 3
#: The last stage takes folds until it has validated on this many rows, and the others on half.
VALIDATION_ROWS = 10_000
#: Every fold trains on this many rows of each class, if there are so many.
ROWS_PER_CLASS = 8
#: Exponents of 2, by which the first C and γ are multiplied: the grid, and the search's bounds.
GRID_C, GRID_GAMMA, MOST_C, MOST_GAMMA = (-2, 0, 2, 4, 6), (0, 2, -2, 4, -4, -6), 12, 14
#: Steps in those exponents. Good settings lie on a ridge, where a larger C makes up for a lower γ.
#: More rows favour a closer fit, so late stages try only the first four.
MOVES = ((0, 1), (-2, 1), (2, 0), (0, 2), (0, -1), (-2, 0), (2, -1))
#: Errors are counted by a sigmoid of the margin with this width, which is less noisy than a step.
SMOOTHING = 0.1
#: A move must gain this share of the promise's allowance: less is noise, or not worth the time.
LEAST_GAIN = 0.2
#: KKT violations of this share of the outputs' scale leave the ranking of settings as it is.
RTOL = 0.2

Point = tuple[int, int]


class Trial(NamedTuple):
    """A setting: factors of the first C and γ, its training rows, and its accuracy or R²."""

    C: float
    gamma: float
    rows: int
    score: float


def search(
    kernel: Kernel,
    X: Rows,
    targets: Targets,
    free: tuple[bool, bool],
    most_rows: int,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Trial, list[Trial]]:
    """Return the best trial, and all that ran to the end. `free` says which of C and γ may move."""
    best, trials, before = (0, 0), list[Trial](), np.inf
    for number, folds in enumerate(_stages(targets, most_rows, rng)):
        stage, start = Stage(kernel, X, targets, folds, progress), best
        if number == 0:
            best = _scan(stage, GRID_C if free[0] else (0,), GRID_GAMMA if free[1] else (0,))
        moves = MOVES if number < 2 else MOVES[:4]
        best = _climb(
            stage, best, [m for m in moves if (free[0] or not m[0]) and (free[1] or not m[1])]
        )
        chosen = stage.trial(best)
        trials += [stage.trial(p) for p, done in stage.losses.items() if len(done) == len(folds)]
        # If so many more rows changed neither the choice nor its loss, still more are unlikely to.
        is_settled = best == start and before - stage.loss(best) < stage.allowance(best)
        if progress.expired or (is_settled and 2 * chosen.rows >= VALIDATION_ROWS):
            break
        before = stage.loss(best)
    return chosen, trials


def _scan(stage: "Stage", Cs: tuple[int, ...], gammas: tuple[int, ...]) -> Point:
    """Return the best of a grid, raising C for each γ until the loss rises."""
    best = (0, 0)
    for gamma in gammas:
        for lower, C in zip((Cs[0], *Cs), Cs, strict=False):
            best = (C, gamma) if stage.beats((C, gamma), best) else best
            if stage.progress.expired or stage.loss((C, gamma), 1) > stage.loss((lower, gamma), 1):
                break
    return best


def _climb(stage: "Stage", best: Point, moves: list[Point]) -> Point:
    """Move from `best` until no move pays. One that did is tried again first."""
    failures = 0
    while failures < len(moves):
        rival = best[0] + moves[0][0], best[1] + moves[0][1]
        if abs(rival[0]) <= MOST_C and abs(rival[1]) <= MOST_GAMMA and stage.beats(rival, best):
            best, failures = rival, 0
        else:
            moves, failures = [*moves[1:], moves[0]], failures + 1
    return best


@dataclass
class Stage:
    """Cross-validates settings on `folds` of training and validation rows, as far as is needed."""

    kernel: Kernel
    X: Rows
    targets: Targets
    folds: list[tuple[Array, Array]]
    progress: Progress

    def __post_init__(self) -> None:
        #: For each fold, the smoothed loss and the plain one.
        self.losses: dict[Point, list[Array]] = {}
        self._solved: list[dict[Point, list[Array]]] = [{} for _ in self.folds]
        y, bound = self.targets.y, self.targets.bound
        self._train = [
            Examples(self.X[rows], y[rows], bound[rows]).distinct()[0] for rows, _ in self.folds
        ]
        self._unseen = [self.X[rows] for _, rows in self.folds]

    def trial(self, point: Point) -> Trial:
        self.loss(point)
        score = 1 - float(np.mean(self.losses[point], axis=0)[1])
        return Trial(2.0 ** point[0], 2.0 ** point[1], len(self.folds[0][0]), score)

    def loss(self, point: Point, n_folds: int | None = None) -> float:
        """The mean smoothed loss on the first `n_folds` folds, or on all."""
        losses = self.losses.setdefault(point, [])
        for fold in range(len(losses), n_folds or len(self.folds)):
            losses.append(self._validate(point, fold))
        return float(np.mean(losses[:n_folds], axis=0)[0])

    def allowance(self, point: Point) -> float:
        return allowed_excess(self.loss(point), bool(self.targets.n_classes))

    def beats(self, rival: Point, best: Point) -> bool:
        """Whether `rival` is clearly better; trailing by two standard errors drops it."""
        rows = 0
        for done, (_, validation) in enumerate(self.folds, 1):
            loss, rows = self.loss(best, done), rows + len(validation)
            # Near settings disagree on about a quarter as many rows as either gets wrong.
            if self.progress.expired or self.loss(rival, done) > loss + np.sqrt(loss / rows):
                return False
        return self.loss(best) - self.loss(rival) > LEAST_GAIN * self.allowance(best)

    def _validate(self, point: Point, fold: int) -> Array:
        train, unseen, rows = self._train[fold], self._unseen[fold], self.folds[fold][1]
        kernel = replace(self.kernel, gamma=self.kernel.gamma * 2.0 ** point[1])
        lifted = TrainingRows.of(kernel, train.X, may_shift=True)
        solve = partial(self._solve, lifted, self._solved[fold], point)
        targets = replace(self.targets, y=train.y, bound=train.weight * 2.0 ** point[0])
        y, n_classes = self.targets.y[rows], targets.n_classes
        fit = voting.solve_present(solve, targets, kernel, train.X) if n_classes else solve(targets)
        blocks = row_blocks(len(y), len(fit.machine.offset), least=1024)
        losses = parallel_map(lambda b: _losses(fit.machine, unseen[b], y[b], n_classes), blocks)
        unit = 1 if n_classes else self.targets.y.var() or 1
        return np.average(np.hstack(losses), 1, self.targets.bound[rows]) / unit

    def _solve(
        self, rows: TrainingRows, solved: dict[Point, list[Array]], point: Point, targets: Targets
    ) -> Fit:
        starts = None
        if solved:
            near = min(solved, key=lambda p: abs(p[0] - point[0]) + 2 * abs(p[1] - point[1]))
            ratio = 2.0 ** (point[0] - near[0])
            pairs = zip(solved[near], targets.tasks, strict=True)
            starts = [_seed(beta, task.problem.bound, ratio) for beta, task in pairs]
        fit = solve_exact(rows, targets, progress=self.progress, starts=starts, rtol=RTOL)
        assert fit.support is not None
        solved[point] = warm_starts(targets, fit.support, fit)
        return replace(fit, machine=rows.unshifted(fit.machine))


def _losses(machine: Machine, X: Rows, y: Array, n_classes: int) -> Array:
    """Each row's smoothed and plain error, or its squared error twice."""
    outputs, _ = estimate(machine, X)
    if not n_classes:
        return np.tile((outputs[:, 0] - y) ** 2, (2, 1))
    lead = voting.leads(outputs, y, n_classes)
    return np.array([expit(-lead / SMOOTHING), voting.winners(outputs, n_classes) != y])


def _seed(beta: Array, bound: Array, ratio: float) -> Array:
    """Carry a solution to `ratio` times its C. With few on the bound, more changes little."""
    bounded = np.count_nonzero(np.abs(beta) * ratio > 0.999 * bound)
    return beta * ratio if ratio < 1 or 3 * bounded > np.count_nonzero(beta) else beta


def _stages(
    targets: Targets, most_rows: int, rng: np.random.Generator
) -> Iterator[list[tuple[Array, Array]]]:
    """Yield each stage's stratified folds. Rows that a fold does not train on may validate it."""
    n, labels = len(targets), targets.y if targets.n_classes else np.zeros(len(targets), int)
    order = rng.permutation(n)
    order = order[np.argsort(labels[order], kind="stable")]
    counts = np.bincount(labels)
    rank = np.arange(n) - np.repeat(counts.cumsum() - counts, counts)
    # Any first rows in this order hold each class in proportion, and a few of even the rarest.
    mixed = np.argsort(
        (rank >= ROWS_PER_CLASS) * (rank + 0.5) / counts[labels[order]], kind="stable"
    )
    n_folds = 5 if n <= VALIDATION_ROWS // 3 else 3
    rows, fold = order[mixed], (np.arange(n) % n_folds)[mixed]
    last = min(most_rows, n - n // n_folds)
    first = max(FIRST_ROWS, 3 * ROWS_PER_CLASS * targets.n_classes)
    for stage in reversed(range(int(np.log(max(last / first, 1)) / np.log(GROWTH)) + 1)):
        size, folds, validated = last // GROWTH**stage, [], 0
        wanted = VALIDATION_ROWS if stage == 0 else VALIDATION_ROWS / 2
        for k in range(min(n_folds, n)):
            if validated < wanted:
                train = np.flatnonzero(fold != k)[:size]
                validation = np.delete(rows, train)[:VALIDATION_ROWS]
                folds.append((rows[train], validation))
                validated += len(validation)
        yield folds
