"""Learn how to encode a file's features, from one pass over it and a sample of its rows."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from condvm.arrays import Array, Rows, stack
from condvm.io.cells import folded, kind_of
from condvm.io.options import ReadError
from condvm.io.table import Table, listed
from condvm.tabular import features
from condvm.tabular.features import OTHER, Column, Columns, Indices, loose_key, selected
from condvm.tabular.scaling import ROUNDING, fit_scaling

#: A text column gets a feature for each of its commonest values, up to this many.
MOST_LEVELS = 200
#: So many distinct texts are counted in one column; later ones are taken to be rare.
MOST_COUNTED = 100_000
#: Text with more distinct values than this, and than half its rows, is free text.
FEW_LEVELS = 20
_IDENTIFIER = re.compile(
    r"(?i:index|row|row ?number|serial|#|unnamed: \d+|(.*[_ .])?(id|no\.?)"
    r"|(u|user|customer|client|order|item|product|patient|record|sample|row)id)|.*[a-z]I[dD]"
)


class _Tally:
    """What one column has shown so far. Each distinct text has a code, in order of appearance."""

    def __init__(self, name: str, is_text: bool, keep: bool) -> None:
        self.name, self.is_text, self.kind = name, is_text, "text" if is_text else None
        self.is_identifier = not (keep or is_text) and bool(_IDENTIFIER.fullmatch(name))
        self.codes, self.counts = dict[str, int](), np.zeros(0, int)
        self.low, self.high, self.gaps = np.nan, np.nan, False

    def read(self, table: Table) -> Array:
        self.kind, values = self.kind or table.kind(self.name), np.full(len(table), np.nan)
        try:
            if self.kind and not (len(self.codes) == MOST_COUNTED and self.is_free_text()):
                values = features.read_column(table, self.name, self.kind, self._code)
        except ReadError as error:
            raise ReadError(
                str(error), *error.options, "the column to --text or --ignore"
            ) from None
        if self.kind == "text":
            counts = np.bincount(values[values >= 0].astype(np.intp), minlength=len(self.codes))
            self.counts = counts + np.pad(self.counts, (0, len(counts) - len(self.counts)))
        self.low = np.fmin.reduce(values, initial=self.low)
        self.high = np.fmax.reduce(values, initial=self.high)
        self.gaps = self.gaps or bool(np.isnan(values).any())
        self.is_identifier = self.is_identifier and _is_unique(values)
        return values

    def is_free_text(self) -> bool:
        return not self.is_text and len(self.codes) > max(FEW_LEVELS, self.counts.sum() / 2)

    def reason_to_leave_out(self, sample: Array, table: Table) -> str:
        if np.isnan(self.low):
            return "empty"
        if not self.gaps and self.high - self.low <= ROUNDING * abs(self.high):
            return "constant"
        if self.is_identifier and _is_unique(sample):
            return "an identifier; --keep overrules this"
        texts = [] if self.is_text else list(self.codes)
        if texts and kind_of(pa.array(texts), table.options) in ("number", "date"):
            fault = f"{table.source}, column {self.name!r} has {texts[0]!r} among numbers or dates"
            raise ReadError(f"{fault}; correct it", "--na-values if it means missing", "--text")
        return "free text; --text overrules this" if self.is_free_text() else ""

    def as_text(self) -> Column:
        ranked = sorted(self.codes, key=lambda text: (-self.counts[self.codes[text]], text))
        levels = tuple(sorted(ranked[:MOST_LEVELS]))
        exact = not set(map(loose_key, levels)).isdisjoint(map(loose_key, ranked[MOST_LEVELS:]))
        self.places = np.full(len(ranked) + 1, float(OTHER))
        self.places[[self.codes[level] for level in levels]] = np.arange(len(levels))
        return Column(self.name, "text", self.gaps, levels=levels, exact=exact)

    def as_number(self, centre: float, scale: float, limit: float, kernel: str | None) -> Column:
        low, high = float(self.low), float(self.high)
        # New rows are mostly later than all old ones. The rbf kernel would find them like no
        # vector, and give them all one answer; the others carry a trend on.
        clipped, fill = self.kind == "date" and kernel == "rbf", min(max(centre, low), high)
        scaling = fill, fill if kernel else 0.0, scale, limit
        return Column(self.name, str(self.kind), self.gaps, *scaling, low, high, clipped)

    def recoded(self, values: Array) -> Array:
        """Turn the codes of `read` into places among the levels, as `Column.read` gives them."""
        if self.kind != "text":
            return values
        places = self.places[np.nan_to_num(values).astype(np.intp)]
        return np.where(np.isnan(values), np.nan, places)

    def _code(self, text: str) -> float:
        if text and len(self.codes) < MOST_COUNTED:
            return self.codes.setdefault(text, len(self.codes))
        return self.codes.get(text, OTHER) if text else np.nan


class ColumnSurvey:
    """Reads the blocks of a table as raw numbers, which `encode` later turns into features.

    Columns in `text` are categories, and those in `keep` are never taken for identifiers.
    """

    def __init__(
        self, first: Table, ignore: Sequence[str], text: Sequence[str], keep: Sequence[str]
    ) -> None:
        self.first, self.left_out = first.take(slice(0)), dict[str, str]()
        ignored, texts, kept = ({n and first.require(n) for n in s} for s in (ignore, text, keep))
        for place in (p for p, name in enumerate(first.names) if not (name or "" in ignored)):
            filled = [str(cell) for cell in first.columns[place].to_pylist() if cell]
            if len(set(filled)) < len(filled) or "." in "".join(filled):
                fault = f"{first.source}, column {place + 1} has no name; give it one"
                raise ReadError(fault, "--ignore '' to leave it out")
            self.left_out |= {"": "an identifier without a name"} if filled else {}
        # In a fixed order, so that the order of the file's columns cannot change the model.
        names = sorted({*first.names} - {"", *ignored}, key=lambda n: (len(n), folded(n), n))
        self.tallies = [_Tally(name, name in texts, name in kept) for name in names]

    def add(self, table: Table) -> Array:
        """Return the block's raw values."""
        return np.reshape([tally.read(table) for tally in self.tallies], (-1, len(table))).T

    def finish(self, sample: list[Array], kernel: str | None) -> Columns:
        """Return the encoding, given a sample of raw rows. A `kernel` of None leaves numbers be."""
        rows, names = np.concatenate(sample), [tally.name for tally in self.tallies]
        reach = np.array([tally.high - tally.low for tally in self.tallies])
        for tally, values in zip(self.tallies, rows.T, strict=True):
            if reason := tally.reason_to_leave_out(values, self.first):
                self.left_out[tally.name] = reason
            if reason or tally.kind == "text":
                values[:] = 0  # Nothing to scale.
        centres, scales, limit = fit_scaling(rows, reach, kernel, names)
        columns = tuple(
            t.as_text() if t.kind == "text" else t.as_number(centre, scale, limit, kernel)
            for t, centre, scale in zip(self.tallies, centres, scales, strict=True)
            if t.name not in self.left_out
        )
        if not columns:
            found = listed([f"{name} ({why.split(';')[0]})" for name, why in self.left_out.items()])
            fault = f"{self.first.source} has no column to learn from"
            raise ValueError(f"{fault}; it has {found or listed(self.first.names)}")
        self.features = Columns(columns, self.first.names, self.first.named)
        return self.features

    def encode(self, raw: Array) -> Rows:
        """Return the features of rows that `add` returned."""
        pairs = zip(self.tallies, raw.T, strict=True)
        return self.features.encode([t.recoded(v) for t, v in pairs if t.name not in self.left_out])


class IndexSurvey:
    """What `ColumnSurvey` is to a table, for a LIBSVM file."""

    def __init__(self, source: str) -> None:
        # `reach` is each feature's greatest magnitude, or -1 if no row mentions it.
        self.source, self.left_out, self.reach = source, dict[str, str](), np.zeros(0)

    def add(self, table: Table) -> Rows:
        """Return the block's raw values."""
        if (more := table.matrix.shape[1] - len(self.reach)) > 0:
            self.reach = np.append(self.reach, np.full(more, -1))
        np.maximum.at(self.reach, table.matrix.indices, np.abs(table.matrix.data))
        return table.matrix

    def finish(self, sample: list[Rows], kernel: str | None) -> Indices:
        """Return the encoding, given a sample of raw rows. A `kernel` of None leaves numbers be."""
        if not (self.reach > 0).any():
            raise ValueError(f"{self.source} has no feature that varies")
        used = np.flatnonzero(self.reach >= 0)
        rows = stack([selected(part, used) for part in sample])
        centre, scale, limit = fit_scaling(rows, self.reach[used], kernel, used)
        self.features = Indices(used, scale, centre if kernel else None, limit)
        return self.features

    def encode(self, raw: Rows) -> Rows:
        """Return the features of rows that `add` returned."""
        return self.features.encode(selected(raw, self.features.used))


def _is_unique(values: Array) -> bool:
    values = values[~np.isnan(values)]
    return not (values % 1).any() and len(np.unique(values)) == len(values)
