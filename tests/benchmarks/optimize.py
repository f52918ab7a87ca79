"""Measure the optimiser: python tests/benchmarks/optimize.py PART [--cache FOLDER].

Needs coco-experiment and soogo, and for the part `studies` optuna and torch. The peers' runs stay
in the results files and are not repeated; delete a file to run them again. The default was tuned on
BBOB instances below 14 and from 100 on, and is reported on others. Set OMP_NUM_THREADS=1.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import optimize_studies
import optimize_suite as suite
from harness import earlier_results, write_results
from scipy.optimize import rosen
from scipy.stats import binomtest

from condvm.optimize import Optimizer, maximize, minimize
from condvm.optimize.paper.strategy import Paper

INSTANCES, DIMENSIONS = tuple(range(21, 29)), (2, 5, 10)
#: COCO's last target: regrets below it count as equal.
SOLVED = 1e-8
RULES = ("largest", "smallest", "sparsest", "random")
EXAMPLE_MAXIMUM = 1.905961118715785


def ours(fun, dimension, budget, seed, rule=None):
    strategy = Paper(rule=rule) if rule else "auto"
    minimize(fun, [suite.BOX] * dimension, max_evals=budget, strategy=strategy, rng=seed)


def curves(cache, name, method, dimension, instances):
    """The least regret after each evaluation, in a row for each problem."""
    problems = [(f, dimension, i) for i in instances for f in suite.FUNCTIONS]
    runs = [suite.cached_run(cache, name, method, problem)["regrets"] for problem in problems]
    budget = suite.EVALUATIONS_PER_DIMENSION * dimension
    padded = [np.pad(run, (0, budget - len(run)), "edge") for run in runs]
    return np.minimum.accumulate(padded, axis=1).clip(min=SOLVED)


def summary(regrets):
    """Each problem's final regret, and the mean log regret at every tenth of the budget."""
    tenth = regrets.shape[1] // 10
    progress = np.log10(regrets[:, tenth - 1 :: tenth]).mean(axis=0).round(2)
    return {"final": regrets[:, -1], "mean_log_regret": progress}


def compare(mine, theirs):
    """Count on how many problems our final regret is lower, and on how many higher."""
    return {"problems": len(mine), "wins": (mine < theirs).sum(), "losses": (mine > theirs).sum()}


def evaluations_to_match(mine, theirs):
    """The median over all problems, or None if we never match on half of them."""
    matched = mine <= theirs[:, None]
    median = np.median(np.where(matched.any(axis=1), matched.argmax(axis=1) + 1, np.inf))
    return median if np.isfinite(median) else None


def bbob(cache):
    earlier, rows = earlier_results("optimize_bbob"), []
    runs = earlier.get("runs", {}) if earlier.get("instances") == list(INSTANCES) else {}
    for d in DIMENSIONS:
        mine, known = curves(cache, "condvm", ours, d, INSTANCES), runs.setdefault(str(d), {})
        known["condvm"] = summary(mine)
        for peer in ("dycors", "cobyqa"):
            if peer not in known:
                known[peer] = summary(curves(cache, peer, getattr(suite, peer), d, INSTANCES))
            theirs = np.array(known[peer]["final"])
            row = {"peer": peer, "dimension": d, **compare(mine[:, -1], theirs)}
            lost = (mine[:, -1] > theirs).reshape(len(INSTANCES), -1).mean(axis=0)
            row["evaluations_to_match"] = evaluations_to_match(mine, theirs)
            row["mostly_lost"] = " ".join(str(f + 1) for f in np.flatnonzero(lost > 0.5))
            rows.append(row)
    results = {"instances": INSTANCES, "comparisons": rows, "runs": runs}
    write_results("optimize_bbob", results, ("coco-experiment", "soogo"))


def studies(cache):
    optimize_studies.record()


def ablation(cache):
    """The paper's strategy under each rule of choice, and the default, against the sparsest."""
    rows = []
    methods = {rule: partial(ours, rule=rule) for rule in RULES} | {"condvm": ours}
    for dimension, instances in ((2, INSTANCES[:2]), (5, INSTANCES[:1])):
        runs = {n: curves(cache, n, f, dimension, instances)[:, -1] for n, f in methods.items()}
        for name, regrets in runs.items():
            row = {"rule": name, "dimension": dimension, **compare(regrets, runs["sparsest"])}
            decided = row["wins"] + row["losses"]
            row["p"] = binomtest(row["wins"], decided).pvalue if decided else None
            rows.append({**row, "mean_log_regret": np.log10(regrets).mean().round(2)})
    write_results("optimize_ablation", rows, ("coco-experiment",))


def example(cache):
    """Of 100 seeds, how many evaluate and how many predict a point within 1e-3 of the maximum."""

    def fun(x):
        return -np.sin(x[0]) + np.sin(2 * x[0] / 3)

    rows = []
    for name in ("auto", "paper", "paper-lp", *RULES[1:]):
        hits = np.zeros(2, int)
        for seed in range(1000, 1100):
            strategy = Paper(3, rule=name) if name in RULES else name
            result = maximize(
                fun, [(0, 20)], max_evals=15, n_initial=3, strategy=strategy, rng=seed
            )
            hits += EXAMPLE_MAXIMUM - np.array([result.fun, fun(result.x_predicted)]) < 1e-3
        rows.append({"strategy": name, "evaluated": hits[0], "predicted": hits[1]})
    write_results("optimize_example", rows)


def overhead(cache):
    """The optimiser's own CPU milliseconds for each evaluation, on a function that takes none."""
    rows = []
    for d, given, n in ((2, 0, 40), (10, 0, 200), (10, 0, 2000), (30, 0, 300), (10, 200, 20)):
        optimizer = Optimizer([(-2, 3)] * d, rng=0)
        X = np.random.default_rng(0).uniform(-2, 3, (given, d))
        optimizer.tell(X, rosen(X.T))
        start = time.process_time()
        for _ in range(n):
            optimizer.tell(x := optimizer.ask(), rosen(x))
        ms = round(1e3 * (time.process_time() - start) / n, 1)
        run = "next 20" if given else "whole"
        rows.append({"dimension": d, "points": given or n, "run": run, "ms": ms})
    write_results("optimize_overhead", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (studies, bbob, ablation, example, overhead)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--cache", type=Path, help="keeps BBOB runs; empty it after any change")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.cache or Path(scratch)
        folder.mkdir(exist_ok=True)
        parts[args.part](folder)
