"""What all estimators share: validate, hand the rows to a solver, keep its machine."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_array, validate_data
from tqdm import tqdm

from condvm.arrays import Array, Rows, dense
from condvm.estimators import blocks
from condvm.estimators.attributes import FittedAttributes
from condvm.estimators.checks import (
    NO_WEIGHT,
    check_settings,
    check_weights,
    fastest_form,
    is_matrix,
)
from condvm.estimators.docstrings import estimator
from condvm.kernels import Kernel
from condvm.parallel import all_cores
from condvm.reference.qp import TOLERANCE
from condvm.solvers.certificate import DOUBTFUL_ROWS, Certificate, certify
from condvm.solvers.examples import Examples
from condvm.solvers.progress import Progress
from condvm.solvers.targets import Fit, Targets
from condvm.solvers.training import TrainingRows
from condvm.solvers.voting import paired

ROWS = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}

_SHORTFALLS = {
    "max_time": "max_time ended the fit; the model is usable, but may be less accurate",
    "max_iter": "the solver reached its limit of steps or passes; scale the features, or lower C",
    "stalled": "the solver stopped short of the optimum; scale the features, or lower C",
}


@estimator
class KernelMachine(FittedAttributes, ABC):
    """The base of the estimators. A subclass pairs a kind of target with a solver."""

    kernel: str | Callable[[Any, Any], Any] = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    tol: float = TOLERANCE
    shrinking: bool = True
    cache_size: float | None = None
    max_iter: int = -1
    max_time: float | None = None
    verbose: bool = False
    random_state: Any = None

    @abstractmethod
    def _encode(self, y: Array) -> Array:
        """Turn `y` into class numbers or real targets."""

    @abstractmethod
    def _targets(self, examples: Examples) -> Targets:
        """State what each output of the fitted machine should give on `examples`."""

    @abstractmethod
    def _solve(self, rows: TrainingRows, targets: Targets, progress: Progress) -> Fit:
        """Run the solver."""

    def _set_classes(self, labels: Any) -> None:
        """Note the classes among `labels`, if the target has classes."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the rows of `X`. After an error or Ctrl-C, the earlier model stays.

        Parameters
        ----------
        $X
        $y
        $sample_weight

        Returns
        -------
        self
        """
        with self._training(anew=True) as progress:
            objects = X if callable(self.kernel) and not is_matrix(X) else None
            table = X if objects is None else self._kernel_values(objects, objects)
            given, kernel = self._examples(table, y, sample_weight, reset=True), None
            self.shape_fit_ = given.X.shape
            if objects is not None or self.kernel == "precomputed":
                kernel = Kernel.tabulated(_square(given.X))
                given = replace(given, X=np.arange(len(given), dtype=float)[:, None])
            examples, origin = given.distinct()
            self._check_learnable(examples)
            self._keep(examples, self._train(examples, progress, kernel), progress, origin)
            if kernel is not None:
                self._forget_kernel_matrix(objects)
        return self

    def certify(
        self, X: Any, y: Any = None, sample_weight: Any = None, doubtful_rows: int = DOUBTFUL_ROWS
    ) -> Certificate:
        """Say how far from the exact SVM this model is, on the rows that it was trained on.

        Parameters
        ----------
        $X
        $y
        $sample_weight
        doubtful_rows : int, default=4096
            The rows whose multipliers are solved for. More give a tighter bound, more slowly.

        Returns
        -------
        Certificate
            The model's primal ``objective``, a ``lower_bound`` on the exact SVM's, and their
            relative ``gap``.
        """
        machine = paired(self._machine, self._n_classes)
        check_settings({"doubtful_rows": doubtful_rows})
        if machine.kernel.name in ("precomputed", "sigmoid") or getattr(self, "C", 1) == np.inf:
            raise ValueError("certify has no bound for C=inf, or a sigmoid or precomputed kernel")
        with all_cores():
            examples, _ = self._examples(X, y, sample_weight).distinct()
            self._check_learnable(examples)
            targets = self._targets(examples)
            return certify(machine, examples.X, targets, doubtful_rows, Progress(self.max_time))

    @contextmanager
    def _training(self, anew: bool) -> Iterator[Progress]:
        """Lend the cores and a progress; after an error or Ctrl-C, put the earlier model back."""
        check_settings(vars(self))
        before = dict(vars(self))
        layout = "{desc}: {n} steps [{elapsed}{postfix}]"
        bar = tqdm(desc=type(self).__name__, bar_format=layout) if self.verbose else None

        def show(state: str) -> None:
            if bar is not None:
                bar.set_postfix_str(state, refresh=False)
                bar.update()

        try:
            if anew:
                self.__dict__ = {name: v for name, v in before.items() if not name.endswith("_")}
            with all_cores(), nullcontext() if bar is None else bar:
                yield Progress(self.max_time, show, None if self.max_iter < 0 else self.max_iter)
        except BaseException:
            self.__dict__ = before
            raise

    def _examples(self, X: Any, y: Any, sample_weight: Any = None, reset: bool = False) -> Examples:
        """Check the data. With `reset`, it also sets the features, and the classes if unknown."""
        if self.kernel == "precomputed" and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported; pass X.toarray()")
        if self.__sklearn_tags__().target_tags.required:
            X, y = validate_data(self, X, y, reset=reset, **ROWS)
        else:
            X = validate_data(self, X, reset=reset, **ROWS)
            y = np.zeros(X.shape[0])
        if reset:
            self.sparse_input_ = sparse.issparse(X)
            if not hasattr(self, "classes_"):
                self._set_classes(y)
        rows = X if callable(self.kernel) else fastest_form(X)
        return Examples(rows, self._encode(y), check_weights(sample_weight, len(y)))

    def _check_learnable(self, examples: Examples) -> None:
        if not len(examples):
            raise ValueError(NO_WEIGHT)

    def _kernel_for(self, examples: Examples) -> Kernel:
        gamma, width = self.gamma, examples.X.shape[1]
        if self.kernel == "linear" or callable(self.kernel):
            return Kernel(self.kernel)
        if gamma == "scale":
            variance = examples.variance()
            if not np.isfinite(variance):
                raise ValueError("the variance of X overflows; scale the features")
            gamma = 1 / (width * variance) if variance > 1e-300 else 1.0
        gamma = 1 / width if gamma == "auto" else float(gamma)
        return Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))

    def _train(self, examples: Examples, progress: Progress, kernel: Kernel | None = None) -> Fit:
        """Solve for distinct `examples`, without changing the estimator."""
        kernel = kernel or self._kernel_for(examples)
        return self._learn(kernel, examples.X, progress, self._targets(examples))

    def _learn(self, kernel: Kernel, X: Rows, progress: Progress, targets: Targets) -> Fit:
        rows = TrainingRows.of(kernel, X, may_shift=not targets.nu)
        fit = self._solve(rows, targets, progress)
        return replace(fit, machine=rows.unshifted(fit.machine))

    def _keep(
        self, examples: Examples, fit: Fit, progress: Progress, origin: Array | None = None
    ) -> None:
        """Set the fitted attributes. `origin` says which row of the user's each example is."""
        support = None if origin is None or fit.support is None else origin[fit.support]
        self._set_machine(fit.machine, support)
        self.status_ = fit.status
        self.n_iter_: Any = int(np.max(fit.iterations))
        if fit.status in _SHORTFALLS:
            message = _SHORTFALLS[fit.status]
            if fit.status == "max_iter" and 0 <= self.max_iter <= self.n_iter_:
                message = f"Solver terminated early (max_iter={self.max_iter}); raise max_iter"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _forget_kernel_matrix(self, objects: Any) -> None:
        """Let the machine predict from kernel values, and keep only the `objects` that it needs."""
        machine = replace(self.machine_, kernel=Kernel("precomputed"))
        self.support_ = machine.vectors[:, 0].astype(int)
        if objects is not None:
            self.support_objects_ = _safe_indexing(objects, self.support_)
            machine = replace(machine, vectors=np.arange(len(machine), dtype=float)[:, None])
            del self.n_features_in_
        self.machine_ = machine

    def _kernel_values(self, objects: Any, others: Any) -> Array:
        assert callable(self.kernel)
        values = check_array(dense(self.kernel(objects, others)), ensure_min_features=0)
        if values.shape != (wanted := (len(objects), len(others))):
            raise ValueError(f"the kernel function gave the shape {values.shape}, not {wanted}")
        return values

    def _rng(self) -> np.random.Generator:
        # No seed means a fixed one: those who come from SVC expect two fits to agree.
        seed = 0 if self.random_state is None else self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        return np.random.default_rng(seed)

    def _apply(self, X: Any, answer: Callable[[Any, Rows], Array]) -> Any:
        self._machine  # noqa: B018  (raises if there is none)
        if blocks.is_dask(X):
            like = answer(self, np.zeros((1, self.n_features_in_)))
            return blocks.map_rows(partial(copy(self)._apply, answer=answer), X, like)
        return super()._apply(X, answer)

    def _rows(self, X: Any) -> Rows:
        if hasattr(self, "support_objects_"):
            return self._kernel_values(X, self.support_objects_)
        # On a single row, scikit-learn's checks would take longer than the prediction.
        plain = type(X) is np.ndarray and X.dtype == float and X.shape == (1, self.n_features_in_)
        if plain and not hasattr(self, "feature_names_in_") and np.isfinite(X).all():
            return X
        return validate_data(self, X, reset=False, accept_sparse="csr")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags


def _square(gram: Array) -> Array:
    if gram.shape[0] != gram.shape[1]:
        raise ValueError(f"a precomputed kernel matrix must be square, not of shape {gram.shape}")
    return gram
