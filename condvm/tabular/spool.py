"""Blocks of parsed rows, in memory while they are few and in a temporary file beyond that."""

import tempfile
import threading
from collections.abc import Iterator
from types import TracebackType
from typing import Self

import numpy as np
from scipy import sparse

from condvm.arrays import Array, Rows

#: Up to this many bytes never touch the disk.
IN_MEMORY = 2**25


class Spool:
    """A list of ``(X, y)`` blocks, so that a file is parsed only once.

    The file has no name, so the system removes it however the program ends.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._reading = threading.Lock()
        self._blocks: list[tuple[int, tuple[int, int] | None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._blocks)

    def __iter__(self) -> Iterator[tuple[Rows, Array]]:
        return map(self.__getitem__, range(len(self)))

    def append(self, X: Rows, y: Array) -> None:
        """Add a block."""
        is_sparse = sparse.issparse(X)
        self._blocks.append((self._file.seek(0, 2), X.shape if is_sparse else None))
        try:
            for array in (y, X.data, X.indices, X.indptr) if is_sparse else (y, X):
                np.lib.format.write_array(self._file, array, allow_pickle=False)
        except OSError as error:
            raise OSError(
                f"cannot keep the parsed rows in {tempfile.gettempdir()} ({error}); "
                "set TMPDIR to a folder with more room"
            ) from None

    def __getitem__(self, number: int) -> tuple[Rows, Array]:
        start, shape = self._blocks[number]
        with self._reading:
            self._file.seek(start)
            y, *parts = (np.lib.format.read_array(self._file) for _ in range(4 if shape else 2))
        return sparse.csr_array(tuple(parts), shape) if shape else parts[0], y
