"""The scikit-learn interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from condvm.estimators.condensed import CondensedSVC, CondensedSVR
    from condvm.estimators.exact import ExactSVC, ExactSVR
    from condvm.estimators.reduction import condense

__all__ = ["CondensedSVC", "CondensedSVR", "ExactSVC", "ExactSVR", "condense"]
_HOMES = {"Condensed": "condensed", "Exact": "exact", "condense": "reduction"}


def __getattr__(name: str) -> Any:
    # Names load on first use: `condvm predict` needs the vote, but not scikit-learn.
    if name not in __all__:
        raise AttributeError(f"module 'condvm.estimators' has no attribute {name!r}")
    home = _HOMES[name.removesuffix("SVC").removesuffix("SVR")]
    return getattr(import_module(f"condvm.estimators.{home}"), name)
