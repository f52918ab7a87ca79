"""Turn a model into scikit-learn's own SVM, for tools that know only those."""

import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

from condvm.arrays import dense
from condvm.export.description import Description, describe, steps_of
from condvm.export.libsvm import packed
from condvm.export.precision import Check
from condvm.export.scaling import Scaling
from condvm.export.sums import Sums
from condvm.tabular.model import TableModel

#: Converters write out every zero, so they are of no use on more numbers than this.
MOST_CONVERTED = 20_000_000
_CLASSES = {"classification": SVC, "regression": SVR, "one-class": OneClassSVM}
_SHARED = {"C", "class_weight", "decision_function_shape", "epsilon", "nu"}


def to_sklearn(model: Any) -> Any:
    """Return a fitted ``SVC``, ``SVR`` or ``OneClassSVM`` that predicts as `model` does.

    Converters such as skl2onnx and m2cgen take it. A warning says if one that computes in float32
    would change its answers. It has no probabilities, and its ``support_`` counts the vectors,
    which need not be training rows.

    Parameters
    ----------
    model : fitted model
        An estimator, alone or after scikit-learn's scalers in a ``Pipeline``, or a `TableModel`
        of numeric columns.

    Returns
    -------
    estimator or Pipeline
        A pipeline if `model` scales its inputs.

    Examples
    --------
    >>> from condvm import ExactSVC
    >>> svc = to_sklearn(ExactSVC().fit([[0], [1]], ["off", "on"]))
    >>> type(svc).__name__, svc.predict([[0.9]]).tolist()
    ('SVC', ['on'])
    """
    description = describe(model)
    scalers, estimator = steps_of(model)
    svm = _fitted(description, estimator)
    converts = description.scaling.n_inputs * len(description.machine) < MOST_CONVERTED
    if converts and not Check(description).passes_in_float32(Sums(description).evaluate):
        warnings.warn(
            "this model needs float64, so a converter that computes in float32, such as skl2onnx, "
            "may change its answers; export_onnx and export_c keep them",
            stacklevel=2,
        )
    is_table = isinstance(model, TableModel)
    scalers = _transformers(description.scaling) if is_table else deepcopy(scalers)
    return make_pipeline(*scalers, svm) if scalers else svm


def _fitted(description: Description, estimator: Any) -> Any:
    """Set what scikit-learn's `fit` would, private attributes included."""
    svm, kernel = _CLASSES[description.kind](), description.machine.kernel
    shared = svm.get_params().keys() & _SHARED
    svm.set_params(**{name: getattr(estimator, name) for name in shared}, gamma=kernel.gamma)
    svm.set_params(kernel=kernel.name, degree=kernel.degree, coef0=kernel.coef0)
    vectors, coef, counts, offset = packed(description)
    is_sparse = sparse.issparse(estimator.support_vectors_)
    # skl2onnx knows SciPy's matrices but not its arrays.
    vectors, coef = (
        sparse.csr_matrix(x, dtype=float) if is_sparse else np.ascontiguousarray(dense(x), float)
        for x in (vectors, coef)
    )
    # With two classes, the public attributes have the opposite sign to libSVM's.
    sign = -1 if description.kind == "classification" and len(counts) == 2 else 1
    vars(svm).update(
        support_=np.arange(vectors.shape[0], dtype=np.int32),
        support_vectors_=vectors,
        dual_coef_=sign * coef,
        intercept_=sign * offset,
        n_features_in_=vectors.shape[1],
        shape_fit_=vectors.shape,
        fit_status_=0,
        _dual_coef_=coef,
        _intercept_=offset,
        _n_support=counts.astype(np.int32),
        _gamma=kernel.gamma,
        _sparse=is_sparse,
        _probA=np.empty(0),
        _probB=np.empty(0),
        _effective_probability=False,
    )
    if description.kind == "classification":
        svm.classes_, svm.class_weight_ = description.classes.copy(), np.ones(len(counts))
    if description.break_ties:  # SVC can do so only with this shape.
        svm.set_params(break_ties=True, decision_function_shape="ovr")
    if description.kind == "one-class":
        svm.offset_ = -offset
    if hasattr(estimator, "feature_names_in_"):
        svm.feature_names_in_ = estimator.feature_names_in_
    return svm


def _transformers(scaling: Scaling) -> list[Any]:
    """Return a table's scaling as steps, of scikit-learn's own kind if it has one that will do."""
    if not scaling.is_affine or scaling.selects:
        return [FunctionTransformer(scaling.apply)]
    scaler = StandardScaler().fit(scaling.centre[None])
    scaler.scale_, scaler.var_ = 1 / scaling.factor, scaling.factor**-2
    return [scaler] if scaling.scales else []
