"""LIBSVM's data format, split and converted by Arrow.

scikit-learn has a reader too, but loading it takes longer than most predictions.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from condvm.arrays import Rows
from condvm.io.cells import converted
from condvm.io.options import ReadError
from condvm.io.table import Table, shortened

#: Scaling keeps a few numbers for every index up to the largest.
LARGEST_INDEX = 2**24
_PAIR = r"\d+:[-+.\deE]+"
# One pair must end its line: a table's rows may start with a date or a number, and then a time.
_ROW = re.compile(
    rf"(?m)^[ \t]*([-+.,\deE]+(?<!-\d\d)[ \t]+)?(qid:\d+[ \t]+)?{_PAIR}([ \t]+{_PAIR}|[ \t]*(#|$))"
)
_TITLED = re.compile(r".*\n\s*[-+]?\d+( \d+:[-+.\deE]+){2,} *\n")
_FIRST_WORD = re.compile(r"\A(\s*#.*\n)*\s*[-+.\d][-+.,\deE]*(:\S+)?\s")


def is_libsvm(text: str) -> bool:
    """Say whether `text` starts with rows such as ``+1 3:0.5 7:1``."""
    start = text[: 2**16] + "\n"
    if _ROW.match(start) or _TITLED.match(start):
        return True
    return bool(_FIRST_WORD.match(start) and _ROW.search(start))


def read_libsvm(chunks: Iterator[tuple[int, str]], source: str) -> Iterator[Table]:
    """Yield a table for each chunk of text: a `matrix` of features, and the column "label".

    Feature ``i`` is always column ``i``. The base is thus never guessed, and a file that happens
    not to use index 0 lines up with one that does.
    """

    def fault(row: int) -> ReadError:
        return ReadError(
            f"{source}, line {lines[row]}: cannot read {shortened(text[lines[row] - first])!r}; "
            "write a numeric label, then index:value pairs with finite values, and indices that "
            f"rise and stay within {LARGEST_INDEX:,}",
            "--format csv if the file is a table",
        )

    for first, chunk in chunks:
        lines, labels, rows, text = [], [], [], re.sub(r"qid:\S+", "", chunk).split("\n")
        for line, whole in enumerate(text, first):
            if row := whole.partition("#")[0].strip():
                word = row.split(None, 1)[0]
                lines.append(line)
                labels.append("" if ":" in word else word)
                rows.append(f"-1:0 {row}" if ":" in word else f"-1:{row}")
        if rows:
            matrix = converted(_matrix, rows, fault)
            yield Table(source, ("label",), [pa.array(labels)], np.array(lines), matrix=matrix)


def _matrix(rows: list[str]) -> Rows:
    """Return the features of rows whose label has the index -1, and so is checked as a pair."""
    words = pc.ascii_split_whitespace(pa.array(rows))
    pairs = pc.split_pattern(words.flatten(), ":", max_splits=1)
    indices = pc.list_element(pairs, 0).cast(pa.int32()).to_numpy()
    values = pc.list_element(pairs, 1).cast(pa.float64()).to_numpy()
    if indices.min() < -1 or indices.max() > LARGEST_INDEX or not np.isfinite(values).all():
        raise ValueError("a value or an index is out of range")
    matrix = sparse.csr_array((values, indices + 1, words.offsets.to_numpy()))
    if not matrix.has_canonical_format:
        raise ValueError("the indices do not rise")
    return matrix[:, 1:]
