"""Save and load fitted models."""

from functools import partial
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from condvm.estimators.condensed import CondensedOneClassSVM, CondensedSVC, CondensedSVR
from condvm.estimators.exact import ExactOneClassSVM, ExactSVC, ExactSVR
from condvm.estimators.interop import split_pipeline
from condvm.io.archive import Codec, Format
from condvm.io.paths import FilePath
from condvm.storage.pipelines import estimator_state, pipeline_state, rebuild_pipeline
from condvm.storage.stored import model_format, read_model, restored
from condvm.tabular.model import TableModel

_KINDS = (CondensedSVC, CondensedSVR, CondensedOneClassSVM, ExactSVC, ExactSVR, ExactOneClassSVM)


def save(model: Any, path: FilePath, resumable: bool = False) -> None:
    """Write a fitted model to `path`, which is replaced all at once or not at all.

    The file keeps the parameters, labels and feature names, holds no pickle, and opens in every
    later release. It holds no training rows but those that are support vectors.

    Parameters
    ----------
    model : estimator, Pipeline or TableModel
        One of condvm's estimators; a pipeline of scikit-learn's ``StandardScaler``,
        ``MinMaxScaler``, ``MaxAbsScaler`` or ``RobustScaler`` that ends in one; or a model that
        ``condvm fit`` made.
    path : str or path
        Any name; the command line uses the suffix ``.condvm``.
    resumable : bool, default=False
        Also store the rows that `partial_fit` keeps, so that the stream can go on after `load`.
        Rows given to `fit` are never stored, so the model must have begun with `partial_fit`.

    Examples
    --------
    >>> import tempfile
    >>> from condvm import CondensedSVR
    >>> model = CondensedSVR().partial_fit([[0], [1]], [0, 1])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/stream.condvm", resumable=True)
    ...     load(f"{folder}/stream.condvm").partial_fit([[2]], [2]).shape_fit_
    (3, 1)
    """
    scalers, svm = split_pipeline(model.estimator if isinstance(model, TableModel) else model)
    if type(svm) not in _KINDS:
        raise TypeError(
            f"save takes a condvm estimator, not a {type(svm).__name__}; save a search's "
            "best_estimator_, and pass scikit-learn's SVMs through condense"
        )
    for step in (*scalers, svm):
        check_is_fitted(step)
    if callable(svm.kernel):
        raise TypeError("a model file holds no code, and so no kernel function; pickle the model")
    if resumable and (not hasattr(svm, "stream_") or svm.stream_.private):
        raise ValueError(
            "only a model that partial_fit has trained from the start is resumable: rows given "
            "to fit are never stored"
        )
    _format(resumable).write(model, path)


def load(path: FilePath) -> Any:
    """Return the model that `save` or ``condvm fit`` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator, Pipeline or TableModel
        What was saved.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or comes from a newer release.

    Examples
    --------
    >>> import tempfile
    >>> from condvm import ExactSVC
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(ExactSVC().fit([[0], [1]], ["no", "yes"]), f"{folder}/model.condvm")
    ...     load(f"{folder}/model.condvm").predict([[0.9]]).tolist()
    ['yes']
    """
    return read_model(MODEL, path)


def _format(resumable: bool) -> Format:
    def state(model: Any) -> dict[str, Any]:
        stored = estimator_state(model)
        if not resumable:
            stored["fitted"].pop("stream_", None)
        return stored

    def rebuild(kind: type, stored: dict[str, Any]) -> Any:
        return restored(kind(**stored["parameters"]), stored["fitted"])

    codecs = {kind.__name__: Codec(kind, state, partial(rebuild, kind)) for kind in _KINDS}
    return model_format(codecs | {"Pipeline": Codec(Pipeline, pipeline_state, rebuild_pipeline)})


MODEL = _format(resumable=False)
