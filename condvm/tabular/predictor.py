"""A stored estimator's answers, without its scikit-learn interface."""

import numpy as np

from condvm.arrays import Array, Rows
from condvm.estimators import voting
from condvm.machine import Machine


class Predictor:
    """Has an estimator's fitted attributes, and answers for rows that are already checked."""

    machine_: Machine
    classes_: Array
    probability_slopes_: Array | None = None

    def predict(self, X: Rows) -> Array:
        """Return each row's class or quantity."""
        machine = self.machine_
        if not hasattr(self, "classes_"):
            return machine.apply(machine.decision, X)[:, 0]
        n_classes = len(self.classes_)
        return self.classes_[machine.apply(lambda X: voting.classify(machine, X, n_classes), X)]

    def predict_proba(self, X: Rows) -> Array:
        """Return the probability of each class."""
        machine, odds = self.machine_, (np.asarray(self.probability_slopes_), len(self.classes_))
        return machine.apply(lambda X: voting.probabilities(machine.decision(X), *odds), X)
