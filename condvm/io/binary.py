"""Parquet and NumPy files, and arrays and data frames in memory, as tables."""

from collections.abc import Iterator, Sequence
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import pyarrow as pa

from condvm.arrays import Array
from condvm.io.cells import composed
from condvm.io.table import Table, listed, numbered

#: Cells in one block, which bounds the memory that reading takes.
BLOCK_CELLS = 2**20
#: The column that holds the array ``y`` of an ``.npz`` file.
NPZ_TARGET = "y"


def read_parquet(file: IO[bytes], source: str) -> Iterator[Table]:
    """Yield the blocks of a Parquet file."""
    from pyarrow import parquet

    reader = parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**16)
    schema = reader.schema_arrow
    # pandas stores a shuffled frame's row labels as a column.
    kept = [i for i, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    names, start = tuple(composed(schema.names[i]) for i in kept), 0
    for batch in reader.iter_batches(block_rows(len(names)), use_threads=False):
        yield _table(source, names, [batch.column(i) for i in kept], start, named=True)
        start += len(batch)
    if not start:
        yield _table(source, names, [pa.array([], pa.string())] * len(names), 0, named=True)


def read_numpy(file: IO[bytes], source: str) -> Iterator[Table]:
    """Yield the blocks of one array, or of the arrays ``X`` and ``y`` of an ``.npz`` file."""
    try:
        arrays = _arrays(file)
    except (ValueError, SyntaxError, TokenError) as error:
        raise ValueError(
            f"{source} is cut short, or holds Python objects, which could run code ({error}); "
            "save it again as arrays of numbers or text"
        ) from None
    lower = {name.lower(): array for name, array in arrays.items()}
    if "x" in lower:
        return array_tables(lower["x"], source, lower.get(NPZ_TARGET))
    if len(arrays) == 1:
        return array_tables(next(iter(arrays.values())), source)
    raise ValueError(
        f"{source} holds the arrays {listed(list(arrays))}; "
        "name them X and y, as in numpy.savez(path, X=X, y=y)"
    )


def array_tables(X: Array, source: str, y: Array | None = None) -> Iterator[Table]:
    """Yield the blocks of a matrix or a structured array, with `y` as one more column."""
    fields = X.dtype.names
    if X.ndim != (1 if fields else 2) or not (fields or X.shape[1]) or X.dtype.kind == "c":
        raise ValueError(
            f"{source} holds {X.dtype} values of shape {X.shape}; "
            "it must be a real matrix with a row for each example"
        )
    if y is not None and y.shape not in ((len(X),), (len(X), 1)):
        raise ValueError(f"{source}: X has {len(X):,} rows, but y has the shape {y.shape}")
    names = (fields or numbered(X.shape[1])) + (() if y is None else (NPZ_TARGET,))
    step = block_rows(len(names))
    for start in range(0, max(len(X), 1), step):
        block = X[start : start + step]
        parts = [block[field] for field in fields] if fields else list(block.T)
        parts += [] if y is None else [y[start : start + step].ravel()]
        yield _table(source, names, [_column(part) for part in parts], start, bool(fields))


def frame_tables(frame: Any, source: str) -> Iterator[Table]:
    """Yield the blocks of a data frame, or of a mapping from names to columns."""
    labels = list(getattr(frame, "columns", frame))
    columns = [_column(np.atleast_1d(frame[label])) for label in labels]
    names, step = tuple(composed(str(label)) for label in labels), block_rows(len(labels))
    if len({len(column) for column in columns}) != 1:
        raise ValueError(f"{source} must have columns, all of one length")
    for start in range(0, max(len(columns[0]), 1), step):
        yield _table(source, names, [c[start : start + step] for c in columns], start, True)


def block_rows(width: int) -> int:
    """Return how many rows of this width make a block."""
    return max(BLOCK_CELLS // max(width, 1), 256)


def _arrays(file: IO[bytes]) -> dict[str, Array]:
    is_archive = file.read(2) == b"PK"
    file.seek(0)
    if is_archive:
        with np.load(file, allow_pickle=False) as archive:
            return dict(archive)
    # `numpy.load` maps only files that it opens by name.
    old = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if dtype.hasobject:
        raise ValueError("an object array")
    return {"": np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran else "C")}


def _column(values: Array) -> pa.Array:
    try:
        return pa.array(values.astype(values.dtype.newbyteorder("="), copy=False), from_pandas=True)
    except pa.ArrowException:
        return pa.array([str(value) for value in values])  # Numbers and text are mixed.


def _table(
    source: str, names: tuple[str, ...], columns: Sequence[pa.Array], start: int, named: bool
) -> Table:
    rows = np.arange(start + 1, start + 1 + len(columns[0]))
    return Table(source, names, columns, rows, unit="row", named=named)
