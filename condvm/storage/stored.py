"""What a model file holds. Reading it here loads no scikit-learn, which takes half a second."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import comb
from typing import Any

import numpy as np

from condvm.arrays import dense
from condvm.estimators.prediction import ClassPredictor, OutlierPredictor, Predictor, ValuePredictor
from condvm.io.archive import Codec, Format
from condvm.io.paths import FilePath
from condvm.kernels import Kernel
from condvm.machine import Machine
from condvm.solvers.calibration import Calibration
from condvm.solvers.examples import Examples
from condvm.solvers.streaming import Ledger, Stream
from condvm.solvers.voting import is_per_class
from condvm.storage.migrations import VoteCalibration, upgraded_attributes, upgraded_stream
from condvm.tabular.features import Column, Columns, Indices
from condvm.tabular.model import TableModel
from condvm.tabular.target import Classes, Quantity

#: Raise it whenever an older release would misread a new file, and add samples to the tests.
VERSION = 3
_PREDICTORS = {"SVC": ClassPredictor, "SVR": ValuePredictor, "OneClassSVM": OutlierPredictor}
ESTIMATORS = {
    solver + task: kind for solver in ("Condensed", "Exact") for task, kind in _PREDICTORS.items()
}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
# Class and field names are part of the format; the stored samples in the tests guard them.
_RECORDS = (Kernel, Machine, Calibration, VoteCalibration, Examples, Ledger, Stream)
_TABLE_RECORDS = (TableModel, Column, Columns, Indices, Classes, Quantity)


def load_predictor(path: FilePath) -> Any:
    """As `condvm.load`, but with a bare `Predictor` in place of the estimator or the pipeline."""
    codecs = {name: Codec(kind, vars, _predictor(kind)) for name, kind in ESTIMATORS.items()}
    return read_model(model_format(codecs | {"Pipeline": Codec(Predictor, vars, _scaled)}), path)


def model_format(estimators: Mapping[str, Codec]) -> Format:
    """The format, given how to store and rebuild the estimators and a pipeline."""
    codecs = {kind.__name__: Codec.of_dataclass(kind) for kind in (*_RECORDS, *_TABLE_RECORDS)}
    codecs["Stream"] = replace(codecs["Stream"], rebuild=upgraded_stream)
    return Format("condvm model", VERSION, {**codecs, **_RANDOM, **estimators})


def read_model(form: Format, path: FilePath) -> Any:
    """Return the content of a model file, which must be a model."""
    model = form.read(path)
    if not isinstance(model, (Predictor, TableModel, form.codecs["Pipeline"].cls)):
        raise ValueError(f"{path} is damaged: it holds no model")
    return model


def is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def with_attributes(model: Any, fitted: dict[str, Any]) -> Any:
    """Give `model` its stored attributes."""
    for name, value in fitted.items():
        if not is_fitted_name(name):
            raise ValueError(f"{name!r} is not a fitted attribute")
        setattr(model, name, value)
    return model


def restored(model: Any, fitted: dict[str, Any]) -> Any:
    """Give an SVM its stored attributes, and check that they belong together."""
    machine = with_attributes(model, upgraded_attributes(fitted)).machine_
    n_classes = len(fitted.get("classes_", "ab"))
    outputs = n_classes if is_per_class(len(machine.offset), n_classes) else comb(n_classes, 2)
    width = 1 if machine.kernel.name == "precomputed" else model.n_features_in_
    shapes = machine.vectors.shape[1], machine.coef.shape, machine.offset.shape
    if shapes != (width, (len(machine), outputs), (outputs,)):
        raise ValueError("its arrays do not fit one another")
    return model


def _predictor(kind: type[Predictor]) -> Callable[[dict[str, Any]], Predictor]:
    def rebuild(state: dict[str, Any]) -> Predictor:
        model = kind()
        vars(model).update(state["parameters"], decision_function_shape="ovr")
        return restored(model, state["fitted"])

    return rebuild


def _scaled(state: dict[str, Any]) -> Predictor:
    """A pipeline's last step, which first hands its rows to the scalers."""
    from condvm.storage.pipelines import rebuild_pipeline

    *scalers, model = (step for _, step in rebuild_pipeline(state).steps if step != "passthrough")
    for scaler in reversed(scalers):  # The command line matches the columns by name itself.
        if (names := vars(scaler).pop("feature_names_in_", None)) is not None:
            model.feature_names_in_ = names

    def rows(X: Any) -> Any:
        for scaler in scalers:
            X = np.asarray(scaler.transform(dense(X)))
        return X

    model._rows = rows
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


_RANDOM = {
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
}
