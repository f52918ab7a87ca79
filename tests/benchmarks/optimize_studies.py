"""Run condvm and Optuna's samplers on the design studies, adding each run to the results file."""

import time
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from harness import earlier_results, write_results
from optimize_problems import STUDIES

from condvm.optimize import Variable, minimize

SEEDS = range(10)


def optuna_run(sampler, study, fun, seed):
    """Optuna with its defaults, but told when there is no noise. Return its recommendation."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    m = study.n_objectives

    def suggest(trial, name, v):
        if isinstance(v, tuple):
            return trial.suggest_float(name, *v)
        if isinstance(v[0], str):
            return trial.suggest_categorical(name, v)
        return v[trial.suggest_int(name, 0, len(v) - 1)]  # Sizes keep their order.

    def objective(trial):
        x = [suggest(trial, f"x{i}", v) for i, v in enumerate(study.variables)]
        outputs = fun(x)
        trial.set_user_attr("x", x)
        for i, constraint in enumerate(outputs[m:]):
            trial.set_constraint(f"c{i}", constraint)
        return outputs[:m]

    options = {"deterministic_objective": not study.noise} if sampler == "GPSampler" else {}
    search = optuna.create_study(
        directions=["minimize"] * m, sampler=getattr(optuna.samplers, sampler)(seed=seed, **options)
    )
    search.optimize(objective, n_trials=study.budget)
    return [trial.user_attrs["x"] for trial in search.best_trials]


def condvm_run(study, fun, seed):
    result = minimize(
        fun,
        [v if isinstance(v, tuple) else Variable(choices=v) for v in study.variables],
        max_evals=study.budget,
        n_objectives=study.n_objectives,
        n_constraints=study.n_constraints,
        noisy=bool(study.noise),
        rng=seed,
    )
    return result.pareto_xs if study.reference else [result.x]


METHODS = {
    "condvm": condvm_run,
    "GPSampler": partial(optuna_run, "GPSampler"),
    "TPESampler": partial(optuna_run, "TPESampler"),
}


def score(study, points):
    """The true value, or hypervolume, of the recommended points; None if none is feasible."""
    m = study.n_objectives
    rows = [row[:m] for row in (study.fun(*x) for x in points) if max(row[m:], default=0) <= 1e-9]
    if not rows or m == 1:
        return float(min(rows)[0]) if rows else None
    first, second = np.minimum(sorted(rows), study.reference).T
    heights = study.reference[1] - np.minimum.accumulate(second)
    return float(np.diff(first, append=study.reference[0]) @ heights)


def run(method, study, seed):
    """Return the score and the CPU seconds of one run."""
    noise = np.random.default_rng([seed, 1])

    def fun(x):
        value, *others = map(float, study.fun(*x))
        return [value + study.noise * noise.normal(), *others]

    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        points = METHODS[method](study, fun, seed)
    return score(study, points), round(time.process_time() - start, 3)


def summary(name, runs):
    """Each method's median regret, infinite without a feasible point, and mean CPU seconds."""
    study = STUDIES[name]
    row = {"name": name, "group": study.group, "variables": len(study.variables)}
    row |= {"budget": study.budget, "regret": {}, "seconds": {}}
    for method, by_seed in runs.items():
        scores, seconds = zip(*by_seed.values(), strict=True)
        regret = np.median([np.inf if s is None else abs(s - study.best) for s in scores])
        # The optima are known to about this precision, so smaller regrets count as equal.
        row["regret"][method] = max(regret, 1e-6 * abs(study.best))
        row["seconds"][method] = round(np.mean(seconds), 3)
    return row


def record():
    """Run condvm, and whatever the results file lacks of the peers; it can be interrupted."""
    runs = earlier_results("optimize_studies").get("runs", {})
    for method in METHODS:
        todo = [
            (name, seed)
            for seed in SEEDS
            for name in STUDIES
            if method == "condvm" or str(seed) not in runs.get(name, {}).get(method, {})
        ]
        if todo:
            run(method, replace(STUDIES["three-bar truss"], budget=12), 0)  # Imports are not timed.
        for name, seed in todo:
            by_seed = runs.setdefault(name, {}).setdefault(method, {})
            by_seed[str(seed)] = run(method, STUDIES[name], seed)
            if method != "condvm" or (name, seed) == todo[-1]:
                rows = [summary(*item) for item in runs.items()]
                write_results("optimize_studies", {"rows": rows, "runs": runs}, ("optuna", "torch"))
