"""The scikit-learn interface."""

from typing import TYPE_CHECKING, Any

from condvm.lazy import load_name

if TYPE_CHECKING:
    from condvm.estimators.condensed import CondensedSVC, CondensedSVR
    from condvm.estimators.exact import ExactSVC, ExactSVR
    from condvm.estimators.reduction import condense

__all__ = ["CondensedSVC", "CondensedSVR", "ExactSVC", "ExactSVR", "condense"]
_HOMES = {
    "CondensedSVC": "condensed",
    "CondensedSVR": "condensed",
    "ExactSVC": "exact",
    "ExactSVR": "exact",
    "condense": "reduction",
}


def __getattr__(name: str) -> Any:
    # Names load on first use: `condvm predict` needs the vote, but not scikit-learn.
    return load_name(__name__, _HOMES, name)
