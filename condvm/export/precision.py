"""Check an export's arithmetic against the model, and choose float32 only where it agrees."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from condvm.arrays import Array, dense
from condvm.export.description import Description

#: The largest error of a predicted value, as a share of the values' deviation.
VALUE_TOLERANCE = 1e-3
#: That of a decision function, as a share of the margin. The mean error is some eight times less,
#: and fewer than one row in a thousand lies so near a boundary as to change sides.
DECISION_TOLERANCE = 3e-3
#: That of the log odds, which moves a probability by at most a quarter as much.
LOG_ODDS_TOLERANCE = 2e-2
#: With an offset of this many margins, a linear classifier's rows lie far from the origin.
FAR_OFFSET = 10
#: The rows to check on: as many as this much arithmetic allows, within these limits.
WORK, FEWEST_ROWS, MOST_ROWS = 10**8, 32, 1000

#: An export's outputs for float32 rows, when it computes in the given type.
Evaluate = Callable[[Array, type], Array]


class Check:
    """Some rows, and the model's outputs for them.

    Parameters
    ----------
    description : Description
    X : array of shape (n, inputs), optional
        Rows to draw from. By default, points at and between the vectors.
    """

    def __init__(self, description: Description, X: Any = None) -> None:
        machine, scaling, rng = description.machine, description.scaling, np.random.default_rng(0)
        work = len(machine) * (scaling.n_inputs + len(machine.offset))
        count = int(np.clip(WORK // work, FEWEST_ROWS, MOST_ROWS))
        if X is None:
            self.rows = scaling.invert(_probes(description, count, rng))
        else:
            self.rows = _drawn(description, X, count, rng)
        self.description = description
        self.wanted = machine.decision(scaling.apply(self.rows))
        size, spread = np.sqrt(np.mean(self.wanted**2, axis=0)), self.wanted.std(axis=0)
        if description.kind == "classification":
            # A small C keeps all outputs inside the margin.
            self.allowed = DECISION_TOLERANCE * size.clip(max=1)
            if description.log_odds is not None:
                steepest = np.abs(description.log_odds[0]).max(initial=1)
                self.allowed = self.allowed.clip(max=LOG_ODDS_TOLERANCE / steepest)
        else:
            self.allowed = VALUE_TOLERANCE * np.where(spread > 1e-12 * size, spread, size)

    def errors(self, evaluate: Evaluate, dtype: type) -> Array:
        """Return the error of each output at each row, as a share of what is allowed."""
        with np.errstate(all="ignore"):  # An overflow gives an error that no tolerance passes.
            outputs = evaluate(self.rows.astype(np.float32), dtype).reshape(self.wanted.shape)
            return np.abs(outputs - self.wanted) / self.allowed.clip(min=1e-300)

    def passes_in_float32(self, evaluate: Evaluate) -> bool:
        """Say whether float32 is within the tolerance at every row."""
        return bool(self.errors(evaluate, np.float32).max() <= 1)

    def precision(self, evaluate: Evaluate) -> type:
        """Return float32 if it agrees with the model, else float64 if that does."""
        if self.passes_in_float32(evaluate):
            return np.float32
        if self.errors(evaluate, np.float64).mean() <= 1:
            return np.float64
        with np.errstate(all="ignore"):
            lost = np.abs(self.rows.astype(np.float32) - self.rows) / self.rows.std(axis=0)
        worst = int(np.nan_to_num(lost).max(axis=0).argmax())
        name = repr(self.description.names[worst]) if self.description.names else worst
        raise ValueError(
            f"an export takes its inputs in float32, which has too few digits for column {name}, "
            f"near {self.rows[0, worst]:.9g}; subtract a constant from it, and fit again"
        )


def _probes(description: Description, count: int, rng: np.random.Generator) -> Array:
    """Return features at the vectors, where the terms are largest, and on the way between them."""
    machine = description.machine
    if machine.kernel.name == "linear":  # Its vectors are weights, and tell little of the rows.
        weights, noise = dense(machine.vectors), rng.normal(size=(count, machine.vectors.shape[1]))
        offset = machine.offset * weights.any(axis=1)
        if description.kind != "classification" or np.abs(offset).max() < FAR_OFFSET:
            return noise
        boundary = np.linalg.lstsq(weights, -offset, rcond=1e-3)[0]
        return boundary + noise / np.linalg.norm(weights, axis=1).max()
    start, end = (dense(machine.vectors[rng.integers(len(machine), size=count)]) for _ in "ab")
    return start + rng.uniform(-0.25, 0.5, (count, 1)).clip(min=0) * (end - start)


def _drawn(description: Description, X: Any, count: int, rng: np.random.Generator) -> Array:
    scaling = description.scaling
    if description.names and tuple(getattr(X, "columns", description.names)) != description.names:
        raise ValueError(f"the columns of X must be {list(description.names)}, in that order")
    finite = "allow-nan" if scaling.fills else True
    X = check_array(X, accept_sparse="csr", ensure_all_finite=finite)
    if X.shape[1] != scaling.n_inputs:
        raise ValueError(f"X has {X.shape[1]} columns, but the model takes {scaling.n_inputs}")
    return dense(X[rng.permutation(X.shape[0])[:count]]).astype(float)
