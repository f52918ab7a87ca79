"""Pictures of points, vectors and decision surfaces. Each draws on `ax`, or on a new figure."""

import base64
import html
import inspect
import io
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeVar

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter
from PIL import Image
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_array

from condvm.arrays import Array, dense
from condvm.machine import Machine
from condvm.solvers import voting

__all__ = [
    "animate",
    "plot_accuracy_against_vectors",
    "plot_decision_surface",
    "plot_points",
    "plot_vectors",
]

#: The Okabe-Ito colours, which colour-blind readers can tell apart. Classes take them in order.
BLUE, RED, GREEN, PURPLE, ORANGE, SKY = COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9",
)  # fmt: skip
#: One more marker than colours, so that 42 classes pass before a pairing repeats.
MARKERS = "o^sDvPX"
#: A decision surface is evaluated at this many points along each axis.
RESOLUTION = 200

Frame = TypeVar("Frame")


def plot_points(X: Any, y: Any, ax: Any = None, *, classes: Any = None, **style: Any) -> Any:
    """Scatter the rows of `X`, of two or three features, with a colour and marker for each class.

    Parameters
    ----------
    X : array-like of shape (n, 2) or (n, 3)
        The rows. A data frame's column names label the axes.
    y : array-like of shape (n,)
        Their classes.
    ax : Axes, optional
        Where to draw; by default, on a new figure.
    classes : array-like, optional
        Fixes which class gets which colour, where `y` may lack some.
    **style
        Passed to Matplotlib's `scatter`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from condvm.plots import plot_points
    >>> ax = plot_points([[0, 0], [1, 1]], ["no", "yes"])
    """
    points, y = _coordinates(X), np.asarray(y)
    if y.shape != (len(points),):
        raise ValueError(f"y needs one label for each of {len(points)} rows, not shape {y.shape}")
    ax = _axes(ax, points.shape[1])
    size = float(np.clip(400 / np.sqrt(max(len(points), 1)), 1, 30))
    for number, label in enumerate(np.unique(y) if classes is None else classes):
        look = {"color": _colour(number), "marker": _marker(number), "s": size}
        look |= {"linewidths": 0, "label": f"class {label}"}
        ax.scatter(*points[y == label].T, **look | style)
    names = getattr(X, "columns", ["$x_1$", "$x_2$", "$x_3$"][: points.shape[1]])
    ax.set(**dict(zip(("xlabel", "ylabel", "zlabel"), names, strict=False)))
    return ax


def plot_vectors(vectors: Any, ax: Any = None, **style: Any) -> Any:
    """Ring each of the `vectors`, of two or three features.

    Parameters
    ----------
    vectors : array-like of shape (m, 2) or (m, 3)
        Such as a model's `support_vectors_`.
    ax : Axes, optional
        Where to draw; by default, on a new figure.
    **style
        Passed to Matplotlib's `scatter`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from condvm.plots import plot_vectors
    >>> ax = plot_vectors([[0, 0], [1, 1]])
    """
    points = _coordinates(vectors)
    ax = _axes(ax, points.shape[1])
    size = float(np.clip(900 / np.sqrt(max(len(points), 1)), 6, 110))
    look = {"s": size, "facecolors": "none", "edgecolors": "black", "zorder": 3, "label": "vectors"}
    look["linewidths"] = 1.1 if len(points) < 200 else 0.4
    if ax.name == "3d":
        # Sorted by depth, the rings would vanish among the points that they stand for.
        ax.computed_zorder, look["depthshade"] = False, False
    ax.scatter(*points.T, **look | style)
    return ax


def plot_decision_surface(model: Any, X: Any, y: Any = None, ax: Any = None) -> Any:
    """Shade each class's region around `X`, and draw the boundaries, margins and vectors.

    Parameters
    ----------
    model : a classifier fitted on two features, or a `Machine`
        A class's margin, dashed, is where it beats every other class by at least 1. A classifier
        that is not ours has margins only with two classes, and vectors only if it shows them.
    X : array of shape (n, 2)
        The rows that the picture must hold.
    y : array-like of shape (n,), optional
        Their classes. Without them the rows are not drawn.
    ax : Axes, optional
        Where to draw; by default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from condvm import ExactSVC
    >>> from condvm.plots import plot_decision_surface
    >>> X, y = make_moons(100, noise=0.2, random_state=0)
    >>> ax = plot_decision_surface(ExactSVC().fit(X, y), X, y)
    """
    points = _coordinates(X)
    if points.shape[1] != 2:
        raise ValueError(f"a decision surface needs two features, and X has {points.shape[1]}")
    if not (isinstance(model, Machine) or is_classifier(model)):
        raise ValueError(f"a decision surface needs a classifier, not {type(model).__name__}")
    low, high = points.min(axis=0), points.max(axis=0)
    border = 0.1 * np.where(high > low, high - low, 1)
    mesh = np.meshgrid(*np.linspace(low - border, high + border, RESOLUTION).T)
    grid: Any = np.column_stack([axis.ravel() for axis in mesh])
    if hasattr(model, "feature_names_in_") and hasattr(X, "columns"):
        grid = type(X)(dict(zip(X.columns, grid.T, strict=True)))
    regions, leads = _regions(model, grid)

    ax = _axes(ax, 2)
    for number, region in enumerate(regions.T.reshape(-1, RESOLUTION, RESOLUTION)):
        if region.max() > 0:
            ax.contourf(*mesh, region, [0, np.inf], colors=[_colour(number)], alpha=0.1)
            ax.contour(*mesh, region, [0], colors="0.2", linewidths=1.2)
    for number, lead in enumerate(leads.T.reshape(-1, RESOLUTION, RESOLUTION)):
        ax.contour(*mesh, lead, [1], colors=[_colour(number)], linewidths=1, linestyles="--")
    if y is not None:
        plot_points(X, y, ax, classes=getattr(model, "classes_", None))
    vectors = getattr(model, "support_vectors_", getattr(model, "vectors", None))
    if vectors is not None:
        plot_vectors(vectors, ax)
    ax.set(xlim=mesh[0][0, [0, -1]], ylim=mesh[1][[0, -1], 0])
    return ax


def plot_accuracy_against_vectors(
    model: Any,
    X_train: Any,
    y_train: Any,
    X_test: Any,
    y_test: Any,
    budgets: Iterable[int] = (4, 8, 16, 32, 64, 128),
    ax: Any = None,
) -> Any:
    """Fit a clone of `model` with each `max_vectors` in `budgets`, and plot its test score.

    Each score stands above the number of vectors that the fit kept, which may be under budget.

    Parameters
    ----------
    model : CondensedSVC or CondensedSVR
        It need not be fitted, and is left as it is.
    X_train, y_train : array-like of shape (n, d) and (n,)
        The rows to fit, and their targets.
    X_test, y_test : array-like of shape (m, d) and (m,)
        The rows to score, and their targets.
    budgets : iterable of int, default=(4, 8, 16, 32, 64, 128)
        The values of `max_vectors` to try.
    ax : Axes, optional
        Where to draw; by default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from condvm import CondensedSVC
    >>> from condvm.datasets import make_swiss_roll
    >>> from condvm.plots import plot_accuracy_against_vectors
    >>> train, test = make_swiss_roll(500, random_state=0), make_swiss_roll(500, random_state=1)
    >>> ax = plot_accuracy_against_vectors(CondensedSVC(), *train, *test, budgets=[4, 8])
    """
    if "max_vectors" not in model.get_params():
        raise ValueError(f"{type(model).__name__} has no max_vectors; pass a condensed estimator")
    sizes, scores = [], []
    for budget in sorted(budgets):
        fitted = clone(model).set_params(max_vectors=budget).fit(X_train, y_train)
        sizes.append(len(fitted.machine_))
        scores.append(fitted.score(X_test, y_test))
    ax = _axes(ax, 2)
    ax.plot(sizes, scores, color=_colour(len(ax.lines)), marker=_marker(len(ax.lines)))
    ax.set_xscale("log", base=2)
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_locator=NullLocator())
    ax.set(xlabel="vectors", ylabel="test accuracy" if is_classifier(model) else "test $R^2$")
    return ax


@dataclass(frozen=True, repr=False)
class Animation:
    """PNG frames that a notebook or web page shows with a slider. In print, the last one stands."""

    frames: Sequence[bytes]
    alt: str
    seconds_per_frame: float

    def _repr_png_(self) -> bytes:
        return self.frames[-1]

    def _repr_html_(self) -> str:
        # Matplotlib's own player fetches its icons from the network, and has no alt text.
        images = "".join(
            f'<img src="data:image/png;base64,{base64.b64encode(frame).decode()}" '
            f'alt="{html.escape(self.alt)}" style="max-width:100%" {"hidden" if number else ""}>'
            for number, frame in enumerate(self.frames)
        )
        return _PLAYER.format(
            images=images, last=len(self.frames) - 1, delay=round(1000 * self.seconds_per_frame)
        )


_PLAYER = """<div class="animation">{images}
<div style="display:flex;gap:1em;max-width:30em;margin:auto">
<button type="button" style="min-width:5em" onclick="
  const slider = this.nextElementSibling;
  const stop = () => {{ this.timer = clearInterval(this.timer); this.textContent = 'Play'; }};
  if (this.timer) return stop();
  this.textContent = 'Pause';
  this.timer = setInterval(() => {{
    slider.value = (slider.valueAsNumber + 1) % ({last} + 1);
    slider.oninput();
    if (slider.valueAsNumber === {last}) stop();
  }}, {delay});">Play</button>
<input type="range" min="0" max="{last}" value="0" aria-label="Frame" style="flex:1" oninput="
  this.closest('.animation').querySelectorAll('img').forEach(
    (image, number) => image.hidden = number !== this.valueAsNumber);">
</div></div>"""


def animate(
    figure: Figure,
    draw: Callable[[Frame], object],
    frames: Iterable[Frame],
    alt: str,
    seconds_per_frame: float = 0.5,
) -> Animation:
    """Clear the axes of `figure` and call `draw` for each of `frames`; then close the figure.

    Parameters
    ----------
    figure : Figure
        The figure that `draw` draws on.
    draw : callable
        Takes one of `frames`.
    frames : iterable
        One item for each picture.
    alt : str
        Describes the animation to those who cannot see it.
    seconds_per_frame : float, default=0.5
        The pace at which it plays.

    Returns
    -------
    Animation
        A notebook shows it with a slider. Its `frames` are the pictures, as PNG.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from condvm.plots import animate
    >>> figure, ax = plt.subplots()
    >>> film = animate(figure, lambda end: ax.plot([0, end]), [1, -1], "A line tips over.")
    """
    images = []
    for frame in frames:
        for ax in figure.axes:
            ax.clear()
        draw(frame)
        raw, packed = io.BytesIO(), io.BytesIO()
        figure.savefig(raw, format="tiff")
        figure.set_layout_engine("none")  # Axes that were laid out anew would jitter.
        # A palette makes a frame about a third of the size.
        Image.open(raw).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(packed, "png")
        images.append(packed.getvalue())
    plt.close(figure)
    if not images:
        raise ValueError("an animation needs at least one frame")
    return Animation(images, alt, seconds_per_frame)


@dataclass(frozen=True, repr=False)
class Listing:
    """Python source that a notebook or web page shows highlighted."""

    source: str

    def __repr__(self) -> str:
        return self.source

    def _repr_markdown_(self) -> str:
        return f"```python\n{self.source}```"


def listing(*functions: Callable[..., Any]) -> Listing:
    """Show the source of `functions` in a chapter, without the sections of their docstrings."""
    source = "\n\n".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
    source = re.sub(r'\n\n( +)\w+\n +-{3,}\n.*?"""', r'\n\1"""', source, flags=re.DOTALL)
    return Listing(re.sub(r'("""[^\n"]+)\n +"""', r'\1"""', source))


def _regions(model: Any, grid: Any) -> tuple[Array, Array]:
    """Return a column for each class that is positive where it wins, and its lead if known."""
    machine = model if isinstance(model, Machine) else getattr(model, "machine_", None)
    if machine is None:
        # An unfitted model has no classes, and `predict` says why.
        if len(getattr(model, "classes_", ())) != 2 or not hasattr(model, "decision_function"):
            won = model.predict(grid)[:, None] == model.classes_
            return won - 0.5, np.empty((len(won), 0))
        outputs = model.decision_function(grid)[:, None]
    else:
        if machine.vectors.shape[1] != 2:
            raise ValueError(f"the model was fitted on {machine.vectors.shape[1]} features, not 2")
        outputs = machine.decision(np.asarray(grid))
    classes = getattr(model, "classes_", None)
    n_classes = int(np.sqrt(2 * outputs.shape[1])) + 1 if classes is None else len(classes)
    outputs = voting.pair_outputs(outputs, n_classes)
    leads = np.full((len(outputs), n_classes), np.inf)
    for output, (first, second) in zip(outputs.T, combinations(range(n_classes), 2), strict=True):
        leads[:, first] = np.minimum(leads[:, first], -output)
        leads[:, second] = np.minimum(leads[:, second], output)
    # Where no class beats all the others, the vote decides.
    won = voting.winners(outputs, n_classes)[:, None] == np.arange(n_classes)
    return np.where(won, np.abs(leads), leads), leads


def _coordinates(X: Any) -> Array:
    points = check_array(X, accept_sparse=True, ensure_min_samples=0, input_name="X")
    if points.shape[1] not in (2, 3):
        raise ValueError(f"only two or three features can be drawn, not {points.shape[1]}")
    return dense(points)


def _axes(ax: Any, dimensions: int) -> Any:
    if ax is None:
        return plt.figure().add_subplot(projection="3d" if dimensions == 3 else None)
    if (ax.name == "3d") != (dimensions == 3):
        raise ValueError(f"{dimensions} features need {dimensions}-D axes")
    return ax


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _marker(number: int) -> str:
    return MARKERS[number % len(MARKERS)]
