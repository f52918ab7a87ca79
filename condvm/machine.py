"""The fitted function: vectors, their coefficients, and offsets."""

from dataclasses import dataclass

import numpy as np

from condvm.arrays import Array, Rows, dense, is_sparse
from condvm.kernels import Kernel

#: Kernel values held at once while predicting.
CHUNK = 2**18


@dataclass(frozen=True, eq=False)
class Machine:
    """``f(x) = Σⱼ coef[j] K(x, vectors[j]) + offset``, for several outputs at once.

    Its length is the number of vectors.

    Attributes
    ----------
    kernel : Kernel
    vectors : dense or CSR array of shape (m, d)
    coef : dense or CSR array of shape (m, outputs)
        Sparse in an exact machine of more than ten classes, where a vector serves few pairs.
    offset : array of shape (outputs,)
    weights : array of shape (d, outputs), optional
        With the linear kernel, ``w = Σⱼ coef[j] vectors[j]`` as the solver found it. The sum itself
        loses its digits where features are badly scaled, or far from zero.

    Examples
    --------
    >>> machine = Machine(Kernel("linear"), np.array([[2.0]]), np.array([[0.5]]), np.array([-1.0]))
    >>> machine.decision(np.array([[0.0], [3.0]]))
    array([[-1.],
           [ 2.]])
    """

    kernel: Kernel
    vectors: Rows
    coef: Rows
    offset: Array
    weights: Array | None = None

    def __len__(self) -> int:
        return self.vectors.shape[0]

    def decision(self, X: Rows) -> Array:
        """Evaluate ``f``.

        Parameters
        ----------
        X : dense or CSR array of shape (n, d)

        Returns
        -------
        array of shape (n, outputs)
        """
        if self.kernel.name == "linear":
            return dense(X @ self.primal_weights()) + self.offset
        outputs, step = np.empty((X.shape[0], len(self.offset))), CHUNK // (len(self) + 1) + 64
        for start in range(0, X.shape[0], step):
            rows = slice(start, start + step)
            outputs[rows] = self.kernel(X[rows], self.vectors) @ self.coef + self.offset
        return outputs

    def squared_norms(self) -> Array:
        """Measure ``|w|² = βᵀKβ``.

        Returns
        -------
        array of shape (outputs,)
        """
        if self.kernel.name == "linear":
            return (self.primal_weights() ** 2).sum(axis=0)
        return (self.coef * (self.decision(self.vectors) - self.offset)).sum(axis=0)

    def primal_weights(self) -> Rows:
        """Give the weight of each feature, with the linear kernel: ``f(x) = x·w + offset``.

        Returns
        -------
        array of shape (d, outputs)
            Sparse if both `vectors` and `coef` are.
        """
        return self.vectors.T @ self.coef if self.weights is None else self.weights

    def collapsed(self) -> "Machine":
        """Merge all vectors into one for each output, which the linear kernel allows without loss.

        Returns
        -------
        Machine
        """
        n = len(self.offset)
        # Hundreds of classes have tens of thousands of pairs, so a sparse table stays sparse.
        diagonal = np.ones(n), np.arange(n), np.arange(n + 1)
        identity = type(self.coef.tocsr())(diagonal) if is_sparse(self.coef) else np.eye(n)
        return Machine(self.kernel, self.primal_weights().T, identity, self.offset)

    def pruned(self) -> "Machine":
        """Drop the vectors that no output uses.

        Returns
        -------
        Machine
        """
        used = np.flatnonzero(abs(self.coef).sum(axis=1))
        return Machine(self.kernel, self.vectors[used], self.coef[used], self.offset, self.weights)
