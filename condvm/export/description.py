"""One plain description of a model, which every exporter reads."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from condvm.arrays import Array, dense
from condvm.estimators.base import KernelMachine
from condvm.estimators.interop import split_pipeline
from condvm.export.scaling import Scaling, scaling_of_steps, scaling_of_table
from condvm.machine import Machine
from condvm.solvers.calibration import Calibration
from condvm.solvers.voting import is_per_class
from condvm.tabular.features import Indices
from condvm.tabular.model import TableModel
from condvm.tabular.target import Quantity

KERNELS = ("rbf", "poly", "linear", "sigmoid", "laplacian")
#: The most numbers in a C header or an ONNX file: 1.6 GB in float64, where ONNX allows 2.
MOST_NUMBERS = 200_000_000
#: Log odds are clipped here, so that the sum of a class's odds fits float32.
MOST_LOG_ODDS = 80


@dataclass(frozen=True, eq=False)
class Description:
    """All that a prediction needs.

    Attributes
    ----------
    kind : {"classification", "regression", "one-class"}
    scaling : Scaling
    machine : Machine
        Its outputs are scikit-learn's: a regressor's prediction, or else the decision function.
        That is positive for the second of two classes, but among more for the first of each pair,
        unless it is `by_class`. It has a vector or more; with the linear kernel, one an output.
    names : tuple of str
        The name of each input, or none.
    classes : array
        Empty for a regressor, and ``[-1, 1]`` for the one-class machine.
    labels : tuple of str
        The classes as text.
    break_ties : bool
        Whether a tied vote goes to the largest sum of outputs, and not to the first class.
    log_odds : array of shape (2, pairs), or None
        The slope and the intercept that turn a pair's output into the log odds of its second class.
    zero_based : bool
        Whether it was trained on a LIBSVM file whose features count from 0.
    """

    kind: Literal["classification", "regression", "one-class"]
    scaling: Scaling
    machine: Machine
    names: tuple[str, ...]
    classes: Array
    labels: tuple[str, ...]
    break_ties: bool
    log_odds: Array | None
    zero_based: bool

    @property
    def by_class(self) -> bool:
        """Whether each class has one output, and the largest wins. Pair (i, j) has fᵢ - fⱼ."""
        return is_per_class(len(self.machine.offset), len(self.classes))

    def dense_vectors(self, n_coef: int) -> Array:
        """Return the vectors for a format that writes their zeros, and `n_coef` coefficients."""
        count, width = len(self.machine), max(self.machine.vectors.shape[1], self.scaling.n_inputs)
        if (size := count * width + n_coef) > MOST_NUMBERS:
            raise ValueError(
                f"{count:,} vectors of {width:,} features would take {size:,} numbers, and the "
                f"limit is {MOST_NUMBERS:,}; lower max_vectors, or use LIBSVM's sparse format"
            )
        return np.asarray(dense(self.machine.vectors), float)


def describe(model: Any) -> Description:
    """Describe a fitted estimator, a pipeline of scalers that ends in one, or a `TableModel`."""
    scalers, estimator = steps_of(model)
    kind: Any = "regression" if is_regressor(estimator) else "one-class"
    classes = np.array([] if is_regressor(estimator) else [-1, 1])
    if is_classifier(estimator):
        kind, classes = "classification", estimator.classes_
    sign = -1.0 if len(classes) > 2 else 1.0  # A machine's pairs are positive for the second.
    has_vote = len(classes) > 2 and not is_per_class(len(estimator.machine_.offset), len(classes))
    labels, factor, shift = tuple(map(str, classes)), sign if has_vote else 1.0, 0.0
    if isinstance(model, TableModel):
        names = _inputs(model)
        scaling = scaling_of_table(model, names)
        if isinstance(model.target, Quantity):
            factor, shift = model.target.scale, model.target.centre
        else:
            classes, labels = model.classes_, model.target.labels
    else:
        names = tuple(getattr((*scalers, estimator)[0], "feature_names_in_", ()))
        scaling = scaling_of_steps(scalers, estimator.n_features_in_)
    log_odds = None
    if isinstance(calibration := getattr(estimator, "calibration_", None), Calibration):
        log_odds = np.array([sign * calibration.slope, calibration.intercept])
    elif calibration is not None:
        message = "probabilities from a model file of version 1 or 2 are not exported; fit again"
        warnings.warn(message, stacklevel=3)
    return Description(
        kind,
        scaling,
        _rescaled(estimator.machine_, factor, shift),
        names,
        classes,
        labels,
        break_ties=has_vote and estimator.break_ties,
        log_odds=log_odds,
        zero_based=isinstance(model, TableModel) and getattr(model.features, "base", 1) == 0,
    )


def steps_of(model: Any) -> tuple[list[Any], Any]:
    """Return the fitted scalers and the estimator of a model, or of a search's best model."""
    inner = model.estimator if isinstance(model, TableModel) else model
    scalers, estimator = split_pipeline(getattr(inner, "best_estimator_", inner))
    if not isinstance(estimator, KernelMachine):
        raise TypeError(
            f"an export takes a condvm model, not a {type(estimator).__name__}; "
            "condense makes one from scikit-learn's SVMs"
        )
    for step in (*scalers, estimator):
        check_is_fitted(step)
    return scalers, estimator


def _inputs(table: TableModel) -> tuple[str, ...]:
    """Name the columns of the matrix that `TableModel.predict` takes; a LIBSVM file's have none."""
    features = table.features
    if isinstance(features, Indices):
        return ()
    return tuple(name for name in features.layout if name != table.target.name)


def _rescaled(machine: Machine, factor: float, shift: float) -> Machine:
    """Return the smallest machine whose outputs are ``factor * f + shift``."""
    kernel = machine.kernel
    if kernel.name not in KERNELS:
        raise ValueError(
            "a callable or precomputed kernel cannot be exported, as its formula is unknown; "
            f"use one of {', '.join(KERNELS)}"
        )
    offset = factor * machine.offset + shift
    if kernel.name == "linear":  # Each output needs one vector: its weights.
        machine = machine.collapsed()
        return Machine(kernel, factor * machine.vectors, machine.coef, offset)
    vectors, coef = machine.vectors, factor * machine.coef
    if not len(machine):  # Neither C nor ONNX Runtime's SVM operators take an empty table.
        vectors, coef = sparse.csr_array((1, vectors.shape[1])), np.zeros((1, len(offset)))
    return Machine(kernel, vectors, coef, offset)
