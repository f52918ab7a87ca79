"""Learn, in one pass over a table, how to scale and encode its features."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from condvm.arrays import Array, Rows
from condvm.io.cells import folded
from condvm.io.table import CellError, Table, listed
from condvm.tabular.extents import CODES_FOUND, Codes, Extents, without
from condvm.tabular.features import OTHER, Column, Columns, read_column
from condvm.tabular.moments import TOO_LARGE, Moments
from condvm.tabular.serials import TIME, Serials
from condvm.tabular.spool import Spool

#: A text column gets a feature for each of its commonest values, up to this many.
MOST_LEVELS = 200
#: So many distinct texts are counted in one column; later ones are taken to be rare.
MOST_COUNTED = 100_000
#: Text with more distinct values than this, and than half its rows, is names or prose.
FEW_LEVELS = 20


@dataclass
class _Tally:
    """What one column has shown so far."""

    name: str
    kind: str | None = None
    asked: bool = False
    codes: dict[str, int] = field(default_factory=dict)
    counts: Array = field(default_factory=lambda: np.zeros(0))

    def read(self, table: Table) -> Array:
        self.kind = self.kind or table.kind(self.name)
        if self.kind is None or (len(self.codes) == MOST_COUNTED and self.is_prose()):
            return np.full(len(table), np.nan)
        try:
            values = read_column(table, self.name, self.kind, self._code)
        except CellError as error:
            raise ValueError(f"{error}, or name the column in --text or --ignore") from None
        if self.kind == "text":
            counts = np.bincount(values[values >= 0].astype(np.intp), minlength=len(self.codes))
            counts[: len(self.counts)] += self.counts.astype(int)
            self.counts = counts
        return values

    def is_prose(self) -> bool:
        return not self.asked and len(self.codes) > max(FEW_LEVELS, self.counts.sum() / 2)

    def levels(self) -> tuple[str, ...]:
        ranked = sorted(self.codes, key=lambda text: (-self.counts[self.codes[text]], text))
        return tuple(sorted(ranked[:MOST_LEVELS]))

    def _code(self, text: str) -> int:
        if len(self.codes) < MOST_COUNTED:
            return self.codes.setdefault(text, len(self.codes))
        return self.codes.get(text, OTHER)


class ColumnSurvey:
    """Reads the blocks of a table as raw numbers, which `encode` later turns into features.

    The columns in `keep` are never taken for row numbers, nor their values for codes. With
    `clip_times`, the features take a time beyond those of the file for the nearest of them.
    """

    def __init__(
        self,
        first: Table,
        target: str,
        ignore: Sequence[str],
        text: Sequence[str],
        keep: Sequence[str],
        clip_times: bool,
    ) -> None:
        ignored, texts, kept = ({first.require(n) for n in some} for some in (ignore, text, keep))
        self.source, self.layout, self.named = first.source, first.names, first.named
        names = [name for name in first.names if name not in {target, *ignored}]
        self.left_out = {"": "has no name"} if "" in names else {}
        # In a fixed order, so that the order of the file's columns cannot change the model.
        names = sorted(filter(None, names), key=lambda name: (len(name), folded(name)))
        self.tallies = [_Tally(n, "text", True) if n in texts else _Tally(n) for n in names]
        self.moments, self.present = Moments(len(names)), np.zeros(len(names), int)
        self.extents, self.serials = Extents(len(names)), Serials(set(names) - kept)
        self.rows, self.clip_times, self.as_they_are = 0, clip_times, kept

    def add(self, table: Table) -> Array:
        """Return the block's raw values."""
        raw = np.empty((len(self.tallies), len(table)))
        for tally, values in zip(self.tallies, raw, strict=True):
            values[:] = tally.read(table)
            self.serials.add(tally.name, tally.kind, values)
        self.moments.add_dense(raw)
        self.extents.add(raw)
        self.present += len(table) - np.isnan(raw).sum(axis=1)
        self.rows += len(table)
        return raw.T

    def finish(
        self, spool: Spool, scaled: bool, say: Callable[[str], None]
    ) -> tuple[Columns, float]:
        """Return the encoding, and the summed variance of the features that it gives."""
        coded = self._set_codes_aside(spool) if scaled else {}
        amounts = self.present - [sum(coded.get(p, {}).values()) for p in range(len(self.present))]
        mean, deviation, scale = self.moments.summary(amounts)
        self.kept: list[tuple[int, Array | None]] = []
        serials = self.serials.found(self.rows, others=len(np.flatnonzero(deviation)) > 1)
        columns, variance, strays = [], 0.0, {}
        for place, tally in enumerate(self.tallies):
            name, share = tally.name, self.present[place] / self.rows
            if not np.isfinite(deviation[place]):
                raise ValueError(f"{self.source}, column {name!r} {TOO_LARGE}")
            constant = share == 1 and deviation[place] == 0
            if reason := _useless(tally, share, constant, name in serials):
                self.left_out[name] = reason
                continue
            gaps, recode = bool(share < 1), None
            if tally.kind == "text":
                levels = tally.levels()
                column = Column(name, "text", gaps, levels=levels)
                codes = [tally.codes[level] for level in levels]
                recode = np.full(len(tally.codes) + 1, float(OTHER))
                recode[codes] = np.arange(len(levels))
                shares = tally.counts[codes] / self.rows
                if len(levels) < len(tally.codes):
                    say(f"Column {name!r}: only its {len(levels)} commonest values are told apart")
            else:
                centre, unit = (mean[place], scale[place]) if scaled else (0.0, 1.0)
                column = Column(name, str(tally.kind), gaps, mean[place], centre, unit)
                column = replace(self._bounded(column, place), codes=tuple(coded.get(place, ())))
                shares = np.array([*coded.get(place, {}).values()]) / self.rows
                variance += amounts[place] / self.rows * (deviation[place] / unit) ** 2
                if scaled and (stray := self.extents.stray(place, deviation[place])) is not None:
                    strays[name] = f" such as {stray:g}" * (tally.kind == "number")
            variance += share * (1 - share) + shares @ (1 - shares)
            columns.append(column)
            self.kept.append((place, recode))
        self.features = Columns(tuple(columns), self.layout, self.named)
        self._report(say)
        if strays:
            warnings.warn(
                f"in {listed(list(strays))}, a few values{next(iter(strays.values()))} lie so far "
                "out that scaling leaves the others nearly equal; correct them, or use logarithms",
                stacklevel=2,
            )
        return self.features, float(variance)

    def encode(self, raw: Array) -> Rows:
        """Return the features of a block that `add` returned."""
        parts = []
        for place, recode in self.kept:
            values = raw[:, place]
            if recode is not None:
                present, values = ~np.isnan(values), values.copy()
                values[present] = recode[values[present].astype(np.intp)]
            parts.append(values)
        return self.features.encode(parts)

    def _set_codes_aside(self, spool: Spool) -> Codes:
        """Find the codes; if there are any, measure the columns again without them."""
        coded = self.extents.codes(
            place
            for place, tally in enumerate(self.tallies)
            if tally.kind != "text" and tally.name not in self.as_they_are
        )
        if coded:
            self.moments, self.extents = Moments(len(self.tallies)), Extents(len(self.tallies))
            for raw, _ in spool:
                values = without(coded, raw.T)
                self.moments.add_dense(values)
                self.extents.add(values)
        return coded

    def _bounded(self, column: Column, place: int) -> Column:
        is_time = column.kind == "date" or bool(TIME.fullmatch(column.name))
        low, high = self.extents.range(place)
        return replace(column, low=low, high=high, clipped=self.clip_times and is_time)

    def _report(self, say: Callable[[str], None]) -> None:
        reasons = [
            f"{listed([name for name, why in self.left_out.items() if why == reason])} ({reason})"
            for reason in dict.fromkeys(self.left_out.values())
        ]
        if not self.kept:
            why = "; ".join(reasons) or f"its only columns are {listed(self.layout)}"
            raise ValueError(f"{self.source} has no column to learn from: {why}")
        for reason in reasons:
            say(f"Left out: {reason}")
        for what, names in {
            "Text, one feature a value": [c.name for c in self.features.columns if c.levels],
            "Missing values, filled and flagged": [c.name for c in self.features.columns if c.gaps],
        }.items():
            if names:
                say(f"{what}: {listed(names)}")
        if coded := [c for c in self.features.columns if c.codes]:
            example = f" such as {coded[0].codes[0]:g}" * (coded[0].kind == "number")
            say(CODES_FOUND.format(example=example, names=listed([c.name for c in coded])))


def _useless(tally: _Tally, share: float, constant: bool, serial: bool) -> str | None:
    if share == 0:
        return "is empty"
    if constant:
        return "never varies"
    if serial:
        return "numbers the rows; --keep overrules this"
    return "is text that seldom repeats" if tally.is_prose() else None
