"""The array types that the package speaks, and what dense and sparse rows do differently.

Dense rows need only NumPy: SciPy is loaded by whoever makes sparse ones.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: One point per row: a NumPy array or a SciPy CSR array. They share no static type.
Rows: TypeAlias = Any


def is_sparse(X: Rows) -> bool:
    """Whether `X` is one of SciPy's sparse arrays or matrices."""
    return hasattr(X, "nnz")


def dense(X: Rows) -> Array:
    """Return `X` as a NumPy array."""
    return X.toarray() if is_sparse(X) else np.asarray(X)


def stack(parts: Sequence[Rows], axis: int = 0) -> Rows:
    """Put rows under one another, or side by side; the result is sparse if any part is."""
    if any(map(is_sparse, parts)):
        from scipy import sparse

        join = sparse.hstack if axis else sparse.vstack
        return join([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts, axis)


def squared_norms(X: Rows) -> Array:
    """Return the squared length of each row."""
    if is_sparse(X):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", X, X)


def row_width(X: Rows) -> int:
    """Return the mean number of values that a row stores."""
    return X.nnz // max(X.shape[0], 1) + 1 if is_sparse(X) else X.shape[1]


def largest(values: Array, count: int) -> Array:
    """Return the positions of the `count` largest values, largest first."""
    if count >= len(values):
        return np.argsort(-values, kind="stable")
    top = np.argpartition(-values, count)[:count]
    return top[np.argsort(-values[top], kind="stable")]
