"""Kernel SVMs that merge their support vectors while they train."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from condvm.lazy import load_name

if TYPE_CHECKING:
    from condvm.estimators.condensed import CondensedOneClassSVM, CondensedSVC, CondensedSVR
    from condvm.estimators.exact import ExactOneClassSVM, ExactSVC, ExactSVR
    from condvm.estimators.reduction import condense
    from condvm.estimators.search import SVMSearchCV
    from condvm.export.c import export_c
    from condvm.export.libsvm import export_libsvm
    from condvm.export.onnx import export_onnx
    from condvm.export.sklearn import to_sklearn
    from condvm.storage.models import load, save

__version__ = "0.2.0"
__all__ = [
    "CondensedOneClassSVM",
    "CondensedSVC",
    "CondensedSVR",
    "ExactOneClassSVM",
    "ExactSVC",
    "ExactSVR",
    "SVMSearchCV",
    "condense",
    "export_c",
    "export_libsvm",
    "export_onnx",
    "load",
    "save",
    "to_sklearn",
]
_HOMES = {name: "estimators." + ("exact" if "Exact" in name else "condensed") for name in __all__}
_HOMES |= {"SVMSearchCV": "estimators.search", "condense": "estimators.reduction"}
_HOMES |= dict.fromkeys(("load", "save"), "storage.models")
_HOMES |= {f"export_{form}": f"export.{form}" for form in ("c", "libsvm", "onnx")}
_HOMES |= {"to_sklearn": "export.sklearn"}


def __getattr__(name: str) -> Any:
    # Names load on first use, so that `condvm --help` does not wait for scikit-learn.
    if name in ("datasets", "nod", "optimize", "plots"):
        return import_module(f"condvm.{name}")
    return load_name(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
