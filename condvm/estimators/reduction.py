"""Shrink an SVM that is already fitted."""

from copy import deepcopy
from math import comb
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from condvm.estimators.base import ROWS, KernelMachine
from condvm.estimators.checks import check_settings, fastest_form
from condvm.estimators.condensed import CondensedOneClassSVM, CondensedSVC, CondensedSVR
from condvm.estimators.docstrings import documented
from condvm.estimators.interop import machine_of
from condvm.parallel import all_cores
from condvm.solvers.reduced_set import reduce_set

_INHERITED = ("classes_", "class_weight_", "n_features_in_", "feature_names_in_", "shape_fit_")


@documented
def condense(
    model: Any,
    X: Any = None,
    max_vectors: int | None = None,
    *,
    y: Any = None,
    score_tol: float | None = None,
) -> Any:
    """Return a model that imitates `model` with fewer vectors.

    It aims to keep the accuracy promise, and keeps all vectors where few will not do.

    Parameters
    ----------
    model : fitted estimator or Pipeline
        One of condvm's estimators; scikit-learn's ``SVC``, ``NuSVC``, ``SVR``, ``NuSVR`` or
        ``OneClassSVM``; or a pipeline that ends in one of these. It is not changed.
    X : {array-like, sparse matrix} of shape (n_samples, n_features), optional
        Rows like those to be predicted, on which the imitation is fitted and checked.
    $max_vectors
    y : array-like of shape (n_samples,), optional
        The labels or targets of `X`. With them, fewer vectors reach the same score.
    $score_tol

    Returns
    -------
    CondensedSVC, CondensedSVR or CondensedOneClassSVM
        For a pipeline, a copy of it that ends in one of these.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from condvm.datasets import make_swiss_roll
    >>> exact = SVC(gamma=1).fit(*make_swiss_roll(5000, random_state=0))
    >>> len(condense(exact).support_vectors_) < len(exact.support_vectors_) / 3
    True
    """
    if isinstance(model, Pipeline):
        *steps, (name, svm) = model.steps
        X = Pipeline(steps).transform(X) if steps and X is not None else X
        small = condense(svm, X, max_vectors, y=y, score_tol=score_tol)
        return Pipeline([*deepcopy(steps), (name, small)])
    small = _like(model).set_params(max_vectors=max_vectors, score_tol=score_tol)
    check_settings(small.get_params())
    teacher, one_class = machine_of(model), isinstance(small, CondensedOneClassSVM)
    if teacher.kernel.name == "precomputed":
        raise ValueError("condense needs the kernel itself, and not its precomputed values")
    if y is not None and X is None:
        raise ValueError("y needs the rows X that it belongs to")
    if y is not None and not one_class:
        examples = small._examples(X, y)
        X, y = examples.X, examples.y
    elif X is not None:
        X, y = fastest_form(validate_data(small, X, reset=False, **ROWS)), None
    n_classes, n_rows, rng = small._n_classes, model.shape_fit_[0], small._rng()
    epsilon = getattr(model, "epsilon", 0.0)
    with all_cores():
        student = reduce_set(
            teacher, n_classes, n_rows, rng, X, y, max_vectors, score_tol, one_class, epsilon
        )
    small._set_machine(student, getattr(model, "support_", None) if student is teacher else None)
    small.status_ = "max_vectors" if len(student) == max_vectors else "converged"
    small.n_iter_ = np.zeros(comb(n_classes, 2), int) if is_classifier(small) else 0
    return small


def _like(model: Any) -> Any:
    """A condensed estimator with the settings of `model`, and all it fitted but its machine."""
    from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM  # Slow to load.

    if not isinstance(model, KernelMachine | SVC | NuSVC | SVR | NuSVR | OneClassSVM):
        raise ValueError(f"condense takes a fitted kernel SVM, not a {type(model).__name__}")
    check_is_fitted(model)
    small: Any = CondensedSVR() if is_regressor(model) else CondensedOneClassSVM()
    small = CondensedSVC() if is_classifier(model) else small
    shared = small.get_params().keys() & model.get_params().keys() - {"solver"}
    small.set_params(**{name: getattr(model, name) for name in shared})
    vars(small).update({name: getattr(model, name) for name in _INHERITED if hasattr(model, name)})
    small.sparse_input_ = sparse.issparse(model.support_vectors_)
    if is_classifier(model):
        small.calibration_ = getattr(model, "calibration_", None)
        small.probability = small.calibration_ is not None
    return small
