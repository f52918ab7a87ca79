"""Read scikit-learn's own SVMs and pipelines."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from condvm.arrays import dense
from condvm.estimators.base import KernelMachine
from condvm.estimators.checks import fastest_form
from condvm.kernels import Kernel
from condvm.machine import Machine
from condvm.solvers.targets import DENSE_CLASSES
from condvm.solvers.voting import pairs_of

SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """Return the scalers of a pipeline and its last step; or no scalers and `model` itself."""
    if not isinstance(model, Pipeline):
        return [], model
    scalers = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
    for step in scalers:
        if type(step) not in SCALERS:
            raise TypeError(
                f"the pipeline holds a {type(step).__name__}, but only these can precede the SVM: "
                + ", ".join(kind.__name__ for kind in SCALERS)
            )
    return scalers, model.steps[-1][1]


def machine_of(model: Any) -> Machine:
    """The machine inside one of our estimators, or inside one of scikit-learn's on libSVM."""
    if isinstance(model, KernelMachine):
        return model.machine_
    if callable(model.kernel) or model.kernel == "precomputed":
        raise ValueError(f"with a custom kernel, {type(model).__name__} shows no support vectors")
    kernel = Kernel(model.kernel, float(model._gamma), model.degree, model.coef0)
    vectors, packed = fastest_form(model.support_vectors_), dense(model.dual_coef_)
    if len(packed) == 1:
        return Machine(kernel, vectors, packed.T, np.array(model.intercept_, float))
    # libSVM packs each vector's coefficients against the other classes, skipping its own.
    n_classes = len(model.classes_)
    pairs = pairs_of(n_classes)[0].repeat(model.n_support_, axis=0).ravel()
    starts = np.arange(0, packed.size + 1, len(packed))
    shape = packed.shape[1], len(model.intercept_)
    coef = sparse.csr_array((-packed.T.ravel(), pairs, starts), shape)
    coef = coef if n_classes > DENSE_CLASSES else coef.toarray()
    return Machine(kernel, vectors, coef, -model.intercept_)
