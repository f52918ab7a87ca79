"""Train a model on a file of any size, and score it on rows that it has not seen."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils.sparsefuncs import mean_variance_axis

from condvm.arrays import Array, stack
from condvm.estimators.condensed import CondensedSVC, CondensedSVR
from condvm.estimators.search import SVMSearchCV
from condvm.io.options import ReadOptions
from condvm.io.paths import FilePath
from condvm.io.table import Table, listed, plural
from condvm.tabular.encoded import EncodedRows
from condvm.tabular.model import TableModel
from condvm.tabular.reading import example_blocks, usual_target
from condvm.tabular.scoring import ClassScores, ResidualScores
from condvm.tabular.spool import Spool
from condvm.tabular.survey import MOST_LEVELS, ColumnSurvey, IndexSurvey
from condvm.tabular.target import Classes, Quantity, TargetSurvey

#: A file with more rows, or more feature values, than these is streamed.
MOST_ROWS, MOST_VALUES = 500_000, 2**26
#: The sample that sets the scaling and γ has about this many values, within these rows.
SAMPLE_VALUES, SAMPLE_ROWS = 2**20, (1000, 10_000)
#: By default, a file of up to this many rows is scored on all five folds, and a longer one on one.
FEW_ROWS = 1000
#: A longer file than this can spare one row in 25, up to `MOST_HELD_OUT`, and is fitted only once.
MANY_ROWS, MOST_HELD_OUT = 100_000, 20_000
#: Scoring and tuning need this many rows in each of two classes, or twice as many of a quantity.
LEAST_ROWS = 5
#: The search is given up to this many rows, and about this many of a class however rare it is.
TUNING_ROWS, RARE_CLASS_ROWS = 50_000, 50


@dataclass(frozen=True, kw_only=True)
class Options:
    """The choices of ``condvm fit``; `settings` are parameters of the estimator."""

    target: str | None = None
    task: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    ignore: Sequence[str] = ()
    text: Sequence[str] = ()
    keep: Sequence[str] = ()
    scale: bool = True
    tune: bool = False
    cv: int | None = None
    seed: int = 0
    progress: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    say: Callable[[str], None] = lambda _: None


def fit_file(path: FilePath, options: Options) -> TableModel:
    """Read `path` once, learn its encoding, train and score; `options.say` hears each decision."""
    first, tables = example_blocks(path, options.reading, options.progress)
    labels = TargetSurvey(first, _target_name(first, options.target), options.task)
    survey: ColumnSurvey | IndexSurvey
    if first.matrix is None:
        survey = ColumnSurvey(first, [labels.name, *options.ignore], options.text, options.keep)
    elif options.ignore or options.text:
        raise ValueError(f"{first.source} is a LIBSVM file; --ignore and --text are for tables")
    else:
        survey = IndexSurvey(first.source)
    with (spool := Spool()).file:
        for table in tables:
            spool.append(survey.add(table), labels.add(table))
        target, rows = labels.finish(y for _, y in spool), labels.rows
        size = np.clip(SAMPLE_VALUES * rows // max(spool.values, 1), *SAMPLE_ROWS)
        sample = spool.sample(size, options.seed)
        kernel = options.settings.get("kernel", "rbf") if options.scale else None
        with np.errstate(all="ignore"):  # The variance shows an overflow.
            features = survey.finish(sample, kernel)
            step = -(-min(size, rows) // features.block_rows)
            X = stack([survey.encode(part[::step]) for part in sample])
            variance = (mean_variance_axis(X, 0)[1] if sparse.issparse(X) else X.var(axis=0)).sum()
        _announce(features, survey.left_out, options.say)
        options.say(f"Read {rows:,} rows with {plural(features.width, 'feature')}; {_told(target)}")
        if not np.isfinite(variance):
            raise ValueError(f"{path} has values too large to square; scale them down")
        estimator = _estimator(labels, float(variance), options)
        estimator, held_out = _validated(estimator, EncodedRows(spool, survey, labels), options)
    summary = {"rows": rows, "left_out": survey.left_out, "held_out": held_out}
    reading = options.reading
    return TableModel(features, target, estimator, reading.na_values, reading.date_format, summary)


def _target_name(table: Table, asked: str | None) -> str:
    if (found := usual_target(table) if asked is None else table.require(asked)) is None:
        raise table.lacks(f"say which column of {table.source} to predict with --target")
    return found


def _announce(features: Any, left_out: dict[str, str], say: Callable[[str], None]) -> None:
    for reason in dict.fromkeys(left_out.values()):
        names = [name for name in left_out if left_out[name] == reason]
        say(f"Left out: {listed(names)} ({reason})")
    for what, applies in {
        "Text, one feature a value": lambda c: 0 < len(c.levels) < MOST_LEVELS,
        f"Text, cut to the {MOST_LEVELS} commonest values": lambda c: len(c.levels) == MOST_LEVELS,
        "Missing values, filled and flagged": lambda c: c.gaps,
    }.items():
        if names := [column.name for column in getattr(features, "columns", ()) if applies(column)]:
            say(f"{what}: {listed(names)}")


def _told(target: Classes | Quantity) -> str:
    if isinstance(target, Quantity):
        return f"{target.name!r} is a quantity"
    return f"{target.name!r} has {len(target.labels)} classes: {listed(target.labels)}"


def _estimator(labels: TargetSurvey, variance: float, options: Options) -> Any:
    # On standardised columns, this γ is scikit-learn's "scale".
    settings = {"gamma": 1 / (variance or 1), "random_state": options.seed, **options.settings}
    if isinstance(target := labels.target, Quantity):
        if settings.keys() & {"class_weight", "probability"}:
            raise ValueError(f"--balanced and --probability are for classes, but {_told(target)}")
        if "epsilon" in settings:
            settings["epsilon"] /= target.scale
        return CondensedSVR(**settings)
    if "epsilon" in settings:
        raise ValueError(f"--epsilon is for --task regress, but {_told(target)}")
    return CondensedSVC(**settings)


def _validated(estimator: Any, data: EncodedRows, options: Options) -> tuple[Any, Any]:
    """Return the fitted estimator, and its score on held-out rows if there are enough."""
    target, rows, cv = data.target.target, data.target.rows, options.cv
    labels = target.labels if isinstance(target, Classes) else None
    counts = data.target.counts if labels else np.full(2, rows // 2)
    if np.sort(counts)[-2] < LEAST_ROWS or (cv or 0) > rows:
        need = f"{LEAST_ROWS} rows in each of two classes" if labels else f"{2 * LEAST_ROWS} rows"
        if cv or options.tune:
            raise ValueError(f"--tune and --cv need at least {need}, and a row for each fold")
        options.say(f"No held-out score, which needs at least {need}")
        cv = 0
    if cv == 0:
        return _fitted(estimator, data, options), None
    balanced = "class_weight" in options.settings
    scores: Any = partial(ClassScores, labels, balanced) if labels else ResidualScores
    # A rare class cannot spare a row.
    once = cv is None and rows > MANY_ROWS and counts.min() >= 2 * LEAST_ROWS
    n_folds = cv or (max(25, rows // MOST_HELD_OUT) if once else 5)
    fold_of, pooled, folds = _folds(data, n_folds, options.seed), scores(), []
    scored = n_folds if cv or (rows <= FEW_ROWS and not options.tune) else 1
    shares_tuning = scored == 1 and rows > FEW_ROWS
    quiet = options if shares_tuning else replace(options, say=lambda _: None)
    for k in range(scored):
        train = replace(data, chosen=lambda rows, k=k: fold_of(rows) != k)  # type: ignore[misc]
        test = replace(data, chosen=lambda rows, k=k: fold_of(rows) == k)  # type: ignore[misc]
        with warnings.catch_warnings(action=None if once else "ignore"):  # The last fit warns.
            model, fold = _fitted(estimator, train, quiet, final=once), scores()
        for X, y in test:
            pair = y, model.predict(X)
            for tally in (pooled, fold):
                tally.add(*(pair if labels else map(target.decode, pair)))
        folds.append(fold.result()["accuracy" if labels else "r2"])
    if shares_tuning:  # What was tuned on most rows serves for all.
        estimator.set_params(C=model.C, gamma=model.gamma)
        options = replace(options, tune=False)
    return model if once else _fitted(estimator, data, options), pooled.result() | {"folds": folds}


def _folds(data: EncodedRows, n_folds: int, seed: int) -> Callable[[range], Array]:
    """Return what gives rows their folds: stratified or, if the rows are many, at random."""
    if data.target.rows > MOST_ROWS:
        return lambda r: np.random.default_rng([seed, r.start]).integers(n_folds, size=len(r))
    order = np.random.default_rng(seed).permutation(data.target.rows)
    if isinstance(data.target.target, Classes):
        y = np.concatenate([data.target.encode(raw) for _, raw in data.spool])
        order = order[np.argsort(y[order], kind="stable")]
    fold = np.empty_like(order)
    fold[order] = np.arange(len(order))[::-1] % n_folds
    return lambda rows: fold[rows.start : rows.stop]


def _fitted(estimator: Any, data: EncodedRows, options: Options, final: bool = True) -> Any:
    """Return a copy of `estimator`, tuned if that is asked for, and fitted on `data`."""
    estimator, (rows, width) = clone(estimator), data.shape
    if not final and "probability" in options.settings:
        estimator.set_params(probability=False)
    estimator.set_params(verbose=options.progress)
    if options.tune:
        estimator.set_params(**_tuned(estimator, data, options))
    values = data.spool.values if isinstance(data.survey, IndexSurvey) else rows * width
    if rows <= MOST_ROWS and values <= MOST_VALUES:
        return estimator.fit(*data.joined()).set_params(verbose=False)
    options.say("Training in passes over the rows, to keep memory small")
    if "class_weight" in options.settings:
        # Spelled out, since a sample does not show the whole file's balance.
        counts = data.target.counts
        estimator.set_params(class_weight=dict(enumerate((counts.mean() / counts).tolist())))
    return estimator.fit_in_passes(data).set_params(verbose=False)


def _tuned(estimator: Any, data: EncodedRows, options: Options) -> dict[str, float]:
    tunable = ["C"] if estimator.kernel == "linear" else ["C", "gamma"]
    names = [name for name in tunable if name not in options.settings]
    if not names:
        raise ValueError(f"--tune has nothing to find, since {' and '.join(tunable)} are given")
    (rows, width), rng = data.shape, np.random.default_rng(options.seed)
    stored = data.spool.values / rows if isinstance(data.survey, IndexSurvey) else width
    share, parts, targets = min(TUNING_ROWS, MOST_VALUES / stored) / rows, [], []
    for X, y in data:
        rare = RARE_CLASS_ROWS / data.target.counts[y] if is_classifier(estimator) else 0
        kept = rng.random(len(y)) < np.maximum(share, rare)
        parts.append(X[kept])
        targets.append(y[kept])
    search = SVMSearchCV(estimator, names, refit=False)
    best = search.fit(stack(parts), np.concatenate(targets)).best_params_
    options.say("Tuned: " + ", ".join(f"{name} = {value:.4g}" for name, value in best.items()))
    return best
