"""The Condensed Vector Machine."""

from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import validate_data

from condvm.arrays import Array
from condvm.estimators import blocks
from condvm.estimators.base import KernelMachine
from condvm.estimators.docstrings import estimator
from condvm.estimators.outputs import Classifier, OneClass, Regressor
from condvm.solvers.examples import Examples
from condvm.solvers.paper import solve_paper
from condvm.solvers.passes import Sampler, Source, solve_in_passes
from condvm.solvers.primal.default import solve_default
from condvm.solvers.progress import Progress
from condvm.solvers.streaming import Stream
from condvm.solvers.targets import Fit, Targets
from condvm.solvers.training import TrainingRows


@estimator
class Condensed(KernelMachine):
    """Merges vectors while it trains, on rows in memory, in a stream, on disk or on a cluster."""

    score_tol: float | None = None
    max_vectors: int | None = None
    solver: str = "auto"
    theta: float = 0.99

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the rows of `X`. After an error or Ctrl-C, the earlier model stays.

        A Dask array or a large `numpy.memmap` is visited block by block, and never copied whole.

        Parameters
        ----------
        $X
        $y
        $sample_weight

        Returns
        -------
        self
        """
        if blocks.lies_elsewhere(X) and self.kernel != "precomputed":
            return self.fit_in_passes(blocks.Blocks.of(X, y, sample_weight))
        return super().fit(X, y, sample_weight)

    def fit_in_passes(self, source: Source) -> Self:
        """Train on rows that `source` shows one block at a time, as often as it is asked.

        Parameters
        ----------
        source : object
            It has a ``shape``; a method ``labels()``, which returns the classes; and a method
            ``visit(function)``, which returns the list of ``function(number, X, y, weight)`` over
            its numbered blocks. The weight may be None.

        Returns
        -------
        self
        """
        self._check_takes_batches()
        with self._training(anew=True) as progress:
            validate_data(self, np.zeros((1, source.shape[1])), skip_check_array=True)
            self.shape_fit_ = source.shape
            if is_classifier(self):
                self._set_classes(source.labels())

            def train(sample: Examples) -> Fit:
                self._check_learnable(sample)
                return self._train(sample, progress)

            model, seed = copy(self), int(self._rng().integers(2**31))
            sampler = Sampler(model._examples, model._targets, source.shape[0], seed)
            self._keep(*solve_in_passes(source, sampler, train), progress)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, in bounded memory. Earlier rows are not forgotten.

        Parameters
        ----------
        $X
        $y
        $sample_weight

        Returns
        -------
        self
        """
        return self._partial_fit(X, y, sample_weight)

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        self._check_takes_batches()
        first = not self.__sklearn_is_fitted__()
        if not first and not hasattr(self, "stream_"):
            raise ValueError(
                "this model holds none of the rows that it learned from, so partial_fit would "
                "forget them; to go on later, store it with condvm.save(..., resumable=True)"
            )
        with self._training(anew=first) as progress:
            if first:
                self._set_classes(classes)
                self.stream_ = Stream()
            given = self._examples(X, y, sample_weight, reset=first)
            batch, _ = given.distinct()
            stream = replace(self.stream_, seen=self.stream_.seen + len(given))
            if first and not len(batch):
                raise ValueError("every weight in the first batch is zero")
            if not first and len(batch):
                stream = stream.extended(batch, self._targets(batch), self.machine_)
            self.stream_, self.shape_fit_ = stream, (stream.seen, self.n_features_in_)
            if first or stream.needs_fit:
                examples = batch if first else stream.examples().distinct()[0]
                self._keep(examples, self._train(examples, progress), progress)
            self.stream_ = self.stream_.bounded(self._rng)
        return self

    def _check_takes_batches(self) -> None:
        if self.kernel == "precomputed":
            raise ValueError("a precomputed kernel needs all rows at once; use fit")

    def _solve(self, rows: TrainingRows, targets: Targets, progress: Progress) -> Fit:
        shared = self._rng(), self.tol, self.max_vectors, progress
        if self.solver == "paper":
            return solve_paper(rows, targets, self.theta, *shared)
        return solve_default(rows, targets, *shared, score_tol=self.score_tol)

    def _keep(
        self, examples: Examples, fit: Fit, progress: Progress, origin: Array | None = None
    ) -> None:
        super()._keep(examples, fit, progress, origin)
        stream = getattr(self, "stream_", None) or Stream(seen=self.shape_fit_[0], private=True)
        self.stream_ = stream.refitted(examples, self._targets(examples), fit).bounded(self._rng)

    def __getstate__(self) -> dict[str, Any]:
        # The rows that are kept for a later `partial_fit` stay in this process's memory.
        return {name: v for name, v in super().__getstate__().items() if name != "stream_"}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = copy(self)
        twin.__dict__ = deepcopy(self.__dict__, memo)
        return twin


@estimator
class CondensedSVC(Classifier, Condensed):
    """A support vector classifier that merges its vectors while it trains.

    It minimises ``½|w|² + C Σ max(0, 1 - y f(x))`` like `sklearn.svm.SVC`, on as few vectors as
    keep its expected error within ``min(1.1 e + 0.02, e + 0.3)`` percent, where ``e`` is the exact
    SVM's. That is a tested aim, not a theorem. A problem that does not condense is solved exactly.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $attributes

    References
    ----------
    Nguyen, Matsumoto, Takishima and Hashimoto, "Condensed Vector Machines: Learning Fast Machine
    for Large Data".

    Examples
    --------
    >>> from condvm.datasets import make_swiss_roll
    >>> model = CondensedSVC(gamma=1.0).fit(*make_swiss_roll(50_000, random_state=0))
    >>> len(model.support_vectors_) <= 64, model.score(*make_swiss_roll(10_000, 1)) > 0.99
    (True, True)
    """

    def partial_fit(  # type: ignore[override]
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn from one more batch, in bounded memory. Earlier rows are not forgotten.

        Parameters
        ----------
        $X
        $y
        classes : array-like of shape (n_classes,), optional
            All labels of the stream. The first call needs them.
        $sample_weight

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("the first call to partial_fit needs classes=, all of the labels")
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} differs from the first call's {self.classes_!r}")
        return self._partial_fit(X, y, sample_weight, classes)


@estimator
class CondensedSVR(Regressor, Condensed):
    """A support vector regressor that merges its vectors while it trains.

    It minimises ``½|w|² + C Σ max(0, |y - f(x)| - epsilon)`` like `sklearn.svm.SVR`, and aims at
    no more than 1.1 times the exact SVM's squared error, and an R² no more than 0.005 lower.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> X = np.linspace(-3, 3, 5000)[:, None]
    >>> CondensedSVR(gamma=1.0).fit(X, np.sin(X[:, 0])).score(X, np.sin(X[:, 0])) > 0.98
    True
    """


@estimator
class CondensedOneClassSVM(OneClass, Condensed):
    """A one-class SVM, for detecting outliers and novelties, that merges its vectors.

    It minimises ``½|w|² - nu n ρ + Σ max(0, ρ - w·φ(x))`` over the ``n`` rows, like
    `sklearn.svm.OneClassSVM`, which needs at least ``nu n`` vectors. It aims to rank rows as that
    does, and to flag the share `nu` of the training rows.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $attributes

    References
    ----------
    Schölkopf, Platt, Shawe-Taylor, Smola and Williamson, "Estimating the Support of a
    High-Dimensional Distribution".

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(5000, 2))
    >>> CondensedOneClassSVM(nu=0.1, gamma=0.1).fit(X).predict([[0, 0], [4, 4]])
    array([ 1, -1])
    """
