"""Refuse bad settings and bad data, in words that name the cause."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from condvm.arrays import Array, Rows
from condvm.kernels import KERNELS

#: Pairs of classes, and with them the coefficients of each vector, grow as its square.
MOST_CLASSES = 256
#: Sparse rows are made dense up to this many entries, or this many for each stored value.
SMALL, DENSE_ENOUGH = 2**22, 40
#: In scikit-learn's words, for programs that look for them.
NO_WEIGHT = "Invalid input - all samples have zero or negative weights."


def _number(value: Any, least: float = -np.inf, kind: type = Real) -> bool:
    return isinstance(value, kind) and least <= value < np.inf and value > -np.inf  # type: ignore[operator]


def _one_of(value: Any, *choices: str) -> bool:
    return isinstance(value, str) and value in choices


_SHARE = (lambda v: _number(v) and 0 < v <= 1, "above 0 and at most 1")
_RULES = {
    "C": (
        lambda v: isinstance(v, Real) and (1e-20 <= float(v) <= 1e20 or v == np.inf),
        "above 0: from 1e-20 to 1e20, or inf",
    ),
    "nu": _SHARE,
    "tol": (lambda v: _number(v) and v > 0, "a finite number above 0"),
    "kernel": (lambda v: callable(v) or _one_of(v, *KERNELS), f"a function or one of {KERNELS}"),
    "gamma": (lambda v: _one_of(v, "scale", "auto") or _number(v, 0), "'scale', 'auto' or ≥ 0"),
    "degree": (lambda v: _number(v, 0, Integral) and v <= 100, "a whole number from 0 to 100"),
    "coef0": (_number, "a finite number"),
    "epsilon": (lambda v: _number(v, 0), "a finite number, 0 or more"),
    "max_time": (lambda v: v is None or (_number(v) and v > 0), "None or seconds above 0"),
    "max_iter": (lambda v: _number(v, -1, Integral), "a whole number, or -1 for no limit"),
    "score_tol": (lambda v: v is None or (_number(v) and 0 < v < 1), "None, or between 0 and 1"),
    "max_vectors": (lambda v: v is None or _number(v, 1, Integral), "None or a whole number ≥ 1"),
    "doubtful_rows": (lambda v: _number(v, 2, Integral), "a whole number ≥ 2"),
    "max_samples": (lambda v: _number(v, 100, Integral), "a whole number ≥ 100"),
    "solver": (lambda v: _one_of(v, "auto", "paper"), "'auto' or 'paper'"),
    "theta": _SHARE,
    "decision_function_shape": (lambda v: _one_of(v, "ovr", "ovo"), "'ovr' or 'ovo'"),
    "class_weight": (
        lambda v: v is None or isinstance(v, dict) or _one_of(v, "balanced"),
        "None, 'balanced' or a dict from class to weight",
    ),
}


def check_settings(settings: Mapping[str, Any]) -> None:
    """Raise a ValueError for the first setting that is out of range."""
    for name, (is_valid, wanted) in _RULES.items():
        if name in settings and not is_valid(settings[name]):
            raise ValueError(f"{name} must be {wanted}, not {settings[name]!r}")
    beyond_paper = settings.get("score_tol") or settings.get("C") == np.inf
    if settings.get("solver") == "paper" and beyond_paper:
        raise ValueError("score_tol and C=inf need solver='auto'")


def check_weights(weight: Any, n_rows: int, name: str = "sample_weight") -> Array:
    """Return one finite, non-negative weight for each row."""
    weight = np.asarray(1.0 if weight is None else weight, float)
    if weight.shape not in ((), (n_rows,)):
        raise ValueError(f"{name} has shape {weight.shape}, but there are {n_rows} rows")
    if not (np.isfinite(weight).all() and (weight >= 0).all()):
        raise ValueError(
            NO_WEIGHT if (weight <= 0).all() else f"{name} must be finite and not negative"
        )
    return np.broadcast_to(weight, n_rows)


def is_matrix(X: Any) -> bool:
    """Whether `X` is a table of numbers, rather than objects that only a custom kernel can read."""
    try:
        return sparse.issparse(X) or (np.ndim(X) == 2 and np.asarray(X).dtype.kind in "biuf")
    except ValueError:  # Rows of different lengths.
        return False


def fastest_form(X: Rows) -> Rows:
    """Return sparse rows as a dense array where that is faster, else as canonical CSR."""
    if not sparse.issparse(X):
        return X
    if X.shape[0] * X.shape[1] <= max(SMALL, DENSE_ENOUGH * X.nnz):
        return X.toarray()
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    return X
