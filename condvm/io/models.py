"""Save and load fitted models."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from condvm.estimators import CondensedSVC, CondensedSVR, ExactSVC, ExactSVR
from condvm.estimators.examples import Examples
from condvm.estimators.streaming import Stream
from condvm.io.archive import Codec, Format
from condvm.io.paths import FilePath
from condvm.kernels import Kernel
from condvm.machine import Machine
from condvm.tabular.features import Column, Columns, Indices
from condvm.tabular.model import TableModel
from condvm.tabular.target import Classes, Quantity

#: Raise it whenever an older release would misread a new file, and add a sample to the tests.
#: Version 2 added the gap codes of `Column` and `Indices`.
VERSION = 2
ESTIMATORS = (CondensedSVC, CondensedSVR, ExactSVC, ExactSVR)
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def save(model: Any, path: FilePath) -> None:
    """Write a fitted model to `path`, which is replaced all at once or not at all.

    The file keeps the parameters, labels and feature names, holds no pickle, and opens in every
    later release.

    Parameters
    ----------
    model : one of the four estimators, or a model that ``condvm fit`` made
    path : path
        Any name; the command line uses the suffix ``.condvm``.
    """
    if type(model) not in (*ESTIMATORS, TableModel):
        raise TypeError(
            f"save takes a condvm estimator, not a {type(model).__name__}; "
            "of a pipeline or a search, save the final estimator"
        )
    check_is_fitted(model.estimator if isinstance(model, TableModel) else model)
    MODEL.write(model, path)


def load(path: FilePath) -> Any:
    """Return the model that `save` or ``condvm fit`` wrote. Nothing in the file is run as code.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or comes from a newer release.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(ExactSVC().fit([[0], [1]], ["no", "yes"]), f"{folder}/model.condvm")
    ...     load(f"{folder}/model.condvm").predict([[0.9]]).tolist()
    ['yes']
    """
    model = MODEL.read(path)
    if not isinstance(model, (*ESTIMATORS, TableModel)):
        raise ValueError(f"{path} is damaged: it holds no model")
    return model


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _estimator_state(model: Any) -> dict[str, Any]:
    fitted = {name: value for name, value in model.__getstate__().items() if _is_fitted_name(name)}
    return {"parameters": model.get_params(deep=False), "fitted": fitted}


def _estimator(kind: type, state: dict[str, Any]) -> Any:
    model = kind(**state["parameters"])
    for name, value in state["fitted"].items():
        if not _is_fitted_name(name):
            raise ValueError(f"{name!r} is not a fitted attribute")
        setattr(model, name, value)
    machine, n_classes = model.machine_, len(getattr(model, "classes_", "ab"))
    outputs = n_classes * (n_classes - 1) // 2
    shapes = machine.vectors.shape[1], machine.coef.shape, machine.offset.shape
    if shapes != (model.n_features_in_, (len(machine), outputs), (outputs,)):
        raise ValueError("its arrays do not fit one another")
    return model


def _bits(state: dict[str, Any]) -> np.random.BitGenerator:
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError("it holds an unknown random generator")
    # NumPy takes the position in a generator's buffer on trust.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("its random generator is out of range")
    bits = getattr(np.random, state["bit_generator"])()
    bits.state = state
    return bits


_TABULAR = (TableModel, Column, Columns, Indices, Classes, Quantity)
_RECORDS = (Kernel, Machine, Examples, Stream, *_TABULAR)
# Class and field names are thus part of the format; the stored samples in the tests guard them.
MODEL = Format(
    "condvm model",
    VERSION,
    {
        **{kind.__name__: Codec.of_dataclass(kind) for kind in _RECORDS},
        **{k.__name__: Codec(k, _estimator_state, partial(_estimator, k)) for k in ESTIMATORS},
        "Generator": Codec(
            np.random.Generator,
            lambda rng: rng.bit_generator.state,
            lambda state: np.random.Generator(_bits(state)),
        ),
        "RandomState": Codec(
            np.random.RandomState,
            lambda rng: rng.get_state(legacy=False),
            lambda state: np.random.RandomState(_bits(state)),
        ),
    },
)
