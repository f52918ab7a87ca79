"""CSV and its kin. CleverCSV finds the dialect, and Arrow parses the rows."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from condvm.arrays import Array
from condvm.io import cells
from condvm.io.opening import LONGEST_LINE
from condvm.io.table import Table, listed, numbered

SEPARATORS = ",;\t|"
#: The dialect is told from this many lines, or characters if the lines are long.
SAMPLE_LINES, SAMPLE_CHARACTERS = 60, 2**14
#: The header and the decimal mark are told from this many rows, or cells if the rows are wide.
SAMPLE_ROWS, SAMPLE_CELLS = 1000, 20_000
_WRAPPING = re.compile(r"^(?:```\w*|sep=.)$", re.MULTILINE)


@dataclass(frozen=True)
class Dialect:
    """How one file writes its rows."""

    source: str
    separator: str
    quoted: bool

    def records(self, chunk: str, line: int) -> Iterator[tuple[int, int, list[str]]]:
        """Yield the first line, the last line and the cells of each row that is not blank."""
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
        reader = csv.reader(
            io.StringIO(chunk),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
        )
        done = 0
        for row in reader:
            if any(cell.strip() for cell in row):
                yield line + done, line + reader.line_num - 1, row
            done = reader.line_num


def read_delimited(
    chunks: Iterator[tuple[int, str]], source: str, header: bool | None
) -> Iterator[Table]:
    """Yield a table for each chunk of text; with `header` None, a header of numbers is refused."""
    _, first = next(chunks, (1, ""))
    dialect = _detect(_WRAPPING.sub("", first[: 8 * SAMPLE_CHARACTERS]), source)
    padded = f"{dialect.separator} " in first.lstrip().partition("\n")[0]
    tidy = (
        (line, _tidied(chunk, dialect, padded))
        for line, chunk in _whole_rows(chain([(1, first)], chunks), dialect)
    )
    _, first = next(tidy)
    sample = list(islice(dialect.records(first, 1), SAMPLE_LINES))
    if not sample:
        raise ValueError(f"{source} is empty")
    start, end, top = _first_row(sample, dialect, header)
    names = numbered(len(top)) if header is False else _names(top, start, source, header)
    skipped = start - 1 if header is False else end
    first = "".join(first.split("\n", skipped)[skipped:])
    rows = islice(dialect.records(first, 1), min(SAMPLE_ROWS, SAMPLE_CELLS // len(top) + 1))
    sampled = zip_longest(*(row for *_, row in rows), fillvalue="")
    comma = cells.has_decimal_comma(sampled, dialect.separator == ";")
    for line, chunk in chain([(skipped + 1, first)], tidy):
        columns, lines = _parse(chunk.rstrip("\n"), line, dialect, len(names))
        table = Table(source, names, columns, lines, named=header is not False, decimal_comma=comma)
        _check_one_header(table)
        yield table


def _check_one_header(table: Table) -> None:
    """Refuse the second header that joining two files leaves among the rows."""
    if not table.named or len(table.names) < 2:
        return
    same = np.ones(len(table), bool)
    for name, column in zip(table.names, table.columns, strict=True):
        same &= pc.equal(column, name).to_numpy(zero_copy_only=False)
        if not same.any():
            return
    if not all(map(cells.NUMBER.fullmatch, table.names)):
        raise ValueError(f"{table.where(int(same.argmax()))} repeats the header; remove it")


def _detect(text: str, source: str) -> Dialect:
    lines = [line for line in text.split("\n") if line.strip() and line[0] != "#"][:SAMPLE_LINES]
    if re.match(r'\s*([\[{]\s*["{\[]|<[!?a-z])', text):
        raise ValueError(f"{source} looks like JSON or markup, not a table; save it as CSV")
    ends = np.cumsum([len(line) for line in lines])
    lines = lines[: max(2, int(np.searchsorted(ends, SAMPLE_CHARACTERS)))]
    sample = "\n".join(lines)
    present = [mark for mark in SEPARATORS if mark in sample]
    if not present and lines and _is_spaced(lines):
        return Dialect(source, " ", True)
    # A mark that most lines lack separates nothing, however well it splits the others.
    marks = [mark for mark in present if 2 * sum(mark in line for line in lines) > len(lines)]
    marks = marks or [mark for mark in present if mark in lines[0]]
    if len(marks) < 2 and ('"' not in sample or "\t" not in marks):
        return Dialect(source, "".join(marks) or ",", True)
    from clevercsv import Detector  # It is slow to load, and most files need no more.

    found = Detector().detect(sample, delimiters=marks)
    separator = found.delimiter if found and found.delimiter else marks[0]
    # Programs that write tabs often quote nothing, so that a quote there is part of the text.
    bare = separator == "\t" and '"' in sample and not (found and found.quotechar == '"')
    return Dialect(source, separator, not bare)


def _is_spaced(lines: list[str]) -> bool:
    """Say whether spaces separate columns, with numbers among them, and not the words of prose."""
    last = lines[-1].split()
    alike = sum(len(line.split()) == len(last) for line in lines)
    return len(last) > 1 and 3 * alike > 2 * len(lines) and any(map(cells.NUMBER.fullmatch, last))


def _whole_rows(chunks: Iterator[tuple[int, str]], dialect: Dialect) -> Iterator[tuple[int, str]]:
    """Join a chunk that ends inside a quoted value to the next."""
    for line, chunk in chunks:
        while dialect.quoted and chunk.count('"') % 2 and len(chunk) < LONGEST_LINE:
            _, more = next(chunks, (0, ""))
            if not more:
                break
            chunk += more
        yield line, chunk


def _tidied(chunk: str, dialect: Dialect, padded: bool) -> str:
    """Remove what Arrow has no option for, and keep every line in its place."""
    if "`" in chunk or chunk.startswith("sep="):
        chunk = _WRAPPING.sub("", chunk)
    if dialect.separator == " ":
        return re.sub(r"(?m)^(?:# | +)| +$| +(?= )", "", chunk)
    if padded and '"' in chunk:
        return re.sub(f'(?<=[{dialect.separator}]) +(?=")', "", chunk)
    return chunk


def _first_row(
    sample: list[tuple[int, int, list[str]]], dialect: Dialect, header: bool | None
) -> tuple[int, int, list[str]]:
    """Return the row where the table starts, below any title and comments."""
    width = Counter(len(row) for *_, row in reversed(sample)).most_common(1)[0][0]
    whole = [row for *_, row in sample if len(row) == width]
    used = {place for place in range(width) if any(row[place].strip() for row in whole)}
    for record in sample:
        start, _, row = record
        filled = {place for place, cell in enumerate(row) if cell.strip()}
        is_comment = row[0].startswith("#") and len(row) != width
        # pandas leaves the name of its index column empty.
        is_full = 2 * len(filled) > len(used) or filled == used - {0}
        is_data = header is False or all(cells.NUMBER.fullmatch(row[i].strip()) for i in filled)
        if not is_comment and (is_full or (is_data and len(row) == width)):
            if record is not sample[0]:
                warnings.warn(
                    f"{dialect.source}: the table starts on line {start}; "
                    "what stands above it is taken for a title",
                    stacklevel=2,
                )
            return record
    return sample[0]


def _names(row: list[str], line: int, source: str, header: bool | None) -> tuple[str, ...]:
    names = tuple(cells.composed(cell) for cell in [row[0].removeprefix("# "), *row[1:]])
    filled = [name for name in names if name]
    numbers = [name for name in filled if cells.NUMBER.fullmatch(name)]
    # pandas numbers unnamed columns 0, 1, 2, ...
    counted = len(numbers) > 2 and numbers == [str(place) for place in range(len(numbers))]
    if header is None and 2 * len(numbers) > len(filled) and not counted:
        raise NoHeaderError(
            f"{source}, line {line} looks like data ({listed(filled, 4)}); "
            "add a line of column names above it"
        )
    return names


class NoHeaderError(ValueError):
    """The first row seems to hold values, not names."""


def _parse(chunk: str, line: int, dialect: Dialect, width: int) -> tuple[list[pa.Array], Array]:
    """Return the trimmed columns of the rows that are not empty, and the rows' lines."""
    if not chunk:
        return [pa.array([], pa.string())] * width, np.arange(0)
    names, data = numbered(width), chunk.encode() + b"\n"
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        arrow_csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char='"' if dialect.quoted else False,
            newlines_in_values=True,
            # Such a row upsets the count below, and `_checked_lines` then reports it.
            invalid_row_handler=lambda _: "skip",
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
    if not chunk.isascii() or any(
        space in chunk for space in {" ", "\t", '"'} - {dialect.separator}
    ):
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
    filled = np.zeros(len(table), bool)
    for column in columns:
        filled |= pc.binary_length(column).to_numpy() > 0
        if filled.all():
            break
    else:
        columns = [column.filter(pa.array(filled)) for column in columns]
    # A row may be empty because all its values are missing; predictions then miss a line.
    no_blank_lines = len(table) == data.count(b"\n")
    if not np.trim_zeros(filled, "b").all() or (width == 1 and "\n\n" in chunk):
        warnings.warn(f"{dialect.source} has empty rows, which are passed over", stacklevel=2)
    if no_blank_lines:
        return columns, line + np.flatnonzero(filled)
    lines = _checked_lines(chunk, line, dialect, width)
    if len(lines) != filled.sum():
        raise ValueError(f"{dialect.source}: a quote after line {line} is not closed; close it")
    return columns, lines


def _checked_lines(chunk: str, line: int, dialect: Dialect, width: int) -> Array:
    """Return each row's line, in a chunk that has blank lines, line breaks in values or faults."""
    lines, text = [], chunk.split("\n")
    for start, end, row in dialect.records(chunk, line):
        span = slice(start - line, end - line + 1)
        if end > start and _swallows_rows(text[span], dialect.separator, width):
            raise ValueError(
                f"{dialect.source}, line {start}: a quote opens here and runs on to line {end}; "
                "close or remove it"
            )
        if len(row) != width:
            raise ValueError(
                f"{dialect.source}, line {start} has {len(row)} value{'s' * (len(row) > 1)} where "
                f"the first row has {width}; mend the line, remove any notes above or below the "
                f"table, and put quotes around a value that holds {dialect.separator!r}"
            )
        lines.append(start)
    return np.array(lines, int)


def _swallows_rows(lines: list[str], separator: str, width: int) -> bool:
    """Say whether a row of several `lines` is rather a stray quote and the rows after it."""
    try:
        list(csv.reader(lines, delimiter=separator, strict=True))
    except csv.Error:
        return True
    # A second stray quote may happen to close the first.
    return width > 1 and len(lines) > 2 and {n.count(separator) for n in lines} == {width - 1}
