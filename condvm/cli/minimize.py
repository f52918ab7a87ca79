"""`condvm minimize`: find the arguments for which a program prints the least number."""

import argparse
import json
import re
import sys
from contextlib import closing
from typing import TYPE_CHECKING, Any

from condvm.io.paths import PICTURES, check_output, check_suffix

if TYPE_CHECKING:
    from condvm.optimize import Variable

EPILOG = """\
The program prints its value, and then any constraints, on its last line. Each {name} among its
arguments is replaced by that variable; without any, all values are appended in order.

example:
  condvm minimize --var width=1:5 --var ribs=2:12:int --var rate=1e-4:0.2:log \\
      --max-evals 60 --journal run.jsonl -- ./simulate --width {width} -n {ribs} --rate {rate}
"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "minimize",
        help="optimise the output of an expensive program",
        description="Find the arguments for which a program prints the least number.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("command", nargs="+", metavar="PROGRAM", help="the program and its arguments, after --")
    add(
        "--var",
        action="append",
        required=True,
        metavar="NAME=LOW:HIGH[:int][:log]",
        help="a variable; NAME=VALUE holds it fixed",
    )
    add("--max-evals", type=int, metavar="N", help="runs in all (default: 20 for each variable)")
    add("--maximize", action="store_true", help="seek the greatest number")
    add("--constraints", type=int, default=0, metavar="N", help="numbers after the value, all ≤ 0")
    add("--workers", type=int, default=1, metavar="N", help="runs at a time (default: 1)")
    add("--timeout", type=float, metavar="SECONDS", help="end a run that takes longer, as failed")
    add("--journal", metavar="FILE", help="record every run here, and resume from it")
    add("--strategy", choices=("auto", "paper", "paper-lp"), default="auto")
    add("--seed", type=int, default=0, help="of the random choices (default: 0)")
    add("--plot", metavar="FILE", help="draw the convergence, as .png, .svg or .pdf")
    add("--json", action="store_true", help="print the result as JSON")
    add("--quiet", action="store_true", help="show no progress bar")
    parser.set_defaults(run=run)


def parse_variable(text: str) -> "Variable":
    from condvm.optimize import Variable

    name, _, rest = text.partition("=")
    fields = [field.strip().lower() for field in rest.split(":")]
    try:
        numbers = [float(field) for field in fields if field not in ("int", "log")]
    except ValueError:
        numbers = []
    if not re.fullmatch(r"[\w.-]+", name := name.strip()) or len(numbers) not in (1, 2):
        raise ValueError(f"--var takes NAME=LOW:HIGH, then :int or :log if wanted, not {text!r}")
    # A fixed 3 must reach the program as 3, not as 3.0.
    integer = "int" in fields or bool(re.fullmatch(r"[-+]?\d+", rest.strip()))
    return Variable(numbers[0], numbers[-1], integer, "log" in fields, name)


def run(args: argparse.Namespace) -> None:
    from condvm.optimize import Optimizer
    from condvm.optimize.driver import Run, check_timeout
    from condvm.optimize.optimizer import check_count
    from condvm.optimize.program import Program

    variables = [parse_variable(text) for text in args.var]
    if len({variable.name for variable in variables}) < len(variables):
        raise ValueError("two variables have the same name")
    check_timeout(args.timeout)
    check_count("--seed", args.seed, 0)
    program = Program(args.command, variables, args.constraints, args.timeout)
    if args.plot:
        check_suffix(args.plot, PICTURES)
        check_output(args.plot)
    optimizer = Optimizer(
        variables,
        n_constraints=args.constraints,
        maximize=args.maximize,
        strategy=args.strategy,
        journal=args.journal,
        rng=args.seed,
    )
    search = Run(optimizer, args.max_evals, args.workers)
    if search.spent and not args.quiet:
        print(f"condvm: {args.journal} holds {search.spent} evaluations", file=sys.stderr)
    try:
        # The programs run in sessions of their own, so they must be ended from here.
        with closing(program):
            search.drive(program, None, progress=not args.quiet and sys.stderr.isatty())
    except (ChildProcessError, TimeoutError) as error:
        raise ValueError(" ".join([f"{error}.", *getattr(error, "__notes__", [])])) from None
    finally:
        result = search.result()
        if result.nfail < result.nfev:
            _report(result, args.json)
    if args.plot:
        _draw(result, args.plot)
    if not result.success:
        raise ValueError(result.message)


def _report(result: Any, as_json: bool) -> None:
    from condvm.optimize.program import format_value

    def point(x: Any, value: float) -> dict[str, Any]:
        pairs = zip(result.variables, x, strict=True)
        return {"value": value, "x": {v.name: json.loads(format_value(v, at)) for v, at in pairs}}

    points = {"best": point(result.x, result.fun)}
    if abs(result.fun_predicted) < float("inf"):
        points["predicted"] = point(result.x_predicted, result.fun_predicted)
    if as_json:
        counts = {"evaluations": result.nfev, "failed": result.nfail, "feasible": result.success}
        print(json.dumps({**points, **counts, "message": result.message}))
        return
    for label, found in points.items():
        where = " ".join(f"{name}={value}" for name, value in found["x"].items())
        print(f"{label:<9} {found['value']:.10g} at {where}")
    print(f"{result.nfev} evaluations. {result.message}")


def _draw(result: Any, path: str) -> None:
    from matplotlib.figure import Figure

    from condvm.io.atomic import save_figure
    from condvm.optimize.plots import plot_convergence

    figure = Figure(figsize=(6, 4), layout="constrained")
    plot_convergence(result, figure.add_subplot())
    save_figure(figure, path)
