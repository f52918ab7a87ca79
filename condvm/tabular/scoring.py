"""How well a model predicts, gathered block by block, beside the baseline."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from condvm.arrays import Array, Rows
from condvm.io.table import Table, listed
from condvm.tabular.model import TableModel
from condvm.tabular.target import MOST_SPELLINGS, Classes, quantities

#: The AUC needs every score at once. Past this many, it is that of evenly spaced rows.
MOST_SCORES = 2**23
#: An R² below this is no better than the mean's.
LEAST_R2 = 0.01


class ClassScores:
    """Counts true against predicted classes. With `balanced`, every class counts the same."""

    def __init__(self, labels: Sequence[str], balanced: bool) -> None:
        self.labels, self.balanced = list(labels), balanced
        # The scored rows may add labels to the model's `n_classes`.
        self.n_classes, self.confusion = len(labels), np.zeros((MOST_SPELLINGS,) * 2, int)
        self._ranked: list[tuple[Array, Array]] = []
        self._step = 1

    def add(self, truth: Array, predicted: Array, scores: Array | None = None) -> None:
        """Take in class numbers, and for the AUC each row's score for each class."""
        np.add.at(self.confusion, (truth, predicted), 1)
        if scores is not None:
            self._ranked.append((truth[:: self._step].copy(), scores[:: self._step].copy()))
            if sum(part.size for _, part in self._ranked) > MOST_SCORES:
                self._ranked = [(y[::2].copy(), part[::2].copy()) for y, part in self._ranked]
                self._step *= 2

    def result(self) -> dict[str, Any]:
        """Return the figures as plain values; one that is undefined is None."""
        confusion = self.confusion[: len(self.labels), : len(self.labels)]
        rows, right, given = confusion.sum(axis=1), confusion.diagonal(), confusion.sum(axis=0)
        top, recall = rows.argmax(), right[rows > 0] / rows[rows > 0]
        # Better means by two standard errors; for the accuracy, this is McNemar's test.
        wins, losses = right.sum() - right[top], rows[top] - right[top]
        gain, variance = wins - losses, wins + losses
        if self.balanced:
            gain, variance = recall.sum() - 1, recall * (1 - recall) @ (1 / rows[rows > 0])
        return {
            "task": "classify",
            "rows": int(rows.sum()),
            "right": int(right.sum()),
            "accuracy": float(right.sum() / rows.sum()),
            "balanced_accuracy": float(recall.mean()),
            "baseline": {"class": self.labels[top], "accuracy": float(rows[top] / rows.sum())},
            "beats_baseline": bool(gain > 2 * np.sqrt(variance)),
            "classes": {
                label: {
                    "rows": int(rows[k]),
                    "precision": _share(right[k], given[k]),
                    "recall": _share(right[k], rows[k]),
                    "auc": self._auc(k),
                }
                for k, label in enumerate(self.labels)
            },
            "confusion": confusion[:, : self.n_classes].tolist(),
        }

    def _auc(self, k: int) -> float | None:
        if not self._ranked or k >= self.n_classes:
            return None
        own = np.sort(np.concatenate([scores[y == k, k] for y, scores in self._ranked]))
        others = np.sort(np.concatenate([scores[y != k, k] for y, scores in self._ranked]))
        beaten = sum(others.searchsorted(own, side).sum() for side in ("left", "right")) / 2
        return _share(beaten, len(own) * len(others))


class ResidualScores:
    """Sums up the residuals of a quantity."""

    def __init__(self) -> None:
        self._blocks: list[list[float]] = []

    def add(self, truth: Array, predicted: Array) -> None:
        """Take in true and predicted values."""
        error = truth - predicted
        moments = truth.mean(), truth.var(), error.mean(), np.mean(error**2), np.abs(error).mean()
        self._blocks.append([len(truth), error.min(), error.max(), *moments])

    def result(self) -> dict[str, Any]:
        """Return the figures as plain values; one that is undefined is None."""
        rows, lows, highs, *moments = np.transpose(self._blocks)
        mean, within, bias, squared, absolute = np.average(moments, 1, rows).tolist()
        variance = within + float(np.average((moments[0] - mean) ** 2, weights=rows))
        r2 = 1 - squared / variance if variance > (1e-14 * mean) ** 2 else None
        return {
            "task": "regress",
            "rows": int(rows.sum()),
            "r2": r2,
            "rmse": squared**0.5,
            "mae": absolute,
            "baseline": {"mean": mean, "rmse": variance**0.5},
            "beats_baseline": r2 is not None and r2 >= LEAST_R2,
            "residuals": {"mean": bias, "lowest": float(lows.min()), "highest": float(highs.max())},
        }


def score_blocks(model: TableModel, blocks: Iterable[tuple[Table, Rows]]) -> dict[str, Any]:
    """Return the figures of `model` on blocks that `TableModel.encoded` yields."""
    target, estimator = model.target, model.estimator
    if not isinstance(target, Classes):
        residuals = ResidualScores()
        for table, X in blocks:
            residuals.add(quantities(table, target.name), target.decode(estimator.predict(X)))
        return residuals.result()
    tally = ClassScores(target.labels, getattr(estimator, "class_weight", None) is not None)
    for table, X in blocks:
        texts, positions = target.read(table)
        places = {text: place for place, text in enumerate(dict.fromkeys(tally.labels + texts))}
        if len(places) > MOST_SPELLINGS:
            raise ValueError(f"{table.source}, column {target.name!r} does not hold classes")
        tally.labels, truth = list(places), np.array([places[text] for text in texts])[positions]
        scores = estimator.decision_function(X)
        scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
        # The scores name the winner too, which saves evaluating the kernel again.
        predicted = scores.argmax(axis=1) if estimator.break_ties else estimator.predict(X)
        tally.add(truth, predicted, scores)
    if unknown := tally.labels[len(target.labels) :]:
        message = f"the model has no class {listed(unknown)} (it has {listed(target.labels)})"
        if not tally.confusion[: len(target.labels)].any():
            raise ValueError(f"{table.source}: {message}; spell the labels as in training")
        warnings.warn(f"{message}; such rows count as errors", stacklevel=2)
    return tally.result()


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
