"""Smooth losses of a machine's outputs, of shape (rows, outputs).

Minus the derivative of a row's loss is its dual coefficient: at the optimum of the primal,
``w = Σ dualᵢ Φ(xᵢ)``.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from condvm.arrays import Array


@dataclass(frozen=True)
class Loss(ABC):
    """A target `y` and a `weight` for each row. The loss bends over a range of `width`."""

    y: Array
    weight: Array
    n_classes: int
    width: float

    def __len__(self) -> int:
        return len(self.weight)

    def sample(self, rows: Array | slice, factor: Array | float = 1.0) -> Self:
        """Keep `rows`, each standing for `factor` of them."""
        return replace(self, y=self.y[rows], weight=self.weight[rows] * factor)

    def adapted(self, outputs: Array, smoothing: float = 1.0) -> Self:
        """The same loss, with `smoothing` times the width that suits these outputs."""
        return replace(self, width=smoothing * self.width)

    @property
    def labels(self) -> Array:
        """Each row's class."""
        return self.y

    def constant(self) -> Array:
        """The offsets of a machine without vectors: one for each class, if there are over two."""
        return np.zeros(self.n_classes if self.n_classes > 2 else 1)

    @abstractmethod
    def evaluate(self, outputs: Array, rows: slice = slice(None)) -> tuple[float, Array]:
        """The summed loss of `rows`, and their dual coefficients."""

    @abstractmethod
    def curvature(self, outputs: Array) -> Array:
        """A second derivative for each row, shared by the outputs, to precondition with."""

    @abstractmethod
    def margin(self, outputs: Array) -> Array:
        """How far each row is from mattering, where 1 is far; negative if it has a loss."""


def smoothed_hinge(slack: Array, width: float) -> tuple[Array, Array]:
    """``max(0, slack)`` with a parabola of `width` centred on its corner, and its derivative."""
    shifted = slack + width / 2
    slope = (shifted / width).clip(0, 1)
    return slope * (shifted - slope * (width / 2)), slope


def _bend(slack: Array, width: float) -> Array:
    """The parabola's curvature, fading beyond it: rows that are there now may soon be on it."""
    shifted = slack + width / 2
    return (shifted > 0) * width / np.maximum(shifted, width) ** 2


@dataclass(frozen=True)
class Hinge(Loss):
    """The smoothed hinge of each row against each rival class.

    With over two classes there is one output for each, and the difference of two outputs stands
    for that of a pair (Weston and Watkins, "Support Vector Machines for Multi-Class Pattern
    Recognition"). So the cost grows with the classes, and not with their pairs.
    """

    def slack(self, outputs: Array, rows: slice = slice(None)) -> Array:
        """How far each row is from leading each rival class by a margin."""
        y = self.y[rows]
        if self.n_classes == 2:
            return 1 - (2 * y[:, None] - 1) * outputs
        own = np.arange(len(y)), y
        slack = outputs + (1 - outputs[own])[:, None]
        slack[own] = -1e9
        return slack

    def evaluate(self, outputs: Array, rows: slice = slice(None)) -> tuple[float, Array]:
        y, weight = self.y[rows], self.weight[rows]
        value, dual = smoothed_hinge(self.slack(outputs, rows), self.width)
        if self.n_classes == 2:
            dual *= (weight * (2 * y - 1))[:, None]
        else:
            dual *= -weight[:, None]
            dual[np.arange(len(y)), y] = -dual.sum(axis=1)
        return float((weight @ value).sum()), dual

    def curvature(self, outputs: Array) -> Array:
        # A pair of classes bends two of the outputs.
        bend = _bend(self.slack(outputs), self.width).mean(axis=1)
        return self.weight * bend * (1 if self.n_classes == 2 else 2)

    def margin(self, outputs: Array) -> Array:
        return -self.slack(outputs).max(axis=1)


@dataclass(frozen=True)
class Tube(Loss):
    """The ε-insensitive loss: a smoothed hinge on either side of the target."""

    epsilon: float = 0.0

    def slack(self, outputs: Array, rows: slice = slice(None)) -> Array:
        """Above the tube and below it, of shape (rows, 2)."""
        error = self.y[rows] - outputs[:, 0]
        return (np.array([error, -error]) - self.epsilon).T

    def constant(self) -> Array:
        return np.array([np.median(self.y)])

    def evaluate(self, outputs: Array, rows: slice = slice(None)) -> tuple[float, Array]:
        value, slope = smoothed_hinge(self.slack(outputs, rows), self.width)
        weight = self.weight[rows]
        return float((weight @ value).sum()), (weight * (slope[:, 0] - slope[:, 1]))[:, None]

    def curvature(self, outputs: Array) -> Array:
        return self.weight * _bend(self.slack(outputs), self.width).sum(axis=1)

    def margin(self, outputs: Array) -> Array:
        return -self.slack(outputs).max(axis=1) / self.width - 0.5


class NoisyTube(Tube):
    """A tube around measured targets, whose width follows their noise."""

    def adapted(self, outputs: Array, smoothing: float = 1.0) -> Self:
        # Quadratic over most of the noise, since the score is a squared error; linear for outliers.
        distance = np.abs(self.slack(outputs).max(axis=1))
        width = 8 * max(float(np.median(distance)), float(distance.mean()) / 4) or self.width
        # On so wide a parabola a typical dual is 0.4 of its bound, where the SVM's is all of it.
        return replace(self, width=smoothing * width, weight=(1 + 1.5 * smoothing) * self.weight)


def softmax(scores: Array) -> Array:
    """Probabilities from log odds. A single column is that of the second of two classes."""
    if scores.shape[1] == 1:
        return 0.5 + 0.5 * np.tanh(scores / 2)
    odds = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(min=-50))
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class SoftLabels(Loss):
    """The cross-entropy between probabilities `y` and ``softmax(outputs / width)``.

    It copies a teacher closely near the boundary and loosely far from it (Hinton, Vinyals and
    Dean, "Distilling the Knowledge in a Neural Network").
    """

    @property
    def labels(self) -> Array:
        return self.y.argmax(axis=1) if self.n_classes > 2 else (self.y[:, 0] > 0.5).astype(int)

    def evaluate(self, outputs: Array, rows: slice = slice(None)) -> tuple[float, Array]:
        y, weight, scores = self.y[rows], self.weight[rows], outputs / self.width
        p = softmax(scores)
        if self.n_classes == 2:
            normaliser = np.logaddexp(0, scores[:, 0])
        else:
            normaliser = scores.max(axis=1) - np.log(p.max(axis=1))
        value = weight @ (normaliser - np.einsum("ij,ij->i", y, scores))
        return float(value), (weight / self.width)[:, None] * (y - p)

    def curvature(self, outputs: Array) -> Array:
        p = (softmax(outputs / self.width) + self.y) / 2
        return self.weight * (p * (1 - p)).mean(axis=1) / self.width**2

    def margin(self, outputs: Array) -> Array:
        p = (softmax(outputs / self.width) + self.y) / 2
        return -np.log(4 * (p * (1 - p)).max(axis=1) + 1e-30) / 4 - 0.25
