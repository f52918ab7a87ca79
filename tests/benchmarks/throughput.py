"""The machine's best speed at matrix products and `exp`, and the share of it that we use."""

import os
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
from harness import timed

from condvm.kernels import Kernel, Points
from condvm.parallel import all_cores

SIDE, EXP_ENTRIES, EXP_CALLS = 2048, 2**15, 1000


def best_seconds(function, *args):
    return min(timed(function, *args)[1] for _ in range(5))


def peak(dtype):
    """On all cores: operations a second in a large square product, and `exp`s within the cache."""
    square = -np.random.default_rng(0).random((SIDE, SIDE), dtype)
    exponents, cores = square.ravel()[:EXP_ENTRIES], len(os.sched_getaffinity(0))

    def exps(out):
        for _ in range(EXP_CALLS):
            np.exp(exponents, out=out)

    with ThreadPoolExecutor(cores) as pool:
        outs = np.empty((cores, EXP_ENTRIES), dtype)
        exp_seconds = best_seconds(lambda: list(pool.map(exps, outs)))
    return {
        "exp": cores * EXP_CALLS * EXP_ENTRIES / exp_seconds,
        "product": 2 * SIDE**3 / best_seconds(np.matmul, square, square, np.empty_like(square)),
    }


def peaks():
    return {dtype: peak(dtype) for dtype in ("float32", "float64")}


def least_seconds(rates, width, function, *args):
    """What the Gaussian kernel values that a call computes would take at the peak rates."""
    costs, block = [], Points.block

    def counted(*args, **kwargs):
        values = block(*args, **kwargs)
        rate = rates[values.dtype.name]
        costs.append(values.size * (2 * width / rate["product"] + 1 / rate["exp"]))
        return values

    with patch.object(Points, "block", counted):
        function(*args)
    return sum(costs)


def expansion_share(rates, width, rows=2**16, vectors=512):
    """The solver's inner operation: many rows against some vectors, in float32."""
    rng = np.random.default_rng(0)
    X, kernel = rng.random((rows, width)), Kernel("rbf", 1 / width)
    points = kernel.lift(X, kernel.centre(X), np.float32)
    call = (points.expand, X[:vectors], rng.random(vectors))
    with all_cores():
        return least_seconds(rates, width, *call) / best_seconds(*call)
