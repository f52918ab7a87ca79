"""Rows and vectors in the form that makes a block of kernel values cheap.

With a row lifted to ``[x, |x|², 1]`` and a vector to ``[2γz, -γ, -γ|z|²]``, their inner product is
``-γ|x - z|²``, so a Gaussian block costs one matrix product and one `exp`, both in place. The
polynomial, sigmoid and linear kernels are lifted likewise; the others are evaluated as they are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from condvm.arrays import Array, Rows, dense, is_sparse, row_width, squared_norms, stack
from condvm.kernels import Kernel
from condvm.parallel import parallel_map, row_blocks

#: The kernels that are a function of one inner product of lifted rows.
LIFTED = ("rbf", "poly", "linear", "sigmoid")
#: A feature that more than this share of sparse rows hold is multiplied faster as a dense one.
COMMON = 0.04
#: Exponents stop here: e⁻⁵⁰ is as good as zero, and subnormal numbers are slow.
LEAST_EXPONENT = -50.0
#: Past this γ|x|², the folded norms cancel to fewer than seven digits even in float64.
FOLDING_REACH = 1e9
#: Kernel values are squared and summed while solving, so they stay far below float64's range.
LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Columns:
    """Vectors in the form that multiplies `Points`, one to a column.

    Of sparse vectors, `lifted` holds only the common features; see `split_columns`.
    """

    lifted: Rows
    reach: float
    rare: Rows | None = None


@dataclass(frozen=True)
class Points:
    """Rows in the form ``[x - centre, |x - centre|², 1]``; `reach` bounds γ|x - centre|²."""

    kernel: Kernel
    lifted: Rows
    centre: Array
    reach: float

    def __len__(self) -> int:
        return self.lifted.shape[0]

    def __getitem__(self, rows: Array | slice) -> Self:
        quick = isinstance(rows, slice) or is_sparse(self.lifted)
        lifted = self.lifted[rows] if quick else self.lifted.take(rows, axis=0)
        return type(self)(self.kernel, lifted, self.centre, self.reach)

    @property
    def shape(self) -> tuple[int, int]:
        """That of the rows before they were lifted."""
        return len(self), self.lifted.shape[1] - 2

    @property
    def dtype(self) -> np.dtype:
        return self.lifted.dtype

    @property
    def peak(self) -> float:
        """A bound on the kernel's values among these rows, if it is known by name."""
        if self.kernel.name == "poly":
            return (self.reach + abs(self.kernel.coef0)) ** self.kernel.degree
        return self.reach if self.kernel.name == "linear" else 1.0

    def relative_error(self, reach: float) -> float:
        """An ample allowance for rounding in a sum of Gaussian values, to vectors within `reach`.

        The terms of an exponent cancel, and its error is then the relative error of the value.
        """
        terms = (self.reach**0.5 + reach**0.5) ** 2
        return float(np.finfo(self.dtype).eps) * (terms * row_width(self.lifted) ** 0.5 / 2 + 16)

    def columns(self, Z: "Rows | Points") -> Columns:
        """Prepare the vectors `Z`, which may be some of these very points."""
        kernel, (m, d) = self.kernel, Z.shape
        if isinstance(Z, Points):
            moved, norms = Z.lifted[:, :d], dense(Z.lifted[:, d : d + 1])[:, 0]
        else:
            moved = shifted(Z, self.centre)
            norms = squared_norms(moved)
        if kernel.name not in LIFTED:
            return Columns(moved, 0.0)
        reach, tail, scale = _reach(kernel, norms), np.zeros((m, 2)), 1.0
        if kernel.name == "rbf":
            scale, tail[:, 0], tail[:, 1] = 2 * kernel.gamma, -kernel.gamma, -kernel.gamma * norms
        elif kernel.name != "linear":
            scale, tail[:, 1] = kernel.gamma, kernel.coef0
        if is_sparse(moved):
            rare, common = split_columns(scale * moved, tail)
            return Columns(common.astype(self.dtype), reach, rare.astype(self.dtype))
        # BLAS takes either layout, and SciPy's sparse product only the one that costs a transpose.
        lifted = np.empty((d + 2, m), self.dtype, "C" if is_sparse(self.lifted) else "F")
        np.multiply(moved.T, scale, out=lifted[:d], casting="same_kind")
        lifted[d:] = tail.T
        return Columns(lifted, reach)

    def block(self, columns: Columns, out: Array | None = None) -> Array:
        """Return the kernel between these rows and `columns`, in the rows' precision."""
        kernel, left, right = self.kernel, self.lifted, columns.lifted
        both_dense = columns.rare is None and not is_sparse(left)
        if kernel.name not in LIFTED:
            block = _unlifted_block(kernel, left[:, :-2], right)
        elif columns.rare is None:
            block = np.matmul(left, right, out=out) if both_dense else left @ right
        else:
            rare, common = np.hsplit(dense(left @ columns.rare), [right.shape[1]])
            block = np.matmul(common, right, out=out)
            block += rare
        if kernel.name == "rbf":
            if both_dense and columns.reach > FOLDING_REACH:
                vectors = right[:-2].T / (2 * kernel.gamma)
                block[:] = -kernel.gamma * _distances(left[:, :-2], vectors, "sqeuclidean")
            if (self.reach**0.5 + columns.reach**0.5) ** 2 > -LEAST_EXPONENT:
                block.clip(LEAST_EXPONENT, 0, out=block)
            return np.exp(block, out=block if out is None else out)
        if kernel.name == "sigmoid":
            np.tanh(block, out=block)
        elif kernel.name == "poly":
            # Repeated products are many times faster than `power` on negative bases.
            base, block = block, np.ones_like(block)
            for _ in range(kernel.degree):
                block *= base
        if out is not None:
            out[:] = block
        return block

    def matrix(self, Z: Rows) -> Array:
        """Return the kernel between these rows and the vectors `Z`, block by block."""
        columns, out = self.columns(Z), np.empty((len(self), Z.shape[0]), self.dtype)
        blocks = row_blocks(len(self), Z.shape[0] + row_width(self.lifted) // 2)
        parallel_map(lambda rows: self[rows].block(columns, out[rows]), blocks)
        return out

    def collect(self, Z: Rows, coef: Array) -> Array:
        """Return ``K(Z, rows) @ coef``, without ever holding that matrix."""
        columns, coef = self.columns(Z), coef.astype(self.dtype)
        blocks = row_blocks(len(self), Z.shape[0])
        parts = parallel_map(lambda rows: self[rows].block(columns).T @ coef[rows], blocks)
        return sum(parts, np.zeros((Z.shape[0], *coef.shape[1:])))

    def expand(
        self,
        Z: "Rows | Points",
        coef: Array,
        check: Callable[[], None] = lambda: None,
        among: Array | None = None,
    ) -> Array:
        """Return ``K(rows, Z) @ coef`` in float64, without ever holding that matrix.

        `check` is called before each block, and may raise to end a long product.
        With `among`, only those rows are evaluated, and they are copied a block at a time.
        """
        if self.kernel.name == "linear":
            weights = np.zeros((Z.shape[1] + 2, *coef.shape[1:]), self.dtype)
            weights[:-2] = (Z.lifted.T @ coef)[:-2] if isinstance(Z, Points) else Z.T @ coef
            return ((self if among is None else self[among]).lifted @ weights).astype(float)
        out = np.zeros((len(self if among is None else among), *coef.shape[1:]))
        for part in row_blocks(Z.shape[0], len(out), least=1024) if len(out) else []:
            columns, weights = self.columns(Z[part]), coef[part].astype(self.dtype)

            def add(rows: slice, columns: Columns = columns, weights: Array = weights) -> None:
                check()
                out[rows] += self[rows if among is None else among[rows]].block(columns) @ weights

            parallel_map(add, row_blocks(len(out), len(weights), least_rows(self.lifted)))
        return out


def centre_of(kernel: Kernel, X: Rows) -> Array:
    """Return a point amid `X` to measure from, so that folded norms do not cancel.

    Medians ignore outliers, and leave the mostly empty columns of sparse rows empty.
    """
    centre = np.zeros(X.shape[1])
    if kernel.name == "rbf" and X.shape[0]:
        sample = X[:: X.shape[0] // 64 + 1]
        filled: Array | slice = slice(None)
        if is_sparse(sample):
            filled = np.flatnonzero(2 * np.bincount(sample.indices) >= sample.shape[0])
        centre[filled] = np.sort(dense(sample[:, filled]), axis=0)[sample.shape[0] // 2]
    return centre


def lift(kernel: Kernel, X: Rows, centre: Array, dtype: DTypeLike = np.float64) -> Points:
    """Prepare rows for many blocks."""
    n, d = X.shape
    if is_sparse(X):
        moved = shifted(X, centre)
        norms = squared_norms(moved)
        with np.errstate(over="ignore"):
            lifted = stack([moved, np.column_stack([norms, np.ones(n)])], axis=1).astype(dtype)
    else:
        lifted = np.empty((n, d + 2), dtype)
        norms = lifted[:, d]

        def fill(rows: slice) -> None:
            with np.errstate(over="ignore"):
                moved = np.subtract(X[rows], centre, out=lifted[rows, :d], casting="same_kind")
                norms[rows], lifted[rows, d + 1] = squared_norms(moved), 1

        parallel_map(fill, row_blocks(n, d + 8))
    # Rows too long for float32 may yet do in float64.
    too_long = norms.dtype == np.float32 and np.isinf(norms.max(initial=0.0))
    return Points(kernel, lifted, centre, np.inf if too_long else _reach(kernel, norms))


def _reach(kernel: Kernel, norms: Array) -> float:
    """Return the largest γ|x|², after checking that the kernel stays in range there."""
    longest = float(norms.max(initial=0.0))
    reach = longest if kernel.name == "linear" else kernel.gamma * longest
    root = 1 / max(kernel.degree, 1) if kernel.name == "poly" else 1
    if not reach + abs(kernel.coef0) < LARGEST_VALUE**root:
        raise ValueError(
            f"the {kernel.name} kernel overflows on a row of length {longest**0.5:.3g}; "
            "scale the features, or lower gamma or degree"
        )
    return reach


def kernel_matrix(kernel: Kernel, X: Rows, Z: Rows) -> Array:
    """Return ``kernel(X, Z)``, as one float64 block."""
    points = lift(kernel, X, centre_of(kernel, Z))
    return points.block(points.columns(Z))


def split_columns(Z: Rows, tail: Array) -> tuple[Rows, Array]:
    """Prepare ``X @ [Z, tail].T`` for sparse `Z`, with its common features left to BLAS.

    Returns `rare` and `common`. With m rows in `Z`, the first m columns of ``X @ rare`` are the
    product over the rare features. The others are X's common features, and multiply `common`.
    """
    (m, d), Z = Z.shape, Z.tocoo()
    features, place, counts = np.unique(Z.col, return_inverse=True, return_counts=True)
    is_common = counts > COMMON * m
    picked, moves = np.append(features[is_common], range(d, d + tail.shape[1])), is_common[place]
    common = np.zeros((len(picked), m))
    np.add.at(common, (np.cumsum(is_common)[place[moves]] - 1, Z.row[moves]), Z.data[moves])
    common[-tail.shape[1] :] = tail.T
    values = np.append(Z.data[~moves], np.ones(len(picked)))
    where = np.append(Z.col[~moves], picked), np.append(Z.row[~moves], m + np.arange(len(picked)))
    shape, index = (d + tail.shape[1], m + len(picked)), Z.col.dtype
    return sparse.csr_array((values, [part.astype(index) for part in where]), shape), common


def least_rows(X: Rows) -> int:
    """Wide or sparse rows make the product dear, and it runs faster on taller blocks."""
    return 512 if is_sparse(X) or X.shape[1] > 200 else 128


def _distances(X: Array, Z: Array, metric: str) -> Array:
    from scipy.spatial.distance import cdist  # Slow to load.

    return cdist(X, Z, metric)


def _unlifted_block(kernel: Kernel, X: Rows, Z: Rows) -> Array:
    if kernel.name != "laplacian" or is_sparse(X) or is_sparse(Z):
        return kernel(X, Z)
    return np.exp(-kernel.gamma * _distances(X, Z, "cityblock"))


def shifted(X: Rows, centre: Array) -> Rows:
    """Return `X` less `centre`. Sparse rows stay sparse, since their centre is mostly zero."""
    if not is_sparse(X):
        return X - centre
    X = sparse.csr_array(X, dtype=float)
    if not centre.any():
        return X
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None])
