"""The three kinds of target: classes, real numbers, and none."""

from dataclasses import replace
from functools import partial
from math import comb
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array

from condvm.arrays import Array, Rows
from condvm.estimators.base import KernelMachine
from condvm.estimators.checks import MOST_CLASSES, check_weights
from condvm.estimators.docstrings import documented, estimator
from condvm.estimators.prediction import ClassPredictor, OutlierPredictor, ValuePredictor
from condvm.kernels import Kernel
from condvm.solvers import voting
from condvm.solvers.calibration import calibrate, held_out_scores
from condvm.solvers.examples import Examples
from condvm.solvers.progress import Progress
from condvm.solvers.targets import Fit, Targets

_NO_PROBABILITIES = "predict_proba is not available when fitted with probability=False"


def _has_probabilities(model: "Classifier") -> bool:
    if not model.probability:
        raise AttributeError(_NO_PROBABILITIES)
    return True


@estimator
class Classifier(ClassifierMixin, KernelMachine, ClassPredictor):
    """Any number of classes, one against one, on one set of vectors."""

    C: float = 1.0
    class_weight: dict[Any, float] | str | None = None
    probability: bool = False
    decision_function_shape: str = "ovr"
    break_ties: bool = True

    @available_if(_has_probabilities)
    @documented
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class. It needs ``probability=True``.

        Probabilities are calibrated to the training data's own class shares, whatever
        `class_weight` is. So, as in scikit-learn, the likeliest class need not be `predict`'s.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        if getattr(self, "calibration_", True) is None:
            raise NotFittedError(f"{_NO_PROBABILITIES}; fit it again")
        return super().predict_proba(X)

    @available_if(_has_probabilities)
    @documented
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return np.log(self.predict_proba(X))

    def _set_classes(self, labels: Any) -> None:
        labels = np.asarray(labels)
        if labels.dtype.kind not in "iub":
            check_classification_targets(labels)
        classes = np.unique(labels)
        if len(classes) < 2:
            raise ValueError(f"y holds one class, {classes.tolist()}; at least two are needed")
        if len(classes) > MOST_CLASSES:
            raise ValueError(
                f"y holds {len(classes):,} classes, and the limit is {MOST_CLASSES}; "
                "if it is a quantity, use a regressor"
            )
        self.classes_ = classes

    def _encode(self, y: Array) -> Array:
        numbers = np.searchsorted(self.classes_, y).clip(max=len(self.classes_) - 1)
        if (unknown := self.classes_[numbers] != y).any():
            raise ValueError(
                f"y holds {y[unknown][:1].tolist()}, not among {self.classes_.tolist()}"
            )
        return numbers

    def _totals(self, examples: Examples) -> Array:
        return np.bincount(examples.y, examples.weight, len(self.classes_))

    def _class_weights(self, examples: Examples) -> Array:
        if self.class_weight == "balanced":
            totals = self._totals(examples)
            even = totals.sum() / np.count_nonzero(totals)
            return even / np.where(totals > 0, totals, even)
        if self.class_weight is None:
            return np.ones(len(self.classes_))
        factors = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_)
        return check_weights(factors, len(self.classes_), "class_weight")

    def _targets(self, examples: Examples) -> Targets:
        weight = examples.weight
        if self.class_weight is not None:
            weight = weight * self._class_weights(examples)[examples.y]
        return Targets(examples.y, self.C * weight, len(self.classes_))

    def _examples(self, X: Any, y: Any, sample_weight: Any = None, reset: bool = False) -> Examples:
        examples = super()._examples(X, y, sample_weight, reset)
        if isinstance(self.class_weight, dict):
            counted = self._class_weights(examples) > 0
            return replace(examples, weight=examples.weight * counted[examples.y])
        return examples

    def _check_learnable(self, examples: Examples) -> None:
        super()._check_learnable(examples)
        if np.count_nonzero(self._totals(examples)) < 2:
            raise ValueError("only one class has weights above zero; at least two are needed")

    def _learn(self, kernel: Kernel, X: Rows, progress: Progress, targets: Targets) -> Fit:
        solve = partial(super()._learn, kernel, X, progress)
        return voting.solve_present(solve, targets, kernel, X)

    def _keep(
        self, examples: Examples, fit: Fit, progress: Progress, origin: Array | None = None
    ) -> None:
        super()._keep(examples, fit, progress, origin)
        self.n_iter_ = np.full(comb(len(self.classes_), 2), fit.iterations)
        self.class_weight_, self.calibration_ = self._class_weights(examples), None
        if self.probability:
            train = partial(self._train, progress=progress, kernel=fit.machine.kernel)
            scores = held_out_scores(fit.machine, examples, len(self.classes_), train, self._rng())
            self.calibration_ = calibrate(scores, self._totals(examples))


@estimator
class Regressor(RegressorMixin, KernelMachine, ValuePredictor):
    """One real target, with errors up to `epsilon` free of charge."""

    C: float = 1.0
    epsilon: float = 0.1

    def _encode(self, y: Array) -> Array:
        return check_array(y, dtype=float, ensure_2d=False, input_name="y")

    def _targets(self, examples: Examples) -> Targets:
        return Targets(examples.y, self.C * examples.weight, epsilon=float(self.epsilon))


@estimator
class OneClass(OutlierMixin, KernelMachine, OutlierPredictor):
    """No target: a boundary that leaves the share `nu` of the rows outside."""

    nu: float = 0.5

    def score_samples(self, X: Any) -> Array:
        """Return `decision_function` plus `offset_`: the kernel sum alone.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,)
            The lower, the more unusual the row.
        """
        return self.decision_function(X) + self.offset_

    @property
    def offset_(self) -> Array:
        """The threshold on `score_samples`, of shape (1,); it is minus `intercept_`."""
        return -self.intercept_

    def _encode(self, y: Array) -> Array:
        return y

    def _targets(self, examples: Examples) -> Targets:
        return Targets(examples.y, examples.weight, nu=float(self.nu))

    def _learn(self, kernel: Kernel, X: Rows, progress: Progress, targets: Targets) -> Fit:
        fit = super()._learn(kernel, X, progress, targets)
        # Free vectors lie on the boundary. They are inliers, and rounding should not flag them.
        offset = fit.machine.offset + 1e-10 * np.abs(fit.machine.offset)
        return replace(fit, machine=replace(fit.machine, offset=offset))
