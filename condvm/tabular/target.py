"""The column to predict: classes or a quantity, and which of the two a file means."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from condvm.arrays import Array
from condvm.estimators.checks import MOST_CLASSES
from condvm.io.cells import MISSING, folded
from condvm.io.table import CellError, Table, listed
from condvm.tabular.extents import Extents
from condvm.tabular.moments import Moments

#: Whole numbers counted up from -1, 0 or 1 are class codes, if there are at most this many.
MOST_CODES = 30
#: Whole numbers with more distinct values than this are a quantity.
MANY_VALUES = 100
#: Past this many spellings, a target is no longer followed as possible classes.
MOST_SPELLINGS = 4 * MOST_CLASSES
# "None" is a class in many files, such as a degree of damage.
_NO_LABEL = frozenset(MISSING) - {"none"}


@dataclass(frozen=True, eq=False)
class Classes:
    """Class `labels` as the training file spelled them, with their `values` if all are numbers."""

    name: str
    labels: tuple[str, ...]
    values: Array | None

    def decode(self, outputs: Array) -> Array:
        """Return the classes of the estimator's `outputs`: numbers if they all are, else text."""
        if self.values is None:
            return np.array(self.labels, object)[outputs]
        whole = not (self.values % 1).any() and np.abs(self.values).max() < 2**53
        return self.values.astype(int if whole else float)[outputs]

    def spell(self, outputs: Array) -> list[str]:
        """Return the estimator's `outputs` as the training file would write them."""
        return np.array(self.labels, object)[outputs].tolist()

    def read(self, table: Table) -> tuple[list[str], Array]:
        """Return a table's distinct labels, spelled as in training, and each row's position."""
        texts, positions = labelled(table, self.name, literal=self.labels)
        if self.values is not None:
            known = dict(zip(self.values.tolist(), self.labels, strict=True))
            values = np.empty(len(texts))
            values[positions] = table.numbers(self.name)
            return [known.get(v, text) for v, text in zip(values, texts, strict=True)], positions
        return [t if t in self.labels else self._by_key.get(_key(t), t) for t in texts], positions

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {_key(label): label for label in self.labels}


@dataclass(frozen=True)
class Quantity:
    """A real target, which the estimator sees as ``(y - centre) / scale``."""

    name: str
    centre: float
    scale: float

    def decode(self, outputs: Array) -> Array:
        """Return the estimator's `outputs` in the target's own units."""
        return outputs * self.scale + self.centre

    def spell(self, outputs: Array) -> list[str]:
        """Return the same as text, to a millionth of the target's deviation."""
        if (self.centre, self.scale) == (0, 1):  # Never standardised: the deviation is unknown.
            return list(map(repr, outputs.tolist()))
        decimals = max(6 - int(np.floor(np.log10(self.scale))), 0)
        return list(map(repr, self.decode(outputs).round(decimals).tolist()))


def quantities(table: Table, name: str) -> Array:
    """Return a target column as numbers; a row without one is refused."""
    values = table.numbers(name)
    if np.isnan(values).any():
        raise _no_target(table, name, int(np.isnan(values).argmax()))
    return values


def labelled(table: Table, name: str, literal: tuple[str, ...] | None) -> tuple[list[str], Array]:
    """Return `Table.categories` of a target column; a row without a label is refused.

    A mark such as NA is a label only if it is among `literal`, or if that is None.
    """
    texts, positions = table.categories(name)
    for place, text in enumerate(texts):
        if not text or (literal is not None and text.lower() in _NO_LABEL and text not in literal):
            raise _no_target(table, name, int((positions == place).argmax()), text)
        if "\n" in text:
            where = table.where(int((positions == place).argmax()))
            raise ValueError(f"{where}: the label runs over two lines; remove the line break")
    return texts, positions


class TargetSurvey:
    """Reads the target of each block, and decides at the end what it is."""

    def __init__(self, name: str, task: str | None) -> None:
        self.name, self.task, self.rows = name, task, 0
        self.is_quantity, self.moments = task == "regress", Moments(1)
        self.codes: dict[str, int] = {}
        self.first_lines: list[int] = []
        self.counts = np.zeros(MOST_SPELLINGS, int)

    def add(self, table: Table) -> Array:
        """Return the block's raw target: codes of spellings or, once those are many, numbers."""
        self.rows += len(table)
        self.blank = replace(table, names=(self.name,), columns=[], matrix=None)
        if not self.is_quantity:
            texts, positions = labelled(table, self.name, None if self.task else ())
            if len(self.codes.keys() | texts) <= MOST_SPELLINGS:
                for place, text in enumerate(texts):
                    if text not in self.codes:
                        self.codes[text] = len(self.codes)
                        self.first_lines.append(table.lines[(positions == place).argmax()])
                codes = np.array([self.codes[text] for text in texts], np.int16)[positions]
                self.counts += np.bincount(codes, minlength=MOST_SPELLINGS)
                return codes
            if self.task or table.kind(self.name) != "number":
                raise self._too_many(texts)
            self.is_quantity = True
        values = quantities(table, self.name)
        self.moments.add_dense(values[None])
        return values

    def finish(self) -> Classes | Quantity:
        """Return the target; `counts` then holds the rows of each class."""
        texts, counts = list(self.codes), self.counts[: len(self.codes)]
        spellings = replace(
            self.blank, columns=[pa.array(texts, pa.string())], lines=np.array(self.first_lines)
        )
        values = quantities(spellings, self.name) if self.is_quantity else self._values(spellings)
        if values is not None and (self.is_quantity or not self._means_classes(np.unique(values))):
            return self._quantity(values, counts)
        if values is None and not self.task:
            self._check_spellings(spellings)
        keys = np.array(texts) if values is None else values
        distinct, first, self.lookup = np.unique(keys, return_index=True, return_inverse=True)
        labels = tuple(texts[place] for place in first)
        if len(labels) > MOST_CLASSES or (not self.task and self._mostly_distinct(len(labels))):
            raise self._too_many(texts)
        if len(labels) < 2:
            raise ValueError(f"{self._where} has one class, {labels[0]!r}; at least two are needed")
        self.counts = np.bincount(self.lookup, counts)
        if lone := [label for label, n in zip(labels, self.counts, strict=True) if n == 1]:
            warnings.warn(f"{self._where} has only one row of {listed(lone)}", stacklevel=2)
        self.target: Classes | Quantity
        self.target = Classes(self.name, labels, None if values is None else distinct)
        return self.target

    def encode(self, raw: Array) -> Array:
        """Return what the estimator learns from, given a block that `add` returned."""
        y = self._looked_up(raw)
        if isinstance(self.target, Quantity):
            return (y - self.target.centre) / self.target.scale
        return y

    def refuse_codes(self, blocks: Iterable[Array]) -> None:
        """Raise if a quantity, in the blocks that `add` returned, has gap codes such as -9999."""
        extents = Extents(1)
        for raw in blocks:
            extents.add(self._looked_up(raw)[None])
        # Zero is a real amount in most targets, however far from the others.
        for code in extents.codes([0], but=0).get(0, ()):
            raise ValueError(
                f"{self._where} holds {code:g}, so far from its other values that it seems to mark "
                f"a gap; remove those rows, or pass --keep {self.name!r} if it is a real value"
            )

    def _looked_up(self, raw: Array) -> Array:
        return self.lookup[raw] if raw.dtype.kind == "i" else raw

    @property
    def _where(self) -> str:
        return f"{self.blank.source}, column {self.name!r}"

    def _values(self, spellings: Table) -> Array | None:
        """Return the spellings as numbers, or None if they are names."""
        try:
            values = spellings.numbers(self.name)
        except CellError as error:
            if self.task or spellings.kind(self.name) != "number":
                return None
            raise ValueError(f"{error}, or pass --task classify if it is a class") from None
        # Beyond 2⁵³, two codes may be one float.
        exact = not self.task or np.abs(values).max() < 2**53
        return values if exact and not np.isnan(values).any() else None

    def _means_classes(self, distinct: Array) -> bool:
        if self.task or len(distinct) <= 2:
            return True
        if (distinct % 1).any() or len(distinct) > MANY_VALUES or 2 * len(distinct) > self.rows:
            return False
        counted = distinct[0] in (-1, 0, 1) and (np.diff(distinct) == 1).all()
        if counted and len(distinct) <= MOST_CODES:
            return True
        raise ValueError(
            f"{self._where} holds {len(distinct)} whole numbers from {distinct[0]:g} to "
            f"{distinct[-1]:g}, which may be classes or a quantity; "
            "pass --task classify or --task regress"
        )

    def _mostly_distinct(self, count: int) -> bool:
        return count > MOST_CODES and 2 * count > self.rows

    def _quantity(self, values: Array, counts: Array) -> Quantity:
        self.lookup = values
        self.moments.add_repeated(values, counts)
        (mean,), (deviation,), _ = self.moments.summary(self.rows)
        if not 0 < deviation < np.inf:
            fault = "never varies" if deviation == 0 else "has values too large to square"
            raise ValueError(f"{self._where} {fault}, so there is nothing to learn")
        self.target = Quantity(self.name, float(mean), float(deviation))
        return self.target

    def _check_spellings(self, spellings: Table) -> None:
        seen: dict[str, str] = {}
        for row, text in enumerate(self.codes):
            if (other := seen.setdefault(_key(text), text)) != text:
                raise ValueError(
                    f"{spellings.where(row)}: the label {text!r} is much like {other!r}; spell "
                    "them alike, or pass --task classify to keep them as two classes"
                )

    def _too_many(self, texts: list[str]) -> ValueError:
        return ValueError(
            f"{self._where} has too many different values for classes ({listed(texts, 3)}); the "
            f"limit is {MOST_CLASSES}. Check --target, or write a quantity as plain numbers"
        )


def _key(label: str) -> str:
    return folded(label).rstrip(".")


def _no_target(table: Table, name: str, row: int, text: str = "") -> ValueError:
    mark = f", or pass --task classify to `fit` if {text!r} is a class" if text else ""
    return ValueError(
        f"{table.where(row)} has no value for the target {name!r}; fill it in or remove the row"
        + mark
    )
