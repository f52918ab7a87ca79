"""From one output for each pair of classes to one score and one probability for each class."""

from functools import cache

import numpy as np
from scipy import sparse

from condvm.arrays import Array, Rows
from condvm.machine import Machine

#: The output of a pair in which one class has no rows: a sure win for the other.
WALKOVER = 1e3


@cache
def _sides(n_classes: int) -> tuple[Rows, Rows]:
    """For the first and for the second class of each pair, a (classes, pairs) table of ones."""
    first, second = np.triu_indices(n_classes, 1)
    ones, shape = np.ones(len(first)), (n_classes, len(first))
    tables = [sparse.csr_array((ones, (side, range(len(ones)))), shape) for side in (first, second)]
    return tables[0], tables[1]


def by_class(for_first: Array, for_second: Array, n_classes: int) -> Array:
    """Sum, for each class, what its pairs give to their first or their second class."""
    first, second = _sides(n_classes)
    return (first @ for_first.T + second @ for_second.T).T


def class_scores(outputs: Array, n_classes: int) -> Array:
    """Votes won, plus a share below one third that breaks ties by the summed outputs."""
    outputs = np.asfortranarray(outputs)  # SciPy's product would copy each operand to this order.
    confidence = by_class(-outputs, outputs, n_classes)
    votes = by_class(outputs < 0, outputs > 0, n_classes)
    return votes + confidence / (3 * (np.abs(confidence) + 1))


def winners(outputs: Array, n_classes: int) -> Array:
    """The number of the class that each row is given."""
    if n_classes == 2:
        return (outputs[:, 0] > 0).astype(np.intp)
    return class_scores(outputs, n_classes).argmax(axis=1)


def classify(machine: Machine, X: Rows, n_classes: int) -> Array:
    """The `winners` at `X`, from a quick estimate wherever one class surely wins all its pairs."""
    outputs, doubt = machine.estimate(X)
    if not doubt.any():
        return winners(outputs, n_classes)
    if n_classes == 2:
        won, unsure = winners(outputs, n_classes), np.abs(outputs[:, 0]) <= doubt
    else:
        votes = by_class(outputs < -doubt[:, None], outputs > doubt[:, None], n_classes)
        won, unsure = votes.argmax(axis=1), votes.max(axis=1) < n_classes - 1
    if unsure.any():
        won[unsure] = winners(machine.decision(X[unsure]), n_classes)
    return won


def with_absent_classes(machine: Machine, present: Array) -> Machine:
    """Widen a machine trained on the `present` classes, so that the others lose every pair."""
    if present.all():
        return machine
    first, second = (present[side] for side in np.triu_indices(len(present), 1))
    coef, offset = np.zeros((len(machine), len(first))), WALKOVER * (1.0 * second - first)
    coef[:, first & second], offset[first & second] = machine.coef, machine.offset
    return Machine(machine.kernel, machine.vectors, coef, offset)


def couple(outputs: Array, slopes: Array, n_classes: int) -> Array:
    """Turn each output into odds, ``exp(slope * output)``, and those into class probabilities.

    This is the rule of Price and others, "Pairwise Neural Network Classifiers with Probabilistic
    Outputs". There is a slope for each sign but no intercept: even odds stay on the boundary.
    """
    log_odds = (outputs * slopes[(outputs > 0).astype(np.intp)]).clip(-300, 300)
    probability = 1 / (1 + by_class(np.exp(log_odds), np.exp(-log_odds), n_classes))
    return probability / probability.sum(axis=1, keepdims=True)


def probabilities(outputs: Array, slopes: Array, n_classes: int) -> Array:
    """Class probabilities whose largest is always the winner's."""
    probability = couple(outputs, slopes, n_classes)
    rows, winner = np.arange(len(outputs)), winners(outputs, n_classes)
    # In the few rows where odds and votes disagree, the two classes change places.
    likeliest = probability.argmax(axis=1)
    top = probability[rows, likeliest]
    probability[rows, likeliest] = probability[rows, winner]
    probability[rows, winner] = np.nextafter(top, 1)
    return probability


def fit_slopes(outputs: Array, y: Array, weight: Array, n_classes: int) -> Array:
    """The slopes of least log loss, with labels softened so that no sample proves certainty."""
    rows, doubt, share = np.arange(len(y)), 1 / (len(y) + 2), weight / weight.sum()

    def log_loss(slopes: Array) -> float:
        probability = couple(outputs, slopes, n_classes)[rows, y].clip(1e-300, 1 - 1e-16)
        return -share @ ((1 - doubt) * np.log(probability) + doubt * np.log1p(-probability))

    def best(among: Array) -> float:
        from scipy.optimize import minimize_scalar  # Slow to load.

        search = minimize_scalar(
            lambda log: log_loss(np.exp(log) * among), bounds=(-3, 6), options={"xatol": 0.01}
        )
        return float(np.exp(search.x))

    # With more classes, the sign of an output only tells which came first in the list.
    if n_classes > 2 or (outputs > 0).all() or (outputs <= 0).all():
        return np.full(2, best(np.ones(2)))
    return np.array([best(side) for side in np.eye(2)])
