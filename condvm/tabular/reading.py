"""The rows that a model is to learn from or answer."""

from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
from tqdm import tqdm

from condvm.io.options import ReadOptions
from condvm.io.paths import FilePath
from condvm.io.table import Table
from condvm.io.tables import read_blocks

#: A column of one of these names is the target if none is given.
USUAL_TARGETS = ("label", "target", "class", "y")
_TOTALS = ("total", "totals", "grand total", "sum")


def example_blocks(
    path: FilePath, options: ReadOptions, progress: bool = False
) -> tuple[Table, Iterator[Table]]:
    """Return a file's first block of rows, and all of them. A row of totals is refused."""

    def blocks() -> Iterator[Table]:
        with tqdm(desc="Reading", unit=" rows", disable=not progress, leave=False) as bar:
            for table in filter(len, read_blocks(path, options)):
                if _ends_in_total(table.columns[0]):
                    raise ValueError(f"{table.where(-1)} looks like a row of totals; remove it")
                yield table
                bar.update(len(table))

    first = next(tables := blocks(), None)
    if first is None:
        raise ValueError(f"{path} has no rows below its header")
    return first, chain([first], tables)


def usual_target(table: Table) -> str | None:
    """Return the one column whose name marks it as the target, if there is just one."""
    usual = [name for name in map(table.find, USUAL_TARGETS) if name is not None]
    # Beside a column x, y is as likely a coordinate.
    usual = [name for name in usual if name.lower() != "y" or table.find("x") is None]
    return usual[0] if len(usual) == 1 else None


def _ends_in_total(column: pa.Array) -> bool:
    # Without pandas, Arrow cannot spell a time that has nanoseconds.
    last = "" if pa.types.is_temporal(column.type) else str(column[-1])
    is_total = last.lower().rstrip(":") in _TOTALS
    return is_total and column.cast(pa.string()).index(last).as_py() == len(column) - 1 > 1
