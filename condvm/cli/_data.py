"""What the commands that read a data file share."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from condvm.io.options import ReadOptions

if TYPE_CHECKING:
    from condvm.io.table import Table
    from condvm.tabular.model import TableModel

#: An option that takes several words, and may be repeated.
MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named options that have a value; the others keep Python's defaults."""
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the data file, and the options that say how to read it."""
    parser.add_argument(
        "file", metavar="FILE", help="CSV, TSV, Excel, LIBSVM, Parquet or NumPy; may be compressed"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    add = parser.add_argument_group("reading FILE").add_argument
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row names the columns; if not, they are numbered from 1",
    )
    formats = ("csv", "tsv", "xlsx", "libsvm", "parquet", "numpy")
    add("--format", type=str.lower, choices=formats, help="default: told from the content")
    add("--delimiter", metavar="CHAR", help="what separates values, such as ';', or tab")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--sheet", metavar="NAME", help="of a workbook that has several")
    add("--na-values", metavar="MARK", help="more marks of a missing value, such as -9999", **MANY)
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y (default: ISO 8601)")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a model, and the data file to apply it to."""
    parser.add_argument("model", metavar="MODEL", help="a file that `condvm fit` wrote")
    add_file_arguments(parser)
    parser.add_argument(
        "-t", "--target", metavar="COLUMN", help="the right answers (default: as in training)"
    )
    parser.add_argument(
        "--drop-unseen",
        action="store_true",
        help="leave out LIBSVM features beyond those of the training file",
    )


def read_options(args: argparse.Namespace) -> ReadOptions:
    """Return what `add_file_arguments` was told."""
    is_tab = args.delimiter in ("tab", r"\t") or (args.format == "tsv" and not args.delimiter)
    return ReadOptions(
        format="csv" if args.format == "tsv" else args.format,
        delimiter="\t" if is_tab else args.delimiter,
        na_values=tuple(mark.strip() for mark in args.na_values),
        **given(args, "header", "decimal", "encoding", "sheet", "date_format"),
    )


def shows_progress(args: argparse.Namespace) -> bool:
    """Say whether somebody is there to watch a progress bar."""
    return not args.quiet and sys.stderr.isatty()


def open_model(
    args: argparse.Namespace, progress: bool, every_row: bool = False, carried: Sequence[str] = ()
) -> tuple["TableModel", Iterator[tuple["Table", Any]]]:
    """Return the model, and the blocks of the data file with their features."""
    from condvm.storage.stored import load_predictor
    from condvm.tabular.model import TableModel
    from condvm.tabular.reading import example_blocks
    from condvm.tabular.wrapping import wrapped

    model = load_predictor(args.model)
    options = replace(read_options(args), keep_empty_rows=every_row)
    if isinstance(model, TableModel):
        tables = model.read(args.file, options, progress)
        model = model if args.target is None else model.with_target(args.target)
    else:
        first, tables = example_blocks(args.file, options, progress)
        model = wrapped(model, first, args.target, carried)
    return model, model.encoded(tables, args.drop_unseen)
