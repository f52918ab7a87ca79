"""The paper's experiment in half a minute: the swiss roll, beside libSVM on a subsample."""

import time
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from sklearn.svm import SVC

from condvm.arrays import Array
from condvm.datasets import make_swiss_roll
from condvm.estimators.condensed import CondensedSVC
from condvm.io.atomic import save_figure
from condvm.io.paths import FilePath, check_output
from condvm.plots import plot_points, plot_vectors

#: The paper's size and settings. libSVM would need minutes for all rows, so it gets the first few.
ROWS, SUBSAMPLE, TEST_ROWS = 500_000, 30_000, 30_000
SETTINGS: dict[str, Any] = {"C": 1.0, "gamma": 0.1}
DRAWN_ROWS = 6000


@dataclass(frozen=True)
class Trial:
    """One model, trained and tested."""

    name: str
    rows: int
    vectors: Array
    fit_seconds: float
    predict_seconds: float
    accuracy: float


def trial(name: str, model: Any, train: tuple[Array, Array], test: tuple[Array, Array]) -> Trial:
    start = time.perf_counter()
    model.fit(*train)
    fitted = time.perf_counter()
    predicted = model.predict(test[0])
    seconds = fitted - start, time.perf_counter() - fitted
    accuracy = (predicted == test[1]).mean()
    return Trial(name, len(train[1]), model.support_vectors_, *seconds, accuracy)


def table(trials: list[Trial]) -> str:
    lines = [f"{'':8}{'rows':>9}{'vectors':>9}{'fit (s)':>9}{'predict (s)':>13}{'accuracy':>10}"]
    lines += [
        f"{t.name:8}{t.rows:9,}{len(t.vectors):9,}{t.fit_seconds:9.3f}"
        f"{t.predict_seconds:13.4f}{t.accuracy:10.2%}"
        for t in trials
    ]
    return "\n".join(lines)


def figure(trials: list[Trial], X: Array, y: Array) -> Figure:
    """The paper's figures 1 and 2: each model's vectors on the training rows."""
    drawing = Figure(figsize=(11, 5), dpi=130, layout="constrained")
    for ax, t in zip(drawing.subplots(1, 2, subplot_kw={"projection": "3d"}), trials, strict=True):
        ax.computed_zorder = False
        ax.view_init(elev=72, azim=-75)
        plot_points(X[:DRAWN_ROWS], y[:DRAWN_ROWS], ax=ax, s=4, depthshade=False)
        plot_vectors(t.vectors, ax=ax, s=4 if len(t.vectors) > 200 else 50)
        ax.locator_params(nbins=4)
        ax.set_title(f"{t.name}: {len(t.vectors):,} vectors from {t.rows:,} rows")
    return drawing


def run_demo(output: FilePath) -> str:
    """Train, save the figure to `output`, and return the report."""
    check_output(output)
    X, y = make_swiss_roll(ROWS, random_state=0)
    few, test = (X[:SUBSAMPLE], y[:SUBSAMPLE]), make_swiss_roll(TEST_ROWS, random_state=1)
    trials = [
        trial("libSVM", SVC(**SETTINGS), few, test),
        trial("condvm", CondensedSVC(**SETTINGS), few, test),
        trial("condvm", CondensedSVC(**SETTINGS), (X, y), test),
    ]
    save_figure(figure(trials[::2], X, y), output)
    return (
        f"Swiss roll, C = {SETTINGS['C']:g}, gamma = {SETTINGS['gamma']:g}, "
        f"tested on {TEST_ROWS:,} fresh rows.\n"
        f"libSVM trains on a subsample of {SUBSAMPLE:,} rows; "
        f"all {ROWS:,} would take it minutes.\n\n"
        f"{table(trials)}\n\nThe figure is in {output}"
    )
