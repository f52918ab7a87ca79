"""The uncondensed SVMs."""

from condvm.estimators.base import KernelMachine
from condvm.estimators.docstrings import estimator
from condvm.estimators.outputs import Classifier, OneClass, Regressor
from condvm.solvers.dual.exact import solve_exact
from condvm.solvers.progress import Progress
from condvm.solvers.targets import Fit, Targets
from condvm.solvers.training import TrainingRows


class Exact(KernelMachine):
    """Solves by decomposition, until the optimality conditions hold to `tol`."""

    def _solve(self, rows: TrainingRows, targets: Targets, progress: Progress) -> Fit:
        return solve_exact(rows, targets, self.tol, progress)


@estimator
class ExactSVC(Classifier, Exact):
    """The support vector classifier that libSVM finds, by block decomposition.

    It minimises ``½|w|² + C Σ max(0, 1 - y f(x))`` for each pair of classes. Equal rows share one
    vector.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $attributes

    References
    ----------
    Cortes and Vapnik, "Support-Vector Networks".

    Examples
    --------
    >>> ExactSVC(kernel="linear").fit([[0], [1], [3], [4]], ["a", "a", "b", "b"]).support_
    array([1, 2])
    """


@estimator
class ExactSVR(Regressor, Exact):
    """The ε-insensitive support vector regressor that libSVM finds, by block decomposition.

    It minimises ``½|w|² + C Σ max(0, |y - f(x)| - epsilon)``. Equal rows share one vector.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $attributes

    References
    ----------
    Smola and Schölkopf, "A Tutorial on Support Vector Regression".

    Examples
    --------
    >>> model = ExactSVR(kernel="linear", C=10).fit([[0], [1], [2]], [0.0, 1.0, 2.0])
    >>> model.predict([[3]]).round(2)
    array([2.8])
    """


@estimator
class ExactOneClassSVM(OneClass, Exact):
    """The one-class SVM that libSVM finds, for detecting outliers and novelties.

    It minimises ``½|w|² - nu n ρ + Σ max(0, ρ - w·φ(x))`` over the ``n`` rows, like
    `sklearn.svm.OneClassSVM`. Equal rows share one vector.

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
    >>> ExactOneClassSVM(gamma=0.1).fit([[0], [1], [2], [3], [4]]).predict([[2], [9]])
    array([ 1, -1])
    """
