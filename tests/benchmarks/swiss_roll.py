"""What the paper's experiment needs beyond the runs of peers.py, which calls this."""

import tracemalloc

from svm_trials import apart, trial

from condvm import CondensedSVC


def peak_megabytes(data):
    tracemalloc.start()
    CondensedSVC(**data.settings).fit(data.X, data.y).predict(data.X)
    return tracemalloc.get_traced_memory()[1] / 1e6


def experiment(data, compared):
    return {
        "rows": len(data.y),
        "test_rows": len(data.y_test),
        "condensed": compared["condensed"],
        "paper": apart(trial, CondensedSVC(**data.settings, solver="paper"), data),
        "libsvm": compared["libsvm"],
        "peak_megabytes": apart(peak_megabytes, data),
    }
