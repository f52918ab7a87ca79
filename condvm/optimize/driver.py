"""Run an `Optimizer` on a function: one evaluation at a time, or several on an executor."""

import inspect
import os
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult
from tqdm import tqdm

from condvm.arrays import Array
from condvm.optimize.optimizer import Optimizer, SpaceExhausted, check_count

#: If this many evaluations raise before any succeeds, the function itself is taken to be broken.
#: A function that fails on half of its box gets that far once in 256 runs.
MOST_INITIAL_ERRORS = 8


def minimize(
    fun: Callable[..., Any],
    bounds: Any,
    *,
    args: tuple[Any, ...] = (),
    max_evals: int | None = None,
    x0: Any = None,
    y0: Any = None,
    workers: int | None = None,
    executor: Executor | None = None,
    timeout: float | None = None,
    callback: Callable[..., Any] | None = None,
    progress: bool = False,
    **options: Any,
) -> OptimizeResult:
    """Minimise an expensive function within `bounds`, in few evaluations.

    Parameters
    ----------
    fun : callable
        Called as ``fun(x, *args)``, or as ``fun(*args, **x)`` if `bounds` is a dict. It returns a
        number, or the objectives and then the constraints, as in ``(value, [c1, c2])``. If it
        raises or returns NaN, the failure is recorded and the search avoids that region.
    bounds : sequence or dict of (low, high) or `Variable`, or `scipy.optimize.Bounds`
    args : tuple, default=()
    max_evals : int, optional
        Evaluations in all, with those in the journal but without `y0`. By default 20 for each
        free variable.
    x0 : point or sequence of points, optional
        Evaluated first.
    y0 : outcome or sequence of outcomes, optional
        Those of `x0`, if they are known already.
    workers : int, optional
        Evaluations at a time, or -1 for one on each core: on `executor`, or else on threads. By
        default 1, or with an executor the number of its workers.
    executor : `concurrent.futures.Executor`, optional
    timeout : float, optional
        Seconds after which an evaluation counts as failed. Python cannot stop the call, which
        runs on in the background.
    callback : callable, optional
        Called after each evaluation: with the best point if its parameter is named ``xk`` or
        ``x``, or else with the result so far. Returning True or raising `StopIteration` ends
        the run.
    progress : bool, default=False
        Show a progress bar.
    **options
        ``noisy``, ``n_objectives``, ``n_constraints``, ``constraints``, ``journal``, ``rng`` and
        the other parameters of `Optimizer`.

    Returns
    -------
    `scipy.optimize.OptimizeResult`
        x, fun, maxcv, success
            The best point *evaluated*, its value, its largest violation, and whether that is 0.
            With several objectives, the point of the Pareto set that is nearest to the ideal.
        binding
            The names of the constraints and bounds that ``x`` lies against.
        x_predicted, fun_predicted, surrogate
            The optimum of the surrogate, which may never have been evaluated.
        xs, funs, constraint_values, feasible
            Every evaluation, in the order in which they ended.
        nfev, nfail, errors
            Evaluations, failures, and the cause of each failure by its position.
        standard_error
            With ``noisy=True``, that of ``fun``, which is then an estimate.
        pareto_xs, pareto_funs, hypervolume, reference_point
            With several objectives, the feasible points that no other dominates.

    References
    ----------
    Jones, Schonlau and Welch, "Efficient global optimization of expensive black-box functions".
    Eriksson et al., "Scalable global optimization via local Bayesian optimization".

    Examples
    --------
    >>> result = minimize(lambda x: (x[0] - 1) ** 2 + x[1] ** 2, [(-3, 3), (-1, 2)], rng=0)
    >>> result.nfev, bool(result.fun < 1e-6)
    (40, True)
    """
    if not callable(fun):
        raise ValueError(f"fun must be a function, not {fun!r}")
    check_timeout(timeout)
    if workers is None:
        # `Executor` has no public size, but both of the standard library's keep it here.
        workers = getattr(executor, "_max_workers", -1) if executor else 1
    task = partial(_evaluate, fun, args if isinstance(args, tuple) else (args,), timeout)
    with closing(Optimizer(bounds, **options)) as optimizer:
        run = Run(optimizer, max_evals, workers, callback)
        run.start_from(x0, y0)
        run.drive(task, executor, progress)
    return run.result()


def maximize(fun: Callable[..., Any], bounds: Any, **options: Any) -> OptimizeResult:
    """Maximise an expensive function within `bounds`, in few evaluations.

    Parameters
    ----------
    fun, bounds, **options
        As for `minimize`.

    Returns
    -------
    `scipy.optimize.OptimizeResult`
        That of `minimize`; values keep their sign.

    Examples
    --------
    >>> result = maximize(lambda width: width * (4 - width), {"width": (0, 3)}, rng=0)
    >>> round(result.x["width"], 2)
    2.0
    """
    return minimize(fun, bounds, maximize=True, **options)


def check_timeout(timeout: float | None) -> None:
    """Refuse a time limit that cannot be waited for."""
    if timeout is not None and not 0 < timeout < threading.TIMEOUT_MAX:
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")


def _evaluate(fun: Callable[..., Any], args: tuple[Any, ...], timeout: float | None, x: Any) -> Any:
    """Call `fun` at a point. The clock runs where the function does, so queueing is free."""
    work = partial(fun, *args, **x) if isinstance(x, dict) else partial(fun, x, *args)
    if timeout is None:
        return work()
    future: Future[Any] = Future()
    # A daemon, since a call that hangs must not keep Python from exiting.
    threading.Thread(target=_fulfil, args=(future, work), daemon=True).start()
    if not wait([future], timeout).done:
        raise TimeoutError(f"no result within {timeout:g} s")
    return future.result()


def _fulfil(future: Future[Any], work: Callable[[], Any]) -> Future[Any]:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
    return future


def _call_back(callback: Callable[..., Any], result: OptimizeResult) -> bool:
    """Choose the argument by the name of the parameter, as SciPy does; return whether to stop."""
    try:
        name = next(iter(inspect.signature(callback).parameters), "")
    except ValueError:  # Some built-in functions have no signature.
        name = ""
    try:
        if name == "intermediate_result":
            return bool(callback(intermediate_result=result))
        return bool(callback(result.x if name in ("xk", "x") else result))
    except StopIteration:
        return True


class Run:
    """Keeps `workers` evaluations going until the budget or the space runs out."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_evals: int | None,
        workers: int = 1,
        callback: Callable[..., Any] | None = None,
    ) -> None:
        default = 20 * max(int(optimizer.space.free.sum()), 1)
        self.max_evals = default if max_evals is None else max_evals
        self.workers = (os.cpu_count() or 1) if workers == -1 else workers
        check_count("max_evals", self.max_evals, 1)
        check_count("workers, unless it is -1,", self.workers, 1)
        self.optimizer, self.callback = optimizer, callback
        self.given, self.ending = 0, ""
        #: Whether the function has given numbers in this run, and what it raised until then.
        self.works = False
        self.raised: list[BaseException] = []
        self.first: list[Array] = []
        self.running: dict[Future[Any], Array] = {}

    @property
    def spent(self) -> int:
        """Evaluations that count against the budget."""
        return len(self.optimizer.history) - self.given

    @property
    def broken(self) -> bool:
        """While this holds nothing new starts; a slow success may yet overturn quick failures."""
        # The last one or two evaluations of a resumed run may well fail by chance.
        all_left = self.spent >= self.max_evals and len(self.raised) >= min(self.max_evals, 3)
        return all_left or len(self.raised) >= MOST_INITIAL_ERRORS

    def start_from(self, x0: Any, y0: Any = None) -> None:
        """Queue the points `x0`, or record them with `y0`, unless the journal has them already."""
        if x0 is None:
            if y0 is not None:
                raise ValueError("y0 needs x0, the points that it belongs to")
            return
        optimizer, space = self.optimizer, self.optimizer.space
        X, outcomes = (space.rows(x0)[0], None) if y0 is None else optimizer._pair(x0, y0)
        # A point may be given several times; each line of the journal stands for one of them.
        recorded, new = Counter(e.x for e in optimizer.history), []
        for i, x in enumerate(map(tuple, X.tolist())):
            recorded[x] -= 1
            if recorded[x] < 0:
                new.append(i)
        if outcomes is not None:
            optimizer._tell(X[new], [outcomes[i] for i in new])
            self.given += len(X)
        elif len(X) and (space.slack_at(X) < 0).any():
            raise ValueError("x0 breaks the constraints")
        else:
            self.first += list(X[new])

    def drive(self, task: Callable[[Any], Any], executor: Executor | None, progress: bool) -> None:
        """Evaluate `task` and tell the optimiser each outcome as soon as it is there."""
        optimizer = self.optimizer
        optimizer.max_evals = self.given + self.max_evals
        with ExitStack() as cleanup:
            if optimizer._journal:
                cleanup.enter_context(optimizer._journal.running())
            if executor is None and self.workers > 1:
                executor = ThreadPoolExecutor(self.workers)
                cleanup.callback(executor.shutdown, wait=False)
            cleanup.callback(self._keep_finished)
            bar = tqdm(total=self.max_evals, initial=self.spent, unit="eval", disable=not progress)
            cleanup.enter_context(bar)
            while True:
                for future in [future for future in self.running if future.done()]:
                    self._record(future)
                    bar.set_postfix_str(self._standing() if progress else "", refresh=False)
                    bar.update()
                if (x := self._next_point()) is not None:
                    work = partial(task, optimizer.space.point(x))
                    self.running[executor.submit(work) if executor else _fulfil(Future(), work)] = x
                elif self.running:
                    wait(self.running, return_when=FIRST_COMPLETED)
                else:
                    break
            if self.broken:
                error, count = self.raised[-1], len(self.raised)
                optimizer._retract_failures(count)
                error.add_note(f"{count} evaluations failed and none succeeded; they do not count.")
                raise error

    def result(self) -> OptimizeResult:
        """Return the optimiser's result, with this run's count and its reason for stopping."""
        result = self.optimizer.result()
        result.nfev, result.message = self.spent, f"{self.ending} {result.message}".strip()
        return result

    def _next_point(self) -> Array | None:
        optimizer = self.optimizer
        vacant = min(self.workers, self.max_evals - self.spent) - len(self.running)
        if self.ending or self.broken or vacant <= 0:
            return None
        while self.first:
            x = self.first.pop(0)
            if optimizer.noisy or not optimizer._knows(x):
                optimizer.reserve([optimizer.space.values(x)])
                return x
        try:
            return optimizer._ask()
        except SpaceExhausted:
            if not optimizer.history and not self.running:
                raise
            self.ending = "Stopped early: no new point is left."
            return None

    def _record(self, future: Future[Any]) -> None:
        optimizer, x, error = self.optimizer, self.running.pop(future), future.exception()
        if error and (isinstance(error, BrokenExecutor) or not isinstance(error, Exception)):
            raise error
        outcome = error or future.result()
        try:
            self.works |= optimizer._interpret(x, outcome).error is None
        except ValueError as malformed:
            if not self.works:
                raise
            outcome = malformed  # One odd answer must not end a run that has been working.
        optimizer._tell(x[None], [outcome])
        if outcome is None:
            error = ValueError("fun returned None; it must return a number")
        if error and not self.works:
            self.raised.append(self._explained(error))
        else:
            self.raised.clear()
        if self.callback and not self.ending and _call_back(self.callback, self.result()):
            self.ending = "Stopped by the callback."

    def _explained(self, error: BaseException) -> BaseException:
        space = self.optimizer.space
        if not space.named and not space.continuous.all() and "int" in str(error):
            error.add_note(
                "An array of floats holds the integer variables too. Write int(x[i]), or give "
                "bounds as a dict, so that fun(**named) gets real ints."
            )
        return error

    def _keep_finished(self) -> None:
        """On the way out after an error or Ctrl-C, keep what has been paid for."""
        for future, x in self.running.items():
            if not future.cancel() and future.done() and not future.exception():
                with suppress(ValueError):
                    self.optimizer._tell(x[None], [future.result()])

    def _standing(self) -> str:
        samples, history = self.optimizer._samples(), self.optimizer.history
        best = [f"best {history[i].outputs[0]:.6g}" for i in samples.pareto_set()]
        if samples.n_objectives > 1:
            best = [f"{len(best)} in the Pareto set"]
        failed = np.count_nonzero(~samples.succeeded)
        return ", ".join(best + [f"{failed} failed"] * bool(failed))
