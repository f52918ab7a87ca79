"""Running means and spreads of many columns, and the scales that follow from them."""

import numpy as np

from condvm.arrays import Array

#: A spread below this share of the mean is the rounding error of a constant.
ROUNDING = 1e-12
TOO_LARGE = "has values too large to square; divide them by a power of ten"


class Moments:
    """The count, mean and summed squared deviations of each column's values other than zero.

    Leaving zeros to the end lets dense and sparse rows share the code.
    """

    def __init__(self, width: int = 0) -> None:
        self.count, self.mean, self.squares = np.zeros((3, width))

    def add_dense(self, values: Array) -> None:
        """Take in a block with one column to a row, in which NaN is missing."""
        counted = (values != 0) & ~np.isnan(values)
        count, values = counted.sum(axis=1), np.where(counted, values, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            mean = values.sum(axis=1) / np.maximum(count, 1)
            values -= mean[:, None]
            values *= counted
            self._merge(np.arange(len(count)), count, mean, np.einsum("ij,ij->i", values, values))

    def add_sparse(self, columns: Array, values: Array) -> None:
        """Take in the stored entries of a sparse block; the columns grow as needed."""
        extra = max(int(columns.max(initial=-1)) + 1 - len(self.count), 0)
        if extra:
            self.count, self.mean, self.squares = (
                np.pad(part, (0, extra)) for part in (self.count, self.mean, self.squares)
            )
        touched, columns = np.unique(columns[values != 0], return_inverse=True)
        count, values = np.bincount(columns), values[values != 0]
        with np.errstate(over="ignore", invalid="ignore"):
            mean = np.bincount(columns, values) / count
            self._merge(touched, count, mean, np.bincount(columns, (values - mean[columns]) ** 2))

    def add_repeated(self, values: Array, counts: Array) -> None:
        """Take in values of the first column, each of which occurs `counts` times."""
        with np.errstate(over="ignore", invalid="ignore"):
            for value, count in zip(values[values != 0], counts[values != 0], strict=True):
                self._merge(np.array([0]), count, value, np.zeros(1))

    def replace(self, columns: Array, other: "Moments") -> None:
        """Take the columns of `other` in place of these `columns`."""
        self.count[columns], self.mean[columns] = other.count, other.mean
        self.squares[columns] = other.squares

    def summary(self, present: Array | int) -> tuple[Array, Array, Array]:
        """Return each column's mean, deviation and scale, among `present` values with zeros.

        The scale is the deviation, except in columns that are mostly zero. Dividing those by
        their tiny deviation would let one rare word or edge pixel outweigh the rest of its row,
        so their scale is at least half the typical value, as that of an even 0/1 column is.
        """
        share = self.count / np.maximum(present, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            within = self.squares / np.maximum(self.count, 1)
            deviation = np.sqrt(share * within + share * (1 - share) * self.mean**2)
            typical = np.sqrt(within + self.mean**2)
        deviation[deviation <= ROUNDING * np.abs(self.mean)] = 0
        scale = np.where(share < 0.5, np.maximum(deviation, typical / 2), deviation)
        return share * self.mean, deviation, np.where(scale == 0, 1, scale)

    def _merge(self, columns: Array, count: Array, mean: Array, squares: Array) -> None:
        # Sums of squares would cancel on values far from zero; deviations do not.
        before, step = self.count[columns], mean - self.mean[columns]
        share = count / np.maximum(before + count, 1)
        self.count[columns] += count
        self.mean[columns] += share * step
        self.squares[columns] += squares + before * share * step**2
