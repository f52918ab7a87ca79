"""condvm with its defaults, beside every peer, on every set.

    python tests/benchmarks/peers.py [SET ...]

Each set replaces its own entry in the results as soon as it is done. Each fit runs in a forked
process, which can be stopped. This one must run no model itself: threads do not survive a fork.
"""

import argparse
import math
import statistics
import sys
from importlib import import_module

import numpy as np
import shortcuts
import swiss_roll
import untuned_sets
from harness import earlier_results, timed, write_results
from svm_trials import CACHE_MEGABYTES, SHORT_SECONDS, apart, least_score, load, score, trial

from condvm import CondensedSVC, CondensedSVR

PUBLIC = [
    *("a9a", "ijcnn1", "w8a", "codrna", "skin", "kdd99", "covtype"),
    *("letter", "mnist", "california", "kin40k"),
]
SETS = [*PUBLIC, "swiss_roll", *untuned_sets.SETS]
LIBRARIES = {"libsvm": "sklearn.svm", "intelex": "sklearnex.svm"}
BUDGETS = (16, 64, 256)
#: Below this many rows, the peer to match is libSVM.
SMALL_ROWS = 10_000
#: A peer is stopped at this many times condvm's fit.
LEAD = 10
#: An exact peer that may yet be the faster of the two is given at least this long.
EXACT_SECONDS = 10
#: The limit for every peer where no exact one can end, and the limit for condvm anywhere.
HUGE_SET_SECONDS, OUR_SECONDS = 15, 100


def seeded(data):
    """Three seeds; or one, if it is slow."""
    models = [data.pick(CondensedSVC, CondensedSVR, random_state=seed) for seed in range(3)]
    first = trial(models[0], data, OUR_SECONDS)
    return [first, *(trial(model, data) for model in models[1:] if first["fit_seconds"] <= 5)]


def exact(peer, data, patience=0):
    def run():
        svm = import_module(LIBRARIES[peer])
        return trial(data.pick(svm.SVC, svm.SVR, cache_size=CACHE_MEGABYTES), data, patience)

    try:
        return apart(run) or {"stopped_after_seconds": patience}
    except MemoryError:
        if not patience:
            raise
        return {"out_of_memory": True}


def reference(name, data):
    """The name and the run of what sets the promised score. No limit is put on its time."""
    if name in untuned_sets.LOG_ODDS:
        return "bayes", {"score": score(data, untuned_sets.LOG_ODDS[name](data.X_test) > 0)}
    peer = "libsvm" if len(data.y) < SMALL_ROWS or name == "swiss_roll" else "intelex"
    return peer, exact(peer, data)


def least_libsvm_seconds(subsamples, n):
    """libSVM's time grows at least as fast as its rows. Quick rungs are mostly overhead."""
    slow = [rung for rung in subsamples["rungs"] if rung["fit_seconds"] > 0.1]
    return max((rung["fit_seconds"] * n / rung["size"] for rung in slow), default=0)


def at_budget(data, ladders, budget):
    run = apart(trial, data.pick(CondensedSVC, CondensedSVR, max_vectors=budget), data)
    rival = shortcuts.best_nystroem(data, ladders, 4 * budget)
    return run | {"budget": budget, "nystroem_score": rival}


def compare(name, data):
    ours = apart(seeded, data) or [{"stopped_after_seconds": OUR_SECONDS}]
    our_seconds = statistics.median(run.get("fit_seconds", OUR_SECONDS) for run in ours)
    judge, judged = reference(name, data)
    least, exact_seconds = least_score(data, judged["score"]), judged.get("fit_seconds", math.inf)
    limit = min(LEAD * our_seconds, HUGE_SET_SECONDS if judge == "bayes" else exact_seconds)
    runs = {judge: judged}
    for method in shortcuts.METHODS:
        runs[method] = shortcuts.climb(data, method, least, max(limit, SHORT_SECONDS))
        limit = min(limit, runs[method].get("fit_seconds", math.inf))
    patience = max(min(exact_seconds, EXACT_SECONDS), limit, SHORT_SECONDS)
    if judge != "libsvm" and least_libsvm_seconds(runs["subsample"], len(data.y)) > patience:
        runs["libsvm"] = {"stopped_after_seconds": patience, "foreseen": True}
    runs |= {peer: exact(peer, data, patience) for peer in LIBRARIES if peer not in runs}
    return runs | {
        "shape": data.X.shape,
        "test_rows": len(data.y_test),
        "classes": None if data.is_regression else len(np.unique(data.y)),
        "settings": data.settings,
        "tuned": name not in untuned_sets.SETS,
        "judge": judge,
        "least_score": least,
        "condensed": ours,
        "budgets": [at_budget(data, runs, budget) for budget in BUDGETS if name in PUBLIC],
    }


def record(name):
    data = load(name)
    results = earlier_results("peers") | {name: compare(name, data)}
    write_results("peers", {n: results[n] for n in SETS if n in results}, ["scikit-learn-intelex"])
    if name == "swiss_roll":
        write_results("swiss_roll", swiss_roll.experiment(data, results[name]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", help=f"by default all of: {', '.join(SETS)}")
    names, failed = parser.parse_args().sets or SETS, []
    if unknown := sorted(set(names) - set(SETS)):
        parser.error(f"there is no {', '.join(unknown)}; choose from {', '.join(SETS)}")
    for name in names:
        try:
            print(f"{name}: done in {timed(record, name)[1]:.0f} s", flush=True)
        except (OSError, MemoryError) as error:
            print(f"{name}: {error}", flush=True)
            failed.append(name)
    return f"failed, so their results may be old: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
