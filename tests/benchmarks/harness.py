"""What all benchmarks share: the data folder, a stopwatch and the results files."""

import json
import os
import platform
import sys
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path

from cpuinfo import get_cpu_info
from threadpoolctl import threadpool_info

from condvm.io.atomic import atomic_path

RESULTS = Path(__file__).parents[2] / "book" / "results"


def data_folder():
    if "CONDVM_DATA" not in os.environ:
        sys.exit("Set CONDVM_DATA to the folder that holds the benchmark data.")
    return Path(os.environ["CONDVM_DATA"])


def timed(function, *args, **kwargs):
    """Return the function's result and the wall seconds that it took."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - start


@cache
def processor():
    return get_cpu_info()["brand_raw"]


def earlier_results(name):
    """What book/results/NAME.json holds, for a run that replaces only a part of it."""
    path = RESULTS / f"{name}.json"
    return json.loads(path.read_text())["results"] if path.exists() else {}


def write_results(name, results, packages=()):
    """Write book/results/NAME.json with the hardware and the versions that gave it."""
    blas = {pool.get("architecture") for pool in threadpool_info()} - {None}
    record = {
        "machine": {
            "processor": processor(),
            "cores": os.cpu_count(),
            "blas_kernels": sorted(blas),
        },
        "versions": {
            "python": platform.python_version(),
            **{p: version(p) for p in ("condvm", "numpy", "scipy", "scikit-learn", *packages)},
        },
        "results": results,
    }
    with atomic_path(RESULTS / f"{name}.json") as path:
        path.write_text(json.dumps(record, indent=1, default=lambda x: x.tolist()) + "\n")
