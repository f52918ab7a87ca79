"""How the columns of a file become the features of a machine."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from condvm.arrays import Array, Rows
from condvm.io.binary import NPZ_TARGET
from condvm.io.cells import MISSING, folded
from condvm.io.table import Table, listed
from condvm.tabular.reading import header_hint

#: The code of a text that is none of a column's levels. A missing one is NaN, as for numbers.
OTHER = -1
#: Encoded values in one block.
BLOCK_VALUES = 2**22
#: A number is far from those of training if it misses their range by this share of its width.
FAR = 0.5
_WHOLE = re.compile(r"(-?\d+)\.0")


def level_key(text: str) -> str:
    """Return what identifies a category. pandas writes the code 7 as 7.0 in a column with gaps."""
    key = folded(text)
    return whole[1] if (whole := _WHOLE.fullmatch(key)) else key


def read_column(table: Table, name: str, kind: str, code: Callable[[str], int]) -> Array:
    """Return a column as floats: numbers, days since 1970, or the `code` of each text's key."""
    if kind != "text":
        return table.numbers(name) if kind == "number" else table.days(name)
    texts, positions = table.categories(name)
    codes = [np.nan if key in MISSING else code(key) for key in map(level_key, texts)]
    return np.array(codes, float)[positions]


@dataclass(frozen=True)
class Column:
    """One input column.

    A number or a date becomes ``(x - centre) / scale``, and `fill` stands in where it is missing;
    a `fill` of NaN refuses that. In training it ran from `low` to `high`, and if it is `clipped`
    it is held to that range.
    Text becomes one 0/1 feature for each of `levels`. If the column had `gaps` in training, one
    more 0/1 feature says that the value is missing. Each of `codes`, such as -9999, is filled in
    likewise, and has a 0/1 feature of its own.
    """

    name: str
    kind: str
    gaps: bool
    fill: float = 0.0
    centre: float = 0.0
    scale: float = 1.0
    levels: tuple[str, ...] = ()
    low: float = -np.inf
    high: float = np.inf
    clipped: bool = False
    codes: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        return (len(self.levels) if self.kind == "text" else 1 + len(self.codes)) + self.gaps

    def read(self, table: Table, doubts: Counter[str]) -> Array:
        """Return this column of `table`, and count the values that training did not prepare for."""
        places = {level_key(level): place for place, level in enumerate(self.levels)}
        values = read_column(table, self.name, self.kind, lambda key: places.get(key, OTHER))
        if self.kind == "text":
            others = int(np.sum(values == OTHER))
            doubts[f"column {self.name!r} has text that was rare or absent in training"] += others
        else:
            margin = 0 if self.clipped else FAR * (self.high - self.low)
            outside = (values < self.low - margin) | (values > self.high + margin)
            beyond = np.count_nonzero(~np.isin(values[outside], self.codes))
            doubt = "is held to" if self.clipped else "lies far outside"
            doubts[f"column {self.name!r} {doubt} the range that it had in training"] += int(beyond)
        if np.isnan(self.fill) and np.isnan(values).any():
            where = table.where(int(np.isnan(values).argmax()))
            raise ValueError(f"{where}, column {self.name!r} is empty; this model needs a number")
        if not self.gaps:
            gaps = int(np.isnan(values).sum())
            doubts[f"column {self.name!r} is empty, which it never was in training"] += gaps
        return values

    def encode(self, values: Array, out: Array) -> None:
        """Write the features of `values` into `out`, which starts as zeros."""
        missing = np.isnan(values)
        if self.kind == "text":
            known = np.flatnonzero(values >= 0)
            out[known, values[known].astype(np.intp)] = 1
        else:
            filled = missing
            for place, code in enumerate(self.codes, 1):
                out[:, place] = coded = values == code
                filled = filled | coded
            values = values.clip(self.low, self.high) if self.clipped else values
            out[:, 0] = (np.where(filled, self.fill, values) - self.centre) / self.scale
        if self.gaps:
            out[:, -1] = missing


@dataclass(frozen=True)
class Columns:
    """The inputs of a model that was trained on a table.

    `layout` names every column of the training file in order, for data that has no names.
    `named` says whether the training file had any.
    """

    columns: tuple[Column, ...]
    layout: tuple[str, ...]
    named: bool

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def block_rows(self) -> int:
        """The rows to encode at a time: a short text may turn into hundreds of features."""
        return max(BLOCK_VALUES // self.width, 1024)

    def aligned(self, table: Table, target: str) -> Table:
        """Return `table` under the training file's names, by position if either has none."""
        if table.matrix is not None:
            raise ValueError(f"{table.source} is a LIBSVM file, but the model expects a table")
        if self.named and table.named:
            absent = [column.name for column in self.columns if table.find(column.name) is None]
            if absent:
                raise ValueError(
                    f"{table.source} lacks {listed(absent)}, which the model needs; "
                    f"its columns are {listed(table.names)}{header_hint(table)}"
                )
            return table
        inputs = tuple(name for name in self.layout if name != target)
        if len(table.names) not in (len(inputs), len(self.layout)):
            raise ValueError(
                f"{table.source} has {len(table.names)} columns, but the model expects "
                f"{len(inputs)}, or {len(self.layout)} with the target, in the order of training"
            )
        if len(table.names) == len(inputs):
            return replace(table, names=inputs)
        if not table.named and table.names[-1] == NPZ_TARGET:
            return replace(table, names=(*inputs, target))
        return replace(table, names=self.layout)

    def read(self, table: Table, doubts: Counter[str], drop_unseen: bool) -> Rows:
        """Return the features of an aligned table."""
        return self.encode([column.read(table, doubts) for column in self.columns])

    def encode(self, values: list[Array]) -> Array:
        """Return the features, given each column as `read_column` does."""
        out, start = np.zeros((len(values[0]), self.width), order="F"), 0
        for column, part in zip(self.columns, values, strict=True):
            column.encode(part, out[:, start : start + column.width])
            start += column.width
        return np.ascontiguousarray(out)


@dataclass(frozen=True, eq=False)
class Indices:
    """The inputs of a model that was trained on a LIBSVM file.

    `used` lists the indices that the file mentioned, and each is divided by its `scale`.
    Nothing is centred, so that the rows stay sparse. Each of `codes` is a place in `used`, a value
    such as -9999 there, and the value that stands in for it; it adds a 0/1 feature.
    """

    used: Array
    scale: Array
    codes: tuple[tuple[int, float, float], ...] = ()

    @property
    def width(self) -> int:
        return len(self.used) + len(self.codes)

    @property
    def block_rows(self) -> int:
        """The rows to encode at a time: any block, since encoding keeps them sparse."""
        return BLOCK_VALUES

    @property
    def base(self) -> int:
        return min(int(self.used[0]), 1)

    def aligned(self, table: Table, target: str) -> Table:
        """Return `table`, if it is of the right kind."""
        if table.matrix is None:
            raise ValueError(
                f"{table.source} is a table, but the model expects LIBSVM's index:value rows"
            )
        return table

    def read(self, table: Table, doubts: Counter[str], drop_unseen: bool) -> Rows:
        """Return the features of a LIBSVM file. An index outside the training range is refused."""
        matrix = table.matrix
        outside = (matrix.indices < self.base) | (matrix.indices > self.used[-1])
        if outside.any() and not drop_unseen:
            entry = outside.argmax()
            row = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
            raise ValueError(
                f"{table.where(row)} has feature {matrix.indices[entry]}, but the model knows "
                f"features {self.base} to {self.used[-1]}; if both files count from the same "
                "index, pass --drop-unseen"
            )
        X = selected(matrix, self.used)
        dropped = int(np.sum(np.diff(matrix.indptr) != np.diff(X.indptr)))
        doubts["features that training never saw are left out"] += dropped
        return self.encode(X)

    def encode(self, X: Rows) -> Rows:
        """Return the features, given the `selected` columns."""
        values, flags = X.data.copy(), []
        for place, code, fill in self.codes:
            coded = (X.indices == place) & (X.data == code)
            values[coded] = fill
            flags.append(np.diff(np.append(0, coded.cumsum())[X.indptr]))
        X = sparse.csr_array((values / self.scale[X.indices], X.indices, X.indptr), X.shape)
        return sparse.hstack([X, sparse.csr_array(np.transpose(flags))], "csr") if flags else X


def selected(matrix: Rows, indices: Array) -> Rows:
    """Return some columns of a LIBSVM block, which is only as wide as its own rows need."""
    shape = matrix.shape[0], max(matrix.shape[1], indices.max() + 1)
    return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape)[:, indices]
