"""A stored estimator's answers, without its scikit-learn interface."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from condvm.arrays import Array, Rows, row_width
from condvm.estimators import voting
from condvm.machine import Machine
from condvm.parallel import all_cores, row_blocks, spread


class Predictor:
    """Has an estimator's fitted attributes, and answers for rows that are already checked."""

    machine_: Machine
    classes_: Array
    probability_slopes_: Array | None = None

    def predict(self, X: Rows) -> Array:
        """Return each row's class or quantity."""
        if not hasattr(self, "classes_"):
            return self._apply(X, lambda outputs: outputs[:, 0])
        return self.classes_[self._apply(X, lambda out: voting.winners(out, len(self.classes_)))]

    def predict_proba(self, X: Rows) -> Array:
        """Return the probability of each class."""
        slopes, n_classes = np.asarray(self.probability_slopes_), len(self.classes_)
        return self._apply(X, lambda outputs: voting.probabilities(outputs, slopes, n_classes))

    def _apply(self, X: Rows, finish: Callable[[Array], Array]) -> Array:
        machine = self.machine_
        blocks = row_blocks(X.shape[0], len(machine.offset) + row_width(X), least=1024)
        with all_cores() if machine.is_heavy(X) else nullcontext():
            return np.concatenate(spread(lambda rows: finish(machine.decision(X[rows])), blocks))
