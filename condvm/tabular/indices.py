"""Learn how to scale the features of a LIBSVM file."""

from collections.abc import Callable, Iterator

import numpy as np

from condvm.arrays import Array, Rows, largest
from condvm.io.table import Table, listed
from condvm.parallel import row_blocks
from condvm.tabular.extents import CODES_FOUND, Extents, without
from condvm.tabular.features import Indices, selected
from condvm.tabular.moments import TOO_LARGE, Moments
from condvm.tabular.spool import Spool

#: Features are made dense to look for gap codes, so only the fullest are, up to this many, among
#: those that at least this share of the rows mention.
MOST_SEARCHED, LEAST_SHARE = 1000, 0.05


class IndexSurvey:
    """What `ColumnSurvey` is to a table. The features in `keep` are not searched for codes."""

    def __init__(self, first: Table, keep: list[int]) -> None:
        self.source, self.moments, self.rows = first.source, Moments(), 0
        self.mentioned, self.as_they_are = np.zeros(0, bool), keep

    def add(self, table: Table) -> Rows:
        """Return the block's raw values."""
        matrix = table.matrix
        self.moments.add_sparse(matrix.indices, matrix.data)
        self.mentioned = np.pad(self.mentioned, (0, len(self.moments.count) - len(self.mentioned)))
        self.mentioned[matrix.indices] = True
        self.rows += len(table)
        return matrix

    def finish(
        self, spool: Spool, scaled: bool, say: Callable[[str], None]
    ) -> tuple[Indices, float]:
        """Return the encoding, and the summed variance of the features that it gives."""
        used, amounts = np.flatnonzero(self.mentioned), np.full(len(self.mentioned), self.rows)
        coded = self._set_codes_aside(spool) if scaled else []
        for index, _, count in coded:
            amounts[index] -= count
        mean, deviation, scale = self.moments.summary(amounts)
        if not np.isfinite(deviation).all():
            raise ValueError(f"{self.source}, feature {deviation.argmax()} {TOO_LARGE}")
        if not deviation.any():
            raise ValueError(f"{self.source} has no feature that varies")
        codes = tuple((int(used.searchsorted(i)), code, mean[i]) for i, code, _ in coded)
        self.features = Indices(used, scale[used] if scaled else np.ones(len(used)), codes)
        if coded:
            names = listed([str(index) for index in sorted({index for index, *_ in coded})])
            say(CODES_FOUND.format(example=f" such as {coded[0][1]:g}", names=names))
        shares = np.array([count for *_, count in coded]) / self.rows
        variances = amounts[used] / self.rows * (deviation[used] / self.features.scale) ** 2
        return self.features, float(variances.sum() + shares @ (1 - shares))

    def encode(self, raw: Rows) -> Rows:
        """Return the features of a block that `add` returned."""
        return self.features.encode(selected(raw, self.features.used))

    def _set_codes_aside(self, spool: Spool) -> list[tuple[int, float, int]]:
        """Return each code's index, value and rows, and measure the features again without them."""
        # A feature that is either absent or one value, as most are, has no codes.
        filled = self.moments.count * (self.moments.squares != 0)
        fullest = largest(filled, MOST_SEARCHED)
        searched = np.setdiff1d(
            fullest[filled[fullest] >= LEAST_SHARE * self.rows], self.as_they_are
        )
        if not len(searched):
            return []

        def blocks() -> Iterator[Array]:
            for raw, _ in spool:
                X = selected(raw, searched)
                yield from (X[rows].toarray().T for rows in row_blocks(*X.shape))

        extents = Extents(len(searched))
        for values in blocks():
            extents.add(values)
        # A zero is not stored, and so cannot be filled in.
        coded = extents.codes(range(len(searched)), but=0)
        if coded:
            again = Moments(len(searched))
            for values in blocks():
                again.add_dense(without(coded, values))
            self.moments.replace(searched, again)
        return [(searched[p], *pair) for p, counts in coded.items() for pair in counts.items()]
