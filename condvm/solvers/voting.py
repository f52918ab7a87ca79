"""From a machine's outputs to a winning class.

A machine has an output for each pair of classes ``(i, j)``, ``i < j``, positive for ``j``. A
condensed one of more than three classes has an output for each class instead, and that of a pair
is then ``f_j - f_i``.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from math import comb

import numpy as np
from scipy import sparse

from condvm.arrays import Array, Rows, dense
from condvm.kernels import Kernel
from condvm.machine import Machine
from condvm.solvers.blocks.prediction import decision, estimate
from condvm.solvers.targets import Fit, Targets

#: The output of a pair in which one class has no rows: a sure win for the other.
WALKOVER = 1e3


@cache
def _pairs(n_classes: int) -> tuple[Array, ...]:
    return np.triu_indices(n_classes, 1)


@cache
def _sides(n_classes: int) -> list[Rows]:
    """For the first and for the second class of each pair, a (classes, pairs) table of ones."""
    identity = sparse.eye_array(n_classes, format="csc")
    return [identity[:, side].tocsr() for side in _pairs(n_classes)]


@cache
def pairs_of(n_classes: int) -> tuple[Array, Array]:
    """Each class's pairs, and its sign in each; both of shape (classes, classes - 1)."""
    table = np.zeros((n_classes, n_classes), int)
    table[_pairs(n_classes)] = range(comb(n_classes, 2))
    pairs = (table + table.T)[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)
    return pairs, np.where(np.tri(*pairs.shape, -1), 1.0, -1.0)


def is_per_class(n_outputs: int, n_classes: int) -> bool:
    """Whether the outputs stand for classes, and not for pairs."""
    return n_outputs == n_classes > 3


def pair_outputs(outputs: Array, n_classes: int, pairs: Array | None = None) -> Array:
    """The outputs of all pairs, or of some `pairs`, along the last axis."""
    if not is_per_class(outputs.shape[-1], n_classes):
        return outputs if pairs is None else outputs[..., pairs]
    first, second = (side if pairs is None else side[pairs] for side in _pairs(n_classes))
    return outputs[..., second] - outputs[..., first]


def paired(machine: Machine, n_classes: int) -> Machine:
    """The same machine with an output for each pair, as libSVM has it."""
    per_class = is_per_class(len(machine.offset), n_classes)
    return _differences(machine, n_classes) if per_class else machine


def published(machine: Machine, n_classes: int) -> Machine:
    """Give three classes an output for each pair, which takes no more room than one for each."""
    return _differences(machine, n_classes) if n_classes == 3 else machine


def _differences(machine: Machine, n_classes: int) -> Machine:
    first, second = _pairs(n_classes)
    coef, offset = (a.take(second, -1) - a.take(first, -1) for a in (machine.coef, machine.offset))
    return Machine(machine.kernel, machine.vectors, coef, offset)


def leads(outputs: Array, y: Array, n_classes: int) -> Array:
    """By how much the class `y` of each row leads its strongest rival."""
    if is_per_class(outputs.shape[1], n_classes):
        own = np.arange(n_classes) == y[:, None]
        return outputs[own] - outputs.max(axis=1, where=~own, initial=-np.inf)
    pairs, signs = pairs_of(n_classes)
    return (signs[y] * np.take_along_axis(outputs, pairs[y], axis=1)).min(axis=1)


def by_class(for_first: Rows, for_second: Rows, n_classes: int) -> Array:
    """Sum, for each class, what its pairs give to their first or their second class."""
    first, second = _sides(n_classes)
    return dense(first @ for_first.T + second @ for_second.T).T


def class_scores(outputs: Array, n_classes: int) -> Array:
    """Votes won, plus a share below one third that breaks ties by the summed outputs."""
    if is_per_class(outputs.shape[1], n_classes):
        confidence = n_classes * outputs - outputs.sum(axis=1, keepdims=True)
        votes = n_classes - 1 - np.argsort(-outputs, kind="stable").argsort()
    else:
        outputs = np.asfortranarray(outputs)  # SciPy would copy each operand to this order.
        confidence = by_class(-outputs, outputs, n_classes)
        votes = by_class(outputs <= 0, outputs > 0, n_classes)
    return votes + confidence / (3 * (np.abs(confidence) + 1))


def winners(outputs: Array, n_classes: int, break_ties: bool = True) -> Array:
    """Each row's class number. Without `break_ties` a tie goes to the first, as in libSVM."""
    if n_classes == 2:
        return (outputs[:, 0] > 0).astype(np.intp)
    if is_per_class(outputs.shape[1], n_classes):
        return outputs.argmax(axis=1)
    if break_ties:
        return class_scores(outputs, n_classes).argmax(axis=1)
    return by_class(outputs < 0, outputs >= 0, n_classes).argmax(axis=1)


def classify(machine: Machine, X: Rows, n_classes: int, break_ties: bool = True) -> Array:
    """The `winners` at `X`, from a quick estimate wherever one class surely wins all its pairs."""
    outputs, doubt = estimate(machine, X)
    if not doubt.any():
        return winners(outputs, n_classes, break_ties)
    if n_classes == 2:
        won, unsure = winners(outputs, n_classes), np.abs(outputs[:, 0]) <= doubt
    elif is_per_class(outputs.shape[1], n_classes):
        rivals = outputs >= (outputs.max(axis=1) - 2 * doubt)[:, None]
        won, unsure = outputs.argmax(axis=1), rivals.sum(axis=1) > 1
    else:
        votes = by_class(outputs < -doubt[:, None], outputs > doubt[:, None], n_classes)
        won, unsure = votes.argmax(axis=1), votes.max(axis=1) < n_classes - 1
    if unsure.any():
        won[unsure] = winners(decision(machine, X[unsure]), n_classes, break_ties)
    return won


def vector_classes(machine: Machine, n_classes: int) -> Array:
    """The class that each vector favours most; for a training row, that is its own."""
    if is_per_class(len(machine.offset), n_classes):
        return machine.coef.argmax(axis=1)
    return by_class(-machine.coef, machine.coef, n_classes).argmax(axis=1)


def solve_present(
    solve: Callable[[Targets], Fit], targets: Targets, kernel: Kernel, X: Rows
) -> Fit:
    """Solve for the classes that have rows, and let the others lose every pair."""
    present = np.bincount(targets.y, minlength=targets.n_classes) > 0
    if present.all():
        return solve(targets)
    if present.sum() > 1:
        numbers = np.cumsum(present) - 1
        fit = solve(replace(targets, y=numbers[targets.y], n_classes=int(present.sum())))
    else:  # A stream may begin with one class, which then wins everywhere.
        nothing = Machine(kernel, X[:0], np.zeros((0, 0)), np.zeros(0))
        fit = Fit(nothing, "converged", 0, np.zeros(len(targets)))
    machine, (first, second) = fit.machine, (present[side] for side in _pairs(len(present)))
    solved, walkover = first & second, 1.0 * second - first
    if is_per_class(len(machine.offset), present.sum()):
        solved, walkover = present, present - 1.0
    widen = sparse.eye_array(len(solved), format="csr")[np.flatnonzero(solved)]
    offset = machine.offset @ widen + WALKOVER * walkover
    weights = None if machine.weights is None else machine.weights @ widen
    machine = replace(machine, coef=machine.coef @ widen, offset=offset, weights=weights)
    return replace(fit, machine=machine, iterations=int(np.max(fit.iterations)))
