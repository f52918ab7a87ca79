"""The text of every parameter and attribute, written once and inserted where it is shown."""

import inspect
import re
from dataclasses import dataclass, fields
from textwrap import indent
from typing import Any, TypeVar, dataclass_transform

Documented = TypeVar("Documented")

_TEXT = """
C : float, default=1.0
    The cost of each unit of loss; a larger `C` fits the rows more closely. ``inf`` allows no loss.
nu : float, default=0.5
    In (0, 1]: about the share of the training rows that are flagged as outliers.
kernel : str or callable, default="rbf"
    ``"rbf"``, ``"linear"``, ``"poly"``, ``"sigmoid"``, ``"laplacian"``, ``"precomputed"``, or a
    function that returns the kernel matrix between two sets of rows.
gamma : {"scale", "auto"} or float, default="scale"
    The kernel's coefficient, as in ``exp(-gamma |x - z|²)``; a larger one is more local.
    ``"scale"`` is ``1 / (n_features * X.var())``, and ``"auto"`` is ``1 / n_features``.
degree : int, default=3
    The power in the kernel ``(gamma x·z + coef0)^degree``.
coef0 : float, default=0.0
    The constant in the polynomial and sigmoid kernels.
epsilon : float, default=0.1
    Errors up to this size, in the target's units, cost nothing.
class_weight : dict or "balanced", optional
    Multiplies `C` for each class. ``"balanced"`` gives every class the same total weight.
probability : bool, default=False
    Provide `predict_proba`. It costs one more fit, or up to four on fewer than 4,000 rows.
decision_function_shape : {"ovr", "ovo"}, default="ovr"
    With three classes or more, whether `decision_function` scores classes or pairs of them.
break_ties : bool, default=True
    Give a tied vote to the class with the highest score. If False, it goes to the first class,
    as in libSVM and by default in `sklearn.svm.SVC`.
score_tol : float, optional
    The accuracy or R² that may be given up for a smaller model, such as 0.005. By default the
    accuracy promise holds.
max_vectors : int, optional
    A budget of vectors. The model may then be less accurate than promised.
solver : {"auto", "paper"}, default="auto"
    ``"paper"`` takes one row at a time, as printed. It is slow, and makes no promise.
theta : float, default=0.99
    The paper's solver merges two vectors when their kernel value is at least this.
tol : float, default=1e-3
    The KKT violation at which the exact solver stops; in regression, relative to the spread of
    the targets.
max_iter : int, default=-1
    A limit on the solver's iterations, or -1 for none. One iteration may move many
    coefficients. With a limit, a condensed estimator solves the exact SVM.
max_time : float, optional
    Seconds after which `fit` warns and keeps the model that it has.
verbose : bool, default=False
    Show progress on standard error.
random_state : int, RandomState or Generator, optional
    Seeds the sampling. Without it the seed is fixed, so that two fits agree.
shrinking : bool, default=True
    Accepted so that calls written for scikit-learn run. It does not change the fit.
cache_size : float, optional
    Accepted likewise; no kernel column is cached.

X : {array-like, sparse matrix} of shape (n_samples, n_features)
    The rows. With a precomputed kernel, their kernel values against the training rows.
y : array-like of shape (n_samples,)
    Classes or real targets. The one-class machines ignore it.
sample_weight : array-like of shape (n_samples,), optional
    Not negative. A weight of 2 is the same as the row twice.

classes_ : ndarray of shape (n_classes,)
    The labels, sorted.
class_weight_ : ndarray of shape (n_classes,)
    What `C` was multiplied by for each class.
calibration_ : Calibration or None
    The slope and intercept that turn each output into log odds.
machine_ : Machine
    The fitted function. With classes it has an output for each pair, positive for the second;
    or one for each class, if it has condensed more than three.
support_ : ndarray of shape (n_vectors,)
    The training row that each vector is. Absent if the vectors are not rows given to `fit`.
status_ : str
    ``"converged"``, or what ended the fit: ``"max_vectors"``, ``"max_time"``, ``"max_iter"`` or
    ``"stalled"``. The last three also give a ``ConvergenceWarning``.
n_iter_ : int, or ndarray of shape (n_pairs,) for a classifier
    The solver's iterations.
n_features_in_ : int
    The number of features.
feature_names_in_ : ndarray of shape (n_features_in_,)
    The names of the columns, if `X` had them.
shape_fit_ : tuple of int
    The shape of the training data.
"""
_ENTRIES = {match[1]: match[0] for match in re.finditer(r"(?m)^(\w+) : .*(\n    .*)+", _TEXT)}
_ATTRIBUTES = [name for name in _ENTRIES if name.endswith("_")]


def documented(target: Documented) -> Documented:
    """Expand each line ``$name`` in the docstring of a function, or of a class and its methods.

    In an estimator's, ``$parameters`` and ``$attributes`` stand for all of its own.
    """

    def expanded(line: re.Match[str]) -> str:
        names, kind = [line[2]], target
        if line[2] == "parameters":
            own = {field.name for field in fields(kind)}  # type: ignore[arg-type]
            names = [name for name in _ENTRIES if name in own]
        elif line[2] == "attributes":
            names = _ATTRIBUTES if hasattr(kind, "class_weight") else _ATTRIBUTES[3:]
        return indent("\n".join(_ENTRIES[name] for name in names), line[1])

    members: list[Any] = [target, *filter(inspect.isfunction, vars(target).values())]
    for member in members:
        if member.__doc__:
            member.__doc__ = re.sub(r"(?m)^( *)\$(\w+)$", expanded, member.__doc__)
    return target


@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(kind: type[Documented]) -> type[Documented]:
    """Make the fields of a class, and of its bases, its `documented` keyword parameters."""
    return documented(dataclass(kind, kw_only=True, eq=False, repr=False))
