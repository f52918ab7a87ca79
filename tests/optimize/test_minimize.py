import pickle
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, OptimizeResult, rosen

from condvm.optimize import Optimizer, Variable, maximize, minimize

SQUARE = [(-1, 1)] * 2
STRATEGIES = ["auto", "paper", "paper-lp"]


def bowl(x):
    return (x[0] + 0.4) ** 2 + (x[1] - 0.3) ** 2


def example(x):
    return -np.sin(x[0]) + np.sin(2 * x[0] / 3)


def distinct(X):
    return len(np.unique(X, axis=0)) == len(X)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_papers_example(strategy):
    options = {"max_evals": 15, "n_initial": 3, "strategy": strategy}
    results = [maximize(example, [(0, 20)], rng=seed, **options) for seed in range(5)]
    found = [r.fun if strategy == "auto" else example(r.x_predicted) for r in results]
    assert np.sum(np.array(found) > 1.905961118715785 - 1e-3) >= 4


def test_result_keeps_the_evaluated_apart_from_the_predicted():
    result = minimize(
        lambda x, by: by * bowl(x), Bounds([-1, -1], 1), args=(2,), max_evals=7, rng=0
    )
    assert isinstance(result, OptimizeResult) and result.success and result.nfev == 7
    assert result.fun == 2 * bowl(result.x) == result.funs.min()
    assert result.x_predicted.tolist() not in result.xs.tolist()
    assert pickle.loads(pickle.dumps(result)).surrogate(result.x_predicted) == result.fun_predicted


def test_a_seed_fixes_the_run_even_with_a_callback():
    plain = minimize(bowl, SQUARE, max_evals=12, rng=3)
    assert (
        minimize(bowl, SQUARE, max_evals=12, rng=3, callback=lambda r: None).xs == plain.xs
    ).all()
    assert minimize(bowl, SQUARE, rng=3, callback=lambda r: r.nfev == 4).nfev == 4


def test_follows_a_curved_valley():
    assert minimize(rosen, [(-2, 2)] * 2, max_evals=70, rng=0).fun < 1e-3


def test_a_slope_is_followed_into_its_corner():
    slope = np.array([1, -3, 10, -30, 100])
    result = minimize(lambda x: slope @ x, [(-5, 5)] * 5, max_evals=60, rng=0)
    assert result.x.tolist() == [-5, 5, -5, 5, -5]


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e6)])
def test_the_scale_of_the_values_does_not_matter(scale, shift):
    result = minimize(lambda x: scale * bowl(x) + shift, SQUARE, max_evals=20, rng=0)
    assert bowl(result.x) < 1e-4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("fun", [lambda x: 7.0, lambda x: 1e308 if x[0] > 0 else bowl(x)])
def test_flat_and_walled_functions(strategy, fun):
    result = minimize(fun, SQUARE, max_evals=16, strategy=strategy, rng=0)
    assert result.nfev == 16 and distinct(result.xs) and result.fun <= 7


@pytest.mark.parametrize("raises", [False, True])
@pytest.mark.parametrize("normal", [(1, 0), (0, -1), (1, -1), (3, 4)])
def test_half_of_the_box_fails(raises, normal):
    def fun(x):
        if x @ normal <= 0:
            return bowl(x)
        if raises:
            raise RuntimeError("no mesh")
        return np.nan

    result = minimize(fun, SQUARE, max_evals=30, rng=sum(normal) + raises + 1)
    assert result.fun < 1e-4
    assert 0 < result.nfail == np.isnan(result.funs).sum() <= 30 / 4
    assert ("no mesh" if raises else "nan") in result.message


def test_a_broken_function_stops_early_with_its_own_error(tmp_path):
    calls = []
    with pytest.raises(ZeroDivisionError, match="none succeeded"):
        minimize(lambda x: calls.append(x) or 1 / 0, SQUARE, journal=tmp_path / "run")
    assert len(calls) == 8
    assert minimize(bowl, SQUARE, max_evals=3, journal=tmp_path / "run").nfail == 0


def test_quick_failures_do_not_end_a_run_while_a_slow_success_is_under_way():
    failures = threading.Semaphore(0)

    def fun(x):
        if x.any():
            failures.release()
            raise RuntimeError("no mesh")
        assert all(failures.acquire(timeout=30) for _ in range(8))
        time.sleep(0.2)
        return 1.0

    assert minimize(fun, SQUARE, max_evals=12, workers=2, rng=0).fun == 1


def test_nothing_but_nan_is_no_success():
    result = minimize(lambda x: np.nan, SQUARE, max_evals=10)
    assert not result.success and result.nfail == 10 and np.isnan(result.x).all()


def test_a_call_that_hangs_times_out():
    release = threading.Event()

    def fun(x):
        if x[0] == 0.9:
            release.wait()
        return bowl(x)

    result = minimize(fun, SQUARE, x0=[0.9, 0], max_evals=4, timeout=0.5, rng=0)
    release.set()
    assert result.errors == {0: "TimeoutError: no result within 0.5 s"}


@pytest.mark.parametrize(("strategy", "high"), [("auto", 100), ("auto", 7), ("paper", 12)])
def test_an_integer_is_never_repeated(strategy, high):
    bounds = [Variable(1, high, integer=True)]
    result = minimize(lambda x: (x[0] - 5) ** 2, bounds, max_evals=100, strategy=strategy, rng=0)
    assert sorted(result.xs[:, 0]) == list(range(1, high + 1))
    assert ("no new point" in result.message) == (high < 100)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_log_scale_reaches_its_bounds_and_never_passes_them(sign):
    bounds = [Variable(1e-4, 0.2, log=True)]
    result = minimize(lambda x: sign * np.log(x[0]), bounds, max_evals=20, rng=0)
    assert result.xs.min() >= 1e-4 and result.xs.max() <= 0.2
    assert result.x[0] == (1e-4 if sign > 0 else 0.2)


def test_equal_bounds_hold_a_variable_fixed():
    result = minimize(bowl, [(-1, 1), (0.1, 0.1)], max_evals=12, rng=0)
    assert (result.xs[:, 1] == 0.1).all() and result.x[0] == pytest.approx(-0.4, abs=1e-3)
    assert minimize(bowl, [(1, 1), (2, 2)]).xs.tolist() == [[1, 2]]


def test_mixed_variables():
    def fun(x):
        return (x[0] - 7) ** 2 + (x[1] - 0.3 * x[0]) ** 2 + (np.log10(x[2]) + 2) ** 2

    bounds = [(0, 20), (-5, 5), Variable(1e-4, 0.2, log=True)]
    result = minimize(fun, bounds, integrality=[True, False, False], max_evals=40, rng=0)
    assert result.x == pytest.approx([7, 2.1, 0.01], rel=0.02)
    assert (result.xs[:, 0] % 1 == 0).all()


@pytest.mark.parametrize(
    "constraint",
    [
        lambda x: 0.5 - x.sum(),
        {"type": "ineq", "fun": lambda x, least: x.sum() - least, "args": (0.5,)},
        LinearConstraint([1, 1], lb=0.5),
        [NonlinearConstraint(np.sum, 0.5, 5)],
    ],
)
def test_cheap_constraints_are_never_broken(constraint):
    result = minimize(bowl, SQUARE, constraints=constraint, max_evals=16, rng=0)
    assert (result.xs.sum(axis=1) >= 0.5).all()
    assert result.x == pytest.approx([-0.1, 0.6], abs=0.01)


def test_a_feasible_set_too_small_to_hit_by_chance():
    def ball(x):
        return ((x - 0.8) ** 2).sum() - 0.01

    result = minimize(np.sum, [(0, 1)] * 6, constraints=ball, max_evals=4, rng=0)
    assert result.nfev == 4 and max(map(ball, result.xs)) <= 0


@pytest.mark.parametrize(("strategy", "within"), [("auto", 1e-3), ("paper", 0.1)])
def test_constraints_from_the_simulator(strategy, within):
    def fun(x):
        return x.sum(), [x @ x - 1]

    result = minimize(fun, [(-2, 2)] * 2, n_constraints=1, max_evals=30, strategy=strategy, rng=0)
    assert result.x @ result.x <= 1 and result.fun < -(2**0.5) + within


@pytest.mark.parametrize("seed", range(3))
def test_reaches_the_corner_where_two_power_laws_bind(seed):
    def fun(x):
        width, height = x
        return width * height, [6 / (width * height**2) - 1, height / width - 4]

    result = minimize(fun, [(0.1, 20)] * 2, n_constraints=2, max_evals=30, rng=seed)
    assert result.fun == pytest.approx(4 * (6 / 16) ** (2 / 3), rel=1e-4)


@pytest.mark.parametrize("budget", [16, 60])
def test_ask_and_tell_with_the_same_plan_evaluates_the_same_points(budget):
    optimizer = Optimizer(SQUARE, max_evals=budget, rng=0)
    for _ in range(16):
        optimizer.tell(x := optimizer.ask(), bowl(x))
    whole = minimize(bowl, SQUARE, max_evals=budget, rng=0, callback=lambda r: r.nfev == 16)
    assert (optimizer.result().xs == whole.xs).all()


def test_unmet_constraints_are_no_success():
    result = minimize(lambda x: (x[0], 2 - x[0]), [(0, 1)], n_constraints=1, max_evals=9, rng=0)
    assert not result.success and result.maxcv == pytest.approx(1, abs=0.05)


def test_earlier_data_are_used_and_not_charged(tmp_path):
    X = np.random.default_rng(0).uniform(-1, 1, (30, 2))
    for _ in range(2):
        options = {"max_evals": 5, "journal": tmp_path / "run", "rng": 0}
        result = minimize(bowl, SQUARE, x0=X, y0=[bowl(x) for x in X], **options)
        assert result.nfev == 5 and len(result.xs) == 35 and result.fun < 1e-4


def test_evaluations_overlap_on_threads():
    meeting = threading.Barrier(3)

    def fun(x):
        meeting.wait(timeout=30)
        return bowl(x)

    with ThreadPoolExecutor(3) as pool:
        result = minimize(fun, SQUARE, max_evals=24, executor=pool, rng=0)
    assert result.nfail == 0 and distinct(result.xs) and result.fun < 1e-3


def test_processes():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        result = minimize(rosen, SQUARE, max_evals=8, executor=pool, workers=2, timeout=60)
    assert result.funs.tolist() == [rosen(x) for x in result.xs]


def test_progress(capsys):
    minimize(bowl, SQUARE, max_evals=3, progress=True)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bounds": (0, 1)}, "pair"),
        ({"bounds": []}, "1 to 200"),
        ({"bounds": [(1, 0)]}, "lower one"),
        ({"bounds": [(0, None)]}, "finite"),
        ({"bounds": [(0, np.inf)]}, "finite"),
        ({"bounds": [(0.2, 0.8)], "integrality": [1]}, "no integer"),
        ({"max_evals": 0}, "max_evals"),
        ({"workers": 0}, "workers"),
        ({"timeout": -1}, "timeout"),
        ({"strategy": "best"}, "strategy"),
        ({"x0": [2, 0]}, "between -1 and 1"),
        ({"x0": [0, 0, 0]}, "2 variables"),
        ({"y0": [1]}, "needs x0"),
        ({"fun": lambda x: x}, "one number"),
        ({"n_constraints": 2}, "2 constraints"),
        ({"constraints": {"type": "eq", "fun": sum}}, "equality"),
        ({"constraints": lambda x: 1.0}, "no new point"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        minimize(**{"fun": bowl, "bounds": SQUARE, **options})


def test_a_descent_that_lands_on_a_bound_tries_the_interior():
    rng = np.random.default_rng(38)
    normal, centre = rng.normal(size=2), rng.uniform(-0.8, 0.8, 2)

    def bowl(x):
        return np.nan if (x @ normal) * (centre @ normal) < 0 else ((x - centre) ** 2).sum()

    result = minimize(bowl, [(-1, 1)] * 2, max_evals=30, rng=38)
    assert result.fun < 1e-6 and (result.xs[:, 0] == 1).sum() < 12


@pytest.mark.parametrize("fun", [lambda x: x[0] ** 2, lambda x: np.nan])
def test_a_result_prints_as_a_short_summary(fun):
    result = minimize(fun, [(-1, 1)], max_evals=6)
    assert "nfev: 6" in str(result) and len(repr(result).splitlines()) < 10


@pytest.mark.parametrize(
    ("mark", "is_failure"),
    [(np.finfo(float).max, True), (-1.79769e308, True), (3.4028e38, True), (1e30, False)],
)
def test_huge_values_do_not_spoil_the_prediction(mark, is_failure):
    result = minimize(lambda x: mark if x[0] > 0 else bowl(x), SQUARE, max_evals=20, rng=0)
    assert result.nfail == is_failure * (result.xs[:, 0] > 0).sum()
    assert abs(result.fun_predicted) < 1


def test_a_constraint_that_is_met_but_for_rounding():
    shares, box = [0.33, 0.56, 0.11], [(0, 1)] * 3
    assert sum(shares, np.float64(0)) > 1
    options = {"x0": shares, "max_evals": 3}
    for cheap in (lambda x: x.sum() - 1, LinearConstraint([1, 1, 1], ub=1)):
        assert minimize(np.sum, box, constraints=cheap, **options).feasible[0]
        only = [Variable(choices=[share, 0.9]) for share in shares]
        assert minimize(np.sum, only, constraints=cheap).xs.tolist() == [shares]
    assert minimize(lambda x: (0, x.sum() - 1), box, n_constraints=1, **options).feasible[0]
    assert not minimize(lambda x: (0, 1e-18), box, n_constraints=1, **options).success


def test_scipys_conventions():
    points = []
    result = minimize(bowl, SQUARE, max_evals=4, workers=-1, callback=lambda xk: points.append(xk))
    assert len(points) == 4 and (points[-1] == result.x).all()

    def stop(*, intermediate_result):
        if intermediate_result.nfev == 2:
            raise StopIteration

    assert minimize(bowl, SQUARE, callback=stop).nfev == 2


def test_the_result_names_what_binds():
    def fun(x):
        return x.sum(), 1e6 * (1 - x[0]), 1e-6 * (0.5 - x[0])

    options = {"n_constraints": 2, "output_names": ["mass", "stress", "sag"], "rng": 0}
    cheap = [lambda x: -9 - x[1], lambda x: 2 - x[1]]
    result = minimize(fun, [(0, 3)] * 3, constraints=cheap, max_evals=25, **options)
    assert result.binding == ["stress", "cheap constraint 1", "x[2] >= 0"]
