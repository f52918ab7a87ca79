"""Train a model on a file of any size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from condvm.arrays import Array, Rows, stack
from condvm.estimators import CondensedSVC, CondensedSVR
from condvm.io.paths import FilePath
from condvm.io.table import Table, listed
from condvm.tabular import tuning
from condvm.tabular.encoded import EncodedRows
from condvm.tabular.indices import IndexSurvey
from condvm.tabular.model import TableModel
from condvm.tabular.reading import example_blocks, header_hint, peeked, usual_target
from condvm.tabular.spool import Spool
from condvm.tabular.survey import ColumnSurvey
from condvm.tabular.target import Classes, Quantity, TargetSurvey

#: A file with more rows, or more feature values, than these is streamed.
MOST_ROWS, MOST_VALUES = 500_000, 2**26
#: Cross-validation needs this many rows, in each of two classes or in all.
LEAST_TO_TUNE = 5


@dataclass(frozen=True, kw_only=True)
class Options:
    """The choices of ``condvm fit``; `settings` are parameters of the estimator."""

    target: str | None = None
    task: str | None = None
    header: bool | None = None
    ignore: Sequence[str] = ()
    text: Sequence[str] = ()
    keep: Sequence[str] = ()
    scale: bool = True
    tune: bool = False
    seed: int = 0
    progress: bool = False
    settings: dict[str, Any] = field(default_factory=dict)


def fit_file(
    path: FilePath, options: Options, say: Callable[[str], None] = lambda _: None
) -> TableModel:
    """Read `path` once, learn its encoding, and train; `say` is told each decision."""
    first, tables = peeked(example_blocks(path, options.header, options.progress), path)
    labels = TargetSurvey(_target_name(first, options.target), options.task)
    survey = _survey(first, labels.name, options)
    with Spool() as spool:
        stored = 0
        for table in tables:
            spool.append(survey.add(table), labels.add(table))
            stored += 0 if table.matrix is None else table.matrix.nnz
        target, rows = labels.finish(), labels.rows
        if isinstance(target, Quantity) and target.name not in map(first.find, options.keep):
            labels.refuse_codes(y for _, y in spool)
        features, variance = survey.finish(spool, options.scale, say)
        counts = labels.counts if isinstance(target, Classes) else None
        width = f"{features.width:,} feature{'s' * (features.width > 1)}"
        say(f"Read {rows:,} rows with {width}; {_described(target)}")

        encoded = EncodedRows(spool, survey, labels)
        estimator = _estimator(target, counts, variance, options)
        if options.tune:
            _tune(estimator, iter(encoded), counts, rows, options, say)
        estimator.set_params(verbose=options.progress)
        if rows <= MOST_ROWS and (stored or rows * features.width) <= MOST_VALUES:
            estimator.fit(*_joined(iter(encoded), rows))
        else:
            say("Training in passes over the rows, to keep memory small")
            estimator.fit_in_passes(encoded)
    return TableModel(features, target, estimator.set_params(verbose=False))


def _target_name(table: Table, asked: str | None) -> str:
    found = usual_target(table) if asked is None else table.find(asked)
    if found is None:
        fault = f"{table.source} has no column {asked!r}"
        if asked is None:
            fault = f"say which column of {table.source} to predict with --target"
        raise ValueError(f"{fault}; it has {listed(table.names)}{header_hint(table, asked or '')}")
    return found


def _survey(first: Table, target: str, options: Options) -> ColumnSurvey | IndexSurvey:
    if first.matrix is None:
        # New rows are mostly later than all old ones. The rbf kernel would find them like no
        # vector, and give them all one answer; the others carry a trend on.
        clip_times = options.settings.get("kernel", "rbf") == "rbf"
        return ColumnSurvey(first, target, options.ignore, options.text, options.keep, clip_times)
    if options.ignore or options.text:
        raise ValueError(f"{first.source} is a LIBSVM file; --ignore and --text are for tables")
    indices = [name for name in options.keep if first.find(name) is None]
    if not all(map(str.isdecimal, indices)):
        raise ValueError(f"{first.source} is a LIBSVM file; --keep takes indices, or {target!r}")
    return IndexSurvey(first, list(map(int, indices)))


def _described(target: Classes | Quantity) -> str:
    if isinstance(target, Quantity):
        return f"{target.name!r} is a quantity"
    return f"{target.name!r} has {len(target.labels)} classes: {listed(target.labels)}"


def _estimator(
    target: Classes | Quantity, counts: Array | None, variance: float, options: Options
) -> Any:
    # On standardised columns, this γ is scikit-learn's "scale".
    settings = {"gamma": 1 / variance, "random_state": options.seed, **options.settings}
    if isinstance(target, Quantity):
        if settings.keys() & {"class_weight", "probability"}:
            raise ValueError(
                f"--balanced and --probability are for classes, but {_described(target)}"
            )
        if "epsilon" in settings:
            settings["epsilon"] /= target.scale
        return CondensedSVR(**settings)
    if "epsilon" in settings:
        raise ValueError(f"--epsilon is for --task regress, but {_described(target)}")
    if settings.get("class_weight") == "balanced" and counts is not None:
        # Spelled out, since a sample does not show the whole file's balance.
        settings["class_weight"] = dict(enumerate((counts.mean() / counts).tolist()))
    return CondensedSVC(**settings)


def _tune(
    estimator: Any,
    blocks: Iterator[tuple[Rows, Array]],
    counts: Array | None,
    rows: int,
    options: Options,
    say: Callable[[str], None],
) -> None:
    tunable = ["C"] if estimator.kernel == "linear" else ["C", "gamma"]
    names = [name for name in tunable if name not in options.settings]
    if not names:
        raise ValueError(f"--tune has nothing to find, since {' and '.join(tunable)} are given")
    if (rows if counts is None else np.sort(counts)[-2]) < LEAST_TO_TUNE:
        each = "" if counts is None else " in each of two classes"
        raise ValueError(f"--tune needs at least {LEAST_TO_TUNE} rows{each}")
    rng, parts = np.random.default_rng(options.seed), []
    for X, y in blocks:
        chance = tuning.sample_chances(y, counts, rows, tuning.climb_rows(X.shape[1]))
        kept = rng.random(len(y)) < chance
        parts.append((X[kept], y[kept]))
    X, y = _joined(iter(parts), sum(len(y) for _, y in parts))
    trial = clone(estimator)
    if counts is not None:
        trial.set_params(probability=False, class_weight=estimator.class_weight and "balanced")
    best, score = tuning.tune(trial, X, y, names, options.seed, options.progress)
    estimator.set_params(**best)
    found = ", ".join(f"{name} = {value:.4g}" for name, value in best.items())
    measure = f"R² {score:.4f}" if counts is None else f"accuracy {score:.2%}"
    measure = f"balanced {measure}" if "class_weight" in options.settings else measure
    say(f"Tuned on {len(y):,} rows: {found}; cross-validated {measure}")


def _joined(blocks: Iterator[tuple[Rows, Array]], rows: int) -> tuple[Rows, Array]:
    """Put blocks under one another, without holding dense ones twice."""
    first = next(blocks)
    if sparse.issparse(first[0]):
        parts, targets = zip(first, *blocks, strict=True)
        return stack(parts), np.concatenate(targets)
    X, y, start = np.empty((rows, first[0].shape[1])), np.empty(rows, first[1].dtype), 0
    for part, target in chain([first], blocks):
        X[start : start + len(part)], y[start : start + len(part)] = part, target
        start += len(part)
    return X, y
