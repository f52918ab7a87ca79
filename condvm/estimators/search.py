"""The search for C and γ, with scikit-learn's interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from condvm.arrays import Array
from condvm.estimators.checks import check_settings
from condvm.estimators.docstrings import documented
from condvm.estimators.outputs import Classifier, Regressor
from condvm.solvers.search import search

#: Cross-validation needs this many rows of a quantity, or in each of two classes.
LEAST_ROWS = 3


def _offers(method: str) -> Callable[[Any], bool]:
    return lambda self: self.refit and hasattr(self.estimator, method)


@documented
@dataclass(eq=False, repr=False)
class SVMSearchCV(MetaEstimatorMixin, BaseEstimator):
    """Find an SVM's `C` and `gamma` by cross-validation, in place of ``GridSearchCV``.

    It tries a wide grid on about a thousand rows. From the best setting it then moves by factors
    of 4 in `C` and 2 or 4 in `gamma`, on three times more rows at each stage. It compares the exact
    SVM's smoothed accuracy or R², weighted as the estimator weights its rows.

    Parameters
    ----------
    estimator : CondensedSVC, CondensedSVR, ExactSVC or ExactSVR
        Its `gamma` is the middle of the grid, and its `max_time`, `verbose` and `random_state`
        hold for the search too. In a pipeline, make the search the last step.
    parameters : sequence of {"C", "gamma"}, default=("C", "gamma")
        What to tune. The linear kernel has only `C`.
    max_samples : int, default=30_000
        The most rows that one trial trains on.
    refit : bool, default=True
        Fit the best setting on all rows.

    Attributes
    ----------
    best_params_ : dict
    best_score_ : float
        Its cross-validated accuracy or R² in the last stage. The best of many is a little high,
        and a model of fewer rows a little low: measure on rows that the search has not seen.
    best_estimator_ : estimator
        With `refit`. This is the model to `save` or export.
    cv_results_ : dict of ndarray
        ``"param_C"``, ``"param_gamma"``, ``"n_samples"`` and ``"mean_test_score"`` of each trial
        that was not dropped early.

    References
    ----------
    DeCoste and Wagstaff, "Alpha Seeding for Support Vector Machines".

    Examples
    --------
    >>> from condvm import ExactSVC
    >>> X = np.linspace(0, 1, 200)[:, None]
    >>> y = np.sin(30 * X[:, 0]) > 0
    >>> SVMSearchCV(ExactSVC()).fit(X, y).score(X, y) > 0.95 > ExactSVC().fit(X, y).score(X, y)
    True
    """

    estimator: Any
    parameters: Sequence[str] = ("C", "gamma")
    max_samples: int = 30_000
    refit: bool = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search, and then fit the best setting.

        Parameters
        ----------
        $X
        $y
        $sample_weight

        Returns
        -------
        self
        """
        names, probe = self._names(), clone(self.estimator)
        with probe._training(anew=True) as progress:
            examples = probe._examples(X, y, sample_weight, reset=True)
            examples = examples[np.flatnonzero(examples.weight)]
            probe._check_learnable(examples)
            has_classes = isinstance(probe, Classifier)
            rows = np.sort(np.bincount(examples.y))[-2] if has_classes else len(examples)
            if rows < LEAST_ROWS:
                need = f"{LEAST_ROWS} rows" + " in each of two classes" * has_classes
                raise ValueError(f"the search needs at least {need}, not n_samples={rows}")
            if "C" in names:  # In regression, C has the unit of the target.
                probe.C = 1.0 if has_classes else float(examples.y.std()) or 1.0
            kernel = probe._kernel_for(examples)
            # Without a constant, γ only multiplies the polynomial kernel, as C does.
            is_redundant = kernel.name == "poly" and not kernel.coef0 and "C" in names
            free = "C" in names, "gamma" in names and not is_redundant
            problem = kernel, examples.X, probe._targets(examples)
            best, trials = search(*problem, free, self.max_samples, probe._rng(), progress)
        first = {"C": probe.C, "gamma": kernel.gamma}
        params = {name: first[name] * getattr(best, name) for name in names}
        if self.refit:
            tuned = clone(self.estimator).set_params(**params)
            self.best_estimator_ = tuned.fit(X, y, sample_weight)
        C, gamma, sizes, scores = np.transpose(trials)
        self.best_params_, self.best_score_ = params, best.score
        self.cv_results_ = {
            "param_C": first["C"] * C,
            "param_gamma": first["gamma"] * gamma,
            "n_samples": sizes.astype(int),
            "mean_test_score": scores,
        }
        for name in vars(probe).keys() & {"classes_", "n_features_in_", "feature_names_in_"}:
            setattr(self, name, getattr(probe, name))
        return self

    @available_if(_offers("predict"))
    def predict(self, X: Any) -> Array:
        """Return ``best_estimator_.predict(X)``."""
        return self._best.predict(X)

    @available_if(_offers("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """Return ``best_estimator_.decision_function(X)``."""
        return self._best.decision_function(X)

    @available_if(_offers("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """Return ``best_estimator_.predict_proba(X)``."""
        return self._best.predict_proba(X)

    @available_if(_offers("score"))
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return ``best_estimator_.score(X, y, sample_weight)``: the accuracy, or R²."""
        return self._best.score(X, y, sample_weight)

    @property
    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def _names(self) -> list[str]:
        """Check the settings, and return the names to tune."""
        if not isinstance(self.estimator, Classifier | Regressor):
            kind = type(self.estimator).__name__
            raise TypeError(f"SVMSearchCV tunes a condvm classifier or regressor, not a {kind}")
        if callable(kernel := self.estimator.kernel) or kernel == "precomputed":
            raise ValueError("SVMSearchCV needs a named kernel; for others, use GridSearchCV")
        asked = {self.parameters} if isinstance(self.parameters, str) else {*self.parameters}
        names = [name for name in ("C", "gamma")[: 1 if kernel == "linear" else 2] if name in asked]
        if not names or asked - {"C", "gamma"}:
            raise ValueError(
                f"parameters must name C, or gamma where the kernel has it, not {self.parameters!r}"
            )
        check_settings(vars(self))
        return names

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)
