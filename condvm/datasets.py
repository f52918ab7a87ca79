"""The paper's artificial data, and the recorded results of this release's benchmarks."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from condvm.arrays import Array

__all__ = ["load_results", "make_swiss_roll"]

NOISE = 0.05


def make_swiss_roll(
    n_samples: int, random_state: int | np.random.Generator | None = None
) -> tuple[Array, Array]:
    """Draw the swiss roll of Matsumoto and others, as their section 4.1 prints it.

    A position τ is uniform on (0, 3π); the inner half has label 1 and the outer half -1.
    Normal noise of standard deviation 0.05 is added to the angle and to the radius, angle / 3π.
    The third feature is uniform on (-1, 1) and says nothing about the label.

    Parameters
    ----------
    n_samples : int
        The number of rows.
    random_state : int or numpy.random.Generator, default=None
        A seed, for the same rows at every call.

    Returns
    -------
    X : ndarray of shape (n_samples, 3)
        The rows.
    y : ndarray of shape (n_samples,)
        Their labels, 1 or -1.

    Examples
    --------
    >>> from condvm.datasets import make_swiss_roll
    >>> X, y = make_swiss_roll(1000, random_state=0)
    >>> X.shape, y[:3]
    ((1000, 3), array([-1,  1,  1]))
    """
    rng = np.random.default_rng(random_state)
    position = rng.uniform(0, 3 * np.pi, n_samples)
    angle = position + rng.normal(0, NOISE, n_samples)
    radius = angle / (3 * np.pi) + rng.normal(0, NOISE, n_samples)
    height = rng.uniform(-1, 1, n_samples)
    X = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    return X, np.where(position < 1.5 * np.pi, 1, -1)


def load_results(name: str) -> dict[str, Any]:
    """Read what one of the project's benchmarks measured for this release.

    The results are installed with the package, so that a chapter runs in any folder.

    Parameters
    ----------
    name : str
        The name of a file in the repository's `book/results`, without `.json`.

    Returns
    -------
    record : dict
        The measurements under `"results"`, with the `"machine"` and `"versions"` that gave them.

    Examples
    --------
    >>> from condvm.datasets import load_results
    >>> sorted(load_results("swiss_roll"))
    ['machine', 'results', 'versions']
    """
    folder = Path(__file__).parent / "results"  # A wheel holds a copy of the checkout's folder.
    if not folder.is_dir():
        folder = Path(__file__).parents[1] / "book/results"
    paths = {path.stem: path for path in sorted(folder.glob("*.json"))}
    if name not in paths:
        raise ValueError(f"no results are named {name!r}; there are {', '.join(paths)}")
    return json.loads(paths[name].read_text(encoding="utf-8"))
