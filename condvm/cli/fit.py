"""`condvm fit`: train a model on a file."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

from condvm.cli._data import MANY, add_file_arguments, given, read_options, shows_progress
from condvm.cli._report import check_baseline, held_out
from condvm.io.paths import check_output, check_replaceable

_SETTINGS = ("C", "gamma", "kernel", "degree", "coef0", "epsilon", "max_vectors", "max_time")


def add_parser(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser(
        "fit",
        help="train a model on a file",
        description="Train a model on a file, and print its score on held-out rows. The model "
        "keeps the scaling, the encoding of text and the labels.",
        epilog="example: condvm fit sales.csv --target bought -o sales.condvm",
    )
    add_file_arguments(parser)
    add = parser.add_argument
    add("-t", "--target", metavar="COLUMN", help="the column to predict")
    add("-o", "--output", metavar="MODEL", help="where to save (default: FILE's name + .condvm)")
    add("--task", choices=("classify", "regress"), help="default: told from the target")
    add("--tune", action="store_true", help="find C and gamma by cross-validation")
    add("--cv", type=int, metavar="FOLDS", help="score by cross-validation; 0 skips the score")

    add = parser.add_argument_group("features").add_argument
    many = {"metavar": "COLUMN", **MANY}
    add("--ignore", help="leave these columns out", **many)
    add("--text", help="take these columns as categories, even if they hold numbers", **many)
    add("--keep", help="use these columns, though they seem identifiers", **many)
    add("--no-scale", dest="scale", action="store_false", help="use numbers as they are")

    add = parser.add_argument_group("model").add_argument
    add("-C", "--C", type=float, help="the cost of a training error (default: 1)")
    add("--gamma", type=float, help="the kernel's sharpness (default: 1 / summed variance)")
    add("--kernel", choices=("rbf", "poly", "linear"), help="default: rbf")
    add("--degree", type=int, help="of the poly kernel (default: 3)")
    add("--coef0", type=float, help="of the poly kernel (default: 0)")
    add("--epsilon", type=float, help="a regression error that costs nothing (default: 0.1 SD)")
    add("--balanced", action="store_true", help="give every class the same total weight")
    add("--probability", action="store_true", help="also learn class probabilities")
    add("--max-vectors", type=int, metavar="N", help="a budget, which may cost accuracy")
    add("--max-time", type=float, metavar="SECONDS", help="end each fit after this long")
    add("--seed", type=int, default=0, help="default: 0")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    """Train, and save the model once it is whole."""
    from condvm.estimators.checks import check_settings
    from condvm.storage.models import MODEL, save
    from condvm.tabular.training import Options, fit_file

    def say(message: str) -> None:
        if not args.quiet:
            print(message, file=sys.stderr)

    start, output = time.perf_counter(), args.output or f"{Path(args.file).name}.condvm"
    check_output(output, args.file)
    if not (Path(output).is_file() and MODEL.recognises(output)):
        check_replaceable(output, ".condvm")
    settings = given(args, *_SETTINGS)
    settings |= {"class_weight": "balanced"} if args.balanced else {}
    settings |= {"probability": True} if args.probability else {}
    check_settings({"coef0": 0.0, **settings})
    if args.kernel != "poly" and settings.keys() & {"degree", "coef0"}:
        raise ValueError("--degree and --coef0 are for --kernel poly")
    if not 0 <= args.seed < 2**32:
        raise ValueError(f"--seed must be from 0 to {2**32 - 1}, not {args.seed}")
    if args.cv is not None and (args.cv == 1 or not 0 <= args.cv <= 1000):
        raise ValueError(f"--cv must be from 2 to 1,000, or 0, not {args.cv}")
    options = Options(
        **given(args, "target", "task", "cv", "ignore", "text", "keep", "scale", "tune", "seed"),
        progress=shows_progress(args),
        settings=settings,
        reading=read_options(args),
        say=say,
    )
    model = fit_file(args.file, options)
    save(model, output)
    vectors, seconds = len(model.estimator.machine_), time.perf_counter() - start
    say(f"Saved {output}: {vectors:,} vectors, {seconds:.1f} s")
    if score := model.summary["held_out"]:
        print(held_out(score))
        check_baseline(score)
